/* A chain's equations, solved with the factors of metrics/elimination.h. `left` puts the unknown on
 * the left of P, as a density is. All functions are collective, and `x` may be `b`. */
#ifndef AMSA_DP_SUBSTITUTION_H
#define AMSA_DP_SUBSTITUTION_H

#include "dp/elimination.h"

/* With a leak: x = b + discount P x. */
void amsa_substitute(amsa_elimination *self, bool left, const double *b, double *x);

/* Without one: x = the mean of P^t b over all t. */
void amsa_substitute_limit(amsa_elimination *self, bool left, const double *b, double *x);

/* Without one: x = b + P x, where b's limit is 0. Its entries carry the rounding of numbers
 * of size `ordinary`. It spoils the factors. */
void amsa_substitute_bias(amsa_elimination *self, const double *policy, bool left, const double *b,
                          double ordinary, double *x);

#endif
