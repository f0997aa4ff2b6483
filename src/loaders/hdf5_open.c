/* Opening an HDF5 game file: its datasets, and how much they hold. */
#include "config/config.h"
#include "loaders/hdf5_game.h"

#include <hdf5_hl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* ---- Datasets ---- */

enum {
  MFG = 1 << AMSA_MFG,
  ONE_PLAYER = MFG | 1 << AMSA_MDP,
  TWO_PLAYERS = 1 << AMSA_ZERO_SUM,
  PLAYERS = 1 << AMSA_MARKOV_GAME,
  ALL = ONE_PLAYER | TWO_PLAYERS | PLAYERS
};

static const struct {
  const char *name, *letters;
  int kinds;
} known[PARTS] = {[PART_TRANSITION] = {"transition", "SAN", ALL},
                  [PART_REWARD] = {"reward", "SA", ALL},
                  [PART_INITIAL] = {"initial", "S", ALL},
                  [PART_TERMINAL_REWARD] = {"terminal_reward", "S", ONE_PLAYER | PLAYERS},
                  [PART_LEGAL] = {"legal", "SA", ONE_PLAYER},
                  [PART_LEGAL1] = {"legal1", "SA", TWO_PLAYERS},
                  [PART_LEGAL2] = {"legal2", "SB", TWO_PLAYERS},
                  [PART_AGGREGATE] = {"aggregate", "KS", MFG},
                  [PART_REWARD_COUPLING] = {"reward_coupling", "SAK", MFG},
                  [PART_TRANSITION_COUPLING] = {"transition_coupling", "SANK", MFG},
                  [PART_CONGESTION] = {"congestion", "S", MFG},
                  [PART_FEATURES] = {"features", "SD", ONE_PLAYER},
                  [PART_TARGET_POLICY] = {"target_policy", "SA", ONE_PLAYER},
                  [PART_BEHAVIOR_POLICY] = {"behavior_policy", "SA", ONE_PLAYER},
                  [PART_STATE_LABELS] = {"coords/state", "S", ALL},
                  [PART_ACTION_LABELS] = {"coords/action", "A", ONE_PLAYER},
                  [PART_ACTION1_LABELS] = {"coords/action1", "A", TWO_PLAYERS},
                  [PART_ACTION2_LABELS] = {"coords/action2", "B", TWO_PLAYERS},
                  [PART_AGGREGATE_LABELS] = {"coords/aggregate", "K", ONE_PLAYER},
                  [PART_INDPTR] = {"transition/indptr", "", ALL},
                  [PART_INDICES] = {"transition/indices", "", ALL},
                  [PART_DATA] = {"transition/data", "", ALL}};

static const char *const other_members[] = {
    "user", "reference", "coords", "#refs#", "#subsystem#", "transition/shape", "transition/format",
    /* MATLAB's `save` cannot write attributes, so each may be a dataset instead. */
    "kind", "format_version", "criterion", "discount", "horizon", "state_shape", "state_axes",
    "axes", "floor", NULL};

static int position(const char *word, const char *const *list) {
  for (int i = 0; list[i]; i++)
    if (strcmp(word, list[i]) == 0) return i;
  return -1;
}

static void list_known(const char *names[PARTS + 1]) {
  for (int id = 0; id < PARTS; id++) names[id] = known[id].name;
  names[PARTS] = NULL;
}

bool amsa_h5_is_member(const char *name) {
  const char *names[PARTS + 1];
  list_known(names);
  char top[AMSA_H5_NAME_SIZE];
  snprintf(top, sizeof top, "%.*s", (int)strcspn(name, "/"), name);
  if (strncmp(name, "legal", 5) == 0 && !name[5 + strspn(name + 5, "0123456789")]) return true;
  return position(name, names) >= 0 || position(top, other_members) >= 0 ||
         strcmp(top, "transition") == 0;
}

const char *amsa_h5_nearest_member(const char *name) {
  const char *names[PARTS + 1];
  list_known(names);
  return amsa_nearest_word(name, names);
}

static int open_dataset(amsa_h5_game *game, amsa_h5_dataset *dataset, const char *name,
                        bool label) {
  amsa_game_tables *tables = game->tables;
  amsa_h5_dataset_close(dataset);
  AMSA_TRY(amsa_h5_dataset_open(dataset, &game->file, name, tables->error));
  H5T_class_t kind = dataset->kind;
  if (kind == H5T_REFERENCE && amsa_h5_has_attribute(&game->file, name, "MATLAB_class"))
    return amsa_refuse_in(tables, dataset->place, "a cell array needs `save -v7`, not -v7.3");
  if (kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM && kind != H5T_BITFIELD &&
      !(label && kind == H5T_STRING))
    return amsa_refuse_in(tables, dataset->place, "it must hold real numbers%s",
                          label ? " or strings" : "");
  if (dataset->count == 0) return amsa_refuse_in(tables, dataset->place, "it is empty");
  return amsa_h5_check_storage(tables, dataset, dataset == &game->parts[PART_TRANSITION].stored);
}

static int open_array(amsa_h5_game *game, amsa_part_id id, const char *name) {
  return open_dataset(game, &game->parts[id].stored, name,
                      id >= PART_STATE_LABELS && id < PART_INDPTR);
}

/* netCDF has a dimension scale beside the arrays for each axis, with or without values. */
static bool is_scale(const amsa_h5_file *file, const char *name, bool *has_values) {
  hid_t id = H5Dopen2(file->id, name, H5P_DEFAULT);
  bool scale = id > 0 && H5DSis_scale(id) > 0;
  *has_values = scale && H5Dget_storage_size(id) > 0;
  if (id > 0) H5Dclose(id);
  return scale;
}

/* Labels an axis by its scale, unless /coords does. */
static int open_scale(amsa_h5_game *game, const char *name) {
  char labels[AMSA_H5_NAME_SIZE + 8];
  snprintf(labels, sizeof labels, "coords/%s", name);
  amsa_h5_dataset *own = amsa_h5_player_dataset(game, labels);
  if (own) return open_dataset(game, own, name, true); /* /coords is opened later */
  for (int id = PART_STATE_LABELS; id < PART_INDPTR; id++)
    if (known[id].letters[0] == amsa_axis_letter(name) &&
        known[id].kinds & 1 << game->tables->info.kind && !amsa_h5_has(game, id) &&
        amsa_h5_kind(&game->file, known[id].name) == H5I_BADID)
      return open_array(game, id, name);
  return AMSA_OK;
}

static int open_member(amsa_h5_game *game, const char *name) {
  /* MATLAB's sparse matrix of [next state, state and action] has the vectors of SciPy's CSR. */
  static const char *const matlab[] = {"transition/jc", "transition/ir", NULL};
  amsa_game_tables *tables = game->tables;
  bool has_values = false;
  if (position(name, other_members) >= 0 || amsa_h5_is_grid_axis(game, name)) return AMSA_OK;
  if (!strchr(name, '/') && is_scale(&game->file, name, &has_values))
    return has_values ? open_scale(game, name) : AMSA_OK;
  const char *meaning = amsa_variable_meaning(game, name);
  if (!meaning || position(meaning, other_members) >= 0) return AMSA_OK;
  amsa_h5_dataset *own = amsa_h5_player_dataset(game, name);
  if (own) return open_dataset(game, own, name, strchr(name, '/'));
  const char *names[PARTS + 1];
  list_known(names);
  int id = position(meaning, names);
  if (position(name, matlab) >= 0 &&
      amsa_h5_has_attribute(&game->file, "transition", "MATLAB_sparse"))
    id = PART_INDPTR + position(name, matlab);
  const char *meant = id < 0 ? amsa_nearest_word(name, names) : NULL;
  if (meant)
    return amsa_refuse(tables, "/%s is not part of a game file; did you mean /%s?", name, meant);
  if (id < 0)
    return amsa_refuse(tables, "/%s is not part of a game file; keep your own data under /user",
                       name);
  if (!(known[id].kinds & 1 << tables->info.kind))
    return amsa_refuse(tables, "/%s is not part of a game of kind %s%s", name,
                       amsa_game_kind_names[tables->info.kind],
                       known[id].kinds == MFG ? "; only kind mfg sees the mean field" : "");
  if (!strcmp(name, "transition") && amsa_h5_kind(&game->file, name) == H5I_GROUP) return AMSA_OK;
  return open_array(game, id, name);
}

/* `prefix` is the group's name, with a slash unless it is the root. */
static int open_group(amsa_h5_game *game, const char *group, const char *prefix) {
  const char **names = NULL;
  AMSA_TRY(
      amsa_h5_list(&game->file, group, false, &game->tables->scratch, &names, game->tables->error));
  for (; *names; names++) {
    char name[AMSA_H5_NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", prefix, *names);
    AMSA_TRY(open_member(game, name));
  }
  return AMSA_OK;
}

static int find_variables(amsa_h5_game *game) {
  const char **names = NULL;
  AMSA_TRY(
      amsa_h5_list(&game->file, "/", false, &game->tables->arena, &names, game->tables->error));
  const char **kept = names;
  for (const char **name = names; *name; name++)
    if (!is_scale(&game->file, *name, &(bool){false})) *kept++ = *name;
  *kept = NULL;
  return amsa_find_variables(game, names);
}

static int open_members(amsa_h5_game *game) {
  if (!game->copied) AMSA_TRY(find_variables(game));
  AMSA_TRY(amsa_h5_name_grid(game));
  AMSA_TRY(open_group(game, "/", ""));
  if (game->lacks_kind && game->parts[PART_TRANSITION].stored.axes > 3)
    return amsa_refuse(game->tables,
                       "with several players it needs a kind: zero_sum or markov_game");
  amsa_h5_packing *reward = &game->parts[PART_REWARD].stored.packing;
  if (game->variables.costs) reward->scaled = true, reward->scale *= -1, reward->offset *= -1;
  if (H5Lexists(game->file.id, "coords", H5P_DEFAULT) > 0)
    AMSA_TRY(open_group(game, "coords", "coords/"));
  bool sparse = amsa_h5_kind(&game->file, "transition") == H5I_GROUP, tdc = false;
  if (sparse) AMSA_TRY(open_group(game, "transition", "transition/"));
  for (int id = PART_FEATURES; id <= PART_BEHAVIOR_POLICY; id++) tdc |= amsa_h5_has(game, id);
  for (int id = 0; id < PARTS; id++) {
    if (amsa_h5_has(game, id)) continue;
    if (id == PART_TRANSITION && game->tables->info.kind == AMSA_MARKOV_GAME) continue;
    if (id == PART_REWARD || (sparse ? id >= PART_INDPTR : id == PART_TRANSITION))
      return amsa_refuse(game->tables, "/%s is missing", known[id].name);
    if (tdc && id >= PART_FEATURES && id <= PART_BEHAVIOR_POLICY)
      return amsa_refuse(
          game->tables,
          "/%s is missing: /features, /target_policy and /behavior_policy go together",
          known[id].name);
  }
  return AMSA_OK;
}

static int find_axes(amsa_h5_game *game) {
  amsa_part *parts = game->parts;
  for (int id = 0; id < PARTS; id++) parts[id].letters = known[id].letters;
  if (game->tables->info.kind == AMSA_MARKOV_GAME)
    return game->tables->order < 0 ? amsa_h5_size_players(game)
                                   : amsa_refuse(game->tables, "game.order applies to one player");
  if (parts[PART_REWARD].stored.axes == 3) parts[PART_REWARD].letters = "TSA";
  if (parts[PART_AGGREGATE].stored.axes == 3) parts[PART_AGGREGATE].letters = "KSA";
  if (game->tables->info.kind == AMSA_ZERO_SUM) {
    parts[PART_TRANSITION].letters = "SABN";
    parts[PART_REWARD].letters = "SAB";
  }
  for (int id = 0; id < PART_INDPTR; id++) AMSA_TRY(amsa_h5_name_axes(game, &parts[id]));
  AMSA_TRY(amsa_h5_find_sizes(game));
  return amsa_h5_compare_axes(game);
}

/* Empties the caches of chunks, and makes each hold a row of usual chunks or one large one, so that
 * no slab unpacks a chunk again: R stores a whole array as one. HDF5 sets a cache's size when the
 * dataset is opened, and frees it when it is closed. */
static int reset_caches(amsa_h5_game *game) {
  for (int id = 0; id < PARTS; id++) {
    amsa_h5_dataset *dataset = &game->parts[id].stored;
    hsize_t chunk[AMSA_H5_MAX_AXES], bytes = dataset->element_size;
    if (dataset->id <= 0 || !amsa_h5_chunk(dataset, chunk)) continue;
    for (int i = 0; i < dataset->axes; i++) bytes *= chunk[i];
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 10007, bytes + (16 << 20), H5D_CHUNK_CACHE_W0_DEFAULT);
    H5Dclose(dataset->id);
    dataset->id = H5Dopen2(game->file.id, dataset->name, access);
    H5Pclose(access);
    if (dataset->id < 0)
      return amsa_refuse_in(game->tables, dataset->place, "it changed while it was read");
  }
  return AMSA_OK;
}

/* ---- The length of the rows, before any is loaded ---- */

static int check_sparse_shapes(amsa_h5_game *game, int64_t states, int64_t width) {
  const amsa_h5_dataset *indptr = &game->parts[PART_INDPTR].stored;
  int64_t indices = game->parts[PART_INDICES].stored.count, end = 0;
  int64_t data = game->parts[PART_DATA].stored.count;
  const char *if_csc =
      "; this is compressed by next state, so store its transpose (in SciPy, use tocsr)";
  if (indptr->count != states * width + 1)
    return amsa_refuse_in(game->tables, indptr->place,
                          "it has %" PRId64 " entries, but the %" PRId64 " states and %" PRId64
                          " actions of /reward need %" PRId64
                          ": one for each state and action, and one "
                          "more%s",
                          indptr->count, states, width, states * width + 1,
                          indptr->count == states + 1 ? if_csc : "");
  AMSA_TRY(amsa_h5_row_starts(game, states * width, 1, &end));
  if (end == indices && end == data) return AMSA_OK;
  return amsa_refuse_in(game->tables, indptr->place,
                        "its rows have %" PRId64 " entries in all, but `indices` has %" PRId64
                        " and `data` has %" PRId64,
                        end, indices, data);
}

static int measure_sparse_rows(amsa_game_tables *tables, amsa_h5_game *game) {
  enum { BATCH = 1 << 16 };
  int64_t states = tables->info.states, width = tables->width, most = BATCH / width + 1,
          longest = 0;
  AMSA_TRY(check_sparse_shapes(game, states, width));
  if (tables->couplings) return AMSA_OK; /* the coupling is dense */
  int64_t *starts = AMSA_NEW(&tables->scratch, int64_t, most * width + 1);
  if (!starts) return amsa_check_memory(tables);
  for (int64_t first = 0; first < states; first += most) {
    int64_t count = amsa_smaller(states - first, most);
    AMSA_TRY(amsa_h5_row_starts(game, first * width, count * width + 1, starts));
    for (int64_t row = 0; row < count * width; row++)
      if (starts[row + 1] - starts[row] > longest) longest = starts[row + 1] - starts[row];
    for (int64_t s = 0; s < count; s++)
      if (starts[s * width] == starts[(s + 1) * width])
        return amsa_refuse(tables,
                           "%s: state %" PRId64 " has no successor under any action; a final state "
                           "needs a transition to itself",
                           game->parts[PART_INDPTR].stored.place, first + s);
  }
  tables->info.successors = amsa_smaller(longest, states);
  tables->info.mean_successors =
      (double)game->parts[PART_INDICES].stored.count / (double)states / (double)width;
  return AMSA_OK;
}

/* Only entries other than 0 are kept. A few states of a large array show how many there are. */
static int measure_dense_rows(amsa_game_tables *tables, const amsa_h5_game *game) {
  enum { SAMPLED = 8 };
  int64_t width = amsa_part_width(game, PART_TRANSITION), states = tables->info.states, found = 0;
  if (tables->couplings || width > AMSA_SLAB || states * width < 16 * AMSA_SLAB) return AMSA_OK;
  double *rows = AMSA_NEW(&tables->scratch, double, width);
  if (!rows) return amsa_check_memory(tables);
  for (int i = 0; i < SAMPLED; i++) {
    AMSA_TRY(amsa_part_read(game, PART_TRANSITION, states * (2 * i + 1) / (2 * SAMPLED), 1, rows));
    for (int64_t j = 0; j < width; j++) found += rows[j] != 0;
  }
  tables->info.mean_successors = fmax((double)found / SAMPLED / tables->width, 1);
  return AMSA_OK;
}

static int measure(amsa_game_tables *tables, amsa_h5_game *game) {
  for (int id = 0; id < PARTS; id++) {
    if (!amsa_h5_has(game, id)) continue;
    if (id == PART_TRANSITION || id == PART_TRANSITION_COUPLING || id == PART_DATA)
      tables->precision = fmax(tables->precision, amsa_h5_precision(&game->parts[id].stored));
    else if (id == PART_REWARD && tables->payees == 1)
      tables->info.bytes_per_state +=
          (double)tables->width * (double)tables->times * sizeof(double);
    else if (id < PART_STATE_LABELS)
      tables->info.bytes_per_state += (double)amsa_part_width(game, id) * sizeof(double);
  }
  tables->info.mean_successors = (double)tables->info.states;
  return amsa_h5_has(game, PART_DATA) ? measure_sparse_rows(tables, game)
                                      : measure_dense_rows(tables, game);
}

static int read_base(amsa_h5_game *game) {
  const amsa_h5_dataset *indptr = &game->parts[PART_INDPTR].stored;
  double first = 0;
  AMSA_TRY(amsa_h5_read(indptr, H5T_NATIVE_DOUBLE, 0, 1, &first, game->tables->error));
  game->base = first == 1;
  if (first == 0 || first == 1) return AMSA_OK;
  return amsa_refuse_in(game->tables, indptr->place,
                        "it starts at %g, not at 0 (or 1, with 1-based indices)", first);
}

/* ---- The reader ---- */

int amsa_h5_describe(amsa_h5_game *game) {
  amsa_game_tables *tables = game->tables;
  AMSA_TRY(amsa_h5_read_kind(game));
  AMSA_TRY(open_members(game));
  AMSA_TRY(reset_caches(game));
  if (amsa_h5_has(game, PART_INDPTR)) AMSA_TRY(read_base(game));
  AMSA_TRY(find_axes(game));
  AMSA_TRY(measure(tables, game));
  return amsa_h5_read_attributes(game);
}

static int describe(amsa_game_tables *tables) {
  amsa_h5_game *game = tables->file = AMSA_NEW(&tables->arena, amsa_h5_game, 1);
  if (!game) return amsa_check_memory(tables);
  game->tables = tables;
  AMSA_TRY(amsa_h5_open(&game->file, tables->path, tables->error));
  return amsa_h5_describe(game);
}

int amsa_h5_load_block(amsa_game_tables *tables) {
  AMSA_TRY(amsa_h5_load(tables->file));
  return reset_caches(tables->file);
}

void amsa_h5_close_game(amsa_game_tables *tables) {
  amsa_h5_game *game = tables->file;
  if (!game) return;
  for (int id = 0; id < PARTS; id++) amsa_h5_dataset_close(&game->parts[id].stored);
  amsa_h5_close_players(game);
  amsa_h5_dataset_close(&game->stand_in);
  amsa_h5_close(&game->file);
}

const amsa_game_reader amsa_hdf5_game_reader = {describe, amsa_h5_load_block, amsa_h5_close_game,
                                                .indexed = true};
