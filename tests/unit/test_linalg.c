/* The Krylov solvers and elimination, against solutions that are known beforehand. */
#include "linalg/elimination.h"
#include "linalg/krylov.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { N = 4 * AMSA_LANES, DEPTH = 10, MOST_CYCLES = 1000 };

/* A walk on a line, whose ends reflect, and A = I - discount P. */
static const double up = 0.55, down = 0.4, discount = 0.999;

typedef struct {
  amsa_space space;
  amsa_arena arena;
  double wanted[N], b[N], x[N];
  int products, calls; /* of A, and of the preconditioner */
  int allowed_calls;
  amsa_elimination direct;
} walk;

static bool apply_walk(void *context, const double *x, double *y) {
  ((walk *)context)->products++;
  for (int i = 0; i < N; i++) {
    double above = x[i < N - 1 ? i + 1 : i], below = x[i > 0 ? i - 1 : i];
    y[i] = x[i] - discount * (up * above + down * below + (1 - up - down) * x[i]);
  }
  return true;
}

static void gauss_seidel(int sweeps, const double *b, double *x) {
  memset(x, 0, N * sizeof *x);
  for (int sweep = 0; sweep < sweeps; sweep++)
    for (int i = N - 1; i >= 0; i--) {
      double rise = i < N - 1 ? up : 0, fall = i > 0 ? down : 0;
      double around = rise * x[(i + 1) % N] + fall * x[(i + N - 1) % N];
      x[i] = (b[i] + discount * around) / (1 - discount * (1 - rise - fall));
    }
}

static bool smooth(void *context, const double *x, double *y) {
  walk *self = context;
  gauss_seidel(20, x, y);
  return ++self->calls <= self->allowed_calls;
}

static bool smooth_unevenly(void *context, const double *x, double *y) {
  walk *self = context;
  gauss_seidel(5 + 15 * (self->calls++ % 3), x, y);
  return true;
}

static int set_up(void **state) {
  static walk self;
  self = (walk){amsa_space_of_rank(amsa_comm_alone(), 0, N, 1), .allowed_calls = INT32_MAX};
  for (int i = 0; i < N; i++) self.wanted[i] = 2 + sin(0.1 * i) + i % 3;
  apply_walk(&self, self.wanted, self.b);
  *state = &self;
  return 0;
}

static int tear_down(void **state) {
  amsa_arena_release(&((walk *)*state)->arena);
  return 0;
}

static void restart(walk *self) {
  for (int i = 0; i < N; i++) self->x[i] = 0;
  self->products = 0;
}

static void assert_solved(const walk *self) {
  for (int i = 0; i < N; i++) assert_true(fabs(self->x[i] - self->wanted[i]) < 1e-9);
}

static bool run_bicgstab(walk *self, amsa_operator preconditioner) {
  amsa_bicgstab solver;
  amsa_bicgstab_open(&solver, &self->space, &self->arena);
  restart(self);
  amsa_equation equation = {{apply_walk, self}, preconditioner, self->b, .damping = 1};
  return amsa_bicgstab_solve(&solver, &equation, self->x);
}

static void bicgstab_solves_and_a_preconditioner_saves_products(void **state) {
  walk *self = *state;
  assert_true(run_bicgstab(self, (amsa_operator){0}));
  assert_solved(self);
  int plain = self->products;
  assert_true(run_bicgstab(self, (amsa_operator){smooth, self}));
  assert_solved(self);
  assert_true(4 * self->products < plain);
}

static void bicgstab_stops_wherever_the_preconditioner_does(void **state) {
  walk *self = *state;
  for (self->allowed_calls = 0; self->allowed_calls < 8; self->allowed_calls++) {
    self->calls = 0;
    assert_false(run_bicgstab(self, (amsa_operator){smooth, self}));
  }
}

static double find_residual(walk *self, double *r) {
  apply_walk(self, self->x, r);
  amsa_combine(N, 1, r, -1, self->b, r);
  return sqrt(amsa_space_dot(&self->space, N, r, r));
}

/* Each cycle must leave the share of the residual that it says. Returns the products. */
static int run_gmres(walk *self, amsa_operator preconditioner, int extras) {
  double *extra = self->wanted;
  amsa_gmres solver = {
      &self->space,    N, DEPTH, {apply_walk, self}, preconditioner, .extra = &extra,
      .extras = extras};
  amsa_gmres_open(&solver, &self->arena);
  restart(self);
  double d[N], norm = find_residual(self, solver.basis);
  for (int cycle = 0; norm > 1e-13 && cycle < MOST_CYCLES; cycle++) {
    double promised = norm * amsa_gmres_cycle(&solver, norm, 1e-8, d);
    amsa_combine(N, 1, self->x, 1, d, self->x);
    norm = find_residual(self, solver.basis);
    assert_true(fabs(norm - promised) < 1e-12);
  }
  assert_solved(self);
  return self->products;
}

static void gmres_solves_and_a_preconditioner_saves_products(void **state) {
  walk *self = *state;
  int plain = run_gmres(self, (amsa_operator){0}, 0);
  assert_true(4 * run_gmres(self, (amsa_operator){smooth, self}, 0) < plain);
  assert_true(4 * run_gmres(self, (amsa_operator){smooth_unevenly, self}, 0) < plain);
}

static void gmres_takes_the_solution_from_an_extra_direction(void **state) {
  walk *self = *state;
  assert_true(run_gmres(self, (amsa_operator){0}, 1) <= 3 * DEPTH);
}

static void allow_steps(void *context) {
  for (int i = 1; i < N; i++) amsa_elimination_allow(&((walk *)context)->direct, i, i - 1);
}

static void add_steps(void *context) {
  amsa_elimination *direct = &((walk *)context)->direct;
  for (int i = 1; i < N; i++) {
    amsa_elimination_add(direct, i - 1, i, 1, up);
    amsa_elimination_add(direct, i, i - 1, 1, down);
  }
}

static void elimination_gives_values_and_the_law_of_detailed_balance(void **state) {
  walk *self = *state;
  amsa_transitions steps = {allow_steps, add_steps, self};
  amsa_error error;
  assert_int_equal(amsa_elimination_open(&self->direct, &self->space, steps, &self->arena, &error),
                   AMSA_OK);
  amsa_elimination_solve(&self->direct, false, 1 - discount, self->b, 0, self->x);
  assert_solved(self);
  double law[N] = {1}, ratio = up / down, first = (ratio - 1) / (pow(ratio, N) - 1);
  amsa_elimination_limit(&self->direct, true, law, law);
  for (int i = 0; i < N; i++) assert_true(fabs(law[i] / (first * pow(ratio, i)) - 1) < 1e-12);
}

#define WALK_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      WALK_TEST(bicgstab_solves_and_a_preconditioner_saves_products),
      WALK_TEST(bicgstab_stops_wherever_the_preconditioner_does),
      WALK_TEST(gmres_solves_and_a_preconditioner_saves_products),
      WALK_TEST(gmres_takes_the_solution_from_an_extra_direction),
      WALK_TEST(elimination_gives_values_and_the_law_of_detailed_balance)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
