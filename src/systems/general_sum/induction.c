/* Games whose stage games can be solved one by one: finite ones from the last time back, and those
 * whose future does not depend on the play. A stage takes the end of its logit path, unless
 * Newton's method finds an equilibrium near that of the next time, or near a given start. */
#include "systems/general_sum/planner.h"
#include "systems/general_sum/stage_solver.h"
#include "systems/tabular.h"

enum { MOST_PRIORS = 12 };

static const double nearby = 0.2;    /* the most that a probability moves on one branch */
static const double no_gain = 1e-12; /* over a stage's range */

typedef struct {
  amsa_planner planner;
  amsa_stage_solver solver;
  double *payoff; /* [state][profile][player], at one time */
  double *scaled; /* one state's */
  double *value;  /* [player][node] at the next time, without the rewards' middle */
  bool warm;
} induction;

/* ---- One stage ---- */

/* The logit path depends on how the players' payoffs compare, so they keep a common unit as far as
 * that leaves each enough digits. */
static void scale(induction *self, int64_t node) {
  const amsa_general_sum *game = &self->planner.game;
  int64_t players = game->profiles.players, size = game->profiles.count * players;
  const double *payoff = self->payoff + node * size;
  double low[AMSA_MAX_PLAYERS], high[AMSA_MAX_PLAYERS], common = 0;
  for (int64_t i = 0; i < players; i++) {
    low[i] = INFINITY, high[i] = -INFINITY;
    for (int64_t j = 0; j < game->profiles.count; j++)
      if (amsa_model_legal(game->model, node, (int)j))
        low[i] = fmin(low[i], payoff[j * players + i]),
        high[i] = fmax(high[i], payoff[j * players + i]);
    common = fmax(common, high[i] - low[i]);
  }
  for (int64_t i = 0; i < players; i++) {
    double unit = fmin(common, 100 * (high[i] - low[i]));
    for (int64_t j = 0; j < game->profiles.count; j++)
      self->scaled[j * players + i] = unit > 0 && amsa_model_legal(game->model, node, (int)j)
                                          ? (payoff[j * players + i] - high[i]) / unit
                                          : 0;
  }
}

/* Makes the solver's policy a distribution, and returns the most that a player gains on it. */
static double find_regret(amsa_stage_solver *solver) {
  const amsa_profiles *profiles = solver->profiles;
  double mean[profiles->actions], value[AMSA_MAX_PLAYERS], regret = 0;
  amsa_profiles_normalise(profiles, solver->goal.prior, solver->terms.policy);
  amsa_profiles_expect(profiles, solver->goal.payoff, solver->terms.policy, mean);
  amsa_profiles_average(profiles, mean, solver->terms.policy, value);
  for (int64_t a = 0; a < profiles->actions; a++)
    if (solver->goal.prior[a] > 0) regret = fmax(regret, mean[a] - value[profiles->owner[a]]);
  return regret;
}

static bool settle_near(amsa_stage_solver *solver, double *policy) {
  const amsa_profiles *profiles = solver->profiles;
  double mean[profiles->actions];
  amsa_profiles_expect(profiles, solver->goal.payoff, policy, mean);
  amsa_stage_game_guess(profiles, solver->goal.prior, mean, policy, solver->x);
  if (!amsa_stage_settle(solver) || find_regret(solver) > no_gain) return false;
  for (int64_t a = 0; a < profiles->actions; a++)
    if (fabs(solver->terms.policy[a] - policy[a]) > nearby) return false;
  return memcpy(policy, solver->terms.policy, (size_t)profiles->actions * sizeof *policy);
}

/* Writes the best policy found, and returns whether that is an equilibrium. */
static bool solve_stage(induction *self, int64_t time, int64_t node, double *policy) {
  const amsa_general_sum *game = &self->planner.game;
  const amsa_profiles *profiles = &game->profiles;
  const amsa_trial *trial = game->trial;
  amsa_stage_solver *solver = &self->solver;
  const double *uniform = game->uniform + node * profiles->actions;
  scale(self, node);
  solver->goal = (amsa_stage_game){self->scaled, .prior = uniform, .ridge = AMSA_RIDGE};
  bool follows = time + 1 < game->model->layers && trial->sampling.trial == 0;
  if (self->warm || follows) {
    amsa_general_sum_get(game, self->warm ? trial->theta : game->policy, time + !self->warm, node,
                         policy);
    if (settle_near(solver, policy)) return true;
  }
  double prior[profiles->actions], least = INFINITY;
  amsa_general_sum_get(game, trial->theta, time, node, prior);
  for (int64_t a = 0; self->warm && a < profiles->actions; a++)
    prior[a] = 0.9 * prior[a] + 0.1 * uniform[a];
  for (int k = 0; k < MOST_PRIORS && least > no_gain; k++) {
    uint64_t word = amsa_general_sum_word(game, trial->iteration * MOST_PRIORS + k, node);
    if (k > 0) amsa_profiles_draw(profiles, uniform, k < 3 ? 0.1 : 1, word, prior);
    amsa_stage_trace(solver, prior, k > 1 && k % 2 == 0 ? AMSA_BARRIER : AMSA_LOGIT);
    double regret = find_regret(solver);
    if (regret >= least) continue;
    least = regret;
    memcpy(policy, solver->terms.policy, (size_t)profiles->actions * sizeof *policy);
  }
  return least <= no_gain;
}

/* ---- All stages ---- */

static void find_payoffs(induction *self, int64_t time) {
  amsa_general_sum *game = &self->planner.game;
  amsa_model *model = game->model;
  int64_t rows = game->profiles.count * AMSA_LANES;
  amsa_model_freeze(model, &(amsa_crowd){.time = time}, NULL);
  for (int i = 0; i < game->profiles.players; i++) {
    const double *shared = amsa_model_share(model, self->value + i * model->space.nodes, 0);
    for (int64_t tile = 0; tile < model->space.tiles; tile++) {
      const double *reward = amsa_planner_rewards(&self->planner, i, time, tile);
      double *q = game->tile + rows;
      amsa_model_backup(model, tile, shared, q);
      for (int64_t k = 0; k < rows; k++) q[k] = reward[k] + game->player[i].discount * q[k];
      amsa_planner_scatter(&self->planner, i, tile, q, 1, self->payoff);
    }
  }
}

static void start_values(induction *self) {
  amsa_model *model = self->planner.game.model;
  for (int i = 0; i < model->info->players; i++) {
    double *value = self->value + i * model->space.nodes;
    amsa_clip cap = amsa_planner_cap(&self->planner, i);
    model->player = i;
    amsa_model_terminal_rewards(model, &(amsa_crowd){.time = model->layers}, value);
    for (int64_t node = 0; node < model->space.local_states; node++)
      value[node] =
          model->info->horizon ? fmax(value[node], cap.terminal_low) - cap.terminal_high : 0;
  }
}

/* Returns whether all this rank's stages were solved. */
static bool step_back(induction *self, int64_t time) {
  amsa_general_sum *game = &self->planner.game;
  const amsa_profiles *profiles = &game->profiles;
  double policy[profiles->actions], mean[profiles->actions], value[AMSA_MAX_PLAYERS];
  bool solved = true;
  find_payoffs(self, time);
  for (int64_t node = 0; node < game->model->space.local_states; node++) {
    solved &= solve_stage(self, time, node, policy);
    amsa_general_sum_put(game, policy, time, node, game->policy);
    amsa_profiles_expect(profiles, self->payoff + node * profiles->count * profiles->players,
                         policy, mean);
    amsa_profiles_average(profiles, mean, policy, value);
    for (int64_t i = 0; i < profiles->players; i++)
      self->value[i * game->model->space.nodes + node] = value[i];
  }
  return solved;
}

/* It works in the solution, so that it can be given up. */
static bool iterate(amsa_trial *trial) {
  induction *self = trial->self;
  const amsa_comm *comm = trial->model->space.comm;
  if (self->planner.solved) return true;
  self->warm = amsa_general_sum_is_warm(&self->planner.game);
  start_values(self);
  bool solved = true;
  for (int64_t time = trial->model->layers - 1; time >= 0; time--) {
    solved &= step_back(self, time);
    if (time && trial->should_stop)
      trial->interrupted = amsa_comm_any(comm, trial->should_stop(trial->stop_context));
    if (trial->interrupted) return false;
  }
  if (amsa_comm_any(comm, !solved))
    amsa_planner_offer(&self->planner);
  else
    amsa_planner_accept(&self->planner);
  return true;
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_planner_create(trial, sizeof(induction), error));
  induction *self = trial->self;
  const amsa_profiles *profiles = &self->planner.game.profiles;
  const amsa_space *space = &trial->model->space;
  amsa_stage_solver_open(&self->solver, profiles, &trial->arena);
  self->scaled = AMSA_NEW(&trial->arena, double, profiles->count * profiles->players);
  self->payoff =
      AMSA_NEW(&trial->arena, double, space->local_states * profiles->count * profiles->players);
  self->value = AMSA_NEW(&trial->arena, double, profiles->players * space->nodes);
  return AMSA_OK;
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double own = info->players * (amsa_game_width(info) + 1.0);
  return amsa_tabular_bytes(problem, ranks, amsa_general_sum_numbers(info) + own, 0);
}

static int64_t iterations(const amsa_problem *problem) {
  (void)problem;
  return 20;
}

static int check_tracing(const amsa_problem *problem, amsa_error *error) {
  const amsa_game_info *info = &problem->game->info;
  if (!info->horizon && (info->states == 1 || info->discount == 0))
    return amsa_tabular_needs_exact(problem, "logit_tracing", error);
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "method: logit_tracing needs a game of one state, without a horizon");
}

static int check_induction(const amsa_problem *problem, amsa_error *error) {
  if (problem->game->info.horizon)
    return amsa_tabular_needs_exact(problem, "backward_induction", error);
  return amsa_fail(error, AMSA_BAD_INPUT, "method: backward_induction needs a game with a horizon");
}

#define STAGE_BY_STAGE                                                                            \
  .takes_levels = true, .iterations = iterations, .bytes = bytes, .create = create,               \
  .start = amsa_planner_start, .adopt_policy = amsa_general_sum_adopt_policy, .iterate = iterate, \
  .score = amsa_planner_score

const amsa_method amsa_logit_tracing_method = {STAGE_BY_STAGE, .name = "logit_tracing",
                                               .check = check_tracing};
const amsa_method amsa_stage_induction_method = {STAGE_BY_STAGE, .name = "backward_induction",
                                                 .check = check_induction};
