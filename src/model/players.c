#include "model/players.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

amsa_model amsa_player_view(const amsa_model *model, int player, amsa_arena *arena) {
  amsa_model view = {
      .game = model->game, .info = model->info, .space = model->space, .layers = model->layers};
  view.actions = model->info->player_actions[player];
  view.table = model->space.nodes * view.actions;
  if (model->barred) view.barred = AMSA_NEW(arena, double, view.table);
  for (int64_t node = 0; view.barred && node < model->space.local_states; node++) {
    double *barred = view.barred + amsa_table_at(node, view.actions);
    for (int64_t a = 0; a < view.actions; a++) barred[a * AMSA_LANES] = -INFINITY;
    for (int joint = 0; joint < model->actions; joint++)
      if (amsa_model_legal(model, node, joint))
        barred[(int64_t)amsa_player_action(model->info, player, joint) * AMSA_LANES] = 0;
  }
  return view;
}

static int refuse(const amsa_model *model, int64_t node, int joint, amsa_error *error) {
  char actions[16 * AMSA_MAX_PLAYERS] = "";
  for (int i = 0, used = 0; i < model->info->players; i++)
    used += snprintf(actions + used, sizeof actions - (size_t)used, "%s%d", i ? " and " : "",
                     amsa_player_action(model->info, i, joint));
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "game: state %" PRId64 ": actions %s are each legal, but not together; one "
                   "player's legal actions cannot depend on the other's",
                   model->space.first_state + node, actions);
}

int amsa_players_check_legal(const amsa_model *model, const amsa_model *const *views,
                             amsa_error *error) {
  for (int64_t node = 0; model->barred && node < model->space.local_states; node++)
    for (int joint = 0; joint < model->actions; joint++) {
      bool wrong = !amsa_model_legal(model, node, joint);
      for (int i = 0; wrong && i < model->info->players; i++)
        wrong = amsa_model_legal(views[i], node, amsa_player_action(model->info, i, joint));
      if (wrong) return refuse(model, node, joint, error);
    }
  return AMSA_OK;
}
