/* Fictitious play (Perrin et al., 2020), as MFGLib runs it. Update k gives the best response b,
 * whose own flow is nu, the weight w = 1 / (k + 1) against the policy pi and its flow mu:
 *
 *   pi <- ((1 - w) mu pi + w nu b) / ((1 - w) mu + w nu),   and uniform where nobody goes.
 *
 * The level's theta is the policy itself. */
#include "systems/mfg/model_based.h"

typedef struct {
  amsa_model_based base;
  double *response;
  amsa_flow response_flow;
} fictitious_play;

static void copy_table(const amsa_model_based *self, const double *from, double *to) {
  memcpy(to, from, (size_t)self->size * sizeof(double));
}

static void set_weight(amsa_trial *trial, int64_t iteration) {
  trial->step[AMSA_POLICY_LEVEL] = 1 / (double)(iteration + 2);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  const amsa_model_based *self = trial->self;
  for (int64_t layer = 0; layer < self->model->layers; layer++)
    amsa_policy_uniform(self->model, self->theta + layer * self->model->table);
  return AMSA_OK;
}

static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  const amsa_model_based *self = trial->self;
  AMSA_TRY(amsa_policy_check(self->model, self->solution.policy, error));
  copy_table(self, self->solution.policy, self->theta);
  return AMSA_OK;
}

static void restore(amsa_trial *trial) { set_weight(trial, trial->iteration); }

static void merge_node(fictitious_play *self, double weight, int64_t layer, int64_t node) {
  const amsa_model *model = self->base.model;
  int64_t place = layer * model->space.nodes + node, at = amsa_table_at(place, model->actions);
  double legal = 0;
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
    double *policy = &self->base.theta[at];
    *policy = legal > 0 ? amsa_model_legal(model, node, a) / legal
                        : kept * *policy + added * self->response[at];
  }
}

static bool iterate(amsa_trial *trial) {
  fictitious_play *self = trial->self;
  const amsa_model *model = self->base.model;
  amsa_evaluation best = {.best = true, .response = self->response};
  amsa_model_based_refill(trial);
  if (!amsa_model_based_evaluate(trial, self->base.theta, &self->base.solution.flow, &best) ||
      !isfinite(best.exploitability) ||
      !amsa_model_based_evaluate(trial, self->response, &self->response_flow, NULL))
    return false;
  for (int64_t layer = 0; layer < model->layers; layer++)
    for (int64_t node = 0; node < model->space.nodes; node++)
      merge_node(self, trial->step[AMSA_POLICY_LEVEL], layer, node);
  set_weight(trial, trial->iteration + 1);
  return true;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_model_based *self = trial->self;
  copy_table(self, self->theta, self->solution.policy);
  amsa_model_based_score(self, NULL, budget, score);
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_model_based_create(trial, sizeof(fictitious_play), error));
  fictitious_play *self = trial->self;
  self->response = AMSA_NEW(&trial->arena, double, self->base.size);
  self->response_flow = amsa_flow_allocate(trial->model, &trial->arena);
  return amsa_arena_check(&trial->arena, error);
}

const amsa_method amsa_fictitious_play_method = {.name = "fictitious_play",
                                                 .check = amsa_model_based_check,
                                                 .bytes = amsa_model_based_bytes,
                                                 .create = create,
                                                 .start = start,
                                                 .adopt_policy = adopt_policy,
                                                 .restore = restore,
                                                 .iterate = iterate,
                                                 .score = score};
