/* Equilibria of one stage game. All is local. */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_STAGE_SOLVER_H
#define AMSA_SYSTEMS_GENERAL_SUM_STAGE_SOLVER_H

#include "systems/general_sum/stage_game.h"
#include "systems/general_sum/tracer.h"

typedef struct amsa_stage_solver {
  const amsa_profiles *profiles;
  amsa_stage_game goal; /* the caller's: the game to solve, at a u of 0 or near it */
  double *x;            /* the root that was found last, with its policy in `terms` */
  amsa_stage_terms terms;
  double evaluations;

  amsa_stage_game traced;
  double *payoff, *slope; /* of that */
  int32_t *pivot;
  amsa_tracer tracer;
  amsa_trail path;
  amsa_pace pace;
} amsa_stage_solver;

/* A failure is left in the arena. The solver must not move in memory. */
void amsa_stage_solver_open(amsa_stage_solver *self, const amsa_profiles *profiles,
                            amsa_arena *arena);

/* Newton's method from self->x. */
bool amsa_stage_settle(amsa_stage_solver *self);

/* The same from a profile, if that is an equilibrium in pure strategies. */
bool amsa_stage_settle_pure(amsa_stage_solver *self, int64_t profile);

/* Follows the game with payoffs (1 - u) payoff from a prior. The logit path is that of McKelvey and
 * Palfrey (1995), and the barrier's is after Harsanyi (1975). On failure the policy is the last. */
bool amsa_stage_trace(amsa_stage_solver *self, const double *prior, amsa_smoothing smoothing);

#endif
