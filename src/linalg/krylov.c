#include "linalg/krylov.h"

#include <math.h>
#include <string.h>

static const double tolerance = 2e-14;     /* of the residual, relative to the solution */
static const double least_density = 1e-20; /* smaller ones count as this large */

void amsa_krylov_open(amsa_krylov *self, const amsa_space *space, amsa_arena *arena) {
  self->space = space;
  double **vectors[AMSA_KRYLOV_VECTORS] = {&self->residual, &self->shadow, &self->direction,
                                           &self->moved,    &self->turned, &self->correction,
                                           &self->best,     &self->weight};
  for (int i = 0; i < AMSA_KRYLOV_VECTORS; i++) *vectors[i] = AMSA_NEW(arena, double, space->nodes);
}

/* x += a y */
AMSA_VECTORISED(static, add_scaled,
                (int64_t count, double a, const double *restrict y, double *restrict x),
                (count, a, y, x)) {
  for (int64_t i = 0; i < count; i++) x[i] += a * y[i];
}

AMSA_VECTORISED(static, add_products,
                (const amsa_krylov *self, const double *x, const double *y, const double *z,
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
static products multiply(const amsa_krylov *self, const double *x, const double *y,
                         const double *z) {
  amsa_sum sums[2] = {{0}};
  double values[2];
  add_products(self, x, y, z, sums);
  amsa_comm_sum(self->space->comm, 2, sums, values);
  return (products){values[0], values[1]};
}

AMSA_VECTORISED(static, redirect, (const amsa_krylov *self, double beta, double omega),
                (self, beta, omega)) {
  const double *restrict residual = self->residual, *restrict moved = self->moved;
  double *restrict direction = self->direction;
  for (int64_t i = 0, count = self->space->nodes; i < count; i++)
    direction[i] = residual[i] + beta * (direction[i] - omega * moved[i]);
}

/* From `residual`, until it is small or has not fallen for `patience` steps. Adds the best
 * correction to x, and returns the factor by which that cut the residual's square. */
static double bicgstab(amsa_krylov *self, const amsa_equation *equation, int64_t patience,
                       double *x) {
  int64_t count = self->space->nodes;
  size_t bytes = (size_t)count * sizeof(double);
  memcpy(self->shadow, self->residual, bytes);
  memcpy(self->direction, self->residual, bytes);
  memset(self->correction, 0, bytes);
  memset(self->best, 0, bytes);
  double start = multiply(self, self->residual, self->residual, NULL).y, least = start, rho = start;
  double enough = fmax(1e-20 * start, tolerance * tolerance);
  for (int64_t step = 0, last_gain = 0;
       least > enough && step - last_gain < patience + last_gain / 2; step++) {
    if (!equation->apply(equation->context, self->direction, self->moved)) break;
    double alpha = rho / multiply(self, self->moved, self->shadow, NULL).y;
    add_scaled(count, alpha, self->direction, self->correction);
    add_scaled(count, -alpha, self->moved, self->residual);
    if (!equation->apply(equation->context, self->residual, self->turned)) break;
    products turned = multiply(self, self->turned, self->residual, self->turned);
    double omega = turned.z > 0 ? turned.y / turned.z : 0;
    add_scaled(count, omega, self->residual, self->correction);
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

static bool find_residual(amsa_krylov *self, const amsa_equation *equation, const double *x) {
  if (!equation->apply(equation->context, x, self->residual)) return false;
  for (int64_t i = 0; i < self->space->nodes; i++)
    self->residual[i] = (equation->b ? equation->b[i] : 0) - self->residual[i];
  return true;
}

/* The residual is judged against `size` plus each entry of x, or else plus the largest. */
typedef struct {
  bool entrywise;
  double size;
  int64_t rounds; /* after so many, x is returned as it is */
} goal;

/* Sets the weights that make the residual relative, and returns whether all of it is small. */
static bool weigh(amsa_krylov *self, goal wanted, const double *x) {
  const amsa_space *space = self->space;
  double size = wanted.size + (wanted.entrywise ? 0 : amsa_space_largest(space, space->nodes, x));
  double own = wanted.entrywise, worst = 0;
  for (int64_t i = 0; i < space->nodes; i++) {
    double residual = isnan(self->residual[i]) ? INFINITY : fabs(self->residual[i]);
    if (residual > worst && !(residual <= tolerance * (own * fabs(x[i]) + size))) worst = residual;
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

static bool reach(amsa_krylov *self, const amsa_equation *equation, goal wanted, double *x) {
  const amsa_space *space = self->space;
  for (int64_t patience = 32, sweeps = 4;; wanted.rounds--) {
    if (!find_residual(self, equation, x)) return false;
    if (weigh(self, wanted, x)) return true;
    for (int64_t sweep = 0; sweep < sweeps; sweep++) {
      add_scaled(space->nodes, equation->damping, self->residual, x);
      if (!find_residual(self, equation, x)) return false;
    }
    if (weigh(self, wanted, x) || wanted.rounds == 0) return true;
    bool failed = !(bicgstab(self, equation, patience, x) < 1e-4);
    if (failed) patience += patience / 2;
    sweeps = failed ? 2 * patience : 4;
  }
}

bool amsa_krylov_solve(amsa_krylov *self, const amsa_equation *equation, double *x) {
  if (equation->entrywise) return reach(self, equation, (goal){true, least_density, INT64_MAX}, x);
  if (equation->within > 0)
    return reach(self, equation, (goal){false, equation->within / tolerance, INT64_MAX}, x);
  const amsa_space *space = self->space;
  double size = 1e-140 + amsa_space_largest(space, space->nodes, equation->b ? equation->b : x);
  if (!reach(self, equation, (goal){false, size, INT64_MAX}, x)) return false;
  /* Where large terms cancel in an entry, rounding keeps this goal out of reach. */
  goal finer = {true, 1e-140 + AMSA_WIDE_RANGE * equation->ordinary, 8};
  return equation->ordinary == 0 || size <= finer.size || reach(self, equation, finer, x);
}
