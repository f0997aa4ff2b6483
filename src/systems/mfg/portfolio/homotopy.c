/* The stage for small games that defeat the others. It follows the policies that satisfy
 *
 *   F = pi(a|s) advantage(s,a) / mu + 1 - actions pi(a|s) = 0
 *
 * from the uniform one, at a large mu, towards mu = 0. They are the equilibria of the game with the
 * added reward mu sum_a log pi(a|s), and lose less than mu times the actions in a step. The curve
 * is followed by its length (Allgower and Georg, 1990), so it may turn back, and the game need not
 * be monotone. The advantages are exact, and smooth in log pi even where the crowd hangs on the
 * ratios of tiny probabilities. The Jacobian is dense, by differences, and the same on every rank.
 */
#include "linalg/dense.h"
#include "systems/mfg/portfolio/stage.h"

#include <float.h>

enum { FEW_UNKNOWNS = 128, MOST_UNKNOWNS = 640, MOST_CORRECTIONS = 8 };

/* In all. Where transitions see the crowd, one evaluation can take thousands. */
static const double most_passes = 4e6;
/* Of a step, as the largest change of a logarithm. */
static const double longest = 3, shortest = 1e-5;
/* On the curve, F is so small, and the last correction so small a share of the step. */
static const double tolerance = 0.01;
/* A step that turns further than this may have jumped to another curve. */
static const double least_cosine = 0.7;

typedef struct {
  amsa_referee *referee;
  int64_t unknowns; /* log pi, by population, state and action. A point also has log mu */
  double *point, *tangent;

  /* All doubles, saved as one list. */
  struct {
    double length; /* of the next step; 0 before the first */
    double reach;  /* of a difference */
    double passes; /* so far */
  } state;

  /* Scratch. A matrix has the Jacobian, and the tangent as its last row. */
  double *trial, *change, *ahead, *behind, *matrix, *factors;
  double *logits, *policy; /* tables */
  double *whole;           /* a table for the nodes of all ranks */
  amsa_evaluation evaluation;
} homotopy;

static double count_unknowns(const amsa_game_info *info) {
  return (double)info->states * info->populations * info->actions;
}

/* With a horizon, the curve may wind through a pattern in time after another. */
static bool suits(const amsa_game_instance *game) {
  return !game->info.horizon && count_unknowns(&game->info) <= MOST_UNKNOWNS;
}

static double bytes(const amsa_game_instance *game, double nodes) {
  double size = count_unknowns(&game->info) + 1;
  return 16 * (size * size + nodes * game->info.actions);
}

static double patience(const amsa_game_instance *game, double round) {
  (void)game, (void)round;
  return 200;
}

static void *open_stage(amsa_referee *referee, amsa_trial *trial) {
  amsa_arena *arena = &trial->arena;
  const amsa_model *model = trial->model;
  homotopy *self = AMSA_NEW(arena, homotopy, 1);
  if (!self) return NULL;
  self->referee = referee;
  self->unknowns = (int64_t)count_unknowns(model->info);
  int64_t size = self->unknowns + 1;
  double **vectors[] = {&self->point,  &self->tangent, &self->trial,
                        &self->change, &self->ahead,   &self->behind};
  for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
    *vectors[i] = AMSA_NEW(arena, double, size);
  self->matrix = AMSA_NEW(arena, double, size *size);
  self->factors = AMSA_NEW(arena, double, size *size);
  self->logits = AMSA_NEW(arena, double, referee->base.size);
  self->policy = AMSA_NEW(arena, double, referee->base.size);
  self->whole = AMSA_NEW(arena, double, model->space.all_tiles *AMSA_LANES * model->actions);
  amsa_arrays_add(&trial->state, arena,
                  amsa_array_plain("curve_point", AMSA_FLOAT64, self->point, "curve_entry", size));
  amsa_arrays_add(
      &trial->state, arena,
      amsa_array_plain("curve_tangent", AMSA_FLOAT64, self->tangent, "curve_entry", size));
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("homotopy", self->state));
  return self;
}

static void begin(void *context) { ((homotopy *)context)->state.length = 0; }

/* ---- Between points and tables ---- */

/* Where a local node's actions begin in a point. */
static int64_t entry_of(const amsa_model *model, int64_t node) {
  const amsa_space *space = &model->space;
  int64_t population = amsa_node_population(space, node);
  return (population * space->states + amsa_node_state(space, node)) * model->actions;
}

static void write_policy(homotopy *self, const double *point, double *policy) {
  const amsa_model *model = self->referee->base.model;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (amsa_node_is_padding(&model->space, node)) continue;
    double *logits = self->logits + amsa_table_at(node, model->actions);
    const double *entries = point + entry_of(model, node);
    for (int64_t a = 0; a < model->actions; a++) logits[a * AMSA_LANES] = entries[a];
  }
  amsa_policy_softmax(model, self->logits, policy);
}

static void read_table(homotopy *self, const double *table, double *entries) {
  const amsa_model *model = self->referee->base.model;
  const amsa_space *space = &model->space;
  amsa_space_gather(space, (size_t)model->actions * AMSA_LANES * sizeof(double), table,
                    self->whole);
  for (int population = 0; population < space->populations; population++)
    for (int64_t state = 0; state < space->states; state++) {
      int64_t at = amsa_table_at(amsa_space_node(space, state, population), model->actions);
      for (int64_t a = 0; a < model->actions; a++) *entries++ = self->whole[at + a * AMSA_LANES];
    }
}

/* ---- The equations ---- */

/* Leaves the point's policy in `policy`, and its advantages with the referee. */
static bool evaluate(homotopy *self, const double *point) {
  amsa_referee *referee = self->referee;
  amsa_dp *dp = &referee->base.dp;
  write_policy(self, point, self->policy);
  amsa_referee_refill(referee);
  self->evaluation = (amsa_evaluation){.advantage = referee->advantage};
  return amsa_dp_mean_field(dp, self->policy, NULL, &referee->candidate.flow) &&
         amsa_dp_evaluate(dp, self->policy, &referee->candidate.flow, &self->evaluation);
}

/* The sum of a state's equations makes its probabilities sum to 1. An illegal entry stays 0. */
static bool find_residual(homotopy *self, const double *point, double *residual) {
  const amsa_model *model = self->referee->base.model;
  if (!evaluate(self, point)) return false;
  double inverse_mu = amsa_exp(-point[self->unknowns]), *table = self->policy;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (amsa_node_is_padding(&model->space, node)) continue;
    const double *entries = point + entry_of(model, node);
    int64_t at = amsa_table_at(node, model->actions);
    int legal = 0;
    for (int a = 0; a < model->actions; a++) legal += amsa_model_legal(model, node, a);
    for (int a = 0; a < model->actions; a++, at += AMSA_LANES)
      table[at] =
          amsa_model_legal(model, node, a)
              ? 1 + amsa_exp(entries[a]) * (self->referee->advantage[at] * inverse_mu - legal)
              : entries[a];
  }
  read_table(self, table, residual);
  residual[self->unknowns] = 0;
  return true;
}

static bool find_matrix(homotopy *self, double *point) {
  int64_t size = self->unknowns + 1;
  double reach = self->state.reach;
  for (int64_t j = 0; j < size; j++) {
    double entry = point[j];
    point[j] = entry + reach;
    if (!find_residual(self, point, self->ahead)) return false;
    point[j] = entry - reach;
    if (!find_residual(self, point, self->behind)) return false;
    point[j] = entry;
    for (int64_t i = 0; i < self->unknowns; i++)
      self->matrix[i * size + j] = (self->ahead[i] - self->behind[i]) / (2 * reach);
    self->matrix[self->unknowns * size + j] = self->tangent[j];
  }
  return true;
}

static double largest(const homotopy *self, const double *x) {
  double most = 0;
  for (int64_t i = 0; i <= self->unknowns; i++)
    most = isnan(x[i]) ? INFINITY : fmax(most, fabs(x[i]));
  return most;
}

/* x <- matrix^-1 x. Returns its largest entry. */
static double solve(homotopy *self, double *x) {
  int64_t size = self->unknowns + 1;
  memcpy(self->factors, self->matrix, (size_t)(size * size) * sizeof(double));
  amsa_dense_solve(size, self->factors, x);
  return largest(self, x);
}

/* ---- The curve ---- */

/* A large Jacobian is too dear for the last digits. Penalties raise the `scale` of the advantages,
 * and a discount near 1 raises the rounding, so both must agree. */
static bool is_needless(const homotopy *self, double scale) {
  double best = self->referee->state.best, rounding = self->referee->state.rounding;
  return self->unknowns > FEW_UNKNOWNS && best < 1e-5 * scale && best < 1e10 * rounding;
}

/* It begins where the advantages count for little. Differences reach as far as balances their
 * rounding, which a constant in the rewards raises, against their truncation. */
static bool set_out(homotopy *self) {
  const amsa_model *model = self->referee->base.model;
  int64_t last = self->unknowns;
  memset(self->trial, 0, (size_t)(last + 1) * sizeof(double));
  if (!evaluate(self, self->trial)) return false;
  double scale =
      amsa_space_largest(&model->space, self->referee->base.size, self->referee->advantage);
  scale = fmax(scale, self->referee->state.best);
  if (!(scale > 0 && scale < INFINITY) || is_needless(self, scale)) return false;
  double noise = DBL_EPSILON * (1 + fabs(self->evaluation.own_return) / scale);
  self->state.reach = fmin(2 * amsa_pow(noise, 1.0 / 3), 0.01);
  read_table(self, self->policy, self->point);
  for (int64_t i = 0; i < last; i++)
    self->point[i] = self->point[i] > 0 ? amsa_log(self->point[i]) : 0;
  self->point[last] = amsa_log(1000 * scale);
  self->tangent[last] = -1;
  self->state.length = longest;
  return true;
}

/* Brings `trial` back to the curve by Newton's method, at right angles to the tangent. Returns how
 * many Jacobians that took, or 0 if it failed. */
static int correct(homotopy *self) {
  double allowed = fmax(0.5 * self->state.length, tolerance), before = INFINITY,
         distance = INFINITY;
  int jacobians = 0;
  for (int i = 0; find_residual(self, self->trial, self->change); i++) {
    double residual = largest(self, self->change);
    if (residual <= tolerance && distance <= tolerance * self->state.length) return jacobians;
    if (i == MOST_CORRECTIONS || residual == INFINITY) return 0;
    if (i == 0 || residual > 0.1 * before) {
      if (!find_matrix(self, self->trial)) return 0;
      jacobians++;
    }
    before = residual;
    distance = solve(self, self->change);
    if (!(distance <= allowed)) return 0;
    allowed = fmax(distance, 0.1 * allowed);
    for (int64_t j = 0; j <= self->unknowns; j++) self->trial[j] -= self->change[j];
  }
  return 0;
}

/* Leaves the tangent at `trial` in `change`, and returns the cosine of its angle to the last. */
static double find_tangent(homotopy *self) {
  int64_t size = self->unknowns + 1;
  double *next = self->change;
  for (int64_t i = 0; i < size; i++) next[i] = i == self->unknowns;
  double scale = 1 / solve(self, next);
  for (int64_t i = 0; i < size; i++) next[i] *= scale;
  return amsa_dot(size, next, self->tangent) /
         sqrt(amsa_dot(size, next, next) * amsa_dot(size, self->tangent, self->tangent));
}

static bool iterate(void *context) {
  homotopy *self = context;
  amsa_referee *referee = self->referee;
  int64_t size = self->unknowns + 1;
  if (self->state.length == 0) return set_out(self);
  for (int64_t i = 0; i < size; i++)
    self->trial[i] = self->point[i] + self->state.length * self->tangent[i];
  int64_t passes = referee->base.model->passes;
  int jacobians = correct(self);
  bool arrived = jacobians && find_tangent(self) >= least_cosine;
  if (arrived) {
    write_policy(self, self->trial, referee->candidate.policy);
    amsa_referee_judge(referee, INFINITY);
  }
  if (referee->base.budget.interrupted) return true;
  self->state.passes += (double)(referee->base.model->passes - passes);
  if (self->state.passes > most_passes) return false;
  if (!arrived) return (self->state.length *= 0.4) >= shortest;
  memcpy(self->point, self->trial, (size_t)size * sizeof(double));
  memcpy(self->tangent, self->change, (size_t)size * sizeof(double));
  self->state.length = fmin(longest, self->state.length * (jacobians == 1   ? 1.8
                                                           : jacobians == 2 ? 1.2
                                                                            : 0.8));
  return true;
}

const amsa_stage amsa_homotopy_stage = {.suits = suits,
                                        .bytes = bytes,
                                        .patience = patience,
                                        .starts_afresh = true,
                                        .open = open_stage,
                                        .begin = begin,
                                        .iterate = iterate};
