#include "systems/markov_game/learner.h"

enum { LANES = AMSA_LANES };

int amsa_zero_sum_learner_check(const amsa_problem *problem, bool entropy, amsa_error *error) {
  if (problem->game->info.horizon)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.horizon: a finite zero-sum game is solved by backward induction, which "
                     "needs method=auto, at most 2000 actions, and no system.entropy, steps or "
                     "start.file");
  if (entropy == amsa_zero_sum_has_entropy(problem)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "system.entropy: it calls for the other learner");
}

int64_t amsa_zero_sum_learner_iterations(const amsa_problem *problem) {
  return amsa_tabular_iterations(problem, 8, 20000);
}

double amsa_zero_sum_learner_bytes(const amsa_problem *problem, int ranks, int tables) {
  const amsa_game_info *info = &problem->game->info;
  double numbers = amsa_zero_sum_numbers(info) + (double)tables * amsa_game_width(info) +
                   7.0 * (info->player_actions[0] + info->player_actions[1]);
  return amsa_tabular_bytes(problem, ranks, numbers, 1);
}

int amsa_zero_sum_learner_create(amsa_trial *trial, size_t size, amsa_error *error) {
  AMSA_TRY(amsa_zero_sum_create(trial, size, error));
  amsa_zero_sum_learner *self = trial->self;
  for (int i = 0; i < 2; i++) {
    const amsa_model *view = &self->game.player[i].view;
    amsa_play *play = &self->play[i];
    play->policy = AMSA_NEW(&trial->arena, double, view->table);
    play->log_policy = AMSA_NEW(&trial->arena, double, view->table);
    play->exploring = AMSA_NEW(&trial->arena, double, view->table);
    play->uniform = AMSA_NEW(&trial->arena, double, view->table);
    if (play->uniform) amsa_policy_uniform(view, play->uniform);
  }
  self->visits = amsa_tabular_visits(trial, amsa_model_vectors(trial->model, "visits", NULL));
  return amsa_tabular_open_sampler(trial, &self->sampler, 1, error);
}

/* The logarithms come from the logits, since a probability may underflow. */
AMSA_INLINE void play_tile(const amsa_player *player, const amsa_play *play, const double *logits,
                           int64_t tile) {
  int64_t size = player->rows, at = tile * size;
  const double *barred = amsa_tile_barred(&player->view, tile);
  const double *restrict uniform = play->uniform + at, *restrict logit = logits + at;
  double *restrict policy = play->policy + at, *restrict log_policy = play->log_policy + at;
  double *restrict exploring = play->exploring + at;
  double top[LANES], total[LANES] = {0}, log_total[LANES], entropy[LANES] = {0};
  amsa_tile_best(player->view.actions, barred, logit, top);
  for (int64_t row = 0; row < size; row += LANES)
    for (int l = 0; l < LANES; l++) {
      double below = logit[row + l] - top[l];
      log_policy[row + l] = below;
      policy[row + l] = amsa_exp_inline(barred ? below + barred[row + l] : below);
      total[l] += policy[row + l];
    }
  for (int l = 0; l < LANES; l++) log_total[l] = amsa_log_inline(total[l]), total[l] = 1 / total[l];
  for (int64_t row = 0; row < size; row += LANES)
    for (int l = 0; l < LANES; l++) {
      policy[row + l] *= total[l];
      log_policy[row + l] -= log_total[l];
      entropy[l] -= policy[row + l] * log_policy[row + l];
      exploring[row + l] = (policy[row + l] + uniform[row + l]) / 2;
    }
  memcpy(player->entropy + tile * LANES, entropy, sizeof entropy);
}

AMSA_VECTORISED(, amsa_zero_sum_play, (amsa_zero_sum_learner * self, const amsa_sa *sa),
                (self, sa)) {
  amsa_zero_sum *game = &self->game;
  for (int64_t tile = 0; tile < game->base.model->space.tiles; tile++) {
    for (int i = 0; i < 2; i++)
      play_tile(&game->player[i], &self->play[i], sa->level[i].point, tile);
    if (self->visits)
      amsa_zero_sum_join(game, tile, self->play[0].exploring, self->play[1].exploring);
  }
  amsa_sampler_backup(&self->sampler,
                      &(amsa_request){.iteration = sa->iteration,
                                      .value = sa->level[AMSA_ZERO_SUM_VALUE].point,
                                      .policy = game->joint,
                                      .restart = amsa_tabular_restart(game->base.discount)});
}
