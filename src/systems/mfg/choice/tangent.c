/* A choice y between two levels has r_y + slope = 0, so dy = -(r_yz dz + d slope) / r_yy. One at a
 * level stays there, and one at a bound moves with that. Values follow by the envelope theorem. */
#include "systems/mfg/choice/tangent.h"

#include <math.h>

void amsa_tangent_open(amsa_tangent *self, amsa_response *response, double *room,
                       amsa_arena *arena) {
  int64_t nodes = response->nodes, horizon = response->horizon;
  int aggregates = response->model->info->aggregates;
  *self = (amsa_tangent){.response = response,
                         .lottery = amsa_lottery_take(response->model, horizon, arena),
                         .on_value = AMSA_NEW(arena, double, (horizon + 1) * aggregates * nodes),
                         .on_mass = AMSA_NEW(arena, double, horizon *aggregates *nodes),
                         .on_rise = AMSA_NEW(arena, double, horizon *nodes),
                         .moved = room,
                         .aggregates = AMSA_NEW(arena, double, aggregates)};
  double **vectors[] = {&self->point[0],   &self->point[1], &self->paid[0],
                        &self->paid[1],    &self->paid[2],  &self->shifted[0],
                        &self->shifted[1], &self->low,      &self->high};
  for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
    *vectors[i] = AMSA_NEW(arena, double, nodes);
}

static int64_t layer_of(const amsa_tangent *self, int64_t time) {
  return time < self->response->horizon ? time / self->stride : time;
}

static double *on_rise_at(const amsa_tangent *self, int64_t time) {
  return self->on_rise + layer_of(self, time) * self->response->nodes;
}

static amsa_lottery lottery_at(const amsa_tangent *self, int64_t time) {
  int64_t first = layer_of(self, time) * self->response->nodes;
  return (amsa_lottery){self->lottery.below + first, self->lottery.share + first};
}

static double *effect_at(const amsa_tangent *self, double *effects, int64_t time, int aggregate) {
  const amsa_response *response = self->response;
  return effects +
         (layer_of(self, time) * response->model->info->aggregates + aggregate) * response->nodes;
}

static const double *nudged(amsa_tangent *self, const double *aggregates, int k, double nudge) {
  memcpy(self->aggregates, aggregates,
         (size_t)self->response->model->info->aggregates * sizeof *aggregates);
  self->aggregates[k] += nudge;
  return self->aggregates;
}

static void pay(const amsa_tangent *self, const double *choice, double *reward) {
  const amsa_choices *choices = &self->response->choices;
  amsa_choices_pay(choices, choices->states, choices->every_state, choice, reward);
}

AMSA_INLINE double or_zero(double x) { return fabs(x) < INFINITY ? x : 0; }

/* The stencil of a free choice keeps well within the bounds; that of any other is one point. */
AMSA_VECTORISED(static, lay_stencils,
                (int64_t count, const double *restrict choice, const double *restrict share,
                 const double *restrict low, const double *restrict high, double *restrict below,
                 double *restrict above),
                (count, choice, share, low, high, below, above)) {
  for (int64_t s = 0; s < count; s++) {
    double y = choice[s], room = y - low[s] < high[s] - y ? y - low[s] : high[s] - y;
    double reach = amsa_clamp(AMSA_STENCIL * (high[s] - low[s]), 0, room / 2);
    reach = share[s] > 0 ? reach : 0;
    below[s] = y - reach;
    above[s] = y + reach;
  }
}

static void take_own_effects(amsa_tangent *self, int64_t time, amsa_choice_plan plan) {
  const amsa_choices *choices = &self->response->choices;
  int64_t first = time * self->response->nodes;
  amsa_lottery lottery = lottery_at(self, time);
  double *on_rise = on_rise_at(self, time);
  amsa_choices_split(choices, plan.choice + first, lottery);
  memcpy(self->low, choices->low, (size_t)choices->states * sizeof(double));
  memcpy(self->high, choices->high, (size_t)choices->states * sizeof(double));
  lay_stencils(choices->states, plan.choice + first, lottery.share, self->low, self->high,
               self->point[0], self->point[1]);
  pay(self, self->point[0], self->paid[0]);
  pay(self, self->point[1], self->paid[1]);
  pay(self, plan.choice + first, self->paid[2]);
  for (int64_t row = 0; row < choices->states; row += choices->levels)
    for (int64_t s = row; s < row + choices->levels; s++) {
      double second = (self->paid[1][s] - self->paid[2][s]) - (self->paid[2][s] - self->paid[0][s]);
      double reach = (self->point[1][s] - self->point[0][s]) / 2;
      reach *= choices->steepness[lottery.below[s] - row];
      bool bends = second < -1e-14 * fabs(self->paid[2][s]);
      on_rise[s] = bends ? -plan.density[first + s] * reach * reach / second : 0;
    }
}

/* The choices face the nudged aggregates. */
static void take_direct_effects(amsa_tangent *self, int64_t time, int k, double nudge,
                                amsa_choice_plan plan) {
  const amsa_response *response = self->response;
  const amsa_choices *choices = &response->choices;
  int64_t first = time * response->nodes;
  const double *choice = plan.choice + first, *level = choices->level;
  const int32_t *below = lottery_at(self, time).below;
  const double *on_rise = on_rise_at(self, time);
  double *on_value = effect_at(self, self->on_value, time, k);
  double *on_mass = effect_at(self, self->on_mass, time, k);
  double *point[2] = {on_value, on_mass}, per_nudge = 1 / nudge;
  for (int side = 0; side < 2; side++) {
    for (int64_t s = 0; s < choices->states; s++) {
      double y = choice[s] == self->low[s] ? -INFINITY : self->point[side][s];
      y = choice[s] == self->high[s] ? INFINITY : y;
      point[side][s] = amsa_clamp(y, choices->low[s], choices->high[s]);
    }
    pay(self, point[side], self->shifted[side]);
  }
  for (int64_t row = 0; row < choices->states; row += choices->levels)
    for (int64_t s = row; s < row + choices->levels; s++) {
      int64_t j = below[s] - row;
      double width = self->point[1][s] - self->point[0][s], carried = point[0][s] - choice[s];
      double lower = self->shifted[0][s] - self->paid[0][s];
      double upper = self->shifted[1][s] - self->paid[1][s];
      double value = (lower + upper) / 2, mass = 0;
      if (width == 0) {
        carried *= choices->steepness[j];
        value += carried * (response->ahead[below[s] + 1] - response->ahead[below[s]]);
        mass = carried * plan.density[first + s];
      } else if (point[0][s] == self->point[0][s] && point[1][s] == self->point[1][s]) {
        mass = on_rise[s] * (upper - lower) * (level[j + 1] - level[j]) / width;
      }
      on_value[s] = or_zero(value * per_nudge);
      on_mass[s] = or_zero(mass * per_nudge);
    }
}

bool amsa_tangent_take(amsa_tangent *self, const double *aggregates, const double *nudge,
                       amsa_choice_plan plan) {
  amsa_response *response = self->response;
  amsa_choices *choices = &response->choices;
  int count = response->model->info->aggregates;
  double *value = response->last;
  const double *now = aggregates + response->horizon * count;
  amsa_response_terminal(response, now, value);
  for (int k = 0; k < count; k++) {
    double *effect = effect_at(self, self->on_value, response->horizon, k);
    amsa_response_terminal(response, nudged(self, now, k, nudge[k]), effect);
    for (int64_t s = 0; s < choices->states; s++) effect[s] = (effect[s] - value[s]) / nudge[k];
  }
  for (int64_t t = response->horizon - 1; t >= 0; t--) {
    if (!amsa_budget_spend(response->budget, amsa_comm_alone())) return false;
    amsa_choices_freeze(choices, t);
    amsa_choices_look_ahead(choices, value, response->ahead);
    if (t + 1 == response->horizon || (t + 1) % self->stride == 0) {
      int64_t middle = t - t % self->stride / 2;
      now = aggregates + middle * count;
      amsa_choices_face(choices, middle, now);
      take_own_effects(self, middle, plan);
      for (int k = 0; k < count; k++) {
        amsa_choices_face(choices, middle, nudged(self, now, k, nudge[k]));
        take_direct_effects(self, middle, k, nudge[k], plan);
      }
    }
    amsa_lottery lottery = lottery_at(self, t);
    for (int64_t s = 0; s < choices->states; s++)
      value[s] = self->paid[2][s] + amsa_lottery_mean(lottery, s, response->ahead);
  }
  return true;
}

static void add_effects(const amsa_tangent *self, double *effects, int64_t time,
                        const double *change, int first, double *sum) {
  int count = self->response->model->info->aggregates;
  for (int k = first; k < count; k++)
    amsa_combine(self->response->nodes, 1, sum, change[time * count + k],
                 effect_at(self, effects, time, k), sum);
}

/* With the first aggregate's direct effects, which saves two passes over the memory. */
static void step_back(const amsa_tangent *self, int64_t time, double change, double *value) {
  const amsa_response *response = self->response;
  amsa_lottery lottery = lottery_at(self, time);
  const double *on_rise = on_rise_at(self, time);
  const double *on_value = effect_at(self, self->on_value, time, 0);
  const double *on_mass = effect_at(self, self->on_mass, time, 0);
  double *moved = self->moved + time * response->nodes;
  for (int64_t s = 0; s < response->choices.states; s++) {
    const double *pair = response->ahead + lottery.below[s];
    double rise = pair[1] - pair[0];
    value[s] = pair[0] + lottery.share[s] * rise + change * on_value[s];
    moved[s] = on_rise[s] * rise + change * on_mass[s];
  }
}

bool amsa_tangent_apply(amsa_tangent *self, const double *change, double *effect) {
  const amsa_response *response = self->response;
  const amsa_choices *choices = &response->choices;
  int count = response->model->info->aggregates;
  size_t bytes = (size_t)response->nodes * sizeof(double);
  double *value = memset(response->last, 0, bytes);
  add_effects(self, self->on_value, response->horizon, change, 0, value);
  for (int64_t t = response->horizon - 1; t >= 0; t--) {
    if (!amsa_budget_spend(response->budget, amsa_comm_alone())) return false;
    amsa_choices_freeze(choices, t);
    amsa_choices_look_ahead(choices, value, response->ahead);
    step_back(self, t, change[t * count], value);
    add_effects(self, self->on_value, t, change, 1, value);
    add_effects(self, self->on_mass, t, change, 1, self->moved + t * response->nodes);
  }
  double *density = memset(response->last, 0, bytes);
  memset(effect, 0, (size_t)count * sizeof *effect);
  for (int64_t t = 0; t < response->horizon; t++) {
    amsa_choices_freeze(choices, t);
    amsa_choices_push(choices, lottery_at(self, t), density, self->moved + t * response->nodes,
                      density);
    amsa_model_aggregates(response->model, density, NULL, effect + (t + 1) * count);
  }
  return true;
}
