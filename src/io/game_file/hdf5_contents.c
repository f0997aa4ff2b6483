/* What an HDF5 game file holds: its attributes and the names of its datasets. */
#include "io/game_file/hdf5_game.h"

#include "config/config.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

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

/* The root's attributes. MATLAB's `save` cannot write any, so each may be a dataset instead. */
static const char *const attributes[] = {"kind",    "format_version", "criterion", "discount",
                                         "horizon", "state_shape",    "axes",      NULL};
static const char *const ignored[] = {"user", "reference", "coords", "#refs#", "#subsystem#", NULL};
static const char *const kinds[] = {"mfg", "mdp", "zero_sum", NULL};
static const char *const criteria[] = {"average", "discounted", "finite", NULL};
static const char *const orders[] = {"stored", "reversed", NULL};

static int position(const char *word, const char *const *list) {
  for (int i = 0; list[i]; i++)
    if (strcmp(word, list[i]) == 0) return i;
  return -1;
}

/* ---- Attributes ---- */

enum { LONGEST_WORD = 31, LONGEST_STRING = 1 << 16 /* with its padding */ };

/* Opens the dataset that stands for an attribute, if there is one. */
static int open_stand_in(const amsa_h5_file *file, const char *name, int64_t capacity,
                         amsa_h5_dataset *dataset, amsa_error *error) {
  if (amsa_h5_kind(file, name) == H5I_BADID) return AMSA_OK;
  if (amsa_h5_has_attribute(file, "/", name))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s is both an attribute and a dataset", name);
  AMSA_TRY(amsa_h5_dataset_open(dataset, file, name, error));
  if (dataset->element_size > LONGEST_STRING)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: it is too long", dataset->place);
  if (dataset->count >= 1 && dataset->count <= capacity) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: it cannot have %" PRId64 " entries", dataset->place,
                   dataset->count);
}

static int read_numbers(const amsa_h5_file *file, const char *name, int capacity, double *values,
                        int *count, amsa_error *error) {
  amsa_h5_dataset dataset = {0};
  int code = open_stand_in(file, name, capacity, &dataset, error);
  if (!code && dataset.id > 0) {
    *count = (int)dataset.count;
    code = amsa_h5_read(&dataset, H5T_NATIVE_DOUBLE, 0, dataset.count, values, error);
  } else if (!code) {
    code = amsa_h5_numbers(file, "/", name, capacity, values, count, error);
  }
  amsa_h5_dataset_close(&dataset);
  return code;
}

/* Leaves the value as it was if the attribute is absent. */
static int read_number(const amsa_h5_file *file, const char *name, double least, double most,
                       bool whole, double *value, amsa_error *error) {
  int count = 0;
  AMSA_TRY(read_numbers(file, name, 1, value, &count, error));
  if (!count || (*value >= least && *value <= most && (!whole || *value == rint(*value))))
    return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "attribute %s: %.15g is not a %snumber from %g to %.15g",
                   name, *value, whole ? "whole " : "", least, most);
}

static int read_word(amsa_game_tables *tables, const char *name, const char **word,
                     amsa_error *error) {
  const amsa_h5_file *file = &((amsa_h5_game *)tables->source)->file;
  amsa_h5_dataset dataset = {0};
  const char **texts = NULL;
  char characters[LONGEST_WORD + 1] = {0};
  int code = open_stand_in(file, name, LONGEST_WORD, &dataset, error);
  if (!code && dataset.id <= 0) return amsa_h5_text(file, "/", name, &tables->arena, word, error);
  if (!code && dataset.kind == H5T_STRING)
    code = amsa_h5_read_texts(&dataset, &tables->arena, &texts, error);
  else if (!code) /* MATLAB's characters are integers */
    code = amsa_h5_read(&dataset, H5T_NATIVE_CHAR, 0, dataset.count, characters, error);
  amsa_h5_dataset_close(&dataset);
  *word = texts ? texts[0] : amsa_arena_print(&tables->arena, "%s", characters);
  return code ? code : amsa_arena_check(&tables->arena, error);
}

/* Leaves the choice as it was if the attribute is absent. */
static int read_choice(amsa_game_tables *tables, const char *name, const char *const *choices,
                       int *choice, amsa_error *error) {
  const char *word = NULL;
  AMSA_TRY(read_word(tables, name, &word, error));
  if (!word) return AMSA_OK;
  for (*choice = 0; choices[*choice]; ++*choice)
    if (strcasecmp(word, choices[*choice]) == 0) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "attribute %s: \"%.60s\" is none of %s, %s%s%s", name,
                   word, choices[0], choices[1], choices[2] ? ", " : "",
                   choices[2] ? choices[2] : "");
}

/* Other attributes are the user's own, but a slip for one of ours would solve another game. */
static int check_slips(const amsa_h5_file *file, const char *object, const char *const *names,
                       amsa_error *error) {
  char name[64];
  for (hsize_t i = 0; H5Aget_name_by_idx(file->id, object, H5_INDEX_NAME, H5_ITER_INC, i, name,
                                         sizeof name, H5P_DEFAULT) >= 0;
       i++) {
    const char *meant = amsa_nearest_word(strcmp(name, "gamma") == 0 ? "discount" : name, names);
    if (meant && !amsa_h5_has_attribute(file, object, meant))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "unknown attribute %s; did you mean %s? If not, move it to a group /user",
                       name, meant);
  }
  return AMSA_OK;
}

static int read_kind(amsa_game_tables *tables, amsa_error *error) {
  const amsa_h5_file *file = &((amsa_h5_game *)tables->source)->file;
  double version = 1;
  AMSA_TRY(read_number(file, "format_version", 1, 1e9, true, &version, error));
  if (version > 1)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "its format_version is %.0f, and this amsa reads 1; use a newer amsa",
                     version);
  if (amsa_h5_has_attribute(file, "/", "amsa_version") && amsa_h5_kind(file, "solution") > 0)
    return amsa_fail(error, AMSA_BAD_INPUT, "it is a result, not a game; try `amsa resume`");
  static const char *const decisive[] = {"criterion", "discount", "horizon", NULL};
  AMSA_TRY(check_slips(file, "/", decisive, error));
  int kind = -1;
  AMSA_TRY(read_choice(tables, "kind", kinds, &kind, error));
  if (kind < 0)
    return amsa_fail(error, AMSA_BAD_INPUT, "it needs the attribute kind: mfg, mdp or zero_sum");
  tables->info.kind = (amsa_game_kind)kind;
  return tables->axes < 0 ? read_choice(tables, "axes", orders, &tables->axes, error) : AMSA_OK;
}

/* The user's settings come first; the file's discount applies under its own criterion only. */
static int read_terms(amsa_game_tables *tables, amsa_error *error) {
  const amsa_h5_game *game = tables->source;
  amsa_game_info *info = &tables->info;
  int own = AMSA_DISCOUNTED - 1;
  double discount = NAN, horizon = 0;
  AMSA_TRY(read_choice(tables, "criterion", criteria, &own, error));
  AMSA_TRY(read_number(&game->file, "discount", 0, 1, false, &discount, error));
  AMSA_TRY(read_number(&game->file, "horizon", 1, AMSA_MAX_HORIZON, true, &horizon, error));
  if (!info->criterion) info->criterion = (amsa_criterion)(own + 1);
  bool finite = info->criterion == AMSA_FINITE, unchanged = (int)info->criterion == own + 1;
  if (unchanged && isnan(info->discount)) info->discount = amsa_as_typed(discount);
  bool timed = game->parts[AMSA_PART_REWARD].letters[0] == 'T';
  if (!info->horizon) info->horizon = horizon > 0 || !timed ? (int64_t)horizon : tables->times;
  if (tables->times > 1 && (!finite || info->horizon != tables->times))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: it is [time, state, action] with %" PRId64 " steps, which needs the "
                     "criterion finite and the horizon %" PRId64,
                     game->parts[AMSA_PART_REWARD].stored.place, tables->times, tables->times);
  if (!finite && unchanged && horizon > 0)
    amsa_tables_note(tables, error, "its horizon is ignored, since the criterion is not finite");
  if (!finite && amsa_h5_game_has(game, AMSA_PART_TERMINAL_REWARD))
    amsa_tables_note(tables, error, "/terminal_reward is never paid: the criterion is not finite");
  if (unchanged && info->criterion == AMSA_AVERAGE && discount < 1)
    amsa_tables_note(tables, error, "its discount is ignored, since the criterion is average");
  return AMSA_OK;
}

static int read_grid(amsa_game_tables *tables, amsa_error *error) {
  double lengths[4] = {0}, cells = 1;
  int count = 0;
  AMSA_TRY(read_numbers(&((amsa_h5_game *)tables->source)->file, "state_shape", 4, lengths, &count,
                        error));
  for (int i = 0; i < count; i++)
    cells *= lengths[i] >= 1 && lengths[i] == rint(lengths[i]) ? lengths[i] : NAN;
  if (count && cells != (double)tables->info.states)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "attribute state_shape: it needs whole numbers whose product is the number of "
                     "states, %" PRId64,
                     tables->info.states);
  for (int i = 0; i < count; i++) tables->info.grid[i] = (int64_t)lengths[i];
  return AMSA_OK;
}

static int read_floor(amsa_game_tables *tables, amsa_error *error) {
  static const char *const names[] = {"floor", NULL};
  const amsa_h5_game *game = tables->source;
  if (amsa_h5_has_attribute(&game->file, "/", "floor"))
    return amsa_fail(error, AMSA_BAD_INPUT, "the attribute floor belongs on /congestion");
  if (!amsa_h5_game_has(game, AMSA_PART_CONGESTION)) return AMSA_OK;
  AMSA_TRY(check_slips(&game->file, "congestion", names, error));
  AMSA_TRY(amsa_h5_number(&game->file, "congestion", "floor", &tables->file_floor, error));
  if (tables->file_floor >= 0 && isfinite(tables->file_floor)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: its floor is %g, but must be finite and at least 0",
                   game->parts[AMSA_PART_CONGESTION].stored.place, tables->file_floor);
}

/* ---- Datasets ---- */

static int open_array(const amsa_h5_file *file, const char *name, bool label,
                      amsa_h5_dataset *dataset, amsa_error *error) {
  AMSA_TRY(amsa_h5_dataset_open(dataset, file, name, error));
  H5T_class_t kind = dataset->kind;
  if (kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM && kind != H5T_BITFIELD &&
      !(label && kind == H5T_STRING))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: it must hold real numbers%s", dataset->place,
                     label ? " or strings" : "");
  if (dataset->count > 0) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: it is empty", dataset->place);
}

/* MATLAB's sparse matrix of [next state, state and action] has the arrays of SciPy's CSR. */
static int open_sparse(amsa_h5_game *game, amsa_error *error) {
  const amsa_h5_file *file = &game->file;
  bool matlab = amsa_h5_has_attribute(file, "transition", "MATLAB_sparse");
  AMSA_TRY(open_array(file, matlab ? "transition/jc" : "transition/indptr", false, &game->indptr,
                      error));
  AMSA_TRY(open_array(file, matlab ? "transition/ir" : "transition/indices", false, &game->indices,
                      error));
  AMSA_TRY(open_array(file, "transition/data", false, &game->data, error));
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
  if (id < 0) {
    const char *meant = amsa_nearest_word(name, names);
    return amsa_fail(error, AMSA_BAD_INPUT, "/%s is not part of a game file; %s%s%s", name,
                     meant ? "did you mean /" : "keep your own data under /user",
                     meant ? meant : "", meant ? "?" : "");
  }
  if (!(known[id].kinds & 1 << tables->info.kind))
    return amsa_fail(error, AMSA_BAD_INPUT, "/%s is not part of a game of kind %s%s", name,
                     kinds[tables->info.kind],
                     known[id].kinds == MFG ? "; only kind mfg sees the mean field" : "");
  if (id == AMSA_PART_TRANSITION && amsa_h5_kind(&game->file, name) == H5I_GROUP)
    return open_sparse(game, error);
  return open_array(&game->file, name, id >= AMSA_PART_STATE_LABELS, &game->parts[id].stored,
                    error);
}

static int open_members(amsa_game_tables *tables, amsa_error *error) {
  const amsa_h5_file *file = &((amsa_h5_game *)tables->source)->file;
  const char **names = NULL;
  AMSA_TRY(amsa_h5_list(file, "/", &tables->arena, &names, error));
  for (; *names; names++)
    if (position(*names, attributes) < 0 && position(*names, ignored) < 0)
      AMSA_TRY(open_member(tables, *names, error));
  if (amsa_h5_kind(file, "coords") == H5I_BADID) return AMSA_OK;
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

static void name_axes(amsa_h5_game *game, amsa_game_kind kind) {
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
  AMSA_TRY(read_kind(tables, error));
  AMSA_TRY(open_members(tables, error));
  AMSA_TRY(check_complete(game, error));
  name_axes(game, tables->info.kind);
  amsa_h5_game_reset_caches(game);
  AMSA_TRY(amsa_h5_game_measure(tables, error));
  AMSA_TRY(amsa_h5_game_weigh(tables, error));
  tables->precision =
      fmax(fmax(amsa_h5_precision(&game->parts[AMSA_PART_TRANSITION].stored),
                amsa_h5_precision(&game->parts[AMSA_PART_TRANSITION_COUPLING].stored)),
           amsa_h5_precision(&game->data));
  AMSA_TRY(read_terms(tables, error));
  AMSA_TRY(read_grid(tables, error));
  return read_floor(tables, error);
}

static void close_file(amsa_game_tables *tables) {
  amsa_h5_game *game = tables->source;
  if (!game) return;
  for (int i = 0; i < AMSA_ARRAYS; i++) amsa_h5_dataset_close(amsa_h5_game_array(game, i));
  amsa_h5_close(&game->file);
}

const amsa_game_reader amsa_hdf5_game_reader = {describe, amsa_h5_game_load, close_file};
