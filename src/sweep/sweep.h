/* A run for each point of a grid, and one table of them all. docs/sweep.md describes it.
 * Functions are collective over the world, and their failures are agreed, unless they say
 * otherwise. */
#ifndef AMSA_SWEEP_SWEEP_H
#define AMSA_SWEEP_SWEEP_H

#include "run/run.h"
#include "storage/csv.h"
#include "sweep/grid.h"
#include "sweep/queue.h"

/* Beside those of amsa_status, and worse than all of them. */
enum { AMSA_POINT_PENDING = AMSA_RUNNING + 1, AMSA_POINT_FAILED, AMSA_POINT_STATUSES };

const char *amsa_point_status_name(int status);

#define AMSA_SWEEP_TABLE "sweep.csv"

typedef struct amsa_sweep {
  /* The caller sets these, and zeroes the rest. */
  const amsa_comm *world;
  const char *directory;   /* NULL to check the settings alone */
  bool replace;            /* the results that are there */
  int64_t ranks_per_point; /* AMSA_UNSET to choose */
  int (*should_stop)(void *context);
  /* On rank 0: the progress of its own point, and the end of any. */
  void (*on_progress)(void *context, const amsa_progress *progress);
  amsa_report_handler *on_report;
  void *context;

  const amsa_input *given;
  amsa_grid grid;
  double created;      /* by amsa_clock */
  double seconds;      /* stop.seconds of the whole sweep, or NaN */
  int *status;         /* of each point; after the run, on rank 0 only */
  int *saved_status;   /* that of its result at the launch; pending if it had none */
  int *tasks, pending; /* the points that have work left */
  int largest;         /* the one of them that needs most memory */
  int groups;
  amsa_csv table;         /* on rank 0; its lock keeps other sweeps out */
  const char *table_path; /* NULL if it could not be written */
  amsa_error failure;     /* on rank 0: of the first point that failed */
  int failed_point;
  amsa_arena arena;
} amsa_sweep;

/* Checks every point's settings, also against its result if it has one, and finds what is left to
 * do. It touches no file. amsa_sweep_close follows always. */
int amsa_sweep_open(amsa_sweep *sweep, const amsa_input *given, amsa_error *error);
void amsa_sweep_close(amsa_sweep *sweep);

/* Takes the directory, and decides on the communicators. */
int amsa_sweep_prepare(amsa_sweep *sweep, amsa_error *error);

/* Runs the points and writes the table. One that fails leaves the others to go on, and its error is
 * returned at the end. */
int amsa_sweep_run(amsa_sweep *sweep, amsa_error *error);

/* ---- For the files of this folder ---- */

/* Local. DIRECTORY/point-0003.h5, or NULL if memory ran out. */
const char *amsa_sweep_path(const amsa_sweep *sweep, int point, amsa_arena *arena);

/* Local. Whether the sweep may replace or remove this file. */
bool amsa_sweep_owns(const amsa_sweep *sweep, const char *path);

/* Local. The point whose result or snapshot has this name, or -1. */
int amsa_sweep_point_named(const char *name);

/* Collective over `comm`. Creates a run with a point's settings; amsa_run_destroy follows always.
 */
int amsa_sweep_point_run(const amsa_sweep *sweep, int point, MPI_Comm comm, amsa_run **run,
                         amsa_error *error);

/* Local. Puts the point before the message. */
int amsa_sweep_blame(const amsa_sweep *sweep, int point, amsa_error *error);

/* On rank 0. Marks the point as failed, and keeps the error if it is the first point's. */
void amsa_sweep_fail(amsa_sweep *sweep, int point, const amsa_error *error);

/* On rank 0. Writes the rows from the result files into the open table, and refuses if
 * that would replace a table which a user wrote or edited. */
int amsa_sweep_tabulate(amsa_sweep *sweep, amsa_error *error);

#endif
