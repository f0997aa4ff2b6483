/* The first point of a central path. */
#ifndef AMSA_SYSTEMS_MFG_INTERIOR_START_H
#define AMSA_SYSTEMS_MFG_INTERIOR_START_H

#include "dp/budget.h"
#include "systems/mfg/interior/equations.h"

/* Collective. Sets the point, whose values are 0, and the scale of the rewards. Returns the point's
 * temperature, unless the budget is interrupted. */
double amsa_interior_start(amsa_interior_equations *equations, amsa_budget *budget, double *unit);

/* Collective; follows amsa_interior_find_slopes. How much the rewards differ within the crowd, or
 * hang on its density. It overwrites `change`. */
double amsa_interior_spread(amsa_interior_equations *equations);

/* Collective. Whether the uniform policy forgets any start within a few dozen steps. It overwrites
 * the point's policy and crowd. */
bool amsa_interior_mixes_fast(amsa_interior_equations *equations);

#endif
