#include "parallel/halo.h"

#include <limits.h>

enum { TAG = 1 };

/* Lists the ranks that have a count, each with its run of entries. Returns the sum of the counts.
 */
static int64_t list_peers(amsa_peers *peers, const int64_t *counts, int ranks, amsa_arena *arena) {
  int64_t total = 0;
  for (int rank = 0; rank < ranks; rank++) {
    if (!counts[rank]) continue;
    peers->peer = amsa_arena_grow(arena, peers->peer, peers->count + 1, sizeof *peers->peer);
    if (!peers->peer) return 0;
    peers->peer[peers->count++] = (amsa_peer){rank, (int)counts[rank], total};
    total += counts[rank];
  }
  return total;
}

/* Sends each of `receivers` its run of `from`, and receives the run of each of `senders`: into
 * `below` from a lower rank, and else into `above`. */
static void exchange(amsa_halo *halo, MPI_Datatype type, size_t size, amsa_peers receivers,
                     const void *from, amsa_peers senders, void *below, void *above) {
  const amsa_comm *comm = halo->comm;
  int pending = 0;
  for (int i = 0; i < senders.count; i++) {
    amsa_peer peer = senders.peer[i];
    char *to = peer.rank < comm->rank ? below : above;
    MPI_Irecv(to + peer.start * size, peer.count, type, peer.rank, TAG, comm->mpi,
              &halo->requests[pending++]);
  }
  for (int i = 0; i < receivers.count; i++) {
    amsa_peer peer = receivers.peer[i];
    MPI_Isend((const char *)from + peer.start * size, peer.count, type, peer.rank, TAG, comm->mpi,
              &halo->requests[pending++]);
  }
  if (pending) MPI_Waitall(pending, halo->requests, MPI_STATUSES_IGNORE);
}

/* Counts the stretches of a list of global nodes, and writes them if there is room. */
static void find_stretches(amsa_halo *halo, const int32_t *node, int64_t first_node) {
  halo->stretches = 0;
  for (int64_t i = 0, start = 0; i < halo->served; i++) {
    if (i + 1 < halo->served && i + 1 != halo->served_below && node[i + 1] == node[i] + 1) continue;
    if (halo->stretch)
      halo->stretch[halo->stretches] =
          (amsa_stretch){(int32_t)(node[start] - first_node), (int32_t)(i + 1 - start)};
    halo->stretches++;
    start = i + 1;
    if (start == halo->served_below) halo->stretches_below = halo->stretches;
  }
}

int amsa_halo_open(amsa_halo *halo, const amsa_space *space, int64_t count, const int32_t *nodes,
                   amsa_arena *arena, amsa_error *error) {
  const amsa_comm *comm = space->comm;
  *halo = (amsa_halo){.comm = comm};
  if (comm->size == 1) return AMSA_OK;
  int64_t asked_of[comm->size], asked_by[comm->size];
  memset(asked_of, 0, sizeof asked_of);
  int code = AMSA_OK;
  for (int64_t i = 0; i < count && !code; i++)
    if (++asked_of[amsa_space_owner(space, nodes[i])] > INT_MAX)
      code = amsa_fail(error, AMSA_BAD_INPUT,
                       "game: two ranks share over 2^31 transitions; use more ranks");
  AMSA_TRY(amsa_comm_agree(comm, code, error));
  MPI_Alltoall(asked_of, 1, MPI_INT64_T, asked_by, 1, MPI_INT64_T, comm->mpi);
  list_peers(&halo->owners, asked_of, comm->size, arena);
  halo->served = list_peers(&halo->askers, asked_by, comm->size, arena);
  for (int rank = 0; rank < comm->rank; rank++) halo->served_below += asked_by[rank];
  halo->requests = AMSA_NEW(arena, MPI_Request, halo->owners.count + halo->askers.count);
  halo->buffer = AMSA_NEW(arena, double, halo->served);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));

  int32_t *named = (int32_t *)halo->buffer;
  exchange(halo, MPI_INT32_T, sizeof *nodes, halo->owners, nodes, halo->askers, named, named);
  find_stretches(halo, named, 0);
  halo->stretch = AMSA_NEW(arena, amsa_stretch, halo->stretches);
  find_stretches(halo, named, space->first_tile * AMSA_LANES);
  return amsa_comm_agree(comm, amsa_arena_check(arena, error), error);
}

void amsa_halo_fetch(amsa_halo *halo, const double *vector, double *below, double *above) {
  if (halo->comm->size == 1) return;
  double *packed = halo->buffer;
  for (int64_t i = 0; i < halo->stretches; packed += halo->stretch[i++].count)
    amsa_copy_few(halo->stretch[i].count, vector + halo->stretch[i].node, packed);
  exchange(halo, MPI_DOUBLE, sizeof *vector, halo->askers, halo->buffer, halo->owners, below,
           above);
}

void amsa_halo_deliver(amsa_halo *halo, const double *values) {
  if (halo->comm->size == 1) return;
  exchange(halo, MPI_DOUBLE, sizeof *values, halo->owners, values, halo->askers, halo->buffer,
           halo->buffer);
}

AMSA_VECTORISED(, amsa_halo_add, (const amsa_halo *halo, bool lower, double *restrict vector),
                (halo, lower, vector)) {
  int64_t end = lower ? halo->stretches_below : halo->stretches;
  for (int64_t i = lower ? 0 : halo->stretches_below, at = lower ? 0 : halo->served_below; i < end;
       i++) {
    amsa_stretch stretch = halo->stretch[i];
    for (int64_t k = 0; k < stretch.count; k++) vector[stretch.node + k] += halo->buffer[at + k];
    at += stretch.count;
  }
}
