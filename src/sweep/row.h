/* What a sweep's table shows of one result file. All is local. */
#ifndef AMSA_SWEEP_ROW_H
#define AMSA_SWEEP_ROW_H

#include "base/arena.h"
#include "base/interval.h"

#include <stdbool.h>

enum { AMSA_MOST_AGGREGATES_IN_ROW = 64 };

typedef struct amsa_figure {
  const char *name;
  bool is_aggregate;
  amsa_moments trials; /* its mean is NaN if any trial lacks the figure */
} amsa_figure;

typedef struct amsa_sweep_row {
  double iteration, seconds;
  int count;
  amsa_figure *figures; /* the metrics, then the aggregates */
  const char *reason;
} amsa_sweep_row;

/* The row lives in the arena. Aggregates that are too many are left out, with a note. */
int amsa_sweep_row_read(const char *path, amsa_arena *arena, amsa_sweep_row *row,
                        amsa_error *error);

#endif
