/* Scoring a policy in a game that is only a simulator, on the model of fresh samples. */
#include "empirical/interval.h"
#include "systems/mfg/solution.h"
#include "systems/tabular.h"

/* What the halves of a split leave for each other. */
typedef struct {
  amsa_holdout holdout;
  const double *policy;
  double *response[2];
  double own[2][AMSA_MOST_GAPS]; /* the policy's returns in the crowd, and from the start */
  double *value;
} scoring;

/* Only a discounted return differs between the two. */
static void read_returns(const scoring *self, const amsa_evaluation *found, double *returns) {
  const amsa_model *model = self->holdout.explorer.model;
  returns[0] = returns[1] = found->own_return;
  if (model->info->criterion == AMSA_DISCOUNTED)
    returns[1] = amsa_space_dot(&model->space, model->space.nodes, model->initial, self->value);
}

static bool respond(void *context, amsa_fitted *fitted, int half, double *exploitability) {
  scoring *self = context;
  amsa_evaluation found = {.best = true, .value = self->value, .response = self->response[half]};
  if (!amsa_holdout_settle(&self->holdout, self->policy, fitted) ||
      !amsa_dp_evaluate(&fitted->dp, self->policy, &fitted->crowd, &found))
    return false;
  *exploitability = found.exploitability;
  read_returns(self, &found, self->own[half]);
  return true;
}

static bool cross(void *context, amsa_fitted *fitted, int half, double gaps[AMSA_MOST_GAPS]) {
  scoring *self = context;
  amsa_evaluation found = {.value = self->value};
  if (!amsa_dp_evaluate(&fitted->dp, self->response[!half], &fitted->crowd, &found)) return false;
  read_returns(self, &found, gaps);
  for (int i = 0; i < AMSA_MOST_GAPS; i++) gaps[i] -= self->own[half][i];
  return true;
}

/* Without slopes the halves do not show how the pilot's error moves the transitions. The score in
 * the pilot's own crowd does. */
static bool allow_for_pilot(scoring *self, amsa_fitted *whole, double estimate,
                            amsa_interval *interval) {
  const amsa_game_info *info = self->holdout.explorer.model->info;
  if (!amsa_transitions_see_crowd(info) || amsa_count_features(info)) return true;
  amsa_evaluation found = {.best = true};
  if (!amsa_dp_evaluate(&whole->dp, self->policy, &self->holdout.crowd, &found)) return false;
  double shift = fabs(found.exploitability - estimate);
  *interval = (amsa_interval){fmax(interval->low - shift, 0), interval->high + shift};
  return true;
}

static bool score_on(scoring *self, amsa_fitted *whole, const amsa_mfg_solution *solution,
                     const amsa_flow *learner, amsa_score *score) {
  amsa_holdout *holdout = &self->holdout;
  amsa_gap_calls calls = {respond, cross, self};
  amsa_interval interval;
  amsa_score found = *score;
  whole->crowd = solution->flow;
  if (!amsa_holdout_settle(holdout, self->policy, whole) ||
      !amsa_mfg_find_metrics(&whole->dp, solution, learner, NULL, &found) ||
      !amsa_holdout_interval(holdout, whole, found.metric[0], &calls, &interval) ||
      !allow_for_pilot(self, whole, found.metric[0], &interval))
    return false;
  *score = found;
  score->low = score->metric[AMSA_EXPLOITABILITY_LOW] = interval.low;
  score->high = score->metric[AMSA_EXPLOITABILITY_HIGH] = interval.high;
  return true;
}

bool amsa_mfg_simulator_score(amsa_trial *trial, const amsa_mfg_solution *solution,
                              const amsa_flow *learner, amsa_budget *budget, amsa_score *score) {
  const amsa_model *model = trial->model;
  score->estimated = true;
  score->missing = "it was not asked for";
  if (budget->passes <= 0) return false;
  scoring self = {amsa_trial_holdout(trial, budget), .policy = solution->policy};
  amsa_arena *arena = &self.holdout.arena; /* a failure there fails the draw */
  for (int half = 0; half < 2; half++)
    self.response[half] = AMSA_NEW(arena, double, model->layers * model->table);
  self.value = AMSA_NEW(arena, double, model->layers * model->space.nodes);
  amsa_fitted whole = {0};
  bool found = amsa_holdout_draw(&self.holdout, self.policy, budget->samples) &&
               amsa_holdout_fit(&self.holdout, 0, 0, &whole) &&
               score_on(&self, &whole, solution, learner, score);
  amsa_fitted_close(&self.holdout, &whole);
  amsa_holdout_close(&self.holdout);
  score->missing = found ? NULL : amsa_tabular_failure(budget);
  return found;
}

/* An estimate holds only near the pilot's crowd. So where a stationary game's transitions see the
 * crowd, that also serves as the start. */
double amsa_mfg_simulator_yardstick(amsa_trial *trial, amsa_budget *budget) {
  const amsa_model *model = trial->model;
  amsa_holdout holdout = amsa_trial_yardstick_holdout(trial, budget);
  double *uniform = AMSA_NEW(&holdout.arena, double, model->layers * model->table), yardstick = NAN;
  for (int64_t t = 0; uniform && t < model->layers; t++)
    amsa_policy_uniform(model, uniform + t * model->table);
  amsa_fitted whole = {0};
  if (amsa_holdout_draw(&holdout, uniform, amsa_yardstick_samples(model->info)) &&
      amsa_holdout_fit(&holdout, 0, 0, &whole)) {
    if (amsa_transitions_see_crowd(model->info) && !model->info->horizon)
      whole.estimate.model.initial = holdout.crowd.density;
    yardstick = amsa_yardstick(&whole.estimate.model, &whole.budget);
  }
  amsa_fitted_close(&holdout, &whole);
  amsa_holdout_close(&holdout);
  return yardstick;
}
