#include "metrics/yardstick.h"

#include "metrics/penalties.h"
#include "model/policy.h"

/* The uniform policy may itself be an equilibrium, as in a symmetric game. If its exploitability is
 * below this share of what the rewards' range allows, it is also scored against a tilted crowd. */
static const double suspect_share = 1e-3, tilted_weight = 0.1;

typedef struct {
  amsa_judge judge;
  double *policy; /* one layer */
  amsa_flow crowd, tilted;
} probe;

/* A factor from 1/2 to 2, with a trend in the index so that it does not average out. */
static double tilt(int64_t index, int64_t count, uint64_t sequence) {
  uint64_t word = amsa_random_word(0, sequence, (uint64_t)index);
  return amsa_pow(2, ((double)index + 0.5) / (double)count + amsa_random_uniform(&word) - 1);
}

static void tilt_policy(const amsa_model *model, double *policy) {
  for (int a = 0; a < model->actions; a++) {
    double logit = amsa_log(tilt(a, model->actions, 0));
    for (int64_t node = 0; node < model->space.nodes; node++)
      policy[amsa_table_at(node, model->actions) + (int64_t)a * AMSA_LANES] = logit;
  }
  amsa_policy_softmax(model, policy, policy);
}

static void tilt_crowd(probe *self) {
  amsa_model *model = self->judge.model;
  const amsa_space *space = &model->space;
  int64_t layers = amsa_flow_layers(model->game);
  for (int64_t node = 0; node < space->nodes; node++) {
    double factor = tilt(amsa_node_state(space, node), space->states,
                         1 + (uint64_t)amsa_tile_population(space, node / AMSA_LANES));
    for (int64_t at = node; at < layers * space->nodes; at += space->nodes)
      self->tilted.density[at] = factor * self->crowd.density[at];
  }
  amsa_space_normalise(space, layers, self->tilted.density);
  tilt_policy(model, self->policy);
  for (int64_t t = 0; t < layers; t++)
    amsa_model_aggregates(model, self->tilted.density + t * space->nodes, self->policy,
                          self->tilted.aggregates + t * model->info->aggregates);
  amsa_policy_uniform(model, self->policy);
}

/* Transitions that see the crowd may never let the uniform policy's settle. Any crowd on its way
 * then serves. */
static bool find_crowd(probe *self) {
  amsa_judge *judge = &self->judge;
  amsa_model *model = judge->model;
  amsa_budget *budget = judge->budget, whole = *budget;
  amsa_policy_uniform(model, self->policy);
  if (amsa_judge_induce(judge, self->policy, NULL, &self->crowd)) return true;
  if (!model->moving || model->info->horizon || budget->interrupted) return false;
  *budget = whole;
  amsa_flow_aggregate(model, &self->crowd, self->policy, 0);
  return true;
}

static double steps_ahead(const amsa_game_info *info) {
  if (info->horizon) return (double)info->horizon;
  return info->discount < 1 ? 1 / (1 - info->discount) : 1;
}

static double measure(probe *self) {
  amsa_judge *judge = &self->judge;
  amsa_model *model = judge->model;
  if (!find_crowd(self)) return NAN;
  bool coupled = model->info->kind == AMSA_MFG;
  if (coupled) tilt_crowd(self);
  /* The tilted crowd shows rewards that a symmetric one evens out. */
  const amsa_flow *shown = coupled ? &self->tilted : &self->crowd;
  amsa_reward_range range = amsa_range_from_top(model, shown, judge->tile[0]);
  double finest = range.reach;
  while (range.beyond < INFINITY && !amsa_penalties_are_avoidable(judge, shown, &range.bounds)) {
    if (judge->budget->passes <= 0 || judge->budget->interrupted) return NAN;
    range.reach = range.beyond;
    amsa_range_grow(&range, model, shown, judge->tile[0]);
  }
  range.bounds.high = range.bounds.terminal_high = INFINITY;
  model->clip = range.beyond < INFINITY ? &range.bounds : NULL;
  amsa_appraisal own = {.best = true}, tilted = own;
  bool found = amsa_judge_appraise(judge, self->policy, &self->crowd, &own);
  if (found && coupled &&
      own.exploitability < suspect_share * range.reach * steps_ahead(model->info))
    found = amsa_judge_appraise(judge, self->policy, shown, &tilted);
  model->clip = NULL;
  if (!found) return NAN;
  double gap = fmax(own.exploitability, tilted_weight * tilted.exploitability);
  if (gap > AMSA_ROUNDING_MARGIN * own.rounding) return gap;
  /* Rounding hides whatever gap there is, or there is nothing to do but avoid the penalties. */
  return range.beyond < INFINITY || (finest > 0 && own.rounding > 1e-9 * finest) ? finest : 0;
}

double amsa_yardstick(amsa_model *model, amsa_budget *budget) {
  amsa_arena arena = {0};
  probe self = {.policy = AMSA_NEW(&arena, double, model->table),
                .crowd = amsa_flow_allocate(model, &arena),
                .tilted = amsa_flow_allocate(model, &arena)};
  bool ready = amsa_judge_open(&self.judge, model, &arena, &(amsa_error){0}) == AMSA_OK;
  self.judge.budget = budget;
  self.judge.timeless = true;
  double yardstick = ready ? measure(&self) : NAN;
  amsa_arena_release(&arena);
  return yardstick;
}
