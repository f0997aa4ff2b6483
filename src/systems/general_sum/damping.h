/* Newton's method at u = 0 with a damping for each state, which makes its step an implicit one of
 * the players' adjustment in time. That converges where best replies circle round a mixed
 * equilibrium, and it finds the supports on the way. A state's damping grows while its policy leaps
 * or its support keeps changing, and else fades. All is collective. */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_DAMPING_H
#define AMSA_SYSTEMS_GENERAL_SUM_DAMPING_H

#include "systems/general_sum/equations.h"

typedef struct amsa_damped_newton {
  amsa_markov_equations *equations;
  const double *uniform; /* [state][action] */
  bool has_gained; /* the last step began far nearer than the first, and nearer than all others */

  /* The caller's to allocate and save. */
  double *point;
  double *damping, *unrest; /* [state]; the second counts recent changes of support */
  double *jumps;            /* [state]: it adds all those changes, once it has come near */
  struct amsa_damped_progress {
    double first, least; /* of the residual's length */
    double steps_left;   /* unless that halves */
  } * progress;
} amsa_damped_newton;

/* Local. From a point near an equilibrium. */
void amsa_damped_begin(amsa_damped_newton *self, const double *point);

/* If it is solved, the equations hold the policy. */
amsa_attempt amsa_damped_step(amsa_damped_newton *self);

#endif
