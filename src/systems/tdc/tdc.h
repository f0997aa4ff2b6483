/* Off-policy evaluation with linear features by TDC with momentum. Agents follow the behaviour
 * policy without restarts, since the root depends on its stationary distribution. Every rank holds
 * the whole model, and a state's node is its number. */
#ifndef AMSA_SYSTEMS_TDC_TDC_H
#define AMSA_SYSTEMS_TDC_TDC_H

#include "dp/chain.h"
#include "linalg/dense.h"
#include "systems/tabular.h"

typedef struct amsa_tdc {
  amsa_tabular base;
  int64_t size;     /* the number of features */
  double *features; /* [state][feature] */
  double *target, *behavior;

  /* For the metric: the behaviour's stationary distribution, and the rows that whiten the features
   * under it. Both are found once. */
  amsa_chain chain;
  double *stationary, *whitening;
  bool has_stationary;

  double *weights;                        /* of the solution */
  double *list, *vector, *table, *matrix; /* work; `list` has room for two */
} amsa_tdc;

/* As amsa_tabular_create, for an amsa_tdc. */
int amsa_tdc_create(amsa_trial *trial, size_t size, amsa_error *error);

/* covariance = sum_s weight(s) phi(s) phi(s)' */
void amsa_tdc_covariance(const amsa_tdc *self, const double *weight, double *covariance);

/* As in amsa_method, for the weights in the first level. */
void amsa_tdc_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

#endif
