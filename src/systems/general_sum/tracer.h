/* Following the roots of smoothed equations (stage_game.h) from u = 1 to 0, by pseudo-arclength
 * continuation. The path may turn back in u. A point holds each local state's unknowns, and then u.
 */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_TRACER_H
#define AMSA_SYSTEMS_GENERAL_SUM_TRACER_H

#include "parallel/comm.h"

/* All that decides the next step. */
typedef struct amsa_pace {
  double step;
  double orientation; /* the sign of the bordered matrix's determinant; 0 if it is unknown */
  double next_try;    /* below this u the end is tried for */
} amsa_pace;

typedef struct amsa_trail {
  double *point, *tangent;
  amsa_pace *pace;
} amsa_trail;

typedef struct amsa_tracer {
  const amsa_comm *comm;
  int64_t states, unknowns; /* on this rank, and of each */
  void *context;
  /* Linearises at a point, writes what Newton's method takes off it at a right angle to the
   * tangent, and returns the orientation. */
  int (*correct)(void *context, const double *point, const double *tangent, double *change);
  /* With that matrix: the path's direction, whose product with that tangent is 1. */
  void (*direct)(void *context, double *direction);
  /* Whether a solution was found from this guess, which it may overwrite. */
  bool (*finish)(void *context, double *guess);
  double *trial, *change; /* work: two points */
} amsa_tracer;

typedef enum {
  AMSA_TRAIL_GOES_ON,
  AMSA_TRAIL_FINISHED,
  AMSA_TRAIL_NEAR_END, /* u is as good as 0, but `finish` never succeeded */
  AMSA_TRAIL_LOST
} amsa_trail_outcome;

/* Local. The caller has put the root at u = 1 in the point. */
void amsa_tracer_begin(const amsa_tracer *tracer, const amsa_trail *path, double first_try);

/* Collective. Tries one step. */
amsa_trail_outcome amsa_tracer_step(const amsa_tracer *tracer, const amsa_trail *path);

/* Newton's method without a path converges at once or not at all. This tells, from the residuals so
 * far, whether another step is worth taking. It starts as zeros. */
typedef struct amsa_newton_watch {
  int steps, poor;
  double least;
} amsa_newton_watch;
bool amsa_newton_goes_on(amsa_newton_watch *watch, double residual);

#endif
