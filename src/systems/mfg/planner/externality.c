#include "systems/mfg/planner/externality.h"

#include "linalg/krylov.h"

#include <math.h>
#include <string.h>

enum { LANES = AMSA_LANES };

static const double relative_nudge = 1e-5, least_nudge = 1e-8, jump_ratio = 1000;

void amsa_externality_open(amsa_externality *self, amsa_model *model, amsa_arena *arena) {
  *self = (amsa_externality){model, .aggregates = AMSA_NEW(arena, double, model->info->aggregates),
                             .price = AMSA_NEW(arena, double, model->info->aggregates)};
  double **vectors[] = {&self->density, &self->nudge, &self->vector};
  double **tables[] = {&self->mass, &self->base, &self->near, &self->slope};
  for (int i = 0; i < 3; i++) *vectors[i] = AMSA_NEW(arena, double, model->space.nodes);
  for (int i = 0; i < 4; i++) *tables[i] = AMSA_NEW(arena, double, model->table);
  self->whole_value = AMSA_NEW(arena, double, model->moving ? model->space.all_tiles *LANES : 0);
}

static unsigned rewards_see(const amsa_game_info *info, const amsa_step *step) {
  if (step->rewards == AMSA_TERMINAL_REWARDS) return AMSA_SEES_DENSITY | AMSA_SEES_AGGREGATES;
  return step->rewards ? info->reward_sees | info->state_reward_sees : 0;
}

static unsigned transitions_see(const amsa_game_info *info, const amsa_step *step) {
  return step->later ? info->transition_sees : 0;
}

/* The rows are taken unchecked: in a crowd of a little more than 1 they need not sum to 1. */
static void add_later(amsa_externality *self, const amsa_step *step, const amsa_crowd *crowd,
                      double *worth) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  bool asked = false;
  for (int64_t node = 0; node < space->nodes; node++) {
    amsa_field field = amsa_model_field(model, crowd, node);
    int64_t at = amsa_table_at(node, model->actions);
    for (int a = 0; a < model->actions; a++, at += LANES) {
      if (self->mass[at] == 0) continue;
      field.unchanged = asked;
      asked = true;
      int count =
          model->game->calls.transition(model->row_data, &field, amsa_node_state(space, node), a,
                                        model->row_next, model->row_probability);
      double gain = 0;
      for (int i = 0; i < count; i++) {
        int64_t next = model->row_next[i];
        gain += next < 0 || next >= space->states
                    ? NAN
                    : model->row_probability[i] *
                          (self->whole_value[amsa_space_node(space, next, field.population)] -
                           step->later[node]);
      }
      if (isfinite(gain))
        worth[at] += step->discount * gain;
      else
        amsa_model_fault(model, node, a,
                         "its transition is not defined in a slightly larger crowd, where the "
                         "planner takes its slope");
    }
  }
}

/* r + discount P V in the nudged crowd, but for what does not see this part of it. */
static void find_worth(amsa_externality *self, const amsa_step *step, unsigned part,
                       double *worth) {
  amsa_model *model = self->model;
  amsa_crowd crowd = {step->crowd.time, self->density, self->aggregates};
  if (step->rewards == AMSA_TERMINAL_REWARDS) {
    amsa_model_terminal_rewards(model, &crowd, self->vector);
    for (int64_t i = 0; i < model->table; i++) worth[i] = self->vector[amsa_entry_node(model, i)];
  } else if (rewards_see(model->info, step) & part) {
    amsa_model_rewards(model, &crowd, worth);
  } else {
    memset(worth, 0, (size_t)model->table * sizeof *worth);
  }
  if (transitions_see(model->info, step) & part) add_later(self, step, &crowd, worth);
}

/* slope = h f'(x), from f(x) in `base`, f(x + h) in `near` and f(x + 2 h) in `slope`. A jump in one
 * half, as from rounding to a grid, is no slope. */
static void take_difference(const amsa_externality *self) {
  for (int64_t i = 0; i < self->model->table; i++) {
    double first = self->near[i] - self->base[i], second = self->slope[i] - self->near[i];
    self->slope[i] = fabs(first) > jump_ratio * fabs(second)   ? second
                     : fabs(second) > jump_ratio * fabs(first) ? first
                                                               : 1.5 * first - 0.5 * second;
  }
}

static void add_through_aggregates(amsa_externality *self, const amsa_step *step, double *table) {
  amsa_model *model = self->model;
  find_worth(self, step, AMSA_SEES_AGGREGATES, self->base);
  for (int k = 0; k < model->info->aggregates; k++) {
    double z = self->aggregates[k], h = fmax(relative_nudge * fabs(z), least_nudge);
    h = z < 0 ? -h : h;
    for (int i = 1; i <= 2; i++) {
      self->aggregates[k] = z + i * h;
      find_worth(self, step, AMSA_SEES_AGGREGATES, i == 1 ? self->near : self->slope);
    }
    self->aggregates[k] = z;
    take_difference(self);
    self->price[k] = amsa_space_dot(&model->space, model->table, self->mass, self->slope) / h;
  }
  memset(self->near, 0, (size_t)model->table * sizeof(double));
  amsa_model_charge(model, self->price, self->near);
  for (int64_t i = 0; i < model->table; i++) {
    double share = amsa_node_share(model, amsa_entry_node(model, i));
    if (share > 0) table[i] += self->near[i] / share;
  }
}

/* An agent sees the densities of its own state alone, so all states are nudged at once. */
static void add_through_density(amsa_externality *self, const amsa_step *step, int population,
                                double *table) {
  amsa_model *model = self->model;
  const double *density = step->crowd.density;
  int64_t nodes = model->space.nodes, populations = model->space.populations;
  int64_t rows = (int64_t)model->actions * LANES;
  for (int64_t node = 0; node < nodes; node++) {
    double all = 1e-100;
    for (int64_t p = 0; p < populations; p++)
      all += density[node + (p - amsa_node_population(&model->space, node)) * LANES];
    bool own = amsa_node_population(&model->space, node) == population;
    self->nudge[node] = own ? fmax(relative_nudge * density[node], least_nudge * all) : 0;
  }
  for (int i = 1; i <= 2; i++) {
    amsa_combine(nodes, 1, density, i, self->nudge, self->density);
    find_worth(self, step, AMSA_SEES_DENSITY, i == 1 ? self->near : self->slope);
  }
  take_difference(self);
  for (int64_t node = 0; node < nodes; node++) {
    if (self->nudge[node] == 0 || amsa_node_share(model, node) == 0) continue;
    int64_t at = amsa_table_at(node, model->actions), first = at - population * rows;
    double sum = 0;
    for (int64_t i = first; i < first + populations * rows; i += LANES)
      sum += self->mass[i] * self->slope[i];
    for (int64_t i = at; i < at + rows; i += LANES)
      table[i] += sum / self->nudge[node] / amsa_node_share(model, node);
  }
}

void amsa_externality_add(amsa_externality *self, const amsa_step *step, double *table) {
  const amsa_model *model = self->model;
  const amsa_game_info *info = model->info;
  unsigned sees = rewards_see(info, step) | transitions_see(info, step);
  for (int64_t i = 0; i < model->table; i++) {
    int64_t node = amsa_entry_node(model, i);
    self->mass[i] = amsa_node_share(model, node) * step->crowd.density[node] * step->policy[i];
  }
  memcpy(self->density, step->crowd.density, (size_t)model->space.nodes * sizeof(double));
  memcpy(self->aggregates, step->crowd.aggregates, (size_t)info->aggregates * sizeof(double));
  if (transitions_see(info, step))
    amsa_space_gather(&model->space, LANES * sizeof(double), step->later, self->whole_value);
  if (info->aggregates && sees & AMSA_SEES_AGGREGATES) add_through_aggregates(self, step, table);
  if (!(sees & AMSA_SEES_DENSITY)) return;
  find_worth(self, step, AMSA_SEES_DENSITY, self->base);
  for (int p = 0; p < info->populations; p++) add_through_density(self, step, p, table);
}
