/* What all methods for a mean-field game share: its levels, options and metrics, and the solution
 * that a trial reports (docs/methods.md). */
#ifndef AMSA_SYSTEMS_MFG_SOLUTION_H
#define AMSA_SYSTEMS_MFG_SOLUTION_H

#include "dp/dp.h"
#include "solver/trial.h"

enum { AMSA_POLICY_LEVEL, AMSA_DENSITY_LEVEL, AMSA_VALUE_LEVEL };

typedef struct amsa_mfg_options {
  double entropy;
  int vanilla;   /* the paper's operators, in place of the natural ones */
  int objective; /* 1 for the planner's */
} amsa_mfg_options;
extern const amsa_option amsa_mfg_option_table[];

enum {
  AMSA_EXPLOITABILITY,
  AMSA_RETURN,
  AMSA_GRADIENT_NORM,
  AMSA_MEAN_FIELD_ERROR,
  AMSA_INITIAL_GAP,
  AMSA_SETTLED_GAP,
  AMSA_WELFARE,
  AMSA_EXPLOITABILITY_LOW,
  AMSA_EXPLOITABILITY_HIGH,
  AMSA_MFG_METRICS
};

typedef struct amsa_mfg_solution {
  double *policy;
  amsa_flow flow;
  double *value;
  double *fixed_point; /* a vector, if the game is stationary and its transitions see the crowd */
} amsa_mfg_solution;

/* Lists the arrays in the trial's `solution` and `tracked`. The caller has allocated all but the
 * fixed point. */
void amsa_mfg_solution_list(amsa_trial *trial, amsa_mfg_solution *solution);

/* Collective. Fills the score and the rest of the solution from its policy, and the
 * advantages unless NULL. The paper's two metrics are taken at the learner's flow, or if that is
 * NULL at the induced one. With `judge` NULL it opens one for the purpose. If it returns false the
 * score says why, and the caller must fill the flow and the values with its estimates, or blank
 * them. */
bool amsa_mfg_solution_score(amsa_model *model, amsa_dp *dp, const amsa_mfg_solution *solution,
                             const amsa_flow *learner, double *advantage, amsa_budget *budget,
                             amsa_score *score);

/* Collective. Its last part, once the solution has the crowd that its policy induces. */
bool amsa_mfg_find_metrics(amsa_dp *dp, const amsa_mfg_solution *solution, const amsa_flow *learner,
                           double *advantage, amsa_score *score);

/* Collective. The same for a simulator, from budget->samples fresh ones; and its yardstick. */
bool amsa_mfg_simulator_score(amsa_trial *trial, const amsa_mfg_solution *solution,
                              const amsa_flow *learner, amsa_budget *budget, amsa_score *score);
double amsa_mfg_simulator_yardstick(amsa_trial *trial, amsa_budget *budget);

/* Collective. Scores a learner's policy in either way. If that fails, its own flow and values stand
 * in. */
void amsa_mfg_score_learner(amsa_trial *trial, const amsa_mfg_solution *solution,
                            const amsa_flow *own, const double *value, amsa_budget *budget,
                            amsa_score *score);

/* Collective; follows a scoring, which leaves the fixed point NaN. Keeps the method's own crowd as
 * that, if the policy is an equilibrium there but induces another. */
void amsa_mfg_keep_fixed_point(amsa_trial *trial, const amsa_mfg_solution *solution,
                               const amsa_flow *own, amsa_budget *budget, amsa_score *score);

/* Fills all but the policy with NaN. */
void amsa_mfg_solution_blank(const amsa_model *model, const amsa_mfg_solution *solution);

#endif
