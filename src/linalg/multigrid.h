/* Aggregation multigrid (Notay, 2010): a preconditioner for large sparse matrices that are like
 * I - P for a Markov chain P, with the same bits on any number of ranks. A node of the space has
 * one unknown, or two (`fields`), and vectors are [field][local node].
 *
 *   amsa_multigrid grid = {.space = space, .fields = 1};
 *   amsa_multigrid_begin(&grid);
 *   amsa_multigrid_add(&grid, row, column, value);   for each entry, by global nodes
 *   amsa_multigrid_prepare(&grid, weight, error);
 *   gmres.preconditioner = (amsa_operator){amsa_multigrid_apply, &grid};
 *   amsa_multigrid_close(&grid);                     or begin again, for another matrix
 *
 * A coarse node stands for a few that are strongly linked. Their rows are averaged by `weight`, and
 * their unknowns move together, so what the matrix nearly annihilates must be nearly constant. For
 * values that is I - discount P. For a density u, solve for relative changes: I - U^-1 P' U, with
 * the weight u. A cycle is not linear, so it needs amsa_gmres and not BiCGStab. */
#ifndef AMSA_LINALG_MULTIGRID_H
#define AMSA_LINALG_MULTIGRID_H

#include "linalg/multigrid/rows.h"
#include "parallel/space.h"

typedef struct amsa_multigrid {
  /* The caller sets these, and zeroes the rest. */
  const amsa_space *space;
  int fields;
  /* For a field whose rows sum to 0: each row also holds this much, say 0.01, of the field's
   * weighted mean over its population. The caller's own product must have that term too. */
  double pin[2];
  /* Unless 0, one rank takes the whole matrix, and factorises it if that takes no more
   * multiplications than this. */
  double direct_work;

  bool exact; /* after `prepare`: the matrix was factorised, and a cycle is its inverse */

  amsa_triplets entries;
  amsa_arena arena, spares;
  struct amsa_grid_level *finest;
} amsa_multigrid;

/* Local. Forgets the last matrix, whose memory serves the next. Until it is closed, the multigrid
 * must not move. */
void amsa_multigrid_begin(amsa_multigrid *self);

/* Local. Any rank may add to any row, and entries at one place are summed: for the same bits, add
 * them in the order of the nodes that give rise to them. With two fields, unknown f of node i is
 * number 2 i + f. */
AMSA_INLINE void amsa_multigrid_add(amsa_multigrid *self, int64_t row, int64_t column,
                                    double value) {
  amsa_triplets_add(&self->entries, row, column, value);
}

/* Collective, with failures agreed; only memory can fail. `weight` is a vector of any scale. It is
 * 0 at nodes to leave out, such as the padding, whose unknowns a cycle sets to 0. */
int amsa_multigrid_prepare(amsa_multigrid *self, const double *weight, amsa_error *error);

/* Collective. x is near A^-1 b after one cycle, which costs about seven products. Always true. */
bool amsa_multigrid_apply(void *multigrid, const double *b, double *x);

void amsa_multigrid_close(amsa_multigrid *self);

/* About the most that a rank holds, if it makes `added` calls for `entries` distinct places. */
double amsa_multigrid_bytes(double unknowns, double added, double entries);

#endif
