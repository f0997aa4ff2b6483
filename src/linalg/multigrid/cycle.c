/* The K-cycle: a sweep of Gauss-Seidel each way, and between them two Krylov steps on the next
 * level. Within a sweep, other blocks keep the values that they had before it. */
#include "linalg/multigrid/level.h"

#include <math.h>

enum { MOST_MEANS = 2 * AMSA_MAX_POPULATIONS };

/* Finishes sums to which each block has added once. A lone block's rank needs nobody else. */
static void finish_sums(const amsa_rows *rows, int count, amsa_sum *sums, double *values) {
  amsa_comm_sum(rows->all_blocks > 1 ? rows->comm : amsa_comm_alone(), count, sums, values);
}

/* term[population][field] = pin times the weighted mean of x */
AMSA_INLINE void find_pinned(int fields, const amsa_grid_level *level, const double *x,
                             double *term) {
  const amsa_rows *rows = &level->rows;
  int count = level->populations * fields;
  memset(term, 0, (size_t)count * sizeof *term);
  if (level->pin[0] == 0 && level->pin[fields - 1] == 0) return;
  amsa_sum sums[MOST_MEANS];
  memset(sums, 0, (size_t)count * sizeof *sums);
  for (int64_t block = 0; block < rows->blocks; block++) {
    for (int64_t i = rows->block_start[block], end = rows->block_start[block + 1]; i < end;) {
      double population = level->node[i].population, run[2] = {0};
      for (; i < end && level->node[i].population == population; i++)
        for (int f = 0; f < fields; f++) run[f] += level->node[i].weight * x[i * fields + f];
      for (int f = 0; f < fields; f++) term[(int)population * fields + f] += run[f];
    }
    for (int m = 0; m < count; term[m++] = 0) amsa_sum_add(&sums[m], term[m]);
  }
  finish_sums(rows, count, sums, term);
  for (int m = 0; m < count; m++) term[m] *= level->pin[m % fields];
}

/* Unknown f of node i in A x. */
AMSA_INLINE double row_times(int fields, const amsa_grid_level *level, int64_t i, int f,
                             const double *term, const double *x) {
  const amsa_rows *rows = &level->rows;
  int64_t k = rows->start[i * fields + f], end = rows->start[i * fields + f + 1];
  double even = term[(int)level->node[i].population * fields + f], odd = 0;
  for (; k + 1 < end; k += 2) {
    even += rows->value[k] * x[rows->column[k]];
    odd += rows->value[k + 1] * x[rows->column[k + 1]];
  }
  return k < end ? even + odd + rows->value[k] * x[rows->column[k]] : even + odd;
}

AMSA_INLINE void relax(int fields, const amsa_grid_level *level, int64_t i, const double *term,
                       double *x) {
  double left[2] = {0};
  for (int f = 0; f < fields; f++)
    left[f] = level->b[i * fields + f] - row_times(fields, level, i, f, term, x);
  const double *inverse = level->inverse + i * fields * fields;
  for (int f = 0; f < fields; f++, inverse += fields)
    x[i * fields + f] += inverse[0] * left[0] + (fields > 1 ? inverse[1] * left[1] : 0);
}

/* From x = 0: sweeps forwards, and averages the residual for the next level. */
AMSA_INLINE void descend(int fields, const amsa_grid_level *level, double *x) {
  const amsa_rows *rows = &level->rows;
  const int64_t *source = level->next->source + rows->comm->rank;
  double term[MOST_MEANS] = {0}, *coarse = level->next->passing;
  memset(x, 0, (size_t)(rows->unknowns + rows->ghosts) * sizeof *x);
  for (int64_t i = 0; i < rows->nodes; i++) relax(fields, level, i, term, x);
  amsa_rows_share(rows, x);
  find_pinned(fields, level, x, term);
  memset(coarse, 0, (size_t)((source[1] - source[0]) * fields) * sizeof *coarse);
  for (int64_t i = 0; i < rows->nodes; i++)
    for (int f = 0; f < fields && level->parent[i] >= 0; f++)
      coarse[level->parent[i] * fields + f] +=
          level->share[i] * (level->b[i * fields + f] - row_times(fields, level, i, f, term, x));
}

/* Adds the next level's correction, and sweeps backwards. */
AMSA_INLINE void ascend(int fields, const amsa_grid_level *level, double *x) {
  double term[MOST_MEANS];
  for (int64_t i = 0; i < level->rows.nodes; i++)
    for (int f = 0; f < fields && level->parent[i] >= 0; f++)
      x[i * fields + f] += level->next->passing[level->parent[i] * fields + f];
  amsa_rows_share(&level->rows, x);
  find_pinned(fields, level, x, term);
  for (int64_t i = level->rows.nodes - 1; i >= 0; i--) relax(fields, level, i, term, x);
}

AMSA_INLINE void multiply_fields(int fields, const amsa_grid_level *level, double *x, double *y) {
  double term[MOST_MEANS];
  amsa_rows_share(&level->rows, x);
  find_pinned(fields, level, x, term);
  for (int64_t i = 0; i < level->rows.nodes; i++)
    for (int f = 0; f < fields; f++) y[i * fields + f] = row_times(fields, level, i, f, term, x);
}

static void multiply(const amsa_grid_level *level, double *x, double *y) {
  level->rows.fields == 1 ? multiply_fields(1, level, x, y) : multiply_fields(2, level, x, y);
}

/* dot = test . (one, other, level->b), by weight. */
static void take_dots(const amsa_grid_level *level, const double *test, const double *one,
                      const double *other, double dot[3]) {
  const amsa_rows *rows = &level->rows;
  int shift = rows->fields - 1;
  amsa_sum sums[3] = {0};
  for (int64_t block = 0; block < rows->blocks; block++) {
    double part[3] = {0};
    for (int64_t k = rows->block_start[block] << shift; k < rows->block_start[block + 1] << shift;
         k++) {
      double weighted = level->node[k >> shift].weight * test[k];
      part[0] += weighted * one[k];
      part[1] += weighted * other[k];
      part[2] += weighted * level->b[k];
    }
    for (int i = 0; i < 3; i++) amsa_sum_add(&sums[i], part[i]);
  }
  finish_sums(rows, 3, sums, dot);
}

static double ratio(double above, double below) {
  return isfinite(above / below) ? above / below : 0;
}

static void cycle(amsa_grid_level *level, double *x);

/* level->x is the best combination of two cycles for level->b, which is used up. It has the least
 * residual, or with one field a residual at right angles to both, which takes longer steps along
 * the smooth errors that aggregates underrate. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each level */
static void correct(amsa_grid_level *level) {
  if (level->rows.all_blocks == 1 && level->rows.blocks == 0) return;
  cycle(level, level->x);
  if (level->factorised) return;
  bool least = level->rows.fields == 2;
  const double *test = least ? level->moved : level->x;
  double first[3], across[3], second[3];
  multiply(level, level->x, level->moved);
  take_dots(level, test, level->moved, level->moved, first);
  double step = ratio(first[2], first[0]);
  for (int64_t k = 0; k < level->rows.unknowns; k++) level->b[k] -= step * level->moved[k];

  cycle(level, level->second);
  multiply(level, level->second, level->turned);
  take_dots(level, least ? level->turned : level->second, level->moved, level->turned, second);
  across[0] = second[0];
  if (!least) take_dots(level, test, level->turned, level->turned, across);
  double overlap = ratio(across[0], first[0]), rest = second[1] - overlap * second[0];
  double further = fabs(rest) > 1e-10 * fabs(second[1]) ? ratio(second[2], rest) : 0;
  for (int64_t k = 0; k < level->rows.unknowns; k++)
    level->x[k] = (step - further * overlap) * level->x[k] + further * level->second[k];
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each level */
static void cycle(amsa_grid_level *level, double *x) {
  if (level->factorised) {
    if (level->rows.blocks > 0) amsa_level_substitute(level, level->b, x);
    return;
  }
  amsa_grid_level *next = level->next;
  int fields = level->rows.fields;
  fields == 1 ? descend(1, level, x) : descend(2, level, x);
  amsa_redeal(&next->rows, fields, next->source, next->passing, next->rows.first_node, next->b);
  correct(next);
  amsa_redeal(&next->rows, fields, next->rows.first_node, next->x, next->source, next->passing);
  fields == 1 ? ascend(1, level, x) : ascend(2, level, x);
}

bool amsa_multigrid_apply(void *multigrid, const double *b, double *x) {
  const amsa_multigrid *self = multigrid;
  amsa_grid_level *level = self->finest;
  const amsa_rows *rows = &level->rows;
  int64_t nodes = self->space->nodes;
  int fields = self->fields;
  for (int f = 0; f < fields; f++)
    for (int64_t i = 0; i < nodes; i++) level->passing[i * fields + f] = b[f * nodes + i];
  amsa_redeal(rows, fields, level->source, level->passing, rows->first_node, level->b);
  cycle(level, level->x);
  amsa_redeal(rows, fields, rows->first_node, level->x, level->source, level->passing);
  for (int f = 0; f < fields; f++)
    for (int64_t i = 0; i < nodes; i++) x[f * nodes + i] = level->passing[i * fields + f];
  return true;
}
