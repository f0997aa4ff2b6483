/* Loading and checking a block of states from an HDF5 game file. */
#include "loaders/hdf5_game.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char or_missing[] =
    ", or missing: it is the _FillValue or missing_value, or not in the valid_range";

double amsa_h5_precision(const amsa_h5_dataset *dataset) {
  if (dataset->kind == H5T_INTEGER && dataset->packing.scaled)
    return fmin(fmax(fabs(dataset->packing.scale), FLT_EPSILON), 0x1p-10);
  if (dataset->kind != H5T_FLOAT || dataset->element_size >= sizeof(double)) return DBL_EPSILON;
  return dataset->element_size >= sizeof(float) ? FLT_EPSILON : 0x1p-10;
}

/* Leaves *values NULL if the file lacks the part, and else makes it the place of what follows. */
static int read_block(amsa_h5_game *game, amsa_part_id id, amsa_arena *arena, double **values) {
  amsa_game_tables *tables = game->tables;
  if (!amsa_h5_has(game, id)) return AMSA_OK;
  tables->place = game->parts[id].stored.place;
  size_t state_bytes = (size_t)amsa_part_width(game, id) * sizeof(double);
  if (!*values) *values = amsa_arena_take(arena, tables->block.count, state_bytes);
  if (!*values) return amsa_check_memory(tables);
  return amsa_part_read(game, id, tables->block.first, tables->block.count, *values);
}

/* Entries of illegal actions may be anything, and become 0. */
static int check_finite(amsa_h5_game *game, amsa_part_id id, double *values) {
  amsa_game_tables *tables = game->tables;
  const amsa_part *part = &game->parts[id];
  int64_t width = amsa_part_width(game, id), actions = tables->width;
  if (id == PART_REWARD) width = actions * tables->times; /* however the file has it */
  int64_t inner = id == PART_REWARD_COUPLING ? width / actions : 1;
  tables->place = part->stored.place;
  for (int64_t i = 0; i < tables->block.count * width; i++) {
    if (isfinite(values[i])) continue;
    int64_t s = i / width, state = tables->block.first + s;
    bool by_action = id == PART_REWARD || strchr(part->letters, 'A');
    int action = by_action ? (int)(i % width / inner % actions) : -1;
    if (action >= 0 && !tables->block.legal[s * actions + action])
      values[i] = 0;
    else if (isnan(values[i]))
      return amsa_refuse_row(tables, state, action, "the value is NaN%s",
                             part->stored.packing.masked ? or_missing : "");
    else if (id == PART_REWARD && values[i] < 0)
      return amsa_refuse_row(
          tables, state, action,
          "the value is -inf at some times only; an action is legal either always or never");
    else
      return amsa_refuse_row(tables, state, action, "the value is %+g", values[i]);
  }
  return AMSA_OK;
}

static int read_finite(amsa_h5_game *game, amsa_part_id id, double **values) {
  AMSA_TRY(read_block(game, id, &game->tables->block.arena, values));
  return *values ? check_finite(game, id, *values) : AMSA_OK;
}

/* ---- Labels ---- */

/* Strings, or the digits of whole numbers that a double would round. */
static int read_texts(amsa_game_tables *tables, const amsa_h5_dataset *stored,
                      amsa_labels *labels) {
  enum { BATCH = 4096 };
  hid_t type = H5Dget_type(stored->id);
  bool is_signed = H5Tget_sign(type) != H5T_SGN_NONE;
  H5Tclose(type);
  amsa_text_pool pool = {0};
  labels->texts = AMSA_NEW(&tables->block.arena, const char *, labels->count);
  for (int64_t done = 0; labels->texts && done < labels->count; done += BATCH) {
    int64_t first = labels->first + done, count = amsa_smaller(labels->count - done, BATCH);
    const char **texts = NULL;
    uint64_t values[BATCH] = {0};
    if (stored->kind == H5T_STRING)
      AMSA_TRY(amsa_h5_read_texts(stored, first, count, &tables->scratch, &texts, tables->error));
    else
      AMSA_TRY(amsa_h5_read(stored, is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64, first, count,
                            values, tables->error));
    for (int64_t i = 0; i < count; i++) {
      char digits[24];
      if (!texts) snprintf(digits, sizeof digits, is_signed ? "%" PRId64 : "%" PRIu64, values[i]);
      labels->texts[done + i] =
          amsa_pool_copy(&pool, &tables->block.arena, texts ? texts[i] : digits);
    }
    amsa_arena_release(&tables->scratch);
  }
  return amsa_check_memory(tables);
}

/* The first block's rank writes the result, and needs every state's label. The others need their
 * own, for messages. */
int amsa_h5_read_labels(amsa_game_tables *tables, const amsa_h5_dataset *stored, amsa_axis axis) {
  amsa_game_block *block = &tables->block;
  amsa_labels *labels = &tables->labels[axis];
  *labels = (amsa_labels){.count = stored->count};
  if (axis == AMSA_AXIS_STATE && block->first > 0)
    *labels = (amsa_labels){.first = block->first, .count = block->count};
  if (stored->kind == H5T_STRING) return read_texts(tables, stored, labels);
  labels->numbers = AMSA_NEW(&block->arena, double, labels->count);
  if (!labels->numbers) return amsa_check_memory(tables);
  AMSA_TRY(amsa_h5_read(stored, H5T_NATIVE_DOUBLE, labels->first, labels->count, labels->numbers,
                        tables->error));
  bool single = amsa_h5_precision(stored) > DBL_EPSILON;
  bool whole = stored->kind == H5T_INTEGER && !stored->packing.scaled;
  for (int64_t i = 0; i < labels->count; i++) {
    if (whole && fabs(labels->numbers[i]) >= 0x1p53) return read_texts(tables, stored, labels);
    if (single) labels->numbers[i] = amsa_as_typed(labels->numbers[i]);
  }
  return AMSA_OK;
}

/* ---- Rewards and legal actions ---- */

static int apply_mask(amsa_h5_game *game, amsa_part_id id, int player) {
  amsa_game_tables *tables = game->tables;
  double *mask = NULL;
  AMSA_TRY(read_block(game, id, &tables->scratch, &mask));
  if (mask) AMSA_TRY(amsa_apply_mask(tables, player, mask));
  amsa_arena_release(&tables->scratch);
  return AMSA_OK;
}

/* An action whose reward is -inf at only some times stays legal, and is refused later. Player 2
 * minimises, so +inf bars an action too. */
static int read_rewards(amsa_game_tables *tables, amsa_h5_game *game) {
  amsa_game_block *block = &tables->block;
  int64_t width = tables->width, times = tables->times;
  AMSA_TRY(amsa_h5_read_reward(game));
  for (int64_t run = 0; run < block->count * times; run++) {
    const double *reward = block->reward + run * width;
    bool *legal = block->legal + run / times * width;
    for (int64_t a = 0; a < width; a++)
      legal[a] |= !isinf(reward[a]) || (reward[a] > 0 && tables->info.players == 1);
  }
  AMSA_TRY(apply_mask(game, PART_LEGAL, 0));
  AMSA_TRY(apply_mask(game, PART_LEGAL1, 0));
  AMSA_TRY(apply_mask(game, PART_LEGAL2, 1));
  tables->place = tables->path;
  AMSA_TRY(amsa_check_legal(tables, "the reward is infinite"));
  return check_finite(game, PART_REWARD, block->reward);
}

/* ---- Distributions over states and actions ---- */

/* Every rank reads the whole vector in slabs, so that all renormalise it alike. */
static int read_initial(amsa_game_tables *tables, amsa_h5_game *game) {
  amsa_game_block *block = &tables->block;
  AMSA_TRY(read_finite(game, PART_INITIAL, &block->initial));
  if (!block->initial) return AMSA_OK;
  const amsa_h5_dataset *stored = &game->parts[PART_INITIAL].stored;
  double *slab = AMSA_NEW(&tables->scratch, double, amsa_smaller(stored->count, AMSA_SLAB));
  if (!slab) return amsa_check_memory(tables);
  amsa_total total = {0};
  for (int64_t first = 0; first < stored->count; first += AMSA_SLAB) {
    int64_t count = amsa_smaller(stored->count - first, AMSA_SLAB);
    AMSA_TRY(amsa_h5_read(stored, H5T_NATIVE_DOUBLE, first, count, slab, tables->error));
    for (int64_t i = 0; i < count; i++)
      if (!(slab[i] >= 0))
        return amsa_refuse_row(tables, first + i, -1, "the probability is %s (%g)",
                               slab[i] < 0 ? "negative" : "NaN", slab[i]);
    amsa_total_add(&total, count, slab);
  }
  if (amsa_total_divide(tables, &total, amsa_h5_precision(stored), block->count, block->initial))
    return AMSA_OK;
  return amsa_refuse(tables, "the probabilities sum to %.10g, not 1", total.sum);
}

static int read_policy(amsa_h5_game *game, amsa_part_id id, double **policy) {
  amsa_game_tables *tables = game->tables;
  AMSA_TRY(read_finite(game, id, policy));
  int width = tables->width;
  double precision = amsa_h5_precision(&game->parts[id].stored);
  for (int64_t s = 0; *policy && s < tables->block.count; s++) {
    double *row = *policy + s * width;
    AMSA_TRY(amsa_normalise(tables, tables->block.first + s, -1, width, row, precision));
    for (int a = 0; a < width; a++)
      if (row[a] > 0 && !tables->block.legal[s * width + a])
        return amsa_refuse_row(tables, tables->block.first + s, a,
                               "the action is illegal, but has probability %g", row[a]);
  }
  return AMSA_OK;
}

/* ---- Transitions ---- */

/* R and MATLAB write indices as doubles, and a conversion to integers would hide a fraction. */
int amsa_h5_row_starts(const amsa_h5_game *game, int64_t first, int64_t count, int64_t *starts) {
  const amsa_h5_dataset *indptr = &game->parts[PART_INDPTR].stored;
  int64_t most = game->parts[PART_INDICES].stored.count;
  AMSA_TRY(amsa_h5_read(indptr, H5T_NATIVE_DOUBLE, first, count, starts, game->tables->error));
  for (int64_t i = 0; i < count; i++) {
    double stored = 0;
    memcpy(&stored, starts + i, sizeof stored);
    double start = stored - game->base, least = i ? (double)starts[i - 1] : 0;
    if (!(start >= least && start <= (double)most && start < 0x1p62) ||
        start != (double)(int64_t)start)
      return amsa_refuse(game->tables,
                         "%s: entry %" PRId64
                         " is %.15g, but the entries must be whole numbers that "
                         "ascend from 0 to the length of `indices`, %" PRId64,
                         indptr->place, first + i, stored, most);
    starts[i] = (int64_t)start;
  }
  return AMSA_OK;
}

/* The rows of some states, as the file has them. Arrays grow as needed. */
typedef struct {
  int64_t *starts;                   /* of a sparse transition's rows */
  double *indices, *data, *coupling; /* a dense transition has no indices */
  amsa_successor *successors;
} slab;

static int make_room(amsa_game_tables *tables, double **array, int64_t count) {
  *array = amsa_arena_grow(&tables->scratch, *array, count, sizeof **array);
  return amsa_check_memory(tables);
}

static int read_slab(amsa_h5_game *game, int64_t state, int64_t states, slab *rows) {
  amsa_game_tables *tables = game->tables;
  int64_t count = states * tables->width, entries = count * tables->info.states;
  if (tables->couplings) {
    AMSA_TRY(make_room(tables, &rows->coupling, entries * tables->couplings));
    AMSA_TRY(amsa_part_read(game, PART_TRANSITION_COUPLING, state, states, rows->coupling));
  }
  if (!rows->starts) {
    AMSA_TRY(make_room(tables, &rows->data, entries));
    return amsa_part_read(game, PART_TRANSITION, state, states, rows->data);
  }
  AMSA_TRY(amsa_h5_row_starts(game, state * tables->width, count + 1, rows->starts));
  int64_t first = rows->starts[0], stored = rows->starts[count] - first;
  /* Repeats are allowed, but not so many that a small file could ask for any amount of memory. */
  if (stored > AMSA_SLAB + 64.0 * (double)entries)
    return amsa_refuse_in(
        tables, game->parts[PART_INDPTR].stored.place,
        "the rows from state %" PRId64 " on have far more entries than the game has states", state);
  AMSA_TRY(make_room(tables, &rows->indices, stored));
  AMSA_TRY(make_room(tables, &rows->data, stored));
  AMSA_TRY(amsa_h5_read(&game->parts[PART_INDICES].stored, H5T_NATIVE_DOUBLE, first, stored,
                        rows->indices, tables->error));
  return amsa_h5_read(&game->parts[PART_DATA].stored, H5T_NATIVE_DOUBLE, first, stored, rows->data,
                      tables->error);
}

/* Row i of the slab. */
static int add_row(amsa_h5_game *game, slab *rows, int64_t i, int64_t state, int action) {
  amsa_game_tables *tables = game->tables;
  if (!tables->block.legal[(state - tables->block.first) * tables->width + action])
    return amsa_add_row(tables, state, action, NULL, 0, NULL);
  int64_t states = tables->info.states, base = game->base;
  int64_t from = rows->starts ? rows->starts[i] - rows->starts[0] : i * states;
  int64_t length = rows->starts ? rows->starts[i + 1] - rows->starts[i] : states;
  int64_t extra = rows->starts && rows->coupling ? states : 0; /* what only the coupling reaches */
  amsa_successor *list = rows->successors =
      amsa_arena_grow(&tables->scratch, rows->successors, length + extra, sizeof *list);
  if (!list) return amsa_check_memory(tables);
  bool masked = game->parts[rows->starts ? PART_DATA : PART_TRANSITION].stored.packing.masked;
  for (int64_t j = 0; j < length; j++) {
    double next = rows->indices ? rows->indices[from + j] - (double)base : (double)j;
    if (!(next >= 0 && next < (double)states) || next != (double)(int64_t)next)
      return amsa_refuse_row(tables, state, action,
                             "the successor %.15g in `indices` is not a state from %d to %" PRId64
                             "%s",
                             next + game->base, game->base, states - 1 + base,
                             next == (base ? -1 : (double)states)
                                 ? "; indptr and indices must both count from 0, or both from 1"
                                 : "");
    list[j] = (amsa_successor){(int64_t)next, rows->data[from + j]};
    if (masked && isnan(list[j].probability))
      return amsa_refuse_row(tables, state, action, "a probability is NaN%s", or_missing);
  }
  for (int64_t j = 0; j < extra; j++) list[length + j] = (amsa_successor){j, 0};
  const double *coupling = rows->coupling ? rows->coupling + i * states * tables->couplings : NULL;
  return amsa_add_row(tables, state, action, list, length + extra, coupling);
}

static int read_transitions(amsa_game_tables *tables, amsa_h5_game *game) {
  bool dense = amsa_h5_has(game, PART_TRANSITION);
  /* Rows that do not sum to 1 are the usual sign of axes in another order. */
  bool own_order = strcmp(game->parts[PART_TRANSITION].order, game->reversed ? "NAS" : "SAN") == 0;
  if (dense && game->copied && tables->info.players == 1)
    tables->sum_hint = own_order && tables->info.states == tables->width
                           ? "if its axes are not [state, action, next state], set game.order"
                           : "a state comes before its next state, so rows sum to 1, not columns";
  if (dense && game->either_order)
    tables->sum_hint =
        "if R, Julia or MATLAB wrote the file, its axes are reversed: set game.axes=reversed; for "
        "[state, next state, action], set game.order=action_last";
  if (dense && game->reversed && (own_order || tables->info.players > 1))
    tables->sum_hint =
        "the axes were read in reverse, so in h5py's view /reward must be [action, state] "
        "and /transition [next state, action, state]";
  tables->place = amsa_arena_print(&tables->scratch, "%s:/transition", tables->path);
  int width = tables->width;
  double row = dense ? (double)tables->info.states : tables->info.mean_successors;
  double each = width * (1 + row * (1 + tables->couplings));
  int64_t most = amsa_smaller((int64_t)(AMSA_SLAB / each) + 1, tables->block.count);
  slab rows = {.starts = dense ? NULL : AMSA_NEW(&tables->scratch, int64_t, most * width + 1)};
  AMSA_TRY(amsa_check_memory(tables));
  int64_t end = tables->block.first + tables->block.count;
  for (int64_t first = tables->block.first; first < end; first += most) {
    int64_t states = amsa_smaller(end - first, most);
    AMSA_TRY(read_slab(game, first, states, &rows));
    for (int64_t i = 0; i < states * width; i++)
      AMSA_TRY(add_row(game, &rows, i, first + i / width, (int)(i % width)));
  }
  tables->sum_hint = NULL;
  return AMSA_OK;
}

int amsa_h5_load(amsa_h5_game *game) {
  static const amsa_axis labelled[] = {AMSA_AXIS_STATE, AMSA_AXIS_ACTION, AMSA_AXIS_ACTION,
                                       AMSA_AXIS_ACTION2, AMSA_AXIS_AGGREGATE};
  amsa_game_tables *tables = game->tables;
  amsa_game_block *block = &tables->block;
  memset(tables->labels, 0, sizeof tables->labels); /* they went with the block before */
  for (int id = PART_STATE_LABELS; id < PART_INDPTR; id++)
    if (amsa_h5_has(game, id))
      AMSA_TRY(
          amsa_h5_read_labels(tables, &game->parts[id].stored, labelled[id - PART_STATE_LABELS]));
  AMSA_TRY(tables->payees > 1 ? amsa_h5_load_players(game) : read_rewards(tables, game));
  AMSA_TRY(tables->played_once ? amsa_add_standstill(tables) : read_transitions(tables, game));
  AMSA_TRY(read_initial(tables, game));
  AMSA_TRY(read_finite(game, PART_TERMINAL_REWARD, &block->terminal_reward));
  AMSA_TRY(read_finite(game, PART_AGGREGATE, &block->aggregate));
  AMSA_TRY(read_finite(game, PART_REWARD_COUPLING, &block->reward_coupling));
  AMSA_TRY(read_finite(game, PART_CONGESTION, &block->congestion));
  AMSA_TRY(read_finite(game, PART_FEATURES, &block->features));
  AMSA_TRY(read_policy(game, PART_TARGET_POLICY, &block->target_policy));
  return read_policy(game, PART_BEHAVIOR_POLICY, &block->behavior_policy);
}
