/* What method auto runs on a mean-field game with a model: implicit steps of mirror descent, solved
 * by Newton's method (docs/auto.md). This file turns the path of those steps into iterations, and
 * chooses the policy to report. The level's theta is the anchor. */
#include "methods/auto/path.h"
#include "methods/baseline.h"
#include "model/policy.h"
#include "systems/mfg/mfg.h"

/* The passes over each layer of the model that an iteration pays for. Near equilibrium it pays for
 * one, so that a run with no tolerance spends little on the last digits. */
static const double allowance = 16;
static const double near_distance = 1e-6;

/* The method rests at the first distance, and below the second once that has not halved for so many
 * iterations. */
static const double exact_distance = 1e-13;
static const double rounding_distance = 1e-9;
static const double patience = 1500;

static const double most_reseats = 10;

/* In a stationary game: for judging the start and each later policy, and for checking a density. */
enum { FIRST_PASSES = 20000, LATER_PASSES = 300, LIMIT_PASSES = 5000 };

typedef struct {
  amsa_baseline base;
  amsa_path path;
  bool judges; /* exploitability is cheap enough to choose the reported policy by */
  amsa_flow flow;
  double *value; /* a vector */

  /* All doubles, saved as one list. */
  struct {
    double spent; /* the iterations that pay for the work so far */
    double bar;   /* the exploitability, or guess at it, that a policy must match to be reported */
    double distance; /* the path's, when it last halved */
    double spent_by_then;
    double reseats; /* how often the path went on from another density */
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

/* Infinite if it is not found. Leaves the policy's flow, and in a stationary game its values. */
static double exploitability(auto_trial *self, const double *policy, amsa_budget *budget) {
  amsa_judge *judge = &self->base.judge;
  amsa_appraisal appraisal = {.best = true,
                              .value = judge->model->info->horizon ? NULL : self->value};
  judge->budget = budget;
  bool found = amsa_judge_induce(judge, policy, NULL, &self->flow) &&
               amsa_judge_appraise(judge, policy, &self->flow, &appraisal);
  double gap = appraisal.exploitability;
  /* Policies within rounding of each other tie. */
  return found && gap < INFINITY ? fmax(gap, 20 * appraisal.rounding) : INFINITY;
}

static void begin(auto_trial *self, amsa_budget *budget) {
  const double *policy = self->base.solution.policy;
  double gap = exploitability(self, policy, budget);
  if (budget->interrupted) return;
  bool known = gap < INFINITY;
  amsa_path_begin(&self->path, policy, known ? self->flow.density : self->base.model->initial,
                  known ? self->value : NULL);
  self->state.bar = self->path.map.entropy > 0 ? INFINITY : gap;
  self->state.distance = INFINITY;
}

/* Reports the path's last answer, unless an earlier one was better. */
static void offer_policy(auto_trial *self) {
  const amsa_model *model = self->base.model;
  const double *policy = self->path.map.policy, discount = model->info->discount;
  self->base.budget = (amsa_budget){.passes = LATER_PASSES + 2 * model->layers};
  double gap = self->judges ? exploitability(self, policy, &self->base.budget) : INFINITY;
  bool guessed = gap == INFINITY;
  if (guessed) gap = amsa_path_loss(&self->path) / (discount < 1 ? 1 - discount : 1);
  if (!(gap <= 1.01 * self->state.bar)) return;
  /* A guess that was too hopeful must not shut out a later policy that is known to be good. */
  if (!(guessed && self->judges)) self->state.bar = fmin(gap, self->state.bar);
  memcpy(self->base.solution.policy, policy, (size_t)self->base.level->size * sizeof(double));
  self->scored = false;
}

/* Whether the path had to go on from another density. */
static bool verify(auto_trial *self) {
  amsa_judge *judge = &self->base.judge;
  if (judge->model->info->horizon || self->state.reseats >= most_reseats) return false;
  self->base.budget = (amsa_budget){.passes = LIMIT_PASSES};
  judge->budget = &self->base.budget;
  if (!amsa_judge_induce(judge, self->path.map.policy, NULL, &self->flow) ||
      !amsa_path_verify(&self->path, self->flow.density))
    return false;
  self->state.reseats++;
  if (!self->judges) self->state.bar = INFINITY;
  return true;
}

static void note_progress(auto_trial *self) {
  double distance = amsa_path_distance(&self->path);
  if (!(distance < self->state.distance / 2)) return;
  bool arrives = distance < near_distance && self->state.distance >= near_distance;
  self->state.distance = arrives && verify(self) ? INFINITY : distance;
  self->state.spent_by_then = self->state.spent;
}

static bool is_at_rest(const auto_trial *self) {
  bool stalled = self->state.spent > self->state.spent_by_then + patience;
  return has_begun(self) && self->state.distance < (stalled ? rounding_distance : exact_distance);
}

static void advance(auto_trial *self, amsa_budget *budget) {
  const amsa_model *model = self->base.model;
  int64_t passes = model->passes;
  bool solved = amsa_path_advance(&self->path, budget);
  if (budget->interrupted) return;
  if (solved) offer_policy(self);
  double paid = self->state.distance < near_distance ? 1 : allowance;
  self->state.spent += (double)(model->passes - passes) / (double)model->layers / paid;
  if (solved) note_progress(self);
}

/* A correction cannot be saved half done, so it is made at once and later iterations pay it off. */
static bool iterate(amsa_trial *trial) {
  auto_trial *self = trial->self;
  bool in_debt = self->state.spent > (double)trial->engine.iteration;
  if (in_debt || is_at_rest(self)) return true;
  amsa_budget *budget = amsa_baseline_judge(trial)->budget;
  budget->passes = FIRST_PASSES + 2 * self->base.model->layers;
  (has_begun(self) ? advance : begin)(self, budget);
  self->base.level->step = self->path.map.terms.step;
  trial->interrupted = budget->interrupted;
  return !trial->interrupted;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  auto_trial *self = trial->self;
  amsa_mfg_solution *solution = &self->base.solution;
  if (!self->scored) {
    bool asked = budget->passes > 0;
    amsa_baseline_score(&self->base, NULL, budget, score);
    self->scored = asked && !budget->interrupted;
    self->score = *score;
  }
  *score = self->score;
  if (self->scored && solution->fixed_point && has_begun(self)) {
    amsa_map_estimate(&self->path.map, &self->flow, self->value);
    amsa_mfg_keep_fixed_point(trial, solution, &self->flow, budget, score);
  }
  if (score->estimated && has_begun(self))
    amsa_map_estimate(&self->path.map, &solution->flow, solution->value);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double vectors = (double)(amsa_newton_points(info) + 2) * (double)amsa_map_vectors(info);
  return amsa_baseline_bytes(problem, ranks, 1) +
         8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks);
}

static int open_trial(amsa_trial *trial, amsa_error *error) {
  static const amsa_trial_calls calls = {
      start, adopt_policy, restore, score, amsa_baseline_evaluate, amsa_mfg_yardstick, iterate};
  trial->calls = &calls;
  trial->method = "newton";
  AMSA_TRY(amsa_baseline_open(trial, sizeof(auto_trial), error));
  auto_trial *self = trial->self;
  amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  double entropy = ((const amsa_mfg_options *)trial->problem->options)->entropy;
  bool direct = self->base.judge.chain.direct_first && !model->moving;
  self->judges = entropy == 0 && (model->info->horizon || direct);
  self->flow = amsa_flow_allocate(model, arena);
  self->value = AMSA_NEW(arena, double, model->space.nodes);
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
