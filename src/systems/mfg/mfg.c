/* The mfg system: its options, metrics and methods. */
#include "dp/dp.h"
#include "model/policy.h"
#include "systems/mfg/learner.h"
#include "systems/mfg/planner/planner.h"

/* Each is amsa_NAME_method, in a file here. `auto` gets no further than the learner. */
#define METHODS(X)  \
  X(interior_point) \
  X(portfolio) X(newton) X(matrix_gain) X(learner) X(omd) X(munchausen) X(fictitious_play)
METHODS(AMSA_DECLARE_METHOD)
static const amsa_method *const methods[] = {METHODS(AMSA_METHOD_ADDRESS) NULL};

const amsa_option amsa_mfg_option_table[] = {
    {"entropy", AMSA_REAL, offsetof(amsa_mfg_options, entropy), "0", "[0,inf)",
     "Weight of the policy's entropy in the reward; the metrics leave it out"},
    {"gradient", AMSA_CHOICE, offsetof(amsa_mfg_options, vanilla), "natural", "natural|vanilla",
     "The natural policy gradient, or the operators of the A-MSA paper"},
    {"objective", AMSA_CHOICE, offsetof(amsa_mfg_options, objective), NULL, "nash|social",
     "By default an equilibrium; or the policy with the highest welfare, and its tolls"},
    {0}};

static int describe(amsa_problem *problem, amsa_error *error) {
  static const char *const levels[] = {"policy", "mean_field", "value", NULL};
  static const char *const metrics[] = {
      "exploitability", "return",  "gradient_norm",      "mean_field_error",    "initial_gap",
      "settled_gap",    "welfare", "exploitability_low", "exploitability_high", NULL};
  amsa_problem_name(problem, levels, metrics);
  problem->outline.inconclusive = 1U << AMSA_RETURN | 1U << AMSA_WELFARE |
                                  1U << AMSA_GRADIENT_NORM | 1U << AMSA_MEAN_FIELD_ERROR;
  bool social = ((const amsa_mfg_options *)problem->options)->objective == 1;
  return social ? amsa_planner_describe(problem, error) : AMSA_OK;
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  const amsa_mfg_solution *solution = &((amsa_learner *)trial->self)->solution;
  AMSA_TRY(amsa_policy_check(trial->model, solution->policy, error));
  if (trial->model->simulator
          ? !amsa_mfg_simulator_score(trial, solution, NULL, budget, score)
          : !amsa_mfg_solution_score(trial->model, NULL, solution, NULL, NULL, budget, score))
    amsa_mfg_solution_blank(trial->model, solution);
  return AMSA_OK;
}

static double yardstick(amsa_trial *trial, amsa_budget *budget) {
  if (trial->model->simulator) return amsa_mfg_simulator_yardstick(trial, budget);
  return amsa_yardstick(trial->model, budget);
}

const amsa_system_type amsa_mfg_system = {
    .name = "mfg",
    .summary = "An equilibrium of a mean-field game",
    .options = amsa_mfg_option_table,
    .options_size = sizeof(amsa_mfg_options),
    .game_kinds = 1U << AMSA_MFG | 1U << AMSA_MDP,
    .scores_simulators = true,
    .methods = methods,
    .describe = describe,
    .is_in_blocks = amsa_mfg_is_in_blocks,
    .evaluate = evaluate,
    .yardstick = yardstick,
};
