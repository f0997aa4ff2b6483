/* Integer counts of moves from a row to a successor. Only moves that were made take room, since a
 * simulator need not say where it may lead. Integers add to the same total in any order, so the
 * counts do not depend on the ranks. */
#ifndef AMSA_EMPIRICAL_COUNTER_H
#define AMSA_EMPIRICAL_COUNTER_H

#include "base/arena.h"
#include "parallel/comm.h"

typedef struct amsa_count {
  uint32_t row, next;
  int64_t count;
} amsa_count;

static inline uint64_t amsa_count_key(amsa_count move) {
  return (uint64_t)move.row << 32 | move.next;
}

/* In order of row and successor. */
typedef struct amsa_counts {
  amsa_count *entry;
  int64_t length;
} amsa_counts;

/* A hash table. A zeroed one is empty, and a failure to grow is left in its arena. */
typedef struct amsa_counter {
  amsa_count *slot;
  int64_t slots, used;
  amsa_arena arena;
} amsa_counter;

/* Counts moves from rows[i] to next[i], each times[i] times, or once if `times` is NULL. */
void amsa_counter_add(amsa_counter *self, int count, const uint32_t *rows, const uint32_t *next,
                      const int64_t *times);

/* Collective, with failures agreed. Gives every rank of `comm` the counts of all. They stay in the
 * counters too, though not each in its own. */
int amsa_counter_reduce(amsa_counter *self, const amsa_comm *comm, amsa_arena *arena,
                        amsa_counts *counts, amsa_error *error);

/* The first keeps its memory for the next counts, and the second releases it. */
void amsa_counter_empty(amsa_counter *self);
void amsa_counter_clear(amsa_counter *self);

/* Single moves in a large game would each miss the cache in a hash table. Agents come in order of
 * their rows, so each row's first few successors are counted here, in one line of the cache. */
typedef struct amsa_row_counter {
  uint32_t first, rows; /* the rows that it serves; none if it is zeroed */
  struct amsa_row_line *line;
} amsa_row_counter;

/* A failure is left in the arena. */
amsa_row_counter amsa_row_counter_open(int64_t first, int64_t rows, amsa_arena *arena);

/* As amsa_counter_add. What it has no room for goes to `rest`. */
void amsa_row_counter_add(amsa_row_counter *self, amsa_counter *rest, int count,
                          const uint32_t *rows, const uint32_t *next, const int64_t *times);

/* Moves all its counts there. */
void amsa_row_counter_flush(amsa_row_counter *self, amsa_counter *rest);

#endif
