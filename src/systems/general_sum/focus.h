/* A path on which only a few *hot* states move, while the others keep their supports. It settles
 * states that sweeps cannot, because their equilibrium is none of their stage game's stable ones.
 * A state that would leave its support at the path's end joins the hot ones for another round. All
 * is collective. */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_FOCUS_H
#define AMSA_SYSTEMS_GENERAL_SUM_FOCUS_H

#include "systems/general_sum/equations.h"
#include "systems/general_sum/general_sum.h"

typedef struct amsa_focus {
  const amsa_general_sum *game;
  amsa_markov_equations *equations;

  /* The caller's to allocate and save. */
  double *prior, *anchor; /* as in the equations */
  amsa_trail path;
  struct amsa_focus_progress {
    amsa_pace pace;
    double rounds, steps_left;
  } * progress;
} amsa_focus;

/* From a point near an equilibrium. A state is hot if it has jumped more than once. */
amsa_attempt amsa_focus_begin(amsa_focus *self, const double *point, const double *jumps,
                              int64_t draw);

/* If it is solved, the equations hold the policy. */
amsa_attempt amsa_focus_step(amsa_focus *self, int64_t draw);

#endif
