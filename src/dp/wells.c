#include "dp/wells.h"

#include "model/policy.h"

#include <math.h>

/* A set is a vector of 0 and this, which no policy and probability can make underflow. */
static const double member = 1e300;
static const double strong_flow = 1e-3;  /* in a step, as a share of a state's mean density */
static const double longest_drain = 1e7; /* steps */

void amsa_wells_open(amsa_wells *self, amsa_model *model, amsa_krylov *krylov, amsa_arena *arena) {
  *self = (amsa_wells){.model = model, .krylov = krylov};
  double **vectors[AMSA_WELLS_VECTORS] = {&self->core, &self->reached, &self->high, &self->low};
  for (int i = 0; i < AMSA_WELLS_VECTORS; i++)
    *vectors[i] = AMSA_NEW(arena, double, model->space.nodes);
  self->tile = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
}

static bool spend(amsa_wells *self) {
  return amsa_budget_spend(self->budget, self->model->space.comm);
}

static bool is_everything(const amsa_wells *self, const double *set) {
  bool lacks = false;
  for (int64_t i = 0; i < self->model->space.nodes; i++) lacks |= set[i] == 0;
  return !amsa_comm_any(self->model->space.comm, lacks);
}

/* mean = P v on a tile. */
AMSA_INLINE void expect_tile(amsa_wells *self, int64_t tile, const double *shared, double *mean) {
  int actions = self->model->actions;
  amsa_model_backup(self->model, tile, shared, self->tile);
  amsa_tile_average(actions, self->policy + tile * actions * AMSA_LANES, self->tile, mean);
}

AMSA_VECTORISED(static, add_feeders,
                (amsa_wells * self, const double *density, double *set, bool *grew),
                (self, density, set, grew)) {
  const amsa_space *space = &self->model->space;
  const double *shared = amsa_model_share(self->model, set, 0);
  double least = density ? member * strong_flow / (double)space->states : 0, flow[AMSA_LANES];
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    double *restrict inside = set + tile * AMSA_LANES;
    int64_t before = 0, after = 0;
    for (int l = 0; l < AMSA_LANES; l++) before += inside[l] != 0;
    if (before == AMSA_LANES) continue;
    expect_tile(self, tile, shared, flow);
    if (density)
      for (int l = 0; l < AMSA_LANES; l++) flow[l] *= density[tile * AMSA_LANES + l];
    for (int l = 0; l < AMSA_LANES; l++) inside[l] = flow[l] > least ? member : inside[l];
    for (int l = 0; l < AMSA_LANES; l++) after += inside[l] != 0;
    *grew |= after > before;
  }
}

/* Adds to a set the states that lead to it: by strong flows of a density, or if that is NULL at
 * all.
 */
static bool flood(amsa_wells *self, const double *density, double *set) {
  for (bool grew = true; amsa_comm_any(self->model->space.comm, grew);) {
    if (!spend(self)) return false;
    grew = false;
    add_feeders(self, density, set, &grew);
  }
  return true;
}

/* Adds to `reached` the states that it leads to. */
static bool follow(amsa_wells *self) {
  for (bool grew = !is_everything(self, self->reached);
       amsa_comm_any(self->model->space.comm, grew);) {
    if (!spend(self)) return false;
    grew = false;
    amsa_model_push(self->model, self->reached, self->policy, self->high);
    for (int64_t i = 0; i < self->model->space.nodes; i++) {
      if (self->reached[i] != 0 || self->high[i] == 0) continue;
      self->reached[i] = member;
      grew = true;
    }
  }
  return true;
}

typedef struct {
  const double *policy, *shared;
  double *x; /* the tile's, as the policy is */
  bool rose;
} rise;

static void rise_to_successor(void *context, int64_t row, int64_t slot, double probability) {
  (void)probability;
  rise *visit = context;
  if (visit->policy[row] == 0 || !(visit->shared[slot] > visit->x[row % AMSA_LANES])) return;
  visit->x[row % AMSA_LANES] = visit->shared[slot];
  visit->rose = true;
}

/* Replaces each entry by the largest of those at the states that it can reach. */
static bool spread_largest(amsa_wells *self, double *x) {
  amsa_model *model = self->model;
  for (rise visit = {.rose = true}; amsa_comm_any(model->space.comm, visit.rose);) {
    if (!spend(self)) return false;
    visit = (rise){.shared = amsa_model_share(model, x, 0)};
    for (int64_t tile = 0; tile < model->space.tiles; tile++) {
      visit.policy = self->policy + tile * model->actions * AMSA_LANES;
      visit.x = x + tile * AMSA_LANES;
      amsa_model_visit(model, tile, rise_to_successor, &visit);
    }
  }
  return true;
}

AMSA_VECTORISED(static, subtract_expectation, (amsa_wells * self, const double *x, double *y),
                (self, x, y)) {
  const double *shared = amsa_model_share(self->model, x, 0);
  double mean[AMSA_LANES];
  for (int64_t at = 0; at < self->model->space.nodes; at += AMSA_LANES) {
    expect_tile(self, at / AMSA_LANES, shared, mean);
    for (int l = 0; l < AMSA_LANES; l++) y[at + l] = x[at + l] - self->low[at + l] * mean[l];
  }
}

static bool apply_outside_core(void *context, const double *x, double *y) {
  amsa_wells *self = context;
  if (--self->products < 0 || !spend(self)) return false;
  subtract_expectation(self, x, y);
  return true;
}

/* The mean time to the core solves t = 1 + P t outside it. A residual of at most 1/2 proves that
 * the true times are at most twice those found. */
static bool drains(amsa_wells *self) {
  const amsa_space *space = &self->model->space;
  if (is_everything(self, self->core)) return true;
  double *outside = self->low, *time = self->high;
  for (int64_t i = 0; i < space->nodes; i++) time[i] = outside[i] = self->core[i] == 0;
  amsa_equation equation = {apply_outside_core, self, outside, .damping = 1, .within = 0.5};
  return amsa_krylov_solve(self->krylov, &equation, time) &&
         amsa_space_largest(space, space->nodes, time) <= longest_drain;
}

/* Different for all nodes, and higher for a density that is twice as high. */
static double height(const amsa_space *space, const double *density, int64_t i) {
  int exponent = 0;
  frexp(density[i] + 1e-300, &exponent);
  return 0x1p40 * exponent + (double)(space->first_tile * AMSA_LANES + i);
}

/* Writes the highest entry of each node's population. */
static void find_tops(const amsa_space *space, const double *x, double *top) {
  double of_population[AMSA_MAX_POPULATIONS];
  for (int p = 0; p < AMSA_MAX_POPULATIONS; p++) of_population[p] = -INFINITY;
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    double *most = &of_population[amsa_tile_population(space, tile)];
    for (int l = 0, lanes = amsa_tile_lanes(space, tile); l < lanes; l++)
      if (x[tile * AMSA_LANES + l] > *most) *most = x[tile * AMSA_LANES + l];
  }
  amsa_comm_max(space->comm, space->populations, of_population);
  for (int64_t i = 0; i < space->nodes; i++)
    top[i] = of_population[amsa_tile_population(space, i / AMSA_LANES)];
}

/* The core starts from the highest state of each closed class, and strong flows join others to it.
 * States that the start never leads to count as core. */
bool amsa_wells_trust_density(amsa_wells *self, const double *start, const double *density) {
  const amsa_space *space = &self->model->space;
  double *core = self->core, *high = self->high, *low = self->low;
  for (int64_t i = 0; i < space->nodes; i++)
    self->reached[i] = start[i] > 0 || density[i] > 0 ? member : 0;
  if (!follow(self)) return false;

  /* Mostly, a population has one class. */
  for (int64_t i = 0; i < space->nodes; i++) high[i] = height(space, density, i);
  find_tops(space, high, low);
  for (int64_t i = 0; i < space->nodes; i++)
    core[i] = self->reached[i] == 0 || high[i] == low[i] ? member : 0;
  if (!flood(self, density, core)) return false;
  if (is_everything(self, core)) return true;
  memcpy(low, core, (size_t)space->nodes * sizeof(double));
  if (!flood(self, NULL, low)) return false;
  if (is_everything(self, low)) return drains(self);

  /* A state is the highest of a closed class if it is the highest in reach of all that it reaches.
   */
  if (!spread_largest(self, high)) return false;
  for (int64_t i = 0; i < space->nodes; i++) low[i] = -high[i];
  if (!spread_largest(self, low)) return false;
  for (int64_t i = 0; i < space->nodes; i++) {
    bool highest = high[i] == height(space, density, i) && high[i] == -low[i];
    core[i] = self->reached[i] == 0 || highest ? member : 0;
  }
  return flood(self, density, core) && drains(self);
}

static void mark_level_core(amsa_wells *self, const double *gain, double slack) {
  const amsa_space *space = &self->model->space;
  for (int64_t i = 0; i < space->nodes; i++) {
    bool level = self->high[i] + self->low[i] <= slack + 1e-11 * fabs(gain[i]);
    self->core[i] = level || amsa_node_state(space, i) >= space->states ? member : 0;
  }
}

/* Iteration keeps the true gain a mean of the gains found at the states in reach. The core is where
 * those are all the same. */
bool amsa_wells_trust_gain(amsa_wells *self, const double *gain, double slack) {
  const amsa_space *space = &self->model->space;
  for (int64_t i = 0; i < space->nodes; i++) self->low[i] = -gain[i];
  find_tops(space, gain, self->high);
  find_tops(space, self->low, self->low);
  mark_level_core(self, gain, slack);
  if (is_everything(self, self->core)) return true;

  for (int64_t i = 0; i < space->nodes; i++) self->high[i] = gain[i], self->low[i] = -gain[i];
  if (!spread_largest(self, self->high) || !spread_largest(self, self->low)) return false;
  mark_level_core(self, gain, slack);
  return drains(self);
}
