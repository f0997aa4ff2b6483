/* The default steps for a given entropy. The players circle the equilibrium at a speed that grows
 * with R, the spread of the payoffs, and the entropy draws them in at the rate w. Looking ahead by
 * twice the lag of f damps the circling, so the iterations needed grow with R / w and not with its
 * square. */
#include "systems/zero_sum/zero_sum.h"

#include <math.h>

enum { ITERATIONS_BETWEEN_SPREADS = 16 };

/* Of the slowest mode, for a unit step. */
static double rate(const amsa_zero_sum *self) {
  return fmin(1 - self->base.discount, 4 * self->entropy / self->spread);
}

double amsa_zero_sum_decay(const amsa_zero_sum *self, const amsa_engine *engine) {
  return amsa_tabular_decay(engine->iteration, 64 / rate(self));
}

/* Without noise the steps need not fall. */
static void constant_steps(const amsa_zero_sum *self, amsa_engine *engine) {
  amsa_level *level = engine->level;
  engine->lambda = 1;
  for (int i = 0; i < 2; i++) {
    level[i].lookahead = 1 / (self->spread + 2 * self->entropy);
    level[i].step = level[i].lookahead / 2;
  }
  level[AMSA_ZERO_SUM_VALUE].step = level[AMSA_ZERO_SUM_VALUE].lookahead = 0.25;
}

static void falling_steps(const amsa_zero_sum *self, amsa_engine *engine) {
  amsa_level *level = engine->level;
  double decay = amsa_zero_sum_decay(self, engine), pace = decay * rate(self);
  engine->lambda = decay / 2;
  for (int i = 0; i < 2; i++) {
    level[i].step = pace / self->entropy / 32;
    level[i].lookahead = 2 * level[i].step / engine->lambda;
  }
  level[AMSA_ZERO_SUM_VALUE].step = pace / (1 - self->base.discount) / 8;
  level[AMSA_ZERO_SUM_VALUE].lookahead = 0;
}

void amsa_zero_sum_steps(void *system, amsa_engine *engine) {
  const amsa_zero_sum *self = system;
  if (self->base.sampler.sampling.kind == AMSA_EXACT)
    constant_steps(self, engine);
  else
    falling_steps(self, engine);
}

void amsa_zero_sum_observe(void *system, amsa_engine *engine) {
  amsa_zero_sum *self = system;
  if (engine->iteration % ITERATIONS_BETWEEN_SPREADS) return;
  amsa_range values = amsa_vector_range(self->base.model, engine->level[AMSA_ZERO_SUM_VALUE].theta);
  self->spread = fmax(self->spread, self->base.discount * (values.most - values.least));
}
