/* The total reward: a stationary game with a discount of 1, whose episodes end.
 *
 * An episode has ended once nothing more is paid, so an absorbing goal is an end, and so is a free
 * loop for a policy that stays in it. Whether a policy ends is read from the graph of its
 * transitions, since no tolerance can tell never from late. All functions are collective, and
 * return false if the budget ran out or has a failure. */
#ifndef AMSA_DP_EPISODES_H
#define AMSA_DP_EPISODES_H

#include "dp/dp.h"

/* A policy's values, after amsa_chain_set and with its mean rewards in dp->reward. Where it may
 * never end they are infinity if it then gains on average, and else -infinity. */
bool amsa_episodes_values(amsa_dp *dp, double *value);

/* Sets dp->choice to a policy that ends from every state, and that is paid nothing wherever that
 * is possible. No policy that improves on it is then worse than a free loop. */
bool amsa_episodes_first_policy(amsa_dp *dp);

#endif
