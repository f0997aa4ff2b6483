/* What the methods with a model share. The levels hold the best policies so far.
 *
 * A huge penalty would squeeze all other rewards into its rounding, so at first it is capped at a
 * size that still deters. An equilibrium that never pays it is one of the true game too. If the
 * certificate shows otherwise, the method begins again without the cap. */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_PLANNER_H
#define AMSA_SYSTEMS_GENERAL_SUM_PLANNER_H

#include "systems/general_sum/general_sum.h"

typedef struct amsa_planner {
  amsa_general_sum game;
  /* Saved. */
  double least_gap; /* the levels' largest_gap, or infinity */
  int64_t solved, uncapped;
} amsa_planner;

/* As in amsa_method; `create` is for `size` bytes that begin with a planner. */
int amsa_planner_create(amsa_trial *trial, size_t size, amsa_error *error);
int amsa_planner_start(amsa_trial *trial, amsa_error *error);
void amsa_planner_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

/* Local. The bounds within which the method takes a player's rewards. */
amsa_clip amsa_planner_cap(const amsa_planner *self, int64_t player);

/* Local. A tile of a player's rewards at a time, capped and less their middle, into game.tile. */
const double *amsa_planner_rewards(amsa_planner *self, int player, int64_t time, int64_t tile);

/* Local. Puts a tile of a player's table into payoff[state][profile][player], divided by `unit`.
 * Illegal profiles get 0. */
void amsa_planner_scatter(const amsa_planner *self, int64_t player, int64_t tile,
                          const double *table, double unit, double *payoff);

/* Collective. Keeps the solution's policies if they are the best so far. */
void amsa_planner_offer(amsa_planner *self);

/* Collective. The same for an equilibrium of the game as the method took it. Afterwards the game is
 * either `solved`, or for the first time `uncapped`. */
void amsa_planner_accept(amsa_planner *self);

#endif
