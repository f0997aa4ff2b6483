/* amsa simulate. */
#include "cli/cli.h"
#include "run/simulation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static void print_json_measures(const amsa_simulation *simulation, int population) {
  for (int m = 0; m < AMSA_MEASURES; m++) {
    amsa_moments moments = amsa_simulation_moments(simulation, (amsa_measure)m, population);
    double margin = amsa_moments_interval(&moments);
    printf("%s\"%s\": ", m ? ", " : "", amsa_measure_names[m]);
    amsa_json_number(moments.mean);
    printf(", \"%s_interval\": [", amsa_measure_names[m]);
    amsa_json_number(moments.mean - margin);
    fputs(", ", stdout);
    amsa_json_number(moments.mean + margin);
    putchar(']');
  }
}

static void print_json(const amsa_simulation_job *job) {
  const amsa_simulation_settings *settings = &job->settings;
  printf("{\"players\": %" PRId64 ", \"episodes\": %" PRId64 ", \"steps\": %" PRId64 ", ",
         settings->players, settings->episodes, settings->steps);
  print_json_measures(&job->simulation, -1);
  fputs(", \"limit_return\": ", stdout);
  amsa_json_number(job->limit.earned);
  fputs(", \"exploitability\": ", stdout);
  amsa_json_number(job->limit.exploitability);
  fputs(", \"settled_gap\": ", stdout);
  amsa_json_number(job->limit.settled_gap);
  fputs(", \"populations\": [", stdout);
  for (int p = 0; p < job->simulation.populations; p++) {
    fputs(p ? ", {" : "{", stdout);
    print_json_measures(&job->simulation, p);
    putchar('}');
  }
  puts("]}");
}

static void print_measures(const amsa_simulation_job *job, int population) {
  const double limits[AMSA_MEASURES] = {job->limit.earned, NAN, job->limit.settled_gap};
  for (int m = 0; m < AMSA_MEASURES; m++) {
    amsa_moments moments = amsa_simulation_moments(&job->simulation, (amsa_measure)m, population);
    double margin = amsa_moments_interval(&moments);
    printf("  %-10s", amsa_measure_names[m]);
    printf(isnan(moments.mean) ? "not available" : "%.6g", moments.mean);
    if (!isnan(margin)) printf(" +- %.2g", margin);
    if (population < 0 && !isnan(limits[m])) printf("  (%.6g in the limit)", limits[m]);
    putchar('\n');
  }
}

static void print_table(const amsa_simulation_job *job) {
  const amsa_simulation_settings *settings = &job->settings;
  int populations = job->simulation.populations;
  printf("players %" PRId64 "%s, episodes %" PRId64 ", steps %" PRId64 "%s:\n", settings->players,
         populations > 1 ? " in each population" : "", settings->episodes, settings->steps,
         settings->episodes > 1 ? "; means with 95% confidence intervals" : "");
  print_measures(job, -1);
  for (int p = 0; populations > 1 && p < populations; p++) {
    const amsa_game_instance *game = job->model.game;
    char name[256] = "";
    if (game->calls.label &&
        game->calls.label(game->data, AMSA_AXIS_POPULATION, p, name, sizeof name))
      printf("population %d, %s:\n", p, name);
    else
      printf("population %d:\n", p);
    print_measures(job, p);
  }
  if (job->output) printf("Saved in %s\n", job->output);
}

/* The game's keys and the budget of passes override the result's; the rest are this command's. */
static int sort_keys(amsa_input *input, amsa_config *own, amsa_error *error) {
  AMSA_TRY(amsa_input_combine(input, own, error));
  for (int i = 0; i < amsa_config_count(own); i++) {
    const char *key = amsa_config_key(own, i);
    if (amsa_key_is_within(key, "game") || amsa_key_is_within(key, "metrics")) continue;
    amsa_config_remove(input->base, key);
    amsa_config_remove(input->overrides, key);
  }
  amsa_config_remove(own, "game");
  amsa_config_remove(own, "metrics");
  return AMSA_OK;
}

static int play(const amsa_cli *cli, amsa_run *run, amsa_simulation_job *job, amsa_error *error) {
  AMSA_TRY(amsa_cli_integer(cli, "--trial", 0, AMSA_MAX_TRIALS - 1, &job->trial, error));
  int code = job->config ? sort_keys(&run->input, job->config, error)
                         : amsa_fail(error, AMSA_FAILED, "out of memory");
  AMSA_TRY(amsa_comm_agree(cli->world, code, error));
  AMSA_TRY(amsa_simulation_job_prepare(job, run, error));
  amsa_cli_print_note(cli, error);
  AMSA_TRY(amsa_simulation_job_play(job, run, error));
  amsa_cli_print_note(cli, error);
  if (job->limit.missing) amsa_note(error, "the gain is not available: %s", job->limit.missing);
  if (cli->world->rank == 0) (amsa_cli_flag(cli, "--json") ? print_json : print_table)(job);
  return AMSA_OK;
}

static int simulate(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  amsa_simulation_job job = {.source = cli->words[0],
                             .output = amsa_cli_flag(cli, "--output"),
                             .config = amsa_config_create()};
  int code = play(cli, run, &job, error);
  amsa_simulation_job_close(&job);
  if (job.config) amsa_config_destroy(job.config);
  return code;
}

static int simulate_command(const amsa_cli *cli, amsa_error *error) {
  if (cli->count == 0 || (strchr(cli->words[0], '=') && access(cli->words[0], F_OK)))
    return amsa_cli_misuse(cli, error, "give the result first");
  return amsa_cli_with_run(cli, 1, simulate, error);
}

const amsa_command amsa_command_simulate = {
    .name = "simulate",
    .usage = "RESULT.h5 players=N [KEY=VALUE ...] [--output FILE.h5] [--json]",
    .summary = "Play a result's policy in the game with N players",
    .flags = {{"--trial", "K", "The trial whose policy is played, counted from 0"},
              {"--output", "FILE.h5", "Save every episode's measures and the players' paths"},
              {"--json", NULL, "Print the measures as one JSON object"}},
    .options = amsa_simulation_options,
    .parallel = true,
    .run = simulate_command};
