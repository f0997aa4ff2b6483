#include "systems/mfg/interior/solve.h"

#include <math.h>

enum { DEPTH = 40, USUAL_DEPTH = 10 };

/* A factorisation may take so many multiplications for each transition, and so many in all. */
static const double direct_share = 3000, most_direct_work = 4e9, most_direct_entries = 1e7;

double amsa_interior_solver_bytes(const amsa_game_info *info, double nodes) {
  /* A state's successors, if its actions' overlap as they do on a grid; and its links in K. */
  double successors = fmin(0.5 * info->actions * info->mean_successors, (double)info->states);
  double links = 0.5 * info->actions * fmin(info->actions - 1, 6);
  double entries = nodes * (2 * successors + links);
  double krylov = 8 * 4 * USUAL_DEPTH * nodes;
  return amsa_multigrid_bytes(2 * nodes, entries + 8 * nodes, entries) + krylov;
}

double amsa_interior_direct_work(amsa_interior_equations *equations) {
  const amsa_model *model = equations->model;
  double moves = amsa_game_rows(model->info) * model->info->mean_successors;
  double work = fmin(direct_share * moves, most_direct_work);
  double entries = amsa_interior_exact_entries(equations);
  return entries <= most_direct_entries && entries * model->actions <= work ? work : 0;
}

static bool multiply(void *context, const double *x, double *y) {
  amsa_interior_solver *self = context;
  amsa_interior_multiply(self->equations, x, y);
  for (int64_t i = 0; i < self->equations->size; i++) y[i] *= self->weight[i];
  self->products++;
  return true;
}

/* A cycle is as dear as many passes, so each asks for a stop. */
static bool precondition(void *context, const double *x, double *y) {
  amsa_interior_solver *self = context;
  amsa_budget *budget = self->budget;
  if (budget->should_stop)
    budget->interrupted =
        amsa_comm_any(self->grid.space->comm, budget->should_stop(budget->context));
  for (int64_t i = 0; i < self->equations->size; i++)
    y[i] = self->plain[i] = x[i] / self->weight[i];
  return !budget->interrupted && amsa_multigrid_apply(&self->grid, self->plain, y);
}

/* A row counts by its state's mass. In an empty state the values still count a little, and the
 * density as far as it is felt. */
static void weigh_rows(amsa_interior_solver *self) {
  const amsa_interior_equations *equations = self->equations;
  const amsa_model *model = equations->model;
  const amsa_flow *crowd = &equations->point.crowd;
  int64_t nodes = model->space.nodes;
  double lift = 1e-3 / (double)model->space.states;
  for (int64_t i = 0; i < nodes; i++) {
    double felt = fabs(equations->slope[amsa_table_at(i, model->actions)]) / self->unit;
    self->weight[i] = 4 / self->unit * sqrt(crowd->density[i] + lift);
    self->weight[nodes + i] = sqrt(crowd->density[i] + (fmin(felt, 1) + 1e-12) * lift);
  }
  double size = amsa_interior_aggregate_size(equations);
  for (int64_t i = 2 * nodes; i < equations->size; i++) self->weight[i] = 1 / size;
}

static void allocate(amsa_interior_solver *self) {
  int64_t size = self->equations->size;
  self->gmres = (amsa_gmres){.space = self->grid.space,
                             .size = size,
                             .depth = DEPTH,
                             .matrix = {multiply, self},
                             .preconditioner = {precondition, self}};
  amsa_gmres_open(&self->gmres, &self->arena);
  self->weight = AMSA_NEW(&self->arena, double, size);
  self->plain = AMSA_NEW(&self->arena, double, size);
}

int amsa_interior_solver_prepare(amsa_interior_solver *self, amsa_error *error) {
  amsa_interior_equations *equations = self->equations;
  amsa_multigrid *grid = &self->grid;
  grid->space = &equations->model->space;
  grid->fields = 2;
  grid->direct_work = self->direct_work;
  memcpy(grid->pin, equations->pin, sizeof grid->pin);
  AMSA_TRY(amsa_interior_prepare(equations, grid, error));
  if (self->direct_work > 0 && !grid->exact) {
    self->direct_work = grid->direct_work = 0;
    amsa_multigrid_close(grid);
    AMSA_TRY(amsa_interior_prepare(equations, grid, error));
  }
  if (!self->weight) allocate(self);
  AMSA_TRY(amsa_comm_agree(grid->space->comm, amsa_arena_check(&self->arena, error), error));
  weigh_rows(self);
  return AMSA_OK;
}

void amsa_interior_solver_release(amsa_interior_solver *self) {
  amsa_arena_release(&self->arena);
  amsa_multigrid_close(&self->grid);
  self->weight = NULL;
}

void amsa_interior_solve(amsa_interior_solver *self, double *vector) {
  amsa_gmres *gmres = &self->gmres;
  for (int64_t i = 0; i < gmres->size; i++) gmres->basis[i] = -self->weight[i] * vector[i];
  double norm = sqrt(amsa_space_dot(gmres->space, gmres->size, gmres->basis, gmres->basis));
  self->products = 0;
  self->share = fmax(1e-7, fmin(0.01, self->within / norm));
  self->left = norm > 0 ? amsa_gmres_cycle(gmres, norm, self->share, vector) : norm;
  if (!isfinite(amsa_space_dot(gmres->space, gmres->size, vector, vector))) self->left = NAN;
}
