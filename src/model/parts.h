/* How model.c sets up the parts of a model. A bad value from the game is left in model->fault. */
#ifndef AMSA_MODEL_PARTS_H
#define AMSA_MODEL_PARTS_H

#include "model/model.h"

/* Local. The first loads any block, with its legal actions, initial mass and aggregate weights. */
int amsa_model_open_block(amsa_model *model, const amsa_game_instance *game, amsa_space space,
                          amsa_error *error);
int amsa_aggregates_open(amsa_model *model, amsa_error *error);
int amsa_rewards_open(amsa_model *model, const amsa_crowd *start, amsa_error *error);

/* Collective, with failures agreed. */
int amsa_kernel_open(amsa_model *model, const amsa_crowd *start, amsa_error *error);

/* About what the transitions of one node take. A game with a grid is taken to be banded. */
double amsa_kernel_bytes_per_node(const amsa_game_instance *game, int ranks);

/* For each tile of a set-up: AMSA_ABANDONED if that is to be given up. */
static inline int amsa_model_poll(const amsa_model *model, amsa_error *error) {
  const amsa_game_instance *game = model->game;
  if (!game->abandons || !game->abandons(game->context)) return AMSA_OK;
  return amsa_fail(error, AMSA_ABANDONED, "the set-up was given up");
}

#endif
