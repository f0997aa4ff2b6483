/* The iterations at which a run is scored: multiples of output.metrics_every, or if that is
 * AMSA_UNSET 0, 1, 2, 5, 10, 20, 50 and then ten a decade. */
#ifndef AMSA_SOLVER_HISTORY_POINTS_H
#define AMSA_SOLVER_HISTORY_POINTS_H

#include <amsa/base.h>

/* The first that is not before `iteration`. */
int64_t amsa_next_history_point(int64_t every, int64_t iteration);

/* How many lie in [first, last]. */
int64_t amsa_count_history_points(int64_t every, int64_t first, int64_t last);

#endif
