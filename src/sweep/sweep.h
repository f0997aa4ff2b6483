/* A run for each point of a grid, and one table of them all. Functions are collective over the
 * world, and their failures are agreed, unless they say otherwise. */
#ifndef AMSA_SWEEP_SWEEP_H
#define AMSA_SWEEP_SWEEP_H

#include "run/run.h"
#include "storage/csv.h"
#include "sweep/grid.h"

typedef struct amsa_sweep {
  amsa_run *given; /* its input and callbacks are the sweep's, and it keeps the summary */
  amsa_sweep_request request; /* without a directory to check the settings alone */
  const amsa_comm *world;
  amsa_grid grid;
  double began;        /* by amsa_clock */
  double seconds;      /* stop.seconds of the whole sweep, or NaN */
  int *status;         /* of each point; after the run, on rank 0 only */
  int *saved_status;   /* that of its result at the launch; pending if it had none */
  int *tasks, pending; /* the points that have work left */
  int largest;         /* the one of them that needs most memory */
  int groups;          /* of ranks, each of which runs one point at a time */
  amsa_csv table;      /* on rank 0; its lock keeps other sweeps out */
  const char *table_path;
  amsa_error failure; /* on rank 0: of the first point that failed */
  int failed_point;
  amsa_arena arena;
} amsa_sweep;

/* Local. DIRECTORY/point-0003.h5, or NULL if memory ran out. */
static inline const char *amsa_sweep_path(const amsa_sweep *sweep, int point, amsa_arena *arena) {
  return amsa_arena_print(arena, "%s/point-%04d.h5", sweep->request.directory, point);
}

/* Collective over `comm`. Creates a run with a point's settings; amsa_run_destroy follows always.
 */
int amsa_sweep_point_run(const amsa_sweep *sweep, int point, MPI_Comm comm, amsa_run **run,
                         amsa_error *error);

/* Runs the pending points. */
void amsa_sweep_work(amsa_sweep *sweep);

/* On rank 0. Marks the point as failed, and keeps the error if it is the first point's. */
void amsa_sweep_fail(amsa_sweep *sweep, int point, const amsa_error *error);

/* On rank 0. Writes the rows from the result files into the open table, and refuses if that would
 * replace a table which a user wrote or edited. */
int amsa_sweep_tabulate(amsa_sweep *sweep, amsa_error *error);

#endif
