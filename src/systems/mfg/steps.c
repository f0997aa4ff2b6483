#include "systems/mfg/steps.h"

#include "systems/mfg/mfg.h"

#include <math.h>

enum { POLICY = AMSA_POLICY_LEVEL, DENSITY = AMSA_DENSITY_LEVEL, VALUE = AMSA_VALUE_LEVEL };

/* A step of 1 would never settle on a periodic chain. */
static const double FULL_STEP = 0.9;

static amsa_sampler_kind kind_of(const amsa_mfg_steps *steps) {
  return steps->gauges.sampler->sampling.kind;
}

static const amsa_game_info *info_of(const amsa_mfg_steps *steps) {
  return steps->gauges.sampler->model->info;
}

/* Each estimate averages enough iterations to hold a number of samples a state that grows slowly.
 * `share` is the most that the vanilla operator scales a state's error by. */
static void schedule_fast_levels(amsa_mfg_steps *steps, double share) {
  double n = steps->per_state, age = sqrt(1 + steps->state.seen * steps->coverage / 1000);
  bool agents = kind_of(steps) == AMSA_AGENTS;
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

static double *saved_table(amsa_trial *trial, const char *name) {
  const amsa_model *model = trial->model;
  double *table = AMSA_NEW(&trial->arena, double, model->layers * model->table);
  amsa_arrays_add(&trial->state, &trial->arena, amsa_model_tables(model, name, table));
  return table;
}

int amsa_mfg_steps_tables(const amsa_problem *problem) {
  if (!isnan(problem->steps[POLICY].initial)) return 0;
  return problem->sampling.kind == AMSA_EXACT ? 1 : 2;
}

void amsa_mfg_steps_open(amsa_mfg_steps *steps, amsa_trial *trial, const amsa_gauges *gauges) {
  const amsa_model *model = trial->model;
  const amsa_sampler *sampler = gauges->sampler;
  const amsa_mfg_options *options = trial->problem->options;
  int tables = amsa_mfg_steps_tables(trial->problem);
  *steps = (amsa_mfg_steps){
      .gauges = *gauges,
      .entropy = options->entropy,
      .vanilla = options->vanilla,
      .paced = tables > 0,
      .watchful = !amsa_mfg_is_in_blocks(trial->problem),
      .per_state = INFINITY,
      .coverage = 1,
      .state = {.lambda = 1, .pace = amsa_pace_start()},
  };
  if (kind_of(steps) == AMSA_STATES)
    steps->per_state = (double)sampler->sampling.draws * model->actions;
  if (kind_of(steps) == AMSA_AGENTS) {
    steps->per_state = (double)sampler->sampling.agents / (double)model->space.states;
    steps->coverage = fmin(1, steps->per_state / model->actions);
  }
  schedule_fast_levels(steps, 1);
  open_window(steps);

  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_plain("step_control", AMSA_FLOAT64, &steps->state, "step_variable",
                                   sizeof steps->state / sizeof(double)));
  if (tables > 0) steps->mark = saved_table(trial, "step_mark");
  if (tables > 1) steps->move = saved_table(trial, "step_move");
}

void amsa_mfg_steps_set(const amsa_mfg_steps *steps, amsa_engine *engine) {
  amsa_level *level = engine->level;
  engine->lambda = 1;
  level[POLICY].step = steps->state.pace.step;
  level[POLICY].lookahead = steps->state.pace.lookahead;
  level[DENSITY].step = steps->state.density_step;
  level[VALUE].step = steps->state.value_step;
  /* With beta = alpha / lambda a level's point moves by -alpha F at once, without the lag of f.
   * Plain MSA has no such lag. */
  for (int i = DENSITY; i <= VALUE; i++)
    level[i].lookahead = engine->plain ? 0 : level[i].step / steps->state.lambda;
}

/* A mean over about half of the run, to which a large sample need add only now and then. */
static void measure_relaxation(amsa_mfg_steps *steps) {
  double products[2], *mean = steps->state.relaxation;
  double share = 1 - steps->state.relaxation_seen / steps->state.seen;
  bool precise = kind_of(steps) == AMSA_EXACT || steps->gauges.sampler->samples >= 16384;
  if (precise && share < 1.0 / 64) return;
  amsa_gauge_relaxation(&steps->gauges, products);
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
static double answer_time(const amsa_mfg_steps *steps, const amsa_engine *engine, double mixing) {
  const amsa_game_info *info = info_of(steps);
  double value = engine->level[VALUE].step, density = engine->level[DENSITY].step;
  double backups = 1 / mixing;
  /* Agents' values climb one layer of time an iteration; a sweep does them all. */
  if (info->criterion == AMSA_FINITE)
    backups = kind_of(steps) == AMSA_AGENTS ? fmax(3, (double)info->horizon / 6) : 2;
  if (steps->vanilla) backups *= (double)info->states * fmin(1, steps->per_state);
  double averaging = density > 0 ? fmax(0, 1 / density - 1 / FULL_STEP) : 0;
  averaging += 1 / steps->state.lambda - 1;
  return fmax(1, (value > 0 ? backups / value : 0) + steps->coverage * averaging);
}

static void pace_policy(amsa_mfg_steps *steps, const amsa_engine *engine) {
  amsa_pace *pace = &steps->state.pace;
  amsa_regime regime = {
      .iteration = steps->state.seen,
      .span = steps->state.seen - steps->state.window_start,
      .coverage = steps->coverage,
      .noise = 1 / sqrt(steps->per_state),
      /* The entropy term feeds a logit straight back into its own operator. */
      .limit = steps->entropy > 0 ? 0.5 / steps->entropy : INFINITY,
  };
  regime.mixing = measure_mixing(steps);
  regime.lag = answer_time(steps, engine, regime.mixing);
  amsa_pace_measure(pace, &regime, steps->state.squares / steps->state.measured);
  if (amsa_pace_epoch_is_over(pace, &regime))
    amsa_pace_end_epoch(pace, &regime,
                        amsa_gauge_moves(&steps->gauges, amsa_pace_jitter(pace, &regime),
                                         steps->mark, steps->move));
  /* Plain MSA steps along a sample that nothing has measured yet, so it waits until the first
   * values have reached the samples. */
  if (!engine->plain || steps->state.seen >= 4) amsa_pace_choose(pace, &regime);
}

/* The first iteration takes no policy step, so the logits are still those of the start. */
static void notice_warm_start(amsa_mfg_steps *steps) {
  const amsa_space *space = &steps->gauges.sampler->model->space;
  const amsa_level *logits = steps->gauges.logits;
  if (amsa_space_largest(space, logits->size, logits->theta) > 0)
    steps->state.pace =
        amsa_pace_start_warm(amsa_space_largest(space, logits->size, logits->sample));
}

void amsa_mfg_steps_observe(amsa_mfg_steps *steps, const amsa_engine *engine) {
  if (steps->paced && steps->state.seen == 0) notice_warm_start(steps);
  bool over = ++steps->state.seen >= steps->state.window_end;
  /* A rare large reward must not meet a step that was made for small ones: it ends the window. */
  if (steps->paced && (over || steps->watchful)) {
    double square = amsa_gauge_operator(&steps->gauges);
    steps->state.squares += square;
    steps->state.measured++;
    over = over || square > 400 * steps->state.pace.square;
  }
  if (!over) return;
  steps->state.lambda = engine->plain ? 1 : fmin(1, fmax(engine->lambda, 1e-3));
  if (steps->paced) pace_policy(steps, engine);
  schedule_fast_levels(steps, steps->vanilla ? amsa_gauge_largest_share(&steps->gauges) : 1);
  open_window(steps);
}
