#include "systems/general_sum/damping.h"

#include <math.h>

enum { PATIENCE = 30 }; /* steps */

static const double first_damping = 0.01, growth = 3, fading = 0.6;
static const double leap = 0.2, longest_leap = 1; /* in a probability */
static const double barely = 1e-12; /* the size of y just after its sign has changed */

/* Makes a state's probabilities sum to 1. */
static void project(const amsa_damped_newton *self, int64_t state) {
  const amsa_profiles *profiles = self->equations->profiles;
  double *policy = self->equations->policy + state * profiles->actions,
         *x = self->point + state * profiles->unknowns;
  memcpy(policy, x, (size_t)profiles->actions * sizeof *x);
  amsa_profiles_normalise(profiles, self->uniform + state * profiles->actions, policy);
  for (int64_t a = 0; a < profiles->actions; a++) x[a] = policy[a] > 0 ? policy[a] : x[a];
}

void amsa_damped_begin(amsa_damped_newton *self, const double *point) {
  const amsa_tracer *tracer = &self->equations->tracer;
  memcpy(self->point, point, (size_t)(tracer->states * tracer->unknowns) * sizeof *point);
  for (int64_t s = 0; s < tracer->states; s++) {
    project(self, s);
    self->damping[s] = first_damping;
    self->unrest[s] = 0;
  }
  *self->progress = (struct amsa_damped_progress){INFINITY, INFINITY, PATIENCE};
}

static bool has_come_near(const amsa_damped_newton *self) {
  return self->progress->least < self->progress->first / 100;
}

static double leap_of(const amsa_damped_newton *self, int64_t state) {
  const amsa_tracer *tracer = &self->equations->tracer;
  double longest = 0;
  for (int64_t at = state * tracer->unknowns, a = 0; a < self->equations->profiles->actions; a++)
    if (self->point[at + a] > 0) longest = fmax(longest, fabs(tracer->change[at + a]));
  return longest;
}

static void damp_more(const amsa_damped_newton *self, int64_t state, double residual) {
  self->damping[state] = fmin(fmax(growth * self->damping[state], residual / 10), 1);
}

static void move(amsa_damped_newton *self, int64_t state, double residual) {
  const amsa_profiles *profiles = self->equations->profiles;
  const double *change = self->equations->tracer.change + state * profiles->unknowns;
  double *x = self->point + state * profiles->unknowns;
  bool changed = false, leapt = leap_of(self, state) > leap;
  for (int64_t a = 0; a < profiles->unknowns; a++) {
    double y = x[a] - change[a];
    bool legal = a < profiles->actions && self->uniform[state * profiles->actions + a] > 0;
    if (legal && (y > 0) != (x[a] > 0)) changed = true, y = y > 0 ? barely : -barely;
    x[a] = y;
  }
  project(self, state);
  self->jumps[state] += changed && has_come_near(self);
  self->unrest[state] = 0.7 * self->unrest[state] + changed;
  if (leapt || (changed && self->unrest[state] > 1.3))
    damp_more(self, state, residual);
  else if (!changed)
    self->damping[state] *= fading;
}

/* A step that is far too long anywhere is not taken. */
static void move_all(amsa_damped_newton *self, double residual) {
  const amsa_tracer *tracer = &self->equations->tracer;
  double longest = 0;
  for (int64_t s = 0; s < tracer->states; s++) longest = fmax(longest, leap_of(self, s));
  amsa_comm_max(tracer->comm, 1, &longest);
  for (int64_t s = 0; s < tracer->states; s++)
    if (longest <= longest_leap)
      move(self, s, residual);
    else if (leap_of(self, s) > leap)
      damp_more(self, s, residual);
}

amsa_attempt amsa_damped_step(amsa_damped_newton *self) {
  amsa_markov_equations *equations = self->equations;
  struct amsa_damped_progress *progress = self->progress;
  amsa_markov_choose(equations, self->uniform, NULL, self->damping);
  double residual = amsa_markov_residual(equations, self->point),
         length = equations->residual_length;
  if (residual == 0) return AMSA_SOLVED;
  if (progress->first == INFINITY) progress->first = length;
  bool halved = length < progress->least / 2;
  if (halved) progress->least = length;
  if (halved) progress->steps_left = has_come_near(self) ? 4 * PATIENCE : PATIENCE;
  self->has_gained = halved && has_come_near(self);
  if (!(length <= 10 * progress->first) || --progress->steps_left < 0) return AMSA_GIVEN_UP;
  amsa_markov_newton_step(equations, self->point, 1e-2);
  move_all(self, residual);
  return AMSA_GOES_ON;
}
