/* Newton's method within a bracket. A round fits a parabola to the reward at three close points,
 * and finds the peak of that plus `ahead` exactly, be it at a level or between two. At a kink of
 * the reward or the edge of what is allowed, comparisons of f narrow the bracket instead. */
#include "systems/mfg/choice/climb.h"

#include <float.h>
#include <math.h>

enum { BATCH = 256, WHOLE_BATCH = 1 << 15, MOST_ROUNDS = 200 };

typedef struct amsa_climb {
  int32_t row, state;
  int32_t rounds;
  double low, high; /* the bracket */
  double at, reach; /* the stencil's middle, and the distance of its other two points */
  double last_step;
  double best, best_value;
} climb;

void amsa_climbs_open(amsa_climbs *self, const amsa_choices *choices, amsa_arena *arena) {
  int64_t room = choices->model->info->whole_arrays ? WHOLE_BATCH : BATCH;
  *self = (amsa_climbs){.choices = choices,
                        .room = room,
                        .climb = AMSA_NEW(arena, climb, room),
                        .state = AMSA_NEW(arena, int64_t, 3 * room),
                        .point = AMSA_NEW(arena, double, 3 * room),
                        .reward = AMSA_NEW(arena, double, 3 * room)};
}

/* Lays the stencil of the i-th climb, which keeps within the bracket. */
AMSA_INLINE void aim(amsa_climbs *self, int64_t i, double at) {
  climb *c = &self->climb[i];
  c->reach = amsa_clamp(c->reach, 0, (c->high - c->low) / 4);
  c->at = at = amsa_clamp(at, c->low + c->reach, c->high - c->reach);
  double *point = self->point + 3 * i;
  point[0] = at == c->low + c->reach ? c->low : amsa_clamp(at - c->reach, c->low, at);
  point[1] = at;
  point[2] = at == c->high - c->reach ? c->high : amsa_clamp(at + c->reach, at, c->high);
  for (int k = 0; k < 3; k++) self->state[3 * i + k] = c->state;
}

AMSA_INLINE double ahead_at(const amsa_climbs *self, const climb *c, double point) {
  const amsa_choices *choices = self->choices;
  return amsa_between_levels(choices, self->ahead + c->row, amsa_choices_interval(choices, point),
                             point);
}

/* The reward near a point `at`, as slope (y - at) + bend (y - at)^2 / 2 with bend <= 0. */
typedef struct {
  double at, slope, bend;
} parabola;

/* The first interval at whose end the parabola plus `ahead` no longer rises, or the bracket's last.
 * The search gallops from interval j. */
AMSA_INLINE int64_t find_interval(const amsa_climbs *self, const climb *c, parabola p, int64_t j) {
  const double *level = self->choices->level, *slope = self->slope + c->row;
#define RISES(k)               \
  (level[(k) + 1] <= c->low || \
   (level[(k) + 1] < c->high && p.slope + p.bend * (level[(k) + 1] - p.at) + slope[k] > 0))
  int64_t rising = j, falling = j, last = self->choices->levels - 2;
  if (j < last && RISES(j)) {
    for (int64_t stride = 1; falling < last && (falling == j || RISES(falling)); stride *= 2) {
      rising = falling;
      falling = falling + stride < last ? falling + stride : last;
    }
  } else {
    for (int64_t stride = 1; rising >= 0 && (rising == j || !RISES(rising)); stride *= 2) {
      falling = rising;
      rising = rising - stride >= 0 ? rising - stride : -1;
    }
  }
  while (falling - rising > 1) {
    int64_t middle = (rising + falling) / 2;
    *(RISES(middle) ? &rising : &falling) = middle;
  }
#undef RISES
  return falling;
}

/* Before any allowed choice is known: the bracket's ends, and then the state's own level. */
static double next_trial(const amsa_climbs *self, const climb *c) {
  if (c->rounds > 3) return NAN;
  return c->rounds == 1   ? c->low
         : c->rounds == 2 ? c->high
                          : self->choices->level[c->state - c->row];
}

/* A round that trusts only comparisons. Returns the next point, or NaN if the climb is over. */
static double compare(const amsa_climbs *self, climb *c, const double *point, const double *reward,
                      double suggested) {
  double f[3];
  for (int k = 0; k < 3; k++) {
    f[k] = reward[k] + ahead_at(self, c, point[k]);
    if (f[k] > c->best_value) c->best = point[k], c->best_value = f[k];
  }
  if (c->best_value == -INFINITY) return next_trial(self, c);
  if (c->reach <= 2 * DBL_EPSILON * fabs(c->at) || c->rounds >= MOST_ROUNDS) return NAN;
  double noise = 4 * DBL_EPSILON * (fabs(reward[1]) + fabs(f[1]));
  if (f[1] > -INFINITY && f[1] >= fmax(f[0], f[2]) && f[1] >= c->best_value - noise) {
    if (f[1] - fmin(f[0], f[2]) <= noise) return NAN;
    c->low = point[0], c->high = point[2], c->reach /= 8;
    return isnan(suggested) ? c->at : suggested;
  }
  bool falls = f[0] > f[1] || (!(f[2] > f[1]) && c->best < c->at);
  *(falls ? &c->high : &c->low) = c->at;
  if (!isnan(suggested) && c->last_step > 4 * c->reach) {
    c->last_step = 0;
    return suggested;
  }
  c->last_step = c->high - c->low;
  return (c->low + c->high) / 2;
}

/* One round. Returns the next point, or NaN if `best` is the peak. */
AMSA_INLINE double advance(const amsa_climbs *self, climb *c, const double *point,
                           const double *reward) {
  const amsa_choices *choices = self->choices;
  const double *ahead = self->ahead + c->row;
  double first = reward[2] - reward[0], second = (reward[2] - reward[1]) - (reward[1] - reward[0]);
  if (++c->rounds >= MOST_ROUNDS || !(fabs(second) < INFINITY) ||
      c->reach <= 2 * DBL_EPSILON * fabs(c->at))
    return compare(self, c, point, reward, NAN);
  int64_t j = amsa_choices_interval(choices, c->at);
  double value = reward[1] + amsa_between_levels(choices, ahead, j, c->at);
  double noise = 8 * DBL_EPSILON * fabs(reward[1]), inverse = 1 / c->reach;
  bool overshot = value < c->best_value - noise - 8 * DBL_EPSILON * fabs(value) &&
                  fabs(c->at - c->best) > 2 * c->reach;
  if (overshot) {
    *(c->best < c->at ? &c->high : &c->low) = c->at;
    c->last_step = c->high - c->low;
    return (c->best + c->at) / 2;
  }

  parabola p = {c->at, first / 2 * inverse, second < 0 ? second * inverse * inverse : 0};
  j = find_interval(self, c, p, j);
  double rise = p.slope + self->slope[c->row + j];
  double peak = p.bend < 0 ? c->at - rise / p.bend : rise > 0 ? INFINITY : -INFINITY;
  peak = amsa_clamp(amsa_clamp(peak, choices->level[j], choices->level[j + 1]), c->low, c->high);
  if (peak >= point[0] && peak <= point[2]) {
    if (fabs(second) > AMSA_SMOOTH_CHANGE / 2 * fabs(first) + noise)
      return compare(self, c, point, reward, peak);
    double step = peak - c->at;
    c->best = peak;
    c->best_value = reward[1] + step * (p.slope + p.bend / 2 * step) +
                    amsa_between_levels(choices, ahead, j, peak);
    return NAN;
  }
  if (value > c->best_value) c->best = c->at, c->best_value = value;
  *(peak < c->at ? &c->high : &c->low) = c->at;
  bool slow = fabs(peak - c->at) > c->last_step / 2;
  c->last_step = slow ? 2 * (c->high - c->low) : fabs(peak - c->at);
  return slow ? (c->low + c->high) / 2 : peak;
}

static void run_round(amsa_climbs *self) {
  int64_t kept = 0;
  amsa_choices_pay(self->choices, 3 * self->count, self->state, self->point, self->reward);
  for (int64_t i = 0; i < self->count; i++) {
    climb *c = &self->climb[i];
    double next = advance(self, c, self->point + 3 * i, self->reward + 3 * i);
    if (isnan(next)) {
      amsa_peaks_offer(self->peaks, c->state, c->best, c->best_value);
    } else {
      self->climb[kept] = *c;
      aim(self, kept++, next);
    }
  }
  self->count = kept;
}

void amsa_climbs_add(amsa_climbs *self, int64_t row, int64_t state, double low, double high,
                     double start) {
  const amsa_choices *choices = self->choices;
  while (self->count == self->room) {
    do run_round(self);
    while (self->count > self->room / 2);
  }
  self->climb[self->count] =
      (climb){.row = (int32_t)row,
              .state = (int32_t)state,
              .low = low,
              .high = high,
              .reach = AMSA_STENCIL * (choices->high[state] - choices->low[state]),
              .last_step = INFINITY,
              .best_value = -INFINITY};
  aim(self, self->count++, start);
}

void amsa_climbs_finish(amsa_climbs *self) {
  while (self->count) run_round(self);
}
