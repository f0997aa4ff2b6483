/* A search for x with miss(x) = 0 in a few dimensions, where each value is dear. The caller finds
 * the misses at `x`, and tells them. All is local.
 *
 * One unknown between misses of opposite signs takes Chandrupatla's (1997) mix of bisection and
 * inverse quadratic interpolation. Otherwise Broyden's method takes bounded steps, from slopes that
 * are probed at the start and again when steps fail. Agents with few actions make staircases of the
 * misses, so steps grow on a plateau, and one that overshoots is bisected. */
#ifndef AMSA_SOLVER_ROOTS_H
#define AMSA_SOLVER_ROOTS_H

#include <stdbool.h>

enum { AMSA_MAX_UNKNOWNS = 16 };

typedef struct amsa_bounds {
  double low, high;
  bool bracket; /* the ends may be tried; else they are only approached */
  double start;
} amsa_bounds;

typedef enum {
  AMSA_AT_LOW_END,
  AMSA_AT_HIGH_END,
  AMSA_IN_BRACKET,
  AMSA_AT_START,
  AMSA_PROBING,
  AMSA_STEPPING,
  AMSA_BISECTING,
  /* The search has ended, and `x` is its best point. */
  AMSA_ROOT_FOUND,
  AMSA_ROOT_JUMPED, /* the bracket has closed on a jump */
  AMSA_ROOT_OUTSIDE,
  AMSA_ROOT_STUCK
} amsa_roots_phase;

/* All doubles, so that it is saved as one list. */
typedef struct amsa_roots {
  double count, phase, tries;
  double resolution, noisy, between;
  double x[AMSA_MAX_UNKNOWNS], width[AMSA_MAX_UNKNOWNS], span[AMSA_MAX_UNKNOWNS];
  double scale[AMSA_MAX_UNKNOWNS]; /* of each miss */
  double largest[AMSA_MAX_UNKNOWNS],
      swing[AMSA_MAX_UNKNOWNS]; /* 0 until it is known; -1 if not needed */
  double least_error, last_x, last_size, last_miss;

  /* The newest end of the bracket, the other end, and the end before; and their misses. */
  double end[3], end_miss[3];

  double base[AMSA_MAX_UNKNOWNS], base_miss[AMSA_MAX_UNKNOWNS];
  double slope[AMSA_MAX_UNKNOWNS * AMSA_MAX_UNKNOWNS]; /* [miss][unknown], by a width */
  double column, probe, reach, radius, stretch, failures, idle_probings, error_when_probed;
  double short_of[AMSA_MAX_UNKNOWNS], beyond[AMSA_MAX_UNKNOWNS], halvings; /* of an overstep */
  double gain, last_step[AMSA_MAX_UNKNOWNS];
} amsa_roots;

/* A miss is measured against the size of its target. For a target of 0 that is its swing when an
 * unknown changes by its own size, or if that is less, the largest miss so far. `noisy` misses end
 * the search early, and amsa_roots_track goes on. */
void amsa_roots_begin(amsa_roots *self, int count, const amsa_bounds *bounds, const double *targets,
                      bool noisy);

/* Takes the misses at `x`, which are finite, and sets the next `x` and phase. */
void amsa_roots_tell(amsa_roots *self, const amsa_bounds *bounds, const double *miss);

/* After AMSA_ROOT_JUMPED: searches from 0 to 1, whose misses are those of end[0] and end[1]. */
void amsa_roots_begin_between(amsa_roots *self);

/* A step of stochastic approximation, with the inverse slopes for a gain. As in Kesten's rule, the
 * step shrinks whenever it turns back. */
void amsa_roots_track(amsa_roots *self, const amsa_bounds *bounds, const double *miss);

/* The largest relative miss; 1 while a scale is not yet known. */
double amsa_roots_error(const amsa_roots *self, const double *miss);

static inline bool amsa_roots_have_ended(const amsa_roots *self) {
  return self->phase >= AMSA_ROOT_FOUND;
}

#endif
