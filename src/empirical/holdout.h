/* Fresh samples on which a simulator's policy is scored. A pilot follows the policy's crowd from
 * the start to where it settles, and the rest are drawn there. */
#ifndef AMSA_EMPIRICAL_HOLDOUT_H
#define AMSA_EMPIRICAL_HOLDOUT_H

#include "dp/dp.h"
#include "empirical/estimate.h"
#include "empirical/explore.h"

typedef struct amsa_holdout {
  amsa_explorer explorer; /* the caller sets it, and zeroes the rest */
  amsa_flow crowd;        /* the pilot's */
  int unsettled;          /* its rounds that found no limit */
  amsa_exploration batch;
  amsa_arena arena;
} amsa_holdout;

/* An estimated model, ready for dynamic programming. */
typedef struct amsa_fitted {
  amsa_estimate estimate;
  amsa_dp dp;
  amsa_budget budget;
  amsa_flow crowd; /* from amsa_holdout_settle */
} amsa_fitted;

/* The fewest samples that are drawn, so that every row has enough. */
double amsa_holdout_least(const amsa_game_info *info);

/* The rest is collective. Those that return a bool leave in the explorer's budget why they failed.
 */

/* About `samples`, or that least. `policy` is of the joint actions, in all layers.
 * amsa_holdout_close follows always. */
bool amsa_holdout_draw(amsa_holdout *self, const double *policy, double samples);
void amsa_holdout_close(amsa_holdout *self);

/* The model of all samples for `split` 0. Otherwise that of one of two random halves, which differ
 * from split to split. amsa_fitted_close follows always. */
bool amsa_holdout_fit(amsa_holdout *self, int split, int half, amsa_fitted *fitted);

/* Finds the crowd that a policy induces in a fitted model. An estimate holds only near the pilot's
 * crowd, so a stationary one that the transitions see is followed from there. */
bool amsa_holdout_settle(amsa_holdout *self, const double *policy, amsa_fitted *fitted);

/* Passes on why its solves failed, if they did. */
void amsa_fitted_close(amsa_holdout *holdout, amsa_fitted *fitted);

#endif
