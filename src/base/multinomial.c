#include "base/multinomial.h"

#include "base/binomial.h"
#include "base/isa.h"
#include "base/random.h"

#include <stdbool.h>

enum { BATCH = AMSA_MOST_LOTS / 2 };

/* The stack is in order of depth, and holds at most two batches of each of 32 depths. */
int64_t amsa_multinomial_room(int64_t lots, int64_t outcomes) {
  int64_t deepest = lots + 32 * AMSA_MOST_LOTS;
  return 1 + (outcomes < deepest ? outcomes : deepest);
}

/* A batch of lots and their halves. */
typedef struct {
  double trials[BATCH], chance[BATCH];
  uint64_t word[BATCH], half_word[2][BATCH];
  uint32_t low[BATCH], middle[BATCH], high[BATCH], tag[BATCH];
} halving;

/* A lot of one outcome has an empty lower half. */
AMSA_VECTORISED(static, halve,
                (const double *cumulative, int count, const amsa_lot *lots, halving *restrict h),
                (cumulative, count, lots, h)) {
  double whole[BATCH];
  for (int i = 0; i < count; i++) {
    uint32_t low = lots[i].low, high = lots[i].high, middle = low + (high - low) / 2;
    h->trials[i] = lots[i].trials, h->word[i] = lots[i].word, h->tag[i] = lots[i].tag;
    h->low[i] = low, h->middle[i] = middle, h->high[i] = high;
    h->chance[i] = cumulative ? cumulative[middle] - cumulative[low] : middle - low;
    whole[i] = cumulative ? cumulative[high] - cumulative[low] : high - low;
  }
  for (int i = 0; i < count; i++) {
    h->chance[i] /= whole[i];
    h->half_word[0][i] = amsa_random_after(h->word[i], 0); /* the binomial takes 1, 2, ... */
    h->half_word[1][i] = amsa_random_after(h->word[i], UINT64_MAX);
  }
}

void amsa_multinomials(amsa_outcomes outcomes, int64_t count, amsa_lot *stack, amsa_take_lots *take,
                       void *context) {
  halving h;
  double lower[BATCH];
  amsa_lot done[AMSA_MOST_LOTS];
  while (count) {
    int taken = count < BATCH ? (int)count : BATCH, finished = 0;
    count -= taken;
    halve(outcomes.cumulative, taken, stack + count, &h);
    amsa_binomials(taken, h.trials, h.chance, h.word, lower);
    for (int i = 0; i < taken; i++) {
      amsa_lot halves[2] = {
          {lower[i], h.half_word[0][i], h.low[i], h.middle[i], h.tag[i]},
          {h.trials[i] - lower[i], h.half_word[1][i], h.middle[i], h.high[i], h.tag[i]}};
      for (int side = 0; side < 2; side++) {
        amsa_lot half = halves[side];
        bool kept = (half.trials > 0) & (half.high > outcomes.first) & (half.low < outcomes.end);
        bool single = half.high - half.low == 1;
        *(single ? done + finished : stack + count) = half;
        finished += kept & single;
        count += kept & !single;
      }
    }
    if (finished) take(context, finished, done);
  }
}
