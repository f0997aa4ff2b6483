/* Newton's equations for a point on the central path of a stationary game.
 *
 * The unknowns are the masses x = u pi of states and actions, their slacks z, the values V, and a
 * gain g for each population. With the advantage G = r - entropy log pi - g + discount P V - V,
 *
 *    z = -G        u = P' x        pi z = temperature
 *
 * where r and P may see the crowd. Put d = x / (z + entropy) and D = sum_a d, and let a bar be the
 * mean by d. A step dx = target - x + d (dG - bar dG) + d u dl / D keeps to the first and the last
 * equation, which leaves two unknowns in a state, dV and dl = du / u:
 *
 *   -bar dG + u dl / D = (what the states' masses ask for) / D        dl - P' dx / u = ...
 *
 * Aggregates of actions are further unknowns, which rank 0 keeps after those. */
#ifndef AMSA_SYSTEMS_MFG_INTERIOR_EQUATIONS_H
#define AMSA_SYSTEMS_MFG_INTERIOR_EQUATIONS_H

#include "linalg/multigrid.h"
#include "model/flow.h"

/* Loops over a table's entries `at`, tile by tile, with the node of each. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names */
#define AMSA_EACH_ENTRY(model, at, node)                                             \
  for (int64_t tile_ = 0, at = 0; tile_ < (model)->space.nodes; tile_ += AMSA_LANES) \
    for (int action_ = 0; action_ < (model)->actions; action_++)                     \
      for (int64_t node = tile_; node < tile_ + AMSA_LANES; node++, at++)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct amsa_interior_point {
  amsa_flow crowd;        /* u is 0 in states that nobody can reach, and positive elsewhere */
  double *policy, *slack; /* tables */
  double *value, *gain;   /* a vector, and a number for each population */
} amsa_interior_point;

typedef struct amsa_interior_equations {
  amsa_model *model;
  double entropy;
  amsa_interior_point point;

  /* The caller sets these for each step. */
  double *temperature;
  double *aim; /* a table: for pi z; the temperature, but for a correction */
  /* From 0 to 1. At 0 a step is linear in x, which keeps the flows in balance, and holds the
   * product of u and the temperature. At 1 it is linear in pi and log u, so that a state can cool
   * while it empties by many orders. */
  double *thinness;
  bool damped;    /* see amsa_interior_holding */
  double inertia; /* the weight of the policy's divergence from the point's */

  double pin[2]; /* dg = pin[0] u . dV, and pin[1] u . dl in the second row keeps the mass */
  int64_t size;  /* of this rank's unknowns */

  /* Tables. */
  double *q;          /* r + discount P V */
  double *slope;      /* of q in the logarithm of the state's own density */
  double *compliance; /* d */
  double *target;     /* x + dx where dV and dl are 0 */
  double *change;     /* what the last unknowns add to that */

  double *total; /* D */

  double *arrived; /* P' x */
  amsa_flow nudged;
  double *ones, *spare, *moved, *tile[2]; /* scratch */
} amsa_interior_equations;

/* The left-hand side loses this share at each move. So a step leaves the masses of wells, and of
 * closed classes, as they are where rounding would decide them. */
#define AMSA_INTERIOR_LEAK 1e-10

static inline double amsa_interior_discount(const amsa_interior_equations *self) {
  return self->model->info->discount * (1 - AMSA_INTERIOR_LEAK);
}

/* The second row's diagonal. Along a chain of thin states that hold less than flows into them, dl
 * can grow geometrically. Damping stops that, at the price of a slower convergence. */
static inline double amsa_interior_holding(const amsa_interior_equations *self, int64_t node) {
  if (!self->damped) return 1;
  double excess = self->arrived[node] / self->point.crowd.density[node] - 1;
  return 1 + self->thinness[node] * (excess > 0 ? excess : 0);
}

/* Local. Allocates all but the point, and leaves a failure in the arena. */
void amsa_interior_equations_open(amsa_interior_equations *self, amsa_arena *arena);

/* The rest is collective. */

/* Sets the point's aggregates and `q`, and freezes the model there. */
void amsa_interior_evaluate(amsa_interior_equations *self);

/* After that: sets `slope`. */
void amsa_interior_find_slopes(amsa_interior_equations *self);

/* After that: sets up the equations, and writes their right-hand side. */
void amsa_interior_linearise(amsa_interior_equations *self, double *right);

/* The left-hand side at some unknowns. It sets `change`, in one backup and one push. */
void amsa_interior_multiply(amsa_interior_equations *self, const double *unknowns, double *left);

/* The mean of a vector by the point's density: in each population, and over all. */
void amsa_interior_means(const amsa_interior_equations *self, const double *vector, double *mean);
double amsa_interior_mean(const amsa_interior_equations *self, const double *vector);

/* The crowd's mean of |slope|. It overwrites `spare`. */
double amsa_interior_aversion(amsa_interior_equations *self);

/* Local. The scale of the aggregates. */
double amsa_interior_aggregate_size(const amsa_interior_equations *self);

/* Local. Each state's largest legal entry of a table. */
void amsa_interior_best(const amsa_model *model, const double *table, double *best);

/* Local. Divides each state's entries by their sum, which it writes. */
void amsa_interior_normalise(const amsa_model *model, double *table, double *sum);

/* ---- matrix.c: the same equations without what is not local, for a preconditioner ---- */

/* How many entries the exact matrix has before they are summed. Infinite if memory ran out. */
double amsa_interior_exact_entries(amsa_interior_equations *self);

/* Prepares the multigrid: with the exact matrix if it is to be factorised, and else a sparser one.
 * Failures are agreed. */
int amsa_interior_prepare(amsa_interior_equations *self, amsa_multigrid *grid, amsa_error *error);

#endif
