/* The mean field and the value after their Newton steps on an estimated model, and how the action
 * values then answer the policy. In a stationary game those steps solve
 *
 *   u = leak initial + (1 - leak) u P(u)        V = r + discount P(u) V
 *
 * where the tiny leak picks the limit that the start leads to. The average reward takes a discount
 * just below 1. A horizon takes one sweep each way. All functions are collective, and return false
 * if the budget ran out or a solve failed. */
#ifndef AMSA_SYSTEMS_MFG_MATRIX_GAIN_FAST_LEVELS_H
#define AMSA_SYSTEMS_MFG_MATRIX_GAIN_FAST_LEVELS_H

#include "dp/dp.h"
#include "empirical/estimate.h"

/* A policy and what follows from it, in all layers. */
typedef struct amsa_levels {
  double *logits, *policy;
  amsa_flow flow;
  double *value;  /* in a stationary game, less what the crowd's mean reward is worth */
  double *q;      /* likewise; the entropy counts from the next step on */
  double *visits; /* a stationary game's discounted ones from the start, of mass 1 */
  double gain[AMSA_MAX_POPULATIONS]; /* that mean reward */
} amsa_levels;

typedef struct amsa_fast_levels {
  amsa_model *model;
  amsa_budget *budget;
  double entropy, discount;

  amsa_levels nudged;   /* a little way from the levels that were solved last */
  amsa_estimate second; /* the model again, to be frozen there if the transitions see the crowd */
  amsa_model *nudged_model;
  double *move, *tile;                           /* a policy's change; room for a tile's table */
  double *change, *source, *pushed, *last, *way; /* vectors */
  amsa_chain crowds, values;
  amsa_gmres feedback; /* of the crowd on its own moves */
  const amsa_levels *at;
} amsa_fast_levels;

/* Local. A failure is left in the arena. */
amsa_levels amsa_levels_allocate(const amsa_model *model, amsa_arena *arena);

/* With failures agreed. Memory comes from the estimate, which these tallies gave. They must not
 * move in memory, and amsa_fast_levels_close follows always. */
int amsa_fast_levels_open(amsa_fast_levels *self, amsa_estimate *estimate,
                          const amsa_tallies *tallies, double entropy, amsa_budget *budget,
                          amsa_error *error);
void amsa_fast_levels_close(amsa_fast_levels *self);

/* Sets the rest from the policy. The density on entry is a first guess. */
bool amsa_fast_levels_solve(amsa_fast_levels *self, amsa_levels *levels);

/* The derivative of q along a change of the logits, at the levels that were solved last. */
bool amsa_fast_levels_answer(amsa_fast_levels *self, const double *change, double *answer);

/* Local. Takes from each state's entries their mean under the policy, in all layers. */
void amsa_centre(const amsa_model *model, const double *policy, double *tables);

#endif
