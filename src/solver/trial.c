#include "solver/trial.h"

#include "base/random.h"
#include "solver/outputs.h"

#include <math.h>

/* Collective. A bad value from a callback becomes every rank's error. */
static int agree(amsa_trial *trial, int code, amsa_error *error) {
  const amsa_error *fault =
      trial->model && trial->model->fault.code ? &trial->model->fault : &trial->fault;
  if (!code && fault->code) code = amsa_error_copy(error, fault);
  return amsa_comm_agree(trial->comm, code, error);
}

static double *add_array(amsa_trial *trial, amsa_arrays *list, amsa_array shape) {
  shape.data = AMSA_NEW(&trial->arena, double, amsa_array_local_size(&shape));
  amsa_arrays_add(list, &trial->arena, shape);
  return shape.data;
}

double *amsa_trial_add_state(amsa_trial *trial, amsa_array shape) {
  return add_array(trial, &trial->state, shape);
}

double *amsa_trial_add_solution(amsa_trial *trial, amsa_array shape) {
  return add_array(trial, &trial->solution, shape);
}

void amsa_trial_keep(amsa_trial *trial, const char *name, amsa_element element, void *number) {
  amsa_arrays_add(&trial->state, &trial->arena, amsa_array_plain(name, element, number, NULL, 1));
}

double *amsa_trial_add_level(amsa_trial *trial, int index, amsa_array shape) {
  if (!trial->sa) {
    shape.name = amsa_arena_print(&trial->arena, "theta/%s", shape.name);
    return trial->theta[index] = amsa_trial_add_state(trial, shape);
  }
  amsa_level *level = &trial->sa->level[index];
  amsa_level_allocate(level, &trial->arena, amsa_array_local_size(&shape));
  shape.data = level->theta;
  level->part[level->parts++] = shape;
  return trial->theta[index] = level->theta;
}

static void open_sa(amsa_trial *trial) {
  const amsa_problem *problem = trial->problem;
  int levels = problem->outline.levels;
  amsa_level *level = AMSA_NEW(&trial->arena, amsa_level, levels);
  trial->sa = AMSA_NEW(&trial->arena, amsa_sa, 1);
  if (!level || !trial->sa) return;
  *trial->sa = (amsa_sa){.comm = trial->model ? trial->model->space.comm : amsa_comm_alone(),
                         .plain = problem->plain,
                         .levels = levels,
                         .level = level,
                         .estimate = problem->estimate};
  for (int i = 0; i < levels; i++) level[i].given = problem->steps[i];
}

static void list_level(amsa_trial *trial, const amsa_level *level) {
  for (int i = 0; i < level->parts; i++) {
    amsa_array theta = level->part[i], f = theta;
    theta.name = amsa_arena_print(&trial->arena, "theta/%s", f.name);
    f.name = amsa_arena_print(&trial->arena, "f/%s", f.name);
    f.data = level->f + ((double *)theta.data - level->theta);
    amsa_arrays_add(&trial->state, &trial->arena, theta);
    amsa_arrays_add(&trial->state, &trial->arena, f);
  }
}

int amsa_trial_open(amsa_trial *trial, const amsa_problem *problem, amsa_model *model,
                    const amsa_comm *comm, int64_t index, amsa_error *error) {
  int levels = problem->outline.levels;
  *trial = (amsa_trial){.problem = problem,
                        .sampling = problem->sampling,
                        .comm = comm,
                        .model = model,
                        .yardstick = NAN};
  trial->sampling.trial = index;
  trial->theta = AMSA_NEW(&trial->arena, double *, levels);
  trial->step = AMSA_NEW(&trial->arena, double, levels + 1);
  if (problem->method->stochastic) open_sa(trial);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(&trial->arena, error), error));
  for (int i = 0; i <= levels; i++) trial->step[i] = NAN;
  AMSA_TRY(agree(trial, problem->method->create(trial, error), error));
  trial->outputs = amsa_outputs_list(problem->game, &trial->solution, &trial->arena);
  if (trial->sa) trial->sa->system = trial->self;
  for (int i = 0; trial->sa && i < levels; i++) list_level(trial, &trial->sa->level[i]);
  amsa_trial_keep(trial, "iteration", AMSA_INT64, &trial->iteration);
  amsa_trial_keep(trial, "samples", AMSA_FLOAT64, &trial->samples);
  amsa_trial_keep(trial, "yardstick", AMSA_FLOAT64, &trial->yardstick);
  return amsa_comm_agree(comm, amsa_arena_check(&trial->arena, error), error);
}

void amsa_trial_close(amsa_trial *trial) {
  if (trial->self && trial->problem->method->release) trial->problem->method->release(trial);
  amsa_arena_release(&trial->arena);
}

int amsa_trial_start(amsa_trial *trial, amsa_error *error) {
  AMSA_WITHOUT_SUBNORMALS;
  const amsa_method *method = trial->problem->method;
  return method->start ? agree(trial, method->start(trial, error), error) : AMSA_OK;
}

int amsa_trial_adopt_policy(amsa_trial *trial, amsa_error *error) {
  AMSA_WITHOUT_SUBNORMALS;
  return agree(trial, trial->problem->method->adopt_policy(trial, error), error);
}

static void show_steps(amsa_trial *trial) {
  const amsa_sa *sa = trial->sa;
  for (int i = 0; i < sa->levels; i++) trial->step[i] = sa->level[i].step;
  trial->step[sa->levels] = sa->lambda;
}

void amsa_trial_restore(amsa_trial *trial) {
  AMSA_WITHOUT_SUBNORMALS;
  if (trial->problem->method->restore) trial->problem->method->restore(trial);
  if (!trial->sa) return;
  trial->sa->iteration = trial->iteration;
  amsa_sa_prepare(trial->sa);
  show_steps(trial);
}

static bool iterate(amsa_trial *trial) {
  amsa_sa *sa = trial->sa;
  int64_t passes = sa ? 0 : trial->model->passes;
  if (!(sa ? amsa_sa_iterate(sa) : trial->problem->method->iterate(trial))) return false;
  trial->samples +=
      sa ? sa->samples
         : (double)(trial->model->passes - passes) * amsa_game_rows(trial->model->info);
  trial->iteration++;
  return true;
}

int amsa_trial_advance(amsa_trial *trial, int64_t until, bool *diverged, amsa_error *error) {
  AMSA_WITHOUT_SUBNORMALS;
  bool finite = true;
  trial->interrupted = false;
  while (finite && trial->iteration < until) finite = iterate(trial);
  if (trial->sa) show_steps(trial);
  *diverged = !finite && !trial->interrupted;
  return agree(trial, AMSA_OK, error);
}

static void clear_score(const amsa_trial *trial, amsa_score *score) {
  *score = (amsa_score){.iteration = trial->iteration, .coverage = NAN, .low = NAN, .high = NAN};
  for (int i = 0; i < AMSA_MAX_METRICS; i++) score->metric[i] = NAN;
}

/* Replicas of a model score without talking to each other, and may see a stop at different times.
 */
static void share_interruption(const amsa_trial *trial, amsa_budget *budget) {
  if (budget->should_stop) budget->interrupted = amsa_comm_any(trial->comm, budget->interrupted);
}

amsa_holdout amsa_trial_holdout(const amsa_trial *trial, amsa_budget *budget) {
  uint64_t stream = amsa_random_stream(trial->sampling.seed, trial->sampling.trial,
                                       AMSA_FOR_SCORING, trial->iteration);
  stream = amsa_random_word(stream, 0, (uint64_t)budget->samples); /* a second look is fresh too */
  return (amsa_holdout){.explorer = {trial->model, trial->comm, stream, budget}};
}

amsa_holdout amsa_trial_yardstick_holdout(const amsa_trial *trial, amsa_budget *budget) {
  uint64_t stream = amsa_random_stream(0, 0, AMSA_FOR_YARDSTICK, 0);
  return (amsa_holdout){.explorer = {trial->model, trial->comm, stream, budget}};
}

/* The yardstick of a system that gives none. A trial starts only once, so this opens another. */
static double score_default_start(const amsa_trial *trial, amsa_budget *budget) {
  amsa_trial fresh;
  amsa_error ignored = {0};
  amsa_score score;
  clear_score(trial, &score);
  if (!amsa_trial_open(&fresh, trial->problem, trial->model, trial->comm, 0, &ignored) &&
      !amsa_trial_start(&fresh, &ignored)) {
    amsa_trial_restore(&fresh);
    fresh.problem->method->score(&fresh, budget, &score);
  }
  amsa_trial_close(&fresh);
  return fabs(score.metric[0]);
}

void amsa_trial_take_yardstick(amsa_trial *trial, amsa_budget *budget) {
  if (trial->attempt) {
    amsa_trial_take_yardstick(trial->attempt, budget);
    trial->yardstick = trial->attempt->yardstick;
    return;
  }
  if (!isnan(trial->yardstick) || trial->lacks_yardstick || budget->passes <= 0 ||
      !trial->problem->outline.metrics || !amsa_problem_can_score(trial->problem))
    return;
  amsa_budget own = *budget;
  AMSA_WITHOUT_SUBNORMALS;
  double yardstick = trial->problem->system->yardstick
                         ? trial->problem->system->yardstick(trial, &own)
                         : score_default_start(trial, &own);
  share_interruption(trial, &own);
  budget->interrupted = own.interrupted;
  if (own.interrupted) return;
  trial->yardstick = yardstick;
  trial->lacks_yardstick = isnan(yardstick);
}

/* The most that the gap may be. One below 0 is in error by as much. */
static double relative_gap(double gap, double rounding, double yardstick) {
  if (isnan(gap) || isnan(yardstick)) return NAN;
  if (yardstick == 0) return fabs(gap) <= AMSA_ROUNDING_MARGIN * rounding ? 0 : 1;
  return (fabs(gap) + rounding) / yardstick;
}

static int finish_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score, int code,
                        amsa_error *error) {
  int metrics = trial->problem->outline.metrics;
  score->iteration = trial->iteration;
  if (trial->outputs && !code)
    amsa_outputs_find(trial->problem->game, &trial->solution, trial->outputs);
  double gap = isnan(score->high) ? score->metric[0] : score->high;
  if (metrics) score->metric[metrics - 1] = relative_gap(gap, score->rounding, trial->yardstick);
  if (trial->lacks_yardstick && !score->missing)
    score->missing = "relative_gap needs the score of the default start, which was not found";
  share_interruption(trial, budget);
  return agree(trial, code, error);
}

int amsa_trial_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  amsa_trial_take_yardstick(trial, budget);
  clear_score(trial, score);
  AMSA_WITHOUT_SUBNORMALS;
  trial->problem->method->score(trial, budget, score);
  return finish_score(trial, budget, score, AMSA_OK, error);
}

int amsa_trial_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score,
                        amsa_error *error) {
  clear_score(trial, score);
  AMSA_WITHOUT_SUBNORMALS;
  int code = trial->problem->system->evaluate(trial, budget, score, error);
  return finish_score(trial, budget, score, code, error);
}
