/* The optimum of a decision process from a model, and a policy's values, under every criterion.
 * All functions are collective, and return false if the budget ran out or has a failure. */
#ifndef AMSA_DP_PLAN_H
#define AMSA_DP_PLAN_H

#include "dp/dp.h"

/* A policy and its action values, with the model's layers. With the average reward they are
 * relative ones, and `gain` is a vector. */
typedef struct amsa_plan {
  double *policy, *q, *gain;
  double *progress; /* a vector: the values, in its own terms, that the planner last reached */
} amsa_plan;

typedef struct amsa_planner {
  amsa_dp dp;       /* its model gives the transitions */
  amsa_model *paid; /* the model that gives the rewards */
  double offset;    /* taken from every reward of a stationary game, since it would cost digits */
} amsa_planner;

/* How far a policy is from the optimum. */
typedef struct amsa_shortfall {
  double *own;     /* a vector: its values at time 0, or its gains, both less the offset's part */
  double *gap;     /* a vector: what the best policy earns more */
  double level;    /* the offset's part */
  double q_error;  /* the most that an action's value lacks */
  double rounding; /* of an ordinary state's gap */
} amsa_shortfall;

/* With failures agreed. */
int amsa_planner_open(amsa_planner *self, amsa_model *moves, amsa_model *paid, amsa_arena *arena,
                      amsa_error *error);

/* Replaces a plan by the best one. In a stationary game it starts from its progress, and if
 * the passes run out, leaves what it has reached. */
bool amsa_plan_optimise(amsa_planner *self, amsa_budget *budget, const amsa_plan *plan);

/* Sets q and the gain to those of the plan's policy, and finds its shortfall unless that is NULL.
 * The shortfall's vectors are the planner's own. The progress is NULL unless it is the optimum. */
bool amsa_plan_evaluate(amsa_planner *self, amsa_budget *budget, const amsa_plan *plan,
                        amsa_shortfall *shortfall);

/* value = the mean of q under the policy, in one layer. An action that is not taken may have an
 * infinite q. */
void amsa_plan_values(const amsa_model *model, const double *policy, const double *q,
                      double *value);

#endif
