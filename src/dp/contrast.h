/* Differences of a bias between neighbouring states. Where wells make a bias 1e100, doubles lose
 * these, though they alone tell one action from another. The factors give them directly. */
#ifndef AMSA_DP_CONTRAST_H
#define AMSA_DP_CONTRAST_H

#include "dp/elimination.h"

/* After amsa_substitute_bias, with the unknown on the right. It writes over the factors. */
void amsa_contrast_find(amsa_elimination *self);

/* Then, for a tile: mean[action][lane] = sum_s' P(s'|s,a) (bias(s') - bias(s)), less `caution`
 * times the size of the terms whose rounding is in it. */
void amsa_contrast_backup(amsa_elimination *self, int64_t tile, double caution, double *mean);

#endif
