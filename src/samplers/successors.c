#include "samplers/successors.h"

#include "base/elementary.h"
#include "base/random.h"

enum { KNOWN_TILES = 1 << 12 };

static double tile_bytes(const amsa_game_info *info) {
  double lanes = fmin((double)info->states, AMSA_LANES);
  return 500 + amsa_game_width(info) * (12 * AMSA_LANES + 20 * lanes * info->mean_successors);
}

/* Rows that change with time are kept for all times if that takes little memory. */
static int64_t layers_kept(const amsa_game_info *info) {
  double tiles = amsa_space_largest_block(info->states, info->populations, 1) / AMSA_LANES;
  bool fit = (double)info->horizon * tiles * tile_bytes(info) < 0x1p27;
  return info->transition_sees && info->horizon && fit ? info->horizon : 1;
}

double amsa_successors_bytes(const amsa_game_info *info) {
  bool shared = info->grid[0] && !info->transition_sees && info->states > 1 << 16;
  return (double)layers_kept(info) * tile_bytes(info) / AMSA_LANES / (shared ? 8 : 1);
}

/* ---- Reading the model ---- */

/* Tiles are stored end to end, so that a sweep over them reads memory in order. */
typedef struct {
  char *next;
  size_t left, taken;
} slab;

typedef struct {
  const amsa_model *model;
  amsa_arena scratch;
  slab for_singles, for_binomials;
  int rows;
  int64_t first_node;  /* global, of the tile in hand */
  amsa_tile_rows tile; /* in hand */
  uint32_t *filled;    /* by row: where its next entry goes */
  double *probability; /* room for a row */
  uint32_t *work;
  amsa_tile_rows *known[KNOWN_TILES]; /* by hash; a collision only costs memory */
} reader;

static void count_entry(void *context, int64_t row, int64_t slot, double probability) {
  (void)slot, (void)probability;
  ((reader *)context)->filled[row]++;
}

static void put_entry(reader *self, int64_t row, int64_t successor, double probability) {
  uint32_t entry = self->filled[row]++;
  double *sum = self->tile.cumulative + entry + row;
  self->tile.column[entry] = (amsa_alias){.outcome = {(uint32_t)successor}};
  sum[1] = sum[0] + probability;
}

static void read_entry(void *context, int64_t row, int64_t slot, double probability) {
  reader *self = context;
  put_entry(self, row, amsa_model_slot_node(self->model, slot) - self->first_node, probability);
}

static int read_tile(reader *self, int64_t t, amsa_error *error) {
  amsa_tile_rows *tile = &self->tile;
  int rows = self->rows, lanes = amsa_tile_lanes(&self->model->space, t);
  self->first_node = (self->model->space.first_tile + t) * AMSA_LANES;
  memset(self->filled, 0, (size_t)rows * sizeof *self->filled);
  amsa_model_visit_possible(self->model, t, count_entry, self);
  tile->longest = 1;
  for (int row = 0; row < rows; row++) {
    uint32_t length = self->filled[row] ? self->filled[row] : row % AMSA_LANES < lanes;
    tile->start[row + 1] = tile->start[row] + length;
    tile->longest = length > tile->longest ? length : tile->longest;
  }
  int64_t entries = tile->start[rows];
  tile->even = entries == (int64_t)rows * tile->longest;
  tile->column = amsa_arena_grow(&self->scratch, tile->column, entries, sizeof(amsa_alias));
  tile->cumulative =
      amsa_arena_grow(&self->scratch, tile->cumulative, entries + rows, sizeof(double));
  AMSA_TRY(amsa_arena_check(&self->scratch, error));
  for (int row = 0; row < rows; row++) {
    bool illegal = !self->filled[row] && row % AMSA_LANES < lanes;
    self->filled[row] = tile->start[row];
    tile->cumulative[tile->start[row] + row] = 0;
    if (illegal) put_entry(self, row, row % AMSA_LANES, 1);
  }
  amsa_model_visit_possible(self->model, t, read_entry, self);
  return AMSA_OK;
}

/* The sizes of a tile's three arrays. */
typedef struct {
  size_t start, column, cumulative;
} sizes;

static sizes sizes_of(const reader *self) {
  size_t rows = (size_t)self->rows, entries = self->tile.start[rows];
  return (sizes){(rows + 1) * sizeof(uint32_t), entries * sizeof(amsa_alias),
                 (entries + rows) * sizeof(double)};
}

static void *carve(slab *from, amsa_arena *arena, size_t bytes) {
  bytes = (bytes + 7) / 8 * 8;
  if (from->left < bytes) {
    from->left = bytes + (from->taken < 1 << 24 ? from->taken : 1 << 24);
    from->next = amsa_arena_take(arena, (int64_t)from->left, 1);
  }
  if (!from->next) return NULL;
  from->left -= bytes, from->taken += bytes, from->next += bytes;
  return from->next - bytes;
}

static amsa_tile_rows *store(reader *self, amsa_arena *arena) {
  sizes size = sizes_of(self);
  amsa_tile_rows *stored =
      carve(&self->for_singles, arena, sizeof *stored + size.start + size.column);
  double *cumulative = carve(&self->for_binomials, arena, size.cumulative);
  if (!stored || !cumulative) return NULL;
  *stored = self->tile;
  stored->start = memcpy(stored + 1, self->tile.start, size.start);
  stored->column = memcpy(stored->start + self->rows + 1, self->tile.column, size.column);
  stored->cumulative = memcpy(cumulative, self->tile.cumulative, size.cumulative);
  return stored;
}

static void build_aliases(const reader *self, amsa_tile_rows *tile) {
  for (int row = 0; row < self->rows; row++) {
    uint32_t start = tile->start[row], length = tile->start[row + 1] - start;
    const double *cumulative = tile->cumulative + start + row;
    for (uint32_t i = 0; i < length; i++) self->probability[i] = cumulative[i + 1] - cumulative[i];
    if (length) amsa_alias_build(length, self->probability, self->work, tile->column + start);
  }
}

static bool is_in_hand(const reader *self, const amsa_tile_rows *other) {
  sizes size = sizes_of(self);
  bool same = other && memcmp(other->start, self->tile.start, size.start) == 0 &&
              memcmp(other->cumulative, self->tile.cumulative, size.cumulative) == 0;
  for (uint32_t i = 0; same && i < other->start[self->rows]; i++)
    same = other->column[i].outcome[0] == self->tile.column[i].outcome[0];
  return same;
}

/* For rows that never change. */
static amsa_tile_rows *share(reader *self, amsa_arena *arena) {
  const amsa_tile_rows *tile = &self->tile;
  uint64_t hash = 0;
  for (uint32_t i = 0; i < tile->start[self->rows]; i++)
    hash = 31 * hash + tile->column[i].outcome[0] + (amsa_bits_of(tile->cumulative[i]) >> 20);
  amsa_tile_rows **known = &self->known[amsa_mix(hash) % KNOWN_TILES];
  if (is_in_hand(self, *known))
    (*known)->shared = true;
  else if ((*known = store(self, arena)))
    build_aliases(self, *known);
  return *known;
}

static int read_tiles(amsa_successors *self, reader *from, amsa_arena *arena, amsa_error *error) {
  from->tile.start = AMSA_NEW(&from->scratch, uint32_t, from->rows + 1);
  from->probability = AMSA_NEW(&from->scratch, double, self->model->info->successors);
  from->work = AMSA_NEW(&from->scratch, uint32_t, self->model->info->successors);
  from->filled = AMSA_NEW(&from->scratch, uint32_t, from->rows);
  AMSA_TRY(amsa_arena_check(&from->scratch, error));
  for (int64_t t = 0; t < self->tiles; t++) {
    AMSA_TRY(amsa_model_poll(self->model, error));
    AMSA_TRY(read_tile(from, self->first_tile + t, error));
    for (int64_t layer = 0; layer < self->layers; layer++)
      self->tile[layer * self->tiles + t] =
          self->model->moving ? store(from, arena) : share(from, arena);
    AMSA_TRY(amsa_arena_check(arena, error));
    if (from->tile.start[from->rows] > self->most_entries)
      self->most_entries = from->tile.start[from->rows];
  }
  return AMSA_OK;
}

int amsa_successors_open(amsa_successors *self, amsa_model *model, int64_t first_tile,
                         int64_t tiles, amsa_arena *arena, amsa_error *error) {
  *self = (amsa_successors){model, first_tile, tiles, .layers = layers_kept(model->info)};
  self->tile = AMSA_NEW(arena, amsa_tile_rows *, self->layers * tiles);
  AMSA_TRY(amsa_arena_check(arena, error));
  reader from = {.model = model, .rows = model->actions * AMSA_LANES};
  int code = read_tiles(self, &from, arena, error);
  amsa_arena_release(&from.scratch);
  return code;
}

/* ---- While agents move ---- */

static void refresh_row(amsa_model *model, const amsa_crowd *crowd, int64_t tile, int row,
                        amsa_tile_rows *rows) {
  int64_t node = tile * AMSA_LANES + row % AMSA_LANES;
  int action = row / AMSA_LANES, population = amsa_tile_population(&model->space, tile);
  uint32_t start = rows->start[row], length = rows->start[row + 1] - start;
  if (!length || !amsa_model_legal(model, node, action)) return;
  uint32_t changed = length ^ (uint32_t)amsa_model_row(model, crowd, node, action);
  uint32_t first_node = (uint32_t)(model->space.first_tile + tile) * AMSA_LANES;
  double *cumulative = rows->cumulative + start + row, sum = 0;
  if (!changed)
    for (uint32_t i = 0; i < length; i++) {
      changed |= (uint32_t)amsa_space_node(&model->space, model->row_next[i], population) ^
                 (first_node + rows->column[start + i].outcome[0]);
      cumulative[i + 1] = sum += model->row_probability[i];
    }
  if (changed) amsa_model_fault_changed_row(model, node, action);
}

const amsa_tile_rows *amsa_successors_in(amsa_successors *self, int64_t tile,
                                         const amsa_crowd *crowd, int64_t version) {
  amsa_model *model = self->model;
  if (!model->moving) return self->tile[tile];
  amsa_tile_rows *rows = self->tile[crowd->time % self->layers * self->tiles + tile];
  version = version * model->layers + crowd->time;
  if (rows->version == version) return rows;
  amsa_model_hold_crowd(model, true);
  for (int row = 0; row < model->actions * AMSA_LANES; row++)
    refresh_row(model, crowd, self->first_tile + tile, row, rows);
  amsa_model_hold_crowd(model, false);
  rows->version = version;
  return rows;
}
