/* Beginning from a policy. The faster levels start where it would take them; else they would first
 * drag it away. */
#include "model/policy.h"
#include "systems/mfg/learner.h"

/* Agents learn nothing of an action that they never take, so a pure policy would never change.
 * An action that would hardly ever be taken gets to be taken about every tenth iteration. The other
 * samplers only need the logits within reach. */
static void keep_exploring(const amsa_learner *self, double *policy) {
  const amsa_model *model = self->model;
  double least = self->sampler.agents ? 0.1 / fmax(self->steps.per_state, model->actions) : 1e-16;
  for (int64_t i = 0; i < model->layers * model->table; i++)
    policy[i] = policy[i] < least / 1000 ? least : policy[i];
  amsa_policy_logits(model, policy, policy);
  amsa_policy_softmax_all(model, policy, policy);
}

static void estimate_gains(amsa_learner *self, const double *policy, const amsa_flow *flow) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  amsa_crowd crowd = amsa_flow_crowd(model, flow, 0);
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    double *earned = self->swept + tile * AMSA_LANES;
    amsa_model_tile_rewards(model, &crowd, tile, self->reward);
    amsa_tile_average(model->actions, policy + tile * AMSA_LANES * model->actions, self->reward,
                      earned);
    for (int l = 0; l < AMSA_LANES; l++) earned[l] *= crowd.density[tile * AMSA_LANES + l];
  }
  amsa_space_totals(space, self->swept, self->value->theta + space->nodes);
}

/* Its passes are few on a large game. A mean field that has not quite settled is still a good
 * start; values that were not found stay 0. */
static int follow_policy(amsa_learner *self, amsa_dp *dp, const double *policy, amsa_error *error) {
  const amsa_model *model = self->model;
  amsa_flow flow = {self->density->theta, self->aggregates};
  amsa_budget budget = {.passes = amsa_budget_brief(model->info),
                        .should_stop = model->game->abandons,
                        .context = model->game->context};
  dp->budget = &budget;
  amsa_dp_mean_field(dp, policy, NULL, &flow);
  budget.passes = amsa_budget_brief(model->info);
  amsa_dp_evaluate(dp, policy, &flow, &(amsa_evaluation){.value = self->value->theta});
  dp->budget = NULL;
  if (budget.interrupted) return amsa_fail(error, AMSA_ABANDONED, "the set-up was given up");
  if (model->info->criterion == AMSA_AVERAGE) estimate_gains(self, policy, &flow);
  return AMSA_OK;
}

int amsa_learner_adopt_policy(amsa_trial *trial, amsa_error *error) {
  amsa_learner *self = trial->self;
  amsa_model *model = self->model;
  double *policy = self->solution.policy;
  AMSA_TRY(amsa_policy_check(model, policy, error));
  if (self->steps.controlled) keep_exploring(self, policy);
  amsa_policy_logits(model, policy, self->logits->theta);
  if (model->simulator) return AMSA_OK;

  amsa_arena scratch = {0};
  amsa_dp dp;
  int code = amsa_comm_agree(trial->comm, amsa_dp_open(&dp, model, &scratch, error), error);
  if (!code) code = amsa_comm_agree(trial->comm, follow_policy(self, &dp, policy, error), error);
  amsa_arena_release(&scratch);
  return code ? code : amsa_sampler_start_from(&self->sampler, self->density->theta, error);
}
