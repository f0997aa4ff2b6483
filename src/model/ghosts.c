/* The *ghosts* of a block, which are the nodes of other ranks that its tiles reach, and the two
 * exchanges with those ranks. Time and memory go with the ghosts, not with the game or the ranks.
 */
#include "model/kernel.h"

#include "base/random.h"

#include <stdlib.h>

_Static_assert(AMSA_LANES == 32, "a tile's lanes are the bits of a word");

/* A tile of another rank. */
typedef struct {
  int32_t tile;
  uint32_t lanes; /* a bit for each ghost; 0 in a free place of the table */
  int32_t before; /* the ghosts in earlier tiles */
  int32_t owner;  /* counted among the ranks that own ghosts */
  int64_t contributions;
} ghost_tile;

typedef struct {
  amsa_arena scratch;
  int64_t first, end, all; /* this rank's own nodes, and the number of all nodes */
  ghost_tile *table;       /* by hash, and never more than half full */
  uint64_t places;
  int64_t *next;    /* by owner: where its run of `outgoing` goes on */
  int32_t *targets; /* the ghost that each entry of `outgoing` is for */
} finder;

static bool is_own(const finder *self, int64_t node, int lanes) {
  return node >= self->first && node + lanes <= self->end;
}

static int lanes_of_slot(const amsa_tile *tile) { return tile->pattern ? AMSA_LANES : 1; }

/* The place of a node's tile, which is free if the tile is new. */
static ghost_tile *look_up(const finder *self, int64_t node) {
  for (uint64_t at = amsa_mix((uint64_t)node / AMSA_LANES);; at++) {
    ghost_tile *place = &self->table[at & (self->places - 1)];
    if (!place->lanes || place->tile == node / AMSA_LANES) return place;
  }
}

static int allocate_table(const amsa_model *model, finder *self, amsa_error *error) {
  int64_t most = 0, others = model->space.all_tiles - model->space.tiles;
  for (int64_t t = 0; t < model->space.tiles && most < others; t++) {
    const amsa_tile *tile = &model->kernel->tile[t];
    for (int64_t i = 0, slots = amsa_tile_slots(model, tile); i < slots; i++)
      most += is_own(self, tile->slot[i], lanes_of_slot(tile)) ? 0 : 2;
  }
  self->places = 2;
  while (self->places < 2 * (uint64_t)(most < others ? most : others)) self->places *= 2;
  self->table = AMSA_NEW(&self->scratch, ghost_tile, (int64_t)self->places);
  return amsa_arena_check(&self->scratch, error);
}

/* Goes through the contributions to other ranks in the order in which a push adds them. Without
 * `targets` it fills the table and counts the exports; with them, it writes both. */
static void list_exports(amsa_model *model, finder *self) {
  amsa_kernel *kernel = model->kernel;
  kernel->exports = 0;
  for (int32_t t = 0; t < model->space.tiles; t++) {
    const amsa_tile *tile = &kernel->tile[t];
    int lanes = lanes_of_slot(tile), last_owner = -1;
    amsa_export last = {0};
    for (int32_t i = 0, slots = (int32_t)amsa_tile_slots(model, tile); i < slots; i++) {
      if (is_own(self, tile->slot[i], lanes)) continue;
      for (int l = 0; l < lanes; l++) {
        int32_t node = tile->slot[i] + l;
        if (node < 0 || node >= self->all || is_own(self, node, 1)) continue;
        ghost_tile *place = look_up(self, node);
        if (!place->lanes)
          *place = (ghost_tile){node / AMSA_LANES, .owner = amsa_space_owner(&model->space, node)};
        place->lanes |= (uint32_t)1 << node % AMSA_LANES;
        int64_t position = self->targets ? self->next[place->owner]++ : place->contributions++;
        bool adjacent = place->owner == last_owner &&
                        i * lanes + l == last.contribution + (int)last.count &&
                        (lanes > 1 ? l > 0 : last.count < AMSA_LANES);
        if (!adjacent) {
          last = (amsa_export){t, i * lanes + l, (uint64_t)position, 0};
          last_owner = place->owner;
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

static int by_value(const void *left, const void *right) {
  return *(const int32_t *)left - *(const int32_t *)right;
}

/* Lists the ghosts in order, and turns the table's ranks into its numbers of owners. */
static int list_ghosts(amsa_model *model, finder *self, amsa_error *error) {
  amsa_kernel *kernel = model->kernel;
  int32_t *tiles = AMSA_NEW(&self->scratch, int32_t, (int64_t)self->places / 2);
  AMSA_TRY(amsa_arena_check(&self->scratch, error));
  int64_t count = 0;
  for (const ghost_tile *place = self->table; place < self->table + self->places; place++) {
    if (place->lanes) tiles[count++] = place->tile;
    kernel->ghosts += __builtin_popcount(place->lanes);
  }
  qsort(tiles, (size_t)count, sizeof *tiles, by_value);
  self->next = AMSA_NEW(&self->scratch, int64_t, count);
  kernel->ghost = AMSA_NEW(&model->arena, int32_t, kernel->ghosts);
  AMSA_TRY(amsa_arena_check(&self->scratch, error));
  AMSA_TRY(amsa_arena_check(&model->arena, error));

  for (int32_t i = 0, ghosts = 0, owners = 0, rank = -1; i < count; i++) {
    ghost_tile *place = look_up(self, (int64_t)tiles[i] * AMSA_LANES);
    if (place->owner != rank) self->next[owners++] = kernel->outgoing_count;
    rank = place->owner;
    place->owner = owners - 1;
    place->before = ghosts;
    kernel->outgoing_count += place->contributions;
    for (uint32_t lanes = place->lanes; lanes; lanes &= lanes - 1)
      kernel->ghost[ghosts++] = place->tile * AMSA_LANES + __builtin_ctz(lanes);
    if (place->tile < model->space.first_tile) kernel->ghosts_below = ghosts;
  }
  return AMSA_OK;
}

static int64_t slot_of(const amsa_kernel *kernel, const finder *self, int64_t node) {
  if (node < 0) return slot_of(kernel, self, 0) + node;
  if (is_own(self, node, 1)) return kernel->own + node - self->first;
  const ghost_tile *place = look_up(self, node);
  int64_t slot = kernel->own - kernel->ghosts_below + place->before +
                 __builtin_popcount(place->lanes & (((uint32_t)1 << node % AMSA_LANES) - 1));
  return node < self->first ? slot : slot + self->end - self->first;
}

static int find_ghosts(amsa_model *model, finder *self, amsa_error *error) {
  amsa_kernel *kernel = model->kernel;
  amsa_arena *arena = &model->arena;
  AMSA_TRY(allocate_table(model, self, error));
  list_exports(model, self);
  AMSA_TRY(list_ghosts(model, self, error));
  kernel->own = (kernel->ghosts_below + 2 * AMSA_LANES - 1) / AMSA_LANES * AMSA_LANES;
  kernel->slots =
      kernel->own + model->space.nodes + kernel->ghosts - kernel->ghosts_below + AMSA_LANES;

  self->targets = AMSA_NEW(&self->scratch, int32_t, kernel->outgoing_count);
  kernel->export = AMSA_NEW(arena, amsa_export, kernel->exports);
  kernel->outgoing = AMSA_NEW(arena, double, kernel->outgoing_count);
  kernel->shelf[0] = AMSA_NEW(arena, double, kernel->slots);
  kernel->shelf[1] = AMSA_NEW(arena, double, kernel->slots);
  kernel->arrivals = AMSA_NEW(arena, double, kernel->slots);
  AMSA_TRY(amsa_arena_check(&self->scratch, error));
  AMSA_TRY(amsa_arena_check(arena, error));
  list_exports(model, self);
  for (const amsa_tile *tile = kernel->tile; tile < kernel->tile + model->space.tiles; tile++)
    for (int64_t i = 0, slots = amsa_tile_slots(model, tile); i < slots; i++)
      tile->slot[i] = (int32_t)slot_of(kernel, self, tile->slot[i]);
  return AMSA_OK;
}

int amsa_ghosts_open(amsa_model *model, amsa_error *error) {
  const amsa_space *space = &model->space;
  amsa_kernel *kernel = model->kernel;
  amsa_arena *arena = &model->arena;
  finder self = {.first = space->first_tile * AMSA_LANES, .all = space->all_tiles * AMSA_LANES};
  self.end = self.first + space->nodes;
  int code = amsa_comm_agree(space->comm, find_ghosts(model, &self, error), error);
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
