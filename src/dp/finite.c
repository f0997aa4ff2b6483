/* A finite horizon: one sweep forward for the flow, and one backward for all values. */
#include "dp/criteria.h"

#include <string.h>

/* The policy of a step. The last one also weighs the aggregates at the horizon. */
static const double *policy_at(const amsa_dp *dp, const double *policy, int64_t t) {
  const amsa_model *model = dp->model;
  return dp->timeless ? policy : policy + (t < model->layers ? t : t - 1) * model->table;
}

bool amsa_finite_mean_field(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                            const amsa_flow *flow) {
  amsa_model *model = dp->model;
  int64_t nodes = model->space.nodes, layers = amsa_flow_layers(model->game);
  memcpy(flow->density, model->initial, (size_t)nodes * sizeof(double));
  for (int64_t t = 0;; t++) {
    amsa_model_aggregates(model, flow->density + t * nodes, policy_at(dp, policy, t),
                          flow->aggregates + t * model->info->aggregates);
    if (t + 1 == layers) return true;
    if (!amsa_dp_spend(dp)) return false;
    amsa_crowd crowd = amsa_flow_crowd(model, seen ? seen : flow, t);
    amsa_model_freeze(model, &crowd, NULL);
    amsa_model_push(model, flow->density + t * nodes, policy_at(dp, policy, t),
                    flow->density + (t + 1) * nodes);
  }
}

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
      amsa_tile_advantage(actions, barred, q, now->own + node, asked->advantage + row);
    if (asked->visits) {
      const double *visits = asked->visits + now->crowd.time * model->space.nodes + node;
      amsa_prefetch_ahead(AMSA_LANES, visits);
      amsa_sum_add(&now->gradient,
                   now->weight * amsa_tile_gradient(actions, visits, policy, q, now->own + node));
    }
    if (!asked->best) continue;
    amsa_prefetch_ahead(AMSA_LANES, dp->best + node);
    if (now->later_best) amsa_tile_q(model, tile, reward, now->later_best, q);
    amsa_tile_best(actions, barred, q, dp->best + node);
    if (asked->response)
      amsa_tile_response(actions, barred, q, dp->best + node, asked->response + row);
  }
}

/* step_back where all actions tie. The advantages and the gradient are 0. */
static void pay_states(amsa_model *model, const amsa_evaluation *asked, const layer *now) {
  amsa_model_state_rewards(model, &now->crowd, now->own);
  if (asked->response) amsa_policy_uniform(model, asked->response + now->crowd.time * model->table);
}

bool amsa_finite_evaluate(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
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
    now.policy = policy_at(dp, policy, t);
    if (now.own) {
      amsa_model_freeze(model, &now.crowd, NULL);
      now.later_own = amsa_model_share(model, now.own, 0);
      if (apart) now.later_best = amsa_model_share(model, dp->best, 1);
    }
    now.own = evaluation->value ? evaluation->value + t * nodes : dp->own;
    now.weight = t ? amsa_pow(model->info->discount, 2 * (double)t) : 1;
    if (t + 1 == model->layers && amsa_last_actions_tie(model->game)) {
      pay_states(model, evaluation, &now);
    } else {
      step_back(dp, evaluation, &now);
      apart = evaluation->best;
    }
  }
  amsa_comm_sum(model->space.comm, 1, &now.gradient, &evaluation->gradient_norm);
  evaluation->gradient_norm = sqrt(evaluation->gradient_norm);
  amsa_weigh_returns(model, model->initial, now.own, evaluation);
  if (evaluation->best)
    amsa_weigh_gaps(model, NULL, now.own, apart ? dp->best : now.own, evaluation);
  return true;
}
