/* Driving one trial, whether the engine iterates it or a method of its own. */
#include "solver/solver.h"

#include "methods/methods.h"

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
  if (uses_engine(trial)) trial->method = engine->plain ? "msa" : "amsa";
  return amsa_arena_check(&trial->arena, error);
}

int amsa_trial_open(amsa_trial *trial, const amsa_problem *problem, amsa_model *model,
                    const amsa_team *team, int64_t index, amsa_error *error) {
  *trial =
      (amsa_trial){.problem = problem, .sampling = problem->sampling, .team = team, .model = model};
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

static void clear_score(amsa_score *score) {
  *score = (amsa_score){.coverage = NAN};
  for (int i = 0; i < AMSA_MAX_METRICS; i++) score->metric[i] = NAN;
}

/* Replicas of a model score without talking to each other, and may see a stop at different times.
 */
static int finish_score(amsa_trial *trial, amsa_budget *budget, int code, amsa_error *error) {
  if (budget->should_stop) budget->interrupted = amsa_team_any(trial->team, budget->interrupted);
  return agree(trial, code, error);
}

int amsa_trial_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  clear_score(score);
  unsigned long mode = amsa_flush_subnormals();
  trial->calls->score(trial, budget, score);
  amsa_restore_subnormals(mode);
  return finish_score(trial, budget, AMSA_OK, error);
}

int amsa_trial_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score,
                        amsa_error *error) {
  clear_score(score);
  if (!trial->calls->evaluate)
    return amsa_fail(error, AMSA_BAD_INPUT, "system.name: the %s system has no policy to evaluate",
                     trial->problem->system->name);
  unsigned long mode = amsa_flush_subnormals();
  int code = trial->calls->evaluate(trial, budget, score, error);
  amsa_restore_subnormals(mode);
  return finish_score(trial, budget, code, error);
}
