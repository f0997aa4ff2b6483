/* A named array that the numerical core shows to the outside: state to save, or a solution.
 *
 * From outside it is a row-major array [outer][length][inner], whatever its layout in memory. Each
 * rank holds the entries [first, first + count) of the middle axis, or all ranks hold all. */
#ifndef AMSA_PARALLEL_ARRAY_H
#define AMSA_PARALLEL_ARRAY_H

#include "base/arena.h"
#include "parallel/space.h"

enum { AMSA_MAX_AXES = 5 };

typedef enum { AMSA_FLOAT64, AMSA_INT64, AMSA_UINT32, AMSA_BYTE } amsa_element;

struct amsa_array;

/* For a list of rows of doubles that grows as a trial goes on. In a result it is as long as the
 * longest trial's, and rows of zeros fill the others up. */
typedef struct amsa_list_calls {
  /* Collective, before a save. Sets `data` and `count` to this rank's rows. */
  int (*show)(void *context, struct amsa_array *array, amsa_error *error);
  /* Local, on resume. Each rank is offered every stored row, in order. */
  int (*take)(void *context, const double *row, amsa_error *error);
} amsa_list_calls;

typedef struct amsa_array {
  const char *name;
  amsa_element element;
  void *data;

  /* Axes named time, population, state, action, action1, action2 and aggregate are the game's. Axes
   * of one name have one length. A scalar has none. */
  int axes;
  const char *axis[AMSA_MAX_AXES];
  int64_t shape[AMSA_MAX_AXES];

  int64_t outer, length, inner;
  int64_t first, count;
  const amsa_comm *comm; /* the ranks that share it in rank order; of size 1 if it is replicated */
  const amsa_space *space;     /* set if the memory is in tiles */
  const amsa_list_calls *list; /* set if its length varies */
  void *context;               /* of those calls */
} amsa_array;

/* A replicated list, or a scalar if `axis` is NULL. */
amsa_array amsa_array_plain(const char *name, amsa_element element, void *data, const char *axis,
                            int64_t length);

/* A list of which this rank holds one block. */
amsa_array amsa_array_block(const char *name, amsa_element element, void *data, const char *axis,
                            int64_t length, const amsa_comm *comm);

/* Vectors of a space, one for each time: [(time,) (population,) state]. With times = 0 there is
 * one vector and no time axis. */
amsa_array amsa_array_tiled(const char *name, double *data, const amsa_space *space, int64_t times);

/* Appends an axis: a list of numbers becomes one of rows, and a vector a table. */
amsa_array amsa_array_widen(amsa_array array, const char *axis, int64_t length);

size_t amsa_element_size(amsa_element element);

/* The elements in this rank's memory, with a tile's padding. */
static inline int64_t amsa_array_local_size(const amsa_array *array) {
  const amsa_space *space = array->space;
  return array->outer * (space ? space->nodes / space->populations : array->count) * array->inner;
}

/* Copy [outer][first .. first + count)[all of inner], which this rank must hold, out and in. */
void amsa_array_get(const amsa_array *array, int64_t outer, int64_t first, int64_t count, void *to);
void amsa_array_put(const amsa_array *array, int64_t outer, int64_t first, int64_t count,
                    const void *from);

typedef struct amsa_arrays {
  int count;
  amsa_array *item;
} amsa_arrays;

/* A failure to allocate is left in the arena. */
void amsa_arrays_add(amsa_arrays *list, amsa_arena *arena, amsa_array array);
const amsa_array *amsa_arrays_find(const amsa_arrays *list, const char *name);

#endif
