/* A sweep from its settings to its table: which points have work left, and whose files these are.
 */
#include "sweep/sweep.h"

#include "base/floats.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- The points' names and settings ---- */

static const char PREFIX[] = "point-", TABLE[] = "sweep.csv";

const char *amsa_point_status_name(int status) {
  if (status == AMSA_POINT_PENDING) return "pending";
  return status == AMSA_POINT_FAILED ? "failed" : amsa_status_name((amsa_status)status);
}

/* The point whose result or snapshot has this name, or -1. */
static int point_named(const char *name) {
  static const char digits[] = "0123456789";
  if (strncmp(name, PREFIX, strlen(PREFIX)) != 0) return -1;
  const char *number = name + strlen(PREFIX), *end = number + strspn(number, digits);
  if (end - number < 4 || end - number > 5) return -1;
  if (*end == '.' && strspn(end + 1, digits) >= 9) end += 1 + strspn(end + 1, digits);
  return strcmp(end, ".h5") == 0 ? (int)strtol(number, NULL, 10) : -1;
}

static bool has_own_name(const amsa_sweep *sweep, const char *path) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s", path);
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  return (point_named(name) >= 0 || strcmp(name, TABLE) == 0) &&
         amsa_same_file(dirname(folder), sweep->request.directory);
}

/* Whether the sweep may replace or remove this file. */
static bool is_owned(const char *path, const void *context) {
  const amsa_sweep *sweep = context;
  char real[PATH_MAX];
  return has_own_name(sweep, path) || (realpath(path, real) && has_own_name(sweep, real)) ||
         amsa_same_file(path, sweep->table_path);
}

/* Behind "./" a relative path cannot be taken for YAML. */
static int aim_output(const amsa_sweep *sweep, int point, amsa_input *input, amsa_error *error) {
  amsa_arena arena = {0};
  const char *path = amsa_sweep_path(sweep, point, &arena);
  const char *word =
      path ? amsa_arena_print(&arena, "output.file=%s%s", *path == '/' ? "" : "./", path) : NULL;
  int code =
      word ? amsa_config_assign(input->overrides, word, error) : amsa_arena_check(&arena, error);
  amsa_arena_release(&arena);
  return code;
}

int amsa_sweep_point_run(const amsa_sweep *sweep, int point, MPI_Comm comm, amsa_run **run,
                         amsa_error *error) {
  amsa_error fresh; /* creating a run would clear the caller's note */
  if (amsa_run_create(run, comm, &fresh)) return amsa_error_copy(error, &fresh);
  amsa_input *input = &(*run)->input;
  input->game = sweep->given->input.game;
  input->system = sweep->given->input.system;
  int code = amsa_grid_input(&sweep->grid, point, input, error);
  for (int i = 0; !code && i < sweep->given->input.file_count; i++)
    code = amsa_input_add_file(input, sweep->given->input.files[i], error);
  if (!code && sweep->request.directory) code = aim_output(sweep, point, input, error);
  return amsa_comm_agree(&(*run)->world, code, error);
}

static int blame(const amsa_sweep *sweep, int point, amsa_error *error) {
  char text[AMSA_POINT_TEXT];
  return amsa_error_place(error, "%s", amsa_grid_describe(&sweep->grid, point, text));
}

void amsa_sweep_fail(amsa_sweep *sweep, int point, const amsa_error *error) {
  sweep->status[point] = AMSA_POINT_FAILED;
  if (sweep->failure.code && sweep->failed_point < point) return;
  sweep->failure = *error;
  sweep->failed_point = point;
}

/* ---- Before anything runs: whether every point can, and which have work left ---- */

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
  if (!sweep->request.directory) return AMSA_OK;
  const char *input = amsa_run_find_input(run, true, is_owned, sweep);
  if (input)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: it is an input of this sweep, which may replace it; copy it first, or "
                     "choose another --dir",
                     input);
  if (!sweep->request.replace && access(settings->output.file, F_OK) == 0)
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
    if (code) blame(sweep, i, error);
    amsa_run_destroy(run);
    if (sweep->status[i] == AMSA_POINT_PENDING && bytes > largest.bytes) {
      largest.bytes = bytes;
      largest.point = i;
    }
  }
  AMSA_TRY(amsa_comm_agree(world, code, error));
  MPI_Allreduce(MPI_IN_PLACE, sweep->status, points, MPI_INT, MPI_MAX, world->mpi);
  MPI_Allreduce(MPI_IN_PLACE, sweep->saved_status, points, MPI_INT, MPI_MAX, world->mpi);
  MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE_INT, MPI_MAXLOC, world->mpi);
  MPI_Bcast(&sweep->seconds, 1, MPI_DOUBLE, 0, world->mpi);
  sweep->largest = largest.point;
  return AMSA_OK;
}

static int open_grid(amsa_sweep *sweep, amsa_error *error) {
  AMSA_TRY(amsa_grid_open(&sweep->grid, &sweep->given->input, error));
  const amsa_config *overrides = sweep->given->input.overrides;
  if (amsa_config_has(overrides, "output.file")) {
    amsa_fail(error, AMSA_BAD_INPUT, "--dir decides where a sweep's results go");
    return amsa_config_place(overrides, "output.file", error);
  }
  sweep->status = AMSA_NEW(&sweep->arena, int, sweep->grid.points);
  sweep->saved_status = AMSA_NEW(&sweep->arena, int, sweep->grid.points);
  sweep->tasks = AMSA_NEW(&sweep->arena, int, sweep->grid.points);
  AMSA_TRY(amsa_arena_check(&sweep->given->arena, error));
  return amsa_arena_check(&sweep->arena, error);
}

/* Checks every point's settings, also against its result if it has one. It touches no file. */
static int scan(amsa_sweep *sweep, amsa_error *error) {
  AMSA_TRY(amsa_comm_agree(sweep->world, open_grid(sweep, error), error));
  AMSA_TRY(look_at_points(sweep, error));
  if (amsa_grid_sweeps(&sweep->grid, "stop.seconds")) sweep->seconds = NAN;
  for (int i = 0; i < sweep->grid.points; i++)
    if (sweep->status[i] == AMSA_POINT_PENDING) sweep->tasks[sweep->pending++] = i;
  return AMSA_OK;
}

/* ---- The directory and the communicators ---- */

/* Whether a sweep saved this file for the point, and nobody has changed or renamed it since. */
static bool is_own_result(const char *path, int point) {
  if (!amsa_is_replaceable(path, NULL)) return false;
  amsa_result result;
  amsa_error ignored = {0};
  amsa_config *saved = amsa_config_create();
  bool known = !amsa_result_open(&result, amsa_comm_alone(), path, &ignored) && saved &&
               !amsa_config_read_saved(saved, result.header.config, path, &ignored);
  const char *output = known ? amsa_config_path(saved, "output.file") : NULL;
  const char *slash = output ? strrchr(output, '/') : NULL;
  known = slash && point_named(slash + 1) == point;
  amsa_config_destroy(saved);
  amsa_result_close(&result);
  return known;
}

/* Before --force removes anything. */
static int spare_users_results(amsa_sweep *sweep, amsa_error *error) {
  for (int point = 0; point < sweep->grid.points; point++) {
    const char *path = amsa_sweep_path(sweep, point, &sweep->arena);
    AMSA_TRY(amsa_arena_check(&sweep->arena, error));
    if (access(path, F_OK) == 0 && !is_own_result(path, point))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "%s exists and is no result as a sweep saved it; move it away, or choose "
                       "another --dir",
                       path);
  }
  return AMSA_OK;
}

/* --force clears all results at once, so that a sweep which is then stopped resumes without it. */
static int look_at_old_results(const amsa_sweep *sweep, amsa_error *error) {
  DIR *entries = opendir(sweep->request.directory);
  if (!entries)
    return amsa_fail(error, AMSA_FAILED, "%s: %s", sweep->request.directory, strerror(errno));
  int code = sweep->request.replace ? amsa_remove_sealed(sweep->table_path, error) : AMSA_OK;
  for (struct dirent *entry = readdir(entries); entry && !code; entry = readdir(entries)) {
    int point = point_named(entry->d_name);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", sweep->request.directory, entry->d_name);
    if (sweep->request.replace && point >= 0 && is_own_result(path, point))
      code = amsa_remove_sealed(path, error);
    else if (point >= sweep->grid.points)
      amsa_note(error, "%s has results past this grid's %d points; the table leaves them out",
                sweep->request.directory, sweep->grid.points);
  }
  closedir(entries);
  return code;
}

/* A copy of the folder may have lost the table's seal. The table is then known by its results. */
static int spare_users_table(const amsa_sweep *sweep, amsa_error *error) {
  if (sweep->request.replace || amsa_is_replaceable(sweep->table_path, NULL)) return AMSA_OK;
  amsa_sweep as_saved = *sweep;
  as_saved.status = sweep->saved_status;
  int code = amsa_csv_open(&as_saved.table, sweep->table_path, false, error);
  if (!code) code = amsa_sweep_tabulate(&as_saved, error);
  return amsa_csv_close(&as_saved.table, code, error);
}

static int take_directory(amsa_sweep *sweep, amsa_error *error) {
  AMSA_TRY(amsa_make_directory(sweep->request.directory, error));
  AMSA_TRY(spare_users_table(sweep, error));
  AMSA_TRY(amsa_csv_open(&sweep->table, sweep->table_path, false, error));
  if (sweep->request.replace) AMSA_TRY(spare_users_results(sweep, error));
  return look_at_old_results(sweep, error);
}

/* Whether each communicator could run the largest point at once. A run sees only its own ranks'
 * needs. */
static bool fits(const amsa_sweep *sweep, const amsa_settings *largest) {
  amsa_share share = amsa_share_of(largest, sweep->world->size / sweep->groups, 0);
  double bytes = amsa_memory_for_trials(largest, &share);
  return amsa_memory_check(sweep->world, bytes, largest, &(amsa_error){0}) == AMSA_OK;
}

static int choose_groups(amsa_sweep *sweep, amsa_error *error) {
  bool given = sweep->request.ranks_per_point > 0;
  sweep->groups = sweep->world->size / (given ? (int)sweep->request.ranks_per_point : 1);
  if (sweep->groups > sweep->pending) sweep->groups = sweep->pending;
  if (given || sweep->groups <= 1) return AMSA_OK;
  amsa_run *run = NULL;
  amsa_error own = {0}; /* the scan has given its notes */
  int code = amsa_sweep_point_run(sweep, sweep->largest, sweep->world->mpi, &run, &own);
  if (!code) code = amsa_run_resolve(run, &run->input, &own);
  while (!code && sweep->groups > 1 && !fits(sweep, &run->settings)) sweep->groups /= 2;
  amsa_run_destroy(run);
  return code ? amsa_error_copy(error, &own) : AMSA_OK;
}

/* ---- The public calls ---- */

static int conclude(amsa_sweep *sweep, amsa_error *error) {
  amsa_sweep_summary *summary = &sweep->given->sweep;
  int code = AMSA_OK;
  if (sweep->world->rank == 0)
    code = amsa_csv_close(&sweep->table, amsa_sweep_tabulate(sweep, error), error);
  summary->table = amsa_comm_any(sweep->world, code) ? NULL : sweep->table_path;
  summary->seconds = amsa_clock() - sweep->began;
  MPI_Bcast(sweep->status, sweep->grid.points, MPI_INT, 0, sweep->world->mpi);
  for (int i = 0; i < sweep->grid.points; i++) {
    summary->count[sweep->status[i]]++;
    amsa_status status =
        sweep->status[i] > AMSA_STOPPED ? AMSA_STOPPED : (amsa_status)sweep->status[i];
    if (status > summary->status) summary->status = status;
  }
  if (sweep->failure.code) {
    amsa_error_copy(error, &sweep->failure);
    code = blame(sweep, sweep->failed_point, error);
  }
  return amsa_comm_agree(sweep->world, code, error);
}

static int run_sweep(amsa_sweep *sweep, const amsa_sweep_summary **summary, amsa_error *error) {
  amsa_run *given = sweep->given;
  amsa_sweep_request *request = &sweep->request;
  if (!request->directory || !*request->directory || request->ranks_per_point > sweep->world->size)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "a sweep needs a directory, and no more ranks for a point than it has");
  int length = (int)strlen(request->directory);
  while (length > 1 && request->directory[length - 1] == '/') length--;
  sweep->table_path = amsa_arena_print(&given->arena, "%.*s/%s", length, request->directory, TABLE);
  request->directory = amsa_arena_print(&given->arena, "%.*s", length, request->directory);
  AMSA_TRY(scan(sweep, error));
  amsa_run_pass_note(given, error);
  AMSA_TRY(choose_groups(sweep, error));
  bool leads = sweep->world->rank == 0;
  AMSA_TRY(amsa_comm_agree(sweep->world, leads ? take_directory(sweep, error) : AMSA_OK, error));
  amsa_run_pass_note(given, error);
  given->sweep = (amsa_sweep_summary){.size = sizeof given->sweep,
                                      .points = sweep->grid.points,
                                      .pending = sweep->pending,
                                      .at_once = sweep->groups};
  *summary = &given->sweep;
  if (leads && request->report) request->report(request->context, *summary, NULL);
  if (sweep->pending) amsa_sweep_work(sweep);
  return conclude(sweep, error);
}

static void close_sweep(amsa_sweep *sweep) {
  amsa_csv_close(&sweep->table, AMSA_FAILED, &(amsa_error){0});
  amsa_grid_close(&sweep->grid);
  amsa_arena_release(&sweep->arena);
}

int amsa_run_sweep(amsa_run *run, const amsa_sweep_request *request,
                   const amsa_sweep_summary **summary, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  *summary = NULL;
  amsa_run_clear(run);
  amsa_sweep sweep = {
      .given = run, .request = *request, .world = &run->world, .began = amsa_clock()};
  int code = run_sweep(&sweep, summary, error);
  close_sweep(&sweep);
  return code;
}

static int check_sweep(amsa_run *run, int64_t ranks, amsa_error *error) {
  amsa_sweep sweep = {.given = run, .world = &run->world};
  amsa_run *first = NULL;
  int code = scan(&sweep, error);
  if (!code) code = amsa_sweep_point_run(&sweep, 0, run->world.mpi, &first, error);
  if (!code) {
    first->callbacks = run->callbacks;
    code = amsa_run_examine(first, ranks, error);
  }
  if (!code) {
    run->check = first->check;
    run->check.settings = amsa_arena_print(&run->arena, "%s", first->check.settings);
    run->check.points = sweep.grid.points;
    code = amsa_comm_agree(&run->world, amsa_arena_check(&run->arena, error), error);
  }
  amsa_run_destroy(first);
  close_sweep(&sweep);
  return code;
}

/* It takes no lock, which would disturb a run under way. */
static void look_at_output(const char *path, amsa_error *error) {
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s", path);
  const char *folder = dirname(copy);
  if (access(folder, W_OK | X_OK) != 0)
    amsa_note(error, "output.file: the folder %s is missing or cannot be written", folder);
  else if (access(path, F_OK) == 0)
    amsa_note(error, "output.file: %s exists, so a run needs --continue or --force", path);
}

int amsa_run_check(amsa_run *run, int64_t ranks, const amsa_check_summary **summary,
                   amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  *summary = NULL;
  amsa_run_clear(run);
  bool sweeps = amsa_comm_any(&run->world, amsa_grid_is_given(&run->input));
  AMSA_TRY(sweeps ? check_sweep(run, ranks, error) : amsa_run_examine(run, ranks, error));
  if (!sweeps) look_at_output(run->settings.output.file, error);
  *summary = &run->check;
  return AMSA_OK;
}
