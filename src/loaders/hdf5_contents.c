/* What an HDF5 game file holds: the names of its datasets. */
#include "loaders/hdf5_game.h"

#include "config/config.h"

#include <hdf5_hl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
  MFG = 1 << AMSA_MFG,
  ONE_PLAYER = MFG | 1 << AMSA_MDP,
  TWO_PLAYERS = 1 << AMSA_ZERO_SUM,
  ALL = ONE_PLAYER | TWO_PLAYERS
};

static const struct {
  const char *name, *letters;
  int kinds;
} known[AMSA_PARTS] = {[AMSA_PART_TRANSITION] = {"transition", "SAN", ALL},
                       [AMSA_PART_REWARD] = {"reward", "SA", ALL},
                       [AMSA_PART_INITIAL] = {"initial", "S", ALL},
                       [AMSA_PART_TERMINAL_REWARD] = {"terminal_reward", "S", ONE_PLAYER},
                       [AMSA_PART_LEGAL] = {"legal", "SA", ONE_PLAYER},
                       [AMSA_PART_LEGAL1] = {"legal1", "SA", TWO_PLAYERS},
                       [AMSA_PART_LEGAL2] = {"legal2", "SB", TWO_PLAYERS},
                       [AMSA_PART_AGGREGATE] = {"aggregate", "KS", MFG},
                       [AMSA_PART_REWARD_COUPLING] = {"reward_coupling", "SAK", MFG},
                       [AMSA_PART_TRANSITION_COUPLING] = {"transition_coupling", "SANK", MFG},
                       [AMSA_PART_CONGESTION] = {"congestion", "S", MFG},
                       [AMSA_PART_FEATURES] = {"features", "SD", ONE_PLAYER},
                       [AMSA_PART_TARGET_POLICY] = {"target_policy", "SA", ONE_PLAYER},
                       [AMSA_PART_BEHAVIOR_POLICY] = {"behavior_policy", "SA", ONE_PLAYER},
                       [AMSA_PART_STATE_LABELS] = {"coords/state", "S", ALL},
                       [AMSA_PART_ACTION_LABELS] = {"coords/action", "A", ONE_PLAYER},
                       [AMSA_PART_ACTION1_LABELS] = {"coords/action1", "A", TWO_PLAYERS},
                       [AMSA_PART_ACTION2_LABELS] = {"coords/action2", "B", TWO_PLAYERS},
                       [AMSA_PART_AGGREGATE_LABELS] = {"coords/aggregate", "K", ONE_PLAYER}};

static const char *const ignored[] = {"user", "reference", "coords", "#refs#", "#subsystem#", NULL};

static int position(const char *word, const char *const *list) {
  for (int i = 0; list[i]; i++)
    if (strcmp(word, list[i]) == 0) return i;
  return -1;
}

static int open_array(amsa_game_tables *tables, const char *name, bool label,
                      amsa_h5_dataset *dataset, amsa_error *error) {
  const amsa_h5_game *game = tables->source;
  AMSA_TRY(amsa_h5_dataset_open(dataset, &game->file, name, error));
  H5T_class_t kind = dataset->kind;
  if (kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM && kind != H5T_BITFIELD &&
      !(label && kind == H5T_STRING))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: it must hold real numbers%s", dataset->place,
                     label ? " or strings" : "");
  bool sums_checked = dataset == &game->parts[AMSA_PART_TRANSITION].stored;
  if (dataset->count > 0) return amsa_h5_game_check_storage(tables, dataset, sums_checked, error);
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: it is empty", dataset->place);
}

static int refuse_member(const char *group, const char *name, const char *meant,
                         amsa_error *error) {
  return amsa_fail(error, AMSA_BAD_INPUT, "/%s%s is not part of a game file; %s%s%s", group, name,
                   meant ? "did you mean /" : "keep your own data under /user", meant ? meant : "",
                   meant ? "?" : "");
}

/* MATLAB's sparse matrix of [next state, state and action] has the arrays of SciPy's CSR. */
static int open_sparse(amsa_game_tables *tables, amsa_error *error) {
  static const char *const members[] = {"indptr", "indices", "data",   "jc",
                                        "ir",     "shape",   "format", NULL};
  amsa_h5_game *game = tables->source;
  bool matlab = amsa_h5_has_attribute(&game->file, "transition", "MATLAB_sparse");
  AMSA_TRY(open_array(tables, matlab ? "transition/jc" : "transition/indptr", false, &game->indptr,
                      error));
  AMSA_TRY(open_array(tables, matlab ? "transition/ir" : "transition/indices", false,
                      &game->indices, error));
  AMSA_TRY(open_array(tables, "transition/data", false, &game->data, error));
  const char **names = NULL;
  AMSA_TRY(amsa_h5_list(&game->file, "transition", &tables->arena, &names, error));
  for (; *names; names++)
    if (position(*names, members) < 0) return refuse_member("transition/", *names, NULL, error);
  double first = 0;
  AMSA_TRY(amsa_h5_read(&game->indptr, H5T_NATIVE_DOUBLE, 0, 1, &first, error));
  game->base = first == 1;
  if (first == 0 || first == 1) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: it starts at %g, not at 0 (or 1, with 1-based indices)", game->indptr.place,
                   first);
}

static int open_member(amsa_game_tables *tables, const char *name, amsa_error *error) {
  amsa_h5_game *game = tables->source;
  const char *names[AMSA_PARTS + 1] = {0};
  for (int id = 0; id < AMSA_PARTS; id++) names[id] = known[id].name;
  int id = position(name, names);
  if (id < 0) return refuse_member("", name, amsa_nearest_word(name, names), error);
  if (!(known[id].kinds & 1 << tables->info.kind))
    return amsa_fail(error, AMSA_BAD_INPUT, "/%s is not part of a game of kind %s%s", name,
                     amsa_h5_game_kinds[tables->info.kind],
                     known[id].kinds == MFG ? "; only kind mfg sees the mean field" : "");
  if (id == AMSA_PART_TRANSITION && amsa_h5_kind(&game->file, name) == H5I_GROUP)
    return open_sparse(tables, error);
  return open_array(tables, name, id >= AMSA_PART_STATE_LABELS, &game->parts[id].stored, error);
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
static int open_scale(amsa_game_tables *tables, const char *name, amsa_error *error) {
  amsa_h5_game *game = tables->source;
  if (amsa_axis_letter(name) == AMSA_UNNAMED) return AMSA_OK;
  for (int id = AMSA_PART_STATE_LABELS; id < AMSA_PARTS; id++)
    if (known[id].letters[0] == amsa_axis_letter(name) &&
        known[id].kinds & 1 << tables->info.kind && !amsa_h5_game_has(game, id) &&
        amsa_h5_kind(&game->file, known[id].name) == H5I_BADID)
      return open_array(tables, name, true, &game->parts[id].stored, error);
  return AMSA_OK;
}

static int open_members(amsa_game_tables *tables, amsa_error *error) {
  const amsa_h5_file *file = &((amsa_h5_game *)tables->source)->file;
  const char **names = NULL;
  AMSA_TRY(amsa_h5_list(file, "/", &tables->arena, &names, error));
  for (; *names; names++) {
    bool has_values = false;
    if (position(*names, amsa_h5_game_attributes) >= 0 || position(*names, ignored) >= 0) continue;
    if (!is_scale(file, *names, &has_values)) AMSA_TRY(open_member(tables, *names, error));
    if (has_values) AMSA_TRY(open_scale(tables, *names, error));
  }
  if (H5Lexists(file->id, "coords", H5P_DEFAULT) <= 0) return AMSA_OK;
  AMSA_TRY(amsa_h5_list(file, "coords", &tables->arena, &names, error));
  for (; *names; names++) {
    char name[128];
    snprintf(name, sizeof name, "coords/%s", *names);
    AMSA_TRY(open_member(tables, name, error));
  }
  return AMSA_OK;
}

static int check_complete(const amsa_h5_game *game, amsa_error *error) {
  int missing = -1;
  bool tdc = false;
  for (int id = AMSA_PART_BEHAVIOR_POLICY; id >= AMSA_PART_FEATURES; id--) {
    tdc |= amsa_h5_game_has(game, id);
    if (!amsa_h5_game_has(game, id)) missing = id;
  }
  if (tdc && missing >= 0)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "/%s is missing: /features, /target_policy and /behavior_policy go together",
                     known[missing].name);
  if (!amsa_h5_game_has(game, AMSA_PART_TRANSITION) && game->indptr.id <= 0)
    return amsa_fail(error, AMSA_BAD_INPUT, "/transition is missing");
  if (!amsa_h5_game_has(game, AMSA_PART_REWARD))
    return amsa_fail(error, AMSA_BAD_INPUT, "/reward is missing");
  return AMSA_OK;
}

static void assign_letters(amsa_h5_game *game, amsa_game_kind kind) {
  amsa_part *parts = game->parts;
  for (int id = 0; id < AMSA_PARTS; id++) parts[id].letters = known[id].letters;
  if (parts[AMSA_PART_REWARD].stored.axes == 3) parts[AMSA_PART_REWARD].letters = "TSA";
  if (parts[AMSA_PART_AGGREGATE].stored.axes == 3) parts[AMSA_PART_AGGREGATE].letters = "KSA";
  if (kind != AMSA_ZERO_SUM) return;
  parts[AMSA_PART_TRANSITION].letters = "SABN";
  parts[AMSA_PART_REWARD].letters = "SAB";
}

static int describe(amsa_game_tables *tables, amsa_error *error) {
  amsa_h5_game *game = tables->source = AMSA_NEW(&tables->arena, amsa_h5_game, 1);
  if (!game) return amsa_arena_check(&tables->arena, error);
  AMSA_TRY(amsa_h5_open(&game->file, tables->path, error));
  AMSA_TRY(amsa_h5_game_read_kind(tables, error));
  AMSA_TRY(open_members(tables, error));
  AMSA_TRY(check_complete(game, error));
  assign_letters(game, tables->info.kind);
  AMSA_TRY(amsa_h5_game_reset_caches(game, error));
  AMSA_TRY(amsa_h5_game_measure(tables, error));
  AMSA_TRY(amsa_h5_game_weigh(tables, error));
  tables->precision =
      fmax(fmax(amsa_h5_precision(&game->parts[AMSA_PART_TRANSITION].stored),
                amsa_h5_precision(&game->parts[AMSA_PART_TRANSITION_COUPLING].stored)),
           amsa_h5_precision(&game->data));
  return amsa_h5_game_read_attributes(tables, error);
}

static void close_file(amsa_game_tables *tables) {
  amsa_h5_game *game = tables->source;
  if (!game) return;
  for (int i = 0; i < AMSA_ARRAYS; i++) amsa_h5_dataset_close(amsa_h5_game_array(game, i));
  amsa_h5_close(&game->file);
}

const amsa_game_reader amsa_hdf5_game_reader = {describe, amsa_h5_game_load, close_file};
