/* Backup over sparse rows. It waits for the successors' values, so the fewer its instructions, the
 * more of those are on their way at once. That also keeps the processor from reading on by itself,
 * so the next tiles are asked for. */
#include "model/kernel.h"

#include <stdlib.h>

/* Whether rows read a vector so far and wide that it pays to ask for its entries a tile ahead.
 * Three of their slots tell. */
static bool are_scattered(const int32_t *slot, int64_t count) {
  enum { CACHED = 1 << 17 };
  return count > 0 &&
         (abs(slot[count / 2] - slot[0]) > CACHED || abs(slot[count - 1] - slot[0]) > CACHED ||
          abs(slot[count - 1] - slot[count / 2]) > CACHED);
}

typedef struct {
  const int32_t *start, *slot, *later_slot, *fetched_slot;
  const double *weight, *later_weight, *shared;
} rows_in_hand;

/* Two chains of additions halve the wait for each. With `ahead`, the entries that the next tile has
 * in these places are asked for meanwhile. */
AMSA_INLINE double sum_row(const rows_in_hand *rows, int64_t first, int64_t length, bool ahead) {
  const double *weight = rows->weight + first, *shared = rows->shared;
  const int32_t *slot = rows->slot + first, *later = rows->later_slot + first;
  __builtin_prefetch(rows->later_weight + first);
  __builtin_prefetch(rows->fetched_slot + first);
  double even = 0, odd = 0;
  int64_t i = 0;
  for (; i + 1 < length; i += 2) {
    if (ahead) __builtin_prefetch(shared + later[i], 0, 2);
    if (ahead) __builtin_prefetch(shared + later[i + 1], 0, 2);
    even += weight[i] * shared[slot[i]];
    odd += weight[i + 1] * shared[slot[i + 1]];
  }
  if (ahead && i < length) __builtin_prefetch(shared + later[i], 0, 2);
  return (i < length ? even + weight[i] * shared[slot[i]] : even) + odd;
}

/* A `length` other than 0 is that of all rows. `known` entries of the next tile are asked for. */
AMSA_INLINE void sum_rows(const rows_in_hand *rows, int64_t count, int64_t length, int64_t known,
                          double *restrict mean) {
  const int32_t *start = rows->start;
  int64_t row = 0;
  for (; known && row < count && start[row + 1] <= known; row++)
    mean[row] = sum_row(rows, start[row], length ? length : start[row + 1] - start[row], true);
  for (; row < count; row++)
    mean[row] = length ? sum_row(rows, row * length, length, false)
                       : sum_row(rows, start[row], start[row + 1] - start[row], false);
}

void amsa_back_up_rows(const amsa_model *model, int64_t t, const double *weight,
                       const double *shared, double *mean) {
  int64_t count = (int64_t)model->actions * AMSA_LANES, left = model->space.tiles - 1 - t;
  const amsa_tile *tile = &model->kernel->tile[t], *later = tile + (left > 0);
  int64_t known = later->pattern ? 0 : later->start[count];
  if (!are_scattered(later->slot, known)) known = 0;
  rows_in_hand rows = {.start = tile->start,
                       .slot = tile->slot,
                       .later_slot = later->slot,
                       .fetched_slot = later[known && left > 1].slot,
                       .weight = weight,
                       .later_weight = later->weight,
                       .shared = shared};
  /* A constant length unrolls the sum, in the same order. */
#define ROWS_OF(length)                          \
  case length:                                   \
    sum_rows(&rows, count, length, known, mean); \
    break
  switch (tile->length) {
    ROWS_OF(1);
    ROWS_OF(2);
    ROWS_OF(3);
    ROWS_OF(4);
    ROWS_OF(5);
    ROWS_OF(6);
    ROWS_OF(7);
    ROWS_OF(8);
  default:
    sum_rows(&rows, count, 0, known, mean);
  }
}
