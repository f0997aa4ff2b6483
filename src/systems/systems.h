/* The built-in systems. Each is amsa_NAME_system, in a folder here. */
#ifndef AMSA_SYSTEMS_SYSTEMS_H
#define AMSA_SYSTEMS_SYSTEMS_H

#include "solver/trial.h"

#define AMSA_SYSTEMS(X) X(mfg) X(mdp) X(zero_sum) X(markov_game) X(robust_q) X(tdc) X(nested)

#define AMSA_DECLARE_SYSTEM(name) extern const amsa_system_type amsa_##name##_system;
AMSA_SYSTEMS(AMSA_DECLARE_SYSTEM)
AMSA_DECLARE_SYSTEM(mfg_choice) /* what mfg is for a game with a continuous choice */
extern const amsa_system_type *const amsa_built_in_systems[]; /* it ends with NULL */

/* The system that solves a game by default. `robust` says that a system.radius is given. */
const amsa_system_type *amsa_default_system(const amsa_game_info *info, bool robust);

#endif
