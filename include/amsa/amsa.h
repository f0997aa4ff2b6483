/* Running a solve from a program of your own. docs/library.md has a whole example.
 *
 * Every call that takes an amsa_error is collective: all ranks of the run's communicator make it
 * with the same arguments, and all receive the same result. The library prints nothing, installs no
 * signal handler and never exits. */
#ifndef AMSA_AMSA_H
#define AMSA_AMSA_H

#include "game.h"

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct amsa_run amsa_run;
struct amsa_system; /* amsa/system.h */

/* Of a trial. A run's status is that of its trials which comes last here. */
typedef enum amsa_status {
  AMSA_CONVERGED = 0, /* the tolerance was met; without one, the relative_gap is small */
  AMSA_FINISHED,      /* stop.iterations ran out, and no tolerance was set */
  AMSA_UNCONVERGED,   /* the run ended short of that, or its answer cannot be scored */
  AMSA_DIVERGED,      /* the iterate would not stay finite; the last good one is kept */
  AMSA_STOPPED,       /* by a time limit or on request; the result resumes */
  AMSA_RUNNING        /* not ended yet */
} amsa_status;

/* The word that result files use, and the program's exit status: 0, 3 or 75. */
AMSA_API const char *amsa_status_name(amsa_status status);
AMSA_API int amsa_status_code(amsa_status status);

/* ---- Setting up ---- */

/* Both are collective, between MPI_Init and MPI_Finalize. */
AMSA_API int amsa_run_create(amsa_run **run, MPI_Comm comm, amsa_error *error);
AMSA_API void amsa_run_destroy(amsa_run *run);

/* Settings from a YAML file or text, each overriding those before; and one "KEY=VALUE", which
 * overrides both. */
AMSA_API int amsa_run_read_file(amsa_run *run, const char *path, amsa_error *error);
AMSA_API int amsa_run_read_text(amsa_run *run, const char *yaml, amsa_error *error);
AMSA_API int amsa_run_set(amsa_run *run, const char *assignment, amsa_error *error);

/* A descriptor in place of game.name or system.name. It must outlive the run. */
AMSA_API void amsa_run_use_game(amsa_run *run, const amsa_game *game);
AMSA_API void amsa_run_use_system(amsa_run *run, const struct amsa_system *system);

/* Later versions add fields at the end. */
typedef struct amsa_progress {
  size_t size;
  int64_t iteration, iterations; /* done, and the most that the run may take */
  double seconds;                /* since this solve or resume began */
  double rate;                   /* iterations a second */
  double seconds_left;           /* until the iterations or the time run out */
  const char *metric;            /* stop.metric; NULL if the system has no metrics */
  double value;                  /* its latest value in the worst trial under way, or NaN */
} amsa_progress;

/* `report` is called about twenty times a second or after every iteration, whichever is rarer, on
 * each rank that set it. */
AMSA_API void amsa_run_on_progress(amsa_run *run,
                                   void (*report)(void *context, const amsa_progress *progress),
                                   void *context);

/* What `should_stop` returns. It is asked often, and one rank's answer stops all. */
enum {
  AMSA_GO_ON = 0,
  AMSA_STOP_SOON, /* score the last iterate if that is quick, and save */
  AMSA_STOP_NOW   /* only save */
};
AMSA_API void amsa_run_on_stop(amsa_run *run, int (*should_stop)(void *context), void *context);

/* ---- Solving. A run that ends as diverged, unconverged or stopped still returns AMSA_OK. ---- */

/* What to do about output.file. */
typedef enum amsa_output_mode {
  AMSA_CREATE = 0, /* refuse to replace a file */
  AMSA_REPLACE,    /* as --force */
  AMSA_CONTINUE,   /* as --continue */
  AMSA_UNSAVED     /* write no file */
} amsa_output_mode;

/* Either may be called again, with changed settings; that discards the outcome before.
 * stop.seconds counts from each call. */
AMSA_API int amsa_run_solve(amsa_run *run, amsa_output_mode mode, amsa_error *error);
/* Goes on with a result's own settings, overridden by those given. */
AMSA_API int amsa_run_resume(amsa_run *run, const char *path, amsa_error *error);

/* ---- The outcome, the same on every rank ---- */

AMSA_API amsa_status amsa_run_status(const amsa_run *run);
AMSA_API const char *amsa_run_reason(const amsa_run *run); /* for the status, as a clause */
AMSA_API int64_t amsa_run_iteration(const amsa_run *run);  /* of the trial that went furthest */
AMSA_API int64_t amsa_run_trials(const amsa_run *run);

/* The name of a metric, or NULL past the last. */
AMSA_API const char *amsa_run_metric_name(const amsa_run *run, int index);
/* NaN if it was not computed, or if there is no such metric or trial. */
AMSA_API double amsa_run_metric(const amsa_run *run, const char *name, int64_t trial);
/* The iteration that a trial's metrics are of: its last, unless a stop left no time to score that.
 */
AMSA_API int64_t amsa_run_metrics_iteration(const amsa_run *run, int64_t trial);

/* One trial's /solution/NAME, in row-major order. Later versions add fields at the end. */
typedef struct amsa_solution {
  size_t size;
  int axes;
  const char *axis[8]; /* "time", "state", "action", ... */
  int64_t shape[8];
  int64_t count;
  const double *values;
} amsa_solution;

/* Gives every rank the whole array. It lasts until the next call of this function, the next solve
 * or the end of the run. */
AMSA_API int amsa_run_solution(amsa_run *run, const char *name, int64_t trial,
                               const amsa_solution **solution, amsa_error *error);

#ifdef __cplusplus
}
#endif
#endif
