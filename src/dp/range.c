#include "dp/range.h"

#include "model/policy.h"

AMSA_INLINE void take_in(int lanes, const double *restrict barred, const double *restrict x,
                         double *restrict down, double *restrict up) {
#pragma GCC unroll 1
  for (int l = 0; l < lanes; l++) {
    double minus = barred ? barred[l] - x[l] : -x[l], plus = barred ? barred[l] + x[l] : x[l];
    down[l] = minus > down[l] ? minus : down[l];
    up[l] = plus > up[l] ? plus : up[l];
  }
}

/* top = the largest of -x and of x */
AMSA_VECTORISED(static, find_tops,
                (const amsa_space *space, int width, const double *barred, const double *x,
                 double *top),
                (space, width, barred, x, top)) {
  double down[AMSA_LANES], up[AMSA_LANES];
  for (int l = 0; l < AMSA_LANES; l++) down[l] = up[l] = -INFINITY;
  for (int64_t tile = 0, at = 0; tile < space->tiles; tile++) {
    int lanes = amsa_tile_lanes(space, tile);
    for (int column = 0; column < width; column++, at += AMSA_LANES)
      if (lanes == AMSA_LANES && !barred)
        take_in(AMSA_LANES, NULL, x + at, down, up);
      else
        take_in(lanes, barred ? barred + at : NULL, x + at, down, up);
  }
  for (int l = 0; l < AMSA_LANES; l++) {
    top[0] = down[l] > top[0] ? down[l] : top[0];
    top[1] = up[l] > top[1] ? up[l] : top[1];
  }
}

static amsa_range range_of(const amsa_space *space, int width, const double *barred,
                           const double *x) {
  double top[2] = {-INFINITY, -INFINITY};
  find_tops(space, width, barred, x, top);
  amsa_comm_max(space->comm, 2, top);
  return (amsa_range){0 - top[0], 0 + top[1]};
}

amsa_range amsa_vector_range(const amsa_model *model, const double *vector) {
  return range_of(&model->space, 1, NULL, vector);
}

amsa_range amsa_table_range(const amsa_model *model, const double *table) {
  return range_of(&model->space, model->actions, model->barred, table);
}

double amsa_ordinary_size(const amsa_comm *comm, int64_t count, const double *x) {
  enum { EXPONENTS = 2048 };
  int64_t found[EXPONENTS] = {0}, all = 0, exponent = 0;
  for (int64_t i = 0; i < count; i++) found[amsa_bits_of(x[i]) >> 52 & (EXPONENTS - 1)]++;
  if (comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, found, EXPONENTS, MPI_INT64_T, MPI_SUM, comm->mpi);
  for (int i = 1; i < EXPONENTS; i++) all += found[i];
  for (int64_t below = 0; 10 * below < all;) below += found[++exponent];
  return amsa_from_bits((uint64_t)exponent << 52);
}

AMSA_VECTORISED(, amsa_table_best, (const amsa_model *model, const double *q, double *best),
                (model, q, best)) {
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile),
                   q + tile * model->actions * AMSA_LANES, best + tile * AMSA_LANES);
  amsa_space_clear_padding(&model->space, 1, best);
}
