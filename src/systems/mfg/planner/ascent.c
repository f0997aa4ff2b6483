#include "systems/mfg/planner/ascent.h"

enum { LANES = AMSA_LANES, MOST_CUTS = 30, PATIENCE = 25 };

/* A state with less of the crowd takes its best action outright. */
static const double least_mass = 1e-15;
static const double welfare_rounding = 2e-14;

static int64_t all_entries(const amsa_model *model) { return model->layers * model->table; }

static double metric_weight(const amsa_ascent *self, double density) {
  return density < least_mass ? 1e-100 : self->state.power ? density : 1;
}

/* Writes the way from one node's policy to the projection of policy + reach A, by Michelot's
 * method. The entries lie LANES apart. */
static void project_node(int actions, const double *barred, const double *policy,
                         const double *advantage, double reach, double *way) {
  int64_t end = (int64_t)actions * LANES;
  double top = -INFINITY, level = -2;
  for (int64_t i = 0; i < end; i += LANES) top = fmax(top, advantage[i] + (barred ? barred[i] : 0));
  for (int64_t i = 0; i < end; i += LANES)
    way[i] = barred && barred[i] != 0 ? -2 : policy[i] + fmax(reach * (advantage[i] - top), -3);
  for (int before = actions + 1;;) {
    int count = 0;
    double sum = -1;
    for (int64_t i = 0; i < end; i += LANES)
      if (way[i] > level) sum += way[i], count++;
    if (count >= before) break;
    level = sum / (before = count);
  }
  for (int64_t i = 0; i < end; i += LANES) way[i] = fmax(way[i] - level, 0) - policy[i];
}

/* A sum over the nodes of all layers, each weighted as in the welfare. `at` is the node's first
 * entry in the tables. */
typedef double node_term(const amsa_ascent *self, int64_t at, double density);

static double sum_nodes(const amsa_ascent *self, node_term *term) {
  const amsa_model *model = self->welfare.dp.model;
  amsa_sum sum = {0};
  double weight = 1, total, terms[LANES];
  for (int64_t t = 0; t < model->layers; t++, weight *= model->info->discount)
    for (int64_t first = 0; first < model->space.nodes; first += LANES) {
      const double *density = self->density + t * model->space.nodes + first;
      int64_t at = t * model->table + first * model->actions;
      for (int l = 0; l < LANES; l++)
        terms[l] = density[l] > 0 ? density[l] * term(self, at + l, density[l]) : 0;
      amsa_sum_add(&sum, weight * amsa_node_share(model, first) * amsa_lanes_sum(terms));
    }
  amsa_comm_sum(model->space.comm, 1, &sum, &total);
  return total;
}

static double along(const amsa_ascent *self, int64_t at, const double *table) {
  double sum = 0;
  for (int a = 0; a < self->welfare.dp.model->actions; a++, at += LANES)
    sum += self->direction[at] * table[at];
  return sum;
}

static double slope_here(const amsa_ascent *self, int64_t at, double density) {
  (void)density;
  return along(self, at, self->advantage);
}

static double slope_lost(const amsa_ascent *self, int64_t at, double density) {
  (void)density;
  return along(self, at, self->advantage) - along(self, at, self->next.advantage);
}

static double square_length(const amsa_ascent *self, int64_t at, double density) {
  return metric_weight(self, density) * along(self, at, self->direction);
}

static double unit_length(const amsa_ascent *self, int64_t at, double density) {
  (void)at;
  return metric_weight(self, density);
}

static double best_advantage(const amsa_ascent *self, int64_t at, double density) {
  (void)density;
  double best = 0;
  for (int a = 0; a < self->welfare.dp.model->actions; a++, at += LANES)
    best = fmax(best, self->advantage[at]);
  return best;
}

static void find_direction(amsa_ascent *self) {
  const amsa_model *model = self->welfare.dp.model;
  for (int64_t t = 0; t < model->layers; t++)
    for (int64_t node = 0; node < model->space.nodes; node++) {
      if (amsa_node_is_padding(&model->space, node)) continue;
      int64_t row = amsa_table_at(node, model->actions), at = t * model->table + row;
      double reach =
          self->state.step / metric_weight(self, self->density[t * model->space.nodes + node]);
      project_node(model->actions, model->barred ? model->barred + row : NULL, self->policy + at,
                   self->advantage + at, reach, self->direction + at);
    }
}

/* Completes `next`, whose welfare is known. */
static bool examine(amsa_ascent *self, double *gap) {
  amsa_evaluation tolled;
  if (!amsa_welfare_find_tolls(&self->welfare, &self->next, true) ||
      !amsa_welfare_find_gap(&self->welfare, &self->next, &tolled))
    return false;
  *gap = fabs(tolled.exploitability) + tolled.rounding;
  return isfinite(*gap);
}

static void accept(amsa_ascent *self, double gap) {
  const amsa_model *model = self->welfare.dp.model;
  size_t tables = (size_t)all_entries(model) * sizeof(double);
  memcpy(self->policy, self->next.policy, tables);
  memcpy(self->advantage, self->next.advantage, tables);
  memcpy(self->density, self->next.flow.density, tables / (size_t)model->actions);
  self->state.welfare = self->next.welfare;
  self->state.size = self->next.size;
  self->state.gap = gap;
  self->state.recent[(int64_t)self->state.iterations % AMSA_RECENT_WELFARES] = self->next.welfare;
  if (gap < self->state.mark / 2)
    self->state.mark = gap, self->state.marked_at = self->state.iterations;
}

bool amsa_ascent_begin(amsa_ascent *self) {
  double gap;
  if (!amsa_welfare_find(&self->welfare, &self->next) || !examine(self, &gap)) return false;
  memset(&self->state, 0, sizeof self->state);
  self->state.mark = INFINITY;
  const amsa_game_info *info = self->welfare.dp.model->info;
  self->state.power =
      info->aggregation == AMSA_BY_ACTION && info->aggregates < amsa_game_rows(info);
  accept(self, gap);
  for (int i = 0; i < AMSA_RECENT_WELFARES; i++) self->state.recent[i] = self->state.welfare;
  self->state.step =
      0.1 * sum_nodes(self, unit_length) / (sum_nodes(self, best_advantage) + 1e-100);
  return true;
}

/* Returns the share of the direction that `next` has gone, or 0. */
static double search_line(amsa_ascent *self) {
  const amsa_budget *budget = self->welfare.dp.budget;
  double slope = sum_nodes(self, slope_here), least = INFINITY, share = 1;
  for (int i = 0; i < AMSA_RECENT_WELFARES; i++) least = fmin(least, self->state.recent[i]);
  least -= welfare_rounding * self->state.size;
  for (int cut = 0; cut < MOST_CUTS && !budget->interrupted && budget->passes > 0; cut++) {
    amsa_combine(all_entries(self->welfare.dp.model), 1, self->policy, share, self->direction,
                 self->next.policy);
    bool found = amsa_welfare_find(&self->welfare, &self->next);
    if (found && self->next.welfare >= least + 1e-4 * share * slope) return share;
    double shortfall = self->state.welfare + share * slope - self->next.welfare;
    share *= found ? fmin(fmax(share * slope / (2 * shortfall), 0.1), 0.5) : 0.1;
  }
  return 0;
}

bool amsa_ascent_iterate(amsa_ascent *self) {
  find_direction(self);
  double share = search_line(self), gap;
  if (share == 0 || !examine(self, &gap)) return false;
  double lost = sum_nodes(self, slope_lost), step = self->state.step;
  self->state.iterations++;
  double length = sum_nodes(self, square_length);
  step = lost > 0 ? fmin(share * length / lost, 1e3 * step) : share == 1 ? 4 * step : share * step;
  if (self->state.iterations >= fmax(self->state.marked_at, self->state.switched_at) + PATIENCE) {
    self->state.power = !self->state.power;
    self->state.switched_at = self->state.iterations;
    if (length > 0) step *= sum_nodes(self, square_length) / length;
  }
  self->state.step = fmin(fmax(step, 1e-100), 1e100);
  accept(self, gap);
  return true;
}

int amsa_ascent_open(amsa_ascent *self, amsa_trial *trial, amsa_error *error) {
  amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  self->next = amsa_plan_allocate(model, arena);
  self->direction = AMSA_NEW(arena, double, all_entries(model));
  self->policy = amsa_trial_add_state(trial, amsa_model_tables(model, "theta/policy", NULL));
  self->advantage = amsa_trial_add_state(trial, amsa_model_tables(model, "advantage", NULL));
  self->density = amsa_trial_add_state(trial, amsa_model_vectors(model, "density", NULL));
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("ascent", self->state));
  return amsa_welfare_open(&self->welfare, model, arena, error);
}
