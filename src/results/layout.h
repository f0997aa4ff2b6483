/* What writing and reading a result share: which datasets a trial has, which runs of their elements
 * a rank holds, and the digest of the whole. */
#ifndef AMSA_RESULTS_LAYOUT_H
#define AMSA_RESULTS_LAYOUT_H

#include "results/result.h"

enum { AMSA_STATUS_SIZE = 12 };

typedef enum {
  AMSA_IN_SOLUTION,
  AMSA_IN_METRICS,
  AMSA_IN_TRIALS,
  AMSA_IN_HISTORY,
  AMSA_IN_STATE,
  AMSA_GROUPS
} amsa_result_group;

extern const char *const amsa_group_names[AMSA_GROUPS];

/* How many of them the content has. */
static inline amsa_result_group amsa_layout_groups(const amsa_result_content *content) {
  if (!content->timeline) return AMSA_IN_HISTORY;
  return content->memory ? AMSA_IN_STATE : AMSA_GROUPS;
}

/* A dataset with a trial axis. All trials of a run have the same ones, in the same order. */
typedef struct amsa_item {
  amsa_result_group group;
  int position;   /* in its group's list */
  int64_t offset; /* of a column in a row of the history */
  amsa_element element;
  amsa_result_array array;
} amsa_item;

typedef struct amsa_layout {
  int count;
  amsa_item *item;
  int64_t trials, points;
  size_t slab; /* the most bytes that are moved at once; it holds any array's inner axes */
} amsa_layout;

/* Collective, with failures agreed; before a save. Gives the lists in the trials' state their rows,
 * and each the same length in all trials. */
int amsa_layout_measure_lists(const amsa_comm *world, const amsa_result_content *content,
                              amsa_error *error);

/* Local. The layout of a rank that holds no trial has no items. */
int amsa_layout_open(amsa_layout *layout, const amsa_result_content *content, int64_t trials,
                     int64_t points, amsa_arena *arena, amsa_error *error);

hid_t amsa_element_type(amsa_element element);

/* Consecutive elements of a dataset that one trial holds on this rank. */
typedef struct amsa_piece {
  int item;
  int64_t first, count; /* in the dataset, in row-major order */
  size_t size;          /* of an element */
  const amsa_array *array;
  int64_t outer, row, rows; /* in the array */
  double *history;          /* their place in the history; NULL at a point that the trial lacks */
  bool is_history;
} amsa_piece;

/* Visits this rank's pieces of an item, trial by trial. With `once`, a replicated array is visited
 * by its communicator's first rank alone. */
void amsa_layout_walk(const amsa_layout *layout, int item, const amsa_result_content *content,
                      bool once, void (*visit)(void *context, const amsa_piece *piece),
                      void *context);

/* Each dataset has the digest of its values as an attribute. The root's digest is that of the
 * header and the sum of this over all those datasets. */
uint64_t amsa_digest_dataset(const char *path, const amsa_h5_dataset *dataset, const char *values);
uint64_t amsa_digest_result(const amsa_result_header *header, uint64_t datasets);

#endif
