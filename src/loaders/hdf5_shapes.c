/* The game's sizes from the shapes of its datasets, and whether the writer reversed their axes. */
#include "loaders/hdf5_game.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { PEEK = 1 << 16 };

/* The length of each axis, by its letter. */
typedef struct {
  int64_t of['Z' + 1];
} sizes;

/* Takes the lengths that are still unknown from a part with the right number of axes. */
static void learn(const amsa_part *part, sizes *size) {
  if (part->stored.id <= 0 || part->stored.axes != (int)strlen(part->letters)) return;
  for (int i = 0; part->order[i]; i++) {
    int64_t *length = &size->of[(int)part->order[i]];
    if (!*length) *length = part->stored.shape[i];
  }
}

/* Arranges every part for one order of axes. */
static sizes find_sizes(amsa_h5_game *game, bool reversed) {
  sizes size = {0};
  for (int id = 0; id < AMSA_PARTS; id++) amsa_part_arrange(&game->parts[id], reversed);
  learn(&game->parts[AMSA_PART_TRANSITION], &size);
  if (size.of['S'] != size.of['N']) size = (sizes){0};
  learn(&game->parts[AMSA_PART_REWARD], &size);
  if (!size.of['S']) size.of['S'] = game->parts[AMSA_PART_REWARD].stored.count;
  size.of['N'] = size.of['S'];
  if (!amsa_h5_game_has(game, AMSA_PART_AGGREGATE)) size.of['K'] = size.of['S'];
  learn(&game->parts[AMSA_PART_AGGREGATE], &size);
  learn(&game->parts[AMSA_PART_FEATURES], &size);
  for (const char *letter = "ABTKD"; *letter; letter++)
    if (!size.of[(int)*letter]) size.of[(int)*letter] = 1;
  return size;
}

/* MATLAB gives vectors two axes and drops a last axis of length 1. */
static bool fits(const amsa_part *part) {
  const char *wanted = part->order;
  bool exact = (int)strlen(wanted) == part->stored.axes;
  for (int i = 0; i < part->stored.axes; i++) {
    int64_t length = part->stored.shape[i];
    if (!exact && length == 1) continue;
    while (!exact && *wanted && amsa_part_length(part, *wanted) == 1) wanted++;
    if (!*wanted || amsa_part_length(part, *wanted++) != length) return false;
  }
  while (*wanted && amsa_part_length(part, *wanted) == 1) wanted++;
  return !*wanted;
}

/* Gives every part its shape under one order of axes. Returns the first that does not have it. */
static int apply_order(amsa_h5_game *game, bool reversed) {
  sizes size = find_sizes(game, reversed);
  game->reversed = reversed;
  for (int id = 0; id < AMSA_PARTS; id++) {
    amsa_part *part = &game->parts[id];
    for (int i = 0; part->letters[i]; i++) part->shape[i] = size.of[(int)part->letters[i]];
  }
  int id = 0;
  while (id < AMSA_PARTS && (!amsa_h5_game_has(game, id) || fits(&game->parts[id]))) id++;
  return id;
}

static int refuse_shape(const amsa_h5_game *game, amsa_part_id id, amsa_error *error) {
  const amsa_part *part = &game->parts[id];
  bool flip = game->reversed && !part->as_stored;
  int axes = (int)strlen(part->letters);
  int64_t seen[AMSA_H5_MAX_AXES] = {0}, needed[AMSA_H5_MAX_AXES] = {0};
  char letters[AMSA_H5_MAX_AXES + 1] = "";
  for (int i = 0; i < part->stored.axes; i++)
    seen[i] = part->stored.shape[flip ? part->stored.axes - 1 - i : i];
  for (int i = 0; i < axes; i++) {
    letters[i] = part->order[flip ? axes - 1 - i : i];
    needed[i] = amsa_part_length(part, letters[i]);
  }
  amsa_part transposed = *part;
  amsa_part_arrange(&transposed, !game->reversed);
  char names[AMSA_AXIS_LIST_SIZE], found[AMSA_H5_SHAPE_SIZE], wanted[AMSA_H5_SHAPE_SIZE];
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: its shape%s is %s, but [%s] is %s in this game%s",
                   part->stored.place, flip ? ", with the axes reversed as in R or MATLAB," : "",
                   amsa_h5_shape_text(part->stored.axes, seen, found),
                   amsa_axis_list(letters, names), amsa_h5_shape_text(axes, needed, wanted),
                   fits(&transposed) ? "; transpose it: all datasets need the same order of axes"
                                     : "");
}

/* ---- When the shapes fit both orders ---- */

static bool names_settle_order(const amsa_h5_game *game) {
  for (int id = 0; id < AMSA_PARTS; id++) {
    amsa_part stored = game->parts[id], reversed = stored;
    amsa_part_arrange(&stored, false);
    amsa_part_arrange(&reversed, true);
    if (amsa_h5_game_has(game, id) && strcmp(stored.order, reversed.order) != 0) return false;
  }
  return true;
}

/* Signs of R or MATLAB. Julia leaves none. */
static bool is_column_major_writer(const amsa_h5_game *game) {
  const amsa_h5_file *file = &game->file;
  const amsa_part *dense = &game->parts[AMSA_PART_TRANSITION];
  bool marked = game->base == 1 || (dense->as_stored && dense->named[0] == 'N') ||
                amsa_h5_has_attribute(file, "reward", "MATLAB_class") ||
                amsa_h5_has_attribute(file, "reward", "rhdf5-NA.OK");
  if (marked || !amsa_h5_has_attribute(file, "/", "kind")) return marked;
  hid_t attribute = H5Aopen(file->id, "kind", H5P_DEFAULT), space = H5Aget_space(attribute);
  marked = H5Sget_simple_extent_ndims(space) > 0; /* R has no scalars */
  H5Sclose(space);
  H5Aclose(attribute);
  return marked;
}

/* Whether the first states' rows look like distributions under the current order. */
static bool rows_look_right(const amsa_h5_game *game, double *peek) {
  const amsa_part *part = &game->parts[AMSA_PART_TRANSITION];
  int64_t states = part->shape[0], width = amsa_part_width(part);
  int64_t count = PEEK / width < states ? PEEK / width : states;
  amsa_error ignored = {0};
  if (amsa_part_read(game, AMSA_PART_TRANSITION, 0, count, peek, &ignored)) return true;
  for (int64_t row = 0; row < count * width / states; row++) {
    double sum = 0;
    for (int64_t i = 0; i < states; i++) sum += peek[row * states + i];
    if (sum != 0 && fabs(sum - 1) > 1e-2) return false;
  }
  return true;
}

/* The number of states that the first and last successors of a sparse transition reach. */
static double states_reached(const amsa_h5_game *game, double *peek) {
  int64_t total = game->indices.count, count = total < PEEK / 2 ? total : PEEK / 2;
  amsa_error ignored = {0};
  enum { PIECE = 4096 }; /* HDF5 takes kilobytes for each chunk of one read, however small */
  for (int64_t at = 0; at < count; at += PIECE) {
    int64_t piece = count - at < PIECE ? count - at : PIECE;
    if (amsa_h5_read(&game->indices, H5T_NATIVE_DOUBLE, at, piece, peek + at, &ignored) ||
        amsa_h5_read(&game->indices, H5T_NATIVE_DOUBLE, total - count + at, piece,
                     peek + count + at, &ignored))
      return 0;
  }
  double reached = 0;
  for (int64_t i = 0; i < 2 * count; i++) reached = fmax(reached, peek[i] + 1 - game->base);
  return reached;
}

/* Lets the transitions decide. Without a sign of another writer, the format's own order holds
 * unless it cannot. */
static amsa_axes break_tie(amsa_game_tables *tables, double *peek, amsa_error *error) {
  amsa_h5_game *game = tables->source;
  bool marked = is_column_major_writer(game), plausible[2];
  if (amsa_h5_game_has(game, AMSA_PART_TRANSITION)) {
    for (int reversed = 0; marked && reversed < 2; reversed++) {
      apply_order(game, reversed);
      plausible[reversed] = rows_look_right(game, peek);
    }
  } else {
    double reached = states_reached(game, peek), stored = (double)find_sizes(game, false).of['S'];
    plausible[AMSA_AXES_STORED] = reached == stored;
    plausible[AMSA_AXES_REVERSED] = reached == (double)find_sizes(game, true).of['S'];
    if (reached > stored && plausible[AMSA_AXES_REVERSED]) return AMSA_AXES_REVERSED;
    if (!marked && reached > 1 && reached < stored && plausible[AMSA_AXES_REVERSED])
      amsa_tables_note(tables, error,
                       "only %.0f of its %.0f states are ever reached; if Julia, R or MATLAB "
                       "wrote it, set game.axes=reversed",
                       reached, stored);
  }
  if (!marked) return AMSA_AXES_STORED;
  if (plausible[0] == plausible[1]) return AMSA_AXES_UNKNOWN;
  return plausible[AMSA_AXES_REVERSED] ? AMSA_AXES_REVERSED : AMSA_AXES_STORED;
}

/* Gives every part its shape, and counts what fits: the parts in turn, then a sparse transition. */
static int try_order(amsa_h5_game *game, bool reversed) {
  int fitting = apply_order(game, reversed);
  sizes size = find_sizes(game, reversed);
  double rows = (double)size.of['S'] * (double)size.of['A'] * (double)size.of['B'];
  bool rows_fit = game->indptr.id <= 0 || (double)game->indptr.count == rows + 1;
  return fitting + (fitting == AMSA_PARTS && rows_fit);
}

static int choose_order(amsa_game_tables *tables, amsa_axes *order, amsa_error *error) {
  amsa_h5_game *game = tables->source;
  *order = AMSA_AXES_STORED;
  if (names_settle_order(game)) return AMSA_OK;
  int reversed = try_order(game, true), stored = try_order(game, false);
  if (stored <= AMSA_PARTS || reversed <= AMSA_PARTS) {
    /* If neither fits, blame the order under which more does. */
    bool flip = reversed > stored || (reversed == stored && is_column_major_writer(game));
    *order = flip ? AMSA_AXES_REVERSED : AMSA_AXES_STORED;
    return AMSA_OK;
  }
  game->either_order = true;
  amsa_arena scratch = {0};
  double *peek = AMSA_NEW(&scratch, double, PEEK);
  AMSA_TRY(amsa_arena_check(&scratch, error));
  *order = break_tie(tables, peek, error);
  amsa_arena_release(&scratch);
  if (*order != AMSA_AXES_UNKNOWN) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "it seems to come from R, Julia or MATLAB, which reverse the axes, but its "
                   "shapes fit either order; set game.axes=reversed if the reward was [state, "
                   "action] there, or game.axes=stored if h5py shows it so");
}

/* ---- Sizes ---- */

static int check_limit(const char *what, double size, double most, amsa_error *error) {
  if (size <= most) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "it has %.15g %s; amsa takes up to %.15g", size, what,
                   most);
}

static int adopt_sizes(amsa_game_tables *tables, amsa_error *error) {
  amsa_h5_game *game = tables->source;
  amsa_game_info *info = &tables->info;
  sizes size = find_sizes(game, game->reversed);
  bool declared = amsa_h5_game_has(game, AMSA_PART_AGGREGATE);
  bool moving = amsa_h5_game_has(game, AMSA_PART_TRANSITION_COUPLING);
  bool paying = amsa_h5_game_has(game, AMSA_PART_REWARD_COUPLING);
  if (!declared && !moving && !paying) size.of['K'] = 0;
  AMSA_TRY(check_limit("states", (double)size.of['S'], AMSA_MAX_STATES, error));
  AMSA_TRY(
      check_limit("actions", (double)size.of['A'] * (double)size.of['B'], AMSA_MAX_ACTIONS, error));
  AMSA_TRY(check_limit("time steps", (double)size.of['T'], AMSA_MAX_HORIZON, error));
  AMSA_TRY(check_limit("aggregates", (double)size.of['K'], AMSA_MAX_AGGREGATES, error));
  AMSA_TRY(check_limit("features", (double)size.of['D'], AMSA_MAX_AGGREGATES, error));
  info->states = info->successors = size.of['S'];
  info->actions = (int)size.of['A'];
  info->actions2 = info->kind == AMSA_ZERO_SUM ? (int)size.of['B'] : 0;
  info->features = amsa_h5_game_has(game, AMSA_PART_FEATURES) ? (int)size.of['D'] : 0;
  info->aggregates = (int)size.of['K'];
  if (strchr(game->parts[AMSA_PART_AGGREGATE].letters, 'A')) info->aggregation = AMSA_BY_ACTION;
  if (!declared && info->aggregates) info->aggregation = AMSA_WHOLE_DISTRIBUTION;
  amsa_game_count_players(info);
  tables->width = amsa_game_width(info);
  tables->times = size.of['T'];
  tables->couplings = moving ? info->aggregates : 0;
  info->reward_sees = (paying ? AMSA_SEES_AGGREGATES : 0) | (size.of['T'] > 1 ? AMSA_SEES_TIME : 0);
  info->transition_sees = moving ? AMSA_SEES_AGGREGATES : 0;
  info->state_reward_sees = amsa_h5_game_has(game, AMSA_PART_CONGESTION) ? AMSA_SEES_DENSITY : 0;
  return AMSA_OK;
}

int amsa_h5_game_measure(amsa_game_tables *tables, amsa_error *error) {
  amsa_h5_game *game = tables->source;
  amsa_axes order = tables->axes;
  AMSA_TRY(amsa_h5_game_name_axes(game, error));
  if (order == AMSA_AXES_UNKNOWN) AMSA_TRY(choose_order(tables, &order, error));
  int misfit = apply_order(game, order == AMSA_AXES_REVERSED);
  if (misfit < AMSA_PARTS) return refuse_shape(game, misfit, error);
  AMSA_TRY(adopt_sizes(tables, error));
  AMSA_TRY(amsa_h5_game_compare_axes(game, error));
  if (game->reversed && tables->axes == AMSA_AXES_UNKNOWN)
    amsa_tables_note(tables, error, "its axes are read in reverse, as R, Julia and MATLAB write");
  return AMSA_OK;
}
