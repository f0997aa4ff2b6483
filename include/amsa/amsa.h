/* Solving, evaluating, checking, simulating and sweeping from a program of your own.
 *
 * Every call that takes an amsa_error is collective: all ranks of the run's communicator make it
 * with the same arguments, and all receive the same result. The library prints only to a stream
 * that it is given, installs no signal handler and never exits.
 *
 * What a call hands out belongs to the run, and lasts until its next solve, resume, evaluation,
 * check, simulation or sweep. Later versions add fields at the end of structs that begin with
 * `size`. */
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

enum { AMSA_MAX_TRIALS = 1000000 };

/* If `code` is a failure on any rank, gives all ranks the error of the lowest such rank. */
AMSA_API int amsa_agree(MPI_Comm comm, int code, amsa_error *error);

/* ---- What there is. These are local, and need no MPI. ---- */

/* A built-in game, or NULL past the last. */
AMSA_API const amsa_game *amsa_built_in_game(int index);
/* One built-in game with its keys; or for NULL, a line for each. */
AMSA_API int amsa_games_print(FILE *stream, const char *name, amsa_error *error);
/* Every key that is not a game's own, with its default and its meaning. */
AMSA_API void amsa_settings_print(FILE *stream);

/* ---- Setting up ---- */

/* Both are collective, between MPI_Init and MPI_Finalize. */
AMSA_API int amsa_run_create(amsa_run **run, MPI_Comm comm, amsa_error *error);
AMSA_API void amsa_run_destroy(amsa_run *run);

/* Settings from a YAML file or text, each overriding those before; and one "KEY=VALUE", which
 * overrides both. */
AMSA_API int amsa_run_read_file(amsa_run *run, const char *path, amsa_error *error);
AMSA_API int amsa_run_read_text(amsa_run *run, const char *yaml, amsa_error *error);
AMSA_API int amsa_run_set(amsa_run *run, const char *assignment, amsa_error *error);
/* Several at once, of which each rank may have another number. */
AMSA_API int amsa_run_set_all(amsa_run *run, int count, const char *const *assignments,
                              amsa_error *error);

/* The output.file that the settings name, or NULL. No game is opened. */
AMSA_API int amsa_run_output_file(amsa_run *run, const char **path, amsa_error *error);

/* A descriptor in place of game.name or system.name. It must outlive the run. */
AMSA_API void amsa_run_use_game(amsa_run *run, const amsa_game *game);
AMSA_API void amsa_run_use_system(amsa_run *run, const struct amsa_system *system);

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

/* Takes the error's note during a long call, which clears it. Set it on all ranks or on none. */
AMSA_API void amsa_run_on_note(amsa_run *run, void (*take)(void *context, const char *note),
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

/* A policy is a result, or FILE.h5:/DATASET. With none, the start is scored. */
typedef struct amsa_evaluate_request {
  const char *policy;    /* for all players */
  const char *player[2]; /* for one of the first two players */
  int64_t trial;      /* of those files; AMSA_UNSET for the first, with a note if there are more */
  const char *output; /* a file for what the policy induces, or NULL */
} amsa_evaluate_request;

/* Scores a policy, as a run of one trial. If the settings name no game, a result brings its own. */
AMSA_API int amsa_run_evaluate(amsa_run *run, const amsa_evaluate_request *request,
                               amsa_error *error);

/* ---- The outcome, the same on every rank ---- */

AMSA_API amsa_status amsa_run_status(const amsa_run *run);
AMSA_API const char *amsa_run_reason(const amsa_run *run); /* for the status, as a clause */
AMSA_API int64_t amsa_run_iteration(const amsa_run *run);  /* of the trial that went furthest */
AMSA_API int64_t amsa_run_trials(const amsa_run *run);

/* The name of a metric, or NULL past the last. */
AMSA_API const char *amsa_run_metric_name(const amsa_run *run, int index);
/* NaN if it was not computed, or if there is no such metric or trial. */
AMSA_API double amsa_run_metric(const amsa_run *run, const char *name, int64_t trial);
/* Why some metrics were not computed, as a clause; or NULL. */
AMSA_API const char *amsa_run_missing(const amsa_run *run);
/* The iteration that a trial's metrics are of: its last, unless a stop left no time to score that.
 */
AMSA_API int64_t amsa_run_metrics_iteration(const amsa_run *run, int64_t trial);

/* One trial's /solution/NAME, in row-major order. */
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

typedef struct amsa_aggregate {
  const char *label; /* NULL if the game gives none */
  double mean, last; /* over time, and at the horizon */
} amsa_aggregate;

typedef struct amsa_player_outcome {
  const char *label;
  double value;     /* from the initial distribution */
  const char *play; /* in a game of one stage, the actions played and their chances; else NULL */
} amsa_player_outcome;

typedef struct amsa_equilibrium {
  int64_t trial, trials; /* the first that found it, and how many did */
  const amsa_player_outcome *player;
} amsa_equilibrium;

/* What `amsa run` prints at the end. */
typedef struct amsa_run_summary {
  size_t size;
  const char *file; /* relative if it is below the working directory; NULL if there is none */
  const char *method, *sampler;
  int64_t agents;                   /* 0 if the sampler has none */
  int64_t resumed_from;             /* an iteration */
  int untouched;                    /* a resume found nothing left to do */
  double seconds;                   /* since the solve or resume began */
  int64_t trials[AMSA_RUNNING + 1]; /* by status */

  /* Without those that only repeat the first. A diverged trial counts only if all diverged. */
  int metrics;
  const amsa_mean *metric;
  int64_t scored_at;  /* the iteration that trial 0's are of, if that is not its last; else -1 */
  const char *caveat; /* on how to read them, or NULL */

  int aggregates; /* of trial 0 */
  const amsa_aggregate *aggregate;
  int64_t horizon; /* 0 in a stationary game */
  int estimated;   /* they are the learner's estimates */

  const char *far_from; /* "equilibrium" or "the solution" if the answer is far from it; or NULL */
  const char *resume;   /* the command that goes on with the result, or NULL */
  int remedies;         /* what to try for a better answer */
  const char *remedy[16];

  int players;        /* of a general-sum game; else 0 */
  int64_t equilibria; /* the distinct ones that its trials found */
  const amsa_equilibrium *equilibrium;

  int outputs, unknowns; /* of trial 0 */
  const amsa_aggregate *output, *unknown;
} amsa_run_summary;

/* Of a run that has trials. It counts as a call of amsa_run_solution. */
AMSA_API int amsa_run_summarize(amsa_run *run, const amsa_run_summary **summary, amsa_error *error);

/* ---- Checking ---- */

typedef struct amsa_check_summary {
  size_t size;
  const char *settings;          /* resolved, as YAML */
  int64_t states, tested_states; /* of the game, and those in its conformance test; 0 without one */
  int actions;
  int ranks;
  double bytes; /* about what the fullest of these ranks needs */
  int points;   /* of a sweep, whose first all this is about; else 0 */
} amsa_check_summary;

/* Refuses all that a solve or a sweep would, without running. The memory is estimated for `ranks`,
 * or with AMSA_UNSET for the run's own. */
AMSA_API int amsa_run_check(amsa_run *run, int64_t ranks, const amsa_check_summary **summary,
                            amsa_error *error);

/* ---- The game with N players ---- */

enum { AMSA_PLAYERS_RETURN, AMSA_DISTANCE, AMSA_GAIN, AMSA_MEASURES };

typedef struct amsa_measures {
  const char *label; /* of the population, or NULL */
  amsa_mean measure[AMSA_MEASURES];
} amsa_measures;

typedef struct amsa_simulation_summary {
  size_t size;
  int64_t players, episodes, steps;
  amsa_measures all; /* the mean of the populations' distances, and the sums of the others */
  int populations;
  const amsa_measures *population;
  double limit_return, exploitability, settled_gap; /* in the mean-field limit, or NaN */
  /* In a general-sum game each player is a population, with only a return. These are the values
   * that the result has for them. In other games it is NULL. */
  const double *values;
} amsa_simulation_summary;

/* The keys of a simulation, such as `players`. They are set as any other. */
AMSA_API const amsa_option *amsa_simulation_options(void);

/* Plays a result's policy. Settings under `game` and `metrics` override the result's. `trial` and
 * `output` are as in an evaluation. */
AMSA_API int amsa_run_simulate(amsa_run *run, const char *result, int64_t trial, const char *output,
                               const amsa_simulation_summary **summary, amsa_error *error);

/* ---- A run for each point of the grid that the settings under `sweep` span ---- */

/* Beside those of amsa_status, and worse than all of them. */
enum { AMSA_POINT_PENDING = AMSA_RUNNING + 1, AMSA_POINT_FAILED, AMSA_POINT_STATUSES };
AMSA_API const char *amsa_point_status_name(int status);

/* How a point ended. */
typedef struct amsa_sweep_point {
  size_t size;
  int index, status;
  char name[256]; /* such as "point-0003 (game.eta=2, seed=1)" */
  int64_t iteration;
  char metric[64];  /* stop.metric, or "" */
  double value;     /* its mean over the trials */
  amsa_error error; /* if it failed */
} amsa_sweep_point;

typedef struct amsa_sweep_summary {
  size_t size;
  int points;
  int pending, at_once; /* those that had work left at the launch, and how many run at a time */
  /* At the end. */
  int count[AMSA_POINT_STATUSES];
  amsa_status status; /* of the worst point; AMSA_STOPPED if any is pending or failed */
  const char *table;  /* sweep.csv; NULL if it could not be written */
  double seconds;
} amsa_sweep_summary;

typedef struct amsa_sweep_request {
  const char *directory;
  int replace;             /* the results that are there; else they are continued */
  int64_t ranks_per_point; /* at least; 0 or AMSA_UNSET to choose */
  /* Optional. On rank 0: with no point before the first begins, and then as each one ends. */
  void (*report)(void *context, const amsa_sweep_summary *sweep, const amsa_sweep_point *point);
  void *context;
} amsa_sweep_request;

/* Progress is reported on rank 0, of its own points. A point that fails leaves the others to go on;
 * its error is returned at the end, and there is a summary then too. After any other failure
 * `*summary` may be NULL. */
AMSA_API int amsa_run_sweep(amsa_run *run, const amsa_sweep_request *request,
                            const amsa_sweep_summary **summary, amsa_error *error);

#ifdef __cplusplus
}
#endif
#endif
