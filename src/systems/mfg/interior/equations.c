#include "systems/mfg/interior/equations.h"

#include "base/elementary.h"

#include <math.h>

/* The relative size of a finite difference. */
static const double nudge = 1e-7;

static bool has_action_aggregates(const amsa_game_info *info) {
  return info->aggregates && info->aggregation == AMSA_BY_ACTION;
}

static bool sees_whole_distribution(const amsa_game_info *info) {
  return info->aggregates && info->aggregation == AMSA_WHOLE_DISTRIBUTION;
}

/* Whether `slope` is all that the densities do, other than through a few aggregates. */
static bool slope_suffices(const amsa_model *model) {
  const amsa_game_info *info = model->info;
  bool seen = (info->reward_sees | info->state_reward_sees) & AMSA_SEES_DENSITY;
  return !(info->transition_sees & AMSA_SEES_DENSITY) && !sees_whole_distribution(info) &&
         (info->populations == 1 || !seen);
}

void amsa_interior_equations_open(amsa_interior_equations *self, amsa_arena *arena) {
  const amsa_model *model = self->model;
  int64_t nodes = model->space.nodes, aggregates = model->info->aggregates;
  self->pin[0] = model->info->discount < 1 ? 0 : 1e-4;
  self->pin[1] = 0.1;
  self->size = 2 * nodes;

  if (has_action_aggregates(model->info) && model->space.comm->rank == 0)
    self->size += (aggregates + AMSA_LANES - 1) / AMSA_LANES * AMSA_LANES;
  double **tables[] = {&self->q,      &self->slope,  &self->compliance,
                       &self->target, &self->change, &self->aim};
  for (int i = 0; i < 6; i++) *tables[i] = AMSA_NEW(arena, double, model->table);
  double **vectors[] = {&self->total, &self->arrived,     &self->ones,
                        &self->spare, &self->temperature, &self->thinness};
  for (int i = 0; i < 6; i++) *vectors[i] = AMSA_NEW(arena, double, nodes);
  for (int i = 0; i < 2; i++)
    self->tile[i] = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  self->nudged = amsa_flow_allocate(model, arena);
  self->moved = AMSA_NEW(arena, double, aggregates);
  for (int64_t i = 0; self->ones && i < nodes; i++) self->ones[i] = 1;
}

void amsa_interior_means(const amsa_interior_equations *self, const double *vector, double *mean) {
  const amsa_space *space = &self->model->space;
  amsa_sum sums[AMSA_MAX_POPULATIONS] = {0};
  for (int64_t at = 0; at < space->nodes; at += AMSA_LANES)
    amsa_sum_products(&sums[amsa_node_population(space, at)], AMSA_LANES,
                      self->point.crowd.density + at, vector + at);
  amsa_comm_sum(space->comm, space->populations, sums, mean);
}

double amsa_interior_mean(const amsa_interior_equations *self, const double *vector) {
  const amsa_space *space = &self->model->space;
  return amsa_space_dot(space, space->nodes, self->point.crowd.density, vector) /
         space->populations;
}

double amsa_interior_aversion(amsa_interior_equations *self) {
  memset(self->spare, 0, (size_t)self->model->space.nodes * sizeof *self->spare);
  AMSA_EACH_ENTRY(self->model, at, i)
  self->spare[i] += self->point.policy[at] * fabs(self->slope[at]);
  return amsa_interior_mean(self, self->spare);
}

double amsa_interior_aggregate_size(const amsa_interior_equations *self) {
  return fmax(amsa_largest(self->model->info->aggregates, self->point.crowd.aggregates), 1e-3);
}

void amsa_interior_best(const amsa_model *model, const double *table, double *best) {
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile),
                   table + tile * model->actions * AMSA_LANES, best + tile * AMSA_LANES);
  amsa_space_clear_padding(&model->space, 1, best);
}

AMSA_VECTORISED(, amsa_interior_normalise,
                (const amsa_model *model, double *restrict table, double *restrict sum),
                (model, table, sum)) {
  memset(sum, 0, (size_t)model->space.nodes * sizeof *sum);
  AMSA_EACH_ENTRY(model, at, i) sum[i] += table[at];
  AMSA_EACH_ENTRY(model, at, i) table[at] /= sum[i] > 0 ? sum[i] : 1;
}

static void freeze(amsa_model *model, const amsa_flow *flow) {
  amsa_crowd crowd = amsa_flow_crowd(model, flow, 0);
  amsa_model_freeze(model, &crowd, NULL);
}

/* A tile of r + discount P V in a crowd, at which the model is frozen. */
static void find_q(amsa_interior_equations *self, const amsa_flow *flow, int64_t tile,
                   const double *shared, double *q) {
  amsa_model *model = self->model;
  amsa_crowd crowd = amsa_flow_crowd(model, flow, 0);
  double discount = model->info->discount, *next = self->tile[1];
  amsa_model_tile_rewards(model, &crowd, tile, q);
  amsa_model_backup(model, tile, shared, next);
  for (int i = 0; i < model->actions * AMSA_LANES; i++) q[i] += discount * next[i];
}

void amsa_interior_evaluate(amsa_interior_equations *self) {
  amsa_model *model = self->model;
  const amsa_interior_point *point = &self->point;
  amsa_flow_aggregate(model, &point->crowd, point->policy, 0);
  freeze(model, &point->crowd);
  const double *shared = amsa_model_share(model, point->value, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    find_q(self, &point->crowd, tile, shared, self->q + tile * model->actions * AMSA_LANES);
}

/* Writes (q in the nudged crowd - q) / step, for one population or with -1 for all. The model stays
 * frozen in that crowd. */
static void differentiate(amsa_interior_equations *self, int population, double step, double *out) {
  amsa_model *model = self->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  freeze(model, &self->nudged);
  const double *shared = amsa_model_share(model, self->point.value, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    if (population >= 0 && amsa_tile_population(&model->space, tile) != population) continue;
    find_q(self, &self->nudged, tile, shared, self->tile[0]);
    for (int64_t i = 0; i < rows; i++)
      out[tile * rows + i] = (self->tile[0][i] - self->q[tile * rows + i]) / step;
  }
}

/* A whole population grows at once. Where a game reads the whole distribution, that gives what a
 * smooth change does, which is what a preconditioner needs most. */
void amsa_interior_find_slopes(amsa_interior_equations *self) {
  amsa_model *model = self->model;
  const amsa_flow *crowd = &self->point.crowd;
  for (int p = 0; p < model->space.populations; p++) {
    for (int64_t i = 0; i < model->space.nodes; i++)
      self->nudged.density[i] =
          crowd->density[i] * (amsa_node_population(&model->space, i) == p ? 1 + nudge : 1);
    for (int k = 0; k < model->info->aggregates; k++)
      self->nudged.aggregates[k] = crowd->aggregates[k];
    if (sees_whole_distribution(model->info))
      amsa_flow_aggregate(model, &self->nudged, self->point.policy, 0);
    differentiate(self, p, nudge, self->slope);
  }
  /* An empty state's density may change by many orders, over which a faint slope does not hold. */
  double faint = 0.03 * amsa_interior_aversion(self);
  AMSA_EACH_ENTRY(model, at, i)
  if (fabs(self->slope[at]) < faint && crowd->density[i] * model->space.states < 1e-2)
    self->slope[at] = 0;
  freeze(model, crowd);
}

/* Rank 0 gets the aggregates of a table of masses. */
static void aggregate_masses(amsa_interior_equations *self, const double *masses, double *out) {
  amsa_model_aggregates(self->model, self->ones, masses, self->nudged.aggregates);
  int64_t room = self->size - 2 * self->model->space.nodes;
  for (int64_t k = 0; k < room; k++)
    out[k] = k < self->model->info->aggregates ? self->nudged.aggregates[k] : 0;
}

void amsa_interior_linearise(amsa_interior_equations *self, double *right) {
  amsa_model *model = self->model;
  const amsa_interior_point *point = &self->point;
  const double *u = point->crowd.density;
  int64_t nodes = model->space.nodes;

  double *total = self->total, *excess = right, *level = self->spare;
  for (int64_t i = 0; i < nodes; i++) {
    level[i] = point->value[i] + point->gain[amsa_node_population(&model->space, i)];
    total[i] = excess[i] = 0;
  }
  AMSA_EACH_ENTRY(model, at, i) {
    double x = u[i] * point->policy[at], advantage = self->q[at] - level[i];
    self->compliance[at] = self->target[at] = 0;
    if (x == 0) continue;
    if (self->entropy > 0) advantage -= self->entropy * amsa_log_inline(point->policy[at]);
    double softness = 1 / (point->slack[at] + self->entropy + self->inertia);
    total[i] += self->compliance[at] = x * softness;
    excess[i] += self->target[at] = (self->aim[at] * u[i] + x * advantage) * softness;
  }
  for (int64_t i = 0; i < nodes; i++) excess[i] = u[i] > 0 ? excess[i] / total[i] : 0;
  AMSA_EACH_ENTRY(model, at, i)
  self->target[at] += u[i] * point->policy[at] - self->compliance[at] * excess[i];

  double *flow = right + nodes;
  amsa_model_push(model, self->ones, self->target, flow);
  for (int64_t i = 0; i < nodes; i++) flow[i] = u[i] > 0 ? flow[i] / u[i] - 1 : 0;
  if (model->moving || self->damped) amsa_model_push(model, u, point->policy, self->arrived);
  if (!has_action_aggregates(model->info)) return;
  aggregate_masses(self, self->target, right + 2 * nodes);
  for (int k = 0; k < model->info->aggregates && self->size > 2 * nodes; k++)
    right[2 * nodes + k] -= point->crowd.aggregates[k];
}

/* Sets `moved` to the aggregates' change, and returns its size beside theirs. */
static double move_aggregates(amsa_interior_equations *self, const double *unknowns) {
  amsa_model *model = self->model;
  const amsa_flow *crowd = &self->point.crowd;
  int64_t nodes = model->space.nodes;
  int count = model->info->aggregates;
  if (count == 0) return 0;
  if (has_action_aggregates(model->info)) {
    for (int k = 0; k < count; k++)
      self->moved[k] = self->size > 2 * nodes ? unknowns[2 * nodes + k] : -INFINITY;
    amsa_comm_max(model->space.comm, count, self->moved);
  } else {
    for (int64_t i = 0; i < nodes; i++) self->spare[i] = crowd->density[i] * unknowns[nodes + i];
    amsa_model_aggregates(model, self->spare, NULL, self->moved);
  }
  return amsa_largest(count, self->moved) / amsa_interior_aggregate_size(self);
}

/* Sets `change` to what the crowd's change does to q beyond `slope`, and `spare` to what it does to
 * P' x through P. Returns false, having done neither, where it does nothing. */
static bool follow_crowd(amsa_interior_equations *self, const double *unknowns) {
  amsa_model *model = self->model;
  const amsa_flow *crowd = &self->point.crowd;
  int64_t nodes = model->space.nodes;
  bool densities = !slope_suffices(model);
  double size = move_aggregates(self, unknowns);
  if (densities) size = fmax(size, amsa_space_largest(&model->space, nodes, unknowns + nodes));
  if (!(size > 0 && size < INFINITY)) return false;
  double step = nudge / size;
  for (int64_t i = 0; i < nodes; i++)
    self->nudged.density[i] = crowd->density[i] * (densities ? 1 + step * unknowns[nodes + i] : 1);
  for (int k = 0; k < model->info->aggregates; k++)
    self->nudged.aggregates[k] = crowd->aggregates[k] + step * self->moved[k];
  differentiate(self, -1, step, self->change);
  if (model->moving) {
    amsa_model_push(model, crowd->density, self->point.policy, self->spare);
    for (int64_t i = 0; i < nodes; i++) self->spare[i] = (self->spare[i] - self->arrived[i]) / step;
  }
  freeze(model, crowd);
  return true;
}

/* From discount P dV in tile[0]: a tile of `change`, and the first row without dV and dg. */
AMSA_VECTORISED(static, respond,
                (amsa_interior_equations * self, int64_t tile, bool followed,
                 const double *restrict growth, double *restrict left),
                (self, tile, followed, growth, left)) {
  int64_t rows = (int64_t)self->model->actions * AMSA_LANES, node = tile * AMSA_LANES;
  const double *restrict d = self->compliance + tile * rows, *restrict next = self->tile[0];
  const double *restrict slope = self->slope + tile * rows, *restrict total = self->total + node;
  const double *restrict u = self->point.crowd.density + node;
  double *restrict change = self->change + tile * rows, sum[AMSA_LANES] = {0};
  double discount = amsa_interior_discount(self), local = slope_suffices(self->model);
  if (!followed) memset(change, 0, (size_t)rows * sizeof *change);
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) {
      change[row + l] += discount * next[row + l] +
                         (local * slope[row + l] + self->entropy + self->inertia +
                          self->thinness[node + l] * self->point.slack[tile * rows + row + l]) *
                             growth[l];
      sum[l] += d[row + l] * change[row + l];
    }
  double mean[AMSA_LANES], spread[AMSA_LANES];
  for (int l = 0; l < AMSA_LANES; l++) {
    mean[l] = u[l] > 0 ? sum[l] / total[l] : 0;
    spread[l] = u[l] > 0 ? u[l] * growth[l] / total[l] : 0;
    left[l] = spread[l] - mean[l];
  }
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      change[row + l] = d[row + l] * ((change[row + l] - mean[l]) + spread[l]);
}

void amsa_interior_multiply(amsa_interior_equations *self, const double *unknowns, double *left) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  int64_t nodes = space->nodes;
  const double *growth = unknowns + nodes, *u = self->point.crowd.density;
  double mean[2][AMSA_MAX_POPULATIONS], discount = amsa_interior_discount(self);
  amsa_interior_means(self, unknowns, mean[0]);
  amsa_interior_means(self, growth, mean[1]);
  bool followed = follow_crowd(self, unknowns);

  /* A constant in dV may be huge, and would drown the differences between actions. */
  double *centred = left + nodes;
  for (int64_t i = 0; i < nodes; i++)
    centred[i] = unknowns[i] - mean[0][amsa_node_population(space, i)];
  const double *shared = amsa_model_share(model, centred, 0);
  for (int64_t tile = 0, at = 0; tile < space->tiles; tile++) {
    amsa_model_backup(model, tile, shared, self->tile[0]);
    respond(self, tile, followed, growth + at, left + at);
    double constant = (1 - discount + self->pin[0]) * mean[0][amsa_tile_population(space, tile)];
    for (int l = 0; l < AMSA_LANES; l++, at++) left[at] += u[at] > 0 ? centred[at] + constant : 0;
  }

  double *flow = left + nodes, kept = 1 - AMSA_INTERIOR_LEAK;
  amsa_model_push(model, self->ones, self->change, flow);
  for (int64_t i = 0; i < nodes; i++) {
    double inflow = followed && model->moving ? flow[i] + self->spare[i] : flow[i];
    double pinned = self->pin[1] * mean[1][amsa_node_population(space, i)];
    flow[i] =
        u[i] > 0 ? amsa_interior_holding(self, i) * growth[i] - kept * inflow / u[i] + pinned : 0;
  }
  if (!has_action_aggregates(model->info)) return;
  aggregate_masses(self, self->change, left + 2 * nodes);
  for (int64_t k = 2 * nodes; k < self->size; k++) left[k] = unknowns[k] - left[k];
}
