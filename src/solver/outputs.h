/* /solution/outputs: what a game derives from the aggregates of a solution. All is local. */
#ifndef AMSA_SOLVER_OUTPUTS_H
#define AMSA_SOLVER_OUTPUTS_H

#include "model/game.h"
#include "parallel/array.h"

/* Adds the array, if the game has outputs and the solution has aggregates. Returns its data, or
 * NULL; also if it is there already. A failure is left in the arena. */
double *amsa_outputs_list(const amsa_game_instance *game, amsa_arrays *solution, amsa_arena *arena);

/* They are NaN where the aggregates are. */
void amsa_outputs_find(const amsa_game_instance *game, const amsa_arrays *solution,
                       double *outputs);

#endif
