/* What each player gains by a best response while the others keep their policies. That is the best
 * value of a decision process whose rewards are the player's advantages, so no two large values are
 * subtracted. Policy iteration finds it, or with a horizon one pass from the last time back. */
#include "systems/general_sum/general_sum.h"

#include <float.h>

enum { LANES = AMSA_LANES };

/* Of a tilted profile's gap, the share below which the uniform one's is no yardstick. */
static const double tilted_share = 0.1;

/* A gap counts as nothing at this share of the range of a player's ordinary values. */
static const double negligible = 1e-11;

/* One player at one time. */
typedef struct {
  amsa_general_sum *game;
  amsa_budget *budget;
  int64_t index, time;
  const amsa_general_player *player;
  const amsa_model *view;
  double *value;
} turn;

static bool looks_ahead(const turn *self) { return self->player->discount > 0; }

/* The place of a profile's row in a tile of the player's own table. */
static int64_t own_row(const turn *self, int64_t player, int64_t profile) {
  const amsa_profiles *profiles = &self->game->profiles;
  return (profiles->part[profile * profiles->players + player] - profiles->first[player]) * LANES;
}

static const double *policy_of(const turn *self, int64_t player) {
  return self->game->policy[player] + self->time * self->game->player[player].view.table;
}

/* to = from times a player's policy, for all profiles. `from` may be `to`, or NULL for 1. */
AMSA_VECTORISED(static, multiply,
                (const turn *self, int64_t player, const double *policy, const double *from,
                 double *to),
                (self, player, policy, from, to)) {
  const amsa_model *model = self->game->model;
  int64_t rows = (int64_t)self->game->player[player].view.actions * LANES;
  for (int64_t tile = 0, at = 0; tile < model->space.tiles; tile++)
    for (int64_t j = 0; j < model->actions; j++, at += LANES) {
      const double *chance = policy + tile * rows + own_row(self, player, j);
      amsa_quad product[AMSA_QUADS];
      AMSA_EACH_QUAD(k) product[k] = amsa_read_quads(chance)[k];
      if (from)
        AMSA_EACH_QUAD(k) product[k] *= amsa_read_quads(from + at)[k];
      amsa_quads_store(product, to + at);
    }
}

static void join_others(const turn *self) {
  amsa_general_sum *game = self->game;
  const double *so_far = NULL;
  for (int64_t i = 0; i < game->profiles.players; i++) {
    if (i == self->index) continue;
    multiply(self, i, policy_of(self, i), so_far, game->others);
    so_far = game->others;
  }
}

/* own[action][lane]: the mean of a tile's q over the others' actions. */
AMSA_VECTORISED(static, average_others,
                (const turn *self, int64_t tile, const double *q, double *own),
                (self, tile, q, own)) {
  int64_t profiles = self->game->model->actions;
  const double *others = self->game->others + tile * profiles * LANES;
  memset(own, 0, (size_t)self->view->actions * LANES * sizeof *own);
  for (int64_t j = 0; j < profiles; j++)
    amsa_quads_add(amsa_quads(own + own_row(self, self->index, j)), others + j * LANES,
                   q + j * LANES);
}

static const double *share(const turn *self, const double *vector) {
  return looks_ahead(self) ? amsa_model_share(self->game->model, vector, 0) : NULL;
}

/* Adds discount E[x(s')] to a tile of the player's table. */
static void add_later(const turn *self, int64_t tile, const double *shared, double *own) {
  double *q = self->game->tile, mean[self->view->actions * LANES];
  if (!shared) return;
  amsa_model_backup(self->game->model, tile, shared, q);
  average_others(self, tile, q, mean);
  for (int i = 0; i < self->view->actions * LANES; i++) own[i] += self->player->discount * mean[i];
}

/* ---- The policies' values ---- */

/* Puts each action's mean reward in `advantage`, and the policy's in `source`. */
static void expect_rewards(const turn *self) {
  amsa_general_sum *game = self->game;
  int64_t rows = (int64_t)self->view->actions * LANES;
  double middle = amsa_player_middle(self->player);
  for (int64_t tile = 0; tile < game->model->space.tiles; tile++) {
    amsa_model_tile_rewards(game->model, &(amsa_crowd){.time = self->time}, tile, game->tile);
    for (int64_t i = 0; i < (int64_t)game->model->actions * LANES; i++) game->tile[i] -= middle;
    average_others(self, tile, game->tile, game->advantage + tile * rows);
    amsa_tile_average(self->view->actions, policy_of(self, self->index) + tile * rows,
                      game->advantage + tile * rows, game->source + tile * LANES);
  }
}

/* x = source + discount P x, where the player follows this policy. */
static bool solve(const turn *self, const double *policy, double *x) {
  amsa_general_sum *game = self->game;
  size_t bytes = (size_t)game->model->space.nodes * sizeof *x;
  if (!looks_ahead(self)) return memcpy(x, game->source, bytes);
  multiply(self, self->index, policy, game->others, game->joint);
  amsa_chain_set(&game->chain, game->joint, self->budget);
  return amsa_chain_solve(&game->chain, AMSA_VALUES, self->player->discount, game->source, x);
}

/* Turns the mean rewards into advantages, given the next values, and writes the values that follow.
 * `noise` becomes how far rounding may have moved the advantages. */
static void find_advantages(const turn *self, const double *next) {
  amsa_general_sum *game = self->game;
  const double *shared = share(self, next), *policy = policy_of(self, self->index);
  int64_t rows = (int64_t)self->view->actions * LANES;
  double width = amsa_clip_width(&self->player->ordinary);
  for (int64_t tile = 0; tile < game->model->space.tiles; tile++) {
    double *own = game->advantage + tile * rows, mean[LANES];
    add_later(self, tile, shared, own);
    amsa_tile_average(self->view->actions, policy + tile * rows, own, mean);
    for (int64_t i = 0; i < rows; i++) own[i] -= mean[i % LANES];
    for (int64_t l = 0, node = tile * LANES; l < LANES; l++, node++) {
      double residual = next == self->value ? fabs(mean[l] - next[node]) : 0;
      game->noise[node] = residual + 2 * DBL_EPSILON * (fabs(mean[l]) + width);
      self->value[node] = mean[l];
    }
  }
}

/* ---- The best response ---- */

static double *response_of(const turn *self) {
  const amsa_general_sum *game = self->game;
  return (game->given ? &game->given[self->index] : self->player)->response +
         self->time * self->view->table;
}

/* One step of policy iteration on `gain`, which it backs up. Unless it is the first, an action is
 * replaced only by one that is better beyond the noise. Returns whether any was, on this rank. */
static bool improve(const turn *self, bool first) {
  amsa_general_sum *game = self->game;
  const double *shared = share(self, game->gain);
  int64_t actions = self->view->actions, rows = actions * LANES;
  double *own = game->tile + (int64_t)game->model->actions * LANES;
  bool changed = false;
  for (int64_t tile = 0; tile < game->model->space.tiles; tile++) {
    double *response = response_of(self) + tile * rows;
    memcpy(own, game->advantage + tile * rows, (size_t)rows * sizeof *own);
    add_later(self, tile, shared, own);
    for (int l = 0; l < amsa_tile_lanes(&game->model->space, tile); l++) {
      int64_t node = tile * LANES + l, best = -1, chosen = -1;
      for (int64_t a = 0, at = l; a < actions; a++, at += LANES) {
        if (response[at] == 1 && (!first || game->given)) chosen = at;
        if (amsa_model_legal(self->view, node, (int)a) && (best < 0 || own[at] > own[best]))
          best = at;
      }
      double margin = game->noise[node] + 1e-13 * fabs(own[best]);
      if (chosen < 0 || (!game->given && own[best] > own[chosen] + margin))
        chosen = best, changed = true;
      for (int64_t at = l; at < rows; at += LANES) response[at] = at == chosen;
      game->source[node] = game->advantage[tile * rows + chosen];
      game->gain[node] = own[chosen];
    }
  }
  return changed;
}

/* ---- One player's gaps ---- */

typedef struct {
  double at_start, largest, rounding;
} gaps;

static void take_gains(const turn *self, gaps *found) {
  const amsa_general_sum *game = self->game;
  const amsa_space *space = &game->model->space;
  double largest[2] = {0, amsa_largest(space->local_states, game->noise)};
  for (int64_t node = 0; node < space->local_states; node++)
    largest[0] = fmax(largest[0], game->gain[node]);
  amsa_comm_max(space->comm, 2, largest);
  found->largest = fmax(found->largest, largest[0]);
  found->rounding += largest[1];
}

static bool find_stationary_gaps(const turn *self, gaps *found) {
  amsa_general_sum *game = self->game;
  const amsa_space *space = &game->model->space;
  join_others(self);
  expect_rewards(self);
  memset(self->value, 0, (size_t)space->nodes * sizeof(double));
  game->chain.ordinary = amsa_clip_width(&self->player->ordinary);
  if (!solve(self, policy_of(self, self->index), self->value)) return false;
  find_advantages(self, self->value);
  game->chain.ordinary = 0;
  improve(self, true);
  while (looks_ahead(self)) {
    if (!amsa_budget_spend(self->budget, space->comm) ||
        !solve(self, response_of(self), game->gain))
      return false;
    if (!amsa_comm_any(space->comm, improve(self, false))) break;
  }
  take_gains(self, found);
  found->rounding *= amsa_player_span(game, self->index, 0);
  return true;
}

static bool find_finite_gaps(turn *self, gaps *found) {
  amsa_general_sum *game = self->game;
  amsa_model *model = game->model;
  double *next = game->joint; /* which only a chain needs */
  amsa_model_terminal_rewards(model, &(amsa_crowd){.time = model->layers}, next);
  for (self->time = model->layers - 1; self->time >= 0; self->time--) {
    if (!amsa_budget_spend(self->budget, model->space.comm)) return false;
    self->value =
        game->value + (self->time * game->profiles.players + self->index) * model->space.nodes;
    amsa_model_freeze(model, &(amsa_crowd){.time = self->time}, NULL);
    join_others(self);
    expect_rewards(self);
    find_advantages(self, next);
    improve(self, true);
    take_gains(self, found);
    next = self->value;
  }
  return true;
}

static bool find_gaps(amsa_general_sum *game, int player, amsa_budget *budget, gaps *found) {
  amsa_model *model = game->model;
  int64_t nodes = model->space.nodes;
  const amsa_general_player *own = &game->player[player];
  turn self = {game, budget, player, 0, own, &own->view, game->value + player * nodes};
  model->player = player;
  memset(game->gain, 0, (size_t)nodes * sizeof(double));
  if (!(model->info->horizon ? find_finite_gaps(&self, found) : find_stationary_gaps(&self, found)))
    return false;
  found->at_start = amsa_space_dot(&model->space, nodes, model->initial, game->gain);
  for (int64_t t = 0; t < model->layers; t++) {
    double *value = game->value + (t * game->profiles.players + player) * nodes;
    double level = amsa_player_middle(own) * amsa_player_span(game, player, t);
    for (int64_t node = 0; node < model->space.local_states; node++) value[node] += level;
  }
  return true;
}

static amsa_certificate certify(amsa_general_sum *self, bool without_penalties,
                                amsa_budget *budget) {
  amsa_certificate certificate = {.exact = true};
  amsa_model_freeze(self->model, &(amsa_crowd){0}, NULL);
  for (int i = 0; i < self->profiles.players; i++) {
    const amsa_clip *ordinary = &self->player[i].ordinary;
    gaps found = {0};
    self->model->clip = without_penalties ? &self->player[i].modest : NULL;
    bool done = find_gaps(self, i, budget, &found);
    self->model->clip = NULL;
    if (!done) return (amsa_certificate){NAN, NAN, 0, false};
    certificate.exploitability += found.at_start;
    certificate.largest_gap = fmax(certificate.largest_gap, found.largest);
    certificate.rounding = fmax(certificate.rounding, found.rounding);
    certificate.exact &=
        found.largest <= negligible * amsa_clip_width(ordinary) * amsa_player_span(self, i, 0);
  }
  return certificate;
}

amsa_certificate amsa_certify(amsa_general_sum *self, amsa_budget *budget) {
  return certify(self, false, budget);
}

/* ---- For a simulator's interval ---- */

/* The score has left them. */
static bool find_responses(amsa_trial *half, amsa_budget *budget) {
  (void)half, (void)budget;
  return true;
}

static bool cross(amsa_trial *half, const amsa_trial *other, amsa_budget *budget,
                  double crossed[AMSA_MOST_GAPS]) {
  amsa_general_sum *self = half->self;
  self->given = ((const amsa_general_sum *)other->self)->player;
  crossed[0] = amsa_certify(self, budget).exploitability;
  return !isnan(crossed[0]);
}

const amsa_response_calls amsa_general_sum_responses = {find_responses, cross};

/* ---- The yardstick ---- */

/* That of the uniform policy with weights from 1 to 1 + tilt, which follow no pattern that a game
 * has. It is 0 for what is only rounding. */
static double tilted_gap(amsa_general_sum *self, double tilt, amsa_budget *budget) {
  const amsa_model *model = self->model;
  int64_t actions = self->profiles.actions;
  double policy[actions];
  for (int64_t node = 0; node < model->space.local_states; node++) {
    const double *uniform = self->uniform + node * actions;
    double phase = 0.4142135623730951 * (double)(model->space.first_state + node);
    for (int64_t a = 0; a < actions; a++)
      policy[a] = 1 + tilt * fmod(phase + 0.6180339887498949 * (double)a, 1);
    amsa_profiles_normalise(&self->profiles, uniform, policy);
    for (int64_t t = 0; t < model->layers; t++)
      amsa_general_sum_put(self, policy, t, node, self->policy);
  }
  amsa_certificate found = certify(self, true, budget);
  return found.largest_gap <= 8 * found.rounding ? 0 : found.largest_gap;
}

double amsa_general_sum_yardstick(amsa_trial *trial, amsa_budget *budget) {
  amsa_general_sum *self = trial->self;
  if (trial->model->simulator) return amsa_simulator_yardstick(trial, budget);
  double uniform = tilted_gap(self, 0, budget), tilted = tilted_gap(self, 3, budget);
  return isnan(uniform + tilted) ? NAN : fmax(uniform, tilted_share * tilted);
}
