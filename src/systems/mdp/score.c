/* The reported policy, its values, and how far it is from the optimum. */
#include "systems/mdp/mdp.h"

#include "metrics/yardstick.h"
#include "model/policy.h"

#include <math.h>
#include <string.h>

/* weights . x, where x may be infinite. Entries without weight do not count. */
static double weigh(amsa_judge *judge, const double *weights, const double *x) {
  const amsa_space *space = &judge->model->space;
  double infinite[2] = {0, 0}, *finite = judge->reward;
  for (int64_t i = 0; i < space->nodes; i++) {
    finite[i] = isinf(x[i]) ? 0 : x[i];
    if (isinf(x[i]) && weights[i] > 0) infinite[x[i] < 0] = INFINITY;
  }
  amsa_team_max(space->team, 2, infinite);
  return amsa_space_dot(space, space->nodes, weights, finite) + infinite[0] - infinite[1];
}

static bool measure(amsa_mdp *self, amsa_budget *budget, amsa_score *score) {
  amsa_model *model = self->model;
  amsa_judge *judge = &self->planner.judge;
  amsa_shortfall found;
  if (!amsa_plan_evaluate(&self->planner, budget, &self->reported, &found)) return false;
  double gap = weigh(judge, model->initial, found.gap);
  double largest = amsa_space_largest(&model->space, model->space.nodes, found.gap);
  /* Where the policy settles is dear to find, and matters only if some state has a larger gap. With
   * the average reward, or where episodes end, the start's gap already counts it. */
  if (!model->info->horizon && model->info->discount < 1 && largest > gap + found.rounding) {
    amsa_flow settled = {.density = judge->best, .aggregates = judge->tile[0]};
    if (!amsa_judge_induce(judge, self->reported.policy, NULL, &settled)) return false;
    gap = fmax(gap, weigh(judge, settled.density, found.gap));
  }
  score->metric[AMSA_MDP_EXPLOITABILITY] = gap;
  score->metric[AMSA_MDP_Q_ERROR] = found.q_error;
  score->metric[AMSA_MDP_RETURN] = found.level + weigh(judge, model->initial, found.own);
  score->rounding = found.rounding;
  score->provisional = largest > 1000 * fabs(gap) + found.rounding;
  return true;
}

/* Returns whether the reported values are those of the reported policy. */
static bool appraise(amsa_mdp *self, amsa_budget *budget, amsa_score *score) {
  if (self->model->simulator) score->missing = "the game is only a simulator";
  if (self->model->simulator || budget->passes == 0) return false;
  if (measure(self, budget, score)) return true;
  score->missing = budget->failure
                       ? budget->failure
                       : "an inner solve did not converge within its passes over the model";
  return false;
}

/* Derives the values from q, which gets -infinity at illegal actions. */
static void finish(amsa_mdp *self) {
  const amsa_model *model = self->model;
  for (int64_t t = 0; t < model->layers; t++) {
    double *q = self->reported.q + t * model->table;
    amsa_plan_values(model, self->reported.policy + t * model->table, q,
                     self->reported_value + t * model->space.nodes);
    for (int64_t i = 0; model->barred && i < model->table; i++)
      if (model->barred[i] != 0) q[i] = -INFINITY;
  }
}

void amsa_mdp_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_mdp *self = trial->self;
  const amsa_model *model = self->model;
  const double *q = trial->engine.level->point;
  size_t bytes = (size_t)(model->layers * model->table) * sizeof(double);
  if (self->decided) memcpy(self->reported.policy, self->kept.policy, bytes);
  for (int64_t t = 0; !self->decided && t < model->layers; t++)
    amsa_policy_greedy(model, q + t * model->table, self->reported.policy + t * model->table);

  self->reported.progress = self->solved ? self->kept.progress : NULL;
  score->estimated = !appraise(self, budget, score);
  if (score->estimated) memcpy(self->reported.q, q, bytes);
  if (score->estimated && self->reported.gain) {
    double learnt = trial->calls->iterate ? 0 : amsa_q_learning_gain(self, q);
    for (int64_t i = 0; i < model->space.local_states; i++)
      self->reported.gain[i] = trial->calls->iterate ? self->kept.gain[i] : learnt;
  }
  if (trial->sampling.kind == AMSA_EXACT && trial->calls->iterate && !self->solved)
    score->provisional = true;
  finish(self);
}

int amsa_mdp_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score,
                      amsa_error *error) {
  amsa_mdp *self = trial->self;
  const amsa_model *model = self->model;
  AMSA_TRY(amsa_policy_check(model, self->reported.policy, error));
  self->reported.progress = NULL;
  if (!appraise(self, budget, score)) {
    for (int64_t i = 0; i < model->layers * model->table; i++) self->reported.q[i] = NAN;
    for (int64_t i = 0; self->reported.gain && i < model->space.nodes; i++)
      self->reported.gain[i] = NAN;
  }
  finish(self);
  return AMSA_OK;
}

/* Without a discount the uniform policy may never end. One ordinary reward then stands in. */
double amsa_mdp_yardstick(amsa_trial *trial, amsa_budget *budget) {
  amsa_mdp *self = trial->self;
  amsa_model *model = self->model;
  double yardstick = amsa_yardstick(model, budget);
  if (!amsa_game_is_episodic(model->info) || (yardstick > 0 && yardstick < INFINITY))
    return yardstick;
  amsa_model_rewards(model, &(amsa_crowd){0}, self->reported.q);
  return amsa_ordinary_size(model->space.team, model->table, self->reported.q);
}
