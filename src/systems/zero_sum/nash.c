/* The Nash equilibrium from the model. An iteration takes steps of Newton's method (Pollatschek and
 * Avi-Itzhak, 1969): solve each state's matrix game r + discount P V, and let V be what that pair
 * earns. They end in a few steps, or else circle. Then V becomes what player 1 can guarantee
 * (Hoffman and Karp, 1966), which rises from one iteration to the next, to the game's value. */
#include "systems/zero_sum/values.h"

#include "model/policy.h"

enum { LANES = AMSA_LANES, MOST_STEPS = 40, PATIENCE = 6 };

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
  double least = INFINITY;
  for (int step = 0, last_gain = 0;; step++) {
    double residual = amsa_bellman_residual(game, value);
    if (residual < least) least = residual, last_gain = step;
    if (!(residual > 0) || step == MOST_STEPS || step - last_gain == PATIENCE) return residual;
    if (!amsa_bellman_correct(game, value)) return NAN;
  }
}

/* loss = minus what player 1's policy earns against the best response. */
static bool guarantee(const amsa_bellman *game, double *loss) {
  const amsa_zero_sum *self = game->self;
  const amsa_model *model = self->base.model;
  int actions1 = self->player[0].view.actions, actions2 = self->player[1].view.actions;
  for (int64_t node = 0; node < model->space.local_states; node++) {
    amsa_rows rows = {.reward = self->base.reward + amsa_table_at(node, model->actions)};
    const double *pi = game->policy[0] + amsa_table_at(node, actions1);
    double *own = self->player[1].own + amsa_table_at(node, actions2);
    for (int64_t b = 0; b < actions2; b++) {
      own[b * LANES] = 0;
      for (int64_t a = 0; a < actions1; a++)
        own[b * LANES] -= pi[a * LANES] * amsa_bellman_reward(game, &rows, a * actions2 + b);
    }
    loss[node] = 0;
  }
  amsa_bellman response = amsa_bellman_of_response(game, 1);
  return amsa_bellman_solve(&response, loss);
}

/* Player 1 can have, in each state, the better of what Newton's last policy guarantees and what the
 * policy at `start` does. Leaves that in `value`, and its matrix games' solutions. */
static bool safeguard(amsa_bellman *game, const double *start, double *value) {
  double *const *loss = game->self->bound;
  if (!guarantee(game, loss[0]) || isnan(amsa_bellman_residual(game, start)) ||
      !guarantee(game, loss[1]))
    return false;
  for (int64_t node = 0; node < game->self->base.model->space.local_states; node++)
    value[node] = -fmin(loss[0][node], loss[1][node]);
  return !isnan(amsa_bellman_residual(game, value));
}

static void keep_policy(const amsa_player *player, double *logits) {
  for (int64_t i = 0; i < player->view.table; i++)
    logits[i] = player->policy[i] > 0 ? amsa_log(player->policy[i]) : AMSA_NEVER;
}

bool amsa_zero_sum_nash(amsa_trial *trial) {
  amsa_zero_sum *self = trial->self;
  if (self->settled) return true;
  const amsa_level *level = trial->engine.level;
  double *start = level[AMSA_ZERO_SUM_VALUE].theta, *value = self->iterate;
  size_t bytes = (size_t)trial->model->space.nodes * sizeof(double);
  amsa_budget budget = {.passes = 4 * amsa_budget_default(trial->model->info),
                        .should_stop = trial->should_stop,
                        .context = trial->stop_context};
  amsa_bellman game =
      amsa_bellman_of_pair(self, &budget, self->player[0].policy, self->player[1].policy);
  game.backup = solve_stage;
  amsa_model_freeze(trial->model, &amsa_no_crowd, NULL);
  memcpy(value, start, bytes);
  double residual = newton(&game, value);
  bool moved = residual == 0 || (residual > 0 && safeguard(&game, start, value));
  trial->interrupted = budget.interrupted;
  if (budget.interrupted) return false;
  /* Where an inner solve failed, trying again would change nothing. The metrics judge the rest. */
  self->settled = residual == 0 || !moved;
  memcpy(start, value, bytes);
  for (int i = 0; i < 2; i++) keep_policy(&self->player[i], level[i].theta);
  return true;
}
