/* A policy's welfare, its gradient, and the tolls under which that gradient is each agent's own.
 *
 * With the externality e, the gradient is share u A, where A is the advantage under the reward
 * r + e; so the toll is -e. A stationary game's welfare is the settled crowd's, which does not
 * count the way there. Its A is then that of the average reward, and the toll also takes off (1 -
 * discount) P V, which makes agents as patient.
 *
 * Functions are collective, and return false if the budget ran out or a solve failed. */
#ifndef AMSA_SYSTEMS_MFG_PLANNER_WELFARE_H
#define AMSA_SYSTEMS_MFG_PLANNER_WELFARE_H

#include "dp/dp.h"
#include "systems/mfg/planner/externality.h"

/* A policy and what follows from it, in all layers. */
typedef struct amsa_plan {
  double *policy;
  amsa_flow flow;
  double *advantage, *toll;
  double welfare, size; /* a stationary game's for one step; the same sum over |r| */
} amsa_plan;

typedef struct amsa_welfare {
  amsa_dp dp; /* the caller sets its budget */
  amsa_externality externality;
  double *value, *later, *source; /* vectors */
  double *table;
  amsa_gmres feedback;
  const amsa_plan *at;
} amsa_welfare;

/* With failures agreed. It must not move in memory. */
int amsa_welfare_open(amsa_welfare *self, amsa_model *model, amsa_arena *arena, amsa_error *error);

/* Local. A failure is left in the arena. */
amsa_plan amsa_plan_allocate(const amsa_model *model, amsa_arena *arena);

/* Sets the flow and the welfare from the policy. */
bool amsa_welfare_find(amsa_welfare *self, amsa_plan *plan);

/* Then sets the advantages and the tolls. `improve` lets a finite game's empty states take their
 * best actions, which changes neither. */
bool amsa_welfare_find_tolls(amsa_welfare *self, amsa_plan *plan, bool improve);

/* Then evaluates the policy in the tolled game. */
bool amsa_welfare_find_gap(amsa_welfare *self, const amsa_plan *plan, amsa_evaluation *evaluation);

#endif
