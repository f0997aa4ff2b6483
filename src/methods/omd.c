/* Online mirror descent (Perolat et al., 2022): logits += step Q, with Q that of the policy against
 * its own flow. The advantage stands in for Q, which gives the same policy from smaller logits. */
#include "methods/baseline.h"
#include "model/policy.h"

typedef struct {
  amsa_baseline base;
  double *advantage;
  bool played; /* the solution's policy belongs to the logits */
  bool known;  /* so does the advantage, as a by-product of scoring */
} mirror_descent;

static void play(mirror_descent *self) {
  if (!self->played)
    amsa_policy_softmax_all(self->base.model, self->base.level->theta, self->base.solution.policy);
  self->played = true;
}

static void set_step(amsa_trial *trial, int64_t iteration) {
  amsa_level *level = ((amsa_baseline *)trial->self)->level;
  level->step = amsa_schedule_step(&level->given, 1, iteration);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)trial, (void)error;
  return AMSA_OK;
}

static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  amsa_baseline *self = trial->self;
  AMSA_TRY(amsa_policy_check(self->model, self->solution.policy, error));
  amsa_policy_logits(self->model, self->solution.policy, self->level->theta);
  return AMSA_OK;
}

static void restore(amsa_trial *trial) {
  mirror_descent *self = trial->self;
  self->played = self->known = false;
  set_step(trial, trial->engine.iteration);
}

AMSA_VECTORISED(static, descend, (mirror_descent * self), (self)) {
  const amsa_model *model = self->base.model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double step = self->base.level->step;
  int64_t layers = model->layers - amsa_last_actions_tie(model->game);
  for (int64_t layer = 0, at = 0; layer < layers; layer++)
    for (int64_t tile = 0; tile < model->space.tiles; tile++, at += rows) {
      double *restrict logits = self->base.level->theta + at;
      const double *restrict advantage = self->advantage + at;
      amsa_prefetch_ahead(rows, advantage);
      for (int64_t row = 0; row < rows; row += AMSA_LANES)
        for (int l = 0; l < AMSA_LANES; l++) logits[row + l] += step * advantage[row + l];
      amsa_tile_softmax(model->actions, amsa_tile_barred(model, tile), logits,
                        self->base.solution.policy + at);
    }
}

static bool iterate(amsa_trial *trial) {
  mirror_descent *self = trial->self;
  amsa_model *model = self->base.model;
  const amsa_mfg_solution *solution = &self->base.solution;
  int64_t passes = model->passes;
  play(self);
  /* A stationary game's passes vary, and their count must not depend on when the run was scored. */
  if (!self->known || !model->info->horizon) {
    amsa_judge *judge = amsa_baseline_judge(trial);
    amsa_appraisal appraisal = {.advantage = self->advantage};
    if (!amsa_judge_induce(judge, solution->policy, NULL, &solution->flow) ||
        !amsa_judge_appraise(judge, solution->policy, &solution->flow, &appraisal))
      return amsa_baseline_fail(trial);
  }
  if (model->info->horizon) model->passes = passes + 2 * (amsa_flow_layers(model->game) - 1);
  /* Rewards are bounded, so only an absurd step can overflow. */
  const amsa_level *level = self->base.level;
  if (level->step > 1e12 &&
      !(level->step * amsa_space_largest(&model->space, level->size, self->advantage) < 1e130))
    return false;
  descend(self);
  self->known = false;
  set_step(trial, trial->engine.iteration + 1);
  return true;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  mirror_descent *self = trial->self;
  play(self);
  self->known = amsa_baseline_score(&self->base, self->advantage, budget, score);
}

static double bytes(const amsa_problem *problem, int ranks) {
  return amsa_baseline_bytes(problem, ranks, 1);
}

static int open_trial(amsa_trial *trial, amsa_error *error) {
  static const amsa_trial_calls calls = {
      start, adopt_policy, restore, score, amsa_baseline_evaluate, amsa_mfg_yardstick, iterate};
  trial->calls = &calls;
  trial->method = "omd";
  AMSA_TRY(amsa_baseline_open(trial, sizeof(mirror_descent), error));
  mirror_descent *self = trial->self;
  self->advantage = AMSA_NEW(&trial->arena, double, self->base.level->size);
  return amsa_arena_check(&trial->arena, error);
}

const amsa_method_kind amsa_omd_method = {bytes, open_trial};
