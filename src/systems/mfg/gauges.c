#include "systems/mfg/gauges.h"

#include "model/policy.h"

#include <math.h>

/* Below, `node` runs over all layers. Agents' tables are whole on every rank and are summed over
 * the visited nodes alone; the others are in blocks and are summed by tiles. */

static bool has_agents(const amsa_gauges *gauges) {
  return gauges->sampler->sampling.kind == AMSA_AGENTS;
}

static int64_t all_nodes(const amsa_model *model) { return model->layers * model->space.nodes; }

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

static double agents_operator(const amsa_gauges *gauges) {
  const amsa_sampler *sampler = gauges->sampler;
  double weight = 0, square = 0;
  for (int64_t i = 0; i < sampler->visits; i++) {
    moments m;
    take_moments(sampler->model->actions, 1, sampler->visited[i], sampler->weight,
                 gauges->logits->sample, &m);
    weight += m.weight[0];
    square += m.square[0];
    /* A lone visitor's sample moves one logit against all the others. */
    if (m.weight[0] > 1) square -= m.sum[0] * m.sum[0] / m.weight[0];
  }
  return square > 0 ? square / weight : 0;
}

AMSA_VECTORISED(static, add_variances, (const amsa_gauges *gauges, amsa_sum *sum), (gauges, sum)) {
  const amsa_model *model = gauges->sampler->model;
  for (int64_t node = 0; node < all_nodes(model); node += AMSA_LANES) {
    moments m;
    take_moments(model->actions, AMSA_LANES, node, gauges->policy, gauges->logits->sample, &m);
    const double *density = gauges->density->point + node;
    for (int l = 0; l < AMSA_LANES; l++)
      m.square[l] = density[l] * (m.square[l] - m.sum[l] * m.sum[l]);
    amsa_sum_add(sum, amsa_lanes_sum(m.square));
  }
}

static double total_mass(const amsa_model *model) {
  return (double)model->layers * model->space.populations;
}

double amsa_gauge_operator(const amsa_gauges *gauges) {
  if (has_agents(gauges)) return agents_operator(gauges);
  const amsa_model *model = gauges->sampler->model;
  amsa_sum sum = {0};
  double square;
  add_variances(gauges, &sum);
  amsa_team_sum(model->space.team, 1, &sum, &square);
  return square > 0 ? square / total_mass(model) : 0;
}

double amsa_gauge_largest_share(const amsa_gauges *gauges) {
  const amsa_sampler *sampler = gauges->sampler;
  const amsa_model *model = sampler->model;
  if (!has_agents(gauges))
    return amsa_space_largest(&model->space, all_nodes(model), gauges->density->point);
  double most = 0, total = 0;
  for (int64_t i = 0; i < sampler->visits; i++) {
    moments m;
    take_moments(model->actions, 1, sampler->visited[i], sampler->weight, sampler->weight, &m);
    most = fmax(most, m.weight[0]);
    total += m.weight[0];
  }
  return most * total_mass(model) / total;
}

/* Each population's mean of V under the learner's density. */
static void centre_values(const amsa_gauges *gauges, double *centres) {
  const amsa_space *space = &gauges->sampler->model->space;
  amsa_sum sums[AMSA_MAX_POPULATIONS];
  for (int p = 0; p < space->populations; p++) sums[p] = (amsa_sum){0};
  for (int64_t tile = 0; tile < space->tiles; tile++)
    amsa_sum_products(&sums[amsa_tile_population(space, tile)], AMSA_LANES,
                      gauges->density->point + tile * AMSA_LANES,
                      gauges->value->point + tile * AMSA_LANES);
  amsa_team_sum(space->team, space->populations, sums, centres);
}

void amsa_gauge_relaxation(const amsa_gauges *gauges, double products[2]) {
  const amsa_sampler *sampler = gauges->sampler;
  const amsa_space *space = &sampler->model->space;
  bool agents = has_agents(gauges);
  double centres[AMSA_MAX_POPULATIONS];
  centre_values(gauges, centres);
  amsa_sum sums[2] = {{0}};
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    int64_t node = tile * AMSA_LANES;
    moments m;
    take_moments(sampler->model->actions, AMSA_LANES, node,
                 agents ? sampler->weight : gauges->policy, sampler->mean, &m);
    double change[AMSA_LANES], spread[AMSA_LANES];
    for (int l = 0; l < AMSA_LANES; l++) {
      double mass = agents ? 1 : gauges->density->point[node + l];
      double value = gauges->value->point[node + l];
      double centred = value - centres[amsa_tile_population(space, tile)];
      change[l] = mass * centred * (m.weight[l] * value - m.sum[l]);
      spread[l] = mass * centred * m.weight[l] * centred;
    }
    amsa_sum_add(&sums[0], amsa_lanes_sum(change));
    amsa_sum_add(&sums[1], amsa_lanes_sum(spread));
  }
  amsa_team_sum(space->team, 2, sums, products);
}

/* The covariances, under the policy, of one node's two moves. */
static amsa_moves move_node(const amsa_gauges *gauges, int64_t node, double jitter, double *mark,
                            double *move, double *scratch) {
  const amsa_model *model = gauges->sampler->model;
  const amsa_level *logits = gauges->logits;
  int64_t layer = node / model->space.nodes, first = amsa_table_at(node, model->actions);
  double *probability = scratch, *now = scratch + model->actions, mean_now = 0, mean_before = 0;
  amsa_policy_softmax_node(model, logits->theta + layer * model->table, node % model->space.nodes,
                           probability);
  for (int64_t a = 0, row = first; a < model->actions; a++, row += AMSA_LANES) {
    double position = logits->theta[row] - jitter * logits->f[row];
    now[a] = position - mark[row];
    mark[row] = position;
    mean_now += probability[a] * now[a];
    if (move) mean_before += probability[a] * move[row];
  }
  amsa_moves moves = {0};
  for (int64_t a = 0, row = first; a < model->actions; a++, row += AMSA_LANES) {
    double centred = now[a] - mean_now, before = move ? move[row] - mean_before : 0;
    moves.now += probability[a] * centred * centred;
    moves.before += probability[a] * before * before;
    moves.across += probability[a] * centred * before;
    if (move) move[row] = now[a];
  }
  return moves;
}

amsa_moves amsa_gauge_moves(const amsa_gauges *gauges, double jitter, double *mark, double *move,
                            double *scratch) {
  const amsa_model *model = gauges->sampler->model;
  amsa_sum sums[3] = {{0}};
  for (int64_t first = 0; first < all_nodes(model); first += AMSA_LANES) {
    int lanes = amsa_tile_lanes(&model->space, first % model->space.nodes / AMSA_LANES);
    amsa_moves tile = {0};
    for (int64_t node = first; node < first + lanes; node++) {
      amsa_moves moves = move_node(gauges, node, jitter, mark, move, scratch);
      double share = gauges->density->theta[node] / total_mass(model);
      tile.now += share * moves.now;
      tile.before += share * moves.before;
      tile.across += share * moves.across;
    }
    amsa_sum_add(&sums[0], tile.now);
    amsa_sum_add(&sums[1], tile.before);
    amsa_sum_add(&sums[2], tile.across);
  }
  double totals[3];
  amsa_team_sum(model->space.team, 3, sums, totals);
  return (amsa_moves){.now = totals[0], .before = totals[1], .across = totals[2]};
}
