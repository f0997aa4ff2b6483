#include "systems/mfg/model_based.h"

#include <inttypes.h>

int amsa_model_based_check_regularised(const amsa_problem *problem, amsa_error *error) {
  if (!problem->sampling.type->exact)
    return amsa_fail(error, AMSA_BAD_INPUT, "method: this one needs sampler.name=exact");
  if (!((const amsa_mfg_options *)problem->options)->vanilla) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "system.gradient: this method has no such choice; use auto, amsa or msa");
}

int amsa_model_based_check(const amsa_problem *problem, amsa_error *error) {
  AMSA_TRY(amsa_model_based_check_regularised(problem, error));
  if (((const amsa_mfg_options *)problem->options)->entropy == 0) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "system.entropy: this method has no such choice; use auto, amsa or msa");
}

bool amsa_model_based_suits_all(const amsa_problem *problem) {
  (void)problem;
  return true;
}

int64_t amsa_model_based_iterations(const amsa_problem *problem) {
  (void)problem;
  return 4000;
}

double amsa_model_based_bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double vectors = (double)amsa_flow_layers(problem->game) * (3.0 * info->actions + 3);
  return 8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks) +
         amsa_dp_bytes(problem->game, ranks);
}

int amsa_model_based_create(amsa_trial *trial, size_t size, amsa_error *error) {
  amsa_arena *arena = &trial->arena;
  amsa_model *model = trial->model;
  amsa_model_based *self = trial->self = amsa_arena_take(arena, 1, size);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(arena, error), error));
  self->model = model;
  self->size = model->layers * model->table;
  self->theta =
      amsa_trial_add_level(trial, AMSA_POLICY_LEVEL, amsa_model_tables(model, "policy", NULL));
  self->solution.policy = AMSA_NEW(arena, double, self->size);
  self->solution.flow = amsa_flow_allocate(model, arena);
  self->solution.value = AMSA_NEW(arena, double, model->layers * model->space.nodes);
  amsa_mfg_solution_list(trial, &self->solution);
  return amsa_dp_open(&self->dp, model, arena, error);
}

int amsa_model_based_adopt_logits(amsa_trial *trial, amsa_error *error) {
  amsa_model_based *self = trial->self;
  AMSA_TRY(amsa_policy_check(self->model, self->solution.policy, error));
  amsa_policy_logits(self->model, self->solution.policy, self->theta);
  return AMSA_OK;
}

void amsa_model_based_refill(amsa_trial *trial) {
  amsa_model_based *self = trial->self;
  self->budget = (amsa_budget){.passes = 4 * amsa_budget_default(self->model->info),
                               .should_stop = trial->should_stop,
                               .context = trial->stop_context};
  self->dp.budget = &self->budget;
}

bool amsa_model_based_evaluate(amsa_trial *trial, const double *policy, const amsa_flow *flow,
                               amsa_evaluation *asked) {
  amsa_model_based *self = trial->self;
  if (amsa_dp_mean_field(&self->dp, policy, NULL, flow) &&
      (!asked || amsa_dp_evaluate(&self->dp, policy, flow, asked)))
    return true;
  trial->interrupted = self->budget.interrupted;
  if (!trial->interrupted)
    amsa_fail(&trial->fault, AMSA_BAD_INPUT,
              "method: %s needs the exact mean field and values of each iterate, and at iteration "
              "%" PRId64 " their solvers did not converge; use auto or amsa",
              trial->problem->method->name, trial->iteration);
  return false;
}

/* Rewards are bounded, so only an absurd step can overflow. */
bool amsa_model_based_can_step(const amsa_trial *trial, const double *advantage) {
  const amsa_model_based *self = trial->self;
  double step = trial->step[AMSA_POLICY_LEVEL];
  return step <= 1e12 ||
         step * amsa_space_largest(&self->model->space, self->size, advantage) < 1e130;
}

bool amsa_model_based_score(amsa_model_based *self, double *advantage, amsa_budget *budget,
                            amsa_score *score) {
  bool found = amsa_mfg_solution_score(self->model, &self->dp, &self->solution, NULL, advantage,
                                       budget, score);
  if (!found) amsa_mfg_solution_blank(self->model, &self->solution);
  return found;
}
