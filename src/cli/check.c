/* amsa check: all that a run would refuse, without running. What it prints is a config file. */
#include "cli/cli.h"
#include "model/conformance.h"
#include "run/memory.h"
#include "sweep/sweep.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

/* A run up to this size is also set up here, which tests every row and the files of `start`. */
#define MOST_BYTES_TO_SET_UP 1e9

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

/* The last communicator has the fewest ranks, and the first the most trials. */
static double bytes_of_fullest_rank(const amsa_settings *settings, int ranks) {
  amsa_share share = amsa_share_of(settings, ranks, 0);
  if (share.ranks > ranks / share.groups) share.ranks = ranks / share.groups;
  return amsa_memory_for_trials(settings, &share);
}

static int set_up(amsa_run *run, amsa_error *error) {
  AMSA_TRY(
      amsa_run_resolve(run, &run->input, error)); /* the conformance test has loaded the game */
  if (run->settings.trials > run->world.size) run->settings.trials = run->world.size;
  AMSA_TRY(amsa_ensemble_open(&run->ensemble, &run->settings, &run->world, error));
  return amsa_comm_agree(&run->world, amsa_ensemble_start(&run->ensemble, &run->settings, error),
                         error);
}

static void print_report(const char *resolved, const amsa_game_info *info,
                         const amsa_conformance *tested, double bytes, int ranks) {
  fputs(resolved, stdout);
  if (info->states)
    printf("# The game has %" PRId64
           " states and %d actions, and passed the conformance test on %" PRId64 " states.\n",
           info->states, amsa_game_width(info), tested->states);
  printf("# Memory: about %.4g %s a rank on %d rank%s.\n", bytes < 1e9 ? bytes / 1e6 : bytes / 1e9,
         bytes < 1e9 ? "MB" : "GB", ranks, ranks == 1 ? "" : "s");
}

static int examine(const amsa_cli *cli, amsa_run *run, const amsa_settings *settings, int64_t ranks,
                   amsa_error *error) {
  const amsa_comm *world = &run->world;
  const char *resolved = amsa_config_resolved(settings->config, NULL);
  amsa_conformance tested = {0};
  int code = resolved ? AMSA_OK : amsa_fail(error, AMSA_FAILED, "out of memory");
  if (!code && world->rank == 0 && settings->problem.game)
    code = amsa_conformance_test(&settings->game, &tested, error);
  AMSA_TRY(amsa_comm_agree(world, code, error));

  amsa_error shortage = {0};
  double here = bytes_of_fullest_rank(settings, world->size);
  bool fits = !amsa_memory_check(world, here, settings, &shortage);
  if (fits && here < MOST_BYTES_TO_SET_UP) AMSA_TRY(set_up(run, error));
  amsa_cli_print_note(cli, error);
  if (!fits && ranks == world->size) amsa_note(error, "here there is %s", shortage.message);
  amsa_cli_print_note(cli, error);
  if (world->rank == 0)
    print_report(resolved, &settings->game.info, &tested,
                 bytes_of_fullest_rank(settings, (int)ranks), (int)ranks);
  return AMSA_OK;
}

static int check(const amsa_cli *cli, amsa_run *run, bool uses_output, amsa_error *error) {
  int64_t ranks = 0;
  AMSA_TRY(amsa_cli_integer(cli, "--ranks", 1, INT_MAX, &ranks, error));
  amsa_settings settings;
  int code = amsa_comm_agree(&run->world, amsa_settings_open(&settings, &run->input, error), error);
  if (!code)
    code = examine(cli, run, &settings, ranks == AMSA_UNSET ? run->world.size : ranks, error);
  if (!code && uses_output) look_at_output(settings.output.file, error);
  amsa_settings_close(&settings);
  return code;
}

static int check_sweep(const amsa_cli *cli, amsa_run *given, amsa_error *error) {
  amsa_sweep sweep = {.world = cli->world};
  amsa_run *first = NULL;
  int code = amsa_sweep_open(&sweep, &given->input, error);
  if (!code) code = amsa_sweep_point_run(&sweep, 0, cli->world->mpi, &first, error);
  if (!code) code = check(cli, first, false, error);
  if (!code && cli->world->rank == 0)
    printf("# This is the first of the sweep's %d points, whose settings are all valid.\n",
           sweep.grid.points);
  amsa_run_destroy(first);
  amsa_sweep_close(&sweep);
  return code;
}

static int print_output_file(const amsa_cli *cli, const amsa_input *input, amsa_error *error) {
  static const amsa_option options[] = {{.name = "output.file", .type = AMSA_PATH}, {0}};
  const char *path = NULL;
  amsa_config *config = amsa_config_create();
  int code = config ? amsa_input_combine(input, config, error)
                    : amsa_fail(error, AMSA_FAILED, "out of memory");
  if (!code) code = amsa_config_bind(config, "", options, (void *)&path, error);
  if (!code && path && cli->world->rank == 0) puts(path);
  amsa_config_destroy(config);
  return amsa_comm_agree(cli->world, code, error);
}

static int check_either(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  if (amsa_cli_flag(cli, "--where")) return print_output_file(cli, &run->input, error);
  return amsa_grid_is_given(&run->input) ? check_sweep(cli, run, error)
                                         : check(cli, run, true, error);
}

static int check_command(const amsa_cli *cli, amsa_error *error) {
  return amsa_cli_with_run(cli, 0, check_either, error);
}

const amsa_command amsa_command_check = {
    .name = "check",
    .usage = "[CONFIG.yaml] [KEY=VALUE ...] [--ranks N] [--where]",
    .summary = "Validate the settings and the game; print the resolved settings and the memory",
    .flags = {{"--ranks", "N", "Estimate the memory for this many ranks, not for those launched"},
              {"--where", NULL, "Only print the output.file that the settings name, if they do"}},
    .parallel = true,
    .run = check_command};
