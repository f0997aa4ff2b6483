#include "run/stopping.h"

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

void amsa_stopping_open(amsa_stopping *stopping, const amsa_comm *world,
                        const amsa_callbacks *callbacks, double since, double seconds,
                        amsa_error *error) {
  *stopping = (amsa_stopping){.callbacks = callbacks,
                              .world = world,
                              .busy_since = since,
                              .limit = isnan(seconds) ? INFINITY : since + seconds,
                              .job_end = slurm_deadline(error)};
}

double amsa_stopping_deadline(const amsa_stopping *stopping) {
  return fmin(stopping->limit,
              stopping->job_end - stopping->round_seconds - 2 * stopping->save_seconds);
}

int amsa_stopping_poll(amsa_stopping *stopping) {
  const amsa_callbacks *user = stopping->callbacks;
  int request = user->should_stop ? user->should_stop(user->stop_context) : AMSA_GO_ON;
  if (request != AMSA_GO_ON && request != AMSA_STOP_NOW) request = AMSA_STOP_SOON;
  amsa_stop_cause cause = request ? AMSA_ON_REQUEST : AMSA_NO_CAUSE;
  if (!request && amsa_clock() >= amsa_stopping_deadline(stopping)) {
    request = AMSA_STOP_SOON;
    cause = amsa_clock() >= stopping->limit ? AMSA_TIME_LIMIT : AMSA_JOB_END;
  }
  if (!stopping->cause) stopping->cause = cause;
  if (request > stopping->request) stopping->request = request;
  return stopping->request;
}

const char *amsa_stop_reason(amsa_stop_cause cause) {
  if (cause == AMSA_TIME_LIMIT) return "stop.seconds ran out";
  return cause == AMSA_JOB_END ? "the Slurm job is about to end, by SLURM_JOB_END_TIME"
                               : "a signal or the caller asked for a stop";
}

bool amsa_stopping_abandons(void *context) {
  amsa_stopping *stopping = context;
  return amsa_stopping_poll(stopping) && amsa_clock() - stopping->busy_since > AMSA_GRACE_SECONDS;
}

static void tell_others(amsa_stopping *stopping) {
  const amsa_comm *world = stopping->world;
  if (stopping->told) return;
  for (int64_t step = 1; step < world->size; step *= 2)
    MPI_Isend(NULL, 0, MPI_BYTE, (int)((world->rank + step) % world->size), STOP_TAG, world->mpi,
              &stopping->messages[stopping->told++]);
}

/* Whether this rank knows of a stop; if so it passes the word on. */
static bool spread_word(amsa_stopping *stopping) {
  int heard = 0;
  if (!amsa_stopping_poll(stopping) && stopping->world->size > 1)
    MPI_Iprobe(MPI_ANY_SOURCE, STOP_TAG, stopping->world->mpi, &heard, MPI_STATUS_IGNORE);
  if (heard) stopping->request = AMSA_STOP_SOON;
  if (stopping->request) tell_others(stopping);
  return stopping->request != AMSA_GO_ON;
}

bool amsa_stopping_interrupts(void *context) {
  amsa_stopping *stopping = context;
  bool urgent = amsa_stopping_poll(stopping) == AMSA_STOP_NOW;
  return (urgent || amsa_clock() - stopping->busy_since > AMSA_GRACE_SECONDS) &&
         spread_word(stopping);
}

void amsa_stopping_max(amsa_stopping *stopping, int count, double *values) {
  if (!stopping->several) {
    amsa_comm_max(stopping->world, count, values);
    return;
  }
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, stopping->world->mpi, &request);
  double since = amsa_clock();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) {
    double waited = amsa_clock() - since;
    if (waited > AMSA_GRACE_SECONDS) spread_word(stopping);
    if (waited > 0.002) nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
  }
}

void amsa_stopping_close(amsa_stopping *stopping) {
  tell_others(stopping);
  for (int i = 0; i < stopping->told; i++)
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, STOP_TAG, stopping->world->mpi, MPI_STATUS_IGNORE);
  MPI_Waitall(stopping->told, stopping->messages, MPI_STATUSES_IGNORE);
}
