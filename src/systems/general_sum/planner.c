#include "systems/general_sum/planner.h"

/* Over the ordinary rewards' range. One state's few rewards can look like a smaller penalty by
 * chance, and a cap would bend their logit path. */
static const double huge = 1e5;

int amsa_planner_create(amsa_trial *trial, size_t size, amsa_error *error) {
  AMSA_TRY(amsa_general_sum_create(trial, size, error));
  amsa_planner *self = trial->self;
  amsa_trial_keep(trial, "least_gap", AMSA_FLOAT64, &self->least_gap);
  amsa_trial_keep(trial, "solved", AMSA_INT64, &self->solved);
  amsa_trial_keep(trial, "uncapped", AMSA_INT64, &self->uncapped);
  return AMSA_OK;
}

int amsa_planner_start(amsa_trial *trial, amsa_error *error) {
  ((amsa_planner *)trial->self)->least_gap = INFINITY;
  return amsa_general_sum_start(trial, error);
}

/* A start may be an equilibrium for the player with the largest rewards alone. */
void amsa_planner_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  const amsa_planner *self = trial->self;
  amsa_general_sum_score(trial, budget, score);
  score->provisional = !self->solved && (trial->iteration == 0 || isnan(score->metric[0]));
  if (!self->solved && trial->iteration > 0)
    score->diagnosis = "no equilibrium was found, and the result has the best policies so far";
}

amsa_clip amsa_planner_cap(const amsa_planner *self, int64_t player) {
  const amsa_general_player *own = &self->game.player[player];
  amsa_clip cap = own->all;
  double width = amsa_clip_width(&own->ordinary);
  bool doubtful = self->game.model->space.states == 1 && amsa_clip_width(&cap) <= huge * width;
  if (self->uncapped || doubtful) return cap;
  double depth = fmax(1000, 30 * amsa_player_span(&self->game, player, 0)) * width;
  cap.low = fmax(cap.low, own->ordinary.low - depth);
  cap.terminal_low = fmax(cap.terminal_low, own->ordinary.terminal_low - depth);
  return cap;
}

const double *amsa_planner_rewards(amsa_planner *self, int player, int64_t time, int64_t tile) {
  amsa_general_sum *game = &self->game;
  double low = amsa_planner_cap(self, player).low,
         middle = amsa_player_middle(&game->player[player]);
  game->model->player = player;
  amsa_model_tile_rewards(game->model, &(amsa_crowd){.time = time}, tile, game->tile);
  for (int64_t i = 0; i < game->profiles.count * AMSA_LANES; i++)
    game->tile[i] = (game->tile[i] > low ? game->tile[i] : low) - middle;
  return game->tile;
}

void amsa_planner_scatter(const amsa_planner *self, int64_t player, int64_t tile,
                          const double *table, double unit, double *payoff) {
  const amsa_model *model = self->game.model;
  int64_t players = self->game.profiles.players;
  for (int64_t l = 0; l < amsa_tile_lanes(&model->space, tile); l++)
    for (int64_t j = 0, node = tile * AMSA_LANES + l; j < model->actions; j++)
      payoff[(node * model->actions + j) * players + player] =
          amsa_model_legal(model, node, (int)j) ? table[j * AMSA_LANES + l] / unit : 0;
}

static void keep(amsa_planner *self, double gap) {
  amsa_general_sum_copy(&self->game, self->game.policy, self->game.trial->theta);
  self->least_gap = gap;
}

void amsa_planner_offer(amsa_planner *self) {
  amsa_general_sum *game = &self->game;
  amsa_certificate found =
      amsa_certify(game, &(amsa_budget){.passes = amsa_budget_default(game->model->info)});
  self->solved = found.exact;
  if (found.exact || found.largest_gap < self->least_gap || self->least_gap == INFINITY)
    keep(self, isnan(found.largest_gap) ? INFINITY : found.largest_gap);
}

void amsa_planner_accept(amsa_planner *self) {
  bool capped = false;
  for (int64_t i = 0; i < self->game.profiles.players; i++) {
    amsa_clip cap = amsa_planner_cap(self, i), all = self->game.player[i].all;
    capped |= cap.low > all.low || cap.terminal_low > all.terminal_low;
  }
  if (capped || self->uncapped)
    amsa_planner_offer(self);
  else
    keep(self, 0);
  self->solved |= !capped;
  self->uncapped |= !self->solved;
}
