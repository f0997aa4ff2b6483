/* The Nash equilibrium from the model. With T V the values of the matrix games r + discount P V,
 * and P the chain of their solutions, a step with the reach h adds to V the solution of
 *
 *   d = (T V - V) + discount h / (1 + h) P d.
 *
 * At h = 0 that is Shapley's iteration (1953), which is sure but slow at a discount near 1. As h
 * grows it becomes Newton's method (Pollatschek and Avi-Itzhak, 1969), which is quick but may
 * circle. So h grows while the residual falls, and a step that raises it much is taken back.
 *
 * A finite game needs only its matrix games, from the last time back. */
#include "systems/markov_game/bellman.h"

enum { LANES = AMSA_LANES, MOST_STEPS = 64 };

static const double first_reach = 8, tolerated_rise = 4;

/* The legal pair of actions whose reward and next value are the smallest in size. */
static int64_t mildest_pair(const amsa_bellman *equation, const amsa_rows *rows) {
  const amsa_model *model = equation->self->base.model;
  int64_t mildest = 0;
  double least = INFINITY;
  for (int64_t pair = 0; pair < model->actions; pair++) {
    double size = fabs(amsa_bellman_reward(equation, rows, pair)) + rows->next_size[pair * LANES];
    if (size < least && amsa_model_legal(model, rows->node, (int)pair))
      least = size, mildest = pair;
  }
  return mildest;
}

static amsa_backup solve_stage(const amsa_bellman *equation, const amsa_rows *rows) {
  amsa_zero_sum *self = equation->self;
  int64_t mildest = mildest_pair(equation, rows), pairs = self->base.model->actions;
  double *excess = self->joint; /* which is free between two steps */
  for (int64_t pair = 0; pair < pairs; pair++)
    excess[pair * LANES] = amsa_bellman_excess(equation, rows, pair, mildest);
  amsa_zero_sum_set_stage(self, rows->node, excess);
  amsa_stage_nash(&self->stage);
  amsa_zero_sum_copy_list(self, rows->node, equation->policy, self->stage.policy, true);
  return amsa_bellman_average(equation, rows);
}

/* This and the next return whether more iterations would change nothing. That is also so where an
 * inner solve failed; the metrics then tell the rest. */
static bool newton(amsa_bellman *game, double *value) {
  amsa_zero_sum *self = game->self;
  size_t bytes = (size_t)self->base.model->space.nodes * sizeof(double);
  amsa_model_freeze(self->base.model, &(amsa_crowd){0}, NULL);
  double residual = amsa_bellman_residual(game, value), least = residual, reach = first_reach;
  for (int step = 0; residual > 0 && step < MOST_STEPS; step++) {
    double before = residual;
    memcpy(self->iterate, value, bytes);
    if (!amsa_bellman_correct(game, self->base.discount * (reach / (1 + reach)), value))
      return true;
    residual = amsa_bellman_residual(game, value);
    double felt = 1 / (1 / reach + (1 - self->base.discount)); /* no more than the discount's own */
    if (residual > tolerated_rise * least && residual > before) {
      memcpy(value, self->iterate, bytes);
      residual = amsa_bellman_residual(game, value);
      reach = felt / 4;
    } else if (residual > before) {
      reach = fmax(felt / 2, 1);
    } else {
      reach = fmin(2 * reach * before / residual, 1e20);
    }
    least = fmin(least, residual);
  }
  return !(residual > 0);
}

static bool induct(amsa_bellman *game, double *value) {
  int64_t time = game->self->base.model->layers - 1;
  while (time >= 0 && amsa_bellman_step_back(game, time, value)) time--;
  return true;
}

/* An iteration works in the solution, so that it can be given up, and then makes that the iterate.
 */
static bool iterate(amsa_trial *trial, bool solve(amsa_bellman *game, double *value)) {
  amsa_zero_sum_planner *planner = trial->self;
  if (planner->settled) return true;
  amsa_zero_sum *self = &planner->game;
  const amsa_model *model = trial->model;
  size_t bytes = (size_t)(model->layers * model->space.nodes) * sizeof(double);
  amsa_budget budget = {.passes = 4 * amsa_budget_default(model->info),
                        .should_stop = trial->should_stop,
                        .context = trial->stop_context};
  amsa_bellman game = amsa_bellman_of(self, &budget, solve_stage);
  memcpy(self->value, trial->theta[AMSA_ZERO_SUM_VALUE], bytes);
  bool settled = solve(&game, self->value);
  trial->interrupted = budget.interrupted;
  if (budget.interrupted) return false;
  planner->settled = settled;
  for (int i = 0; i < 2; i++)
    for (int64_t at = 0; at < model->layers * self->player[i].view.table; at++) {
      double chance = self->player[i].solution[at];
      trial->theta[i][at] = chance > 0 ? amsa_log(chance) : AMSA_NEVER;
    }
  memcpy(trial->theta[AMSA_ZERO_SUM_VALUE], self->value, bytes);
  return true;
}

static bool iterate_newton(amsa_trial *trial) { return iterate(trial, newton); }
static bool iterate_induction(amsa_trial *trial) { return iterate(trial, induct); }

static int check_newton(const amsa_problem *problem, amsa_error *error) {
  return amsa_zero_sum_planner_check(problem, "damped_newton", false, false, error);
}

static int check_induction(const amsa_problem *problem, amsa_error *error) {
  return amsa_zero_sum_planner_check(problem, "backward_induction", true, false, error);
}

static int64_t iterations(const amsa_problem *problem) {
  (void)problem;
  return 200;
}

const amsa_method amsa_damped_newton_method = {.name = "damped_newton",
                                               .takes_levels = true,
                                               .check = check_newton,
                                               .iterations = iterations,
                                               .bytes = amsa_zero_sum_planner_bytes,
                                               .create = amsa_zero_sum_planner_create,
                                               .adopt_policy = amsa_zero_sum_adopt_policy,
                                               .iterate = iterate_newton,
                                               .score = amsa_zero_sum_planner_score};

const amsa_method amsa_backward_induction_method = {.name = "backward_induction",
                                                    .takes_levels = true,
                                                    .check = check_induction,
                                                    .iterations = iterations,
                                                    .bytes = amsa_zero_sum_planner_bytes,
                                                    .create = amsa_zero_sum_planner_create,
                                                    .adopt_policy = amsa_zero_sum_adopt_policy,
                                                    .iterate = iterate_induction,
                                                    .score = amsa_zero_sum_planner_score};
