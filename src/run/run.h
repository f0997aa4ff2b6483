/* What stands behind the handle of amsa/amsa.h. Functions here are collective over the world, and
 * their failures are agreed, unless they say otherwise. */
#ifndef AMSA_RUN_RUN_H
#define AMSA_RUN_RUN_H

#include "results/result.h"
#include "run/ensemble.h"
#include "run/stopping.h"

/* How one trial ended. */
typedef struct amsa_outcome {
  amsa_status status;
  int64_t iteration, metrics_iteration;
  double metric[AMSA_MAX_METRICS];
  double coverage;
} amsa_outcome;

struct amsa_run {
  amsa_comm world;
  amsa_input input;
  amsa_callbacks callbacks;

  /* The rest is of the last call that amsa_run_clear began. */
  amsa_stopping stopping;
  amsa_settings settings;
  amsa_ensemble ensemble;
  amsa_timeline timeline;
  amsa_output output;     /* rank 0's claim */
  const char *earlier;    /* the result whose user's additions the next save keeps, or NULL */
  bool unsaved;           /* there is no file to write */
  bool untouched;         /* a resume found nothing left to do, and left the file as it was */
  bool cut_short;         /* a stop interrupted a scoring or an iteration */
  int64_t resumed_from;   /* an iteration */
  double began;           /* by amsa_clock */
  double earlier_seconds; /* of the launches before */
  const char *game_fingerprint, *system_fingerprint; /* on rank 0 */

  /* The outcome. */
  amsa_status status;
  int64_t iteration;
  amsa_outcome *outcomes;        /* of all trials; NULL until the run has ended well */
  const char *missing;           /* why a metric is NaN */
  char reason[AMSA_REASON_SIZE]; /* for the status */
  amsa_solution solution;
  amsa_run_summary summary;
  amsa_check_summary check;
  amsa_simulation_summary simulation;
  amsa_sweep_summary sweep;
  amsa_arena solution_arena, arena;
};

/* Discards the outcome before, and resolves new settings. */
int amsa_run_resolve(amsa_run *run, const amsa_input *input, amsa_error *error);
void amsa_run_clear(amsa_run *run);

/* The same for a call that solves nothing. Unknowns take the values that a trial of the result
 * `source` found. */
int amsa_run_resolve_as_found(amsa_run *run, const amsa_input *input, const char *source,
                              int64_t trial, amsa_error *error);

/* Iterates until every trial has ended or the run is to stop, saving on the way; then scores the
 * last iterates, and sets the statuses and the run's iteration. */
int amsa_run_iterate(amsa_run *run, amsa_error *error);

/* Local. The time spent on the run so far, over all launches. */
static inline double amsa_run_seconds(const amsa_run *run) {
  return run->earlier_seconds + amsa_clock() - run->began;
}

/* Local. amsa_verdict_at_point, at the last point of a trial's history. */
static inline amsa_status amsa_run_verdict(const amsa_run *run, const amsa_record *record,
                                           bool provisional) {
  amsa_history history = {record->points, record->width, record->rows, run->timeline.iteration};
  return amsa_verdict_at_point(&run->settings.stop, record->trial, history, provisional);
}

/* Local. The first file that the run reads and for which `test` holds, or NULL. Those of `start`
 * count only `with_start`. */
typedef bool amsa_path_test(const char *path, const void *context);
const char *amsa_run_find_input(const amsa_run *run, bool with_start, amsa_path_test *test,
                                const void *context);

/* Locks `path` for this run, after checking that it can be written and is none of the inputs. A run
 * that begins `afresh` would replace the file, and any other would go on with it. */
int amsa_run_claim(amsa_run *run, const char *path, bool afresh, bool *exists, amsa_error *error);

/* Refuses a run that has a snapshot ahead of it whose name is an input's or a user's file's. */
int amsa_run_check_snapshots(const amsa_run *run, amsa_error *error);

/* Takes the digests of the files that the game and the system read. */
int amsa_run_fingerprint(amsa_run *run, amsa_error *error);

/* The same, and leaves a note on rank 0 if the game's files are not those of `result`. */
int amsa_run_notice_changed_game(amsa_run *run, const amsa_result *result, amsa_error *error);

/* Refuses ranks that have different settings or files: they would hang, or solve a blend. */
int amsa_run_check_alike(amsa_run *run, amsa_error *error);

/* Local. The run as the result file takes it. */
amsa_result_content amsa_run_content(amsa_run *run);

/* Writes the run as it is now to its result, or to the snapshot of its iteration. */
int amsa_run_save(amsa_run *run, bool snapshot, amsa_error *error);

/* Refuses what differs from the run that wrote `result` and cannot take effect. `ending_changed`
 * tells whether a setting differs that decides how the run ends. */
int amsa_run_compare(amsa_run *run, const amsa_result *result, const char *path,
                     bool *ending_changed, amsa_error *error);

/* Gives every rank the outcomes, and the status and the reason of the worst. */
int amsa_run_conclude(amsa_run *run, amsa_error *error);

/* Local. A label of the game's in the run's arena, or NULL. */
const char *amsa_run_label(amsa_run *run, amsa_axis axis, int64_t index);

/* Local. Hands the note to the caller, if that asked for it. */
void amsa_run_pass_note(const amsa_run *run, amsa_error *error);

/* amsa_run_check for settings that sweep nothing. It fills run->check. */
int amsa_run_examine(amsa_run *run, int64_t ranks, amsa_error *error);

/* Collective. Fills the summary's list, if the game is general-sum. */
int amsa_run_list_equilibria(amsa_run *run, amsa_error *error);

#endif
