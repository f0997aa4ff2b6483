/* A fixed exchange between the rank that names some nodes and the ranks that own them. */
#ifndef AMSA_PARALLEL_HALO_H
#define AMSA_PARALLEL_HALO_H

#include "base/arena.h"
#include "parallel/space.h"

typedef struct amsa_peer {
  int rank, count;
  int64_t start;
} amsa_peer;

typedef struct amsa_peers {
  int count;
  amsa_peer *peer; /* in rank order */
} amsa_peers;

/* Adjacent local nodes. On a grid they are long, and move at the speed of memcpy. */
typedef struct amsa_stretch {
  int32_t node, count;
} amsa_stretch;

typedef struct amsa_halo {
  const amsa_comm *comm;
  amsa_peers owners;            /* runs of this rank's list */
  amsa_peers askers;            /* runs of `buffer`, by the rank that named them */
  int64_t served, served_below; /* entries of all askers, and of those of lower rank */
  amsa_stretch *stretch;        /* the nodes of those entries */
  int64_t stretches, stretches_below;
  double *buffer;
  MPI_Request *requests;
  int pending;
} amsa_halo;

/* Collective. `nodes` are global nodes of other ranks, grouped by owner in rank order. */
int amsa_halo_open(amsa_halo *halo, const amsa_space *space, int64_t count, const int32_t *nodes,
                   amsa_arena *arena, amsa_error *error);

/* Collective. Fetches the listed entries of a vector: list entry i goes to below[i] if its owner
 * has a lower rank, and to above[i] otherwise. */
void amsa_halo_fetch(amsa_halo *halo, const double *vector, double *below, double *above);

/* Collective. Sends a value for each list entry to its owner's `buffer`. */
void amsa_halo_deliver(amsa_halo *halo, const double *values);

/* The same two without the wait, which must follow before the halo or their arrays are used again.
 * All ranks begin their halos' exchanges in the same order. */
void amsa_halo_begin_fetch(amsa_halo *halo, const double *vector, double *below, double *above);
void amsa_halo_begin_delivery(amsa_halo *halo, const double *values);
void amsa_halo_wait(amsa_halo *halo);

/* Adds what the lower ranks delivered, or the higher ones, to a vector, in their lists' order. */
void amsa_halo_add(const amsa_halo *halo, bool lower, double *vector);

#endif
