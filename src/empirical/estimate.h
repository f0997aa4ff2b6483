/* The game whose transitions are those of the tallies. Each row's are regressed on the features,
 *
 *   P(s' | row, x) = max(p + B x, 0), scaled to a sum of 1,
 *
 * and a row without a sample stays where it is. Rewards and all else are the true game's. */
#ifndef AMSA_EMPIRICAL_ESTIMATE_H
#define AMSA_EMPIRICAL_ESTIMATE_H

#include "empirical/tallies.h"

typedef struct amsa_estimate {
  amsa_model model; /* which `dp` takes like any other */

  amsa_model *truth;
  amsa_game_instance game;
  int64_t *start;      /* [local node * actions + action] and an end, into the successors */
  int64_t *successor;  /* states: those that the row has led to at any time */
  double *coefficient; /* [row][layer][p and B][successor] */
} amsa_estimate;

/* Collective over the true model's ranks, with failures agreed. The estimate must not move in
 * memory, and amsa_estimate_close follows always. */
int amsa_estimate_open(amsa_estimate *self, amsa_model *truth, const amsa_tallies *tallies,
                       amsa_error *error);

/* Hands the true model any fault that its callbacks showed. It is harmless on a zeroed one. */
void amsa_estimate_close(amsa_estimate *self);

#endif
