/* Playing the policies of a general-sum game's players against each other. */
#ifndef AMSA_SIMULATE_MATCH_H
#define AMSA_SIMULATE_MATCH_H

#include "simulate/simulate.h"

/* Local. As amsa_simulation_resolve. The players are the game's. */
int amsa_match_resolve(amsa_simulation_settings *settings, const amsa_game_info *info, bool saved,
                       amsa_error *error);

/* About what this rank allocates for the policies and the record. */
double amsa_match_bytes(const amsa_simulation_settings *settings, const amsa_game_info *info,
                        const amsa_comm *comm);

/* Collective. Every rank has a whole model, and each player's table of all layers. The players take
 * the place of the simulation's populations, and have only a return. */
int amsa_match_play(amsa_simulation *simulation, const amsa_simulation_settings *settings,
                    amsa_model *model, double *const *policies, const amsa_comm *comm,
                    amsa_arena *arena, amsa_error *error);

#endif
