/* The plain optimum of a decision process (docs/decision-processes.md).
 *
 *   plan.c        the optimum of a model, and a policy's values in it
 *   counts.c      the model that the samples so far suggest
 *   q_learning.c  the operator for A-MSA
 *   score.c       what a policy is worth
 *   system.c      which of them runs, and a trial's memory                                       */
#ifndef AMSA_SYSTEMS_MDP_MDP_H
#define AMSA_SYSTEMS_MDP_MDP_H

#include "systems/mdp/counts.h"
#include "systems/mdp/plan.h"

enum { AMSA_MDP_EXPLOITABILITY, AMSA_MDP_Q_ERROR, AMSA_MDP_RETURN };
enum { AMSA_MDP_UNSOLVED, AMSA_MDP_SOLVED, AMSA_MDP_INSOLUBLE };

typedef struct amsa_mdp {
  amsa_model *model;
  amsa_planner planner; /* of the game's own model, unless it is only a simulator */
  bool exact;           /* the method is policy iteration */
  amsa_sampler sampler;
  double *uniform; /* agents alone: their policy */

  /* Saved. Without a discount, being greedy in Q is not enough to be optimal, so a method that
   * knows better keeps its policy. Its q is A-MSA's level. */
  amsa_plan kept;
  int64_t decided; /* the policy is kept.policy, and not the greedy one */
  int64_t solved;  /* policy iteration alone: one of the three above */

  amsa_counts counts;

  /* Q-learning alone. */
  double *value;  /* with one more layer, the terminal rewards, in a finite game */
  double *reward; /* of one layer */
  double *visits; /* agents alone, saved: in how many iterations each row was sampled */

  amsa_plan reported; /* the solution */
  double *reported_value;
} amsa_mdp;

extern const amsa_operators amsa_q_learning;

/* Allocates what Q-learning needs besides its level. A failure is left in the arena. */
void amsa_q_learning_open(amsa_mdp *self, amsa_trial *trial);

/* Collective. The average reward that Q-learning has found, given its Q. */
double amsa_q_learning_gain(amsa_mdp *self, const double *q);

/* As in amsa_trial_calls. */
void amsa_mdp_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score);
int amsa_mdp_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error);
double amsa_mdp_yardstick(amsa_trial *trial, amsa_budget *budget);

#endif
