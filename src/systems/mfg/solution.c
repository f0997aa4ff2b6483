#include "systems/mfg/solution.h"

#include <math.h>
#include <string.h>

enum { MOST_TRACKED = 1024 }; /* numbers at each point of the history */

void amsa_mfg_solution_list(amsa_trial *trial, amsa_mfg_solution *solution) {
  const amsa_model *model = trial->model;
  const amsa_game_info *info = model->info;
  amsa_arrays_add(&trial->solution, &trial->arena,
                  amsa_model_tables(model, "policy", solution->policy));
  amsa_arrays_add(&trial->solution, &trial->arena,
                  amsa_model_vectors(model, "mean_field", solution->flow.density));
  amsa_arrays_add(&trial->solution, &trial->arena,
                  amsa_model_vectors(model, "value", solution->value));
  if (model->moving && !info->horizon && !model->simulator) {
    solution->fixed_point = AMSA_NEW(&trial->arena, double, model->space.nodes);
    amsa_arrays_add(&trial->solution, &trial->arena,
                    amsa_model_vectors(model, "fixed_point", solution->fixed_point));
  }
  if (!info->aggregates) return;
  amsa_array aggregates = amsa_array_plain("aggregates", AMSA_FLOAT64, solution->flow.aggregates,
                                           info->horizon ? "time" : NULL, info->horizon);
  aggregates = amsa_array_widen(aggregates, "aggregate", info->aggregates);
  amsa_arrays_add(&trial->solution, &trial->arena, aggregates);
  if (!amsa_game_sees_whole(model->game) && model->layers * info->aggregates <= MOST_TRACKED)
    amsa_arrays_add(&trial->tracked, &trial->arena, aggregates);
}

static void clear_fixed_point(const amsa_model *model, const amsa_mfg_solution *solution) {
  for (int64_t i = 0; solution->fixed_point && i < model->space.nodes; i++)
    solution->fixed_point[i] = NAN;
}

static bool give_up(amsa_score *score, const char *reason) {
  score->missing = reason;
  score->estimated = true;
  return false;
}

/* The paper's two metrics, which are taken at a learner's flow. What is not found stays NaN. */
static void find_learner_metrics(amsa_dp *dp, const amsa_mfg_solution *solution,
                                 const amsa_flow *learner, double *metric) {
  const amsa_flow *induced = dp->model->moving ? &dp->frozen_flow : &solution->flow;
  if (dp->model->moving && !amsa_dp_mean_field(dp, solution->policy, learner, induced)) return;
  metric[AMSA_MEAN_FIELD_ERROR] = amsa_flow_distance(dp->model, learner, induced);
  amsa_evaluation found = {.visits = induced->density};
  if (amsa_dp_evaluate(dp, solution->policy, learner, &found))
    metric[AMSA_GRADIENT_NORM] = found.gradient_norm;
}

bool amsa_mfg_find_metrics(amsa_dp *dp, const amsa_mfg_solution *solution, const amsa_flow *learner,
                           double *advantage, amsa_score *score) {
  const amsa_flow *flow = &solution->flow;
  amsa_evaluation found = {.best = true, .visits = learner ? NULL : flow->density};
  found.value = solution->value;
  found.advantage = advantage;
  if (!amsa_dp_evaluate(dp, solution->policy, flow, &found)) return false;
  double *metric = score->metric;
  metric[AMSA_EXPLOITABILITY] = metric[AMSA_EXPLOITABILITY_LOW] = metric[AMSA_EXPLOITABILITY_HIGH] =
      found.exploitability;
  metric[AMSA_INITIAL_GAP] = found.initial_gap;
  metric[AMSA_SETTLED_GAP] = found.settled_gap;
  metric[AMSA_RETURN] = found.own_return;
  metric[AMSA_WELFARE] = found.welfare;
  score->rounding = found.rounding;
  if (learner) {
    find_learner_metrics(dp, solution, learner, metric);
  } else {
    metric[AMSA_GRADIENT_NORM] = found.gradient_norm;
    metric[AMSA_MEAN_FIELD_ERROR] = 0;
  }
  return true;
}

bool amsa_mfg_solution_score(amsa_model *model, amsa_dp *dp, const amsa_mfg_solution *solution,
                             const amsa_flow *learner, double *advantage, amsa_budget *budget,
                             amsa_score *score) {
  static const char *const unfinished =
      "its solvers did not converge within the budget; raise metrics.passes";
  clear_fixed_point(model, solution);
  if (budget->passes <= 0) return give_up(score, "it was not asked for");
  amsa_arena scratch = {0};
  amsa_dp own;
  bool ready = dp || amsa_dp_open(&own, model, &scratch, &(amsa_error){0}) == AMSA_OK,
       found = false;
  if (ready) {
    dp = dp ? dp : &own;
    dp->budget = budget;
    found = amsa_dp_mean_field(dp, solution->policy, NULL, &solution->flow) &&
            amsa_mfg_find_metrics(dp, solution, learner, advantage, score);
  }
  amsa_arena_release(&scratch);
  if (!ready) return give_up(score, "there was not enough memory");
  if (!found || isnan(score->metric[AMSA_GRADIENT_NORM]))
    score->missing = budget->interrupted ? "the run was stopped"
                     : budget->failure   ? budget->failure
                                         : unfinished;
  return found || give_up(score, score->missing);
}

void amsa_mfg_score_learner(amsa_trial *trial, const amsa_mfg_solution *solution,
                            const amsa_flow *own, const double *value, amsa_budget *budget,
                            amsa_score *score) {
  amsa_model *model = trial->model;
  bool asked = budget->passes > 0;
  bool found = model->simulator
                   ? amsa_mfg_simulator_score(trial, solution, own, budget, score)
                   : amsa_mfg_solution_score(model, NULL, solution, own, NULL, budget, score);
  if (asked) amsa_mfg_keep_fixed_point(trial, solution, own, budget, score);
  if (found) return;
  size_t vectors = (size_t)(model->layers * model->space.nodes) * sizeof(double);
  memcpy(solution->flow.density, own->density, vectors);
  memcpy(solution->flow.aggregates, own->aggregates,
         (size_t)(model->layers * model->info->aggregates) * sizeof(double));
  memcpy(solution->value, value, vectors);
}

void amsa_mfg_solution_blank(const amsa_model *model, const amsa_mfg_solution *solution) {
  for (int64_t i = 0; i < model->layers * model->space.nodes; i++)
    solution->flow.density[i] = solution->value[i] = NAN;
  for (int64_t i = 0; i < model->layers * model->info->aggregates; i++)
    solution->flow.aggregates[i] = NAN;
}

/* Where transitions see the crowd, a policy can have several stationary crowds, and be an
 * equilibrium at one that the initial distribution does not lead to. A method then comes to rest at
 * that one. */

/* Of the distance between the two crowds, and of the yardstick. */
static const double fixed_share = 0.05, gap_share = 0.01;
static const double least_distance = 1e-3;
enum { MOST_PASSES = 2000 };

static bool is_unreached_equilibrium(const amsa_trial *trial, amsa_dp *dp,
                                     const amsa_mfg_solution *solution, const amsa_flow *own,
                                     double apart) {
  amsa_evaluation evaluation = {.best = true};
  const amsa_flow *limit = &dp->frozen_flow;
  return amsa_dp_mean_field(dp, solution->policy, own, limit) &&
         amsa_flow_distance(trial->model, own, limit) <= fixed_share * apart &&
         amsa_dp_evaluate(dp, solution->policy, own, &evaluation) &&
         evaluation.exploitability <= gap_share * trial->yardstick;
}

void amsa_mfg_keep_fixed_point(amsa_trial *trial, const amsa_mfg_solution *solution,
                               const amsa_flow *own, amsa_budget *budget, amsa_score *score) {
  amsa_model *model = trial->model;
  if (!solution->fixed_point || budget->interrupted || !(trial->yardstick > 0)) return;
  clear_fixed_point(model, solution);
  /* A crowd that never settles is apart from any fixed point. */
  double apart =
      score->estimated ? least_distance : amsa_flow_distance(model, own, &solution->flow);
  if (apart < least_distance || score->metric[AMSA_EXPLOITABILITY] < 1e-6 * trial->yardstick)
    return;
  amsa_arena scratch = {0};
  amsa_dp dp;
  bool ready = amsa_dp_open(&dp, model, &scratch, &(amsa_error){0}) == AMSA_OK;
  dp.budget = budget;
  budget->passes = MOST_PASSES; /* the scoring may have taken all */
  amsa_flow_aggregate(model, own, solution->policy, 0);
  if (ready && is_unreached_equilibrium(trial, &dp, solution, own, apart)) {
    memcpy(solution->fixed_point, own->density, (size_t)model->space.nodes * sizeof(double));
    score->diagnosis =
        "the policy is an equilibrium at a fixed point that the crowd does not reach "
        "from game.initial; /solution/fixed_point keeps that crowd";
  }
  amsa_arena_release(&scratch);
}
