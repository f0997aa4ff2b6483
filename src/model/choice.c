#include "model/choice.h"

#include <inttypes.h>
#include <math.h>

static const double largest_reward = 1e100; /* so that squares of values stay finite */

/* ---- What `setup` gave ---- */

static int last_axis(const amsa_game_info *info) {
  int axis = 0;
  while (axis < 3 && info->grid[axis + 1]) axis++;
  return axis;
}

static double level_at(const amsa_game_info *info, int64_t index) {
  const double *values = info->grid_axes[last_axis(info)].values;
  return values ? values[index] : (double)index;
}

static const char *obstacle(const amsa_game *calls, const amsa_game_info *info) {
  int64_t levels = info->grid[last_axis(info)];
  if (!calls->choice_reward || !calls->transition) return "`choice_reward` and `transition`";
  if (levels < 2) return "a grid whose last axis has at least two levels";
  for (int64_t i = 1; i < levels; i++) {
    double width = level_at(info, i) - level_at(info, i - 1);
    if (!(width > 1e-100 && width < 1e100)) return "finite levels that rise along the last axis";
  }
  if (info->kind != AMSA_MFG) return "the kind AMSA_MFG";
  if (info->populations > 1) return "one population; make types an axis of the grid";
  if (info->aggregation != AMSA_BY_STATE || info->reward_sees & AMSA_SEES_DENSITY)
    return "a reward that sees the crowd only through aggregates by state";
  if (info->transition_sees & ~AMSA_SEES_TIME) return "transitions that do not see the crowd";
  return NULL;
}

int amsa_game_resolve_choice(amsa_game_instance *game, amsa_error *error) {
  amsa_game *calls = &game->calls;
  amsa_game_info *info = &game->info;
  if (!info->choice && (calls->reward || calls->state_reward)) return AMSA_OK;
  const char *need = info->choice ? obstacle(calls, info) : "AMSA_CONTINUOUS in info->choice";
  if (need)
    return amsa_fail(error, AMSA_BAD_INPUT, "game %s: a continuous choice needs %s", calls->name,
                     need);
  if (info->criterion == AMSA_AVERAGE)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.criterion: with a continuous choice it is discounted or finite");
  info->actions = 1;
  calls->reward = calls->state_reward = NULL;
  calls->legal = NULL;
  calls->step = NULL;
  return AMSA_OK;
}

/* ---- The axis ---- */

static void fill_buckets(amsa_choices *self) {
  int32_t interval = 0;
  for (int64_t at = 0; at <= (int64_t)self->buckets + 1; at++) {
    while (interval < self->levels - 2 &&
           (int64_t)((self->level[interval + 1] - self->level[0]) * self->buckets_per_unit) < at)
      interval++;
    self->bucket[at] = interval;
  }
}

void amsa_choices_open(amsa_choices *self, amsa_model *model, amsa_arena *arena) {
  const amsa_game_info *info = model->info;
  int64_t levels = info->grid[last_axis(info)], nodes = model->space.nodes;
  *self = (amsa_choices){.model = model,
                         .states = info->states,
                         .levels = levels,
                         .level = AMSA_NEW(arena, double, levels),
                         .steepness = AMSA_NEW(arena, double, levels),
                         .bucket = AMSA_NEW(arena, int32_t, 4 * levels + 2),
                         .buckets = 4 * (double)levels,
                         .low = AMSA_NEW(arena, double, nodes),
                         .high = AMSA_NEW(arena, double, nodes),
                         .every_state = AMSA_NEW(arena, int64_t, nodes),
                         .ones = AMSA_NEW(arena, double, nodes),
                         .chosen = AMSA_NEW(arena, double, nodes),
                         .pairs = AMSA_NEW(arena, double, 2 * nodes)};
  if (arena->refused) return;
  for (int64_t j = 0; j < levels; j++) self->level[j] = level_at(info, j);
  for (int64_t j = 0; j + 1 < levels; j++)
    self->steepness[j] = 1 / (self->level[j + 1] - self->level[j]);
  for (int64_t s = 0; s < self->states; s++) self->every_state[s] = s, self->ones[s] = 1;
  self->buckets_per_unit = self->buckets / (self->level[levels - 1] - self->level[0]);
  fill_buckets(self);
}

/* ---- Bounds and rewards ---- */

AMSA_VECTORISED(static, clip_bounds,
                (int64_t count, double least, double most, double *restrict low,
                 double *restrict high, int64_t *bad),
                (count, least, most, low, high, bad)) {
  int64_t crossed = 0;
  for (int64_t s = 0; s < count; s++) {
    low[s] = low[s] < least ? least : low[s] > most ? most : low[s];
    high[s] = high[s] < least ? least : high[s] > most ? most : high[s];
    crossed |= !(low[s] <= high[s]);
  }
  *bad = crossed;
}

void amsa_choices_face(amsa_choices *self, int64_t time, const double *aggregates) {
  amsa_model *model = self->model;
  double least = self->level[0], most = self->level[self->levels - 1];
  self->field = amsa_model_field(model, &(amsa_crowd){.time = time, .aggregates = aggregates}, 0);
  for (int64_t s = 0; s < self->states; s++) self->low[s] = least, self->high[s] = most;
  if (!model->game->calls.choice_bounds) return;
  model->game->calls.choice_bounds(model->game->data, &self->field, 0, (int)self->states, self->low,
                                   self->high);
  int64_t bad = 0;
  clip_bounds(self->states, least, most, self->low, self->high, &bad);
  for (int64_t s = 0; bad && s < self->states; s++) {
    if (self->low[s] <= self->high[s]) continue;
    amsa_model_fault(model, s, -1, "at time %" PRId64 " its choice is bounded by %g and %g", time,
                     self->low[s], self->high[s]);
    self->low[s] = self->high[s] = least;
  }
}

AMSA_VECTORISED(static, find_odd, (int64_t count, const double *reward, int64_t *odd),
                (count, reward, odd)) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; i++) found |= !(fabs(reward[i]) <= largest_reward);
  *odd = found;
}

void amsa_choices_pay(const amsa_choices *self, int64_t count, const int64_t *state,
                      const double *choice, double *reward) {
  const amsa_game_instance *game = self->model->game;
  if (!count) return;
  game->calls.choice_reward(game->data, &self->field, (int)count, state, choice, reward);
  int64_t odd = 0;
  find_odd(count, reward, &odd);
  for (int64_t i = 0; odd && i < count; i++) {
    if (fabs(reward[i]) <= largest_reward) continue;
    /* Rounding may put a bound just past the point where a logarithm ends. */
    bool at_bound = choice[i] == self->low[state[i]] || choice[i] == self->high[state[i]];
    if (!(reward[i] < 0 || (isnan(reward[i]) && at_bound)))
      amsa_model_fault(self->model, state[i], -1,
                       "the reward of the choice %g at time %" PRId64 " is %g; bound the choice, "
                       "or give -infinity for one that is not allowed",
                       choice[i], self->field.time, reward[i]);
    reward[i] = -INFINITY;
  }
}

/* ---- Lotteries ---- */

amsa_lottery amsa_lottery_take(const amsa_model *model, int64_t layers, amsa_arena *arena) {
  return (amsa_lottery){AMSA_NEW(arena, int32_t, layers * model->space.nodes),
                        AMSA_NEW(arena, double, layers * model->space.nodes)};
}

void amsa_choices_split(const amsa_choices *self, const double *choice, amsa_lottery lottery) {
  for (int64_t row = 0; row < self->states; row += self->levels)
    for (int64_t s = row; s < row + self->levels; s++) {
      int32_t j = amsa_choices_interval(self, choice[s]);
      lottery.below[s] = (int32_t)row + j;
      lottery.share[s] = (choice[s] - self->level[j]) / (self->level[j + 1] - self->level[j]);
    }
}

void amsa_choices_freeze(const amsa_choices *self, int64_t time) {
  amsa_model_freeze(self->model, &(amsa_crowd){.time = time}, NULL);
}

AMSA_VECTORISED(static, scale, (int64_t count, double factor, double *x), (count, factor, x)) {
  for (int64_t i = 0; i < count; i++) x[i] *= factor;
}

void amsa_choices_look_ahead(const amsa_choices *self, const double *value, double *ahead) {
  amsa_model_backup_all(self->model, value, ahead);
  scale(self->states, self->model->info->discount, ahead);
}

AMSA_VECTORISED(static, join_pairs,
                (int64_t count, const double *restrict pairs, double *restrict mass),
                (count, pairs, mass)) {
  mass[0] = pairs[0];
  for (int64_t s = 1; s < count; s++) mass[s] = pairs[2 * s] + pairs[2 * s - 1];
}

/* Neighbours would add to each other's entries, and wait for that; in pairs they seldom do. */
void amsa_choices_push(const amsa_choices *self, amsa_lottery lottery, const double *density,
                       const double *moved, double *next) {
  typedef double pair __attribute__((vector_size(16), may_alias));
  int64_t states = self->states;
  pair *pairs = memset(self->pairs, 0, (size_t)states * sizeof *pairs);
  for (int64_t s = 0; s < states; s++) {
    double up = density[s] * lottery.share[s] + (moved ? moved[s] : 0);
    pairs[lottery.below[s]] += (pair){density[s] - up, up};
  }
  join_pairs(states, self->pairs, self->chosen);
  amsa_model_push(self->model, self->chosen, self->ones, next);
}
