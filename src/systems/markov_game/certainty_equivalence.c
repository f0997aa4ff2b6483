/* The equilibrium if the tallies' shares are the truth (systems/certainty_equivalence.h). */
#include "systems/certainty_equivalence.h"

#include "systems/markov_game/zero_sum.h"

static double offset_of(const amsa_trial *trial) {
  const amsa_zero_sum *game = trial->self;
  return game->entropy > 0 ? 0 : game->offset;
}

/* Which rewards are ordinary depends on the transitions, and with them the values' offset. */
static void adjust(amsa_trial *trial, const amsa_trial *exact) {
  amsa_zero_sum_raise(trial->self, offset_of(exact) - offset_of(trial),
                      trial->theta[AMSA_ZERO_SUM_VALUE]);
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_zero_sum_create(trial, sizeof(amsa_zero_sum), error));
  return amsa_equivalence_open(trial, adjust, error);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  if (amsa_zero_sum_has_entropy(trial->problem)) amsa_zero_sum_start_values(trial);
  amsa_equivalence_start(trial);
  return AMSA_OK;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_zero_sum_score(trial, offset_of(trial), budget, score);
}

const amsa_method amsa_tallied_game_method = {
    AMSA_EQUIVALENCE_METHOD, .create = create, .start = start,
    .adopt_policy = amsa_zero_sum_adopt_policy, .score = score};
