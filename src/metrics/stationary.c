/* A discounted or average-reward game: the distribution that a policy settles on, and its values.
 */
#include "metrics/criteria.h"
#include "metrics/episodes.h"

#include <string.h>

static size_t vector_bytes(const amsa_judge *judge) {
  return (size_t)judge->model->space.nodes * sizeof(double);
}

static void freeze(amsa_judge *judge, const amsa_flow *flow) {
  amsa_crowd crowd = amsa_flow_crowd(judge->model, flow, 0);
  amsa_model_freeze(judge->model, &crowd, NULL);
}

/* Leaves u P(u) in judge->spare, and returns its largest distance from u, relative to the entry. */
static double push_own_crowd(amsa_judge *judge, const double *policy, const amsa_flow *flow) {
  amsa_model *model = judge->model;
  amsa_flow_aggregate(model, flow, policy, 0);
  freeze(judge, flow);
  amsa_model_push(model, flow->density, policy, judge->spare);
  amsa_space_normalise(&model->space, 1, judge->spare);
  for (int64_t i = 0; i < model->space.nodes; i++)
    judge->reward[i] = (judge->spare[i] - flow->density[i]) / (flow->density[i] + 1e-20);
  return amsa_space_largest(&model->space, model->space.nodes, judge->reward);
}

/* x = the limit from `start` of the frozen chain. */
static bool find_limit(amsa_judge *judge, const double *policy, const double *start, double *x) {
  memcpy(x, start, vector_bytes(judge));
  amsa_chain_set(&judge->chain, policy, judge->budget);
  return amsa_chain_limit(&judge->chain, AMSA_DENSITIES, x);
}

static double mass_between(amsa_judge *judge, const double *x, const double *y) {
  const amsa_space *space = &judge->model->space;
  for (int64_t i = 0; i < space->nodes; i++) judge->reward[i] = fabs(x[i] - y[i]);
  return amsa_space_dot(space, space->nodes, judge->reward, NULL);
}

/* Replaces u by the limit of the chain frozen at u, for as long as that cuts the distance. The
 * jumps are undone unless the chain at their end also leads there from their start: a leak that is
 * dying out, as an epidemic does, would drain a frozen chain but not the crowd. */
static bool jump_ahead(amsa_judge *judge, const double *policy, const amsa_flow *flow,
                       double *distance) {
  double *start = judge->own, *last = judge->gain, *from_start = judge->best;
  memcpy(start, flow->density, vector_bytes(judge));
  bool sound = true;
  for (bool first = true; sound; first = false) {
    memcpy(last, flow->density, vector_bytes(judge));
    if (!find_limit(judge, policy, last, flow->density) ||
        (!first && !find_limit(judge, policy, start, from_start)))
      return false;
    sound = first || mass_between(judge, flow->density, from_start) < 1e-9;
    double after = push_own_crowd(judge, policy, flow);
    if (!(after < 0.9 * *distance)) break;
    *distance = after;
  }
  memcpy(flow->density, sound ? last : start, vector_bytes(judge));
  *distance = push_own_crowd(judge, policy, flow);
  return true;
}

/* A crowd that no longer moves may still be leaking from a well. Leaves in judge->spare where that
 * leads, once what has died out is gone. */
static bool follow_leaks(amsa_judge *judge, const double *policy, const amsa_flow *flow) {
  for (int64_t i = 0; i < judge->model->space.nodes; i++)
    if (flow->density[i] < 1e-27) flow->density[i] = 0;
  push_own_crowd(judge, policy, flow);
  return find_limit(judge, policy, flow->density, judge->spare);
}

/* Transitions that see the crowd may have several fixed points, so u <- (u + u P(u)) / 2 is
 * followed from the initial distribution, and cut short only once it has all but stopped. */
static bool settle(amsa_judge *judge, const double *policy, const amsa_flow *flow) {
  const amsa_space *space = &judge->model->space;
  for (int64_t step = 0, next_jump = 128; amsa_judge_spend(judge); step++) {
    double distance = push_own_crowd(judge, policy, flow);
    if (step == next_jump) {
      bool still = mass_between(judge, judge->spare, flow->density) < 1e-6;
      if (still && !jump_ahead(judge, policy, flow, &distance)) return false;
      next_jump += step / 2;
    }
    if (distance <= 2e-14) {
      if (!follow_leaks(judge, policy, flow)) return false;
      if (mass_between(judge, judge->spare, flow->density) < 1e-8) return true;
    }
    for (int64_t i = 0; i < space->nodes; i++)
      flow->density[i] = (flow->density[i] + judge->spare[i]) / 2;
  }
  return false;
}

bool amsa_stationary_induce(amsa_judge *judge, const double *policy, const amsa_flow *seen,
                            const amsa_flow *flow) {
  amsa_model *model = judge->model;
  memcpy(flow->density, model->initial, vector_bytes(judge));
  if (model->moving && !seen) return settle(judge, policy, flow);
  freeze(judge, seen ? seen : flow);
  amsa_chain_set(&judge->chain, policy, judge->budget);
  bool found = amsa_chain_limit(&judge->chain, AMSA_DENSITIES, flow->density);
  amsa_flow_aggregate(model, flow, policy, 0);
  return found;
}

AMSA_VECTORISED(static, average_rewards, (amsa_judge * judge, const double *policy),
                (judge, policy)) {
  int actions = judge->model->actions;
  for (int64_t node = 0; node < judge->model->space.nodes; node += AMSA_LANES)
    amsa_tile_average(actions, policy + node * actions, judge->rewards + node * actions,
                      judge->reward + node);
}

bool amsa_stationary_values(amsa_judge *judge, const double *policy, double *value) {
  const amsa_model *model = judge->model;
  average_rewards(judge, policy);
  amsa_chain_set(&judge->chain, policy, judge->budget);
  if (amsa_game_is_episodic(model->info)) return amsa_episodes_values(judge, value);
  if (model->info->criterion == AMSA_DISCOUNTED)
    return amsa_chain_solve(&judge->chain, AMSA_VALUES, model->info->discount, judge->reward,
                            value);
  memcpy(judge->gain, judge->reward, vector_bytes(judge));
  if (!amsa_chain_limit(&judge->chain, AMSA_VALUES, judge->gain)) return false;
  for (int64_t i = 0; i < model->space.nodes; i++) judge->reward[i] -= judge->gain[i];
  return amsa_chain_solve(&judge->chain, AMSA_VALUES, 1, judge->reward, value);
}

/* Writes the advantages if they are asked for, and adds the squares of the gradient. */
AMSA_VECTORISED(static, compare_actions,
                (amsa_judge * judge, const double *policy, const double *visits, double *advantage,
                 amsa_sum *squares),
                (judge, policy, visits, advantage, squares)) {
  amsa_model *model = judge->model;
  int actions = model->actions;
  const double *shared = amsa_model_share(model, judge->own, 0);
  double *q = judge->tile[0], mean[AMSA_LANES];
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    int64_t row = tile * AMSA_LANES * actions;
    /* A constant in a state's Q changes nothing below. */
    if (model->info->criterion == AMSA_AVERAGE && amsa_chain_contrast(&judge->chain, tile, 0, q))
      for (int i = 0; i < actions * AMSA_LANES; i++) q[i] += judge->rewards[row + i];
    else
      amsa_tile_q(model, tile, judge->rewards + row, shared, q);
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
static bool find_gradient(amsa_judge *judge, const double *policy, const amsa_flow *crowd,
                          amsa_appraisal *appraisal) {
  const amsa_model *model = judge->model;
  const double *visits = appraisal->visits, discount = model->info->discount;
  if (visits && discount < 1) {
    for (int64_t i = 0; i < model->space.nodes; i++)
      judge->spare[i] = crowd->density[i] / (1 - discount);
    if (visits != crowd->density &&
        !amsa_chain_solve(&judge->chain, AMSA_DENSITIES, discount, crowd->density, judge->spare))
      return false;
    visits = judge->spare;
  }
  amsa_sum squares = {0};
  compare_actions(judge, policy, visits, appraisal->advantage, &squares);
  amsa_team_sum(model->space.team, 1, &squares, &appraisal->gradient_norm);
  appraisal->gradient_norm = sqrt(appraisal->gradient_norm);
  return true;
}

/* The mean size of the rewards that the crowd earns, or if that is less, the least of any reward
 * but 0. Tolerances follow this and not the largest reward, which may be a penalty such as -1e20
 * that nobody pays. */
static double find_ordinary_reward(amsa_judge *judge, const double *policy, const double *density) {
  const amsa_model *model = judge->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double *size = judge->tile[0], minus_least = -INFINITY;
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    for (int64_t i = 0; i < rows; i++) {
      size[i] = fabs(judge->rewards[tile * rows + i]);
      if (size[i] > 0 && -size[i] > minus_least) minus_least = -size[i];
    }
    amsa_tile_average(model->actions, policy + tile * rows, size, judge->spare + tile * AMSA_LANES);
  }
  amsa_team_max(model->space.team, 1, &minus_least);
  double mean = amsa_space_dot(&model->space, model->space.nodes, density, judge->spare);
  return isinf(minus_least) ? 0 : fmax(mean, -minus_least);
}

/* A constant in the rewards changes no gap, but costs the values digits. If every state's best
 * reward is about as far from 0 as the crowd's mean, that is taken out of judge->rewards. */
static double remove_offset(amsa_judge *judge, const double *policy, const double *density) {
  const amsa_model *model = judge->model;
  const amsa_space *space = &model->space;
  if (model->info->criterion == AMSA_DISCOUNTED && model->info->discount == 1) return 0;
  average_rewards(judge, policy);
  double mean = amsa_space_dot(space, space->nodes, density, judge->reward) / space->populations;
  double nearest = INFINITY, best[AMSA_LANES];
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), judge->rewards + tile * rows,
                   best);
    for (int l = 0; l < amsa_tile_lanes(space, tile); l++) nearest = fmin(nearest, fabs(best[l]));
  }
  if (amsa_team_any(space->team, !(nearest > 0.9 * fabs(mean)))) return 0;
  for (int64_t i = 0; i < model->table; i++)
    if (!model->barred || model->barred[i] == 0) judge->rewards[i] -= mean;
  amsa_space_clear_padding(space, model->actions, judge->rewards);
  return mean;
}

static void report_values(amsa_judge *judge, double offset, double *value) {
  const amsa_model *model = judge->model;
  memcpy(value, judge->own, vector_bytes(judge));
  /* Only the copy is centred, since the mean of a few huge values would drown the rest. */
  if (model->info->criterion == AMSA_AVERAGE) amsa_space_centre(&model->space, value);
  if (model->info->criterion == AMSA_AVERAGE || offset == 0) return;
  for (int64_t i = 0; i < model->space.nodes; i++) value[i] += offset;
  amsa_space_clear_padding(&model->space, 1, value);
}

bool amsa_stationary_appraise(amsa_judge *judge, const double *policy, const amsa_flow *crowd,
                              amsa_appraisal *appraisal) {
  amsa_model *model = judge->model;
  bool average = model->info->criterion == AMSA_AVERAGE;
  amsa_crowd frozen = amsa_flow_crowd(model, crowd, 0);
  amsa_model_freeze(model, &frozen, NULL);
  amsa_model_rewards(model, &frozen, judge->rewards);
  double offset = remove_offset(judge, policy, crowd->density);
  if (offset != 0 && !average) offset /= 1 - model->info->discount;
  judge->chain.ordinary = find_ordinary_reward(judge, policy, crowd->density);
  memset(judge->own, 0, vector_bytes(judge));
  if (!amsa_stationary_values(judge, policy, judge->own)) return false;
  if (appraisal->value) report_values(judge, offset, appraisal->value);
  amsa_weigh_returns(model, crowd->density, average ? judge->gain : judge->own, appraisal);
  appraisal->own_return += model->space.populations * offset;
  appraisal->welfare += offset;
  if (!find_gradient(judge, policy, crowd, appraisal)) return false;
  if (!appraisal->best) return true;

  memcpy(judge->best, judge->own, vector_bytes(judge));
  if (average) memcpy(judge->own, judge->gain, vector_bytes(judge));
  if (!amsa_best_response(judge, appraisal->response)) return false;
  amsa_weigh_gaps(model, crowd->density, judge->own, average ? judge->gain : judge->best,
                  appraisal);
  return true;
}
