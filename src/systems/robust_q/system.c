/* The robust_q system's settings, memory, start and solution. */
#include "systems/robust_q/robust_q.h"

#include "dp/dp.h"
#include "model/policy.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct {
  double radius;
} settings;

static const amsa_option options[] = {
    {"radius", AMSA_REAL, offsetof(settings, radius), "0.1", "[0,1e6]",
     "Chi-square distance by which nature may change each transition row; 0 is plain Q-learning"},
    {0}};

static double radius_of(const amsa_problem *problem) {
  return ((const settings *)problem->options)->radius;
}

static int functions_of(const amsa_problem *problem) { return radius_of(problem) > 0 ? 3 : 1; }

static int describe(amsa_problem *problem, amsa_error *error) {
  static const char *const levels[] = {"q", "eta", "moments", NULL};
  static const char *const metrics[] = {"q_error", NULL};
  /* The dual variable grows as 1 / sqrt(radius), and rounding with it. */
  if (radius_of(problem) > 0 && radius_of(problem) < 1e-8)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "system.radius: %g is too small to resolve; give 0, or at least 1e-8",
                     radius_of(problem));
  return amsa_tabular_describe(problem, levels, metrics, error);
}

static int64_t iterations(const amsa_problem *problem) {
  return amsa_tabular_iterations(problem, 20, 10000);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  return (17.0 * info->actions + 2) * sizeof(double) * amsa_tabular_states(problem, ranks) +
         problem->sampling.type->bytes(&problem->sampling, problem->game, functions_of(problem),
                                       ranks);
}

/* ---- A trial ---- */

static void restore(amsa_trial *trial) {
  amsa_robust_q *self = trial->self;
  amsa_range rewards = self->base.rewards;
  double least = rewards.least / (1 - self->base.discount),
         most = rewards.most / (1 - self->base.discount);
  self->values = (amsa_range){least, most};
  self->highest_eta = most + (self->radius > 0 ? (most - least) / (2 * sqrt(self->radius)) : 0);
  self->per_unit = self->highest_eta > least ? 1 / (self->highest_eta - least) : 1;
  /* What the user starts from may lie outside, and the sampler relies on the bounds. */
  for (int i = 0; i < trial->problem->outline.levels && trial->theta[i]; i++)
    amsa_robust_q_operators.project(self, i, trial->theta[i]);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_robust_q *self = trial->self;
  restore(trial);
  amsa_sampler_start(&self->base.sampler, true);
  return AMSA_OK;
}

/* Robust value iteration, which `auto` runs when it has the model. */
static bool iterate_values(amsa_trial *trial) {
  amsa_robust_q *self = trial->self;
  if (self->settled) return true;
  double *q = trial->theta[AMSA_ROBUST_Q];
  amsa_model_freeze(self->base.model, &amsa_no_crowd, NULL);
  amsa_robust_q_values(self, q);
  memcpy(self->change, self->value, (size_t)self->base.model->space.nodes * sizeof(double));
  amsa_robust_q_bellman(self, q);
  amsa_robust_q_values(self, q);
  for (int64_t i = 0; i < self->base.model->space.nodes; i++)
    self->change[i] = self->value[i] - self->change[i];
  self->settled = amsa_tabular_settle(&self->base, 0, self->change, self->value);
  if (self->settled) amsa_robust_q_bellman(self, q);
  amsa_robust_q_operators.project(self, AMSA_ROBUST_Q, q);
  return true;
}

/* The residual bounds the distance to the true Q. The rounding of a huge penalty is left out. */
static void measure(amsa_trial *trial, amsa_budget *budget, amsa_score *result) {
  amsa_robust_q *self = trial->self;
  const amsa_model *model = self->base.model;
  if (amsa_tabular_can_score(trial, budget, result) && amsa_tabular_spend(trial, budget, result)) {
    double *residual = self->change;
    amsa_robust_q_values(self, self->q);
    amsa_robust_q_bellman(self, residual);
    double ordinary = self->base.ordinary / (1 - self->base.discount);
    for (int64_t i = 0; i < model->table; i++) {
      double size = fabs(self->q[i]), apart = residual[i] - self->q[i];
      residual[i] = size > ordinary && fabs(apart) <= 64 * DBL_EPSILON * size ? 0 : apart;
    }
    amsa_range range = amsa_table_range(model, residual);
    result->metric[0] = fmax(fabs(range.most), fabs(range.least)) / (1 - self->base.discount);
    result->rounding =
        DBL_EPSILON *
        fmin(ordinary, amsa_space_largest(&model->space, model->space.nodes, self->value)) /
        (1 - self->base.discount);
  }
  for (int64_t i = 0; model->barred && i < model->table; i++) self->q[i] += model->barred[i];
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *result) {
  amsa_robust_q *self = trial->self;
  memcpy(self->q, amsa_trial_point(trial, AMSA_ROBUST_Q),
         (size_t)trial->model->table * sizeof(double));
  amsa_policy_greedy(self->base.model, self->q, self->policy);
  measure(trial, budget, result);
}

/* Sets self->q to the robust Q of self->policy. Returns false if that did not converge. */
static bool evaluate_policy(amsa_trial *trial, amsa_budget *budget, amsa_score *result) {
  amsa_robust_q *self = trial->self;
  const amsa_model *model = self->base.model;
  memset(self->value, 0, (size_t)model->space.nodes * sizeof(double));
  for (bool settled = false; amsa_tabular_spend(trial, budget, result);) {
    amsa_robust_q_bellman(self, self->q);
    if (settled) return true;
    for (int64_t first = 0; first < model->space.nodes; first += AMSA_LANES) {
      double mean[AMSA_LANES];
      int64_t at = first * model->actions;
      amsa_tile_average(model->actions, self->policy + at, self->q + at, mean);
      for (int l = 0; l < AMSA_LANES; l++) {
        self->change[first + l] = mean[l] - self->value[first + l];
        self->value[first + l] = mean[l];
      }
    }
    settled = amsa_tabular_settle(&self->base, 0, self->change, self->value);
  }
  return false;
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *result, amsa_error *error) {
  amsa_robust_q *self = trial->self;
  AMSA_TRY(amsa_policy_check(self->base.model, self->policy, error));
  if (amsa_tabular_can_score(trial, budget, result) && evaluate_policy(trial, budget, result))
    measure(trial, budget, result);
  else
    for (int64_t i = 0; i < self->base.model->table; i++) self->q[i] = NAN;
  return AMSA_OK;
}

/* The range of values that the rewards allow, penalties aside. */
static double yardstick(amsa_trial *trial, amsa_budget *budget) {
  (void)budget;
  amsa_robust_q *self = trial->self;
  amsa_flow nobody = {.density = self->value, .aggregates = self->value};
  return amsa_range_from_top(self->base.model, &nobody, self->change).reach /
         (1 - self->base.discount);
}

static void allocate_duals(amsa_trial *trial) {
  const amsa_model *model = trial->model;
  amsa_array moments = amsa_array_widen(amsa_array_tiled("moments", NULL, &model->space, 2),
                                        "action", model->actions);
  moments.axis[0] = "moment";
  amsa_trial_add_level(trial, AMSA_ROBUST_ETA, amsa_model_tables(model, "eta", NULL));
  amsa_trial_add_level(trial, AMSA_ROBUST_MOMENTS, moments);
}

static int build(amsa_trial *trial, amsa_error *error) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  amsa_robust_q *self = trial->self = AMSA_NEW(arena, amsa_robust_q, 1);
  AMSA_TRY(amsa_arena_check(arena, error));
  int64_t table = model->table;
  self->radius = radius_of(trial->problem);
  amsa_trial_add_level(trial, AMSA_ROBUST_Q, amsa_model_tables(model, "q", NULL));
  if (!trial->sa)
    amsa_arrays_add(&trial->state, arena,
                    amsa_array_plain("settled", AMSA_INT64, &self->settled, NULL, 1));
  else
    allocate_duals(trial);
  self->q = amsa_trial_add_solution(trial, amsa_model_tables(model, "q", NULL));
  self->policy = amsa_trial_add_solution(trial, amsa_model_tables(model, "policy", NULL));
  self->change = AMSA_NEW(arena, double, table);
  self->value = AMSA_NEW(arena, double, model->space.nodes);
  amsa_robust_q_open_rows(self, model->actions, arena);
  if (!trial->sampling.type->has_agents) return AMSA_OK;
  self->uniform = AMSA_NEW(arena, double, table);
  self->visits = AMSA_NEW(arena, double, table);
  amsa_arrays_add(&trial->state, arena, amsa_model_tables(model, "visits", self->visits));
  AMSA_TRY(amsa_arena_check(arena, error));
  amsa_policy_uniform(model, self->uniform);
  return AMSA_OK;
}

static int create(amsa_trial *trial, amsa_error *error) {
  return amsa_tabular_connect(trial, build(trial, error), &amsa_robust_q_operators,
                              functions_of(trial->problem), error);
}

#define COMMON                                                                                    \
  .iterations = iterations, .bytes = bytes, .create = create, .start = start, .restore = restore, \
  .score = score
static const amsa_method value_iteration = {.name = "value_iteration",
                                            .takes_levels = true,
                                            .check = amsa_tabular_needs_exact,
                                            .iterate = iterate_values,
                                            COMMON};
static const amsa_method learner = {.name = "amsa", .stochastic = true, COMMON};
static const amsa_method *const methods[] = {&value_iteration, &learner, NULL};

const amsa_system_type amsa_robust_q_system = {
    .name = "robust_q",
    .summary = "Q-learning that is robust to a chi-square ball around each transition",
    .options = options,
    .options_size = sizeof(settings),
    .game_kinds = 1U << AMSA_MDP,
    .describe = describe,
    .methods = methods,
    .evaluate = evaluate,
    .yardstick = yardstick};
