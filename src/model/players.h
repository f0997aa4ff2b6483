/* A game of several players as each one sees it. All is local. */
#ifndef AMSA_MODEL_PLAYERS_H
#define AMSA_MODEL_PLAYERS_H

#include "model/model.h"

/* The model as if only one player's actions existed, for model/policy.h. An action is legal if it
 * is part of some legal joint action. A failure is left in the arena. */
amsa_model amsa_player_view(const amsa_model *model, int player, amsa_arena *arena);

/* Refuses a game in which actions that are each legal are not so together. */
int amsa_players_check_legal(const amsa_model *model, const amsa_model *const *views,
                             amsa_error *error);

#endif
