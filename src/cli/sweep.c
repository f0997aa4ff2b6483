/* amsa sweep. */
#include "sweep/sweep.h"
#include "cli/cli.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <math.h>

/* Used on rank 0. */
typedef struct audience {
  const amsa_sweep *sweep;
  bool quiet;
  int reported;
  char note[sizeof((amsa_error *)0)->note]; /* the last, which the next point often repeats */
  amsa_display display;
} audience;

/* In a log, lines about one point among many would only confuse. */
static void on_progress(void *context, const amsa_progress *progress) {
  audience *self = context;
  if (!self->quiet && self->display.columns) amsa_display_show(&self->display, progress);
}

static void print_note(audience *self, const char *note) {
  if (!*note || strcmp(note, self->note) == 0) return;
  snprintf(self->note, sizeof self->note, "%s", note);
  fprintf(stderr, "amsa: note: %s\n", note);
}

static void on_report(void *context, const amsa_point_report *report) {
  audience *self = context;
  const amsa_sweep *sweep = self->sweep;
  amsa_display_clear(&self->display);
  self->display.due = 0; /* each point has a clock of its own */
  print_note(self, report->error.note);
  if (self->quiet) return;
  char point[AMSA_POINT_TEXT], outcome[sizeof report->error.message + 8];
  int used = report->status == AMSA_POINT_FAILED
                 ? snprintf(outcome, sizeof outcome, ": %s", report->error.message)
                 : snprintf(outcome, sizeof outcome, " at iteration %" PRId64, report->iteration);
  if (*report->metric && !isnan(report->value))
    snprintf(outcome + used, sizeof outcome - (size_t)used, ", %s %.3g", report->metric,
             report->value);
  fprintf(stderr, "[%d/%d] %s %s%s\n", ++self->reported, sweep->pending,
          amsa_grid_describe(&sweep->grid, report->point, point),
          amsa_point_status_name(report->status), outcome);
}

static void print_plan(const amsa_sweep *sweep) {
  fprintf(stderr, "%d of %d point%s to run, %d at a time\n", sweep->pending, sweep->grid.points,
          sweep->grid.points == 1 ? "" : "s", sweep->groups);
}

static void print_summary(const amsa_sweep *sweep, const int *counts) {
  char duration[AMSA_DURATION_SIZE];
  printf("%d point%s after %s", sweep->grid.points, sweep->grid.points == 1 ? "" : "s",
         amsa_duration(amsa_clock() - sweep->created, duration));
  for (int status = 0, listed = 0; status < AMSA_POINT_STATUSES; status++)
    if (counts[status])
      printf("%s %d %s", listed++ ? "," : ":", counts[status], amsa_point_status_name(status));
  printf(".\nThe table is %s.\n", sweep->table_path);
  if (counts[AMSA_STOPPED] || counts[AMSA_POINT_PENDING]) puts("The same command goes on with it.");
  if (counts[AMSA_UNCONVERGED])
    puts("With a higher stop.iterations, the unconverged points go on.");
}

/* Returns the exit status. */
static int conclude(const audience *self, int code, amsa_error *error) {
  const amsa_sweep *sweep = self->sweep;
  int counts[AMSA_POINT_STATUSES] = {0}, worst = AMSA_CONVERGED;
  for (int i = 0; i < sweep->grid.points; i++) {
    counts[sweep->status[i]]++;
    if (sweep->status[i] > worst) worst = sweep->status[i];
  }
  if (!self->quiet && sweep->table_path) print_summary(sweep, counts);
  if (code) return code;
  amsa_status status = worst > AMSA_STOPPED ? AMSA_STOPPED : (amsa_status)worst;
  if (self->quiet && amsa_status_code(status))
    amsa_note(error, "%s: some points are %s", sweep->table_path, amsa_point_status_name(worst));
  return amsa_status_code(status);
}

static int read_flags(const amsa_cli *cli, amsa_sweep *sweep, amsa_error *error) {
  const char *directory = amsa_cli_flag(cli, "--dir");
  if (!directory) return amsa_cli_misuse(cli, error, "give --dir, the folder for the results");
  int length = (int)strlen(directory);
  while (length > 1 && directory[length - 1] == '/') length--;
  sweep->directory = amsa_arena_print(&sweep->arena, "%.*s", length, directory);
  AMSA_TRY(amsa_arena_check(&sweep->arena, error));
  sweep->replace = amsa_cli_flag(cli, "--force");
  if (sweep->replace && amsa_cli_flag(cli, "--continue"))
    return amsa_cli_misuse(cli, error, "give --continue or --force, not both");
  return amsa_cli_integer(cli, "--ranks-per-point", 1, cli->world->size, &sweep->ranks_per_point,
                          error);
}

static int sweep_with(const amsa_cli *cli, amsa_sweep *sweep, const amsa_input *input,
                      amsa_error *error) {
  audience *self = sweep->context;
  bool speaks = cli->world->rank == 0;
  AMSA_TRY(amsa_comm_agree(cli->world, read_flags(cli, sweep, error), error));
  AMSA_TRY(amsa_sweep_open(sweep, input, error));
  if (speaks) print_note(self, error->note);
  error->note[0] = '\0';
  AMSA_TRY(amsa_sweep_prepare(sweep, error));
  amsa_cli_print_note(cli, error);
  if (speaks && !self->quiet && sweep->pending) print_plan(sweep);
  int status = amsa_sweep_run(sweep, error);
  amsa_cli_print_note(cli, error);
  if (speaks) status = conclude(self, status, error);
  MPI_Bcast(&status, 1, MPI_INT, 0, cli->world->mpi);
  return status;
}

static int sweep_action(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  amsa_sweep sweep;
  audience self = {.sweep = &sweep,
                   .quiet = amsa_cli_flag(cli, "--quiet") != NULL,
                   .display = amsa_display_open()};
  sweep = (amsa_sweep){.world = cli->world,
                       .should_stop = amsa_cli_should_stop,
                       .on_progress = on_progress,
                       .on_report = on_report,
                       .context = &self};
  int status = sweep_with(cli, &sweep, &run->input, error);
  amsa_sweep_close(&sweep);
  return status;
}

static int sweep_command(const amsa_cli *cli, amsa_error *error) {
  return amsa_cli_with_run(cli, 0, sweep_action, error);
}

const amsa_command amsa_command_sweep = {
    .name = "sweep",
    .usage = "[CONFIG.yaml] [KEY=VALUE ...] --dir DIR [--force] [--ranks-per-point N] [--quiet]",
    .summary = "Solve every point of a grid such as sweep.game.eta=[0.5,1,2], and tabulate them",
    .flags = {{"--dir", "DIR", "The folder for point-0000.h5, ... and sweep.csv"},
              {"--continue", NULL, "Go on with the results that are there, as by default"},
              {"--force", NULL, "Remove the results that are there, and begin anew"},
              {"--ranks-per-point", "N", "Give each point at least N ranks"},
              {"--quiet", NULL, "Print no progress and no summary"}},
    .parallel = true,
    .stops = true,
    .run = sweep_command};
