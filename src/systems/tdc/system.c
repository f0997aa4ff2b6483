/* The tdc system: its methods, what it reads of a game, and its score. That is the projected
 * Bellman error: with the behaviour's stationary distribution d and each state's expected temporal
 * difference under the target policy, the root of g' C^-1 g, where g = sum_s d(s) delta(s) phi(s)
 * and C = sum_s d(s) phi(s) phi(s)'. */
#include "systems/tdc/tdc.h"

#include <float.h>
#include <inttypes.h>

/* Each is amsa_NAME_method, in a file here. */
#define METHODS(X) X(tdc_momentum)
METHODS(AMSA_DECLARE_METHOD)
static const amsa_method *const methods[] = {METHODS(AMSA_METHOD_ADDRESS) NULL};

enum { MOST_FEATURES = 1024 }; /* the preconditioners are dense */

static const amsa_option options[] = {{0}};

static int describe(amsa_problem *problem, amsa_error *error) {
  static const char *const levels[] = {"weights", "correction", "momentum", NULL};
  static const char *const metrics[] = {"projected_bellman_error", NULL};
  const amsa_game_instance *game = problem->game;
  if (!game->info.features || !game->calls.features || !game->calls.policies)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "system.name: tdc needs a game with features, a target policy and a behaviour "
                     "policy; without them, set system.name=mdp");
  if (game->info.features > MOST_FEATURES)
    return amsa_fail(error, AMSA_BAD_INPUT, "game: it has %d features; tdc takes up to %d",
                     game->info.features, MOST_FEATURES);
  if (game->info.criterion == AMSA_DISCOUNTED && game->info.discount == 1)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.discount: tdc needs one below 1");
  amsa_problem_name(problem, levels, metrics);
  return amsa_tabular_needs_discount(problem, error);
}

static int read_features(amsa_tdc *self, const amsa_game_instance *game, amsa_error *error) {
  for (int64_t state = 0; state < game->info.states; state++) {
    double *phi = self->features + state * self->size;
    game->calls.features(game->data, state, phi);
    for (int64_t k = 0; k < self->size; k++)
      if (!(fabs(phi[k]) < 1e100))
        return amsa_fail(error, AMSA_BAD_INPUT,
                         "game: state %" PRId64 ": feature %" PRId64 " is %g", state, k, phi[k]);
  }
  return AMSA_OK;
}

static int read_policies(amsa_tdc *self, const amsa_model *model, amsa_error *error) {
  double *target = self->table, *behavior = self->table + model->actions;
  for (int64_t state = 0; state < model->space.states; state++) {
    for (int a = 0; a < model->actions; a++) target[a] = behavior[a] = 0;
    model->game->calls.policies(model->game->data, state, target, behavior);
    int64_t row = amsa_table_at(state, model->actions);
    for (int a = 0; a < model->actions; a++, row += AMSA_LANES) {
      if (target[a] > 0 && behavior[a] == 0)
        return amsa_fail(error, AMSA_BAD_INPUT,
                         "game: state %" PRId64 ", action %d: the target policy takes it, but the "
                         "behaviour policy never does",
                         state, a);
      self->target[row] = target[a], self->behavior[row] = behavior[a];
    }
  }
  if (amsa_policy_check(model, self->target, error))
    return amsa_error_place(error, "game: the target policy");
  if (amsa_policy_check(model, self->behavior, error))
    return amsa_error_place(error, "game: the behaviour policy");
  return AMSA_OK;
}

static int read_game(amsa_trial *trial, amsa_tdc *self, amsa_error *error) {
  amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  int64_t n = self->size = model->info->features;
  self->weights =
      amsa_trial_add_solution(trial, amsa_array_plain("weights", AMSA_FLOAT64, NULL, "feature", n));
  self->features = AMSA_NEW(arena, double, model->space.states *n);
  self->target = AMSA_NEW(arena, double, model->table);
  self->behavior = AMSA_NEW(arena, double, model->table);
  self->stationary = AMSA_NEW(arena, double, model->space.nodes);
  self->whitening = AMSA_NEW(arena, double, n *n);
  self->list = AMSA_NEW(arena, double, 2 * n);
  self->vector = AMSA_NEW(arena, double, model->space.nodes);
  self->table = AMSA_NEW(arena, double, model->table);
  self->matrix = AMSA_NEW(arena, double, n *n);
  AMSA_TRY(amsa_arena_check(arena, error));
  AMSA_TRY(read_features(self, model->game, error));
  AMSA_TRY(read_policies(self, model, error));
  return model->simulator ? AMSA_OK : amsa_chain_open(&self->chain, model, arena, error);
}

int amsa_tdc_create(amsa_trial *trial, size_t size, amsa_error *error) {
  AMSA_TRY(amsa_tabular_create(trial, size, error));
  return amsa_comm_agree(trial->comm, read_game(trial, trial->self, error), error);
}

/* ---- Scoring ---- */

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

/* The limit from the uniform distribution, where the agents start. */
static bool find_stationary(amsa_tdc *self, amsa_budget *budget) {
  if (self->has_stationary) return true;
  int64_t states = self->base.model->space.states;
  double *density = self->stationary;
  for (int64_t s = 0; s < states; s++) density[s] = 1 / (double)states;
  amsa_chain_set(&self->chain, self->behavior, budget);
  if (!amsa_chain_limit(&self->chain, AMSA_DENSITIES, density)) return false;
  /* What is left in transient states would count in full once the features are whitened. */
  for (int64_t s = 0; s < states; s++) density[s] *= density[s] > 1e-11 / (double)states;
  amsa_tdc_covariance(self, density, self->matrix);
  amsa_symmetric_whiten(self->size, self->matrix, self->whitening);
  self->has_stationary = true;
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

void amsa_tdc_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_tdc *self = trial->self;
  memcpy(self->weights, amsa_trial_point(trial, 0), (size_t)self->size * sizeof(double));
  if (!amsa_tabular_can_score(trial, budget, score)) return;
  if (!find_stationary(self, budget)) {
    score->missing = "the behaviour policy's stationary distribution was not found in time";
    return;
  }
  score->metric[0] = projected_error(self, self->weights, 0);
  for (int64_t s = 0; s < trial->model->space.states; s++)
    score->rounding += 4 * DBL_EPSILON * self->stationary[s] * fabs(self->vector[s]);
}

/* The error of no weights at all once the rewards have the mean 0, which neither a constant in the
 * rewards nor a poor start inflates. Where the features see no more than that constant, it is the
 * error of no weights as it is, or else that of the game's own start. */
static double yardstick(amsa_trial *trial, amsa_budget *budget) {
  amsa_tdc *self = trial->self;
  const amsa_game_instance *game = trial->model->game;
  amsa_model_freeze(trial->model, &(amsa_crowd){0}, NULL);
  if (!find_stationary(self, budget)) return NAN;
  memset(self->weights, 0, (size_t)self->size * sizeof(double));
  double plain = projected_error(self, self->weights, 0);
  double centred = projected_error(self, self->weights, mean_reward(self));
  if (centred > 1e-9 * plain) return centred;
  if (plain > 0 || !game->calls.weights) return plain;
  game->calls.weights(game->data, self->weights);
  return projected_error(self, self->weights, 0);
}

const amsa_system_type amsa_tdc_system = {
    .name = "tdc",
    .summary = "Off-policy evaluation with linear features, by TDC with momentum",
    .options = options,
    .game_kinds = 1U << AMSA_MDP,
    .needs_agents = true,
    .describe = describe,
    .methods = methods,
    .yardstick = yardstick};
