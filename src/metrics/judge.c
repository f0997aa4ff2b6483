#include "metrics/criteria.h"

#include <float.h>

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

double amsa_flow_distance(const amsa_model *model, const amsa_flow *one, const amsa_flow *other) {
  const double *x = one->density, *y = other->density;
  amsa_sum sum = {0};
  double square, apart[AMSA_LANES];
  for (int64_t at = 0; at < model->layers * model->space.nodes; at += AMSA_LANES) {
    for (int l = 0; l < AMSA_LANES; l++) apart[l] = x[at + l] - y[at + l];
    amsa_sum_products(&sum, AMSA_LANES, apart, apart);
  }
  amsa_team_sum(model->space.team, 1, &sum, &square);
  return sqrt(square);
}

void amsa_judge_learner(amsa_judge *judge, const double *policy, const amsa_flow *learner,
                        const amsa_flow *induced, double *gradient_norm, double *mean_field_error) {
  if (judge->model->moving) {
    induced = &judge->frozen_flow;
    if (!amsa_judge_induce(judge, policy, learner, induced)) return;
  }
  *mean_field_error = amsa_flow_distance(judge->model, learner, induced);
  amsa_appraisal appraisal = {.visits = induced->density};
  if (amsa_judge_appraise(judge, policy, learner, &appraisal))
    *gradient_norm = appraisal.gradient_norm;
}

void amsa_weigh_returns(const amsa_model *model, const double *density, const double *own,
                        amsa_appraisal *appraisal) {
  const amsa_space *space = &model->space;
  const double *shares = model->info->shares;
  amsa_sum sums[AMSA_MAX_POPULATIONS];
  double returns[AMSA_MAX_POPULATIONS];
  memset(sums, 0, (size_t)space->populations * sizeof *sums);
  for (int64_t tile = 0; tile < space->tiles; tile++)
    amsa_sum_products(&sums[amsa_tile_population(space, tile)], AMSA_LANES,
                      density + tile * AMSA_LANES, own + tile * AMSA_LANES);
  amsa_team_sum(space->team, space->populations, sums, returns);
  appraisal->own_return = appraisal->welfare = 0;
  for (int p = 0; p < space->populations; p++) {
    appraisal->own_return += returns[p];
    appraisal->welfare += shares ? shares[p] * returns[p] : returns[p] / space->populations;
  }
}

/* sums += the gap and the size of its terms, each weighted by the density. */
AMSA_VECTORISED(static, add_gap,
                (int64_t nodes, const double *density, const double *own, const double *best,
                 amsa_sum *sums),
                (nodes, density, own, best, sums)) {
  for (int64_t at = 0; at < nodes; at += AMSA_LANES) {
    double gap[AMSA_LANES], size[AMSA_LANES];
    for (int l = 0; l < AMSA_LANES; l++) {
      gap[l] = density[at + l] * (best[at + l] - own[at + l]);
      size[l] = density[at + l] * (fabs(best[at + l]) + fabs(own[at + l]));
    }
    amsa_sum_add(&sums[0], amsa_lanes_sum(gap));
    amsa_sum_add(&sums[1], amsa_lanes_sum(size));
  }
}

void amsa_weigh_gaps(const amsa_model *model, const double *settled, const double *own,
                     const double *best, amsa_appraisal *appraisal) {
  amsa_sum sums[4] = {{0}};
  double totals[4];
  add_gap(model->space.nodes, model->initial, own, best, sums);
  if (settled) add_gap(model->space.nodes, settled, own, best, sums + 2);
  amsa_team_sum(model->space.team, 4, sums, totals);
  double initial = appraisal->initial_gap = totals[0];
  appraisal->settled_gap = settled ? totals[2] : initial;
  appraisal->exploitability =
      initial > appraisal->settled_gap || isnan(initial) ? initial : appraisal->settled_gap;
  appraisal->rounding = DBL_EPSILON * fmax(totals[1], totals[3]);
}
