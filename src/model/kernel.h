/* How a model stores its transitions.
 *
 * A successor is named by its *slot* in an extended vector: the nodes of lower ranks that this rank
 * reaches, its own, then those of higher ranks, with AMSA_LANES spare entries at both ends.
 *
 * A tile is *banded* if its lanes mostly move by the same offsets. It is then a few terms, each a
 * vector of weights for one action and one offset, and tiles with equal terms share one pattern: a
 * grid of any size has a few hundred. Other tiles are sparse rows. The choice looks at the tile
 * alone, so it is the same on any number of ranks. */
#ifndef AMSA_MODEL_KERNEL_H
#define AMSA_MODEL_KERNEL_H

#include "model/model.h"
#include "parallel/halo.h"

#include <stdlib.h>

typedef struct amsa_term {
  int32_t action, offset;
  int32_t diagonal; /* the position of the offset among the pattern's, in increasing order */
} amsa_term;

typedef struct amsa_pattern {
  int32_t terms, diagonals;
  bool even;               /* each term has one weight in all lanes, as inside a grid */
  amsa_term *term;         /* in order of action */
  int32_t *action_start;   /* [actions + 1], into `term` */
  int32_t *by_diagonal;    /* the terms' numbers, in order of diagonal */
  int32_t *diagonal_start; /* [diagonals + 1], into `by_diagonal` */
  double *weight;          /* [term][lane] */
} amsa_pattern;

typedef struct amsa_tile {
  const amsa_pattern *pattern; /* NULL for sparse rows */
  int32_t *start; /* sparse: [action * AMSA_LANES + lane] and an end, into the entries */
  int32_t *slot;  /* banded: lane 0's, by diagonal. Sparse: by entry */
  double *weight;
  int32_t *state; /* by entry, where rows are asked for again or simulated */
} amsa_tile;

/* What a tile adds to a push is a list of *contributions*: by diagonal and lane, or by entry. */
typedef struct amsa_export {
  int32_t tile, contribution;
  uint64_t position : 56; /* in the list that goes to other ranks */
  uint64_t count : 8;     /* of adjacent contributions, at most AMSA_LANES */
} amsa_export;

typedef struct amsa_kernel {
  amsa_tile *tile;

  int64_t slots, own;           /* the length of an extended vector, and the slot of local node 0 */
  int64_t ghosts, ghosts_below; /* how many `ghost` has, and how many of them come before that */
  int32_t *ghost;               /* global nodes */
  amsa_halo reads, writes;
  int64_t exports, outgoing_count;
  amsa_export *export; /* in order of tile */

  amsa_crowd crowd;
  amsa_draws draws; /* a count of 0 for the expectation */

  double *shelf[2], *arrivals; /* extended vectors */
  double *outgoing, *flow, *contributions, *drawn;
  uint64_t *words;
} amsa_kernel;

/* Collective, with failures agreed. Turns the tiles' global nodes into slots. */
int amsa_ghosts_open(amsa_model *model, amsa_error *error);

/* A tile's weights as the shares of kernel->draws, in kernel->drawn. */
const double *amsa_tile_draw(amsa_model *model, int64_t tile);

static inline int64_t amsa_tile_slots(const amsa_model *model, const amsa_tile *tile) {
  return tile->pattern ? tile->pattern->diagonals : tile->start[model->actions * AMSA_LANES];
}

static inline int64_t amsa_tile_weights(const amsa_model *model, const amsa_tile *tile) {
  return tile->pattern ? (int64_t)tile->pattern->terms * AMSA_LANES : amsa_tile_slots(model, tile);
}

/* Whether sparse rows read a vector so far and wide that it pays to ask for its entries a tile
 * ahead. Three of their slots tell. */
static inline bool amsa_slots_are_scattered(const int32_t *slot, int64_t count) {
  enum { CACHED = 1 << 17 };
  return count > 0 &&
         (abs(slot[count / 2] - slot[0]) > CACHED || abs(slot[count - 1] - slot[0]) > CACHED ||
          abs(slot[count - 1] - slot[count / 2]) > CACHED);
}

/* The sum of a sparse row, over [i, end). Two chains of additions halve the wait for each. Unless
 * `ahead` is NULL, the entries at those slots are asked for meanwhile. */
#define AMSA_DEFINE_ROW_SUM(name, weight_type)                                                    \
  AMSA_INLINE double name(int64_t i, int64_t end, const weight_type *weight, const int32_t *slot, \
                          const int32_t *ahead, const double *shared) {                           \
    double first = 0, second = 0;                                                                 \
    for (; i + 1 < end; i += 2) {                                                                 \
      if (ahead) __builtin_prefetch(shared + ahead[i], 0, 2);                                     \
      if (ahead) __builtin_prefetch(shared + ahead[i + 1], 0, 2);                                 \
      first += weight[i] * shared[slot[i]];                                                       \
      second += weight[i + 1] * shared[slot[i + 1]];                                              \
    }                                                                                             \
    if (ahead && i < end) __builtin_prefetch(shared + ahead[i], 0, 2);                            \
    return (i < end ? first + weight[i] * shared[slot[i]] : first) + second;                      \
  }

#endif
