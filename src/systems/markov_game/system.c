/* The zero_sum system: its options and methods, its players, and what every trial holds. */
#include "model/players.h"
#include "systems/markov_game/zero_sum.h"

/* Each is amsa_NAME_method, in a file here. */
#define METHODS(X) \
  X(damped_newton) \
  X(shapley_iteration) X(backward_induction) X(tallied_game) X(annealing) X(regularized)
METHODS(AMSA_DECLARE_METHOD)
static const amsa_method *const methods[] = {METHODS(AMSA_METHOD_ADDRESS) NULL};

enum { MOST_ACTIONS = 2000 }; /* a matrix game takes time of the third order in them */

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

bool amsa_zero_sum_has_entropy(const amsa_problem *problem) { return entropy_of(problem) > 0; }

static int describe(amsa_problem *problem, amsa_error *error) {
  static const char *const nash[] = {"exploitability", "duality_gap", NULL};
  static const char *const regularized[] = {"duality_gap", "exploitability", NULL};
  const amsa_game_instance *game = problem->game;
  amsa_problem_name(problem, level_names, isnan(entropy_of(problem)) ? nash : regularized);
  amsa_name_interval(problem);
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

/* ---- The players ---- */

static void open_player(amsa_trial *trial, amsa_player *player, int index) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  amsa_model *view = &player->view;
  *view = amsa_player_view(model, index, arena);
  player->rows = (int64_t)view->actions * AMSA_LANES;
  player->own = AMSA_NEW(arena, double, view->table);
  player->response = AMSA_NEW(arena, double, view->layers * view->table);
  player->entropy = AMSA_NEW(arena, double, model->space.nodes);
  amsa_array shape = amsa_array_widen(
      amsa_array_tiled(level_names[index], NULL, &model->space, model->info->horizon),
      index == 0 ? "action1" : "action2", view->actions);
  amsa_trial_add_level(trial, index, shape);
  player->solution = amsa_trial_add_solution(trial, shape);
}

static int check_policies(amsa_zero_sum *self, amsa_error *error) {
  for (int i = 0; i < 2; i++)
    if (amsa_policy_check(&self->player[i].view, self->player[i].solution, error))
      return amsa_error_place(error, "%s", level_names[i]);
  return AMSA_OK;
}

int amsa_zero_sum_adopt_policy(amsa_trial *trial, amsa_error *error) {
  amsa_zero_sum *self = trial->self;
  AMSA_TRY(check_policies(self, error));
  for (int i = 0; i < 2; i++)
    amsa_policy_logits(&self->player[i].view, self->player[i].solution, trial->theta[i]);
  return AMSA_OK;
}

/* ---- A trial ---- */

double amsa_zero_sum_numbers(const amsa_game_info *info) {
  double actions = info->player_actions[0] + info->player_actions[1];
  return 2.0 * amsa_game_width(info) + 5 * actions + 16 + AMSA_CHAIN_VECTORS +
         (double)info->horizon * (3 * actions + 3);
}

int amsa_zero_sum_create(amsa_trial *trial, size_t size, amsa_error *error) {
  AMSA_TRY(amsa_tabular_create(trial, size, error));
  amsa_zero_sum *self = trial->self;
  amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  self->entropy = fmax(entropy_of(trial->problem), 0);
  for (int i = 0; i < model->info->players; i++) open_player(trial, &self->player[i], i);
  amsa_array vector = amsa_model_vectors(model, "value", NULL);
  amsa_trial_add_level(trial, AMSA_ZERO_SUM_VALUE, vector);
  self->value = amsa_trial_add_solution(trial, vector);
  vector.name = "regularized_value";
  self->regularized_value = amsa_trial_add_solution(trial, vector);
  double **work[] = {&self->iterate,    &self->change,  &self->size,
                     &self->correction, &self->gain[0], &self->gain[1]};
  for (size_t i = 0; i < sizeof work / sizeof *work; i++)
    *work[i] = AMSA_NEW(arena, double, model->space.nodes);
  self->joint = AMSA_NEW(arena, double, model->table);
  self->tile = AMSA_NEW(arena, double, 2 * (int64_t)model->actions * AMSA_LANES);
  self->stage.payoff = AMSA_NEW(arena, double, model->actions);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(arena, error), error));
  const amsa_model *views[] = {&self->player[0].view, &self->player[1].view};
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_players_check_legal(model, views, error), error));
  int code = amsa_zero_sum_scan(self, error);
  if (!code && !model->simulator && !model->info->horizon)
    code = amsa_chain_open(&self->chain, model, arena, error);
  return amsa_comm_agree(trial->comm, code, error);
}

/* The values that the solution has on entry stand if the exact ones are not found. */
static void measure(amsa_trial *trial, bool learnt, amsa_budget *budget, amsa_score *score) {
  amsa_zero_sum *self = trial->self;
  memcpy(self->regularized_value, self->value,
         (size_t)(trial->model->layers * trial->model->space.nodes) * sizeof(double));
  score->estimated = true;
  if (trial->model->simulator) {
    amsa_simulator_score(trial, &amsa_zero_sum_responses, !learnt, budget, score);
    return;
  }
  if (!amsa_tabular_can_score(trial, budget, score)) return;
  score->estimated = self->entropy > 0 ? !amsa_zero_sum_duality_gap(self, budget, score)
                                       : !amsa_zero_sum_exploitability(self, budget, score);
  if (score->estimated) score->missing = amsa_tabular_failure(budget);
  amsa_close_interval(trial, score);
}

void amsa_zero_sum_score(amsa_trial *trial, double offset, amsa_budget *budget, amsa_score *score) {
  amsa_zero_sum *self = trial->self;
  for (int i = 0; i < 2; i++)
    amsa_policy_softmax_all(&self->player[i].view, amsa_trial_point(trial, i),
                            self->player[i].solution);
  memcpy(self->value, amsa_trial_point(trial, AMSA_ZERO_SUM_VALUE),
         (size_t)(trial->model->layers * trial->model->space.nodes) * sizeof(double));
  amsa_zero_sum_raise(self, offset, self->value);
  measure(trial, true, budget, score);
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  amsa_zero_sum *self = trial->self;
  AMSA_TRY(check_policies(self, error));
  /* There is no learner whose estimates could stand in. */
  for (int64_t i = 0; i < trial->model->layers * trial->model->space.nodes; i++)
    self->value[i] = NAN;
  measure(trial, false, budget, score);
  return AMSA_OK;
}

const amsa_system_type amsa_zero_sum_system = {
    .name = "zero_sum",
    .summary = "Nash and entropy-regularised equilibria of two-player zero-sum Markov games",
    .options = options,
    .options_size = sizeof(settings),
    .game_kinds = 1U << AMSA_ZERO_SUM,
    .describe = describe,
    .episodes = true,
    .scores_simulators = true,
    .methods = methods,
    .evaluate = evaluate,
    .yardstick = amsa_zero_sum_yardstick};

/* ---- Solving from the model ---- */

static int64_t count_actions(const amsa_model *view, int64_t node) {
  if (!view->barred) return view->actions;
  int64_t count = 0;
  for (int a = 0; a < view->actions; a++) count += amsa_model_legal(view, node, a);
  return count;
}

void amsa_zero_sum_set_stage(amsa_zero_sum *self, int64_t node, const double *payoff) {
  amsa_stage *stage = &self->stage;
  int64_t entries = 0;
  for (int pair = 0; pair < self->base.model->actions; pair++, payoff += AMSA_LANES)
    if (amsa_model_legal(self->base.model, node, pair)) stage->payoff[entries++] = *payoff;
  stage->rows = count_actions(&self->player[0].view, node);
  stage->columns = count_actions(&self->player[1].view, node);
}

void amsa_zero_sum_copy_list(const amsa_zero_sum *self, int64_t node, double *const *tables,
                             double *list, bool back) {
  for (int i = 0; i < 2; i++) {
    const amsa_model *view = &self->player[i].view;
    double *entry = tables[i] + amsa_table_at(node, view->actions);
    for (int a = 0; a < view->actions; a++, entry += AMSA_LANES) {
      if (!amsa_model_legal(view, node, a)) continue;
      if (back) *entry = *list;
      *list++ = *entry;
    }
  }
}

int amsa_zero_sum_planner_check(const amsa_problem *problem, const char *method, bool finite,
                                bool entropy, amsa_error *error) {
  const amsa_game_info *info = &problem->game->info;
  if (finite != (info->horizon > 0))
    return amsa_fail(error, AMSA_BAD_INPUT, "method: %s needs a game %s a horizon", method,
                     finite ? "with" : "without");
  if (entropy != amsa_zero_sum_has_entropy(problem))
    return amsa_fail(error, AMSA_BAD_INPUT, "method: %s %s system.entropy above 0", method,
                     entropy ? "needs a" : "takes no");
  if (info->player_actions[0] + info->player_actions[1] > MOST_ACTIONS)
    return amsa_fail(error, AMSA_BAD_INPUT, "method: %s takes up to %d actions of both players",
                     method, MOST_ACTIONS);
  return amsa_tabular_needs_exact(problem, method, error);
}

double amsa_zero_sum_planner_bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double actions = info->player_actions[0] + info->player_actions[1];
  return amsa_tabular_bytes(problem, ranks, amsa_zero_sum_numbers(info), 0) +
         (actions * actions + amsa_game_width(info)) * sizeof(double);
}

int amsa_zero_sum_planner_create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_zero_sum_create(trial, sizeof(amsa_zero_sum_planner), error));
  amsa_zero_sum_planner *self = trial->self;
  const int *actions = trial->model->info->player_actions;
  amsa_stage_allocate(&self->game.stage, actions[0] + actions[1], &trial->arena);
  amsa_trial_keep(trial, "settled", AMSA_INT64, &self->settled);
  return AMSA_OK;
}

void amsa_zero_sum_planner_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  const amsa_zero_sum_planner *self = trial->self;
  amsa_zero_sum_score(trial, self->game.entropy > 0 ? 0 : self->game.offset, budget, score);
  score->provisional = !self->settled;
}
