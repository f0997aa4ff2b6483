#include "metrics/criteria.h"

enum { VECTORS = 5 };

int amsa_judge_open(amsa_judge *judge, amsa_model *model, amsa_arena *arena, amsa_error *error) {
  *judge = (amsa_judge){.model = model};
  bool stationary = !model->info->horizon;
  double **vectors[VECTORS] = {&judge->own, &judge->best, &judge->reward, &judge->gain,
                               &judge->spare};
  for (int i = 0; i < VECTORS; i++) *vectors[i] = AMSA_NEW(arena, double, model->space.nodes);
  for (int i = 0; i < 2; i++)
    judge->tile[i] = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  judge->rewards = AMSA_NEW(arena, double, stationary ? model->table : 0);
  judge->choice = AMSA_NEW(arena, double, stationary ? model->table : 0);
  if (model->moving) judge->frozen_flow = amsa_flow_allocate(model, arena);
  AMSA_TRY(amsa_team_agree(model->space.team, amsa_arena_check(arena, error), error));
  return stationary ? amsa_chain_open(&judge->chain, model, arena, error) : AMSA_OK;
}

double amsa_judge_bytes(const amsa_game_instance *game, int ranks) {
  const amsa_game_info *info = &game->info;
  double vectors = info->horizon ? 2 : VECTORS + AMSA_CHAIN_VECTORS + 2.0 * info->actions;
  if (info->transition_sees) vectors += (double)amsa_flow_layers(game);
  return 8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks);
}

bool amsa_judge_induce(amsa_judge *judge, const double *policy, const amsa_flow *seen,
                       const amsa_flow *flow) {
  return (judge->model->info->horizon ? amsa_finite_induce : amsa_stationary_induce)(judge, policy,
                                                                                     seen, flow);
}

bool amsa_judge_appraise(amsa_judge *judge, const double *policy, const amsa_flow *crowd,
                         amsa_appraisal *appraisal) {
  return (judge->model->info->horizon ? amsa_finite_appraise
                                      : amsa_stationary_appraise)(judge, policy, crowd, appraisal);
}

static double distance(const amsa_model *model, const double *x, const double *y) {
  amsa_sum sum = {0};
  double square, apart[AMSA_LANES];
  for (int64_t at = 0; at < model->layers * model->space.nodes; at += AMSA_LANES) {
    for (int l = 0; l < AMSA_LANES; l++) apart[l] = x[at + l] - y[at + l];
    amsa_sum_products(&sum, AMSA_LANES, apart, apart);
  }
  amsa_team_sum(model->space.team, 1, &sum, &square);
  return sqrt(square);
}

static void score_learner(amsa_judge *judge, const double *policy, const amsa_flow *learner,
                          const amsa_flow *induced, double *metric) {
  if (judge->model->moving) {
    induced = &judge->frozen_flow;
    if (!amsa_judge_induce(judge, policy, learner, induced)) return;
  }
  metric[AMSA_MEAN_FIELD_ERROR] = distance(judge->model, learner->density, induced->density);
  amsa_appraisal appraisal = {.visits = induced->density};
  if (amsa_judge_appraise(judge, policy, learner, &appraisal))
    metric[AMSA_GRADIENT_NORM] = appraisal.gradient_norm;
}

bool amsa_judge_score(amsa_judge *judge, const double *policy, const amsa_flow *learner,
                      const amsa_flow *flow, double *value, double *advantage, double *metric) {
  amsa_appraisal appraisal = {.best = true, .visits = learner ? NULL : flow->density};
  appraisal.value = value;
  appraisal.advantage = advantage;
  if (!amsa_judge_induce(judge, policy, NULL, flow) ||
      !amsa_judge_appraise(judge, policy, flow, &appraisal))
    return false;
  double gap = appraisal.best_return - appraisal.own_return;
  metric[AMSA_EXPLOITABILITY] = gap < 0 ? 0 : gap; /* by rounding */
  metric[AMSA_RETURN] = appraisal.own_return;
  if (learner) {
    score_learner(judge, policy, learner, flow, metric);
  } else {
    metric[AMSA_GRADIENT_NORM] = appraisal.gradient_norm;
    metric[AMSA_MEAN_FIELD_ERROR] = 0;
  }
  return true;
}
