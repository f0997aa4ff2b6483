/* A 95% interval for an exploitability that is known only from samples.
 *
 * The estimate is biased upward, since a best response also exploits the noise. So the samples are
 * split into halves, many times over, and each half gives a model. The upper end is the largest
 * exploitability among those models. The lower end is the least that a half's best response gains
 * in the other half, whose noise it has not seen. */
#ifndef AMSA_EMPIRICAL_INTERVAL_H
#define AMSA_EMPIRICAL_INTERVAL_H

#include "empirical/holdout.h"

enum { AMSA_MOST_GAPS = 2 };

/* How a system scores its policy in the two halves of a split. These return false if they fail. */
typedef struct amsa_gap_calls {
  /* Sets the exploitability in a half's model, and keeps that half's best response. */
  bool (*respond)(void *context, amsa_fitted *fitted, int half, double *exploitability);
  /* Sets what the other half's response gains in this one. The exploitability is at least each of
   * these gaps; they are 0 on entry. */
  bool (*cross)(void *context, amsa_fitted *fitted, int half, double gaps[AMSA_MOST_GAPS]);
  void *context;
} amsa_gap_calls;

typedef struct amsa_interval {
  double low, high;
} amsa_interval;

/* Collective. `whole` is the model of all samples, in which `estimate` was just found. The dearer
 * that was, the fewer are the splits. */
bool amsa_holdout_interval(amsa_holdout *holdout, const amsa_fitted *whole, double estimate,
                           const amsa_gap_calls *calls, amsa_interval *interval);

#endif
