#include "systems/mfg/interior/central_path.h"

#include "base/elementary.h"
#include "solver/trial.h"
#include "systems/mfg/interior/start.h"
#include "systems/mfg/interior/step.h"

#include <math.h>

enum { PATIENCE = 10 }; /* steps */

/* Shares of an even crowd's density: at which a state is half thin, and below which it is empty. */
static const double thin = 0.1, empty = 1e-3;

void amsa_central_path_open(amsa_central_path *path, amsa_model *model, double entropy,
                            amsa_arrays *state, amsa_arena *arena) {
  int64_t nodes = model->space.nodes;
  amsa_interior_point point = {.crowd = amsa_flow_allocate(model, arena),
                               .policy = AMSA_NEW(arena, double, model->table),
                               .slack = AMSA_NEW(arena, double, model->table),
                               .value = AMSA_NEW(arena, double, nodes),
                               .gain = AMSA_NEW(arena, double, model->space.populations)};
  path->equations = (amsa_interior_equations){.model = model, .entropy = entropy, .point = point};
  amsa_interior_equations_open(&path->equations, arena);
  path->spare = AMSA_NEW(arena, double, path->equations.size);
  path->unknowns = AMSA_NEW(arena, double, path->equations.size);
  const amsa_array saved[] = {
      amsa_model_vectors(model, "path_density", point.crowd.density),
      amsa_model_tables(model, "path_policy", point.policy),
      amsa_model_tables(model, "path_slack", point.slack),
      amsa_model_vectors(model, "path_value", point.value),
      amsa_array_plain("path_gain", AMSA_FLOAT64, point.gain, "gain", model->space.populations),
      amsa_array_plain("path_aggregates", AMSA_FLOAT64, point.crowd.aggregates, "aggregate",
                       model->info->aggregates),
      AMSA_SAVED_NUMBERS("central_path", path->state)};
  for (size_t i = 0; i < sizeof saved / sizeof *saved; i++)
    if (saved[i].length > 0) amsa_arrays_add(state, arena, saved[i]);
}

static void begin(amsa_central_path *path, amsa_budget *budget) {
  path->state.barrier = amsa_interior_start(&path->equations, budget, &path->state.unit);
  if (budget->interrupted) return;
  path->state.loss = path->state.marked_loss = path->state.marked_barrier = INFINITY;
  path->state.direct_work = amsa_interior_direct_work(&path->equations);
}

/* A state's share of the barrier goes with the root of its mass, which keeps a step from emptying
 * it. With a discount its policy counts even if it ends empty, so there it stays cool. */
static void set_temperatures(amsa_interior_equations *equations, double barrier) {
  const amsa_space *space = &equations->model->space;
  const double *u = equations->point.crowd.density, hottest = 3;
  bool cools = equations->model->info->discount < 1 || equations->entropy > 0;
  double *root = equations->temperature, total[AMSA_MAX_POPULATIONS];
  for (int64_t i = 0; i < space->nodes; i++) root[i] = sqrt(u[i]);
  amsa_space_totals(space, root, total);
  for (int64_t i = 0; i < space->nodes; i++) {
    double coolness = root[i] * total[amsa_node_population(space, i)];
    equations->temperature[i] = u[i] > 0 ? barrier / fmax(coolness, cools ? 1 / hottest : 0) : 0;
    equations->thinness[i] = cools ? thin / (thin + u[i] * (double)space->states) : 0;
  }
  AMSA_EACH_ENTRY(equations->model, at, i) equations->aim[at] = equations->temperature[i];
}

/* The best action's advantage: the larger of its means over the crowd and, with a discount, over
 * the initial distribution. A thin state's value is less sure, and adds its error. It spoils q. */
static double find_regret(amsa_interior_equations *equations, double *regret) {
  const amsa_model *model = equations->model;
  const amsa_space *space = &model->space;
  const double *policy = equations->point.policy;
  double *q = equations->q, *best = equations->spare;
  for (int64_t at = 0; equations->entropy > 0 && at < model->table; at++)
    q[at] -= policy[at] > 0 ? equations->entropy * amsa_log_inline(policy[at]) : 0;
  amsa_interior_best(model, q, best);
  memset(regret, 0, (size_t)space->nodes * sizeof *regret);
  AMSA_EACH_ENTRY(model, at, i) regret[i] += policy[at] * (best[i] - q[at]);
  double *error = equations->total;
  for (int64_t i = 0; i < space->nodes; i++)
    error[i] = -equations->point.value[i] - equations->point.gain[amsa_node_population(space, i)];
  AMSA_EACH_ENTRY(model, at, i) error[i] += policy[at] * (q[at] + equations->point.slack[at]);
  for (int64_t i = 0; i < space->nodes; i++)
    regret[i] += equations->point.crowd.density[i] > 0
                     ? equations->thinness[i] * equations->thinness[i] * fabs(error[i])
                     : 0;
  double settled = amsa_interior_mean(equations, regret) * space->populations;
  double initial = amsa_space_dot(space, space->nodes, model->initial, regret);
  return model->info->discount < 1 && initial > settled ? initial : settled;
}

/* Where a state mixes two actions, the multigrid's Laplacian is stiff in more directions than the
 * true matrix, and ever more so as it cools. Inertia bounds that stiffness. */
static void adapt_inertia(amsa_central_path *path, const amsa_interior_solver *solver) {
  double digits = -amsa_log_inline(solver->left) / amsa_log_inline(10);
  if (solver->products > 6 * digits)
    path->state.inertia = fmax(2 * path->state.inertia, 10 * path->state.barrier);
  if (solver->products < 4 * digits) path->state.inertia /= 3;
  path->state.inertia = fmin(path->state.inertia, path->state.unit);
}

/* The barrier falls less after a short step or a failed solve, and not far below the loss. */
static void lower_barrier(amsa_central_path *path, const amsa_interior_solver *solver,
                          amsa_interior_step step) {
  const amsa_model *model = path->equations.model;
  double factor = fmax((1 - step.length) * (1 - step.length), 0.1 * solver->left / solver->share);
  path->state.barrier *= step.heat * fmin(fmax(factor, 0.1), 0.3);
  path->state.barrier = fmax(path->state.barrier, 1e-3 * path->state.loss / model->actions);
}

static void note_progress(amsa_central_path *path) {
  path->state.waited++;
  if (path->state.loss < path->state.marked_loss / 2)
    path->state.marked_loss = path->state.loss, path->state.waited = 0;
  if (path->state.barrier < path->state.marked_barrier / 2)
    path->state.marked_barrier = path->state.barrier, path->state.waited = 0;
}

static bool has_empty_states(const amsa_interior_equations *equations) {
  const amsa_space *space = &equations->model->space;
  const double *u = equations->point.crowd.density;
  bool found = false;
  for (int64_t i = 0; i < space->nodes; i++)
    found |= u[i] > 0 && u[i] * (double)space->states < empty;
  return amsa_comm_any(space->comm, found);
}

/* Prepares and solves the equations. */
static int solve_anew(amsa_central_path *path, bool damped, amsa_error *error) {
  path->equations.damped = damped;
  amsa_interior_linearise(&path->equations, path->unknowns);
  AMSA_TRY(amsa_interior_solver_prepare(&path->solver, error));
  amsa_interior_solve(&path->solver, path->unknowns);
  return AMSA_OK;
}

/* Whether a density is to change by so much that rounding would decide the policy's step. */
static bool is_wild(const amsa_central_path *path) {
  const amsa_space *space = &path->equations.model->space;
  return !(path->solver.left < 0.5) ||
         amsa_space_largest(space, space->nodes, path->unknowns + space->nodes) > 1e8;
}

/* The step's length, or NaN if there is none. A short step is worth a correction, which needs no
 * new multigrid; but among empty states the correction is no surer than the step. */
static double find_length(amsa_central_path *path) {
  amsa_interior_equations *equations = &path->equations;
  if (isnan(path->solver.left)) return NAN;
  double length = amsa_interior_measure_step(equations, path->unknowns, path->spare);
  if (length > 0.8 || path->state.has_empty_states) return length;
  amsa_interior_correct_aim(equations, length);
  amsa_interior_linearise(equations, path->unknowns);
  amsa_interior_solve(&path->solver, path->unknowns);
  if (isnan(path->solver.left)) return NAN;
  return amsa_interior_measure_step(equations, path->unknowns, path->spare);
}

static void take_step(amsa_central_path *path, double length) {
  amsa_interior_equations *equations = &path->equations;
  const amsa_interior_solver *solver = &path->solver;
  if (isnan(length)) {
    path->state.waited = PATIENCE;
    return;
  }
  amsa_interior_step step = amsa_interior_take_step(equations, path->unknowns, length, path->spare);
  path->state.direct_work = solver->direct_work;
  path->state.length = step.length;
  path->state.loss = find_regret(equations, path->spare);
  path->state.loss += amsa_interior_aversion(equations) * step.imbalance;
  path->state.has_empty_states = has_empty_states(equations);
  adapt_inertia(path, solver);
  lower_barrier(path, solver, step);
  note_progress(path);
}

int amsa_central_path_advance(amsa_central_path *path, amsa_budget *budget, amsa_error *error) {
  amsa_interior_equations *equations = &path->equations;
  bool first = path->state.unit == 0;
  if (first) begin(path, budget);
  if (budget->interrupted) return AMSA_OK;
  amsa_interior_evaluate(equations);
  amsa_interior_find_slopes(equations);
  double unit = amsa_interior_spread(equations) + path->state.barrier * equations->model->actions;
  unit = fmin(unit, path->state.unit);
  equations->inertia = path->state.inertia;
  set_temperatures(equations, path->state.barrier);
  amsa_interior_solver *solver = &path->solver;
  solver->equations = equations;
  solver->budget = budget;
  solver->unit = unit;
  solver->within = 0.3 * path->state.loss / unit;
  solver->direct_work = path->state.direct_work;
  AMSA_TRY(solve_anew(path, false, error));
  if (!budget->interrupted && path->state.has_empty_states && is_wild(path))
    AMSA_TRY(solve_anew(path, true, error));
  double length = budget->interrupted ? NAN : find_length(path);
  if (!budget->interrupted) take_step(path, length);
  if (budget->interrupted && first) path->state.unit = 0;
  return AMSA_OK;
}

bool amsa_central_path_has_ended(const amsa_central_path *path) {
  if (path->state.unit == 0) return false;
  return path->state.waited >= PATIENCE || !(path->state.loss > 0) ||
         !(path->state.barrier < 1e3 * path->state.unit);
}

double amsa_central_path_gap(const amsa_central_path *path) {
  double discount = path->equations.model->info->discount;
  return path->state.loss / (discount < 1 ? 1 - discount : 1);
}

void amsa_central_path_policy(const amsa_central_path *path, double *policy) {
  const amsa_interior_point *point = &path->equations.point;
  AMSA_EACH_ENTRY(path->equations.model, at, i)
  if (point->crowd.density[i] > 0) policy[at] = point->policy[at];
}

void amsa_central_path_estimate(const amsa_central_path *path, const amsa_flow *flow,
                                double *value) {
  const amsa_model *model = path->equations.model;
  const amsa_interior_point *point = &path->equations.point;
  double discount = model->info->discount, horizon = discount < 1 ? 1 / (1 - discount) : 0;
  for (int64_t i = 0; i < model->space.nodes; i++) {
    flow->density[i] = point->crowd.density[i];
    value[i] = point->value[i] + horizon * point->gain[amsa_node_population(&model->space, i)];
  }
  for (int k = 0; k < model->info->aggregates; k++)
    flow->aggregates[k] = point->crowd.aggregates[k];
}
