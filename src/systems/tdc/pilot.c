/* Preconditioning TDC from a pilot run, which also brings the agents near their stationary
 * distribution. Let the rows of W whiten the features, x = W phi, and let A = U S V' be the mean of
 * rho x (x - discount x')'. TDC descends along A'A, so its slowest rate is the square of the least
 * singular value. With
 *
 *   G = W' V (1/S) V' W   for the weights,   H = W' W   for the correction,
 *
 * it is that value itself, in whatever units and however correlated the features are. */
#include "linalg/dense.h"
#include "systems/tdc/tdc.h"

#include <math.h>
#include <string.h>

enum { LEAST_STEPS = 200, LEAST_SAMPLES = 50000 };

void amsa_tdc_covariance(const amsa_tdc *self, const double *weight, double *covariance) {
  int64_t n = self->size;
  memset(covariance, 0, (size_t)(n * n) * sizeof *covariance);
  for (int64_t state = 0; state < self->base.model->space.states; state++) {
    const double *phi = self->features + state * n;
    for (int64_t i = 0; i < n; i++)
      for (int64_t j = 0; phi[i] != 0 && j < n; j++)
        covariance[i * n + j] += weight[state] * phi[i] * phi[j];
  }
}

/* Adds the last backup to each state's visits, and to its sum of rho (phi - discount phi'). */
static void tally(const amsa_tdc *self, double *visits, double *differences) {
  const amsa_sampler *sampler = &self->base.sampler;
  int64_t n = self->size, table = self->base.model->table;
  for (int64_t i = 0; i < sampler->visits; i++) {
    int64_t state = sampler->visited[i], row = amsa_table_at(state, self->base.model->actions);
    for (int a = 0; a < self->base.model->actions; a++, row += AMSA_LANES) {
      if (sampler->weight[row] == 0) continue;
      visits[state] += sampler->weight[row];
      double weight = sampler->weight[row] * self->target[row] / self->behavior[row];
      for (int64_t k = 0; k < n; k++)
        differences[state * n + k] +=
            weight * (self->features[state * n + k] -
                      self->base.discount * self->unit[k] * sampler->mean[k * table + row]);
    }
  }
}

/* Writes each state's frequency, and the mean of rho phi (phi - discount phi')'. Returns the
 * samples taken. A hundredth of the weight is spread evenly, so that every state counts. */
static double run_agents(amsa_tdc *self, double *differences, double *frequency, double *mean) {
  int64_t n = self->size, states = self->base.model->space.states;
  int64_t agents = self->base.sampler.sampling.agents;
  int64_t steps = LEAST_SAMPLES / agents > LEAST_STEPS ? LEAST_SAMPLES / agents : LEAST_STEPS;
  memset(frequency, 0, (size_t)states * sizeof *frequency);
  /* Steps that no iteration reaches, for random numbers of their own. */
  for (int64_t step = 0; step < steps; step++) {
    amsa_tdc_backup(self, INT64_MAX - step);
    tally(self, frequency, differences);
  }
  double samples = (double)steps * (double)agents;
  memset(mean, 0, (size_t)(n * n) * sizeof *mean);
  for (int64_t state = 0; state < states; state++) {
    const double *phi = self->features + state * n;
    frequency[state] = 0.99 * frequency[state] / samples + 0.01 / (double)states;
    for (int64_t i = 0; i < n; i++)
      for (int64_t j = 0; phi[i] != 0 && j < n; j++)
        mean[i * n + j] += phi[i] / samples * differences[state * n + j];
  }
  return samples;
}

/* K = the largest rho |x|^2. */
static double largest_sample(const amsa_tdc *self, const double *whitening) {
  int64_t n = self->size;
  double largest = 0;
  for (int64_t state = 0; state < self->base.model->space.states; state++) {
    double length = 0;
    for (int64_t k = 0; k < n; k++) {
      double x = amsa_dot(n, whitening + k * n, self->features + state * n);
      length += x * x;
    }
    int64_t row = amsa_table_at(state, self->base.model->actions);
    for (int a = 0; a < self->base.model->actions; a++, row += AMSA_LANES)
      if (self->behavior[row] > 0)
        largest = fmax(largest, length * self->target[row] / self->behavior[row]);
  }
  return largest;
}

/* Sets G, H and the rate from W and the pilot's mean, and destroys both. */
static void precondition(amsa_tdc *self, double *whitening, double *mean, double *work) {
  int64_t n = self->size;
  amsa_tdc_scaling *scaling = &self->scaling;
  amsa_matrix_times_transpose(n, whitening, mean, work); /* W M' */
  amsa_matrix_times_transpose(n, work, whitening, mean); /* A' */
  amsa_matrix_times_transpose(n, mean, mean, work);      /* A'A */
  double *squares = work, *vectors = mean, *root = scaling->correction;
  amsa_symmetric_eigen(n, squares, vectors);

  scaling->rate = 1;
  for (int64_t i = 0; i < n; i++) {
    double singular = fmax(sqrt(fmax(0, squares[i * n + i])), (1 - self->base.discount) / 10);
    double largest = fmax(singular, 1);
    /* A direction that whitening dropped is never rotated, and has no rate. */
    if (amsa_dot(n, whitening + i * n, whitening + i * n) > 0)
      scaling->rate = fmin(scaling->rate, singular / largest);
    for (int64_t j = 0; j < n; j++) vectors[i * n + j] /= sqrt(singular * largest);
  }
  amsa_matrix_transpose(n, whitening);
  amsa_matrix_times_transpose(n, whitening, vectors, root);
  amsa_matrix_times_transpose(n, root, root, scaling->weights);
  amsa_matrix_times_transpose(n, whitening, whitening, scaling->correction);
}

int amsa_tdc_pilot(amsa_trial *trial, amsa_error *error) {
  amsa_tdc *self = trial->self;
  int64_t n = self->size;
  amsa_arena scratch = {0};
  double *differences = AMSA_NEW(&scratch, double, self->base.model->space.states *n);
  int code = amsa_comm_agree(trial->comm, amsa_arena_check(&scratch, error), error);
  if (!code) {
    double *whitening = self->matrix, *mean = whitening + n * n, *work = mean + n * n;
    trial->samples += run_agents(self, differences, self->vector, mean);
    amsa_tdc_covariance(self, self->vector, work);
    amsa_symmetric_whiten(n, work, whitening);
    self->scaling.largest = largest_sample(self, whitening);
    precondition(self, whitening, mean, work);
  }
  amsa_arena_release(&scratch);
  return code;
}
