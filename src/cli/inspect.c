/* The commands that look at a game without solving it: evaluate, check, games and options. */
#include "cli.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

static void print_metrics(const amsa_run *run, bool json) {
  const char *name = NULL;
  if (json) putchar('{');
  for (int i = 0; (name = amsa_run_metric_name(run, i)); i++) {
    double value = amsa_run_metric(run, name, 0);
    if (json) {
      fputs(i ? ", " : "", stdout);
      amsa_json_text(name);
      fputs(": ", stdout);
      amsa_json_number(value);
    } else {
      printf(isnan(value) ? "%-24s not available\n" : "%-24s %.12g\n", name, value);
    }
  }
  if (json) puts("}");
}

static int evaluate(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  amsa_evaluate_request request = {
      .policy = amsa_cli_flag(cli, "--policy"),
      .player = {amsa_cli_flag(cli, "--policy1"), amsa_cli_flag(cli, "--policy2")},
      .output = amsa_cli_flag(cli, "--output")};
  AMSA_TRY(amsa_cli_integer(cli, "--trial", 0, AMSA_MAX_TRIALS - 1, &request.trial, error));
  if (request.trial != AMSA_UNSET && !request.policy && !request.player[0] && !request.player[1])
    return amsa_cli_misuse(cli, error,
                           "--trial picks from the file of --policy, which is not given");
  AMSA_TRY(amsa_run_evaluate(run, &request, error));
  amsa_display_take_note(cli, error);
  if (amsa_run_missing(run))
    amsa_note(error, "not all metrics are available: %s", amsa_run_missing(run));
  if (cli->rank == 0) print_metrics(run, amsa_cli_flag(cli, "--json"));
  return AMSA_OK;
}

const amsa_command amsa_command_evaluate = {
    .name = "evaluate",
    .usage =
        "[CONFIG.yaml] [KEY=VALUE ...] [--policy FILE.h5[:/DATASET]] [--output FILE.h5] [--json]",
    .summary = "Score the uniform policy, a result's, or any other",
    .flags = {{"--policy", "FILE.h5[:/DATASET]",
               "A result, or a dataset of the policy's shape. A result needs no settings"},
              {"--policy1", "FILE.h5[:/DATASET]", "The same for player 1 of several"},
              {"--policy2", "FILE.h5[:/DATASET]", "The same for player 2"},
              {"--trial", "K", "The trial to take from the file, counted from 0"},
              {"--output", "FILE.h5", "Save the mean field and the values that the policy induces"},
              {"--json", NULL, "Print the metrics as one JSON object"}},
    .with_run = evaluate};

/* What it prints is a config file. */
static void print_check(const amsa_check_summary *found) {
  fputs(found->settings, stdout);
  char actions[32] = "a continuous choice";
  if (found->actions) snprintf(actions, sizeof actions, "%d actions", found->actions);
  if (found->states)
    printf("# The game has %" PRId64 " states and %s, and passed the conformance test on %" PRId64
           " states.\n",
           found->states, actions, found->tested_states);
  bool large = found->bytes >= 1e9;
  printf("# Memory: about %.4g %s a rank on %d rank%s.\n", found->bytes / (large ? 1e9 : 1e6),
         large ? "GB" : "MB", found->ranks, amsa_plural(found->ranks));
  if (found->points)
    printf("# This is the first of the sweep's %d points, whose settings are all valid.\n",
           found->points);
}

static int check(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  if (amsa_cli_flag(cli, "--where")) {
    const char *path = NULL;
    AMSA_TRY(amsa_run_output_file(run, &path, error));
    if (path && cli->rank == 0) puts(path);
    return AMSA_OK;
  }
  const amsa_check_summary *found = NULL;
  int64_t ranks = 0;
  AMSA_TRY(amsa_cli_integer(cli, "--ranks", 1, INT_MAX, &ranks, error));
  AMSA_TRY(amsa_run_check(run, ranks, &found, error));
  if (cli->rank == 0) print_check(found);
  return AMSA_OK;
}

const amsa_command amsa_command_check = {
    .name = "check",
    .usage = "[CONFIG.yaml] [KEY=VALUE ...] [--ranks N] [--where]",
    .summary = "Validate the settings and the game; print the resolved settings and the memory",
    .flags = {{"--ranks", "N", "Estimate the memory for this many ranks, not for those launched"},
              {"--where", NULL, "Only print the output.file that the settings name, if they do"}},
    .with_run = check};

static int list_games(const amsa_cli *cli, amsa_error *error) {
  if (cli->count > 1) return amsa_cli_misuse(cli, error, "give at most one name");
  return amsa_games_print(stdout, cli->count ? cli->words[0] : NULL, error);
}

const amsa_command amsa_command_games = {.name = "games",
                                         .usage = "[NAME]",
                                         .summary =
                                             "List the built-in games, or one game's parameters",
                                         .run = list_games};

static int list_options(const amsa_cli *cli, amsa_error *error) {
  if (cli->count) return amsa_cli_misuse(cli, error, "%s: there are no arguments", cli->words[0]);
  amsa_settings_print(stdout);
  return AMSA_OK;
}

const amsa_command amsa_command_options = {.name = "options",
                                           .usage = "",
                                           .summary = "List the settings with their defaults",
                                           .run = list_options};
