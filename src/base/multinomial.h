/* Multinomial variates by halving: a binomial splits the trials between the two halves of their
 * outcomes, and so on. Halves without trials cost nothing, and all lots are split side by side. */
#ifndef AMSA_BASE_MULTINOMIAL_H
#define AMSA_BASE_MULTINOMIAL_H

#include <stdint.h>

enum { AMSA_MOST_LOTS = 512 }; /* in one call of an amsa_take_lots */

/* Some trials, at least one, that fall on the outcomes [low, high). */
typedef struct amsa_lot {
  double trials;
  uint64_t word; /* random; how the trials fall depends on nothing else */
  uint32_t low, high;
  uint32_t tag; /* the caller's */
} amsa_lot;

/* Receives lots of one outcome each, whose words are fresh. */
typedef void amsa_take_lots(void *context, int count, const amsa_lot *lots);

typedef struct amsa_outcomes {
  /* Outcome i weighs cumulative[i + 1] - cumulative[i]; NULL if all weigh the same. */
  const double *cumulative;
  uint32_t first, end; /* trials that fall outside these outcomes are dropped */
} amsa_outcomes;

/* The room that `stack` needs for up to `lots` lots, which share up to `outcomes` outcomes. */
int64_t amsa_multinomial_room(int64_t lots, int64_t outcomes);

/* Splits the first `count` lots of `stack`. Each has weight, and an outcome that is kept. */
void amsa_multinomials(amsa_outcomes outcomes, int64_t count, amsa_lot *stack, amsa_take_lots *take,
                       void *context);

#endif
