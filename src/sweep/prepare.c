/* The directory and the communicators. */
#include "run/memory.h"
#include "sweep/sweep.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

static int remove_result(const char *directory, const char *name, amsa_error *error) {
  amsa_arena arena = {0};
  const char *path = amsa_arena_print(&arena, "%s/%s", directory, name);
  int code = amsa_arena_check(&arena, error);
  if (!code && unlink(path) && errno != ENOENT)
    code = amsa_fail(error, AMSA_FAILED, "%s: cannot be removed: %s", path, strerror(errno));
  amsa_arena_release(&arena);
  return code;
}

/* --force clears all results at once, so that a sweep which is then stopped resumes without it. */
static int look_at_old_results(const amsa_sweep *sweep, amsa_error *error) {
  DIR *entries = opendir(sweep->directory);
  if (!entries) return amsa_fail(error, AMSA_FAILED, "%s: %s", sweep->directory, strerror(errno));
  int code = sweep->replace ? remove_result(sweep->directory, AMSA_SWEEP_TABLE, error) : AMSA_OK;
  for (struct dirent *entry = readdir(entries); entry && !code; entry = readdir(entries)) {
    int point = amsa_sweep_point_named(entry->d_name);
    if (sweep->replace && point >= 0)
      code = remove_result(sweep->directory, entry->d_name, error);
    else if (point >= sweep->grid.points)
      amsa_note(error, "%s has results past this grid's %d points; the table leaves them out",
                sweep->directory, sweep->grid.points);
  }
  closedir(entries);
  return code;
}

/* A copy of the folder may have lost the table's seal. The table is then known by its results. */
static int spare_users_table(const amsa_sweep *sweep, amsa_error *error) {
  if (sweep->replace || amsa_is_replaceable(sweep->table_path, NULL)) return AMSA_OK;
  amsa_sweep as_saved = *sweep;
  as_saved.status = sweep->saved_status;
  int code = amsa_csv_open(&as_saved.table, sweep->table_path, false, error);
  if (!code) code = amsa_sweep_tabulate(&as_saved, error);
  return amsa_csv_close(&as_saved.table, code, error);
}

static int take_directory(amsa_sweep *sweep, amsa_error *error) {
  sweep->table_path = amsa_arena_print(&sweep->arena, "%s/" AMSA_SWEEP_TABLE, sweep->directory);
  AMSA_TRY(amsa_arena_check(&sweep->arena, error));
  AMSA_TRY(amsa_make_directory(sweep->directory, error));
  AMSA_TRY(spare_users_table(sweep, error));
  AMSA_TRY(amsa_csv_open(&sweep->table, sweep->table_path, false, error));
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
  bool given = sweep->ranks_per_point != AMSA_UNSET;
  sweep->groups = sweep->world->size / (given ? (int)sweep->ranks_per_point : 1);
  if (sweep->groups > sweep->pending) sweep->groups = sweep->pending;
  if (given || sweep->groups <= 1) return AMSA_OK;
  amsa_run *run = NULL;
  amsa_error own = {0}; /* the survey has given its notes */
  int code = amsa_sweep_point_run(sweep, sweep->largest, sweep->world->mpi, &run, &own);
  if (!code) code = amsa_run_resolve(run, &run->input, &own);
  while (!code && sweep->groups > 1 && !fits(sweep, &run->settings)) sweep->groups /= 2;
  amsa_run_destroy(run);
  return code ? amsa_error_copy(error, &own) : AMSA_OK;
}

int amsa_sweep_prepare(amsa_sweep *sweep, amsa_error *error) {
  AMSA_TRY(choose_groups(sweep, error));
  int code = sweep->world->rank == 0 ? take_directory(sweep, error) : AMSA_OK;
  return amsa_comm_agree(sweep->world, code, error);
}
