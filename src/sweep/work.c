/* Groups of consecutive ranks take one point after another. */
#include "sweep/sweep.h"

typedef struct worker {
  amsa_sweep *sweep;
  amsa_comm comm, leaders;
  amsa_queue queue;
  amsa_stopping stopping; /* over the whole sweep */
} worker;

static bool halts(void *context) {
  worker *self = context;
  return amsa_stopping_poll(&self->stopping) != AMSA_GO_ON;
}

/* A communicator's other ranks hear of a halt in their run's own reductions. */
static int should_stop(void *context) {
  worker *self = context;
  int request = amsa_stopping_poll(&self->stopping);
  bool halted = self->comm.rank == 0 && amsa_queue_poll(&self->queue, request != AMSA_GO_ON);
  return request ? request : halted ? AMSA_STOP_SOON : AMSA_GO_ON;
}

static void take_report(void *context, const amsa_point_report *report) {
  worker *self = context;
  amsa_sweep *sweep = self->sweep;
  sweep->status[report->point] = report->status;
  if (report->error.code) amsa_sweep_fail(sweep, report->point, &report->error);
  if (sweep->on_report) sweep->on_report(sweep->context, report);
}

static void describe_outcome(const amsa_run *run, amsa_point_report *report) {
  const char *metric = run->settings.stop_metric;
  report->status = (int)amsa_run_status(run);
  report->iteration = amsa_run_iteration(run);
  snprintf(report->metric, sizeof report->metric, "%s", metric ? metric : "");
  for (int64_t k = 0; k < amsa_run_trials(run); k++)
    report->value += amsa_run_metric(run, report->metric, k) / (double)amsa_run_trials(run);
}

static void run_point(worker *self, int point, amsa_point_report *report) {
  const amsa_sweep *sweep = self->sweep;
  *report = (amsa_point_report){.point = point, .status = AMSA_POINT_FAILED};
  amsa_run *run = NULL;
  int code = amsa_sweep_point_run(sweep, point, self->comm.mpi, &run, &report->error);
  if (!code) {
    amsa_run_on_stop(run, should_stop, self);
    if (sweep->world->rank == 0) amsa_run_on_progress(run, sweep->on_progress, sweep->context);
    code = amsa_run_solve(run, AMSA_CONTINUE, &report->error);
  }
  if (!code) describe_outcome(run, report);
  report->error.code = code;
  amsa_run_destroy(run);
}

/* Each communicator runs its first point whatever the time, so that every launch makes progress. */
static void work(worker *self, int task) {
  const amsa_sweep *sweep = self->sweep;
  while (task >= 0) {
    amsa_point_report report;
    run_point(self, sweep->tasks[task], &report);
    bool halt = amsa_comm_any(&self->comm, halts(self));
    if (self->comm.rank == 0) {
      amsa_queue_poll(&self->queue, halt);
      task = amsa_queue_next(&self->queue, &report);
    }
    MPI_Bcast(&task, 1, MPI_INT, 0, self->comm.mpi);
  }
}

static void run_points(worker *self) {
  amsa_sweep *sweep = self->sweep;
  const amsa_comm *world = sweep->world;
  int group = 0;
  while (amsa_block_start(world->size, sweep->groups, group + 1) <= world->rank) group++;
  amsa_comm_split(&self->comm, world, group);
  amsa_comm_split(&self->leaders, world, self->comm.rank != 0);
  self->queue = amsa_queue_open(&self->leaders, sweep->pending, take_report, self);
  self->stopping = (amsa_stopping){.should_stop = sweep->should_stop, .context = sweep->context};
  amsa_stopping_open(&self->stopping, amsa_comm_alone(), sweep->created + sweep->seconds,
                     &(amsa_error){0});
  work(self, group);
  if (self->comm.rank == 0) amsa_queue_close(&self->queue, halts);
  amsa_stopping_close(&self->stopping);
  amsa_comm_close(&self->leaders);
  amsa_comm_close(&self->comm);
}

static int conclude(amsa_sweep *sweep, amsa_error *error) {
  int code = amsa_csv_close(&sweep->table, amsa_sweep_tabulate(sweep, error), error);
  if (code) sweep->table_path = NULL;
  if (!sweep->failure.code) return code;
  amsa_error_copy(error, &sweep->failure);
  return amsa_sweep_blame(sweep, sweep->failed_point, error);
}

int amsa_sweep_run(amsa_sweep *sweep, amsa_error *error) {
  worker self = {.sweep = sweep};
  if (sweep->pending) run_points(&self);
  int code = sweep->world->rank == 0 ? conclude(sweep, error) : AMSA_OK;
  return amsa_comm_agree(sweep->world, code, error);
}
