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
  int32_t length; /* of each sparse row, or 0 if they differ */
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

/* mean = the sums of a sparse tile's rows, with these weights, over an extended vector. */
void amsa_back_up_rows(const amsa_model *model, int64_t tile, const double *weight,
                       const double *shared, double *mean);

static inline int64_t amsa_tile_slots(const amsa_model *model, const amsa_tile *tile) {
  return tile->pattern ? tile->pattern->diagonals : tile->start[model->actions * AMSA_LANES];
}

static inline int64_t amsa_tile_weights(const amsa_model *model, const amsa_tile *tile) {
  return tile->pattern ? (int64_t)tile->pattern->terms * AMSA_LANES : amsa_tile_slots(model, tile);
}

#endif
