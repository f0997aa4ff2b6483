/* Actor-critic for two-player zero-sum Markov games. With the entropy weight w, player 1 maximises
 * and player 2 minimises the discounted sum of r(s,a,b) - w log pi(a|s) + w log phi(b|s). */
#ifndef AMSA_SYSTEMS_ZERO_SUM_ZERO_SUM_H
#define AMSA_SYSTEMS_ZERO_SUM_ZERO_SUM_H

#include "systems/tabular.h"
#include "systems/zero_sum/stage.h"

enum { AMSA_ZERO_SUM_VALUE = 2 }; /* the level after the two players' logits */

typedef struct amsa_player {
  amsa_model view; /* the model as if only this player's actions existed, for model/policy.h */
  double *policy, *log_policy, *entropy; /* as played; the logarithm is 0 at illegal actions */
  double *exploring;                     /* what agents play: half policy, half uniform */
  double *uniform;
  double *solution;
} amsa_player;

typedef struct amsa_zero_sum {
  amsa_tabular base;
  double entropy;
  amsa_player player[2];

  double *joint;  /* agents alone: the product of the exploring policies */
  double *visits; /* agents alone, saved: how often each state was sampled */
  double spread;  /* saved: the widest range of payoffs so far */

  amsa_stage stage; /* Shapley's iteration alone */
  int64_t settled;  /* likewise, saved: more iterations would change nothing but rounding */

  double *value, *regularized_value; /* of the solution */
  double *iterate, *change, *tile;   /* the metrics' work */
} amsa_zero_sum;

/* About the size of a step's reward, with the entropy. */
static inline double amsa_zero_sum_unit(const amsa_zero_sum *self) {
  return amsa_tabular_unit(&self->base) + self->entropy;
}

bool amsa_zero_sum_shapley(amsa_trial *trial);

double amsa_zero_sum_sample(void *system, amsa_engine *engine);

void amsa_zero_sum_steps(void *system, amsa_engine *engine);
void amsa_zero_sum_observe(void *system, amsa_engine *engine);
/* g(t), by which the default steps have fallen. */
double amsa_zero_sum_decay(const amsa_zero_sum *self, const amsa_engine *engine);

/* Collective. Scores the players' `solution`, and fills in the values if that succeeds. */
void amsa_zero_sum_measure(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

#endif
