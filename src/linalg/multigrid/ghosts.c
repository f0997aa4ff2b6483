/* What passes between the blocks of a matrix. */
#include "linalg/multigrid/rows.h"

#include <stdlib.h>
#include <string.h>

enum { TAG = 2, REMEMBERED = 4096 };

static int compare(const void *one, const void *other) {
  return (*(const int32_t *)one > *(const int32_t *)other) -
         (*(const int32_t *)one < *(const int32_t *)other);
}

/* Makes the columns inside their blocks local, turns the others c into -1 - c, and lists those. */
static void list_ghosts(amsa_rows *self, amsa_arena *arena) {
  int32_t lately[REMEMBERED]; /* most repeats come soon, and need not be sorted */
  memset(lately, -1, sizeof lately);
  int64_t first = self->first_node[self->comm->rank] * self->fields, count = 0;
  for (int64_t b = 0; b < self->blocks; b++) {
    int64_t low = self->block_start[b] * self->fields,
            high = self->block_start[b + 1] * self->fields;
    for (int64_t k = self->start[low]; k < self->start[high]; k++) {
      int32_t column = self->column[k];
      bool inside = column >= first + low && column < first + high;
      self->column[k] = inside ? (int32_t)(column - first) : -1 - column;
      if (inside || lately[column % REMEMBERED] == column) continue;
      self->ghost = amsa_arena_grow(arena, self->ghost, count + 1, sizeof *self->ghost);
      if (!self->ghost) return;
      self->ghost[count++] = lately[column % REMEMBERED] = column;
    }
  }
  if (count == 0) return;
  qsort(self->ghost, (size_t)count, sizeof *self->ghost, compare);
  for (int64_t i = 0; i < count; i++)
    if (i == 0 || self->ghost[i] != self->ghost[i - 1])
      self->ghost[self->ghosts++] = self->ghost[i];
  memset(lately, 0, sizeof lately); /* now places among the ghosts */
  for (int64_t k = 0, end = self->start[self->unknowns]; k < end; k++) {
    if (self->column[k] >= 0) continue;
    int32_t column = -1 - self->column[k], *place = &lately[column % REMEMBERED];
    if (self->ghost[*place] != column) {
      const int32_t *at =
          bsearch(&column, self->ghost, (size_t)self->ghosts, sizeof column, compare);
      *place = (int32_t)(at - self->ghost);
    }
    self->column[k] = (int32_t)(self->unknowns + *place);
  }
}

static amsa_runs list_runs(const int *length, int ranks, amsa_arena *arena) {
  amsa_runs runs = {0, AMSA_NEW(arena, int, ranks), AMSA_NEW(arena, int, ranks)};
  for (int r = 0; r < ranks && runs.rank && runs.length; r++) {
    runs.rank[runs.count] = r;
    runs.length[runs.count] = length[r];
    runs.count += length[r] > 0;
  }
  return runs;
}

/* Sends the runs of `from`, and receives those of `to`. A rank may be among its own peers. */
static void swap_runs(const amsa_rows *self, MPI_Datatype type, size_t size, amsa_runs sent,
                      const char *from, amsa_runs received, char *to) {
  const amsa_comm *comm = self->comm;
  MPI_Request *request = self->requests;
  char *own = NULL;
  for (int i = 0; i < received.count; to += received.length[i++] * size)
    if (received.rank[i] == comm->rank)
      own = to;
    else
      MPI_Irecv(to, received.length[i], type, received.rank[i], TAG, comm->mpi, request++);
  for (int i = 0; i < sent.count; from += sent.length[i++] * size)
    if (sent.rank[i] != comm->rank)
      MPI_Isend(from, sent.length[i], type, sent.rank[i], TAG, comm->mpi, request++);
    else if (own)
      memcpy(own, from, sent.length[i] * size);
  if (request > self->requests)
    MPI_Waitall((int)(request - self->requests), self->requests, MPI_STATUSES_IGNORE);
}

int amsa_rows_find_ghosts(amsa_rows *self, amsa_arena *arena, amsa_error *error) {
  const amsa_comm *comm = self->comm;
  list_ghosts(self, arena);
  int wanted[comm->size], asked[comm->size];
  memset(wanted, 0, sizeof wanted);
  for (int64_t i = 0, owner = 0; i < self->ghosts; i++) {
    while (self->ghost[i] >= self->first_node[owner + 1] * self->fields) owner++;
    wanted[owner]++;
  }
  asked[0] = wanted[0];
  if (comm->size > 1) MPI_Alltoall(wanted, 1, MPI_INT, asked, 1, MPI_INT, comm->mpi);
  for (int r = 0; r < comm->size; r++) self->served += asked[r];
  self->owners = list_runs(wanted, comm->size, arena);
  self->askers = list_runs(asked, comm->size, arena);
  self->serve = AMSA_NEW(arena, int32_t, self->served);
  self->packed = AMSA_NEW(arena, double, self->served);
  self->requests = AMSA_NEW(arena, MPI_Request, 2 * (int64_t)comm->size);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  swap_runs(self, MPI_INT32_T, sizeof(int32_t), self->owners, (const char *)self->ghost,
            self->askers, (char *)self->serve);
  for (int64_t i = 0; i < self->served; i++)
    self->serve[i] -= (int32_t)(self->first_node[comm->rank] * self->fields);
  return AMSA_OK;
}

void amsa_rows_share(const amsa_rows *self, double *vector) {
  for (int64_t i = 0; i < self->served; i++) self->packed[i] = vector[self->serve[i]];
  swap_runs(self, MPI_DOUBLE, sizeof(double), self->askers, (const char *)self->packed,
            self->owners, (char *)(vector + self->unknowns));
}

/* The parts of this rank's share of `mine` that lie in each rank's share of `theirs`. */
static void find_overlaps(const amsa_comm *comm, int width, const int64_t *mine,
                          const int64_t *theirs, amsa_runs *runs) {
  int64_t low = mine[comm->rank], high = mine[comm->rank + 1];
  for (int r = 0; r < comm->size && low < high; r++) {
    int64_t end = theirs[r + 1] < high ? theirs[r + 1] : high;
    if (end <= low) continue;
    runs->rank[runs->count] = r;
    runs->length[runs->count++] = (int)((end - low) * width);
    low = end;
  }
}

void amsa_redeal(const amsa_rows *rows, int width, const int64_t *had, const double *from,
                 const int64_t *gets, double *to) {
  int room[4][rows->comm->size];
  amsa_runs sent = {0, room[0], room[1]}, received = {0, room[2], room[3]};
  find_overlaps(rows->comm, width, had, gets, &sent);
  find_overlaps(rows->comm, width, gets, had, &received);
  swap_runs(rows, MPI_DOUBLE, sizeof(double), sent, (const char *)from, received, (char *)to);
}
