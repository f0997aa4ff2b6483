/* A policy's mean-field limit: what the N-player game is compared with, and what a deviating player
 * responds to. The model is a whole replica, so everything here is local. */
#ifndef AMSA_SIMULATE_LIMIT_H
#define AMSA_SIMULATE_LIMIT_H

#include "model/flow.h"

typedef struct amsa_limit {
  amsa_model *model;
  double *policy; /* the caller fills it */
  amsa_flow flow; /* for a simulator, the caller fills the densities with an estimate */

  double earned, exploitability, settled_gap; /* NaN if they were not found */
  const char *missing;                        /* why there is no best response, or NULL */
  double *value; /* the best response's; a finite horizon adds a last layer */
  double *luck;  /* its Q(s,a), less the mean of Q(s,.) under the policy */

  /* Running sums to draw from. */
  double *start;             /* [population][state] */
  double *choice, *response; /* [layer][node][action]: the policy and the best response */
} amsa_limit;

int amsa_limit_open(amsa_limit *limit, amsa_model *model, amsa_arena *arena, amsa_error *error);

/* About what that and amsa_limit_complete take. */
double amsa_limit_bytes(const amsa_game_instance *game);

/* Derives the rest, in about `passes` passes over the model. */
int amsa_limit_complete(amsa_limit *limit, int64_t passes, amsa_error *error);

/* The layer that applies at a step of an episode. */
static inline int64_t amsa_limit_layer(const amsa_limit *limit, int64_t step) {
  return limit->model->info->horizon ? step : 0;
}

/* Where a node's action is in one layer of a table. */
static inline int64_t amsa_limit_row(const amsa_limit *limit, int64_t node, int action) {
  return amsa_table_at(node, limit->model->actions) + (int64_t)action * AMSA_LANES;
}

#endif
