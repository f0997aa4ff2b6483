#include "systems/mfg/steps.h"

#include "systems/mfg/mfg.h"

#include <math.h>

enum { POLICY = AMSA_POLICY_LEVEL, DENSITY = AMSA_DENSITY_LEVEL, VALUE = AMSA_VALUE_LEVEL };

/* A step of 1 would never settle on a periodic chain. */
static const double FULL_STEP = 0.9;

static const amsa_sampler_type *type_of(const amsa_mfg_steps *steps) {
  return steps->measurements.sampler->sampling.type;
}

static const amsa_game_info *info_of(const amsa_mfg_steps *steps) {
  return steps->measurements.sampler->model->info;
}

/* Each estimate averages enough iterations to hold a number of samples a state that grows slowly.
 * `share` is the most that the vanilla operator scales a state's error by. */
static void schedule_fast_levels(amsa_mfg_steps *steps, double share) {
  double n = steps->per_state, age = sqrt(1 + steps->state.seen * steps->coverage / 1000);
  bool agents = type_of(steps)->has_agents;
  /* With `states`, the mean field's step is also the speed at which its mass moves. */
  steps->state.density_step = fmin(FULL_STEP, n / (agents ? 20 : 4) / age);
  double value = agents ? fmin(FULL_STEP, fmax(n, 1) / 5 / sqrt(age)) : steps->state.density_step;
  if (steps->vanilla) value *= 0.5 / share;
  /* The gain takes the same step, and its operator is never scaled. */
  bool gain = info_of(steps)->criterion == AMSA_AVERAGE;
  steps->state.value_step = gain ? fmin(FULL_STEP, value) : value;
}

/* Short at first, then long enough to make the work at its end negligible. */
static void open_window(amsa_mfg_steps *steps) {
  double longest = fmin(fmax(4, floor(16 * (1 / steps->coverage - 1))), 256);
  steps->state.window_start = steps->state.seen;
  steps->state.window_end = steps->state.seen + fmin(longest, 1 + floor(steps->state.seen / 128));
  steps->state.squares = steps->state.measured = 0;
}

int amsa_mfg_steps_tables(const amsa_problem *problem) {
  if (!isnan(problem->steps[POLICY].initial)) return 0;
  return problem->sampling.type->exact ? 1 : 2;
}

void amsa_mfg_steps_open(amsa_mfg_steps *steps, amsa_trial *trial,
                         const amsa_measurements *measurements) {
  const amsa_model *model = trial->model;
  const amsa_sampler *sampler = measurements->sampler;
  const amsa_mfg_options *options = trial->problem->options;
  int tables = amsa_mfg_steps_tables(trial->problem);
  *steps = (amsa_mfg_steps){
      .measurements = *measurements,
      .entropy = options->entropy,
      .vanilla = options->vanilla,
      .controlled = tables > 0,
      .watchful = !amsa_mfg_is_in_blocks(trial->problem),
      .per_state = INFINITY,
      .coverage = 1,
      .state = {.lambda = 1, .control = amsa_step_control_start()},
  };
  if (type_of(steps)->draws) steps->per_state = (double)sampler->sampling.draws * model->actions;
  if (type_of(steps)->has_agents) {
    steps->per_state = (double)sampler->sampling.agents / (double)model->space.states;
    steps->coverage = fmin(1, steps->per_state / model->actions);
  }
  schedule_fast_levels(steps, 1);
  open_window(steps);

  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_plain("step_control", AMSA_FLOAT64, &steps->state, "step_variable",
                                   sizeof steps->state / sizeof(double)));
  if (tables > 0)
    steps->mark = amsa_trial_add_state(trial, amsa_model_tables(model, "step_mark", NULL));
  if (tables > 1)
    steps->move = amsa_trial_add_state(trial, amsa_model_tables(model, "step_move", NULL));
}

void amsa_mfg_steps_set(const amsa_mfg_steps *steps, amsa_sa *sa) {
  amsa_level *level = sa->level;
  sa->lambda = 1;
  level[POLICY].step = steps->state.control.step;
  level[POLICY].lookahead = steps->state.control.lookahead;
  level[DENSITY].step = steps->state.density_step;
  level[VALUE].step = steps->state.value_step;
  /* With beta = alpha / lambda a level's point moves by -alpha F at once, without the lag of f.
   * Plain MSA has no such lag. */
  for (int i = DENSITY; i <= VALUE; i++)
    level[i].lookahead = sa->plain ? 0 : level[i].step / steps->state.lambda;
}

/* A mean over about half of the run, to which a large sample need add only now and then. */
static void measure_relaxation(amsa_mfg_steps *steps) {
  double products[2], *mean = steps->state.relaxation;
  double share = 1 - steps->state.relaxation_seen / steps->state.seen;
  bool precise = type_of(steps)->exact || steps->measurements.sampler->samples >= 16384;
  if (precise && share < 1.0 / 64) return;
  amsa_measure_relaxation(&steps->measurements, products);
  for (int i = 0; i < 2; i++) mean[i] += fmin(1, 2 * share) * (products[i] - mean[i]);
  steps->state.relaxation_seen = steps->state.seen;
}

/* The rate at which values forget, from the slowest shapes in V. */
static double measure_mixing(amsa_mfg_steps *steps) {
  const amsa_game_info *info = info_of(steps);
  if (info->criterion == AMSA_FINITE) return 1;
  measure_relaxation(steps);
  const double *mean = steps->state.relaxation;
  double gap = mean[1] > 0 ? fmax(0, mean[0] / mean[1]) : 1;
  double discount = info->criterion == AMSA_DISCOUNTED ? info->discount : 1;
  return fmin(1, fmax(1 - discount + discount * gap, 1 / steps->state.seen));
}

/* How long the value and the mean field take to answer a change of the policy, at the steps in
 * force, be they the user's. A level that the user holds still is not waited for. */
static double answer_time(const amsa_mfg_steps *steps, const amsa_sa *sa, double mixing) {
  const amsa_game_info *info = info_of(steps);
  double value = sa->level[VALUE].step, density = sa->level[DENSITY].step;
  double backups = 1 / mixing;
  /* Agents' values climb one layer of time an iteration; a sweep does them all. */
  if (info->criterion == AMSA_FINITE)
    backups = type_of(steps)->has_agents ? fmax(3, (double)info->horizon / 6) : 2;
  if (steps->vanilla) backups *= (double)info->states * fmin(1, steps->per_state);
  double averaging = density > 0 ? fmax(0, 1 / density - 1 / FULL_STEP) : 0;
  averaging += 1 / steps->state.lambda - 1;
  return fmax(1, (value > 0 ? backups / value : 0) + steps->coverage * averaging);
}

static void control_policy_step(amsa_mfg_steps *steps, const amsa_sa *sa) {
  amsa_step_control *control = &steps->state.control;
  amsa_regime regime = {
      .iteration = steps->state.seen,
      .span = steps->state.seen - steps->state.window_start,
      .coverage = steps->coverage,
      .noise = 1 / sqrt(steps->per_state),
      /* The entropy term feeds a logit straight back into its own operator. */
      .limit = steps->entropy > 0 ? 0.5 / steps->entropy : INFINITY,
  };
  regime.mixing = measure_mixing(steps);
  regime.lag = answer_time(steps, sa, regime.mixing);
  amsa_step_control_measure(control, &regime, steps->state.squares / steps->state.measured);
  if (amsa_step_control_epoch_is_over(control, &regime))
    amsa_step_control_end_epoch(control, &regime,
                                amsa_measure_moves(&steps->measurements,
                                                   amsa_step_control_jitter(control, &regime),
                                                   steps->mark, steps->move));
  /* Plain MSA steps along a sample that nothing has measured yet, so it waits until the first
   * values have reached the samples. */
  if (!sa->plain || steps->state.seen >= 4) amsa_step_control_choose(control, &regime);
}

/* The first iteration takes no policy step, so the logits are still those of the start. */
static void notice_warm_start(amsa_mfg_steps *steps) {
  const amsa_space *space = &steps->measurements.sampler->model->space;
  const amsa_level *logits = steps->measurements.logits;
  if (amsa_space_largest(space, logits->size, logits->theta) > 0)
    steps->state.control =
        amsa_step_control_start_warm(amsa_space_largest(space, logits->size, logits->sample));
}

void amsa_mfg_steps_observe(amsa_mfg_steps *steps, const amsa_sa *sa) {
  if (steps->controlled && steps->state.seen == 0) notice_warm_start(steps);
  bool over = ++steps->state.seen >= steps->state.window_end;
  /* A rare large reward must not meet a step that was made for small ones: it ends the window. */
  if (steps->controlled && (over || steps->watchful)) {
    double square = amsa_measure_operator(&steps->measurements);
    steps->state.squares += square;
    steps->state.measured++;
    over = over || square > 400 * steps->state.control.square;
  }
  if (!over) return;
  steps->state.lambda = sa->plain ? 1 : fmin(1, fmax(sa->lambda, 1e-3));
  if (steps->controlled) control_policy_step(steps, sa);
  schedule_fast_levels(steps,
                       steps->vanilla ? amsa_measure_largest_share(&steps->measurements) : 1);
  open_window(steps);
}
