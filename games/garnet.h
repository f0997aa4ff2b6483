/* The parts of a Garnet (Archibald, McKinnon and Thomas, 1995). Each is drawn anew from the seed
 * and its index whenever it is asked for, so nothing is stored. */
#ifndef AMSA_GAMES_GARNET_H
#define AMSA_GAMES_GARNET_H

#include "common.h"

enum { FOR_ROWS, FOR_REWARDS, FOR_FEATURES, FOR_POLICIES };

/* Checks game.branching. If that was left out it becomes 5, or all states if they are fewer. */
static inline int garnet_setup(int64_t states, int64_t *branching, amsa_game_info *info,
                               amsa_error *error) {
  if (*branching == AMSA_UNSET) *branching = states < 5 ? states : 5;
  if (*branching > states)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.branching: %" PRId64 " is more than game.states, %" PRId64, *branching,
                     states);
  info->states = states;
  info->successors = *branching;
  return AMSA_OK;
}

/* The entries [first, first + count) of a table of uniform numbers on (0,1). */
static inline void garnet_uniform(int64_t seed, int table, int64_t first, int64_t count,
                                  double *out) {
  for (int64_t i = 0; i < count; i++) {
    uint64_t word = amsa_random_word(seed, table, first + i);
    out[i] = amsa_random_uniform(&word);
  }
}

/* Floyd's algorithm gives a uniform set of distinct successors; normalised exponentials give a flat
 * Dirichlet. */
static inline int garnet_row(int64_t seed, int64_t row, int64_t states, int count, int64_t *next,
                             double *probability) {
  uint64_t word = amsa_random_word(seed, FOR_ROWS, row);
  double total = 0;
  for (int i = 0; i < count; i++) {
    int64_t last = states - count + i;
    int64_t drawn = (int64_t)(amsa_random_uniform(&word) * (double)(last + 1));
    int taken = drawn > last;
    for (int j = 0; j < i; j++) taken |= next[j] == drawn;
    next[i] = taken ? last : drawn;
    probability[i] = -amsa_log(amsa_random_uniform(&word));
    total += probability[i];
  }
  for (int i = 0; i < count; i++) probability[i] /= total;
  return count;
}

#endif
