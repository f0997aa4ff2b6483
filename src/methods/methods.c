#include "methods/methods.h"

const amsa_method_kind *amsa_method_of(const amsa_problem *problem) {
  if (problem->method == AMSA_OMD) return &amsa_omd_method;
  if (problem->method == AMSA_FICTITIOUS_PLAY) return &amsa_fictitious_play_method;
  return NULL;
}
