#include "systems/mfg/solution.h"

#include <math.h>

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
  if (info->aggregation != AMSA_WHOLE_DISTRIBUTION &&
      model->layers * info->aggregates <= MOST_TRACKED)
    amsa_arrays_add(&trial->tracked, &trial->arena, aggregates);
}

static bool give_up(amsa_score *score, const char *reason) {
  score->missing = reason;
  score->estimated = true;
  return false;
}

static bool find_metrics(amsa_dp *dp, const amsa_mfg_solution *solution, const amsa_flow *learner,
                         double *advantage, amsa_score *score) {
  const amsa_flow *flow = &solution->flow;
  amsa_evaluation found = {.best = true, .visits = learner ? NULL : flow->density};
  found.value = solution->value;
  found.advantage = advantage;
  if (!amsa_dp_mean_field(dp, solution->policy, NULL, flow) ||
      !amsa_dp_evaluate(dp, solution->policy, flow, &found))
    return false;
  double *metric = score->metric;
  metric[AMSA_EXPLOITABILITY] = metric[AMSA_EXPLOITABILITY_LOW] = metric[AMSA_EXPLOITABILITY_HIGH] =
      found.exploitability;
  metric[AMSA_INITIAL_GAP] = found.initial_gap;
  metric[AMSA_SETTLED_GAP] = found.settled_gap;
  metric[AMSA_RETURN] = found.own_return;
  metric[AMSA_WELFARE] = found.welfare;
  score->rounding = found.rounding;
  if (learner) {
    amsa_dp_learner_metrics(dp, solution->policy, learner, flow, &metric[AMSA_GRADIENT_NORM],
                            &metric[AMSA_MEAN_FIELD_ERROR]);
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
  amsa_mfg_clear_fixed_point(model, solution);
  if (model->simulator) return give_up(score, "the game is only a simulator");
  if (budget->passes <= 0) return give_up(score, "it was not asked for");
  amsa_arena scratch = {0};
  amsa_dp own;
  bool ready = dp || amsa_dp_open(&own, model, &scratch, &(amsa_error){0}) == AMSA_OK,
       found = false;
  if (ready) {
    dp = dp ? dp : &own;
    dp->budget = budget;
    found = find_metrics(dp, solution, learner, advantage, score);
  }
  amsa_arena_release(&scratch);
  if (!ready) return give_up(score, "there was not enough memory");
  if (!found || isnan(score->metric[AMSA_GRADIENT_NORM]))
    score->missing = budget->interrupted ? "the run was stopped"
                     : budget->failure   ? budget->failure
                                         : unfinished;
  return found || give_up(score, score->missing);
}

void amsa_mfg_solution_blank(const amsa_model *model, const amsa_mfg_solution *solution) {
  for (int64_t i = 0; i < model->layers * model->space.nodes; i++)
    solution->flow.density[i] = solution->value[i] = NAN;
  for (int64_t i = 0; i < model->layers * model->info->aggregates; i++)
    solution->flow.aggregates[i] = NAN;
}
