/* Reading a block's transitions into tiles, with global nodes in place of slots. */
#include "model/kernel.h"

#include "base/elementary.h"
#include "base/random.h"

#include <stdlib.h>

/* Makes room for `count` entries in one of the builder's arrays. */
#define RESERVE(self, array, count) \
  ((self)->array = amsa_arena_grow(&(self)->scratch, (self)->array, count, sizeof *(self)->array))

enum {
  MOST_FILL = 3, /* a banded tile has at most this many weights for each non-zero */
  KNOWN_PATTERNS = 1 << 12,
  MOST_BULK = 1 << 23 /* bytes */
};

typedef struct {
  amsa_arena scratch;

  /* The tile in hand: its rows, and its terms. */
  int32_t *start, *state, *node;
  double *probability;
  int32_t terms;
  amsa_term *term;
  double *weight;
  int32_t *place; /* a hash table of 1 + the terms' numbers, never more than half full */
  uint64_t places;
  const amsa_pattern *known[KNOWN_PATTERNS]; /* by hash; a collision only costs memory */
  char *room;                                /* for the tiles' arrays, taken in bulk */
  size_t room_left, room_taken;
} builder;

/* In large blocks the arrays follow one another, and lie in huge pages. NULL without memory. */
static void *take_room(amsa_model *model, builder *self, int64_t count, size_t size) {
  size_t bytes = ((size_t)count * size + 7) / 8 * 8;
  if (!self->room || self->room_left < bytes) {
    self->room_left = 4 * (bytes + (self->room_taken < MOST_BULK ? self->room_taken : MOST_BULK));
    self->room = AMSA_NEW(&model->arena, char, (int64_t)self->room_left);
    if (!self->room) return NULL;
  }
  self->room += bytes;
  self->room_left -= bytes;
  self->room_taken += bytes;
  return self->room - bytes;
}

static int read_rows(amsa_model *model, builder *self, const amsa_crowd *crowd, int64_t tile,
                     amsa_error *error) {
  const amsa_space *space = &model->space;
  int lanes = amsa_tile_lanes(space, tile), population = amsa_tile_population(space, tile);
  int64_t end = 0, room = 0;
  for (int row = 0; row < model->actions * AMSA_LANES; row++) {
    int64_t node = tile * AMSA_LANES + row % AMSA_LANES;
    bool exists = row % AMSA_LANES < lanes && amsa_model_legal(model, node, row / AMSA_LANES);
    int count = exists ? amsa_model_row(model, crowd, node, row / AMSA_LANES) : 0;
    if (end + count > INT32_MAX / MOST_FILL)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game: %d neighbouring states have over %d transitions", AMSA_LANES,
                       INT32_MAX / MOST_FILL);
    if (end + count > room) {
      room = end + count + 1024;
      RESERVE(self, state, room);
      RESERVE(self, node, room);
      RESERVE(self, probability, room);
      AMSA_TRY(amsa_arena_check(&self->scratch, error));
    }
    for (int i = 0; i < count; i++, end++) {
      self->state[end] = (int32_t)model->row_next[i];
      self->node[end] = (int32_t)amsa_space_node(space, model->row_next[i], population);
      self->probability[end] = model->row_probability[i];
    }
    self->start[row + 1] = (int32_t)end;
  }
  return AMSA_OK;
}

static bool is_term(const builder *self, int32_t i, int32_t action, int32_t offset) {
  return i < self->terms && self->term[i].offset == offset && self->term[i].action == action;
}

/* The action's term with this offset; or the number of terms, which the caller must then add. Lanes
 * tend to list their successors in the same order, so `guess` is tried first. */
static int32_t find_term(builder *self, int32_t guess, int32_t action, int32_t offset) {
  if (is_term(self, guess, action, offset)) return guess;
  uint64_t at = amsa_mix((uint64_t)action << 32 | (uint32_t)offset);
  for (;; at++) {
    int32_t *place = &self->place[at & (self->places - 1)];
    if (!*place) *place = self->terms + 1;
    if (*place > self->terms || is_term(self, *place - 1, action, offset)) return *place - 1;
  }
}

/* Sorts the rows into terms; false if that takes more than `most`. */
static bool find_terms(builder *self, int actions, int64_t first_node, int64_t most) {
  self->terms = 0;
  memset(self->place, 0, self->places * sizeof *self->place);
  for (int action = 0; action < actions; action++) {
    int32_t first = self->terms;
    for (int l = 0; l < AMSA_LANES; l++) {
      const int32_t *start = &self->start[action * AMSA_LANES + l];
      for (int32_t i = start[0], guess = first; i < start[1]; i++) {
        if (self->probability[i] == 0) continue;
        int32_t offset = (int32_t)(self->node[i] - (first_node + l));
        int64_t found = find_term(self, guess, action, offset);
        if (found == self->terms) {
          if (found == most) return false;
          self->term[self->terms++] = (amsa_term){.action = action, .offset = offset};
          memset(self->weight + found * AMSA_LANES, 0, AMSA_LANES * sizeof(double));
        }
        self->weight[found * AMSA_LANES + l] += self->probability[i];
        guess = (int32_t)found + 1;
      }
    }
  }
  return true;
}

static uint64_t hash_terms(const builder *self) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < self->terms; i++) {
    for (int l = 0; l < AMSA_LANES; l++)
      hash += (amsa_bits_of(self->weight[i * AMSA_LANES + l]) >> 20) * (uint64_t)(2 * l * l + 1);
    hash = amsa_mix(hash + (uint64_t)self->term[i].offset);
  }
  return hash;
}

static bool has_terms(const amsa_pattern *pattern, const builder *self) {
  if (!pattern || pattern->terms != self->terms) return false;
  for (int32_t i = 0; i < self->terms; i++)
    if (pattern->term[i].action != self->term[i].action ||
        pattern->term[i].offset != self->term[i].offset)
      return false;
  return memcmp(pattern->weight, self->weight, (size_t)self->terms * AMSA_LANES * sizeof(double)) ==
         0;
}

/* While sorting, `diagonal` holds a term's number. */
static int by_offset(const void *left, const void *right) {
  const amsa_term *a = left, *b = right;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  return (a->action > b->action) - (a->action < b->action);
}

static const amsa_pattern *make_pattern(amsa_model *model, builder *self) {
  int32_t terms = self->terms;
  amsa_pattern *pattern = AMSA_NEW(&model->arena, amsa_pattern, 1);
  amsa_term *term = AMSA_NEW(&model->arena, amsa_term, terms);
  int32_t *lists = AMSA_NEW(&model->arena, int32_t, 2 * terms + model->actions + 2);
  double *weight = AMSA_NEW(&model->arena, double, terms *AMSA_LANES);
  if (!pattern || !term || !lists || !weight) return NULL;
  *pattern = (amsa_pattern){.terms = terms,
                            .term = term,
                            .by_diagonal = lists,
                            .diagonal_start = lists + terms,
                            .action_start = lists + 2 * terms + 1,
                            .weight = weight};
  memcpy(weight, self->weight, (size_t)terms * AMSA_LANES * sizeof(double));
  for (int32_t i = 0; i < terms; i++) {
    term[i] = self->term[i];
    pattern->action_start[term[i].action + 1]++;
    self->term[i].diagonal = i;
  }
  pattern->even = true;
  for (int64_t i = 0; i < (int64_t)terms * AMSA_LANES; i++)
    pattern->even &= weight[i] == weight[i - i % AMSA_LANES];
  for (int action = 0; action < model->actions; action++)
    pattern->action_start[action + 1] += pattern->action_start[action];
  qsort(self->term, (size_t)terms, sizeof(amsa_term), by_offset);
  for (int32_t i = 0; i < terms; i++) {
    if (i == 0 || self->term[i].offset != self->term[i - 1].offset) pattern->diagonals++;
    pattern->diagonal_start[pattern->diagonals] = i + 1;
    pattern->by_diagonal[i] = self->term[i].diagonal;
    term[self->term[i].diagonal].diagonal = pattern->diagonals - 1;
  }
  return pattern;
}

static int store_banded(amsa_model *model, builder *self, int64_t first_node, amsa_tile *tile,
                        amsa_error *error) {
  const amsa_pattern **known = &self->known[hash_terms(self) % KNOWN_PATTERNS];
  if (!has_terms(*known, self)) *known = make_pattern(model, self);
  const amsa_pattern *pattern = *known;
  int32_t *slot = pattern ? take_room(model, self, pattern->diagonals, sizeof *slot) : NULL;
  if (!slot) return amsa_arena_check(&model->arena, error);
  *tile = (amsa_tile){.pattern = pattern, .slot = slot, .weight = pattern->weight};
  for (int32_t i = 0; i < pattern->terms; i++)
    tile->slot[pattern->term[i].diagonal] = (int32_t)(first_node + pattern->term[i].offset);
  return AMSA_OK;
}

static void *copy_of(amsa_model *model, builder *self, const void *data, int64_t count,
                     size_t size) {
  void *copy = take_room(model, self, count, size);
  return copy && count ? memcpy(copy, data, (size_t)count * size) : copy;
}

static int read_tile(amsa_model *model, builder *self, const amsa_crowd *crowd, int64_t tile,
                     amsa_error *error) {
  AMSA_TRY(read_rows(model, self, crowd, tile, error));
  int rows = model->actions * AMSA_LANES;
  int64_t entries = self->start[rows], first_node = (model->space.first_tile + tile) * AMSA_LANES;
  amsa_tile *stored = &model->kernel->tile[tile];
  bool changes = model->moving || model->simulator;
  if (!changes) {
    int64_t most = MOST_FILL * entries / AMSA_LANES;
    RESERVE(self, term, most);
    self->places = 2;
    while (self->places <= 2 * (uint64_t)most) self->places *= 2;
    RESERVE(self, place, (int64_t)self->places);
    RESERVE(self, weight, most * AMSA_LANES);
    AMSA_TRY(amsa_arena_check(&self->scratch, error));
    if (find_terms(self, model->actions, first_node, most))
      return store_banded(model, self, first_node, stored, error);
  }
  stored->length = self->start[1];
  for (int row = 1; row < rows; row++)
    if (self->start[row + 1] - self->start[row] != stored->length) stored->length = 0;
  stored->start = copy_of(model, self, self->start, rows + 1, sizeof(int32_t));
  stored->slot = copy_of(model, self, self->node, entries, sizeof(int32_t));
  stored->weight = copy_of(model, self, self->probability, entries, sizeof(double));
  if (changes) stored->state = copy_of(model, self, self->state, entries, sizeof(int32_t));
  return amsa_arena_check(&model->arena, error);
}

static int build(amsa_model *model, builder *self, const amsa_crowd *start, amsa_error *error) {
  amsa_arena *arena = &model->arena;
  amsa_kernel *kernel = model->kernel = AMSA_NEW(arena, amsa_kernel, 1);
  if (kernel) kernel->tile = AMSA_NEW(arena, amsa_tile, model->space.tiles);
  if (!kernel || !kernel->tile) return amsa_arena_check(arena, error);
  int64_t rows = (int64_t)model->actions * AMSA_LANES, most_weights = 0;
  RESERVE(self, start, rows + 1);
  AMSA_TRY(amsa_arena_check(&self->scratch, error));
  for (int64_t t = 0; t < model->space.tiles; t++) {
    AMSA_TRY(amsa_model_poll(model, error));
    AMSA_TRY(read_tile(model, self, start, t, error));
    int64_t weights = amsa_tile_weights(model, &kernel->tile[t]);
    if (weights > most_weights) most_weights = weights;
  }
  kernel->flow = AMSA_NEW(arena, double, rows);
  kernel->words = AMSA_NEW(arena, uint64_t, rows);
  kernel->contributions = AMSA_NEW(arena, double, most_weights);
  kernel->drawn = AMSA_NEW(arena, double, most_weights);
  return amsa_arena_check(arena, error);
}

int amsa_kernel_open(amsa_model *model, const amsa_crowd *start, amsa_error *error) {
  builder self = {0};
  amsa_model_hold_crowd(model, true);
  int code = amsa_comm_agree(model->space.comm, build(model, &self, start, error), error);
  amsa_model_hold_crowd(model, false);
  amsa_arena_release(&self.scratch);
  return code ? code : amsa_ghosts_open(model, error);
}
