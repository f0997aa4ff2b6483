#include "systems/markov_game/bellman.h"

enum { LANES = AMSA_LANES };

/* Long rows and ill-conditioned matrix games round more than others, up to this. */
static const double widest_tolerance = 1e-12;

amsa_backup amsa_bellman_average(const amsa_bellman *equation, const amsa_rows *rows) {
  const amsa_zero_sum *self = equation->self;
  int64_t actions1 = self->player[0].view.actions, actions2 = self->player[1].view.actions;
  const double *pi = equation->policy[0] + amsa_table_at(rows->node, (int)actions1);
  const double *phi = equation->policy[1] + amsa_table_at(rows->node, (int)actions2);
  amsa_backup sum = {0};
  for (int64_t a = 0; a < actions1; a++)
    for (int64_t b = 0, pair = a * actions2; pi[a * LANES] > 0 && b < actions2; b++, pair++) {
      double chance = pi[a * LANES] * phi[b * LANES];
      double reward = amsa_bellman_reward(equation, rows, pair);
      sum.value += chance * (reward + self->base.discount * rows->next[pair * LANES]);
      sum.size += chance * (fabs(reward) + rows->next_size[pair * LANES]);
    }
  return sum;
}

void amsa_bellman_apply(const amsa_bellman *equation, const double *x, double *y) {
  amsa_zero_sum *self = equation->self;
  amsa_model *model = self->base.model;
  for (int64_t node = 0; node < model->space.nodes; node++) self->size[node] = fabs(x[node]);
  const double *values = amsa_model_share(model, x, 0);
  const double *sizes = amsa_model_share(model, self->size, 1);
  double *next = self->tile, *next_size = next + (int64_t)model->actions * LANES;
  for (int64_t node = 0; node < model->space.local_states; node++) {
    int64_t lane = node % LANES;
    if (lane == 0) amsa_model_backup(model, node / LANES, values, next);
    if (lane == 0) amsa_model_backup(model, node / LANES, sizes, next_size);
    amsa_rows rows = {node, self->base.reward + amsa_table_at(node, model->actions), next + lane,
                      next_size + lane};
    amsa_backup backup = equation->backup(equation, &rows);
    y[node] = backup.value;
    self->size[node] = backup.size;
  }
}

bool amsa_bellman_step_back(amsa_bellman *equation, int64_t time, double *value) {
  amsa_zero_sum *self = equation->self;
  amsa_model *model = self->base.model;
  if (!amsa_budget_spend(equation->budget, model->space.comm)) return false;
  amsa_crowd now = {.time = time};
  amsa_zero_sum_load_rewards(self, time);
  amsa_model_freeze(model, &now, NULL);
  for (int i = 0; i < 2; i++)
    equation->policy[i] = self->player[i].solution + time * self->player[i].view.table;
  value += time * model->space.nodes;
  bool last = time + 1 == model->layers;
  if (last) amsa_model_terminal_rewards(model, &(amsa_crowd){.time = model->layers}, value);
  amsa_bellman_apply(equation, last ? value : value + model->space.nodes, value);
  return true;
}

double amsa_bellman_residual(amsa_bellman *equation, const double *x) {
  amsa_zero_sum *self = equation->self;
  const amsa_model *model = self->base.model;
  if (!amsa_budget_spend(equation->budget, model->space.comm)) return NAN;
  amsa_bellman_apply(equation, x, self->change);
  double least_size = amsa_zero_sum_width(self) / 16, largest[2] = {0}; /* also relatively */
  for (int64_t node = 0; node < model->space.local_states; node++) {
    double change = self->change[node] - x[node], size = self->size[node] + least_size;
    self->change[node] = fabs(change) <= equation->tolerance * size ? 0 : change;
    if (self->change[node] == 0) continue;
    largest[0] = fmax(largest[0], isnan(change) ? INFINITY : fabs(change));
    largest[1] = fmax(largest[1], fabs(change) / size);
  }
  amsa_comm_max(model->space.comm, 2, largest);
  if (largest[0] > 0 && largest[1] < widest_tolerance) equation->tolerance *= 2;
  return isfinite(largest[0]) ? largest[0] : NAN;
}

bool amsa_bellman_correct(const amsa_bellman *equation, double discount, double *x) {
  amsa_zero_sum *self = equation->self;
  const amsa_space *space = &self->base.model->space;
  for (int64_t tile = 0; tile < space->tiles; tile++)
    amsa_zero_sum_join(self, tile, equation->policy[0], equation->policy[1]);
  memcpy(self->correction, self->change, (size_t)space->nodes * sizeof(double));
  amsa_chain_set(&self->chain, self->joint, equation->budget);
  if (discount > 0 &&
      !amsa_chain_solve(&self->chain, AMSA_VALUES, discount, self->change, self->correction))
    return false;
  for (int64_t node = 0; node < space->local_states; node++) x[node] += self->correction[node];
  return true;
}
