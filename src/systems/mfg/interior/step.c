#include "systems/mfg/interior/step.h"

#include "base/elementary.h"

#include <math.h>

static const double least_share = 0.05; /* of a mass or a slack that a step leaves */

/* States that do not shorten a step, and are only kept from their bounds: this share of all, and
 * those with less than this share of an even crowd's mass. */
static const double outliers = 0.01, light = 0.05;

/* Of the part of a density that moves by its logarithm. */
static const double steepest_drop = 8, steepest_rise = 3;
static const double least_density = 1e-100;

/* Leaves in `change` and `target` the relative changes of x and z in Newton's whole step, and in
 * `fall` each state's most negative one, negated. What moves by logarithms is left out. */
AMSA_VECTORISED(static, find_falls,
                (amsa_interior_equations * equations, const double *restrict growth,
                 double *restrict fall),
                (equations, growth, fall)) {
  const double *u = equations->point.crowd.density, *policy = equations->point.policy;
  const double *slack = equations->point.slack, *aim = equations->aim;
  const double *thinness = equations->thinness;
  double *restrict change = equations->change, *restrict target = equations->target;
  memset(fall, 0, (size_t)equations->model->space.nodes * sizeof *fall);
  AMSA_EACH_ENTRY(equations->model, at, i) {
    double x = u[i] * policy[at];
    double of_mass = (target[at] + change[at]) / x - 1 - thinness[i] * growth[i];
    double of_slack = aim[at] / (policy[at] * slack[at]) - 1 - of_mass;
    change[at] = x > 0 ? of_mass : 0;
    target[at] = x > 0 ? of_slack : 0;
    double worse = change[at] < target[at] ? -change[at] : -target[at];
    fall[i] = worse > fall[i] ? worse : fall[i];
  }
}

/* From a histogram of the falls, with 16 bins to an octave. */
static double choose_length(const amsa_interior_equations *equations, const double *fall) {
  enum { BINS = 512, BIN_BITS = 48 };
  const amsa_space *space = &equations->model->space;
  const int64_t lowest = (int64_t)(amsa_bits_of(0.5) >> BIN_BITS);
  int64_t count[BINS] = {0}, all = 0;
  for (int64_t i = 0; i < space->nodes; i++) {
    int64_t bin = (int64_t)(amsa_bits_of(fall[i]) >> BIN_BITS) - lowest;
    count[bin < 0 ? 0 : (bin < BINS ? bin : BINS - 1)] +=
        equations->point.crowd.density[i] * (double)space->states > light;
  }
  if (space->comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, count, BINS, MPI_INT64_T, MPI_SUM, space->comm->mpi);
  for (int bin = 0; bin < BINS; bin++) all += count[bin];
  int bin = BINS - 1;
  for (int64_t beyond = count[bin]; bin > 0 && (double)beyond <= outliers * (double)all;)
    beyond += count[--bin];
  return fmin(1, (1 - least_share) / amsa_from_bits((uint64_t)(lowest + bin + 1) << BIN_BITS));
}

double amsa_interior_measure_step(amsa_interior_equations *equations, const double *unknowns,
                                  double *spare) {
  amsa_interior_multiply(equations, unknowns, spare);
  find_falls(equations, unknowns + equations->model->space.nodes, spare);
  return choose_length(equations, spare);
}

/* After a very short step the whole correction would be wild, and an aim below 0 jams the path. */
void amsa_interior_correct_aim(amsa_interior_equations *equations, double length) {
  const amsa_model *model = equations->model;
  const amsa_interior_point *point = &equations->point;
  double weight = fmin(1, 2 * length), *aim = equations->aim;
  AMSA_EACH_ENTRY(model, at, i) {
    double left_out =
        point->policy[at] * point->slack[at] * equations->change[at] * equations->target[at];
    if (point->crowd.density[i] * (double)model->space.states > light)
      aim[at] = fmax(aim[at] - weight * left_out, 0.1 * aim[at]);
  }
}

static void move_values(amsa_interior_equations *equations, const double *unknowns, double length) {
  const amsa_space *space = &equations->model->space;
  amsa_interior_point *point = &equations->point;
  double mean[AMSA_MAX_POPULATIONS];
  amsa_interior_means(equations, unknowns, mean);
  for (int64_t i = 0; i < space->nodes; i++)
    if (point->crowd.density[i] > 0)
      point->value[i] += length * (unknowns[i] - mean[amsa_node_population(space, i)]);
  for (int p = 0; p < space->populations; p++)
    point->gain[p] +=
        length * (1 - amsa_interior_discount(equations) + equations->pin[0]) * mean[p];
}

static void move_masses(amsa_interior_equations *equations, const double *growth, double length,
                        double *sum) {
  const amsa_model *model = equations->model;
  amsa_interior_point *point = &equations->point;
  for (int64_t at = 0; at < model->table; at++) {
    double mass = 1 + length * equations->change[at], slack = 1 + length * equations->target[at];
    point->policy[at] *= mass > least_share ? mass : least_share;
    point->slack[at] *= slack > least_share ? slack : least_share;
  }
  amsa_interior_normalise(model, point->policy, sum);
  double *u = point->crowd.density;
  for (int64_t i = 0; i < model->space.nodes; i++) {
    double rest = length * equations->thinness[i] * growth[i];
    double factor =
        rest > 0 ? 1 + fmin(rest, steepest_rise) : amsa_exp_inline(fmax(rest, -steepest_drop));
    if (u[i] > 0) u[i] = fmax(u[i] * sum[i] * factor, least_density);
  }
}

/* Raises the states that have fallen far below what flows into them, as their rows would swamp the
 * next equations. Returns the imbalance. */
static double fill_holes(amsa_interior_equations *equations, double *inflow) {
  enum { MOST_PASSES = 50, DEPTH = 3 };
  amsa_model *model = equations->model;
  const amsa_space *space = &model->space;
  double *u = equations->point.crowd.density;
  bool found = true;
  for (int pass = 0; found && pass < MOST_PASSES; pass++) {
    amsa_model_push(model, u, equations->point.policy, inflow);
    found = false;
    for (int64_t i = 0; i < space->nodes; i++)
      if (inflow[i] > DEPTH * u[i] && u[i] > 0) u[i] = inflow[i], found = true;
    found = amsa_comm_any(space->comm, found);
  }
  amsa_space_normalise(space, 1, u);
  amsa_interior_evaluate(equations);
  amsa_model_push(model, u, equations->point.policy, inflow);
  for (int64_t i = 0; i < space->nodes; i++) inflow[i] = fabs(inflow[i] - u[i]);
  return amsa_space_dot(space, space->nodes, inflow, NULL) / space->populations;
}

/* The larger of the crowd's mean and all states', as the crowd must not cool far ahead of the empty
 * states. */
static double find_heat(amsa_interior_equations *equations, double *aim, double *reached) {
  const amsa_model *model = equations->model;
  const amsa_interior_point *point = &equations->point;
  int64_t nodes = model->space.nodes;
  for (int64_t i = 0; i < nodes; i++) aim[i] = reached[i] = 0;
  AMSA_EACH_ENTRY(model, at, i) {
    aim[i] += point->policy[at] > 0 ? equations->temperature[i] : 0;
    reached[i] += point->policy[at] * point->slack[at];
  }
  double of_crowd = amsa_interior_mean(equations, reached);
  of_crowd /= amsa_interior_mean(equations, aim);
  double of_all = amsa_space_dot(&model->space, nodes, reached, NULL);
  return fmax(of_crowd, of_all / amsa_space_dot(&model->space, nodes, aim, NULL));
}

amsa_interior_step amsa_interior_take_step(amsa_interior_equations *equations,
                                           const double *unknowns, double length, double *spare) {
  int64_t nodes = equations->model->space.nodes;
  amsa_interior_step step = {.length = length};
  move_values(equations, unknowns, step.length);
  move_masses(equations, unknowns + nodes, step.length, spare);
  step.imbalance = fill_holes(equations, spare);
  step.heat = find_heat(equations, spare, spare + nodes);
  return step;
}

/* Densities are compared relative to the bulk of the crowd. One that is felt moves by a limited
 * factor, and a large one hardly at all, since a well that is slightly too deep takes all of the
 * induced crowd. */
void amsa_interior_reseat(amsa_interior_equations *equations, const double *induced) {
  const amsa_space *space = &equations->model->space;
  const double reach = 30, tolerated = 0.5, unfelt = 1e-5 / (double)space->states;
  double *u = equations->point.crowd.density, *apart = equations->total;
  double bulk[AMSA_MAX_POPULATIONS];
  amsa_interior_evaluate(equations);
  for (int64_t i = 0; i < space->nodes; i++)
    apart[i] = u[i] > 0 ? amsa_log_inline(fmax(induced[i], 1e-300) / u[i]) : 0;
  amsa_interior_means(equations, apart, bulk);
  for (int64_t i = 0; i < space->nodes; i++) {
    if (u[i] == 0) continue;
    double shift = apart[i] - bulk[amsa_node_population(space, i)];
    shift -= fmax(-tolerated, fmin(shift, tolerated));
    double most_factor = 1 + reach * 0.1 / (0.1 + u[i] * (double)space->states);
    double low = u[i] > unfelt ? u[i] / most_factor : least_density;
    double high = fmax(most_factor * u[i], unfelt);
    u[i] = fmax(low, fmin(u[i] * amsa_exp_inline(fmax(-600, fmin(shift, 600))), high));
  }
  fill_holes(equations, apart);
}
