/* Before anything runs: whether every point can, and which have work left. */
#include "run/memory.h"
#include "sweep/sweep.h"

#include <math.h>
#include <unistd.h>

static bool is_owned(const char *path, const void *sweep) { return amsa_sweep_owns(sweep, path); }

/* Sets the point's status if its result needs no more work. */
static int look_at_result(amsa_sweep *sweep, int point, amsa_run *run, amsa_error *error) {
  const char *path = run->settings.output.file;
  amsa_result result;
  bool ending_changed = false;
  int code = amsa_result_open(&result, &run->world, path, error);
  if (!code) code = amsa_run_fingerprint(run, error);
  if (!code && amsa_run_compare(run, &result, path, &ending_changed, error))
    code = amsa_error_remedy(error, "choose another --dir, or begin the sweep anew by --force");
  if (!code) sweep->saved_status[point] = (int)result.header.status;
  if (!code && !ending_changed && result.header.status < AMSA_STOPPED)
    sweep->status[point] = (int)result.header.status;
  amsa_result_close(&result);
  return code;
}

static int look_at_point(amsa_sweep *sweep, int point, amsa_run *run, double *bytes,
                         amsa_error *error) {
  const amsa_settings *settings = &run->settings;
  AMSA_TRY(amsa_run_resolve(run, &run->input, error));
  sweep->status[point] = sweep->saved_status[point] = AMSA_POINT_PENDING;
  sweep->seconds = settings->stop_seconds;
  if (!sweep->directory) return AMSA_OK;
  const char *input = amsa_run_find_input(run, true, is_owned, sweep);
  if (input)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: it is an input of this sweep, which may replace it; copy it first, or "
                     "choose another --dir",
                     input);
  if (!sweep->replace && access(settings->output.file, F_OK) == 0)
    AMSA_TRY(look_at_result(sweep, point, run, error));
  amsa_share share = amsa_share_of(settings, 1, 0);
  *bytes = amsa_memory_for_trials(settings, &share);
  return AMSA_OK;
}

/* Each rank looks at a block of points, so the failure that is agreed on is the first point's. */
static int look_at_points(amsa_sweep *sweep, amsa_error *error) {
  const amsa_comm *world = sweep->world;
  int points = sweep->grid.points, code = AMSA_OK;
  int end = (int)amsa_block_start(points, world->size, world->rank + 1);
  struct {
    double bytes;
    int point;
  } largest = {-1, 0};
  for (int i = (int)amsa_block_start(points, world->size, world->rank); i < end && !code; i++) {
    amsa_run *run = NULL;
    double bytes = 0;
    code = amsa_sweep_point_run(sweep, i, MPI_COMM_SELF, &run, error);
    if (!code) code = look_at_point(sweep, i, run, &bytes, error);
    if (code) amsa_sweep_blame(sweep, i, error);
    amsa_run_destroy(run);
    if (sweep->status[i] == AMSA_POINT_PENDING && bytes > largest.bytes)
      largest.bytes = bytes, largest.point = i;
  }
  AMSA_TRY(amsa_comm_agree(world, code, error));
  MPI_Allreduce(MPI_IN_PLACE, sweep->status, points, MPI_INT, MPI_MAX, world->mpi);
  MPI_Allreduce(MPI_IN_PLACE, sweep->saved_status, points, MPI_INT, MPI_MAX, world->mpi);
  MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE_INT, MPI_MAXLOC, world->mpi);
  MPI_Bcast(&sweep->seconds, 1, MPI_DOUBLE, 0, world->mpi);
  sweep->largest = largest.point;
  return AMSA_OK;
}

static int open_grid(amsa_sweep *sweep, const amsa_input *given, amsa_error *error) {
  AMSA_TRY(amsa_grid_open(&sweep->grid, given, error));
  if (amsa_config_has(given->overrides, "output.file"))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "command line: output.file: --dir decides where a sweep's results go");
  sweep->status = AMSA_NEW(&sweep->arena, int, sweep->grid.points);
  sweep->saved_status = AMSA_NEW(&sweep->arena, int, sweep->grid.points);
  sweep->tasks = AMSA_NEW(&sweep->arena, int, sweep->grid.points);
  return amsa_arena_check(&sweep->arena, error);
}

int amsa_sweep_open(amsa_sweep *sweep, const amsa_input *given, amsa_error *error) {
  sweep->created = amsa_clock();
  sweep->given = given;
  AMSA_TRY(amsa_comm_agree(sweep->world, open_grid(sweep, given, error), error));
  AMSA_TRY(look_at_points(sweep, error));
  if (amsa_grid_sweeps(&sweep->grid, "stop.seconds")) sweep->seconds = NAN;
  for (int i = 0; i < sweep->grid.points; i++)
    if (sweep->status[i] == AMSA_POINT_PENDING) sweep->tasks[sweep->pending++] = i;
  return AMSA_OK;
}

void amsa_sweep_close(amsa_sweep *sweep) {
  amsa_csv_close(&sweep->table, AMSA_FAILED, &(amsa_error){0});
  amsa_grid_close(&sweep->grid);
  amsa_arena_release(&sweep->arena);
}
