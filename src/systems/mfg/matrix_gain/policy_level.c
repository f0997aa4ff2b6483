#include "systems/mfg/matrix_gain/policy_level.h"

enum {
  LANES = AMSA_LANES,
  MOST_STEPS = 8,     /* in a renewal */
  MOST_UNSETTLED = 3, /* of those */
  MOST_HALVINGS = 3
};

/* The temperature's bound, relative to the noise, and the most that it falls and rises at once. */
static const double heat = 0.5, cooling = 0.7, warming = 1.2;
static const double settled_residual = 0.15; /* relative to the temperature */
static const double significant = 3;         /* an advantage, relative to the noise */
static const double unseen = -4;             /* a logit whose probability moves little */
static const double even_weight = 0.1;       /* of all states in a norm, beside the occupancy's 1 */

/* ---- Norms ---- */

/* Sets `mean` to that of two policies, and `weight` to its product with the states' weights. */
static void set_weights(amsa_policy_level *self, const double *one, const double *other) {
  const amsa_model *model = self->fast.model;
  const amsa_space *space = &model->space;
  double total = (1 + even_weight) * (double)(model->layers * space->populations);
  int64_t rows = (int64_t)model->actions * LANES;
  for (int64_t tile = 0; tile < model->layers * space->tiles; tile++) {
    const double *density = self->here.flow.density + tile * LANES;
    const double *visits = model->info->horizon ? density : self->here.visits + tile * LANES;
    int lanes = amsa_tile_lanes(space, tile % space->tiles);
    double state[LANES] = {0};
    for (int l = 0; l < lanes; l++)
      state[l] = ((density[l] + visits[l]) / 2 + even_weight / (double)space->states) / total;
    for (int64_t row = tile * rows; row < (tile + 1) * rows; row += LANES)
      for (int l = 0; l < LANES; l++) {
        self->mean[row + l] = (one[row + l] + other[row + l]) / 2;
        self->weight[row + l] = state[l] * self->mean[row + l];
      }
  }
}

static int64_t size_of(const amsa_policy_level *self) { return self->gmres.size; }

/* The root mean square of x less each state's mean. It overwrites x. */
static double norm(const amsa_policy_level *self, double *x) {
  amsa_centre(self->fast.model, self->mean, x);
  for (int64_t i = 0; i < size_of(self); i++) x[i] *= x[i];
  return sqrt(amsa_space_dot(&self->fast.model->space, size_of(self), self->weight, x));
}

static double *find_residual(const amsa_policy_level *self, const amsa_levels *at,
                             double *residual) {
  double softness = self->control.temperature + self->fast.entropy;
  amsa_combine(size_of(self), 1, at->q, -softness, at->logits, residual);
  return residual;
}

/* ---- One step ---- */

static double diagonal(const amsa_policy_level *self) {
  return 1 / self->control.step + self->control.temperature + self->fast.entropy;
}

/* y = (dQ / dtheta) x / diagonal */
static bool answer(amsa_policy_level *self, const double *x, double *y) {
  if (!amsa_fast_levels_answer(&self->fast, x, y)) return false;
  amsa_centre(self->fast.model, self->here.policy, y);
  amsa_combine(size_of(self), 1 / diagonal(self), y, 0, y, y);
  return true;
}

/* GMRES sees entries times `weight`, which holds square roots meanwhile. */
static bool apply(void *context, const double *x, double *y) {
  amsa_policy_level *self = context;
  for (int64_t i = 0; i < size_of(self); i++) self->work[i] = x[i] / self->weight[i];
  if (!answer(self, self->work, y)) return false;
  for (int64_t i = 0; i < size_of(self); i++) y[i] = x[i] - self->weight[i] * y[i];
  return true;
}

/* GMRES begins from the explicit step. */
static bool find_delta(amsa_policy_level *self) {
  const amsa_space *space = &self->fast.model->space;
  int64_t size = size_of(self);
  double *delta = self->delta, *weight = self->weight, *start = self->gmres.basis;
  set_weights(self, self->here.policy, self->here.policy);
  amsa_centre(self->fast.model, self->here.policy,
              find_residual(self, &self->here, self->residual));
  amsa_combine(size, 1 / diagonal(self), self->residual, 0, self->residual, delta);
  if (!answer(self, delta, start)) return false;
  for (int64_t i = 0; i < size; i++) {
    weight[i] = sqrt(weight[i] + 1e-200);
    start[i] *= -weight[i];
    self->work[i] = weight[i] * delta[i];
  }
  double enough = 0.05 * sqrt(amsa_space_dot(space, size, self->work, self->work));
  double left = sqrt(amsa_space_dot(space, size, start, start));
  if (!(left > enough)) return true;
  amsa_gmres_cycle(&self->gmres, left, enough / left, self->mean);
  for (int64_t i = 0; i < size; i++) delta[i] += self->mean[i] / weight[i];
  return true;
}

/* The step was found for a probability that grows by the factor 1 + change, and its exponential
 * would overshoot. Up to `unseen` it may rise freely. */
static double move_logit(double logit, double change) {
  double from = fmax(logit, unseen);
  return logit + change <= from ? logit + change : from + amsa_log(1 + logit + change - from);
}

/* Solves `there`, a part of delta away. Each state's logits keep their largest at 0. */
static bool try_part(amsa_policy_level *self, double part) {
  const amsa_model *model = self->fast.model;
  double *logits = self->there.logits, best[LANES];
  int64_t rows = (int64_t)model->actions * LANES;
  for (int64_t i = 0; i < size_of(self); i++)
    logits[i] = move_logit(self->here.logits[i], part * self->delta[i]);
  if (!(amsa_space_largest(&model->space, size_of(self), logits) < 1e200)) return false;
  for (int64_t tile = 0; tile < model->layers * model->space.tiles; tile++, logits += rows) {
    const double *barred = amsa_tile_barred(model, tile % model->space.tiles);
    amsa_tile_best(model->actions, barred, logits, best);
    for (int64_t i = 0; i < rows; i++)
      logits[i] = barred && barred[i] != 0 ? 0 : logits[i] - best[i % LANES];
  }
  amsa_policy_softmax_all(model, self->there.logits, self->there.policy);
  memcpy(self->there.flow.density, self->here.flow.density,
         (size_t)model->space.nodes * sizeof(double));
  return amsa_fast_levels_solve(&self->fast, &self->there);
}

/* Whether the trial step leaves less of the implicit step's equation unmet. */
static bool is_better(amsa_policy_level *self, double part) {
  set_weights(self, self->here.policy, self->there.policy);
  memcpy(self->work, self->residual, (size_t)size_of(self) * sizeof(double));
  double before = norm(self, self->work) + 1e-3 * self->control.temperature;
  find_residual(self, &self->there, self->work);
  for (int64_t i = 0; i < size_of(self); i++)
    self->work[i] -= (self->there.logits[i] - self->here.logits[i]) / self->control.step;
  return norm(self, self->work) <= (1 - 0.3 * part) * before;
}

static bool take_step(amsa_policy_level *self) {
  amsa_gain_control *control = &self->control;
  bool found = find_delta(self);
  for (int halvings = 0; found && halvings <= MOST_HALVINGS; halvings++) {
    double part = 1.0 / (1 << halvings);
    if (!try_part(self, part) || !is_better(self, part)) continue;
    amsa_levels old = self->here;
    self->here = self->there;
    self->there = old;
    self->fast.at = &self->here;
    if (!halvings)
      control->step = fmin(2 * control->step, 100 / (control->temperature + self->fast.entropy));
    return true;
  }
  control->step /= 3;
  return amsa_fast_levels_solve(&self->fast, &self->here);
}

/* ---- The temperature ---- */

/* An action counts also if the policy has yet to take it up. */
static bool has_settled(amsa_policy_level *self) {
  double softness = self->control.temperature + self->fast.entropy;
  find_residual(self, &self->here, self->residual);
  amsa_combine(size_of(self), 1 / softness, self->residual, 1, self->here.logits, self->work);
  amsa_policy_softmax_all(self->fast.model, self->work, self->work);
  set_weights(self, self->here.policy, self->work);
  return norm(self, self->residual) < settled_residual * softness;
}

/* The noise shows in how far the new batch has moved the advantages. The weights are set. */
static void measure_noise(amsa_policy_level *self, const double *f, double lambda) {
  amsa_gain_control *control = &self->control;
  bool first = control->renewals++ == 0;
  amsa_combine(size_of(self), 1, self->here.q, first ? 0 : 1, f, self->work);
  double moved = norm(self, self->work);
  if (first) {
    control->temperature = control->noise = moved > 0 ? moved : 1e-100;
    control->step = 1 / control->temperature;
    return;
  }
  double fresh = control->renewals == 2 ? 1 : 0.3;
  control->noise += fresh * (moved / sqrt(lambda) - control->noise);
}

/* A given policy stands until the samples tell it from an equilibrium. */
static bool stands(amsa_policy_level *self, const double *f, double lambda) {
  const amsa_model *model = self->fast.model;
  amsa_gain_control *control = &self->control;
  amsa_combine(size_of(self), 1, self->here.q, -self->fast.entropy, self->here.logits,
               self->residual);
  for (int64_t at = 0; at < size_of(self); at += model->table)
    amsa_policy_greedy(model, self->residual + at, self->work + at);
  set_weights(self, self->here.policy, self->work);
  measure_noise(self, f, lambda);
  return control->renewals < 3 || norm(self, self->residual) <= significant * control->noise;
}

/* The learning then begins near it. A pure policy's advantages would be no guide to their scale. */
static bool soften(amsa_policy_level *self) {
  for (int64_t i = 0; i < size_of(self); i++)
    self->here.logits[i] = fmax(self->here.logits[i], unseen);
  amsa_policy_softmax_all(self->fast.model, self->here.logits, self->here.policy);
  self->control = (amsa_gain_control){0};
  return amsa_fast_levels_solve(&self->fast, &self->here);
}

/* Below this, rounding would pass for advantage. */
static double least_temperature(amsa_policy_level *self) {
  set_weights(self, self->here.policy, self->here.policy);
  for (int64_t i = 0; i < size_of(self); i++) self->work[i] = fabs(self->here.q[i]);
  return 1e-100 +
         1e-10 * amsa_space_dot(&self->fast.model->space, size_of(self), self->weight, self->work);
}

bool amsa_policy_level_renew(amsa_policy_level *self, const double *f, double lambda) {
  amsa_gain_control *control = &self->control;
  if (!amsa_fast_levels_solve(&self->fast, &self->here)) return false;
  if (control->given != 0 && stands(self, f, lambda)) return true;
  if (control->given != 0 && !soften(self)) return false;
  set_weights(self, self->here.policy, self->here.policy);
  measure_noise(self, f, lambda);
  double least =
      fmax(fmin(warming * control->temperature, heat * control->noise), least_temperature(self));
  for (int step = 0, unsettled = 0; step < MOST_STEPS && unsettled < MOST_UNSETTLED; step++) {
    control->temperature =
        fmax(least, (control->settled != 0 ? cooling : 1) * control->temperature);
    if (!take_step(self)) return false;
    control->settled = has_settled(self);
    unsettled += control->settled == 0;
    self->at_floor = control->settled != 0 && control->temperature == least;
    if (self->at_floor) break;
  }
  return true;
}

int amsa_policy_level_open(amsa_policy_level *self, amsa_error *error) {
  amsa_model *model = self->fast.model;
  amsa_arena *arena = &model->arena;
  self->gmres = (amsa_gmres){&model->space, model->layers * model->table, AMSA_GAIN_DIRECTIONS,
                             .matrix = {apply, self}};
  amsa_gmres_open(&self->gmres, arena);
  self->here = amsa_levels_allocate(model, arena);
  self->there = amsa_levels_allocate(model, arena);
  double **tables[] = {&self->residual, &self->delta, &self->weight, &self->mean, &self->work};
  for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
    *tables[i] = AMSA_NEW(arena, double, size_of(self));
  return amsa_comm_agree(model->space.comm, amsa_arena_check(arena, error), error);
}
