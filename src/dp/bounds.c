/* A large discounted decision process, to a tolerance. For any V, let d = T V - V lie within
 * [least, most]. Then the best values, and those of the greedy policy, both lie within
 * T V + discount / (1 - discount) [least, most] (MacQueen, 1966). */
#include "dp/plan.h"

enum { LEAST_ENTRIES = 1 << 18, LEAST_STATES = 1000 }; /* below either, exact scores are cheap */
static const double rough_share = 0.05;  /* of a gap: the most that it may be in error */
static const double least_slack = 1e-11; /* of the values; a smaller one becomes 0 */

bool amsa_plan_is_large(const amsa_planner *self) {
  const amsa_game_info *info = self->paid->info;
  return self->dp.chosen.tile && info->states >= LEAST_STATES &&
         amsa_game_rows(info) * info->mean_successors >= LEAST_ENTRIES;
}

static double ahead(const amsa_dp *dp) {
  return dp->model->info->discount / (1 - dp->model->info->discount);
}

/* to = from + constant */
static void shift(const amsa_space *space, int width, const double *from, double constant,
                  double *to) {
  for (int64_t i = 0; i < space->nodes * width; i++) to[i] = from[i] + constant;
  amsa_space_clear_padding(space, width, to);
}

/* Improves dp->own and dp->best, from a first `slack`, until their error is small beside their gap:
 * the mean one from the initial distribution, or else the largest. Returns the least and the most
 * that this gap may be, or NaN. */
static amsa_range narrow_gap(amsa_planner *self, const double *policy, bool largest, double slack) {
  amsa_dp *dp = &self->dp;
  const amsa_model *model = dp->model;
  const amsa_space *space = &model->space;
  for (;;) {
    if (!amsa_approach_values(dp, policy, slack)) return (amsa_range){NAN, NAN};
    amsa_combine(space->nodes, 1, dp->best, -1, dp->own, dp->spare);
    double gap = largest ? amsa_space_largest(space, space->nodes, dp->spare)
                         : amsa_space_dot(space, space->nodes, model->initial, dp->spare);
    if (slack == 0 || 2 * slack <= rough_share * gap)
      return (amsa_range){gap - 2 * slack, gap + 2 * slack};
    slack = 0.4 * rough_share * fmax(gap - 2 * slack, slack);
    if (slack < least_slack * self->sketch.size) slack = 0;
  }
}

static void draw_sketch(amsa_planner *self, double *policy) {
  amsa_dp *dp = &self->dp;
  amsa_model *model = dp->model;
  amsa_sketch *sketch = &self->sketch;
  amsa_flow anybody = {.density = model->initial, .aggregates = model->initial};
  amsa_reward_range range = amsa_range_from_top(model, &anybody, dp->tile[0]);
  sketch->clipped = range.beyond < INFINITY;
  model->clip = sketch->clipped ? &range.bounds : NULL;
  amsa_planner_load(self, true);
  model->clip = NULL;
  amsa_policy_uniform(model, policy);
  amsa_mean_rewards(dp, policy, dp->own);
  amsa_table_best(model, dp->rewards, dp->best);
  sketch->size = range.reach * (1 + ahead(dp));
  sketch->gap = narrow_gap(self, policy, false, rough_share / 8 * sketch->size);
  double noise = AMSA_ROUNDING_MARGIN * AMSA_PLAN_PRECISION * sketch->size;
  sketch->yardstick = sketch->gap.least <= noise ? range.reach : sketch->gap.least;
  sketch->offset = self->offset;
  amsa_dp_copy(dp, sketch->own, dp->own);
  amsa_dp_copy(dp, sketch->best, dp->best);
}

const amsa_sketch *amsa_plan_sketch(amsa_planner *self, amsa_budget *budget, double *table) {
  amsa_model *model = self->dp.model;
  amsa_sketch *sketch = &self->sketch;
  if (!sketch->passes) {
    amsa_budget own = {amsa_budget_default(model->info), budget->should_stop, budget->context,
                       .failure = NULL};
    int64_t before = model->passes;
    self->dp.budget = &own;
    draw_sketch(self, table);
    self->dp.budget = budget;
    budget->interrupted = own.interrupted;
    if (own.interrupted) return NULL;
    sketch->passes = model->passes - before;
    model->passes = before;
  }
  return isnan(sketch->yardstick) ? NULL : sketch;
}

/* Sets dp->own and dp->best to the sketch's, in the terms of the rewards that are loaded. */
static void take_sketch(amsa_planner *self) {
  amsa_dp *dp = &self->dp;
  double more = (self->sketch.offset - self->offset) * (1 + ahead(dp));
  shift(&dp->model->space, 1, self->sketch.own, more, dp->own);
  shift(&dp->model->space, 1, self->sketch.best, more, dp->best);
}

bool amsa_plan_bound(amsa_planner *self, amsa_budget *budget, const amsa_plan *plan, bool uniform,
                     double *bound) {
  amsa_dp *dp = &self->dp;
  const amsa_space *space = &dp->model->space;
  const amsa_sketch *sketch = &self->sketch;
  dp->budget = budget;
  amsa_planner_load(self, true);
  take_sketch(self);
  if (uniform && !sketch->clipped) {
    amsa_combine(space->nodes, 1, dp->best, -1, dp->own, dp->spare);
    *bound = amsa_space_largest(space, space->nodes, dp->spare) + amsa_range_width(sketch->gap) / 2;
  } else {
    *bound = narrow_gap(self, plan->policy, true, sketch->yardstick).most;
    if (isnan(*bound)) return false;
  }
  amsa_planner_write_values(self, dp->own, plan);
  return true;
}

bool amsa_plan_approach(amsa_planner *self, amsa_budget *budget, const amsa_plan *plan,
                        bool from_sketch, amsa_range wanted, double *table, double *bound) {
  amsa_dp *dp = &self->dp;
  const amsa_model *model = dp->model;
  const amsa_space *space = &model->space;
  dp->budget = budget;
  amsa_planner_load(self, true);
  if (from_sketch)
    take_sketch(self);
  else
    amsa_dp_copy(dp, dp->best, plan->progress);
  amsa_range d = amsa_modified_iteration(dp, wanted.most / (1 + ahead(dp)),
                                         wanted.least / (1 + ahead(dp)), table);
  double found = ahead(dp) * amsa_range_width(d);
  if (budget->interrupted) return false;
  if (found > wanted.most && budget->passes > 0) {
    /* Sweeps are too slow, or rounding hides the bound. */
    *bound = 0;
    return amsa_planner_finish(self, plan);
  }
  double rest = ahead(dp) * amsa_range_offset(d);
  shift(space, model->actions, table, rest + self->offset * (1 + ahead(dp)), plan->q);
  for (int64_t at = 0, row = 0; at < space->nodes; at += AMSA_LANES)
    for (int a = 0; a < model->actions; a++, row += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) plan->policy[row + l] = dp->action[at + l] == a;
  amsa_combine(space->nodes, 1, dp->best, 1, dp->spare, plan->progress);
  shift(space, 1, plan->progress, rest, plan->progress);
  double at_start = fabs(amsa_space_dot(space, space->nodes, model->initial, plan->progress));
  *bound = found + AMSA_PLAN_PRECISION * fmax(at_start, dp->chain.ordinary * ahead(dp));
  return *bound == 0;
}
