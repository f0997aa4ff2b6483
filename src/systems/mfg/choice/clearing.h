/* Aggregates z that come true: the best response to z leads to the aggregates F(z) = z. */
#ifndef AMSA_SYSTEMS_MFG_CHOICE_CLEARING_H
#define AMSA_SYSTEMS_MFG_CHOICE_CLEARING_H

#include "systems/mfg/choice/tangent.h"

typedef struct amsa_clearing {
  amsa_response *response;
  amsa_choice_plan plan; /* the response to the aggregates that were tried last */
  amsa_tangent tangent;
  amsa_space space;
  amsa_gmres gmres;
  bool coupled;  /* some reward may see the aggregates */
  int64_t count; /* of the aggregates at all times */
  double *scale; /* of each: the mean size of its weights in the crowd */
  double *nudge, *weight;
  int *index;
  double *z, *excess; /* the caller's aggregates, and (F(z) - z) / scale */
  double *tried, *tried_excess, *direction;
} amsa_clearing;

/* It leaves a failure in the arena. */
void amsa_clearing_open(amsa_clearing *self, amsa_response *response, amsa_choice_plan plan,
                        amsa_arena *arena);

/* Moves `z` for as long as that gains quickly, and leaves the best response to it in the plan,
 * which it starts from. If no step gains it takes a plain one, the shorter the more `setbacks`
 * there were. The `first` advance cuts corners, which later ones put right: each crowd goes on from
 * the last, and a long path's tangent is taken at some times only. It fails as the response does.
 */
bool amsa_clearing_advance(amsa_clearing *self, bool first, int64_t *setbacks);

/* Whether F(z) is near enough to z, for a plan that has its crowd. */
bool amsa_clearing_is_true(amsa_clearing *self, const double *z);

#endif
