/* The default steps for a given entropy. The players circle the equilibrium at a speed that grows
 * with R, the spread of the payoffs, and the entropy draws them in at the rate w. Looking ahead by
 * twice the lag of f damps the circling, so the iterations needed grow with R / w and not with its
 * square. */
#include "systems/markov_game/zero_sum.h"

#include <math.h>

enum { ITERATIONS_BETWEEN_SPREADS = 16 };

/* Of the slowest mode, for a unit step. */
static double rate(const amsa_zero_sum *self) {
  return fmin(1 - self->base.discount, 4 * self->entropy / self->spread);
}

double amsa_zero_sum_decay(const amsa_zero_sum *self, const amsa_sa *sa) {
  return amsa_tabular_decay(sa->iteration, 64 / rate(self));
}

/* Without noise the steps need not fall. */
static void constant_steps(const amsa_zero_sum *self, amsa_sa *sa) {
  amsa_level *level = sa->level;
  sa->lambda = 1;
  for (int i = 0; i < 2; i++) {
    level[i].lookahead = 1 / (self->spread + 2 * self->entropy);
    level[i].step = level[i].lookahead / 2;
  }
  level[AMSA_ZERO_SUM_VALUE].step = level[AMSA_ZERO_SUM_VALUE].lookahead = 0.25;
}

static void falling_steps(const amsa_zero_sum *self, amsa_sa *sa) {
  amsa_level *level = sa->level;
  double decay = amsa_zero_sum_decay(self, sa), pace = decay * rate(self);
  sa->lambda = decay / 2;
  for (int i = 0; i < 2; i++) {
    level[i].step = pace / self->entropy / 32;
    level[i].lookahead = 2 * level[i].step / sa->lambda;
  }
  level[AMSA_ZERO_SUM_VALUE].step = pace / (1 - self->base.discount) / 8;
  level[AMSA_ZERO_SUM_VALUE].lookahead = 0;
}

void amsa_zero_sum_steps(void *system, amsa_sa *sa) {
  const amsa_zero_sum *self = system;
  if (self->base.sampler.sampling.type->exact)
    constant_steps(self, sa);
  else
    falling_steps(self, sa);
}

void amsa_zero_sum_observe(void *system, amsa_sa *sa) {
  amsa_zero_sum *self = system;
  if (sa->iteration % ITERATIONS_BETWEEN_SPREADS) return;
  amsa_range values = amsa_vector_range(self->base.model, sa->level[AMSA_ZERO_SUM_VALUE].theta);
  self->spread = fmax(self->spread, self->base.discount * (values.most - values.least));
}
