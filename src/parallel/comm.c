#include "parallel/comm.h"

#include <string.h>

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void merge_sums(void *from, void *into, int *count, MPI_Datatype *type) {
  (void)type;
  for (int i = 0; i < *count; i++) amsa_sum_merge((amsa_sum *)into + i, (const amsa_sum *)from + i);
}

void amsa_comm_split(amsa_comm *comm, const amsa_comm *parent, int colour) {
  MPI_Comm_split(parent->mpi, colour, 0, &comm->mpi);
  /* No MPI result is checked after this: a failed collective cannot be agreed on, so it aborts. */
  MPI_Comm_set_errhandler(comm->mpi, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(comm->mpi, &comm->rank);
  MPI_Comm_size(comm->mpi, &comm->size);
  MPI_Type_contiguous(sizeof(amsa_sum) / sizeof(int64_t), MPI_INT64_T, &comm->sum_type);
  MPI_Type_commit(&comm->sum_type);
  MPI_Op_create(merge_sums, 1, &comm->sum_op);
}

void amsa_comm_open(amsa_comm *comm, MPI_Comm mpi) {
  amsa_comm_split(comm, &(amsa_comm){.mpi = mpi}, 0);
}

void amsa_comm_close(amsa_comm *comm) {
  if (comm->size == 0) return;
  MPI_Op_free(&comm->sum_op);
  MPI_Type_free(&comm->sum_type);
  MPI_Comm_free(&comm->mpi);
  comm->size = 0;
}

const amsa_comm *amsa_comm_alone(void) {
  static const amsa_comm alone = {.size = 1};
  return &alone;
}

int amsa_comm_agree(const amsa_comm *comm, int code, amsa_error *error) {
  if (comm->size == 1) return code;
  /* Notes grow, so the longest one is the latest. */
  struct {
    int value, rank;
  } top[2] = {{code != AMSA_OK, comm->rank}, {(int)strlen(error->note), comm->rank}};
  MPI_Allreduce(MPI_IN_PLACE, top, 2, MPI_2INT, MPI_MAXLOC, comm->mpi);
  if (top[1].value) MPI_Bcast(error->note, sizeof error->note, MPI_CHAR, top[1].rank, comm->mpi);
  if (!top[0].value) return AMSA_OK;
  error->code = code;
  MPI_Bcast(error, sizeof *error, MPI_BYTE, top[0].rank, comm->mpi);
  return error->code;
}

bool amsa_comm_any(const amsa_comm *comm, bool mine) {
  int any = mine;
  if (comm->size > 1) MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, comm->mpi);
  return any;
}

void amsa_comm_max(const amsa_comm *comm, int count, double *values) {
  if (comm->size > 1) MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, comm->mpi);
}

void amsa_comm_merge(const amsa_comm *comm, int count, amsa_sum *sums) {
  if (comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, sums, count, comm->sum_type, comm->sum_op, comm->mpi);
}

void amsa_comm_sum(const amsa_comm *comm, int count, amsa_sum *sums, double *values) {
  amsa_comm_merge(comm, count, sums);
  for (int i = 0; i < count; i++) values[i] = amsa_sum_value(&sums[i]);
}

void amsa_comm_gather(const amsa_comm *comm, size_t item_bytes, const int64_t *start, void *whole) {
  if (comm->size == 1) return;
  int counts[comm->size], offsets[comm->size];
  for (int rank = 0; rank < comm->size; rank++) {
    offsets[rank] = (int)start[rank];
    counts[rank] = (int)(start[rank + 1] - start[rank]);
  }
  MPI_Datatype item;
  MPI_Type_contiguous((int)item_bytes, MPI_BYTE, &item);
  MPI_Type_commit(&item);
  MPI_Allgatherv(MPI_IN_PLACE, 0, item, whole, counts, offsets, item, comm->mpi);
  MPI_Type_free(&item);
}
