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

/* A quarter of the time that is left, or at most a minute, is kept for saving. */
static double slurm_deadline(void) {
  const char *text = getenv("SLURM_JOB_END_TIME");
  double end = text ? strtod(text, NULL) : 0;
  if (!(end > 0)) return INFINITY;
  double left = end - read_clock(CLOCK_REALTIME);
  return amsa_clock() + left - fmin(left / 4, 60);
}

void amsa_watch_open(amsa_watch *watch, const amsa_team *world, int teams, bool several,
                     double limit) {
  *watch = (amsa_watch){.should_stop = watch->should_stop,
                        .context = watch->context,
                        .world = world,
                        .teams = teams,
                        .several = several,
                        .limit = isnan(limit) ? INFINITY : limit,
                        .job_end = slurm_deadline()};
}

double amsa_watch_deadline(const amsa_watch *watch) {
  return fmin(watch->limit, watch->job_end - 2 * watch->save_seconds);
}

int amsa_watch_poll(amsa_watch *watch) {
  int wish = watch->should_stop ? watch->should_stop(watch->context) : AMSA_GO_ON;
  if (wish != AMSA_GO_ON && wish != AMSA_STOP_NOW) wish = AMSA_STOP_SOON;
  if (!wish && amsa_clock() >= amsa_watch_deadline(watch)) wish = AMSA_STOP_SOON;
  if (wish > watch->wish) watch->wish = wish;
  return watch->wish;
}

static int leader(const amsa_watch *watch, int team) {
  return (int)amsa_block_start(watch->world->size, watch->teams, team);
}

static bool was_told(const amsa_watch *watch) {
  int told = 0;
  if (watch->several)
    MPI_Iprobe(MPI_ANY_SOURCE, STOP_TAG, watch->world->comm, &told, MPI_STATUS_IGNORE);
  return told;
}

static void tell_leaders(amsa_watch *watch) {
  if (watch->told || was_told(watch)) return;
  watch->told = calloc((size_t)watch->teams, sizeof(MPI_Request));
  for (int team = 0; watch->told && team < watch->teams; team++)
    MPI_Isend(NULL, 0, MPI_BYTE, leader(watch, team), STOP_TAG, watch->world->comm,
              &watch->told[team]);
}

bool amsa_watch_interrupts(void *context) {
  amsa_watch *watch = context;
  if (amsa_watch_poll(watch) == AMSA_STOP_NOW) return true;
  return amsa_clock() - watch->scoring_since > AMSA_GRACE_SECONDS &&
         (watch->wish || was_told(watch));
}

void amsa_watch_max(amsa_watch *watch, int count, double *values) {
  if (!watch->several) {
    amsa_team_max(watch->world, count, values);
    return;
  }
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, watch->world->comm, &request);
  double since = amsa_clock();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) {
    double waited = amsa_clock() - since;
    if (waited > AMSA_GRACE_SECONDS && amsa_watch_poll(watch)) tell_leaders(watch);
    if (waited > 0.002) nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
  }
}

void amsa_watch_close(amsa_watch *watch) {
  if (!watch->several) return;
  int senders = watch->told != NULL;
  MPI_Allreduce(MPI_IN_PLACE, &senders, 1, MPI_INT, MPI_SUM, watch->world->comm);
  for (int team = 0; team < watch->teams; team++)
    for (int i = 0; leader(watch, team) == watch->world->rank && i < senders; i++)
      MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, STOP_TAG, watch->world->comm, MPI_STATUS_IGNORE);
  if (watch->told) MPI_Waitall(watch->teams, watch->told, MPI_STATUSES_IGNORE);
  free(watch->told);
  watch->told = NULL;
}
