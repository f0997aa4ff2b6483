#include "dp/criteria.h"

#include <float.h>

enum { VECTORS = 5 };

int amsa_dp_open(amsa_dp *dp, amsa_model *model, amsa_arena *arena, amsa_error *error) {
  *dp = (amsa_dp){.model = model};
  bool stationary = !model->info->horizon;
  double **vectors[VECTORS] = {&dp->own, &dp->best, &dp->reward, &dp->gain, &dp->spare};
  for (int i = 0; i < VECTORS; i++) *vectors[i] = AMSA_NEW(arena, double, model->space.nodes);
  for (int i = 0; i < 2; i++)
    dp->tile[i] = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  dp->rewards = AMSA_NEW(arena, double, stationary ? model->table : 0);
  dp->choice = AMSA_NEW(arena, double, stationary ? model->table : 0);
  if (model->moving) dp->frozen_flow = amsa_flow_allocate(model, arena);
  AMSA_TRY(amsa_comm_agree(model->space.comm, amsa_arena_check(arena, error), error));
  return stationary ? amsa_chain_open(&dp->chain, model, arena, error) : AMSA_OK;
}

double amsa_dp_bytes(const amsa_game_instance *game, int ranks) {
  const amsa_game_info *info = &game->info;
  double vectors = info->horizon ? 2 : VECTORS + AMSA_CHAIN_VECTORS + 2.0 * info->actions;
  if (info->transition_sees) vectors += (double)amsa_flow_layers(game);
  return 8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks);
}

bool amsa_dp_mean_field(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                        const amsa_flow *flow) {
  return (dp->model->info->horizon ? amsa_finite_mean_field
                                   : amsa_stationary_mean_field)(dp, policy, seen, flow);
}

bool amsa_dp_evaluate(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                      amsa_evaluation *evaluation) {
  return (dp->model->info->horizon ? amsa_finite_evaluate
                                   : amsa_stationary_evaluate)(dp, policy, crowd, evaluation);
}

double amsa_flow_distance(const amsa_model *model, const amsa_flow *one, const amsa_flow *other) {
  const double *x = one->density, *y = other->density;
  amsa_sum sum = {0};
  double square, apart[AMSA_LANES];
  for (int64_t at = 0; at < model->layers * model->space.nodes; at += AMSA_LANES) {
    for (int l = 0; l < AMSA_LANES; l++) apart[l] = x[at + l] - y[at + l];
    amsa_sum_products(&sum, AMSA_LANES, apart, apart);
  }
  amsa_comm_sum(model->space.comm, 1, &sum, &square);
  return sqrt(square);
}

void amsa_dp_learner_metrics(amsa_dp *dp, const double *policy, const amsa_flow *learner,
                             const amsa_flow *induced, double *gradient_norm,
                             double *mean_field_error) {
  if (dp->model->moving) {
    induced = &dp->frozen_flow;
    if (!amsa_dp_mean_field(dp, policy, learner, induced)) return;
  }
  *mean_field_error = amsa_flow_distance(dp->model, learner, induced);
  amsa_evaluation evaluation = {.visits = induced->density};
  if (amsa_dp_evaluate(dp, policy, learner, &evaluation)) *gradient_norm = evaluation.gradient_norm;
}

void amsa_weigh_returns(const amsa_model *model, const double *density, const double *own,
                        amsa_evaluation *evaluation) {
  const amsa_space *space = &model->space;
  const double *shares = model->info->shares;
  amsa_sum sums[AMSA_MAX_POPULATIONS];
  double returns[AMSA_MAX_POPULATIONS];
  memset(sums, 0, (size_t)space->populations * sizeof *sums);
  for (int64_t tile = 0; tile < space->tiles; tile++)
    amsa_sum_products(&sums[amsa_tile_population(space, tile)], AMSA_LANES,
                      density + tile * AMSA_LANES, own + tile * AMSA_LANES);
  amsa_comm_sum(space->comm, space->populations, sums, returns);
  evaluation->own_return = evaluation->welfare = 0;
  for (int p = 0; p < space->populations; p++) {
    evaluation->own_return += returns[p];
    evaluation->welfare += shares ? shares[p] * returns[p] : returns[p] / space->populations;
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
                     const double *best, amsa_evaluation *evaluation) {
  amsa_sum sums[4] = {{0}};
  double totals[4];
  add_gap(model->space.nodes, model->initial, own, best, sums);
  if (settled) add_gap(model->space.nodes, settled, own, best, sums + 2);
  amsa_comm_sum(model->space.comm, 4, sums, totals);
  double initial = evaluation->initial_gap = totals[0];
  evaluation->settled_gap = settled ? totals[2] : initial;
  evaluation->exploitability =
      initial > evaluation->settled_gap || isnan(initial) ? initial : evaluation->settled_gap;
  evaluation->rounding = DBL_EPSILON * fmax(totals[1], totals[3]);
}
