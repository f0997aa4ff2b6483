#include "methods/methods.h"

#include "systems/mfg/mfg.h"

/* A step or the paper's operators ask for the engine's own iterations. */
static bool may_accelerate(const amsa_problem *problem) {
  if (problem->method != AMSA_AUTO || problem->system != &amsa_mfg_system ||
      problem->sampling.kind != AMSA_EXACT)
    return false;
  bool asked = ((const amsa_mfg_options *)problem->options)->vanilla ||
               amsa_schedule_is_given(&problem->estimate);
  for (int i = 0; i < problem->outline.levels; i++)
    asked |= amsa_schedule_is_given(&problem->steps[i]);
  return !asked;
}

bool amsa_newton_was_passed_over(const amsa_problem *problem) {
  return may_accelerate(problem) && !amsa_newton_suits(&problem->game->info);
}

const amsa_method_kind *amsa_method_of(const amsa_problem *problem) {
  if (problem->method == AMSA_OMD) return &amsa_omd_method;
  if (problem->method == AMSA_FICTITIOUS_PLAY) return &amsa_fictitious_play_method;
  if (problem->method == AMSA_NEWTON) return &amsa_newton_method;
  return may_accelerate(problem) && amsa_newton_suits(&problem->game->info) ? &amsa_newton_method
                                                                            : NULL;
}
