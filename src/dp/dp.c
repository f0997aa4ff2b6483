/* What a policy is worth against a frozen crowd, and how far that is from the best. */
#include "dp/dp.h"

#include <float.h>

enum { VECTORS = 5, ROUGH_ROWS = 1 << 17 };
static const double rough_share = 1e-3;

int amsa_dp_open(amsa_dp *dp, amsa_model *model, amsa_arena *arena, amsa_error *error) {
  *dp = (amsa_dp){.model = model};
  bool stationary = !model->info->horizon;
  double **vectors[VECTORS] = {&dp->own, &dp->best, &dp->reward, &dp->gain, &dp->spare};
  for (int i = 0; i < VECTORS; i++) *vectors[i] = AMSA_NEW(arena, double, model->space.nodes);
  for (int i = 0; i < 2; i++)
    dp->tile[i] = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  dp->rewards = AMSA_NEW(arena, double, stationary ? model->table : 0);
  dp->choice = AMSA_NEW(arena, double, stationary ? model->table : 0);
  for (int i = 0; i < 2 && model->info->criterion == AMSA_AVERAGE; i++)
    dp->drift[i] = AMSA_NEW(arena, double, model->table);
  if (model->moving) dp->frozen_flow = amsa_flow_allocate(model, arena);
  AMSA_TRY(amsa_comm_agree(model->space.comm, amsa_arena_check(arena, error), error));
  if (!stationary) return AMSA_OK;
  AMSA_TRY(amsa_chain_open(&dp->chain, model, arena, error));
  if (dp->chain.direct_first) return AMSA_OK;
  if (model->info->discount < 1) amsa_chosen_open(&dp->chosen, model, arena);
  dp->action = AMSA_NEW(arena, double, model->space.nodes);
  dp->correction = AMSA_NEW(arena, double, model->space.nodes);
  return amsa_comm_agree(model->space.comm, amsa_arena_check(arena, error), error);
}

double amsa_dp_bytes(const amsa_game_instance *game, int ranks) {
  const amsa_game_info *info = &game->info;
  double vectors = info->horizon ? 2 : VECTORS + AMSA_CHAIN_VECTORS + 2.0 * info->actions;
  if (!info->horizon && info->discount < 1 && game->calls.transition)
    vectors += 2 + amsa_chosen_bytes(info) / 8;
  if (info->criterion == AMSA_AVERAGE) vectors += 2.0 * info->actions;
  if (info->transition_sees) vectors += (double)amsa_flow_layers(game);
  double nodes = amsa_space_largest_block(info->states, info->populations, ranks);
  bool slow = !info->horizon && (info->kind == AMSA_MFG || 1 - info->discount <= AMSA_SLOW_LEAK);
  return 8 * vectors * nodes + (slow ? amsa_multilevel_bytes(info, nodes) : 0);
}

/* The return and the welfare of the values `own`. */
static void weigh_returns(const amsa_model *model, const double *density, const double *own,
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

/* `settled` is the crowd of a stationary game, or NULL. */
static void weigh_gaps(const amsa_model *model, const double *settled, const double *own,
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

/* advantage = q - value at the legal actions. */
AMSA_INLINE void find_advantage(int actions, const double *restrict barred,
                                const double *restrict q, const double *restrict value,
                                double *restrict advantage) {
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      advantage[row + l] = barred && barred[row + l] != 0 ? 0 : q[row + l] - value[l];
}

/* The sum of the squares of the policy gradient, visits policy (q - value). */
AMSA_INLINE double gradient_squares(int actions, const double *restrict visits,
                                    const double *restrict policy, const double *restrict q,
                                    const double *restrict value) {
  amsa_quad squares[AMSA_QUADS];
  amsa_quads_clear(squares);
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    AMSA_EACH_QUAD(k) {
      amsa_quad entry = amsa_read_quads(visits)[k] * amsa_read_quads(policy + row)[k] *
                        (amsa_read_quads(q + row)[k] - amsa_read_quads(value)[k]);
      squares[k] += entry * entry;
    }
  return amsa_lanes_sum((const double *)squares);
}

/* ---- A finite horizon: one sweep backward for all values ---- */

/* One step back. The values of the step after are shared, or NULL if there is none; the best ones
 * are NULL too while they equal the policy's own. */
typedef struct {
  amsa_crowd crowd;
  const double *policy, *later_own, *later_best;
  double *own;
  double weight; /* discount^(2 t) */
  amsa_sum gradient;
} layer;

AMSA_VECTORISED(static, step_back, (amsa_dp * dp, const amsa_evaluation *asked, layer *now),
                (dp, asked, now)) {
  amsa_model *model = dp->model;
  int actions = model->actions;
  double *reward = dp->tile[0], *q = dp->tile[1];
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    int64_t node = tile * AMSA_LANES, row = now->crowd.time * model->table + node * actions;
    const double *barred = amsa_tile_barred(model, tile), *policy = now->policy + node * actions;
    amsa_prefetch_ahead((int64_t)actions * AMSA_LANES, policy);
    amsa_model_tile_rewards(model, &now->crowd, tile, reward);
    if (asked->advantage)
      amsa_prefetch_ahead((int64_t)actions * AMSA_LANES, asked->advantage + row);
    amsa_tile_q(model, tile, reward, now->later_own, q);
    amsa_prefetch_ahead(AMSA_LANES, now->own + node);
    amsa_tile_average(actions, policy, q, now->own + node);
    if (asked->advantage)
      find_advantage(actions, barred, q, now->own + node, asked->advantage + row);
    if (asked->visits) {
      const double *visits = asked->visits + now->crowd.time * model->space.nodes + node;
      amsa_prefetch_ahead(AMSA_LANES, visits);
      amsa_sum_add(&now->gradient,
                   now->weight * gradient_squares(actions, visits, policy, q, now->own + node));
    }
    if (!asked->best) continue;
    amsa_prefetch_ahead(AMSA_LANES, dp->best + node);
    if (now->later_best) amsa_tile_q(model, tile, reward, now->later_best, q);
    amsa_tile_best(actions, barred, q, dp->best + node);
    if (asked->response)
      amsa_tile_response(actions, barred, q, dp->best + node, asked->response + row);
  }
}

static bool evaluate_finite(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                            amsa_evaluation *evaluation) {
  amsa_model *model = dp->model;
  int64_t nodes = model->space.nodes;
  layer now = {0};
  bool apart = false; /* whether dp->best holds values other than now.own */
  if (model->game->calls.terminal_reward) {
    now.crowd = amsa_flow_crowd(model, crowd, model->layers);
    amsa_model_terminal_rewards(model, &now.crowd, now.own = dp->own);
  }
  for (int64_t t = model->layers - 1; t >= 0; t--) {
    if (!amsa_dp_spend(dp)) return false;
    now.crowd = amsa_flow_crowd(model, crowd, t);
    now.policy = amsa_dp_policy_at(dp, policy, t);
    if (now.own) {
      amsa_model_freeze(model, &now.crowd, NULL);
      now.later_own = amsa_model_share(model, now.own, 0);
      if (apart) now.later_best = amsa_model_share(model, dp->best, 1);
    }
    now.own = evaluation->value ? evaluation->value + t * nodes : dp->own;
    now.weight = t ? amsa_pow(model->info->discount, 2 * (double)t) : 1;
    if (t + 1 == model->layers && amsa_last_actions_tie(model->game) && !model->toll) {
      /* The advantages and the gradient are 0. */
      amsa_model_state_rewards(model, &now.crowd, now.own);
      if (evaluation->response) amsa_policy_uniform(model, evaluation->response + t * model->table);
    } else {
      step_back(dp, evaluation, &now);
      apart = evaluation->best;
    }
  }
  amsa_comm_sum(model->space.comm, 1, &now.gradient, &evaluation->gradient_norm);
  evaluation->gradient_norm = sqrt(evaluation->gradient_norm);
  weigh_returns(model, model->initial, now.own, evaluation);
  if (evaluation->best) weigh_gaps(model, NULL, now.own, apart ? dp->best : now.own, evaluation);
  return true;
}

/* ---- A stationary game ---- */

/* Writes the advantages if they are asked for, and adds the squares of the gradient. */
AMSA_VECTORISED(static, compare_actions,
                (amsa_dp * dp, const double *policy, const double *visits, double *advantage,
                 amsa_sum *squares),
                (dp, policy, visits, advantage, squares)) {
  amsa_model *model = dp->model;
  int actions = model->actions;
  const double *shared = amsa_model_share(model, dp->own, 0);
  double *q = dp->tile[0], mean[AMSA_LANES];
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    int64_t row = tile * AMSA_LANES * actions;
    /* A constant in a state's Q changes nothing below. */
    if (model->info->criterion == AMSA_AVERAGE && amsa_chain_contrast(&dp->chain, tile, 0, q))
      for (int i = 0; i < actions * AMSA_LANES; i++) q[i] += dp->rewards[row + i];
    else
      amsa_tile_q(model, tile, dp->rewards + row, shared, q);
    amsa_tile_average(actions, policy + row, q, mean);
    if (advantage) find_advantage(actions, amsa_tile_barred(model, tile), q, mean, advantage + row);
    if (visits)
      amsa_sum_add(squares,
                   gradient_squares(actions, visits + tile * AMSA_LANES, policy + row, q, mean));
  }
}

/* A discounted return weighs the states by the crowd, so its gradient counts the discounted visits
 * from there. If the crowd is the policy's own, those are u / (1 - discount). */
static bool find_gradient(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                          amsa_evaluation *evaluation) {
  const amsa_model *model = dp->model;
  const double *visits = evaluation->visits, discount = model->info->discount;
  if (visits && discount < 1) {
    for (int64_t i = 0; i < model->space.nodes; i++)
      dp->spare[i] = crowd->density[i] / (1 - discount);
    if (visits != crowd->density &&
        !amsa_chain_solve(&dp->chain, AMSA_DENSITIES, discount, crowd->density, dp->spare))
      return false;
    visits = dp->spare;
  }
  amsa_sum squares = {0};
  compare_actions(dp, policy, visits, evaluation->advantage, &squares);
  amsa_comm_sum(model->space.comm, 1, &squares, &evaluation->gradient_norm);
  evaluation->gradient_norm = sqrt(evaluation->gradient_norm);
  return true;
}

/* The mean size of the rewards that the crowd earns, or if that is less, the least of any reward
 * but 0. Tolerances follow this and not the largest reward, which may be a penalty such as -1e20
 * that nobody pays. */
static double find_ordinary_reward(amsa_dp *dp, const double *policy, const double *density) {
  const amsa_model *model = dp->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double *size = dp->tile[0], minus_least = -INFINITY;
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    for (int64_t i = 0; i < rows; i++) {
      size[i] = fabs(dp->rewards[tile * rows + i]);
      if (size[i] > 0 && -size[i] > minus_least) minus_least = -size[i];
    }
    amsa_tile_average(model->actions, policy + tile * rows, size, dp->spare + tile * AMSA_LANES);
  }
  amsa_comm_max(model->space.comm, 1, &minus_least);
  double mean = amsa_space_dot(&model->space, model->space.nodes, density, dp->spare);
  return isinf(minus_least) ? 0 : fmax(mean, -minus_least);
}

/* A constant in the rewards changes no gap, but costs the values digits. If every state's best
 * reward is about as far from 0 as the crowd's mean, that is taken out of dp->rewards. */
static double remove_offset(amsa_dp *dp, const double *policy, const double *density) {
  const amsa_model *model = dp->model;
  const amsa_space *space = &model->space;
  if (amsa_game_is_episodic(model->info)) return 0;
  amsa_mean_rewards(dp, policy, dp->reward);
  double mean = amsa_space_dot(space, space->nodes, density, dp->reward) / space->populations;
  double nearest = INFINITY, best[AMSA_LANES];
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), dp->rewards + tile * rows, best);
    for (int l = 0; l < amsa_tile_lanes(space, tile); l++) nearest = fmin(nearest, fabs(best[l]));
  }
  if (amsa_comm_any(space->comm, !(nearest > 0.9 * fabs(mean)))) return 0;
  for (int64_t i = 0; i < model->table; i++)
    if (!model->barred || model->barred[i] == 0) dp->rewards[i] -= mean;
  amsa_space_clear_padding(space, model->actions, dp->rewards);
  return mean;
}

static void report_values(amsa_dp *dp, double offset, double *value) {
  const amsa_model *model = dp->model;
  amsa_dp_copy(dp, value, dp->own);
  /* Only the copy is centred, since the mean of a few huge values would drown the rest. */
  if (model->info->criterion == AMSA_AVERAGE) amsa_space_centre(&model->space, value);
  if (model->info->criterion == AMSA_AVERAGE || offset == 0) return;
  for (int64_t i = 0; i < model->space.nodes; i++) value[i] += offset;
  amsa_space_clear_padding(&model->space, 1, value);
}

/* Returns whether the gaps were found to `rough_share` of the larger, which is then the least that
 * it may be. One that is tiny beside the rewards takes all digits. */
static bool find_rough_gaps(amsa_dp *dp, const double *policy, const double *settled,
                            amsa_evaluation *evaluation) {
  const amsa_model *model = dp->model;
  if (!dp->chosen.tile || amsa_game_rows(model->info) < ROUGH_ROWS) return false;
  amsa_mean_rewards(dp, policy, dp->own);
  amsa_table_best(model, dp->rewards, dp->best);
  double terms = 2 * model->space.populations;
  for (double error = rough_share * evaluation->rough; error > 1e-10 * evaluation->rough;) {
    if (!amsa_approach_values(dp, policy, error / terms)) return false;
    weigh_gaps(model, settled, dp->own, dp->best, evaluation);
    evaluation->exploitability -= error;
    if (2 * error <= rough_share * evaluation->exploitability) return true;
    error = 0.4 * rough_share * fmax(evaluation->exploitability, error);
  }
  return false;
}

static bool evaluate_stationary(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                                amsa_evaluation *evaluation) {
  amsa_model *model = dp->model;
  bool average = model->info->criterion == AMSA_AVERAGE;
  amsa_crowd frozen = amsa_flow_crowd(model, crowd, 0);
  amsa_model_freeze(model, &frozen, NULL);
  amsa_model_rewards(model, &frozen, dp->rewards);
  double offset = remove_offset(dp, policy, crowd->density);
  if (offset != 0 && !average) offset /= 1 - model->info->discount;
  dp->chain.ordinary = find_ordinary_reward(dp, policy, crowd->density);
  if (evaluation->rough > 0 && find_rough_gaps(dp, policy, crowd->density, evaluation)) return true;
  memset(dp->own, 0, (size_t)model->space.nodes * sizeof(double));
  if (!amsa_stationary_values(dp, policy, dp->own)) return false;
  if (evaluation->value) report_values(dp, offset, evaluation->value);
  weigh_returns(model, crowd->density, average ? dp->gain : dp->own, evaluation);
  evaluation->own_return += model->space.populations * offset;
  evaluation->welfare += offset;
  if (!find_gradient(dp, policy, crowd, evaluation)) return false;
  if (!evaluation->best) return true;

  amsa_dp_copy(dp, dp->best, dp->own);
  if (average) amsa_dp_copy(dp, dp->own, dp->gain);
  if (!amsa_best_response(dp, evaluation->response)) return false;
  weigh_gaps(model, crowd->density, dp->own, average ? dp->gain : dp->best, evaluation);
  return true;
}

bool amsa_dp_evaluate(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                      amsa_evaluation *evaluation) {
  if (dp->model->info->horizon) return evaluate_finite(dp, policy, crowd, evaluation);
  return evaluate_stationary(dp, policy, crowd, evaluation);
}
