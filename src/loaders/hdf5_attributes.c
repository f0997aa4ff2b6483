/* The attributes of an HDF5 game file: those that it may have, and those that would be misread. */
#include "config/config.h"
#include "loaders/hdf5_game.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static const char *const criteria[] = {"average", "discounted", "finite", NULL};
static const char *const orders[] = {"stored", "reversed", NULL};

enum { LONGEST_WORD = 255, LONGEST_STRING = 1 << 16 /* with its padding */ };

double amsa_as_typed(double x) {
  if (x != (double)(float)x) return x;
  for (double scale = 10; scale <= 1e6; scale *= 10) /* NOLINT(cert-flp30-c,*FloatLoopCounter) */
    if ((float)(rint(x * scale) / scale) == (float)x) return rint(x * scale) / scale;
  return x;
}

/* Opens the dataset that stands for an attribute, if there is one. */
static int open_stand_in(amsa_h5_game *game, const char *name, int64_t capacity) {
  amsa_game_tables *tables = game->tables;
  amsa_h5_dataset *dataset = &game->stand_in;
  amsa_h5_dataset_close(dataset);
  if (strcmp(name, "discount") == 0 && game->variables.discount) name = game->variables.discount;
  if (H5Lexists(game->file.id, name, H5P_DEFAULT) <= 0) return AMSA_OK;
  if (amsa_h5_has_attribute(&game->file, "/", name))
    return amsa_refuse(tables, "%s is both an attribute and a dataset", name);
  AMSA_TRY(amsa_h5_dataset_open(dataset, &game->file, name, tables->error));
  if (dataset->element_size > LONGEST_STRING)
    return amsa_refuse_in(tables, dataset->place, "it is too long");
  if (dataset->count >= 1 && dataset->count <= capacity)
    return amsa_h5_check_storage(tables, dataset, false);
  return amsa_refuse(tables, "%s: it cannot have %" PRId64 " entries", dataset->place,
                     dataset->count);
}

int amsa_h5_read_numbers(amsa_h5_game *game, const char *name, int capacity, double *values,
                         int *count) {
  amsa_error *error = game->tables->error;
  AMSA_TRY(open_stand_in(game, name, capacity));
  if (game->stand_in.id <= 0)
    return amsa_h5_numbers(&game->file, "/", name, capacity, values, count, error);
  *count = (int)game->stand_in.count;
  return amsa_h5_read(&game->stand_in, H5T_NATIVE_DOUBLE, 0, *count, values, error);
}

/* Leaves the value as it was if the attribute is absent. */
static int read_number(amsa_h5_game *game, const char *name, double least, double most, bool whole,
                       double *value) {
  int count = 0;
  AMSA_TRY(amsa_h5_read_numbers(game, name, 1, value, &count));
  if (!count || (*value >= least && *value <= most && (!whole || *value == rint(*value))))
    return AMSA_OK;
  return amsa_refuse(game->tables, "attribute %s: %.15g is not a %snumber from %g to %.15g", name,
                     *value, whole ? "whole " : "", least, most);
}

static int read_word(amsa_h5_game *game, const char *name, const char **word) {
  amsa_arena *arena = &game->tables->scratch;
  amsa_error *error = game->tables->error;
  const amsa_h5_dataset *dataset = &game->stand_in;
  AMSA_TRY(open_stand_in(game, name, LONGEST_WORD));
  if (dataset->id <= 0) return amsa_h5_text(&game->file, "/", name, arena, word, error);
  if (dataset->kind == H5T_STRING) {
    const char **texts = NULL;
    AMSA_TRY(amsa_h5_read_texts(dataset, 0, dataset->count, arena, &texts, error));
    *word = texts[0];
    return AMSA_OK;
  }
  char *characters = AMSA_NEW(arena, char, LONGEST_WORD + 1); /* MATLAB's are integers */
  if (!characters) return amsa_arena_check(arena, error);
  *word = characters;
  return amsa_h5_read(dataset, H5T_NATIVE_CHAR, 0, dataset->count, characters, error);
}

int amsa_h5_read_words(amsa_h5_game *game, const char *name, const char **words, int *count) {
  amsa_game_tables *tables = game->tables;
  const amsa_h5_dataset *dataset = &game->stand_in;
  AMSA_TRY(open_stand_in(game, name, LONGEST_WORD));
  if (dataset->id <= 0)
    return amsa_h5_texts(&game->file, "/", name, AMSA_H5_MAX_AXES, &tables->scratch, words, count,
                         tables->error);
  *count = dataset->kind == H5T_STRING ? (int)amsa_smaller(dataset->count, AMSA_H5_MAX_AXES) : 1;
  if (*count == 1) return read_word(game, name, words);
  const char **texts = NULL;
  AMSA_TRY(amsa_h5_read_texts(dataset, 0, *count, &tables->scratch, &texts, tables->error));
  memcpy(words, texts, (size_t)*count * sizeof *words);
  return AMSA_OK;
}

/* Leaves the choice as it was if the attribute is absent. */
static int read_choice(amsa_h5_game *game, const char *name, const char *const *choices,
                       int *choice) {
  const char *word = NULL;
  AMSA_TRY(read_word(game, name, &word));
  if (!word) return AMSA_OK;
  for (*choice = 0; choices[*choice]; ++*choice)
    if (strcasecmp(word, choices[*choice]) == 0) return AMSA_OK;
  amsa_phrase list = {""};
  for (int i = 0; choices[i]; i++) amsa_phrase_add(&list, "%s%s", i ? ", " : "", choices[i]);
  return amsa_refuse(game->tables, "attribute %s: \"%.60s\" is none of %s", name, word, list.text);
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

static const char *const of_root[] = {"criterion", "discount", "horizon", NULL};

bool amsa_h5_is_decisive(const char *name) { return amsa_name_is(name, decisive); }
const char *amsa_h5_term_meant(const char *name) { return meant_by(name, of_root); }

static int check_unread(amsa_h5_game *game, const char *object) {
  const amsa_h5_file *file = &game->file;
  static const char *const of_congestion[] = {"floor", NULL};
  bool root = strcmp(object, "/") == 0, congestion = strcmp(object, "congestion") == 0;
  char name[64];
  for (hsize_t i = 0; H5Aget_name_by_idx(file->id, object, H5_INDEX_NAME, H5_ITER_INC, i, name,
                                         sizeof name, H5P_DEFAULT) >= 0;
       i++) {
    if (amsa_name_is(name, decisive) || (!root && amsa_name_is(name, decisive_on_arrays)))
      return amsa_refuse(
          game->tables,
          "the attribute %s%s%s could change the game, and amsa cannot use it%s; if it "
          "does not, move it to a group /user",
          name, root ? "" : " of /", root ? "" : object, root ? "" : " there");
    const char *meant = root || congestion ? meant_by(name, root ? of_root : of_congestion) : NULL;
    if (meant && !amsa_h5_has_attribute(file, object, meant) &&
        H5Lexists(file->id, meant, H5P_DEFAULT) <= 0)
      return amsa_refuse(game->tables,
                         "unknown attribute %s; did you mean %s? If not, move it to a group /user",
                         name, meant);
  }
  return AMSA_OK;
}

/* ---- Attributes that it reads ---- */

static bool has_crowd(const amsa_h5_file *file) {
  static const char *const signs[] = {"congestion", "aggregate", "reward_coupling",
                                      "transition_coupling"};
  for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
    if (H5Lexists(file->id, signs[i], H5P_DEFAULT) > 0) return true;
  return false;
}

int amsa_h5_read_kind(amsa_h5_game *game) {
  amsa_game_tables *tables = game->tables;
  const amsa_h5_file *file = &game->file;
  double version = 1;
  AMSA_TRY(read_number(game, "format_version", 1, 1e9, true, &version));
  if (version > 1)
    return amsa_refuse(
        tables, "its format_version is %.0f, and this amsa reads 1; use a newer amsa", version);
  if (amsa_h5_has_attribute(file, "/", "amsa_version") && amsa_h5_kind(file, "solution") > 0)
    return amsa_refuse(tables, "it is a result, not a game; try `amsa resume`");
  AMSA_TRY(check_unread(game, "/"));
  int kind = -1;
  AMSA_TRY(read_choice(game, "kind", amsa_game_kind_names, &kind));
  game->lacks_kind = kind < 0;
  if (kind < 0) kind = has_crowd(file) ? AMSA_MFG : AMSA_MDP;
  tables->info.kind = (amsa_game_kind)kind;
  if (game->copied && tables->axes >= 0)
    return amsa_refuse(tables, "game.axes applies to HDF5 files only; see game.order");
  return tables->axes < 0 ? read_choice(game, "axes", orders, &tables->axes) : AMSA_OK;
}

/* One number, or in a general-sum game one for each player. */
static int read_discounts(amsa_h5_game *game, double *discounts, int *count) {
  amsa_game_tables *tables = game->tables;
  AMSA_TRY(amsa_h5_read_numbers(game, "discount", tables->payees > 1 ? AMSA_MAX_PLAYERS : 1,
                                discounts, count));
  if (*count > 1 && *count != tables->payees)
    return amsa_refuse(tables, "attribute discount: it has %d entries for %d players", *count,
                       tables->payees);
  for (int i = 0; i < *count; i++) {
    if (!(discounts[i] >= 0 && discounts[i] <= 1))
      return amsa_refuse(tables, "attribute discount: %.15g is not a number from 0 to 1",
                         discounts[i]);
    discounts[i] = amsa_as_typed(discounts[i]);
  }
  return AMSA_OK;
}

/* The user's settings come first; the file's discount applies under its own criterion only. One
 * that names no criterion is finite if it or the settings give a horizon. */
static int read_terms(amsa_game_tables *tables, amsa_h5_game *game) {
  amsa_game_info *info = &tables->info;
  int named = -1, count = 0;
  double discounts[AMSA_MAX_PLAYERS] = {NAN}, horizon = 0;
  AMSA_TRY(read_choice(game, "criterion", criteria, &named));
  AMSA_TRY(read_discounts(game, discounts, &count));
  AMSA_TRY(read_number(game, "horizon", 1, AMSA_MAX_HORIZON, true, &horizon));
  bool has_horizon = horizon > 0 || (info->horizon && !info->criterion);
  amsa_criterion own = has_horizon ? AMSA_FINITE : AMSA_DISCOUNTED;
  if (named >= 0) own = (amsa_criterion)(named + 1);
  if (named < 0 && !has_horizon && !info->criterion && amsa_h5_has(game, PART_TERMINAL_REWARD))
    return amsa_refuse(tables, "it has a /terminal_reward, so it needs a horizon");
  if (!info->criterion) info->criterion = own;
  bool finite = info->criterion == AMSA_FINITE;
  bool unchanged = info->criterion == own || (named < 0 && info->criterion == AMSA_DISCOUNTED);
  if (tables->played_once && !finite && isnan(info->discount) && discounts[0] > 0)
    amsa_note_file(tables,
                   "it has no /transition, so it is played once and its discount is ignored");
  else if (unchanged)
    amsa_set_discounts(tables, count, discounts);
  bool timed = game->parts[PART_REWARD].letters[0] == 'T';
  if (!info->horizon) info->horizon = horizon > 0 || !timed ? (int64_t)horizon : tables->times;
  if (tables->times > 1 && (!finite || info->horizon != tables->times))
    return amsa_refuse_in(tables, game->parts[PART_REWARD].stored.place,
                          "it is [time, state, action] with %" PRId64 " steps, which needs the "
                          "criterion finite and the horizon %" PRId64 "%s",
                          tables->times, tables->times,
                          tables->times == info->states && tables->times == tables->width
                              ? "; if it is by transition, set game.order"
                              : "");
  if (!finite && unchanged && horizon > 0)
    amsa_note_file(tables, "its horizon is ignored, since the criterion is not finite");
  if (!finite && amsa_h5_has(game, PART_TERMINAL_REWARD))
    amsa_note_file(tables, "/terminal_reward is never paid: the criterion is not finite");
  if (unchanged && info->criterion == AMSA_AVERAGE && discounts[0] < 1)
    amsa_note_file(tables, "its discount is ignored, since the criterion is average");
  return AMSA_OK;
}

static int read_floor(amsa_game_tables *tables, amsa_h5_game *game) {
  if (amsa_h5_has_attribute(&game->file, "/", "floor"))
    return amsa_refuse(tables, "the attribute floor belongs on /congestion");
  int count = 0;
  AMSA_TRY(amsa_h5_read_numbers(game, "floor", 1, &tables->file_floor, &count));
  if (count && amsa_h5_has_attribute(&game->file, "congestion", "floor"))
    return amsa_refuse(tables, "floor is both an attribute and a dataset");
  if (!amsa_h5_has(game, PART_CONGESTION))
    return count ? amsa_refuse(tables, "it has a /floor, but no /congestion") : AMSA_OK;
  AMSA_TRY(amsa_h5_number(&game->file, "congestion", "floor", &tables->file_floor, tables->error));
  if (tables->file_floor >= 0 && isfinite(tables->file_floor)) return AMSA_OK;
  return amsa_refuse_in(tables, game->parts[PART_CONGESTION].stored.place,
                        "its floor is %g, but must be finite and at least 0", tables->file_floor);
}

int amsa_h5_read_attributes(amsa_h5_game *game) {
  for (int id = 0; id < PARTS; id++)
    if (amsa_h5_has(game, id)) AMSA_TRY(check_unread(game, game->parts[id].stored.name));
  if (amsa_h5_has(game, PART_DATA)) AMSA_TRY(check_unread(game, "transition"));
  AMSA_TRY(read_terms(game->tables, game));
  AMSA_TRY(amsa_h5_read_grid(game));
  return read_floor(game->tables, game);
}
