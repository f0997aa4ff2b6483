/* The equations of a discounted game's stationary equilibria: in each state those of stage_game.h,
 * with the payoffs (1 - u) r + discount P W. Newton's method eliminates each state's unknowns but
 * its values, whose matrix has the transitions' sparsity. A few values are solved for directly, and
 * many by GMRES. Points are as in tracer.h. All functions are collective unless they take a state.
 */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_EQUATIONS_H
#define AMSA_SYSTEMS_GENERAL_SUM_EQUATIONS_H

#include "linalg/krylov.h"
#include "systems/general_sum/stage_game.h"
#include "systems/general_sum/successors.h"
#include "systems/general_sum/tracer.h"

typedef struct amsa_markov_equations {
  const amsa_space *space;
  const amsa_profiles *profiles;
  amsa_state_lists lists;
  double discount[AMSA_MAX_PLAYERS], largest_value;

  double *reward; /* the caller fills it: [state][profile][player], with a range of about 1 */
  const double *prior, *anchor, *damping; /* see amsa_markov_choose */

  double *policy;    /* [state][action], at the last point */
  double work, pass; /* arithmetic so far on all ranks, and that of one pass over the game */
  int64_t jacobians;
  amsa_tracer tracer;

  /* At the last point, for each state. */
  double *residual, *by_u, *factors;
  int32_t *pivot;
  double *reach;   /* [action][successor]: how its equation moves with its player's next values */
  double *reduced; /* [player, then the tangent][player][successor]: those, through the factors */
  const double *tangent; /* NULL while u is fixed */
  double corner, residual_length;

  double *payoff, *slope;      /* work: one state's */
  double *right, *values;      /* work: [player][node], and a tile that begins with u on rank 0 */
  double *whole, *whole_right; /* the reduced system on every rank, if it is small; else NULL */
  int32_t *whole_pivot;
  amsa_gmres gmres;
} amsa_markov_equations;

/* With failures agreed. The equations must not move in memory. */
int amsa_markov_equations_open(amsa_markov_equations *self, amsa_model *model,
                               const amsa_profiles *profiles, amsa_arena *arena, amsa_error *error);

/* The numbers that they take for each state. */
double amsa_markov_equations_numbers(const amsa_game_info *info);
/* Makes a point's values those that the next function reads. */
void amsa_markov_share_values(amsa_markov_equations *self, const double *point);

/* Sets `payoff` to a state's r + discount P W. */
void amsa_markov_payoffs(amsa_markov_equations *self, int64_t state);

/* Local. The prior is [state][action]. The others may be NULL. An anchor [state][player] is for a
 * path that moves only some states: their payoffs go from these constants at u = 1 to the true
 * ones, and the rest have NaN and stay at u = 0. A damping [state] adds to the ridge at u = 0. */
static inline void amsa_markov_choose(amsa_markov_equations *self, const double *prior,
                                      const double *anchor, const double *damping) {
  self->prior = prior, self->anchor = anchor, self->damping = damping;
}

/* Linearises at a point. Returns the largest residual, or 0 if that is as good as none. */
double amsa_markov_residual(amsa_markov_equations *self, const double *point);

/* After that: what Newton's method takes off the point at a fixed u, into tracer.change. It may
 * leave this share of the residual. */
void amsa_markov_newton_step(amsa_markov_equations *self, const double *point, double share);

/* How a step of a search ends. */
typedef enum { AMSA_GOES_ON, AMSA_SOLVED, AMSA_GIVEN_UP } amsa_attempt;

/* Newton's method at the point's u. At u = 0 it is semismooth, and so also finds the supports. */
bool amsa_markov_settle(amsa_markov_equations *self, double *point);

#endif
