/* Fictitious play (Perrin et al., 2020), as MFGLib runs it. Update k gives the best response b,
 * whose own flow is nu, the weight w = 1 / (k + 1) against the policy pi and its flow mu:
 *
 *   pi <- ((1 - w) mu pi + w nu b) / ((1 - w) mu + w nu),   and uniform where nobody goes.
 *
 * The level's theta is the policy itself. */
#include "methods/baseline.h"
#include "model/policy.h"

typedef struct {
  amsa_baseline base;
  double *response;
  amsa_flow response_flow;
} fictitious_play;

static void copy_table(const amsa_baseline *self, const double *from, double *to) {
  memcpy(to, from, (size_t)self->level->size * sizeof(double));
}

static void set_weight(amsa_trial *trial, int64_t iteration) {
  ((amsa_baseline *)trial->self)->level->step = 1 / (double)(iteration + 2);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  const amsa_baseline *self = trial->self;
  for (int64_t layer = 0; layer < self->model->layers; layer++)
    amsa_policy_uniform(self->model, self->level->theta + layer * self->model->table);
  return AMSA_OK;
}

static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  const amsa_baseline *self = trial->self;
  AMSA_TRY(amsa_policy_check(self->model, self->solution.policy, error));
  copy_table(self, self->solution.policy, self->level->theta);
  return AMSA_OK;
}

static void restore(amsa_trial *trial) { set_weight(trial, trial->engine.iteration); }

static void merge_node(fictitious_play *self, int64_t layer, int64_t node) {
  const amsa_model *model = self->base.model;
  int64_t place = layer * model->space.nodes + node, at = amsa_table_at(place, model->actions);
  double weight = self->base.level->step, legal = 0;
  double kept = (1 - weight) * self->base.solution.flow.density[place],
         added = weight * self->response_flow.density[place];
  for (int a = 0; kept + added == 0 && a < model->actions; a++)
    legal += amsa_model_legal(model, node, a);
  if (legal == 0) { /* as shares first, since a product of a tiny mass could underflow */
    double total = kept + added;
    kept /= total;
    added /= total;
  }
  for (int a = 0; a < model->actions; a++, at += AMSA_LANES) {
    double *policy = &self->base.level->theta[at];
    *policy = legal > 0 ? amsa_model_legal(model, node, a) / legal
                        : kept * *policy + added * self->response[at];
  }
}

static bool iterate(amsa_trial *trial) {
  fictitious_play *self = trial->self;
  const amsa_model *model = self->base.model;
  const double *policy = self->base.level->theta;
  const amsa_flow *flow = &self->base.solution.flow;
  amsa_judge *judge = amsa_baseline_judge(trial);
  amsa_appraisal appraisal = {.best = true, .response = self->response};
  if (!amsa_judge_induce(judge, policy, NULL, flow) ||
      !amsa_judge_appraise(judge, policy, flow, &appraisal))
    return amsa_baseline_fail(trial);
  if (!isfinite(appraisal.exploitability)) return false;
  if (!amsa_judge_induce(judge, self->response, NULL, &self->response_flow))
    return amsa_baseline_fail(trial);
  for (int64_t layer = 0; layer < model->layers; layer++)
    for (int64_t node = 0; node < model->space.nodes; node++) merge_node(self, layer, node);
  set_weight(trial, trial->engine.iteration + 1);
  return true;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_baseline *self = trial->self;
  copy_table(self, self->level->theta, self->solution.policy);
  amsa_baseline_score(self, NULL, budget, score);
}

static double bytes(const amsa_problem *problem, int ranks) {
  return amsa_baseline_bytes(problem, ranks, 1);
}

static int open_trial(amsa_trial *trial, amsa_error *error) {
  static const amsa_trial_calls calls = {
      start, adopt_policy, restore, score, amsa_baseline_evaluate, amsa_mfg_yardstick, iterate};
  trial->calls = &calls;
  trial->method = "fictitious_play";
  AMSA_TRY(amsa_baseline_open(trial, sizeof(fictitious_play), error));
  fictitious_play *self = trial->self;
  self->response = AMSA_NEW(&trial->arena, double, self->base.level->size);
  self->response_flow = amsa_flow_allocate(trial->model, &trial->arena);
  return amsa_arena_check(&trial->arena, error);
}

const amsa_method_kind amsa_fictitious_play_method = {bytes, open_trial};
