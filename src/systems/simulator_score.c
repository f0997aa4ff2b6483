#include "systems/simulator_score.h"

#include "systems/exact_trial.h"
#include "systems/tabular.h"

#include <stdio.h>

enum { WHOLE = 2 }; /* after the two halves */

static int find_metric(const amsa_outline *outline, const char *name) {
  int index = 0;
  while (strcmp(outline->metric[index], name) != 0) index++;
  return index;
}

void amsa_name_interval(amsa_problem *problem) {
  amsa_outline *outline = &problem->outline;
  snprintf(outline->metric[outline->metrics++], AMSA_NAME_SIZE, "exploitability_low");
  snprintf(outline->metric[outline->metrics++], AMSA_NAME_SIZE, "exploitability_high");
}

static void set_interval(const amsa_trial *trial, amsa_interval interval, amsa_score *score) {
  double *ends = score->metric + find_metric(&trial->problem->outline, "exploitability_low");
  ends[0] = interval.low, ends[1] = interval.high;
}

void amsa_open_interval(const amsa_trial *trial, double most, amsa_score *score) {
  set_interval(trial, (amsa_interval){most > 0 ? 0 : most, most}, score);
}

void amsa_close_interval(const amsa_trial *trial, amsa_score *score) {
  double gap = score->metric[find_metric(&trial->problem->outline, "exploitability")];
  set_interval(trial, (amsa_interval){gap, gap}, score);
}

typedef struct {
  amsa_trial *trial;
  amsa_holdout holdout;
  amsa_exact_trial *exact;          /* [WHOLE + 1] */
  int metric;                       /* whose interval is sought */
  const amsa_response_calls *calls; /* NULL if its lower end is to be 0 */
} scoring;

/* Draws for the trial's policies, or the uniform ones, and fits the model of all samples. */
static bool draw(scoring *self, bool uniform, double samples, amsa_fitted *whole) {
  const amsa_model *model = self->trial->model;
  amsa_arena *arena = &self->holdout.arena; /* a failure there fails the draw */
  self->exact = AMSA_NEW(arena, amsa_exact_trial, WHOLE + 1);
  double *joint = AMSA_NEW(arena, double, model->layers * model->table);
  if (joint && uniform) amsa_policy_softmax_all(model, joint, joint);
  if (joint && !uniform) amsa_trial_joint_policy(self->trial, 0, joint);
  return amsa_holdout_draw(&self->holdout, joint, samples) &&
         amsa_holdout_fit(&self->holdout, 0, 0, whole);
}

static void finish(scoring *self, amsa_fitted *whole) {
  for (int i = 0; self->exact && i <= WHOLE; i++) amsa_trial_close(&self->exact[i].trial);
  amsa_fitted_close(&self->holdout, whole);
  amsa_holdout_close(&self->holdout);
}

static amsa_trial *open_on(scoring *self, amsa_fitted *fitted, int part) {
  amsa_exact_trial *exact = &self->exact[part];
  amsa_trial_close(&exact->trial);
  if (!amsa_exact_trial_open(exact, self->trial->problem, &fitted->estimate.model,
                             &(amsa_error){0}))
    return &exact->trial;
  fitted->budget.failure = "there was not enough memory";
  return NULL;
}

static bool evaluate(scoring *self, amsa_fitted *fitted, int part, amsa_score *score) {
  amsa_trial *exact = open_on(self, fitted, part);
  if (!exact) return false;
  for (int player = 0; player < exact->model->info->players; player++)
    amsa_arrays_send(amsa_trial_policy(self->trial, player), 1, &exact->solution);
  return !amsa_trial_evaluate(exact, &fitted->budget, score, &(amsa_error){0}) && !score->missing &&
         !isnan(score->metric[0]);
}

static bool respond(void *context, amsa_fitted *fitted, int half, double *gap) {
  scoring *self = context;
  amsa_score score;
  if (!evaluate(self, fitted, half, &score)) return false;
  *gap = score.metric[self->metric];
  return !self->calls || self->calls->respond(&self->exact[half].trial, &fitted->budget);
}

static bool cross(void *context, amsa_fitted *fitted, int half, double gaps[AMSA_MOST_GAPS]) {
  scoring *self = context;
  return !self->calls || self->calls->cross(&self->exact[half].trial, &self->exact[!half].trial,
                                            &fitted->budget, gaps);
}

static bool score_on(scoring *self, amsa_fitted *whole, amsa_score *score) {
  amsa_gap_calls calls = {respond, cross, self};
  amsa_interval interval;
  self->metric = find_metric(&self->trial->problem->outline, "exploitability");
  if (!evaluate(self, whole, WHOLE, score) ||
      !amsa_holdout_interval(&self->holdout, whole, score->metric[self->metric], &calls, &interval))
    return false;
  set_interval(self->trial, interval, score);
  if (self->metric != 0) { /* the verdict goes by another gap */
    self->metric = 0;
    self->calls = NULL;
    if (!amsa_holdout_interval(&self->holdout, whole, score->metric[0], &calls, &interval))
      return false;
  }
  score->low = interval.low;
  score->high = interval.high;
  return true;
}

bool amsa_simulator_score(amsa_trial *trial, const amsa_response_calls *calls, bool with_values,
                          amsa_budget *budget, amsa_score *score) {
  score->estimated = true;
  score->missing = "it was not asked for";
  if (budget->passes <= 0) return false;
  scoring self = {trial, amsa_trial_holdout(trial, budget), .calls = calls};
  amsa_fitted whole = {0};
  amsa_score found;
  bool scored = draw(&self, false, budget->samples, &whole) && score_on(&self, &whole, &found);
  if (scored) *score = found;
  if (scored && with_values)
    amsa_arrays_fetch(trial->solution.item, trial->solution.count,
                      &self.exact[WHOLE].trial.solution);
  finish(&self, &whole);
  score->estimated = true;
  score->missing = scored ? NULL : amsa_tabular_failure(budget);
  return scored;
}

double amsa_simulator_yardstick(amsa_trial *trial, amsa_budget *budget) {
  scoring self = {trial, .holdout = amsa_trial_yardstick_holdout(trial, budget)};
  amsa_fitted whole = {0};
  bool drawn = draw(&self, true, amsa_yardstick_samples(trial->model->info), &whole);
  amsa_trial *exact = drawn ? open_on(&self, &whole, WHOLE) : NULL;
  double yardstick = exact ? trial->problem->system->yardstick(exact, &whole.budget) : NAN;
  finish(&self, &whole);
  return yardstick;
}
