/* A run's way to its result file. */
#include "loaders/game_file.h"
#include "run/run.h"

amsa_result_content amsa_run_content(amsa_run *run) {
  amsa_result_header header = {.status = run->status,
                               .iteration = run->iteration,
                               .reason = run->reason[0] ? run->reason : NULL,
                               .trials = run->settings.trials,
                               .config = amsa_config_resolved(run->settings.config),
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

/* Collective. A file that has come in a snapshot's way since the launch must not end the run. */
static bool aim_snapshot(amsa_run *run, amsa_arena *arena, const char **path, amsa_error *error) {
  amsa_error refusal = {0};
  if (run->world.rank == 0 && amsa_run_snapshot_path(run, run->iteration, arena, path, &refusal))
    amsa_note(error, "a snapshot was left out: %s", refusal.message);
  return !amsa_comm_any(&run->world, refusal.code != AMSA_OK);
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
  int code = !snapshot || aim_snapshot(run, &arena, &path, error) ? save(run, path, error) : 0;
  if (!snapshot) run->earlier = run->output.path;
  amsa_arena_release(&arena);
  return code;
}
