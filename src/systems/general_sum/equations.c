#include "systems/general_sum/equations.h"

#include "linalg/dense.h"
#include "linalg/lu.h"

#include <math.h>

enum { MOST_DIRECT = 256, MOST_PRODUCTS = 300 };

static const double usual_share = 1e-4; /* of a residual, that GMRES may leave */

static int depth_for(const amsa_game_info *info) {
  return (int)fmin(fmax(3e7 / ((double)info->states * info->players), 30), 150);
}

static double sum_over_ranks(const amsa_markov_equations *self, amsa_sum *sum) {
  double total = 0;
  amsa_comm_sum(self->space->comm, 1, sum, &total);
  return total;
}

/* ---- The residual ---- */

void amsa_markov_share_values(amsa_markov_equations *self, const double *point) {
  const amsa_profiles *profiles = self->profiles;
  for (int64_t s = 0; s < self->space->local_states; s++)
    for (int64_t i = 0; i < profiles->players; i++)
      self->values[i * self->space->nodes + s] =
          point[s * profiles->unknowns + profiles->actions + i];
  amsa_state_lists_share(&self->lists, self->values);
  self->work += self->pass;
}

void amsa_markov_payoffs(amsa_markov_equations *self, int64_t state) {
  int64_t size = self->profiles->count * self->profiles->players;
  amsa_state_lists_expect(&self->lists, state, self->discount, self->payoff);
  for (int64_t i = 0; i < size; i++) self->payoff[i] += self->reward[state * size + i];
}

static bool is_anchored(const amsa_markov_equations *self, int64_t state) {
  return self->anchor && !isnan(self->anchor[state * self->profiles->players]);
}

static amsa_stage_game stage_at(amsa_markov_equations *self, int64_t state, double u) {
  int64_t players = self->profiles->players, size = self->profiles->count * players;
  amsa_stage_game game = {self->payoff, .prior = self->prior + state * self->profiles->actions};
  amsa_markov_payoffs(self, state);
  if (u == 0 || (self->anchor && !is_anchored(self, state))) {
    game.ridge = AMSA_RIDGE + (self->damping ? self->damping[state] : 0);
    return game;
  }
  for (int64_t at = 0; at < size; at += players)
    for (int64_t i = at; i < at + players; i++) {
      self->slope[i] = self->anchor ? self->anchor[state * players + i - at] - self->payoff[i]
                                    : -self->reward[state * size + i];
      self->payoff[i] += u * self->slope[i];
    }
  game.slope = self->slope;
  game.u = u;
  return game;
}

static double u_of(const amsa_markov_equations *self, const double *point) {
  return point[self->space->local_states * self->profiles->unknowns];
}

static void evaluate(amsa_markov_equations *self, const double *point) {
  int64_t n = self->profiles->unknowns;
  amsa_sum squares = {0};
  amsa_markov_share_values(self, point);
  for (int64_t s = 0; s < self->space->local_states; s++) {
    amsa_stage_game game = stage_at(self, s, u_of(self, point));
    amsa_stage_terms terms = {self->policy + s * self->profiles->actions, self->residual + s * n,
                              self->by_u + s * n, self->factors + s * n * n, n};
    amsa_stage_game_evaluate(self->profiles, &game, point + s * n, &terms);
    amsa_sum_add(&squares, amsa_dot(n, terms.residual, terms.residual));
  }
  self->residual_length = sqrt(sum_over_ranks(self, &squares));
}

/* ---- The matrix ---- */

AMSA_VECTORISED(static, find_reach, (amsa_markov_equations * self, int64_t state, double share),
                (self, state, share)) {
  const amsa_profiles *profiles = self->profiles;
  const amsa_state_lists *lists = &self->lists;
  int64_t players = profiles->players, listed = lists->first[state + 1] - lists->first[state];
  const int64_t *start = lists->start + state * profiles->count;
  double *reach = self->reach + lists->first[state] * profiles->actions, others[AMSA_MAX_PLAYERS];
  memset(reach, 0, (size_t)(listed * profiles->actions) * sizeof *reach);
  for (int64_t j = 0; j < profiles->count; j++) {
    const int32_t *part = profiles->part + j * players, *place = lists->place + start[j];
    const double *restrict probability = lists->probability + start[j];
    int64_t length = start[j + 1] - start[j];
    amsa_profile_chances(players, part, self->policy + state * profiles->actions, others);
    for (int64_t i = 0; i < players; i++) {
      double weight = share * self->discount[i] * others[i], *restrict row =
                                                                 reach + part[i] * listed;
      if (weight == 0) continue;
      if (length == listed)
        for (int64_t k = 0; k < listed; k++) row[k] += weight * probability[k];
      else
        for (int64_t k = 0; k < length; k++) row[place[k]] += weight * probability[k];
    }
  }
}

/* A state's row of `reduced`: a player's, or after them the tangent's. */
static double *reduced_row(const amsa_markov_equations *self, int64_t state, int64_t row) {
  const int64_t players = self->profiles->players, *first = self->lists.first + state;
  return self->reduced + (first[0] * (players + 1) + row * (first[1] - first[0])) * players;
}

/* Turns a combination of a state's unknowns into one of the next values. */
AMSA_VECTORISED(static, reduce,
                (amsa_markov_equations * self, int64_t state, double *weights, double *row),
                (self, state, weights, row)) {
  const amsa_profiles *profiles = self->profiles;
  int64_t n = profiles->unknowns, listed = self->lists.first[state + 1] - self->lists.first[state];
  const double *reach = self->reach + self->lists.first[state] * profiles->actions;
  amsa_lu_solve_left(n, self->factors + state * n * n, self->pivot + state * n, weights);
  memset(row, 0, (size_t)(profiles->players * listed) * sizeof *row);
  for (int64_t a = 0; a < profiles->actions; a++, reach += listed) {
    double *restrict own = row + profiles->owner[a] * listed, weight = weights[a];
    for (int64_t k = 0; weight != 0 && k < listed; k++) own[k] += weight * reach[k];
  }
}

/* Returns the sign of the state's determinant, and leaves by_u divided by its matrix. */
static int eliminate_state(amsa_markov_equations *self, int64_t state, double u) {
  const amsa_profiles *profiles = self->profiles;
  int64_t n = profiles->unknowns;
  double weights[n], *factors = self->factors + state * n * n;
  int sign = amsa_lu_factor(n, factors, self->pivot + state * n);
  find_reach(self, state, is_anchored(self, state) ? 1 - u : 1);
  for (int64_t i = 0; i < profiles->players; i++) {
    for (int64_t a = 0; a < n; a++) weights[a] = a == profiles->actions + i;
    reduce(self, state, weights, reduced_row(self, state, i));
  }
  if (!self->tangent) return sign;
  for (int64_t a = 0; a < n; a++) weights[a] = -self->tangent[state * n + a];
  reduce(self, state, weights, reduced_row(self, state, profiles->players));
  amsa_lu_solve(n, factors, self->pivot + state * n, self->by_u + state * n);
  return sign;
}

/* Every rank gathers all states' rows, and then packs them into a square. Returns its sign. */
static int factor_whole(amsa_markov_equations *self) {
  const amsa_space *space = self->space;
  const amsa_state_lists *lists = &self->lists;
  int64_t players = self->profiles->players, size = space->states * players + 1;
  int64_t each = (players + 1) * size, rows = players + (self->tangent != NULL);
  double *own = self->whole + space->first_state * each, *border = self->whole_right;
  memset(own, 0, (size_t)(space->local_states * each) * sizeof *own);
  for (int64_t s = 0; s < space->local_states; s++) {
    int64_t listed = lists->first[s + 1] - lists->first[s];
    const double *reduced = reduced_row(self, s, 0);
    for (int64_t k = 0; k < listed; k++) {
      int64_t next = amsa_model_slot_node(lists->model, lists->slot[lists->first[s] + k]);
      for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < players; i++)
          own[s * each + row * size + next * players + i] =
              reduced[(row * players + i) * listed + k];
    }
    for (int64_t i = 0; self->tangent && i < players; i++)
      own[s * each + i * size + size - 1] =
          self->by_u[(s + 1) * self->profiles->unknowns - players + i];
  }
  amsa_space_gather(space, (size_t)(AMSA_LANES * each) * sizeof *own, own, self->whole);
  memset(border, 0, (size_t)size * sizeof *border);
  for (int64_t s = 0; s < space->states; s++) {
    for (int64_t k = 0; k < size; k++) border[k] += self->whole[s * each + players * size + k];
    memmove(self->whole + s * players * size, self->whole + s * each,
            (size_t)(players * size) * sizeof *own);
  }
  border[size - 1] = self->corner;
  memcpy(self->whole + (size - 1) * size, border, (size_t)size * sizeof *border);
  for (int64_t k = 0; k + 1 < size; k++) self->whole[k * size + k] += 1;
  self->work += (double)(size * size * size) / 12;
  return amsa_lu_factor(size, self->whole, self->whole_pivot);
}

/* After `evaluate`. Returns the orientation, which GMRES does not tell. */
static int factor(amsa_markov_equations *self, const double *point, const double *tangent) {
  int64_t n = self->profiles->unknowns;
  amsa_sum negative = {0}, along = {0};
  self->tangent = tangent;
  for (int64_t s = 0; s < self->space->local_states; s++) {
    if (eliminate_state(self, s, u_of(self, point)) < 0) amsa_sum_add(&negative, 1);
    if (tangent) amsa_sum_add(&along, amsa_dot(n, tangent + s * n, self->by_u + s * n));
  }
  self->corner = tangent ? u_of(self, tangent) - sum_over_ranks(self, &along) : 1;
  self->jacobians++;
  self->work += 2 * self->pass + (double)(self->space->states * n * n * (n + 20));
  if (!self->whole) return 0;
  return factor_whole(self) * (fmod(sum_over_ranks(self, &negative), 2) == 0 ? 1 : -1);
}

/* ---- Solving with it ---- */

/* Of a vector of the reduced system. */
static double change_of_u(const amsa_markov_equations *self, const double *x) {
  if (!self->tangent) return 0;
  double u = self->space->comm->rank ? -INFINITY : x[self->profiles->players * self->space->nodes];
  amsa_comm_max(self->space->comm, 1, &u);
  return u;
}

static void set_last(const amsa_markov_equations *self, double last, double *x) {
  x[self->profiles->players * self->space->nodes] = self->space->comm->rank ? 0 : last;
}

static bool apply(void *context, const double *x, double *y) {
  amsa_markov_equations *self = context;
  int64_t players = self->profiles->players, n = self->profiles->unknowns;
  double u = change_of_u(self, x), tile = 0;
  amsa_sum border = {0};
  amsa_state_lists_share(&self->lists, x);
  memcpy(y, x, (size_t)self->gmres.size * sizeof *y);
  for (int64_t s = 0; s < self->space->local_states; s++) {
    int64_t width = players * amsa_state_lists_look_ahead(&self->lists, s);
    const double *row = reduced_row(self, s, 0), *by_u = self->by_u + (s + 1) * n - players;
    for (int64_t i = 0; i < players; i++, row += width)
      y[i * self->space->nodes + s] += amsa_long_dot(width, row, self->lists.ahead) + by_u[i] * u;
    if (!self->tangent) continue;
    tile += amsa_long_dot(width, row, self->lists.ahead);
    if ((s + 1) % AMSA_LANES == 0) amsa_sum_add(&border, tile), tile = 0;
  }
  amsa_sum_add(&border, tile);
  if (self->tangent) set_last(self, sum_over_ranks(self, &border) + self->corner * u, y);
  self->work +=
      (double)players * (self->lists.listed * (double)players + 40 * (double)self->space->states);
  return true;
}

/* This and the next solve for `values`, given `right`. */
static void solve_by_gmres(amsa_markov_equations *self, double within) {
  amsa_gmres *gmres = &self->gmres;
  int64_t size = gmres->size;
  double *step = self->values + size;
  memset(self->values, 0, (size_t)size * sizeof(double));
  amsa_combine(size, -1, self->right, 0, self->right, gmres->basis);
  for (int products = gmres->depth;; products += gmres->depth) {
    double norm = sqrt(amsa_space_dot(self->space, size, gmres->basis, gmres->basis));
    if (!(norm > within && norm < INFINITY)) return;
    double left = amsa_gmres_cycle(gmres, norm, within / norm, step);
    amsa_combine(size, 1, self->values, 1, step, self->values);
    if (!(left * norm > within && left < 0.1) || products >= MOST_PRODUCTS) return;
    apply(self, self->values, gmres->basis);
    amsa_combine(size, 1, gmres->basis, -1, self->right, gmres->basis);
  }
}

static void solve_whole(amsa_markov_equations *self, double last) {
  const amsa_space *space = self->space;
  int64_t players = self->profiles->players, size = space->states * players + 1;
  double *own = self->whole_right + space->first_state * players;
  for (int64_t k = 0; k < space->local_states * players; k++)
    own[k] = self->right[k % players * space->nodes + k / players];
  amsa_space_gather(space, (size_t)(AMSA_LANES * players) * sizeof *own, own, self->whole_right);
  self->whole_right[size - 1] = last;
  amsa_lu_solve(size, self->whole, self->whole_pivot, self->whole_right);
  for (int64_t k = 0; k < space->local_states * players; k++)
    self->values[k % players * space->nodes + k / players] = own[k];
  set_last(self, self->whole_right[size - 1], self->values);
}

/* Replaces a right side by the solution. Its last entry is for the row of the tangent. */
static void solve(amsa_markov_equations *self, double *x, double within) {
  const amsa_profiles *profiles = self->profiles;
  int64_t n = profiles->unknowns, states = self->space->local_states;
  amsa_sum along = {0};
  double moved[n];
  for (int64_t s = 0; s < states; s++) {
    amsa_lu_solve(n, self->factors + s * n * n, self->pivot + s * n, x + s * n);
    for (int64_t i = 0; i < profiles->players; i++)
      self->right[i * self->space->nodes + s] = x[s * n + profiles->actions + i];
    if (self->tangent) amsa_sum_add(&along, amsa_dot(n, self->tangent + s * n, x + s * n));
  }
  double last = self->tangent ? x[states * n] - sum_over_ranks(self, &along) : 0;
  set_last(self, last, self->right);
  if (self->whole)
    solve_whole(self, last);
  else
    solve_by_gmres(self, within);
  double u = x[states * n] = change_of_u(self, self->values);
  amsa_state_lists_share(&self->lists, self->values);
  for (int64_t s = 0; s < states; s++) {
    int64_t listed = amsa_state_lists_look_ahead(&self->lists, s);
    const double *reach = self->reach + self->lists.first[s] * profiles->actions;
    for (int64_t a = 0; a < n; a++)
      moved[a] = a < profiles->actions
                     ? amsa_long_dot(listed, reach + a * listed,
                                     self->lists.ahead + profiles->owner[a] * listed)
                     : 0;
    amsa_lu_solve(n, self->factors + s * n * n, self->pivot + s * n, moved);
    for (int64_t a = 0; a < n; a++) x[s * n + a] -= moved[a] + u * self->by_u[s * n + a];
  }
}

static int newton_step(amsa_markov_equations *self, const double *point, const double *tangent,
                       double share, double *change) {
  int64_t size = self->space->local_states * self->profiles->unknowns;
  int orientation = factor(self, point, tangent);
  memcpy(change, self->residual, (size_t)size * sizeof *change);
  change[size] = 0;
  solve(self, change, share * self->residual_length);
  return orientation;
}

void amsa_markov_newton_step(amsa_markov_equations *self, const double *point, double share) {
  newton_step(self, point, NULL, share, self->tracer.change);
}

double amsa_markov_residual(amsa_markov_equations *self, const double *point) {
  int64_t size = self->space->local_states * self->profiles->unknowns;
  evaluate(self, point);
  double largest[2] = {amsa_largest(size, self->residual), amsa_largest(size, point)};
  amsa_comm_max(self->space->comm, 2, largest);
  /* Values round in proportion to their size, which a wild step may have made anything. */
  double rounding = 1e-14 * fmin(largest[1], self->largest_value);
  return largest[0] < fmax(point[size] > 0 ? 1e-7 : 2e-13, rounding) ? 0 : largest[0];
}

bool amsa_markov_settle(amsa_markov_equations *self, double *point) {
  int64_t size = self->space->local_states * self->profiles->unknowns;
  for (amsa_newton_watch watch = {0};;) {
    double residual = amsa_markov_residual(self, point);
    if (residual == 0) return true;
    if (!amsa_newton_goes_on(&watch, residual)) return false;
    amsa_markov_newton_step(self, point, usual_share);
    for (int64_t i = 0; i < size; i++) point[i] -= self->tracer.change[i];
  }
}

/* ---- For the tracer ---- */

static int correct(void *context, const double *point, const double *tangent, double *change) {
  evaluate(context, point);
  return newton_step(context, point, tangent, usual_share, change);
}

static void direct(void *context, double *direction) {
  amsa_markov_equations *self = context;
  int64_t size = self->space->local_states * self->profiles->unknowns;
  for (int64_t i = 0; i <= size; i++) direction[i] = i == size;
  solve(self, direction, 1e-6);
}

static bool finish(void *context, double *guess) { return amsa_markov_settle(context, guess); }

/* ---- Memory ---- */

double amsa_markov_equations_numbers(const amsa_game_info *info) {
  double players = info->players, n = players,
         entries = amsa_game_width(info) * info->mean_successors;
  for (int i = 0; i < info->players; i++) n += info->player_actions[i];
  double listed = fmin(info->grid[0] ? 4 * info->mean_successors : entries, (double)info->states);
  return 2 * entries + (players + 1) * amsa_game_width(info) + listed * (n + players * players) +
         n * (n + 6) + players * (depth_for(info) + 5);
}

static void open_reduced_system(amsa_markov_equations *self, amsa_arena *arena) {
  const amsa_space *space = self->space;
  int64_t players = self->profiles->players, size = space->states * players + 1;
  self->gmres = (amsa_gmres){space, players * space->nodes + AMSA_LANES,
                             depth_for(self->lists.model->info), .matrix = {apply, self}};
  self->right = AMSA_NEW(arena, double, self->gmres.size);
  self->values = AMSA_NEW(arena, double, 2 * self->gmres.size);
  if (size > MOST_DIRECT + 1) {
    amsa_gmres_open(&self->gmres, arena);
    return;
  }
  self->whole = AMSA_NEW(arena, double, space->all_tiles *AMSA_LANES *(players + 1) * size);
  self->whole_right = AMSA_NEW(arena, double, space->all_tiles *AMSA_LANES *players + 1);
  self->whole_pivot = AMSA_NEW(arena, int32_t, size);
}

int amsa_markov_equations_open(amsa_markov_equations *self, amsa_model *model,
                               const amsa_profiles *profiles, amsa_arena *arena,
                               amsa_error *error) {
  int64_t states = model->space.local_states, n = profiles->unknowns, players = profiles->players;
  *self = (amsa_markov_equations){
      .space = &model->space,
      .profiles = profiles,
      .largest_value = 2 / (1 - model->info->discount),
      .tracer = {model->space.comm, states, n, self, correct, direct, .finish = finish}};
  AMSA_TRY(amsa_state_lists_open(&self->lists, model, arena, error));
  for (int i = 0; i < players; i++) self->discount[i] = amsa_player_discount(model->info, i);
  self->pass =
      (double)players * amsa_game_rows(model->info) * (10 + model->info->mean_successors / 2);
  int64_t listed = self->lists.first[states], payoffs = profiles->count * players;
  self->reward = AMSA_NEW(arena, double, states *payoffs);
  self->payoff = AMSA_NEW(arena, double, payoffs);
  self->slope = AMSA_NEW(arena, double, payoffs);
  self->policy = AMSA_NEW(arena, double, states * profiles->actions);
  double **points[] = {&self->residual, &self->by_u, &self->tracer.trial, &self->tracer.change};
  for (size_t i = 0; i < sizeof points / sizeof *points; i++)
    *points[i] = AMSA_NEW(arena, double, states *n + 1);
  self->factors = AMSA_NEW(arena, double, states *n *n);
  self->pivot = AMSA_NEW(arena, int32_t, states * n);
  self->reach = AMSA_NEW(arena, double, listed * profiles->actions);
  self->reduced = AMSA_NEW(arena, double, listed *players *(players + 1));
  open_reduced_system(self, arena);
  return amsa_comm_agree(model->space.comm, amsa_arena_check(arena, error), error);
}
