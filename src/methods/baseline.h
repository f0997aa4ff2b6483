/* What mirror descent and fictitious play share: their only state is one table, and each iteration
 * asks a judge about the policy. */
#ifndef AMSA_METHODS_BASELINE_H
#define AMSA_METHODS_BASELINE_H

#include "methods/methods.h"
#include "systems/mfg/solution.h"

typedef struct amsa_baseline {
  amsa_model *model;
  amsa_level *level; /* the policy's */
  amsa_judge judge;
  amsa_budget budget;
  amsa_mfg_solution solution;
} amsa_baseline;

/* Collective, with failures agreed. Sets trial->self to `size` zeroed bytes that begin with an
 * amsa_baseline. The level's theta is allocated, and so is the solution. */
int amsa_baseline_open(amsa_trial *trial, size_t size, amsa_error *error);

/* With this many tables beside theta and the solution. */
double amsa_baseline_bytes(const amsa_problem *problem, int ranks, int tables);

/* The judge, with a fresh budget for an iteration. */
amsa_judge *amsa_baseline_judge(amsa_trial *trial);

/* For an iteration whose judge ran out of that budget: leaves the trial's fault, or marks it as
 * interrupted, and returns false. */
bool amsa_baseline_fail(amsa_trial *trial);

/* Collective. Scores the solution's policy. These methods keep no estimates, so where that fails
 * the solution's other arrays are NaN. */
bool amsa_baseline_score(amsa_baseline *self, double *advantage, amsa_budget *budget,
                         amsa_score *score);

int amsa_baseline_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score,
                           amsa_error *error);

#endif
