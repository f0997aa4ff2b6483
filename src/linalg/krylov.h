/* Krylov solvers for A x = b on the ranks' blocks of a space, with the same bits on any number of
 * ranks. Each takes an optional preconditioner M, which is near the inverse of A. It stands on the
 * right of A, so residuals stay the true ones. Functions are collective unless they allocate, and
 * those leave a failure in the arena. */
#ifndef AMSA_LINALG_KRYLOV_H
#define AMSA_LINALG_KRYLOV_H

#include "base/arena.h"
#include "parallel/space.h"

enum {
  AMSA_BICGSTAB_VECTORS = 8, /* one more is written with a preconditioner */
  AMSA_WIDE_RANGE = 1000 /* a number this many times the ordinary ones costs them too many digits */
};

typedef struct amsa_operator {
  /* y = A x, or false if no more products may be taken. NULL for no preconditioner. */
  bool (*apply)(void *context, const double *x, double *y);
  void *context;
} amsa_operator;

/* Local. out = a x + b y over whole tiles; `out` may be either. */
void amsa_combine(int64_t size, double a, const double *x, double b, const double *y, double *out);

/* Scales x to a Euclidean length of 1 if it can, and returns the length that it had. */
double amsa_make_unit(const amsa_space *space, int64_t size, double *x);

/* For an A such that I - A is a Markov chain's matrix, discounted or not.
 *
 * Rounds of relaxation, which is slow and sure, alternate with rounds of BiCGStab (van der Vorst,
 * 1992), which is quick and may fail. Both move x within the range of A, if M keeps to that, so
 * from a singular system they take the solution that the start leads to, also on periodic and
 * reducible chains. Only the true residual ends the solve. */
typedef struct amsa_bicgstab {
  const amsa_space *space;
  double *residual, *shadow, *direction, *moved, *turned, *correction, *best, *weight, *prepared;
} amsa_bicgstab;

typedef struct amsa_equation {
  amsa_operator matrix, preconditioner;
  const double *b; /* NULL for 0 */
  double damping;  /* of a relaxation, x += damping M (b - A x), which must converge */
  bool entrywise;  /* each entry is wanted to its own precision, as a density is */
  double ordinary; /* otherwise, unless 0: entries of this size must not drown in far larger ones */
  double within;   /* unless 0, a residual of this size will do */
} amsa_equation;

void amsa_bicgstab_open(amsa_bicgstab *self, const amsa_space *space, amsa_arena *arena);

/* Improves x; false if the products ran out before it was a solution. How far `ordinary` was met
 * is for the caller to check. */
bool amsa_bicgstab_solve(amsa_bicgstab *self, const amsa_equation *equation, double *x);

/* For any A: flexible GMRES (Saad, 1993), whose M may differ from one product to the next. */
typedef struct amsa_gmres {
  /* The caller sets these before it opens. */
  const amsa_space *space;
  int64_t size; /* of a rank's part of x: whole tiles */
  int depth;    /* the most directions in a cycle */
  amsa_operator matrix, preconditioner;
  double *const *extra; /* directions that take the place of a cycle's last ones */
  int extras;           /* how many; it may change between cycles */

  double *basis, *prepared; /* [depth + 1][size], and M times each if there is an M */
  double *triangle;         /* a column after a column */
} amsa_gmres;

void amsa_gmres_open(amsa_gmres *self, amsa_arena *arena);

/* One cycle. The caller puts r = A x - b, of length `norm` > 0, at the start of the basis, where it
 * is scaled to 1. This writes the d that minimises |r + A d|, and returns the share of `norm` that
 * is left. It stops once that is `tolerance`. To restart, add d to x and call it again. */
double amsa_gmres_cycle(amsa_gmres *self, double norm, double tolerance, double *d);

#endif
