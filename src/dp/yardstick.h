/* The yardstick of a mean-field game or a decision process (docs/verdict.md): the exploitability of
 * the uniform policy, without the actions that risk a penalty which can be avoided.
 */
#ifndef AMSA_DP_YARDSTICK_H
#define AMSA_DP_YARDSTICK_H

#include "dp/budget.h"
#include "model/model.h"

/* A gap within so many times its rounding cannot be told from 0. */
enum { AMSA_ROUNDING_MARGIN = 1000 };

/* Collective. 0 if every policy is an equilibrium; NaN if the budget or the memory ran out. */
double amsa_yardstick(amsa_model *model, amsa_budget *budget);

#endif
