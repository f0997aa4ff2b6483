/* The mfg system for a game with a continuous choice, and its one method. The state is the
 * aggregates that agents expect, and their choices. One rank holds a trial. */
#include "systems/mfg/choice/clearing.h"
#include "systems/mfg/choice/yardstick.h"
#include "systems/mfg/solution.h"

#include <inttypes.h>
#include <math.h>

enum {
  EXPLOITABILITY,
  RETURN,
  INITIAL_GAP,
  SETTLED_GAP,
  WELFARE,
  EXPLOITABILITY_LOW,
  EXPLOITABILITY_HIGH
};
enum { PATIENT_ITERATIONS = 10, MOST_TRACKED = 1024 };

typedef struct {
  amsa_response response;
  amsa_clearing clearing;
  amsa_choice_plan plan; /* the solution, in which iterations work too */
  double *expected, *choice, *value;
  int64_t setbacks, cleared;
  double *best;
} solver;

static size_t bytes_of(int64_t count) { return (size_t)count * sizeof(double); }

static amsa_array list_aggregates(const amsa_model *model, const char *name, double *data,
                                  int64_t times) {
  amsa_array list = amsa_array_plain(name, AMSA_FLOAT64, data, times ? "time" : NULL, times);
  return amsa_array_widen(list, "aggregate", model->info->aggregates);
}

static int create(amsa_trial *trial, amsa_error *error) {
  amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  int64_t horizon = model->info->horizon, count = (horizon + 1) * model->info->aggregates;
  solver *self = trial->self = AMSA_NEW(arena, solver, 1);
  if (!self) return amsa_arena_check(arena, error);
  self->plan = (amsa_choice_plan){
      .choice = amsa_trial_add_solution(trial, amsa_model_vectors(model, "choice", NULL)),
      .density = amsa_trial_add_solution(trial, amsa_model_vectors(model, "mean_field", NULL)),
      .value = amsa_trial_add_solution(trial, amsa_model_vectors(model, "value", NULL)),
      .aggregates = AMSA_NEW(arena, double, count)};
  amsa_array aggregates = list_aggregates(model, "aggregates", self->plan.aggregates, horizon);
  if (count) amsa_arrays_add(&trial->solution, arena, aggregates);
  if (count && count <= MOST_TRACKED) amsa_arrays_add(&trial->tracked, arena, aggregates);

  self->choice = amsa_trial_add_state(trial, amsa_model_vectors(model, "choice", NULL));
  if (!horizon) self->value = amsa_trial_add_state(trial, amsa_model_vectors(model, "value", NULL));
  self->expected = AMSA_NEW(arena, double, count);
  if (count)
    amsa_arrays_add(&trial->state, arena,
                    amsa_array_plain("expected", AMSA_FLOAT64, self->expected, "unknown", count));
  amsa_trial_keep(trial, "setbacks", AMSA_INT64, &self->setbacks);
  amsa_trial_keep(trial, "cleared", AMSA_INT64, &self->cleared);

  self->best = AMSA_NEW(arena, double, model->space.nodes);
  amsa_response_open(&self->response, model, arena);
  amsa_clearing_open(&self->clearing, &self->response, self->plan, arena);
  return amsa_arena_check(arena, error);
}

static void load_plan(const amsa_trial *trial) {
  solver *self = trial->self;
  int64_t nodes = trial->model->space.nodes;
  memcpy(self->plan.choice, self->choice, bytes_of(trial->model->layers * nodes));
  if (self->value) memcpy(self->plan.value, self->value, bytes_of(nodes));
}

static void keep_plan(const amsa_trial *trial) {
  solver *self = trial->self;
  int64_t nodes = trial->model->space.nodes;
  memcpy(self->choice, self->plan.choice, bytes_of(trial->model->layers * nodes));
  if (self->value) memcpy(self->value, self->plan.value, bytes_of(nodes));
}

/* Far more than a response needs, so that only one that would never end runs out. */
static amsa_budget ample_budget(const amsa_trial *trial) {
  return (amsa_budget){.passes = 200000 + amsa_budget_default(trial->model->info) / 4 +
                                 10000 * trial->model->info->horizon,
                       .should_stop = trial->should_stop,
                       .context = trial->stop_context};
}

static void blame_state(amsa_trial *trial, const solver *self) {
  const amsa_response *response = &self->response;
  if (response->barred < 0) return;
  amsa_model_fault(trial->model, response->barred, -1,
                   "no choice has a finite reward at time %" PRId64 "%s",
                   response->choices.field.time,
                   self->clearing.coupled ? ", at the aggregates that the run starts from; give "
                                            "one a finite penalty, or set game.initial"
                                          : "; give one a finite penalty");
}

/* Agents expect the initial crowd to stay. */
static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  solver *self = trial->self;
  amsa_model *model = trial->model;
  int each = model->info->aggregates;
  amsa_model_aggregates(model, model->initial, NULL, self->expected);
  for (int64_t i = each; i < self->clearing.count; i++)
    self->expected[i] = self->expected[i - each];
  amsa_budget budget = ample_budget(trial);
  self->response.budget = &budget;
  if (!amsa_response_begin(&self->response, self->expected, self->plan)) blame_state(trial, self);
  keep_plan(trial);
  return AMSA_OK;
}

static int check_choices(const amsa_trial *trial, amsa_error *error) {
  const solver *self = trial->self;
  const amsa_choices *choices = &self->response.choices;
  double least = choices->level[0], most = choices->level[choices->levels - 1];
  for (int64_t t = 0; t < trial->model->layers; t++)
    for (int64_t s = 0; s < choices->states; s++) {
      double *choice = &self->plan.choice[t * trial->model->space.nodes + s];
      if (fabs(*choice - amsa_clamp(*choice, least, most)) > 1e-6 * (most - least))
        return amsa_fail(error, AMSA_BAD_INPUT,
                         "the choice of state %" PRId64 " at time %" PRId64
                         " is %g, but the axis runs from %g to %g",
                         s, t, *choice, least, most);
      *choice = amsa_clamp(*choice, least, most);
    }
  return AMSA_OK;
}

/* Agents then expect the crowd that these choices lead to, and have their values. */
static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  solver *self = trial->self;
  AMSA_TRY(check_choices(trial, error));
  amsa_budget budget = ample_budget(trial);
  self->response.budget = &budget;
  if (amsa_response_crowd(&self->response, self->plan))
    memcpy(self->expected, self->plan.aggregates, bytes_of(self->clearing.count));
  if (self->value && !amsa_response_evaluate(&self->response, self->plan, NULL))
    (void)amsa_response_is_out_of_bounds(&self->response); /* the values stay a guess */
  keep_plan(trial);
  return AMSA_OK;
}

static bool iterate(amsa_trial *trial) {
  solver *self = trial->self;
  amsa_budget budget = ample_budget(trial);
  self->response.budget = &budget;
  int64_t setbacks = self->setbacks;
  load_plan(trial);
  memcpy(self->clearing.z, self->expected, bytes_of(self->clearing.count));
  bool advanced = amsa_clearing_advance(&self->clearing, !trial->iteration, &setbacks);
  trial->interrupted = budget.interrupted;
  if (!advanced) blame_state(trial, self);
  if (budget.interrupted || trial->model->fault.code) return false;
  if (!advanced) return true; /* the budget ran out, and the score says what the state is worth */
  memcpy(self->expected, self->clearing.z, bytes_of(self->clearing.count));
  self->setbacks = setbacks;
  self->cleared = amsa_clearing_is_true(&self->clearing, self->expected);
  keep_plan(trial);
  return true;
}

/* ---- Scoring ---- */

static void blank(const amsa_model *model, double *vectors) {
  for (int64_t t = 0; t < model->layers; t++)
    for (int64_t s = 0; s < model->space.states; s++) vectors[t * model->space.nodes + s] = NAN;
}

static void find_metrics(const amsa_model *model, const solver *self, amsa_score *score) {
  const double *value = self->plan.value, *settled = self->plan.density;
  double own = 0, initial_gap = 0, settled_gap = 0, size = 0, steps = 1;
  for (int64_t s = 0; s < model->space.states; s++) {
    double gap = fmax(self->best[s] - value[s], 0);
    own += model->initial[s] * value[s];
    initial_gap += model->initial[s] * gap;
    settled_gap += settled[s] * gap;
    size += fmax(model->initial[s], settled[s]) * fabs(value[s]);
  }
  if (model->info->discount < 1) steps = 1 / (1 - model->info->discount);
  if (model->info->horizon) steps = sqrt((double)model->info->horizon);
  score->rounding = self->response.precision * size * steps;
  score->metric[RETURN] = score->metric[WELFARE] = own;
  score->metric[INITIAL_GAP] = initial_gap;
  score->metric[SETTLED_GAP] = settled_gap;
  score->metric[EXPLOITABILITY] = score->metric[EXPLOITABILITY_LOW] =
      score->metric[EXPLOITABILITY_HIGH] = fmax(initial_gap, settled_gap);
}

/* Scores the plan's choices in the crowd that they lead to. Without a budget it finds only that. */
static bool score_plan(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  solver *self = trial->self;
  const amsa_model *model = trial->model;
  bool asked = budget->passes > 0;
  amsa_budget own = {.passes = amsa_budget_brief(model->info)};
  self->response.budget = asked ? budget : &own;
  bool settled = amsa_response_crowd(&self->response, self->plan);
  bool valued = asked || trial->iteration || !model->info->horizon;
  if (settled && valued &&
      amsa_response_evaluate(&self->response, self->plan, asked ? self->best : NULL)) {
    if (asked) find_metrics(model, self, score);
    score->missing = asked ? NULL : "it was not asked for";
    return true;
  }
  blank(model, self->plan.value);
  if (!settled) blank(model, self->plan.density);
  for (int64_t i = 0; !settled && i < self->clearing.count; i++) self->plan.aggregates[i] = NAN;
  if (settled && amsa_response_is_out_of_bounds(&self->response) && asked) {
    for (int i = 0; i <= EXPLOITABILITY_HIGH; i++)
      score->metric[i] = i == RETURN || i == WELFARE ? -INFINITY : INFINITY;
    score->diagnosis = "some choices are not allowed in the crowd that they lead to";
  } else {
    score->missing = !asked ? "it was not asked for"
                     : budget->interrupted
                         ? "the run was stopped"
                         : "its solvers did not converge within the budget; raise metrics.passes";
  }
  return settled;
}

/* The exploitability is quadratic in the error of the aggregates, so it is small long before they
 * have their digits. The start has not yet answered a game whose settings have changed. */
static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  solver *self = trial->self;
  load_plan(trial);
  if (!score_plan(trial, budget, score)) return;
  bool unclear = !amsa_clearing_is_true(&self->clearing, self->expected);
  score->provisional = !trial->iteration || (unclear && trial->iteration < PATIENT_ITERATIONS);
  if (unclear && !score->diagnosis)
    score->diagnosis = "no aggregates that come true were found; there may be none where best "
                       "choices or the crowd jump, as they do with few levels or without risk";
}

/* A path's score is as dear as a step, so it waits until the aggregates have come true. */
static double guess(const amsa_trial *trial) {
  const solver *self = trial->self;
  return self->cleared || trial->iteration >= PATIENT_ITERATIONS ? 0 : INFINITY;
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  solver *self = trial->self;
  AMSA_TRY(check_choices(trial, error));
  if (self->value) memcpy(self->plan.value, self->value, bytes_of(trial->model->space.nodes));
  score_plan(trial, budget, score);
  return AMSA_OK;
}

static double yardstick(amsa_trial *trial, amsa_budget *budget) {
  (void)budget;
  return amsa_choice_yardstick(&((solver *)trial->self)->response);
}

/* ---- The tables ---- */

/* One iteration is a whole search for one stationary aggregate, so few more can help. */
static int64_t iterations(const amsa_problem *problem) {
  return problem->game->info.horizon || problem->game->info.aggregates > 1 ? 50 : 5;
}

static double bytes(const amsa_problem *problem, int ranks) {
  (void)ranks;
  const amsa_game_info *info = &problem->game->info;
  double by_time = 4 + (info->aggregates ? 2.5 + 2.0 * info->aggregates : 0);
  return 8 * (double)info->states * (40 + (double)info->horizon * by_time);
}

static const amsa_method newton = {.name = "newton",
                                   .few_iterations = true,
                                   .iterations = iterations,
                                   .bytes = bytes,
                                   .create = create,
                                   .start = start,
                                   .adopt_policy = adopt_policy,
                                   .iterate = iterate,
                                   .guess = guess,
                                   .score = score};

static int describe(amsa_problem *problem, amsa_error *error) {
  static const char *const levels[] = {NULL};
  static const char *const metrics[] = {"exploitability",      "return",  "initial_gap",
                                        "settled_gap",         "welfare", "exploitability_low",
                                        "exploitability_high", NULL};
  const amsa_mfg_options *options = problem->options;
  const char *key = !problem->sampling.type->exact ? "sampler.name"
                    : options->entropy > 0         ? "system.entropy"
                    : options->vanilla             ? "system.gradient"
                                                   : NULL;
  if (options->objective == 1)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "system.objective: social needs a game of actions, not a continuous choice");
  if (key) {
    amsa_fail(error, AMSA_BAD_INPUT,
              "a game with a continuous choice is solved from its model, by Newton's method; leave "
              "out `%s`",
              problem->sampling.type->exact ? key : "sampler");
    return amsa_error_key(error, key);
  }
  amsa_problem_name(problem, levels, metrics);
  problem->outline.inconclusive = 1U << RETURN | 1U << WELFARE;
  return AMSA_OK;
}

const amsa_system_type amsa_mfg_choice_system = {
    .name = "mfg",
    .options = amsa_mfg_option_table,
    .options_size = sizeof(amsa_mfg_options),
    .game_kinds = 1U << AMSA_MFG,
    .methods = (const amsa_method *const[]){&newton, NULL},
    .describe = describe,
    .evaluate = evaluate,
    .yardstick = yardstick,
};
