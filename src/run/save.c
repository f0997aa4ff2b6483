/* A run's way to its result file. It never replaces a file that it reads, and a snapshot only if
 * amsa wrote it. */
#include "base/floats.h"
#include "loaders/game_file.h"
#include "results/import.h"
#include "run/endpoints.h"
#include "run/run.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* ---- Inputs ---- */

const char *amsa_run_find_input(const amsa_run *run, bool with_start, amsa_path_test *test,
                                const void *context) {
  char file[PATH_MAX];
  const char *key = NULL, *path = NULL;
  for (int i = 0; i < run->input.file_count; i++)
    if (test(amsa_import_path(run->input.files[i], file, sizeof file), context))
      return run->input.files[i];
  for (int64_t i = 0; (path = amsa_game_file_source(&run->settings.game, i)); i++)
    if (test(path, context)) return path;
  for (int i = 0; (path = amsa_config_file(run->settings.config, i, &key)); i++) {
    bool is_start = amsa_key_is_within(key, "start");
    if (amsa_key_is_within(key, "output") || (is_start && !with_start)) continue;
    bool has_dataset = is_start || amsa_is_endpoint(key);
    if (test(has_dataset ? amsa_import_path(path, file, sizeof file) : path, context)) return path;
  }
  return NULL;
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

/* On rank 0. For result.h5, result.000001000.h5; refused if that is an input or a user's file. */
static int snapshot_path(const amsa_run *run, int64_t iteration, amsa_arena *arena,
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
      code = snapshot_path(run, iteration, arena, &path, error);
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

/* ---- Saving ---- */

amsa_result_content amsa_run_content(amsa_run *run) {
  /* Behind a link, or for an evaluation, output.file is not the file that is written. */
  const char *named = run->settings.output.file;
  if (run->output.path) run->settings.output.file = run->output.path;
  const char *config = amsa_config_resolved(run->settings.config, run->settings.output.file);
  run->settings.output.file = named;
  amsa_result_header header = {.status = run->status,
                               .iteration = run->iteration,
                               .reason = run->reason[0] ? run->reason : NULL,
                               .trials = run->settings.trials,
                               .config = config,
                               .method = amsa_problem_method(&run->settings.problem),
                               .game_fingerprint = run->game_fingerprint,
                               .system_fingerprint = run->system_fingerprint};
  return (amsa_result_content){.header = header,
                               .timeline = &run->timeline,
                               .records = run->ensemble.records,
                               .count = run->ensemble.share.count,
                               .earlier = run->earlier,
                               .action_name = amsa_game_file_own_action};
}

static int save(amsa_run *run, const char *snapshot, amsa_error *error) {
  amsa_result_content content = amsa_run_content(run);
  content.header.seconds = amsa_run_seconds(run);
  if (snapshot) content.earlier = snapshot;
  int code = AMSA_OK;
  for (int64_t i = 0; !code && run->status == AMSA_RUNNING && i < run->ensemble.share.count; i++)
    code = amsa_ensemble_score(&run->ensemble, i, NULL, error);
  AMSA_TRY(amsa_comm_agree(&run->world, code, error));
  return amsa_result_write(&run->world, &run->output, snapshot, &content, error);
}

int amsa_run_save(amsa_run *run, bool snapshot, amsa_error *error) {
  amsa_arena arena = {0};
  const char *path = NULL;
  /* A file that has come in a snapshot's way since the launch must not end the run. */
  amsa_error refusal = {0};
  if (snapshot && run->world.rank == 0 &&
      snapshot_path(run, run->iteration, &arena, &path, &refusal))
    amsa_note(error, "a snapshot was left out: %s", refusal.message);
  int code = amsa_comm_any(&run->world, refusal.code != AMSA_OK) ? AMSA_OK : save(run, path, error);
  if (!snapshot) run->earlier = run->output.path;
  amsa_arena_release(&arena);
  return code;
}

int amsa_run_entries(amsa_run *run, const amsa_result_entry **entries, int64_t *count,
                     amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  *entries = NULL;
  *count = 0;
  if (!run->outcomes || !run->timeline.points)
    return amsa_fail(error, AMSA_BAD_INPUT, "amsa_run_entries: the run has not been solved");
  amsa_arena_release(&run->solution_arena);
  amsa_memory_file kept = {.arena = &run->solution_arena};
  amsa_result_content content = amsa_run_content(run);
  content.header.seconds = amsa_run_seconds(run);
  content.memory = &kept;
  AMSA_TRY(amsa_result_write(&run->world, NULL, NULL, &content, error));
  *entries = kept.entry;
  *count = kept.count;
  return AMSA_OK;
}
