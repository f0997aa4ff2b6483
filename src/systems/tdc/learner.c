/* With features phi and phi' of a transition, its importance ratio rho, and the temporal difference
 * delta = r + discount phi'.theta - phi.theta, averaged over agents:
 *
 *   F_1 = -G v / n                                               the weights theta
 *   F_2 = -H (rho delta - phi.omega) phi / n                     the correction omega
 *   F_3 = v - rho (delta phi - discount phi' (phi.omega))        the momentum v
 *
 * G and H come from a pilot run. n = 1 + g(t) K / agents, where K is the most that a sample can
 * weigh, keeps a few agents from overshooting. None of the three moves the root. */
#include "systems/tdc/tdc.h"

#include <inttypes.h>

enum { WEIGHTS, CORRECTION, MOMENTUM };
enum { LEAST_STEPS = 200, LEAST_SAMPLES = 50000 }; /* of the pilot run */

typedef struct {
  amsa_tdc game;
  amsa_sampler sampler;
  double *unit, *scaled; /* each feature's largest size, and the features divided by it */

  /* What the pilot run finds; all of it is saved. */
  double *weights, *correction; /* G and H */
  double rate;                  /* of the slowest mode, for a unit step */
  double largest;               /* K */
} learner;

static void next_features(const void *context, int64_t row, int64_t next, double value,
                          double *results) {
  (void)row, (void)value;
  const learner *self = context;
  memcpy(results, self->scaled + next * self->game.size, (size_t)self->game.size * sizeof *results);
}

/* Collective. Each row's means are then its successors' `scaled` features. */
static void move_agents(learner *self, int64_t step) {
  amsa_sampler_backup(&self->sampler, &(amsa_request){.iteration = step,
                                                      .integrand = next_features,
                                                      .context = self,
                                                      .bound = 1,
                                                      .policy = self->game.behavior});
}

/* g(t), by which the default steps have fallen. */
static double decay_at(const learner *self, int64_t iteration) {
  return amsa_tabular_decay(iteration, 128 / self->rate);
}

/* Adds a state's samples of (rho delta - phi.omega) phi, and of what the momentum follows. */
static void add_state(const learner *self, const amsa_level *level, int64_t state,
                      double *restrict residual, double *restrict gradient) {
  int64_t n = self->game.size, table = self->sampler.model->table;
  const double *theta = level[WEIGHTS].point, *phi = self->game.features + state * n;
  double value = amsa_dot(n, phi, theta);
  double expected = amsa_dot(n, phi, level[CORRECTION].point);
  double visitors = 0, errors = 0, *next = self->game.list + n;
  int64_t row = amsa_table_at(state, self->sampler.model->actions);
  for (int a = 0; a < self->sampler.model->actions; a++, row += AMSA_LANES) {
    double count = self->sampler.weight[row];
    visitors += count;
    if (count == 0 || self->game.target[row] == 0) continue;
    double weight = count * self->game.target[row] / self->game.behavior[row];
    for (int64_t k = 0; k < n; k++)
      next[k] = self->game.base.discount * self->unit[k] * self->sampler.mean[k * table + row];
    errors += weight * (self->game.base.reward[row] + amsa_dot(n, next, theta) - value);
    for (int64_t k = 0; k < n; k++) gradient[k] -= weight * expected * next[k];
  }
  for (int64_t k = 0; k < n; k++) {
    residual[k] += (errors - visitors * expected) * phi[k];
    gradient[k] += errors * phi[k];
  }
}

static double sample(void *system, amsa_sa *sa) {
  learner *self = system;
  const amsa_level *level = sa->level;
  int64_t n = self->game.size;
  double *residual = self->game.list, *gradient = level[MOMENTUM].sample;
  memset(residual, 0, (size_t)n * sizeof *residual);
  move_agents(self, sa->iteration);
  for (int64_t i = 0; i < self->sampler.visits; i++)
    add_state(self, level, self->sampler.visited[i], residual, gradient);

  const double *momentum = level[MOMENTUM].point;
  double agents = (double)self->sampler.sampling.agents;
  double damping = 1 + decay_at(self, sa->iteration) * self->largest / agents;
  for (int64_t k = 0; k < n; k++) {
    level[WEIGHTS].sample[k] = -amsa_dot(n, self->weights + k * n, momentum) / damping;
    level[CORRECTION].sample[k] =
        -amsa_dot(n, self->correction + k * n, residual) / (agents * damping);
    gradient[k] = momentum[k] - gradient[k] / agents;
  }
  return self->sampler.samples;
}

static void default_steps(void *system, amsa_sa *sa) {
  double decay = decay_at(system, sa->iteration);
  sa->lambda = decay / 2;
  for (int i = 0; i < sa->levels; i++) {
    sa->level[i].step = decay * (1 << i) / 32;
    sa->level[i].lookahead = 0;
  }
}

/* Preconditioning TDC from a pilot run, which also brings the agents near their stationary
 * distribution. Let the rows of W whiten the features, x = W phi, and let A = U S V' be the mean of
 * rho x (x - discount x')'. TDC descends along A'A, so its slowest rate is the square of the least
 * singular value. With
 *
 *   G = W' V (1/S) V' W   for the weights,   H = W' W   for the correction,
 *
 * it is that value itself, in whatever units and however correlated the features are. */

/* Adds the last backup to each state's visits, and to its sum of rho (phi - discount phi'). */
static void tally(const learner *self, double *visits, double *differences) {
  const amsa_sampler *sampler = &self->sampler;
  int64_t n = self->game.size, table = self->sampler.model->table;
  for (int64_t i = 0; i < sampler->visits; i++) {
    int64_t state = sampler->visited[i], row = amsa_table_at(state, self->sampler.model->actions);
    for (int a = 0; a < self->sampler.model->actions; a++, row += AMSA_LANES) {
      if (sampler->weight[row] == 0) continue;
      visits[state] += sampler->weight[row];
      double weight = sampler->weight[row] * self->game.target[row] / self->game.behavior[row];
      for (int64_t k = 0; k < n; k++)
        differences[state * n + k] +=
            weight * (self->game.features[state * n + k] -
                      self->game.base.discount * self->unit[k] * sampler->mean[k * table + row]);
    }
  }
}

/* Writes each state's frequency, and the mean of rho phi (phi - discount phi')'. Returns the
 * samples taken. A hundredth of the weight is spread evenly, so that every state counts. */
static double run_agents(learner *self, double *differences, double *frequency, double *mean) {
  int64_t n = self->game.size, states = self->sampler.model->space.states;
  int64_t agents = self->sampler.sampling.agents;
  int64_t steps = LEAST_SAMPLES / agents > LEAST_STEPS ? LEAST_SAMPLES / agents : LEAST_STEPS;
  memset(frequency, 0, (size_t)states * sizeof *frequency);
  /* Steps that no iteration reaches, for random numbers of their own. */
  for (int64_t step = 0; step < steps; step++) {
    move_agents(self, INT64_MAX - step);
    tally(self, frequency, differences);
  }
  double samples = (double)steps * (double)agents;
  memset(mean, 0, (size_t)(n * n) * sizeof *mean);
  for (int64_t state = 0; state < states; state++) {
    const double *phi = self->game.features + state * n;
    frequency[state] = 0.99 * frequency[state] / samples + 0.01 / (double)states;
    for (int64_t i = 0; i < n; i++)
      for (int64_t j = 0; phi[i] != 0 && j < n; j++)
        mean[i * n + j] += phi[i] / samples * differences[state * n + j];
  }
  return samples;
}

/* K = the largest rho |x|^2. */
static double largest_sample(const learner *self, const double *whitening) {
  int64_t n = self->game.size;
  double largest = 0;
  for (int64_t state = 0; state < self->sampler.model->space.states; state++) {
    double length = 0;
    for (int64_t k = 0; k < n; k++) {
      double x = amsa_dot(n, whitening + k * n, self->game.features + state * n);
      length += x * x;
    }
    int64_t row = amsa_table_at(state, self->sampler.model->actions);
    for (int a = 0; a < self->sampler.model->actions; a++, row += AMSA_LANES)
      if (self->game.behavior[row] > 0)
        largest = fmax(largest, length * self->game.target[row] / self->game.behavior[row]);
  }
  return largest;
}

/* Sets G, H and the rate from W and the pilot's mean, and destroys both. */
static void precondition(learner *self, double *whitening, double *mean, double *work) {
  int64_t n = self->game.size;
  amsa_matrix_times_transpose(n, whitening, mean, work); /* W M' */
  amsa_matrix_times_transpose(n, work, whitening, mean); /* A' */
  amsa_matrix_times_transpose(n, mean, mean, work);      /* A'A */
  double *squares = work, *vectors = mean, *root = self->correction;
  amsa_symmetric_eigen(n, squares, vectors);

  self->rate = 1;
  for (int64_t i = 0; i < n; i++) {
    double singular = fmax(sqrt(fmax(0, squares[i * n + i])), (1 - self->game.base.discount) / 10);
    double largest = fmax(singular, 1);
    /* A direction that whitening dropped is never rotated, and has no rate. */
    if (amsa_dot(n, whitening + i * n, whitening + i * n) > 0)
      self->rate = fmin(self->rate, singular / largest);
    for (int64_t j = 0; j < n; j++) vectors[i * n + j] /= sqrt(singular * largest);
  }
  amsa_matrix_transpose(n, whitening);
  amsa_matrix_times_transpose(n, whitening, vectors, root);
  amsa_matrix_times_transpose(n, root, root, self->weights);
  amsa_matrix_times_transpose(n, whitening, whitening, self->correction);
}

static int start(amsa_trial *trial, amsa_error *error) {
  learner *self = trial->self;
  const amsa_game_instance *game = trial->model->game;
  int64_t n = self->game.size;
  double *weights = trial->theta[WEIGHTS];
  if (game->calls.weights) game->calls.weights(game->data, weights);
  for (int64_t k = 0; k < n; k++)
    if (!isfinite(weights[k]))
      return amsa_fail(error, AMSA_BAD_INPUT, "game: its starting weight %" PRId64 " is %g", k,
                       weights[k]);
  amsa_sampler_start(&self->sampler, true);

  amsa_arena scratch = {0};
  double *differences = AMSA_NEW(&scratch, double, game->info.states *n);
  double *whitening = AMSA_NEW(&scratch, double, n *n), *mean = AMSA_NEW(&scratch, double, n *n);
  int code = amsa_comm_agree(trial->comm, amsa_arena_check(&scratch, error), error);
  if (!code) {
    trial->samples += run_agents(self, differences, self->game.vector, mean);
    amsa_tdc_covariance(&self->game, self->game.vector, self->game.matrix);
    amsa_symmetric_whiten(n, self->game.matrix, whitening);
    self->largest = largest_sample(self, whitening);
    precondition(self, whitening, mean, self->game.matrix);
  }
  amsa_arena_release(&scratch);
  return code;
}

/* The slowest modes weigh little in the metric, and fade only about when the steps begin to fall.
 */
static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_tdc_score(trial, budget, score);
  score->provisional = !isnan(score->metric[0]) && decay_at(trial->self, trial->iteration) == 1;
}

static int64_t iterations(const amsa_problem *problem) {
  return amsa_tabular_iterations(problem, problem->game->info.features / 4.0, 20000);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double n = info->features, numbers = 3 * n + 4.0 * info->actions + 2 + AMSA_CHAIN_VECTORS;
  return amsa_tabular_bytes(problem, ranks, numbers, info->features) + 6 * n * n * sizeof(double);
}

static int create(amsa_trial *trial, amsa_error *error) {
  static const amsa_operators operators = {.sample = sample, .default_steps = default_steps};
  AMSA_TRY(amsa_tdc_create(trial, sizeof(learner), error));
  learner *self = trial->self;
  int64_t n = self->game.size, entries = trial->model->space.states * n;
  trial->sa->operators = &operators;
  for (int i = WEIGHTS; i <= MOMENTUM; i++)
    amsa_trial_add_level(
        trial, i,
        amsa_array_plain(trial->problem->outline.level[i], AMSA_FLOAT64, NULL, "feature", n));
  amsa_array matrix =
      amsa_array_plain("weights_preconditioner", AMSA_FLOAT64, NULL, "feature_pair", n * n);
  self->weights = amsa_trial_add_state(trial, matrix);
  matrix.name = "correction_preconditioner";
  self->correction = amsa_trial_add_state(trial, matrix);
  amsa_trial_keep(trial, "slowest_rate", AMSA_FLOAT64, &self->rate);
  amsa_trial_keep(trial, "largest_sample", AMSA_FLOAT64, &self->largest);
  self->unit = AMSA_NEW(&trial->arena, double, n);
  self->scaled = AMSA_NEW(&trial->arena, double, entries);
  AMSA_TRY(amsa_tabular_open_sampler(trial, &self->sampler, (int)n, error));
  const double *phi = self->game.features;
  for (int64_t i = 0; i < entries; i++) self->unit[i % n] = fmax(self->unit[i % n], fabs(phi[i]));
  for (int64_t i = 0; i < entries; i++)
    self->scaled[i] = phi[i] == 0 ? 0 : phi[i] / self->unit[i % n];
  return AMSA_OK;
}

const amsa_method amsa_tdc_momentum_method = {.name = "amsa",
                                              .stochastic = true,
                                              .iterations = iterations,
                                              .bytes = bytes,
                                              .create = create,
                                              .start = start,
                                              .score = score};
