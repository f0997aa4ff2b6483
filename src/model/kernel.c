/* Setting up a block's transitions: its tiles, the nodes of other ranks that they reach, and the
 * two exchanges with those ranks. */
#include "model/kernel.h"
#include "model/parts.h"

/* The set of other ranks' nodes that this rank reaches, as bits over the range that it reaches. */
typedef struct {
  int64_t low, high;       /* that range */
  int64_t first, end, all; /* this rank's own nodes, and the number of all nodes */
  uint64_t *bits;
  int32_t *before; /* how many ghosts precede each word */
} ghost_set;

static int lanes_of_slot(const amsa_tile *tile) { return tile->pattern ? AMSA_LANES : 1; }

static bool is_ghost(const ghost_set *set, int64_t node) {
  return node >= 0 && node < set->all && (node < set->first || node >= set->end);
}

static int64_t ghosts_before(const ghost_set *set, int64_t node) {
  int64_t at = node - set->low;
  return set->before[at / 64] +
         __builtin_popcountll(set->bits[at / 64] & (((uint64_t)1 << at % 64) - 1));
}

static void mark_ghosts(const amsa_model *model, ghost_set *set) {
  for (int64_t t = 0; t < model->space.tiles; t++) {
    const amsa_tile *tile = &model->kernel->tile[t];
    int lanes = lanes_of_slot(tile);
    for (int64_t i = 0, slots = amsa_tile_slots(model, tile); i < slots; i++) {
      if (tile->slot[i] >= set->first && tile->slot[i] + lanes <= set->end) continue;
      for (int64_t node = tile->slot[i]; node < tile->slot[i] + lanes; node++)
        if (is_ghost(set, node))
          set->bits[(node - set->low) / 64] |= (uint64_t)1 << (node - set->low) % 64;
    }
  }
}

static int find_ghosts(amsa_model *model, ghost_set *set, int64_t *ghosts, amsa_arena *scratch,
                       amsa_error *error) {
  amsa_kernel *kernel = model->kernel;
  set->low = set->first = model->space.first_tile * AMSA_LANES;
  set->high = set->end = set->first + model->space.nodes;
  set->all = model->space.all_tiles * AMSA_LANES;
  for (const amsa_tile *tile = kernel->tile; tile < kernel->tile + model->space.tiles; tile++)
    for (int64_t i = 0, slots = amsa_tile_slots(model, tile); i < slots; i++) {
      if (tile->slot[i] < set->low) set->low = tile->slot[i];
      if (tile->slot[i] + AMSA_LANES > set->high) set->high = tile->slot[i] + AMSA_LANES;
    }
  int64_t words = (set->high - set->low) / 64 + 1;
  set->bits = AMSA_NEW(scratch, uint64_t, words);
  set->before = AMSA_NEW(scratch, int32_t, words + 1);
  AMSA_TRY(amsa_arena_check(scratch, error));
  mark_ghosts(model, set);
  for (int64_t i = 0; i < words; i++)
    set->before[i + 1] = set->before[i] + __builtin_popcountll(set->bits[i]);

  *ghosts = set->before[words];
  kernel->ghost = AMSA_NEW(&model->arena, int32_t, *ghosts);
  AMSA_TRY(amsa_arena_check(&model->arena, error));
  for (int64_t i = 0, count = 0; i < words; i++)
    for (uint64_t bits = set->bits[i]; bits; bits &= bits - 1)
      kernel->ghost[count++] = (int32_t)(set->low + 64 * i + __builtin_ctzll(bits));
  kernel->ghosts_below = ghosts_before(set, set->first);
  kernel->own = (kernel->ghosts_below + 2 * AMSA_LANES - 1) / AMSA_LANES * AMSA_LANES;
  kernel->slots = kernel->own + model->space.nodes + *ghosts - kernel->ghosts_below + AMSA_LANES;
  return AMSA_OK;
}

static int64_t slot_of(const amsa_kernel *kernel, const ghost_set *set, int64_t node) {
  if (node < 0) return slot_of(kernel, set, 0) + node;
  if (node >= set->first && node < set->end) return kernel->own + node - set->first;
  int64_t slot = kernel->own - kernel->ghosts_below + ghosts_before(set, node);
  return node < set->first ? slot : slot + set->end - set->first;
}

/* Goes through the contributions to other ranks in the order in which a push adds them. Without
 * `targets` it counts them by owner; with it, `next` is where each owner's run goes on. */
static void list_exports(amsa_model *model, const ghost_set *set, int64_t *next, int32_t *targets) {
  amsa_kernel *kernel = model->kernel;
  kernel->exports = 0;
  for (int32_t t = 0; t < model->space.tiles; t++) {
    const amsa_tile *tile = &kernel->tile[t];
    int lanes = lanes_of_slot(tile), last_owner = -1;
    amsa_export last = {0};
    for (int32_t i = 0, slots = (int32_t)amsa_tile_slots(model, tile); i < slots; i++) {
      if (tile->slot[i] >= set->first && tile->slot[i] + lanes <= set->end) continue;
      for (int l = 0; l < lanes; l++) {
        if (!is_ghost(set, tile->slot[i] + l)) continue;
        int owner = amsa_space_owner(&model->space, tile->slot[i] + l);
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
        if (!targets) continue;
        targets[position] = tile->slot[i] + l;
        kernel->export[kernel->exports - 1] = last;
      }
    }
  }
}

static int find_exports(amsa_model *model, const ghost_set *set, int32_t **targets,
                        amsa_arena *scratch, amsa_error *error) {
  amsa_kernel *kernel = model->kernel;
  int ranks = model->space.comm->size;
  int64_t *next = AMSA_NEW(scratch, int64_t, ranks + 1);
  AMSA_TRY(amsa_arena_check(scratch, error));
  list_exports(model, set, next + 1, NULL);
  for (int rank = 0; rank < ranks; rank++) next[rank + 1] += next[rank];
  kernel->outgoing_count = next[ranks];
  *targets = AMSA_NEW(scratch, int32_t, kernel->outgoing_count);
  kernel->export = AMSA_NEW(&model->arena, amsa_export, kernel->exports);
  kernel->outgoing = AMSA_NEW(&model->arena, double, kernel->outgoing_count);
  AMSA_TRY(amsa_arena_check(scratch, error));
  AMSA_TRY(amsa_arena_check(&model->arena, error));
  list_exports(model, set, next, *targets);
  return AMSA_OK;
}

static int read_tiles(amsa_model *model, const amsa_crowd *start, amsa_arena *scratch,
                      amsa_error *error) {
  amsa_kernel *kernel = model->kernel = AMSA_NEW(&model->arena, amsa_kernel, 1);
  if (kernel) kernel->tile = AMSA_NEW(&model->arena, amsa_tile, model->space.tiles);
  amsa_tile_reader *reader = amsa_tile_reader_open(model, scratch);
  if (!kernel || !kernel->tile) return amsa_arena_check(&model->arena, error);
  AMSA_TRY(amsa_arena_check(scratch, error));
  for (int64_t t = 0; t < model->space.tiles; t++) {
    AMSA_TRY(amsa_model_poll(model, error));
    AMSA_TRY(amsa_tile_read(model, reader, start, t, error));
    int64_t weights = amsa_tile_weights(model, &kernel->tile[t]);
    if (weights > kernel->largest) kernel->largest = weights;
  }
  return AMSA_OK;
}

static int build(amsa_model *model, const amsa_crowd *start, int64_t *ghosts, int32_t **targets,
                 amsa_arena *scratch, amsa_error *error) {
  ghost_set set = {0};
  AMSA_TRY(read_tiles(model, start, scratch, error));
  AMSA_TRY(find_ghosts(model, &set, ghosts, scratch, error));
  AMSA_TRY(find_exports(model, &set, targets, scratch, error));
  amsa_kernel *kernel = model->kernel;
  for (const amsa_tile *tile = kernel->tile; tile < kernel->tile + model->space.tiles; tile++)
    for (int64_t i = 0, slots = amsa_tile_slots(model, tile); i < slots; i++)
      tile->slot[i] = (int32_t)slot_of(kernel, &set, tile->slot[i]);

  amsa_arena *arena = &model->arena;
  kernel->shelf[0] = AMSA_NEW(arena, double, kernel->slots);
  kernel->shelf[1] = AMSA_NEW(arena, double, kernel->slots);
  kernel->arrivals = AMSA_NEW(arena, double, kernel->slots);
  kernel->flow = AMSA_NEW(arena, double, model->actions *AMSA_LANES);
  kernel->words = AMSA_NEW(arena, uint64_t, model->actions * AMSA_LANES);
  kernel->contributions = AMSA_NEW(arena, double, kernel->largest);
  kernel->drawn = AMSA_NEW(arena, double, kernel->largest);
  return amsa_arena_check(arena, error);
}

int amsa_kernel_open(amsa_model *model, const amsa_crowd *start, amsa_error *error) {
  const amsa_space *space = &model->space;
  amsa_arena scratch = {0};
  int64_t ghosts = 0;
  int32_t *targets = NULL;
  int code =
      amsa_comm_agree(space->comm, build(model, start, &ghosts, &targets, &scratch, error), error);
  amsa_kernel *kernel = model->kernel;
  if (!code)
    code = amsa_halo_open(&kernel->reads, space, ghosts, kernel->ghost, &model->arena, error);
  if (!code)
    code = amsa_halo_open(&kernel->writes, space, kernel->outgoing_count, targets, &model->arena,
                          error);
  amsa_arena_release(&scratch);
  return code;
}

int64_t amsa_model_slot_node(const amsa_model *model, int64_t slot) {
  const amsa_kernel *kernel = model->kernel;
  int64_t local = slot - kernel->own;
  if (local >= 0 && local < model->space.nodes) return model->space.first_tile * AMSA_LANES + local;
  return kernel->ghost[kernel->ghosts_below + (local < 0 ? local : local - model->space.nodes)];
}

double amsa_kernel_bytes_per_node(const amsa_game_instance *game, int ranks) {
  const amsa_game_info *info = &game->info;
  bool changes = info->transition_sees || !game->calls.transition;
  double actions = amsa_game_width(info), entries = actions * info->mean_successors;
  if (info->grid[0] && !changes) return 2 + entries / 8; /* banded, with shared patterns */
  double exported = 1 - 1.0 / ranks;
  return 4 * actions + entries * (12 + 4 * changes + 40 * exported);
}
