/* Which files a run may replace: never one that it reads, and a snapshot only if amsa wrote it. */
#include "loaders/game_file.h"
#include "results/import.h"
#include "run/run.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* ---- Inputs ---- */

typedef struct {
  amsa_path_test *test;
  const void *context;
  const char *found;
} search;

static void try_options(search *self, const amsa_option *options, const void *data) {
  for (; options && options->name && !self->found; options++) {
    if (options->type != AMSA_PATH) continue;
    const char *path = *(const char *const *)((const char *)data + options->offset);
    if (path && self->test(path, self->context)) self->found = path;
  }
}

static void try_source(search *self, const char *source) {
  char path[PATH_MAX];
  if (source && !self->found &&
      self->test(amsa_import_path(source, path, sizeof path), self->context))
    self->found = source;
}

const char *amsa_run_find_input(const amsa_run *run, bool with_start, amsa_path_test *test,
                                const void *context) {
  const amsa_settings *settings = &run->settings;
  search self = {test, context, NULL};
  for (int i = 0; i < run->input.file_count; i++) try_source(&self, run->input.files[i]);
  if (with_start) try_source(&self, settings->start.policy);
  if (with_start) try_source(&self, settings->start.file);
  for (int64_t i = 0; amsa_game_file_source(&settings->game, i); i++)
    try_source(&self, amsa_game_file_source(&settings->game, i));
  try_options(&self, amsa_game_source_options, &settings->source);
  try_options(&self, settings->game.calls.options, settings->game.data);
  try_options(&self, amsa_system_options, settings);
  try_options(&self, settings->problem.system->options, settings->problem.options);
  return self.found;
}

static bool is_file(const char *path, const void *other) { return amsa_same_file(path, other); }

static int spare_inputs(const amsa_run *run, const char *path, bool with_start, amsa_error *error) {
  if (!amsa_run_find_input(run, with_start, is_file, path)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: the output would replace an input of this run; choose another name", path);
}

int amsa_run_claim(amsa_run *run, const char *path, bool afresh, bool *exists, amsa_error *error) {
  struct stat file;
  int code = AMSA_OK;
  if (run->world.rank == 0) code = spare_inputs(run, path, afresh, error);
  if (run->world.rank == 0 && !code) code = amsa_output_claim(&run->output, path, false, error);
  *exists = amsa_comm_any(&run->world, run->world.rank == 0 && stat(path, &file) == 0);
  return amsa_comm_agree(&run->world, code, error);
}

/* ---- Snapshots ---- */

static int stem_length(const char *path) {
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  const char *dot = strrchr(name, '.');
  return (int)(dot && dot != name ? (size_t)(dot - path) : strlen(path));
}

/* One that was resumed in place has become a run of its own. */
static bool is_snapshot(const char *path, int64_t iteration) {
  amsa_result result;
  amsa_error ignored = {0};
  bool found = !amsa_result_open(&result, amsa_comm_alone(), path, &ignored) &&
               result.header.status == AMSA_RUNNING && result.header.iteration == iteration &&
               !amsa_result_verify(&result, "/", &ignored);
  amsa_result_close(&result);
  return found;
}

int amsa_run_snapshot_path(const amsa_run *run, int64_t iteration, amsa_arena *arena,
                           const char **path, amsa_error *error) {
  const char *output = run->output.path;
  int stem = stem_length(output);
  *path = amsa_arena_print(arena, "%.*s.%09" PRId64 "%s", stem, output, iteration, output + stem);
  AMSA_TRY(amsa_arena_check(arena, error));
  struct stat file;
  if (lstat(*path, &file)) return AMSA_OK;
  AMSA_TRY(spare_inputs(run, *path, true, error));
  if (S_ISREG(file.st_mode) && is_snapshot(*path, iteration)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "output.snapshot_every: %s exists and is no snapshot as amsa saved it; move it, "
                   "or choose another output.file",
                   *path);
}

/* The folder is searched, since a run may have more snapshots ahead than it will ever reach. */
static int check_snapshots(const amsa_run *run, amsa_arena *arena, amsa_error *error) {
  const char *slash = strrchr(run->output.path, '/'), *name = slash ? slash + 1 : run->output.path;
  size_t stem = (size_t)stem_length(name);
  DIR *entries = opendir(run->output.directory);
  if (!entries) return AMSA_OK;
  int code = AMSA_OK;
  for (struct dirent *entry = readdir(entries); entry && !code; entry = readdir(entries)) {
    if (strncmp(entry->d_name, name, stem) != 0 || entry->d_name[stem] != '.') continue;
    int64_t iteration = strtoll(entry->d_name + stem + 1, NULL, 10);
    const char *path = NULL;
    if (iteration > run->iteration && iteration <= run->settings.stop.budget &&
        iteration % run->settings.output.snapshot_every == 0)
      code = amsa_run_snapshot_path(run, iteration, arena, &path, error);
  }
  closedir(entries);
  return code;
}

int amsa_run_check_snapshots(const amsa_run *run, amsa_error *error) {
  if (run->unsaved || !run->settings.output.snapshot_every) return AMSA_OK;
  amsa_arena arena = {0};
  int code = run->world.rank == 0 ? check_snapshots(run, &arena, error) : AMSA_OK;
  amsa_arena_release(&arena);
  return amsa_comm_agree(&run->world, code, error);
}
