/* A stationary equilibrium. One path through all states is sure to reach one, but its turning
 * points multiply with the states. So cheaper ways come first, and the path has only a share:
 *
 *   REPLIES   best replies, for as long as their error keeps halving
 *   DAMPED    damped Newton steps from their best point, and later from that of the sweeps
 *   SWEEPS    a hundred sweeps over the stage games
 *   FOCUS     if those steps fail, a path for the few states that keep jumping
 *   PATH      some more steps on the path of all states; then back to the sweeps
 *
 * Each hands its guesses to Newton's method at u = 0, which ends the search. An iteration takes
 * small steps until it has done a fixed amount of arithmetic, and all between two steps is saved.
 */
#include "systems/general_sum/damping.h"
#include "systems/general_sum/focus.h"
#include "systems/general_sum/planner.h"
#include "systems/general_sum/sweeps.h"
#include "systems/tabular.h"

enum { REPLIES_AT_ONCE = 25, SWEEPS_IN_TURN = 100, PASSES_BETWEEN_OFFERS = 300 };
enum { START, REPLIES, DAMPED, SWEEPS, FOCUS, PATH };

static const double least_work = 2e8;                      /* of an iteration */
static const double small_error = 1e-3, fair_error = 0.03; /* of the best replies */

/* All are doubles, so that they are saved as one array. */
typedef struct {
  double phase, steps; /* the second counts within the phase */
  double draws;        /* of random numbers so far */
  double mark;         /* the error to beat: for more replies, or for another try at the end */
  double calmest;      /* the least typical change of these sweeps */
  double jacobians;    /* the work since the path's last turn, in those */
  double has_path, has_news; /* the second: `calm` has not been offered yet */
  double work, offered_at;
  amsa_pace pace;
  double may_focus; /* `calm` and the jumps are fit for that, should the damped steps fail */
  double turns;     /* of the path */
  struct amsa_damped_progress damped;
  struct amsa_focus_progress focus;
} schedule;

typedef struct {
  amsa_planner planner;
  amsa_markov_equations equations;
  amsa_sweeper sweeper;
  amsa_damped_newton damped;
  amsa_focus focus;
  bool has_rewards; /* the equations have them, as they are capped now */

  /* Saved. */
  schedule now;
  double *point, *calm; /* that of the sweeps, and their best of late */
  double *prior;        /* of the path */
  amsa_trail path;
} homotopy;

static int64_t local_states(const homotopy *self) { return self->equations.space->local_states; }

static void copy_point(const homotopy *self, const double *from, double *to) {
  int64_t size = local_states(self) * self->planner.game.profiles.unknowns;
  memcpy(to, from, (size_t)size * sizeof *to);
  to[size] = 0;
}

static void forget_jumps(homotopy *self) {
  memset(self->sweeper.jumps, 0, (size_t)local_states(self) * sizeof(double));
}

static int64_t next_draw(homotopy *self) { return (int64_t)++self->now.draws; }

static void enter(homotopy *self, int phase) {
  self->now.phase = phase;
  self->now.steps = 0;
  self->now.mark = self->now.calmest = INFINITY;
}

static double unit_of(const homotopy *self, int64_t player) {
  amsa_clip cap = amsa_planner_cap(&self->planner, player);
  return cap.high > cap.low ? cap.high - cap.low : 1;
}

static void load_rewards(homotopy *self) {
  const amsa_trial *trial = self->planner.game.trial;
  for (int i = 0; i < trial->model->info->players; i++)
    for (int64_t tile = 0; tile < trial->model->space.tiles; tile++)
      amsa_planner_scatter(&self->planner, i, tile,
                           amsa_planner_rewards(&self->planner, i, 0, tile), unit_of(self, i),
                           self->equations.reward);
  self->has_rewards = true;
}

/* ---- The end ---- */

/* Makes the solution's policies of weights that lie `stride` apart. */
static void show(homotopy *self, const double *weights, int64_t stride) {
  const amsa_general_sum *game = &self->planner.game;
  int64_t actions = game->profiles.actions;
  double policy[actions];
  for (int64_t s = 0; s < local_states(self); s++) {
    memcpy(policy, weights + s * stride, sizeof policy);
    amsa_profiles_normalise(&game->profiles, game->uniform + s * actions, policy);
    amsa_general_sum_put(game, policy, 0, s, game->policy);
  }
}

static void accept(homotopy *self) {
  show(self, self->equations.policy, self->planner.game.profiles.actions);
  amsa_planner_accept(&self->planner);
  self->has_rewards = false;
  enter(self, START);
}

static bool try_end(homotopy *self, const double *guess) {
  amsa_markov_equations *equations = &self->equations;
  amsa_markov_choose(equations, self->planner.game.uniform, NULL, NULL);
  copy_point(self, guess, equations->tracer.trial);
  if (!amsa_markov_settle(equations, equations->tracer.trial)) return false;
  accept(self);
  return true;
}

/* ---- The phases ---- */

/* Given policies get their values, and may be near enough for Newton's method. */
static bool start_warm(homotopy *self) {
  amsa_general_sum *game = &self->planner.game;
  const amsa_profiles *profiles = &game->profiles;
  amsa_general_sum_copy(game, game->trial->theta, game->policy);
  amsa_planner_offer(&self->planner);
  if (self->planner.solved) return true;
  for (int64_t i = 0; self->planner.least_gap < INFINITY && i < profiles->players; i++) {
    double level = amsa_player_middle(&game->player[i]) * amsa_player_span(game, i, 0);
    for (int64_t s = 0; s < local_states(self); s++)
      self->point[s * profiles->unknowns + profiles->actions + i] =
          (game->value[i * game->model->space.nodes + s] - level) / unit_of(self, i);
  }
  amsa_sweep_replies(&self->sweeper, self->point, self->calm);
  return try_end(self, self->calm);
}

static void start_step(homotopy *self) {
  const amsa_general_sum *game = &self->planner.game;
  int64_t actions = game->profiles.actions, n = game->profiles.unknowns;
  for (int64_t s = 0; s < local_states(self); s++) {
    double *x = memset(self->point + s * n, 0, (size_t)n * sizeof *x);
    amsa_general_sum_get(game, game->trial->theta, 0, s, x);
    amsa_profiles_normalise(&game->profiles, game->uniform + s * actions, x);
    for (int64_t a = 0; a < actions; a++)
      self->prior[s * actions + a] = 0.9 * x[a] + 0.1 * game->uniform[s * actions + a];
  }
  self->now.has_path = false;
  if (!(amsa_general_sum_is_warm(game) && start_warm(self))) enter(self, REPLIES);
}

static void follow_focus(homotopy *self, amsa_attempt outcome) {
  if (outcome == AMSA_SOLVED)
    accept(self);
  else
    enter(self, outcome == AMSA_GOES_ON ? FOCUS : PATH);
}

static void begin_damped(homotopy *self, bool may_focus) {
  self->now.may_focus = may_focus;
  amsa_damped_begin(&self->damped, self->calm);
  enter(self, DAMPED);
}

static void damped_step(homotopy *self) {
  amsa_attempt outcome = amsa_damped_step(&self->damped);
  if (outcome == AMSA_SOLVED) accept(self);
  if (outcome == AMSA_GOES_ON && self->damped.has_gained) {
    copy_point(self, self->damped.point, self->calm);
    forget_jumps(self);
    self->now.may_focus = self->now.has_news = true;
  }
  if (outcome != AMSA_GIVEN_UP) return;
  if (self->now.may_focus)
    follow_focus(self,
                 amsa_focus_begin(&self->focus, self->calm, self->sweeper.jumps, next_draw(self)));
  else
    enter(self, SWEEPS);
}

static void reply_step(homotopy *self) {
  schedule *now = &self->now;
  double error = 0, discount = self->planner.game.model->info->discount;
  forget_jumps(self);
  for (int k = 0; k < REPLIES_AT_ONCE; k++)
    error = amsa_sweep_replies(&self->sweeper, self->point, self->calm);
  now->has_news = true;
  const amsa_space *space = self->equations.space;
  bool steady = amsa_space_largest(space, space->local_states, self->sweeper.jumps) == 0;
  if (steady && error < small_error && try_end(self, self->calm)) return;
  now->steps = error < now->mark / 2 ? 0 : now->steps + REPLIES_AT_ONCE;
  if (now->steps == 0) now->mark = error;
  if (now->steps < fmin(fmax(50, 2 / (1 - discount)), 1000)) return;
  copy_point(self, self->calm, self->point);
  if (error < fair_error)
    begin_damped(self, false);
  else
    enter(self, SWEEPS);
}

static void sweep_step(homotopy *self) {
  schedule *now = &self->now;
  if (now->steps == SWEEPS_IN_TURN / 2.0) forget_jumps(self);
  amsa_sweep_report report = amsa_sweep_stages(&self->sweeper, self->point, next_draw(self));
  if (report.typical < now->calmest) {
    now->calmest = report.typical;
    now->has_news = true;
    copy_point(self, self->point, self->calm);
  }
  amsa_sweep_move_values(&self->sweeper, 0.5, self->point);
  now->jacobians += 0.25;
  if (report.jumps > 0) {
    now->mark *= 1.5;
  } else if (report.largest < fmin(0.02, now->mark / 4)) {
    now->mark = report.largest;
    if (try_end(self, self->point)) return;
  }
  if (++now->steps == SWEEPS_IN_TURN) begin_damped(self, true);
}

static void begin_path(homotopy *self) {
  const amsa_profiles *profiles = &self->planner.game.profiles;
  for (int64_t s = 0; s < local_states(self); s++)
    amsa_stage_game_origin(profiles, self->prior + s * profiles->actions, AMSA_BARRIER,
                           self->path.point + s * profiles->unknowns);
  amsa_tracer_begin(&self->equations.tracer, &self->path, 0.1);
  self->now.has_path = true;
}

/* A path that is lost, or ends at a degenerate point, makes way for one from another prior. */
static void leave_path(homotopy *self, bool near_end) {
  const amsa_general_sum *game = &self->planner.game;
  int64_t actions = game->profiles.actions, n = game->profiles.unknowns, draw = next_draw(self);
  for (int64_t s = 0; s < local_states(self); s++) {
    double *prior = self->prior + s * actions;
    amsa_stage_game stage = {.prior = prior, .u = self->path.point[local_states(self) * n]};
    amsa_stage_game_policy(&game->profiles, &stage, self->path.point + s * n,
                           self->equations.policy + s * actions);
    amsa_profiles_draw(&game->profiles, game->uniform + s * actions, 0.25,
                       amsa_general_sum_word(game, draw, s), prior);
  }
  self->now.has_path = false;
  if (!near_end) return;
  show(self, self->equations.policy, actions);
  amsa_planner_offer(&self->planner);
}

static void path_step(homotopy *self) {
  schedule *now = &self->now;
  if (!now->has_path) begin_path(self);
  amsa_markov_choose(&self->equations, self->prior, NULL, NULL);
  amsa_trail_outcome outcome = amsa_tracer_step(&self->equations.tracer, &self->path);
  if (outcome == AMSA_TRAIL_FINISHED) {
    accept(self);
    return;
  }
  if (outcome != AMSA_TRAIL_GOES_ON) leave_path(self, outcome == AMSA_TRAIL_NEAR_END);
  if (++now->steps < fmax(8, now->jacobians / 6)) return;
  now->jacobians = 0;
  /* Sweeps can fall into a cycle, out of which the path's point takes them. */
  if (fmod(++now->turns, 2) == 0 && now->has_path) copy_point(self, self->path.point, self->point);
  enter(self, SWEEPS);
}

static void focus_step(homotopy *self) {
  follow_focus(self, amsa_focus_step(&self->focus, next_draw(self)));
}

/* A certificate costs as much as many sweeps. */
static void offer_news(homotopy *self) {
  schedule *now = &self->now;
  double wait = fmin(now->offered_at, PASSES_BETWEEN_OFFERS * self->equations.pass);
  if (!now->has_news || now->work < now->offered_at + wait) return;
  now->has_news = false;
  now->offered_at = now->work;
  show(self, self->calm, self->planner.game.profiles.unknowns);
  amsa_planner_offer(&self->planner);
}

static bool iterate(amsa_trial *trial) {
  static void (*const steps[])(homotopy *) = {start_step, reply_step, damped_step,
                                              sweep_step, focus_step, path_step};
  homotopy *self = trial->self;
  amsa_markov_equations *equations = &self->equations;
  equations->work = 0;
  while (!self->planner.solved &&
         equations->work < fmax(least_work, REPLIES_AT_ONCE * equations->pass)) {
    if (!self->has_rewards) load_rewards(self);
    int phase = (int)self->now.phase;
    equations->jacobians = 0;
    steps[phase](self);
    if (phase != PATH) self->now.jacobians += (double)equations->jacobians;
  }
  self->now.work += equations->work;
  if (!self->planner.solved) offer_news(self);
  return true;
}

/* ---- The method ---- */

/* Saved numbers, so many for each state. A point has its u after them. */
static double *add_rows(amsa_trial *trial, const char *name, const char *axis, int64_t width) {
  const amsa_space *space = &trial->model->space;
  double *rows = AMSA_NEW(&trial->arena, double, space->local_states *width + 1);
  amsa_array array = amsa_array_tiled(name, rows, space, 0);
  array.space = NULL;
  amsa_arrays_add(&trial->state, &trial->arena,
                  axis ? amsa_array_widen(array, axis, width) : array);
  return rows;
}

static amsa_trail add_path(amsa_trial *trial, const char *name, int64_t unknowns, amsa_pace *pace) {
  static const char *const parts[] = {"point", "tangent"};
  double *rows[2];
  for (int i = 0; i < 2; i++) {
    rows[i] = add_rows(trial, amsa_arena_print(&trial->arena, "%s_%s", name, parts[i]), "unknown",
                       unknowns);
    if (!rows[i]) continue;
    amsa_trial_keep(trial, amsa_arena_print(&trial->arena, "%s_%s_u", name, parts[i]), AMSA_FLOAT64,
                    rows[i] + trial->model->space.local_states * unknowns);
  }
  return (amsa_trail){rows[0], rows[1], pace};
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_planner_create(trial, sizeof(homotopy), error));
  homotopy *self = trial->self;
  const amsa_general_sum *game = &self->planner.game;
  const amsa_profiles *profiles = &game->profiles;
  AMSA_TRY(
      amsa_markov_equations_open(&self->equations, trial->model, profiles, &trial->arena, error));
  amsa_sweeper_open(&self->sweeper, game, &self->equations, &trial->arena);
  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_plain("schedule", AMSA_FLOAT64, &self->now, "entry",
                                   sizeof(schedule) / sizeof(double)));
  self->point = add_rows(trial, "point", "unknown", profiles->unknowns);
  self->calm = add_rows(trial, "calm", "unknown", profiles->unknowns);
  self->sweeper.jumps = add_rows(trial, "jumps", NULL, 1);
  self->prior = add_rows(trial, "path_prior", "any_action", profiles->actions);
  self->path = add_path(trial, "path", profiles->unknowns, &self->now.pace);
  self->damped =
      (amsa_damped_newton){&self->equations, game->uniform, .progress = &self->now.damped};
  self->damped.jumps = self->sweeper.jumps;
  self->damped.point = add_rows(trial, "damped_point", "unknown", profiles->unknowns);
  self->damped.damping = add_rows(trial, "damping", NULL, 1);
  self->damped.unrest = add_rows(trial, "unrest", NULL, 1);
  self->focus = (amsa_focus){game, &self->equations, .progress = &self->now.focus};
  self->focus.prior = add_rows(trial, "focus_prior", "any_action", profiles->actions);
  self->focus.anchor = add_rows(trial, "focus_anchor", "player", profiles->players);
  self->focus.path = add_path(trial, "focus", profiles->unknowns, &self->now.focus.pace);
  return AMSA_OK;
}

static int check(const amsa_problem *problem, amsa_error *error) {
  if (!problem->game->info.horizon) return amsa_tabular_needs_exact(problem, "homotopy", error);
  return amsa_fail(error, AMSA_BAD_INPUT, "method: homotopy needs a game without a horizon");
}

static int64_t iterations(const amsa_problem *problem) {
  (void)problem;
  return 4000; /* sparse games of 100 states can take many hundreds */
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double own = 0;
  for (int i = 0; i < info->players; i++) own += 9 * (info->player_actions[i] + 1);
  return amsa_tabular_bytes(
      problem, ranks, amsa_general_sum_numbers(info) + amsa_markov_equations_numbers(info) + own,
      0);
}

const amsa_method amsa_homotopy_method = {.name = "homotopy",
                                          .takes_levels = true,
                                          .few_iterations = true,
                                          .check = check,
                                          .iterations = iterations,
                                          .bytes = bytes,
                                          .create = create,
                                          .start = amsa_planner_start,
                                          .adopt_policy = amsa_general_sum_adopt_policy,
                                          .iterate = iterate,
                                          .score = amsa_planner_score};
