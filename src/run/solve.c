/* A run from its settings to its result: afresh, or from a checkpoint. */
#include "base/floats.h"
#include "run/run.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static int run_to_end(amsa_run *run, amsa_error *error) {
  AMSA_TRY(amsa_memory_check_history(&run->world, &run->ensemble, &run->settings, run->resumed_from,
                                     error));
  AMSA_TRY(amsa_run_check_snapshots(run, error));
  AMSA_TRY(amsa_run_iterate(run, error));
  AMSA_TRY(amsa_run_conclude(run, error));
  if (run->status == AMSA_STOPPED && run->cut_short && run->iteration == run->resumed_from)
    amsa_note(error,
              "the stop cut the exact evaluation of iteration %" PRId64 " short, so this launch "
              "made no progress; allow more time, or lower metrics.passes",
              run->iteration);
  return run->unsaved ? AMSA_OK : amsa_run_save(run, false, error);
}

static int set_up(amsa_run *run, amsa_error *error) {
  amsa_stopping_open(&run->stopping, &run->world, &run->callbacks, run->began,
                     run->settings.stop_seconds, error);
  run->settings.game.abandons = amsa_stopping_abandons;
  run->settings.game.context = &run->stopping;
  return amsa_ensemble_open(&run->ensemble, &run->settings, &run->world, error);
}

static int start(amsa_run *run, amsa_error *error) {
  AMSA_TRY(set_up(run, error));
  if (!run->unsaved) AMSA_TRY(amsa_run_fingerprint(run, error));
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_ensemble_start(&run->ensemble, &run->settings, error),
                           error));
  return run_to_end(run, error);
}

/* The file pads a history with NaN where its trial had frozen, or had yet to be scored. The
 * samples, which follow the metrics, are NaN nowhere else. */
static void drop_padding(amsa_record *record) {
  int samples = record->trial->problem->outline.metrics;
  while (record->points && isnan(record->rows[(record->points - 1) * record->width + samples]))
    record->points--;
}

/* A trial stays frozen if it diverged, or stands at a point where today's settings end it. */
static void revive_trials(amsa_run *run) {
  for (int64_t i = 0; i < run->ensemble.share.count; i++) {
    amsa_record *record = &run->ensemble.records[i];
    amsa_trial_restore(record->trial);
    drop_padding(record);
    if (record->status == AMSA_DIVERGED) continue;
    int64_t last = record->points - 1;
    bool at_point = last >= 0 && run->timeline.iteration[last] == record->trial->iteration;
    bool provisional = record->status != AMSA_CONVERGED && record->status != AMSA_UNCONVERGED;
    record->status = at_point ? amsa_run_verdict(run, record, provisional) : AMSA_RUNNING;
  }
}

static int check_resumable(const amsa_result *result, const char *path, amsa_error *error) {
  if (result->resumable) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: it holds an evaluation, not a run; begin from it with start.policy", path);
}

/* Saving in place would drop what output.record has kept so far. */
static int check_record_kept(const amsa_run *run, const amsa_result *result, const char *path,
                             amsa_error *error) {
  static const char *const names[] = {"theta", "f"}, *const groups[] = {"/history/theta/",
                                                                        "/history/f/"};
  for (int bit = 0; bit < 2; bit++)
    if (!(run->settings.output.record >> bit & 1) && amsa_result_has(result, groups[bit]))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "output.record: %s has the history of %s, which would be lost; keep it "
                       "in the list, or resume into another output.file",
                       path, names[bit]);
  return AMSA_OK;
}

/* Format 1 was written by a reader that passed over parts of a game file, such as scale_factor. The
 * same file may now be another game, and then the saved iterate no longer earns its score. */
static int check_same_game(amsa_run *run, const char *path, amsa_error *error) {
  const amsa_outline *outline = &run->settings.problem.outline;
  amsa_record *record = run->ensemble.records;
  int metric = 0, code = AMSA_OK;
  for (int i = 0; i < outline->metrics; i++)
    if (strcmp(outline->metric[i], "return") == 0) metric = i;
  if (run->ensemble.share.count > 0 && isfinite(record->score.metric[metric])) {
    amsa_score score = {0};
    amsa_budget budget = {.passes = run->settings.passes};
    code = amsa_trial_score(record->trial, &budget, &score, error);
    double then = record->score.metric[metric], now = score.metric[metric];
    if (!code && fabs(now - then) > 1e-6 * (fabs(then) + record->trial->yardstick))
      code = amsa_fail(error, AMSA_BAD_INPUT,
                       "%s: its game is not read as amsa 0.1.0 read it: %s was %g, and is %g; "
                       "begin a new run, from this one's policy by start.policy",
                       path, outline->metric[metric], then, now);
  }
  return amsa_comm_agree(&run->world, code, error);
}

/* A run keeps the method that `auto` took when it began, also if a later amsa would take another.
 */
static void keep_method(amsa_settings *settings, const char *began_with) {
  if (began_with && strcmp(settings->method, "auto") == 0 &&
      strcmp(began_with, amsa_problem_method(&settings->problem)) != 0)
    amsa_settings_choose_method(settings, began_with, &(amsa_error){0});
}

static int go_on(amsa_run *run, amsa_result *result, const char *path, bool in_place,
                 amsa_error *error) {
  const amsa_result_header *header = &result->header;
  bool ending_changed = false;
  AMSA_TRY(amsa_run_fingerprint(run, error));
  AMSA_TRY(amsa_run_compare(run, result, path, &ending_changed, error));
  keep_method(&run->settings, header->method);
  if (in_place) AMSA_TRY(check_record_kept(run, result, path, error));
  if (run->settings.stop.iterations != AMSA_UNSET && run->settings.stop.budget < header->iteration)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "stop.iterations: it is the total, and %s has done %" PRId64 " already", path,
                     header->iteration);
  AMSA_TRY(set_up(run, error));
  amsa_result_content content = amsa_run_content(run);
  AMSA_TRY(amsa_result_restore(result, &content, error));
  run->iteration = run->resumed_from = header->iteration;
  run->earlier_seconds = header->seconds;
  run->earlier = path;
  run->untouched = in_place && !ending_changed && header->status < AMSA_STOPPED;
  if (run->untouched) {
    run->status = header->status;
    if (header->reason) snprintf(run->reason, sizeof run->reason, "%s", header->reason);
    if (header->missing) run->missing = amsa_arena_print(&run->arena, "%s", header->missing);
    return amsa_run_conclude(run, error);
  }
  bool reread = header->format == 1 && run->settings.source.file;
  amsa_result_close(result); /* or its disk space would outlast the next save */
  revive_trials(run);
  if (reread) AMSA_TRY(check_same_game(run, path, error));
  return run_to_end(run, error);
}

static int solve(amsa_run *run, amsa_output_mode mode, amsa_result *result, amsa_error *error) {
  if ((unsigned)mode > AMSA_UNSAVED)
    return amsa_fail(error, AMSA_BAD_INPUT, "amsa_run_solve: there is no mode %d", (int)mode);
  AMSA_TRY(amsa_run_resolve(run, &run->input, error));
  const char *path = run->settings.output.file;
  bool exists = false;
  run->unsaved = mode == AMSA_UNSAVED;
  if (!run->unsaved) AMSA_TRY(amsa_run_claim(run, path, mode != AMSA_CONTINUE, &exists, error));
  if (!exists || mode == AMSA_REPLACE) return start(run, error);
  if (mode != AMSA_CONTINUE)
    return amsa_fail(
        error, AMSA_BAD_INPUT,
        "output.file: %s exists; go on with it by --continue, or replace it by --force", path);
  AMSA_TRY(amsa_result_open(result, &run->world, path, error));
  AMSA_TRY(check_resumable(result, path, error));
  return go_on(run, result, path, true, error);
}

/* The result may have been moved or copied since, so its own output.file does not count. Returns
 * whether the run writes to `path`. */
static bool aim_output(amsa_run *run, const amsa_input *input, const char *path) {
  const char **output = &run->settings.output.file;
  char *source = realpath(path, NULL), *target = realpath(*output, NULL);
  bool in_place = !amsa_config_has(input->overrides, "output.file") ||
                  (source && target && strcmp(source, target) == 0);
  if (in_place) *output = amsa_arena_print(&run->arena, "%s", source ? source : path);
  free(source);
  free(target);
  return in_place;
}

static int resume(amsa_run *run, const char *path, amsa_result *result, amsa_input *input,
                  amsa_error *error) {
  amsa_run_clear(run);
  AMSA_TRY(amsa_result_open(result, &run->world, path, error));
  AMSA_TRY(check_resumable(result, path, error));
  int code = amsa_input_open_saved(input, result->header.config, path, &run->input, error);
  AMSA_TRY(amsa_comm_agree(&run->world, code, error));
  AMSA_TRY(amsa_run_resolve(run, input, error));
  bool in_place = !amsa_comm_any(&run->world, !aim_output(run, input, path)), exists = false;
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(&run->arena, error), error));
  AMSA_TRY(amsa_run_claim(run, run->settings.output.file, !in_place, &exists, error));
  if (exists && !in_place)
    return amsa_fail(error, AMSA_BAD_INPUT, "output.file: %s exists; remove it, or choose another",
                     run->settings.output.file);
  if (in_place) { /* another run may have saved it again before this one had the lock */
    amsa_result_close(result);
    AMSA_TRY(amsa_result_open(result, &run->world, path, error));
  }
  return go_on(run, result, path, in_place, error);
}

/* A run that a stop reached in its set-up has a status, and no more. */
static int abandon(amsa_run *run, double cause, amsa_error *error) {
  amsa_comm_max(&run->world, 1, &cause);
  run->status = AMSA_STOPPED;
  snprintf(run->reason, sizeof run->reason,
           "%s while the run was being set up, so nothing was saved",
           amsa_stop_reason((amsa_stop_cause)cause));
  return amsa_error_copy(error, &(amsa_error){0});
}

/* The lock ends with the call. A run that failed has no outcome. */
static int leave(amsa_run *run, amsa_result *result, int code, amsa_error *error) {
  amsa_result_close(result);
  amsa_output_release(&run->output);
  amsa_stop_cause cause = run->stopping.cause;
  if (code) amsa_run_clear(run);
  return code == AMSA_ABANDONED ? abandon(run, cause, error) : code;
}

int amsa_run_solve(amsa_run *run, amsa_output_mode mode, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  amsa_result result = {0};
  return leave(run, &result, solve(run, mode, &result, error), error);
}

int amsa_run_resume(amsa_run *run, const char *path, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  amsa_result result = {0};
  amsa_input input = {0};
  int code = resume(run, path, &result, &input, error);
  amsa_input_close(&input);
  return leave(run, &result, code, error);
}
