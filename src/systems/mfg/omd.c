/* Online mirror descent (Perolat et al., 2022): logits += step Q, with Q that of the policy against
 * its own flow. The advantage stands in for Q, which gives the same policy from smaller logits. */
#include "systems/mfg/model_based.h"

typedef struct {
  amsa_model_based base;
  double *advantage;
  bool played; /* the solution's policy belongs to the logits */
  bool known;  /* so does the advantage, as a by-product of scoring */
} mirror_descent;

static void play(mirror_descent *self) {
  if (!self->played)
    amsa_policy_softmax_all(self->base.model, self->base.theta, self->base.solution.policy);
  self->played = true;
}

static void restore(amsa_trial *trial) {
  mirror_descent *self = trial->self;
  self->played = self->known = false;
  amsa_model_based_set_step(trial, trial->iteration);
}

AMSA_VECTORISED(static, descend, (mirror_descent * self, double step), (self, step)) {
  const amsa_model *model = self->base.model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  int64_t layers = model->layers - amsa_last_actions_tie(model->game);
  for (int64_t layer = 0, at = 0; layer < layers; layer++)
    for (int64_t tile = 0; tile < model->space.tiles; tile++, at += rows) {
      double *restrict logits = self->base.theta + at;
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
    amsa_model_based_refill(trial);
    amsa_evaluation asked = {.advantage = self->advantage};
    if (!amsa_model_based_evaluate(trial, solution->policy, &solution->flow, &asked)) return false;
  }
  if (model->info->horizon) model->passes = passes + 2 * (amsa_flow_layers(model->game) - 1);
  if (!amsa_model_based_can_step(trial, self->advantage)) return false;
  descend(self, trial->step[AMSA_POLICY_LEVEL]);
  self->known = false;
  amsa_model_based_set_step(trial, trial->iteration + 1);
  return true;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  mirror_descent *self = trial->self;
  play(self);
  self->known = amsa_model_based_score(&self->base, self->advantage, budget, score);
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_model_based_create(trial, sizeof(mirror_descent), error));
  mirror_descent *self = trial->self;
  self->advantage = AMSA_NEW(&trial->arena, double, self->base.size);
  return amsa_arena_check(&trial->arena, error);
}

const amsa_method amsa_omd_method = {.name = "omd",
                                     .takes_step = true,
                                     .takes_levels = true,
                                     .check = amsa_model_based_check,
                                     .bytes = amsa_model_based_bytes,
                                     .create = create,
                                     .adopt_policy = amsa_model_based_adopt_logits,
                                     .restore = restore,
                                     .iterate = iterate,
                                     .score = score};
