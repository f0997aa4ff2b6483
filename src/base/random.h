/* Counter-based random numbers: a word is a function of its stream, step and index, never of the
 * rank that asks for it. */
#ifndef AMSA_BASE_RANDOM_H
#define AMSA_BASE_RANDOM_H

#include <amsa/base.h>

typedef enum {
  AMSA_FOR_START,     /* where agents begin */
  AMSA_FOR_MOVES,     /* agents' actions and successors */
  AMSA_FOR_RESTARTS,  /* agents' jumps to a uniform state */
  AMSA_FOR_SIMULATOR, /* the words that a game's or a user's callback receives */
  AMSA_FOR_DRAWS,     /* the states sampler's successors */
  AMSA_FOR_PILOT,     /* a system's own set-up */
  AMSA_FOR_PLAYERS,   /* the N-player game */
  AMSA_FOR_EXPLORING, /* a learner's samples beside its agents' */
  AMSA_FOR_SCORING,   /* a simulator's score; the layer is the iteration */
  AMSA_FOR_YARDSTICK
} amsa_purpose;

/* The key of an independent stream. */
uint64_t amsa_random_stream(uint64_t seed, int64_t trial, amsa_purpose purpose, int64_t layer);

/* words[i] = amsa_random_word(stream, step, first + i), on the vector path. */
void amsa_random_fill(uint64_t stream, uint64_t step, int64_t first, int64_t count,
                      uint64_t *words);

/* Philox4x32-10 of Salmon, Moraes, Dror and Shaw (2011), in place. */
void amsa_philox(uint64_t key, uint32_t counter[4]);

/* The output function of SplitMix64 (Steele, Lea and Flood, 2014): a bijection that mixes well. */
static inline uint64_t amsa_mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31);
}

/* Word `index` of the SplitMix64 sequence that a random word seeds. */
#define AMSA_RANDOM_STRIDE 0x9e3779b97f4a7c15U
static inline uint64_t amsa_random_after(uint64_t word, uint64_t index) {
  return amsa_mix(word + index * AMSA_RANDOM_STRIDE);
}

/* The entry of a distribution on which a uniform number in [0,1) falls. What rounding leaves short
 * of 1 goes to the last entry with any probability. */
static inline int amsa_pick(int count, const double *probability, double uniform) {
  int entry = 0;
  for (double reached = 0; entry < count; entry++) {
    reached += probability[entry];
    if (reached > uniform) return entry;
  }
  while (--entry > 0 && probability[entry] == 0) continue;
  return entry;
}

#endif
