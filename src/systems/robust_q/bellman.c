/* Nature's exact reply in each row. If it keeps the successors of a set with probability P, whose
 * values have this conditional mean and variance, and e = (1 + radius) P - 1, then its best q is
 * proportional to p (eta - V) with eta = mean + sqrt(variance / e), and gives
 *
 *   E_q[V] = mean - sqrt(variance e).
 *
 * That eta is never below the true one, so successors above it can be dropped for good. Dropping
 * them until none is left takes a few rounds over the row, and neither sorting nor memory. */
#include "systems/robust_q/robust_q.h"

#include <math.h>

typedef struct amsa_worst_row {
  double ceiling; /* successors from here up are dropped */
  double kept, dropped, mean, squares, highest;
} worst_row;

typedef struct {
  worst_row *rows;
  const double *value;
} tally;

void amsa_robust_q_open_rows(amsa_robust_q *self, int actions, amsa_arena *arena) {
  self->rows = AMSA_NEW(arena, worst_row, (int64_t)actions * AMSA_LANES);
}

/* West's update (1979), since the square root would magnify the rounding of raw moments. */
static void add_successor(void *context, int64_t index, int64_t slot, double probability) {
  const tally *into = context;
  worst_row *row = &into->rows[index];
  double value = into->value[slot], deviation = value - row->mean;
  if (value >= row->ceiling) {
    row->dropped += probability;
    return;
  }
  row->highest = row->kept > 0 && row->highest > value ? row->highest : value;
  row->kept += probability;
  row->mean += deviation * (probability / row->kept);
  row->squares += probability * deviation * (value - row->mean);
}

/* Writes the row's E_q[V], and readies it for another round. Returns whether it needs one. */
static bool conclude(worst_row *row, double radius, double *worst) {
  double excess = fmax(0, radius * row->kept - row->dropped), ceiling = row->ceiling;
  double variance = row->kept > 0 ? fmax(0, row->squares / row->kept) : 0;
  *worst = row->mean - sqrt(variance * excess);
  double eta = variance > 0 && excess > 0 ? row->mean + sqrt(variance / excess) : INFINITY;
  bool again = row->highest > eta && eta > row->mean;
  *row = (worst_row){.ceiling = again ? eta : ceiling};
  return again;
}

void amsa_robust_q_bellman(amsa_robust_q *self, double *q) {
  amsa_model *model = self->base.model;
  int64_t size = (int64_t)model->actions * AMSA_LANES;
  tally into = {self->rows, amsa_model_share(model, self->value, 0)};
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    double *out = q + tile * size;
    for (int64_t i = 0; i < size; i++) self->rows[i] = (worst_row){.ceiling = INFINITY};
    for (bool again = true; again;) {
      amsa_model_visit(model, tile, add_successor, &into);
      again = false;
      for (int64_t i = 0; i < size; i++) again |= conclude(&self->rows[i], self->radius, &out[i]);
    }
    for (int64_t i = 0; i < size; i++)
      out[i] = self->base.reward[tile * size + i] + self->base.discount * out[i];
  }
}
