/* The policy to report where the crowd hangs on tiny probabilities.
 *
 * The learner's crowd leaks back to the start (fast_levels.h), so it ignores moves that are rarer
 * than that leak. The true one does not: where agents can stay for sure, such moves decide where
 * all end. So those that are far rarer are dropped. If the two crowds still differ, the exact
 * method solves the estimated model, and its policy is reported. */
#ifndef AMSA_SYSTEMS_MFG_MATRIX_GAIN_WELLS_H
#define AMSA_SYSTEMS_MFG_MATRIX_GAIN_WELLS_H

#include "systems/batches.h"
#include "systems/mfg/matrix_gain/policy_level.h"

/* Local. A stationary game's policy without those moves. A given one only regains the zeros that
 * its logits could not hold. */
void amsa_drop_rare_moves(const amsa_model *model, bool given, const double *policy, double *kept);

/* The rest is collective. */

/* Whether the crowds of the renewed policy differ. It is false unless that is cheap to tell. */
bool amsa_crowd_strays(amsa_policy_level *level);

/* Returns whether `policy` has been set to an equilibrium of the renewal's estimate. */
bool amsa_solve_estimate(amsa_trial *trial, amsa_renewal *renewal, double *policy);

#endif
