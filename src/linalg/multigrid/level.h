/* One level of a multigrid. setup.c builds it with pairs.c and envelope.c, and cycle.c uses it. */
#ifndef AMSA_LINALG_MULTIGRID_LEVEL_H
#define AMSA_LINALG_MULTIGRID_LEVEL_H

#include "linalg/multigrid.h"

/* What the levels know of a node. They are numbers so that they can be dealt out as vectors are. */
typedef struct amsa_grid_node {
  double weight; /* they sum to 1 in each population */
  double population;
} amsa_grid_node;

/* The LU factors of a level, without pivoting, in an order that keeps them narrow. */
typedef struct amsa_envelope {
  int64_t size;   /* the unknowns, and the pinned means */
  int32_t *place; /* of each of those in the order */
  int32_t *first; /* the first place that row or column k holds */
  int64_t *base;  /* its entry i is at base[k] + i */
  double *lower, *upper, *pivot, *x;
} amsa_envelope;

typedef struct amsa_grid_level {
  amsa_rows rows;
  const double *pin;
  int populations;
  amsa_grid_node *node;
  int64_t *source; /* [ranks + 1]: how its nodes lie on the ranks as they come from above */
  double *passing; /* a vector that lies so */

  bool factorised; /* then it is the last, and rank 0 has the factors */
  amsa_envelope factors;

  double *inverse; /* of the nodes' diagonal blocks */
  int32_t *parent; /* among the next level's nodes that come from this rank; -1 if left out */
  double *share;   /* of the parent's weight */
  struct amsa_grid_level *next;

  double *b, *x;                   /* a right-hand side, and its solution with ghosts */
  double *second, *moved, *turned; /* for Krylov steps: another solution, and A times both */
} amsa_grid_level;

/* Local. Sets `parent`, within blocks, and returns the number of parents. A failure is left in
 * `scratch`. */
int64_t amsa_level_pair(amsa_grid_level *level, amsa_arena *scratch);

/* Local, for a level of one block. Factorises it, unless that would take over `most_work`
 * multiplications or `most_entries`. A failure is left in the arena. */
bool amsa_level_factorise(amsa_grid_level *level, double most_work, double most_entries,
                          amsa_arena *arena);
void amsa_level_substitute(const amsa_grid_level *level, const double *b, double *x);

#endif
