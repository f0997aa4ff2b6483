/* Reading a tile's rows from the game, and storing them banded or sparse. */
#include "base/elementary.h"
#include "base/random.h"
#include "model/kernel.h"

#include <stdlib.h>
#include <string.h>

enum {
  MOST_FILL = 3, /* a banded tile has at most this many weights for each non-zero */
  KNOWN_PATTERNS = 1 << 12
};

struct amsa_tile_reader {
  amsa_arena *scratch;
  int32_t *start, *state, *node;
  double *probability;
  int32_t terms;
  amsa_term *term;
  double *weight;
  int32_t *place; /* a hash table of 1 + the terms' numbers, never more than half full */
  uint64_t places;
  const amsa_pattern *known[KNOWN_PATTERNS]; /* by hash; a collision only costs memory */
  int32_t *slots;                            /* room for banded tiles' slots, taken in bulk */
  int64_t slots_left;
};

amsa_tile_reader *amsa_tile_reader_open(const amsa_model *model, amsa_arena *scratch) {
  amsa_tile_reader *reader = AMSA_NEW(scratch, amsa_tile_reader, 1);
  if (!reader) return NULL;
  reader->scratch = scratch;
  reader->start = AMSA_NEW(scratch, int32_t, model->actions * AMSA_LANES + 1);
  return reader;
}

static int read_rows(amsa_model *model, amsa_tile_reader *reader, const amsa_crowd *crowd,
                     int64_t tile, amsa_error *error) {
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
      reader->state = amsa_arena_grow(reader->scratch, reader->state, room, sizeof(int32_t));
      reader->node = amsa_arena_grow(reader->scratch, reader->node, room, sizeof(int32_t));
      reader->probability =
          amsa_arena_grow(reader->scratch, reader->probability, room, sizeof(double));
      AMSA_TRY(amsa_arena_check(reader->scratch, error));
    }
    for (int i = 0; i < count; i++, end++) {
      reader->state[end] = (int32_t)model->row_next[i];
      reader->node[end] = (int32_t)amsa_space_node(space, model->row_next[i], population);
      reader->probability[end] = model->row_probability[i];
    }
    reader->start[row + 1] = (int32_t)end;
  }
  return AMSA_OK;
}

static bool is_term(const amsa_tile_reader *reader, int32_t i, int32_t action, int32_t offset) {
  return i < reader->terms && reader->term[i].offset == offset && reader->term[i].action == action;
}

/* The action's term with this offset; or the number of terms, which the caller must then add. Lanes
 * tend to list their successors in the same order, so `guess` is tried first. */
static int32_t find_term(amsa_tile_reader *reader, int32_t guess, int32_t action, int32_t offset) {
  if (is_term(reader, guess, action, offset)) return guess;
  uint64_t at = amsa_mix((uint64_t)action << 32 | (uint32_t)offset);
  for (;; at++) {
    int32_t *place = &reader->place[at & (reader->places - 1)];
    if (!*place) *place = reader->terms + 1;
    if (*place > reader->terms || is_term(reader, *place - 1, action, offset)) return *place - 1;
  }
}

/* Sorts the rows into terms; false if that takes more than `most`. */
static bool find_terms(amsa_tile_reader *reader, int actions, int64_t first_node, int64_t most) {
  reader->terms = 0;
  memset(reader->place, 0, reader->places * sizeof *reader->place);
  for (int action = 0; action < actions; action++) {
    int32_t first = reader->terms;
    for (int l = 0; l < AMSA_LANES; l++) {
      const int32_t *start = &reader->start[action * AMSA_LANES + l];
      for (int32_t i = start[0], guess = first; i < start[1]; i++) {
        if (reader->probability[i] == 0) continue;
        int32_t offset = (int32_t)(reader->node[i] - (first_node + l));
        int64_t found = find_term(reader, guess, action, offset);
        if (found == reader->terms) {
          if (found == most) return false;
          reader->term[reader->terms++] = (amsa_term){.action = action, .offset = offset};
          memset(reader->weight + found * AMSA_LANES, 0, AMSA_LANES * sizeof(double));
        }
        reader->weight[found * AMSA_LANES + l] += reader->probability[i];
        guess = (int32_t)found + 1;
      }
    }
  }
  return true;
}

static uint64_t hash_terms(const amsa_tile_reader *reader) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < reader->terms; i++) {
    for (int l = 0; l < AMSA_LANES; l++)
      hash += (amsa_bits_of(reader->weight[i * AMSA_LANES + l]) >> 20) * (uint64_t)(2 * l * l + 1);
    hash = amsa_mix(hash + (uint64_t)reader->term[i].offset);
  }
  return hash;
}

static bool has_terms(const amsa_pattern *pattern, const amsa_tile_reader *reader) {
  if (!pattern || pattern->terms != reader->terms) return false;
  for (int32_t i = 0; i < reader->terms; i++)
    if (pattern->term[i].action != reader->term[i].action ||
        pattern->term[i].offset != reader->term[i].offset)
      return false;
  return memcmp(pattern->weight, reader->weight,
                (size_t)reader->terms * AMSA_LANES * sizeof(double)) == 0;
}

/* While sorting, `diagonal` holds a term's number. */
static int by_offset(const void *left, const void *right) {
  const amsa_term *a = left, *b = right;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  return (a->action > b->action) - (a->action < b->action);
}

static const amsa_pattern *make_pattern(amsa_model *model, amsa_tile_reader *reader) {
  int32_t terms = reader->terms;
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
  memcpy(weight, reader->weight, (size_t)terms * AMSA_LANES * sizeof(double));
  for (int32_t i = 0; i < terms; i++) {
    term[i] = reader->term[i];
    pattern->action_start[term[i].action + 1]++;
    reader->term[i].diagonal = i;
  }
  pattern->even = true;
  for (int64_t i = 0; i < (int64_t)terms * AMSA_LANES; i++)
    pattern->even &= weight[i] == weight[i - i % AMSA_LANES];
  for (int action = 0; action < model->actions; action++)
    pattern->action_start[action + 1] += pattern->action_start[action];
  qsort(reader->term, (size_t)terms, sizeof(amsa_term), by_offset);
  for (int32_t i = 0; i < terms; i++) {
    if (i == 0 || reader->term[i].offset != reader->term[i - 1].offset) pattern->diagonals++;
    pattern->diagonal_start[pattern->diagonals] = i + 1;
    pattern->by_diagonal[i] = reader->term[i].diagonal;
    term[reader->term[i].diagonal].diagonal = pattern->diagonals - 1;
  }
  return pattern;
}

static int store_banded(amsa_model *model, amsa_tile_reader *reader, int64_t first_node,
                        amsa_tile *tile, amsa_error *error) {
  const amsa_pattern **known = &reader->known[hash_terms(reader) % KNOWN_PATTERNS];
  if (!has_terms(*known, reader)) *known = make_pattern(model, reader);
  const amsa_pattern *pattern = *known;
  if (pattern && reader->slots_left < pattern->diagonals) {
    reader->slots_left =
        (int64_t)pattern->diagonals * (model->space.tiles < 1024 ? model->space.tiles : 1024);
    reader->slots = AMSA_NEW(&model->arena, int32_t, reader->slots_left);
  }
  if (!pattern || !reader->slots) return amsa_arena_check(&model->arena, error);
  *tile = (amsa_tile){.pattern = pattern, .slot = reader->slots, .weight = pattern->weight};
  reader->slots += pattern->diagonals;
  reader->slots_left -= pattern->diagonals;
  for (int32_t i = 0; i < pattern->terms; i++)
    tile->slot[pattern->term[i].diagonal] = (int32_t)(first_node + pattern->term[i].offset);
  return AMSA_OK;
}

static void *copy_of(amsa_arena *arena, const void *data, int64_t count, size_t size) {
  void *copy = amsa_arena_take(arena, count, size);
  return copy && count ? memcpy(copy, data, (size_t)count * size) : copy;
}

int amsa_tile_read(amsa_model *model, amsa_tile_reader *reader, const amsa_crowd *crowd,
                   int64_t tile, amsa_error *error) {
  AMSA_TRY(read_rows(model, reader, crowd, tile, error));
  int rows = model->actions * AMSA_LANES;
  int64_t entries = reader->start[rows], first_node = (model->space.first_tile + tile) * AMSA_LANES;
  amsa_tile *stored = &model->kernel->tile[tile];
  bool changes = model->moving || model->simulator;
  if (!changes) {
    int64_t most = MOST_FILL * entries / AMSA_LANES;
    reader->term = amsa_arena_grow(reader->scratch, reader->term, most, sizeof(amsa_term));
    reader->places = 2;
    while (reader->places <= 2 * (uint64_t)most) reader->places *= 2;
    reader->place =
        amsa_arena_grow(reader->scratch, reader->place, (int64_t)reader->places, sizeof(int32_t));
    reader->weight =
        amsa_arena_grow(reader->scratch, reader->weight, most * AMSA_LANES, sizeof(double));
    AMSA_TRY(amsa_arena_check(reader->scratch, error));
    if (find_terms(reader, model->actions, first_node, most))
      return store_banded(model, reader, first_node, stored, error);
  }
  stored->start = copy_of(&model->arena, reader->start, rows + 1, sizeof(int32_t));
  stored->slot = copy_of(&model->arena, reader->node, entries, sizeof(int32_t));
  stored->weight = copy_of(&model->arena, reader->probability, entries, sizeof(double));
  if (changes) stored->state = copy_of(&model->arena, reader->state, entries, sizeof(int32_t));
  return amsa_arena_check(&model->arena, error);
}
