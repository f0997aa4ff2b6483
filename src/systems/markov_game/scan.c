/* What is found once about a game: which rewards are ordinary, and whether play ends. */
#include "systems/markov_game/zero_sum.h"

#include <inttypes.h>

enum { LANES = AMSA_LANES };

/* Keeps minus the least size so far of the numbers up to 0, and of those above. */
static void approach_zero(double nearest[2], double x) {
  nearest[x > 0] = fmax(nearest[x > 0], -fabs(x));
}

static double nearest_to_zero(const double nearest[2]) {
  return nearest[0] >= nearest[1] ? nearest[0] : -nearest[1];
}

/* Marks the states where each action of a player risks a penalty or a marked state. Returns whether
 * a mark changed. */
static bool mark_risks(amsa_zero_sum *self, int player, double bound, double *marked) {
  amsa_model *model = self->base.model;
  double sign = player == 0 ? 1 : -1, *risk = self->joint;
  amsa_model_backup_all(model, marked, risk);
  for (int64_t i = 0; i < model->table; i++)
    risk[i] = -sign * (risk[i] > AMSA_SLIGHT_RISK || sign * self->base.reward[i] < sign * bound);
  bool changed = false;
  for (int64_t node = 0, action = 0; node < model->space.local_states; node++) {
    amsa_zero_sum_set_stage(self, node, risk + amsa_table_at(node, model->actions));
    double mark = amsa_stage_secure(&self->stage, player, &action) < 0;
    changed |= mark != marked[node];
    marked[node] = mark;
  }
  return amsa_comm_any(model->space.comm, changed);
}

/* Where a player has actions that lead to no marked state, its policy keeps only those. */
static void shun_marked(amsa_zero_sum *self, int player, const double *marked, double *policy) {
  amsa_model *model = self->base.model;
  const amsa_model *view = &self->player[player].view;
  int64_t mine = view->actions, theirs = self->player[!player].view.actions;
  amsa_model_backup_all(model, marked, self->joint);
  for (int64_t node = 0; node < model->space.local_states; node++) {
    const double *risk = self->joint + amsa_table_at(node, model->actions);
    double *own = policy + amsa_table_at(node, view->actions), *kept = self->tile, total = 0;
    for (int64_t a = 0; a < mine; a++) {
      kept[a] = own[a * LANES];
      for (int64_t b = 0; b < theirs; b++)
        if (risk[(player == 0 ? a * theirs + b : b * mine + a) * LANES] > AMSA_SLIGHT_RISK)
          kept[a] = 0;
      total += kept[a];
    }
    for (int64_t a = 0; total > 0 && a < mine; a++) own[a * LANES] = kept[a] / total;
  }
}

/* Whether a player can keep clear of its payoffs beyond the range for good, whatever the other
 * does, from half of the initial distribution. `policy`, unless NULL, is made to try. */
static bool can_avoid(amsa_zero_sum *self, int player, const amsa_clip *range, double *policy) {
  amsa_model *model = self->base.model;
  double *marked = self->iterate, bound = player == 0 ? range->low : range->high;
  memset(marked, 0, (size_t)model->space.nodes * sizeof *marked);
  if (model->info->horizon && model->game->calls.terminal_reward) {
    amsa_model_terminal_rewards(model, &(amsa_crowd){.time = model->layers}, marked);
    for (int64_t node = 0; node < model->space.local_states; node++)
      marked[node] =
          player == 0 ? marked[node] < range->terminal_low : marked[node] > range->terminal_high;
  }
  for (int64_t t = model->layers - 1; t >= 0; t--) {
    amsa_crowd now = {.time = t};
    amsa_model_rewards(model, &now, self->base.reward);
    amsa_model_freeze(model, &now, NULL);
    while (!model->info->horizon && mark_risks(self, player, bound, marked)) continue;
    if (policy) shun_marked(self, player, marked, policy + t * self->player[player].view.table);
    if (model->info->horizon) mark_risks(self, player, bound, marked);
  }
  return amsa_space_dot(&model->space, model->space.nodes, model->initial, marked) < 0.501;
}

void amsa_zero_sum_shun_risks(amsa_zero_sum *self) {
  for (int i = 0; i < 2; i++) can_avoid(self, i, &self->modest, self->player[i].solution);
}

/* The value of a state's rewards alone lies between their pure maximin and minimax, which no
 * avoidable penalty enters. The ordinary range grows from the maximin of the least size, and
 * reaches at least as far as the narrowest of those intervals. */
static void find_ordinary(amsa_zero_sum *self) {
  amsa_model *model = self->base.model;
  struct {
    double maximin[2], terminal[2], minus_reach;
  } found = {{-INFINITY, -INFINITY}, {-INFINITY, -INFINITY}, -INFINITY};
  if (model->info->horizon)
    amsa_model_terminal_rewards(model, &(amsa_crowd){.time = model->layers}, self->iterate);
  for (int64_t node = 0, action = 0; node < model->space.local_states; node++) {
    amsa_zero_sum_set_stage(self, node, self->base.reward + amsa_table_at(node, model->actions));
    double lower = amsa_stage_secure(&self->stage, 0, &action);
    double upper = -amsa_stage_secure(&self->stage, 1, &action);
    approach_zero(found.maximin, lower);
    approach_zero(found.terminal, self->iterate[node]);
    if (upper - lower > 1e-13 * fabs(lower))
      found.minus_reach = fmax(found.minus_reach, lower - upper);
  }
  amsa_comm_max(model->space.comm, sizeof found / sizeof(double), (double *)&found);
  amsa_reward_range range = {.anchor = nearest_to_zero(found.maximin),
                             .terminal_anchor = nearest_to_zero(found.terminal)};
  const amsa_flow unseen = {self->value, self->value};
  double narrowest = isfinite(found.minus_reach) ? -found.minus_reach : 0;
  amsa_range_grow(&range, model, &unseen, AMSA_PENALTY_RATIO * narrowest, self->tile);
  self->deterrent = INFINITY;
  double finest = range.reach;
  /* What cannot be avoided is no penalty, as a goal beside a small cost for each move. */
  while (range.beyond < INFINITY && !model->simulator &&
         !(can_avoid(self, 0, &range.bounds, NULL) && can_avoid(self, 1, &range.bounds, NULL))) {
    self->modest = range.bounds;
    self->deterrent = range.reach;
    amsa_range_grow(&range, model, &unseen, AMSA_PENALTY_RATIO * range.beyond, self->tile);
  }
  if (range.bounds.terminal_low > range.bounds.terminal_high) /* there are none */
    range.bounds.terminal_low = range.bounds.terminal_high = 0;
  self->ordinary = range.bounds;
  if (model->simulator) return;
  /* The anchor itself may be the payoff that lies far from all others. */
  self->finest = amsa_find_bulk(model, &unseen, range.anchor, self->tile).spread;
  if (self->finest == 0 && self->deterrent < INFINITY) self->finest = finest;
}

/* A huge payoff that no player can avoid must not let a fine of its size swell the yardstick. */
static void soften_fines(amsa_zero_sum *self) {
  const amsa_model *model = self->base.model;
  for (int64_t node = 0, action = 0; node < model->space.local_states; node++) {
    double *reward = self->base.reward + amsa_table_at(node, model->actions);
    amsa_zero_sum_set_stage(self, node, reward);
    double low = amsa_stage_secure(&self->stage, 0, &action) - self->deterrent;
    double high = self->deterrent - amsa_stage_secure(&self->stage, 1, &action);
    for (int64_t a = 0; a < model->actions; a++)
      reward[a * LANES] = fmin(fmax(reward[a * LANES], low), high);
  }
}

void amsa_zero_sum_load_rewards(amsa_zero_sum *self, int64_t time) {
  amsa_model_rewards(self->base.model, &(amsa_crowd){.time = time}, self->base.reward);
  if (self->base.model->clip && self->deterrent < INFINITY) soften_fines(self);
}

/* Marks, until nothing changes, each state whose legal rows may lead to a marked one: all of them,
 * or else any. */
static void spread_marks(amsa_zero_sum *self, bool all, double *marked) {
  amsa_model *model = self->base.model;
  for (bool changed = true; amsa_comm_any(model->space.comm, changed);) {
    changed = false;
    amsa_model_backup_all(model, marked, self->joint);
    for (int64_t node = 0; node < model->space.local_states; node++) {
      const double *chance = self->joint + amsa_table_at(node, model->actions);
      int legal = 0, leading = 0;
      for (int pair = 0; pair < model->actions; pair++, chance += LANES)
        legal += amsa_model_legal(model, node, pair), leading += *chance > 0;
      if (marked[node] == 0 && leading >= (all ? legal : 1)) marked[node] = 1, changed = true;
    }
  }
}

/* Play is over in the states from which no reward can follow. */
static int check_ending(amsa_zero_sum *self, amsa_error *error) {
  amsa_model *model = self->base.model;
  double *marked = self->iterate, first = -INFINITY;
  amsa_model_freeze(model, &(amsa_crowd){0}, NULL);
  for (int64_t node = 0; node < model->space.local_states; node++)
    for (int64_t pair = 0; pair < model->actions; pair++)
      if (self->base.reward[amsa_table_at(node, model->actions) + pair * LANES] != 0)
        marked[node] = 1;
  spread_marks(self, false, marked);
  for (int64_t node = 0; node < model->space.local_states; node++) marked[node] = 1 - marked[node];
  spread_marks(self, true, marked);
  for (int64_t node = 0; node < model->space.local_states; node++)
    if (marked[node] == 0) first = fmax(first, -(double)(model->space.first_state + node));
  amsa_comm_max(model->space.comm, 1, &first);
  if (first == -INFINITY) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "game.discount: at 1 play must end, in states that pay 0 for ever, but from "
                   "state %" PRId64 " the players can keep it going; set a discount below 1",
                   (int64_t)-first);
}

int amsa_zero_sum_scan(amsa_zero_sum *self, amsa_error *error) {
  find_ordinary(self);
  if (self->base.model->info->horizon) return AMSA_OK;
  if (self->base.discount == 1) return check_ending(self, error);
  self->offset = amsa_range_offset((amsa_range){self->ordinary.low, self->ordinary.high});
  return AMSA_OK;
}
