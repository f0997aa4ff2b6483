/* Whether a limit that iteration found can be trusted.
 *
 * The error is the residual times the time that the chain takes to mix, so a small residual proves
 * nothing if the chain has *wells*: sets of states that it leaves, but hardly ever. These tests
 * find a *core* on which the limit is sound, and prove that all other states soon drain into it.
 *
 * All functions are collective. The tests are also false if the budget ran out. */
#ifndef AMSA_DP_WELLS_H
#define AMSA_DP_WELLS_H

#include "dp/budget.h"
#include "linalg/krylov.h"
#include "model/model.h"

enum { AMSA_WELLS_VECTORS = 4 };

typedef struct amsa_wells {
  amsa_model *model;
  amsa_krylov *krylov;
  double *core, *reached, *high, *low, *tile;

  /* The caller sets these before a test. */
  const double *policy;
  amsa_budget *budget;
  double products; /* the most that the proof of draining may take */
} amsa_wells;

/* A failure is left in the arena. */
void amsa_wells_open(amsa_wells *self, amsa_model *model, amsa_krylov *krylov, amsa_arena *arena);

/* For a stationary density that was reached from `start`. */
bool amsa_wells_trust_density(amsa_wells *self, const double *start, const double *density);

/* For a gain = P gain, in which differences of `slack` do not matter. */
bool amsa_wells_trust_gain(amsa_wells *self, const double *gain, double slack);

#endif
