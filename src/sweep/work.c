/* Groups of consecutive ranks take one point after another, as they come free.
 *
 * Rank 0 keeps the queue beside its own work, and answers the other groups' leaders whenever it
 * polls. One-sided MPI would need that too on networks without remote memory access, and some of
 * those lack it.
 *
 * Between rank 0 and each other leader, exactly one message of the tag HALT goes each way: when the
 * sender learns of a halt, or else at the end. So none is left unreceived. */
#include "sweep/sweep.h"

#include <time.h>

enum { REPORT, TASK, HALT };

typedef struct worker {
  amsa_sweep *sweep;
  amsa_comm comm, leaders;
  amsa_stopping stopping; /* of the whole sweep */
  amsa_run *run;          /* of the point at hand */
  int next;               /* the task to deal out */
  int working;            /* on rank 0: the other leaders that have a task */
  bool halted, told;
} worker;

/* A report repeats its sender's halt, whose own message may be noticed later. */
typedef struct {
  amsa_sweep_point point;
  bool halted;
} report;

/* ---- The queue, on the leaders ---- */

/* The leader that has sent a message with the tag, or -1. */
static int sender(const worker *self, int tag) {
  int found = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, tag, self->leaders.mpi, &found, &status);
  return found ? status.MPI_SOURCE : -1;
}

/* A waiting rank must not take the processor from those at work. */
static void rest(void) { nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL); }

static int partners(const amsa_comm *leaders) { return leaders->rank ? 1 : leaders->size - 1; }

static void tell_partners(worker *self) {
  const amsa_comm *leaders = &self->leaders;
  for (int i = 0; !self->told && i < partners(leaders); i++) {
    MPI_Request request;
    MPI_Isend(NULL, 0, MPI_BYTE, leaders->rank ? 0 : i + 1, HALT, leaders->mpi, &request);
    MPI_Request_free(&request);
  }
  self->told = true;
}

/* On rank 0. Takes a report, and returns the next task or -1. */
static int deal(worker *self, report *ended) {
  amsa_sweep *sweep = self->sweep;
  amsa_sweep_point *point = &ended->point;
  sweep->status[point->index] = point->status;
  if (point->error.code) amsa_sweep_fail(sweep, point->index, &point->error);
  amsa_run_pass_note(sweep->given, &point->error);
  if (sweep->request.report)
    sweep->request.report(sweep->request.context, &sweep->given->sweep, point);
  self->halted |= ended->halted;
  return self->halted || self->next == sweep->pending ? -1 : self->next++;
}

/* To be called often. Returns whether any leader has asked to halt. */
static bool poll_queue(worker *self, bool halt) {
  self->halted = self->halted || halt || sender(self, HALT) >= 0;
  if (self->halted) tell_partners(self);
  for (int rank = 0; self->working && (rank = sender(self, REPORT)) >= 0;) {
    report ended;
    MPI_Recv(&ended, sizeof ended, MPI_BYTE, rank, REPORT, self->leaders.mpi, MPI_STATUS_IGNORE);
    int task = deal(self, &ended);
    self->working -= task < 0;
    MPI_Send(&task, 1, MPI_INT, rank, TASK, self->leaders.mpi);
  }
  return self->halted;
}

static int next_task(worker *self, report *ended) {
  if (self->leaders.rank == 0) return deal(self, ended);
  MPI_Request requests[2];
  int task = -1;
  MPI_Irecv(&task, 1, MPI_INT, 0, TASK, self->leaders.mpi, &requests[0]);
  MPI_Isend(ended, sizeof *ended, MPI_BYTE, 0, REPORT, self->leaders.mpi, &requests[1]);
  for (int done = 0; MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE), !done;) rest();
  return task;
}

/* Rank 0 ends the others' wait once none is at work; they then answer. */
static void close_queue(worker *self) {
  while (self->leaders.rank ? sender(self, HALT) < 0 : self->working > 0) {
    poll_queue(self, amsa_stopping_poll(&self->stopping));
    rest();
  }
  tell_partners(self);
  for (int i = 0; i < partners(&self->leaders); i++)
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, HALT, self->leaders.mpi, MPI_STATUS_IGNORE);
}

/* ---- The work ---- */

/* A group's other ranks hear of a halt in their run's own reductions. A run asks between its claim
 * and its first save, so this also has its files sealed, by which --force knows them. */
static int should_stop(void *context) {
  worker *self = context;
  self->run->output.sealed = true;
  int request = amsa_stopping_poll(&self->stopping);
  bool halted = self->comm.rank == 0 && poll_queue(self, request);
  return !request && halted ? AMSA_STOP_SOON : request;
}

static void run_point(worker *self, amsa_sweep_point *point) {
  const amsa_sweep *sweep = self->sweep;
  const amsa_callbacks *user = &sweep->given->callbacks;
  amsa_grid_describe(&sweep->grid, point->index, point->name);
  amsa_run *run = NULL;
  int code = amsa_sweep_point_run(sweep, point->index, self->comm.mpi, &run, &point->error);
  if (!code) {
    self->run = run;
    amsa_run_on_stop(run, should_stop, self);
    if (sweep->world->rank == 0) amsa_run_on_progress(run, user->report, user->report_context);
    code = amsa_run_solve(run, AMSA_CONTINUE, &point->error);
  }
  point->error.code = code;
  point->status = code ? AMSA_POINT_FAILED : (int)run->status;
  if (!code) {
    const char *metric = run->settings.stop_metric;
    point->iteration = run->iteration;
    snprintf(point->metric, sizeof point->metric, "%s", metric ? metric : "");
    for (int64_t k = 0; k < amsa_run_trials(run); k++)
      point->value += amsa_run_metric(run, point->metric, k) / (double)amsa_run_trials(run);
  }
  amsa_run_destroy(run);
}

void amsa_sweep_work(amsa_sweep *sweep) {
  const amsa_comm *world = sweep->world;
  int group = 0;
  while (amsa_block_start(world->size, sweep->groups, group + 1) <= world->rank) group++;
  worker self = {
      .sweep = sweep, .next = sweep->groups, .working = world->rank ? 0 : sweep->groups - 1};
  amsa_comm_split(&self.comm, world, group);
  amsa_comm_split(&self.leaders, world, self.comm.rank != 0);
  amsa_stopping_open(&self.stopping, amsa_comm_alone(), &sweep->given->callbacks, sweep->began,
                     sweep->seconds, &(amsa_error){0});
  /* Each group runs its first point whatever the time, so that every launch makes progress. */
  for (int task = group; task >= 0;) {
    report ended = {.point = {.size = sizeof ended.point, .index = sweep->tasks[task]}};
    run_point(&self, &ended.point);
    bool halt = amsa_comm_any(&self.comm, amsa_stopping_poll(&self.stopping));
    if (self.comm.rank == 0) {
      ended.halted = poll_queue(&self, halt);
      task = next_task(&self, &ended);
    }
    MPI_Bcast(&task, 1, MPI_INT, 0, self.comm.mpi);
  }
  if (self.comm.rank == 0) close_queue(&self);
  amsa_comm_close(&self.leaders);
  amsa_comm_close(&self.comm);
}
