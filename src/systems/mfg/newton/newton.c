#include "systems/mfg/newton/newton.h"

#include "base/elementary.h"

enum { HALVINGS = 6, LARGE_DEPTH = 40 };

/* A small game can afford a basis that all but spans its space. In a large one, orthogonalising
 * would cost more than the model does. */
static int depth_for(const amsa_game_info *info) {
  double unknowns = (double)amsa_map_vectors(info) * (double)info->states * info->populations;
  return unknowns <= 4096 ? AMSA_NEWTON_DEPTH : LARGE_DEPTH;
}

int amsa_newton_points(const amsa_game_info *info) {
  return depth_for(info) + AMSA_NEWTON_MEMORY + 3;
}

void amsa_newton_open(amsa_newton *newton, amsa_map *map, amsa_arrays *state, amsa_arena *arena) {
  static const char *const names[AMSA_NEWTON_MEMORY] = {"correction0", "correction1",
                                                        "correction2"};
  int64_t depth = depth_for(map->model->info);
  *newton = (amsa_newton){.map = map, .depth = (int)depth};
  newton->point = amsa_map_saved_point(map, "point", state, arena);
  for (int i = 0; i < AMSA_NEWTON_MEMORY; i++)
    newton->earlier[i] = amsa_map_saved_point(map, names[i], state, arena);
  amsa_arrays_add(state, arena,
                  amsa_array_plain("corrections", AMSA_INT64, &newton->corrections, NULL, 1));
  newton->basis = AMSA_NEW(arena, double, (depth + 1) * map->size);
  newton->probe = AMSA_NEW(arena, double, map->size);
  newton->triangle = AMSA_NEW(arena, double, (depth + 1) * depth);
}

void amsa_newton_start(amsa_newton *newton, const double *point) {
  memcpy(newton->point, point, (size_t)newton->map->size * sizeof(double));
  newton->corrections = 0;
}

/* out = a x + b y; `out` may be either. */
AMSA_VECTORISED(static, combine,
                (int64_t size, double a, const double *x, double b, const double *y, double *out),
                (size, a, x, b, y, out)) {
  for (int64_t at = 0; at < size; at += AMSA_LANES) {
    double sum[AMSA_LANES];
    for (int l = 0; l < AMSA_LANES; l++) sum[l] = a * x[at + l] + b * y[at + l];
    for (int l = 0; l < AMSA_LANES; l++) out[at + l] = sum[l];
  }
}

static double length_of(const amsa_map *map, const double *x) {
  return sqrt(amsa_space_dot(&map->model->space, map->size, x, x));
}

/* Leaves F at the start of the basis. */
static double measure_at(amsa_newton *newton, const double *point) {
  amsa_map_residual(newton->map, point, newton->basis);
  return length_of(newton->map, newton->basis) / sqrt(newton->map->unknowns);
}

double amsa_newton_measure(amsa_newton *newton) { return measure_at(newton, newton->point); }

/* Adds x . y in units of 2^-50, for vectors no longer than 1. Adding 6 to a product leaves it in
 * the low bits as an integer, and integers sum alike in any order and on any number of ranks. */
AMSA_VECTORISED(static, dot_in_units,
                (int64_t size, const double *restrict x, const double *restrict y, int64_t *dot),
                (size, x, y, dot)) {
  uint64_t sum[AMSA_LANES] = {0}, total = -(uint64_t)size * amsa_bits_of(6);
  for (int64_t at = 0; at < size; at += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) sum[l] += amsa_bits_of(x[at + l] * y[at + l] + 6);
  for (int l = 0; l < AMSA_LANES; l++) total += sum[l];
  *dot = (int64_t)total;
}

/* x -= a y */
AMSA_VECTORISED(static, subtract,
                (int64_t size, double a, const double *restrict y, double *restrict x),
                (size, a, y, x)) {
  for (int64_t at = 0; at < size; at += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) x[at + l] -= a * y[at + l];
}

/* Scales x to a length of 1 if it can, and returns the length that it had. */
static double normalise(const amsa_map *map, double *x) {
  double length = length_of(map, x);
  if (length > 0) combine(map->size, 1 / length, x, 0, x, x);
  return length;
}

static const double *direction(const amsa_newton *newton, int column) {
  int from_end = newton->depth - 1 - column;
  bool old = from_end < AMSA_NEWTON_MEMORY && from_end < newton->corrections;
  return old ? newton->earlier[from_end] : newton->basis + column * newton->map->size;
}

/* Takes the first `count` vectors of the basis out of the next one, whose length is 1 before and
 * after, and adds their weights times `scale` to `coordinate`. Returns the share that was left. */
static double project_out(amsa_newton *newton, int count, double scale, double *coordinate) {
  const amsa_comm *comm = newton->map->model->space.comm;
  int64_t size = newton->map->size, dots[AMSA_NEWTON_DEPTH];
  double *basis = newton->basis, *next = basis + count * size;
  for (int i = 0; i < count; i++) dot_in_units(size, basis + i * size, next, &dots[i]);
  if (comm->size > 1) MPI_Allreduce(MPI_IN_PLACE, dots, count, MPI_INT64_T, MPI_SUM, comm->mpi);
  for (int i = count - 1; i >= 0; i--) { /* the last are still in the cache */
    subtract(size, 0x1p-50 * (double)dots[i], basis + i * size, next);
    coordinate[i] += 0x1p-50 * (double)dots[i] * scale;
  }
  return normalise(newton->map, next);
}

/* Appends the product of the Jacobian and a direction to the basis, whose first vector is F / norm,
 * and writes its coordinates. Classical Gram-Schmidt takes all of them in one reduction. */
static void extend_basis(amsa_newton *newton, int column, double norm, double reach,
                         double *coordinate) {
  amsa_map *map = newton->map;
  int64_t size = map->size;
  double *basis = newton->basis, *next = basis + (column + 1) * size;
  combine(size, 1, newton->point, reach, direction(newton, column), newton->probe);
  amsa_map_residual(map, newton->probe, next);
  combine(size, 1 / reach, next, -norm / reach, basis, next);

  memset(coordinate, 0, (size_t)(column + 1) * sizeof *coordinate);
  double length = normalise(map, next), left = project_out(newton, column + 1, length, coordinate);
  /* What is left of a vector that the basis all but spans is not orthogonal to it. */
  if (left < 0.1) left *= project_out(newton, column + 1, left * length, coordinate);
  coordinate[column + 1] = left * length;
}

static void rotate(double cosine, double sine, double *pair) {
  double first = cosine * pair[0] + sine * pair[1];
  pair[1] = cosine * pair[1] - sine * pair[0];
  pair[0] = first;
}

/* Minimises |F + J d| into `probe`, and returns the share of |F| that is left. */
static double solve_linear(amsa_newton *newton, double norm, amsa_newton_aim aim) {
  int64_t size = newton->map->size, height = newton->depth + 1;
  double cosine[AMSA_NEWTON_DEPTH], sine[AMSA_NEWTON_DEPTH], right[AMSA_NEWTON_DEPTH + 1] = {-norm};
  combine(size, 1 / norm, newton->basis, 0, newton->basis, newton->basis);
  int count = 0;
  for (; count < newton->depth && fabs(right[count]) > aim.tolerance * norm; count++) {
    if (!amsa_budget_spend(aim.budget, newton->map->model->space.comm)) break;
    double *column = newton->triangle + count * height;
    extend_basis(newton, count, norm, aim.reach * sqrt(newton->map->unknowns), column);
    for (int i = 0; i < count; i++) rotate(cosine[i], sine[i], column + i);
    double pivot = sqrt(column[count] * column[count] + column[count + 1] * column[count + 1]);
    if (!(pivot > 0 && pivot < INFINITY)) break;
    cosine[count] = column[count] / pivot, sine[count] = column[count + 1] / pivot;
    column[count] = pivot;
    rotate(cosine[count], sine[count], right + count);
  }
  memset(newton->probe, 0, (size_t)size * sizeof(double));
  for (int j = count - 1; j >= 0; j--) {
    const double *column = newton->triangle + j * height;
    double weight = right[j] / column[j];
    for (int i = 0; i < j; i++) right[i] -= weight * column[i];
    combine(size, 1, newton->probe, weight, direction(newton, j), newton->probe);
  }
  return fabs(right[count]) / norm;
}

amsa_correction amsa_newton_correct(amsa_newton *newton, double residual, amsa_newton_aim aim) {
  amsa_map *map = newton->map;
  size_t bytes = (size_t)map->size * sizeof(double);
  double promised = 1 - solve_linear(newton, sqrt(map->unknowns) * residual, aim);
  double length = normalise(map, newton->probe), share = 1;
  if (aim.budget->interrupted || !(length > 0 && length < INFINITY))
    return (amsa_correction){.residual = residual};
  double *unit = newton->earlier[newton->corrections++ % AMSA_NEWTON_MEMORY];
  memcpy(unit, newton->probe, bytes);
  for (int i = 0; i <= HALVINGS; i++) {
    combine(map->size, 1, newton->point, share * length, unit, newton->probe);
    /* A straight move of log densities gains mass, which could drown all that it achieves. */
    amsa_map_normalise(map, newton->probe);
    double reached = measure_at(newton, newton->probe);
    if (reached < residual * (1 - share * promised / 4)) {
      memcpy(newton->point, newton->probe, bytes);
      return (amsa_correction){.length = share, .residual = reached};
    }
    share /= 2;
  }
  return (amsa_correction){.residual = residual};
}
