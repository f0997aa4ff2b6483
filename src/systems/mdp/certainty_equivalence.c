/* The plan that is best if the tallies' shares are the truth (systems/certainty_equivalence.h). */
#include "systems/certainty_equivalence.h"

#include "systems/mdp/mdp.h"

typedef struct {
  amsa_mdp base;
  amsa_equivalence learner;
} tallied_mdp;

static amsa_equivalence *learner_of(const amsa_trial *trial) {
  return &((tallied_mdp *)trial->self)->learner;
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_mdp_create(trial, sizeof(tallied_mdp), error));
  return amsa_equivalence_open(learner_of(trial), trial, error);
}

static void release(amsa_trial *trial) { amsa_batches_close(&learner_of(trial)->batches); }

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_equivalence_start(learner_of(trial));
  return AMSA_OK;
}

static bool iterate(amsa_trial *trial) { return amsa_equivalence_iterate(learner_of(trial)); }

const amsa_method amsa_tallied_mdp_method = {AMSA_EQUIVALENCE_METHOD,
                                             .create = create,
                                             .release = release,
                                             .start = start,
                                             .adopt_policy = amsa_mdp_adopt_policy,
                                             .iterate = iterate,
                                             .score = amsa_mdp_score};
