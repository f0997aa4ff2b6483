/* Binomial variates, many at a time, so that their arithmetic vectorises. */
#ifndef AMSA_BASE_BINOMIAL_H
#define AMSA_BASE_BINOMIAL_H

#include <stdint.h>

/* successes[i] is binomial with trials[i], a whole number below 2^50, and chance[i] in [0,1]. The
 * law is exact but for rounding. A variate depends on its own three arguments alone: its random
 * numbers are amsa_random_after(word[i], 1), and so on from there. */
void amsa_binomials(int64_t count, const double *trials, const double *chance, const uint64_t *word,
                    double *successes);

#endif
