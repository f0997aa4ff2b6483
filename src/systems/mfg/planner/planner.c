/* The planner (docs/prices.md). It first finds the equilibrium, to compare with. It then climbs
 * from several policies, since welfare may have several peaks, and goes on from the highest. */
#include "systems/mfg/planner/planner.h"

#include "solver/subsolve.h"
#include "solver/verdict.h"
#include "systems/mfg/planner/ascent.h"
#include "systems/mfg/solution.h"
#include "systems/systems.h"

enum { EQUILIBRIUM_WELFARE = AMSA_MFG_METRICS, PRICE_OF_ANARCHY };

typedef enum {
  EQUILIBRIUM,
  FROM_GIVEN,
  FROM_EQUILIBRIUM,
  FROM_UNIFORM,
  FROM_FIRST_ACTIONS,
  FROM_LAST_ACTIONS,
  FROM_BEST,
  REST
} stage;

/* A climb ends at this relative_gap, or if that has not halved in so many iterations. */
static const double rough_gap = 1e-5, final_gap = 1e-14;
enum { ROUGH_PATIENCE = 60, FINAL_PATIENCE = 600, MOST_ROUGH = 400, PASSES = 100000 };

/* Welfares within this share of their terms' size tie. */
static const double tie = 1e-11;

enum { COMPARED = 3 };
static const char *const compared[COMPARED] = {"policy", "mean_field", "aggregates"};

typedef struct {
  amsa_mfg_solution solution; /* its policy is the best so far, and is saved */
  double *toll;
  amsa_ascent ascent;
  amsa_budget budget;

  amsa_mfg_options nash_options;
  amsa_problem nash_problem;
  amsa_trial nash;
  double *nash_array[COMPARED]; /* saved */

  struct {
    double stage, climbing, given;
    double welfare, gap; /* the solution's */
    double nash_welfare;
    amsa_subsolve solve;
  } state;
} planner;

static size_t table_bytes(const amsa_model *model) {
  return (size_t)(model->layers * model->table) * sizeof(double);
}

static void fill(double *x, int64_t count, double value) {
  for (int64_t i = 0; i < count; i++) x[i] = value;
}

static int find_nash_problem(const amsa_problem *social, amsa_mfg_options *options,
                             amsa_problem *nash, amsa_error *error) {
  *options = (amsa_mfg_options){0};
  *nash = *social;
  nash->system = &amsa_mfg_system;
  nash->options = options;
  nash->unknowns = NULL;
  nash->from_levels = false;
  AMSA_TRY(amsa_problem_describe(nash, error));
  return amsa_problem_choose_method(nash, NULL, error);
}

/* ---- Iterations ---- */

static bool is_skipped(const amsa_trial *trial, stage which) {
  const planner *self = trial->self;
  bool given = self->state.given != 0;
  if (which == FROM_GIVEN || which >= FROM_BEST) return which == FROM_GIVEN && !given;
  return trial->model->info->concave_welfare && (given || which != FROM_EQUILIBRIUM);
}

static void end_stage(amsa_trial *trial) {
  planner *self = trial->self;
  self->state.climbing = false;
  do self->state.stage++;
  while (is_skipped(trial, (stage)self->state.stage));
}

/* The passes of its scorings depend on whether the run was resumed, so they do not count. */
static bool seek_equilibrium(amsa_trial *trial) {
  planner *self = trial->self;
  const amsa_method *method = self->nash_problem.method;
  int64_t passes = trial->model->passes;
  amsa_score score;
  bool went = amsa_subsolve_iterate(
      &self->state.solve, &self->nash, trial, 1e-11,
      method->iterations ? method->iterations(&self->nash_problem) : 10000, &score);
  trial->model->passes = passes;
  if (!went || !self->state.solve.done) return went;
  if (self->state.solve.gap <= amsa_acceptable_gap(trial->problem))
    self->state.nash_welfare = score.metric[AMSA_WELFARE];
  for (int i = 0; i < COMPARED && self->nash_array[i]; i++) {
    const amsa_array *found = amsa_arrays_find(&self->nash.solution, compared[i]);
    memcpy(self->nash_array[i], found->data, (size_t)amsa_array_local_size(found) * sizeof(double));
  }
  end_stage(trial);
  return true;
}

static void choose_start(const amsa_trial *trial, double *policy) {
  const planner *self = trial->self;
  const amsa_model *model = trial->model;
  stage now = (stage)self->state.stage;
  memcpy(policy, now == FROM_EQUILIBRIUM ? self->nash_array[0] : self->solution.policy,
         table_bytes(model));
  if (now < FROM_UNIFORM || now > FROM_LAST_ACTIONS) return;
  double *rank = self->ascent.welfare.table;
  int order = (now == FROM_LAST_ACTIONS) - (now == FROM_FIRST_ACTIONS);
  for (int64_t i = 0; i < model->table; i++)
    rank[i] = (double)(order * (i / AMSA_LANES % model->actions));
  for (int64_t t = 0; t < model->layers; t++)
    amsa_policy_greedy(model, rank, policy + t * model->table);
}

static void keep_if_best(amsa_trial *trial) {
  planner *self = trial->self;
  const amsa_ascent *ascent = &self->ascent;
  double gain = ascent->state.welfare - self->state.welfare, margin = tie * ascent->state.size;
  if (gain <= margin && !(gain >= -margin && ascent->state.gap < self->state.gap)) return;
  memcpy(self->solution.policy, ascent->policy, table_bytes(trial->model));
  self->state.welfare = fmax(self->state.welfare, ascent->state.welfare);
  self->state.gap = ascent->state.gap;
}

static bool has_arrived(const amsa_trial *trial) {
  const planner *self = trial->self;
  const amsa_ascent *ascent = &self->ascent;
  bool last = self->state.stage == FROM_BEST;
  double done = ascent->state.iterations;
  return ascent->state.gap <= (last ? final_gap : rough_gap) * trial->yardstick ||
         done - ascent->state.marked_at >= (last ? FINAL_PATIENCE : ROUGH_PATIENCE) ||
         (!last && done >= MOST_ROUGH);
}

static bool climb(amsa_trial *trial) {
  planner *self = trial->self;
  amsa_ascent *ascent = &self->ascent;
  self->budget = (amsa_budget){.passes = amsa_budget_default(trial->model->info),
                               .should_stop = trial->should_stop,
                               .context = trial->stop_context};
  int64_t passes = trial->model->passes;
  amsa_trial_take_yardstick(trial, &self->budget);
  trial->model->passes = passes;
  self->budget.passes = PASSES + 100 * trial->model->layers;
  ascent->welfare.dp.budget = &self->budget;
  if (!self->state.climbing) choose_start(trial, ascent->next.policy);
  bool went = !self->budget.interrupted &&
              (self->state.climbing ? amsa_ascent_iterate : amsa_ascent_begin)(ascent);
  trial->interrupted = self->budget.interrupted;
  if (trial->interrupted) return false;
  self->state.climbing = true;
  if (went) keep_if_best(trial);
  if (!went || has_arrived(trial)) end_stage(trial);
  return true;
}

static void show_state(amsa_trial *trial) {
  const planner *self = trial->self;
  trial->step[AMSA_POLICY_LEVEL] = self->state.climbing ? self->ascent.state.step : 0;
  trial->exploring = self->state.stage < FROM_BEST;
  trial->exhausted = self->state.stage == REST;
}

static bool iterate(amsa_trial *trial) {
  const planner *self = trial->self;
  if (trial->exhausted) return true;
  bool went = self->state.stage == EQUILIBRIUM ? seek_equilibrium(trial) : climb(trial);
  show_state(trial);
  return went;
}

/* ---- The score ---- */

/* The ratio of the costs, or of the gains; it has no meaning across 0. */
static double price_of_anarchy(double nash, double social) {
  return nash < 0 && social < 0 ? nash / social : nash > 0 && social > 0 ? social / nash : NAN;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  planner *self = trial->self;
  amsa_welfare *welfare = &self->ascent.welfare;
  amsa_plan plan = {self->solution.policy, self->solution.flow, self->ascent.next.advantage,
                    .toll = self->toll};
  amsa_evaluation tolled;
  double *metric = score->metric;
  bool scored = amsa_mfg_solution_score(trial->model, &welfare->dp, &self->solution, NULL, NULL,
                                        budget, score);
  if (!scored) amsa_mfg_solution_blank(trial->model, &self->solution);
  if (!scored || !amsa_welfare_find_tolls(welfare, &plan, false) ||
      !amsa_welfare_find_gap(welfare, &plan, &tolled)) {
    fill(self->toll, trial->model->layers * trial->model->table, NAN);
    tolled.exploitability = tolled.initial_gap = tolled.settled_gap = tolled.gradient_norm = NAN;
    tolled.rounding = 0;
    if (!score->missing) score->missing = "the tolls' solvers did not converge";
  }
  metric[AMSA_EXPLOITABILITY] = metric[AMSA_EXPLOITABILITY_LOW] = metric[AMSA_EXPLOITABILITY_HIGH] =
      tolled.exploitability;
  metric[AMSA_INITIAL_GAP] = tolled.initial_gap;
  metric[AMSA_SETTLED_GAP] = tolled.settled_gap;
  metric[AMSA_GRADIENT_NORM] = tolled.gradient_norm;
  score->rounding = tolled.rounding;
  if (trial->exhausted && !trial->model->info->horizon)
    score->diagnosis = "stationary welfare jumps where a policy splits the states into closed "
                       "classes; a little noise in the moves, or a horizon, prevents that";
  metric[EQUILIBRIUM_WELFARE] = self->state.nash_welfare;
  metric[PRICE_OF_ANARCHY] = price_of_anarchy(self->state.nash_welfare, metric[AMSA_WELFARE]);
  if (score->missing || !isnan(metric[PRICE_OF_ANARCHY]) || !self->state.solve.done) return;
  score->missing = isnan(self->state.nash_welfare)
                       ? "no equilibrium was found to compare with"
                       : "the price_of_anarchy needs two welfares of one sign";
}

static double guess(const amsa_trial *trial) {
  return trial->exploring ? INFINITY : ((const planner *)trial->self)->state.gap;
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *found, amsa_error *error) {
  AMSA_TRY(amsa_policy_check(trial->model, ((planner *)trial->self)->solution.policy, error));
  score(trial, budget, found);
  return AMSA_OK;
}

/* Where every policy is an equilibrium, the planner's may still be better than the uniform one. */
static double yardstick(amsa_trial *trial, amsa_budget *budget) {
  planner *self = trial->self;
  amsa_welfare *welfare = &self->ascent.welfare;
  amsa_plan *plan = &self->ascent.next;
  double own = amsa_yardstick(trial->model, budget);
  if (own != 0) return own;
  for (int64_t t = 0; t < trial->model->layers; t++)
    amsa_policy_uniform(trial->model, plan->policy + t * trial->model->table);
  amsa_evaluation tolled;
  welfare->dp.budget = budget;
  if (!amsa_welfare_find(welfare, plan) || !amsa_welfare_find_tolls(welfare, plan, false) ||
      !amsa_welfare_find_gap(welfare, plan, &tolled))
    return NAN;
  /* The differences that give the tolls keep about ten digits. */
  return fmax(tolled.exploitability, 1e13 * tolled.rounding);
}

/* ---- The method ---- */

static int start(amsa_trial *trial, amsa_error *error) {
  planner *self = trial->self;
  for (int64_t t = 0; t < trial->model->layers; t++)
    amsa_policy_uniform(trial->model, self->solution.policy + t * trial->model->table);
  for (int i = 0; i < COMPARED && self->nash_array[i]; i++)
    fill(self->nash_array[i],
         amsa_array_local_size(amsa_arrays_find(&trial->solution, compared[i])), NAN);
  self->state.welfare = -INFINITY;
  self->state.gap = INFINITY;
  self->state.nash_welfare = NAN;
  return amsa_trial_start(&self->nash, error);
}

static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  planner *self = trial->self;
  self->state.given = true;
  return amsa_policy_check(trial->model, self->solution.policy, error);
}

static void restore(amsa_trial *trial) {
  amsa_trial_restore(&((planner *)trial->self)->nash);
  show_state(trial);
}

static void allocate_solution(amsa_trial *trial) {
  planner *self = trial->self;
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  self->solution = (amsa_mfg_solution){
      amsa_trial_add_state(trial, amsa_model_tables(model, "best_policy", NULL)),
      amsa_flow_allocate(model, arena), AMSA_NEW(arena, double, model->layers * model->space.nodes),
      NULL};
  amsa_mfg_solution_list(trial, &self->solution);
  self->toll = amsa_trial_add_solution(trial, amsa_model_tables(model, "toll", NULL));
  for (int i = 0; i < COMPARED && amsa_arrays_find(&trial->solution, compared[i]); i++) {
    amsa_array array = *amsa_arrays_find(&trial->solution, compared[i]);
    array.name = amsa_arena_print(arena, "equilibrium_%s", compared[i]);
    array.data = self->nash_array[i] = amsa_trial_add_state(trial, array);
    amsa_arrays_add(&trial->solution, arena, array);
  }
}

static int create(amsa_trial *trial, amsa_error *error) {
  amsa_arena *arena = &trial->arena;
  planner *self = trial->self = AMSA_NEW(arena, planner, 1);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(arena, error), error));
  allocate_solution(trial);
  AMSA_TRY(amsa_ascent_open(&self->ascent, trial, error));
  AMSA_TRY(find_nash_problem(trial->problem, &self->nash_options, &self->nash_problem, error));
  AMSA_TRY(amsa_trial_open(&self->nash, &self->nash_problem, trial->model, trial->comm,
                           trial->sampling.trial, error));
  for (int i = 0; i < self->nash.state.count; i++) {
    amsa_array array = self->nash.state.item[i];
    array.name = amsa_arena_print(arena, "nash_%s", array.name);
    amsa_arrays_add(&trial->state, arena, array);
  }
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("planner", self->state));
  return amsa_arena_check(arena, error);
}

static void release(amsa_trial *trial) { amsa_trial_close(&((planner *)trial->self)->nash); }

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  amsa_mfg_options options;
  amsa_problem nash;
  double vectors = (double)amsa_flow_layers(problem->game) * (9.0 * info->actions + 5) +
                   5.0 * info->actions + (info->transition_sees ? 50 + ranks : 6);
  double own = 8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks) +
               amsa_dp_bytes(problem->game, ranks);
  if (find_nash_problem(problem, &options, &nash, &(amsa_error){0})) return own;
  return own + nash.method->bytes(&nash, ranks);
}

static int64_t iterations(const amsa_problem *problem) {
  (void)problem;
  return 20000;
}

static const amsa_method method = {.name = "planner",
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
static const amsa_method *const methods[] = {&method, NULL};

static const amsa_system_type planner_system = {
    .name = "mfg", .methods = methods, .evaluate = evaluate, .yardstick = yardstick};

int amsa_planner_describe(amsa_problem *problem, amsa_error *error) {
  const amsa_mfg_options *options = problem->options;
  const char *obstacle = !problem->game->calls.transition
                             ? "a model, and this game is only a simulator"
                         : !problem->sampling.type->exact ? "sampler.name=exact"
                         : options->entropy > 0           ? "system.entropy=0"
                         : options->vanilla               ? "system.gradient=natural"
                                                          : NULL;
  if (obstacle)
    return amsa_fail(error, AMSA_BAD_INPUT, "system.objective: social needs %s", obstacle);
  amsa_outline *outline = &problem->outline;
  outline->inconclusive |= 1U << EQUILIBRIUM_WELFARE | 1U << PRICE_OF_ANARCHY;
  snprintf(outline->metric[outline->metrics++], AMSA_NAME_SIZE, "equilibrium_welfare");
  snprintf(outline->metric[outline->metrics++], AMSA_NAME_SIZE, "price_of_anarchy");
  problem->system = &planner_system;
  return AMSA_OK;
}
