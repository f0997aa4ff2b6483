/* How states are laid out in memory and over ranks.
 *
 * A *tile* is AMSA_LANES consecutive states of one population; the tiles of all populations for
 * those states are adjacent, and one rank owns them. A *node* is a lane of a tile. A *vector* has
 * an entry for each local node; a *table* has `width` of them, as [tile][column][lane], so that
 * loops over lanes vectorise. Lanes past the last state are *padding*: they carry no mass, and
 * every vector that is summed must be zero there.
 *
 * Sums run in a fixed order within a tile and through amsa_sum across tiles, which makes them
 * independent of the number of ranks. On a communicator of one, a space is a whole replica. */
#ifndef AMSA_PARALLEL_SPACE_H
#define AMSA_PARALLEL_SPACE_H

#include "base/lanes.h"
#include "parallel/comm.h"

enum { AMSA_MAX_POPULATIONS = 64 };

typedef struct amsa_space {
  const amsa_comm *comm;
  int64_t states;
  int populations;
  int64_t first_state, local_states;
  int64_t first_tile, tiles, all_tiles;
  int64_t nodes; /* tiles * AMSA_LANES */
} amsa_space;

/* The block of one rank of the communicator. */
amsa_space amsa_space_of_rank(const amsa_comm *comm, int rank, int64_t states, int populations);

/* The most nodes that one of `ranks` ranks holds, for estimates of memory. */
double amsa_space_largest_block(int64_t states, int populations, int ranks);

/* Where a rank's block begins; for the communicator's size, where the last one ends. */
int64_t amsa_space_first_tile(const amsa_space *space, int rank);

/* The rank that owns a global node. */
int amsa_space_owner(const amsa_space *space, int64_t node);

/* The global node of a state; the local one is first_tile * AMSA_LANES less. */
static inline int64_t amsa_space_node(const amsa_space *space, int64_t state, int population) {
  uint64_t s = (uint64_t)state;
  return (int64_t)((s / AMSA_LANES * space->populations + population) * AMSA_LANES +
                   s % AMSA_LANES);
}

/* Of a local tile: its population, its first state, and how many of its lanes are states. */
static inline int amsa_tile_population(const amsa_space *space, int64_t tile) {
  return space->populations == 1 ? 0 : (int)(tile % space->populations);
}
static inline int64_t amsa_tile_state(const amsa_space *space, int64_t tile) {
  return space->first_state +
         (space->populations == 1 ? tile : tile / space->populations) * AMSA_LANES;
}
static inline int amsa_tile_lanes(const amsa_space *space, int64_t tile) {
  int64_t left = space->states - amsa_tile_state(space, tile);
  return left < AMSA_LANES ? (int)left : AMSA_LANES;
}

/* Of a local node. In the padding, its state is `states` or more. */
static inline int64_t amsa_node_state(const amsa_space *space, int64_t node) {
  return amsa_tile_state(space, (int64_t)((uint64_t)node / AMSA_LANES)) +
         (int64_t)((uint64_t)node % AMSA_LANES);
}
static inline int amsa_node_population(const amsa_space *space, int64_t node) {
  return amsa_tile_population(space, node / AMSA_LANES);
}
static inline bool amsa_node_is_padding(const amsa_space *space, int64_t node) {
  return amsa_node_state(space, node) >= space->states;
}

/* Where a node's entry in column 0 of a table is; later columns follow at strides of AMSA_LANES. */
static inline int64_t amsa_table_at(int64_t node, int64_t width) {
  int64_t lane = (int64_t)((uint64_t)node % AMSA_LANES);
  return (node - lane) * width + lane;
}

void amsa_space_clear_padding(const amsa_space *space, int64_t width, double *table);

/* Adds x . y (or, if y is NULL, the sum of x) over `count` local entries, a whole number of tiles.
 * amsa_comm_sum finishes any number of these in one reduction. */
void amsa_sum_products(amsa_sum *sum, int64_t count, const double *x, const double *y);

/* Collective: the same, finished. */
double amsa_space_dot(const amsa_space *space, int64_t count, const double *x, const double *y);

/* The largest |x_i|, or infinity if one is NaN: on this rank, and (collective) on all. */
double amsa_largest(int64_t count, const double *x);
double amsa_space_largest(const amsa_space *space, int64_t count, const double *x);

/* Collective: totals[p] is the sum of a vector over population p. */
void amsa_space_totals(const amsa_space *space, const double *vector, double *totals);

/* Collective. Clips `layers` adjacent vectors at zero, and scales each population in them to 1. */
void amsa_space_normalise(const amsa_space *space, int64_t layers, double *vectors);

/* Local. The same, given what the clipped vectors sum to, as [layer][population]. */
void amsa_space_normalise_by(const amsa_space *space, int64_t layers, const double *totals,
                             double *vectors);

/* Collective. Shifts each population's entries to a mean of zero. */
void amsa_space_centre(const amsa_space *space, double *vector);

/* Collective: every rank receives all tiles, of `tile_bytes` each, into `whole`. `local` may be
 * this rank's part of `whole`. */
void amsa_space_gather(const amsa_space *space, size_t tile_bytes, const void *local, void *whole);

#endif
