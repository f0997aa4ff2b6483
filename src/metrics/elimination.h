/* Direct solves with A = I - discount P for a small or narrow Markov chain, on every rank alike.
 *
 * States are eliminated as by Grassmann, Taksar and Heyman (1985): a pivot is the sum of what
 * leaves a state, so nothing is subtracted, and even a chain that is almost reducible keeps all its
 * digits. Only the envelope of the matrix is stored. */
#ifndef AMSA_METRICS_ELIMINATION_H
#define AMSA_METRICS_ELIMINATION_H

#include "model/model.h"

typedef struct amsa_elimination {
  amsa_model *model;
  bool possible;  /* the chain is within the limits of size and work */
  double work;    /* the multiplications of one factorisation */
  double entries; /* the model's transitions */

  int64_t nodes;  /* of all ranks */
  int32_t *first; /* the lowest node with a transition to or from node k, or k */
  int64_t *base;  /* entry i of node k's row or column is at base[k] + i */
  int64_t size;
  double *lower, *upper; /* rows left of the diagonal, and columns above it */
  double *pivot, *leak, *whole;
  int32_t *joins, *next_to_join, *front;
} amsa_elimination;

/* Collective, with failures agreed. */
int amsa_elimination_open(amsa_elimination *self, amsa_model *model, amsa_arena *arena,
                          amsa_error *error);

/* Collective. Factorises for the frozen transitions under a policy, with discount = 1 - leak. The
 * leak must be positive, and may be far too small to change 1. */
void amsa_elimination_factor(amsa_elimination *self, const double *policy, double leak);

/* Collective. Solves A x = b, or x A = b if `left`. `x` may be `b`. */
void amsa_elimination_solve(amsa_elimination *self, bool left, const double *b, double *x);

#endif
