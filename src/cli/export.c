#include "cli.h"

#include <amsa/result.h>

#include <stdio.h>

static void announce(void *stream, const char *path, int64_t rows) {
  fprintf(stream, "%s: %lld row%s\n", path, (long long)rows, rows == 1 ? "" : "s");
}

static int export_result(const amsa_cli *cli, amsa_error *error) {
  const char *directory = amsa_cli_flag(cli, "--csv");
  if (cli->count != 1) return amsa_cli_misuse(cli, error, "give one result file");
  if (!directory) return amsa_cli_misuse(cli, error, "give the directory for the tables");
  amsa_result *result = NULL;
  int force = amsa_cli_flag(cli, "--force") != NULL;
  int code = amsa_result_load(&result, cli->words[0], error);
  if (!code) code = amsa_result_export(result, directory, force, announce, stdout, error);
  amsa_result_free(result);
  return code;
}

const amsa_command amsa_command_export = {
    .name = "export",
    .usage = "RESULT.h5 --csv DIR [--force]",
    .summary = "Write a result's solution, metrics and history as tidy tables",
    .flags = {{"--csv", "DIR", "Where the tables go; those of an earlier export are replaced"},
              {"--force", NULL, "Also replace files of the same names that you wrote or edited"}},
    .run = export_result};
