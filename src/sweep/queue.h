/* Dealing out a sweep's points as the communicators come free. Only the communicators' leaders take
 * part.
 *
 * The first leader keeps the queue beside its own work, and answers whenever it polls. One-sided
 * MPI would need that too on networks without remote memory access, and some of those lack it. */
#ifndef AMSA_SWEEP_QUEUE_H
#define AMSA_SWEEP_QUEUE_H

#include "parallel/comm.h"

#include <amsa/amsa.h>

/* How a point ended. */
typedef struct amsa_point_report {
  int point;
  int status; /* an amsa_status, or AMSA_POINT_FAILED */
  int64_t iteration;
  char metric[64]; /* stop.metric, or "" */
  double value;    /* its mean over the trials */
  amsa_error error;
} amsa_point_report;

typedef void amsa_report_handler(void *context, const amsa_point_report *report);

/* Of the tasks 0 .. tasks - 1, each leader begins with that of its rank. */
typedef struct amsa_queue {
  const amsa_comm *leaders;
  int tasks, next;
  int working; /* the other leaders that have a task */
  bool halted, told;
  amsa_report_handler *handle; /* called on the first leader */
  void *context;
} amsa_queue;

amsa_queue amsa_queue_open(const amsa_comm *leaders, int tasks, amsa_report_handler *handle,
                           void *context);

/* To be called often. Returns whether any leader has asked to halt. */
bool amsa_queue_poll(amsa_queue *queue, bool halt);

/* Hands in a task's report, and returns the next task or -1. */
int amsa_queue_next(amsa_queue *queue, const amsa_point_report *report);

/* After the last task. Returns when all leaders have had theirs; until then it polls with `halts`.
 */
void amsa_queue_close(amsa_queue *queue, bool (*halts)(void *context));

#endif
