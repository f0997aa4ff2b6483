#include "run/watch.h"

#include <amsa/amsa.h>

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { STOP_TAG = 7501 };

static double read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double amsa_clock(void) { return read_clock(CLOCK_MONOTONIC); }

/* A quarter of the time that is left, or at most a minute, is kept for saving. Slurm sets the
 * variable once, so an end that has passed was put off, or is that of another job. */
static double slurm_deadline(amsa_error *error) {
  const char *text = getenv("SLURM_JOB_END_TIME");
  double end = text ? strtod(text, NULL) : 0;
  if (!(end > 0)) return INFINITY;
  double left = end - read_clock(CLOCK_REALTIME);
  if (left > -AMSA_GRACE_SECONDS) return amsa_clock() + left - fmin(left / 4, 60);
  amsa_note(error, "SLURM_JOB_END_TIME passed %.0f s ago, so it is ignored", -left);
  return INFINITY;
}

void amsa_watch_open(amsa_watch *watch, const amsa_comm *world, double limit, amsa_error *error) {
  *watch = (amsa_watch){.should_stop = watch->should_stop,
                        .context = watch->context,
                        .world = world,
                        .limit = isnan(limit) ? INFINITY : limit,
                        .job_end = slurm_deadline(error)};
}

double amsa_watch_deadline(const amsa_watch *watch) {
  return fmin(watch->limit, watch->job_end - watch->round_seconds - 2 * watch->save_seconds);
}

int amsa_watch_poll(amsa_watch *watch) {
  int wish = watch->should_stop ? watch->should_stop(watch->context) : AMSA_GO_ON;
  if (wish != AMSA_GO_ON && wish != AMSA_STOP_NOW) wish = AMSA_STOP_SOON;
  amsa_stop_cause cause = wish ? AMSA_ON_REQUEST : AMSA_NO_CAUSE;
  if (!wish && amsa_clock() >= amsa_watch_deadline(watch)) {
    wish = AMSA_STOP_SOON;
    cause = amsa_clock() >= watch->limit ? AMSA_TIME_LIMIT : AMSA_JOB_END;
  }
  if (!watch->cause) watch->cause = cause;
  if (wish > watch->wish) watch->wish = wish;
  return watch->wish;
}

const char *amsa_stop_reason(amsa_stop_cause cause) {
  if (cause == AMSA_TIME_LIMIT) return "stop.seconds ran out";
  return cause == AMSA_JOB_END ? "the Slurm job is about to end, by SLURM_JOB_END_TIME"
                               : "a signal or the caller asked for a stop";
}

bool amsa_watch_abandons(void *context) {
  amsa_watch *watch = context;
  return amsa_watch_poll(watch) && amsa_clock() - watch->busy_since > AMSA_GRACE_SECONDS;
}

static void tell_others(amsa_watch *watch) {
  const amsa_comm *world = watch->world;
  if (watch->told) return;
  for (int64_t step = 1; step < world->size; step *= 2)
    MPI_Isend(NULL, 0, MPI_BYTE, (int)((world->rank + step) % world->size), STOP_TAG, world->mpi,
              &watch->messages[watch->told++]);
}

/* Whether this rank knows of a stop; if so it passes the word on. */
static bool spread_word(amsa_watch *watch) {
  int heard = 0;
  if (!amsa_watch_poll(watch) && watch->world->size > 1)
    MPI_Iprobe(MPI_ANY_SOURCE, STOP_TAG, watch->world->mpi, &heard, MPI_STATUS_IGNORE);
  if (heard) watch->wish = AMSA_STOP_SOON;
  if (watch->wish) tell_others(watch);
  return watch->wish != AMSA_GO_ON;
}

bool amsa_watch_interrupts(void *context) {
  amsa_watch *watch = context;
  bool urgent = amsa_watch_poll(watch) == AMSA_STOP_NOW;
  return (urgent || amsa_clock() - watch->busy_since > AMSA_GRACE_SECONDS) && spread_word(watch);
}

void amsa_watch_max(amsa_watch *watch, int count, double *values) {
  if (!watch->several) {
    amsa_comm_max(watch->world, count, values);
    return;
  }
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, watch->world->mpi, &request);
  double since = amsa_clock();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) {
    double waited = amsa_clock() - since;
    if (waited > AMSA_GRACE_SECONDS) spread_word(watch);
    if (waited > 0.002) nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
  }
}

void amsa_watch_close(amsa_watch *watch) {
  tell_others(watch);
  for (int i = 0; i < watch->told; i++)
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, STOP_TAG, watch->world->mpi, MPI_STATUS_IGNORE);
  MPI_Waitall(watch->told, watch->messages, MPI_STATUSES_IGNORE);
}
