/* One trial of the mfg system under A-MSA.
 *
 * The density level is a flow. The value level has the gains at its end if the reward is the
 * average; with a finite horizon its arrays have room for the terminal rewards past their end. */
#ifndef AMSA_SYSTEMS_MFG_LEARNER_H
#define AMSA_SYSTEMS_MFG_LEARNER_H

#include "systems/mfg/mfg.h"
#include "systems/mfg/solution.h"
#include "systems/mfg/steps.h"

typedef struct amsa_learner {
  amsa_model *model;
  amsa_mfg_options options;
  amsa_level *logits, *density, *value;
  amsa_sampler sampler;
  amsa_mfg_steps steps;
  bool few; /* agents, who leave most nodes unvisited */

  double *aggregates;         /* at the density's point */
  double *share;              /* by population: 1 / its agents */
  double *reward, *next;      /* a tile's table each */
  double *swept;              /* a vector */
  amsa_mfg_solution solution; /* in the levels' samples, which are free between iterations */
} amsa_learner;

/* A-MSA's `sample`. */
double amsa_learner_sample(void *learner, amsa_sa *sa);

/* The trial's `adopt_policy`. */
int amsa_learner_adopt_policy(amsa_trial *trial, amsa_error *error);

/* The flow at which the operators are sampled. Collective, since it sets the aggregates. */
amsa_flow amsa_learner_flow(amsa_learner *self, const double *policy);

#endif
