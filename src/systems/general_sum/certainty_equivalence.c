/* An equilibrium if the tallies' shares are the truth (systems/certainty_equivalence.h). Each
 * renewal starts from the last one's policies, and so keeps to one equilibrium while that lasts. */
#include "systems/certainty_equivalence.h"

#include "systems/general_sum/general_sum.h"

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_general_sum_create(trial, sizeof(amsa_general_sum), error));
  return amsa_equivalence_open(trial, NULL, error);
}

static int start(amsa_trial *trial, amsa_error *error) {
  amsa_equivalence_start(trial);
  return amsa_general_sum_start(trial, error);
}

const amsa_method amsa_tallied_players_method = {
    AMSA_EQUIVALENCE_METHOD, .create = create, .start = start,
    .adopt_policy = amsa_general_sum_adopt_policy, .score = amsa_general_sum_score};
