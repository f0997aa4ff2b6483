#include "dp/plan.h"

AMSA_VECTORISED(, amsa_plan_values,
                (const amsa_model *model, const double *policy, const double *q, double *value),
                (model, policy, q, value)) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    double sum[AMSA_LANES] = {0};
    for (int64_t row = tile * rows; row < (tile + 1) * rows; row += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) {
        double term = policy[row + l] * q[row + l];
        sum[l] += policy[row + l] > 0 ? term : 0;
      }
    amsa_quads_store(amsa_read_quads(sum), value + tile * AMSA_LANES);
  }
  amsa_space_clear_padding(&model->space, 1, value);
}

int amsa_planner_open(amsa_planner *self, amsa_model *moves, amsa_model *paid, amsa_arena *arena,
                      amsa_error *error) {
  *self = (amsa_planner){.paid = paid};
  AMSA_TRY(amsa_dp_open(&self->dp, moves, arena, error));
  if (!amsa_plan_is_large(self)) return AMSA_OK;
  self->sketch.own = AMSA_NEW(arena, double, moves->space.nodes);
  self->sketch.best = AMSA_NEW(arena, double, moves->space.nodes);
  return amsa_comm_agree(moves->space.comm, amsa_arena_check(arena, error), error);
}

/* Sets gap = best - own. Where those are huge, as in a state with a penalty, a difference of the
 * size of their rounding would drown all other gaps, and is left out. */
static void subtract(const amsa_space *space, double ordinary, const double *best,
                     const double *own, double *gap) {
  for (int64_t i = 0; i < space->nodes; i++) {
    double size = fabs(best[i]), apart = best[i] - own[i];
    bool noise =
        size > AMSA_WIDE_RANGE * ordinary && fabs(apart) <= 10 * AMSA_PLAN_PRECISION * size;
    gap[i] = noise ? 0 : apart;
  }
}

/* The largest discount P gap over the rows. */
static double largest_loss(amsa_dp *dp, const double *gap) {
  amsa_model *model = dp->model;
  const double *shared = amsa_model_share(model, gap, 0);
  double most = 0;
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    amsa_model_backup(model, tile, shared, dp->tile[0]);
    most = fmax(most, amsa_largest((int64_t)model->actions * AMSA_LANES, dp->tile[0]));
  }
  amsa_comm_max(model->space.comm, 1, &most);
  return model->info->discount * most;
}

/* ---- A finite horizon: backward induction ---- */

/* Takes the values of a policy, or for NULL the best ones, one step back. The action values go to
 * `q`, which without a policy may be NULL. */
static void step_back(amsa_planner *self, const amsa_crowd *now, const double *policy,
                      double *value, double *q) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  const double *later = amsa_model_share(model, value, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    double *rows = q ? q + tile * model->actions * AMSA_LANES : dp->tile[1];
    amsa_model_tile_rewards(self->paid, now, tile, dp->tile[0]);
    amsa_tile_q(model, tile, dp->tile[0], later, rows);
    if (!policy)
      amsa_tile_best(model->actions, amsa_tile_barred(model, tile), rows,
                     value + tile * AMSA_LANES);
  }
  if (policy) amsa_plan_values(model, policy, q, value);
}

/* It takes a pass for each step and cannot be cut short, so it ignores the budget. */
static void optimise_finite(amsa_planner *self, const amsa_plan *plan) {
  amsa_model *model = self->dp.model;
  amsa_crowd now = {.time = model->layers};
  amsa_model_terminal_rewards(self->paid, &now, self->dp.best);
  while (now.time-- > 0) {
    amsa_model_freeze(model, &now, NULL);
    int64_t first = now.time * model->table;
    step_back(self, &now, NULL, self->dp.best, plan->q + first);
    amsa_policy_greedy(model, plan->q + first, plan->policy + first);
  }
}

static bool evaluate_finite(amsa_planner *self, const amsa_plan *plan, amsa_shortfall *shortfall) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  const amsa_space *space = &model->space;
  amsa_shortfall found = {.own = dp->own, .gap = dp->spare};
  amsa_crowd now = {.time = model->layers};
  amsa_model_terminal_rewards(self->paid, &now, dp->own);
  amsa_model_terminal_rewards(self->paid, &now, dp->best);
  memset(found.gap, 0, (size_t)space->nodes * sizeof(double));
  while (now.time-- > 0) {
    if (!amsa_dp_spend(dp)) return false;
    amsa_model_freeze(model, &now, NULL);
    int64_t first = now.time * model->table;
    step_back(self, &now, plan->policy + first, dp->own, plan->q + first);
    if (!shortfall) continue;
    found.q_error = fmax(found.q_error, largest_loss(dp, found.gap));
    step_back(self, &now, NULL, dp->best, NULL);
    double ordinary = amsa_ordinary_size(space->comm, space->nodes, dp->best);
    subtract(space, ordinary, dp->best, dp->own, found.gap);
    found.rounding = AMSA_PLAN_PRECISION * ordinary;
  }
  if (shortfall) *shortfall = found;
  return true;
}

/* ---- A stationary game ---- */

static bool is_average(const amsa_planner *self) {
  return self->paid->info->criterion == AMSA_AVERAGE;
}

/* How many steps' rewards add up to a value, or 1 where that is not known or it is a gain. */
static double steps_of(const amsa_planner *self) {
  double discount = self->paid->info->discount;
  return discount < 1 ? 1 / (1 - discount) : 1;
}

/* Whether most states have the same best reward, and none has less. The values, less that reward's
 * part, are then the faint traces of a few far goals, which only their own size can tell from 0.
 * Sweeps and elimination keep all their digits, but a Krylov solve would not. */
static bool has_far_goals(amsa_planner *self, double *common) {
  amsa_dp *dp = &self->dp;
  const amsa_model *model = dp->model;
  const amsa_space *space = &model->space;
  if (model->info->discount == 1 || (!dp->chain.direct_first && steps_of(self) >= 250))
    return false;
  double *best = dp->spare;
  amsa_table_best(model, dp->rewards, best);
  *common = amsa_vector_range(model, best).least;
  for (int64_t i = 0; i < space->nodes; i++)
    best[i] = i < space->local_states && best[i] == *common;
  return 2 * amsa_space_dot(space, space->nodes, best, NULL) > (double)space->states &&
         -*common <= AMSA_WIDE_RANGE * amsa_ordinary_size(space->comm, model->table, dp->rewards);
}

void amsa_planner_load(amsa_planner *self, bool faint) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  amsa_model_freeze(model, &(amsa_crowd){0}, NULL);
  int asked = self->paid->clip ? AMSA_UNLOADED : faint ? AMSA_LOADED_FAINT : AMSA_LOADED;
  if (asked != AMSA_UNLOADED && asked == (int)self->loaded) return;
  self->loaded = asked;
  amsa_model_rewards(self->paid, &(amsa_crowd){0}, dp->rewards);
  self->far_goals = faint = (faint || dp->chain.direct_first) && has_far_goals(self, &self->offset);
  if (!faint)
    self->offset = amsa_game_is_episodic(model->info)
                       ? 0
                       : amsa_range_offset(amsa_table_range(model, dp->rewards));
  for (int64_t i = 0; i < model->table; i++)
    if (!model->barred || model->barred[i] == 0) dp->rewards[i] -= self->offset;
  amsa_space_clear_padding(&model->space, model->actions, dp->rewards);
  dp->chain.ordinary =
      (faint ? 1e-200 : 1) * amsa_ordinary_size(model->space.comm, model->table, dp->rewards);
}

/* Shifts a bias to a mean of zero over the states whose bias is not huge. */
static void centre(amsa_dp *dp, double *bias) {
  const amsa_space *space = &dp->model->space;
  double huge = 1e6 * fmax(dp->chain.ordinary, amsa_ordinary_size(space->comm, space->nodes, bias));
  for (int64_t i = 0; i < space->nodes; i++)
    dp->spare[i] = i < space->local_states && fabs(bias[i]) <= huge;
  double mean = amsa_space_dot(space, space->nodes, dp->spare, bias) /
                amsa_space_dot(space, space->nodes, dp->spare, NULL);
  for (int64_t i = 0; i < space->local_states; i++) bias[i] -= mean;
}

/* Adds an infinity to q at the rows that may lead to it. */
static void add_infinite(amsa_dp *dp, const double *value, double infinity, double *q) {
  amsa_model *model = dp->model;
  for (int64_t i = 0; i < model->space.nodes; i++) dp->spare[i] = value[i] == infinity;
  amsa_model_backup_all(model, dp->spare, dp->choice);
  for (int64_t i = 0; i < model->table; i++) q[i] += dp->choice[i] > 0 ? infinity : 0;
}

void amsa_planner_write_values(amsa_planner *self, double *value, const amsa_plan *plan) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  const amsa_space *space = &model->space;
  bool average = is_average(self);
  double level = self->offset * steps_of(self);
  if (average) centre(dp, value);
  for (int64_t i = 0; i < space->nodes; i++) dp->spare[i] = isinf(value[i]) ? 0 : value[i];
  const double *shared = amsa_model_share(model, dp->spare, 0);
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    double *q = plan->q + tile * rows, *gain = dp->gain + tile * AMSA_LANES;
    amsa_tile_q(model, tile, dp->rewards + tile * rows, shared, q);
    for (int64_t row = 0; row < rows; row += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) q[row + l] += average ? -gain[l] : level;
  }
  amsa_space_clear_padding(space, model->actions, plan->q);
  for (int64_t i = 0; average && i < space->local_states; i++)
    plan->gain[i] = dp->gain[i] + self->offset;
  if (amsa_space_largest(space, space->nodes, value) < INFINITY) return;
  add_infinite(dp, value, -INFINITY, plan->q);
  add_infinite(dp, value, INFINITY, plan->q);
}

bool amsa_planner_finish(amsa_planner *self, const amsa_plan *plan) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  size_t bytes = (size_t)model->space.nodes * sizeof(double);
  memset(dp->gain, 0, bytes);
  bool found = amsa_best_policy(dp);
  if (dp->budget->interrupted || dp->budget->failure) return false;
  if (!found && amsa_game_is_episodic(model->info)) return false; /* it may not end yet */
  memcpy(plan->policy, dp->choice, (size_t)model->table * sizeof(double));
  memcpy(plan->progress, dp->best, bytes);
  amsa_planner_write_values(self, dp->best, plan);
  return found;
}

static bool evaluate_stationary(amsa_planner *self, const amsa_plan *plan,
                                amsa_shortfall *shortfall) {
  amsa_dp *dp = &self->dp;
  const amsa_space *space = &dp->model->space;
  size_t bytes = (size_t)space->nodes * sizeof(double);
  amsa_planner_load(self, plan->progress != NULL);
  memset(dp->own, 0, bytes);
  if (plan->progress && !is_average(self)) memcpy(dp->own, plan->progress, bytes);
  if (!amsa_stationary_values(dp, plan->policy, dp->own)) return false;
  amsa_planner_write_values(self, dp->own, plan);
  if (!shortfall) return true;

  /* Without a discount the search takes no guess, and would only repeat the planner's. */
  bool known = plan->progress && amsa_game_is_episodic(dp->model->info);
  memcpy(dp->best, known ? plan->progress : dp->own, bytes);
  if (is_average(self)) memcpy(dp->own, dp->gain, bytes);
  if (!known && !amsa_best_policy(dp)) return false;
  const double *best = is_average(self) ? dp->gain : dp->best;
  double least = dp->chain.ordinary * steps_of(self);
  double ordinary = amsa_ordinary_size(space->comm, space->nodes, best);
  double at_start = fabs(amsa_space_dot(space, space->nodes, dp->model->initial, best));
  subtract(space, fmax(least, ordinary), best, dp->own, dp->spare);
  *shortfall =
      (amsa_shortfall){.own = dp->own,
                       .gap = dp->spare,
                       .level = self->offset * steps_of(self),
                       .q_error = largest_loss(dp, dp->spare),
                       .rounding = AMSA_PLAN_PRECISION * fmax(least, fmin(ordinary, at_start))};
  return true;
}

bool amsa_plan_optimise(amsa_planner *self, amsa_budget *budget, const amsa_plan *plan) {
  self->dp.budget = budget;
  if (self->paid->info->horizon) {
    optimise_finite(self, plan);
    return true;
  }
  amsa_planner_load(self, true);
  amsa_dp_copy(&self->dp, self->dp.best, plan->progress);
  return amsa_planner_finish(self, plan);
}

bool amsa_plan_evaluate(amsa_planner *self, amsa_budget *budget, const amsa_plan *plan,
                        amsa_shortfall *shortfall) {
  self->dp.budget = budget;
  return (self->paid->info->horizon ? evaluate_finite : evaluate_stationary)(self, plan, shortfall);
}
