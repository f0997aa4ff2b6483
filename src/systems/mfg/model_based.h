/* What the methods share that solve a mean-field game from its model. Their one level is a table
 * for the policy, and they take its exact mean field and values from `dp`. */
#ifndef AMSA_SYSTEMS_MFG_MODEL_BASED_H
#define AMSA_SYSTEMS_MFG_MODEL_BASED_H

#include "model/policy.h"
#include "systems/mfg/solution.h"

typedef struct amsa_model_based {
  amsa_model *model;
  double *theta;
  int64_t size; /* of a table with all layers */
  amsa_dp dp;
  amsa_budget budget;
  amsa_mfg_solution solution;
} amsa_model_based;

/* A method's `check`, for one that takes no entropy; and for one that does. */
int amsa_model_based_check(const amsa_problem *problem, amsa_error *error);
int amsa_model_based_check_regularised(const amsa_problem *problem, amsa_error *error);

/* The `suits` and `iterations` of a method that `auto` takes for any game that it can solve. */
bool amsa_model_based_suits_all(const amsa_problem *problem);
int64_t amsa_model_based_iterations(const amsa_problem *problem);

/* A method's `bytes`, with one table beside theta and the solution. */
double amsa_model_based_bytes(const amsa_problem *problem, int ranks);

/* Collective, with failures agreed. Sets trial->self to `size` zeroed bytes that begin with an
 * amsa_model_based. */
int amsa_model_based_create(amsa_trial *trial, size_t size, amsa_error *error);

/* A method's `adopt_policy`, if theta holds logits. */
int amsa_model_based_adopt_logits(amsa_trial *trial, amsa_error *error);

/* For a method that `takes_step`: sets that of an iteration, by default 1. */
static inline void amsa_model_based_set_step(amsa_trial *trial, int64_t iteration) {
  trial->step[AMSA_POLICY_LEVEL] =
      amsa_schedule_step(&trial->problem->steps[AMSA_POLICY_LEVEL], 1, iteration);
}

/* Gives `dp` a fresh budget for an iteration. */
void amsa_model_based_refill(amsa_trial *trial);

/* Collective. Within that budget, a policy's flow, and unless `asked` is NULL its evaluation
 * against that. If the budget runs out, it leaves the trial's fault or marks it as interrupted. */
bool amsa_model_based_evaluate(amsa_trial *trial, const double *policy, const amsa_flow *flow,
                               amsa_evaluation *asked);

/* Collective. Whether step times advantage stays finite. */
bool amsa_model_based_can_step(const amsa_trial *trial, const double *advantage);

/* Collective. Scores the solution's policy. These methods keep no estimates, so where that fails
 * the solution's other arrays are NaN. */
bool amsa_model_based_score(amsa_model_based *self, double *advantage, amsa_budget *budget,
                            amsa_score *score);

#endif
