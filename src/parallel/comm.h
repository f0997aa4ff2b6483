/* The ranks that work on one thing, and their reductions. All functions but amsa_comm_alone and
 * amsa_block_start are collective; a communicator of one makes no MPI call. */
#ifndef AMSA_PARALLEL_COMM_H
#define AMSA_PARALLEL_COMM_H

#include "base/error.h"
#include "base/sum.h"

#include <mpi.h>
#include <stdbool.h>

typedef struct amsa_comm {
  MPI_Comm mpi;
  int rank, size;
  MPI_Datatype sum_type;
  MPI_Op sum_op;
} amsa_comm;

/* The ranks of `mpi`, in a communicator of its own whose messages never meet the caller's. */
void amsa_comm_open(amsa_comm *comm, MPI_Comm mpi);
/* The ranks of `parent` that give the same colour, which must not be negative. */
void amsa_comm_split(amsa_comm *comm, const amsa_comm *parent, int colour);
void amsa_comm_close(amsa_comm *comm);
const amsa_comm *amsa_comm_alone(void);

/* If `code` is a failure on any rank, gives all ranks the error of the lowest such rank. */
int amsa_comm_agree(const amsa_comm *comm, int code, amsa_error *error);

bool amsa_comm_any(const amsa_comm *comm, bool mine);
void amsa_comm_max(const amsa_comm *comm, int count, double *values);
/* Merges the ranks' sums; the second also writes their values. */
void amsa_comm_merge(const amsa_comm *comm, int count, amsa_sum *sums);
void amsa_comm_sum(const amsa_comm *comm, int count, amsa_sum *sums, double *values);

/* Each rank r has filled items [start[r], start[r + 1]) of `whole`, and receives the others. */
void amsa_comm_gather(const amsa_comm *comm, size_t item_bytes, const int64_t *start, void *whole);

/* Where block `index` begins when `total` items are cut into `blocks` nearly equal ones. */
static inline int64_t amsa_block_start(int64_t total, int64_t blocks, int64_t index) {
  int64_t extra = total % blocks;
  return total / blocks * index + (index < extra ? index : extra);
}

#endif
