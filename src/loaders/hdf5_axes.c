/* What a file says of each dataset's axes: in dimension labels, in dimension scales (as netCDF
 * does), or in an attribute. */
#include "loaders/hdf5_game.h"
#include "loaders/names.h"
#include "storage/digest.h"

#include <hdf5_hl.h>
#include <stdio.h>
#include <string.h>

enum { NAME_SIZE = 64 };

char amsa_axis_letter(const char *name) {
  static const char *const spellings[] = {
      "S state states s from fromstate statefrom currentstate source origin ",
      "N nextstate s' state' sprime snext next to tostate newstate successor destination ",
      "A action actions a action1 actions1 a1 ",
      "B action2 actions2 b a2 ",
      "T time times t step steps period ",
      "K aggregate aggregates k ",
      "D feature features ",
      "P player players population agent "};
  for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
    if (amsa_name_is(name, spellings[i])) return spellings[i][0];
  return AMSA_UNNAMED;
}

void amsa_part_arrange(amsa_part *part, bool reversed) {
  int axes = (int)strlen(part->letters), next = 0;
  for (int i = 0; i < axes; i++) {
    int stored = reversed ? axes - 1 - i : i;
    char letter = part->named[part->as_stored ? stored : i];
    while (letter == AMSA_UNNAMED && strchr(part->named, part->letters[next])) next++;
    part->order[stored] = letter == AMSA_UNNAMED ? part->letters[next++] : letter;
  }
}

/* ---- Names ---- */

typedef struct {
  char of[AMSA_H5_MAX_AXES][NAME_SIZE];
  int count;
} axis_names;

/* "state,action", "[state action]" or "state x action". */
static void split(const char *text, axis_names *names) {
  const char *marks = strpbrk(text, ",;") ? ",;" : " ", *around = ",; []()\"";
  for (text += strspn(text, around); *text; text += strspn(text, around)) {
    int length = (int)strcspn(text, marks);
    bool quoted = *text == '\'', times = *marks == ' ' && length == 1 && *text == 'x';
    if (!times && names->count < AMSA_H5_MAX_AXES) {
      char *name = names->of[names->count++];
      snprintf(name, NAME_SIZE, "%.*s", length - quoted, text + quoted);
      if (quoted && strrchr(name, '\'')) *strrchr(name, '\'') = 0;
    }
    text += length;
  }
}

static int read_attribute(const amsa_h5_file *file, const amsa_part *part, const char *attribute,
                          axis_names *names, amsa_error *error) {
  amsa_arena scratch = {0};
  const char *texts[AMSA_H5_MAX_AXES];
  int count = 0;
  int code = amsa_h5_texts(file, part->stored.name, attribute, AMSA_H5_MAX_AXES, &scratch, texts,
                           &count, error);
  if (!code && count == 1) split(texts[0], names);
  for (int i = 0; !code && count > 1 && i < count; i++)
    snprintf(names->of[names->count++], NAME_SIZE, "%s", texts[i]);
  amsa_arena_release(&scratch);
  return code;
}

static herr_t take_scale_name(hid_t dataset, unsigned axis, hid_t scale, void *name) {
  (void)dataset, (void)axis;
  char path[AMSA_H5_NAME_SIZE] = "";
  H5DSget_scale_name(scale, name, NAME_SIZE);
  H5Iget_name(scale, path, sizeof path);
  if (amsa_axis_letter(name) == AMSA_UNNAMED && strrchr(path, '/'))
    snprintf(name, NAME_SIZE, "%s", strrchr(path, '/') + 1);
  return amsa_axis_letter(name) != AMSA_UNNAMED;
}

static int read_dimensions(const amsa_h5_file *file, const amsa_part *part, axis_names *names,
                           amsa_error *error) {
  AMSA_TRY(read_attribute(file, part, "DIMENSION_LABELS", names, error));
  names->count = part->stored.axes;
  for (int i = 0; i < names->count; i++)
    if (amsa_axis_letter(names->of[i]) == AMSA_UNNAMED)
      H5DSiterate_scales(part->stored.id, (unsigned)i, NULL, take_scale_name, names->of[i]);
  return AMSA_OK;
}

static int refuse_names(const amsa_part *part, const axis_names *names, amsa_error *error) {
  char found[AMSA_H5_MAX_AXES * (NAME_SIZE + 2)] = "", wanted[AMSA_AXIS_LIST_SIZE];
  for (int i = 0; i < names->count; i++)
    snprintf(found + strlen(found), sizeof found - strlen(found), "%s%s", i ? ", " : "",
             names->of[i]);
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: its axes are named [%s], but they must be [%s]",
                   part->stored.place, found, amsa_axis_list(part->letters, wanted));
}

/* Also by a word of a longer name, such as "action_id". */
static char likely_letter(const char *name) {
  if (amsa_axis_letter(name) != AMSA_UNNAMED) return amsa_axis_letter(name);
  if (amsa_name_has(name, " action act choice control decision ")) return 'A';
  if (amsa_name_has(name, " next to prime ")) return 'N';
  return amsa_name_has(name, " state from ") ? 'S' : AMSA_UNNAMED;
}

/* A name that comes twice, as "state" may, places neither axis. */
static bool spell(const amsa_part *part, const axis_names *names, char *named) {
  char letters[AMSA_H5_MAX_AXES + 1] = "";
  for (int i = 0; i < names->count; i++) {
    letters[i] = likely_letter(names->of[i]);
    if (letters[i] == 'A' && !strchr(part->letters, 'A')) letters[i] = 'B';
  }
  bool known = true;
  for (int i = 0; i < names->count; i++) {
    named[i] =
        strchr(letters, letters[i]) == strrchr(letters, letters[i]) ? letters[i] : AMSA_UNNAMED;
    known &= named[i] == AMSA_UNNAMED || strchr(part->letters, named[i]);
  }
  return known;
}

static bool says_nothing(const char *named) {
  return !named[strspn(named, (char[]){AMSA_UNNAMED, 0})];
}

/* With axes of length 1 added or left out, names can only confirm the format's order. */
static bool is_in_order(const char *named, const char *letters) {
  for (; *named && letters; named++)
    if (*named != AMSA_UNNAMED) letters = strchr(letters, *named);
  return letters;
}

static int adopt(amsa_part *part, const axis_names *names, bool as_stored, amsa_error *error) {
  char named[AMSA_H5_MAX_AXES + 1] = "";
  bool known = spell(part, names, named);
  int axes = (int)strlen(part->letters);
  if (names->count && names->count != axes && names->count != part->stored.axes)
    return refuse_names(part, names, error);
  if (says_nothing(named)) return AMSA_OK;
  if (names->count != axes || part->stored.axes != axes)
    return is_in_order(named, part->letters) ? AMSA_OK : refuse_names(part, names, error);
  if (!known) return refuse_names(part, names, error);
  if (says_nothing(part->named)) {
    memcpy(part->named, named, sizeof named);
    part->as_stored = as_stored;
    return AMSA_OK;
  }
  for (int i = 0; i < axes; i++) {
    if (named[i] == AMSA_UNNAMED || named[i] == part->named[i]) continue;
    if (part->named[i] != AMSA_UNNAMED || strchr(part->named, named[i]))
      return amsa_fail(error, AMSA_BAD_INPUT, "%s: its axes are named twice, in different orders",
                       part->stored.place);
    part->named[i] = named[i];
  }
  return AMSA_OK;
}

static const char *const naming_attributes[] = {
    "axes",       "dims",      "dimensions",        "axis_names",
    "axis_order", "dim_names", "_ARRAY_DIMENSIONS", NULL};

int amsa_h5_game_name_axes(amsa_h5_game *game, amsa_error *error) {
  for (amsa_part *part = game->parts; part < game->parts + AMSA_PARTS; part++) {
    memset(part->named, AMSA_UNNAMED, strlen(part->letters));
    if (part->stored.id <= 0 || strlen(part->letters) < 2) continue;
    axis_names names = {0};
    AMSA_TRY(read_dimensions(&game->file, part, &names, error));
    AMSA_TRY(adopt(part, &names, true, error));
    for (const char *const *attribute = naming_attributes; *attribute; attribute++) {
      names = (axis_names){0};
      AMSA_TRY(read_attribute(&game->file, part, *attribute, &names, error));
      AMSA_TRY(adopt(part, &names, false, error));
    }
  }
  return AMSA_OK;
}

/* ---- Axes that datasets share ---- */

/* One axis of one dataset, with digests of its scale's values: in their order, and in any. */
typedef struct {
  const amsa_part *part;
  char letter; /* S for a next state too */
  char name[NAME_SIZE];
  uint64_t in_order, in_any_order;
} axis_use;

static void digest_values(const amsa_h5_dataset *scale, axis_use *use) {
  enum { BATCH = 1024 };
  amsa_error ignored = {0};
  for (int64_t first = 0; first < scale->count && !ignored.code; first += BATCH) {
    int64_t count = scale->count - first < BATCH ? scale->count - first : BATCH;
    amsa_arena scratch = {0};
    const char **texts = NULL;
    double numbers[BATCH];
    if (scale->kind == H5T_STRING)
      amsa_h5_read_some_texts(scale, first, count, &scratch, &texts, &ignored);
    else
      amsa_h5_read(scale, H5T_NATIVE_DOUBLE, first, count, numbers, &ignored);
    for (int64_t i = 0; i < count && !ignored.code; i++) {
      uint64_t value = texts ? amsa_digest_text(0, texts[i])
                             : amsa_digest_elements(numbers + i, sizeof *numbers, 0, 1);
      use->in_order = amsa_digest_number(use->in_order, value);
      use->in_any_order += value;
    }
    amsa_arena_release(&scratch);
  }
}

static herr_t digest_scale(hid_t dataset, unsigned axis, hid_t id, void *context) {
  axis_use *use = context;
  (void)dataset;
  amsa_h5_dataset scale = {.id = id};
  if (!amsa_h5_dataset_describe(&scale) && scale.count == use->part->stored.shape[axis])
    digest_values(&scale, use);
  return 1;
}

static int list_uses(const amsa_h5_game *game, amsa_part_id id, axis_use *uses, int *count,
                     amsa_error *error) {
  const amsa_part *part = &game->parts[id];
  if (part->stored.id <= 0 || part->stored.axes != (int)strlen(part->letters)) return AMSA_OK;
  axis_names names = {0}, listed = {0};
  AMSA_TRY(read_dimensions(&game->file, part, &names, error));
  if (part->stored.axes > 1) AMSA_TRY(read_attribute(&game->file, part, "axes", &listed, error));
  for (int i = 0; i < part->stored.axes; i++) {
    axis_use *use = &uses[(*count)++];
    *use = (axis_use){part, part->order[i] == 'N' ? 'S' : part->order[i], "", 0, 0};
    int turn = game->reversed ? part->stored.axes - 1 - i : i;
    memcpy(use->name, *names.of[i] ? names.of[i] : listed.of[turn], NAME_SIZE);
    if (id >= AMSA_PART_STATE_LABELS)
      digest_values(&part->stored, use);
    else
      H5DSiterate_scales(part->stored.id, (unsigned)i, NULL, digest_scale, use);
  }
  return AMSA_OK;
}

static int compare_uses(const axis_use *a, const axis_use *b, amsa_error *error) {
  char first[AMSA_AXIS_LIST_SIZE], second[AMSA_AXIS_LIST_SIZE];
  amsa_axis_list((char[]){a->letter, 0}, first);
  amsa_axis_list((char[]){b->letter, 0}, second);
  if (a->letter == b->letter && a->in_any_order == b->in_any_order && a->in_order != b->in_order)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: the labels of its axis %s are in another order than those of /%s; sort "
                     "them alike",
                     b->part->stored.place, *b->name ? b->name : second, a->part->stored.name);
  bool clash = (a->letter == 'S' && b->letter == 'A') || (a->letter == 'A' && b->letter == 'S');
  if (!clash || !*a->name || strcmp(a->name, b->name) != 0 || amsa_name_has(a->name, " dim axis "))
    return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: its axis \"%s\" would be the %s, but in /%s the %s; name the axes state, "
                   "action and next_state",
                   b->part->stored.place, b->name, second, a->part->stored.name, first);
}

int amsa_h5_game_compare_axes(const amsa_h5_game *game, amsa_error *error) {
  axis_use uses[AMSA_PARTS * AMSA_MOST_LETTERS];
  int count = 0;
  for (int id = 0; id < AMSA_PARTS; id++) AMSA_TRY(list_uses(game, id, uses, &count, error));
  for (int j = 0; j < count; j++)
    for (int i = 0; i < j; i++) AMSA_TRY(compare_uses(&uses[i], &uses[j], error));
  return AMSA_OK;
}

const char *amsa_axis_list(const char *letters, char text[AMSA_AXIS_LIST_SIZE]) {
  static const char *const names[] = {"state", "next state", "action", "action2",
                                      "time",  "aggregate",  "feature"};
  static const char all[] = "SNABTKD";
  for (int i = 0, used = 0; letters[i]; i++)
    used += snprintf(text + used, AMSA_AXIS_LIST_SIZE - (size_t)used, "%s%s", i ? ", " : "",
                     names[strchr(all, letters[i]) - all]);
  return text;
}
