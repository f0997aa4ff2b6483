/* Between the first leader and each other one, exactly one message of the tag HALT goes each way:
 * when the sender learns of a halt, or else at the end. So none is left unreceived. */
#include "sweep/queue.h"

#include <time.h>

enum { REPORT, TASK, HALT };

/* A report repeats its sender's halt, whose own message may be noticed later. */
typedef struct {
  amsa_point_report report;
  bool halted;
} report_message;

amsa_queue amsa_queue_open(const amsa_comm *leaders, int tasks, amsa_report_handler *handle,
                           void *context) {
  return (amsa_queue){.leaders = leaders,
                      .tasks = tasks,
                      .next = leaders->size,
                      .working = leaders->rank == 0 ? leaders->size - 1 : 0,
                      .handle = handle,
                      .context = context};
}

/* The rank that has sent a message with the tag, or -1. */
static int sender(const amsa_queue *queue, int tag) {
  int found = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, tag, queue->leaders->mpi, &found, &status);
  return found ? status.MPI_SOURCE : -1;
}

/* A waiting rank must not take the processor from those at work. */
static void rest(void) { nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL); }

static int partners(const amsa_comm *leaders) { return leaders->rank ? 1 : leaders->size - 1; }

static void tell_partners(amsa_queue *queue) {
  const amsa_comm *leaders = queue->leaders;
  for (int i = 0; !queue->told && i < partners(leaders); i++) {
    MPI_Request request;
    MPI_Isend(NULL, 0, MPI_BYTE, leaders->rank ? 0 : i + 1, HALT, leaders->mpi, &request);
    MPI_Request_free(&request);
  }
  queue->told = true;
}

static int deal(amsa_queue *queue, const amsa_point_report *report) {
  queue->handle(queue->context, report);
  return queue->halted || queue->next == queue->tasks ? -1 : queue->next++;
}

static void answer(amsa_queue *queue, int rank) {
  MPI_Comm comm = queue->leaders->mpi;
  report_message message;
  MPI_Recv(&message, sizeof message, MPI_BYTE, rank, REPORT, comm, MPI_STATUS_IGNORE);
  queue->halted |= message.halted;
  int task = deal(queue, &message.report);
  queue->working -= task < 0;
  MPI_Send(&task, 1, MPI_INT, rank, TASK, comm);
}

bool amsa_queue_poll(amsa_queue *queue, bool halt) {
  queue->halted = queue->halted || halt || sender(queue, HALT) >= 0;
  if (queue->halted) tell_partners(queue);
  for (int rank = 0; queue->working && (rank = sender(queue, REPORT)) >= 0;) answer(queue, rank);
  return queue->halted;
}

int amsa_queue_next(amsa_queue *queue, const amsa_point_report *report) {
  if (queue->leaders->rank == 0) return deal(queue, report);
  MPI_Comm comm = queue->leaders->mpi;
  MPI_Request requests[2];
  report_message message = {*report, queue->halted};
  int task = -1;
  MPI_Irecv(&task, 1, MPI_INT, 0, TASK, comm, &requests[0]);
  MPI_Isend(&message, sizeof message, MPI_BYTE, 0, REPORT, comm, &requests[1]);
  for (int done = 0; MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE), !done;) rest();
  return task;
}

/* The first leader ends the others' wait once none is at work; they then answer. */
void amsa_queue_close(amsa_queue *queue, bool (*halts)(void *context)) {
  const amsa_comm *leaders = queue->leaders;
  while (leaders->rank ? sender(queue, HALT) < 0 : queue->working > 0) {
    amsa_queue_poll(queue, halts(queue->context));
    rest();
  }
  tell_partners(queue);
  for (int i = 0; i < partners(leaders); i++)
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, HALT, leaders->mpi, MPI_STATUS_IGNORE);
}
