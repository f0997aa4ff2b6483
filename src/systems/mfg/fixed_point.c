/* Where transitions see the crowd, a policy can have several stationary crowds, and be an
 * equilibrium at one that the initial distribution does not lead to. A method then comes to rest at
 * that one. */
#include "systems/mfg/solution.h"

#include <math.h>
#include <string.h>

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

void amsa_mfg_clear_fixed_point(const amsa_model *model, const amsa_mfg_solution *solution) {
  for (int64_t i = 0; solution->fixed_point && i < model->space.nodes; i++)
    solution->fixed_point[i] = NAN;
}

void amsa_mfg_keep_fixed_point(amsa_trial *trial, const amsa_mfg_solution *solution,
                               const amsa_flow *own, amsa_budget *budget, amsa_score *score) {
  amsa_model *model = trial->model;
  if (!solution->fixed_point || budget->interrupted || !(trial->yardstick > 0)) return;
  amsa_mfg_clear_fixed_point(model, solution);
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
