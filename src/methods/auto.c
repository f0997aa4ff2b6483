/* What method auto runs on a mean-field game with a model: implicit steps of mirror descent, solved
 * by Newton's method (docs/auto.md). This file turns the path of those steps into iterations, and
 * chooses the policy to report. The level's theta is the anchor. */
#include "methods/auto_path.h"
#include "methods/baseline.h"
#include "model/policy.h"
#include "systems/mfg/mfg.h"

/* Passes over each layer of the model that an iteration pays for. */
static const double allowance = 16;
/* The method rests at the first distance from equilibrium, and below the second once that has
 * stopped falling. */
static const double exact_distance = 1e-13;
static const double near_distance = 1e-7;

/* For judging one policy of a stationary game. */
enum { JUDGE_PASSES = 3000 };

typedef struct {
  amsa_baseline base;
  amsa_path path;
  bool judges; /* exploitability is cheap enough to choose the reported policy by */
  amsa_flow flow;

  /* All doubles, saved as one list. */
  struct {
    double spent;    /* passes over each layer */
    double bar;      /* the exploitability that a policy must match to be reported */
    double distance; /* the path's, when it last halved */
    double spent_by_then;
    double resting;
  } state;

  bool scored; /* the solution and `score` belong to the reported policy */
  amsa_score score;
} auto_trial;

static bool has_begun(const auto_trial *self) { return self->path.state.unit > 0; }

static int start(amsa_trial *trial, amsa_error *error) {
  (void)trial, (void)error;
  return AMSA_OK;
}

static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  auto_trial *self = trial->self;
  AMSA_TRY(amsa_policy_check(self->base.model, self->base.solution.policy, error));
  amsa_policy_logits(self->base.model, self->base.solution.policy, self->base.level->theta);
  return AMSA_OK;
}

static void restore(amsa_trial *trial) {
  auto_trial *self = trial->self;
  amsa_baseline *base = &self->base;
  if (!has_begun(self))
    amsa_policy_softmax_all(base->model, base->level->theta, base->solution.policy);
  base->level->step = self->path.map.terms.step;
  self->scored = false;
}

/* Infinite if it is not found. The policy's flow is left in self->flow; `value` may be NULL. */
static double exploitability(auto_trial *self, const double *policy, double *value) {
  amsa_judge *judge = &self->base.judge;
  amsa_budget budget = {.passes = JUDGE_PASSES + 2 * self->base.model->layers};
  amsa_appraisal appraisal = {.best = true};
  appraisal.value = value;
  judge->budget = &budget;
  bool found = amsa_judge_induce(judge, policy, NULL, &self->flow) &&
               amsa_judge_appraise(judge, policy, &self->flow, &appraisal);
  judge->budget = NULL;
  double gap = appraisal.best_return - appraisal.own_return;
  /* Policies within rounding of each other tie. */
  return found && gap < INFINITY ? fmax(gap, 1e-14 * fabs(appraisal.own_return)) : INFINITY;
}

static void begin(auto_trial *self) {
  amsa_mfg_solution *solution = &self->base.solution;
  double gap = exploitability(self, solution->policy, solution->value);
  bool known = gap < INFINITY;
  amsa_path_begin(&self->path, solution->policy,
                  known ? self->flow.density : self->base.model->initial,
                  known ? solution->value : NULL);
  self->state.bar = self->path.map.entropy > 0 ? INFINITY : gap;
  self->state.distance = INFINITY;
  self->scored = false;
}

/* An estimate must only beat the starting policy: one that was too hopeful would else shut out all
 * later policies. */
static void offer_policy(auto_trial *self) {
  const double *policy = self->path.map.policy;
  const amsa_game_info *info = self->base.model->info;
  double gap = self->judges ? exploitability(self, policy, NULL) : INFINITY;
  bool exact = gap < INFINITY;
  if (!exact) gap = self->path.state.regret / (info->discount < 1 ? 1 - info->discount : 1);
  if (!(gap <= 1.01 * self->state.bar)) return;
  self->state.bar = exact ? fmin(gap, self->state.bar) : INFINITY;
  memcpy(self->base.solution.policy, policy, (size_t)self->base.level->size * sizeof(double));
  self->scored = false;
}

static void note_progress(auto_trial *self) {
  double distance = amsa_path_distance(&self->path);
  if (!(distance < self->state.distance / 2)) return;
  self->state.distance = distance;
  self->state.spent_by_then = self->state.spent;
}

static bool may_rest(const auto_trial *self) {
  bool stalled = self->state.spent > 1.25 * self->state.spent_by_then + 50 * allowance;
  return self->state.distance < (stalled ? near_distance : exact_distance);
}

static void work(auto_trial *self) {
  amsa_model *model = self->base.model;
  int64_t passes = model->passes;
  if (!has_begun(self)) {
    begin(self);
    return;
  }
  bool solved = amsa_path_advance(&self->path);
  if (solved) offer_policy(self);
  self->state.spent += fmax(1, (double)(model->passes - passes) / (double)model->layers);
  if (solved) note_progress(self);
  self->state.resting = may_rest(self);
}

/* A correction cannot be saved half done, so it is made at once and later iterations pay it off. */
static bool iterate(amsa_trial *trial) {
  auto_trial *self = trial->self;
  double earned = allowance * (double)(trial->engine.iteration + 1);
  while (self->state.resting == 0 && self->state.spent < earned) work(self);
  self->base.level->step = self->path.map.terms.step;
  return true;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  auto_trial *self = trial->self;
  amsa_mfg_solution *solution = &self->base.solution;
  if (self->scored) {
    *score = self->score;
    return;
  }
  bool found = amsa_baseline_score(&self->base, NULL, budget, score);
  if (!found && has_begun(self))
    amsa_map_estimate(&self->path.map, &solution->flow, solution->value);
  self->scored = found && !score->missing;
  self->score = *score;
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double vectors = (double)(amsa_newton_points(info) + 2) * (double)amsa_map_vectors(info);
  return amsa_baseline_bytes(problem, ranks, 1) +
         8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks);
}

static int open_trial(amsa_trial *trial, amsa_error *error) {
  static const amsa_trial_calls calls = {start, adopt_policy,           restore,
                                         score, amsa_baseline_evaluate, iterate};
  trial->calls = &calls;
  trial->method = "newton";
  AMSA_TRY(amsa_baseline_open(trial, sizeof(auto_trial), error));
  auto_trial *self = trial->self;
  amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  double entropy = ((const amsa_mfg_options *)trial->problem->options)->entropy;
  self->judges = entropy == 0 && (model->info->horizon || self->base.judge.chain.direct_first);
  self->flow = amsa_flow_allocate(model, arena);
  amsa_path_open(&self->path, model, entropy, self->base.level->theta, &trial->state, arena);
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("progress", self->state));
  amsa_arrays_add(&trial->state, arena,
                  amsa_model_tables(model, "reported_policy", self->base.solution.policy));
  return amsa_arena_check(arena, error);
}

const amsa_method_kind amsa_newton_method = {bytes, open_trial};

/* Beyond these sizes one correction would take too long to interrupt, and its basis too much
 * memory. */
bool amsa_newton_suits(const amsa_game_info *info) {
  double nodes = amsa_space_largest_block(info->states, info->populations, 1);
  return info->states < 100000 && nodes * (double)amsa_map_vectors(info) <= 1e6;
}
