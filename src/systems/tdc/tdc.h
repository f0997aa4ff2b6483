/* Off-policy evaluation with linear features by TDC with momentum. Agents follow the behaviour
 * policy without restarts, since the root depends on its stationary distribution. Every rank holds
 * the whole model, and a state's node is its number. */
#ifndef AMSA_SYSTEMS_TDC_TDC_H
#define AMSA_SYSTEMS_TDC_TDC_H

#include "dp/chain.h"
#include "systems/tabular.h"

enum { AMSA_TDC_WEIGHTS, AMSA_TDC_CORRECTION, AMSA_TDC_MOMENTUM };

/* What the pilot run finds; all of it is saved. */
typedef struct amsa_tdc_scaling {
  double *weights, *correction; /* the preconditioners of those levels */
  double rate;                  /* of the slowest mode, for a unit step */
  double largest;               /* the most that one sample can weigh */
} amsa_tdc_scaling;

typedef struct amsa_tdc {
  amsa_tabular base;
  int64_t size;          /* the number of features */
  double *features;      /* [state][feature] */
  double *unit, *scaled; /* each feature's largest size, and the features divided by it */
  double *target, *behavior;
  amsa_tdc_scaling scaling;

  /* For the metric: the behaviour's stationary distribution, and the rows that whiten the features
   * under it. Both are found once. */
  amsa_chain chain;
  double *stationary, *whitening;
  bool has_stationary;

  double *weights;                        /* of the solution */
  double *list, *vector, *table, *matrix; /* work; `list` has room for two, `matrix` for three */
} amsa_tdc;

extern const amsa_operators amsa_tdc_operators;

/* g(t), by which the default steps have fallen. */
double amsa_tdc_decay(const amsa_tdc *self, int64_t iteration);

/* Collective. Moves the agents. Each row's means are then its successors' `scaled` features. */
void amsa_tdc_backup(amsa_tdc *self, int64_t step);

/* covariance = sum_s weight(s) phi(s) phi(s)' */
void amsa_tdc_covariance(const amsa_tdc *self, const double *weight, double *covariance);

/* Collective. Runs the agents for a while, and sets `scaling` from what they saw. */
int amsa_tdc_pilot(amsa_trial *trial, amsa_error *error);

void amsa_tdc_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score);
double amsa_tdc_yardstick(amsa_trial *trial, amsa_budget *budget);

#endif
