#include "parallel/team.h"

#include <string.h>

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void merge_sums(void *from, void *into, int *count, MPI_Datatype *type) {
  (void)type;
  for (int i = 0; i < *count; i++) amsa_sum_merge((amsa_sum *)into + i, (const amsa_sum *)from + i);
}

static void adopt(amsa_team *team, MPI_Comm comm) {
  team->comm = comm;
  /* No MPI result is checked after this: a failed collective cannot be agreed on, so it aborts. */
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(comm, &team->rank);
  MPI_Comm_size(comm, &team->size);
  MPI_Type_contiguous(sizeof(amsa_sum) / sizeof(int64_t), MPI_INT64_T, &team->sum_type);
  MPI_Type_commit(&team->sum_type);
  MPI_Op_create(merge_sums, 1, &team->sum_op);
}

void amsa_team_open(amsa_team *team, MPI_Comm comm) {
  MPI_Comm copy;
  MPI_Comm_dup(comm, &copy);
  adopt(team, copy);
}

void amsa_team_split(amsa_team *team, const amsa_team *parent, int colour) {
  MPI_Comm part;
  MPI_Comm_split(parent->comm, colour, parent->rank, &part);
  adopt(team, part);
}

void amsa_team_close(amsa_team *team) {
  if (team->size == 0) return;
  MPI_Op_free(&team->sum_op);
  MPI_Type_free(&team->sum_type);
  MPI_Comm_free(&team->comm);
  team->size = 0;
}

const amsa_team *amsa_team_alone(void) {
  static const amsa_team alone = {.size = 1};
  return &alone;
}

int amsa_team_agree(const amsa_team *team, int code, amsa_error *error) {
  if (team->size == 1) return code;
  /* Notes grow, so the longest one has the news. */
  struct {
    int value, rank;
  } top[2] = {{code != AMSA_OK, team->rank}, {(int)strlen(error->note), team->rank}};
  MPI_Allreduce(MPI_IN_PLACE, top, 2, MPI_2INT, MPI_MAXLOC, team->comm);
  if (top[1].value) MPI_Bcast(error->note, sizeof error->note, MPI_CHAR, top[1].rank, team->comm);
  if (!top[0].value) return AMSA_OK;
  error->code = code;
  MPI_Bcast(error, sizeof *error, MPI_BYTE, top[0].rank, team->comm);
  return error->code;
}

bool amsa_team_any(const amsa_team *team, bool mine) {
  int any = mine;
  if (team->size > 1) MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, team->comm);
  return any;
}

void amsa_team_max(const amsa_team *team, int count, double *values) {
  if (team->size > 1) MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, team->comm);
}

void amsa_team_merge(const amsa_team *team, int count, amsa_sum *sums) {
  if (team->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, sums, count, team->sum_type, team->sum_op, team->comm);
}

void amsa_team_sum(const amsa_team *team, int count, amsa_sum *sums, double *values) {
  amsa_team_merge(team, count, sums);
  for (int i = 0; i < count; i++) values[i] = amsa_sum_value(&sums[i]);
}

void amsa_team_gather(const amsa_team *team, size_t item_bytes, const int64_t *start, void *whole) {
  if (team->size == 1) return;
  int counts[team->size], offsets[team->size];
  for (int rank = 0; rank < team->size; rank++) {
    offsets[rank] = (int)start[rank];
    counts[rank] = (int)(start[rank + 1] - start[rank]);
  }
  MPI_Datatype item;
  MPI_Type_contiguous((int)item_bytes, MPI_BYTE, &item);
  MPI_Type_commit(&item);
  MPI_Allgatherv(MPI_IN_PLACE, 0, item, whole, counts, offsets, item, team->comm);
  MPI_Type_free(&item);
}
