/* The operators of the mfg system. Every sampler and criterion goes through one map of a node's
 * rows:
 *
 *   delta(a) = r(a) - entropy log pi(a) - J + discount V(s') - V(s)
 *
 *              natural                          vanilla
 *   policy     mean delta - delta(a)            -mass (w(a) delta(a) - pi(a) sum w delta)
 *   value      -mean delta                      -mass sum w delta
 *
 * With agents, w counts those who took a row and the mass is one agent's. Otherwise w is pi and the
 * mass is u(s). */
#include "model/policy.h"
#include "systems/mfg/learner.h"

#include <string.h>

/* Some adjacent nodes of a tile. Their tables have the stride AMSA_LANES. */
typedef struct {
  int64_t node; /* layer * nodes + node */
  int population;
  const double *policy, *next;
  const double *counts; /* NULL without agents */

  double visitors[AMSA_LANES]; /* sum w */
  double error[AMSA_LANES];    /* sum w delta */
  double earned[AMSA_LANES];   /* mass sum w (r - entropy log pi) */
} rows;

static inline bool has_gain(const amsa_learner *self) {
  return self->model->info->criterion == AMSA_AVERAGE;
}

/* Turns self->reward into delta, and sums it. A single node skips the rows that nobody took. */
AMSA_INLINE void find_errors(const amsa_learner *self, int lanes, bool agents, rows *restrict at) {
  const amsa_model *model = self->model;
  const double *restrict weight = agents ? at->counts : at->policy, *restrict next = at->next,
                         *restrict value = self->value->point + at->node;
  double *restrict delta = self->reward, entropy = self->options.entropy,
                   discount = model->info->discount;
  double gain = has_gain(self) ? self->value->point[model->space.nodes + at->population] : 0;
  int64_t end = (int64_t)model->actions * AMSA_LANES;
  for (int64_t row = 0; entropy > 0 && row < end; row += AMSA_LANES)
    for (int l = 0; l < lanes; l++)
      delta[row + l] -=
          entropy * amsa_log_inline(at->policy[row + l] > 1e-300 ? at->policy[row + l] : 1e-300);
  double visitors[AMSA_LANES], error[AMSA_LANES], earned[AMSA_LANES];
  if (lanes == 1)
    visitors[0] = error[0] = earned[0] = 0;
  else
    amsa_lanes_clear(visitors), amsa_lanes_clear(error), amsa_lanes_clear(earned);
  for (int64_t row = 0; row < end; row += AMSA_LANES)
    for (int l = 0; l < lanes && (lanes > 1 || weight[row] > 0); l++) {
      visitors[l] += weight[row + l];
      earned[l] += weight[row + l] * delta[row + l];
      delta[row + l] = delta[row + l] - gain + discount * next[row + l] - value[l];
      error[l] += weight[row + l] * delta[row + l];
    }
  for (int l = 0; l < lanes; l++)
    at->visitors[l] = visitors[l], at->error[l] = error[l], at->earned[l] = earned[l];
}

/* Writes the operators of the policy and the value, from the rewards in self->reward. */
AMSA_INLINE void map_rows(const amsa_learner *self, int lanes, bool agents,
                          const double *restrict barred, rows *restrict at) {
  find_errors(self, lanes, agents, at);
  const double *restrict weight = agents ? at->counts : at->policy, *restrict delta = self->reward;
  double *restrict of_policy = self->logits->sample + amsa_table_at(at->node, self->model->actions),
                   *restrict of_value = self->value->sample + at->node;
  int64_t end = (int64_t)self->model->actions * AMSA_LANES;
  double mass[AMSA_LANES], baseline[AMSA_LANES];
  for (int l = 0; l < lanes; l++)
    mass[l] = agents ? self->share[at->population] : self->density->point[at->node + l];
  for (int l = 0; l < lanes; l++) at->earned[l] *= mass[l];
  if (self->options.vanilla) {
    for (int l = 0; l < lanes; l++) of_value[l] = -mass[l] * at->error[l];
    for (int64_t row = 0; row < end; row += AMSA_LANES)
      for (int l = 0; l < lanes; l++)
        of_policy[row + l] =
            mass[l] * (at->policy[row + l] * at->error[l] - weight[row + l] * delta[row + l]);
    return;
  }
  for (int l = 0; l < lanes; l++) {
    double mean =
        agents ? at->error[l] / (at->visitors[l] > 0 ? at->visitors[l] : 1) : at->error[l];
    of_value[l] = -mean;
    baseline[l] =
        !agents || at->visitors[l] > 1 ? mean : 0; /* a lone visitor's would cancel its sample */
  }
  for (int64_t row = 0; row < end; row += AMSA_LANES)
    for (int l = 0; l < lanes && (lanes > 1 || weight[row] > 0); l++) {
      bool sampled = agents ? weight[row + l] > 0 : !barred || barred[row + l] == 0;
      of_policy[row + l] = sampled ? baseline[l] - delta[row + l] : 0;
    }
}

static void sample_gains(const amsa_learner *self, const double *earned) {
  const amsa_space *space = &self->model->space;
  for (int p = 0; has_gain(self) && p < space->populations; p++)
    self->value->sample[space->nodes + p] = self->value->point[space->nodes + p] - earned[p];
}

static void list_entries(const amsa_learner *self, int64_t row) {
  amsa_entries list = self->logits->support.now;
  for (int64_t end = row + (int64_t)self->model->actions * AMSA_LANES; row < end;
       row += AMSA_LANES) {
    list.entry[list.count] = row;
    list.count += self->logits->sample[row] != 0;
  }
  self->logits->support.now = list;
}

/* Few agents: the visited nodes, one at a time. */
static void map_visits(amsa_learner *self, const amsa_flow *flow) {
  amsa_model *model = self->model;
  const amsa_sampler *sampler = &self->sampler;
  double earned[AMSA_MAX_POPULATIONS];
  for (int p = 0; p < model->space.populations; p++) earned[p] = 0;
  for (int64_t i = 0; i < sampler->visits; i++) {
    rows at;
    at.node = sampler->visited[i];
    int64_t layer = model->layers > 1 ? at.node / model->space.nodes : 0,
            node = at.node - layer * model->space.nodes,
            row = amsa_table_at(at.node, model->actions);
    at.population = amsa_tile_population(&model->space, node / AMSA_LANES);
    at.policy = sampler->played + row;
    at.next = sampler->mean + row;
    at.counts = sampler->weight + row;
    amsa_crowd crowd = amsa_flow_crowd(model, flow, layer);
    amsa_model_node_rewards(model, &crowd, node, self->next);
    for (int64_t a = 0; a < model->actions; a++) self->reward[a * AMSA_LANES] = self->next[a];
    map_rows(self, 1, true, NULL, &at);
    if (self->logits->support.now.entry) list_entries(self, row);
    self->density->sample[at.node] -= at.visitors[0] * self->share[at.population];
    earned[at.population] += at.earned[0];
  }
  sample_gains(self, earned);
}

/* One layer, tile by tile. V(s') comes from the agents, or else from `shared`, which is NULL for 0.
 * Without agents it leaves the policy's backed-up values in self->swept; in a stationary game, its
 * means of V(s') for step control. */
AMSA_VECTORISED(static, map_layer,
                (amsa_learner * self, const amsa_crowd *crowd, const double *policy,
                 const double *shared),
                (self, crowd, policy, shared)) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  bool agents = self->sampler.agents != NULL;
  int64_t first = crowd->time * space->nodes;
  const double *value = self->value->point;
  amsa_sum sums[AMSA_MAX_POPULATIONS];
  memset(sums, 0, (size_t)space->populations * sizeof *sums);
  if (!agents && !shared)
    memset(self->next, 0, (size_t)model->actions * AMSA_LANES * sizeof(double));
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    rows at;
    at.node = first + tile * AMSA_LANES;
    at.population = amsa_tile_population(space, tile);
    int64_t row = at.node * model->actions;
    at.policy = policy + row;
    amsa_model_tile_rewards(model, crowd, tile, self->reward);
    if (agents) {
      at.next = self->sampler.mean + row;
      at.counts = self->sampler.weight + row;
      map_rows(self, AMSA_LANES, true, NULL, &at);
      for (int l = 0; l < AMSA_LANES; l++)
        self->density->sample[at.node + l] -= at.visitors[l] * self->share[at.population];
    } else {
      if (shared) amsa_model_backup(model, tile, shared, self->next);
      at.next = self->next;
      if (!model->info->horizon && self->steps.controlled)
        amsa_tile_average(model->actions, at.policy, at.next, self->swept + at.node);
      map_rows(self, AMSA_LANES, false, amsa_tile_barred(model, tile), &at);
      for (int l = 0; model->info->horizon && l < AMSA_LANES; l++)
        self->swept[tile * AMSA_LANES + l] = value[at.node + l] + at.error[l];
    }
    if (has_gain(self)) amsa_sum_add(&sums[at.population], amsa_lanes_sum(at.earned));
  }
  amsa_space_clear_padding(space, model->actions, self->logits->sample + first * model->actions);
  amsa_space_clear_padding(space, 1, self->value->sample + first);
  if (!has_gain(self)) return;
  double earned[AMSA_MAX_POPULATIONS];
  amsa_comm_sum(space->comm, space->populations, sums, earned);
  sample_gains(self, earned);
}

amsa_flow amsa_learner_flow(amsa_learner *self, const double *policy) {
  amsa_flow flow = {(double *)self->density->point, self->aggregates};
  for (int64_t layer = 0, layers = amsa_flow_layers(self->model->game); layer < layers; layer++)
    amsa_flow_aggregate(self->model, &flow, policy, layer);
  return flow;
}

/* The policy as probabilities. It takes the place of the look-ahead point, to save a table. */
static const double *play(amsa_learner *self) {
  const amsa_model *model = self->model;
  amsa_policy_softmax_all(model, self->logits->point, self->logits->ahead);
  return self->logits->ahead;
}

/* Puts the terminal rewards, if there are any, into a vector. */
static bool pay_at_horizon(amsa_learner *self, const amsa_flow *flow, double *rewards) {
  amsa_model *model = self->model;
  if (amsa_flow_layers(model->game) == model->layers) return false;
  amsa_crowd crowd = amsa_flow_crowd(model, flow, model->layers);
  amsa_model_terminal_rewards(model, &crowd, rewards);
  return true;
}

static double sample_agents(amsa_learner *self, int64_t iteration) {
  amsa_model *model = self->model;
  const double *policy =
      self->few && model->info->aggregation != AMSA_BY_ACTION ? NULL : play(self);
  amsa_flow flow = amsa_learner_flow(self, policy ? policy : self->logits->point /* unread */);
  /* The last step's successors look for their values past the end of V. */
  bool terminal = pay_at_horizon(self, &flow,
                                 (double *)self->value->point + model->layers * model->space.nodes);
  amsa_request request = {.iteration = iteration,
                          .value = self->value->point,
                          .policy = policy,
                          .logits = self->logits->point,
                          .density = flow.density,
                          .aggregates = flow.aggregates};
  amsa_sampler_backup(&self->sampler, &request);

  memcpy(self->density->sample, flow.density, (size_t)self->density->size * sizeof(double));
  if (self->few) map_visits(self, &flow);
  for (int64_t layer = 0; !self->few && layer < model->layers; layer++) {
    amsa_crowd crowd = amsa_flow_crowd(model, &flow, layer);
    map_layer(self, &crowd, policy, NULL);
  }
  if (terminal) amsa_sampler_census(&self->sampler, self->swept);
  double *last = self->density->sample + model->layers * model->space.nodes;
  for (int64_t node = 0; terminal && node < model->space.nodes; node++)
    last[node] -=
        self->swept[node] * self->share[amsa_tile_population(&model->space, node / AMSA_LANES)];
  return self->sampler.samples;
}

/* A finite game: the density's operator is u less the flow from the initial distribution, and the
 * value's compares V with the values swept back from the horizon. */
static void sweep(amsa_learner *self, const amsa_flow *flow, const double *policy,
                  int64_t iteration) {
  amsa_model *model = self->model;
  int64_t nodes = model->space.nodes;
  double *pushed = self->density->sample;
  memcpy(pushed, model->initial, (size_t)nodes * sizeof(double));
  for (int64_t t = 0; t + 1 < amsa_flow_layers(model->game); t++) {
    amsa_crowd crowd = amsa_flow_crowd(model, flow, t);
    amsa_sampler_freeze(&self->sampler, &crowd, iteration);
    amsa_model_push(model, pushed + t * nodes, policy + t * model->table, pushed + (t + 1) * nodes);
  }
  bool later = pay_at_horizon(self, flow, self->swept); /* whether `swept` holds later values */
  for (int64_t t = model->layers - 1; t >= 0; t--, later = true) {
    amsa_crowd crowd = amsa_flow_crowd(model, flow, t);
    if (later) amsa_sampler_freeze(&self->sampler, &crowd, iteration);
    map_layer(self, &crowd, policy, later ? amsa_model_share(model, self->swept, 0) : NULL);
  }
}

static double sample_states(amsa_learner *self, int64_t iteration) {
  amsa_model *model = self->model;
  const double *policy = play(self);
  amsa_flow flow = amsa_learner_flow(self, policy);
  int64_t passes = model->passes;
  if (model->info->horizon) {
    sweep(self, &flow, policy, iteration);
  } else {
    amsa_crowd crowd = amsa_flow_crowd(model, &flow, 0);
    amsa_sampler_freeze(&self->sampler, &crowd, iteration);
    /* The values travel while the exports are summed, and those during the backup. */
    amsa_model_begin_share(model, self->value->point, 0);
    amsa_model_begin_push(model, flow.density, policy);
    map_layer(self, &crowd, policy, amsa_model_end_share(model, self->value->point, 0));
    amsa_model_end_push(model, flow.density, policy, self->density->sample);
  }
  double *restrict of_density = self->density->sample;
  for (int64_t i = 0; i < self->density->size; i++) of_density[i] = flow.density[i] - of_density[i];
  /* With `states`, the push and the backup of a layer share their draws. */
  return self->sampler.samples *
         (double)(self->sampler.sampling.type->draws ? model->layers : model->passes - passes);
}

double amsa_learner_sample(void *learner, amsa_sa *sa) {
  amsa_learner *self = learner;
  double samples = self->sampler.agents ? sample_agents(self, sa->iteration)
                                        : sample_states(self, sa->iteration);
  if (self->riders) amsa_learner_foresee(self, sa);
  return samples;
}
