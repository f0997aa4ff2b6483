/* A sum of doubles whose bits do not depend on the order or grouping of its terms.
 *
 * Every term is cut at fixed multiples of 32 bits, and the four bins from the highest one that any
 * term reached are added as integers. That keeps 96 bits below the largest term, for up to 2^31
 * terms. A zeroed amsa_sum is empty; a term that is not finite makes it NaN. */
#ifndef AMSA_BASE_SUM_H
#define AMSA_BASE_SUM_H

#include <stdint.h>

typedef struct amsa_sum {
  int64_t top;
  int64_t bin[4];
} amsa_sum;

void amsa_sum_add(amsa_sum *sum, double term);
void amsa_sum_merge(amsa_sum *sum, const amsa_sum *other);
double amsa_sum_value(const amsa_sum *sum);

#endif
