#include "sa/step_control.h"

#include "sa/sa.h"

#include <math.h>

/* Distances are in the norm of the iterate, and times in iterations that sample every entry. */
static const double FIRST_REACH = 0.03, MOST_REACH = 0.2, MOST_STRIDE = 0.03;
static const double FAST_MIXING = 0.11; /* a slower chain amplifies the jitter of the iterate */
static const double SHORTEST_EPOCH = 16;

amsa_step_control amsa_step_control_start(void) {
  return (amsa_step_control){.reach = FIRST_REACH};
}

/* A warm start may be nearly right, so it must earn a long reach. It may also sit in a corner,
 * where the norm is blind to large entries of the operator. */
amsa_step_control amsa_step_control_start_warm(double largest) {
  return (amsa_step_control){.reach = FIRST_REACH / 100, .peak = largest, .head_start = 2000};
}

/* The size of operator that the steps are made for. Near a corner the operator vanishes. The floor
 * keeps the steps from growing faster than time. */
static double scale_of(const amsa_step_control *control) {
  return fmax(sqrt(control->square), 0.05 * control->peak);
}

void amsa_step_control_measure(amsa_step_control *control, const amsa_regime *regime,
                               double square) {
  /* Quick to brake and slow to release. */
  double weight = fmax(square > control->square ? 0.5 : 0.1, 1 / regime->iteration);
  control->square += weight * (square - control->square);
  control->peak =
      fmax(control->peak / (1 + regime->span / regime->iteration), sqrt(control->square));
  control->latest = sqrt(square);
  control->steps += regime->span * control->step;
  control->path += regime->span * control->step * control->latest;
}

double amsa_step_control_jitter(const amsa_step_control *control, const amsa_regime *regime) {
  return regime->noise > 0 ? control->lookahead * fmin(1, 0.1 / sqrt(regime->mixing)) : 0;
}

/* The logarithm of the factor by which the reach changes. */
static double verdict(const amsa_step_control *control, const amsa_regime *regime,
                      amsa_moves moves) {
  /* Noise: the cosine between two moves is 1 in a drift, 0 in a random walk and -1/2 at rest. */
  if (regime->noise > 0) {
    double lengths = sqrt(moves.now) * sqrt(moves.before);
    return lengths > 0 ? 0.5 * (moves.across / lengths - 0.15) : 0;
  }
  /* No noise: only oscillation makes the path longer than the move. The move is in today's norm,
   * which shrinks on the way into a corner, so the path is also reckoned at today's speed. */
  double path = fmin(control->path, control->steps * control->latest);
  return path > 0 ? fmax(-1, 3 * (fmin(1, sqrt(moves.now) / path) - 0.95)) : 0;
}

void amsa_step_control_end_epoch(amsa_step_control *control, const amsa_regime *regime,
                                 amsa_moves moves) {
  if (++control->epochs > 2) control->reach *= amsa_exp(verdict(control, regime, moves));
  double shortest = fmax(regime->lag, SHORTEST_EPOCH) / regime->coverage;
  double share = regime->noise > 0 ? 0.03 : 0.02;
  control->epoch_end = regime->iteration + fmax(shortest, share * regime->iteration);
  control->path = control->steps = 0;
}

/* A run may end at any time, so the jitter must be small at all times: under noise the bound
 * decays. Its second term leaves a slow chain room for the first approach. */
static double most_reach(const amsa_regime *regime, double time) {
  double ease = fmin(1, regime->mixing / FAST_MIXING);
  double calm = regime->noise > 0 ? ease * amsa_decay((int64_t)time, 2000, 0.75) : 1;
  return MOST_REACH * ease * ease * calm + 0.05 / (1 + time / regime->lag);
}

/* A step of order 1/t averages the noise as well as any, and a smaller one only freezes it. */
static double least_reach(const amsa_regime *regime, double time) {
  return 0.5 * regime->noise / (regime->mixing * time) + 1e-15;
}

void amsa_step_control_choose(amsa_step_control *control, const amsa_regime *regime) {
  double time = regime->iteration * regime->coverage + control->head_start,
         scale = scale_of(control);
  control->reach = fmin(fmax(control->reach, least_reach(regime, time)), most_reach(regime, time));
  double stride = fmin(0.6 * control->reach / regime->lag, MOST_STRIDE);
  control->step = scale > 0 ? fmin(stride / scale, regime->limit) : 0;
  control->lookahead = scale > 0 ? fmin(control->reach / scale, regime->limit) : 0;
}
