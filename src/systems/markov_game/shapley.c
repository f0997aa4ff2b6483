/* Shapley's iteration (1953), for a given entropy: V(s) becomes the value of the matrix game
 * r + discount P V, and the logits become its solution. */
#include "systems/markov_game/zero_sum.h"

static bool iterate(amsa_trial *trial) {
  amsa_zero_sum_planner *self = trial->self;
  if (self->settled) return true;
  amsa_zero_sum *game = &self->game;
  amsa_model *model = trial->model;
  double *value = trial->theta[AMSA_ZERO_SUM_VALUE];
  amsa_model_freeze(model, &(amsa_crowd){0}, NULL);
  const double *shared = amsa_model_share(model, value, 0);
  for (int64_t node = 0; node < model->space.local_states; node++) {
    if (node % AMSA_LANES == 0)
      amsa_tile_q(model, node / AMSA_LANES, game->base.reward + node * model->actions, shared,
                  game->tile);
    amsa_zero_sum_set_stage(game, node, game->tile + node % AMSA_LANES);
    amsa_zero_sum_copy_list(game, node, trial->theta, game->stage.logits, false);
    game->iterate[node] = amsa_stage_solve(&game->stage, game->entropy);
    amsa_zero_sum_copy_list(game, node, trial->theta, game->stage.logits, true);
  }
  self->settled = amsa_tabular_settle(&game->base, game->entropy, game->iterate, value);
  return true;
}

static int check(const amsa_problem *problem, amsa_error *error) {
  return amsa_zero_sum_planner_check(problem, "shapley_iteration", false, true, error);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_zero_sum_start_values(trial);
  return AMSA_OK;
}

const amsa_method amsa_shapley_iteration_method = {.name = "shapley_iteration",
                                                   .takes_levels = true,
                                                   .check = check,
                                                   .bytes = amsa_zero_sum_planner_bytes,
                                                   .create = amsa_zero_sum_planner_create,
                                                   .start = start,
                                                   .adopt_policy = amsa_zero_sum_adopt_policy,
                                                   .iterate = iterate,
                                                   .score = amsa_zero_sum_planner_score};
