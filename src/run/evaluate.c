/* Scoring a policy that comes from elsewhere. */
#include "base/floats.h"
#include "results/import.h"
#include "run/run.h"

#include <inttypes.h>
#include <sys/stat.h>

static bool gives(const amsa_input *input, const char *key) {
  return amsa_config_has(input->base, key) || amsa_config_has(input->overrides, key);
}

/* Without a game in the settings, a result that is to be scored brings its own. */
static int open_settings(amsa_run *run, const char *source, int64_t trial, amsa_result *result,
                         amsa_input *saved, amsa_error *error) {
  const amsa_input *given = &run->input;
  if (!source || given->game || gives(given, "game.name") || gives(given, "game.file") ||
      gives(given, "game.plugin"))
    return amsa_run_resolve_as_found(run, given, source, trial, error);
  amsa_error fault = {0};
  if (amsa_result_open(result, &run->world, source, &fault)) {
    if (gives(given, "system") || strstr(source, ":/"))
      return amsa_run_resolve_as_found(run, given, source, trial, error);
    return amsa_fail(error, fault.code, "%s (no game is given, so the policy must be a result)",
                     fault.message);
  }
  int code = amsa_input_open_saved(saved, result->header.config, source, given, error);
  AMSA_TRY(amsa_comm_agree(&run->world, code, error));
  amsa_config_remove(saved->base, "start");
  amsa_config_remove(saved->base, "stop");
  amsa_config_remove(saved->base, "metrics");
  AMSA_TRY(amsa_run_resolve_as_found(run, saved, source, trial, error));
  AMSA_TRY(amsa_result_verify(result, "/solution/", error));
  return amsa_run_notice_changed_game(run, result, error);
}

/* A config may have a warm start. It counts only if no policy is named, and then not silently. */
static amsa_evaluate_request heed_start(amsa_evaluate_request request,
                                        struct amsa_start_settings *start, amsa_error *error) {
  if (request.policy || request.player[0] || request.player[1])
    *start = (struct amsa_start_settings){0};
  if (start->policy || start->file)
    amsa_note(error, "this scores start.%s, not the default start",
              start->file ? "file" : "policy");
  if (start->policy) request.policy = start->policy; /* as it is, not as a method would adopt it */
  start->policy = NULL;
  return request;
}

static int list_sources(amsa_input *input, const amsa_evaluate_request *request,
                        amsa_error *error) {
  AMSA_TRY(amsa_input_add_file(input, request->policy, error));
  AMSA_TRY(amsa_input_add_file(input, request->player[0], error));
  return amsa_input_add_file(input, request->player[1], error);
}

/* An earlier evaluation may be replaced, but neither a run's result nor a file of another kind. */
static int claim(amsa_run *run, const amsa_evaluate_request *request, amsa_error *error) {
  const char *path = request->output;
  bool exists = false;
  struct stat file;
  AMSA_TRY(amsa_comm_agree(&run->world, list_sources(&run->input, request, error), error));
  AMSA_TRY(amsa_run_claim(run, path, true, &exists, error));
  if (!amsa_comm_any(&run->world, exists && stat(path, &file) == 0 && file.st_size > 0))
    return AMSA_OK;
  amsa_result result = {0};
  amsa_error ignored = {0};
  bool replaceable = !amsa_result_open(&result, &run->world, path, &ignored) && !result.resumable &&
                     !amsa_result_verify(&result, "/", &ignored);
  amsa_result_close(&result);
  run->earlier = path;
  if (replaceable) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "--output: %s exists and is no earlier evaluation as amsa saved it; choose "
                   "another file",
                   path);
}

static const char *source_of(const amsa_evaluate_request *request, const char *name) {
  for (int i = 0; i < 2; i++)
    if (request->player[i] && strcmp(name, i ? "policy2" : "policy1") == 0)
      return request->player[i];
  return request->policy;
}

static int import_policies(const amsa_trial *trial, const amsa_evaluate_request *request,
                           amsa_error *error) {
  for (int i = 0; i < trial->solution.count; i++) {
    const amsa_array *array = &trial->solution.item[i];
    const char *source = source_of(request, array->name);
    if (!source || !amsa_is_policy(array)) continue;
    int64_t trials = 1;
    AMSA_TRY(
        amsa_import_array(source, request->trial < 0 ? 0 : request->trial, array, &trials, error));
    if (trials > 1 && request->trial < 0)
      amsa_note(error, "%s has %" PRId64 " trials; this is trial 0, and --trial picks another",
                source, trials);
  }
  return AMSA_OK;
}

/* A system that is scored by its levels, not by a policy, takes them from a result. */
static int score_levels(amsa_record *record, const amsa_evaluate_request *request,
                        amsa_budget *budget, amsa_error *error) {
  amsa_trial *trial = record->trial;
  if (request->policy) {
    int code = amsa_import_levels(request->policy, request->trial < 0 ? 0 : request->trial,
                                  &trial->state, error);
    AMSA_TRY(amsa_comm_agree(trial->comm, code, error));
    amsa_trial_restore(trial);
  }
  return amsa_trial_score(trial, budget, &record->score, error);
}

/* A simulator is scored again from more samples while it may or may not be at an equilibrium. */
static int score_policies(const amsa_settings *settings, amsa_record *record, amsa_error *error) {
  bool given = settings->metrics.samples != AMSA_UNSET;
  double samples = given ? (double)settings->metrics.samples : 1 << 24;
  for (int narrowing = 4;; narrowing /= 2, samples *= 4) {
    amsa_budget budget = {.passes = settings->passes, .samples = samples};
    AMSA_TRY(amsa_trial_evaluate(record->trial, &budget, &record->score, error));
    if (given ||
        !amsa_verdict_is_in_doubt(&settings->stop, record->trial, &record->score, narrowing))
      return AMSA_OK;
  }
}

static int score(amsa_run *run, const amsa_evaluate_request *request, amsa_error *error) {
  amsa_record *record = run->ensemble.records;
  amsa_trial *trial = record->trial;
  amsa_budget budget = {.passes = run->settings.passes};
  if ((request->player[0] || request->player[1]) && !amsa_arrays_find(&trial->solution, "policy1"))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "--policy%d: the %s system has no two players; use --policy",
                     request->player[0] ? 1 : 2, run->settings.problem.system->name);
  AMSA_TRY(amsa_ensemble_start(&run->ensemble, &run->settings, error));
  record->status = AMSA_FINISHED;
  if (!trial->problem->system->evaluate) return score_levels(record, request, &budget, error);
  amsa_trial_take_yardstick(trial, &budget);
  AMSA_TRY(amsa_ensemble_score(&run->ensemble, 0, NULL, error));
  AMSA_TRY(amsa_comm_agree(trial->comm, import_policies(trial, request, error), error));
  if (!score_policies(&run->settings, record, error)) return AMSA_OK;
  return request->policy ? amsa_error_place(error, "%s", request->policy) : error->code;
}

static int evaluate(amsa_run *run, const amsa_evaluate_request *request, amsa_error *error) {
  run->settings.trials = 1;
  run->settings.output.record = 0;
  amsa_problem_narrow(&run->settings.problem);
  if (request->output) AMSA_TRY(claim(run, request, error));
  AMSA_TRY(amsa_ensemble_open(&run->ensemble, &run->settings, &run->world, error));
  int code = run->ensemble.share.count ? score(run, request, error) : AMSA_OK;
  AMSA_TRY(amsa_comm_agree(&run->world, code, error));
  run->status = AMSA_FINISHED;
  run->unsaved = true; /* output.file is not written, and there is nothing to resume */
  snprintf(run->reason, sizeof run->reason, "this is an evaluation, not a run");
  AMSA_TRY(amsa_run_conclude(run, error));
  if (!request->output) return AMSA_OK;
  AMSA_TRY(amsa_run_fingerprint(run, error));
  amsa_result_content content = amsa_run_content(run);
  content.header.method = NULL;
  content.timeline = NULL;
  return amsa_result_write(&run->world, &run->output, NULL, &content, error);
}

int amsa_run_evaluate(amsa_run *run, const amsa_evaluate_request *request, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  int files = run->input.file_count;
  amsa_result result = {0};
  amsa_input saved = {0};
  const char *source = request->policy ? request->policy : request->player[!request->player[0]];
  int code = open_settings(run, source, request->trial, &result, &saved, error);
  amsa_input_close(&saved);
  amsa_result_close(&result);
  if (!code) {
    amsa_evaluate_request heeded = heed_start(*request, &run->settings.start, error);
    code = evaluate(run, &heeded, error);
  }
  amsa_output_release(&run->output);
  run->input.file_count = files; /* the policies are no input of a later call */
  if (code) amsa_run_clear(run);
  return code;
}
