/* Two-player zero-sum Markov games. Player 1 maximises and player 2 minimises the discounted sum of
 * r(s,a,b), or with an entropy weight w, of r(s,a,b) - w log pi(a|s) + w log phi(b|s).
 *
 *                   from the model    by learning      scored by
 *   Nash            nash.c            annealing.c      exploitability.c
 *   with entropy    shapley.c         regularized.c    duality_gap.c
 *
 * Those two learners are method=amsa. The default, certainty_equivalence.c, uses the first column.
 */
#ifndef AMSA_SYSTEMS_MARKOV_GAME_ZERO_SUM_H
#define AMSA_SYSTEMS_MARKOV_GAME_ZERO_SUM_H

#include "dp/dp.h"
#include "systems/markov_game/stage.h"
#include "systems/simulator_score.h"
#include "systems/tabular.h"

enum { AMSA_ZERO_SUM_VALUE = 2 }; /* the level after the two players' logits */

typedef struct amsa_player {
  amsa_model view; /* the model as if only this player's actions existed, for model/policy.h */
  int64_t rows;    /* the entries of a tile of its tables */
  double *solution;
  double *entropy;        /* work: a vector, for the policy at hand */
  double *own, *response; /* work: a best response's rewards, and its choices in all layers */
} amsa_player;

typedef struct amsa_zero_sum {
  amsa_tabular base;
  double entropy; /* 0 for the Nash equilibrium */
  amsa_player player[2];

  amsa_clip ordinary; /* the range of the rewards that are not huge penalties */
  double deterrent;   /* a loss that deters, if the range holds huge payoffs; else infinite */
  amsa_clip modest;   /* then the range without them */
  double finest;      /* the scale of the other rewards, if there are huge payoffs; else 0 */
  double offset;      /* which bellman.h takes off every reward */

  double *value, *regularized_value; /* of the solution */
  amsa_stage stage;                  /* a learner's has only its payoffs */
  amsa_chain chain;
  const amsa_player *given; /* if set, these players' responses are scored, and not the best */
  double *joint;            /* work: the product of two policies */
  double *iterate, *change, *size, *correction, *gain[2], *tile; /* work */
} amsa_zero_sum;

/* The width of the ordinary rewards' range. */
static inline double amsa_zero_sum_width(const amsa_zero_sum *self) {
  const amsa_clip *range = &self->ordinary;
  return range->high - range->low + (range->terminal_high - range->terminal_low);
}

/* One tile of self->joint, from a table for each player. */
AMSA_INLINE void amsa_zero_sum_join(amsa_zero_sum *self, int64_t tile, const double *restrict pi,
                                    const double *restrict phi) {
  int64_t size1 = self->player[0].rows, size2 = self->player[1].rows;
  double *restrict joint = self->joint + tile * self->base.model->actions * AMSA_LANES;
  for (int64_t a = tile * size1; a < (tile + 1) * size1; a += AMSA_LANES)
    for (int64_t b = tile * size2; b < (tile + 1) * size2; b += AMSA_LANES, joint += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) joint[l] = pi[a + l] * phi[b + l];
}

/* ---- For any method ---- */

/* Whether system.entropy is above 0. */
bool amsa_zero_sum_has_entropy(const amsa_problem *problem);

/* As amsa_tabular_create, for an amsa_zero_sum. It adds the levels. */
int amsa_zero_sum_create(amsa_trial *trial, size_t size, amsa_error *error);
/* The numbers that this takes for each state. */
double amsa_zero_sum_numbers(const amsa_game_info *info);

/* As in amsa_method. */
int amsa_zero_sum_adopt_policy(amsa_trial *trial, amsa_error *error);
/* Likewise, where the level of the values lacks a reward of `offset` at each step. */
void amsa_zero_sum_score(amsa_trial *trial, double offset, amsa_budget *budget, amsa_score *score);

/* Adds what a constant reward is worth. */
static inline void amsa_zero_sum_raise(const amsa_zero_sum *self, double reward, double *value) {
  for (int64_t node = 0; reward != 0 && node < self->base.model->space.local_states; node++)
    value[node] += reward / (1 - self->base.discount);
}

/* With an entropy, V starts where the middle reward would put it, so that adding a constant changes
 * nothing. */
static inline void amsa_zero_sum_start_values(amsa_trial *trial) {
  const amsa_zero_sum *self = trial->self;
  double middle = self->base.rewards.least / 2 + self->base.rewards.most / 2;
  amsa_zero_sum_raise(self, middle, trial->theta[AMSA_ZERO_SUM_VALUE]);
}

/* Makes the stage a node's matrix game, from a payoff for each pair at pair * AMSA_LANES. */
void amsa_zero_sum_set_stage(amsa_zero_sum *self, int64_t node, const double *payoff);

/* Copies a node's legal entries from a table for each player into a stage's list, or `back`. */
void amsa_zero_sum_copy_list(const amsa_zero_sum *self, int64_t node, double *const *tables,
                             double *list, bool back);

/* ---- For the methods that solve each state's matrix game from the model ---- */

typedef struct amsa_zero_sum_planner {
  amsa_zero_sum game;
  int64_t settled; /* saved: more iterations would change nothing but rounding */
} amsa_zero_sum_planner;

/* Of a method that is for games with a horizon or without, and with an entropy or without. */
int amsa_zero_sum_planner_check(const amsa_problem *problem, const char *method, bool finite,
                                bool entropy, amsa_error *error);
double amsa_zero_sum_planner_bytes(const amsa_problem *problem, int ranks);
int amsa_zero_sum_planner_create(amsa_trial *trial, amsa_error *error);
void amsa_zero_sum_planner_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

/* ---- For system.c; all are collective ---- */

/* With failures agreed. Sets `ordinary` and `offset`, and checks that play ends if there is no
 * discount. */
int amsa_zero_sum_scan(amsa_zero_sum *self, amsa_error *error);
/* Fills base.reward. While the model clips its rewards, for the yardstick, fines are softened. */
void amsa_zero_sum_load_rewards(amsa_zero_sum *self, int64_t time);

/* With a finite `deterrent`: takes out of the players' `solution` the actions that needlessly risk
 * a huge loss later. It overwrites base.reward. */
void amsa_zero_sum_shun_risks(amsa_zero_sum *self);

/* These score the players' `solution`. They fill in its values, or return false. */
bool amsa_zero_sum_exploitability(amsa_zero_sum *self, amsa_budget *budget, amsa_score *score);
bool amsa_zero_sum_duality_gap(amsa_zero_sum *self, amsa_budget *budget, amsa_score *score);

double amsa_zero_sum_yardstick(amsa_trial *trial, amsa_budget *budget);

extern const amsa_response_calls amsa_zero_sum_responses;

#endif
