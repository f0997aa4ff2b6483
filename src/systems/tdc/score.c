/* The projected Bellman error: with the behaviour's stationary distribution d and each state's
 * expected temporal difference under the target policy, the root of g' C^-1 g, where
 * g = sum_s d(s) delta(s) phi(s) and C = sum_s d(s) phi(s) phi(s)'. */
#include "linalg/dense.h"
#include "systems/tdc/tdc.h"

#include <float.h>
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

/* Of these weights, with `level` taken off the rewards. Leaves their values in self->vector. */
static double projected_error(amsa_tdc *self, const double *weights, double level) {
  amsa_model *model = self->base.model;
  int64_t n = self->size, states = model->space.states;
  double *value = self->vector, *gradient = self->list;
  for (int64_t s = 0; s < states; s++) value[s] = amsa_dot(n, self->features + s * n, weights);
  amsa_model_backup_all(model, value, self->table);
  memset(gradient, 0, (size_t)n * sizeof *gradient);
  for (int64_t s = 0; s < states; s++) {
    double delta = -value[s];
    int64_t row = amsa_table_at(s, model->actions);
    for (int a = 0; a < model->actions; a++, row += AMSA_LANES)
      delta += self->target[row] *
               (self->base.reward[row] - level + self->base.discount * self->table[row]);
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

static double mean_reward(const amsa_tdc *self) {
  const amsa_model *model = self->base.model;
  double mean = 0;
  for (int64_t s = 0; s < model->space.states; s++) {
    int64_t row = amsa_table_at(s, model->actions);
    for (int a = 0; a < model->actions; a++, row += AMSA_LANES)
      mean += self->stationary[s] * self->target[row] * self->base.reward[row];
  }
  return mean;
}

static bool know_stationary(amsa_tdc *self, amsa_budget *budget) {
  if (!self->has_stationary) self->has_stationary = find_stationary(self, budget);
  return self->has_stationary;
}

void amsa_tdc_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_tdc *self = trial->self;
  memcpy(self->weights, amsa_trial_point(trial, AMSA_TDC_WEIGHTS),
         (size_t)self->size * sizeof(double));
  if (!amsa_tabular_can_score(trial, budget, score)) return;
  if (!know_stationary(self, budget)) {
    score->missing = "the behaviour policy's stationary distribution was not found in time";
    return;
  }
  /* The slowest modes weigh little in the metric, and fade only about when the steps begin to fall.
   */
  score->provisional = amsa_tdc_decay(self, trial->iteration) == 1;
  score->metric[0] = projected_error(self, self->weights, 0);
  for (int64_t s = 0; s < trial->model->space.states; s++)
    score->rounding += 4 * DBL_EPSILON * self->stationary[s] * fabs(self->vector[s]);
}

/* The error of no weights at all once the rewards have the mean 0, which neither a constant in the
 * rewards nor a poor start inflates. Where the features see no more than that constant, it is the
 * error of no weights as it is, or else that of the game's own start. */
double amsa_tdc_yardstick(amsa_trial *trial, amsa_budget *budget) {
  amsa_tdc *self = trial->self;
  const amsa_game_instance *game = trial->model->game;
  amsa_model_freeze(trial->model, &amsa_no_crowd, NULL);
  if (!know_stationary(self, budget)) return NAN;
  memset(self->weights, 0, (size_t)self->size * sizeof(double));
  double plain = projected_error(self, self->weights, 0);
  double centred = projected_error(self, self->weights, mean_reward(self));
  if (centred > 1e-9 * plain) return centred;
  if (plain > 0 || !game->calls.weights) return plain;
  game->calls.weights(game->data, self->weights);
  return projected_error(self, self->weights, 0);
}
