/* The states that a crowd can reach. */
#ifndef AMSA_SYSTEMS_MFG_INTERIOR_REACH_H
#define AMSA_SYSTEMS_MFG_INTERIOR_REACH_H

#include "dp/budget.h"
#include "model/model.h"

/* Collective. `reached` is 1 at some nodes and else 0, and becomes 1 at all that the frozen
 * transitions lead to, unless the budget is interrupted. `policy` takes every legal action.
 * `arrived` and `waiting` are vectors for scratch. */
void amsa_interior_reach(amsa_model *model, const double *policy, amsa_budget *budget,
                         double *reached, double *arrived, double *waiting);

#endif
