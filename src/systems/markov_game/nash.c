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
#include "systems/markov_game/values.h"

#include "base/elementary.h"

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
  amsa_stage *stage = &self->stage;
  int64_t mildest = mildest_pair(equation, rows), pairs = self->base.model->actions;
  double *excess = self->joint; /* which is free between two steps */
  for (int64_t pair = 0; pair < pairs; pair++)
    excess[pair * LANES] = amsa_bellman_excess(equation, rows, pair, mildest);
  amsa_zero_sum_set_stage(self, rows->node, excess);
  amsa_stage_nash(stage);
  const double *found = stage->policy;
  for (int i = 0; i < 2; i++) {
    const amsa_model *view = &self->player[i].view;
    double *policy = equation->policy[i] + amsa_table_at(rows->node, view->actions);
    for (int a = 0; a < view->actions; a++, policy += LANES)
      *policy = amsa_model_legal(view, rows->node, a) ? *found++ : 0;
  }
  return amsa_bellman_average(equation, rows);
}

/* Returns the last residual, which is 0 at the equilibrium, or NaN. */
static double newton(amsa_bellman *game, double *value) {
  amsa_zero_sum *self = game->self;
  size_t bytes = (size_t)self->base.model->space.nodes * sizeof(double);
  double residual = amsa_bellman_residual(game, value), least = residual, reach = first_reach;
  for (int step = 0; residual > 0 && step < MOST_STEPS; step++) {
    double before = residual;
    memcpy(self->iterate, value, bytes);
    if (!amsa_bellman_correct(game, self->base.discount * (reach / (1 + reach)), value)) return NAN;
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
  return residual;
}

static amsa_budget budget_of(const amsa_trial *trial) {
  return (amsa_budget){.passes = 4 * amsa_budget_default(trial->model->info),
                       .should_stop = trial->should_stop,
                       .context = trial->stop_context};
}

static amsa_bellman shapley_equation(amsa_zero_sum *self, amsa_budget *budget) {
  amsa_bellman game = amsa_bellman_of_pair(self, budget);
  game.backup = solve_stage;
  return game;
}

/* An iteration works in the solution, so that it can be given up. This makes that the iterate. */
static void keep_solution(amsa_trial *trial) {
  const amsa_zero_sum *self = trial->self;
  const amsa_model *model = trial->model;
  for (int i = 0; i < 2; i++)
    for (int64_t at = 0; at < model->layers * self->player[i].view.table; at++) {
      double chance = self->player[i].solution[at];
      trial->theta[i][at] = chance > 0 ? amsa_log(chance) : AMSA_NEVER;
    }
  memcpy(trial->theta[AMSA_ZERO_SUM_VALUE], self->value,
         (size_t)(model->layers * model->space.nodes) * sizeof(double));
}

bool amsa_zero_sum_nash(amsa_trial *trial) {
  amsa_zero_sum *self = trial->self;
  const double *start = trial->theta[AMSA_ZERO_SUM_VALUE];
  amsa_budget budget = budget_of(trial);
  amsa_bellman game = shapley_equation(self, &budget);
  amsa_model_freeze(trial->model, &amsa_no_crowd, NULL);
  memcpy(self->value, start, (size_t)trial->model->space.nodes * sizeof(double));
  double residual = newton(&game, self->value);
  trial->interrupted = budget.interrupted;
  if (budget.interrupted) return false;
  /* Where an inner solve failed, trying again would change nothing. The metrics judge the rest. */
  self->settled = !(residual > 0);
  keep_solution(trial);
  return true;
}

bool amsa_zero_sum_backward_induction(amsa_trial *trial) {
  amsa_zero_sum *self = trial->self;
  amsa_model *model = trial->model;
  amsa_budget budget = budget_of(trial);
  amsa_bellman game = shapley_equation(self, &budget);
  double *later = self->iterate;
  amsa_model_terminal_rewards(model, &(amsa_crowd){.time = model->layers}, later);
  for (int64_t t = model->layers - 1; t >= 0 && amsa_bellman_set_time(&game, t); t--) {
    double *now = self->value + t * model->space.nodes;
    amsa_bellman_apply(&game, later, now);
    later = now;
  }
  trial->interrupted = budget.interrupted;
  if (budget.interrupted) return false;
  self->settled = true;
  keep_solution(trial);
  return true;
}
