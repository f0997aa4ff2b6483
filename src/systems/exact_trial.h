/* A trial of a system's exact method on an estimated model. It lets a game without a mean field be
 * learnt (certainty_equivalence.h) and scored (simulator_score.h) by the code that has a model. */
#ifndef AMSA_SYSTEMS_EXACT_TRIAL_H
#define AMSA_SYSTEMS_EXACT_TRIAL_H

#include "solver/trial.h"

typedef struct amsa_exact_trial {
  amsa_problem problem;
  amsa_trial trial;
} amsa_exact_trial;

/* Local. The problem as `auto` would take it with the exact sampler, no steps and no start. */
int amsa_exact_problem(const amsa_problem *problem, amsa_problem *exact, amsa_error *error);

/* Collective over the estimate's ranks, with failures agreed. Opens and starts it. AMSA_BAD_INPUT
 * means that the estimate is no game of the system's, as one whose play does not end. It must not
 * move in memory, and amsa_trial_close follows always. */
int amsa_exact_trial_open(amsa_exact_trial *self, const amsa_problem *problem, amsa_model *estimate,
                          amsa_error *error);

/* The rest is local, for two trials with the same block of states. */

/* Copies between each of these arrays and the other list's of that name, which must be there. */
void amsa_arrays_send(const amsa_array *arrays, int count, const amsa_arrays *to);
void amsa_arrays_fetch(const amsa_array *arrays, int count, const amsa_arrays *from);

/* A player's policy in the solution. */
const amsa_array *amsa_trial_policy(const amsa_trial *trial, int player);

/* The product of the players' policies in all layers, after `spread` of probability was shared out
 * among each one's actions. It is scaled to a sum of 1 over the legal joint actions. */
void amsa_trial_joint_policy(const amsa_trial *trial, double spread, double *joint);

#endif
