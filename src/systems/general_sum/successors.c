#include "systems/general_sum/successors.h"

/* One tile's transitions, sorted by state and profile. */
typedef struct {
  amsa_arena arena;
  int64_t profiles;
  int64_t *end; /* [lane * profiles + profile] */
  int32_t *slot;
  double *probability;
  int32_t *place_of; /* [slot]: in the list of the state at hand, from 1; else 0 */
} sorter;

static int64_t *end_of(const sorter *self, int64_t row) {
  return &self->end[row % AMSA_LANES * self->profiles + row / AMSA_LANES];
}

static void find_largest(void *context, int64_t row, int64_t slot, double probability) {
  (void)row, (void)probability;
  int64_t *slots = context;
  if (slot >= *slots) *slots = slot + 1;
}

static void count(void *context, int64_t row, int64_t slot, double probability) {
  (void)slot, (void)probability;
  ++*end_of(context, row);
}

static void put(void *context, int64_t row, int64_t slot, double probability) {
  sorter *self = context;
  int64_t at = (*end_of(self, row))++;
  self->slot[at] = (int32_t)slot;
  self->probability[at] = probability;
}

static bool sort_tile(sorter *self, amsa_model *model, int64_t tile) {
  int64_t rows = self->profiles * AMSA_LANES, total = 0;
  memset(self->end, 0, (size_t)rows * sizeof *self->end);
  amsa_model_visit(model, tile, count, self);
  for (int64_t row = 0; row < rows; row++) {
    total += self->end[row];
    self->end[row] = total - self->end[row];
  }
  self->slot = amsa_arena_grow(&self->arena, self->slot, total, sizeof *self->slot);
  self->probability = amsa_arena_grow(&self->arena, self->probability, total, sizeof(double));
  if (!self->slot || !self->probability) return false;
  amsa_model_visit(model, tile, put, self);
  return true;
}

/* The entries [from, to) of the tile. A row that fills half of the list is kept whole. */
static void add_row(amsa_state_lists *self, sorter *tile, int64_t from, int64_t to, int64_t listed,
                    int64_t row) {
  int64_t at = self->start[row];
  if (2 * (to - from) >= listed) {
    memset(self->probability + at, 0, (size_t)listed * sizeof(double));
    for (int64_t i = from; i < to; i++)
      self->probability[at + tile->place_of[tile->slot[i]] - 1] += tile->probability[i];
    at += listed;
  } else {
    for (int64_t i = from; i < to; i++, at++) {
      self->place[at] = tile->place_of[tile->slot[i]] - 1;
      self->probability[at] = tile->probability[i];
    }
  }
  self->start[row + 1] = at;
}

static bool add_state(amsa_state_lists *self, sorter *tile, int64_t state, amsa_arena *arena) {
  const int64_t profiles = tile->profiles, *end = tile->end + state % AMSA_LANES * profiles;
  int64_t from = state % AMSA_LANES ? end[-1] : 0, entries = end[profiles - 1] - from, listed = 0;
  int64_t room = self->start[state * profiles] + 2 * entries;
  self->slot = amsa_arena_grow(arena, self->slot, self->first[state] + entries, sizeof(int32_t));
  self->place = amsa_arena_grow(arena, self->place, room, sizeof(int32_t));
  self->probability = amsa_arena_grow(arena, self->probability, room, sizeof(double));
  if (!self->slot || !self->place || !self->probability) return false;
  int32_t *list = self->slot + self->first[state];
  for (const int32_t *slot = tile->slot + from; slot < tile->slot + from + entries; slot++) {
    if (tile->place_of[*slot]) continue;
    list[listed++] = *slot;
    tile->place_of[*slot] = (int32_t)listed;
  }
  self->first[state + 1] = self->first[state] + listed;
  if (listed > self->longest) self->longest = listed;
  for (int64_t j = 0; j < profiles; from = end[j++])
    add_row(self, tile, from, end[j], listed, state * profiles + j);
  for (int64_t i = 0; i < listed; i++) tile->place_of[list[i]] = 0;
  return true;
}

static int copy_rows(amsa_state_lists *self, sorter *tile, amsa_arena *arena, amsa_error *error) {
  amsa_model *model = self->model;
  int64_t states = model->space.local_states, players = model->info->players;
  for (int64_t t = 0; t < model->space.tiles; t++)
    amsa_model_visit(model, t, find_largest, &self->slots);
  self->first = AMSA_NEW(arena, int64_t, states + 1);
  self->start = AMSA_NEW(arena, int64_t, states * model->actions + 1);
  tile->end = AMSA_NEW(&tile->arena, int64_t, tile->profiles * AMSA_LANES);
  tile->place_of = AMSA_NEW(&tile->arena, int32_t, self->slots);
  bool fits = self->first && self->start && tile->end && tile->place_of;
  for (int64_t s = 0; fits && s < states; s++)
    fits = (s % AMSA_LANES || sort_tile(tile, model, s / AMSA_LANES)) &&
           add_state(self, tile, s, arena);
  self->shared = AMSA_NEW(arena, double, players * self->slots);
  self->ahead = AMSA_NEW(arena, double, players * self->longest);
  AMSA_TRY(amsa_arena_check(&tile->arena, error));
  return amsa_arena_check(arena, error);
}

int amsa_state_lists_open(amsa_state_lists *self, amsa_model *model, amsa_arena *arena,
                          amsa_error *error) {
  *self = (amsa_state_lists){.model = model};
  sorter tile = {.profiles = model->actions};
  amsa_model_freeze(model, &(amsa_crowd){0}, NULL);
  int code = copy_rows(self, &tile, arena, error);
  amsa_arena_release(&tile.arena);
  AMSA_TRY(amsa_comm_agree(model->space.comm, code, error));
  amsa_sum listed = {0};
  amsa_sum_add(&listed, (double)self->first[model->space.local_states]);
  amsa_comm_sum(model->space.comm, 1, &listed, &self->listed);
  return AMSA_OK;
}

void amsa_state_lists_share(amsa_state_lists *self, const double *vectors) {
  amsa_model *model = self->model;
  for (int64_t i = 0; i < model->info->players; i++)
    memcpy(self->shared + i * self->slots,
           amsa_model_share(model, vectors + i * model->space.nodes, 0),
           (size_t)self->slots * sizeof(double));
}

int64_t amsa_state_lists_look_ahead(amsa_state_lists *self, int64_t state) {
  int64_t listed = self->first[state + 1] - self->first[state];
  const int32_t *slot = self->slot + self->first[state];
  for (int64_t i = 0; i < self->model->info->players; i++)
    for (int64_t k = 0; k < listed; k++)
      self->ahead[i * listed + k] = self->shared[i * self->slots + slot[k]];
  return listed;
}

AMSA_VECTORISED(, amsa_state_lists_expect,
                (amsa_state_lists * self, int64_t state, const double *discount, double *mean),
                (self, state, discount, mean)) {
  int64_t listed = amsa_state_lists_look_ahead(self, state);
  int64_t profiles = self->model->actions, players = self->model->info->players;
  const int64_t *start = self->start + state * profiles;
  for (int64_t j = 0; j < profiles; j++) {
    const double *probability = self->probability + start[j];
    const int32_t *place = self->place + start[j];
    int64_t length = start[j + 1] - start[j];
    for (int64_t i = 0; i < players; i++) {
      const double *ahead = self->ahead + i * listed;
      double sum = length == listed ? amsa_long_dot(listed, probability, ahead) : 0;
      for (int64_t k = 0; length < listed && k < length; k++)
        sum += probability[k] * ahead[place[k]];
      mean[j * players + i] = discount[i] * sum;
    }
  }
}
