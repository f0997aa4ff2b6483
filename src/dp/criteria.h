/* The judge's work under each criterion. */
#ifndef AMSA_DP_CRITERIA_H
#define AMSA_DP_CRITERIA_H

#include "dp/dp.h"
#include "model/policy.h"

bool amsa_finite_mean_field(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                            const amsa_flow *flow);
bool amsa_finite_evaluate(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                          amsa_evaluation *evaluation);

bool amsa_stationary_mean_field(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                                const amsa_flow *flow);
bool amsa_stationary_evaluate(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                              amsa_evaluation *evaluation);

/* The values of a policy in a stationary game, for the frozen transitions and dp->rewards, from
 * a first guess in `value`. With the average reward they are the bias, and dp->gain is set. */
bool amsa_stationary_values(amsa_dp *dp, const double *policy, double *value);

/* The same for the best policy, from a first guess in dp->best. */
bool amsa_best_response(amsa_dp *dp, double *response);

/* That, with one best action of each node in dp->choice. If the budget runs out, those are the
 * best so far. */
bool amsa_best_policy(amsa_dp *dp);

/* Collective. The return and the welfare of the values `own`, and their gaps to `best`. `settled`
 * is the crowd of a stationary game, or NULL. */
void amsa_weigh_returns(const amsa_model *model, const double *density, const double *own,
                        amsa_evaluation *evaluation);
void amsa_weigh_gaps(const amsa_model *model, const double *settled, const double *own,
                     const double *best, amsa_evaluation *evaluation);

static inline bool amsa_dp_spend(amsa_dp *dp) {
  return amsa_budget_spend(dp->budget, dp->model->space.comm);
}

/* q = reward + discount P v for a tile, where v is shared, or NULL for 0. */
AMSA_INLINE void amsa_tile_q(amsa_model *model, int64_t tile, const double *restrict reward,
                             const double *shared, double *restrict q) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double discount = model->info->discount;
  if (!shared) {
    memcpy(q, reward, (size_t)rows * sizeof *q);
    return;
  }
  amsa_model_backup(model, tile, shared, q);
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) q[row + l] = reward[row + l] + discount * q[row + l];
}

/* advantage = q - value at the legal actions. */
AMSA_INLINE void amsa_tile_advantage(int actions, const double *restrict barred,
                                     const double *restrict q, const double *restrict value,
                                     double *restrict advantage) {
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      advantage[row + l] = barred && barred[row + l] != 0 ? 0 : q[row + l] - value[l];
}

/* The sum of the squares of the policy gradient, visits policy (q - value). */
AMSA_INLINE double amsa_tile_gradient(int actions, const double *restrict visits,
                                      const double *restrict policy, const double *restrict q,
                                      const double *restrict value) {
  amsa_quad squares[AMSA_QUADS];
  amsa_quads_clear(squares);
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    AMSA_EACH_QUAD(k) {
      amsa_quad entry = amsa_read_quads(visits)[k] * amsa_read_quads(policy + row)[k] *
                        (amsa_read_quads(q + row)[k] - amsa_read_quads(value)[k]);
      squares[k] += entry * entry;
    }
  return amsa_lanes_sum((const double *)squares);
}

/* The policy that is uniform over the legal actions whose q ties with the best. */
AMSA_INLINE void amsa_tile_response(int actions, const double *restrict barred,
                                    const double *restrict q, const double *restrict best,
                                    double *restrict response) {
  int64_t rows = (int64_t)actions * AMSA_LANES;
  double ties[AMSA_LANES] = {0};
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      ties[l] += response[row + l] =
          (barred ? q[row + l] + barred[row + l] : q[row + l]) >= best[l] - 1e-10;
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) response[row + l] /= ties[l];
}

#endif
