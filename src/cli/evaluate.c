/* amsa evaluate. */
#include "cli/cli.h"
#include "run/run.h"

#include <math.h>

static void print_json(const amsa_run *run) {
  const amsa_outline *outline = &run->settings.problem.outline;
  putchar('{');
  for (int i = 0; i < outline->metrics; i++) {
    fputs(i ? ", " : "", stdout);
    amsa_json_text(outline->metric[i]);
    fputs(": ", stdout);
    amsa_json_number(run->outcomes->metric[i]);
  }
  puts("}");
}

static void print_table(const amsa_run *run) {
  const amsa_outline *outline = &run->settings.problem.outline;
  for (int i = 0; i < outline->metrics; i++) {
    double value = run->outcomes->metric[i];
    printf(isnan(value) ? "%-24s not available\n" : "%-24s %.12g\n", outline->metric[i], value);
  }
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
  amsa_cli_print_note(cli, error);
  if (run->missing) amsa_note(error, "not all metrics are available: %s", run->missing);
  if (cli->world->rank == 0) (amsa_cli_flag(cli, "--json") ? print_json : print_table)(run);
  return AMSA_OK;
}

static int evaluate_command(const amsa_cli *cli, amsa_error *error) {
  return amsa_cli_with_run(cli, 0, evaluate, error);
}

const amsa_command amsa_command_evaluate = {
    .name = "evaluate",
    .usage =
        "[CONFIG.yaml] [KEY=VALUE ...] [--policy FILE.h5[:/DATASET]] [--output FILE.h5] [--json]",
    .summary = "Score the uniform policy, a result's, or any other",
    .flags = {{"--policy", "FILE.h5[:/DATASET]",
               "A result, or a dataset of the policy's shape. A result needs no settings"},
              {"--policy1", "FILE.h5[:/DATASET]", "The same for player 1 of a zero-sum game"},
              {"--policy2", "FILE.h5[:/DATASET]", "The same for player 2"},
              {"--trial", "K", "The trial to take from the file, counted from 0"},
              {"--output", "FILE.h5", "Save the mean field and the values that the policy induces"},
              {"--json", NULL, "Print the metrics as one JSON object"}},
    .parallel = true,
    .run = evaluate_command};
