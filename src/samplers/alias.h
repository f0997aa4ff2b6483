/* Walker's alias method: a draw from `count` outcomes picks a column uniformly, and then the
 * column's own outcome if a uniform 32-bit fraction is below its threshold, or else its alias. */
#ifndef AMSA_SAMPLERS_ALIAS_H
#define AMSA_SAMPLERS_ALIAS_H

#include <stdint.h>

typedef struct amsa_alias {
  uint32_t threshold;
  uint32_t outcome[2]; /* the column's own, and its alias */
} amsa_alias;

/* Fills the thresholds and aliases of columns whose outcome[0] is set. It overwrites `probability`,
 * and needs room for `count` numbers in `work`. An outcome of probability 0 is never drawn. */
void amsa_alias_build(uint32_t count, double *probability, uint32_t *work, amsa_alias *column);

static inline uint32_t amsa_alias_choose(const amsa_alias *column, uint32_t fraction) {
  return column->outcome[fraction >= column->threshold];
}

#endif
