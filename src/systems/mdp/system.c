/* The mdp system: its choice of a method, and a trial's memory, start and iterations. */
#include "systems/mdp/mdp.h"

#include "model/policy.h"
#include "systems/tabular.h"

#include <math.h>
#include <string.h>

typedef enum { POLICY_ITERATION, COUNTING, Q_LEARNING } method;

/* An agent's sample takes time in proportion to the first, and memory goes with the second. */
enum { WIDEST_COUNTED_ROW = 256, MOST_COUNTS = 1 << 25 };

static double layers_of(const amsa_problem *problem) {
  return fmax(1, (double)problem->game->info.horizon);
}

static method method_of(const amsa_problem *problem) {
  if (problem->method->stochastic) return Q_LEARNING;
  return problem->sampling.type->exact ? POLICY_ITERATION : COUNTING;
}

static int check_counts(const amsa_problem *problem, amsa_error *error) {
  double width = (double)amsa_counts_width(problem->game);
  bool fits = width * amsa_game_rows(&problem->game->info) * layers_of(problem) <= MOST_COUNTS;
  const amsa_sampler_type *sampler = problem->sampling.type;
  if (!sampler->exact && fits && (width <= WIDEST_COUNTED_ROW || !sampler->has_agents))
    return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "method: this one needs samples, and few enough successors to count");
}

static int functions_of(const amsa_problem *problem) {
  bool counted = method_of(problem) == COUNTING && problem->sampling.type->has_agents;
  return counted ? (int)amsa_counts_width(problem->game) : 1;
}

static int describe(amsa_problem *problem, amsa_error *error) {
  (void)error;
  problem->outline = (amsa_outline){.levels = 1,
                                    .level = {"q"},
                                    .metrics = 3,
                                    .metric = {"exploitability", "q_error", "return"},
                                    .inconclusive = 1U << AMSA_MDP_RETURN};
  return AMSA_OK;
}

static int64_t iterations(const amsa_problem *problem) {
  if (method_of(problem) == POLICY_ITERATION) return 10;
  double functions = functions_of(problem), layers = layers_of(problem);
  double plain = (double)amsa_tabular_iterations(problem, 5 + functions, 0);
  return 1000 * (int64_t)fmax(1, plain / (layers * (1 + functions / 8)) / 1000);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_instance *game = problem->game;
  method chosen = method_of(problem);
  int blocks = problem->sampling.type->has_agents ? 1 : ranks;
  double tables = chosen == Q_LEARNING ? 10 : 4, planner = amsa_dp_bytes(game, blocks);
  if (chosen == COUNTING) {
    tables += 3 * (double)amsa_counts_width(game);
    planner *= 2;
  }
  double sampler =
      chosen == POLICY_ITERATION
          ? 0
          : problem->sampling.type->bytes(&problem->sampling, game, functions_of(problem), ranks);
  return (tables * game->info.actions + 2) * layers_of(problem) * sizeof(double) *
             amsa_space_largest_block(game->info.states, 1, blocks) +
         planner + sampler;
}

/* ---- A trial ---- */

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_mdp *self = trial->self;
  amsa_sampler_start(&self->sampler, true);
  return AMSA_OK;
}

/* The methods go on from the policy's values. */
static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  amsa_mdp *self = trial->self;
  const amsa_model *model = self->model;
  int64_t size = model->layers * model->table;
  AMSA_TRY(amsa_policy_check(model, self->reported.policy, error));
  memcpy(self->kept.policy, self->reported.policy, (size_t)size * sizeof(double));
  self->decided = true;
  amsa_budget budget = {.passes = amsa_budget_brief(model->info)};
  if (model->simulator || !amsa_plan_evaluate(&self->planner, &budget, &self->reported, NULL))
    return AMSA_OK;
  for (int64_t i = 0; i < size; i++)
    self->kept.q[i] = isfinite(self->reported.q[i]) ? self->reported.q[i] : 0;
  if (self->kept.progress && model->info->discount < 1)
    memcpy(self->kept.progress, self->planner.dp.own, (size_t)model->space.nodes * sizeof(double));
  return AMSA_OK;
}

/* One iteration solves all but a very large game. That goes on from where it was, with twice the
 * passes each time, so that it can be saved on the way. */
static bool iterate_policies(amsa_trial *trial) {
  amsa_mdp *self = trial->self;
  if (self->solved) return true;
  int64_t doublings = trial->iteration < 20 ? trial->iteration : 20;
  amsa_budget budget = {.passes = amsa_budget_brief(self->model->info) << doublings,
                        .should_stop = trial->should_stop,
                        .context = trial->stop_context};
  bool found = amsa_plan_optimise(&self->planner, &budget, &self->kept);
  trial->interrupted = budget.interrupted;
  if (budget.interrupted) return false;
  self->solved = found ? AMSA_MDP_SOLVED : budget.failure ? AMSA_MDP_INSOLUBLE : AMSA_MDP_UNSOLVED;
  self->decided |= found || !(budget.failure || amsa_game_is_episodic(self->model->info));
  return true;
}

/* Four times in each doubling of the samples. */
static bool is_time_to_plan(int64_t iterations) {
  while (iterations % 2 == 0) iterations /= 2;
  return iterations < 8;
}

/* Early counts may make a game without an optimum, such as one that cannot end. The last plan then
 * stands. */
static bool iterate_counts(amsa_trial *trial) {
  amsa_mdp *self = trial->self;
  trial->samples +=
      amsa_counts_sample(&self->counts, &self->sampler, self->uniform, trial->iteration);
  if (!is_time_to_plan(trial->iteration + 1)) return true;
  amsa_budget budget = {.passes = amsa_budget_brief(self->model->info)};
  bool found = false;
  amsa_counts_plan(&self->counts, &budget, &self->kept, &found, &trial->fault);
  self->decided |= found;
  return true;
}

static void allocate(amsa_trial *trial, method chosen) {
  amsa_mdp *self = trial->self;
  amsa_model *model = self->model = trial->model;
  amsa_arena *arena = &trial->arena;
  int64_t size = model->layers * model->table, nodes = model->space.nodes;
  self->exact = chosen == POLICY_ITERATION;
  amsa_trial_add_level(trial, 0, amsa_model_tables(model, "q", NULL));
  self->kept = (amsa_plan){.policy = AMSA_NEW(arena, double, size), .q = trial->theta[0]};
  amsa_arrays_add(&trial->state, arena, amsa_model_tables(model, "policy", self->kept.policy));
  amsa_arrays_add(&trial->state, arena,
                  amsa_array_plain("decided", AMSA_INT64, &self->decided, NULL, 1));
  self->reported.policy = amsa_trial_add_solution(trial, amsa_model_tables(model, "policy", NULL));
  self->reported_value = amsa_trial_add_solution(trial, amsa_model_vectors(model, "value", NULL));
  self->reported.q = amsa_trial_add_solution(trial, amsa_model_tables(model, "q", NULL));
  if (model->info->criterion == AMSA_AVERAGE) {
    self->reported.gain = amsa_trial_add_solution(trial, amsa_model_vectors(model, "gain", NULL));
    self->kept.gain = AMSA_NEW(arena, double, nodes);
    amsa_arrays_add(&trial->state, arena, amsa_model_vectors(model, "gain", self->kept.gain));
  }
  if (chosen != Q_LEARNING && !model->info->horizon) {
    self->kept.progress = AMSA_NEW(arena, double, nodes);
    amsa_arrays_add(&trial->state, arena,
                    amsa_model_vectors(model, "progress", self->kept.progress));
  }
  if (chosen == POLICY_ITERATION)
    amsa_arrays_add(&trial->state, arena,
                    amsa_array_plain("solved", AMSA_INT64, &self->solved, NULL, 1));
  if (chosen == COUNTING) amsa_counts_open(&self->counts, trial);
  if (chosen == Q_LEARNING) amsa_q_learning_open(self, trial);
  if (trial->sampling.type->has_agents) self->uniform = AMSA_NEW(arena, double, size);
  for (int64_t t = 0; self->uniform && t < model->layers; t++)
    amsa_policy_uniform(model, self->uniform + t * model->table);
}

static int create(amsa_trial *trial, amsa_error *error) {
  method chosen = method_of(trial->problem);
  amsa_mdp *self = trial->self = AMSA_NEW(&trial->arena, amsa_mdp, 1);
  if (trial->sa) trial->sa->operators = &amsa_q_learning;
  if (self) allocate(trial, chosen);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(&trial->arena, error), error));
  amsa_model *model = trial->model;
  int code = model->simulator
                 ? AMSA_OK
                 : amsa_planner_open(&self->planner, model, model, &trial->arena, error);
  AMSA_TRY(amsa_comm_agree(trial->comm, code, error));
  if (chosen == POLICY_ITERATION) return AMSA_OK;
  return amsa_sampler_open(&self->sampler, &trial->sampling, model, trial->comm,
                           functions_of(trial->problem), &trial->arena, &trial->state, error);
}

#define COMMON                                                                      \
  .takes_levels = true, .iterations = iterations, .bytes = bytes, .create = create, \
  .start = start, .adopt_policy = adopt_policy, .score = amsa_mdp_score
static const amsa_method policy_iteration = {.name = "policy_iteration",
                                             .check = amsa_tabular_needs_exact,
                                             .iterate = iterate_policies,
                                             COMMON};
static const amsa_method counting = {
    .name = "certainty_equivalence", .check = check_counts, .iterate = iterate_counts, COMMON};
static const amsa_method learner = {.name = "amsa", .stochastic = true, COMMON};
static const amsa_method *const methods[] = {&policy_iteration, &counting, &learner, NULL};

const amsa_system_type amsa_mdp_system = {
    .name = "mdp",
    .summary = "The optimal policy and values of a Markov decision process",
    .game_kinds = 1U << AMSA_MDP,
    .describe = describe,
    .episodes = true,
    .methods = methods,
    .evaluate = amsa_mdp_evaluate,
    .yardstick = amsa_mdp_yardstick};
