/* The stationary crowd of given lotteries. Local. */
#ifndef AMSA_SYSTEMS_MFG_CHOICE_SETTLE_H
#define AMSA_SYSTEMS_MFG_CHOICE_SETTLE_H

#include "dp/budget.h"
#include "linalg/krylov.h"
#include "model/choice.h"

/* Finds the crowd that the initial one leads to, from `density`, with a residual no longer than
 * `within`. False if the budget ran out. */
bool amsa_settle_crowd(const amsa_choices *choices, amsa_lottery lottery, amsa_bicgstab *solver,
                       double within, amsa_budget *budget, double *density);

#endif
