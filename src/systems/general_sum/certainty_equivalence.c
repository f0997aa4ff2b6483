/* An equilibrium if the tallies' shares are the truth (systems/certainty_equivalence.h). Each
 * renewal starts from the last one's policies, and so keeps to one equilibrium while that lasts. */
#include "systems/certainty_equivalence.h"

#include "systems/general_sum/general_sum.h"

typedef struct {
  amsa_general_sum game;
  amsa_equivalence learner;
} tallied_players;

static amsa_equivalence *learner_of(const amsa_trial *trial) {
  return &((tallied_players *)trial->self)->learner;
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_general_sum_create(trial, sizeof(tallied_players), error));
  return amsa_equivalence_open(learner_of(trial), trial, error);
}

static void release(amsa_trial *trial) { amsa_batches_close(&learner_of(trial)->batches); }

static int start(amsa_trial *trial, amsa_error *error) {
  amsa_equivalence_start(learner_of(trial));
  return amsa_general_sum_start(trial, error);
}

static bool iterate(amsa_trial *trial) { return amsa_equivalence_iterate(learner_of(trial)); }

const amsa_method amsa_tallied_players_method = {AMSA_EQUIVALENCE_METHOD,
                                                 .create = create,
                                                 .release = release,
                                                 .start = start,
                                                 .adopt_policy = amsa_general_sum_adopt_policy,
                                                 .iterate = iterate,
                                                 .score = amsa_general_sum_score};
