#include "solver/roots.h"

#include "linalg/dense.h"

#include <math.h>
#include <string.h>

enum { N = AMSA_MAX_UNKNOWNS, MOST_IDLE_PROBINGS = 6, MOST_HALVINGS = 20 };

static const double negligible_error = 1e-13, jump_error = 1e-7;
static const double noise_error = 1e-5; /* what the solves themselves may leave */

static double first_probe(const amsa_roots *self) { return self->noisy ? 0.15 : 0.02; }

/* A wide bracket says little about the size of its root. */
static double size_of(const amsa_roots *self, int i) {
  return fmin(self->span[i], fmax(fabs(self->x[i]), 0.02 * self->width[i]));
}

static double tolerance(const amsa_roots *self, int i) {
  return self->resolution * size_of(self, i);
}

void amsa_roots_begin(amsa_roots *self, int count, const amsa_bounds *bounds, const double *targets,
                      bool noisy) {
  bool from_ends = count == 1 && bounds->bracket;
  *self = (amsa_roots){.count = count,
                       .phase = from_ends ? AMSA_AT_LOW_END : AMSA_AT_START,
                       .resolution = noisy ? 0.02 : 1e-11,
                       .noisy = noisy,
                       .least_error = INFINITY,
                       .error_when_probed = INFINITY,
                       .radius = 0.25,
                       .stretch = 1,
                       .gain = 0.7};
  self->probe = first_probe(self);
  for (int i = 0; i < count; i++) {
    double span = bounds[i].high - bounds[i].low, size = fabs(bounds[i].start);
    self->x[i] = from_ends ? bounds[i].low : bounds[i].start;
    self->width[i] = bounds[i].bracket ? span : fmin(span, size > 0 ? size : 1);
    self->span[i] = span;
    self->swing[i] = targets[i] == 0 ? 0 : -1;
    self->scale[i] = fabs(targets[i]);
  }
}

static double scale_of(const amsa_roots *self, int i) {
  return self->scale[i] > 0 ? self->scale[i] : 1;
}

static double largest_miss(const amsa_roots *self, const double *miss) {
  double error = 0;
  for (int i = 0; i < (int)self->count; i++) {
    if (isnan(miss[i])) return NAN;
    error = fmax(error, fabs(miss[i]) / scale_of(self, i));
  }
  return error;
}

double amsa_roots_error(const amsa_roots *self, const double *miss) {
  double error = largest_miss(self, miss);
  for (int i = 0; i < (int)self->count; i++)
    if (self->swing[i] == 0 && fabs(miss[i]) > 0) return isnan(error) ? NAN : 1;
  return error;
}

/* ---- The scale of a target of 0 ---- */

static void set_scale(amsa_roots *self, int i, double swing) {
  if (self->swing[i] < 0 || !(swing > 0)) return;
  self->swing[i] = swing;
  self->scale[i] = fmin(swing, self->largest[i]);
}

/* Only a move of a fair length shows a swing: a long one may reach a pole, and a short one a jump.
 */
static void measure_move(amsa_roots *self, const double *miss) {
  for (int i = 0; i < (int)self->count; i++) {
    self->largest[i] = fmax(self->largest[i], fabs(miss[i]));
    if (self->swing[i] == 0) self->scale[i] = self->largest[i];
  }
  double size = fmin(size_of(self, 0), self->last_size);
  double share = fabs(self->x[0] - self->last_x) / size;
  if (self->count == 1 && size > 0 && share > 0 && share <= 1 &&
      (share >= 0.01 || self->swing[0] == 0))
    set_scale(self, 0, fabs(miss[0] - self->last_miss) / share);
  self->last_x = self->x[0];
  self->last_size = size_of(self, 0);
  self->last_miss = miss[0];
}

/* Several unknowns take the least swing that their slopes have shown. */
static void measure_slopes(amsa_roots *self) {
  for (int i = 0, n = (int)self->count; n > 1 && i < n; i++) {
    double swing = 0;
    for (int j = 0; j < n; j++)
      swing = fmax(swing, fabs(self->slope[i * n + j]) * size_of(self, j) / self->width[j]);
    set_scale(self, i, self->swing[i] > 0 ? fmin(self->swing[i], swing) : swing);
  }
}

/* ---- A bracket ---- */

static bool differ_in_sign(double a, double b) { return (a < 0) != (b < 0); }

static void end_at_best(amsa_roots *self, amsa_roots_phase phase) {
  self->x[0] = self->end[fabs(self->end_miss[1]) < fabs(self->end_miss[0])];
  self->phase = phase;
}

/* Noise flattens the slope of a narrow bracket as often as not, and a flat one oversteps. */
static void interpolate(amsa_roots *self) {
  const double *x = self->end, *f = self->end_miss;
  double near = (f[1] - f[0]) / (x[1] - x[0]), far = (f[1] - f[2]) / (x[1] - x[2]);
  self->slope[0] = (fabs(far) > fabs(near) ? far : near) * self->width[0];
  self->x[0] = x[0] - f[0] / near;
  self->phase = AMSA_ROOT_FOUND;
}

static void narrow(amsa_roots *self) {
  const double *x = self->end, *f = self->end_miss;
  double least = fmax(tolerance(self, 0), 4e-16 * fabs(x[0])) / fabs(x[1] - x[0]), t = 0.5;
  double error = fmin(fabs(f[0]), fabs(f[1])) / scale_of(self, 0);
  if (least >= 0.5 || error <= negligible_error) {
    end_at_best(self, error > jump_error ? AMSA_ROOT_JUMPED : AMSA_ROOT_FOUND);
    if (self->noisy) interpolate(self);
    return;
  }
  double xi = (x[0] - x[1]) / (x[2] - x[1]), phi = (f[0] - f[1]) / (f[2] - f[1]);
  if (phi * phi < xi && (1 - phi) * (1 - phi) < 1 - xi)
    t = f[0] / (f[1] - f[0]) * f[2] / (f[1] - f[2]) +
        (x[2] - x[0]) / (x[1] - x[0]) * f[0] / (f[2] - f[0]) * f[1] / (f[2] - f[1]);
  self->x[0] = x[0] + fmin(fmax(t, least), 1 - least) * (x[1] - x[0]);
  self->phase = AMSA_IN_BRACKET;
}

static void set_bracket(amsa_roots *self, double other, double other_miss, double miss) {
  self->end[0] = self->end[2] = self->x[0], self->end_miss[0] = self->end_miss[2] = miss;
  self->end[1] = other, self->end_miss[1] = other_miss;
  if (differ_in_sign(miss, other_miss))
    narrow(self);
  else
    end_at_best(self, miss == 0 || other_miss == 0 ? AMSA_ROOT_FOUND : AMSA_ROOT_OUTSIDE);
}

static void replace_end(amsa_roots *self, double miss) {
  double *x = self->end, *f = self->end_miss;
  int dropped = differ_in_sign(miss, f[0]);
  x[2] = x[dropped], f[2] = f[dropped];
  x[1] = x[!dropped], f[1] = f[!dropped];
  x[0] = self->x[0], f[0] = miss;
  narrow(self);
}

void amsa_roots_begin_between(amsa_roots *self) {
  self->x[0] = 0;
  self->width[0] = self->span[0] = self->between = 1;
  set_bracket(self, 1, self->end_miss[1], self->end_miss[0]);
}

/* ---- Broyden's method. Steps are in widths. ---- */

static double moved(const amsa_bounds *bounds, double from, double by) {
  double end = by < 0 ? bounds->low : bounds->high;
  if (!bounds->bracket) end = from + 0.5 * (end - from);
  return by < 0 ? fmax(from + by, end) : fmin(from + by, end);
}

static double product(const amsa_roots *self, const double *one, const double *other) {
  double sum = 0;
  for (int i = 0; i < (int)self->count; i++)
    sum += one[i] / scale_of(self, i) * (other[i] / scale_of(self, i));
  return sum;
}

/* By least squares, so that singular slopes still give one. It is 0 where they are. */
static void find_newton_step(const amsa_roots *self, const double *miss, const bool *held,
                             double *step) {
  int n = (int)self->count;
  double normal[N * N] = {0};
  for (int j = 0; j < n; j++) {
    step[j] = 0;
    for (int i = 0; i < n && !held[j]; i++) {
      double weighted = self->slope[i * n + j] / scale_of(self, i) / scale_of(self, i);
      step[j] -= weighted * miss[i];
      for (int k = 0; k < n; k++)
        if (!held[k]) normal[j * n + k] += weighted * self->slope[i * n + k];
    }
    normal[j * n + j] += 1e-12 * normal[j * n + j] + 1e-30;
  }
  amsa_dense_solve(n, normal, step);
}

/* An unknown that it would take out of its bracket is held at the end. */
static void find_step(const amsa_roots *self, const amsa_bounds *bounds, const double *from,
                      const double *miss, double *step) {
  bool held[N] = {0};
  find_newton_step(self, miss, held, step);
  for (int j = 0; j < (int)self->count; j++)
    held[j] = from[j] == (step[j] < 0 ? bounds[j].low : bounds[j].high);
  find_newton_step(self, miss, held, step);
}

static void end_at_base(amsa_roots *self, amsa_roots_phase phase) {
  memcpy(self->x, self->base, sizeof self->x);
  self->phase = phase;
}

static void probe_at(amsa_roots *self, const amsa_bounds *bounds, int j, double reach) {
  double by = (self->reach = reach) * self->width[j];
  double ahead = moved(&bounds[j], self->base[j], by), back = moved(&bounds[j], self->base[j], -by);
  end_at_base(self, AMSA_PROBING);
  self->x[j] = fabs(ahead - self->base[j]) < 0.1 * fabs(back - self->base[j]) ? back : ahead;
  self->column = j;
}

static void probe(amsa_roots *self, const amsa_bounds *bounds, int j) {
  probe_at(self, bounds, j, (int)self->idle_probings % 2 ? -self->probe : self->probe);
}

/* Where the last slopes led nowhere the misses may be flat, so these probes reach further. */
static void probe_again(amsa_roots *self, const amsa_bounds *bounds) {
  double error = largest_miss(self, self->base_miss);
  bool idle = error > 0.9 * self->error_when_probed;
  self->idle_probings = idle ? self->idle_probings + 1 : 0;
  self->error_when_probed = error;
  self->failures = 0;
  self->stretch = 1;
  if (self->idle_probings > MOST_IDLE_PROBINGS || (idle && error <= noise_error)) {
    end_at_base(self, error <= noise_error ? AMSA_ROOT_FOUND : AMSA_ROOT_STUCK);
    return;
  }
  if (idle)
    self->probe *= 3;
  else if (!self->noisy)
    self->probe = fmin(fmax(self->radius, 1e-5), first_probe(self));
  self->radius = fmax(self->radius, 4 * self->probe);
  probe(self, bounds, 0);
}

static void take_step(amsa_roots *self, const amsa_bounds *bounds) {
  int n = (int)self->count;
  double step[N], longest = 0;
  measure_slopes(self);
  find_step(self, bounds, self->base, self->base_miss, step);
  for (int j = 0; j < n; j++) longest = fmax(longest, fabs(step[j] *= self->stretch));
  double share = longest > self->radius ? self->radius / longest : 1;
  bool short_step = true;
  for (int j = 0; j < n; j++) {
    self->x[j] = moved(&bounds[j], self->base[j], share * step[j] * self->width[j]);
    short_step &= fabs(self->x[j] - self->base[j]) <= tolerance(self, j);
  }
  self->phase = AMSA_STEPPING;
  double error = largest_miss(self, self->base_miss);
  if (error <= negligible_error)
    end_at_base(self, AMSA_ROOT_FOUND);
  else if (short_step && error <= (self->noisy ? 0.1 : jump_error))
    self->phase = AMSA_ROOT_FOUND;
  else if (short_step && !(self->noisy && longest > 0 && share == 1 && self->failures == 0))
    probe_again(self, bounds);
}

static void set_base(amsa_roots *self, const double *miss) {
  memcpy(self->base, self->x, sizeof self->base);
  memcpy(self->base_miss, miss, (size_t)self->count * sizeof *miss);
}

/* Broyden's update, which after a probe sets that column. Returns the step's length. */
static double learn_slopes(amsa_roots *self, const double *miss) {
  int n = (int)self->count;
  double step[N];
  for (int j = 0; j < n; j++) step[j] = (self->x[j] - self->base[j]) / self->width[j];
  double square = amsa_dot(n, step, step);
  for (int i = 0; i < n && square > 0; i++) {
    double *row = self->slope + (long)i * n;
    if (self->phase == AMSA_PROBING) row[(int)self->column] = 0;
    double surprise = miss[i] - self->base_miss[i] - amsa_dot(n, row, step);
    for (int j = 0; j < n; j++) row[j] += surprise * step[j] / square;
  }
  return sqrt(square);
}

/* A probe that changes nothing is made again, on the other side and further. */
static void take_probe(amsa_roots *self, const amsa_bounds *bounds, const double *miss) {
  int j = (int)self->column;
  double change[N] = {0}, reach = fabs(self->reach);
  for (int i = 0; i < (int)self->count; i++) change[i] = miss[i] - self->base_miss[i];
  if (largest_miss(self, change) <= 1e-3 * reach &&
      reach < fmin(self->span[j] / self->width[j], 100) * 2) {
    probe_at(self, bounds, j, (reach < 1e-3 ? -8 : -2) * self->reach);
    return;
  }
  self->radius = fmax(self->radius, learn_slopes(self, miss));
  if (j + 1 < self->count)
    probe(self, bounds, j + 1);
  else
    take_step(self, bounds);
}

/* Until the misses have little left of the base's. Their slopes there are then probed. */
static void bisect(amsa_roots *self, const amsa_bounds *bounds, const double *miss) {
  double left =
      product(self, miss, self->base_miss) / product(self, self->base_miss, self->base_miss);
  double length = 0;
  memcpy(left > 0 ? self->short_of : self->beyond, self->x, sizeof self->x);
  for (int j = 0; j < (int)self->count; j++)
    length = fmax(length, fabs(self->beyond[j] - self->short_of[j]) / self->width[j]);
  if (fabs(left) <= 0.3 && self->halvings > 0) {
    set_base(self, miss);
    self->probe = fmin(fmax(length / 30, 1e-6), first_probe(self));
    self->idle_probings = self->failures = 0;
    probe(self, bounds, 0);
  } else if (self->halvings++ < MOST_HALVINGS) {
    for (int j = 0; j < (int)self->count; j++)
      self->x[j] = (self->short_of[j] + self->beyond[j]) / 2;
    self->phase = AMSA_BISECTING;
  } else {
    probe_again(self, bounds);
  }
}

/* While no agent changes its action, the misses stay as they are. */
static bool is_on_plateau(const amsa_roots *self, const double *miss) {
  double error = largest_miss(self, self->base_miss);
  for (int i = 0; i < (int)self->count && error > jump_error; i++)
    if (fabs(self->base_miss[i]) / scale_of(self, i) == error)
      return fabs(miss[i] - self->base_miss[i]) <= 1e-3 * fabs(miss[i]);
  return false;
}

static void judge_step(amsa_roots *self, const amsa_bounds *bounds, const double *miss) {
  if (is_on_plateau(self, miss) && self->stretch < 1000) {
    set_base(self, miss);
    self->stretch *= 2;
    self->radius *= 2;
    take_step(self, bounds);
    return;
  }
  self->stretch = 1;
  double now = product(self, miss, miss), before = product(self, self->base_miss, self->base_miss);
  if (now >= 0.95 * before && product(self, miss, self->base_miss) < 0 && !self->noisy &&
      before > jump_error * jump_error) {
    memcpy(self->short_of, self->base, sizeof self->base);
    self->halvings = 0;
    bisect(self, bounds, miss);
    return;
  }
  double length = learn_slopes(self, miss);
  self->failures = now < 0.95 * before ? 0 : self->failures + (now < before ? 0.25 : 1);
  self->radius = now < before ? fmax(self->radius, 2 * length) : length / 3;
  if (now < before) set_base(self, miss);
  (self->failures >= 3 ? probe_again : take_step)(self, bounds);
}

void amsa_roots_tell(amsa_roots *self, const amsa_bounds *bounds, const double *miss) {
  int n = (int)self->count;
  amsa_roots_phase phase = (amsa_roots_phase)self->phase;
  if (!self->between) measure_move(self, miss);
  self->least_error = fmin(self->least_error, largest_miss(self, miss));
  if (phase == AMSA_AT_LOW_END) {
    set_base(self, miss);
    self->x[0] = bounds->high;
    self->phase = AMSA_AT_HIGH_END;
  } else if (phase == AMSA_AT_START) {
    set_base(self, miss);
    probe(self, bounds, 0);
  } else if (phase == AMSA_IN_BRACKET) {
    replace_end(self, miss[0]);
  } else if (phase == AMSA_AT_HIGH_END || (n == 1 && differ_in_sign(miss[0], self->base_miss[0]))) {
    set_bracket(self, self->base[0], self->base_miss[0], miss[0]);
  } else if (phase == AMSA_PROBING) {
    take_probe(self, bounds, miss);
  } else {
    (phase == AMSA_BISECTING ? bisect : judge_step)(self, bounds, miss);
  }
  if (++self->tries >= 200 + 40 * n && self->phase > AMSA_IN_BRACKET &&
      !amsa_roots_have_ended(self))
    end_at_base(self, AMSA_ROOT_STUCK);
}

void amsa_roots_track(amsa_roots *self, const amsa_bounds *bounds, const double *miss) {
  int n = (int)self->count;
  double step[N], longest = 1;
  find_step(self, bounds, self->x, miss, step);
  bool turns = amsa_dot(n, step, self->last_step) < 0;
  self->gain = turns ? fmax(0.6 * self->gain, 0.05) : fmin(1.3 * self->gain, 2);
  for (int j = 0; j < n; j++)
    longest = fmax(longest, self->gain * fabs(step[j]) * self->width[j] / (2 * tolerance(self, j)));
  for (int j = 0; j < n; j++) {
    self->x[j] = moved(&bounds[j], self->x[j], self->gain / longest * step[j] * self->width[j]);
    self->last_step[j] = step[j];
  }
}
