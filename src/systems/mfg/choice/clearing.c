/* One stationary aggregate is bracketed, which cannot fail. Several, or a path of them, take
 * Newton's method, with products from differences or from the tangent. */
#include "systems/mfg/choice/clearing.h"

#include <math.h>

enum { DEPTH = 100, MOST_STEPS = 60, MOST_HALVINGS = 7, LEAST_PATIENCE = 30000 };

enum { LONG_PATH = 100, FIRST_STRIDE = 4 };

static const double nudge_share = 1e-6;
static const double quick_gain = 0.2; /* a step that leaves more of the excess ends an advance */

static bool apply(void *context, const double *x, double *y);

void amsa_clearing_open(amsa_clearing *self, amsa_response *response, amsa_choice_plan plan,
                        amsa_arena *arena) {
  const amsa_model *model = response->model;
  int each = model->info->aggregates;
  *self = (amsa_clearing){.response = response,
                          .plan = plan,
                          .coupled =
                              each && (model->info->reward_sees & AMSA_SEES_AGGREGATES ||
                                       (response->horizon && model->game->calls.terminal_reward &&
                                        !model->game->terms.terminal_value.count)),
                          .count = (response->horizon + 1) * each,
                          .index = AMSA_NEW(arena, int, each)};
  self->space = amsa_space_of_rank(amsa_comm_alone(), 0, self->count + !each, 1);
  double **vectors[] = {&self->scale,  &self->nudge, &self->weight,       &self->z,
                        &self->excess, &self->tried, &self->tried_excess, &self->direction};
  for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
    *vectors[i] = AMSA_NEW(arena, double, self->space.nodes);
  self->gmres = (amsa_gmres){.space = &self->space,
                             .size = self->space.nodes,
                             .depth = self->count < DEPTH ? (int)self->count : DEPTH,
                             .matrix = {apply, self}};
  amsa_gmres_open(&self->gmres, arena);
  if (response->horizon && self->coupled)
    amsa_tangent_open(&self->tangent, response, plan.value, arena);
}

static int each_time(const amsa_clearing *self) { return self->response->model->info->aggregates; }

/* A crowd may lie where the weights are 0, so a little of the uniform one counts too. */
static void find_scales(amsa_clearing *self) {
  const amsa_model *model = self->response->model;
  const double *first = self->plan.density;
  const double *last = first + (model->layers - 1) * model->space.nodes;
  for (int k = 0; k < each_time(self); k++) self->scale[k] = 1e-100;
  for (int64_t s = 0; each_time(self) && s < model->space.states; s++) {
    double mass = (first[s] + last[s]) / 2 + 1e-4 / (double)model->space.states;
    int count = model->game->calls.aggregate(model->game->data, s, 0, 0, self->index, self->weight);
    for (int i = 0; i < count; i++) self->scale[self->index[i]] += mass * fabs(self->weight[i]);
  }
  for (int64_t i = each_time(self); i < self->count; i++)
    self->scale[i] = self->scale[i - each_time(self)];
}

/* Returns its length. */
static double find_excess(const amsa_clearing *self, const double *z, double *excess) {
  for (int64_t i = 0; i < self->count; i++)
    excess[i] = (self->plan.aggregates[i] - z[i]) / self->scale[i];
  return sqrt(amsa_space_dot(&self->space, self->space.nodes, excess, excess));
}

/* For the largest excess. The exploitability is of the order of its square. */
static double aim(const amsa_clearing *self) { return self->response->horizon ? 1e-5 : 1e-9; }

bool amsa_clearing_is_true(amsa_clearing *self, const double *z) {
  if (!self->coupled) return true;
  find_scales(self);
  find_excess(self, z, self->tried_excess);
  return amsa_largest(self->space.nodes, self->tried_excess) <= fmax(aim(self), 1e-8);
}

static bool respond(amsa_clearing *self, const double *z) {
  return amsa_response_best(self->response, z, self->plan) &&
         amsa_response_crowd(self->response, self->plan);
}

/* Tries z + length scale direction. Returns the excess's length; infinity if some state has no
 * choice there; or NaN after another failure. */
static double try_step(amsa_clearing *self, double length, const double *direction) {
  for (int64_t i = 0; i < self->count; i++)
    self->tried[i] = self->z[i] + length * self->scale[i] * direction[i];
  if (respond(self, self->tried)) return find_excess(self, self->tried, self->tried_excess);
  return amsa_response_is_out_of_bounds(self->response) ? INFINITY : NAN;
}

static void accept(amsa_clearing *self) {
  memcpy(self->z, self->tried, (size_t)self->count * sizeof(double));
  memcpy(self->excess, self->tried_excess, (size_t)self->count * sizeof(double));
}

static double worst_excess(const amsa_clearing *self) {
  return amsa_largest(self->space.nodes, self->excess);
}

/* Of an advance. It gains three digits at least, so that a small shock is followed as well. */
static double goal_from_here(const amsa_clearing *self) {
  return amsa_clamp(1e-3 * worst_excess(self), 5e-10, aim(self) / 2);
}

/* ---- One unknown: points are steps from z, in units of its scale ---- */

typedef struct {
  double at, excess;
} point;

/* The next point between a and b, by Chandrupatla (1997): inverse quadratic interpolation where the
 * three points allow it. `a` is the newest, and `c` the one that it replaced. */
static double next_in_bracket(point a, point b, point c) {
  double share = 0.5;
  double xi = (a.at - b.at) / (c.at - b.at), phi = (a.excess - b.excess) / (c.excess - b.excess);
  if (isnan(c.at))
    share = amsa_clamp(a.excess / (a.excess - b.excess), 1e-3, 1 - 1e-3);
  else if (phi * phi < xi && (1 - phi) * (1 - phi) < 1 - xi)
    share = a.excess / (b.excess - a.excess) * c.excess / (b.excess - c.excess) +
            (c.at - a.at) / (b.at - a.at) * a.excess / (c.excess - a.excess) * b.excess /
                (c.excess - b.excess);
  return a.at + share * (b.at - a.at);
}

/* As try_step, no more exactly than the sign and the leading digits of the excess need. The last
 * that was found is the guide to how small it will be. */
static double try_roughly(amsa_clearing *self, double at, double excess) {
  const double one = 1, least = aim(self);
  double length = 0, expected = fmin(excess * excess, 0.01);
  do {
    self->response->slack = fmax(expected / least / 10, 1);
    length = try_step(self, at, &one);
    if (length >= expected / 10) break;
    expected = length;
  } while (self->response->slack > 1 && length < INFINITY);
  self->response->slack = 1;
  return length;
}

/* F is bounded, so steps in the direction of the excess come to a change of its sign. Near a jump
 * the crowd may settle ever more slowly, so a point that takes more than `patience` passes ends the
 * search. */
static bool bracket(amsa_clearing *self, int64_t patience) {
  const double one = 1;
  amsa_budget *budget = self->response->budget;
  point a = {0, self->excess[0]}, b = {NAN, NAN}, c = b, best = a;
  double at = amsa_clamp(a.excess, -1, 1), last = 0;
  for (int step = 0; step < MOST_STEPS && fabs(best.excess) > aim(self) / 2; step++) {
    int64_t withheld = budget->passes > patience ? budget->passes - patience : 0;
    budget->passes -= withheld;
    double length = try_roughly(self, last = at, best.excess);
    budget->passes += withheld;
    if (isnan(length)) break;
    if (length == INFINITY) {
      at = (at + a.at) / 2;
      continue;
    }
    point found = {at, self->tried_excess[0]}, before = a;
    bool crossed = (found.excess > 0) != (a.excess > 0);
    if (!isnan(b.at)) c = crossed ? b : a;
    if (crossed) b = a;
    a = found;
    if (fabs(a.excess) < fabs(best.excess)) best = a;
    if (fabs(a.at - b.at) <= 1e-12) break;
    double onward = a.excess / (before.excess - a.excess); /* the secant, in last steps */
    at = isnan(b.at) ? a.at + (a.at - before.at) * (onward > 0 ? fmin(onward, 4) : 2)
                     : next_in_bracket(a, b, c);
  }
  bool exact = last == best.at && fabs(best.excess) <= aim(self) / 2;
  self->response->crowd_goes_on &= exact;
  if (!exact && !(try_step(self, best.at, &one) < INFINITY)) return false;
  accept(self);
  return true;
}

/* ---- Newton's method ---- */

/* y = (F' - I) x, in units of the scales. */
static bool apply(void *context, const double *x, double *y) {
  amsa_clearing *self = context;
  if (!self->response->horizon) {
    if (!(try_step(self, nudge_share, x) < INFINITY)) return false;
    amsa_combine(self->space.nodes, 1 / nudge_share, self->tried_excess, -1 / nudge_share,
                 self->excess, y);
    return true;
  }
  for (int64_t i = 0; i < self->count; i++) self->tried[i] = self->scale[i] * x[i];
  if (!amsa_tangent_apply(&self->tangent, self->tried, y)) return false;
  for (int64_t i = 0; i < self->count; i++) y[i] = y[i] / self->scale[i] - x[i];
  return true;
}

/* Halves a step until the excess is shorter than `goal`. Returns its length there, or else as
 * try_step does. */
static double backtrack(amsa_clearing *self, const double *direction, double length, double goal,
                        int halvings) {
  double found = INFINITY;
  for (; halvings >= 0 && found >= goal; halvings--, length /= 2)
    found = try_step(self, length, direction);
  return found >= goal ? INFINITY : found;
}

static bool newton(amsa_clearing *self, double norm, int64_t *setbacks) {
  for (int k = 0; k < each_time(self); k++) self->nudge[k] = nudge_share * self->scale[k];
  if (self->response->horizon &&
      !amsa_tangent_take(&self->tangent, self->z, self->nudge, self->plan))
    return false;
  double goal = goal_from_here(self);
  for (int step = 0; worst_excess(self) > goal; step++) {
    double needed = goal / 2 / worst_excess(self);
    memcpy(self->gmres.basis, self->excess, (size_t)self->space.nodes * sizeof(double));
    amsa_gmres_cycle(&self->gmres, norm, amsa_clamp(needed, step ? 3e-3 : 0.01, 0.1),
                     self->direction);
    double found = backtrack(self, self->direction, 1, norm, step ? 0 : MOST_HALVINGS);
    if (found == INFINITY && !step)
      found = backtrack(self, self->excess, 1 / (double)++*setbacks, INFINITY, MOST_HALVINGS);
    if (isnan(found)) return false;
    if (found == INFINITY) return respond(self, self->z);
    accept(self);
    if (found > quick_gain * norm) break;
    norm = found;
  }
  return true;
}

bool amsa_clearing_advance(amsa_clearing *self, bool first, int64_t *setbacks) {
  if (!self->coupled) return amsa_response_best(self->response, self->z, self->plan);
  int64_t spent = self->response->budget->passes;
  if (!respond(self, self->z)) return false;
  spent -= self->response->budget->passes;
  find_scales(self);
  double norm = find_excess(self, self->z, self->excess);
  if (worst_excess(self) <= goal_from_here(self)) return true;
  self->response->crowd_goes_on = first;
  self->tangent.stride = first && self->response->horizon >= LONG_PATH ? FIRST_STRIDE : 1;
  bool moved =
      self->count == 1 ? bracket(self, LEAST_PATIENCE + 10 * spent) : newton(self, norm, setbacks);
  self->response->crowd_goes_on = false;
  return moved;
}
