/* The attributes of an HDF5 game file: those that it may have, and those that would be misread. */
#include "config/config.h"
#include "loaders/hdf5_game.h"
#include "loaders/names.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

/* MATLAB's `save` cannot write any, so each may be a dataset instead. */
const char *const amsa_h5_game_attributes[] = {"kind",    "format_version", "criterion", "discount",
                                               "horizon", "state_shape",    "axes",      NULL};
const char *const amsa_h5_game_kinds[] = {"mfg", "mdp", "zero_sum", NULL};
static const char *const criteria[] = {"average", "discounted", "finite", NULL};
static const char *const orders[] = {"stored", "reversed", NULL};

enum { LONGEST_WORD = 31, LONGEST_STRING = 1 << 16 /* with its padding */ };

static const amsa_h5_file *file_of(const amsa_game_tables *tables) {
  return &((const amsa_h5_game *)tables->source)->file;
}

/* Opens the dataset that stands for an attribute, if there is one. */
static int open_stand_in(amsa_game_tables *tables, const char *name, int64_t capacity,
                         amsa_h5_dataset *dataset, amsa_error *error) {
  const amsa_h5_file *file = file_of(tables);
  if (H5Lexists(file->id, name, H5P_DEFAULT) <= 0) return AMSA_OK;
  if (amsa_h5_has_attribute(file, "/", name))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s is both an attribute and a dataset", name);
  AMSA_TRY(amsa_h5_dataset_open(dataset, file, name, error));
  if (dataset->element_size > LONGEST_STRING)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: it is too long", dataset->place);
  if (dataset->count >= 1 && dataset->count <= capacity)
    return amsa_h5_game_check_storage(tables, dataset, false, error);
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: it cannot have %" PRId64 " entries", dataset->place,
                   dataset->count);
}

static int read_numbers(amsa_game_tables *tables, const char *name, int capacity, double *values,
                        int *count, amsa_error *error) {
  amsa_h5_dataset dataset = {0};
  int code = open_stand_in(tables, name, capacity, &dataset, error);
  if (!code && dataset.id > 0) {
    *count = (int)dataset.count;
    code = amsa_h5_read(&dataset, H5T_NATIVE_DOUBLE, 0, dataset.count, values, error);
  } else if (!code) {
    code = amsa_h5_numbers(file_of(tables), "/", name, capacity, values, count, error);
  }
  amsa_h5_dataset_close(&dataset);
  return code;
}

/* Leaves the value as it was if the attribute is absent. */
static int read_number(amsa_game_tables *tables, const char *name, double least, double most,
                       bool whole, double *value, amsa_error *error) {
  int count = 0;
  AMSA_TRY(read_numbers(tables, name, 1, value, &count, error));
  if (!count || (*value >= least && *value <= most && (!whole || *value == rint(*value))))
    return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "attribute %s: %.15g is not a %snumber from %g to %.15g",
                   name, *value, whole ? "whole " : "", least, most);
}

static int read_word(amsa_game_tables *tables, const char *name, const char **word,
                     amsa_error *error) {
  const amsa_h5_file *file = file_of(tables);
  amsa_h5_dataset dataset = {0};
  const char **texts = NULL;
  char characters[LONGEST_WORD + 1] = {0};
  int code = open_stand_in(tables, name, LONGEST_WORD, &dataset, error);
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

/* ---- Attributes that amsa does not read ---- */

/* Other attributes are the user's own, but these describe a game. */
static const char decisive[] =
    " reward rewards reward1 reward2 rewards2 payoff payoffs payoff2 cost costs iscost rewardscale"
    " rewardsign rewardoffset terminated terminal done truncated terminalstate terminalstates"
    " terminalreward terminalvalue absorbing absorbingstate absorbingstates goalstate goalstates"
    " finalstate finalstates initial initialstate initialdistribution startstate legal congestion"
    " minimize minimise maximize maximise objective sense generalsum ";
static const char decisive_on_arrays[] =
    " discount gamma horizon criterion scale offset sign weight weights ";

/* Which of ours, NULL-terminated in `names`, the attribute may be a slip for. */
static const char *meant_by(const char *name, const char *const *names) {
  if (amsa_name_is(name, " gamma beta ")) name = "discount";
  if (amsa_name_is(name, " t h steps nsteps numsteps timesteps maxsteps maxepisodesteps periods"
                         " nperiods episodelength "))
    name = "horizon";
  return amsa_nearest_word(name, names);
}

static bool is_given(const amsa_h5_file *file, const char *object, const char *name) {
  return amsa_h5_has_attribute(file, object, name) || H5Lexists(file->id, name, H5P_DEFAULT) > 0;
}

static int check_unread(const amsa_h5_file *file, const char *object, amsa_error *error) {
  static const char *const of_root[] = {"criterion", "discount", "horizon", NULL};
  static const char *const of_congestion[] = {"floor", NULL};
  bool root = strcmp(object, "/") == 0, congestion = strcmp(object, "congestion") == 0;
  char name[64];
  for (hsize_t i = 0; H5Aget_name_by_idx(file->id, object, H5_INDEX_NAME, H5_ITER_INC, i, name,
                                         sizeof name, H5P_DEFAULT) >= 0;
       i++) {
    if (amsa_name_is(name, decisive) || (!root && amsa_name_is(name, decisive_on_arrays)))
      return amsa_fail(
          error, AMSA_BAD_INPUT,
          "the attribute %s%s%s could change the game, and amsa cannot use it%s; if it "
          "does not, move it to a group /user",
          name, root ? "" : " of /", root ? "" : object, root ? "" : " there");
    const char *meant = root || congestion ? meant_by(name, root ? of_root : of_congestion) : NULL;
    if (meant && !is_given(file, object, meant))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "unknown attribute %s; did you mean %s? If not, move it to a group /user",
                       name, meant);
  }
  return AMSA_OK;
}

/* ---- Attributes that it reads ---- */

int amsa_h5_game_read_kind(amsa_game_tables *tables, amsa_error *error) {
  const amsa_h5_file *file = file_of(tables);
  double version = 1;
  AMSA_TRY(read_number(tables, "format_version", 1, 1e9, true, &version, error));
  if (version > 1)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "its format_version is %.0f, and this amsa reads 1; use a newer amsa",
                     version);
  if (amsa_h5_has_attribute(file, "/", "amsa_version") && amsa_h5_kind(file, "solution") > 0)
    return amsa_fail(error, AMSA_BAD_INPUT, "it is a result, not a game; try `amsa resume`");
  AMSA_TRY(check_unread(file, "/", error));
  int kind = -1;
  AMSA_TRY(read_choice(tables, "kind", amsa_h5_game_kinds, &kind, error));
  if (kind < 0)
    return amsa_fail(error, AMSA_BAD_INPUT, "it needs the attribute kind: mfg, mdp or zero_sum");
  tables->info.kind = (amsa_game_kind)kind;
  return tables->axes < 0 ? read_choice(tables, "axes", orders, &tables->axes, error) : AMSA_OK;
}

/* The user's settings come first; the file's discount applies under its own criterion only. One
 * that names no criterion is finite if it or the settings give a horizon. */
static int read_terms(amsa_game_tables *tables, amsa_error *error) {
  const amsa_h5_game *game = tables->source;
  amsa_game_info *info = &tables->info;
  int named = -1;
  double discount = NAN, horizon = 0;
  AMSA_TRY(read_choice(tables, "criterion", criteria, &named, error));
  AMSA_TRY(read_number(tables, "discount", 0, 1, false, &discount, error));
  AMSA_TRY(read_number(tables, "horizon", 1, AMSA_MAX_HORIZON, true, &horizon, error));
  bool has_horizon = horizon > 0 || (info->horizon && !info->criterion);
  amsa_criterion own = named >= 0    ? (amsa_criterion)(named + 1)
                       : has_horizon ? AMSA_FINITE
                                     : AMSA_DISCOUNTED;
  if (named < 0 && !has_horizon && !info->criterion &&
      amsa_h5_game_has(game, AMSA_PART_TERMINAL_REWARD))
    return amsa_fail(error, AMSA_BAD_INPUT, "it has a /terminal_reward, so it needs a horizon");
  if (!info->criterion) info->criterion = own;
  bool finite = info->criterion == AMSA_FINITE;
  bool unchanged = info->criterion == own || (named < 0 && info->criterion == AMSA_DISCOUNTED);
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
  AMSA_TRY(read_numbers(tables, "state_shape", 4, lengths, &count, error));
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
  const amsa_h5_game *game = tables->source;
  if (amsa_h5_has_attribute(&game->file, "/", "floor"))
    return amsa_fail(error, AMSA_BAD_INPUT, "the attribute floor belongs on /congestion");
  if (!amsa_h5_game_has(game, AMSA_PART_CONGESTION)) return AMSA_OK;
  AMSA_TRY(amsa_h5_number(&game->file, "congestion", "floor", &tables->file_floor, error));
  if (tables->file_floor >= 0 && isfinite(tables->file_floor)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: its floor is %g, but must be finite and at least 0",
                   game->parts[AMSA_PART_CONGESTION].stored.place, tables->file_floor);
}

int amsa_h5_game_read_attributes(amsa_game_tables *tables, amsa_error *error) {
  amsa_h5_game *game = tables->source;
  for (int i = 0; i < AMSA_ARRAYS; i++) {
    const amsa_h5_dataset *dataset = amsa_h5_game_array(game, i);
    if (dataset->id > 0) AMSA_TRY(check_unread(&game->file, dataset->name, error));
  }
  if (game->indptr.id > 0) AMSA_TRY(check_unread(&game->file, "transition", error));
  AMSA_TRY(read_terms(tables, error));
  AMSA_TRY(read_grid(tables, error));
  return read_floor(tables, error);
}
