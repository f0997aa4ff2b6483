/* How often each row has led to each of its possible successors, and the plan that is best if those
 * shares are the truth. No sample is forgotten, and nothing depends on the discount or on the scale
 * of the rewards. */
#ifndef AMSA_SYSTEMS_MDP_COUNTS_H
#define AMSA_SYSTEMS_MDP_COUNTS_H

#include "solver/trial.h"
#include "systems/mdp/plan.h"

/* How often an agent jumps to a uniform state, so that absorbing states do not take all samples. */
#define AMSA_MDP_RESTART 0.5

typedef struct amsa_counts {
  amsa_model *model;
  int width;          /* the most successors of a row */
  int64_t layers;     /* 1 unless the transitions see the time */
  int32_t *successor; /* [row][width], ending early with -1 */
  double *count;      /* saved: [layer][width] tables */
} amsa_counts;

/* The most successors that a row may have. */
int64_t amsa_counts_width(const amsa_game_instance *game);

/* A failure is left in the trial's arena. */
void amsa_counts_open(amsa_counts *self, amsa_trial *trial);

/* Collective. Takes an iteration's samples, and returns how many. Agents play `policy`. */
double amsa_counts_sample(amsa_counts *self, amsa_sampler *sampler, const double *policy,
                          int64_t iteration);

/* Collective, with failures agreed. amsa_plan_optimise for the counts; sets whether it succeeded.
 */
int amsa_counts_plan(amsa_counts *self, amsa_budget *budget, const amsa_plan *plan, bool *found,
                     amsa_error *error);

#endif
