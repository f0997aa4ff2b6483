/* The computing of a simulated rank, for simulated_cluster.py, which puts node_pause and
 * node_resume around every MPI call and gives the arenas node_calloc and node_free.
 *
 * SimGrid runs all ranks on one core. Its own timing would therefore start each *stretch* of
 * computing between two MPI calls with another rank's data in the cache, and make every reduction
 * wait for the worst disturbance that the host gave any rank. Here a rank reads its memory back
 * before a stretch, untimed, as if it had a cache of its own. And since every round from one
 * MPI_Pcontrol(label) to MPI_Pcontrol(0) computes the same, a stretch takes the least CPU time that
 * it has taken on that rank in any round. Computing outside the rounds takes no time. */
#include <assert.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <time.h>

#undef clock_gettime /* SimGrid's gives the simulated time */

void smpi_execute_flops(double flops); /* SimGrid's */
void *node_calloc(size_t count, size_t size);
void node_free(void *memory), node_pause(void), node_resume(void), node_control(int label);

enum { MOST_RANKS = 1 << 14, LABELS = 2, CACHE_LINE = 64 };
static const double speed = 1e9;  /* flops, as in the platform */
static const double brief = 1e-5; /* a shorter stretch is not worth a warm cache */

typedef struct allocation {
  struct allocation *next, **link;
  size_t bytes;
  max_align_t memory[];
} allocation;

/* The stretches of the rounds with one label. */
typedef struct {
  bool known; /* a round has ended */
  size_t stretches;
  double *least;
} timetable;

typedef struct {
  allocation *allocations;
  timetable timetables[LABELS], *round; /* NULL between rounds */
  size_t stretch;
  double since;
} node;

static node *this_node(void) {
  static node nodes[MOST_RANKS];
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  assert(rank < MOST_RANKS);
  return &nodes[rank];
}

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void *node_calloc(size_t count, size_t size) {
  allocation *new = calloc(1, count * size + sizeof(allocation));
  allocation **first = &this_node()->allocations;
  if (!new) return NULL;
  *new = (allocation){*first, first, count * size};
  if (*first) (*first)->link = &new->next;
  *first = new;
  return new->memory;
}

void node_free(void *memory) {
  allocation *old = (allocation *)((char *)memory - offsetof(allocation, memory));
  *old->link = old->next;
  if (old->next) old->next->link = old->link;
  free(old);
}

/* One pass does not displace all that other ranks left in the cache. */
static void warm_cache(const node *self) {
  for (int pass = 0; pass < 3; pass++)
    for (const allocation *block = self->allocations; block; block = block->next)
      for (size_t at = 0; at < block->bytes; at += CACHE_LINE)
        (void)((const volatile char *)block->memory)[at];
}

void node_resume(void) {
  node *self = this_node();
  timetable *round = self->round;
  if (!round) return;
  assert((!round->known || self->stretch < round->stretches) && "the rounds differ");
  if (round->known && round->least[self->stretch] > brief) warm_cache(self);
  self->since = cpu_seconds();
}

void node_pause(void) {
  node *self = this_node();
  timetable *round = self->round;
  if (!round) return;
  double seconds = cpu_seconds() - self->since;
  if (!round->known) round->least = realloc(round->least, ++round->stretches * sizeof seconds);
  assert(round->least);
  double *least = &round->least[self->stretch++];
  if (!round->known || seconds < *least) *least = seconds;
  smpi_execute_flops(*least * speed);
}

void node_control(int label) {
  node *self = this_node();
  if (self->round) {
    assert(self->stretch == self->round->stretches && "the rounds differ");
    self->round->known = true;
  }
  self->round = label ? &self->timetables[label - 1] : NULL;
  self->stretch = 0;
}
