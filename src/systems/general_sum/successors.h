/* A block's transitions, state by state. Each state lists once the successors of all its profiles,
 * so that its part of Newton's matrix is a small dense table. */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_SUCCESSORS_H
#define AMSA_SYSTEMS_GENERAL_SUM_SUCCESSORS_H

#include "model/model.h"

typedef struct amsa_state_lists {
  amsa_model *model;
  int64_t *first; /* [state] and an end, into `slot` */
  int32_t *slot;  /* as in amsa_model_visit */
  /* [state * profiles + profile] and an end, into the next two. A row that is as long as its
   * state's list is in that list's order. */
  int64_t *start;
  int32_t *place; /* in the state's list */
  double *probability;
  int64_t slots;   /* one more than the largest */
  int64_t longest; /* of this rank's lists */
  double listed;   /* in all ranks' lists */

  double *shared; /* [player][slot] */
  double *ahead;  /* [player][place], for one state */
} amsa_state_lists;

/* Collective, with failures agreed. */
int amsa_state_lists_open(amsa_state_lists *self, amsa_model *model, amsa_arena *arena,
                          amsa_error *error);

/* Collective. Takes a vector of the space for each player. */
void amsa_state_lists_share(amsa_state_lists *self, const double *vectors);

/* Local. Fills `ahead` with those vectors at a state's successors, and returns how many they are.
 */
int64_t amsa_state_lists_look_ahead(amsa_state_lists *self, int64_t state);

/* Local. mean[profile][player]: those vectors' expectations after a state, times `discount`. */
void amsa_state_lists_expect(amsa_state_lists *self, int64_t state, const double *discount,
                             double *mean);

/* x . y, with the same bits in any instruction set. */
AMSA_INLINE double amsa_long_dot(int64_t count, const double *x, const double *y) {
  amsa_quad sum = {0};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) sum += *amsa_read_quads(x + i) * *amsa_read_quads(y + i);
  double total = (sum[0] + sum[2]) + (sum[1] + sum[3]);
  for (; i < count; i++) total += x[i] * y[i];
  return total;
}

#endif
