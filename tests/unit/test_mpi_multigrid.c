/* The multigrid on walks over a square, against known solutions, alone and on all ranks. */
#include "linalg/krylov.h"
#include "linalg/multigrid.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { DEPTH = 40 };

typedef struct {
  int64_t width, height, stride; /* place p is state p * stride, modulo their number */
  int fields, populations;
  double leak, pin, direct_work;
  int most_products;
} walk;

typedef struct {
  walk walk;
  amsa_space space;
  amsa_multigrid grid;
  double *whole, *weight, *product;
  int products;
} problem;

/* Of a global unknown, in [field][node]; the others are numbered as the multigrid does. */
static int64_t by_field(const problem *self, int64_t unknown) {
  int fields = self->walk.fields;
  return unknown % fields * self->space.all_tiles * AMSA_LANES + unknown / fields;
}

static void put(problem *self, int64_t from, int64_t row, int64_t column, double value) {
  int64_t local = from - self->space.first_tile * AMSA_LANES;
  if (self->product)
    self->product[by_field(self, row)] += value * self->whole[by_field(self, column)];
  else if (local >= 0 && local < self->space.nodes)
    amsa_multigrid_add(&self->grid, row, column, value);
}

/* With L = I - P, the matrix is leak + L, or [leak + L, 1; -3 L, L]. A node adds its links to its
 * neighbours' rows, which other ranks may own. */
static void list(problem *self) {
  walk w = self->walk;
  int64_t states = w.width * w.height, n = w.fields;
  for (int64_t from = 0; from < self->space.all_tiles * AMSA_LANES; from++) {
    int64_t tile = from / AMSA_LANES, state = tile / w.populations * AMSA_LANES + from % AMSA_LANES;
    if (state >= states) continue;
    put(self, from, from * n, from * n, w.leak);
    if (n == 2) put(self, from, from * n, from * n + 1, 1);
    const int64_t moves[] = {1, states - 1, w.width, states - w.width};
    for (int m = 0; m < 4; m++) {
      int64_t to = amsa_space_node(&self->space, (state + moves[m] * w.stride) % states,
                                   (int)(tile % w.populations));
      for (int f = 0; f < n; f++)
        for (int g = 0; g <= f; g++) {
          double rate = (m < 2 ? 0.3 : 0.2) * (f == g ? 1 : -3);
          put(self, from, to * n + f, to * n + g, rate);
          put(self, from, to * n + f, from * n + g, -rate);
        }
    }
  }
}

static bool multiply(void *context, const double *x, double *y) {
  problem *self = context;
  const amsa_space *space = &self->space;
  int fields = self->walk.fields;
  int64_t all = space->all_tiles * AMSA_LANES;
  double mean[AMSA_MAX_POPULATIONS];
  for (int f = 0; f < fields; f++)
    amsa_space_gather(space, AMSA_LANES * sizeof *x, x + f * space->nodes, self->whole + f * all);
  self->product = memset(self->whole + fields * all, 0, (size_t)(fields * all) * sizeof *x);
  list(self);
  amsa_space_totals(space, x + (fields - 1) * space->nodes, mean);
  for (int f = 0; f < fields; f++)
    for (int64_t i = 0; i < space->nodes; i++)
      y[f * space->nodes + i] = self->product[f * all + space->first_tile * AMSA_LANES + i] +
                                self->weight[i] * self->grid.pin[f] *
                                    mean[amsa_node_population(space, i)] / (double)space->states;
  self->products++;
  return true;
}

/* Checks the solution, and returns a sum that all its bits enter. */
static double solve(walk w, const amsa_comm *comm) {
  amsa_arena arena = {0};
  amsa_error error = {0};
  problem self = {.walk = w};
  self.space = amsa_space_of_rank(comm, comm->rank, w.width * w.height, w.populations);
  const amsa_space *space = &self.space;
  self.grid = (amsa_multigrid){.space = space, .fields = w.fields, .direct_work = w.direct_work};
  self.grid.pin[w.fields - 1] = w.pin;
  int64_t size = w.fields * space->nodes;
  self.whole = AMSA_NEW(&arena, double, 4 * space->all_tiles * AMSA_LANES);
  self.weight = AMSA_NEW(&arena, double, space->nodes);
  double *wanted = AMSA_NEW(&arena, double, size), *x = AMSA_NEW(&arena, double, size);
  for (int64_t i = 0; i < size; i++) {
    int64_t node = i % space->nodes, state = amsa_node_state(space, node);
    self.weight[node] = state < space->states;
    wanted[i] = self.weight[node] * (sin(3e-4 * (double)state) + (double)(state % 3 + (i > node)));
  }
  amsa_multigrid_begin(&self.grid);
  list(&self);
  assert_int_equal(amsa_multigrid_prepare(&self.grid, self.weight, &error), AMSA_OK);
  assert_int_equal(self.grid.exact, w.direct_work > 1);

  amsa_gmres gmres = {.space = space, .size = size, .depth = DEPTH, .matrix = {multiply, &self}};
  gmres.preconditioner = (amsa_operator){amsa_multigrid_apply, &self.grid};
  amsa_gmres_open(&gmres, &arena);
  multiply(&self, wanted, gmres.basis);
  double norm = sqrt(amsa_space_dot(space, size, gmres.basis, gmres.basis));
  assert_true(amsa_gmres_cycle(&gmres, norm, 1e-9, x) <= 1e-9);
  assert_in_range(self.products - 1, 1, w.most_products);
  amsa_combine(size, 1, x, 1, wanted, x);
  assert_true(amsa_space_largest(space, size, x) < 1e-5);
  double digest = amsa_space_dot(space, size, x, x);
  amsa_multigrid_close(&self.grid);
  amsa_arena_release(&arena);
  return digest;
}

static void solves_in_few_products_with_the_same_bits_as_one_rank(void **state) {
  amsa_comm world;
  amsa_comm_open(&world, MPI_COMM_WORLD);
  double shared = solve(*(walk *)*state, &world);
  if (world.rank == 0) assert_true(solve(*(walk *)*state, amsa_comm_alone()) == shared);
  amsa_comm_close(&world);
}

#define CASE(name, ...)                                                                \
  {                                                                                    \
    name, solves_in_few_products_with_the_same_bits_as_one_rank, NULL, NULL, &(walk) { \
      __VA_ARGS__                                                                      \
    }                                                                                  \
  }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  const struct CMUnitTest tests[] = {
      CASE("values", 190, 190, 1, 1, 1, 1e-5, 0, 0, 25),
      CASE("a singular matrix of two populations", 90, 70, 1, 1, 2, 0, 0.01, 0, 25),
      CASE("two fields", 110, 100, 1, 2, 1, 0.05, 0.1, 0, 30),
      CASE("scattered numbers", 110, 100, 4507, 1, 1, 1e-5, 0, 0, 25),
      CASE("a narrow chain is factorised", 3, 3001, 4507, 2, 2, 0.05, 0.1, 1e8, 2),
      CASE("unless that is too much work", 30, 30, 1, 2, 1, 0.05, 0.1, 1, 30)};
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  MPI_Finalize();
  return failures;
}
