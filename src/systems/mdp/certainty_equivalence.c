/* The plan that is best if the tallies' shares are the truth (systems/certainty_equivalence.h). */
#include "systems/certainty_equivalence.h"

#include "systems/mdp/mdp.h"

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_mdp_create(trial, sizeof(amsa_mdp), error));
  return amsa_equivalence_open(trial, NULL, error);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_equivalence_start(trial);
  return AMSA_OK;
}

const amsa_method amsa_tallied_mdp_method = {AMSA_EQUIVALENCE_METHOD, .create = create,
                                             .start = start, .adopt_policy = amsa_mdp_adopt_policy,
                                             .score = amsa_mdp_score};
