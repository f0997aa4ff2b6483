/* A point's names and settings. */
#include "sweep/sweep.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

static const char PREFIX[] = "point-";

const char *amsa_point_status_name(int status) {
  return status == AMSA_POINT_PENDING  ? "pending"
         : status == AMSA_POINT_FAILED ? "failed"
                                       : amsa_status_name((amsa_status)status);
}

const char *amsa_sweep_path(const amsa_sweep *sweep, int point, amsa_arena *arena) {
  return amsa_arena_print(arena, "%s/%s%04d.h5", sweep->directory, PREFIX, point);
}

int amsa_sweep_point_named(const char *name) {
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
  return (amsa_sweep_point_named(name) >= 0 || strcmp(name, AMSA_SWEEP_TABLE) == 0) &&
         amsa_same_file(dirname(folder), sweep->directory);
}

bool amsa_sweep_owns(const amsa_sweep *sweep, const char *path) {
  char real[PATH_MAX], table[PATH_MAX];
  snprintf(table, sizeof table, "%s/" AMSA_SWEEP_TABLE, sweep->directory);
  return has_own_name(sweep, path) || (realpath(path, real) && has_own_name(sweep, real)) ||
         amsa_same_file(path, table);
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
  int code = amsa_grid_input(&sweep->grid, point, input, error);
  for (int i = 0; !code && i < sweep->given->file_count; i++)
    code = amsa_input_add_file(input, sweep->given->files[i], error);
  if (!code && sweep->directory) code = aim_output(sweep, point, input, error);
  return amsa_comm_agree(&(*run)->world, code, error);
}

int amsa_sweep_blame(const amsa_sweep *sweep, int point, amsa_error *error) {
  char text[AMSA_POINT_TEXT];
  return amsa_error_place(error, "%s", amsa_grid_describe(&sweep->grid, point, text));
}

void amsa_sweep_fail(amsa_sweep *sweep, int point, const amsa_error *error) {
  sweep->status[point] = AMSA_POINT_FAILED;
  if (sweep->failure.code && sweep->failed_point < point) return;
  sweep->failure = *error;
  sweep->failed_point = point;
}
