/* Telling a game's penalties, such as -1e9 on a forbidden move, from its ordinary rewards.
 *
 * From an anchor, the ordinary range takes in each reward that lies within 30 times the range so
 * far. What is left beyond is a penalty. That does not depend on the rewards' scale or offset, nor
 * on how far beyond it lies. All functions are collective, and leave out illegal actions. */
#ifndef AMSA_DP_PENALTIES_H
#define AMSA_DP_PENALTIES_H

#include "dp/dp.h"

enum { AMSA_PENALTY_RATIO = 30 };

typedef struct amsa_reward_range {
  double anchor, terminal_anchor;
  amsa_clip bounds; /* the least and the largest ordinary rewards */
  double reach;     /* the furthest that one of those is from its anchor */
  double beyond;    /* the same for the nearest penalty; infinite if there is none */
} amsa_reward_range;

/* The range around the largest reward. `tile` has room for a tile's table. */
amsa_reward_range amsa_range_from_top(amsa_model *model, const amsa_flow *crowd, double *tile);

/* Sets the rest from the anchors, and from a reach that it is to have at least. With a reach of 0,
 * the nearest reward that differs from the anchor is ordinary. */
void amsa_range_grow(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd,
                     double *tile);

/* The share of the initial distribution that can keep clear of the rewards below the bounds for
 * good, or NaN if the budget ran out. `policy`, with all layers, becomes uniform over the actions
 * that do so, and over all in a state that has none. */
double amsa_avoid_penalties(amsa_dp *dp, const amsa_flow *crowd, const amsa_clip *bounds,
                            double *policy);

#endif
