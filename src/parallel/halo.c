#include "parallel/halo.h"

#include <limits.h>
#include <stdlib.h>

enum { TAG = 1 };

static int group_by_owner(amsa_halo *halo, const amsa_space *space, int64_t count,
                          const int32_t *nodes, amsa_arena *arena, amsa_error *error) {
  for (int64_t i = 0; i < count; i++) {
    int rank = amsa_space_owner(space, nodes[i]);
    if (!halo->owners || halo->owner[halo->owners - 1].rank != rank) {
      halo->owner = amsa_arena_grow(arena, halo->owner, halo->owners + 1, sizeof(amsa_peer));
      AMSA_TRY(amsa_arena_check(arena, error));
      halo->owner[halo->owners++] = (amsa_peer){rank, i, 0};
    }
    if (++halo->owner[halo->owners - 1].count > INT_MAX)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game: two ranks share over 2^31 transitions; use more ranks");
  }
  return AMSA_OK;
}

/* How far round the ring of ranks any rank's owners lie. Only ranks that near exchange counts, so a
 * game with local moves is set up in constant time on any number of ranks. */
static int find_reach(const amsa_halo *halo) {
  double reach = 0;
  for (int i = 0; i < halo->owners; i++) {
    int apart = abs(halo->owner[i].rank - halo->comm->rank);
    if (2 * apart > halo->comm->size) apart = halo->comm->size - apart;
    if (apart > reach) reach = apart;
  }
  amsa_comm_max(halo->comm, 1, &reach);
  return (int)reach;
}

/* `counts` has two entries for each rank. */
static void find_askers(amsa_halo *halo, int reach, int64_t *counts) {
  const amsa_comm *comm = halo->comm;
  int64_t *asked_of = counts, *asked_by = counts + comm->size;
  for (int i = 0; i < halo->owners; i++) asked_of[halo->owner[i].rank] = halo->owner[i].count;
  int pending = 0;
  for (int rank = 0; rank < comm->size; rank++) {
    int apart = abs(rank - comm->rank);
    if (apart == 0 || (apart > reach && comm->size - apart > reach)) continue;
    MPI_Irecv(&asked_by[rank], 1, MPI_INT64_T, rank, TAG, comm->mpi, &halo->requests[pending++]);
    MPI_Isend(&asked_of[rank], 1, MPI_INT64_T, rank, TAG, comm->mpi, &halo->requests[pending++]);
  }
  MPI_Waitall(pending, halo->requests, MPI_STATUSES_IGNORE);
  for (int rank = 0; rank < comm->size; rank++) {
    if (!asked_by[rank]) continue;
    halo->asker[halo->askers++] = (amsa_peer){rank, halo->served, asked_by[rank]};
    halo->served += asked_by[rank];
    if (rank < comm->rank) halo->served_below = halo->served;
  }
}

static void send_to_owners(amsa_halo *halo, MPI_Datatype type, size_t size, const void *from,
                           void *to) {
  MPI_Request *request = halo->requests;
  for (const amsa_peer *peer = halo->asker; peer < halo->asker + halo->askers; peer++)
    MPI_Irecv((char *)to + peer->start * size, (int)peer->count, type, peer->rank, TAG,
              halo->comm->mpi, request++);
  for (int i = 0; i < halo->owners; i++) {
    const amsa_peer *peer = &halo->owner[i];
    MPI_Isend((const char *)from + peer->start * size, (int)peer->count, type, peer->rank, TAG,
              halo->comm->mpi, request++);
  }
  MPI_Waitall((int)(request - halo->requests), halo->requests, MPI_STATUSES_IGNORE);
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
  AMSA_TRY(amsa_comm_agree(comm, group_by_owner(halo, space, count, nodes, arena, error), error));

  int reach = find_reach(halo);
  int64_t *counts = AMSA_NEW(arena, int64_t, 2 * comm->size);
  halo->asker = AMSA_NEW(arena, amsa_peer, 2 * reach);
  halo->requests = AMSA_NEW(arena, MPI_Request, 4 * reach);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  find_askers(halo, reach, counts);

  halo->buffer = AMSA_NEW(arena, double, halo->served);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  int32_t *named = (int32_t *)halo->buffer;
  send_to_owners(halo, MPI_INT32_T, sizeof *nodes, nodes, named);
  find_stretches(halo, named, 0);
  halo->stretch = AMSA_NEW(arena, amsa_stretch, halo->stretches);
  find_stretches(halo, named, space->first_tile * AMSA_LANES);
  return amsa_comm_agree(comm, amsa_arena_check(arena, error), error);
}

void amsa_halo_fetch(amsa_halo *halo, const double *vector, double *below, double *above) {
  if (!halo->owners && !halo->askers) return;
  MPI_Request *request = halo->requests;
  for (int i = 0; i < halo->owners; i++) {
    const amsa_peer *peer = &halo->owner[i];
    double *to = (peer->rank < halo->comm->rank ? below : above) + peer->start;
    MPI_Irecv(to, (int)peer->count, MPI_DOUBLE, peer->rank, TAG, halo->comm->mpi, request++);
  }
  double *packed = halo->buffer;
  for (int64_t i = 0; i < halo->stretches; packed += halo->stretch[i++].count)
    amsa_copy_few(halo->stretch[i].count, vector + halo->stretch[i].node, packed);
  for (const amsa_peer *peer = halo->asker; peer < halo->asker + halo->askers; peer++)
    MPI_Isend(halo->buffer + peer->start, (int)peer->count, MPI_DOUBLE, peer->rank, TAG,
              halo->comm->mpi, request++);
  MPI_Waitall((int)(request - halo->requests), halo->requests, MPI_STATUSES_IGNORE);
}

void amsa_halo_deliver(amsa_halo *halo, const double *values) {
  if (halo->owners || halo->askers)
    send_to_owners(halo, MPI_DOUBLE, sizeof *values, values, halo->buffer);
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
