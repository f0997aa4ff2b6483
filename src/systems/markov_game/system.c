/* The zero_sum system's settings, memory, start and solution. */
#include "systems/markov_game/zero_sum.h"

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

static bool plans(const amsa_problem *problem) { return !problem->method->stochastic; }

static bool anneals(const amsa_problem *problem) {
  return !plans(problem) && !(entropy_of(problem) > 0);
}

static int check_stationary(const amsa_problem *problem, amsa_error *error) {
  if (!problem->game->info.horizon) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "game.horizon: a finite zero-sum game is solved by backward induction, which "
                   "needs sampler.name=exact, method=auto, at most 2000 actions, and no "
                   "system.entropy or steps");
}

/* A state's matrix game takes time of the third order in the actions. */
static int check_planner(const amsa_problem *problem, bool finite, bool entropy,
                         amsa_error *error) {
  const amsa_game_info *info = &problem->game->info;
  AMSA_TRY(amsa_tabular_needs_exact(problem, error));
  if (info->actions + info->actions2 <= 2000 && finite == (info->horizon > 0) &&
      entropy == (entropy_of(problem) > 0))
    return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "method: this one needs at most 2000 actions, %s horizon and %s system.entropy",
                   finite ? "a" : "no", entropy ? "a" : "no");
}

static int check_newton(const amsa_problem *problem, amsa_error *error) {
  return check_planner(problem, false, false, error);
}

static int check_shapley(const amsa_problem *problem, amsa_error *error) {
  return check_planner(problem, false, true, error);
}

static int check_induction(const amsa_problem *problem, amsa_error *error) {
  return check_planner(problem, true, false, error);
}

static int describe(amsa_problem *problem, amsa_error *error) {
  static const char *const nash[] = {"exploitability", "duality_gap", NULL};
  static const char *const regularized[] = {"duality_gap", "exploitability", NULL};
  const amsa_game_instance *game = problem->game;
  amsa_problem_name(problem, level_names, isnan(entropy_of(problem)) ? nash : regularized);
  if (game->info.criterion == AMSA_AVERAGE)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.criterion: the system zero_sum does not solve for the average reward; "
                     "set game.criterion=discounted");
  if (game->info.horizon) return AMSA_OK;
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
  if (plans(problem)) return entropy_of(problem) > 0 ? 10000 : 200;
  return amsa_tabular_iterations(problem, 8, 20000);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double actions = info->actions + info->actions2, tables = anneals(problem) ? 4 : 2;
  double entries = tables * amsa_game_width(info) + 12 * actions + 16 + AMSA_CHAIN_VECTORS;
  if (info->horizon) entries += (double)info->horizon * (2 * actions + 3);
  double stage = plans(problem) ? actions * actions + amsa_game_width(info) : 0;
  return (entries * amsa_tabular_states(problem, ranks) + stage) * sizeof(double) +
         problem->sampling.type->bytes(&problem->sampling, problem->game, 1, ranks);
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
  double *value = trial->theta[AMSA_ZERO_SUM_VALUE];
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
    amsa_policy_logits(&self->player[i].view, self->player[i].solution, trial->theta[i]);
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
  for (int i = 0; i < 2; i++)
    amsa_policy_softmax_all(&self->player[i].view, amsa_trial_point(trial, i),
                            self->player[i].solution);
  size_t size = (size_t)(trial->model->layers * trial->model->space.nodes) * sizeof(double);
  memcpy(self->value, amsa_trial_point(trial, AMSA_ZERO_SUM_VALUE), size);
  if (anneals(trial->problem))
    amsa_zero_sum_estimate(self, trial->sa, self->value);
  else if (self->entropy == 0)
    amsa_zero_sum_restore_offset(self, self->value);
  memcpy(self->regularized_value, self->value, size);
  measure(trial, budget, result);
  result->provisional = plans(trial->problem) && !self->settled;
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *result, amsa_error *error) {
  amsa_zero_sum *self = trial->self;
  AMSA_TRY(check_policies(self, error));
  /* There is no learner whose estimates could stand in. */
  for (int64_t node = 0; node < (trial->model->layers * trial->model->space.nodes); node++)
    self->value[node] = self->regularized_value[node] = NAN;
  measure(trial, budget, result);
  return AMSA_OK;
}

static void open_player(amsa_trial *trial, amsa_player *player, int index) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  amsa_model *view = &player->view;
  *view = (amsa_model){
      .game = model->game, .info = model->info, .space = model->space, .layers = model->layers};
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
  amsa_array shape = amsa_array_widen(
      amsa_array_tiled(level_names[index], NULL, &model->space, model->info->horizon),
      index == 0 ? "action1" : "action2", view->actions);
  amsa_trial_add_level(trial, index, shape);
  player->solution = amsa_trial_add_solution(trial, shape);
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
  amsa_trial_add_level(trial, AMSA_ZERO_SUM_VALUE, vector);
  self->value = amsa_trial_add_solution(trial, vector);
  vector.name = "regularized_value";
  self->regularized_value = amsa_trial_add_solution(trial, vector);
  double **work[] = {&self->iterate,    &self->change,  &self->size,
                     &self->correction, &self->gain[0], &self->gain[1]};
  for (size_t i = 0; i < sizeof work / sizeof *work; i++) *work[i] = AMSA_NEW(arena, double, nodes);
  self->joint = AMSA_NEW(arena, double, model->table);
  self->tile = AMSA_NEW(arena, double, 2 * (int64_t)model->actions * AMSA_LANES);
  amsa_arrays_add(&trial->state, arena,
                  amsa_array_plain("payoff_spread", AMSA_FLOAT64, &self->spread, NULL, 1));
  if (!trial->sa) {
    amsa_stage_allocate(&self->stage, model->info->actions, model->info->actions2, arena);
    amsa_arrays_add(&trial->state, arena,
                    amsa_array_plain("settled", AMSA_INT64, &self->settled, NULL, 1));
  } else {
    self->stage.payoff = AMSA_NEW(arena, double, model->actions);
  }
  if (anneals(trial->problem)) open_critic(trial, &self->critic);
  if (!trial->sampling.type->has_agents) return;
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
  if (self->settled) return true;
  if (trial->model->info->horizon) return amsa_zero_sum_backward_induction(trial);
  return self->entropy > 0 ? amsa_zero_sum_shapley(trial) : amsa_zero_sum_nash(trial);
}

static int create(amsa_trial *trial, amsa_error *error) {
  static const amsa_operators regularized = {amsa_zero_sum_sample, NULL, amsa_zero_sum_steps,
                                             amsa_zero_sum_observe};
  const amsa_problem *problem = trial->problem;
  AMSA_TRY(amsa_tabular_connect(trial, build(trial, error),
                                anneals(problem) ? &amsa_zero_sum_annealing : &regularized, 1,
                                error));
  amsa_zero_sum *self = trial->self;
  int code = amsa_zero_sum_survey(trial, error);
  if (code || trial->model->simulator || trial->model->info->horizon) return code;
  return amsa_chain_open(&self->chain, trial->model, &trial->arena, error);
}

#define COMMON                                                                      \
  .takes_levels = true, .iterations = iterations, .bytes = bytes, .create = create, \
  .start = start, .adopt_policy = adopt_policy, .score = score
static const amsa_method newton = {
    .name = "damped_newton", .check = check_newton, .iterate = plan, COMMON};
static const amsa_method shapley = {
    .name = "shapley_iteration", .check = check_shapley, .iterate = plan, COMMON};
static const amsa_method induction = {
    .name = "backward_induction", .check = check_induction, .iterate = plan, COMMON};
static const amsa_method learner = {
    .name = "amsa", .stochastic = true, .check = check_stationary, COMMON};
static const amsa_method *const methods[] = {&newton, &shapley, &induction, &learner, NULL};

const amsa_system_type amsa_zero_sum_system = {
    .name = "zero_sum",
    .summary = "Nash and entropy-regularised equilibria of two-player zero-sum Markov games",
    .options = options,
    .options_size = sizeof(settings),
    .game_kinds = 1U << AMSA_ZERO_SUM,
    .describe = describe,
    .episodes = true,
    .methods = methods,
    .evaluate = evaluate,
    .yardstick = amsa_zero_sum_yardstick};
