/* With features phi and phi' of a transition, its importance ratio rho, and the temporal difference
 * delta = r + discount phi'.theta - phi.theta, averaged over agents:
 *
 *   F_1 = -G v / n                                               the weights theta
 *   F_2 = -H (rho delta - phi.omega) phi / n                     the correction omega
 *   F_3 = v - rho (delta phi - discount phi' (phi.omega))        the momentum v
 *
 * G and H come from pilot.c. n = 1 + g(t) K / agents, where K is the most that a sample can weigh,
 * keeps a few agents from overshooting. None of the three moves the root. */
#include "linalg/dense.h"
#include "systems/tdc/tdc.h"

#include <string.h>

static void next_features(const void *context, int64_t row, int64_t next, double value,
                          double *results) {
  (void)row, (void)value;
  const amsa_tdc *self = context;
  memcpy(results, self->scaled + next * self->size, (size_t)self->size * sizeof *results);
}

void amsa_tdc_backup(amsa_tdc *self, int64_t step) {
  amsa_sampler_backup(&self->base.sampler, &(amsa_request){.iteration = step,
                                                           .integrand = next_features,
                                                           .context = self,
                                                           .bound = 1,
                                                           .policy = self->behavior});
}

double amsa_tdc_decay(const amsa_tdc *self, int64_t iteration) {
  return amsa_tabular_decay(iteration, 128 / self->scaling.rate);
}

/* Adds a state's samples of (rho delta - phi.omega) phi, and of what the momentum follows. */
static void add_state(const amsa_tdc *self, const amsa_level *level, int64_t state,
                      double *restrict residual, double *restrict gradient) {
  int64_t n = self->size, table = self->base.model->table;
  const double *theta = level[AMSA_TDC_WEIGHTS].point, *phi = self->features + state * n;
  double value = amsa_dot(n, phi, theta);
  double expected = amsa_dot(n, phi, level[AMSA_TDC_CORRECTION].point);
  double visitors = 0, errors = 0, *next = self->list + n;
  int64_t row = amsa_table_at(state, self->base.model->actions);
  for (int a = 0; a < self->base.model->actions; a++, row += AMSA_LANES) {
    double count = self->base.sampler.weight[row];
    visitors += count;
    if (count == 0 || self->target[row] == 0) continue;
    double weight = count * self->target[row] / self->behavior[row];
    for (int64_t k = 0; k < n; k++)
      next[k] = self->base.discount * self->unit[k] * self->base.sampler.mean[k * table + row];
    errors += weight * (self->base.reward[row] + amsa_dot(n, next, theta) - value);
    for (int64_t k = 0; k < n; k++) gradient[k] -= weight * expected * next[k];
  }
  for (int64_t k = 0; k < n; k++) {
    residual[k] += (errors - visitors * expected) * phi[k];
    gradient[k] += errors * phi[k];
  }
}

static double sample(void *system, amsa_sa *sa) {
  amsa_tdc *self = system;
  const amsa_level *level = sa->level;
  int64_t n = self->size;
  double *residual = self->list, *gradient = level[AMSA_TDC_MOMENTUM].sample;
  memset(residual, 0, (size_t)n * sizeof *residual);
  amsa_tdc_backup(self, sa->iteration);
  for (int64_t i = 0; i < self->base.sampler.visits; i++)
    add_state(self, level, self->base.sampler.visited[i], residual, gradient);

  const amsa_tdc_scaling *scaling = &self->scaling;
  const double *momentum = level[AMSA_TDC_MOMENTUM].point;
  double agents = (double)self->base.sampler.sampling.agents;
  double damping = 1 + amsa_tdc_decay(self, sa->iteration) * scaling->largest / agents;
  for (int64_t k = 0; k < n; k++) {
    level[AMSA_TDC_WEIGHTS].sample[k] = -amsa_dot(n, scaling->weights + k * n, momentum) / damping;
    level[AMSA_TDC_CORRECTION].sample[k] =
        -amsa_dot(n, scaling->correction + k * n, residual) / (agents * damping);
    gradient[k] = momentum[k] - gradient[k] / agents;
  }
  return self->base.sampler.samples;
}

static void default_steps(void *system, amsa_sa *sa) {
  double decay = amsa_tdc_decay(system, sa->iteration);
  sa->lambda = decay / 2;
  for (int i = 0; i < sa->levels; i++) {
    sa->level[i].step = decay * (1 << i) / 32;
    sa->level[i].lookahead = 0;
  }
}

const amsa_operators amsa_tdc_operators = {sample, NULL, default_steps, NULL};
