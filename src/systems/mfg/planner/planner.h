/* The mfg system under system.objective=social. */
#ifndef AMSA_SYSTEMS_MFG_PLANNER_PLANNER_H
#define AMSA_SYSTEMS_MFG_PLANNER_PLANNER_H

#include "solver/problem.h"

/* Local. Turns a problem that the mfg system has described into the planner's. */
int amsa_planner_describe(amsa_problem *problem, amsa_error *error);

#endif
