/* The projected Bellman error: with the behaviour's stationary distribution d and each state's
 * expected temporal difference under the target policy, the root of g' C^-1 g, where
 * g = sum_s d(s) delta(s) phi(s) and C = sum_s d(s) phi(s) phi(s)'. */
#include "systems/tdc/symmetric.h"
#include "systems/tdc/tdc.h"

#include <math.h>
#include <string.h>

/* The limit from the uniform distribution, where the agents start. */
static bool find_stationary(amsa_tdc *self, amsa_budget *budget) {
  int64_t states = self->base.model->space.states;
  double *density = self->stationary;
  for (int64_t s = 0; s < states; s++) density[s] = 1 / (double)states;
  amsa_chain_set(&self->chain, self->behavior, budget);
  if (!amsa_chain_limit(&self->chain, AMSA_DENSITIES, density)) return false;
  /* What is left in transient states would count in full once the features are whitened. */
  for (int64_t s = 0; s < states; s++) density[s] *= density[s] > 1e-11 / (double)states;
  amsa_tdc_covariance(self, density, self->matrix);
  amsa_symmetric_whiten(self->size, self->matrix, self->whitening);
  return true;
}

static double projected_error(amsa_tdc *self) {
  amsa_model *model = self->base.model;
  int64_t n = self->size, states = model->space.states;
  double *value = self->vector, *gradient = self->list;
  for (int64_t s = 0; s < states; s++)
    value[s] = amsa_dot(n, self->features + s * n, self->weights);
  amsa_model_backup_all(model, value, self->table);
  memset(gradient, 0, (size_t)n * sizeof *gradient);
  for (int64_t s = 0; s < states; s++) {
    double delta = -value[s];
    int64_t row = amsa_table_at(s, model->actions);
    for (int a = 0; a < model->actions; a++, row += AMSA_LANES)
      delta +=
          self->target[row] * (self->base.reward[row] + self->base.discount * self->table[row]);
    for (int64_t k = 0; k < n; k++)
      gradient[k] += self->stationary[s] * delta * self->features[s * n + k];
  }
  double squares = 0;
  for (int64_t k = 0; k < n; k++) {
    double part = amsa_dot(n, self->whitening + k * n, gradient);
    squares += part * part;
  }
  return sqrt(squares);
}

void amsa_tdc_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_tdc *self = trial->self;
  memcpy(self->weights, trial->engine.level[AMSA_TDC_WEIGHTS].point,
         (size_t)self->size * sizeof(double));
  if (!amsa_tabular_can_score(trial, budget, score)) return;
  if (!self->has_stationary) self->has_stationary = find_stationary(self, budget);
  if (self->has_stationary)
    score->metric[0] = projected_error(self);
  else
    score->missing = "the behaviour policy's stationary distribution was not found in time";
}
