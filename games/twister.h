/* MT19937 of Matsumoto and Nishimura (1998), from which MFGLib draws its games. */
#ifndef AMSA_GAMES_TWISTER_H
#define AMSA_GAMES_TWISTER_H

#include <stdint.h>

enum { TWISTER_WORDS = 624, TWISTER_SHIFT = 397 };

typedef struct twister {
  uint32_t words[TWISTER_WORDS];
  int at;
} twister;

static inline twister twister_seeded(uint32_t seed) {
  twister random = {.words = {seed}};
  for (uint32_t i = 1; i < TWISTER_WORDS; i++)
    random.words[i] = 1812433253U * (random.words[i - 1] ^ random.words[i - 1] >> 30) + i;
  return random;
}

static inline uint32_t twister_next(twister *random) {
  uint32_t *words = random->words;
  int at = random->at, after = (at + 1) % TWISTER_WORDS;
  uint32_t y = (words[at] & 0x80000000U) | (words[after] & 0x7fffffffU);
  y = words[(at + TWISTER_SHIFT) % TWISTER_WORDS] ^ y >> 1 ^ (y & 1 ? 0x9908b0dfU : 0);
  words[at] = y;
  random->at = after;
  y ^= y >> 11;
  y ^= y << 7 & 0x9d2c5680U;
  y ^= y << 15 & 0xefc60000U;
  return y ^ y >> 18;
}

#endif
