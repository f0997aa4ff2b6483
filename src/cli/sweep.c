/* amsa sweep. */
#include "cli.h"

#include <inttypes.h>
#include <math.h>

static void report(void *context, const amsa_sweep_summary *sweep, const amsa_sweep_point *point) {
  int *reported = context;
  if (!point && sweep->pending)
    fprintf(stderr, "%d of %d point%s to run, %d at a time\n", sweep->pending, sweep->points,
            amsa_plural(sweep->points), sweep->at_once);
  if (!point) return;
  char outcome[sizeof point->error.message + 8];
  int used = point->status == AMSA_POINT_FAILED
                 ? snprintf(outcome, sizeof outcome, ": %s", point->error.message)
                 : snprintf(outcome, sizeof outcome, " at iteration %" PRId64, point->iteration);
  if (*point->metric && !isnan(point->value))
    snprintf(outcome + used, sizeof outcome - (size_t)used, ", %s %.3g", point->metric,
             point->value);
  amsa_display_clear();
  fprintf(stderr, "[%d/%d] %s %s%s\n", ++*reported, sweep->pending, point->name,
          amsa_point_status_name(point->status), outcome);
}

static void print_summary(const amsa_sweep_summary *sweep) {
  const int *count = sweep->count;
  printf("%d point%s after %s", sweep->points, amsa_plural(sweep->points),
         amsa_duration(sweep->seconds));
  for (int status = 0, listed = 0; status < AMSA_POINT_STATUSES; status++)
    if (count[status])
      printf("%s %d %s", listed++ ? "," : ":", count[status], amsa_point_status_name(status));
  printf(".\nThe table is %s.\n", sweep->table);
  if (count[AMSA_STOPPED] || count[AMSA_POINT_PENDING]) puts("The same command goes on with it.");
  if (count[AMSA_UNCONVERGED]) puts("With a higher stop.iterations, the unconverged points go on.");
}

static int sweep(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  bool quiet = amsa_cli_flag(cli, "--quiet");
  int reported = 0;
  amsa_sweep_request request = {.directory = amsa_cli_flag(cli, "--dir"),
                                .replace = amsa_cli_flag(cli, "--force") != NULL,
                                .report = quiet ? NULL : report,
                                .context = &reported};
  if (!request.directory)
    return amsa_cli_misuse(cli, error, "give --dir, the folder for the results");
  AMSA_TRY(
      amsa_cli_integer(cli, "--ranks-per-point", 1, cli->ranks, &request.ranks_per_point, error));
  amsa_display_follow(cli, run, false); /* lines about one point among many would only confuse */
  const amsa_sweep_summary *summary = NULL;
  int code = amsa_run_sweep(run, &request, &summary, error);
  amsa_display_take_note(cli, error);
  if (summary && summary->table && !quiet && cli->rank == 0) print_summary(summary);
  if (code || !summary) return code;
  int worst = summary->count[AMSA_POINT_PENDING] ? AMSA_POINT_PENDING : (int)summary->status;
  if (quiet && amsa_status_code(summary->status))
    amsa_note(error, "%s: some points are %s", summary->table, amsa_point_status_name(worst));
  return amsa_status_code(summary->status);
}

const amsa_command amsa_command_sweep = {
    .name = "sweep",
    .usage = "[CONFIG.yaml] [KEY=VALUE ...] --dir DIR [--force] [--ranks-per-point N] [--quiet]",
    .summary = "Solve every point of a grid such as sweep.game.eta=[0.5,1,2], and tabulate them",
    .flags = {{"--dir", "DIR", "The folder for point-0000.h5, ... and sweep.csv"},
              {"--continue", NULL, "Go on with the results that are there, as by default"},
              {"--force", NULL, "Remove an earlier sweep's results, and begin anew"},
              {"--ranks-per-point", "N", "Give each point at least N ranks"},
              {"--quiet", NULL, "Print no progress and no summary"}},
    .stops = true,
    .with_run = sweep};
