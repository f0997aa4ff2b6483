/* A concave reward is climbed against the concave hull of `ahead`. Where the hull touches `ahead`
 * that peak is the best choice, and elsewhere the best lies on the same edge of the hull. What is
 * left open, which for any other reward is all, is scanned interval by interval. If choices are
 * monotone, those of two states bound the scan of the one midway between them. */
#include "systems/mfg/choice/search.h"

#include <math.h>

enum { BATCH = 1 << 10, WHOLE_BATCH = 1 << 16 };

static const double tie = 4e-15; /* of a value */

void amsa_search_open(amsa_search *self, const amsa_choices *choices, amsa_arena *arena) {
  int64_t states = choices->states,
          batch = choices->model->info->whole_arrays ? WHOLE_BATCH : BATCH;
  int64_t room = batch + 2 * choices->levels;
  *self = (amsa_search){.choices = choices,
                        .hull = AMSA_NEW(arena, double, states),
                        .slope = AMSA_NEW(arena, double, states),
                        .from = AMSA_NEW(arena, int32_t, states),
                        .to = AMSA_NEW(arena, int32_t, states),
                        .low = AMSA_NEW(arena, double, states),
                        .high = AMSA_NEW(arena, double, states),
                        .room = batch,
                        .state = AMSA_NEW(arena, int64_t, room),
                        .point = AMSA_NEW(arena, double, room),
                        .value = AMSA_NEW(arena, double, room)};
  amsa_climbs_open(&self->climbs, choices, arena);
  amsa_glide_open(&self->glide, &self->climbs, arena);
}

/* ---- Against the hull ---- */

/* Also tells whether the slopes rise anywhere. */
AMSA_VECTORISED(static, find_slopes,
                (int64_t levels, const double *restrict steepness, const double *restrict row,
                 double *restrict slope, int64_t *rises),
                (levels, steepness, row, slope, rises)) {
  int64_t found = 0;
  for (int64_t j = 0; j < levels - 1; j++) slope[j] = (row[j + 1] - row[j]) * steepness[j];
  for (int64_t j = 1; j < levels - 1; j++) found |= slope[j] > slope[j - 1];
  *rises = found;
}

/* Adjacent intervals whose slopes rise are pooled into one edge. */
static void pool(const amsa_search *self, int64_t row, const double *ahead) {
  const double *level = self->choices->level;
  double *hull = self->hull + row, *slope = self->slope + row;
  int32_t *from = self->from + row, *to = self->to + row;
  int32_t intervals = (int32_t)self->choices->levels - 1;
  for (int32_t j = 0; j < intervals; j++)
    for (from[j] = j; from[j] && slope[j] > slope[from[j] - 1];) {
      from[j] = from[from[j] - 1];
      slope[j] = (ahead[j + 1] - ahead[from[j]]) / (level[j + 1] - level[from[j]]);
    }
  for (int32_t end = intervals; end > 0; end = from[end - 1])
    for (int32_t begin = from[end - 1], j = begin; j < end; j++) {
      slope[j] = slope[end - 1];
      hull[j] = ahead[begin] + slope[j] * (level[j] - level[begin]);
      from[j] = begin, to[j] = end;
    }
}

/* Gives the peaks of a row that is not concave their true values, and leaves open those that lost
 * by it. Returns whether there are any. */
static bool leave_hull(amsa_search *self, int64_t row, const double *ahead, amsa_peaks peaks) {
  const amsa_choices *choices = self->choices;
  bool open = false;
  for (int64_t s = row; s < row + choices->levels; s++) {
    double choice = peaks.choice[s];
    self->low[s] = NAN;
    if (peaks.value[s] == -INFINITY) continue;
    int64_t j = amsa_choices_interval(choices, choice);
    double hull = amsa_between_levels(choices, self->hull + row, j, choice);
    double loss = hull - amsa_between_levels(choices, ahead + row, j, choice);
    peaks.value[s] -= loss;
    if (loss <= tie * fabs(hull)) continue;
    self->low[s] = fmax(choices->low[s], choices->level[self->from[row + j]]);
    self->high[s] = fmin(choices->high[s], choices->level[self->to[row + j]]);
    open = true;
  }
  return open;
}

static bool climb_hull(amsa_search *self, const double *ahead, const double *guess,
                       amsa_peaks peaks) {
  const amsa_choices *choices = self->choices;
  int64_t levels = choices->levels;
  memcpy(self->hull, ahead, (size_t)choices->states * sizeof *ahead);
  self->climbs.ahead = self->hull;
  for (int64_t row = 0; row < choices->states; row += levels) {
    int64_t rises = 0;
    find_slopes(levels, choices->steepness, ahead + row, self->slope + row, &rises);
    self->to[row] = 0;
    if (rises) pool(self, row, ahead + row);
  }
  amsa_glide_all(&self->glide, guess);
  bool open = false;
  for (int64_t row = 0; row < choices->states; row += levels)
    if (self->to[row]) open |= leave_hull(self, row, ahead, peaks);
  for (int64_t row = 0; open && row < choices->states; row += levels)
    for (int64_t s = row; !self->to[row] && s < row + levels; s++) self->low[s] = NAN;
  return open;
}

/* ---- Scans: a state's points are the ends and the middles of its intervals, in order ---- */

/* By concavity, the ends and the middle of an interval bound its peak. */
static void climb_if_promising(amsa_search *self, int64_t row, int64_t middle) {
  const double *f = self->value + middle, *point = self->point + middle;
  int64_t state = self->state[middle], top = f[-1] > f[0] && f[-1] >= f[1] ? -1 : f[1] > f[0];
  double least = f[-1] < f[1] ? f[-1] : f[1], best = self->climbs.peaks.value[state];
  bool promising =
      least == -INFINITY ? f[top] > -INFINITY : 2 * f[0] - least > best + tie * fabs(best);
  if (promising) amsa_climbs_add(&self->climbs, row, state, point[-1], point[1], point[top]);
}

static void finish_scans(amsa_search *self) {
  const amsa_choices *choices = self->choices;
  amsa_choices_pay(choices, self->points, self->state, self->point, self->value);
  for (int64_t first = 0, end = 0; first < self->points; first = end) {
    int64_t state = self->state[first], row = state - state % choices->levels;
    int64_t j = amsa_choices_interval(choices, self->point[first]);
    for (; end < self->points && self->state[end] == state; end++) {
      j += self->point[end] > choices->level[j + 1];
      self->value[end] +=
          amsa_between_levels(choices, self->climbs.ahead + row, j, self->point[end]);
      amsa_peaks_offer(self->climbs.peaks, state, self->point[end], self->value[end]);
    }
    for (int64_t middle = first + 1; middle < end; middle += 2)
      climb_if_promising(self, row, middle);
  }
  self->points = 0;
}

static void add_point(amsa_search *self, int64_t state, double point) {
  self->state[self->points] = state;
  self->point[self->points++] = point;
}

static void add_scan(amsa_search *self, int64_t state, double low, double high) {
  const double *level = self->choices->level;
  add_point(self, state, low);
  for (int64_t j = amsa_choices_interval(self->choices, low); low < high; j++) {
    double end = level[j + 1] < high ? level[j + 1] : high;
    add_point(self, state, (low + end) / 2);
    add_point(self, state, low = end);
  }
  if (self->points >= self->room) finish_scans(self);
}

/* The open states at every second multiple of `stride` levels, whose neighbours at that distance
 * are done; or for a stride of 0, all. */
static void scan(amsa_search *self, int64_t stride) {
  const amsa_choices *choices = self->choices;
  amsa_peaks peaks = self->climbs.peaks;
  for (int64_t row = 0; row < choices->states; row += choices->levels) {
    int64_t end = row + choices->levels;
    for (int64_t s = stride ? row + stride - 1 : row; s < end; s += stride ? 2 * stride : 1) {
      double low = self->low[s], high = self->high[s];
      if (isnan(low)) continue;
      if (stride && s - stride >= row && peaks.value[s - stride] > -INFINITY)
        low = amsa_clamp(peaks.choice[s - stride], low, high);
      if (stride && s + stride < end && peaks.value[s + stride] > -INFINITY)
        high = amsa_clamp(peaks.choice[s + stride], low, high);
      add_scan(self, s, low, high);
    }
  }
  finish_scans(self);
  amsa_climbs_finish(&self->climbs);
}

bool amsa_search_best(amsa_search *self, const double *ahead, const double *guess, bool rough,
                      amsa_peaks peaks) {
  const amsa_choices *choices = self->choices;
  unsigned promises = choices->model->info->choice;
  size_t bytes = (size_t)choices->states * sizeof(double);
  self->climbs.slope = self->slope;
  self->climbs.peaks = peaks;
  if (promises & AMSA_CONCAVE) {
    if (!climb_hull(self, ahead, guess, peaks)) return true;
    if (rough) return false;
  } else {
    for (int64_t s = 0; s < choices->states; s++) peaks.value[s] = -INFINITY;
    memcpy(self->low, choices->low, bytes);
    memcpy(self->high, choices->high, bytes);
  }
  self->climbs.ahead = ahead;
  for (int64_t row = 0, rises = 0; row < choices->states; row += choices->levels)
    find_slopes(choices->levels, choices->steepness, ahead + row, self->slope + row, &rises);
  if (!(promises & AMSA_MONOTONE)) scan(self, 0);
  for (int64_t stride = (int64_t)1 << 31; promises & AMSA_MONOTONE && stride; stride /= 2)
    if (stride <= choices->levels) scan(self, stride);
  return true;
}
