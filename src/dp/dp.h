/* Exact answers about a policy of a mean-field game, from the model alone: the mean field that it
 * induces, its values, the best response, and its exploitability (docs/method.md).
 *
 * Policies, values and advantages have model->layers layers. All functions are collective, and
 * those that return a bool return false if the budget ran out. */
#ifndef AMSA_DP_DP_H
#define AMSA_DP_DP_H

#include "dp/chain.h"
#include "model/flow.h"

/* What a policy is worth against a frozen crowd. Entropy is left out. */
typedef struct amsa_evaluation {
  /* What is asked for; each pointer may be NULL. */
  bool best; /* the gaps */
  const double
      *visits;   /* for gradient_norm: the policy's own flow through the crowd's transitions */
  double *value; /* with the average reward, the bias at zero mean */
  double *
      advantage; /* Q - V, and 0 at illegal actions. A last step whose actions tie is not written */
  double *response; /* with `best`: the policy that is uniform over the actions within 1e-10 of the
                       best */

  /* Summed over the populations. A gap is the mean of V_best - V_policy, over the initial
   * distribution or over the crowd, and the exploitability is the larger one. */
  double own_return, gradient_norm;
  double initial_gap, settled_gap, exploitability;
  double rounding; /* of the gaps */
  double welfare;  /* the populations' returns, weighted by their shares */
} amsa_evaluation;

typedef struct amsa_dp {
  amsa_model *model;
  amsa_budget *budget; /* the caller sets it */
  bool timeless;       /* policies have one layer, which is played at every time */

  amsa_flow frozen_flow;
  double *own, *best, *reward, *gain, *spare; /* vectors */
  double *rewards, *choice;                   /* tables, for a stationary game */
  double *tile[2];
  amsa_chain chain;
} amsa_dp;

/* With failures agreed. */
int amsa_dp_open(amsa_dp *dp, amsa_model *model, amsa_arena *arena, amsa_error *error);

/* About what that takes on each of `ranks` ranks. */
double amsa_dp_bytes(const amsa_game_instance *game, int ranks);

/* The flow of a population that plays the policy, or its limit in a stationary game. The
 * transitions see `seen`, or if that is NULL the flow itself. */
bool amsa_dp_mean_field(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                        const amsa_flow *flow);

bool amsa_dp_evaluate(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                      amsa_evaluation *evaluation);

/* The Euclidean distance between two flows' densities. */
double amsa_flow_distance(const amsa_model *model, const amsa_flow *one, const amsa_flow *other);

/* The paper's two metrics, which are taken at a learner's flow. `induced` is the policy's own. What
 * is not found is left as it was. */
void amsa_dp_learner_metrics(amsa_dp *dp, const double *policy, const amsa_flow *learner,
                             const amsa_flow *induced, double *gradient_norm,
                             double *mean_field_error);

#endif
