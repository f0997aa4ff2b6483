/* Weighted sums of counted moves, from which a game's transitions are estimated (estimate.h).
 *
 * A *row* here is (global node * actions + action) * layers + time. Transitions that see nothing
 * have one layer, which pools all times. Of the crowd they see some *features* x: the aggregates,
 * and the densities in the row's own state. For each successor of a row the tallies hold the sums
 * of 1 and of x over its moves; and for each feature k, under the successor AMSA_MOMENT + k, those
 * of x_k and x_k x over all the row's moves. */
#ifndef AMSA_EMPIRICAL_TALLIES_H
#define AMSA_EMPIRICAL_TALLIES_H

#include "empirical/counter.h"
#include "model/flow.h"

enum { AMSA_MOST_FEATURES = 32, AMSA_MOST_DRAWS = 2 * AMSA_MOST_FEATURES + 1 };
#define AMSA_MOMENT 4e9 /* above every node */

enum { AMSA_TALLY_ROW, AMSA_TALLY_NEXT, AMSA_TALLY_SUMS }; /* the columns of an entry */

/* A zeroed one with its `features` set is empty. */
typedef struct amsa_tallies {
  int features;
  int64_t length;
  double *entry; /* [length][amsa_tallies_width], in order of row and successor */
  amsa_arena arena;
} amsa_tallies;

/* The counts that were drawn in one crowd. */
typedef struct amsa_draw {
  amsa_counts counts;
  amsa_flow crowd;
} amsa_draw;

static inline int64_t amsa_tallies_width(const amsa_tallies *self) {
  return AMSA_TALLY_SUMS + 1 + self->features;
}

static inline int64_t amsa_tally_layers(const amsa_game_info *info) {
  return info->horizon && info->transition_sees ? info->horizon : 1;
}

static inline double amsa_tally_rows(const amsa_game_info *info) {
  return amsa_game_rows(info) * (double)amsa_tally_layers(info);
}

static inline bool amsa_transitions_see_crowd(const amsa_game_info *info) {
  return info->transition_sees & (AMSA_SEES_DENSITY | AMSA_SEES_AGGREGATES);
}

/* 0 also if there are more than AMSA_MOST_FEATURES. Their effect is then not estimated. */
int amsa_count_features(const amsa_game_info *info);

/* How many of those are aggregates. They come first. */
int amsa_aggregate_features(const amsa_game_info *info);

void amsa_read_features(const amsa_game_info *info, const amsa_field *field, double *x);

/* Whether rows can be numbered; if not, a refusal that names `key`. */
int amsa_tallies_check(const amsa_game_info *info, const char *key, amsa_error *error);

/* About the bytes of a game's tallies and of the estimate made from them, over all ranks. */
double amsa_tallies_bytes(const amsa_game_instance *game);

/* The rest is local. */

/* sum = kept * old + the counts of up to AMSA_MOST_DRAWS draws. `sum` may be `old`; what it held is
 * released. */
int amsa_tallies_add(amsa_tallies *sum, double kept, const amsa_tallies *old,
                     const amsa_model *model, int draws, const amsa_draw *draw, amsa_error *error);

/* Appends entries that come after all that it has. */
int amsa_tallies_append(amsa_tallies *self, int64_t length, const double *entry, amsa_error *error);

/* Releases its memory, and leaves it empty. */
void amsa_tallies_clear(amsa_tallies *self);

#endif
