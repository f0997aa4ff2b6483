/* A job's way to its result file. */
#include "run/run.h"

amsa_result_content amsa_job_content(amsa_job *job) {
  amsa_result_header header = {.status = job->status,
                               .iteration = job->iteration,
                               .reason = job->reason[0] ? job->reason : NULL,
                               .trials = job->settings.trials,
                               .config = amsa_config_resolved(job->settings.config),
                               .method = amsa_problem_method(&job->settings.problem),
                               .game_fingerprint = job->game_fingerprint,
                               .system_fingerprint = job->system_fingerprint};
  return (amsa_result_content){.header = header,
                               .timeline = &job->timeline,
                               .records = job->crew.records,
                               .count = job->crew.share.count,
                               .earlier = job->earlier};
}

/* Collective. A file that has come in a snapshot's way since the launch must not end the run. */
static bool aim_snapshot(amsa_run *run, amsa_arena *arena, const char **path, amsa_error *error) {
  amsa_error refusal = {0};
  if (run->world.rank == 0 &&
      amsa_job_snapshot_path(run, run->job.iteration, arena, path, &refusal))
    amsa_note(error, "a snapshot was left out: %s", refusal.message);
  return !amsa_comm_any(&run->world, refusal.code != AMSA_OK);
}

static int save(amsa_run *run, const char *snapshot, amsa_error *error) {
  amsa_job *job = &run->job;
  amsa_result_content content = amsa_job_content(job);
  content.header.seconds = amsa_job_seconds(job);
  if (snapshot) content.earlier = snapshot;
  int code = AMSA_OK;
  for (int64_t i = 0; !code && job->status == AMSA_RUNNING && i < job->crew.share.count; i++)
    code = amsa_crew_score(&job->crew, i, NULL, error);
  if (!code && !content.header.config) code = amsa_fail(error, AMSA_FAILED, "out of memory");
  AMSA_TRY(amsa_comm_agree(&run->world, code, error));
  return amsa_result_write(&run->world, &job->output, snapshot, &content, error);
}

int amsa_job_save(amsa_run *run, bool snapshot, amsa_error *error) {
  amsa_arena arena = {0};
  const char *path = NULL;
  int code = !snapshot || aim_snapshot(run, &arena, &path, error) ? save(run, path, error) : 0;
  if (!snapshot) run->job.earlier = run->job.output.path;
  amsa_arena_release(&arena);
  return code;
}
