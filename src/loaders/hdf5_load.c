/* Loading and checking a block of states from an HDF5 game file. */
#include "loaders/hdf5_game.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  amsa_game_tables *tables;
  amsa_game_block *block;
  const amsa_h5_game *game;
  amsa_arena scratch;
  amsa_error *error;
} loader;

/* What the file marks as missing is read as NaN. */
static int explain_nan(const amsa_h5_dataset *dataset, amsa_error *error) {
  if (!dataset->packing.masked || !strstr(error->message, "NaN")) return error->code;
  return amsa_fail(
      error, error->code,
      "%s, or missing: it is the _FillValue or missing_value, or not in the valid_range",
      error->message);
}

static int in_part(const loader *load, amsa_part_id id) {
  explain_nan(&load->game->parts[id].stored, load->error);
  return amsa_error_place(load->error, "%s", load->game->parts[id].stored.place);
}

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

/* Leaves *values NULL if the file lacks the part. */
static int read_block(loader *load, amsa_part_id id, amsa_arena *arena, double **values) {
  if (!amsa_h5_game_has(load->game, id)) return AMSA_OK;
  size_t state_bytes = (size_t)amsa_part_width(&load->game->parts[id]) * sizeof(double);
  *values = amsa_arena_take(arena, load->block->count, state_bytes);
  if (!*values) return amsa_arena_check(arena, load->error);
  return amsa_part_read(load->game, id, load->block->first, load->block->count, *values,
                        load->error);
}

/* Entries of illegal actions may be anything, and become 0. */
static int check_finite(loader *load, amsa_part_id id, double *values) {
  const amsa_part *part = &load->game->parts[id];
  int64_t width = amsa_part_width(part), actions = load->tables->width;
  bool by_action = strchr(part->letters, 'A');
  int64_t inner = id == AMSA_PART_REWARD_COUPLING ? width / actions : 1;
  for (int64_t s = 0; s < load->block->count; s++)
    for (int64_t i = 0; i < width; i++) {
      double *value = &values[s * width + i];
      if (isfinite(*value)) continue;
      int action = by_action ? (int)(i / inner % actions) : -1;
      if (!by_action || load->block->legal[s * actions + action]) {
        amsa_tables_fail(load->tables, load->block->first + s, action, load->error,
                         "the value is %s",
                         isnan(*value) ? "NaN"
                         : *value < 0  ? "-inf"
                                       : "+inf");
        return in_part(load, id);
      }
      *value = 0;
    }
  return AMSA_OK;
}

static int read_finite(loader *load, amsa_part_id id, double **values) {
  AMSA_TRY(read_block(load, id, &load->block->arena, values));
  return *values ? check_finite(load, id, *values) : AMSA_OK;
}

/* ---- Labels ---- */

static int read_texts(loader *load, const amsa_h5_dataset *stored, amsa_labels *labels) {
  enum { BATCH = 4096 };
  amsa_arena *arena = &load->block->arena;
  amsa_text_pool pool = {0};
  labels->texts = AMSA_NEW(arena, const char *, labels->count);
  for (int64_t done = 0; labels->texts && done < labels->count; done += BATCH) {
    int64_t count = smaller(labels->count - done, BATCH);
    const char **texts = NULL;
    AMSA_TRY(amsa_h5_read_some_texts(stored, labels->first + done, count, &load->scratch, &texts,
                                     load->error));
    for (int64_t i = 0; i < count; i++)
      labels->texts[done + i] = amsa_pool_copy(&pool, arena, texts[i]);
    amsa_arena_release(&load->scratch);
  }
  return amsa_arena_check(arena, load->error);
}

/* A double would round whole numbers from 2^53 on, so they are kept as their digits. */
static int spell_integers(loader *load, const amsa_h5_dataset *stored, amsa_labels *labels) {
  hid_t type = H5Dget_type(stored->id);
  bool is_signed = H5Tget_sign(type) != H5T_SGN_NONE;
  H5Tclose(type);
  amsa_arena *arena = &load->block->arena;
  amsa_text_pool pool = {0};
  uint64_t *values = AMSA_NEW(arena, uint64_t, labels->count);
  labels->texts = AMSA_NEW(arena, const char *, labels->count);
  if (!values || !labels->texts) return amsa_arena_check(arena, load->error);
  AMSA_TRY(amsa_h5_read(stored, is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64, labels->first,
                        labels->count, values, load->error));
  for (int64_t i = 0; i < labels->count; i++) {
    char digits[24];
    bool negative = is_signed && values[i] >> 63;
    snprintf(digits, sizeof digits, "%s%" PRIu64, negative ? "-" : "",
             negative ? -values[i] : values[i]);
    labels->texts[i] = amsa_pool_copy(&pool, arena, digits);
  }
  return amsa_arena_check(arena, load->error);
}

/* The first block's rank writes the result, and needs every state's label. The others need their
 * own, for messages. */
static int read_labels(loader *load, amsa_part_id id, amsa_axis axis) {
  if (!amsa_h5_game_has(load->game, id)) return AMSA_OK;
  const amsa_h5_dataset *stored = &load->game->parts[id].stored;
  amsa_game_block *block = load->block;
  amsa_labels labels = {.count = stored->count};
  if (axis == AMSA_AXIS_STATE && block->first > 0)
    labels = (amsa_labels){.first = block->first, .count = block->count};
  if (stored->kind == H5T_STRING) {
    AMSA_TRY(read_texts(load, stored, &labels));
  } else {
    labels.numbers = AMSA_NEW(&block->arena, double, labels.count);
    if (!labels.numbers) return amsa_arena_check(&block->arena, load->error);
    AMSA_TRY(amsa_h5_read(stored, H5T_NATIVE_DOUBLE, labels.first, labels.count, labels.numbers,
                          load->error));
    bool single = amsa_h5_precision(stored) > DBL_EPSILON, rounded = false;
    for (int64_t i = 0; i < labels.count; i++) {
      if (single) labels.numbers[i] = amsa_as_typed(labels.numbers[i]);
      rounded |= fabs(labels.numbers[i]) >= 0x1p53;
    }
    if (rounded && stored->kind == H5T_INTEGER && !stored->packing.scaled)
      AMSA_TRY(spell_integers(load, stored, &labels));
  }
  load->tables->labels[axis] = labels;
  return AMSA_OK;
}

/* ---- Rewards and legal actions ---- */

/* A mask has an entry for each of one player's actions; joint action j is that player's action
 * j / stride % length. */
static int apply_mask(loader *load, amsa_part_id id, int stride) {
  double *mask = NULL;
  AMSA_TRY(read_block(load, id, &load->scratch, &mask));
  int64_t length = load->game->parts[id].shape[1], width = load->tables->width;
  for (int64_t s = 0; mask && s < load->block->count; s++)
    for (int64_t j = 0; j < width; j++) {
      double allowed = mask[s * length + j / stride % length];
      load->block->legal[s * width + j] &= allowed == 1;
      if (allowed == 0 || allowed == 1) continue;
      amsa_tables_fail(load->tables, load->block->first + s, (int)j, load->error,
                       "the value is %g, not 0 or 1", allowed);
      return in_part(load, id);
    }
  amsa_arena_release(&load->scratch);
  return AMSA_OK;
}

/* An action whose reward is -inf at only some times stays legal, and is refused later. Player 2
 * minimises, so +inf bars an action too. */
static int read_rewards(loader *load) {
  amsa_game_tables *tables = load->tables;
  amsa_game_block *block = load->block;
  int64_t width = tables->width, times = tables->times;
  bool two_players = tables->info.kind == AMSA_ZERO_SUM;
  AMSA_TRY(amsa_part_read(load->game, AMSA_PART_REWARD, block->first, block->count, block->reward,
                          load->error));
  for (int64_t run = 0; run < block->count * times; run++) {
    const double *reward = block->reward + run * width;
    bool *legal = block->legal + run / times * width;
    for (int64_t a = 0; a < width; a++)
      legal[a] |= !isinf(reward[a]) || (reward[a] > 0 && !two_players);
  }
  AMSA_TRY(apply_mask(load, AMSA_PART_LEGAL, 1));
  AMSA_TRY(apply_mask(load, AMSA_PART_LEGAL1, tables->info.actions2));
  AMSA_TRY(apply_mask(load, AMSA_PART_LEGAL2, 1));
  AMSA_TRY(amsa_tables_check_legal(tables, "the reward is infinite", load->error));
  if (!check_finite(load, AMSA_PART_REWARD, block->reward)) return AMSA_OK;
  if (!strstr(load->error->message, "is -inf")) return load->error->code;
  return amsa_fail(load->error, AMSA_BAD_INPUT,
                   "%s at some times only; an action is legal either always or never",
                   load->error->message);
}

/* ---- Distributions over states and actions ---- */

/* Every rank reads the whole vector in slabs, so that all renormalise it alike. */
static int read_initial(loader *load) {
  amsa_game_block *block = load->block;
  AMSA_TRY(read_finite(load, AMSA_PART_INITIAL, &block->initial));
  if (!block->initial) return AMSA_OK;
  const amsa_h5_dataset *stored = &load->game->parts[AMSA_PART_INITIAL].stored;
  double *slab = AMSA_NEW(&load->scratch, double, smaller(stored->count, AMSA_SLAB));
  if (!slab) return amsa_arena_check(&load->scratch, load->error);
  amsa_total total = {0};
  for (int64_t first = 0; first < stored->count; first += AMSA_SLAB) {
    int64_t count = smaller(stored->count - first, AMSA_SLAB);
    AMSA_TRY(amsa_h5_read(stored, H5T_NATIVE_DOUBLE, first, count, slab, load->error));
    for (int64_t i = 0; i < count; i++) {
      if (slab[i] >= 0) continue;
      amsa_tables_fail(load->tables, first + i, -1, load->error, "the probability is %s (%g)",
                       slab[i] < 0 ? "negative" : "NaN", slab[i]);
      return in_part(load, AMSA_PART_INITIAL);
    }
    amsa_total_add(&total, count, slab);
  }
  double divisor = amsa_total_divisor(&total, amsa_h5_precision(stored), block);
  if (divisor == 0)
    return amsa_fail(load->error, AMSA_BAD_INPUT, "%s: the probabilities sum to %.10g, not 1",
                     stored->place, total.sum);
  for (int64_t s = 0; s < block->count; s++) block->initial[s] /= divisor;
  return AMSA_OK;
}

static int read_policy(loader *load, amsa_part_id id, double **policy) {
  AMSA_TRY(read_finite(load, id, policy));
  int width = load->tables->width;
  double precision = amsa_h5_precision(&load->game->parts[id].stored);
  for (int64_t s = 0; *policy && s < load->block->count; s++) {
    double *row = *policy + s * width;
    int64_t state = load->block->first + s;
    int code = amsa_tables_normalise(load->tables, state, -1, width, row, precision, load->error);
    for (int a = 0; !code && a < width; a++)
      if (row[a] > 0 && !load->block->legal[s * width + a])
        code = amsa_tables_fail(load->tables, state, a, load->error,
                                "the action is illegal, but has probability %g", row[a]);
    if (code) return in_part(load, id);
  }
  return AMSA_OK;
}

/* ---- Transitions ---- */

/* Rows [first, first + count) of the block as the file has them. Arrays grow as needed. */
typedef struct {
  int64_t first, count;
  int64_t *starts;                   /* of a sparse transition's rows */
  double *indices, *data, *coupling; /* a dense transition has no indices */
  amsa_successor *successors;
} slab;

static bool make_room(loader *load, double **array, int64_t count) {
  *array = amsa_arena_grow(&load->scratch, *array, count, sizeof **array);
  return *array;
}

static int read_slab(loader *load, int64_t state, int64_t states, slab *rows) {
  const amsa_h5_game *game = load->game;
  int64_t entries = rows->count * load->tables->info.states;
  if (load->tables->couplings) {
    if (!make_room(load, &rows->coupling, entries * load->tables->couplings))
      return amsa_arena_check(&load->scratch, load->error);
    AMSA_TRY(amsa_part_read(game, AMSA_PART_TRANSITION_COUPLING, state, states, rows->coupling,
                            load->error));
  }
  if (!rows->starts)
    return make_room(load, &rows->data, entries)
               ? amsa_part_read(game, AMSA_PART_TRANSITION, state, states, rows->data, load->error)
               : amsa_arena_check(&load->scratch, load->error);
  AMSA_TRY(amsa_h5_game_row_starts(game, state * load->tables->width, rows->count + 1, rows->starts,
                                   load->error));
  int64_t first = rows->starts[0], count = rows->starts[rows->count] - first;
  /* Repeats are allowed, but not so many that a small file could ask for any amount of memory. */
  if (count > AMSA_SLAB + 64.0 * (double)entries)
    return amsa_fail(load->error, AMSA_BAD_INPUT,
                     "%s: the rows from state %" PRId64 " on have far more entries than the game "
                     "has states",
                     game->indptr.place, state);
  if (!make_room(load, &rows->data, count) || !make_room(load, &rows->indices, count))
    return amsa_arena_check(&load->scratch, load->error);
  AMSA_TRY(
      amsa_h5_read(&game->indices, H5T_NATIVE_DOUBLE, first, count, rows->indices, load->error));
  return amsa_h5_read(&game->data, H5T_NATIVE_DOUBLE, first, count, rows->data, load->error);
}

static int refuse_index(const loader *load, int64_t row, double index) {
  const amsa_game_tables *tables = load->tables;
  int base = load->game->base;
  bool shifted = index == (base ? 0 : (double)tables->info.states);
  return amsa_tables_fail(
      tables, load->block->first + row / tables->width, (int)(row % tables->width), load->error,
      "the successor %.15g in `indices` is not a state from %d to %" PRId64 "%s", index, base,
      tables->info.states - 1 + base,
      shifted ? "; indptr and indices must both count from 0, or both from 1" : "");
}

static int add_row(loader *load, slab *rows, int64_t i) {
  amsa_game_tables *tables = load->tables;
  int64_t states = tables->info.states, row = rows->first + i, count = 0;
  if (!load->block->legal[row]) return amsa_tables_add_row(tables, row, NULL, 0, NULL, load->error);
  int64_t from = rows->starts ? rows->starts[i] - rows->starts[0] : i * states;
  int64_t length = rows->starts ? rows->starts[i + 1] - rows->starts[i] : states;
  int64_t extra = rows->starts && rows->coupling ? states : 0; /* what only the coupling reaches */
  amsa_successor *list = rows->successors =
      amsa_arena_grow(&load->scratch, rows->successors, length + extra, sizeof *list);
  if (!list) return amsa_arena_check(&load->scratch, load->error);
  for (int64_t j = 0; j < length; j++) {
    double next = rows->indices ? rows->indices[from + j] - load->game->base : (double)j;
    if (!(next >= 0 && next < (double)states) || next != (double)(int64_t)next)
      return refuse_index(load, row, next + load->game->base);
    list[count++] = (amsa_successor){(int64_t)next, rows->data[from + j]};
  }
  for (int64_t j = 0; j < extra; j++) list[count++] = (amsa_successor){j, 0};
  const double *coupling = rows->coupling ? rows->coupling + i * states * tables->couplings : NULL;
  return amsa_tables_add_row(tables, row, list, count, coupling, load->error);
}

/* Rows that do not sum to 1 are the usual sign of axes in another order. */
static int explain_row(const loader *load) {
  const amsa_h5_game *game = load->game;
  amsa_error *error = load->error;
  bool suspect = amsa_h5_game_has(game, AMSA_PART_TRANSITION) && strstr(error->message, "sum to");
  const char *hint =
      suspect && game->reversed
          ? "; the axes were read in reverse, so in h5py's view /reward must be [action, state] "
            "and /transition [next state, action, state]"
      : suspect && game->either_order
          ? "; if R, Julia or MATLAB wrote the file, its axes are reversed: set game.axes=reversed"
          : "";
  explain_nan(game->data.id > 0 ? &game->data : &game->parts[AMSA_PART_TRANSITION].stored, error);
  return amsa_fail(error, error->code, "%s:/transition: %s%s", game->file.path, error->message,
                   hint);
}

static int read_transitions(loader *load) {
  const amsa_game_tables *tables = load->tables;
  bool dense = amsa_h5_game_has(load->game, AMSA_PART_TRANSITION);
  double row =
      dense || tables->couplings ? (double)tables->info.states : tables->info.mean_successors;
  double each = tables->width * (1 + row * (1 + tables->couplings));
  int64_t most = smaller((int64_t)(AMSA_SLAB / each) + 1, load->block->count);
  slab rows = {0};
  if (!dense) rows.starts = AMSA_NEW(&load->scratch, int64_t, most * tables->width + 1);
  AMSA_TRY(amsa_arena_check(&load->scratch, load->error));
  for (int64_t done = 0; done < load->block->count; done += most) {
    int64_t states = smaller(load->block->count - done, most);
    rows.first = done * tables->width;
    rows.count = states * tables->width;
    AMSA_TRY(read_slab(load, load->block->first + done, states, &rows));
    for (int64_t i = 0; i < rows.count; i++)
      if (add_row(load, &rows, i)) return explain_row(load);
  }
  return AMSA_OK;
}

static int read_all(loader *load) {
  amsa_game_block *block = load->block;
  AMSA_TRY(read_labels(load, AMSA_PART_STATE_LABELS, AMSA_AXIS_STATE));
  AMSA_TRY(read_labels(load, AMSA_PART_ACTION_LABELS, AMSA_AXIS_ACTION));
  AMSA_TRY(read_labels(load, AMSA_PART_ACTION1_LABELS, AMSA_AXIS_ACTION));
  AMSA_TRY(read_labels(load, AMSA_PART_ACTION2_LABELS, AMSA_AXIS_ACTION2));
  AMSA_TRY(read_labels(load, AMSA_PART_AGGREGATE_LABELS, AMSA_AXIS_AGGREGATE));
  AMSA_TRY(read_rewards(load));
  AMSA_TRY(read_transitions(load));
  AMSA_TRY(read_initial(load));
  AMSA_TRY(read_finite(load, AMSA_PART_TERMINAL_REWARD, &block->terminal_reward));
  AMSA_TRY(read_finite(load, AMSA_PART_AGGREGATE, &block->aggregate));
  AMSA_TRY(read_finite(load, AMSA_PART_REWARD_COUPLING, &block->reward_coupling));
  AMSA_TRY(read_finite(load, AMSA_PART_CONGESTION, &block->congestion));
  AMSA_TRY(read_finite(load, AMSA_PART_FEATURES, &block->features));
  AMSA_TRY(read_policy(load, AMSA_PART_TARGET_POLICY, &block->target_policy));
  return read_policy(load, AMSA_PART_BEHAVIOR_POLICY, &block->behavior_policy);
}

int amsa_h5_game_load(amsa_game_tables *tables, amsa_error *error) {
  loader load = {tables, &tables->block, tables->source, {0}, error};
  memset(tables->labels, 0, sizeof tables->labels); /* they went with the block before */
  int code = read_all(&load);
  if (!code) code = amsa_h5_game_reset_caches(tables->source, error);
  amsa_arena_release(&load.scratch);
  return code;
}
