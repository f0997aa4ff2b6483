/* One level, and A-MSA's passes over it.
 *
 * A level that lists its samples' entries is worked on there alone, wherever that gives the same
 * bits. With lambda = 1 that is everywhere, so an iteration does not grow with the level. */
#ifndef AMSA_SA_LEVEL_H
#define AMSA_SA_LEVEL_H

#include "base/arena.h"
#include "parallel/array.h"

#include <math.h>
#include <string.h>

/* step(t) = initial / (1 + t/delay)^power. NaN marks what the user left out. */
typedef struct amsa_schedule {
  double initial, delay, power, lookahead;
} amsa_schedule;

enum { AMSA_LEVEL_PARTS = 2 };

typedef struct amsa_entries {
  int64_t *entry;
  int64_t count;
} amsa_entries;

/* Where a level's samples are not zero; see amsa_level_list_entries. */
typedef struct amsa_support {
  amsa_entries now, before;
  bool clean;          /* `sample` is zero elsewhere. Whoever borrows it clears this */
  int64_t whole_steps; /* how many of the last iterations are known to have had lambda = 1 */
} amsa_support;

typedef struct amsa_level {
  int64_t size; /* local entries */
  double *theta, *f;
  double *sample;      /* F */
  const double *point; /* where F is sampled: theta, or `ahead` */
  double *ahead;       /* a system may overwrite it once it has read the point */
  amsa_support support;
  bool overwritten; /* the system writes all of `sample`, which then need not be cleared */
  bool keeps_ahead; /* the level is projected, and the system leaves `ahead` alone */
  amsa_schedule given;
  double step, lookahead; /* alpha and beta of the coming iteration */

  /* theta as named arrays, the first with the level's name; those of f lie at the same offsets. */
  int parts;
  amsa_array part[AMSA_LEVEL_PARTS];
} amsa_level;

AMSA_INLINE void amsa_level_clear_sample(amsa_level *level) {
  amsa_support *support = &level->support;
  if (support->clean)
    for (int64_t i = 0; i < support->now.count; i++) level->sample[support->now.entry[i]] = 0;
  else if (level->size == 1)
    level->sample[0] = 0;
  else if (!level->overwritten)
    memset(level->sample, 0, (size_t)level->size * sizeof(double));
  if (!support->now.entry) return;
  int64_t *room = support->before.entry;
  support->before = support->now;
  support->now = (amsa_entries){room, 0};
  support->clean = true;
}

/* By a bound on the new theta, f and look-ahead point, which needs no room to hold them. Entries
 * above 1e150 count as divergence, so that the squares of a saved state are finite too. */
AMSA_INLINE int64_t amsa_entry_diverges(const amsa_level *level, double reach, int64_t i) {
  return !(fabs(level->theta[i]) + reach * (fabs(level->f[i]) + fabs(level->sample[i])) <= 1e150);
}

/* Entries that are not listed passed when they last were, and their f has only faded since. */
AMSA_INLINE bool amsa_level_diverges(const amsa_level *level, double lambda) {
  amsa_entries listed = level->support.now;
  double reach = level->step + (1 + level->lookahead) * (1 + lambda);
  int64_t found = !(reach < INFINITY), dense = listed.entry ? 0 : level->size;
  for (int64_t i = 0; i < listed.count; i++)
    found |= amsa_entry_diverges(level, reach, listed.entry[i]);
  for (int64_t i = 0; i < dense; i++) found |= amsa_entry_diverges(level, reach, i);
  return found;
}

/* An update where the sample is zero. */
AMSA_INLINE void amsa_entries_coast(int64_t size, double alpha, double lambda,
                                    double *restrict theta, double *restrict f) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < size; i++) {
    theta[i] -= alpha * f[i];
    f[i] *= 1 - lambda;
  }
}

AMSA_INLINE void amsa_entries_update(int64_t size, double alpha, double lambda, bool plain,
                                     double *restrict theta, double *restrict f,
                                     const double *restrict sample) {
  for (int64_t i = 0; i < size; i++) {
    theta[i] -= alpha * (plain ? sample[i] : f[i]);
    f[i] = (1 - lambda) * f[i] + lambda * sample[i];
  }
}

AMSA_INLINE void amsa_level_update(amsa_level *level, double lambda, bool plain) {
  double *theta = level->theta, *f = level->f, alpha = level->step;
  amsa_support *support = &level->support;
  amsa_entries before = support->before, now = support->now;
  if (!now.entry || plain) {
    amsa_entries_update(level->size, alpha, lambda, plain, theta, f, level->sample);
    return;
  }
  if (support->whole_steps == 0) amsa_entries_coast(level->size, alpha, lambda, theta, f);
  for (int64_t i = 0; support->whole_steps > 0 && i < before.count; i++)
    amsa_entries_coast(1, alpha, lambda, theta + before.entry[i], f + before.entry[i]);
  for (int64_t i = 0; i < now.count; i++) f[now.entry[i]] += lambda * level->sample[now.entry[i]];
  support->whole_steps = lambda == 1 ? support->whole_steps + 1 : 0;
}

/* A level that looked ahead by just its step arrives at its point, which is already projected. */
AMSA_INLINE bool amsa_level_arrives_ahead(const amsa_level *level, bool plain) {
  return level->keeps_ahead && !plain && level->point == level->ahead &&
         level->lookahead == level->step;
}

/* For such a level, before its update: an entry of the next point, if the look-ahead stays. */
AMSA_INLINE double amsa_entry_foresee(const amsa_level *level, double lambda, int64_t i) {
  return level->ahead[i] -
         level->lookahead * ((1 - lambda) * level->f[i] + lambda * level->sample[i]);
}

/* `point` still says whether the last iteration looked ahead. */
AMSA_INLINE void amsa_level_look_ahead(const amsa_level *level) {
  const double *restrict theta = level->theta, *restrict f = level->f;
  double *restrict ahead = level->ahead, beta = level->lookahead;
  amsa_entries before = level->support.before, now = level->support.now;
  if (level->support.whole_steps > 1 && level->point == ahead) {
    for (int64_t i = 0; i < before.count; i++) ahead[before.entry[i]] = theta[before.entry[i]];
    for (int64_t i = 0; i < now.count; i++)
      ahead[now.entry[i]] = theta[now.entry[i]] - beta * f[now.entry[i]];
    return;
  }
  for (int64_t i = 0, size = level->size; i < size; i++) ahead[i] = theta[i] - beta * f[i];
}

#endif
