/* The reported policy, its values, and how far it is from the optimum. */
#include "systems/mdp/mdp.h"

#include "dp/dp.h"
#include "model/policy.h"
#include "systems/tabular.h"

#include <math.h>
#include <string.h>

enum {
  BRIEF_PASSES = 500,
  UNWEIGHED_RATIO = 1000 /* a state's gap this many times the exploitability hardly counts in it */
};

/* weights . x, where x may be infinite. Entries without weight do not count. */
static double weigh(amsa_dp *dp, const double *weights, const double *x) {
  const amsa_space *space = &dp->model->space;
  double infinite[2] = {0, 0}, *finite = dp->reward;
  for (int64_t i = 0; i < space->nodes; i++) {
    finite[i] = isinf(x[i]) ? 0 : x[i];
    if (isinf(x[i]) && weights[i] > 0) infinite[x[i] < 0] = INFINITY;
  }
  amsa_comm_max(space->comm, 2, infinite);
  return amsa_space_dot(space, space->nodes, weights, finite) + infinite[0] - infinite[1];
}

/* The gap where the policy settles, or NaN if that was not found within `passes`. */
static double settled_gap(amsa_mdp *self, const double *gap, int64_t passes) {
  amsa_dp *dp = &self->planner.dp;
  amsa_flow settled = {.density = dp->best, .aggregates = dp->tile[0]};
  if (passes < dp->budget->passes) dp->budget->passes = passes;
  if (!amsa_dp_mean_field(dp, self->reported.policy, NULL, &settled)) return NAN;
  return weigh(dp, settled.density, gap);
}

static bool measure(amsa_mdp *self, amsa_budget *budget, amsa_score *score) {
  amsa_model *model = self->model;
  amsa_dp *dp = &self->planner.dp;
  amsa_shortfall found;
  if (!amsa_plan_evaluate(&self->planner, budget, &self->reported, &found)) return false;
  double gap = weigh(dp, model->initial, found.gap);
  double largest = amsa_space_largest(&model->space, model->space.nodes, found.gap);
  bool optimal = largest <= AMSA_ROUNDING_MARGIN * found.rounding;
  score->rounding = optimal ? fmax(found.rounding, largest) : found.rounding;
  /* Where a policy settles can take far longer to find than the optimum. It does not matter if no
   * state has a gap, nor without a discount, where the start's gap already counts it; and little
   * for the policy that policy iteration is about to replace. */
  if (!optimal && !model->info->horizon && model->info->discount < 1) {
    double settled =
        settled_gap(self, found.gap, self->exact && !self->solved ? BRIEF_PASSES : INT64_MAX);
    gap = settled <= gap ? gap : settled;
    if (isnan(settled)) score->missing = amsa_tabular_failure(budget);
  }
  score->metric[AMSA_MDP_EXPLOITABILITY] = gap;
  score->metric[AMSA_MDP_Q_ERROR] = found.q_error;
  score->metric[AMSA_MDP_RETURN] = found.level + weigh(dp, model->initial, found.own);
  score->provisional = !optimal && largest > UNWEIGHED_RATIO * fabs(gap);
  return true;
}

/* Returns whether the reported values are those of the reported policy. */
static bool appraise(amsa_mdp *self, amsa_budget *budget, amsa_score *score) {
  if (self->model->simulator) score->missing = "the game is only a simulator";
  if (self->model->simulator || budget->passes == 0) return false;
  if (measure(self, budget, score)) return true;
  score->missing = amsa_tabular_failure(budget);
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
  const double *q = amsa_trial_point(trial, 0);
  size_t bytes = (size_t)(model->layers * model->table) * sizeof(double);
  if (self->decided) memcpy(self->reported.policy, self->kept.policy, bytes);
  for (int64_t t = 0; !self->decided && t < model->layers; t++)
    amsa_policy_greedy(model, q + t * model->table, self->reported.policy + t * model->table);

  self->reported.progress = self->solved == AMSA_MDP_SOLVED ? self->kept.progress : NULL;
  score->estimated = !appraise(self, budget, score);
  if (score->estimated) memcpy(self->reported.q, q, bytes);
  if (score->estimated && self->reported.gain) {
    double learnt = !trial->sa ? 0 : amsa_q_learning_gain(self, q);
    for (int64_t i = 0; i < model->space.local_states; i++)
      self->reported.gain[i] = !trial->sa ? self->kept.gain[i] : learnt;
  }
  if (self->exact) score->provisional = !self->solved;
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

/* The uniform policy's gap from the initial distribution, with all penalties raised to the least
 * ordinary reward. If that is infinite or is noise, the range of those rewards stands in. */
static double initial_yardstick(amsa_mdp *self, amsa_budget *budget) {
  amsa_model *model = self->model;
  amsa_dp *dp = &self->planner.dp;
  amsa_flow anybody = {.density = model->initial, .aggregates = model->initial};
  amsa_reward_range range = amsa_range_from_top(model, &anybody, dp->tile[0]);
  model->clip = &range.bounds;
  amsa_policy_uniform(model, self->reported.policy);
  self->reported.progress = NULL;
  amsa_shortfall found;
  bool known = amsa_plan_evaluate(&self->planner, budget, &self->reported, &found);
  model->clip = NULL;
  if (!known) return range.reach;
  double gap = weigh(dp, model->initial, found.gap);
  double noise = self->reported.gain ? 1e-6 * range.reach : AMSA_ROUNDING_MARGIN * found.rounding;
  if (!(gap > noise && gap < INFINITY)) return range.reach;
  /* Episodes may take the uniform policy so long that any other would look optimal. */
  double optimum = fabs(weigh(dp, model->initial, dp->best));
  return amsa_game_is_episodic(model->info) ? fmin(gap, 10 * fmax(optimum, range.reach)) : gap;
}

/* Where the uniform policy settles is too dear to find on a large game, and without a discount that
 * policy may never end. */
double amsa_mdp_yardstick(amsa_trial *trial, amsa_budget *budget) {
  amsa_mdp *self = trial->self;
  const amsa_game_info *info = self->model->info;
  bool cheap = info->horizon || self->planner.dp.chain.direct_first;
  return cheap && !amsa_game_is_episodic(info) ? amsa_yardstick(self->model, budget)
                                               : initial_yardstick(self, budget);
}
