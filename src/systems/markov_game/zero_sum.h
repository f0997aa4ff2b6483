/* Two-player zero-sum Markov games. Player 1 maximises and player 2 minimises the discounted sum of
 * r(s,a,b), or with an entropy weight w, of r(s,a,b) - w log pi(a|s) + w log phi(b|s).
 *
 *                   from the model    by learning             scored by
 *   Nash            nash.c            annealing.c             exploitability.c
 *   with entropy    shapley.c         operators.c, steps.c    score.c
 */
#ifndef AMSA_SYSTEMS_MARKOV_GAME_ZERO_SUM_H
#define AMSA_SYSTEMS_MARKOV_GAME_ZERO_SUM_H

#include "dp/chain.h"
#include "systems/markov_game/stage.h"
#include "systems/tabular.h"

#include <math.h>

enum { AMSA_ZERO_SUM_VALUE = 2 }; /* the level after the two players' logits */

typedef struct amsa_player {
  amsa_model view; /* the model as if only this player's actions existed, for model/policy.h */
  double *policy, *log_policy, *entropy; /* as played; the logarithm is 0 at illegal actions */
  double *exploring;                     /* what agents play: half policy, half uniform */
  double *uniform;
  double *solution;
  double *own, *response; /* work: a best response's rewards, and its choices */
} amsa_player;

/* What learning without a given entropy keeps. All is saved. */
typedef struct amsa_critic {
  double *difference; /* a table: the recent mean of discount V(s') - V(s) */
  double *weight;     /* a table: how many samples that mean stands for */
  double *unit;       /* a vector: the recent deviation of each state's payoffs */
} amsa_critic;

typedef struct amsa_zero_sum {
  amsa_tabular base;
  double entropy; /* 0 for the Nash equilibrium */
  amsa_player player[2];

  amsa_clip ordinary; /* the range of the rewards that are not huge penalties */
  double offset;      /* which values.h takes off every reward, to save the values' digits */

  double *joint;  /* the product of two policies */
  double *visits; /* agents alone, saved: how often each state was sampled */
  double spread;  /* saved: the widest range of payoffs so far */
  amsa_critic critic;

  amsa_stage stage; /* a learner's has only its payoffs */
  int64_t settled;  /* from the model, saved: more iterations would change nothing but rounding */

  double *value, *regularized_value; /* of the solution */
  amsa_chain chain;
  double *iterate, *change, *size, *correction, *gain[2], *tile; /* work */
} amsa_zero_sum;

/* The width of the ordinary rewards' range. */
static inline double amsa_zero_sum_width(const amsa_zero_sum *self) {
  const amsa_clip *range = &self->ordinary;
  return range->high - range->low + (range->terminal_high - range->terminal_low);
}

static inline void amsa_zero_sum_restore_offset(const amsa_zero_sum *self, double *value) {
  for (int64_t node = 0; self->offset != 0 && node < self->base.model->space.local_states; node++)
    value[node] += self->offset / (1 - self->base.discount);
}

/* Collective, with failures agreed. Sets `ordinary` and `offset`, and checks that play ends if
 * there is no discount. */
int amsa_zero_sum_survey(amsa_trial *trial, amsa_error *error);

/* Makes the stage a node's matrix game, from a payoff for each pair at pair * AMSA_LANES. */
void amsa_zero_sum_set_stage(amsa_zero_sum *self, int64_t node, const double *payoff);

/* ---- One iteration from the model ---- */

bool amsa_zero_sum_nash(amsa_trial *trial);
bool amsa_zero_sum_backward_induction(amsa_trial *trial);
bool amsa_zero_sum_shapley(amsa_trial *trial);

/* ---- Learning ---- */

/* Collective. Sets the players' policies from the levels' points, and samples the values. */
void amsa_zero_sum_play(amsa_zero_sum *self, const amsa_sa *sa);

extern const amsa_operators amsa_zero_sum_annealing;
/* Collective. The values that the annealing learner believes in. */
void amsa_zero_sum_estimate(amsa_zero_sum *self, const amsa_sa *sa, double *value);

double amsa_zero_sum_sample(void *system, amsa_sa *sa);
void amsa_zero_sum_steps(void *system, amsa_sa *sa);
void amsa_zero_sum_observe(void *system, amsa_sa *sa);
/* g(t), by which the default steps have fallen. */
double amsa_zero_sum_decay(const amsa_zero_sum *self, const amsa_sa *sa);

/* ---- Scoring; all are collective ---- */

/* These score the players' `solution`, and fill in the values if that succeeds. */
void amsa_zero_sum_measure_nash(amsa_trial *trial, amsa_budget *budget, amsa_score *score);
void amsa_zero_sum_measure_regularized(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

double amsa_zero_sum_yardstick(amsa_trial *trial, amsa_budget *budget);

#endif
