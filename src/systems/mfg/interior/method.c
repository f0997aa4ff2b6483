/* The method interior_point (docs/methods.md). An iteration is a step along the central path, or
 * the scoring of a policy. Where the path ends, another method goes on from the best policy; and
 * where the chain mixes fast, from the start. */
#include "systems/mfg/interior/answer.h"
#include "systems/mfg/interior/start.h"
#include "systems/mfg/interior/step.h"

#include <math.h>

extern const amsa_method amsa_newton_method, amsa_portfolio_method;

/* With empty states, policies are scored once the guess is down to this share of its largest. */
static const double doubted_share = 0.3;
enum { MOST_FAILURES = 3 }; /* of scorings in a row */

/* What the next iteration does. */
typedef enum {
  CHECK_START,
  PROBE,
  STEP,
  CHECK_STEP,
  CHECK_ANSWER,
  CHECK_UNIFORM,
  HAND_OVER,
  SUCCEED,
  REST
} task;

typedef struct {
  amsa_central_path path;
  amsa_interior_answer answer;

  /* The method that goes on; and its `self`, which begins with the answer's base. */
  const amsa_method *successor;
  void *inner;

  /* All doubles, saved as one list. */
  struct {
    double task, largest_guess;
  } state;
} interior_method;

static double nodes_of(const amsa_problem *problem) {
  return (double)problem->game->info.states * problem->game->info.populations;
}

/* Only a method with a preconditioner gains on a slow chain of this size. */
static bool is_large(const amsa_problem *problem) { return nodes_of(problem) >= 1e5; }

static double entropy_of(const amsa_problem *problem) {
  return ((const amsa_mfg_options *)problem->options)->entropy;
}

/* The portfolio takes no entropy, and would make a large game's checkpoints far larger. */
static const amsa_method *choose_successor(const amsa_problem *problem) {
  return is_large(problem) || entropy_of(problem) > 0 ? &amsa_newton_method
                                                      : &amsa_portfolio_method;
}

/* Makes a call, in which the trial is the successor's. */
#define AS_SUCCESSOR(trial, call)          \
  do {                                     \
    interior_method *own_ = (trial)->self; \
    (trial)->self = own_->inner;           \
    call;                                  \
    (trial)->self = own_;                  \
  } while (0)

static void release(amsa_trial *trial) {
  amsa_interior_solver_release(&((interior_method *)trial->self)->path.solver);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  interior_method *self = trial->self;
  amsa_policy_uniform(trial->model, self->answer.base->solution.policy);
  self->answer.state.gap = INFINITY;
  self->state.task = PROBE;
  return AMSA_OK;
}

/* The path has its own start, so a user's policy only stands until the path has a better one. */
static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  interior_method *self = trial->self;
  if (self->path.equations.entropy == 0) self->state.task = CHECK_START;
  return amsa_policy_check(trial->model, self->answer.base->solution.policy, error);
}

static void restore(amsa_trial *trial) {
  interior_method *self = trial->self;
  trial->step[AMSA_POLICY_LEVEL] = self->path.state.length;
  self->answer.scored = false;
  if (self->state.task == SUCCEED) AS_SUCCESSOR(trial, self->successor->restore(trial));
}

/* ---- Iterations, each of which returns the next task ---- */

/* It includes the successor's first iteration, which begins from the very policy. */
static task hand_over(amsa_trial *trial) {
  interior_method *self = trial->self;
  const amsa_method *successor = self->successor;
  double *policy = self->answer.base->solution.policy, *kept = self->answer.candidate.policy;
  size_t bytes = (size_t)trial->model->table * sizeof *policy;
  self->answer.scored = false;
  memcpy(kept, policy, bytes);
  if (successor->start) AS_SUCCESSOR(trial, successor->start(trial, &trial->fault));
  memcpy(policy, kept, bytes);
  AS_SUCCESSOR(trial, successor->adopt_policy(trial, &trial->fault));
  AS_SUCCESSOR(trial, successor->restore(trial));
  memcpy(policy, kept, bytes);
  AS_SUCCESSOR(trial, successor->iterate(trial));
  return trial->interrupted ? HAND_OVER : SUCCEED;
}

static task after_path(const amsa_trial *trial) {
  return is_large(trial->problem) ? REST : HAND_OVER;
}

static task go_on(amsa_trial *trial) {
  const interior_method *self = trial->self;
  bool unscorable = self->answer.state.failures >= MOST_FAILURES;
  if (!amsa_central_path_has_ended(&self->path) && !(unscorable && self->answer.state.proven))
    return STEP;
  if (self->path.equations.entropy > 0) return after_path(trial);
  return self->answer.state.proven ? CHECK_UNIFORM : CHECK_ANSWER;
}

/* Under the average reward, empty states stay so warm that no wells form. */
static bool may_have_wells(const amsa_central_path *path) {
  return path->state.has_empty_states && path->equations.model->info->discount < 1;
}

static bool doubts_guess(const interior_method *self) {
  double guess = amsa_central_path_gap(&self->path);
  if (self->path.equations.entropy > 0 || self->answer.state.failures >= MOST_FAILURES)
    return false;
  return may_have_wells(&self->path) && guess < doubted_share * self->state.largest_guess;
}

static task step(amsa_trial *trial, amsa_budget *budget) {
  interior_method *self = trial->self;
  if (amsa_central_path_advance(&self->path, budget, &trial->fault) || budget->interrupted)
    return STEP;
  trial->step[AMSA_POLICY_LEVEL] = self->path.state.length;
  double guess = amsa_central_path_gap(&self->path);
  self->state.largest_guess = fmax(self->state.largest_guess, guess);
  bool proven = self->answer.state.proven;
  if (doubts_guess(self) || (proven && guess < self->answer.state.gap)) return CHECK_STEP;
  amsa_interior_answer_trust(&self->answer, &self->path);
  return go_on(trial);
}

/* Where chains mix fast, Newton's method needs no multigrid, whose coarse levels would fill in. */
static task probe(amsa_trial *trial, amsa_budget *budget) {
  interior_method *self = trial->self;
  task next =
      amsa_interior_mixes_fast(&self->path.equations) ? hand_over(trial) : step(trial, budget);
  return budget->interrupted ? PROBE : next;
}

static task check_policy(amsa_trial *trial, task which) {
  interior_method *self = trial->self;
  amsa_interior_answer *answer = &self->answer;
  double *policy = answer->candidate.policy;
  memcpy(policy, answer->base->solution.policy, (size_t)trial->model->table * sizeof *policy);
  if (which == CHECK_STEP) amsa_central_path_policy(&self->path, policy);
  if (which == CHECK_UNIFORM) amsa_policy_uniform(trial->model, policy);
  double gap = amsa_interior_answer_check(answer);
  if (answer->base->budget.interrupted) return which;
  if (which == CHECK_START) return PROBE;
  if (which == CHECK_ANSWER && answer->state.proven) return CHECK_UNIFORM;
  if (which != CHECK_STEP) return after_path(trial);
  if (!answer->state.proven) amsa_interior_answer_trust(answer, &self->path);
  if (gap >= 0 && may_have_wells(&self->path))
    amsa_interior_reseat(&self->path.equations, answer->candidate.flow.density);
  return go_on(trial);
}

static bool iterate(amsa_trial *trial) {
  interior_method *self = trial->self;
  amsa_budget *budget = &self->answer.base->budget;
  task now = (task)self->state.task;
  bool done = true;
  if (now == SUCCEED) AS_SUCCESSOR(trial, done = self->successor->iterate(trial));
  if (now == SUCCEED || now == REST) return done;
  AS_SUCCESSOR(trial, amsa_model_based_refill(trial));
  if (now != STEP) release(trial);
  self->state.task = now == PROBE       ? probe(trial, budget)
                     : now == STEP      ? step(trial, budget)
                     : now == HAND_OVER ? hand_over(trial)
                                        : check_policy(trial, now);
  trial->interrupted = budget->interrupted;
  return !trial->interrupted && !trial->fault.code;
}

/* ---- The method ---- */

/* After the path, a policy that has not changed is not scored again. */
static double guess(const amsa_trial *trial) {
  const interior_method *self = trial->self;
  return self->state.task >= SUCCEED ? 0 : self->answer.state.gap;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  interior_method *self = trial->self;
  if (budget->passes > 0) release(trial);
  if (self->state.task == SUCCEED)
    AS_SUCCESSOR(trial, self->successor->score(trial, budget, score));
  else
    amsa_interior_answer_score(&self->answer, &self->path, budget, score);
}

static int create(amsa_trial *trial, amsa_error *error) {
  const amsa_method *successor = choose_successor(trial->problem);
  amsa_arena *arena = &trial->arena;
  int code = successor->create(trial, error);
  amsa_model_based *base = trial->self;
  interior_method *self = trial->self = AMSA_NEW(arena, interior_method, 1);
  AMSA_TRY(code);
  AMSA_TRY(amsa_arena_check(arena, error));
  *self = (interior_method){.successor = successor, .inner = base};
  amsa_central_path_open(&self->path, trial->model, entropy_of(trial->problem), &trial->state,
                         arena);
  amsa_interior_answer_open(&self->answer, base, trial);
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("interior_point", self->state));
  return amsa_arena_check(arena, error);
}

static int check(const amsa_problem *problem, amsa_error *error) {
  AMSA_TRY(amsa_model_based_check_regularised(problem, error));
  if (!problem->game->info.horizon) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "method: this one needs a discounted or average-reward game; use auto");
}

/* Its matrix grows with a state's moves, and a small game needs none. */
static bool suits(const amsa_problem *problem) {
  const amsa_game_info *info = &problem->game->info;
  bool sparse = info->actions * info->mean_successors <= 256;
  return nodes_of(problem) >= 1000 && (sparse || is_large(problem));
}

/* The multigrid is gone whenever a scoring or the successor uses its own memory. */
static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double nodes = amsa_space_largest_block(info->states, info->populations, ranks);
  double first = amsa_model_based_bytes(problem, ranks) - amsa_dp_bytes(problem->game, ranks) +
                 amsa_interior_solver_bytes(info, nodes);
  return 8 * nodes * (9.0 * info->actions + 15) +
         fmax(first, choose_successor(problem)->bytes(problem, ranks));
}

static int64_t iterations(const amsa_problem *problem) {
  return nodes_of(problem) < 1e4 ? 4000 : 400;
}

const amsa_method amsa_interior_point_method = {.name = "interior_point",
                                                .check = check,
                                                .suits = suits,
                                                .iterations = iterations,
                                                .bytes = bytes,
                                                .create = create,
                                                .release = release,
                                                .start = start,
                                                .adopt_policy = adopt_policy,
                                                .restore = restore,
                                                .iterate = iterate,
                                                .guess = guess,
                                                .score = score};
