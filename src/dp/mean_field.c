/* The distribution of a population that plays a policy: at each time, or in the long run. */
#include "dp/dp.h"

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
  amsa_dp_copy(dp, x, start);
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
  amsa_dp_copy(dp, start, flow->density);
  bool sound = true;
  for (bool first = true; sound; first = false) {
    amsa_dp_copy(dp, last, flow->density);
    if (!find_limit(dp, policy, last, flow->density) ||
        (!first && !find_limit(dp, policy, start, from_start)))
      return false;
    sound = first || mass_between(dp, flow->density, from_start) < 1e-9;
    double after = push_own_crowd(dp, policy, flow);
    if (!(after < 0.9 * *distance)) break;
    *distance = after;
  }
  amsa_dp_copy(dp, flow->density, sound ? last : start);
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

static bool sweep_forward(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                          const amsa_flow *flow) {
  amsa_model *model = dp->model;
  int64_t nodes = model->space.nodes, layers = amsa_flow_layers(model->game);
  for (int64_t t = 0;; t++) {
    amsa_model_aggregates(model, flow->density + t * nodes, amsa_dp_policy_at(dp, policy, t),
                          flow->aggregates + t * model->info->aggregates);
    if (t + 1 == layers) return true;
    if (!amsa_dp_spend(dp)) return false;
    amsa_crowd crowd = amsa_flow_crowd(model, seen ? seen : flow, t);
    amsa_model_freeze(model, &crowd, NULL);
    amsa_model_push(model, flow->density + t * nodes, amsa_dp_policy_at(dp, policy, t),
                    flow->density + (t + 1) * nodes);
  }
}

bool amsa_dp_mean_field(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                        const amsa_flow *flow) {
  amsa_model *model = dp->model;
  amsa_dp_copy(dp, flow->density, model->initial);
  if (model->info->horizon) return sweep_forward(dp, policy, seen, flow);
  if (model->moving && !seen) return settle(dp, policy, flow);
  freeze(dp, seen ? seen : flow);
  amsa_chain_set(&dp->chain, policy, dp->budget);
  bool found = amsa_chain_limit(&dp->chain, AMSA_DENSITIES, flow->density);
  amsa_flow_aggregate(model, flow, policy, 0);
  return found;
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
