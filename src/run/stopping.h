/* The reasons to stop: the user's callback, stop.seconds and the end of a Slurm job.
 *
 * The ranks share their requests in the reduction that ends a round. A rank that is deep in a long
 * scoring would not hear of another's request, so word also spreads by message: once in a run each
 * rank tells those 1, 2, 4, ... places after it. It does so when it learns of a stop, or else at
 * the end, so that every rank knows how many messages it has to receive. */
#ifndef AMSA_RUN_STOPPING_H
#define AMSA_RUN_STOPPING_H

#include "parallel/comm.h"

#include <amsa/amsa.h>

/* The caller's. Each is optional. */
typedef struct amsa_callbacks {
  void (*report)(void *context, const amsa_progress *progress);
  void (*take_note)(void *context, const char *note);
  int (*should_stop)(void *context);
  void *report_context, *note_context, *stop_context;
} amsa_callbacks;

typedef enum { AMSA_NO_CAUSE, AMSA_ON_REQUEST, AMSA_TIME_LIMIT, AMSA_JOB_END } amsa_stop_cause;

typedef struct amsa_stopping {
  const amsa_callbacks *callbacks;
  const amsa_comm *world;
  bool several;         /* not all ranks are in one communicator; the caller sets it */
  double limit;         /* when stop.seconds is over, by amsa_clock */
  double job_end;       /* when Slurm's job is nearly over */
  double save_seconds;  /* how long the last save took */
  double round_seconds; /* and the last round's iterations */
  double busy_since;
  int request;           /* AMSA_GO_ON, AMSA_STOP_SOON or AMSA_STOP_NOW; it only grows */
  amsa_stop_cause cause; /* of the request, if it is this rank's own */
  int told;              /* how many messages this rank has sent */
  MPI_Request messages[32];
} amsa_stopping;

/* How long a scoring may go on although the run is to stop. */
#define AMSA_GRACE_SECONDS 1.0

/* Seconds on a clock that never goes back. */
double amsa_clock(void);

/* Local. The time runs out `seconds` after `since`, or for NaN never. May leave a note. */
void amsa_stopping_open(amsa_stopping *stopping, const amsa_comm *world,
                        const amsa_callbacks *callbacks, double since, double seconds,
                        amsa_error *error);
/* Collective. Receives the messages that were sent. */
void amsa_stopping_close(amsa_stopping *stopping);

/* Local. Brings this rank's request up to date, and returns it. */
int amsa_stopping_poll(amsa_stopping *stopping);

/* A cause as the reason of a run. */
const char *amsa_stop_reason(amsa_stop_cause cause);

/* Local. For a set-up that began at `busy_since`: whether to give it up. */
bool amsa_stopping_abandons(void *stopping);

/* Local. For amsa_budget.should_stop, in a scoring or an iteration that began at `busy_since`. */
bool amsa_stopping_interrupts(void *stopping);

/* Local. When the time runs out, by amsa_clock; infinity if it never does. */
double amsa_stopping_deadline(const amsa_stopping *stopping);

/* Collective. As amsa_comm_max over the world, but a rank that has to wait long sleeps. */
void amsa_stopping_max(amsa_stopping *stopping, int count, double *values);

#endif
