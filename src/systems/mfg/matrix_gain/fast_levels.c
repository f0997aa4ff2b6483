#include "systems/mfg/matrix_gain/fast_levels.h"

enum { LANES = AMSA_LANES, MOST_ROUNDS = 200, MOST_DIRECTIONS = 30 };

static const double leak = 1e-9, patient_discount = 1 - 1e-7;

/* The largest relative change of a mass or a probability in a finite difference. */
static const double nudge = 1e-6;
static const double answer_precision = 1e-5; /* the policy's step is wanted only to 5% */

amsa_levels amsa_levels_allocate(const amsa_model *model, amsa_arena *arena) {
  int64_t size = model->layers * model->table, nodes = model->space.nodes;
  return (amsa_levels){.logits = AMSA_NEW(arena, double, size),
                       .policy = AMSA_NEW(arena, double, size),
                       .flow = amsa_flow_allocate(model, arena),
                       .value = AMSA_NEW(arena, double, (model->layers + 1) * nodes),
                       .q = AMSA_NEW(arena, double, size),
                       .visits = AMSA_NEW(arena, double, nodes)};
}

AMSA_VECTORISED(, amsa_centre, (const amsa_model *model, const double *policy, double *tables),
                (model, policy, tables)) {
  int64_t rows = (int64_t)model->actions * LANES;
  for (int64_t at = 0; at < model->layers * model->table; at += rows) {
    double mean[LANES];
    amsa_tile_average(model->actions, policy + at, tables + at, mean);
    for (int64_t row = at; row < at + rows; row += LANES)
      for (int l = 0; l < LANES; l++) tables[row + l] -= mean[l];
  }
}

/* sum(s) = sum_a weight(a|s) (x(s,a) - entropy log policy(a|s)) in one layer. */
static void weigh(const amsa_fast_levels *self, const double *weight, const double *x,
                  const double *policy, double *sum) {
  const amsa_model *model = self->model;
  int64_t rows = (int64_t)model->actions * LANES;
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_tile_average(model->actions, weight + tile * rows, x + tile * rows, sum + tile * LANES);
  for (int64_t i = 0; policy && self->entropy > 0 && i < model->table; i++)
    if (policy[i] > 0)
      sum[i / rows * LANES + i % LANES] -= self->entropy * weight[i] * amsa_log(policy[i]);
  amsa_space_clear_padding(&model->space, 1, sum);
}

static void freeze(amsa_model *model, const amsa_flow *flow, int64_t time) {
  amsa_crowd crowd = amsa_flow_crowd(model, flow, time);
  amsa_model_freeze(model, &crowd, NULL);
}

/* q += discount P value, in the frozen transitions. */
static void add_later(const amsa_fast_levels *self, amsa_model *model, const double *value,
                      double *q) {
  int64_t rows = (int64_t)model->actions * LANES;
  const double *shared = amsa_model_share(model, value, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++, q += rows) {
    amsa_model_backup(model, tile, shared, self->tile);
    amsa_combine(rows, 1, q, self->discount, self->tile, q);
  }
}

static void find_rewards(amsa_model *model, const amsa_flow *flow, int64_t time, double *table) {
  amsa_crowd crowd = amsa_flow_crowd(model, flow, time);
  amsa_model_rewards(model, &crowd, table);
}

/* ---- A finite horizon ---- */

static bool sweep(amsa_fast_levels *self, const amsa_levels *levels) {
  amsa_model *model = self->model;
  int64_t nodes = model->space.nodes;
  amsa_dp forward = {.model = model, .budget = self->budget};
  if (!amsa_dp_mean_field(&forward, levels->policy, NULL, &levels->flow)) return false;
  if (model->game->calls.terminal_reward) {
    amsa_crowd last = amsa_flow_crowd(model, &levels->flow, model->layers);
    amsa_model_terminal_rewards(model, &last, levels->value + model->layers * nodes);
  }
  for (int64_t t = model->layers - 1; t >= 0; t--) {
    double *q = levels->q + t * model->table, *policy = levels->policy + t * model->table;
    freeze(model, &levels->flow, t);
    find_rewards(model, &levels->flow, t, q);
    add_later(self, model, levels->value + (t + 1) * nodes, q);
    weigh(self, policy, q, policy, levels->value + t * nodes);
  }
  return true;
}

/* ---- The crowd of a stationary game ---- */

/* x = source + (1 - leak) x P, for a source without mass. Its rounding would give x some. */
static bool spread(amsa_fast_levels *self, const double *source, double *x) {
  const amsa_space *space = &self->model->space;
  double mass[AMSA_MAX_POPULATIONS];
  const double *density = self->at->flow.density;
  amsa_space_totals(space, source, mass);
  for (int64_t i = 0; i < space->nodes; i++)
    x[i] = self->source[i] = source[i] - mass[amsa_node_population(space, i)] * density[i];
  if (!amsa_chain_solve(&self->crowds, AMSA_DENSITIES, 1 - leak, self->source, x)) return false;
  amsa_space_totals(space, x, mass);
  for (int64_t i = 0; i < space->nodes; i++)
    x[i] -= mass[amsa_node_population(space, i)] * density[i];
  return true;
}

/* The crowd of the transitions as they are at the levels' own. It leaves u P in `pushed`. */
static bool find_limit(amsa_fast_levels *self, const amsa_levels *levels, double *limit) {
  amsa_model *model = self->model;
  int64_t nodes = model->space.nodes;
  const double *density = levels->flow.density;
  amsa_flow_aggregate(model, &levels->flow, levels->policy, 0);
  freeze(model, &levels->flow, 0);
  amsa_chain_set(&self->crowds, levels->policy, self->budget);
  amsa_model_push(model, density, levels->policy, self->pushed);
  bool found = false;
  if (self->crowds.direct_first) { /* which keeps the digits of the smallest masses */
    found = amsa_chain_solve(&self->crowds, AMSA_DENSITIES, 1 - leak, model->initial, limit);
  } else {
    amsa_combine(nodes, leak, model->initial, 1 - leak, self->pushed, limit);
    amsa_combine(nodes, 1, limit, -1, density, limit);
    found = spread(self, limit, limit);
    amsa_combine(nodes, 1, limit, 1, density, limit);
  }
  amsa_space_normalise(&model->space, 1, limit);
  return found;
}

/* Sets the nudged crowd, at a distance h along a change of the density and a move of the policy;
 * either may be NULL. Returns h. */
static double nudge_crowd(amsa_fast_levels *self, const double *change, const double *move) {
  amsa_model *model = self->model;
  const amsa_levels *at = self->at, *nudged = &self->nudged;
  double largest = 1e-200, least_mass = 1e-8 / (double)model->space.states;
  for (int64_t i = 0; change && i < model->space.nodes; i++)
    largest = fmax(largest, fabs(change[i]) / (at->flow.density[i] + least_mass));
  int64_t size = move ? model->layers * model->table : 0;
  for (int64_t i = 0; i < size; i++)
    largest = fmax(largest, fabs(move[i]) / (at->policy[i] + 1e-6));
  amsa_comm_max(model->space.comm, 1, &largest);
  double h = nudge / largest;
  for (int64_t i = 0; i < size; i++) nudged->policy[i] = fmax(at->policy[i] + h * move[i], 0);
  if (model->info->horizon) return h;
  for (int64_t i = 0; i < model->space.nodes; i++)
    nudged->flow.density[i] = fmax(at->flow.density[i] + (change ? h * change[i] : 0), 0);
  amsa_flow_aggregate(model, &nudged->flow, move ? nudged->policy : at->policy, 0);
  if (model->moving) freeze(self->nudged_model, &nudged->flow, 0);
  return h;
}

/* The change of u P that comes through the transitions alone. */
static void divert(amsa_fast_levels *self, const double *change, const double *move, double *y) {
  double h = nudge_crowd(self, change, move);
  amsa_model_push(self->nudged_model, self->at->flow.density, self->at->policy, y);
  amsa_combine(self->model->space.nodes, 1, y, -1, self->pushed, y);
  amsa_combine(self->model->space.nodes, 1 / h, y, 0, y, y);
}

static bool apply_feedback(void *context, const double *x, double *y) {
  amsa_fast_levels *self = context;
  divert(self, x, NULL, y);
  if (!spread(self, y, y)) return false;
  amsa_combine(self->model->space.nodes, 1, x, -1, y, y);
  return true;
}

/* A change of the crowd changes its moves, and those the crowd again. This adds all of that. */
static void add_feedback(amsa_fast_levels *self, double *change) {
  const amsa_space *space = &self->model->space;
  double norm = sqrt(amsa_space_dot(space, space->nodes, change, change));
  if (!(norm > 0)) return;
  amsa_combine(space->nodes, -1, change, 0, change, self->feedback.basis);
  amsa_gmres_cycle(&self->feedback, norm, 1e-5, change);
}

/* Newton's correction, if it goes with the way to the limit. Against that it would find a crowd
 * that repels. */
static bool find_correction(amsa_fast_levels *self, const double *way, double *change) {
  const amsa_space *space = &self->model->space;
  memcpy(change, way, (size_t)space->nodes * sizeof(double));
  add_feedback(self, change);
  return amsa_space_dot(space, space->nodes, change, way) > 0;
}

/* Solves u = the limit at u. From afar u moves part of the way to that limit: less when it swings,
 * and more when it drifts, as it does after its last crowd has ceased to exist. Newton's method
 * takes over within `near`, which shrinks whenever it fails. */
static bool find_crowd(amsa_fast_levels *self, const amsa_levels *levels) {
  const amsa_space *space = &self->model->space;
  double *density = levels->flow.density, *limit = self->last, *change = self->change;
  double share = 0.5, near = 0.05, before = INFINITY, *way = self->way;
  bool corrected = false;
  for (int round = 0; round < MOST_ROUNDS && find_limit(self, levels, limit); round++) {
    for (int64_t i = 0; i < space->nodes; i++) change[i] = fabs(limit[i] - density[i]);
    double apart = self->model->moving ? amsa_space_dot(space, space->nodes, change, NULL) : 0;
    if (apart < 1e-9) {
      if (!self->model->moving) memcpy(density, limit, (size_t)space->nodes * sizeof(double));
      amsa_flow_aggregate(self->model, &levels->flow, levels->policy, 0);
      return true;
    }
    amsa_combine(space->nodes, 1, limit, -1, density, change);
    if (round && !corrected)
      share = fmin(1, share * (amsa_space_dot(space, space->nodes, change, way) < 0 ? 0.5 : 1.3));
    if (corrected && apart >= before) near = before / 2;
    memcpy(way, change, (size_t)space->nodes * sizeof(double));
    corrected = apart < near && find_correction(self, way, change);
    if (!corrected) near = apart < near ? apart / 2 : fmin(1.1 * near, 0.05);
    for (int64_t i = 0; i < space->nodes; i++)
      density[i] = fmax(density[i] + (corrected ? change[i] : share * way[i]),
                        fmin(density[i], limit[i]) / 4);
    amsa_space_normalise(space, 1, density);
    before = apart;
  }
  return false;
}

/* ---- Its values ---- */

/* The values of the rewards in `value`, less their means over the crowd, which go to `gain`. */
static bool find_values(amsa_fast_levels *self, double *value, double *gain) {
  const amsa_space *space = &self->model->space;
  for (int64_t i = 0; i < space->nodes; i++) self->source[i] = value[i] * self->at->flow.density[i];
  amsa_space_totals(space, self->source, gain);
  for (int64_t i = 0; i < space->nodes; i++) value[i] -= gain[amsa_node_population(space, i)];
  amsa_space_clear_padding(space, 1, value);
  memcpy(self->source, value, (size_t)space->nodes * sizeof(double));
  return amsa_chain_solve(&self->values, AMSA_VALUES, self->discount, self->source, value);
}

bool amsa_fast_levels_solve(amsa_fast_levels *self, amsa_levels *levels) {
  amsa_model *model = self->model;
  self->at = levels;
  if (model->info->horizon) return sweep(self, levels);
  if (!find_crowd(self, levels)) return false;
  amsa_chain_set(&self->values, levels->policy, self->budget);
  find_rewards(model, &levels->flow, 0, levels->q);
  weigh(self, levels->policy, levels->q, levels->policy, levels->value);
  if (!find_values(self, levels->value, levels->gain)) return false;
  add_later(self, model, levels->value, levels->q);
  memcpy(levels->visits, levels->flow.density, (size_t)model->space.nodes * sizeof(double));
  if (model->info->criterion == AMSA_AVERAGE) return true;
  if (!amsa_chain_solve(&self->values, AMSA_DENSITIES, self->discount, model->initial,
                        levels->visits))
    return false;
  amsa_space_normalise(&model->space, 1, levels->visits);
  return true;
}

/* ---- The derivative ---- */

static void difference(int64_t size, double h, const double *after, const double *before,
                       double *y) {
  for (int64_t i = 0; i < size; i++) y[i] = (after[i] - before[i]) / h;
}

static bool answer_stationary(amsa_fast_levels *self, double *answer) {
  amsa_model *model = self->model;
  const amsa_levels *at = self->at, *nudged = &self->nudged;
  int64_t nodes = model->space.nodes;
  const double *seen_move = model->info->aggregation == AMSA_BY_ACTION ? self->move : NULL;
  amsa_model_push(model, at->flow.density, self->move, self->change);
  if (model->moving && seen_move) {
    divert(self, NULL, seen_move, self->last);
    amsa_combine(nodes, 1, self->change, 1, self->last, self->change);
  }
  if (!spread(self, self->change, self->change)) return false;
  if (model->moving) add_feedback(self, self->change);

  double h = nudge_crowd(self, self->change, seen_move), gain[AMSA_MAX_POPULATIONS];
  find_rewards(model, &nudged->flow, 0, answer);
  add_later(self, self->nudged_model, at->value, answer);
  difference(model->table, h, answer, at->q, answer);
  weigh(self, at->policy, answer, NULL, nudged->value);
  weigh(self, self->move, at->q, at->policy, self->last);
  amsa_combine(nodes, 1, nudged->value, 1, self->last, nudged->value);
  if (!find_values(self, nudged->value, gain)) return false;
  add_later(self, model, nudged->value, answer);
  return true;
}

bool amsa_fast_levels_answer(amsa_fast_levels *self, const double *change, double *answer) {
  const amsa_model *model = self->model;
  int64_t size = model->layers * model->table;
  memcpy(self->move, change, (size_t)size * sizeof(double));
  amsa_centre(model, self->at->policy, self->move);
  for (int64_t i = 0; i < size; i++) self->move[i] *= self->at->policy[i];
  if (!model->info->horizon) {
    self->crowds.precision = self->values.precision = answer_precision;
    bool found = answer_stationary(self, answer);
    self->crowds.precision = self->values.precision = 0;
    return found;
  }
  double h = nudge_crowd(self, NULL, self->move);
  if (!sweep(self, &self->nudged)) return false;
  difference(size, h, self->nudged.q, self->at->q, answer);
  return true;
}

/* ---- Memory ---- */

/* Factors serve many solves here, so elimination pays on wider chains than in a scoring. */
static int open_chain(amsa_chain *chain, amsa_model *model, amsa_error *error) {
  AMSA_TRY(amsa_chain_open(chain, model, &model->arena, error));
  chain->direct_first |=
      chain->direct.possible && (double)chain->direct.size <= 30 * chain->direct.entries;
  return AMSA_OK;
}

int amsa_fast_levels_open(amsa_fast_levels *self, amsa_estimate *estimate,
                          const amsa_tallies *tallies, double entropy, amsa_budget *budget,
                          amsa_error *error) {
  amsa_model *model = &estimate->model;
  amsa_arena *arena = &model->arena;
  int64_t nodes = model->space.nodes;
  bool average = model->info->criterion == AMSA_AVERAGE;
  *self = (amsa_fast_levels){
      model,
      budget,
      entropy,
      average ? patient_discount : model->info->discount,
      .nudged = amsa_levels_allocate(model, arena),
      .nudged_model = model,
      .move = AMSA_NEW(arena, double, model->layers * model->table),
      .tile = AMSA_NEW(arena, double, (int64_t)model->actions *LANES),
      .feedback = {&model->space, nodes, MOST_DIRECTIONS, .matrix = {apply_feedback, self}}};
  double **vectors[] = {&self->change, &self->source, &self->pushed, &self->last, &self->way};
  for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
    *vectors[i] = AMSA_NEW(arena, double, nodes);
  if (model->moving) amsa_gmres_open(&self->feedback, arena);
  AMSA_TRY(amsa_comm_agree(model->space.comm, amsa_arena_check(arena, error), error));
  if (model->info->horizon) return AMSA_OK;
  AMSA_TRY(open_chain(&self->crowds, model, error));
  AMSA_TRY(open_chain(&self->values, model, error));
  if (!model->moving) return AMSA_OK;
  self->nudged_model = &self->second.model;
  return amsa_estimate_open(&self->second, estimate->truth, tallies, error);
}

void amsa_fast_levels_close(amsa_fast_levels *self) { amsa_estimate_close(&self->second); }
