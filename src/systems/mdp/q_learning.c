/* Q-learning as A-MSA's one level. With V(s) = max_a Q(s,a),
 *
 *   F = Q - r - discount V(s') + gain
 *
 * where the gain is the largest V under the average reward, and else 0. A-MSA looks ahead by
 * one step with lambda = 1, which makes A-MSA's points those of the classic method. */
#include "systems/mdp/mdp.h"

#include "model/policy.h"

#include <math.h>

void amsa_q_learning_open(amsa_mdp *self, amsa_trial *trial) {
  const amsa_model *model = self->model;
  self->value = AMSA_NEW(&trial->arena, double, (model->layers + 1) * model->space.nodes);
  self->reward = AMSA_NEW(&trial->arena, double, model->table);
  if (!trial->sampling.type->has_agents) return;
  self->visits = AMSA_NEW(&trial->arena, double, model->layers * model->table);
  amsa_arrays_add(&trial->state, &trial->arena, amsa_model_tables(model, "visits", self->visits));
}

AMSA_VECTORISED(static, find_values, (amsa_mdp * self, const double *q), (self, q)) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  for (int64_t t = 0; t < model->layers; t++) {
    double *value = self->value + t * space->nodes;
    for (int64_t tile = 0; tile < space->tiles; tile++)
      amsa_tile_best(model->actions, amsa_tile_barred(model, tile),
                     q + t * model->table + tile * model->actions * AMSA_LANES,
                     value + tile * AMSA_LANES);
    amsa_space_clear_padding(space, 1, value);
  }
  if (model->info->horizon)
    amsa_model_terminal_rewards(model, &(amsa_crowd){.time = model->layers},
                                self->value + model->layers * space->nodes);
}

static double highest(const amsa_space *space, const double *value) {
  double top = -INFINITY;
  for (int64_t i = 0; i < space->local_states; i++) top = value[i] > top ? value[i] : top;
  amsa_comm_max(space->comm, 1, &top);
  return top;
}

double amsa_q_learning_gain(amsa_mdp *self, const double *q) {
  find_values(self, q);
  return highest(&self->model->space, self->value);
}

/* Agents sum values in fixed point, where a penalty of -1e20 would leave the others no digit. */
static void raise_penalties(const amsa_space *space, int64_t count, double *value) {
  double floor = -0x1p30 * amsa_ordinary_size(space->comm, count, value);
  for (int64_t i = 0; i < count; i++) value[i] = value[i] < floor ? floor : value[i];
}

/* The step of a row that has been sampled so often. It must stay large for as long as rewards take
 * to travel. */
static double step_after(const amsa_mdp *self, double samples) {
  const amsa_game_info *info = self->model->info;
  double hold = fmin(200, 4 / (1 - info->discount));
  if (info->horizon) hold = fmin(hold, (double)info->horizon);
  return hold / (hold + samples);
}

static void default_steps(void *system, amsa_sa *sa) {
  const amsa_mdp *self = system;
  bool exact = self->sampler.sampling.type->exact;
  double step = exact ? 1 : step_after(self, (double)sa->iteration);
  if (self->model->info->criterion == AMSA_AVERAGE) step *= 0.8; /* for periodic chains */
  sa->lambda = 1;
  sa->level->step = step;
  sa->level->lookahead = sa->plain ? 0 : step;
}

/* F of one layer, given the means of V(s'), which may lie in F itself. */
static void apply(amsa_mdp *self, amsa_sa *sa, int64_t t, const double *mean, double gain) {
  amsa_model *model = self->model;
  int64_t first = t * model->table;
  const double *q = sa->level->point + first, discount = model->info->discount;
  double *f = sa->level->sample + first;
  amsa_model_rewards(model, &(amsa_crowd){.time = t}, self->reward);
  for (int64_t i = 0; i < model->table; i++)
    f[i] = q[i] - self->reward[i] - discount * mean[i] + gain;
  for (int64_t i = 0; model->barred && i < model->table; i++)
    if (model->barred[i] != 0) f[i] = 0;
  amsa_space_clear_padding(&model->space, model->actions, f);
  if (!self->visits) return;
  /* A row that agents seldom take keeps the step of its own age. */
  double common = step_after(self, (double)sa->iteration + 1), *visits = self->visits + first;
  for (int64_t i = 0; i < model->table; i++)
    f[i] *= self->sampler.weight[first + i] > 0 ? step_after(self, ++visits[i]) / common : 0;
}

static double sample(void *system, amsa_sa *sa) {
  amsa_mdp *self = system;
  amsa_model *model = self->model;
  int64_t nodes = model->space.nodes, later = model->info->horizon ? nodes : 0;
  self->decided = false;
  find_values(self, sa->level->point);
  double gain = model->info->criterion == AMSA_AVERAGE ? highest(&model->space, self->value) : 0;
  if (self->visits) {
    raise_penalties(&model->space, later + model->layers * nodes, self->value);
    amsa_sampler_backup(&self->sampler, &(amsa_request){.iteration = sa->iteration,
                                                        .value = self->value,
                                                        .policy = self->uniform,
                                                        .restart = AMSA_MDP_RESTART});
    for (int64_t t = 0; t < model->layers; t++)
      apply(self, sa, t, self->sampler.mean + t * model->table, gain);
    return self->sampler.samples;
  }
  for (int64_t t = 0; t < model->layers; t++) {
    amsa_sampler_freeze(&self->sampler, &(amsa_crowd){.time = t}, sa->iteration);
    amsa_model_backup_all(model, self->value + later + t * nodes, self->sampler.mean);
    apply(self, sa, t, self->sampler.mean, gain);
  }
  return self->sampler.samples * (double)model->layers;
}

const amsa_operators amsa_q_learning = {.sample = sample, .default_steps = default_steps};
