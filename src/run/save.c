/* A job's way to its result file. */
#include "run/run.h"

#include <inttypes.h>
#include <sys/stat.h>

static bool same_file(const char *path, const struct stat *other) {
  struct stat file;
  return path && stat(path, &file) == 0 && file.st_dev == other->st_dev &&
         file.st_ino == other->st_ino;
}

static int claim(amsa_job *job, const char *path, bool *exists, amsa_error *error) {
  const amsa_settings *settings = &job->settings;
  AMSA_TRY(amsa_output_claim(&job->output, path, error));
  struct stat file;
  *exists = stat(path, &file) == 0;
  if (*exists &&
      (same_file(settings->source.file, &file) || same_file(settings->source.plugin, &file) ||
       same_file(settings->system.plugin, &file)))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: the output would replace an input of this run",
                     path);
  return AMSA_OK;
}

int amsa_job_claim(amsa_run *run, const char *path, bool *exists, amsa_error *error) {
  *exists = false;
  int code = run->world.rank == 0 ? claim(&run->job, path, exists, error) : AMSA_OK;
  *exists = amsa_team_any(&run->world, *exists);
  return amsa_team_agree(&run->world, code, error);
}

const char *amsa_job_method(const amsa_job *job) {
  const amsa_trial *trial = job->crew.trials;
  return trial->method ? trial->method : trial->engine.plain ? "msa" : "amsa";
}

amsa_result_content amsa_job_content(amsa_job *job) {
  amsa_result_header header = {.status = job->status,
                               .iteration = job->iteration,
                               .trials = job->settings.trials,
                               .config = amsa_config_resolved(job->settings.config),
                               .method = job->crew.share.count ? amsa_job_method(job) : NULL,
                               .game_fingerprint = job->game_fingerprint,
                               .system_fingerprint = job->system_fingerprint};
  return (amsa_result_content){.header = header,
                               .timeline = &job->timeline,
                               .records = job->crew.records,
                               .count = job->crew.share.count};
}

/* result.h5 becomes result.000001000.h5 */
static const char *snapshot_path(const char *path, int64_t iteration, amsa_arena *arena) {
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  const char *dot = strrchr(name, '.');
  int stem = (int)(dot && dot != name ? (size_t)(dot - path) : strlen(path));
  return amsa_arena_print(arena, "%.*s.%09" PRId64 "%s", stem, path, iteration, path + stem);
}

int amsa_job_save(amsa_run *run, bool snapshot, amsa_error *error) {
  amsa_job *job = &run->job;
  amsa_arena arena = {0};
  amsa_result_content content = amsa_job_content(job);
  content.header.seconds = amsa_job_seconds(job);
  const char *path = snapshot && run->world.rank == 0
                         ? snapshot_path(job->output.path, job->iteration, &arena)
                         : NULL;
  int code = AMSA_OK;
  for (int64_t i = 0; !code && job->status == AMSA_RUNNING && i < job->crew.share.count; i++)
    code = amsa_crew_score(&job->crew, i, NULL, error);
  if (!code) code = amsa_arena_check(&arena, error);
  if (!code && !content.header.config) code = amsa_fail(error, AMSA_FAILED, "out of memory");
  code = amsa_team_agree(&run->world, code, error);
  if (!code) code = amsa_result_write(&run->world, &job->output, path, &content, error);
  amsa_arena_release(&arena);
  return code;
}
