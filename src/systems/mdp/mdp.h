/* The plain optimum of a decision process (docs/methods.md): what its methods share. */
#ifndef AMSA_SYSTEMS_MDP_MDP_H
#define AMSA_SYSTEMS_MDP_MDP_H

#include "dp/plan.h"
#include "systems/simulator_score.h"
#include "systems/tabular.h"

typedef struct amsa_mdp {
  amsa_model *model;
  amsa_planner planner; /* of the game's own model, unless it is only a simulator */

  /* Saved, and its q is the one level. Without a discount, being greedy in Q is not enough to be
   * optimal, so a method that knows better keeps its policy. */
  amsa_plan kept;
  int64_t decided; /* the policy is kept.policy, and not the greedy one */
  bool passing;    /* the next iteration replaces that policy, so its score may be rough */
  double bound;    /* unless 0, on the kept policy's gap in every state, and on the error of q */

  amsa_plan reported; /* the solution */
  double *reported_value;
} amsa_mdp;

/* Collective, with failures agreed. Sets trial->self to `size` zeroed bytes that begin with an
 * amsa_mdp. A method that does not plan keeps no gain or progress. */
int amsa_mdp_create(amsa_trial *trial, size_t size, amsa_error *error);

/* Of a method with so many tables in each layer, and a sampler's functions. */
double amsa_mdp_bytes(const amsa_problem *problem, int ranks, double tables, int functions);

/* As in amsa_method. The methods go on from an adopted policy's values. */
int amsa_mdp_adopt_policy(amsa_trial *trial, amsa_error *error);
void amsa_mdp_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

extern const amsa_response_calls amsa_mdp_responses;

#endif
