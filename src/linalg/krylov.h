/* An iterative solver for A x = b, where I - A is a Markov chain's matrix, discounted or not.
 *
 * Rounds of relaxation, which is slow and sure, alternate with rounds of BiCGStab (van der Vorst,
 * 1992), which is quick and may fail. Both move x within the range of A, so from a singular system
 * they take the solution that the start leads to, also on periodic and reducible chains. Only the
 * true residual ends the solve. */
#ifndef AMSA_LINALG_KRYLOV_H
#define AMSA_LINALG_KRYLOV_H

#include "base/arena.h"
#include "parallel/space.h"

enum {
  AMSA_KRYLOV_VECTORS = 8,
  AMSA_WIDE_RANGE = 1000 /* a number this many times the ordinary ones costs them too many digits */
};

typedef struct amsa_krylov {
  const amsa_space *space;
  double *residual, *shadow, *direction, *moved, *turned, *correction, *best, *weight;
} amsa_krylov;

typedef struct amsa_equation {
  /* Collective. y = A x, or false if no more products may be taken. */
  bool (*apply)(void *context, const double *x, double *y);
  void *context;
  const double *b; /* NULL for 0 */
  double damping;  /* of a relaxation */
  bool entrywise;  /* each entry is wanted to its own precision, as a density is */
  double ordinary; /* otherwise, unless 0: entries of this size must not drown in far larger ones */
  double within;   /* unless 0, a residual of this size will do */
} amsa_equation;

/* A failure is left in the arena. */
void amsa_krylov_open(amsa_krylov *self, const amsa_space *space, amsa_arena *arena);

/* Collective. Improves x; false if the products ran out before it was a solution. How far
 * `ordinary` was met is for the caller to check. */
bool amsa_krylov_solve(amsa_krylov *self, const amsa_equation *equation, double *x);

#endif
