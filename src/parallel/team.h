/* The ranks that work on one thing, and their reductions. All functions but amsa_team_alone and
 * amsa_block_start are collective; a team of one makes no MPI call. */
#ifndef AMSA_PARALLEL_TEAM_H
#define AMSA_PARALLEL_TEAM_H

#include "base/error.h"
#include "base/sum.h"

#include <mpi.h>
#include <stdbool.h>

typedef struct amsa_team {
  MPI_Comm comm;
  int rank, size;
  MPI_Datatype sum_type;
  MPI_Op sum_op;
} amsa_team;

/* Works on a duplicate of `comm`, so that its messages never meet the caller's. */
void amsa_team_open(amsa_team *team, MPI_Comm comm);
/* The ranks of `parent` that give the same colour, which must not be negative. */
void amsa_team_split(amsa_team *team, const amsa_team *parent, int colour);
void amsa_team_close(amsa_team *team);
const amsa_team *amsa_team_alone(void);

/* If `code` is a failure on any rank, gives all ranks the error of the lowest such rank. */
int amsa_team_agree(const amsa_team *team, int code, amsa_error *error);

bool amsa_team_any(const amsa_team *team, bool mine);
void amsa_team_max(const amsa_team *team, int count, double *values);
/* Merges the ranks' sums; the second also writes their values. */
void amsa_team_merge(const amsa_team *team, int count, amsa_sum *sums);
void amsa_team_sum(const amsa_team *team, int count, amsa_sum *sums, double *values);

/* Each rank r has filled items [start[r], start[r + 1]) of `whole`, and receives the others. */
void amsa_team_gather(const amsa_team *team, size_t item_bytes, const int64_t *start, void *whole);

/* Where block `index` begins when `total` items are cut into `blocks` nearly equal ones. */
static inline int64_t amsa_block_start(int64_t total, int64_t blocks, int64_t index) {
  int64_t extra = total % blocks;
  return total / blocks * index + (index < extra ? index : extra);
}

#endif
