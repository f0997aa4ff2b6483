/* What step control measures on a learner. */
#include "model/policy.h"
#include "systems/mfg/learner.h"

#include <math.h>

/* Below, `node` runs over all layers. Sums go tile by tile through amsa_sum, so that they do not
 * depend on the blocks; only few agents' sums are plain, since each rank repeats them. */

static int64_t all_nodes(const amsa_model *model) { return model->layers * model->space.nodes; }

static double total_mass(const amsa_model *model) {
  return (double)model->layers * model->space.populations;
}

/* sum_a w, sum_a w x and sum_a w x^2, for `lanes` adjacent nodes */
typedef struct {
  double weight[AMSA_LANES], sum[AMSA_LANES], square[AMSA_LANES];
} moments;

AMSA_INLINE void take_moments(int actions, int lanes, int64_t node, const double *weights,
                              const double *x, moments *restrict to) {
  for (int l = 0; l < lanes; l++) to->weight[l] = to->sum[l] = to->square[l] = 0;
  int64_t row = amsa_table_at(node, actions);
  for (int a = 0; a < actions; a++, row += AMSA_LANES)
    for (int l = 0; l < lanes; l++) {
      double weighted = weights[row + l] * x[row + l];
      to->weight[l] += weights[row + l];
      to->sum[l] += weighted;
      to->square[l] += weighted * x[row + l];
    }
}

/* The squares about the visitors' mean. A lone visitor's sample moves one logit against all the
 * others, so it counts in full. */
AMSA_INLINE double scatter(const moments *m, int l) {
  return m->square[l] - (m->weight[l] > 1 ? m->sum[l] * m->sum[l] / m->weight[l] : 0);
}

static double visits_scatter(const amsa_learner *self) {
  const amsa_sampler *sampler = &self->sampler;
  double square = 0;
  for (int64_t i = 0; i < sampler->visits; i++) {
    moments m;
    take_moments(sampler->model->actions, 1, sampler->visited[i], sampler->weight,
                 self->logits->sample, &m);
    square += scatter(&m, 0);
  }
  return square;
}

AMSA_VECTORISED(, amsa_add_operator_squares, (const amsa_learner *self, amsa_sum *sum),
                (self, sum)) {
  const amsa_model *model = self->model;
  bool agents = self->sampler.agents != NULL;
  for (int64_t node = 0; node < all_nodes(model); node += AMSA_LANES) {
    moments m;
    take_moments(model->actions, AMSA_LANES, node,
                 agents ? self->sampler.weight : self->logits->ahead, self->logits->sample, &m);
    const double *density = self->density->point + node;
    for (int l = 0; l < AMSA_LANES; l++)
      m.square[l] = agents ? scatter(&m, l) : density[l] * (m.square[l] - m.sum[l] * m.sum[l]);
    amsa_sum_add(sum, amsa_lanes_sum(m.square));
  }
}

double amsa_measure_operator(const amsa_learner *self) {
  const amsa_sampler *sampler = &self->sampler;
  double square = 0;
  if (self->few) {
    square = visits_scatter(self);
  } else if (amsa_foreseen_squares(self)) {
    square = *amsa_foreseen_squares(self);
  } else {
    amsa_sum sum = {0};
    amsa_add_operator_squares(self, &sum);
    amsa_comm_sum(sampler->model->space.comm, 1, &sum, &square);
  }
  double mass = self->sampler.agents ? sampler->samples : total_mass(sampler->model);
  return square > 0 ? square / mass : 0;
}

double amsa_measure_largest_share(const amsa_learner *self) {
  const amsa_sampler *sampler = &self->sampler;
  const amsa_model *model = sampler->model;
  if (!self->sampler.agents)
    return amsa_space_largest(&model->space, all_nodes(model), self->density->point);
  double most = 0;
  for (int64_t i = 0; i < sampler->visits; i++) {
    moments m;
    take_moments(model->actions, 1, sampler->visited[i], sampler->weight, sampler->weight, &m);
    most = fmax(most, m.weight[0]);
  }
  amsa_comm_max(model->space.comm, 1, &most);
  return most * total_mass(model) / sampler->samples;
}

/* Each population's mean of V under the learner's density. */
static void centre_values(const amsa_learner *self, double *centres) {
  const amsa_space *space = &self->model->space;
  amsa_sum sums[AMSA_MAX_POPULATIONS];
  for (int p = 0; p < space->populations; p++) sums[p] = (amsa_sum){0};
  for (int64_t tile = 0; tile < space->tiles; tile++)
    amsa_sum_products(&sums[amsa_tile_population(space, tile)], AMSA_LANES,
                      self->density->point + tile * AMSA_LANES,
                      self->value->point + tile * AMSA_LANES);
  amsa_comm_sum(space->comm, space->populations, sums, centres);
}

/* A tile's masses, and their sums of V(s'). */
AMSA_INLINE void weigh_successors(const amsa_learner *self, int64_t node, moments *restrict to) {
  const amsa_sampler *sampler = &self->sampler;
  if (self->sampler.agents) {
    take_moments(sampler->model->actions, AMSA_LANES, node, sampler->weight, sampler->mean, to);
    return;
  }
  for (int l = 0; l < AMSA_LANES; l++) {
    to->weight[l] = self->density->point[node + l];
    to->sum[l] = to->weight[l] * self->swept[node + l];
  }
}

AMSA_VECTORISED(, amsa_measure_relaxation, (const amsa_learner *self, double products[2]),
                (self, products)) {
  const amsa_space *space = &self->model->space;
  double centres[AMSA_MAX_POPULATIONS];
  centre_values(self, centres);
  amsa_sum sums[2] = {{0}};
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    moments m;
    weigh_successors(self, tile * AMSA_LANES, &m);
    const double *value = self->value->point + tile * AMSA_LANES;
    double change[AMSA_LANES], spread[AMSA_LANES],
        centre = centres[amsa_tile_population(space, tile)];
    for (int l = 0; l < AMSA_LANES; l++) {
      double centred = value[l] - centre;
      change[l] = centred * (m.weight[l] * value[l] - m.sum[l]);
      spread[l] = centred * m.weight[l] * centred;
    }
    amsa_sum_add(&sums[0], amsa_lanes_sum(change));
    amsa_sum_add(&sums[1], amsa_lanes_sum(spread));
  }
  amsa_comm_sum(space->comm, 2, sums, products);
}

/* Adds a tile's covariances of x and y under the policy, weighted by the density. */
AMSA_INLINE void add_covariance(int actions, const double *restrict density,
                                const double *restrict policy, const double *x, const double *y,
                                amsa_sum *sum) {
  double mean_x[AMSA_LANES], mean_y[AMSA_LANES], product[AMSA_LANES] = {0};
  amsa_tile_average(actions, policy, x, mean_x);
  amsa_tile_average(actions, policy, y, mean_y);
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      product[l] += policy[row + l] * (x[row + l] - mean_x[l]) * (y[row + l] - mean_y[l]);
  for (int l = 0; l < AMSA_LANES; l++) product[l] *= density[l];
  amsa_sum_add(sum, amsa_lanes_sum(product));
}

AMSA_VECTORISED(static, add_moves, (const amsa_learner *self, double jitter, amsa_sum *sums),
                (self, jitter, sums)) {
  const amsa_model *model = self->model;
  int actions = model->actions;
  int64_t rows = (int64_t)actions * AMSA_LANES;
  double *policy = self->reward, *now = self->next, *mark = self->steps.mark,
         *move = self->steps.move;
  for (int64_t node = 0; node < all_nodes(model); node += AMSA_LANES) {
    int64_t first = node * actions, tile = node % model->space.nodes / AMSA_LANES;
    const double *theta = self->logits->theta + first, *f = self->logits->f + first,
                 *density = self->density->theta + node;
    amsa_tile_softmax(actions, amsa_tile_barred(model, tile), theta, policy);
    for (int64_t i = 0; i < rows; i++) {
      double position = theta[i] - jitter * f[i];
      now[i] = position - mark[first + i];
      mark[first + i] = position;
    }
    add_covariance(actions, density, policy, now, now, &sums[0]);
    if (!move) continue;
    add_covariance(actions, density, policy, move + first, move + first, &sums[1]);
    add_covariance(actions, density, policy, now, move + first, &sums[2]);
    for (int64_t i = 0; i < rows; i++) move[first + i] = now[i];
  }
}

amsa_moves amsa_measure_moves(const amsa_learner *self, double jitter) {
  const amsa_model *model = self->model;
  amsa_sum sums[3] = {{0}};
  double totals[3], mass = total_mass(model);
  add_moves(self, jitter, sums);
  amsa_comm_sum(model->space.comm, 3, sums, totals);
  return (amsa_moves){totals[0] / mass, totals[1] / mass, totals[2] / mass};
}
