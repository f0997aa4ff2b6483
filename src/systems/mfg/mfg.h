/* The mean-field game as a system of three levels (docs/method.md). */
#ifndef AMSA_SYSTEMS_MFG_MFG_H
#define AMSA_SYSTEMS_MFG_MFG_H

#include "solver/trial.h"

enum { AMSA_POLICY_LEVEL, AMSA_DENSITY_LEVEL, AMSA_VALUE_LEVEL };

typedef struct amsa_mfg_options {
  double entropy;
  int vanilla; /* the paper's operators, in place of the natural ones */
} amsa_mfg_options;

/* Whether a rank holds a block of the model and the levels, and not all of them. */
bool amsa_mfg_is_in_blocks(const amsa_problem *problem);

#endif
