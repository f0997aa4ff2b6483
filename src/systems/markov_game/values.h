/* Values without entropy, by Newton's method on a Bellman equation x = T x: each step solves
 * d = (T x - x) + discount P d on the chain of two policies, and adds d to x. Only the residual of
 * each state, against that state's own rounding, ends a solve. So neither the discount nor a huge
 * penalty elsewhere costs digits. All values lack the offset. */
#ifndef AMSA_SYSTEMS_MARKOV_GAME_VALUES_H
#define AMSA_SYSTEMS_MARKOV_GAME_VALUES_H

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

struct amsa_bellman {
  amsa_zero_sum *self;
  amsa_budget *budget;
  double *policy[2]; /* of the chain; `backup` may choose them */
  amsa_backup (*backup)(const amsa_bellman *equation, const amsa_rows *rows);
  int responder;
  double tolerance; /* of a residual, relative to its terms */
};

/* The equation of what the players' `solution` earns. */
amsa_bellman amsa_bellman_of_pair(amsa_zero_sum *self, amsa_budget *budget);

/* The equation of a best response to the other player's policy in `pair`, with the rewards in the
 * responder's `own`, who maximises them. */
amsa_bellman amsa_bellman_of_response(const amsa_bellman *pair, int responder);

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

/* In a finite game: loads a time's rewards and transitions, and points the equation at the players'
 * `solution` for that time. */
bool amsa_bellman_set_time(amsa_bellman *equation, int64_t time);

/* Leaves T x - x in self->change, with 0 for what is rounding. Returns the largest entry, or NaN.
 */
double amsa_bellman_residual(amsa_bellman *equation, const double *x);

/* One step, after amsa_bellman_residual. A lower discount than the game's damps it. */
bool amsa_bellman_correct(const amsa_bellman *equation, double discount, double *x);

/* From a first guess in x. */
bool amsa_bellman_solve(amsa_bellman *equation, double *x);

#endif
