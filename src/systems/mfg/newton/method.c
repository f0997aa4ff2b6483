/* Implicit steps of mirror descent, solved by Newton's method (docs/methods.md). An iteration is
 * one correction. This file also chooses the policy to report: by exploitability where that is
 * cheap, and else by an estimate. The level's theta is the anchor, and its step the implicit one.
 * That grows while corrections succeed; when it cannot, the anchor moves. */
#include "systems/mfg/model_based.h"
#include "systems/mfg/newton/path.h"

/* Work is counted in passes over each layer of the model, and far from equilibrium in sixteens. */
static const double early_passes = 16;
static const double near_distance = 1e-6;

/* The method rests at the first distance, and below the second once that has not halved for so much
 * work. */
static const double exact_distance = 1e-13;
static const double rounding_distance = 1e-9;
static const double patience = 1500;

static const double most_reseats = 10;

/* In a stationary game: for judging the start and each later policy, and for checking a density. */
enum { FIRST_PASSES = 20000, LATER_PASSES = 300, LIMIT_PASSES = 5000 };

typedef struct {
  amsa_model_based base;
  amsa_path path;
  bool scores; /* exploitability is cheap enough to choose the reported policy by */
  amsa_flow flow;
  double *value; /* a vector */

  /* All doubles, saved as one list. */
  struct {
    double work;
    double bar; /* the exploitability, or guess at it, that a policy must match to be reported */
    double distance; /* the path's, when it last halved */
    double work_by_then;
    double reseats; /* how often the path went on from another density */
  } state;
  int64_t knows_bar; /* saved. The bar of format 1 was a settled gap, which may be far lower */

  bool scored; /* the solution and `score` belong to the reported policy */
  amsa_score score;
} newton_method;

static bool has_begun(const newton_method *self) { return self->path.state.unit > 0; }

static void restore(amsa_trial *trial) {
  newton_method *self = trial->self;
  amsa_model_based *base = &self->base;
  if (!has_begun(self)) amsa_policy_softmax_all(base->model, base->theta, base->solution.policy);
  trial->step[AMSA_POLICY_LEVEL] = self->path.map.terms.step;
  self->scored = false;
}

/* Infinite if it is not found. Leaves the policy's flow, and in a stationary game its values. */
static double exploitability(newton_method *self, const double *policy, amsa_budget *budget) {
  amsa_dp *dp = &self->base.dp;
  amsa_evaluation evaluation = {.best = true,
                                .value = dp->model->info->horizon ? NULL : self->value};
  dp->budget = budget;
  bool found = amsa_dp_mean_field(dp, policy, NULL, &self->flow) &&
               amsa_dp_evaluate(dp, policy, &self->flow, &evaluation);
  double gap = evaluation.exploitability;
  /* Policies within rounding of each other tie. */
  return found && gap < INFINITY ? fmax(gap, 20 * evaluation.rounding) : INFINITY;
}

static void begin(newton_method *self, amsa_budget *budget) {
  const double *policy = self->base.solution.policy;
  double gap = exploitability(self, policy, budget);
  if (budget->interrupted) return;
  bool known = gap < INFINITY;
  amsa_path_begin(&self->path, policy, known ? self->flow.density : self->base.model->initial,
                  known ? self->value : NULL);
  self->state.bar = self->path.map.entropy > 0 ? INFINITY : gap;
  self->state.distance = INFINITY;
  self->knows_bar = true;
}

static void measure_bar(newton_method *self, amsa_budget *budget) {
  double gap = exploitability(self, self->base.solution.policy, budget);
  if (budget->interrupted) return;
  self->state.bar = fmax(self->state.bar, gap);
  self->state.distance = INFINITY; /* so that a path at rest offers its answer again */
  self->knows_bar = true;
}

/* Reports the path's last answer, unless an earlier one was better. */
static void offer_policy(newton_method *self) {
  const amsa_model *model = self->base.model;
  const double *policy = self->path.map.policy, discount = model->info->discount;
  self->base.budget = (amsa_budget){.passes = LATER_PASSES + 2 * model->layers};
  double gap = self->scores ? exploitability(self, policy, &self->base.budget) : INFINITY;
  bool guessed = gap == INFINITY;
  if (guessed) gap = amsa_path_loss(&self->path) / (discount < 1 ? 1 - discount : 1);
  if (!(gap <= 1.01 * self->state.bar)) return;
  /* A guess that was too hopeful must not shut out a later policy that is known to be good. */
  if (!(guessed && self->scores)) self->state.bar = fmin(gap, self->state.bar);
  memcpy(self->base.solution.policy, policy, (size_t)self->base.size * sizeof(double));
  self->scored = false;
}

/* Whether the path had to go on from another density. */
static bool verify(newton_method *self) {
  amsa_dp *dp = &self->base.dp;
  if (dp->model->info->horizon || self->state.reseats >= most_reseats) return false;
  self->base.budget = (amsa_budget){.passes = LIMIT_PASSES};
  dp->budget = &self->base.budget;
  if (!amsa_dp_mean_field(dp, self->path.map.policy, NULL, &self->flow) ||
      !amsa_path_verify(&self->path, self->flow.density))
    return false;
  self->state.reseats++;
  if (!self->scores) self->state.bar = INFINITY;
  return true;
}

static void note_progress(newton_method *self) {
  double distance = amsa_path_distance(&self->path);
  if (!(distance < self->state.distance / 2)) return;
  bool arrives = distance < near_distance && self->state.distance >= near_distance;
  self->state.distance = arrives && verify(self) ? INFINITY : distance;
  self->state.work_by_then = self->state.work;
}

static bool is_at_rest(const newton_method *self) {
  bool stalled = self->state.work > self->state.work_by_then + patience;
  return has_begun(self) && self->state.distance < (stalled ? rounding_distance : exact_distance);
}

static void advance(newton_method *self, amsa_budget *budget) {
  const amsa_model *model = self->base.model;
  int64_t passes = model->passes;
  bool solved = amsa_path_advance(&self->path, budget);
  if (budget->interrupted) return;
  if (solved) offer_policy(self);
  double unit = self->state.distance < near_distance ? 1 : early_passes;
  self->state.work += (double)(model->passes - passes) / (double)model->layers / unit;
  if (solved) note_progress(self);
}

static bool iterate(amsa_trial *trial) {
  newton_method *self = trial->self;
  if (is_at_rest(self) && self->knows_bar) return true;
  amsa_model_based_refill(trial);
  amsa_budget *budget = &self->base.budget;
  budget->passes = FIRST_PASSES + 2 * self->base.model->layers;
  if (!has_begun(self))
    begin(self, budget);
  else if (!self->knows_bar)
    measure_bar(self, budget);
  else
    advance(self, budget);
  trial->step[AMSA_POLICY_LEVEL] = self->path.map.terms.step;
  trial->interrupted = budget->interrupted;
  return !trial->interrupted;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  newton_method *self = trial->self;
  amsa_mfg_solution *solution = &self->base.solution;
  if (!self->scored) {
    bool asked = budget->passes > 0;
    amsa_model_based_score(&self->base, NULL, budget, score);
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
  return amsa_model_based_bytes(problem, ranks) +
         8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks);
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_model_based_create(trial, sizeof(newton_method), error));
  newton_method *self = trial->self;
  amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  double entropy = ((const amsa_mfg_options *)trial->problem->options)->entropy;
  bool direct = self->base.dp.chain.direct_first && !model->moving;
  self->scores = entropy == 0 && (model->info->horizon || direct);
  self->flow = amsa_flow_allocate(model, arena);
  self->value = AMSA_NEW(arena, double, model->space.nodes);
  amsa_path_open(&self->path, model, entropy, self->base.theta, &trial->state, arena);
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("progress", self->state));
  amsa_trial_keep(trial, "knows_bar", AMSA_INT64, &self->knows_bar);
  amsa_arrays_add(&trial->state, arena,
                  amsa_model_tables(model, "reported_policy", self->base.solution.policy));
  return amsa_arena_check(arena, error);
}

const amsa_method amsa_newton_method = {.name = "newton",
                                        .few_iterations = true,
                                        .check = amsa_model_based_check_regularised,
                                        .suits = amsa_model_based_suits_all,
                                        .iterations = amsa_model_based_iterations,
                                        .bytes = bytes,
                                        .create = create,
                                        .adopt_policy = amsa_model_based_adopt_logits,
                                        .restore = restore,
                                        .iterate = iterate,
                                        .score = score};
