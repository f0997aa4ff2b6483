/* Munchausen mirror descent (Lauriere et al., 2022). With the temperature tau = 1 / step,
 *
 *   M(s,a) = r + tau log pi(a|s) + discount E[M(s',a') - tau log pi(a'|s')]     pi <- softmax(M /
 * tau)
 *
 * against the policy's own flow. The solution is M = Q + tau log pi, so no sum of past values is
 * kept: the level's theta is log pi. */
#include "systems/mfg/model_based.h"

typedef struct {
  amsa_model_based base;
  double *advantage; /* Q less a constant in each state, which the softmax ignores */
} munchausen;

static void restore(amsa_trial *trial) { amsa_model_based_set_step(trial, trial->iteration); }

/* theta -= log sum exp theta, in each state. Taken from the likeliest action, it does not
 * underflow. */
static void normalise(amsa_model_based *self) {
  const amsa_model *model = self->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t at = 0; at < self->size; at += rows) {
    double *theta = self->theta + at, *policy = self->solution.policy + at;
    const double *barred = amsa_tile_barred(model, at % model->table / rows);
    double top[AMSA_LANES], likeliest[AMSA_LANES];
    amsa_tile_softmax(model->actions, barred, theta, policy);
    amsa_tile_best(model->actions, barred, theta, top);
    amsa_tile_best(model->actions, NULL, policy, likeliest);
    amsa_log_array(AMSA_LANES, likeliest, 0, likeliest);
    for (int64_t i = 0; i < rows; i++)
      theta[i] = theta[i] - top[i % AMSA_LANES] + likeliest[i % AMSA_LANES];
  }
}

static bool iterate(amsa_trial *trial) {
  munchausen *self = trial->self;
  amsa_model_based *base = &self->base;
  amsa_evaluation asked = {.advantage = self->advantage};
  amsa_policy_softmax_all(base->model, base->theta, base->solution.policy);
  amsa_model_based_refill(trial);
  if (!amsa_model_based_evaluate(trial, base->solution.policy, &base->solution.flow, &asked) ||
      !amsa_model_based_can_step(trial, self->advantage))
    return false;
  for (int64_t i = 0; i < base->size; i++)
    base->theta[i] += trial->step[AMSA_POLICY_LEVEL] * self->advantage[i];
  normalise(base);
  amsa_model_based_set_step(trial, trial->iteration + 1);
  return true;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_model_based *base = trial->self;
  amsa_policy_softmax_all(base->model, base->theta, base->solution.policy);
  amsa_model_based_score(base, NULL, budget, score);
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_model_based_create(trial, sizeof(munchausen), error));
  munchausen *self = trial->self;
  self->advantage = AMSA_NEW(&trial->arena, double, self->base.size);
  return amsa_arena_check(&trial->arena, error);
}

const amsa_method amsa_munchausen_method = {.name = "munchausen",
                                            .takes_step = true,
                                            .takes_levels = true,
                                            .check = amsa_model_based_check,
                                            .bytes = amsa_model_based_bytes,
                                            .create = create,
                                            .adopt_policy = amsa_model_based_adopt_logits,
                                            .restore = restore,
                                            .iterate = iterate,
                                            .score = score};
