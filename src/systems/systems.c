#include "systems/systems.h"

#define ADDRESS(name) &amsa_##name##_system,
const amsa_system_type *const amsa_built_in_systems[] = {AMSA_SYSTEMS(ADDRESS) NULL};

const amsa_system_type *amsa_default_system(const amsa_game_info *info, bool robust) {
  if (info->kind == AMSA_MARKOV_GAME) return &amsa_markov_game_system;
  if (info->kind != AMSA_MDP)
    return info->kind == AMSA_MFG ? &amsa_mfg_system : &amsa_zero_sum_system;
  return robust ? &amsa_robust_q_system : info->features ? &amsa_tdc_system : &amsa_mdp_system;
}
