#include "systems/mfg/choice/response.h"

#include "systems/mfg/choice/settle.h"

#include <float.h>
#include <math.h>

enum { MOST_IMPROVEMENTS = 1000, MOST_ROUGH = 20 };

/* Of the Bellman residual, relative to each value: the aim, and what will do if noise bars that. */
static const double fine = 1e-13, coarse = 1e-10;
static const double fine_crowd = 2e-14; /* of the length of its residual */
/* A bound that moves with the aggregates may pass a choice by this share of the axis. */
static const double forgiven = 1e-7;

void amsa_response_open(amsa_response *self, amsa_model *model, amsa_arena *arena) {
  *self = (amsa_response){.model = model,
                          .lottery = amsa_lottery_take(model, 1, arena),
                          .slack = 1,
                          .nodes = model->space.nodes,
                          .horizon = model->info->horizon};
  amsa_choices_open(&self->choices, model, arena);
  amsa_search_open(&self->search, &self->choices, arena);
  if (!self->horizon) amsa_bicgstab_open(&self->solver, &model->space, arena);
  double **vectors[] = {&self->ahead,  &self->reward, &self->residual, &self->change,
                        &self->within, &self->last,   &self->choice};
  for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
    *vectors[i] = AMSA_NEW(arena, double, self->nodes);
}

static bool spend(const amsa_response *self) {
  return !self->model->fault.code && amsa_budget_spend(self->budget, amsa_comm_alone());
}

static void copy(const amsa_response *self, const double *from, double *to) {
  memcpy(to, from, (size_t)self->nodes * sizeof *to);
}

static bool all_allowed(amsa_response *self, const double *paid) {
  for (self->barred = 0; self->barred < self->choices.states; self->barred++)
    if (paid[self->barred] == -INFINITY) return false;
  self->barred = -1;
  return true;
}

/* Sets the lottery and the rewards of these choices, in the crowd that is faced. */
static bool follow(amsa_response *self, const double *choice) {
  const amsa_choices *choices = &self->choices;
  double slack = forgiven * (choices->level[choices->levels - 1] - choices->level[0]);
  for (int64_t s = 0; s < choices->states; s++) {
    self->within[s] = amsa_clamp(choice[s], choices->low[s], choices->high[s]);
    if (fabs(self->within[s] - choice[s]) <= slack) continue;
    self->barred = s;
    return false;
  }
  amsa_choices_split(choices, self->within, self->lottery);
  amsa_choices_pay(choices, choices->states, choices->every_state, self->within, self->reward);
  return all_allowed(self, self->reward);
}

/* out = reward + the lottery's mean of `ahead` */
static void back_up(const amsa_response *self, double *out) {
  for (int64_t s = 0; s < self->choices.states; s++)
    out[s] = self->reward[s] + amsa_lottery_mean(self->lottery, s, self->ahead);
}

/* ---- Stationary ---- */

/* y = x - discount P x */
static bool apply_to_values(void *context, const double *x, double *y) {
  const amsa_response *self = context;
  if (!spend(self)) return false;
  amsa_choices_look_ahead(&self->choices, x, self->ahead);
  for (int64_t s = 0; s < self->choices.states; s++)
    y[s] = x[s] - amsa_lottery_mean(self->lottery, s, self->ahead);
  amsa_space_clear_padding(&self->model->space, 1, y); /* a breakdown may have left NaN there */
  return true;
}

/* Turns `residual` from backed-up values into their change, and returns the largest relative one.
 * What is rounding becomes 0, so that huge values do not drown the others in the next solve. */
static double find_residual(const amsa_response *self, const double *value) {
  int64_t states = self->choices.states;
  double worst = 0, exponents = 0, counted = 0;
  for (int64_t s = 0; s < states; s += 1 + states / 64)
    if (value[s] != 0) exponents += ilogb(value[s]), counted++;
  double ordinary = counted ? ldexp(1, (int)(exponents / counted)) : DBL_MIN;
  for (int64_t s = 0; s < states; s++) {
    double change = self->residual[s] - value[s];
    double relative = fabs(change) / (fabs(value[s]) + fabs(self->residual[s]) + ordinary);
    self->residual[s] = relative > 2 * DBL_EPSILON ? change : 0;
    worst = relative > worst ? relative : worst;
  }
  return worst;
}

/* value += (I - discount P)^-1 residual, until this share of the residual is left. */
static bool correct(amsa_response *self, double share, double *value) {
  double size = amsa_largest(self->nodes, self->residual);
  if (size == 0) return true;
  amsa_combine(self->nodes, 1 / size, self->residual, 0, self->residual, self->residual);
  double length =
      sqrt(amsa_space_dot(&self->model->space, self->nodes, self->residual, self->residual));
  amsa_equation equation = {.matrix = {apply_to_values, self},
                            .b = self->residual,
                            .damping = 1,
                            .within = fmin(share * length, 0.1)};
  memset(self->change, 0, (size_t)self->nodes * sizeof(double));
  if (!amsa_bicgstab_solve(&self->solver, &equation, self->change)) return false;
  amsa_combine(self->nodes, 1, value, size, self->change, value);
  return true;
}

static bool is_settled(amsa_response *self, double worst, double before) {
  self->precision = worst;
  return worst <= fine * self->slack || (worst <= coarse && worst > before / 2);
}

static bool evaluate_stationary(amsa_response *self, double *value) {
  for (double before = INFINITY; spend(self);) {
    amsa_choices_look_ahead(&self->choices, value, self->ahead);
    back_up(self, self->residual);
    double worst = find_residual(self, value);
    if (is_settled(self, worst, before)) return true;
    if (!correct(self, amsa_clamp(fine / worst / 10, 1e-9, 1e-2), value)) return false;
    before = worst;
  }
  return false;
}

/* Policy iteration. The values of poor choices are not concave, so searches are rough while they
 * gain. */
static bool improve(amsa_response *self, double *choice, double *value) {
  double before = INFINITY;
  bool rough = true;
  for (int round = 0; round < MOST_IMPROVEMENTS && spend(self); round++) {
    amsa_choices_look_ahead(&self->choices, value, self->ahead);
    bool exact = amsa_search_best(&self->search, self->ahead, choice, rough,
                                  (amsa_peaks){choice, self->residual});
    if (!all_allowed(self, self->residual)) return false;
    double worst = find_residual(self, value);
    if (is_settled(self, worst, before) && (exact || self->slack > 1)) return true;
    rough &= round < MOST_ROUGH && worst > coarse && (worst < before || worst > 1e-3);
    amsa_choices_split(&self->choices, choice, self->lottery);
    if (!correct(self, amsa_clamp(fmax(worst, fine * self->slack / worst / 10), 1e-4, 1e-2), value))
      return false;
    before = worst;
  }
  return false;
}

/* ---- With a horizon ---- */

void amsa_response_terminal(amsa_response *self, const double *aggregates, double *value) {
  amsa_crowd crowd = {.time = self->horizon, .aggregates = aggregates};
  amsa_model_terminal_rewards(self->model, &crowd, value);
}

static const double *aggregates_at(const amsa_response *self, const double *all, int64_t time) {
  return all + time * self->model->info->aggregates;
}

static bool face(amsa_response *self, const double *aggregates, int64_t time) {
  amsa_choices_face(&self->choices, time, aggregates_at(self, aggregates, time));
  amsa_choices_freeze(&self->choices, time);
  return spend(self);
}

/* Takes the best values one step back. */
static bool step_back(amsa_response *self, const double *guess, double *choice, double *value) {
  amsa_choices_look_ahead(&self->choices, value, self->ahead);
  amsa_search_best(&self->search, self->ahead, guess, false, (amsa_peaks){choice, value});
  return all_allowed(self, value);
}

static bool push_crowd(amsa_response *self, amsa_choice_plan plan) {
  double *density = plan.density;
  copy(self, self->model->initial, density);
  for (int64_t t = 0;; t++) {
    amsa_model_aggregates(self->model, density, NULL,
                          plan.aggregates + t * self->model->info->aggregates);
    if (t == self->horizon) return true;
    if (!spend(self)) return false;
    double *next = t + 1 < self->horizon ? density + self->nodes : self->last;
    amsa_choices_freeze(&self->choices, t);
    amsa_choices_split(&self->choices, plan.choice + t * self->nodes, self->lottery);
    amsa_choices_push(&self->choices, self->lottery, density, NULL, next);
    density = next;
  }
}

/* A time's guess is its old choice, moved as far as that of the next time just was. */
static bool induce_best(amsa_response *self, const double *aggregates, double *choices) {
  double *moved = memset(self->change, 0, (size_t)self->nodes * sizeof *moved);
  amsa_response_terminal(self, aggregates_at(self, aggregates, self->horizon), self->last);
  for (int64_t t = self->horizon - 1; t >= 0; t--) {
    double *choice = choices + t * self->nodes;
    amsa_combine(self->nodes, 1, choice, 1, moved, self->choice);
    if (!face(self, aggregates, t) || !step_back(self, self->choice, self->choice, self->last))
      return false;
    amsa_combine(self->nodes, 1, self->choice, -1, choice, moved);
    copy(self, self->choice, choice);
  }
  return true;
}

static bool induce_values(amsa_response *self, amsa_choice_plan plan, double *best) {
  double *moved = memset(self->change, 0, (size_t)self->nodes * sizeof *moved);
  const double *later = self->last;
  amsa_response_terminal(self, aggregates_at(self, plan.aggregates, self->horizon), self->last);
  if (best) copy(self, later, best);
  for (int64_t t = self->horizon - 1; t >= 0; t--) {
    double *choice = plan.choice + t * self->nodes, *value = plan.value + t * self->nodes;
    if (!face(self, plan.aggregates, t) || !follow(self, choice)) return false;
    amsa_choices_look_ahead(&self->choices, later, self->ahead);
    back_up(self, value);
    later = value;
    if (!best) continue;
    amsa_combine(self->nodes, 1, choice, 1, moved, self->choice);
    if (!step_back(self, self->choice, self->choice, best)) return false;
    amsa_combine(self->nodes, 1, self->choice, -1, choice, moved);
  }
  self->precision = 4 * DBL_EPSILON;
  return true;
}

/* ---- Either ---- */

bool amsa_response_crowd(amsa_response *self, amsa_choice_plan plan) {
  self->barred = -1;
  if (self->horizon) return push_crowd(self, plan);
  amsa_choices_freeze(&self->choices, 0);
  amsa_choices_split(&self->choices, plan.choice, self->lottery);
  if (!self->crowd_goes_on) copy(self, self->model->initial, plan.density);
  if (!amsa_settle_crowd(&self->choices, self->lottery, &self->solver, fine_crowd * self->slack,
                         self->budget, plan.density))
    return false;
  amsa_model_aggregates(self->model, plan.density, NULL, plan.aggregates);
  return true;
}

bool amsa_response_best(amsa_response *self, const double *aggregates, amsa_choice_plan plan) {
  self->barred = -1;
  if (self->horizon) return induce_best(self, aggregates, plan.choice) && !self->model->fault.code;
  return face(self, aggregates, 0) && improve(self, plan.choice, plan.value);
}

bool amsa_response_begin(amsa_response *self, const double *aggregates, amsa_choice_plan plan) {
  const amsa_choices *choices = &self->choices;
  for (int64_t row = 0; row < choices->states; row += choices->levels)
    memcpy(plan.choice + row, choices->level, (size_t)choices->levels * sizeof(double));
  if (!self->horizon) return amsa_response_best(self, aggregates, plan);
  self->barred = -1;
  amsa_response_terminal(self, aggregates_at(self, aggregates, self->horizon), self->last);
  bool found = face(self, aggregates, self->horizon - 1) &&
               step_back(self, plan.choice, plan.choice, self->last);
  for (int64_t t = 1; t < self->horizon; t++)
    copy(self, plan.choice, plan.choice + t * self->nodes);
  return found;
}

bool amsa_response_evaluate(amsa_response *self, amsa_choice_plan plan, double *best) {
  self->barred = -1;
  if (self->horizon) return induce_values(self, plan, best);
  if (!face(self, plan.aggregates, 0) || !follow(self, plan.choice) ||
      !evaluate_stationary(self, plan.value))
    return false;
  if (!best) return true;
  double precision = self->precision;
  copy(self, plan.value, best);
  copy(self, plan.choice, self->choice);
  if (!improve(self, self->choice, best)) return false;
  self->precision += precision;
  return true;
}

bool amsa_response_is_out_of_bounds(amsa_response *self) {
  bool faulted = self->model->fault.code;
  self->model->fault = (amsa_error){0};
  return faulted || self->barred >= 0;
}
