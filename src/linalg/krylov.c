#include "linalg/krylov.h"

#include "base/elementary.h"

/* x += a y */
AMSA_VECTORISED(static, add_scaled,
                (int64_t count, double a, const double *restrict y, double *restrict x),
                (count, a, y, x)) {
  for (int64_t at = 0; at < count; at += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) x[at + l] += a * y[at + l];
}

AMSA_VECTORISED(, amsa_combine,
                (int64_t size, double a, const double *x, double b, const double *y, double *out),
                (size, a, x, b, y, out)) {
  for (int64_t at = 0; at < size; at += AMSA_LANES) {
    double sum[AMSA_LANES];
    for (int l = 0; l < AMSA_LANES; l++) sum[l] = a * x[at + l] + b * y[at + l];
    for (int l = 0; l < AMSA_LANES; l++) out[at + l] = sum[l];
  }
}

double amsa_make_unit(const amsa_space *space, int64_t size, double *x) {
  double length = sqrt(amsa_space_dot(space, size, x, x));
  if (length > 0) amsa_combine(size, 1 / length, x, 0, x, x);
  return length;
}

/* Returns M x, which is in `room` or is x itself, or NULL if the products ran out. */
static const double *precondition(amsa_operator m, const double *x, double *room) {
  if (!m.apply) return x;
  return m.apply(m.context, x, room) ? room : NULL;
}

/* `x` may be such a NULL. */
static bool apply(amsa_operator a, const double *x, double *y) {
  return x && a.apply(a.context, x, y);
}

/* ---- BiCGStab ---- */

static const double precision = 2e-14;     /* of the residual, relative to the solution */
static const double least_density = 1e-20; /* smaller ones count as this large */

void amsa_bicgstab_open(amsa_bicgstab *self, const amsa_space *space, amsa_arena *arena) {
  self->space = space;
  double **vectors[] = {&self->residual, &self->shadow, &self->direction,
                        &self->moved,    &self->turned, &self->correction,
                        &self->best,     &self->weight, &self->prepared};
  for (int i = 0; i <= AMSA_BICGSTAB_VECTORS; i++)
    *vectors[i] = AMSA_NEW(arena, double, space->nodes);
}

AMSA_VECTORISED(static, add_products,
                (const amsa_bicgstab *self, const double *x, const double *y, const double *z,
                 amsa_sum *sums),
                (self, x, y, z, sums)) {
  for (int64_t at = 0; at < self->space->nodes; at += AMSA_LANES) {
    double with_y[AMSA_LANES], with_z[AMSA_LANES];
    for (int l = 0; l < AMSA_LANES; l++) with_y[l] = self->weight[at + l] * x[at + l] * y[at + l];
    amsa_sum_add(&sums[0], amsa_lanes_sum(with_y));
    if (!z) continue;
    for (int l = 0; l < AMSA_LANES; l++) with_z[l] = self->weight[at + l] * x[at + l] * z[at + l];
    amsa_sum_add(&sums[1], amsa_lanes_sum(with_z));
  }
}

typedef struct {
  double y, z;
} products;

/* The weighted products of x with y, and with z unless that is NULL. */
static products multiply(const amsa_bicgstab *self, const double *x, const double *y,
                         const double *z) {
  amsa_sum sums[2] = {{0}};
  double values[2];
  add_products(self, x, y, z, sums);
  amsa_comm_sum(self->space->comm, 2, sums, values);
  return (products){values[0], values[1]};
}

AMSA_VECTORISED(static, redirect, (const amsa_bicgstab *self, double beta, double omega),
                (self, beta, omega)) {
  const double *restrict residual = self->residual, *restrict moved = self->moved;
  double *restrict direction = self->direction;
  for (int64_t i = 0, count = self->space->nodes; i < count; i++)
    direction[i] = residual[i] + beta * (direction[i] - omega * moved[i]);
}

/* From `residual`, until it is small or has not fallen for `patience` steps. Adds the best
 * correction to x, and returns the factor by which that cut the residual's square. */
static double bicgstab(amsa_bicgstab *self, const amsa_equation *equation, int64_t patience,
                       double *x) {
  int64_t count = self->space->nodes;
  size_t bytes = (size_t)count * sizeof(double);
  memcpy(self->shadow, self->residual, bytes);
  memcpy(self->direction, self->residual, bytes);
  memset(self->correction, 0, bytes);
  memset(self->best, 0, bytes);
  double start = multiply(self, self->residual, self->residual, NULL).y, least = start, rho = start;
  double enough = fmax(1e-20 * start, precision * precision);
  for (int64_t step = 0, last_gain = 0;
       least > enough && step - last_gain < patience + last_gain / 2; step++) {
    const double *move = precondition(equation->preconditioner, self->direction, self->prepared);
    if (!apply(equation->matrix, move, self->moved)) break;
    double alpha = rho / multiply(self, self->moved, self->shadow, NULL).y;
    add_scaled(count, alpha, move, self->correction);
    add_scaled(count, -alpha, self->moved, self->residual);
    move = precondition(equation->preconditioner, self->residual, self->prepared);
    if (!apply(equation->matrix, move, self->turned)) break;
    products turned = multiply(self, self->turned, self->residual, self->turned);
    double omega = turned.z > 0 ? turned.y / turned.z : 0;
    add_scaled(count, omega, move, self->correction);
    add_scaled(count, -omega, self->turned, self->residual);
    products now = multiply(self, self->residual, self->residual, self->shadow);
    /* The rounding of a larger excursion would move mass between closed classes. */
    if (!(now.y < 1e8 * start)) break;
    if (now.y < 0.8 * least) {
      least = now.y;
      last_gain = step;
      memcpy(self->best, self->correction, bytes);
    }
    redirect(self, now.z / rho * (alpha / omega), omega);
    rho = now.z;
  }
  add_scaled(count, 1, self->best, x);
  return least / start;
}

static bool find_residual(amsa_bicgstab *self, const amsa_equation *equation, const double *x) {
  if (!apply(equation->matrix, x, self->residual)) return false;
  for (int64_t i = 0; i < self->space->nodes; i++)
    self->residual[i] = (equation->b ? equation->b[i] : 0) - self->residual[i];
  return true;
}

/* The residual is measured against `size` plus each entry of x, or else plus the largest. */
typedef struct {
  bool entrywise;
  double size;
  int64_t rounds; /* after so many, x is returned as it is */
} goal;

/* Sets the weights that make the residual relative, and returns whether all of it is small. */
static bool weigh(amsa_bicgstab *self, goal wanted, const double *x) {
  const amsa_space *space = self->space;
  double size = wanted.size + (wanted.entrywise ? 0 : amsa_space_largest(space, space->nodes, x));
  double own = wanted.entrywise, worst = 0;
  for (int64_t i = 0; i < space->nodes; i++) {
    double residual = isnan(self->residual[i]) ? INFINITY : fabs(self->residual[i]);
    if (residual > worst && !(residual <= precision * (own * fabs(x[i]) + size))) worst = residual;
  }
  amsa_comm_max(space->comm, 1, &worst);
  /* Entries that the residual drowns wait for a later round. */
  if (wanted.entrywise) size += 1e4 * worst;
  for (int64_t i = 0; i < space->nodes; i++) {
    double inverse = 1 / (own * fabs(x[i]) + size);
    self->weight[i] = inverse * inverse;
  }
  return worst == 0;
}

static bool reach(amsa_bicgstab *self, const amsa_equation *equation, goal wanted, double *x) {
  const amsa_space *space = self->space;
  for (int64_t patience = 32, sweeps = 4;; wanted.rounds--) {
    if (!find_residual(self, equation, x)) return false;
    if (weigh(self, wanted, x)) return true;
    for (int64_t sweep = 0; sweep < sweeps; sweep++) {
      const double *move = precondition(equation->preconditioner, self->residual, self->prepared);
      if (!move) return false;
      add_scaled(space->nodes, equation->damping, move, x);
      if (!find_residual(self, equation, x)) return false;
    }
    if (weigh(self, wanted, x) || wanted.rounds == 0) return true;
    bool failed = !(bicgstab(self, equation, patience, x) < 1e-4);
    if (failed) patience += patience / 2;
    sweeps = failed ? 2 * patience : 4;
  }
}

bool amsa_bicgstab_solve(amsa_bicgstab *self, const amsa_equation *equation, double *x) {
  if (equation->entrywise) return reach(self, equation, (goal){true, least_density, INT64_MAX}, x);
  if (equation->within > 0)
    return reach(self, equation, (goal){false, equation->within / precision, INT64_MAX}, x);
  const amsa_space *space = self->space;
  double size = 1e-140 + amsa_space_largest(space, space->nodes, equation->b ? equation->b : x);
  if (!reach(self, equation, (goal){false, size, INT64_MAX}, x)) return false;
  /* Where large terms cancel in an entry, rounding keeps this goal out of reach. */
  goal finer = {true, 1e-140 + AMSA_WIDE_RANGE * equation->ordinary, 8};
  return equation->ordinary == 0 || size <= finer.size || reach(self, equation, finer, x);
}

/* ---- GMRES ---- */

void amsa_gmres_open(amsa_gmres *self, amsa_arena *arena) {
  int64_t depth = self->depth;
  self->basis = AMSA_NEW(arena, double, (depth + 1) * self->size);
  if (self->preconditioner.apply) self->prepared = AMSA_NEW(arena, double, depth * self->size);
  self->triangle = AMSA_NEW(arena, double, (depth + 1) * depth);
}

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

/* Takes the first `count` vectors of the basis out of the next one, whose length is 1 before and
 * after, and adds their weights times `scale` to `coordinate`. Returns the share that was left. */
static double project_out(amsa_gmres *self, int count, double scale, double *coordinate) {
  const amsa_comm *comm = self->space->comm;
  int64_t size = self->size, dots[count];
  double *basis = self->basis, *next = basis + count * size;
  for (int i = 0; i < count; i++) dot_in_units(size, basis + i * size, next, &dots[i]);
  if (comm->size > 1) MPI_Allreduce(MPI_IN_PLACE, dots, count, MPI_INT64_T, MPI_SUM, comm->mpi);
  for (int i = count - 1; i >= 0; i--) { /* the last are still in the cache */
    add_scaled(size, -0x1p-50 * (double)dots[i], basis + i * size, next);
    coordinate[i] += 0x1p-50 * (double)dots[i] * scale;
  }
  return amsa_make_unit(self->space, size, next);
}

/* Makes the vector after the first `count` of the basis orthonormal to them, and writes its
 * coordinates. Classical Gram-Schmidt takes all of them in one reduction. */
static void extend_basis(amsa_gmres *self, int count, double *coordinate) {
  memset(coordinate, 0, (size_t)count * sizeof *coordinate);
  double length = amsa_make_unit(self->space, self->size, self->basis + count * self->size);
  double left = project_out(self, count, length, coordinate);
  /* What is left of a vector that the basis all but spans is not orthogonal to it. */
  if (left < 0.1) left *= project_out(self, count, left * length, coordinate);
  coordinate[count] = left * length;
}

static void rotate(double cosine, double sine, double *pair) {
  double first = cosine * pair[0] + sine * pair[1];
  pair[1] = cosine * pair[1] - sine * pair[0];
  pair[0] = first;
}

static const double *find_direction(const amsa_gmres *self, int column) {
  int from_end = self->depth - 1 - column;
  if (from_end < self->extras) return self->extra[from_end];
  double *room = self->prepared ? self->prepared + column * self->size : NULL;
  return precondition(self->preconditioner, self->basis + column * self->size, room);
}

double amsa_gmres_cycle(amsa_gmres *self, double norm, double tolerance, double *d) {
  int64_t size = self->size, height = self->depth + 1;
  double cosine[height], sine[height], right[height];
  const double *direction[height];
  amsa_combine(size, 1 / norm, self->basis, 0, self->basis, self->basis);
  right[0] = -norm;
  int count = 0;
  for (; count < self->depth && fabs(right[count]) > tolerance * norm; count++) {
    direction[count] = find_direction(self, count);
    if (!apply(self->matrix, direction[count], self->basis + (count + 1) * size)) break;
    double *column = self->triangle + count * height;
    extend_basis(self, count + 1, column);
    for (int i = 0; i < count; i++) rotate(cosine[i], sine[i], column + i);
    double pivot = sqrt(column[count] * column[count] + column[count + 1] * column[count + 1]);
    if (!(pivot > 0 && pivot < INFINITY)) break;
    cosine[count] = column[count] / pivot;
    sine[count] = column[count + 1] / pivot;
    column[count] = pivot;
    right[count + 1] = 0;
    rotate(cosine[count], sine[count], right + count);
  }
  memset(d, 0, (size_t)size * sizeof(double));
  for (int j = count - 1; j >= 0; j--) {
    const double *column = self->triangle + j * height;
    double weight = right[j] / column[j];
    for (int i = 0; i < j; i++) right[i] -= weight * column[i];
    add_scaled(size, weight, direction[j], d);
  }
  return fabs(right[count]) / norm;
}
