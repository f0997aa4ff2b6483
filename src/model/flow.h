/* A population at every time of a game: one layer in a stationary game, else one for each step, and
 * one more at the horizon if a terminal reward looks at it. */
#ifndef AMSA_MODEL_FLOW_H
#define AMSA_MODEL_FLOW_H

#include "model/model.h"

typedef struct amsa_flow {
  double *density;    /* [layer][node] */
  double *aggregates; /* [layer][aggregate] */
} amsa_flow;

static inline int64_t amsa_flow_layers(const amsa_game_instance *game) {
  return game->info.horizon ? game->info.horizon + (game->calls.terminal_reward != NULL) : 1;
}

/* Whether the game is finite and pays for states alone, so that its last action changes nothing. */
static inline bool amsa_last_actions_tie(const amsa_game_instance *game) {
  return game->info.horizon && !game->calls.reward && !game->calls.terminal_reward;
}

/* A failure is left in the arena. */
static inline amsa_flow amsa_flow_allocate(const amsa_model *model, amsa_arena *arena) {
  int64_t layers = amsa_flow_layers(model->game);
  return (amsa_flow){AMSA_NEW(arena, double, layers * model->space.nodes),
                     AMSA_NEW(arena, double, layers * model->info->aggregates)};
}

static inline amsa_crowd amsa_flow_crowd(const amsa_model *model, const amsa_flow *flow,
                                         int64_t layer) {
  return (amsa_crowd){layer, flow->density + layer * model->space.nodes,
                      flow->aggregates + layer * model->info->aggregates};
}

/* Collective. Sets a layer's aggregates from its density. `policy` has all layers. */
static inline void amsa_flow_aggregate(amsa_model *model, const amsa_flow *flow,
                                       const double *policy, int64_t layer) {
  int64_t step = layer < model->layers ? layer : model->layers - 1;
  amsa_model_aggregates(model, flow->density + layer * model->space.nodes,
                        policy + step * model->table,
                        flow->aggregates + layer * model->info->aggregates);
}

#endif
