/* What the best policy of one half of a simulator's samples gains in the other half. */
#include "systems/mdp/mdp.h"

static bool respond(amsa_trial *half, amsa_budget *budget) {
  amsa_mdp *self = half->self;
  return amsa_plan_optimise(&self->planner, budget, &self->kept);
}

static bool cross(amsa_trial *half, const amsa_trial *other, amsa_budget *budget,
                  double gaps[AMSA_MOST_GAPS]) {
  amsa_mdp *self = half->self;
  const amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  amsa_dp *dp = &self->planner.dp;
  amsa_plan response = {((const amsa_mdp *)other->self)->kept.policy, self->kept.q, self->kept.gain,
                        NULL};
  if (!amsa_plan_evaluate(&self->planner, budget, &response, NULL)) return false;
  amsa_plan_values(model, response.policy, response.q, dp->spare);
  const double *better = response.gain ? response.gain : dp->spare;
  double *gap = response.gain ? self->reported.gain : self->reported_value;
  for (int64_t i = 0; i < space->nodes; i++) {
    double apart =
        better[i] - gap[i]; /* a penalty's rounding, or an infinity, counts for nothing */
    gap[i] = isfinite(apart) && fabs(apart) > 1e-12 * fabs(gap[i]) ? apart : 0;
  }
  gaps[0] = amsa_space_dot(space, space->nodes, model->initial, gap);
  if (model->info->horizon || model->info->discount == 1) return true;
  amsa_flow settled = {.density = dp->best, .aggregates = dp->tile[0]};
  if (!amsa_dp_mean_field(dp, self->reported.policy, NULL, &settled)) return false;
  gaps[1] = amsa_space_dot(space, space->nodes, settled.density, gap);
  return true;
}

const amsa_response_calls amsa_mdp_responses = {respond, cross};
