#include "systems/mfg/matrix_gain/wells.h"

#include "systems/exact_trial.h"

enum { BETWEEN_SCORES = 25, MOST_ITERATIONS = 1500, MOST_ROWS = 20000 };

static const double rare = 1e-11, stray_mass = 1e-3;
static const double aimed_gap = 1e-5, accepted_gap = 1e-3; /* relative ones */

void amsa_drop_rare_moves(const amsa_model *model, bool given, const double *policy, double *kept) {
  double least = model->info->horizon ? 0 : given ? 1e-299 : rare;
  for (int64_t i = 0; i < model->layers * model->table; i++)
    kept[i] = policy[i] < least ? 0 : policy[i];
}

bool amsa_crowd_strays(amsa_policy_level *level) {
  amsa_fast_levels *fast = &level->fast;
  const amsa_model *model = fast->model;
  const amsa_space *space = &model->space;
  if (model->info->horizon || fast->entropy > 0 || !fast->crowds.direct_first ||
      amsa_game_rows(model->info) > MOST_ROWS)
    return false;
  double *limit = fast->last;
  amsa_drop_rare_moves(model, false, level->here.policy, level->work);
  amsa_chain_set(&fast->crowds, level->work, fast->budget);
  memcpy(limit, model->initial, (size_t)space->nodes * sizeof(double));
  if (!amsa_chain_limit(&fast->crowds, AMSA_DENSITIES, limit)) return false;
  for (int64_t i = 0; i < space->nodes; i++)
    limit[i] = fabs(limit[i] - level->here.flow.density[i]);
  return amsa_space_dot(space, space->nodes, limit, NULL) > stray_mass;
}

bool amsa_solve_estimate(amsa_trial *trial, amsa_renewal *renewal, double *policy) {
  amsa_model *estimate = &renewal->estimate.model;
  amsa_exact_trial exact;
  amsa_trial *inner = &exact.trial;
  amsa_error error = {0};
  int code = amsa_exact_trial_open(&exact, trial->problem, estimate, &error);
  inner->should_stop = trial->should_stop;
  inner->stop_context = trial->stop_context;
  double gap = NAN;
  for (bool ended = false; !code && !ended && !(gap <= aimed_gap);) {
    amsa_budget budget = renewal->budget;
    amsa_score score = {0};
    code = amsa_trial_advance(inner, inner->iteration + BETWEEN_SCORES, &ended, &error);
    if (!code) code = amsa_trial_score(inner, &budget, &score, &error);
    gap = score.metric[exact.problem.outline.metrics - 1];
    renewal->budget.interrupted |= inner->interrupted || budget.interrupted;
    ended |= renewal->budget.interrupted || inner->iteration >= MOST_ITERATIONS;
  }
  bool solved = !code && gap <= accepted_gap;
  if (solved)
    memcpy(policy, amsa_trial_policy(inner, 0)->data, (size_t)estimate->table * sizeof(double));
  if (code) amsa_error_copy(&trial->fault, &error);
  amsa_trial_close(inner);
  return solved;
}
