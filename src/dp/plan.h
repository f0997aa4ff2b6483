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

/* Of a value, relative to the terms that it sums. */
#define AMSA_PLAN_PRECISION 1e-13

/* Rough values of the uniform policy and of the best one, with all penalties raised to the least
 * ordinary reward. They depend on the game alone, and give both the yardstick and a start. */
typedef struct amsa_sketch {
  double *own, *best, offset;
  amsa_range gap;         /* from the initial distribution */
  double size, yardstick; /* the first is the range of a sum of ordinary rewards */
  bool clipped;           /* there were penalties */
  int64_t passes;         /* that it took, which are not counted in the model's; 0 before */
} amsa_sketch;

typedef struct amsa_planner {
  amsa_dp dp;       /* its model gives the transitions */
  amsa_model *paid; /* the model that gives the rewards */
  double offset;    /* taken from every reward of a stationary game, since it would cost digits */
  enum { AMSA_UNLOADED, AMSA_LOADED, AMSA_LOADED_FAINT } loaded; /* how dp.rewards was asked for */
  bool far_goals;     /* and whether it then keeps their faint traces */
  amsa_sketch sketch; /* of a large game */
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

/* ---- A large discounted game, to a tolerance (bounds.c) ---- */

/* Local. */
bool amsa_plan_is_large(const amsa_planner *self);

/* The first call draws it, within a budget of its own, and overwrites a table. NULL if it failed.
 */
const amsa_sketch *amsa_plan_sketch(amsa_planner *self, amsa_budget *budget, double *table);

/* After the sketch: sets q roughly to that of the plan's policy, and bounds every state's gap. */
bool amsa_plan_bound(amsa_planner *self, amsa_budget *budget, const amsa_plan *plan, bool uniform,
                     double *bound);

/* Improves a plan, from its progress or the sketch, until a bound on every state's gap and on the
 * error of q is the most that is wanted (the least, if that comes cheaply), or the passes run out.
 * If the bound is set to 0, this has done as amsa_plan_optimise does. Overwrites a table, and
 * returns whether the plan is the best one. */
bool amsa_plan_approach(amsa_planner *self, amsa_budget *budget, const amsa_plan *plan,
                        bool from_sketch, amsa_range wanted, double *table, double *bound);

/* ---- For bounds.c ---- */

/* Sets dp.rewards. With `faint`, the solves are to tell apart even the traces of far goals. */
void amsa_planner_load(amsa_planner *self, bool faint);

/* The plan's q and gain, from values and dp.gain that lack the offset. */
void amsa_planner_write_values(amsa_planner *self, double *value, const amsa_plan *plan);

/* The rest of amsa_plan_optimise, from dp.best. */
bool amsa_planner_finish(amsa_planner *self, const amsa_plan *plan);

#endif
