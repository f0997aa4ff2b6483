/* Two ways to go over a stationary game's states one by one, against the last sweep's values. Both
 * are collective, and work on a point of equations.h. */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_SWEEPS_H
#define AMSA_SYSTEMS_GENERAL_SUM_SWEEPS_H

#include "systems/general_sum/equations.h"
#include "systems/general_sum/general_sum.h"
#include "systems/general_sum/stage_solver.h"

typedef struct amsa_sweeper {
  const amsa_general_sum *game;
  amsa_markov_equations *equations;
  amsa_stage_solver solver;
  double *change; /* [state][player]: of the values, less its mean */
  double mean_change[AMSA_MAX_PLAYERS];
  double *jumps; /* the caller's. [state]: counts the sweeps in which its policy jumped */
} amsa_sweeper;

/* A failure is left in the arena. The sweeper must not move in memory. */
void amsa_sweeper_open(amsa_sweeper *self, const amsa_general_sum *game,
                       amsa_markov_equations *equations, amsa_arena *arena);

/* Pakes and McGuire's (1994) iteration, in which policies move halfway to their best replies. The
 * point has probabilities in place of y, and `guess` becomes the proper point. Returns the mean
 * error of a state. */
double amsa_sweep_replies(amsa_sweeper *self, double *point, double *guess);

typedef struct amsa_sweep_report {
  double jumps;
  double largest, typical; /* of the values' changes */
} amsa_sweep_report;

/* Solves each stage game at a small u. A state keeps its branch while Newton's method can, and else
 * takes the equilibrium, of a few, that changes its values least. The values stay as they were. */
amsa_sweep_report amsa_sweep_stages(amsa_sweeper *self, double *point, int64_t draw);

/* Moves them by this share of their change, and their mean as far as all later sweeps would. */
void amsa_sweep_move_values(const amsa_sweeper *self, double share, double *point);

#endif
