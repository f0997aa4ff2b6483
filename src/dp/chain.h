/* The Markov chain that a policy makes of a model's frozen transitions, and its linear equations.
 *
 * They are solved by elimination where that is cheap, and else by iteration over the ranks' blocks;
 * if that stalls or cannot be trusted, elimination takes over where it is possible. The choice
 * depends on the game and the policy alone, and the residual of every answer is checked. All
 * functions are collective, and return false if the budget ran out or has been given a `failure`.
 */
#ifndef AMSA_DP_CHAIN_H
#define AMSA_DP_CHAIN_H

#include "dp/budget.h"
#include "linalg/elimination.h"
#include "linalg/krylov.h"
#include "model/policy.h"

enum { AMSA_CHAIN_VECTORS = AMSA_BICGSTAB_VECTORS + 6 };

/* With less of a leak, 1 - discount, sweeps alone are too slow. */
#define AMSA_SLOW_LEAK 0.004

/* The side of P on which the unknown stands. */
typedef enum { AMSA_VALUES, AMSA_DENSITIES } amsa_side;

typedef struct amsa_chain {
  amsa_model *model;
  const double *policy;
  amsa_budget *budget;
  double ordinary;  /* for values, as in amsa_equation; the caller sets it */
  double precision; /* unless 0, amsa_chain_solve may leave this share of b as its residual */
  /* Optional, for values without a discount: marks the nodes from which episodes go on. */
  const double *unfinished;

  amsa_elimination direct;
  bool direct_first;
  bool huge_bias; /* the last solve was for one */

  amsa_bicgstab krylov;
  double products;        /* that iteration may still take */
  bool has_wells;         /* it has failed on this policy without a discount */
  bool several_gains;     /* this policy has closed classes that earn differently */
  bool assumes_one_class; /* the last law is the right one only if it is the only one */
  double *row_sum;        /* 1 but for rounding, which would leak mass */
  bool summed;
  double *start, *tile;
  double *core, *reached, *high, *low; /* vectors for wells.c */
} amsa_chain;

/* With failures agreed. The chain must not move in memory. */
int amsa_chain_open(amsa_chain *chain, amsa_model *model, amsa_arena *arena, amsa_error *error);

/* Call it whenever the policy or the frozen transitions have changed. */
void amsa_chain_set(amsa_chain *chain, const double *policy, amsa_budget *budget);

/* x = the mean of x P^t (or of P^t x) over all t: the distribution in the long run, or the gain. */
bool amsa_chain_limit(amsa_chain *chain, amsa_side side, double *x);

/* x = b + discount x P (or P x), from a first guess in x. A discount of 1 is for values alone: b's
 * limit must be 0, and x is found up to a constant on each closed class. Across wells, its sum over
 * time is cut off where it would pass 1e300. */
bool amsa_chain_solve(amsa_chain *chain, amsa_side side, double discount, const double *b,
                      double *x);

/* The same for discounted values, but only to within `slack`. */
bool amsa_chain_approach(amsa_chain *chain, double discount, const double *b, double slack,
                         double *x);

/* Local. If the last solve was for a bias so large that neighbours' differences drown in it, writes
 * mean[action][lane] = sum_s' P(s'|s,a) (x(s') - x(s)) for a tile, less `caution` times the size of
 * the terms whose rounding is in it. Returns whether it was. */
bool amsa_chain_contrast(amsa_chain *chain, int64_t tile, double caution, double *mean);

/* ---- For wells.c and multilevel.c ---- */

/* y = P x. `y` may be `x`. */
void amsa_chain_expect(amsa_chain *chain, const double *x, double *y);

static inline bool amsa_chain_spend(amsa_chain *chain) {
  return amsa_budget_spend(chain->budget, chain->model->space.comm);
}

/* As amsa_bicgstab_solve, for a law or for values. `open` may mark the only nodes at which those
 * are not 0. The bytes are about the most that it takes for so many nodes. */
bool amsa_multilevel_solve(amsa_chain *chain, const amsa_equation *equation, double discount,
                           const double *open, double *x);
double amsa_multilevel_bytes(const amsa_game_info *info, double nodes);

/* Makes chain->reached positive at the nodes that chain->start or the density lead to. */
bool amsa_wells_find_reached(amsa_chain *chain, const double *density);

/* Whether a limit that iteration found from chain->start can be trusted: a stationary density, and
 * a gain in which differences of `slack` do not matter. */
bool amsa_wells_trust_density(amsa_chain *chain, const double *density, bool *several_classes);
bool amsa_wells_trust_gain(amsa_chain *chain, const double *gain, double slack);

#endif
