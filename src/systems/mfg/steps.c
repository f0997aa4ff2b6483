/* A learner's automatic steps. The mean field and the value follow schedules that average enough
 * samples, and lambda is 1. The policy has beta = reach / scale and alpha = 0.6 beta / lag. *Scale*
 * is its operator's recent size, *lag* the iterations that the other levels take to answer, and
 * *reach* grows while the policy drifts and shrinks while it swings. A warm start begins with a
 * hundredth of the usual reach, so that a good policy is kept. */
#include "systems/mfg/learner.h"

#include <math.h>

enum { POLICY = AMSA_POLICY_LEVEL, DENSITY = AMSA_DENSITY_LEVEL, VALUE = AMSA_VALUE_LEVEL };

/* A step of 1 would never settle on a periodic chain. */
static const double FULL_STEP = 0.9;

/* Each estimate averages enough iterations to hold a number of samples a state that grows slowly.
 * `share` is the most that the vanilla operator scales a state's error by. */
static void schedule_fast_levels(amsa_learner *self, double share) {
  double n = self->steps.per_state,
         age = sqrt(1 + self->steps.state.seen * self->steps.coverage / 1000);
  bool agents = self->sampler.sampling.type->has_agents;
  /* With `states`, the mean field's step is also the speed at which its mass moves. */
  self->steps.state.density_step = fmin(FULL_STEP, n / (agents ? 20 : 4) / age);
  double value =
      agents ? fmin(FULL_STEP, fmax(n, 1) / 5 / sqrt(age)) : self->steps.state.density_step;
  if (self->options.vanilla) value *= 0.5 / share;
  /* The gain takes the same step, and its operator is never scaled. */
  bool gain = self->model->info->criterion == AMSA_AVERAGE;
  self->steps.state.value_step = gain ? fmin(FULL_STEP, value) : value;
}

/* Short at first, then long enough to make the work at its end negligible. */
static void open_window(amsa_learner *self) {
  double longest = fmin(fmax(4, floor(16 * (1 / self->steps.coverage - 1))), 256);
  self->steps.state.window_start = self->steps.state.seen;
  self->steps.state.window_end =
      self->steps.state.seen + fmin(longest, 1 + floor(self->steps.state.seen / 128));
  self->steps.state.squares = self->steps.state.measured = 0;
}

int amsa_learner_step_tables(const amsa_problem *problem) {
  if (!isnan(problem->steps[POLICY].initial)) return 0;
  return problem->sampling.type->exact ? 1 : 2;
}

void amsa_learner_open_steps(amsa_trial *trial) {
  amsa_learner *self = trial->self;
  const amsa_model *model = trial->model;
  const amsa_sampler *sampler = &self->sampler;
  int tables = amsa_learner_step_tables(trial->problem);
  self->steps = (amsa_mfg_steps){
      .controlled = tables > 0,
      .watchful = !amsa_mfg_is_in_blocks(trial->problem),
      .per_state = INFINITY,
      .coverage = 1,
      .state = {.lambda = 1, .control = amsa_step_control_start()},
  };
  if (self->sampler.sampling.type->draws)
    self->steps.per_state = (double)sampler->sampling.draws * model->actions;
  if (self->sampler.sampling.type->has_agents) {
    self->steps.per_state = (double)sampler->sampling.agents / (double)model->space.states;
    self->steps.coverage = fmin(1, self->steps.per_state / model->actions);
  }
  schedule_fast_levels(self, 1);
  open_window(self);

  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_plain("step_control", AMSA_FLOAT64, &self->steps.state,
                                   "step_variable", sizeof self->steps.state / sizeof(double)));
  if (tables > 0)
    self->steps.mark = amsa_trial_add_state(trial, amsa_model_tables(model, "step_mark", NULL));
  if (tables > 1)
    self->steps.move = amsa_trial_add_state(trial, amsa_model_tables(model, "step_move", NULL));
}

void amsa_learner_set_steps(void *learner, amsa_sa *sa) {
  const amsa_learner *self = learner;
  amsa_level *level = sa->level;
  sa->lambda = 1;
  level[POLICY].step = self->steps.state.control.step;
  level[POLICY].lookahead = self->steps.state.control.lookahead;
  level[DENSITY].step = self->steps.state.density_step;
  level[VALUE].step = self->steps.state.value_step;
  /* With beta = alpha / lambda a level's point moves by -alpha F at once, without the lag of f.
   * Plain MSA has no such lag. */
  for (int i = DENSITY; i <= VALUE; i++)
    level[i].lookahead = sa->plain ? 0 : level[i].step / self->steps.state.lambda;
}

/* A mean over about half of the run, to which a large sample need add only now and then. */
static void measure_relaxation(amsa_learner *self) {
  double products[2], *mean = self->steps.state.relaxation;
  double share = 1 - self->steps.state.relaxation_seen / self->steps.state.seen;
  bool precise = self->sampler.sampling.type->exact || self->sampler.samples >= 16384;
  if (precise && share < 1.0 / 64) return;
  amsa_measure_relaxation(self, products);
  for (int i = 0; i < 2; i++) mean[i] += fmin(1, 2 * share) * (products[i] - mean[i]);
  self->steps.state.relaxation_seen = self->steps.state.seen;
}

/* The rate at which values forget, from the slowest shapes in V. */
static double measure_mixing(amsa_learner *self) {
  const amsa_game_info *info = self->model->info;
  if (info->criterion == AMSA_FINITE) return 1;
  measure_relaxation(self);
  const double *mean = self->steps.state.relaxation;
  double gap = mean[1] > 0 ? fmax(0, mean[0] / mean[1]) : 1;
  double discount = info->criterion == AMSA_DISCOUNTED ? info->discount : 1;
  return fmin(1, fmax(1 - discount + discount * gap, 1 / self->steps.state.seen));
}

/* How long the value and the mean field take to answer a change of the policy, at the steps in
 * force, be they the user's. A level that the user holds still is not waited for. */
static double answer_time(const amsa_learner *self, const amsa_sa *sa, double mixing) {
  const amsa_game_info *info = self->model->info;
  double value = sa->level[VALUE].step, density = sa->level[DENSITY].step;
  double backups = 1 / mixing;
  /* Agents' values climb one layer of time an iteration; a sweep does them all. */
  if (info->criterion == AMSA_FINITE)
    backups = self->sampler.sampling.type->has_agents ? fmax(3, (double)info->horizon / 6) : 2;
  if (self->options.vanilla) backups *= (double)info->states * fmin(1, self->steps.per_state);
  double averaging = density > 0 ? fmax(0, 1 / density - 1 / FULL_STEP) : 0;
  averaging += 1 / self->steps.state.lambda - 1;
  return fmax(1, (value > 0 ? backups / value : 0) + self->steps.coverage * averaging);
}

static void control_policy_step(amsa_learner *self, const amsa_sa *sa) {
  amsa_step_control *control = &self->steps.state.control;
  amsa_regime regime = {
      .iteration = self->steps.state.seen,
      .span = self->steps.state.seen - self->steps.state.window_start,
      .coverage = self->steps.coverage,
      .noise = 1 / sqrt(self->steps.per_state),
      /* The entropy term feeds a logit straight back into its own operator. */
      .limit = self->options.entropy > 0 ? 0.5 / self->options.entropy : INFINITY,
  };
  regime.mixing = measure_mixing(self);
  regime.lag = answer_time(self, sa, regime.mixing);
  amsa_step_control_measure(control, &regime,
                            self->steps.state.squares / self->steps.state.measured);
  if (amsa_step_control_epoch_is_over(control, &regime))
    amsa_step_control_end_epoch(
        control, &regime, amsa_measure_moves(self, amsa_step_control_jitter(control, &regime)));
  /* Plain MSA steps along a sample that nothing has measured yet, so it waits until the first
   * values have reached the samples. */
  if (!sa->plain || self->steps.state.seen >= 4) amsa_step_control_choose(control, &regime);
}

/* The first iteration takes no policy step, so the logits are still those of the start. */
static void notice_warm_start(amsa_learner *self) {
  const amsa_space *space = &self->model->space;
  const amsa_level *logits = self->logits;
  if (amsa_space_largest(space, logits->size, logits->theta) > 0)
    self->steps.state.control =
        amsa_step_control_start_warm(amsa_space_largest(space, logits->size, logits->sample));
}

bool amsa_learner_will_measure(const amsa_learner *self) {
  const amsa_mfg_steps *steps = &self->steps;
  return steps->controlled && (steps->watchful || steps->state.seen + 1 >= steps->state.window_end);
}

void amsa_learner_observe(void *learner, amsa_sa *sa) {
  amsa_learner *self = learner;
  if (self->steps.controlled && self->steps.state.seen == 0) notice_warm_start(self);
  bool measures = amsa_learner_will_measure(self);
  bool over = ++self->steps.state.seen >= self->steps.state.window_end;
  /* A rare large reward must not meet a step that was made for small ones: it ends the window. */
  if (measures) {
    double square = amsa_measure_operator(self);
    self->steps.state.squares += square;
    self->steps.state.measured++;
    over = over || square > 400 * self->steps.state.control.square;
  }
  if (!over) return;
  self->steps.state.lambda = sa->plain ? 1 : fmin(1, fmax(sa->lambda, 1e-3));
  if (self->steps.controlled) control_policy_step(self, sa);
  schedule_fast_levels(self, self->options.vanilla ? amsa_measure_largest_share(self) : 1);
  open_window(self);
}
