#include "run/simulation.h"

#include "config/path.h"
#include "model/policy.h"
#include "results/import.h"
#include "run/memory.h"

#include <inttypes.h>
#include <string.h>

static const char format[] = "amsa simulation";

/* Only the game, the system and the budget of passes matter here. */
static int open_settings(amsa_simulation_job *job, amsa_run *run, amsa_error *error) {
  static const char *const unused[] = {
      "method", "sampler", "steps", "start", "stop", "output", "metrics.exploitability"};
  amsa_input saved = {0};
  int code =
      amsa_input_open_saved(&saved, job->result.header.config, job->source, &run->input, error);
  code = amsa_comm_agree(&run->world, code, error);
  for (size_t i = 0; !code && i < sizeof unused / sizeof *unused; i++)
    amsa_config_remove(saved.base, unused[i]);
  if (!code) code = amsa_run_resolve(run, &saved, error);
  amsa_input_close(&saved);
  return code;
}

static int open_result(amsa_simulation_job *job, amsa_run *run, amsa_error *error) {
  AMSA_TRY(amsa_result_open(&job->result, &run->world, job->source, error));
  if (!amsa_result_has(&job->result, "/solution/policy") ||
      !amsa_result_has(&job->result, "/solution/mean_field"))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: it is no result of the mfg system, so it has no population to simulate",
                     job->source);
  int64_t trials = job->result.header.trials;
  if (job->trial >= trials)
    return amsa_fail(error, AMSA_BAD_INPUT, "--trial: the trials of %s are 0 to %" PRId64,
                     job->source, trials - 1);
  if (job->trial == AMSA_UNSET && trials > 1)
    amsa_note(error, "%s has %" PRId64 " trials; this is trial 0, and --trial picks another",
              job->source, trials);
  if (job->trial == AMSA_UNSET) job->trial = 0;
  AMSA_TRY(amsa_result_verify(&job->result, "/solution/", error));
  return open_settings(job, run, error);
}

static int claim(const amsa_simulation_job *job, amsa_run *run, amsa_error *error) {
  const amsa_comm *world = &run->world;
  if (amsa_comm_any(world, world->rank == 0 && !amsa_is_replaceable(job->output, NULL)))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "--output: %s exists and is no earlier simulation as amsa saved it; choose "
                     "another file",
                     job->output);
  bool exists = false;
  AMSA_TRY(amsa_run_claim(run, job->output, true, &exists, error));
  run->output.sealed = true;
  return AMSA_OK;
}

static int check_memory(const amsa_simulation_job *job, const amsa_run *run, amsa_error *error) {
  const amsa_game_instance *game = &run->settings.game;
  double whole = amsa_model_bytes(game, 1, AMSA_TO_PLAY) + amsa_limit_bytes(game);
  double played = amsa_simulation_bytes(&job->settings, &game->info, &run->world);
  return amsa_memory_require(&run->world, whole + played, "the simulation",
                             played > whole
                                 ? "use fewer players, trajectories or episodes"
                                 : "every rank holds the whole game, so use fewer ranks on a node",
                             error);
}

int amsa_simulation_job_prepare(amsa_simulation_job *job, amsa_run *run, amsa_error *error) {
  AMSA_TRY(amsa_config_bind(job->config, "", amsa_simulation_options, &job->settings, error));
  AMSA_TRY(amsa_config_check_unused(job->config, error));
  AMSA_TRY(open_result(job, run, error));
  AMSA_TRY(amsa_simulation_resolve(&job->settings, &run->settings.game.info, job->output, error));
  AMSA_TRY(amsa_run_notice_changed_game(run, &job->result, error));
  if (job->output) AMSA_TRY(claim(job, run, error));
  return check_memory(job, run, error);
}

/* Local. Without a model the learner's estimate stands for the mean field. */
static int find_limit(amsa_simulation_job *job, const amsa_settings *settings, amsa_error *error) {
  amsa_model *model = &job->model;
  amsa_limit *limit = &job->limit;
  AMSA_TRY(amsa_model_open(model, &settings->game, amsa_comm_alone(), AMSA_TO_PLAY, error));
  AMSA_TRY(amsa_vet_game(model, settings, error));
  AMSA_TRY(amsa_limit_open(limit, model, &job->arena, error));
  amsa_array policy = amsa_model_tables(model, "policy", limit->policy);
  amsa_array density = amsa_model_vectors(model, "mean_field", limit->flow.density);
  AMSA_TRY(amsa_import_array(job->source, job->trial, &policy, NULL, error));
  if (amsa_policy_check(model, limit->policy, error))
    return amsa_error_place(error, "%s", job->source);
  if (model->simulator) AMSA_TRY(amsa_import_array(job->source, job->trial, &density, NULL, error));
  return amsa_limit_complete(limit, settings->passes, error);
}

static int save(const amsa_simulation_job *job, const amsa_run *run_job, amsa_error *error) {
  const amsa_simulation_settings *settings = &job->settings;
  char source[AMSA_PATH_TEXT];
  amsa_relative_path(job->source, run_job->output.path, source);
  const amsa_attribute attributes[] = {{"format", format, 0},
                                       {"format_version", NULL, 2},
                                       {"amsa_version", AMSA_VERSION, 0},
                                       {"result", source, 0},
                                       {"trial", NULL, (double)job->trial},
                                       {"players", NULL, (double)settings->players},
                                       {"config", amsa_config_resolved(job->config, NULL), 0},
                                       {"limit_return", NULL, job->limit.earned},
                                       {"exploitability", NULL, job->limit.exploitability},
                                       {"settled_gap", NULL, job->limit.settled_gap},
                                       {0}};
  return amsa_array_file_write(&run_job->output, attributes, &job->simulation.record,
                               &run_job->settings.game, error);
}

int amsa_simulation_job_play(amsa_simulation_job *job, amsa_run *run, amsa_error *error) {
  const amsa_comm *world = &run->world;
  AMSA_TRY(amsa_comm_agree(world, find_limit(job, &run->settings, error), error));
  AMSA_TRY(amsa_simulate(&job->simulation, &job->settings, &job->limit, world, &job->arena, error));
  return amsa_comm_agree(world, job->output && world->rank == 0 ? save(job, run, error) : AMSA_OK,
                         error);
}

void amsa_simulation_job_close(amsa_simulation_job *job) {
  amsa_model_close(&job->model);
  amsa_result_close(&job->result);
  amsa_arena_release(&job->arena);
}
