/* amsa run and amsa resume. */
#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/summary.h"

typedef struct audience {
  const amsa_cli *cli;
  amsa_error *error;
  bool quiet;
  amsa_display display;
} audience;

/* A note from setting up must not wait for the end of a long run. */
static void on_progress(void *context, const amsa_progress *progress) {
  audience *self = context;
  if (self->error->note[0]) amsa_display_clear(&self->display);
  amsa_cli_print_note(self->cli, self->error);
  if (!self->quiet && self->cli->world->rank == 0) amsa_display_show(&self->display, progress);
}

static void attend(audience *self, const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  *self = (audience){cli, error, amsa_cli_flag(cli, "--quiet") != NULL, amsa_display_open()};
  amsa_run_on_progress(run, on_progress, self);
  amsa_run_on_stop(run, amsa_cli_should_stop, NULL);
}

static int conclude(audience *self, amsa_run *run, int code) {
  amsa_display_clear(&self->display);
  if (code) return code;
  amsa_cli_print_note(self->cli, self->error);
  amsa_status status = amsa_run_status(run);
  if (!amsa_run_trials(run)) {
    amsa_note(self->error, "the run is stopped: %s", amsa_run_reason(run));
    return amsa_status_code(status);
  }
  if (self->quiet && amsa_status_code(status))
    amsa_note(self->error, "%s: the run is %s: %s", run->settings.output.file,
              amsa_status_name(status), amsa_run_reason(run));
  if (!self->quiet) amsa_print_summary(run);
  return amsa_status_code(status);
}

static int solve(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  bool force = amsa_cli_flag(cli, "--force"), go_on = amsa_cli_flag(cli, "--continue");
  if (force && go_on) return amsa_cli_misuse(cli, error, "give --continue or --force, not both");
  amsa_output_mode mode = force ? AMSA_REPLACE : go_on ? AMSA_CONTINUE : AMSA_CREATE;
  audience self;
  attend(&self, cli, run, error);
  return conclude(&self, run, amsa_run_solve(run, mode, error));
}

static int resume(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  audience self;
  attend(&self, cli, run, error);
  return conclude(&self, run, amsa_run_resume(run, cli->words[0], error));
}

static int run_command(const amsa_cli *cli, amsa_error *error) {
  return amsa_cli_with_run(cli, 0, solve, error);
}

static int resume_command(const amsa_cli *cli, amsa_error *error) {
  if (cli->count == 0) return amsa_cli_misuse(cli, error, "give the result to go on with");
  return amsa_cli_with_run(cli, 1, resume, error);
}

#define QUIET_FLAG \
  { "--quiet", NULL, "Print no progress and no summary" }

const amsa_command amsa_command_run = {
    .name = "run",
    .usage = "[CONFIG.yaml] [KEY=VALUE ...] [--continue | --force] [--quiet]",
    .summary = "Solve a game and save the result",
    .flags = {{"--continue", NULL,
               "Start the run, resume it, or return the status with which it ended"},
              {"--force", NULL, "Replace an existing result"},
              QUIET_FLAG},
    .parallel = true,
    .stops = true,
    .run = run_command};

const amsa_command amsa_command_resume = {.name = "resume",
                                          .usage = "RESULT.h5 [KEY=VALUE ...] [--quiet]",
                                          .summary = "Go on with a saved run",
                                          .flags = {QUIET_FLAG},
                                          .parallel = true,
                                          .stops = true,
                                          .run = resume_command};
