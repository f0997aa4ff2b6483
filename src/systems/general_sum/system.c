/* The markov_game system: its methods, its players, and what every trial holds. */
#include "base/random.h"
#include "dp/dp.h"
#include "model/players.h"
#include "systems/general_sum/general_sum.h"
#include "systems/tabular.h"

#include <stdio.h>

/* Each is amsa_NAME_method, in a file here. */
#define METHODS(X) X(logit_tracing) X(stage_induction) X(homotopy) X(tallied_players)
METHODS(AMSA_DECLARE_METHOD)
static const amsa_method *const methods[] = {METHODS(AMSA_METHOD_ADDRESS) NULL};

enum { LARGEST_GAP, EXPLOITABILITY };
enum { MOST_ACTIONS = 2000 }; /* a stage game takes time of the third order in them */

static double count_actions(const amsa_game_info *info) {
  double actions = 0;
  for (int i = 0; i < info->players; i++) actions += info->player_actions[i];
  return actions;
}

static int describe(amsa_problem *problem, amsa_error *error) {
  const amsa_game_info *info = &problem->game->info;
  amsa_outline *outline = &problem->outline;
  amsa_problem_name(problem, (const char *[]){NULL},
                    (const char *[]){"largest_gap", "exploitability", NULL});
  amsa_name_interval(problem);
  for (; outline->levels < info->players; outline->levels++)
    snprintf(outline->level[outline->levels], AMSA_NAME_SIZE, "policy%d", outline->levels + 1);
  if (info->criterion == AMSA_AVERAGE)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.criterion: the system markov_game does not solve for the average "
                     "reward; set game.criterion=discounted");
  if (amsa_game_is_episodic(info))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.discount: the system markov_game needs one below 1, or a game.horizon");
  if (count_actions(info) <= MOST_ACTIONS) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "game: its players have %.0f actions in all; amsa takes up to %d",
                   count_actions(info), MOST_ACTIONS);
}

/* ---- Policies ---- */

static double *entry_of(const amsa_general_sum *self, double *const *tables, int64_t time,
                        int64_t node, int64_t action) {
  int64_t i = self->profiles.owner[action];
  const amsa_model *view = &self->player[i].view;
  return tables[i] + time * view->table + amsa_table_at(node, view->actions) +
         (action - self->profiles.first[i]) * AMSA_LANES;
}

void amsa_general_sum_get(const amsa_general_sum *self, double *const *tables, int64_t time,
                          int64_t node, double *list) {
  for (int64_t a = 0; a < self->profiles.actions; a++)
    list[a] = *entry_of(self, tables, time, node, a);
}

void amsa_general_sum_put(const amsa_general_sum *self, const double *list, int64_t time,
                          int64_t node, double *const *tables) {
  for (int64_t a = 0; a < self->profiles.actions; a++)
    *entry_of(self, tables, time, node, a) = list[a];
}

void amsa_general_sum_copy(const amsa_general_sum *self, double *const *from, double *const *to) {
  for (int64_t i = 0; i < self->profiles.players; i++)
    memcpy(to[i], from[i],
           (size_t)(self->model->layers * self->player[i].view.table) * sizeof(double));
}

uint64_t amsa_general_sum_word(const amsa_general_sum *self, int64_t draw, int64_t node) {
  const amsa_sampling *sampling = &self->trial->sampling;
  return amsa_random_word(amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_PILOT, 0),
                          (uint64_t)draw, (uint64_t)(self->model->space.first_state + node));
}

/* Trial 0's is uniform. The others lie far from it, so as to lead to other equilibria. */
static void find_prior(const amsa_general_sum *self, int64_t node, double *prior) {
  const double *uniform = self->uniform + node * self->profiles.actions;
  if (self->trial->sampling.trial == 0)
    memcpy(prior, uniform, (size_t)self->profiles.actions * sizeof *prior);
  else
    amsa_profiles_draw(&self->profiles, uniform, 2, amsa_general_sum_word(self, 0, node), prior);
}

int amsa_general_sum_start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  const amsa_general_sum *self = trial->self;
  double prior[self->profiles.actions];
  for (int64_t node = 0; node < self->model->space.local_states; node++) {
    find_prior(self, node, prior);
    for (int64_t t = 0; t < self->model->layers; t++)
      amsa_general_sum_put(self, prior, t, node, trial->theta);
  }
  return AMSA_OK;
}

bool amsa_general_sum_is_warm(const amsa_general_sum *self) {
  double prior[self->profiles.actions];
  bool warm = false;
  for (int64_t node = 0; node < self->model->space.local_states; node++) {
    find_prior(self, node, prior);
    for (int64_t t = 0; t < self->model->layers; t++)
      for (int64_t a = 0; a < self->profiles.actions; a++)
        warm |= *entry_of(self, self->trial->theta, t, node, a) != prior[a];
  }
  return amsa_comm_any(self->model->space.comm, warm);
}

static int check_policies(const amsa_general_sum *self, amsa_error *error) {
  for (int i = 0; i < self->profiles.players; i++) {
    const amsa_model *view = &self->player[i].view;
    if (amsa_policy_check(view, self->policy[i], error))
      return amsa_error_place(error, "policy%d", i + 1);
    for (int64_t t = 0; t < view->layers; t++)
      amsa_space_clear_padding(&view->space, view->actions, self->policy[i] + t * view->table);
  }
  return AMSA_OK;
}

int amsa_general_sum_adopt_policy(amsa_trial *trial, amsa_error *error) {
  const amsa_general_sum *self = trial->self;
  AMSA_TRY(check_policies(self, error));
  amsa_general_sum_copy(self, self->policy, trial->theta);
  return AMSA_OK;
}

/* ---- A trial ---- */

double amsa_general_sum_numbers(const amsa_game_info *info) {
  double layers = fmax(1, (double)info->horizon), width = amsa_game_width(info);
  double tiles = 2 * width * AMSA_LANES / fmax(AMSA_LANES, (double)info->states);
  return 2 * width + tiles + (3 * layers + 2) * count_actions(info) + layers * info->players + 3 +
         AMSA_CHAIN_VECTORS;
}

static void open_player(amsa_general_sum *self, int index) {
  amsa_trial *trial = self->trial;
  const amsa_model *model = self->model;
  amsa_general_player *player = &self->player[index];
  player->view = amsa_player_view(model, index, &trial->arena);
  player->discount = amsa_player_discount(model->info, index);
  player->response = AMSA_NEW(&trial->arena, double, model->layers * player->view.table);
  const char *axis = amsa_arena_print(&trial->arena, "action%d", index + 1);
  amsa_array shape =
      amsa_array_widen(amsa_model_vectors(model, trial->problem->outline.level[index], NULL), axis,
                       player->view.actions);
  amsa_trial_add_level(trial, index, shape);
  self->policy[index] = amsa_trial_add_solution(trial, shape);
}

static amsa_array shape_of_values(const amsa_model *model) {
  int players = model->info->players;
  amsa_array shape = amsa_model_vectors(model, "value", NULL);
  int last = shape.axes++;
  shape.axis[last] = shape.axis[last - 1], shape.shape[last] = shape.shape[last - 1];
  shape.axis[last - 1] = "player", shape.shape[last - 1] = players;
  shape.outer *= players;
  return shape;
}

static void allocate(amsa_general_sum *self) {
  const amsa_model *model = self->model;
  amsa_arena *arena = &self->trial->arena;
  amsa_profiles_open(&self->profiles, model->info, arena);
  self->player = AMSA_NEW(arena, amsa_general_player, model->info->players);
  for (int i = 0; self->player && i < model->info->players; i++) open_player(self, i);
  self->value = amsa_trial_add_solution(self->trial, shape_of_values(model));
  self->returns = amsa_trial_add_solution(
      self->trial, amsa_array_plain("return", AMSA_FLOAT64, NULL, "player", model->info->players));
  self->uniform = AMSA_NEW(arena, double, model->space.local_states * self->profiles.actions);
  self->joint = AMSA_NEW(arena, double, model->table);
  self->others = AMSA_NEW(arena, double, model->table);
  self->advantage = AMSA_NEW(arena, double, model->space.nodes * self->profiles.actions);
  self->gain = AMSA_NEW(arena, double, model->space.nodes);
  self->source = AMSA_NEW(arena, double, model->space.nodes);
  self->noise = AMSA_NEW(arena, double, model->space.nodes);
  self->tile = AMSA_NEW(arena, double, 2 * (int64_t)model->actions * AMSA_LANES);
}

static int list_legal_actions(amsa_general_sum *self, amsa_error *error) {
  const amsa_model *views[AMSA_MAX_PLAYERS];
  for (int i = 0; i < self->profiles.players; i++) {
    views[i] = &self->player[i].view;
    amsa_policy_uniform(views[i], self->player[i].response);
  }
  double *tables[AMSA_MAX_PLAYERS];
  for (int i = 0; i < self->profiles.players; i++) tables[i] = self->player[i].response;
  for (int64_t node = 0; node < self->model->space.local_states; node++)
    amsa_general_sum_get(self, tables, 0, node, self->uniform + node * self->profiles.actions);
  return amsa_players_check_legal(self->model, views, error);
}

static amsa_clip bounds_of(const amsa_reward_range *range) {
  amsa_clip bounds = range->bounds;
  if (bounds.terminal_low > bounds.terminal_high) bounds.terminal_low = bounds.terminal_high = 0;
  return bounds;
}

/* About how far a state's best reward lies below the largest of all, in the median. */
static double usual_shortfall(amsa_general_sum *self, double top) {
  amsa_model *model = self->model;
  double *best = self->source;
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    amsa_model_tile_rewards(model, &(amsa_crowd){0}, tile, self->tile);
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), self->tile,
                   best + tile * AMSA_LANES);
  }
  uint64_t bits = 0;
  for (int bit = 62; bit >= 48; bit--) {
    amsa_sum sum = {0};
    double limit = amsa_from_bits(bits | (uint64_t)1 << bit), beyond = 0;
    for (int64_t node = 0; node < model->space.local_states; node++)
      beyond += top - best[node] >= limit;
    amsa_sum_add(&sum, beyond);
    amsa_comm_sum(model->space.comm, 1, &sum, &beyond);
    if (2 * beyond > (double)model->space.states) bits |= (uint64_t)1 << bit;
  }
  return 1.125 * amsa_from_bits(bits);
}

/* What most states cannot better is no penalty, however close together the best rewards lie. */
static void measure_rewards(amsa_general_sum *self) {
  amsa_model *model = self->model;
  amsa_flow anybody = {.density = model->initial, .aggregates = model->initial};
  for (int i = 0; i < self->profiles.players; i++) {
    amsa_general_player *player = &self->player[i];
    model->player = i;
    amsa_reward_range range = amsa_range_from_top(model, &anybody, self->tile);
    if (range.beyond < INFINITY)
      amsa_range_grow(&range, model, &anybody, usual_shortfall(self, range.anchor), self->tile);
    player->ordinary = bounds_of(&range);
    amsa_reward_range modest = range;
    amsa_range_drop_bonuses(&modest, model, &anybody, self->tile);
    player->modest = bounds_of(&modest);
    if (range.beyond < INFINITY) amsa_range_grow(&range, model, &anybody, INFINITY, self->tile);
    player->all = bounds_of(&range);
  }
}

int amsa_general_sum_create(amsa_trial *trial, size_t size, amsa_error *error) {
  amsa_general_sum *self = trial->self = amsa_arena_take(&trial->arena, 1, size);
  amsa_model *model = trial->model;
  if (self) {
    *self = (amsa_general_sum){.trial = trial, .model = model};
    allocate(self);
  }
  int code = amsa_arena_check(&trial->arena, error);
  if (self && !code) code = list_legal_actions(self, error);
  code = amsa_comm_agree(trial->comm, code, error);
  if (!self || code) return code;
  measure_rewards(self);
  bool has_chain = !model->simulator && !model->info->horizon && model->info->discount > 0;
  code = has_chain ? amsa_chain_open(&self->chain, model, &trial->arena, error) : AMSA_OK;
  return amsa_comm_agree(trial->comm, code, error);
}

/* ---- Its score ---- */

static void measure(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_general_sum *self = trial->self;
  const amsa_model *model = trial->model;
  bool scored = false;
  if (model->simulator) {
    scored = amsa_simulator_score(trial, &amsa_general_sum_responses, true, budget, score);
  } else if (amsa_tabular_can_score(trial, budget, score)) {
    amsa_certificate found = amsa_certify(self, budget);
    score->metric[LARGEST_GAP] = found.largest_gap;
    score->metric[EXPLOITABILITY] = found.exploitability;
    score->rounding = found.rounding;
    amsa_close_interval(trial, score);
    scored = !isnan(found.largest_gap);
    if (!scored) score->missing = amsa_tabular_failure(budget);
  }
  for (int64_t i = 0; !scored && i < model->layers * self->profiles.players * model->space.nodes;
       i++)
    self->value[i] = NAN;
  for (int i = 0; i < self->profiles.players; i++)
    self->returns[i] = amsa_space_dot(&model->space, model->space.nodes, model->initial,
                                      self->value + i * model->space.nodes);
}

void amsa_general_sum_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_general_sum *self = trial->self;
  amsa_general_sum_copy(self, trial->theta, self->policy);
  measure(trial, budget, score);
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  AMSA_TRY(check_policies(trial->self, error));
  measure(trial, budget, score);
  return AMSA_OK;
}

const amsa_system_type amsa_markov_game_system = {
    .name = "markov_game",
    .summary = "Markov perfect equilibria of general-sum games of any number of players",
    .game_kinds = 1U << AMSA_MARKOV_GAME,
    .describe = describe,
    .episodes = true, /* so that `describe` refuses them, in its own words */
    .scores_simulators = true,
    .methods = methods,
    .evaluate = evaluate,
    .yardstick = amsa_general_sum_yardstick};
