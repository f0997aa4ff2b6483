#include "systems/mfg/planner/welfare.h"

enum { LANES = AMSA_LANES, MOST_DIRECTIONS = 40 };

/* It stands in for the average reward, also where the chain has several closed classes. */
static const double patient_discount = 1 - 1e-9;

amsa_plan amsa_plan_allocate(const amsa_model *model, amsa_arena *arena) {
  int64_t size = model->layers * model->table;
  return (amsa_plan){.policy = AMSA_NEW(arena, double, size),
                     .flow = amsa_flow_allocate(model, arena),
                     .advantage = AMSA_NEW(arena, double, size),
                     .toll = AMSA_NEW(arena, double, size)};
}

static void clear(double *x, int64_t count) { memset(x, 0, (size_t)count * sizeof *x); }

static void average(const amsa_model *model, const double *policy, const double *table,
                    double *vector) {
  int64_t rows = (int64_t)model->actions * LANES;
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_tile_average(model->actions, policy + tile * rows, table + tile * rows,
                      vector + tile * LANES);
  amsa_space_clear_padding(&model->space, 1, vector);
}

bool amsa_welfare_find(amsa_welfare *self, amsa_plan *plan) {
  amsa_model *model = self->dp.model;
  int64_t nodes = model->space.nodes;
  if (!amsa_dp_mean_field(&self->dp, plan->policy, NULL, &plan->flow)) return false;
  amsa_sum sums[2] = {{0}};
  double weight = 1, totals[2];
  for (int64_t t = 0; t < amsa_flow_layers(model->game); t++, weight *= model->info->discount) {
    amsa_crowd crowd = amsa_flow_crowd(model, &plan->flow, t);
    if (t < model->layers) {
      amsa_model_rewards(model, &crowd, self->table);
      average(model, plan->policy + t * model->table, self->table, self->value);
    } else {
      amsa_model_terminal_rewards(model, &crowd, self->value);
    }
    for (int64_t i = 0; i < nodes; i++) {
      self->value[i] *= weight * amsa_node_share(model, i);
      self->source[i] = fabs(self->value[i]);
    }
    amsa_sum_products(&sums[0], nodes, crowd.density, self->value);
    amsa_sum_products(&sums[1], nodes, crowd.density, self->source);
  }
  amsa_comm_sum(model->space.comm, 2, sums, totals);
  plan->welfare = totals[0];
  plan->size = totals[1];
  return true;
}

/* table += factor P vector, in the frozen transitions. */
static void add_expected(amsa_welfare *self, double factor, const double *vector, double *table) {
  amsa_model *model = self->dp.model;
  amsa_model_backup_all(model, vector, self->table);
  amsa_combine(model->table, 1, table, factor, self->table, table);
}

/* Turns a layer's action values into advantages, and its externalities into tolls. */
static void finish_layer(amsa_welfare *self, const double *policy, double *q, double *toll) {
  const amsa_model *model = self->dp.model;
  average(model, policy, q, self->value);
  for (int64_t i = 0; i < model->table; i++) {
    bool legal = !model->barred || model->barred[i] == 0;
    q[i] = legal ? q[i] - self->value[amsa_entry_node(model, i)] : 0;
    toll[i] = legal ? 0 - toll[i] : 0;
  }
  amsa_space_clear_padding(&model->space, model->actions, q);
  amsa_space_clear_padding(&model->space, model->actions, toll);
}

/* ---- A finite horizon ---- */

/* Starts the last step's externality with that at the horizon, and leaves its mean in `source`.
 * The aggregates there count the last step's policy once more, in the states that it leads to. */
static void look_past_horizon(amsa_welfare *self, const amsa_plan *plan, double *effect) {
  amsa_model *model = self->dp.model;
  amsa_step last = {amsa_flow_crowd(model, &plan->flow, model->layers),
                    plan->policy + (model->layers - 1) * model->table,
                    .rewards = AMSA_TERMINAL_REWARDS};
  const double *before = last.crowd.density - model->space.nodes;
  amsa_externality_add(&self->externality, &last, effect);
  average(model, last.policy, effect, self->source);
  bool by_action = model->info->aggregation == AMSA_BY_ACTION;
  for (int64_t i = 0; i < model->table; i++) {
    int64_t node = amsa_entry_node(model, i);
    double ratio = by_action ? last.crowd.density[node] / fmax(before[node], 1e-6) : 0;
    effect[i] = model->info->discount * ratio * (effect[i] - self->source[node]);
  }
  amsa_model_terminal_rewards(model, &last.crowd, self->value);
  amsa_combine(model->space.nodes, 1, self->value, 1, self->source, self->value);
}

static void improve_empty_states(amsa_welfare *self, const double *density, const double *q,
                                 double *policy) {
  const amsa_model *model = self->dp.model;
  amsa_policy_greedy(model, q, self->table);
  for (int64_t i = 0; i < model->table; i++)
    if (density[amsa_entry_node(model, i)] == 0) policy[i] = self->table[i];
}

static bool sweep_back(amsa_welfare *self, amsa_plan *plan, bool improve) {
  amsa_model *model = self->dp.model;
  double discount = model->info->discount;
  for (int64_t t = model->layers - 1; t >= 0; t--) {
    if (!amsa_dp_spend(&self->dp)) return false;
    double *policy = plan->policy + t * model->table, *q = plan->advantage + t * model->table;
    double *effect = plan->toll + t * model->table;
    bool last = t + 1 == model->layers, terminal = last && model->game->calls.terminal_reward;
    if (terminal) look_past_horizon(self, plan, effect);
    amsa_step step = {amsa_flow_crowd(model, &plan->flow, t), policy, AMSA_REWARDS,
                      last && !terminal ? NULL : self->value, discount};
    amsa_externality_add(&self->externality, &step, effect);
    amsa_model_rewards(model, &step.crowd, q);
    amsa_combine(model->table, 1, q, 1, effect, q);
    amsa_model_freeze(model, &step.crowd, NULL);
    if (step.later) add_expected(self, discount, step.later, q);
    if (terminal) add_expected(self, discount, self->source, effect);
    if (improve && !(terminal && model->info->aggregation == AMSA_BY_ACTION))
      improve_empty_states(self, step.crowd.density, q, policy);
    finish_layer(self, policy, q, effect);
  }
  return true;
}

/* ---- A stationary game ---- */

/* The values of a table of rewards, less the crowd's mean. */
static bool find_values(amsa_welfare *self, const double *rewards, double *value) {
  const amsa_model *model = self->dp.model;
  const amsa_space *space = &model->space;
  double mean[AMSA_MAX_POPULATIONS];
  average(model, self->at->policy, rewards, self->source);
  for (int64_t i = 0; i < space->nodes; i++) value[i] = self->source[i] * self->at->flow.density[i];
  amsa_space_totals(space, value, mean);
  for (int64_t i = 0; i < space->nodes; i++)
    self->source[i] -= mean[amsa_node_population(space, i)];
  amsa_space_clear_padding(space, 1, self->source);
  clear(value, space->nodes);
  return amsa_chain_solve(&self->dp.chain, AMSA_VALUES, patient_discount, self->source, value);
}

static void add_through_moves(amsa_welfare *self, const double *value, double *table) {
  amsa_step step = {amsa_flow_crowd(self->dp.model, &self->at->flow, 0), self->at->policy,
                    AMSA_NO_REWARDS, value, patient_discount};
  amsa_externality_add(&self->externality, &step, table);
}

/* The externality through the transitions is linear in the values, and adds to them. */
static bool apply_feedback(void *context, const double *x, double *y) {
  amsa_welfare *self = context;
  clear(self->table, self->dp.model->table);
  add_through_moves(self, x, self->table);
  if (!find_values(self, self->table, y)) return false;
  amsa_combine(self->dp.model->space.nodes, 1, x, -1, y, y);
  return true;
}

static bool add_feedback(amsa_welfare *self, double *value) {
  const amsa_space *space = &self->dp.model->space;
  double norm = sqrt(amsa_space_dot(space, space->nodes, value, value));
  if (!(norm > 0)) return true;
  amsa_combine(space->nodes, -1, value, 0, value, self->feedback.basis);
  return amsa_gmres_cycle(&self->feedback, norm, 1e-10, value) <= 1e-6;
}

static bool solve_stationary(amsa_welfare *self, amsa_plan *plan) {
  amsa_model *model = self->dp.model;
  amsa_step step = {amsa_flow_crowd(model, &plan->flow, 0), plan->policy, .rewards = AMSA_REWARDS};
  double *q = plan->advantage, *effect = plan->toll;
  self->at = plan;
  amsa_externality_add(&self->externality, &step, effect);
  amsa_model_rewards(model, &step.crowd, q);
  amsa_combine(model->table, 1, q, 1, effect, q);
  amsa_model_freeze(model, &step.crowd, NULL);
  self->dp.chain.ordinary = 0;
  amsa_chain_set(&self->dp.chain, plan->policy, self->dp.budget);
  if (!find_values(self, q, self->later) || (model->moving && !add_feedback(self, self->later)))
    return false;
  if (model->moving) add_through_moves(self, self->later, effect);
  amsa_model_rewards(model, &step.crowd, q);
  amsa_combine(model->table, 1, q, 1, effect, q);
  add_expected(self, patient_discount, self->later, q);
  if (model->info->criterion == AMSA_DISCOUNTED)
    add_expected(self, patient_discount - model->info->discount, self->later, effect);
  finish_layer(self, plan->policy, q, effect);
  return true;
}

bool amsa_welfare_find_tolls(amsa_welfare *self, amsa_plan *plan, bool improve) {
  const amsa_model *model = self->dp.model;
  clear(plan->toll, model->layers * model->table);
  return model->info->horizon ? sweep_back(self, plan, improve) : solve_stationary(self, plan);
}

bool amsa_welfare_find_gap(amsa_welfare *self, const amsa_plan *plan, amsa_evaluation *evaluation) {
  amsa_model *model = self->dp.model;
  *evaluation = (amsa_evaluation){.best = true, .visits = plan->flow.density};
  model->toll = plan->toll;
  bool found = amsa_dp_evaluate(&self->dp, plan->policy, &plan->flow, evaluation);
  model->toll = NULL;
  return found;
}

int amsa_welfare_open(amsa_welfare *self, amsa_model *model, amsa_arena *arena, amsa_error *error) {
  int64_t nodes = model->space.nodes;
  *self = (amsa_welfare){
      .value = AMSA_NEW(arena, double, nodes),
      .later = AMSA_NEW(arena, double, nodes),
      .source = AMSA_NEW(arena, double, nodes),
      .table = AMSA_NEW(arena, double, model->table),
      .feedback = {&model->space, nodes, MOST_DIRECTIONS, .matrix = {apply_feedback, self}}};
  amsa_externality_open(&self->externality, model, arena);
  if (model->moving && !model->info->horizon) amsa_gmres_open(&self->feedback, arena);
  return amsa_dp_open(&self->dp, model, arena, error);
}
