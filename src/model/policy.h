/* Policies as tables: one layer at a time, or one tile ([action][lane]). */
#ifndef AMSA_MODEL_POLICY_H
#define AMSA_MODEL_POLICY_H

#include "base/elementary.h"
#include "model/model.h"

/* policy = softmax(logits) over the legal actions. `policy` may be `logits`. */
void amsa_policy_softmax(const amsa_model *model, const double *logits, double *policy);

/* The same in all layers. */
void amsa_policy_softmax_all(const amsa_model *model, const double *logits, double *policy);

/* The same bits for one node, into probability[action]. */
void amsa_policy_softmax_node(const amsa_model *model, const double *logits, int64_t node,
                              double *probability);

void amsa_policy_uniform(const amsa_model *model, double *policy);

/* The legal actions that tie for the largest q share the probability. */
void amsa_policy_greedy(const amsa_model *model, const double *q, double *policy);

/* Logits whose softmax is the policy, in all layers; a probability of 0 becomes one of 1e-300. */
void amsa_policy_logits(const amsa_model *model, const double *policy, double *logits);

/* Collective. Checks all layers of a policy from outside: finite, not negative, nothing on illegal
 * actions, rows that sum to 1 but for rounding. Then makes them sum to 1, and fills the padding. */
int amsa_policy_check(const amsa_model *model, double *policy, amsa_error *error);

/* mean[lane] = sum_a policy[a][lane] q[a][lane] */
AMSA_INLINE void amsa_tile_average(int actions, const double *restrict policy,
                                   const double *restrict q, double *restrict mean) {
  amsa_quad sum[AMSA_QUADS];
  amsa_quads_clear(sum);
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    amsa_quads_add(sum, policy + row, q + row);
  amsa_quads_store(sum, mean);
}

/* `policy` may be `logits`. */
AMSA_INLINE void amsa_tile_softmax(int actions, const double *barred, const double *logits,
                                   double *policy) {
  int64_t rows = (int64_t)actions * AMSA_LANES;
  double top[AMSA_LANES], sum[AMSA_LANES], x[AMSA_LANES], power[AMSA_LANES];
  amsa_tile_best(actions, barred, logits, top);
  amsa_lanes_clear(sum);
  for (int64_t row = 0; row < rows; row += AMSA_LANES) {
    for (int l = 0; l < AMSA_LANES; l++) x[l] = logits[row + l] - top[l];
    for (int l = 0; barred && l < AMSA_LANES; l++) x[l] += barred[row + l];
    amsa_lanes_prefetch(logits + rows + row);
    amsa_lanes_prefetch(policy + rows + row);
    /* Two loops, since the processor overlaps short chains better than long ones. */
    for (int l = 0; l < AMSA_LANES; l++) x[l] = amsa_exp_reduce(x[l], &power[l]);
    for (int l = 0; l < AMSA_LANES; l++)
      sum[l] += policy[row + l] = amsa_exp_series(x[l]) * power[l];
  }
  for (int l = 0; l < AMSA_LANES; l++) sum[l] = 1 / sum[l];
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) policy[row + l] *= sum[l];
}

#endif
