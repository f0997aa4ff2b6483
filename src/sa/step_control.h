/* Chooses the step alpha and the look-ahead beta of a slow level from a few measured numbers:
 *
 *   beta = reach / scale        alpha = 0.6 beta / lag
 *
 * `scale` is the recent size of the level's operator, so the look-ahead moves the iterate by
 * `reach` whatever the operator's unit, and an unstable loop throttles itself. `lag` is the time
 * that the faster levels take to answer; linearised, the loop is stable if alpha < 2 beta / lag.
 * The reach grows while the iterate drifts and shrinks while it swings. */
#ifndef AMSA_SA_STEP_CONTROL_H
#define AMSA_SA_STEP_CONTROL_H

#include <stdbool.h>

/* All doubles, so that it is saved as one list. */
typedef struct amsa_step_control {
  double reach;
  double square, peak;  /* the operator's filtered mean square, and its largest root, fading */
  double path;          /* how far the iterate travelled in this epoch */
  double steps, latest; /* the sum of the steps in this epoch, and the last size measured */
  double epochs, epoch_end;
  double head_start; /* the time that a warm start is taken to have behind it */
  double step, lookahead;
} amsa_step_control;

/* What the system knows of itself at the end of a window of iterations. */
typedef struct amsa_regime {
  double iteration, span; /* how many are done, and how many of them in this window */
  double coverage;        /* about the share of the entries that one iteration samples */
  double noise;           /* the relative error of one iteration's samples; 0 if they are exact */
  double mixing;          /* the rate at which the chain forgets, up to 1 */
  double lag;             /* in iterations that sample every entry */
  double limit;           /* a known bound on alpha and beta, or infinity */
} amsa_regime;

/* Inner products of the iterate's moves in this epoch and the one before, in the norm in which the
 * operator is measured. */
typedef struct amsa_moves {
  double now, before, across;
} amsa_moves;

amsa_step_control amsa_step_control_start(void);

/* For an iterate that did not start from nothing, given its operator's largest entry. */
amsa_step_control amsa_step_control_start_warm(double largest);

/* Ends a window, given the operator's mean square in it. */
void amsa_step_control_measure(amsa_step_control *control, const amsa_regime *regime,
                               double square);

static inline bool amsa_step_control_epoch_is_over(const amsa_step_control *control,
                                                   const amsa_regime *regime) {
  return regime->iteration >= control->epoch_end;
}

/* Moves are those of theta - w f, with this w: the look-ahead's jitter counts as swinging, the more
 * so the more slowly the chain mixes. */
double amsa_step_control_jitter(const amsa_step_control *control, const amsa_regime *regime);

void amsa_step_control_end_epoch(amsa_step_control *control, const amsa_regime *regime,
                                 amsa_moves moves);

/* Sets the step and the look-ahead of the next window. */
void amsa_step_control_choose(amsa_step_control *control, const amsa_regime *regime);

#endif
