/* Crowds near a given one, in pairs that move one feature up and down. Each is a crowd that the
 * game could meet: masses are scaled, and aggregates follow from masses. */
#ifndef AMSA_EMPIRICAL_DITHER_H
#define AMSA_EMPIRICAL_DITHER_H

#include "empirical/tallies.h"

/* Without features there is one, the crowd itself. */
static inline int amsa_count_dithers(const amsa_game_info *info) {
  int features = amsa_count_features(info);
  return features ? 2 * features : 1;
}

/* Collective, with failures agreed. Sets `near` to dither number `index`, in which no mass differs
 * from the crowd's by more than the share `size`. It may use the crowd's arrays. */
int amsa_dither(amsa_model *model, const amsa_flow *crowd, const double *policy, double size,
                int index, amsa_arena *arena, amsa_flow *near, amsa_error *error);

#endif
