/* The scale of a game: its ordinary rewards, its penalties, and the yardstick for its gaps. */
#include "dp/dp.h"

static const double tie = 1e-13; /* relative to the anchor */

/* The extremes of one kind of reward. Each is negated as needed, so that all are maxima. */
enum { MINUS_LOW, HIGH, REACH, MINUS_BEYOND, EXTREMES };

/* The distances from the anchor that are not ties: how many, and the sum of their leading bits,
 * which grow as their logarithms do. */
enum { COUNT, LOGARITHMS, SUMS, LOW_BITS = 44 };

AMSA_INLINE double larger(double x, double y) { return x > y ? x : y; }

/* `found` is [extreme][lane]. */
AMSA_VECTORISED(static, scan_tile,
                (int64_t lanes, const double *restrict barred, int actions,
                 const double *restrict reward, double anchor, double limit,
                 double (*restrict found)[AMSA_LANES], amsa_sum *sums),
                (lanes, barred, actions, reward, anchor, limit, found, sums)) {
  double least = tie * fabs(anchor);
  uint64_t count = 0, logarithms = 0;
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    for (int64_t l = 0; l < lanes; l++) {
      /* An illegal action's NaN fails every comparison. */
      double x = reward[row + l] + (barred ? 0 * barred[row + l] : 0), distance = fabs(x - anchor);
      bool within = distance <= limit + least, counts = within & (distance > least);
      found[MINUS_LOW][l] = larger(within ? -x : -INFINITY, found[MINUS_LOW][l]);
      found[HIGH][l] = larger(within ? x : -INFINITY, found[HIGH][l]);
      found[REACH][l] = larger(counts ? distance : 0, found[REACH][l]);
      found[MINUS_BEYOND][l] =
          larger(distance > limit + least ? -distance : -INFINITY, found[MINUS_BEYOND][l]);
      count += counts;
      logarithms += counts ? amsa_bits_of(distance) >> LOW_BITS : 0;
    }
  amsa_sum_add(&sums[COUNT], (double)count);
  amsa_sum_add(&sums[LOGARITHMS], (double)logarithms);
}

/* One pass: the rewards within `limit` of their anchors become the ordinary ones. */
static void scan(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd, double limit,
                 double *table) {
  double by_lane[2 * EXTREMES][AMSA_LANES], found[2 * EXTREMES]; /* the terminal ones come second */
  for (int i = 0; i < 2 * EXTREMES; i++) {
    found[i] = i % EXTREMES == REACH ? 0 : -INFINITY;
    for (int l = 0; l < AMSA_LANES; l++) by_lane[i][l] = found[i];
  }
  amsa_sum sums[SUMS] = {{0}};
  amsa_crowd last = amsa_flow_crowd(model, crowd, amsa_flow_layers(model->game) - 1);
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    int lanes = amsa_tile_lanes(&model->space, tile);
    for (int64_t t = 0; t < model->layers; t++) {
      amsa_crowd now = amsa_flow_crowd(model, crowd, t);
      amsa_model_tile_rewards(model, &now, tile, table);
      scan_tile(lanes, amsa_tile_barred(model, tile), model->actions, table, range->anchor, limit,
                by_lane, sums);
    }
    if (last.time < model->layers) continue;
    amsa_model_tile_terminal_rewards(model, &last, tile, table);
    scan_tile(lanes, NULL, 1, table, range->terminal_anchor, limit, by_lane + EXTREMES, sums);
  }
  for (int i = 0; i < 2 * EXTREMES; i++)
    for (int l = 0; l < AMSA_LANES; l++) found[i] = larger(by_lane[i][l], found[i]);
  amsa_comm_max(model->space.comm, 2 * EXTREMES, found);
  const double *terminal = found + EXTREMES;
  range->bounds = (amsa_clip){-found[MINUS_LOW], found[HIGH], -terminal[MINUS_LOW], terminal[HIGH]};
  range->reach = fmax(found[REACH], terminal[REACH]);
  range->beyond = -fmax(found[MINUS_BEYOND], terminal[MINUS_BEYOND]);
  double totals[SUMS];
  amsa_comm_sum(model->space.comm, SUMS, sums, totals);
  range->count = totals[COUNT];
  range->typical =
      amsa_from_bits((uint64_t)(totals[LOGARITHMS] / fmax(1, totals[COUNT])) << LOW_BITS);
}

void amsa_range_grow(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd,
                     double limit, double *tile) {
  scan(range, model, crowd, limit, tile);
  while (range->beyond < INFINITY) {
    double next = AMSA_PENALTY_RATIO * (range->count > 0 ? range->typical : range->beyond);
    if (next < range->beyond) return;
    scan(range, model, crowd, next, tile);
  }
}

/* The share of the initial distribution whose first reward is at best below `low`. */
static double stranded_share(amsa_model *model, const amsa_flow *crowd, double low, double *table) {
  amsa_crowd first = amsa_flow_crowd(model, crowd, 0);
  amsa_sum sum = {0};
  double best[AMSA_LANES], total = 0;
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    amsa_model_tile_rewards(model, &first, tile, table);
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), table, best);
    for (int l = 0; l < AMSA_LANES; l++) best[l] = best[l] < low;
    amsa_sum_products(&sum, AMSA_LANES, model->initial + tile * AMSA_LANES, best);
  }
  amsa_comm_sum(model->space.comm, 1, &sum, &total);
  return total / model->space.populations;
}

/* In one game of thirty, the best two rewards lie so close by chance that all others look like
 * penalties. But those leave most agents no ordinary action, and mostly lie far past the nearest.
 */
static void bridge_gaps(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd,
                        double *tile) {
  while (range->beyond < INFINITY && stranded_share(model, crowd, range->bounds.low, tile) > 0.5) {
    amsa_reward_range wider = *range;
    amsa_range_grow(&wider, model, crowd, AMSA_PENALTY_RATIO * range->beyond, tile);
    if (wider.typical < 2 * range->beyond) return;
    *range = wider;
  }
}

amsa_reward_range amsa_range_from_top(amsa_model *model, const amsa_flow *crowd, double *tile) {
  amsa_reward_range range = {0};
  scan(&range, model, crowd, INFINITY, tile);
  range = (amsa_reward_range){range.bounds.high, range.bounds.terminal_high, .reach = 0};
  amsa_range_grow(&range, model, crowd, 0, tile);
  bridge_gaps(&range, model, crowd, tile);
  return range;
}

/* safe(s) = 0 if some action pays no penalty and leads to safe states alone, and else -1. Returns
 * whether a state changed. */
static bool step_back(amsa_dp *dp, const amsa_crowd *crowd, double low, double *safe,
                      double *policy) {
  amsa_model *model = dp->model;
  const double *shared = amsa_model_share(model, safe, 0);
  double *reward = dp->tile[0], *risk = dp->tile[1], least[AMSA_LANES], most[AMSA_LANES];
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  bool changed = false;
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    amsa_model_tile_rewards(model, crowd, tile, reward);
    amsa_model_backup(model, tile, shared, risk);
    for (int64_t i = 0; i < rows; i++) risk[i] -= reward[i] < low;
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), risk, least);
    for (int l = 0; l < amsa_tile_lanes(&model->space, tile); l++) {
      double *entry = &safe[tile * AMSA_LANES + l], now = -(least[l] < -AMSA_SLIGHT_RISK);
      changed |= now != *entry;
      *entry = now;
    }
    /* In a state that is not safe, an action can still be kept from paying at once. */
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), reward, most);
    for (int64_t i = 0; i < rows; i++) {
      int64_t l = i % AMSA_LANES;
      bool shunned = least[l] < -AMSA_SLIGHT_RISK ? reward[i] < low && most[l] >= low
                                                  : risk[i] < -AMSA_SLIGHT_RISK;
      risk[i] = shunned ? -INFINITY : 0;
    }
    amsa_tile_softmax(model->actions, amsa_tile_barred(model, tile), risk, policy + tile * rows);
  }
  return amsa_comm_any(model->space.comm, changed);
}

double amsa_avoid_penalties(amsa_dp *dp, const amsa_flow *crowd, const amsa_clip *bounds,
                            double *policy) {
  amsa_model *model = dp->model;
  const amsa_space *space = &model->space;
  double *safe = dp->own;
  amsa_crowd now = amsa_flow_crowd(model, crowd, amsa_flow_layers(model->game) - 1);
  memset(safe, 0, (size_t)space->nodes * sizeof *safe);
  if (now.time == model->layers) {
    amsa_model_terminal_rewards(model, &now, safe);
    for (int64_t i = 0; i < space->nodes; i++) safe[i] = -(safe[i] < bounds->terminal_low);
    amsa_space_clear_padding(space, 1, safe);
  }
  for (int64_t t = model->layers - 1; t >= 0;) {
    if (!amsa_dp_spend(dp)) return NAN;
    now = amsa_flow_crowd(model, crowd, t);
    amsa_model_freeze(model, &now, NULL);
    if (!step_back(dp, &now, bounds->low, safe, policy + t * model->table) || model->info->horizon)
      t--;
  }
  return 1 + amsa_space_dot(space, space->nodes, model->initial, safe) / space->populations;
}

/* The uniform policy may itself be an equilibrium, as in a symmetric game. If its exploitability is
 * below this share of what the rewards' range allows, it is also scored against a tilted crowd. */
static const double suspect_share = 1e-3, tilted_weight = 0.1;

typedef struct {
  amsa_dp dp;
  double *policy;        /* uniform; it has one layer unless there are penalties to avoid */
  double *tilted_policy; /* one layer, if the aggregates weigh actions */
  amsa_flow crowd, tilted;
  amsa_reward_range range;
  amsa_arena arena;
} probe;

/* A factor from 1/2 to 2, with a trend in the index so that it does not average out. */
static double tilt(int64_t index, int64_t count, uint64_t sequence) {
  uint64_t word = amsa_random_word(0, sequence, (uint64_t)index);
  return amsa_pow(2, ((double)index + 0.5) / (double)count + amsa_random_uniform(&word) - 1);
}

static void tilt_policy(const amsa_model *model, double *policy) {
  for (int a = 0; a < model->actions; a++) {
    double logit = amsa_log(tilt(a, model->actions, 0));
    for (int64_t node = 0; node < model->space.nodes; node++)
      policy[amsa_table_at(node, model->actions) + (int64_t)a * AMSA_LANES] = logit;
  }
  amsa_policy_softmax(model, policy, policy);
}

static void tilt_crowd(probe *self) {
  amsa_model *model = self->dp.model;
  const amsa_space *space = &model->space;
  int64_t layers = amsa_flow_layers(model->game);
  for (int64_t node = 0; node < space->nodes; node++) {
    double factor = tilt(amsa_node_state(space, node), space->states,
                         1 + (uint64_t)amsa_tile_population(space, node / AMSA_LANES));
    for (int64_t at = node; at < layers * space->nodes; at += space->nodes)
      self->tilted.density[at] = factor * self->crowd.density[at];
  }
  amsa_space_normalise(space, layers, self->tilted.density);
  if (self->tilted_policy) tilt_policy(model, self->tilted_policy);
  for (int64_t t = 0; t < layers; t++)
    amsa_model_aggregates(model, self->tilted.density + t * space->nodes, self->tilted_policy,
                          self->tilted.aggregates + t * model->info->aggregates);
}

/* Transitions that see the crowd may never let it settle. Any crowd on its way then serves. */
static bool find_crowds(probe *self) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  amsa_budget *budget = dp->budget, whole = *budget;
  if (!amsa_dp_mean_field(dp, self->policy, NULL, &self->crowd)) {
    if (!model->moving || model->info->horizon || budget->interrupted) return false;
    *budget = whole;
    amsa_flow_aggregate(model, &self->crowd, self->policy, 0);
  }
  if (model->info->kind == AMSA_MFG) tilt_crowd(self);
  return true;
}

/* A penalty that most of the crowd has to risk is an ordinary reward, but the policy still avoids
 * it where it can: else a fee that all pay would let a fine of its size swell the yardstick. The
 * tilted crowd shows rewards that a symmetric one evens out. */
static bool steer_clear(probe *self) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  amsa_reward_range *range = &self->range;
  double *policy = AMSA_NEW(&self->arena, double, model->layers * model->table), safe;
  if (amsa_comm_any(model->space.comm, !policy)) return false;
  while ((safe = amsa_avoid_penalties(dp, &self->tilted, &range->bounds, policy)) < 0.499) {
    amsa_range_grow(range, model, &self->tilted, AMSA_PENALTY_RATIO * range->beyond, dp->tile[0]);
    if (range->beyond == INFINITY) break;
  }
  /* Those who cannot avoid a penalty must not swell the yardstick. Else it need only deter. */
  double margin = safe < 1 - 1e-9 ? 0 : fmax(0, AMSA_PENALTY_RATIO * range->typical - range->reach);
  range->bounds = (amsa_clip){range->bounds.low - margin, INFINITY,
                              range->bounds.terminal_low - margin, INFINITY};
  self->policy = policy;
  dp->timeless = false;
  return !isnan(safe) && find_crowds(self);
}

double amsa_steps_ahead(const amsa_game_info *info) {
  if (info->horizon) return (double)info->horizon;
  return info->discount < 1 ? 1 / (1 - info->discount) : 1;
}

/* `finest` is the reach of the ordinary rewards before any penalty joined them. */
static double gap_of_policy(probe *self, bool penalties, double finest) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  model->clip = penalties ? &self->range.bounds : NULL;
  double widest = self->range.reach * amsa_steps_ahead(model->info);
  amsa_evaluation own = {.best = true, .rough = self->range.beyond == INFINITY ? widest : 0};
  amsa_evaluation tilted = own;
  bool found = amsa_dp_evaluate(dp, self->policy, &self->crowd, &own);
  if (found && model->info->kind == AMSA_MFG && own.exploitability < suspect_share * widest)
    found = amsa_dp_evaluate(dp, self->policy, &self->tilted, &tilted);
  model->clip = NULL;
  if (!found) return NAN;
  double gap = fmax(own.exploitability, tilted_weight * tilted.exploitability);
  if (gap > AMSA_ROUNDING_MARGIN * own.rounding) return gap;
  /* There is nothing to do but avoid the penalties, or rounding hides whatever gap there is. */
  return penalties || (finest > 0 && own.rounding > 1e-9 * finest) ? finest : 0;
}

/* In a game that has huge payoffs beside ordinary ones of the size `modest`: the policy's gap
 * without its blunders, if it has any, and else `gap`. */
static double gap_without_blunders(probe *self, double modest, double gap) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  double *q = AMSA_NEW(&self->arena, double, model->layers * model->table);
  double *policy = AMSA_NEW(&self->arena, double, model->layers * model->table);
  if (amsa_comm_any(model->space.comm, !q || !policy) || !q || !policy) return NAN;
  for (int64_t t = 0; t < model->layers; t++)
    memcpy(policy + t * model->table, amsa_dp_policy_at(dp, self->policy, t),
           (size_t)model->table * sizeof *policy);
  self->policy = policy;
  dp->timeless = false;
  bool penalties = self->range.beyond < INFINITY;
  model->clip = penalties ? &self->range.bounds : NULL;
  bool found = amsa_find_best_q(dp, policy, &self->tilted, q);
  model->clip = NULL;
  if (!found) return NAN;
  if (!amsa_shun_blunders(model, modest, false, q, policy)) return gap;
  double rest = find_crowds(self) ? gap_of_policy(self, penalties, modest) : NAN;
  return rest == 0 ? modest : rest;
}

static double measure(probe *self) {
  amsa_dp *dp = &self->dp;
  amsa_policy_uniform(dp->model, self->policy);
  if (!find_crowds(self)) return NAN;
  self->range = amsa_range_from_top(dp->model, &self->tilted, dp->tile[0]);
  double finest = self->range.reach;
  amsa_bulk bulk = amsa_find_bulk(dp->model, &self->tilted, self->range.anchor, dp->tile[0]);
  /* A few rewards that lie close together at the top are no scale of the game's. */
  double modest = bulk.spread, low = self->range.bounds.low;
  bool few = bulk.median < low && stranded_share(dp->model, &self->tilted, low, dp->tile[0]) > 0.5;
  amsa_budget whole = *dp->budget;
  double uniform = gap_of_policy(self, false, finest), clear = uniform;
  if (self->range.beyond < INFINITY && !dp->budget->interrupted) {
    *dp->budget = whole;
    if (!steer_clear(self)) return NAN;
    clear = gap_of_policy(self, self->range.beyond < INFINITY, finest);
    bool some_are_forced = self->range.reach > finest;
    if (modest == 0 && some_are_forced && !few) modest = finest;
  }
  if (modest > 0 && clear > 0 && !dp->budget->interrupted) {
    *dp->budget = whole;
    double careful = gap_without_blunders(self, modest, clear);
    if (!(clear < 2 * careful)) clear = careful;
  }
  /* Penalties that do not even double the gap are the tail of the ordinary rewards. */
  return uniform > 0 && uniform < 2 * clear ? uniform : clear;
}

double amsa_yardstick(amsa_model *model, amsa_budget *budget) {
  probe self = {0};
  amsa_arena *arena = &self.arena;
  self.policy = AMSA_NEW(arena, double, model->table);
  if (model->info->aggregation == AMSA_BY_ACTION)
    self.tilted_policy = AMSA_NEW(arena, double, model->table);
  self.crowd = amsa_flow_allocate(model, arena);
  self.tilted = model->info->kind == AMSA_MFG ? amsa_flow_allocate(model, arena) : self.crowd;
  bool ready = amsa_dp_open(&self.dp, model, arena, &(amsa_error){0}) == AMSA_OK;
  self.dp.budget = budget;
  self.dp.timeless = true;
  double yardstick = ready ? measure(&self) : NAN;
  amsa_arena_release(arena);
  return yardstick;
}
