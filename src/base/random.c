#include "base/random.h"

#include "base/isa.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum { ROUNDS = 10 };
static const uint32_t multiplier0 = 0xD2511F53, multiplier1 = 0xCD9E8D57;
static const uint32_t key_step0 = 0x9E3779B9, key_step1 = 0xBB67AE85;

/* Unrolled, the counters stay in registers, which halves the time. */
#define EACH_ROUND(key0, key1)                                 \
  _Pragma("GCC unroll 10") for (int round = 0; round < ROUNDS; \
                                round++, (key0) += key_step0, (key1) += key_step1)

void amsa_philox(uint64_t key, uint32_t counter[4]) {
  uint32_t key0 = (uint32_t)key, key1 = (uint32_t)(key >> 32);
  uint32_t c0 = counter[0], c1 = counter[1], c2 = counter[2], c3 = counter[3];
  EACH_ROUND(key0, key1) {
    uint64_t product0 = (uint64_t)multiplier0 * c0, product1 = (uint64_t)multiplier1 * c2;
    c0 = (uint32_t)(product1 >> 32) ^ c1 ^ key0;
    c1 = (uint32_t)product1;
    c2 = (uint32_t)(product0 >> 32) ^ c3 ^ key1;
    c3 = (uint32_t)product0;
  }
  counter[0] = c0, counter[1] = c1, counter[2] = c2, counter[3] = c3;
}

/* The counter (pair, step) gives the words 2 pair and 2 pair + 1. */
static void word_pair(uint64_t key, uint64_t step, uint64_t pair, uint64_t words[2]) {
  uint32_t counter[4] = {(uint32_t)pair, (uint32_t)(pair >> 32), (uint32_t)step,
                         (uint32_t)(step >> 32)};
  amsa_philox(key, counter);
  words[0] = counter[0] | (uint64_t)counter[1] << 32;
  words[1] = counter[2] | (uint64_t)counter[3] << 32;
}

uint64_t amsa_random_word(uint64_t seed, uint64_t sequence, uint64_t index) {
  uint64_t words[2];
  word_pair(seed, sequence, index / 2, words);
  return words[index % 2];
}

double amsa_random_uniform(uint64_t *word) {
  *word += AMSA_RANDOM_STRIDE;
  return ((double)(amsa_mix(*word) >> 12) + 0.5) * 0x1p-52;
}

uint64_t amsa_random_stream(uint64_t seed, int64_t trial, amsa_purpose purpose, int64_t layer) {
  /* The top bit keeps these apart from the sequences of a game that has the same seed. */
  return amsa_random_word(seed, (uint64_t)1 << 63 | (uint64_t)purpose << 48 | (uint64_t)layer,
                          (uint64_t)trial);
}

#if defined(__x86_64__)
/* Philox on CHAINS vectors of counters at once, which hides the multiplier's latency. Each 32-bit
 * word sits in the low half of a 64-bit lane; the high halves hold rubbish that nothing reads. */
enum { CHAINS = 4 };
#define DEFINE_VECTOR_FILL(name, target, lanes, type, multiply)                                 \
  target static int64_t name(uint64_t key, uint64_t step, uint64_t pair, int64_t pairs,         \
                             uint64_t *words) {                                                 \
    typedef uint64_t vector __attribute__((vector_size(8 * (lanes))));                          \
    const vector zero = {0};                                                                    \
    vector ramp = zero;                                                                         \
    for (int l = 0; l < (lanes); l++) ramp[l] = (uint64_t)l;                                    \
    int64_t done = 0;                                                                           \
    for (; done + CHAINS * (lanes) <= pairs; done += CHAINS * (lanes)) {                        \
      vector c0[CHAINS], c1[CHAINS], c2[CHAINS], c3[CHAINS];                                    \
      for (int i = 0; i < CHAINS; i++) {                                                        \
        c0[i] = ramp + (pair + (uint64_t)(done + i * (lanes)));                                 \
        c1[i] = c0[i] >> 32, c2[i] = zero + step, c3[i] = zero + (step >> 32);                  \
      }                                                                                         \
      uint64_t key0 = key, key1 = key >> 32;                                                    \
      EACH_ROUND(key0, key1)                                                                    \
        for (int i = 0; i < CHAINS; i++) {                                                      \
          vector product0 = (vector)multiply((type)c0[i], (type)(zero + multiplier0));          \
          vector product1 = (vector)multiply((type)c2[i], (type)(zero + multiplier1));          \
          c0[i] = (product1 >> 32) ^ c1[i] ^ key0, c1[i] = product1;                            \
          c2[i] = (product0 >> 32) ^ c3[i] ^ key1, c3[i] = product0;                            \
        }                                                                                       \
      uint64_t even[CHAINS * (lanes)], odd[CHAINS * (lanes)];                                   \
      for (int i = 0; i < CHAINS; i++) {                                                        \
        c0[i] = (c0[i] & UINT32_MAX) | c1[i] << 32, c2[i] = (c2[i] & UINT32_MAX) | c3[i] << 32; \
      }                                                                                         \
      __builtin_memcpy(even, c0, sizeof even), __builtin_memcpy(odd, c2, sizeof odd);           \
      for (int i = 0; i < CHAINS * (lanes); i++)                                                \
        words[2 * (done + i)] = even[i], words[2 * (done + i) + 1] = odd[i];                    \
    }                                                                                           \
    return done;                                                                                \
  }
DEFINE_VECTOR_FILL(fill_avx2, AMSA_FOR_AVX2, 4, __m256i, _mm256_mul_epu32)
DEFINE_VECTOR_FILL(fill_avx512, AMSA_FOR_AVX512, 8, __m512i, _mm512_mul_epu32)
#endif

void amsa_random_fill(uint64_t stream, uint64_t step, int64_t first, int64_t count,
                      uint64_t *words) {
  if (count > 0 && first % 2) *words++ = amsa_random_word(stream, step, (uint64_t)first++), count--;
  uint64_t pair = (uint64_t)first / 2;
  int64_t pairs = count / 2, done = 0;
#if defined(__x86_64__)
  if (pairs >= 16 && amsa_chosen_isa == AMSA_ISA_AVX512)
    done = fill_avx512(stream, step, pair, pairs, words);
  if (pairs - done >= 16 && amsa_chosen_isa >= AMSA_ISA_AVX2)
    done += fill_avx2(stream, step, pair + (uint64_t)done, pairs - done, words + 2 * done);
#endif
  for (; done < pairs; done++) word_pair(stream, step, pair + (uint64_t)done, words + 2 * done);
  if (count % 2) words[count - 1] = amsa_random_word(stream, step, (uint64_t)(first + count - 1));
}
