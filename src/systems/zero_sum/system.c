/* The zero_sum system's settings, memory, start and solution. */
#include "systems/zero_sum/zero_sum.h"

#include "model/policy.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
  double entropy;
} settings;

static const amsa_option options[] = {{"entropy", AMSA_REAL, offsetof(settings, entropy), NULL,
                                       "[0,1e50]",
                                       "Weight of both players' entropy, in the units of the "
                                       "rewards; by default none, for a Nash equilibrium"},
                                      {0}};

static const char *const level_names[] = {"policy1", "policy2", "value", NULL};

/* NaN if none is given. */
static double entropy_of(const amsa_problem *problem) {
  return ((const settings *)problem->options)->entropy;
}

/* A state's matrix game takes time of the third order in the actions. */
static bool plans(const amsa_problem *problem) {
  const amsa_game_info *info = &problem->game->info;
  return amsa_tabular_may_plan(problem) && info->actions + info->actions2 <= 2000;
}

static bool anneals(const amsa_problem *problem) {
  return !plans(problem) && !(entropy_of(problem) > 0);
}

static int describe(amsa_problem *problem, amsa_error *error) {
  static const char *const metrics[2][3] = {{"duality_gap", "exploitability"},
                                            {"exploitability", "duality_gap"}};
  const amsa_game_instance *game = problem->game;
  AMSA_TRY(
      amsa_tabular_describe(problem, level_names, metrics[!!isnan(entropy_of(problem))], error));
  if (game->info.discount == 1 && entropy_of(problem) > 0)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "system.entropy: it needs a discount below 1; leave it out for the Nash "
                     "equilibrium");
  if (game->info.discount == 1 && !game->calls.transition)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.discount: at 1 play must end, which a simulator cannot show; set a "
                     "discount below 1");
  return AMSA_OK;
}

static int64_t iterations(const amsa_problem *problem) {
  if (plans(problem)) return entropy_of(problem) > 0 ? 10000 : 1000;
  return amsa_tabular_iterations(problem, 8, 20000);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double actions = info->actions + info->actions2, tables = anneals(problem) ? 4 : 2;
  double entries = tables * amsa_game_width(info) + 12 * actions + 16 + AMSA_CHAIN_VECTORS;
  double stage = plans(problem) ? actions * actions + amsa_game_width(info) : 0;
  return (entries * amsa_tabular_states(problem, ranks) + stage) * sizeof(double) +
         amsa_sampler_bytes(&problem->sampling, problem->game, 1, ranks);
}

/* ---- A trial ---- */

/* A player may take an action if it is part of some legal pair. */
static void bar_actions(const amsa_model *model, amsa_player *player) {
  int columns = player[1].view.actions;
  for (int64_t node = 0; node < model->space.local_states; node++) {
    double *barred[2];
    for (int i = 0; i < 2; i++) {
      barred[i] = player[i].view.barred + amsa_table_at(node, player[i].view.actions);
      for (int a = 0; a < player[i].view.actions; a++) barred[i][a * AMSA_LANES] = -INFINITY;
    }
    for (int pair = 0; pair < model->actions; pair++)
      if (amsa_model_legal(model, node, pair))
        barred[0][pair / columns * AMSA_LANES] = barred[1][pair % columns * AMSA_LANES] = 0;
  }
}

static int check_pairs(const amsa_model *model, const amsa_player *player, amsa_error *error) {
  int columns = player[1].view.actions;
  for (int64_t node = 0; model->barred && node < model->space.local_states; node++)
    for (int pair = 0; pair < model->actions; pair++)
      if (!amsa_model_legal(model, node, pair) &&
          amsa_model_legal(&player[0].view, node, pair / columns) &&
          amsa_model_legal(&player[1].view, node, pair % columns))
        return amsa_fail(error, AMSA_BAD_INPUT,
                         "game: state %" PRId64 ": actions %d and %d are each legal, but not "
                         "together; one player's legal actions cannot depend on the other's",
                         model->space.first_state + node, pair / columns, pair % columns);
  return AMSA_OK;
}

/* With an entropy, V starts where the middle reward would put it, so that adding a constant changes
 * nothing. */
static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_zero_sum *self = trial->self;
  const amsa_space *space = &self->base.model->space;
  double middle = self->base.rewards.least / 2 + self->base.rewards.most / 2;
  double *value = trial->engine.level[AMSA_ZERO_SUM_VALUE].theta;
  for (int64_t node = 0; node < space->local_states; node++)
    value[node] = self->entropy > 0 ? middle / (1 - self->base.discount) : 0;
  self->spread = fmax(self->base.rewards.most - self->base.rewards.least, self->entropy);
  if (self->spread == 0) self->spread = 1;
  amsa_sampler_start(&self->base.sampler, true);
  return AMSA_OK;
}

static int check_policies(amsa_zero_sum *self, amsa_error *error) {
  for (int i = 0; i < 2; i++)
    if (amsa_policy_check(&self->player[i].view, self->player[i].solution, error))
      return amsa_error_place(error, "%s", level_names[i]);
  return AMSA_OK;
}

static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  amsa_zero_sum *self = trial->self;
  AMSA_TRY(check_policies(self, error));
  for (int i = 0; i < 2; i++)
    amsa_policy_logits(&self->player[i].view, self->player[i].solution,
                       trial->engine.level[i].theta);
  return AMSA_OK;
}

static void measure(amsa_trial *trial, amsa_budget *budget, amsa_score *result) {
  const amsa_zero_sum *self = trial->self;
  if (self->entropy > 0)
    amsa_zero_sum_measure_regularized(trial, budget, result);
  else
    amsa_zero_sum_measure_nash(trial, budget, result);
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *result) {
  amsa_zero_sum *self = trial->self;
  const amsa_level *level = trial->engine.level;
  for (int i = 0; i < 2; i++)
    amsa_policy_softmax(&self->player[i].view, level[i].point, self->player[i].solution);
  size_t size = (size_t)self->base.model->space.nodes * sizeof(double);
  memcpy(self->value, level[AMSA_ZERO_SUM_VALUE].point, size);
  if (anneals(trial->problem))
    amsa_zero_sum_estimate(self, &trial->engine, self->value);
  else if (self->entropy == 0)
    for (int64_t node = 0; node < trial->model->space.local_states; node++)
      self->value[node] += amsa_zero_sum_lost_value(self);
  memcpy(self->regularized_value, self->value, size);
  measure(trial, budget, result);
  result->provisional = plans(trial->problem) && !self->settled;
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *result, amsa_error *error) {
  amsa_zero_sum *self = trial->self;
  AMSA_TRY(check_policies(self, error));
  /* There is no learner whose estimates could stand in. */
  for (int64_t node = 0; node < self->base.model->space.local_states; node++)
    self->value[node] = self->regularized_value[node] = NAN;
  measure(trial, budget, result);
  return AMSA_OK;
}

static void open_player(amsa_trial *trial, amsa_player *player, int index) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  amsa_model *view = &player->view;
  *view =
      (amsa_model){.game = model->game, .info = model->info, .space = model->space, .layers = 1};
  view->actions = index == 0 ? model->info->actions : model->info->actions2;
  view->table = model->space.nodes * view->actions;
  if (model->barred) view->barred = AMSA_NEW(arena, double, view->table);
  player->policy = AMSA_NEW(arena, double, view->table);
  player->log_policy = AMSA_NEW(arena, double, view->table);
  player->exploring = AMSA_NEW(arena, double, view->table);
  player->uniform = AMSA_NEW(arena, double, view->table);
  player->own = AMSA_NEW(arena, double, view->table);
  player->response = AMSA_NEW(arena, double, view->table);
  player->entropy = AMSA_NEW(arena, double, model->space.nodes);
  amsa_array shape = amsa_array_widen(amsa_array_tiled(level_names[index], NULL, &model->space, 0),
                                      index == 0 ? "action1" : "action2", view->actions);
  amsa_tabular_level(trial, index, shape, view->table);
  player->solution = amsa_tabular_solution(trial, shape, view->table);
}

static void open_critic(amsa_trial *trial, amsa_critic *critic) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  critic->difference = AMSA_NEW(arena, double, model->table);
  critic->weight = AMSA_NEW(arena, double, model->table);
  critic->unit = AMSA_NEW(arena, double, model->space.nodes);
  amsa_arrays_add(&trial->state, arena, amsa_model_tables(model, "critic", critic->difference));
  amsa_arrays_add(&trial->state, arena, amsa_model_tables(model, "critic_weight", critic->weight));
  amsa_arrays_add(&trial->state, arena, amsa_model_vectors(model, "payoff_unit", critic->unit));
}

static void allocate(amsa_trial *trial, amsa_zero_sum *self) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  int64_t nodes = model->space.nodes;
  for (int i = 0; i < 2; i++) open_player(trial, &self->player[i], i);
  amsa_array vector = amsa_model_vectors(model, "value", NULL);
  amsa_tabular_level(trial, AMSA_ZERO_SUM_VALUE, vector, nodes);
  self->value = amsa_tabular_solution(trial, vector, nodes);
  vector.name = "regularized_value";
  self->regularized_value = amsa_tabular_solution(trial, vector, nodes);
  double **work[] = {&self->iterate,    &self->change,   &self->noise,
                     &self->correction, &self->bound[0], &self->bound[1]};
  for (size_t i = 0; i < sizeof work / sizeof *work; i++) *work[i] = AMSA_NEW(arena, double, nodes);
  self->joint = AMSA_NEW(arena, double, model->table);
  self->tile = AMSA_NEW(arena, double, 2 * (int64_t)model->actions * AMSA_LANES);
  amsa_arrays_add(&trial->state, arena,
                  amsa_array_plain("payoff_spread", AMSA_FLOAT64, &self->spread, NULL, 1));
  if (trial->calls->iterate) {
    amsa_stage_allocate(&self->stage, model->info->actions, model->info->actions2, arena);
    amsa_arrays_add(&trial->state, arena,
                    amsa_array_plain("settled", AMSA_INT64, &self->settled, NULL, 1));
  } else {
    self->stage.payoff = AMSA_NEW(arena, double, model->actions);
  }
  if (anneals(trial->problem)) open_critic(trial, &self->critic);
  if (trial->sampling.kind != AMSA_AGENTS) return;
  self->visits = AMSA_NEW(arena, double, nodes);
  amsa_arrays_add(&trial->state, arena, amsa_model_vectors(model, "visits", self->visits));
}

static int build(amsa_trial *trial, amsa_error *error) {
  amsa_zero_sum *self = trial->self = AMSA_NEW(&trial->arena, amsa_zero_sum, 1);
  AMSA_TRY(amsa_arena_check(&trial->arena, error));
  self->entropy = fmax(entropy_of(trial->problem), 0);
  allocate(trial, self);
  AMSA_TRY(amsa_arena_check(&trial->arena, error));
  if (trial->model->barred) bar_actions(trial->model, self->player);
  for (int i = 0; i < 2; i++) amsa_policy_uniform(&self->player[i].view, self->player[i].uniform);
  return check_pairs(trial->model, self->player, error);
}

static bool plan(amsa_trial *trial) {
  const amsa_zero_sum *self = trial->self;
  return self->entropy > 0 ? amsa_zero_sum_shapley(trial) : amsa_zero_sum_nash(trial);
}

static int open_trial(amsa_trial *trial, amsa_error *error) {
  static const amsa_trial_calls learning = {.start = start,
                                            .adopt_policy = adopt_policy,
                                            .score = score,
                                            .evaluate = evaluate,
                                            .yardstick = amsa_zero_sum_yardstick};
  static const amsa_trial_calls planning = {.start = start,
                                            .adopt_policy = adopt_policy,
                                            .score = score,
                                            .evaluate = evaluate,
                                            .yardstick = amsa_zero_sum_yardstick,
                                            .iterate = plan};
  static const amsa_operators regularized = {amsa_zero_sum_sample, NULL, amsa_zero_sum_steps,
                                             amsa_zero_sum_observe};
  const amsa_problem *problem = trial->problem;
  trial->calls = plans(problem) ? &planning : &learning;
  if (plans(problem))
    trial->method = entropy_of(problem) > 0 ? "shapley_iteration" : "policy_iteration";
  AMSA_TRY(amsa_tabular_connect(trial, build(trial, error),
                                anneals(problem) ? &amsa_zero_sum_annealing : &regularized, 1,
                                error));
  amsa_zero_sum *self = trial->self;
  int code = amsa_zero_sum_survey(trial, error);
  if (code || trial->model->simulator) return code;
  return amsa_chain_open(&self->chain, trial->model, &trial->arena, error);
}

const amsa_system_kind amsa_zero_sum_system = {
    .name = "zero_sum",
    .summary = "Nash and entropy-regularised equilibria of two-player zero-sum Markov games",
    .options = options,
    .options_size = sizeof(settings),
    .game_kinds = 1U << AMSA_ZERO_SUM,
    .samplers = AMSA_ALL_SAMPLERS,
    .describe = describe,
    .iterations = iterations,
    .bytes = bytes,
    .open = open_trial};
