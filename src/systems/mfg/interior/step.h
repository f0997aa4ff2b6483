/* Moves a point, and keeps it inside its bounds. Both functions are collective, and end with
 * amsa_interior_evaluate at the new point. */
#ifndef AMSA_SYSTEMS_MFG_INTERIOR_STEP_H
#define AMSA_SYSTEMS_MFG_INTERIOR_STEP_H

#include "systems/mfg/interior/equations.h"

typedef struct amsa_interior_step {
  double length;    /* as a share of Newton's step */
  double heat;      /* the temperature that it reached, over that which the equations aimed at */
  double imbalance; /* the mass by which u and P' x then differ */
} amsa_interior_step;

/* Along a solution of Newton's equations. `spare` has the unknowns' size. */
amsa_interior_step amsa_interior_take_step(amsa_interior_equations *equations,
                                           const double *unknowns, double *spare);

/* Towards the density that the point's policy induces. The flow between two wells is too small for
 * the equations to see, so only that density can tell which of them is to fill. */
void amsa_interior_reseat(amsa_interior_equations *equations, const double *induced);

#endif
