/* A discounted or average-reward game: the distribution that a policy settles on, and its values.
 */
#include "dp/criteria.h"
#include "dp/episodes.h"

#include <string.h>

static size_t vector_bytes(const amsa_dp *dp) {
  return (size_t)dp->model->space.nodes * sizeof(double);
}

static void freeze(amsa_dp *dp, const amsa_flow *flow) {
  amsa_crowd crowd = amsa_flow_crowd(dp->model, flow, 0);
  amsa_model_freeze(dp->model, &crowd, NULL);
}

/* Leaves u P(u) in dp->spare, and returns its largest distance from u, relative to the entry. */
static double push_own_crowd(amsa_dp *dp, const double *policy, const amsa_flow *flow) {
  amsa_model *model = dp->model;
  amsa_flow_aggregate(model, flow, policy, 0);
  freeze(dp, flow);
  amsa_model_push(model, flow->density, policy, dp->spare);
  amsa_space_normalise(&model->space, 1, dp->spare);
  for (int64_t i = 0; i < model->space.nodes; i++)
    dp->reward[i] = (dp->spare[i] - flow->density[i]) / (flow->density[i] + 1e-20);
  return amsa_space_largest(&model->space, model->space.nodes, dp->reward);
}

/* x = the limit from `start` of the frozen chain. */
static bool find_limit(amsa_dp *dp, const double *policy, const double *start, double *x) {
  memcpy(x, start, vector_bytes(dp));
  amsa_chain_set(&dp->chain, policy, dp->budget);
  return amsa_chain_limit(&dp->chain, AMSA_DENSITIES, x);
}

static double mass_between(amsa_dp *dp, const double *x, const double *y) {
  const amsa_space *space = &dp->model->space;
  for (int64_t i = 0; i < space->nodes; i++) dp->reward[i] = fabs(x[i] - y[i]);
  return amsa_space_dot(space, space->nodes, dp->reward, NULL);
}

/* Replaces u by the limit of the chain frozen at u, for as long as that cuts the distance. The
 * jumps are undone unless the chain at their end also leads there from their start: a leak that is
 * dying out, as an epidemic does, would drain a frozen chain but not the crowd. */
static bool jump_ahead(amsa_dp *dp, const double *policy, const amsa_flow *flow, double *distance) {
  double *start = dp->own, *last = dp->gain, *from_start = dp->best;
  memcpy(start, flow->density, vector_bytes(dp));
  bool sound = true;
  for (bool first = true; sound; first = false) {
    memcpy(last, flow->density, vector_bytes(dp));
    if (!find_limit(dp, policy, last, flow->density) ||
        (!first && !find_limit(dp, policy, start, from_start)))
      return false;
    sound = first || mass_between(dp, flow->density, from_start) < 1e-9;
    double after = push_own_crowd(dp, policy, flow);
    if (!(after < 0.9 * *distance)) break;
    *distance = after;
  }
  memcpy(flow->density, sound ? last : start, vector_bytes(dp));
  *distance = push_own_crowd(dp, policy, flow);
  return true;
}

/* A crowd that no longer moves may still be leaking from a well. Leaves in dp->spare where that
 * leads, once what has died out is gone. */
static bool follow_leaks(amsa_dp *dp, const double *policy, const amsa_flow *flow) {
  for (int64_t i = 0; i < dp->model->space.nodes; i++)
    if (flow->density[i] < 1e-27) flow->density[i] = 0;
  push_own_crowd(dp, policy, flow);
  return find_limit(dp, policy, flow->density, dp->spare);
}

/* Transitions that see the crowd may have several fixed points, so u <- (u + u P(u)) / 2 is
 * followed from the initial distribution, and cut short only once it has all but stopped. */
static bool settle(amsa_dp *dp, const double *policy, const amsa_flow *flow) {
  const amsa_space *space = &dp->model->space;
  for (int64_t step = 0, next_jump = 128; amsa_dp_spend(dp); step++) {
    double distance = push_own_crowd(dp, policy, flow);
    if (step == next_jump) {
      bool still = mass_between(dp, dp->spare, flow->density) < 1e-6;
      if (still && !jump_ahead(dp, policy, flow, &distance)) return false;
      next_jump += step / 2;
    }
    if (distance <= 2e-14) {
      if (!follow_leaks(dp, policy, flow)) return false;
      if (mass_between(dp, dp->spare, flow->density) < 1e-8) return true;
    }
    for (int64_t i = 0; i < space->nodes; i++)
      flow->density[i] = (flow->density[i] + dp->spare[i]) / 2;
  }
  return false;
}

bool amsa_stationary_mean_field(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                                const amsa_flow *flow) {
  amsa_model *model = dp->model;
  memcpy(flow->density, model->initial, vector_bytes(dp));
  if (model->moving && !seen) return settle(dp, policy, flow);
  freeze(dp, seen ? seen : flow);
  amsa_chain_set(&dp->chain, policy, dp->budget);
  bool found = amsa_chain_limit(&dp->chain, AMSA_DENSITIES, flow->density);
  amsa_flow_aggregate(model, flow, policy, 0);
  return found;
}

AMSA_VECTORISED(static, average_rewards, (amsa_dp * dp, const double *policy), (dp, policy)) {
  int actions = dp->model->actions;
  for (int64_t node = 0; node < dp->model->space.nodes; node += AMSA_LANES)
    amsa_tile_average(actions, policy + node * actions, dp->rewards + node * actions,
                      dp->reward + node);
}

bool amsa_stationary_values(amsa_dp *dp, const double *policy, double *value) {
  const amsa_model *model = dp->model;
  average_rewards(dp, policy);
  amsa_chain_set(&dp->chain, policy, dp->budget);
  if (amsa_game_is_episodic(model->info)) return amsa_episodes_values(dp, value);
  if (model->info->criterion == AMSA_DISCOUNTED)
    return amsa_chain_solve(&dp->chain, AMSA_VALUES, model->info->discount, dp->reward, value);
  memcpy(dp->gain, dp->reward, vector_bytes(dp));
  if (!amsa_chain_limit(&dp->chain, AMSA_VALUES, dp->gain)) return false;
  for (int64_t i = 0; i < model->space.nodes; i++) dp->reward[i] -= dp->gain[i];
  return amsa_chain_solve(&dp->chain, AMSA_VALUES, 1, dp->reward, value);
}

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
    if (advantage)
      amsa_tile_advantage(actions, amsa_tile_barred(model, tile), q, mean, advantage + row);
    if (visits)
      amsa_sum_add(squares,
                   amsa_tile_gradient(actions, visits + tile * AMSA_LANES, policy + row, q, mean));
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
  if (model->info->criterion == AMSA_DISCOUNTED && model->info->discount == 1) return 0;
  average_rewards(dp, policy);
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
  memcpy(value, dp->own, vector_bytes(dp));
  /* Only the copy is centred, since the mean of a few huge values would drown the rest. */
  if (model->info->criterion == AMSA_AVERAGE) amsa_space_centre(&model->space, value);
  if (model->info->criterion == AMSA_AVERAGE || offset == 0) return;
  for (int64_t i = 0; i < model->space.nodes; i++) value[i] += offset;
  amsa_space_clear_padding(&model->space, 1, value);
}

bool amsa_stationary_evaluate(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                              amsa_evaluation *evaluation) {
  amsa_model *model = dp->model;
  bool average = model->info->criterion == AMSA_AVERAGE;
  amsa_crowd frozen = amsa_flow_crowd(model, crowd, 0);
  amsa_model_freeze(model, &frozen, NULL);
  amsa_model_rewards(model, &frozen, dp->rewards);
  double offset = remove_offset(dp, policy, crowd->density);
  if (offset != 0 && !average) offset /= 1 - model->info->discount;
  dp->chain.ordinary = find_ordinary_reward(dp, policy, crowd->density);
  memset(dp->own, 0, vector_bytes(dp));
  if (!amsa_stationary_values(dp, policy, dp->own)) return false;
  if (evaluation->value) report_values(dp, offset, evaluation->value);
  amsa_weigh_returns(model, crowd->density, average ? dp->gain : dp->own, evaluation);
  evaluation->own_return += model->space.populations * offset;
  evaluation->welfare += offset;
  if (!find_gradient(dp, policy, crowd, evaluation)) return false;
  if (!evaluation->best) return true;

  memcpy(dp->best, dp->own, vector_bytes(dp));
  if (average) memcpy(dp->own, dp->gain, vector_bytes(dp));
  if (!amsa_best_response(dp, evaluation->response)) return false;
  amsa_weigh_gaps(model, crowd->density, dp->own, average ? dp->gain : dp->best, evaluation);
  return true;
}
