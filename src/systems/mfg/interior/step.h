/* Moves a point, and keeps it inside its bounds. Functions are collective unless they say
 * otherwise, and those that move it end with amsa_interior_evaluate. */
#ifndef AMSA_SYSTEMS_MFG_INTERIOR_STEP_H
#define AMSA_SYSTEMS_MFG_INTERIOR_STEP_H

#include "systems/mfg/interior/equations.h"

typedef struct amsa_interior_step {
  double length;    /* as a share of Newton's step */
  double heat;      /* the temperature that it reached, over that which the equations aimed at */
  double imbalance; /* the mass by which u and P' x then differ */
} amsa_interior_step;

/* The length of a step along a solution of Newton's equations. It uses up their `target`. `spare`
 * has the unknowns' size. */
double amsa_interior_measure_step(amsa_interior_equations *equations, const double *unknowns,
                                  double *spare);

/* Local; follows that. Mehrotra's (1992) correction: it takes from the aim what the step's
 * linearisation of pi z left out, so that the next solution allows a longer step. */
void amsa_interior_correct_aim(amsa_interior_equations *equations, double length);

/* Follows amsa_interior_measure_step. */
amsa_interior_step amsa_interior_take_step(amsa_interior_equations *equations,
                                           const double *unknowns, double length, double *spare);

/* Towards the density that the point's policy induces. The flow between two wells is too small for
 * the equations to see, so only that density can tell which of them is to fill. */
void amsa_interior_reseat(amsa_interior_equations *equations, const double *induced);

#endif
