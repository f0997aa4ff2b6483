/* Setting up a block's transitions: its tiles, the nodes of other ranks that they reach, and the
 * two exchanges with those ranks. */
#include "model/kernel.h"

#include "base/elementary.h"
#include "base/random.h"

#include <stdlib.h>

/* Makes room for `count` entries in one of the builder's arrays. */
#define RESERVE(self, array, count) \
  ((self)->array = amsa_arena_grow(&(self)->scratch, (self)->array, count, sizeof *(self)->array))

enum {
  MOST_FILL = 3, /* a banded tile has at most this many weights for each non-zero */
  KNOWN_PATTERNS = 1 << 12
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
  int32_t *slots;                            /* room for banded tiles' slots, taken in bulk */
  int64_t slots_left;

  /* The ghosts, which are other ranks' nodes that this rank reaches. */
  int64_t first, end, all; /* this rank's own nodes, and the number of all nodes */
  int32_t *targets;        /* the ghost that each entry of `outgoing` is for */
  uint64_t *bits;          /* the set of them, from node `low` on */
  int64_t low;
  int32_t *before; /* how many precede each word */
} builder;

/* ---- Tiles, with global nodes in place of slots ---- */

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
  if (pattern && self->slots_left < pattern->diagonals) {
    self->slots_left =
        (int64_t)pattern->diagonals * (model->space.tiles < 1024 ? model->space.tiles : 1024);
    self->slots = AMSA_NEW(&model->arena, int32_t, self->slots_left);
  }
  if (!pattern || !self->slots) return amsa_arena_check(&model->arena, error);
  *tile = (amsa_tile){.pattern = pattern, .slot = self->slots, .weight = pattern->weight};
  self->slots += pattern->diagonals;
  self->slots_left -= pattern->diagonals;
  for (int32_t i = 0; i < pattern->terms; i++)
    tile->slot[pattern->term[i].diagonal] = (int32_t)(first_node + pattern->term[i].offset);
  return AMSA_OK;
}

static void *copy_of(amsa_arena *arena, const void *data, int64_t count, size_t size) {
  void *copy = amsa_arena_take(arena, count, size);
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
  stored->start = copy_of(&model->arena, self->start, rows + 1, sizeof(int32_t));
  stored->slot = copy_of(&model->arena, self->node, entries, sizeof(int32_t));
  stored->weight = copy_of(&model->arena, self->probability, entries, sizeof(double));
  if (changes) stored->state = copy_of(&model->arena, self->state, entries, sizeof(int32_t));
  return amsa_arena_check(&model->arena, error);
}

/* ---- Other ranks ---- */

/* Goes through the contributions to other ranks in the order in which a push adds them. Without
 * `targets` it counts them by owner; with them, `next` is where each owner's run goes on. */
static void list_exports(amsa_model *model, const builder *self, int64_t *next) {
  amsa_kernel *kernel = model->kernel;
  kernel->exports = 0;
  for (int32_t t = 0; t < model->space.tiles; t++) {
    const amsa_tile *tile = &kernel->tile[t];
    int lanes = tile->pattern ? AMSA_LANES : 1, last_owner = -1;
    amsa_export last = {0};
    for (int32_t i = 0, slots = (int32_t)amsa_tile_slots(model, tile); i < slots; i++) {
      if (tile->slot[i] >= self->first && tile->slot[i] + lanes <= self->end) continue;
      for (int l = 0; l < lanes; l++) {
        int32_t node = tile->slot[i] + l;
        if (node < 0 || node >= self->all || (node >= self->first && node < self->end)) continue;
        int owner = amsa_space_owner(&model->space, node);
        int64_t position = next[owner]++;
        bool adjacent = owner == last_owner &&
                        i * lanes + l == last.contribution + (int)last.count &&
                        (lanes > 1 ? l > 0 : last.count < AMSA_LANES);
        if (!adjacent) {
          last = (amsa_export){t, i * lanes + l, (uint64_t)position, 0};
          last_owner = owner;
          kernel->exports++;
        }
        last.count++;
        if (!self->targets) continue;
        self->targets[position] = node;
        kernel->export[kernel->exports - 1] = last;
      }
    }
  }
}

static int find_exports(amsa_model *model, builder *self, amsa_error *error) {
  amsa_kernel *kernel = model->kernel;
  int ranks = model->space.comm->size;
  int64_t *next = AMSA_NEW(&self->scratch, int64_t, ranks + 1);
  AMSA_TRY(amsa_arena_check(&self->scratch, error));
  list_exports(model, self, next + 1);
  for (int rank = 0; rank < ranks; rank++) next[rank + 1] += next[rank];
  kernel->outgoing_count = next[ranks];
  self->targets = AMSA_NEW(&self->scratch, int32_t, kernel->outgoing_count);
  kernel->export = AMSA_NEW(&model->arena, amsa_export, kernel->exports);
  kernel->outgoing = AMSA_NEW(&model->arena, double, kernel->outgoing_count);
  AMSA_TRY(amsa_arena_check(&self->scratch, error));
  AMSA_TRY(amsa_arena_check(&model->arena, error));
  list_exports(model, self, next);
  return AMSA_OK;
}

static int64_t ghosts_before(const builder *self, int64_t node) {
  int64_t at = node - self->low;
  return self->before[at / 64] +
         __builtin_popcountll(self->bits[at / 64] & (((uint64_t)1 << at % 64) - 1));
}

static int find_ghosts(amsa_model *model, builder *self, amsa_error *error) {
  amsa_kernel *kernel = model->kernel;
  int64_t high = self->first;
  self->low = self->first;
  for (int64_t i = 0; i < kernel->outgoing_count; i++) {
    if (self->targets[i] < self->low) self->low = self->targets[i];
    if (self->targets[i] > high) high = self->targets[i];
  }
  int64_t words = (high - self->low) / 64 + 1;
  self->bits = AMSA_NEW(&self->scratch, uint64_t, words);
  self->before = AMSA_NEW(&self->scratch, int32_t, words + 1);
  AMSA_TRY(amsa_arena_check(&self->scratch, error));
  for (int64_t i = 0; i < kernel->outgoing_count; i++) {
    int64_t at = self->targets[i] - self->low;
    self->bits[at / 64] |= (uint64_t)1 << at % 64;
  }
  for (int64_t i = 0; i < words; i++)
    self->before[i + 1] = self->before[i] + __builtin_popcountll(self->bits[i]);

  kernel->ghosts = self->before[words];
  kernel->ghost = AMSA_NEW(&model->arena, int32_t, kernel->ghosts);
  AMSA_TRY(amsa_arena_check(&model->arena, error));
  for (int64_t i = 0, count = 0; i < words; i++)
    for (uint64_t bits = self->bits[i]; bits; bits &= bits - 1)
      kernel->ghost[count++] = (int32_t)(self->low + 64 * i + __builtin_ctzll(bits));
  kernel->ghosts_below = ghosts_before(self, self->first);
  kernel->own = (kernel->ghosts_below + 2 * AMSA_LANES - 1) / AMSA_LANES * AMSA_LANES;
  kernel->slots =
      kernel->own + model->space.nodes + kernel->ghosts - kernel->ghosts_below + AMSA_LANES;
  return AMSA_OK;
}

static int64_t slot_of(const amsa_kernel *kernel, const builder *self, int64_t node) {
  if (node < 0) return slot_of(kernel, self, 0) + node;
  if (node >= self->first && node < self->end) return kernel->own + node - self->first;
  int64_t slot = kernel->own - kernel->ghosts_below + ghosts_before(self, node);
  return node < self->first ? slot : slot + self->end - self->first;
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
  AMSA_TRY(find_exports(model, self, error));
  AMSA_TRY(find_ghosts(model, self, error));
  for (const amsa_tile *tile = kernel->tile; tile < kernel->tile + model->space.tiles; tile++)
    for (int64_t i = 0, slots = amsa_tile_slots(model, tile); i < slots; i++)
      tile->slot[i] = (int32_t)slot_of(kernel, self, tile->slot[i]);

  kernel->shelf[0] = AMSA_NEW(arena, double, kernel->slots);
  kernel->shelf[1] = AMSA_NEW(arena, double, kernel->slots);
  kernel->arrivals = AMSA_NEW(arena, double, kernel->slots);
  kernel->flow = AMSA_NEW(arena, double, rows);
  kernel->words = AMSA_NEW(arena, uint64_t, rows);
  kernel->contributions = AMSA_NEW(arena, double, most_weights);
  kernel->drawn = AMSA_NEW(arena, double, most_weights);
  return amsa_arena_check(arena, error);
}

int amsa_kernel_open(amsa_model *model, const amsa_crowd *start, amsa_error *error) {
  const amsa_space *space = &model->space;
  amsa_arena *arena = &model->arena;
  builder self = {.first = space->first_tile * AMSA_LANES, .all = space->all_tiles * AMSA_LANES};
  self.end = self.first + space->nodes;
  int code = amsa_comm_agree(space->comm, build(model, &self, start, error), error);
  amsa_kernel *kernel = model->kernel;
  if (!code)
    code = amsa_halo_open(&kernel->reads, space, kernel->ghosts, kernel->ghost, arena, error);
  if (!code)
    code =
        amsa_halo_open(&kernel->writes, space, kernel->outgoing_count, self.targets, arena, error);
  amsa_arena_release(&self.scratch);
  return code;
}

int64_t amsa_model_slot_node(const amsa_model *model, int64_t slot) {
  const amsa_kernel *kernel = model->kernel;
  int64_t local = slot - kernel->own;
  if (local >= 0 && local < model->space.nodes) return model->space.first_tile * AMSA_LANES + local;
  return kernel->ghost[kernel->ghosts_below + (local < 0 ? local : local - model->space.nodes)];
}
