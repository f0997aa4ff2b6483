/* Driving one trial, whether the engine iterates it or a method of its own. */
#include "solver/solver.h"

#include "methods/methods.h"
#include "metrics/yardstick.h"

#include <math.h>

static bool uses_engine(const amsa_trial *trial) { return !trial->calls->iterate; }

/* Collective. A bad value from a callback becomes every rank's error. */
static int agree(amsa_trial *trial, int code, amsa_error *error) {
  const amsa_error *fault =
      trial->model && trial->model->fault.code ? &trial->model->fault : &trial->fault;
  if (!code && fault->code) code = amsa_fail(error, fault->code, "%s", fault->message);
  return amsa_team_agree(trial->team, code, error);
}

static void list_level(amsa_trial *trial, const amsa_level *level) {
  for (int i = 0; i < level->parts; i++) {
    amsa_array theta = level->part[i], f = theta;
    theta.name = amsa_arena_print(&trial->arena, "theta/%s", f.name);
    amsa_arrays_add(&trial->state, &trial->arena, theta);
    if (!level->f) continue;
    f.name = amsa_arena_print(&trial->arena, "f/%s", f.name);
    f.data = level->f + ((double *)theta.data - level->theta);
    amsa_arrays_add(&trial->state, &trial->arena, f);
  }
}

static int list_state(amsa_trial *trial, amsa_error *error) {
  amsa_engine *engine = &trial->engine;
  for (int i = 0; i < engine->levels; i++) list_level(trial, &engine->level[i]);
  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_plain("iteration", AMSA_INT64, &engine->iteration, NULL, 1));
  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_plain("samples", AMSA_FLOAT64, &engine->samples, NULL, 1));
  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_plain("yardstick", AMSA_FLOAT64, &trial->yardstick, NULL, 1));
  if (uses_engine(trial)) trial->method = engine->plain ? "msa" : "amsa";
  return amsa_arena_check(&trial->arena, error);
}

int amsa_trial_open(amsa_trial *trial, const amsa_problem *problem, amsa_model *model,
                    const amsa_team *team, int64_t index, amsa_error *error) {
  *trial = (amsa_trial){.problem = problem,
                        .sampling = problem->sampling,
                        .team = team,
                        .model = model,
                        .yardstick = NAN};
  trial->sampling.trial = index;
  amsa_engine *engine = &trial->engine;
  *engine = (amsa_engine){.team = model ? model->space.team : amsa_team_alone(),
                          .plain = problem->method == AMSA_MSA,
                          .levels = problem->outline.levels,
                          .level = AMSA_NEW(&trial->arena, amsa_level, problem->outline.levels),
                          .estimate = problem->estimate,
                          .lambda = NAN};
  AMSA_TRY(amsa_team_agree(team, amsa_arena_check(&trial->arena, error), error));
  for (int i = 0; i < engine->levels; i++)
    engine->level[i] = (amsa_level){.given = problem->steps[i], .step = NAN};
  const amsa_method_kind *method = amsa_method_of(problem);
  int code = method ? method->open(trial, error) : problem->system->open(trial, error);
  return agree(trial, code ? code : list_state(trial, error), error);
}

void amsa_trial_close(amsa_trial *trial) { amsa_arena_release(&trial->arena); }

int amsa_trial_start(amsa_trial *trial, amsa_error *error) {
  unsigned long mode = amsa_flush_subnormals();
  int code = trial->calls->start(trial, error);
  amsa_restore_subnormals(mode);
  return agree(trial, code, error);
}

int amsa_trial_adopt_policy(amsa_trial *trial, amsa_error *error) {
  if (!trial->calls->adopt_policy)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "start.policy: the %s system learns no policy; use start.file",
                     trial->problem->system->name);
  unsigned long mode = amsa_flush_subnormals();
  int code = trial->calls->adopt_policy(trial, error);
  amsa_restore_subnormals(mode);
  return agree(trial, code, error);
}

void amsa_trial_restore(amsa_trial *trial) {
  unsigned long mode = amsa_flush_subnormals();
  if (trial->calls->restore) trial->calls->restore(trial);
  if (uses_engine(trial)) amsa_engine_prepare(&trial->engine);
  amsa_restore_subnormals(mode);
}

static bool iterate_method(amsa_trial *trial) {
  int64_t passes = trial->model->passes;
  if (!trial->calls->iterate(trial)) return false;
  trial->engine.samples +=
      (double)(trial->model->passes - passes) * amsa_game_rows(trial->model->info);
  trial->engine.iteration++;
  return true;
}

int amsa_trial_advance(amsa_trial *trial, int64_t until, bool *diverged, amsa_error *error) {
  unsigned long mode = amsa_flush_subnormals();
  bool finite = true;
  trial->interrupted = false;
  while (finite && trial->engine.iteration < until)
    finite = uses_engine(trial) ? amsa_engine_iterate(&trial->engine) : iterate_method(trial);
  amsa_restore_subnormals(mode);
  *diverged = !finite && !trial->interrupted;
  return agree(trial, AMSA_OK, error);
}

static void clear_score(const amsa_trial *trial, amsa_score *score) {
  *score = (amsa_score){.iteration = trial->engine.iteration, .coverage = NAN};
  for (int i = 0; i < AMSA_MAX_METRICS; i++) score->metric[i] = NAN;
}

/* Replicas of a model score without talking to each other, and may see a stop at different times.
 */
static void share_interruption(const amsa_trial *trial, amsa_budget *budget) {
  if (budget->should_stop) budget->interrupted = amsa_team_any(trial->team, budget->interrupted);
}

/* The yardstick of a system that gives none. A trial starts only once, so this opens another. */
static double score_default_start(const amsa_trial *trial, amsa_budget *budget) {
  amsa_trial fresh;
  amsa_error ignored = {0};
  amsa_score score;
  clear_score(trial, &score);
  if (!amsa_trial_open(&fresh, trial->problem, trial->model, trial->team, 0, &ignored) &&
      !amsa_trial_start(&fresh, &ignored)) {
    amsa_trial_restore(&fresh);
    fresh.calls->score(&fresh, budget, &score);
  }
  amsa_trial_close(&fresh);
  return fabs(score.metric[0]);
}

void amsa_trial_take_yardstick(amsa_trial *trial, amsa_budget *budget) {
  if (!isnan(trial->yardstick) || trial->lacks_yardstick || budget->passes <= 0 ||
      !trial->problem->outline.metrics || (trial->model && trial->model->simulator))
    return;
  amsa_budget own = *budget;
  unsigned long mode = amsa_flush_subnormals();
  double yardstick = trial->calls->yardstick ? trial->calls->yardstick(trial, &own)
                                             : score_default_start(trial, &own);
  amsa_restore_subnormals(mode);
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
  score->iteration = trial->engine.iteration;
  if (metrics)
    score->metric[metrics - 1] = relative_gap(score->metric[0], score->rounding, trial->yardstick);
  if (trial->lacks_yardstick && !score->missing)
    score->missing = "relative_gap needs the score of the default start, which was not found";
  share_interruption(trial, budget);
  return agree(trial, code, error);
}

int amsa_trial_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  amsa_trial_take_yardstick(trial, budget);
  clear_score(trial, score);
  unsigned long mode = amsa_flush_subnormals();
  trial->calls->score(trial, budget, score);
  amsa_restore_subnormals(mode);
  return finish_score(trial, budget, score, AMSA_OK, error);
}

int amsa_trial_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score,
                        amsa_error *error) {
  clear_score(trial, score);
  if (!trial->calls->evaluate)
    return amsa_fail(error, AMSA_BAD_INPUT, "system.name: the %s system has no policy to evaluate",
                     trial->problem->system->name);
  unsigned long mode = amsa_flush_subnormals();
  int code = trial->calls->evaluate(trial, budget, score, error);
  amsa_restore_subnormals(mode);
  return finish_score(trial, budget, score, code, error);
}
