/* Values without entropy, by Newton's method on a Bellman equation x = T x: each step solves
 * d = (T x - x) + discount P d on the chain of two policies, and adds d to x. Only the residual of
 * each state, against that state's own rounding, ends a solve. So neither the discount nor a huge
 * penalty elsewhere costs digits. All values lack the offset. */
#ifndef AMSA_SYSTEMS_MARKOV_GAME_BELLMAN_H
#define AMSA_SYSTEMS_MARKOV_GAME_BELLMAN_H

#include "systems/markov_game/zero_sum.h"

#include <float.h>

#define AMSA_ZERO_SUM_ROUNDING (8 * DBL_EPSILON)

typedef struct amsa_bellman amsa_bellman;

/* A state's rows; those of a pair of actions are at pair * AMSA_LANES. */
typedef struct amsa_rows {
  int64_t node;
  const double *reward, *next, *next_size; /* r, P x and P |x| */
} amsa_rows;

typedef struct amsa_backup {
  double value, size; /* (T x)(s), and the size of its terms */
} amsa_backup;

typedef amsa_backup amsa_bellman_operator(const amsa_bellman *equation, const amsa_rows *rows);

struct amsa_bellman {
  amsa_zero_sum *self;
  amsa_budget *budget;
  double *policy[2]; /* of the chain; `backup` may choose them */
  amsa_bellman_operator *backup;
  double tolerance; /* of a residual, relative to its terms */
  int responder;    /* in the equation of a best response */
};

/* An equation whose policies are the players' `solution`. */
static inline amsa_bellman amsa_bellman_of(amsa_zero_sum *self, amsa_budget *budget,
                                           amsa_bellman_operator *backup) {
  return (amsa_bellman){self,
                        budget,
                        {self->player[0].solution, self->player[1].solution},
                        backup,
                        .tolerance = AMSA_ZERO_SUM_ROUNDING};
}

static inline double amsa_bellman_reward(const amsa_bellman *equation, const amsa_rows *rows,
                                         int64_t pair) {
  return rows->reward[pair * AMSA_LANES] - equation->self->offset;
}

/* How much more one pair of actions pays than another. What the two share, however large, cancels
 * before it can round the rest away. */
static inline double amsa_bellman_excess(const amsa_bellman *equation, const amsa_rows *rows,
                                         int64_t pair, int64_t other) {
  double later = rows->next[pair * AMSA_LANES] - rows->next[other * AMSA_LANES];
  if (fabs(later) <= 2 * DBL_EPSILON * rows->next_size[other * AMSA_LANES]) later = 0;
  return amsa_bellman_reward(equation, rows, pair) - amsa_bellman_reward(equation, rows, other) +
         equation->self->base.discount * later;
}

/* What the equation's two policies earn. */
amsa_backup amsa_bellman_average(const amsa_bellman *equation, const amsa_rows *rows);

/* The rest are collective, and fail only with the budget or the chain. */

/* y = T x, with the size of its terms in self->size. `y` may be `x`. */
void amsa_bellman_apply(const amsa_bellman *equation, const double *x, double *y);

/* In a finite game: loads a time's rewards and transitions, points the equation at the players'
 * `solution` for that time, and sets that layer of `value` from the next. */
bool amsa_bellman_step_back(amsa_bellman *equation, int64_t time, double *value);

/* Leaves T x - x in self->change, with 0 for rounding. Returns the largest entry, or NaN. */
double amsa_bellman_residual(amsa_bellman *equation, const double *x);

/* One step, after amsa_bellman_residual. A lower discount than the game's damps it. */
bool amsa_bellman_correct(const amsa_bellman *equation, double discount, double *x);

#endif
