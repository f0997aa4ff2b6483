#include "systems/mfg/choice/glide.h"

#include <math.h>
#include <sys/param.h>

enum { BATCH = 256, WHOLE_BATCH = 1 << 15, STRETCH = 128, MOST_ROUNDS = 4 };

void amsa_glide_open(amsa_glide *self, amsa_climbs *climbs, amsa_arena *arena) {
  int64_t room = climbs->choices->model->info->whole_arrays ? WHOLE_BATCH : BATCH;
  *self = (amsa_glide){.climbs = climbs, .room = room, .interval = AMSA_NEW(arena, int64_t, room)};
  for (int k = 0; k < 3; k++) {
    self->point[k] = AMSA_NEW(arena, double, room);
    self->reward[k] = AMSA_NEW(arena, double, room);
  }
}

AMSA_VECTORISED(static, lay_stencils,
                (int64_t count, const double *restrict low, const double *restrict high,
                 const double *restrict choice, double *restrict below, double *restrict middle,
                 double *restrict above),
                (count, low, high, choice, below, middle, above)) {
  for (int64_t i = 0; i < count; i++) {
    double reach = AMSA_STENCIL * (high[i] - low[i]), least = low[i] + reach,
           most = high[i] - reach;
    double at = amsa_clamp(choice[i], least, most);
    below[i] = amsa_clamp(at == least ? low[i] : at - reach, low[i], at);
    middle[i] = at;
    above[i] = amsa_clamp(at == most ? high[i] : at + reach, at, high[i]);
  }
}

/* Up to STRETCH states of one row: the arrays of the row, and their own. */
typedef struct {
  int64_t count, last; /* the last interval */
  const double *level, *steepness, *ahead, *slope;
  const double *low, *high, *point[3], *reward[3];
} stretch;

/* A step goes by stages, each a loop that vectorises or has few instructions. Against a slope m of
 * `ahead`, the parabola's peak is at alone + give m. */
typedef struct {
  double slope[STRETCH], give[STRETCH], alone[STRETCH];
  int64_t sound[STRETCH];
  /* Of the peak's interval: its ends, `ahead` there, and the slopes before, in and after it. */
  double end[2][STRETCH], ahead[2][STRETCH], rise[3][STRETCH];
} stages;

AMSA_INLINE void fit_parabolas(const stretch *s, stages *restrict work) {
  for (int64_t i = 0; i < s->count; i++) {
    double reach = (s->point[2][i] - s->point[0][i]) / 2, paid = s->reward[1][i];
    double first = s->reward[2][i] - s->reward[0][i];
    double second = (s->reward[2][i] - paid) - (paid - s->reward[0][i]);
    work->slope[i] = first / (2 * reach);
    work->give[i] = -reach * reach / second;
    work->alone[i] = s->point[1][i] + work->give[i] * work->slope[i];
    work->sound[i] =
        (second < 0) & (-second <= AMSA_SMOOTH_CHANGE / 2 * fabs(first)) & (fabs(first) < INFINITY);
  }
}

/* To the peak against an interval's slope, as if the levels went on as they are spaced there. */
AMSA_INLINE void hop(const stretch *s, const stages *work, int64_t *restrict interval) {
  double to[STRETCH], last = (double)s->last;
  for (int64_t i = 0; i < s->count; i++) {
    int64_t j = interval[i];
    to[i] = (work->alone[i] + work->give[i] * s->slope[j] - s->level[j]) * s->steepness[j];
  }
  for (int64_t i = 0; i < s->count; i++) {
    double j = (double)(int32_t)interval[i] + to[i];
    j = j > 0 ? j : 0;
    interval[i] = (int32_t)(j < last ? j : last);
  }
}

AMSA_INLINE void look_up(const stretch *s, const int64_t *interval, stages *restrict work) {
  for (int64_t i = 0; i < s->count; i++) {
    int64_t j = interval[i];
    work->end[0][i] = s->level[j], work->end[1][i] = s->level[j + 1];
    work->ahead[0][i] = s->ahead[j], work->ahead[1][i] = s->ahead[j + 1];
    work->rise[0][i] = j > 0 ? s->slope[j - 1] : INFINITY;
    work->rise[1][i] = s->slope[j];
    work->rise[2][i] = j < s->last ? s->slope[j + 1] : -INFINITY;
  }
}

AMSA_INLINE void land(const stretch *s, const stages *work, double *restrict choice,
                      double *restrict value) {
  for (int64_t i = 0; i < s->count; i++) {
    double at = s->point[1][i], left = work->end[0][i], right = work->end[1][i];
    double alone = work->alone[i], give = work->give[i], free = alone + give * work->rise[1][i];
    /* The neighbours' slopes must point back to the interval. */
    int64_t holds =
        (alone + give * work->rise[0][i] >= left) & (alone + give * work->rise[2][i] <= right);
    double peak = amsa_clamp(free, left, right), move = peak - at;
    int64_t done = work->sound[i] & holds & (peak >= s->point[0][i]) & (peak <= s->point[2][i]);
    double later = work->ahead[0][i] + work->rise[1][i] * (peak - left), top = work->ahead[1][i];
    double found = s->reward[1][i] + move * (work->slope[i] - move / (2 * give)) +
                   (peak == right ? top : later);
    value[i] = done ? found : -INFINITY;
    /* The bounds may be poles, so a step goes at most half the way there. */
    double next = holds ? peak : free, low = s->low[i], high = s->high[i];
    next = next < low ? (at + low) / 2 : next;
    next = next >= high ? (at + high) / 2 : next;
    next = work->sound[i] ? next : at;
    choice[i] = done ? peak : next;
  }
}

/* One of Newton's steps. `ahead` mostly bends less than the reward, so two hops find the interval
 * of the peak. A state that is not done gets the value -infinity. */
AMSA_VECTORISED(static, step,
                (stretch s, int64_t *restrict interval, double *restrict choice,
                 double *restrict value, int64_t *open),
                (s, interval, choice, value, open)) {
  stages work;
  fit_parabolas(&s, &work);
  hop(&s, &work, interval);
  hop(&s, &work, interval);
  look_up(&s, interval, &work);
  land(&s, &work, choice, value);
  int64_t unfinished = 0;
  for (int64_t i = 0; i < s.count; i++) unfinished += value[i] == -INFINITY;
  *open += unfinished;
}

/* Returns how many of the states [first, end) are not done. */
static int64_t run_round(amsa_glide *self, int64_t first, int64_t end) {
  const amsa_climbs *climbs = self->climbs;
  const amsa_choices *choices = climbs->choices;
  lay_stencils(end - first, choices->low + first, choices->high + first,
               climbs->peaks.choice + first, self->point[0], self->point[1], self->point[2]);
  for (int k = 0; k < 3; k++)
    amsa_choices_pay(choices, end - first, choices->every_state + first, self->point[k],
                     self->reward[k]);
  int64_t open = 0;
  for (int64_t from = first, to = first; from < end; from = to) {
    int64_t row = from - from % choices->levels, i = from - first;
    to = MIN(MIN(row + choices->levels, from + STRETCH), end);
    stretch s = {to - from,
                 choices->levels - 2,
                 choices->level,
                 choices->steepness,
                 climbs->ahead + row,
                 climbs->slope + row,
                 choices->low + from,
                 choices->high + from,
                 {self->point[0] + i, self->point[1] + i, self->point[2] + i},
                 {self->reward[0] + i, self->reward[1] + i, self->reward[2] + i}};
    step(s, self->interval + i, climbs->peaks.choice + from, climbs->peaks.value + from, &open);
  }
  return open;
}

void amsa_glide_all(amsa_glide *self, const double *guess) {
  const amsa_choices *choices = self->climbs->choices;
  amsa_peaks peaks = self->climbs->peaks;
  for (int64_t first = 0; first < choices->states; first += self->room) {
    int64_t end = first + self->room < choices->states ? first + self->room : choices->states;
    for (int64_t s = first; s < end; s++) {
      peaks.choice[s] = amsa_clamp(guess[s], choices->low[s], choices->high[s]);
      self->interval[s - first] = amsa_choices_near(choices, peaks.choice[s]);
    }
    int64_t open = end - first;
    for (int round = 0; round < MOST_ROUNDS && 4 * open > end - first; round++)
      open = run_round(self, first, end);
    for (int64_t s = first; open && s < end; s++)
      if (peaks.value[s] == -INFINITY)
        amsa_climbs_add(self->climbs, s - s % choices->levels, s, choices->low[s], choices->high[s],
                        peaks.choice[s]);
  }
  amsa_climbs_finish(self->climbs);
}
