/* The tdc system's checks, memory and start. */
#include "systems/tdc/tdc.h"

#include "model/policy.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_FEATURES = 1024 }; /* the preconditioners are dense */

static const amsa_option options[] = {{0}};
static const char *const level_names[] = {"weights", "correction", "momentum", NULL};

static int describe(amsa_problem *problem, amsa_error *error) {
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
  return amsa_tabular_describe(problem, level_names, metrics, error);
}

static int64_t iterations(const amsa_problem *problem) {
  return amsa_tabular_iterations(problem, problem->game->info.features / 4.0, 20000);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double n = info->features, entries = 3 * n + 4.0 * info->actions + 2 + AMSA_CHAIN_VECTORS;
  return (entries * amsa_tabular_states(problem, ranks) + 6 * n * n) * sizeof(double) +
         problem->sampling.type->bytes(&problem->sampling, problem->game, info->features, ranks);
}

/* ---- Reading the game ---- */

static int read_features(amsa_tdc *self, const amsa_model *model, amsa_error *error) {
  const amsa_game_instance *game = model->game;
  int64_t n = self->size, states = game->info.states;
  for (int64_t state = 0; state < states; state++) {
    double *phi = self->features + state * n;
    game->calls.features(game->data, state, phi);
    for (int64_t k = 0; k < n; k++) {
      if (!(fabs(phi[k]) < 1e100))
        return amsa_fail(error, AMSA_BAD_INPUT,
                         "game: state %" PRId64 ": feature %" PRId64 " is %g", state, k, phi[k]);
      self->unit[k] = fmax(self->unit[k], fabs(phi[k]));
    }
  }
  for (int64_t i = 0; i < states * n; i++)
    self->scaled[i] = self->features[i] == 0 ? 0 : self->features[i] / self->unit[i % n];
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

/* ---- A trial ---- */

static int start(amsa_trial *trial, amsa_error *error) {
  amsa_tdc *self = trial->self;
  const amsa_game_instance *game = self->base.model->game;
  double *weights = trial->theta[AMSA_TDC_WEIGHTS];
  if (game->calls.weights) game->calls.weights(game->data, weights);
  for (int64_t k = 0; k < self->size; k++)
    if (!isfinite(weights[k]))
      return amsa_fail(error, AMSA_BAD_INPUT, "game: its starting weight %" PRId64 " is %g", k,
                       weights[k]);
  amsa_sampler_start(&self->base.sampler, true);
  return amsa_tdc_pilot(trial, error);
}

static double *save_matrix(amsa_trial *trial, const char *name, int64_t n) {
  double *matrix = AMSA_NEW(&trial->arena, double, n *n);
  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_plain(name, AMSA_FLOAT64, matrix, "feature_pair", n * n));
  return matrix;
}

static void allocate(amsa_trial *trial, amsa_tdc *self) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  int64_t n = self->size;
  for (int i = 0; i < trial->problem->outline.levels; i++)
    amsa_trial_add_level(trial, i,
                         amsa_array_plain(level_names[i], AMSA_FLOAT64, NULL, "feature", n));
  self->weights = amsa_trial_add_solution(trial, trial->sa->level[AMSA_TDC_WEIGHTS].part[0]);
  self->features = AMSA_NEW(arena, double, model->space.states *n);
  self->scaled = AMSA_NEW(arena, double, model->space.states *n);
  self->unit = AMSA_NEW(arena, double, n);
  self->target = AMSA_NEW(arena, double, model->table);
  self->behavior = AMSA_NEW(arena, double, model->table);
  self->stationary = AMSA_NEW(arena, double, model->space.nodes);
  self->whitening = AMSA_NEW(arena, double, n *n);
  self->list = AMSA_NEW(arena, double, 2 * n);
  self->vector = AMSA_NEW(arena, double, model->space.nodes);
  self->table = AMSA_NEW(arena, double, model->table);
  self->matrix = AMSA_NEW(arena, double, 3 * n * n);

  amsa_tdc_scaling *scaling = &self->scaling;
  scaling->weights = save_matrix(trial, "weights_preconditioner", n);
  scaling->correction = save_matrix(trial, "correction_preconditioner", n);
  amsa_arrays_add(&trial->state, arena,
                  amsa_array_plain("slowest_rate", AMSA_FLOAT64, &scaling->rate, NULL, 1));
  amsa_arrays_add(&trial->state, arena,
                  amsa_array_plain("largest_sample", AMSA_FLOAT64, &scaling->largest, NULL, 1));
}

static int build(amsa_trial *trial, amsa_error *error) {
  amsa_tdc *self = trial->self = AMSA_NEW(&trial->arena, amsa_tdc, 1);
  AMSA_TRY(amsa_arena_check(&trial->arena, error));
  self->size = trial->model->info->features;
  allocate(trial, self);
  AMSA_TRY(amsa_arena_check(&trial->arena, error));
  AMSA_TRY(read_features(self, trial->model, error));
  AMSA_TRY(read_policies(self, trial->model, error));
  if (trial->model->simulator) return AMSA_OK;
  return amsa_chain_open(&self->chain, trial->model, &trial->arena, error);
}

static int create(amsa_trial *trial, amsa_error *error) {
  return amsa_tabular_connect(trial, build(trial, error), &amsa_tdc_operators,
                              trial->model->info->features, error);
}

static const amsa_method learner = {.name = "amsa",
                                    .stochastic = true,
                                    .iterations = iterations,
                                    .bytes = bytes,
                                    .create = create,
                                    .start = start,
                                    .score = amsa_tdc_score};
static const amsa_method *const methods[] = {&learner, NULL};

const amsa_system_type amsa_tdc_system = {
    .name = "tdc",
    .summary = "Off-policy evaluation with linear features, by TDC with momentum",
    .options = options,
    .game_kinds = 1U << AMSA_MDP,
    .needs_agents = true,
    .describe = describe,
    .methods = methods,
    .yardstick = amsa_tdc_yardstick};
