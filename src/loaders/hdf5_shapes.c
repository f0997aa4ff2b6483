/* The game's sizes from the shapes of its datasets, whether the writer reversed their axes, and
 * reading states in the game's order of axes. */
#include "loaders/hdf5_game.h"

#include <math.h>
#include <string.h>

static int64_t length_of(const amsa_h5_game *game, char letter) {
  return game->length[(int)letter];
}

/* ---- Reading ---- */

int64_t amsa_part_width(const amsa_h5_game *game, amsa_part_id id) {
  int64_t width = 1;
  for (const char *letter = game->parts[id].letters; *letter; letter++)
    width *= *letter == 'S' ? 1 : length_of(game, *letter);
  return width;
}

/* Some states, in the file's order. Its axes of length 1 need not be the game's. */
static int read_slab(const amsa_h5_game *game, const amsa_part *part, int64_t first, int64_t count,
                     double *to) {
  int64_t start[AMSA_H5_MAX_AXES] = {0}, extent[AMSA_H5_MAX_AXES];
  memcpy(extent, part->stored.shape, sizeof extent);
  int before = 0;
  for (const char *letter = part->order; *letter != 'S'; letter++)
    before += length_of(game, *letter) > 1;
  for (int i = 0; game->length['S'] > 1 && i < part->stored.axes; i++) {
    if (extent[i] == 1 || before-- != 0) continue;
    start[i] = first;
    extent[i] = count;
  }
  return amsa_h5_read_box(&part->stored, H5T_NATIVE_DOUBLE, start, extent, to, game->tables->error);
}

/* From a slab of `count` states in the file's order to [state][the other axes]. */
static void reorder(const amsa_h5_game *game, const amsa_part *part, int64_t count,
                    const double *slab, double *to) {
  int axes = (int)strlen(part->letters), state = (int)strcspn(part->letters, "S");
  int64_t length[AMSA_H5_MAX_AXES] = {0}, stride[AMSA_H5_MAX_AXES] = {0}, total = 1;
  for (int step = 0; step < axes; step++) {
    int axis = (int)(strchr(part->letters, part->order[axes - 1 - step]) - part->letters);
    int place = axis == state ? 0 : axis + (axis < state);
    length[place] = axis == state ? count : length_of(game, part->letters[axis]);
    stride[place] = total;
    total *= length[place];
  }
  int64_t index[AMSA_H5_MAX_AXES] = {0}, from = 0;
  for (int64_t i = 0; i < total; i++) {
    to[i] = slab[from];
    for (int axis = axes - 1; axis >= 0; axis--) {
      from += stride[axis];
      if (++index[axis] < length[axis]) break;
      from -= stride[axis] * length[axis];
      index[axis] = 0;
    }
  }
}

int amsa_part_read(const amsa_h5_game *game, amsa_part_id id, int64_t first, int64_t count,
                   double *to) {
  const amsa_part *part = &game->parts[id];
  if (count == 0) return AMSA_OK;
  if (part->letters[0] == 'S' && strcmp(part->order, part->letters) == 0)
    return read_slab(game, part, first, count, to);
  int64_t width = amsa_part_width(game, id), most = AMSA_SLAB / width + 1;
  amsa_arena scratch = {0};
  double *slab = AMSA_NEW(&scratch, double, amsa_smaller(count, most) * width);
  int code = amsa_arena_check(&scratch, game->tables->error);
  for (int64_t done = 0; !code && done < count; done += most) {
    int64_t states = amsa_smaller(count - done, most);
    code = read_slab(game, part, first + done, states, slab);
    if (!code) reorder(game, part, states, slab, to + done * width);
  }
  amsa_arena_release(&scratch);
  return code;
}

/* ---- Shapes under one order of axes ---- */

/* Sets `order`: unnamed axes come in the format's order, or in its reverse. */
static void arrange(amsa_part *part, bool reversed) {
  int axes = (int)strlen(part->letters), next = 0;
  for (int i = 0; i < axes; i++) {
    int stored = reversed ? axes - 1 - i : i;
    char letter = part->named[part->as_stored ? stored : i];
    while (letter == UNNAMED && strchr(part->named, part->letters[next])) next++;
    part->order[stored] = letter == UNNAMED ? part->letters[next++] : letter;
  }
  part->order[axes] = '\0';
}

/* Takes the lengths that are still unknown from a part with the right number of axes. */
static void learn(amsa_h5_game *game, amsa_part_id id) {
  const amsa_part *part = &game->parts[id];
  if (part->stored.id <= 0 || part->stored.axes != (int)strlen(part->letters)) return;
  for (int i = 0; part->order[i]; i++)
    if (!length_of(game, part->order[i])) game->length[(int)part->order[i]] = part->stored.shape[i];
}

/* MATLAB gives vectors two axes and drops a last axis of length 1. */
static bool fits(const amsa_h5_game *game, const amsa_part *part) {
  const char *wanted = part->order;
  bool exact = (int)strlen(wanted) == part->stored.axes;
  for (int i = 0; i < part->stored.axes; i++) {
    int64_t length = part->stored.shape[i];
    if (!exact && length == 1) continue;
    while (!exact && *wanted && length_of(game, *wanted) == 1) wanted++;
    if (!*wanted || length_of(game, *wanted++) != length) return false;
  }
  while (*wanted && length_of(game, *wanted) == 1) wanted++;
  return !*wanted;
}

amsa_part_id amsa_h5_apply_order(amsa_h5_game *game, bool reversed) {
  int64_t *length = memset(game->length, 0, sizeof game->length);
  game->reversed = reversed;
  for (int id = 0; id < PARTS; id++) arrange(&game->parts[id], reversed);
  learn(game, PART_TRANSITION);
  if (length['S'] != length['N']) memset(length, 0, sizeof game->length);
  if (game->variables.states) length['S'] = game->variables.states;
  learn(game, PART_REWARD);
  if (!length['S']) length['S'] = game->parts[PART_REWARD].stored.count;
  length['N'] = length['S'];
  if (amsa_h5_has(game, PART_INDPTR) &&
      (game->variables.states || !game->parts[PART_REWARD].letters[1]))
    length['A'] = (game->parts[PART_INDPTR].stored.count - 1) / length['S'];
  if (!amsa_h5_has(game, PART_AGGREGATE)) length['K'] = length['S'];
  learn(game, PART_AGGREGATE);
  learn(game, PART_FEATURES);
  for (const char *letter = "ABTKD"; *letter; letter++)
    if (!length[(int)*letter]) length[(int)*letter] = 1;
  for (int id = 0; id < PART_INDPTR; id++)
    if (amsa_h5_has(game, id) && !fits(game, &game->parts[id])) return id;
  double rows = (double)length['S'] * (double)length['A'] * (double)length['B'];
  double starts = (double)game->parts[PART_INDPTR].stored.count;
  return amsa_h5_has(game, PART_INDPTR) && starts != rows + 1 ? PART_INDPTR : PARTS;
}

static int refuse_shape(const amsa_h5_game *game, amsa_part_id id) {
  const amsa_part *part = &game->parts[id];
  bool flip = game->reversed && !part->as_stored;
  int axes = (int)strlen(part->letters);
  int64_t seen[AMSA_H5_MAX_AXES] = {0}, needed[AMSA_H5_MAX_AXES] = {0};
  char letters[AMSA_H5_MAX_AXES + 1] = "";
  for (int i = 0; i < part->stored.axes; i++)
    seen[i] = part->stored.shape[flip ? part->stored.axes - 1 - i : i];
  for (int i = 0; i < axes; i++) {
    letters[i] = part->order[flip ? axes - 1 - i : i];
    needed[i] = length_of(game, letters[i]);
  }
  amsa_part transposed = *part;
  arrange(&transposed, !game->reversed);
  char found[AMSA_H5_SHAPE_SIZE], wanted[AMSA_H5_SHAPE_SIZE];
  return amsa_refuse_in(
      game->tables, part->stored.place, "its shape%s is %s, but [%s] is %s in this game%s",
      flip ? ", with the axes reversed as in R or MATLAB," : "",
      amsa_h5_shape_text(part->stored.axes, seen, found), amsa_axis_list(letters).text,
      amsa_h5_shape_text(axes, needed, wanted),
      fits(game, &transposed) ? "; transpose it: all datasets need the same order of axes" : "");
}

/* ---- When the shapes fit both orders ---- */

static bool names_settle_order(const amsa_h5_game *game) {
  for (int id = 0; id < PART_INDPTR; id++) {
    amsa_part stored = game->parts[id], reversed = stored;
    arrange(&stored, false);
    arrange(&reversed, true);
    if (amsa_h5_has(game, id) && strcmp(stored.order, reversed.order) != 0) return false;
  }
  return true;
}

/* Signs of R or MATLAB. Julia leaves none. */
bool amsa_h5_is_column_major_writer(const amsa_h5_game *game) {
  const amsa_h5_file *file = &game->file;
  const amsa_part *dense = &game->parts[PART_TRANSITION];
  const char *reward = game->parts[PART_REWARD].stored.name;
  if (game->copied) return false;
  bool marked = game->base == 1 || (dense->as_stored && dense->named[0] == 'N') ||
                amsa_h5_has_attribute(file, reward, "MATLAB_class") ||
                amsa_h5_has_attribute(file, reward, "rhdf5-NA.OK");
  if (marked || !amsa_h5_has_attribute(file, "/", "kind")) return marked;
  hid_t attribute = H5Aopen(file->id, "kind", H5P_DEFAULT), space = H5Aget_space(attribute);
  marked = H5Sget_simple_extent_ndims(space) > 0; /* R has no scalars */
  H5Sclose(space);
  H5Aclose(attribute);
  return marked;
}

bool amsa_h5_rows_look_right(const amsa_h5_game *game, double *peek) {
  int64_t states = game->length['S'], width = amsa_part_width(game, PART_TRANSITION);
  int64_t count = amsa_smaller(AMSA_PEEK / width, states);
  if (amsa_part_read(game, PART_TRANSITION, 0, count, peek)) return true; /* loading will say why */
  for (int64_t row = 0; row < count * width / states; row++) {
    double sum = 0;
    for (int64_t i = 0; i < states; i++) sum += peek[row * states + i];
    if (sum != 0 && fabs(sum - 1) > 1e-2) return false;
  }
  return true;
}

/* The number of states that the first and last successors of a sparse transition reach. */
static double states_reached(const amsa_h5_game *game, double *peek) {
  enum { PIECE = 4096 }; /* HDF5 takes kilobytes for each chunk of one read, however small */
  const amsa_h5_dataset *indices = &game->parts[PART_INDICES].stored;
  double reached = 0;
  for (int64_t at = 0; at < indices->count; at += PIECE) {
    if (at == AMSA_PEEK / 2 && indices->count > AMSA_PEEK) at = indices->count - AMSA_PEEK / 2;
    int64_t count = amsa_smaller(indices->count - at, PIECE);
    if (amsa_h5_read(indices, H5T_NATIVE_DOUBLE, at, count, peek, game->tables->error)) return 0;
    for (int64_t i = 0; i < count; i++) reached = fmax(reached, peek[i] + 1 - game->base);
  }
  return reached;
}

/* Lets the transitions decide. Without a sign of another writer, the format's own order holds
 * unless it cannot. */
static int break_tie(amsa_h5_game *game, bool *reversed) {
  double *peek = AMSA_NEW(&game->tables->scratch, double, AMSA_PEEK);
  if (!peek) return amsa_check_memory(game->tables);
  bool marked = amsa_h5_is_column_major_writer(game), plausible[2];
  bool dense = amsa_h5_has(game, PART_TRANSITION);
  double reached = dense ? 0 : states_reached(game, peek), states[2];
  for (int order = 0; order < 2; order++) {
    amsa_h5_apply_order(game, order);
    states[order] = (double)game->length['S'];
    plausible[order] =
        dense ? marked && amsa_h5_rows_look_right(game, peek) : reached == states[order];
  }
  *reversed = plausible[1] && (marked || reached > states[0]);
  if (!marked && plausible[1] && reached > 1 && reached < states[0])
    amsa_note_file(game->tables,
                   "only %.0f of its %.0f states are ever reached; if Julia, R or MATLAB "
                   "wrote it, set game.axes=reversed",
                   reached, states[0]);
  if (!marked || plausible[0] != plausible[1]) return AMSA_OK;
  return amsa_refuse(game->tables,
                     "it seems to come from R, Julia or MATLAB, which reverse the axes, but its "
                     "shapes fit either order; set game.axes=reversed if the reward was [state, "
                     "action] there, or game.axes=stored if h5py shows it so");
}

static int choose_order(amsa_h5_game *game, bool *reversed) {
  if (names_settle_order(game)) return AMSA_OK;
  amsa_part_id if_reversed = amsa_h5_apply_order(game, true),
               if_stored = amsa_h5_apply_order(game, false);
  game->either_order = if_reversed == PARTS && if_stored == PARTS;
  if (game->either_order) return break_tie(game, reversed);
  /* If neither fits, blame the order under which more does. */
  *reversed =
      if_reversed > if_stored || (if_reversed == if_stored && amsa_h5_is_column_major_writer(game));
  return AMSA_OK;
}

/* ---- Sizes ---- */

static int adopt_sizes(amsa_game_tables *tables, const amsa_h5_game *game) {
  amsa_game_info *info = &tables->info;
  const int64_t *length = game->length;
  bool declared = amsa_h5_has(game, PART_AGGREGATE);
  bool moving = amsa_h5_has(game, PART_TRANSITION_COUPLING);
  bool paying = amsa_h5_has(game, PART_REWARD_COUPLING);
  int64_t aggregates = declared || moving || paying ? length['K'] : 0;
  if (strchr(game->parts[PART_REWARD].letters, 'N') &&
      (moving || !amsa_h5_has(game, PART_TRANSITION)))
    return amsa_refuse_in(tables, game->parts[PART_REWARD].stored.place,
                          "a reward by transition needs a dense transition without a coupling");
  AMSA_TRY(amsa_set_sizes(tables, length['S'], (int64_t[]){length['A'], length['B']}));
  AMSA_TRY(amsa_check_limit(tables, "time steps", (double)length['T'], AMSA_MAX_HORIZON));
  AMSA_TRY(amsa_check_limit(tables, "aggregates", (double)aggregates, AMSA_MAX_AGGREGATES));
  AMSA_TRY(amsa_check_limit(tables, "features", (double)length['D'], AMSA_MAX_AGGREGATES));
  info->features = amsa_h5_has(game, PART_FEATURES) ? (int)length['D'] : 0;
  info->aggregates = (int)aggregates;
  if (strchr(game->parts[PART_AGGREGATE].letters, 'A')) info->aggregation = AMSA_BY_ACTION;
  if (!declared && info->aggregates) info->aggregation = AMSA_WHOLE_DISTRIBUTION;
  tables->times = length['T'];
  tables->couplings = moving ? info->aggregates : 0;
  info->reward_sees = (paying ? AMSA_SEES_AGGREGATES : 0) | (length['T'] > 1 ? AMSA_SEES_TIME : 0);
  info->transition_sees = moving ? AMSA_SEES_AGGREGATES : 0;
  info->state_reward_sees = amsa_h5_has(game, PART_CONGESTION) ? AMSA_SEES_DENSITY : 0;
  return AMSA_OK;
}

static bool fits_format(amsa_h5_game *game, int axes) {
  if (amsa_h5_is_toolboxes(game)) return false;
  return (axes != AMSA_AXES_REVERSED && amsa_h5_apply_order(game, false) == PARTS) ||
         (axes != AMSA_AXES_STORED && amsa_h5_apply_order(game, true) == PARTS);
}

int amsa_h5_find_sizes(amsa_h5_game *game) {
  amsa_game_tables *tables = game->tables;
  int axes = game->copied ? AMSA_AXES_STORED : tables->axes;
  bool other = false;
  if (!fits_format(game, axes)) AMSA_TRY(amsa_h5_try_toolboxes(game, &other));
  bool reversed = other ? game->reversed : axes == AMSA_AXES_REVERSED;
  if (!other && axes < 0) AMSA_TRY(choose_order(game, &reversed));
  amsa_part_id misfit = amsa_h5_apply_order(game, reversed);
  if (misfit < PART_INDPTR) return refuse_shape(game, misfit);
  if (reversed && tables->axes < 0)
    amsa_note_file(tables, "its axes are read in reverse, as R, Julia and MATLAB write");
  return adopt_sizes(tables, game);
}
