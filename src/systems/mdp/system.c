/* The mdp system: its methods, the reported policy, and how far that is from the optimum. */
#include "systems/mdp/mdp.h"

/* Each is amsa_NAME_method, in a file here. */
#define METHODS(X) X(policy_iteration) X(tallied_mdp) X(q_learning)
METHODS(AMSA_DECLARE_METHOD)
static const amsa_method *const methods[] = {METHODS(AMSA_METHOD_ADDRESS) NULL};

enum { EXPLOITABILITY, Q_ERROR, RETURN };
enum {
  BRIEF_PASSES = 500,
  UNWEIGHED_RATIO = 1000 /* a state's gap this many times the exploitability hardly counts in it */
};

static int describe(amsa_problem *problem, amsa_error *error) {
  (void)error;
  problem->outline = (amsa_outline){.levels = 1,
                                    .level = {"q"},
                                    .metrics = 3,
                                    .metric = {"exploitability", "q_error", "return"},
                                    .inconclusive = 1U << RETURN};
  amsa_name_interval(problem);
  return AMSA_OK;
}

double amsa_mdp_bytes(const amsa_problem *problem, int ranks, double tables, int functions) {
  double numbers =
      (tables * problem->game->info.actions + 4) * fmax(1, (double)problem->game->info.horizon);
  return amsa_tabular_bytes(problem, ranks, numbers, functions) +
         amsa_dp_bytes(problem->game, problem->sampling.type->has_agents ? 1 : ranks);
}

static void allocate(amsa_trial *trial, amsa_mdp *self) {
  amsa_model *model = self->model = trial->model;
  amsa_array q = amsa_model_tables(model, "q", NULL);
  amsa_array policy = amsa_model_tables(model, "policy", NULL);
  amsa_array gain = amsa_model_vectors(model, "gain", NULL);
  self->kept.q = amsa_trial_add_level(trial, 0, q);
  self->kept.policy = amsa_trial_add_state(trial, policy);
  amsa_trial_keep(trial, "decided", AMSA_INT64, &self->decided);
  self->reported.policy = amsa_trial_add_solution(trial, policy);
  self->reported_value = amsa_trial_add_solution(trial, amsa_model_vectors(model, "value", NULL));
  self->reported.q = amsa_trial_add_solution(trial, q);
  if (model->info->criterion == AMSA_AVERAGE)
    self->reported.gain = amsa_trial_add_solution(trial, gain);
  if (trial->sa || model->info->horizon) return;
  if (self->reported.gain) self->kept.gain = amsa_trial_add_state(trial, gain);
  self->kept.progress = amsa_trial_add_state(trial, amsa_model_vectors(model, "progress", NULL));
}

int amsa_mdp_create(amsa_trial *trial, size_t size, amsa_error *error) {
  amsa_mdp *self = trial->self = amsa_arena_take(&trial->arena, 1, size);
  if (self) allocate(trial, self);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(&trial->arena, error), error));
  if (trial->model->simulator) return AMSA_OK;
  int code = amsa_planner_open(&self->planner, trial->model, trial->model, &trial->arena, error);
  return amsa_comm_agree(trial->comm, code, error);
}

int amsa_mdp_adopt_policy(amsa_trial *trial, amsa_error *error) {
  amsa_mdp *self = trial->self;
  const amsa_model *model = self->model;
  int64_t size = model->layers * model->table;
  AMSA_TRY(amsa_policy_check(model, self->reported.policy, error));
  memcpy(self->kept.policy, self->reported.policy, (size_t)size * sizeof(double));
  self->decided = true;
  amsa_budget budget = {.passes = amsa_budget_brief(model->info)};
  if (model->simulator || !amsa_plan_evaluate(&self->planner, &budget, &self->reported, NULL))
    return AMSA_OK;
  for (int64_t i = 0; i < size; i++)
    self->kept.q[i] = isfinite(self->reported.q[i]) ? self->reported.q[i] : 0;
  if (self->kept.progress && model->info->discount < 1)
    memcpy(self->kept.progress, self->planner.dp.own, (size_t)model->space.nodes * sizeof(double));
  return AMSA_OK;
}

/* ---- Scoring ---- */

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
   * for a passing policy. */
  if (!optimal && !model->info->horizon && model->info->discount < 1) {
    double settled = settled_gap(self, found.gap, self->passing ? BRIEF_PASSES : INT64_MAX);
    gap = settled <= gap ? gap : settled;
    if (isnan(settled)) score->missing = amsa_tabular_failure(budget);
  }
  score->metric[EXPLOITABILITY] = gap;
  score->metric[Q_ERROR] = found.q_error;
  score->metric[RETURN] = found.level + weigh(dp, model->initial, found.own);
  score->provisional = !optimal && largest > UNWEIGHED_RATIO * fabs(gap);
  return true;
}

/* On its way to the optimum of a large game, the planner scores by bounds: an exact score would
 * take that optimum. */
static bool report_bound(amsa_mdp *self, amsa_budget *budget, amsa_score *score) {
  amsa_model *model = self->model;
  amsa_planner *planner = &self->planner;
  double bound = self->bound;
  if (bound > 0) {
    memcpy(self->reported.q, self->kept.q, (size_t)model->table * sizeof(double));
    amsa_planner_load(planner, true);
  } else {
    bool uniform = amsa_space_largest(&model->space, model->table, self->kept.q) == 0;
    if (!amsa_plan_bound(planner, budget, &self->reported, uniform, &bound)) return false;
  }
  amsa_plan_values(model, self->reported.policy, self->reported.q, self->reported_value);
  score->metric[EXPLOITABILITY] = score->metric[Q_ERROR] = bound;
  score->metric[RETURN] = weigh(&planner->dp, model->initial, self->reported_value);
  score->provisional = planner->far_goals;
  return true;
}

/* Returns whether the reported values are those of the reported policy. */
static bool appraise(amsa_trial *trial, bool by_bound, amsa_budget *budget, amsa_score *score) {
  if (trial->model->simulator) {
    amsa_simulator_score(trial, &amsa_mdp_responses, false, budget, score);
    return false;
  }
  if (!amsa_tabular_can_score(trial, budget, score)) return false;
  bool found = (by_bound ? report_bound : measure)(trial->self, budget, score);
  if (!found) score->missing = amsa_tabular_failure(budget);
  if (by_bound)
    amsa_open_interval(trial, score->metric[EXPLOITABILITY], score);
  else
    amsa_close_interval(trial, score);
  return found;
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
  bool by_bound =
      self->bound > 0 || (self->passing && !self->decided && budget->passes > 0 &&
                          amsa_plan_is_large(&self->planner) &&
                          amsa_plan_sketch(&self->planner, budget, self->reported.policy));
  if (self->decided) memcpy(self->reported.policy, self->kept.policy, bytes);
  for (int64_t t = 0; !self->decided && t < model->layers; t++)
    amsa_policy_greedy(model, q + t * model->table, self->reported.policy + t * model->table);
  score->estimated = !appraise(trial, by_bound, budget, score);
  if (score->estimated) memcpy(self->reported.q, q, bytes);
  if (score->estimated && self->kept.gain)
    memcpy(self->reported.gain, self->kept.gain, (size_t)model->space.nodes * sizeof(double));
  finish(self);
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  amsa_mdp *self = trial->self;
  const amsa_model *model = self->model;
  AMSA_TRY(amsa_policy_check(model, self->reported.policy, error));
  self->reported.progress = NULL;
  if (model->simulator ? !amsa_simulator_score(trial, &amsa_mdp_responses, true, budget, score)
                       : !appraise(trial, false, budget, score)) {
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
  amsa_range_drop_bonuses(&range, model, &anybody, dp->tile[0]);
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
static double yardstick(amsa_trial *trial, amsa_budget *budget) {
  amsa_mdp *self = trial->self;
  const amsa_game_info *info = self->model->info;
  if (self->model->simulator) return amsa_simulator_yardstick(trial, budget);
  if (amsa_plan_is_large(&self->planner)) {
    const amsa_sketch *sketch = amsa_plan_sketch(&self->planner, budget, self->reported.policy);
    if (sketch) return sketch->yardstick;
  }
  bool cheap = info->horizon || self->planner.dp.chain.direct_first;
  return cheap && !amsa_game_is_episodic(info) ? amsa_yardstick(self->model, budget)
                                               : initial_yardstick(self, budget);
}

const amsa_system_type amsa_mdp_system = {
    .name = "mdp",
    .summary = "The optimal policy and values of a Markov decision process",
    .game_kinds = 1U << AMSA_MDP,
    .describe = describe,
    .episodes = true,
    .scores_simulators = true,
    .methods = methods,
    .evaluate = evaluate,
    .yardstick = yardstick};
