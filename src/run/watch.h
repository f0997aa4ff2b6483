/* Watching for a reason to stop: the user's callback, stop.seconds and the end of a Slurm job.
 *
 * The ranks share their wishes in the reduction that ends a round. A rank that is deep in a long
 * scoring would not hear of another's wish, so word also spreads by message: once in a run each
 * rank tells those 1, 2, 4, ... places after it. It does so when it learns of a stop, or else at
 * the end, so that every rank knows how many messages it has to receive. */
#ifndef AMSA_RUN_WATCH_H
#define AMSA_RUN_WATCH_H

#include "parallel/comm.h"

typedef enum { AMSA_NO_CAUSE, AMSA_ON_REQUEST, AMSA_TIME_LIMIT, AMSA_JOB_END } amsa_stop_cause;

typedef struct amsa_watch {
  int (*should_stop)(void *context); /* optional */
  void *context;

  const amsa_comm *world;
  bool several;         /* not all ranks are in one communicator; the caller sets it */
  double limit;         /* when stop.seconds is over, by amsa_clock */
  double job_end;       /* when Slurm's job is nearly over */
  double save_seconds;  /* how long the last save took */
  double round_seconds; /* and the last round's iterations */
  double busy_since;
  int wish;              /* AMSA_GO_ON, AMSA_STOP_SOON or AMSA_STOP_NOW; it only grows */
  amsa_stop_cause cause; /* of the wish, if it is this rank's own */
  int told;              /* how many messages this rank has sent */
  MPI_Request messages[32];
} amsa_watch;

/* How long a scoring may go on although the run is to stop. */
#define AMSA_GRACE_SECONDS 1.0

/* Seconds on a clock that never goes back. */
double amsa_clock(void);

/* Local. Keeps the callback. `limit` may be NaN. May leave a note. */
void amsa_watch_open(amsa_watch *watch, const amsa_comm *world, double limit, amsa_error *error);
/* Collective. Receives the messages that were sent. */
void amsa_watch_close(amsa_watch *watch);

/* Local. Brings this rank's wish up to date, and returns it. */
int amsa_watch_poll(amsa_watch *watch);

/* A cause as the reason of a run. */
const char *amsa_stop_reason(amsa_stop_cause cause);

/* Local. For a set-up that began at `busy_since`: whether to give it up. */
bool amsa_watch_abandons(void *watch);

/* Local. For amsa_budget.should_stop, in a scoring or an iteration that began at `busy_since`. */
bool amsa_watch_interrupts(void *watch);

/* Local. When the time runs out, by amsa_clock; infinity if it never does. */
double amsa_watch_deadline(const amsa_watch *watch);

/* Collective. As amsa_comm_max over the world, but a rank that has to wait long sleeps. */
void amsa_watch_max(amsa_watch *watch, int count, double *values);

#endif
