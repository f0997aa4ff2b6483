/* The peaks of f(y) = reward(state, y) + ahead(y), where `ahead` is linear between the levels, on
 * ranges in which f is concave. Many are climbed at once, so that the game answers in batches. */
#ifndef AMSA_SYSTEMS_MFG_CHOICE_CLIMB_H
#define AMSA_SYSTEMS_MFG_CHOICE_CLIMB_H

#include "model/choice.h"

/* Differences of the reward are taken over this share of a state's range of choices. */
#define AMSA_STENCIL 1e-5
/* A reward counts as smooth if its slope changes by less than this share within the stencil. */
#define AMSA_SMOOTH_CHANGE 4e-3

/* Vectors of the best choice found so far in each state, and its f. */
typedef struct amsa_peaks {
  double *choice, *value;
} amsa_peaks;

typedef struct amsa_climbs {
  const amsa_choices *choices;
  /* The caller sets these. slope[s] is that of `ahead` from s to the next level. */
  const double *ahead, *slope;
  amsa_peaks peaks;

  int64_t count, room;
  struct amsa_climb *climb;
  int64_t *state;
  double *point, *reward;
} amsa_climbs;

/* It leaves a failure in the arena. */
void amsa_climbs_open(amsa_climbs *self, const amsa_choices *choices, amsa_arena *arena);

/* Adds a climb over [low, high] from `start`, in the row that begins at the state `row`. By the end
 * of amsa_climbs_finish its peak has replaced the state's, if it is higher. */
void amsa_climbs_add(amsa_climbs *self, int64_t row, int64_t state, double low, double high,
                     double start);
void amsa_climbs_finish(amsa_climbs *self);

/* A vector that is linear between the levels of a row, at a point in interval j. */
AMSA_INLINE double amsa_between_levels(const amsa_choices *choices, const double *row, int64_t j,
                                       double point) {
  double share = (point - choices->level[j]) * choices->steepness[j];
  return point == choices->level[j + 1] ? row[j + 1] : row[j] + share * (row[j + 1] - row[j]);
}

AMSA_INLINE double amsa_clamp(double x, double low, double high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

AMSA_INLINE void amsa_peaks_offer(amsa_peaks peaks, int64_t state, double choice, double value) {
  if (!(value > peaks.value[state])) return;
  peaks.choice[state] = choice;
  peaks.value[state] = value;
}

#endif
