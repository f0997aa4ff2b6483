#include "systems/general_sum/stage_solver.h"

#include "linalg/lu.h"
#include "parallel/space.h"

#include <math.h>

static const double tolerance = 1e-13; /* of a residual, where payoffs have a range of about 1 */

/* A root that lies further than this from a path's guess is not that path's end. */
static const double furthest_end = 0.1;

bool amsa_stage_settle(amsa_stage_solver *self) {
  int64_t n = self->profiles->unknowns;
  amsa_stage_terms *terms = &self->terms;
  terms->stride = n;
  for (amsa_newton_watch watch = {0};;) {
    amsa_stage_game_evaluate(self->profiles, &self->goal, self->x, terms);
    self->evaluations++;
    double residual = amsa_largest(n, terms->residual);
    if (residual < tolerance) return true;
    if (!amsa_newton_goes_on(&watch, residual)) return false;
    amsa_lu_factor(n, terms->matrix, self->pivot);
    amsa_lu_solve(n, terms->matrix, self->pivot, terms->residual);
    for (int64_t a = 0; a < n; a++) self->x[a] -= terms->residual[a];
  }
}

bool amsa_stage_settle_pure(amsa_stage_solver *self, int64_t profile) {
  const amsa_profiles *profiles = self->profiles;
  int64_t players = profiles->players;
  const int32_t *part = profiles->part + profile * players;
  const double *payoff = self->goal.payoff + profile * players, *legal = self->goal.prior;
  for (int64_t a = 0; a < profiles->actions; a++) {
    int64_t i = profiles->owner[a];
    double gain = payoff[(a - part[i]) * profiles->stride[i] * players + i] - payoff[i];
    if (a == part[i] ? legal[a] == 0 : legal[a] > 0 && gain >= 0) return false;
    self->x[a] = a == part[i] ? 1 : gain;
  }
  memcpy(self->x + profiles->actions, payoff, (size_t)players * sizeof(double));
  return amsa_stage_settle(self);
}

/* ---- For the tracer ---- */

static int correct(void *context, const double *point, const double *tangent, double *change) {
  amsa_stage_solver *self = context;
  int64_t n = self->profiles->unknowns;
  amsa_stage_terms *terms = &self->terms;
  terms->stride = n + 1;
  self->traced.u = point[n];
  for (int64_t i = 0; i < self->profiles->count * self->profiles->players; i++)
    self->payoff[i] = (point[n] - 1) * self->slope[i];
  amsa_stage_game_evaluate(self->profiles, &self->traced, point, terms);
  self->evaluations++;
  for (int64_t a = 0; a < n; a++) {
    terms->matrix[a * (n + 1) + n] = terms->by_u[a];
    change[a] = terms->residual[a];
  }
  memcpy(terms->matrix + n * (n + 1), tangent, (size_t)(n + 1) * sizeof(double));
  change[n] = 0;
  int orientation = amsa_lu_factor(n + 1, terms->matrix, self->pivot);
  amsa_lu_solve(n + 1, terms->matrix, self->pivot, change);
  return orientation;
}

static void direct(void *context, double *direction) {
  const amsa_stage_solver *self = context;
  int64_t n = self->profiles->unknowns;
  for (int64_t a = 0; a <= n; a++) direction[a] = a == n;
  amsa_lu_solve(n + 1, self->terms.matrix, self->pivot, direction);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the tracer's type */
static bool finish(void *context, double *guess) {
  amsa_stage_solver *self = context;
  memcpy(self->x, guess, (size_t)self->profiles->unknowns * sizeof(double));
  bool near = amsa_stage_settle(self);
  for (int64_t a = 0; self->traced.smoothing == AMSA_LOGIT && a < self->profiles->actions; a++)
    near &=
        self->goal.prior[a] == 0 || fabs(self->terms.policy[a] - fmax(guess[a], 0)) < furthest_end;
  return near;
}

bool amsa_stage_trace(amsa_stage_solver *self, const double *prior, amsa_smoothing smoothing) {
  const amsa_profiles *profiles = self->profiles;
  for (int64_t i = 0; i < profiles->count * profiles->players; i++)
    self->slope[i] = -self->goal.payoff[i];
  self->traced = (amsa_stage_game){self->payoff, self->slope, prior, .smoothing = smoothing};
  amsa_stage_game_origin(profiles, prior, smoothing, self->path.point);
  amsa_tracer_begin(&self->tracer, &self->path, smoothing == AMSA_LOGIT ? 0.02 : 0.1);
  amsa_trail_outcome outcome = AMSA_TRAIL_GOES_ON;
  for (int64_t steps = 1000 + 50 * profiles->actions; steps && outcome == AMSA_TRAIL_GOES_ON;
       steps--)
    outcome = amsa_tracer_step(&self->tracer, &self->path);
  if (outcome == AMSA_TRAIL_FINISHED) return true;
  self->traced.u = self->path.point[profiles->unknowns];
  amsa_stage_game_policy(profiles, &self->traced, self->path.point, self->terms.policy);
  return false;
}

void amsa_stage_solver_open(amsa_stage_solver *self, const amsa_profiles *profiles,
                            amsa_arena *arena) {
  int64_t n = profiles->unknowns;
  *self = (amsa_stage_solver){
      .profiles = profiles,
      .tracer = {amsa_comm_alone(), 1, n, self, correct, direct, .finish = finish},
      .path = {.pace = &self->pace}};
  double **points[] = {&self->x,          &self->terms.policy, &self->terms.residual,
                       &self->terms.by_u, &self->tracer.trial, &self->tracer.change,
                       &self->path.point, &self->path.tangent};
  for (size_t i = 0; i < sizeof points / sizeof *points; i++)
    *points[i] = AMSA_NEW(arena, double, n + 1);
  self->terms.matrix = AMSA_NEW(arena, double, (n + 1) * (n + 1));
  self->pivot = AMSA_NEW(arena, int32_t, n + 1);
  self->payoff = AMSA_NEW(arena, double, profiles->count * profiles->players);
  self->slope = AMSA_NEW(arena, double, profiles->count * profiles->players);
}
