/* The handle: what its caller gives it, and reads from it. */
#include "run/run.h"

#include "base/floats.h"
#include "base/text.h"
#include "results/import.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

int amsa_agree(MPI_Comm comm, int code, amsa_error *error) {
  amsa_comm ranks = {.mpi = comm};
  MPI_Comm_rank(comm, &ranks.rank);
  MPI_Comm_size(comm, &ranks.size);
  return amsa_comm_agree(&ranks, code, error);
}

int amsa_run_create(amsa_run **run, MPI_Comm comm, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  *run = NULL;
  *error = (amsa_error){0};
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (!started || ended || comm == MPI_COMM_NULL)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "amsa_run_create: it needs a communicator, after MPI_Init");
  amsa_run *made = calloc(1, sizeof *made);
  int code =
      made ? amsa_input_open(&made->input, error) : amsa_fail(error, AMSA_FAILED, "out of memory");
  code = amsa_agree(comm, code, error);
  if (code || !made) {
    amsa_run_destroy(made);
    return code;
  }
  amsa_comm_open(&made->world, comm);
  made->status = AMSA_RUNNING;
  *run = made;
  return AMSA_OK;
}

void amsa_run_destroy(amsa_run *run) {
  AMSA_DEFAULT_FLOATS;
  if (!run) return;
  amsa_run_clear(run);
  amsa_input_close(&run->input);
  amsa_comm_close(&run->world);
  free(run);
}

/* Rank 0 reads for all, since a pipe reaches no other, and an editor may save meanwhile. */
static int share_text(const amsa_comm *world, const char *path, amsa_arena *arena, amsa_text *text,
                      amsa_error *error) {
  int code =
      world->rank ? AMSA_OK : amsa_text_read(arena, path, AMSA_MAX_CONFIG_BYTES, text, error);
  AMSA_TRY(amsa_comm_agree(world, code, error));
  MPI_Bcast(&text->length, 1, MPI_INT64_T, 0, world->mpi);
  if (world->rank) text->data = AMSA_NEW(arena, char, text->length + 1);
  AMSA_TRY(amsa_comm_agree(world, amsa_arena_check(arena, error), error));
  MPI_Bcast(text->data, (int)text->length, MPI_CHAR, 0, world->mpi);
  return AMSA_OK;
}

int amsa_run_read_file(amsa_run *run, const char *path, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  amsa_arena arena = {0};
  amsa_text text = {0};
  int code = share_text(&run->world, path, &arena, &text, error);
  if (!code) code = amsa_config_read_file(run->input.base, text.data, path, error);
  if (!code) code = amsa_input_add_file(&run->input, path, error);
  amsa_arena_release(&arena);
  return amsa_comm_agree(&run->world, code, error);
}

int amsa_run_read_text(amsa_run *run, const char *yaml, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  int code = amsa_config_read_text(run->input.base, yaml, "settings", ".", error);
  return amsa_comm_agree(&run->world, code, error);
}

int amsa_run_set(amsa_run *run, const char *assignment, amsa_error *error) {
  return amsa_run_set_all(run, 1, &assignment, error);
}

int amsa_run_set_all(amsa_run *run, int count, const char *const *assignments, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  int code = AMSA_OK;
  for (int i = 0; i < count && !code; i++)
    code = amsa_config_assign(run->input.overrides, assignments[i], error);
  return amsa_comm_agree(&run->world, code, error);
}

int amsa_run_output_file(amsa_run *run, const char **path, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  static const amsa_option options[] = {{.name = "output.file", .type = AMSA_PATH}, {0}};
  const char *named = NULL;
  amsa_config *config = amsa_config_create();
  int code = config ? amsa_input_combine(&run->input, config, error)
                    : amsa_fail(error, AMSA_FAILED, "out of memory");
  if (!code) code = amsa_config_bind(config, "", options, (void *)&named, error);
  *path = named ? amsa_arena_print(&run->arena, "%s", named) : NULL;
  amsa_config_destroy(config);
  return amsa_comm_agree(&run->world, code ? code : amsa_arena_check(&run->arena, error), error);
}

void amsa_run_use_game(amsa_run *run, const amsa_game *game) { run->input.game = game; }

void amsa_run_use_system(amsa_run *run, const struct amsa_system *system) {
  run->input.system = system;
}

void amsa_run_on_progress(amsa_run *run,
                          void (*report)(void *context, const amsa_progress *progress),
                          void *context) {
  run->callbacks.report = report;
  run->callbacks.report_context = context;
}

void amsa_run_on_stop(amsa_run *run, int (*should_stop)(void *context), void *context) {
  run->callbacks.should_stop = should_stop;
  run->callbacks.stop_context = context;
}

void amsa_run_on_note(amsa_run *run, void (*take)(void *context, const char *note), void *context) {
  run->callbacks.take_note = take;
  run->callbacks.note_context = context;
}

void amsa_run_pass_note(const amsa_run *run, amsa_error *error) {
  if (!run->callbacks.take_note || !error->note[0]) return;
  run->callbacks.take_note(run->callbacks.note_context, error->note);
  error->note[0] = 0;
}

const char *amsa_run_label(amsa_run *run, amsa_axis axis, int64_t index) {
  const amsa_game_instance *game = &run->settings.game;
  char text[256] = "";
  if (!game->calls.label || !game->calls.label(game->data, axis, index, text, sizeof text))
    return NULL;
  return amsa_arena_print(&run->arena, "%s", text);
}

int amsa_run_resolve(amsa_run *run, const amsa_input *input, amsa_error *error) {
  amsa_run_clear(run);
  run->began = amsa_clock();
  int code = amsa_settings_open(&run->settings, input, error);
  AMSA_TRY(amsa_comm_agree(&run->world, code, error));
  return amsa_run_check_alike(run, error);
}

int amsa_run_resolve_as_found(amsa_run *run, const amsa_input *input, const char *source,
                              int64_t trial, amsa_error *error) {
  AMSA_TRY(amsa_run_resolve(run, input, error));
  if (!run->settings.problem.unknowns) return AMSA_OK;
  amsa_input fixed;
  int code = amsa_input_fix_unknowns(&fixed, input, &run->settings, source, trial, error);
  code = amsa_comm_agree(&run->world, code, error);
  if (!code) code = amsa_run_resolve(run, &fixed, error);
  amsa_input_close(&fixed);
  return code;
}

void amsa_run_clear(amsa_run *run) {
  amsa_ensemble_close(&run->ensemble);
  amsa_settings_close(&run->settings);
  amsa_output_release(&run->output);
  amsa_arena_release(&run->timeline.arena);
  amsa_arena_release(&run->solution_arena);
  amsa_arena_release(&run->arena);
  *run = (amsa_run){.world = run->world,
                    .input = run->input,
                    .callbacks = run->callbacks,
                    .status = AMSA_RUNNING};
}

/* ---- The outcome, for every rank ---- */

/* Merges the ranks' copies of something that is zero wherever a rank has no say. */
static void combine(const amsa_comm *world, void *bytes, size_t size) {
  const size_t most = 1 << 26;
  for (size_t at = 0; at < size; at += most)
    MPI_Allreduce(MPI_IN_PLACE, (char *)bytes + at, (int)(size - at < most ? size - at : most),
                  MPI_BYTE, MPI_BOR, world->mpi);
}

/* The reason is that of the first trial with the run's status. */
static void explain(amsa_run *run, const amsa_outcome *outcomes) {
  const amsa_ensemble *ensemble = &run->ensemble;
  int64_t worst = 0;
  while (worst + 1 < run->settings.trials && outcomes[worst].status != run->status) worst++;
  char reason[AMSA_REASON_SIZE] = "";
  int64_t own = worst - ensemble->share.first;
  if (own >= 0 && own < ensemble->share.count && ensemble->comm.rank == 0)
    amsa_verdict_explain(&run->settings.stop, &ensemble->trials[own], &ensemble->records[own].score,
                         ensemble->records[own].status, reason);
  combine(&run->world, reason, sizeof reason);
  if (run->settings.trials == 1)
    snprintf(run->reason, sizeof run->reason, "%s", reason);
  else
    snprintf(run->reason, sizeof run->reason, "in trial %" PRId64 ", %.460s", worst, reason);
}

int amsa_run_conclude(amsa_run *run, amsa_error *error) {
  const amsa_ensemble *ensemble = &run->ensemble;
  amsa_outcome *outcomes = AMSA_NEW(&run->arena, amsa_outcome, run->settings.trials);
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(&run->arena, error), error));
  amsa_error missing = {0}; /* its note collects the reasons */
  if (run->missing) amsa_note(&missing, "%s", run->missing);
  for (int64_t i = 0; ensemble->comm.rank == 0 && i < ensemble->share.count; i++) {
    const amsa_record *record = &ensemble->records[i];
    amsa_outcome *outcome = &outcomes[record->index];
    outcome->status = record->status;
    outcome->iteration = record->trial->iteration;
    outcome->metrics_iteration = record->score.iteration;
    memcpy(outcome->metric, record->score.metric, sizeof outcome->metric);
    outcome->coverage = run->untouched ? NAN : record->score.coverage;
    if (record->score.missing) amsa_note(&missing, "%s", record->score.missing);
  }
  combine(&run->world, outcomes, (size_t)run->settings.trials * sizeof *outcomes);
  amsa_comm_agree(&run->world, AMSA_OK, &missing);
  run->missing = missing.note[0] ? amsa_arena_print(&run->arena, "%s", missing.note) : NULL;
  for (int64_t k = 0; k < run->settings.trials; k++)
    if (outcomes[k].status > run->status) run->status = outcomes[k].status;
  if (!run->reason[0] && !run->untouched) explain(run, outcomes);
  run->outcomes = outcomes;
  return AMSA_OK;
}

amsa_status amsa_run_status(const amsa_run *run) { return run->status; }

const char *amsa_run_reason(const amsa_run *run) { return run->reason; }

const char *amsa_run_missing(const amsa_run *run) { return run->missing; }

int64_t amsa_run_metrics_iteration(const amsa_run *run, int64_t trial) {
  return trial >= 0 && trial < amsa_run_trials(run) ? run->outcomes[trial].metrics_iteration : -1;
}

int64_t amsa_run_iteration(const amsa_run *run) { return run->iteration; }

int64_t amsa_run_trials(const amsa_run *run) { return run->outcomes ? run->settings.trials : 0; }

const char *amsa_run_metric_name(const amsa_run *run, int index) {
  const amsa_outline *outline = &run->settings.problem.outline;
  return index >= 0 && index < outline->metrics ? outline->metric[index] : NULL;
}

double amsa_run_metric(const amsa_run *run, const char *name, int64_t trial) {
  if (trial < 0 || trial >= amsa_run_trials(run)) return NAN;
  for (int i = 0; amsa_run_metric_name(run, i); i++)
    if (strcmp(amsa_run_metric_name(run, i), name) == 0) return run->outcomes[trial].metric[i];
  return NAN;
}

/* Sets `array` on the ranks of the trial's communicator. */
static int find_array(const amsa_run *run, const char *name, int64_t trial,
                      const amsa_array **array, amsa_error *error) {
  const amsa_share *share = &run->ensemble.share;
  if (!run->outcomes || trial < 0 || trial >= run->settings.trials)
    return amsa_fail(error, AMSA_BAD_INPUT, "solution: the run has no trial %" PRId64, trial);
  if (trial < share->first || trial >= share->first + share->count) return AMSA_OK;
  *array = amsa_arrays_find(&run->ensemble.trials[trial - share->first].solution, name);
  if (!*array) return amsa_fail(error, AMSA_BAD_INPUT, "solution: it has no array \"%s\"", name);
  if (!run->untouched) return AMSA_OK;
  return amsa_import_array(run->settings.output.file, trial, *array, NULL, error);
}

/* The leader of the trial's communicator tells all ranks the axes. */
static void describe_array(amsa_run *run, const amsa_array *array) {
  struct {
    int64_t axes, shape[AMSA_MAX_AXES];
    char axis[AMSA_MAX_AXES][2 * AMSA_NAME_SIZE];
  } told = {0};
  for (; array && run->ensemble.comm.rank == 0 && told.axes < array->axes; told.axes++) {
    told.shape[told.axes] = array->shape[told.axes];
    snprintf(told.axis[told.axes], sizeof *told.axis, "%s", array->axis[told.axes]);
  }
  combine(&run->world, &told, sizeof told);
  amsa_solution *solution = &run->solution;
  *solution = (amsa_solution){.size = sizeof *solution, .axes = (int)told.axes, .count = 1};
  for (int i = 0; i < solution->axes; i++) {
    solution->axis[i] = amsa_arena_print(&run->solution_arena, "%s", told.axis[i]);
    solution->count *= solution->shape[i] = told.shape[i];
  }
}

int amsa_run_solution(amsa_run *run, const char *name, int64_t trial,
                      const amsa_solution **solution, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  const amsa_array *array = NULL;
  *solution = NULL;
  amsa_arena_release(&run->solution_arena);
  AMSA_TRY(amsa_comm_agree(&run->world, find_array(run, name, trial, &array, error), error));
  describe_array(run, array);
  double *values = AMSA_NEW(&run->solution_arena, double, run->solution.count);
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(&run->solution_arena, error), error));
  for (int64_t outer = 0; array && outer < array->outer; outer++)
    amsa_array_get(array, outer, array->first, array->count,
                   values + (outer * array->length + array->first) * array->inner);
  combine(&run->world, values, (size_t)run->solution.count * sizeof *values);
  run->solution.values = values;
  *solution = &run->solution;
  return AMSA_OK;
}
