/* With a horizon: how the aggregates that a best response leads to move with those that it answers.
 * A product takes one linear pass back and one forward, and asks the game for no reward. */
#ifndef AMSA_SYSTEMS_MFG_CHOICE_TANGENT_H
#define AMSA_SYSTEMS_MFG_CHOICE_TANGENT_H

#include "systems/mfg/choice/response.h"

typedef struct amsa_tangent {
  amsa_response *response;
  /* The caller sets it. The derivatives at one time stand for this many, and share their memory. */
  int64_t stride;
  amsa_lottery lottery; /* by time */
  /* By time and aggregate: its direct effect on a state's value (also after the last step), and on
   * the mass that goes to the upper of its two levels. */
  double *on_value, *on_mass;
  double *on_rise; /* by time: the effect on that mass of the rise of `ahead` between the two */
  double *moved;   /* by time: that mass's change in a product */
  double *point[2], *paid[3], *shifted[2], *low, *high, *aggregates;
} amsa_tangent;

/* Products work in `room`, a vector for each time. It leaves a failure in the arena. */
void amsa_tangent_open(amsa_tangent *self, amsa_response *response, double *room,
                       amsa_arena *arena);

/* Takes the derivatives at a plan that is the best response to `aggregates`, and has its density.
 * Aggregate k is moved by nudge[k]. */
bool amsa_tangent_take(amsa_tangent *self, const double *aggregates, const double *nudge,
                       amsa_choice_plan plan);

bool amsa_tangent_apply(amsa_tangent *self, const double *change, double *effect);

#endif
