/* The program's commands, inside a Python process. */
#include "bridge.h"
#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define POLL_SECONDS 0.02
#define PROGRESS_SECONDS 0.2

extern char **environ;

/* ---- MPI ---- */

static MPI_Comm communicator(int comm) {
  if (comm == AMSA_PYTHON_WORLD) return MPI_COMM_WORLD;
  return comm == AMSA_PYTHON_SELF ? MPI_COMM_SELF : MPI_Comm_f2c(comm);
}

/* What a lone process sets to start MPI would break every mpirun that it launched afterwards. */
static void start_mpi(amsa_error *error) {
  size_t count = 0;
  while (environ[count]) count++;
  char **before = calloc(count + 1, sizeof *before);
  if (before) memcpy(before, environ, count * sizeof *before);
  amsa_cli launch = {0};
  amsa_launch_start(&launch, error);
  if (before && launch.ranks == 1)
    environ = before;
  else
    free(before);
}

int amsa_python_start(int comm, int place[2], char note[AMSA_MESSAGE_SIZE]) {
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (ended) return 0;
  amsa_error error = {0};
  if (!started) start_mpi(&error);
  snprintf(note, AMSA_MESSAGE_SIZE, "%s", error.note);
  MPI_Comm_rank(communicator(comm), &place[0]);
  MPI_Comm_size(communicator(comm), &place[1]);
  return !started;
}

void amsa_python_finish(void) {
  int ended = 0;
  MPI_Finalized(&ended);
  if (!ended) MPI_Finalize();
}

void amsa_python_share(int comm, char text[AMSA_MESSAGE_SIZE]) {
  amsa_error carrier = {0};
  int code = *text ? amsa_fail(&carrier, AMSA_FAILED, "%s", text) : AMSA_OK;
  if (amsa_agree(communicator(comm), code, &carrier))
    snprintf(text, AMSA_MESSAGE_SIZE, "%s", carrier.message);
}

/* ---- Calls back to Python, which are too dear to make as often as the library offers ---- */

typedef struct {
  amsa_python_job *job;
  amsa_run *run;
  double next_poll, next_progress;
  int points; /* of a sweep, that have ended */
} context;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static bool is_due(double *next, double interval) {
  double time = now();
  if (time < *next) return false;
  *next = time + interval;
  return true;
}

static int should_stop(void *data) {
  context *self = data;
  if (is_due(&self->next_poll, POLL_SECONDS)) self->job->poll();
  return (int)self->job->request;
}

static void report(void *data, const amsa_progress *progress) {
  context *self = data;
  char line[AMSA_LINE_SIZE];
  if (!is_due(&self->next_progress, PROGRESS_SECONDS)) return;
  amsa_display_describe(progress, line);
  self->job->tell("progress", line);
}

static void report_point(void *data, const amsa_sweep_summary *sweep,
                         const amsa_sweep_point *point) {
  context *self = data;
  char line[2 * sizeof point->name];
  if (!point) return;
  snprintf(line, sizeof line, "[%d/%d] %s %s", ++self->points, sweep->pending, point->name,
           amsa_point_status_name(point->status));
  self->job->tell("progress", line);
}

static void take_note(void *data, const char *note) {
  if (*note) ((context *)data)->job->tell("note", note);
}

/* ---- The commands ---- */

static int status_of(const context *self, amsa_error *error) {
  if (!amsa_run_trials(self->run))
    return amsa_fail(error, amsa_status_code(AMSA_STOPPED), "%s", amsa_run_reason(self->run));
  return amsa_status_code(amsa_run_status(self->run));
}

static int solve(context *self, amsa_error *error) {
  AMSA_TRY(amsa_run_solve(self->run, (amsa_output_mode)self->job->mode, error));
  if (self->job->mode == AMSA_UNSAVED && amsa_run_trials(self->run)) {
    const amsa_result_entry *entries = NULL;
    int64_t count = 0;
    AMSA_TRY(amsa_run_entries(self->run, &entries, &count, error));
    self->job->take(entries, count);
  }
  return status_of(self, error);
}

static int resume(context *self, amsa_error *error) {
  AMSA_TRY(amsa_run_resume(self->run, self->job->source, error));
  return status_of(self, error);
}

static int evaluate(context *self, amsa_error *error) {
  const amsa_python_job *job = self->job;
  amsa_evaluate_request request = {
      .policy = job->source, .trial = job->trial, .output = job->output};
  AMSA_TRY(amsa_run_evaluate(self->run, &request, error));
  if (amsa_run_missing(self->run))
    amsa_note(error, "not all metrics are available: %s", amsa_run_missing(self->run));
  return AMSA_OK;
}

static int check(context *self, amsa_error *error) {
  const amsa_check_summary *found = NULL;
  AMSA_TRY(amsa_run_check(self->run, AMSA_UNSET, &found, error));
  self->job->tell("text", found->settings);
  return AMSA_OK;
}

static int where(context *self, amsa_error *error) {
  const char *path = NULL;
  AMSA_TRY(amsa_run_output_file(self->run, &path, error));
  if (path) self->job->tell("text", path);
  return AMSA_OK;
}

static int simulate(context *self, amsa_error *error) {
  const amsa_python_job *job = self->job;
  const amsa_simulation_summary *summary = NULL;
  return amsa_run_simulate(self->run, job->source, job->trial, job->output, &summary, error);
}

static int sweep(context *self, amsa_error *error) {
  amsa_sweep_request request = {.directory = self->job->output,
                                .replace = self->job->mode == AMSA_REPLACE,
                                .report = report_point,
                                .context = self};
  const amsa_sweep_summary *summary = NULL;
  AMSA_TRY(amsa_run_sweep(self->run, &request, &summary, error));
  return amsa_status_code(summary->status);
}

static int perform(context *self, amsa_error *error) {
  static const struct {
    const char *name;
    int (*perform)(context *self, amsa_error *error);
  } commands[] = {{"run", solve},   {"resume", resume}, {"evaluate", evaluate},
                  {"check", check}, {"where", where},   {"simulate", simulate},
                  {"sweep", sweep}};
  const amsa_python_job *job = self->job;
  if (job->config) AMSA_TRY(amsa_run_read_file(self->run, job->config, error));
  AMSA_TRY(amsa_run_set_all(self->run, (int)job->count, job->assignments, error));
  amsa_run_on_note(self->run, take_note, self);
  amsa_run_on_stop(self->run, should_stop, self);
  amsa_run_on_progress(self->run, report, self);
  for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
    if (strcmp(job->command, commands[i].name) == 0) return commands[i].perform(self, error);
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: there is no such command", job->command);
}

int amsa_python_run(int comm, amsa_python_job *job) {
  context self = {.job = job, .next_progress = now() + PROGRESS_SECONDS};
  amsa_python_descriptor game = {0};
  amsa_error error = {0};
  if (job->game) amsa_python_describe(&game, job->game);
  int status = amsa_run_create(&self.run, communicator(comm), &error);
  if (!status && job->game) amsa_run_use_game(self.run, &game.calls);
  if (!status) status = perform(&self, &error);
  amsa_run_destroy(self.run);
  if (job->game) amsa_python_withdraw(&game);
  take_note(&self, error.note);
  if (status && status == error.code) job->tell("error", error.message);
  return status;
}
