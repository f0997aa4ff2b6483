#include "parallel/halo.h"

#include <limits.h>
#include <stdlib.h>

enum { TAG = 1, COUNT_TAG = 2 };

static void add_peer(amsa_peers *peers, amsa_peer peer, amsa_arena *arena) {
  amsa_peer *list = amsa_arena_grow(arena, peers->peer, peers->count + 1, sizeof peer);
  if (!list) return;
  peers->peer = list;
  list[peers->count++] = peer;
}

static int list_owners(amsa_halo *halo, const amsa_space *space, int64_t count,
                       const int32_t *nodes, amsa_arena *arena, amsa_error *error) {
  for (int64_t start = 0, end = 0; start < count; start = end) {
    int owner = amsa_space_owner(space, nodes[start]);
    int64_t beyond = amsa_space_first_tile(space, owner + 1) * AMSA_LANES;
    while (end < count && nodes[end] < beyond) end++;
    if (end - start > INT_MAX)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game: two ranks share over 2^31 transitions; use more ranks");
    add_peer(&halo->owners, (amsa_peer){owner, (int)(end - start), start}, arena);
  }
  halo->requests = AMSA_NEW(arena, MPI_Request, halo->owners.count);
  return amsa_arena_check(arena, error);
}

/* Tells each owner its count, and listens for the askers' until all that were sent have been heard.
 * Unlike MPI_Alltoall, that needs no list of all ranks. */
static void meet_askers(amsa_halo *halo, amsa_arena *arena) {
  MPI_Comm mpi = halo->comm->mpi;
  for (int i = 0; i < halo->owners.count; i++) {
    const amsa_peer *owner = &halo->owners.peer[i];
    MPI_Isend(&owner->count, 1, MPI_INT, owner->rank, COUNT_TAG, mpi,
              &halo->requests[halo->pending++]);
  }
  for (int64_t balance = halo->owners.count, unheard = 1; unheard;) {
    for (;;) {
      int found = 0, count = 0;
      MPI_Status status;
      MPI_Iprobe(MPI_ANY_SOURCE, COUNT_TAG, mpi, &found, &status);
      if (!found) break;
      MPI_Recv(&count, 1, MPI_INT, status.MPI_SOURCE, COUNT_TAG, mpi, MPI_STATUS_IGNORE);
      add_peer(&halo->askers, (amsa_peer){status.MPI_SOURCE, count, 0}, arena);
      balance--;
    }
    MPI_Allreduce(&balance, &unheard, 1, MPI_INT64_T, MPI_SUM, mpi);
  }
  amsa_halo_wait(halo);
}

static int by_rank(const void *left, const void *right) {
  return ((const amsa_peer *)left)->rank - ((const amsa_peer *)right)->rank;
}

static void order_askers(amsa_halo *halo) {
  amsa_peers askers = halo->askers;
  if (askers.count) qsort(askers.peer, (size_t)askers.count, sizeof *askers.peer, by_rank);
  for (int i = 0; i < askers.count; i++) {
    askers.peer[i].start = halo->served;
    halo->served += askers.peer[i].count;
    if (askers.peer[i].rank < halo->comm->rank) halo->served_below = halo->served;
  }
}

/* Begins to send each of `receivers` its run of `from`, and to receive the run of each of
 * `senders`: into `below` from a lower rank, and else into `above`. */
static void begin_exchange(amsa_halo *halo, MPI_Datatype type, size_t size, amsa_peers receivers,
                           const void *from, amsa_peers senders, void *below, void *above) {
  const amsa_comm *comm = halo->comm;
  for (int i = 0; i < senders.count; i++) {
    amsa_peer peer = senders.peer[i];
    char *to = peer.rank < comm->rank ? below : above;
    MPI_Irecv(to + peer.start * size, peer.count, type, peer.rank, TAG, comm->mpi,
              &halo->requests[halo->pending++]);
  }
  for (int i = 0; i < receivers.count; i++) {
    amsa_peer peer = receivers.peer[i];
    MPI_Isend((const char *)from + peer.start * size, peer.count, type, peer.rank, TAG, comm->mpi,
              &halo->requests[halo->pending++]);
  }
}

void amsa_halo_wait(amsa_halo *halo) {
  if (halo->pending) MPI_Waitall(halo->pending, halo->requests, MPI_STATUSES_IGNORE);
  halo->pending = 0;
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
  AMSA_TRY(amsa_comm_agree(comm, list_owners(halo, space, count, nodes, arena, error), error));
  meet_askers(halo, arena);
  order_askers(halo);
  halo->requests = AMSA_NEW(arena, MPI_Request, halo->owners.count + halo->askers.count);
  halo->buffer = AMSA_NEW(arena, double, halo->served);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));

  int32_t *named = (int32_t *)halo->buffer;
  begin_exchange(halo, MPI_INT32_T, sizeof *nodes, halo->owners, nodes, halo->askers, named, named);
  amsa_halo_wait(halo);
  find_stretches(halo, named, 0);
  halo->stretch = AMSA_NEW(arena, amsa_stretch, halo->stretches);
  find_stretches(halo, named, space->first_tile * AMSA_LANES);
  return amsa_comm_agree(comm, amsa_arena_check(arena, error), error);
}

void amsa_halo_begin_fetch(amsa_halo *halo, const double *vector, double *below, double *above) {
  if (halo->comm->size == 1) return;
  double *packed = halo->buffer;
  for (int64_t i = 0; i < halo->stretches; packed += halo->stretch[i++].count)
    amsa_copy_few(halo->stretch[i].count, vector + halo->stretch[i].node, packed);
  begin_exchange(halo, MPI_DOUBLE, sizeof *vector, halo->askers, halo->buffer, halo->owners, below,
                 above);
}

void amsa_halo_begin_delivery(amsa_halo *halo, const double *values) {
  if (halo->comm->size == 1) return;
  begin_exchange(halo, MPI_DOUBLE, sizeof *values, halo->owners, values, halo->askers, halo->buffer,
                 halo->buffer);
}

void amsa_halo_fetch(amsa_halo *halo, const double *vector, double *below, double *above) {
  amsa_halo_begin_fetch(halo, vector, below, above);
  amsa_halo_wait(halo);
}

void amsa_halo_deliver(amsa_halo *halo, const double *values) {
  amsa_halo_begin_delivery(halo, values);
  amsa_halo_wait(halo);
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
