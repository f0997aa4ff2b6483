/* The policy's step with a matrix gain. With R = Q - (entropy + temperature) theta,
 * centred in each state, and a Q that includes the answers of the faster levels,
 *
 *   ((1 / step + entropy + temperature) I - dQ / dtheta) delta = R,    theta <- theta + s delta.
 *
 * GMRES gives delta, and a line search s. The step grows while s is 1. The temperature falls
 * whenever the policy has settled, but stays above the noise of the advantages, which the policy
 * would otherwise fit. */
#ifndef AMSA_SYSTEMS_MFG_MATRIX_GAIN_POLICY_LEVEL_H
#define AMSA_SYSTEMS_MFG_MATRIX_GAIN_POLICY_LEVEL_H

#include "systems/mfg/matrix_gain/fast_levels.h"

/* All doubles, saved as one list. They begin at 0. */
typedef struct amsa_gain_control {
  double temperature, step;
  double noise;   /* the standard error of the advantages */
  double settled; /* whether the policy was, at the last temperature */
  double given;   /* whether it is still that of start.policy */
  double renewals;
} amsa_gain_control;

typedef struct amsa_policy_level {
  amsa_fast_levels fast;
  amsa_gain_control control;
  amsa_levels here, there; /* the present levels, and those of a trial step */
  bool at_floor;           /* the renewal left the policy settled at the least temperature */

  double *residual, *delta, *weight, *mean, *work; /* tables in all layers */
  amsa_gmres gmres;
} amsa_policy_level;

/* About the tables in each layer that it takes. */
enum { AMSA_GAIN_DIRECTIONS = 40, AMSA_GAIN_TABLES = AMSA_GAIN_DIRECTIONS + 16 };

/* These are collective. With failures agreed, the first allocates all but `fast`, which is open. */
int amsa_policy_level_open(amsa_policy_level *self, amsa_error *error);

/* Renews `here`, of which the caller has set the logits, the policy and the density. `f` is V - Q
 * after the last renewal or else 0, and lambda the new batch's weight. Returns whether `here` is
 * solved. */
bool amsa_policy_level_renew(amsa_policy_level *self, const double *f, double lambda);

#endif
