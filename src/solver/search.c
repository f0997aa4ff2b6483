/* The search for a game's unknowns (docs/prices.md). An iteration is one of the present attempt's.
 *
 * Each attempt begins from the last one's policy, and its misses lead to the next values. With a
 * model that goes on to the root. With samples it ends near it; one learner then keeps running, and
 * the unknowns follow as its slowest level. */
#include "linalg/krylov.h"
#include "solver/subsolve.h"
#include "solver/unknowns.h"
#include "solver/verdict.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double rough_gap = 0.01;      /* of a sampled attempt */
static const double tracking_growth = 1.3; /* of a learner's iterations between two steps */
static const double tracked_error = 3e-3;  /* a run may end only once a step saw no more */

typedef enum { SEARCHING, MIXING, LAST_SOLVE, TRACKING, UNSCORED, ENDED } stage;

typedef struct {
  amsa_attempt *attempt, *spare;

  /* Saved. */
  double *end_policy[2]; /* at the ends of one unknown's bracket, by the sign of the miss */
  struct {
    double values[AMSA_MAX_UNKNOWNS]; /* of the attempt */
    double stage, must_move, order;
    double jump[2]; /* the misses on its two sides */
    double worst_gap, next_step, last_error;
    amsa_subsolve solve;
    amsa_roots roots;
  } state;

  char diagnosis[AMSA_REASON_SIZE];
} search;

/* The array of a solution from which a trial can begin. */
static const amsa_array *policy_of(const amsa_trial *trial) {
  const amsa_array *policy = amsa_arrays_find(&trial->solution, "policy");
  return policy ? policy : amsa_arrays_find(&trial->solution, "choice");
}

static void copy_policy(const amsa_trial *trial, double *to, const double *from) {
  memcpy(to, from, (size_t)amsa_array_local_size(policy_of(trial)) * sizeof *to);
}

static void redirect(amsa_arrays *own, const amsa_arrays *attempts) {
  for (int i = 0; i < attempts->count; i++) {
    const char *name = own->item[i].name;
    own->item[i] = attempts->item[i];
    own->item[i].name = name;
  }
}

/* Makes the spare attempt the present one. The trial's lists begin with that one's arrays. */
static void swap_attempts(amsa_trial *trial) {
  search *self = trial->self;
  amsa_attempt *old = self->attempt;
  self->attempt = self->spare;
  self->spare = old;
  trial->attempt = &self->attempt->trial;
  redirect(&trial->state, &trial->attempt->state);
  redirect(&trial->solution, &trial->attempt->solution);
  redirect(&trial->tracked, &trial->attempt->tracked);
  memcpy(self->state.values, self->attempt->values, sizeof self->state.values);
  amsa_attempt_close(old);
}

static int carry_on_at(amsa_trial *trial, const double *values, amsa_error *error) {
  search *self = trial->self;
  AMSA_TRY(amsa_attempt_open(self->spare, trial, values, error));
  AMSA_TRY(amsa_attempt_take_over(self->spare, self->attempt, error));
  swap_attempts(trial);
  return AMSA_OK;
}

/* A policy that the new game refuses, as its legal actions differ, is not begun from. */
static int begin_at(amsa_trial *trial, const double *values, amsa_error *error) {
  search *self = trial->self;
  amsa_trial *next = &self->spare->trial;
  AMSA_TRY(amsa_attempt_open(self->spare, trial, values, error));
  AMSA_TRY(amsa_trial_start(next, error));
  const amsa_array *policy = policy_of(next);
  copy_policy(next, policy->data, policy_of(trial->attempt)->data);
  if (self->state.stage == MIXING) {
    int newest = self->state.jump[0] < 0;
    double share = self->state.roots.x[0];
    amsa_combine(amsa_array_local_size(policy), 1 - share, self->end_policy[newest], share,
                 self->end_policy[!newest], policy->data);
  }
  if (!next->problem->method->adopt_policy || amsa_trial_adopt_policy(next, &(amsa_error){0})) {
    amsa_attempt_close(self->spare);
    AMSA_TRY(amsa_attempt_open(self->spare, trial, values, error));
    AMSA_TRY(amsa_trial_start(next, error));
  }
  amsa_trial_restore(next);
  swap_attempts(trial);
  self->state.solve = (amsa_subsolve){0};
  self->state.must_move = false;
  return AMSA_OK;
}

/* ---- Iterations ---- */

static bool find_misses(amsa_trial *trial, double *miss) {
  const amsa_unknowns *unknowns = trial->problem->unknowns;
  amsa_unknowns_find_misses(unknowns, trial->attempt, miss);
  for (int i = 0; i < unknowns->count; i++)
    if (!isfinite(miss[i])) return false;
  return true;
}

static void take_misses(amsa_trial *trial) {
  search *self = trial->self;
  const amsa_unknowns *unknowns = trial->problem->unknowns;
  amsa_roots *roots = &self->state.roots;
  double miss[AMSA_MAX_UNKNOWNS] = {0};
  if (self->state.stage == LAST_SOLVE || amsa_roots_have_ended(roots)) {
    bool tracks = roots->noisy && roots->phase != AMSA_ROOT_OUTSIDE;
    self->state.stage = tracks ? TRACKING : ENDED;
    return;
  }
  if (!find_misses(trial, miss)) {
    self->state.stage = UNSCORED;
    return;
  }
  bool mixing = self->state.stage == MIXING;
  if (self->end_policy[0] && !mixing)
    copy_policy(trial, self->end_policy[miss[0] < 0], policy_of(trial)->data);
  self->state.worst_gap = fmax(self->state.worst_gap, self->state.solve.gap);
  double tried = roots->x[0];
  amsa_roots_tell(roots, unknowns->bounds, miss);
  self->state.must_move = true;
  if (roots->phase == AMSA_ROOT_JUMPED && !mixing && self->end_policy[0]) {
    /* Agents who are indifferent at the jump can meet the target by splitting. */
    memcpy(self->state.jump, roots->end_miss, sizeof self->state.jump);
    amsa_roots_begin_between(roots);
    self->state.stage = MIXING;
  } else if (amsa_roots_have_ended(roots) && !mixing) {
    bool there = !roots->noisy && unknowns->count == 1 && roots->x[0] == tried;
    self->state.stage = there ? ENDED : LAST_SOLVE;
    self->state.must_move = !there;
  }
}

static int64_t attempt_budget(const amsa_problem *problem) {
  return problem->method->iterations ? problem->method->iterations(problem) : 10000;
}

static bool solve(amsa_trial *trial) {
  search *self = trial->self;
  const amsa_roots *roots = &self->state.roots;
  bool mixing = self->state.stage == MIXING;
  if (self->state.must_move &&
      begin_at(trial, mixing ? self->state.values : roots->x, &trial->fault))
    return false;
  amsa_score score;
  if (mixing) {
    if (!amsa_subsolve_score(trial->attempt, trial, &score)) return false;
    self->state.solve.done = true;
  } else {
    double goal = roots->noisy ? rough_gap : fmin(1e-8, 1e-14 + 1e-6 * roots->least_error);
    int64_t most = attempt_budget(trial->attempt->problem) / (roots->noisy ? 10 : 1);
    if (!amsa_subsolve_iterate(&self->state.solve, trial->attempt, trial, goal, most, &score))
      return false;
  }
  if (self->state.solve.done) take_misses(trial);
  return true;
}

/* The misses are from fresh samples, since the learner's own lag behind a step. */
static bool track(amsa_trial *trial) {
  search *self = trial->self;
  double now = (double)trial->attempt->iteration, miss[AMSA_MAX_UNKNOWNS];
  if (now >= self->state.next_step) {
    amsa_score score;
    if (!amsa_subsolve_score(trial->attempt, trial, &score)) return false;
    self->state.next_step = ceil(tracking_growth * now);
    if (!score.missing && find_misses(trial, miss)) {
      self->state.last_error = amsa_roots_error(&self->state.roots, miss);
      amsa_roots_track(&self->state.roots, trial->problem->unknowns->bounds, miss);
      if (carry_on_at(trial, self->state.roots.x, &trial->fault)) return false;
    }
  }
  return amsa_subsolve_advance(trial->attempt, trial);
}

static void show_state(amsa_trial *trial) {
  const search *self = trial->self;
  memcpy(trial->step, trial->attempt->step,
         (size_t)(trial->problem->outline.levels + 1) * sizeof *trial->step);
  trial->exploring = trial->attempt->exploring ||
                     (self->state.roots.noisy && self->state.last_error > tracked_error);
  trial->exhausted = self->state.stage >= UNSCORED;
}

static bool iterate(amsa_trial *trial) {
  const search *self = trial->self;
  if (trial->exhausted) return true;
  bool done = self->state.stage == TRACKING ? track(trial) : solve(trial);
  show_state(trial);
  return done;
}

/* ---- The score ---- */

#define SAY(...) snprintf(self->diagnosis, sizeof self->diagnosis, __VA_ARGS__)

static const char *diagnose(amsa_trial *trial) {
  search *self = trial->self;
  const amsa_unknowns *unknowns = trial->problem->unknowns;
  const amsa_roots *roots = &self->state.roots;
  const char *name = unknowns->target[0];
  const char *doubt = self->state.worst_gap > 10 * amsa_acceptable_gap(trial->problem)
                          ? ", but not every solve came near an equilibrium"
                          : "";
  double target = unknowns->value[0];
  char at[AMSA_VALUES_TEXT];
  amsa_unknowns_print(unknowns, self->state.values, at);
  if (self->state.stage == UNSCORED)
    SAY("at %s the targets have no finite value; try other values for the unknowns", at);
  else if (roots->phase == AMSA_ROOT_OUTSIDE)
    SAY("the bracket of %.60s shows no root: %.60s is %.6g at %.9g and %.6g at %.9g, and its "
        "target "
        "is %.9g%s",
        unknowns->key[0], name, target + roots->end_miss[1], roots->end[1],
        target + roots->end_miss[0], roots->end[0], target, doubt);
  else if (self->state.jump[0] != 0)
    SAY("at %s, %.60s jumps between %.6g and %.6g, across its target%s", at, name,
        target + self->state.jump[0], target + self->state.jump[1], doubt);
  else if (roots->phase == AMSA_ROOT_STUCK)
    SAY("no step from %s came nearer to the targets%s", at, doubt);
  else
    return NULL;
  return self->diagnosis;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  const search *self = trial->self;
  double miss[AMSA_MAX_UNKNOWNS];
  amsa_trial_score(trial->attempt, budget, score, &trial->fault);
  amsa_unknowns_find_misses(trial->problem->unknowns, trial->attempt, miss);
  score->metric[trial->problem->outline.metrics - 2] =
      isnan(score->metric[0]) ? NAN : amsa_roots_error(&self->state.roots, miss);
  if (diagnose(trial)) score->diagnosis = self->diagnosis;
}

static double guess(const amsa_trial *trial) {
  return ((const search *)trial->self)->state.solve.done ? 0 : INFINITY;
}

/* ---- The method ---- */

static double digest_order(const amsa_unknowns *unknowns) {
  uint32_t digest = 0;
  for (int i = 0; i < unknowns->count; i++) {
    for (const char *c = unknowns->key[i]; *c; c++) digest = 31 * digest + (unsigned char)*c;
    digest = 31 * digest + (uint32_t)unknowns->index[i];
  }
  return digest;
}

static int start(amsa_trial *trial, amsa_error *error) {
  return amsa_trial_start(trial->attempt, error);
}

static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  if (trial->attempt->problem->method->adopt_policy)
    return amsa_trial_adopt_policy(trial->attempt, error);
  return amsa_fail(error, AMSA_BAD_INPUT, "the method does not begin from a policy");
}

static void restore(amsa_trial *trial) {
  search *self = trial->self;
  bool moved = false;
  for (int i = 0; i < AMSA_MAX_UNKNOWNS; i++)
    moved |= self->state.values[i] != self->attempt->values[i];
  if (self->state.order != digest_order(trial->problem->unknowns))
    amsa_fail(&trial->fault, AMSA_BAD_INPUT,
              "unknowns: they and the targets must keep their order on resume");
  if (trial->fault.code || !moved || carry_on_at(trial, self->state.values, &trial->fault))
    amsa_trial_restore(trial->attempt);
  show_state(trial);
}

static void list_arrays(amsa_trial *trial, amsa_arrays *own, const amsa_arrays *attempts) {
  for (int i = 0; i < attempts->count; i++) {
    amsa_array array = attempts->item[i];
    bool of_any_trial = own == &trial->state && i >= attempts->count - AMSA_TRIAL_NUMBERS;
    array.name = amsa_arena_print(&trial->arena, of_any_trial ? "attempt_%s" : "%s", array.name);
    amsa_arrays_add(own, &trial->arena, array);
  }
}

static int create(amsa_trial *trial, amsa_error *error) {
  const amsa_unknowns *unknowns = trial->problem->unknowns;
  amsa_arena *arena = &trial->arena;
  amsa_attempt *attempts = AMSA_NEW(arena, amsa_attempt, 2);
  search *self = AMSA_NEW(arena, search, 1);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(arena, error), error));
  *self = (search){attempts, attempts + 1,
                   .state = {.order = digest_order(unknowns), .last_error = INFINITY}};
  trial->self = self;
  bool exact = trial->sampling.type->exact;
  amsa_roots_begin(&self->state.roots, unknowns->count, unknowns->bounds, unknowns->value, !exact);
  memcpy(self->state.values, self->state.roots.x, sizeof self->state.values);
  AMSA_TRY(amsa_attempt_open(self->attempt, trial, self->state.values, error));
  const amsa_trial *first = trial->attempt = &self->attempt->trial;
  if (!policy_of(first) || !amsa_arrays_find(&first->solution, "aggregates"))
    return amsa_fail(error, AMSA_BAD_INPUT, "targets: the %s system finds no aggregates",
                     trial->problem->system->name);
  list_arrays(trial, &trial->state, &first->state);
  list_arrays(trial, &trial->solution, &first->solution);
  list_arrays(trial, &trial->tracked, &first->tracked);
  amsa_array values =
      amsa_array_plain("unknowns", AMSA_FLOAT64, self->state.values, "unknown", unknowns->count);
  amsa_arrays_add(&trial->solution, arena, values);
  amsa_arrays_add(&trial->tracked, arena, values);
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("search", self->state));
  for (int i = 0; exact && unknowns->count == 1 && i < 2; i++) {
    amsa_array shape = *policy_of(first);
    shape.name = i ? "policy_below_target" : "policy_above_target";
    shape.space = shape.space ? &trial->model->space : NULL; /* which outlasts the attempt */
    self->end_policy[i] = amsa_trial_add_state(trial, shape);
  }
  return amsa_arena_check(arena, error);
}

static void release(amsa_trial *trial) {
  const search *self = trial->self;
  amsa_attempt_close(self->attempt);
  amsa_attempt_close(self->spare);
}

static int64_t iterations(const amsa_problem *search_problem) {
  amsa_problem problem;
  amsa_attempt_problem(search_problem, &problem);
  return attempt_budget(&problem) * (problem.sampling.type->exact ? 25 : 2);
}

/* Two attempts are open while one takes over. */
static double bytes(const amsa_problem *search_problem, int ranks) {
  amsa_problem problem;
  amsa_attempt_problem(search_problem, &problem);
  return 2 * amsa_problem_bytes(&problem, ranks, 1);
}

#define SEARCH_CALLS                                                                  \
  .name = "search", .draws_rows = true, .iterations = iterations, .bytes = bytes,     \
  .create = create, .release = release, .start = start, .adopt_policy = adopt_policy, \
  .restore = restore, .iterate = iterate, .score = score

const amsa_method amsa_exact_search_method = {SEARCH_CALLS, .guess = guess};
const amsa_method amsa_sampled_search_method = {SEARCH_CALLS};
