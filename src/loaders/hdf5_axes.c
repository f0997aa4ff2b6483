/* What a file says of each dataset's axes: in dimension labels, in dimension scales (as netCDF
 * does), or in an attribute. */
#include "loaders/hdf5_game.h"
#include "storage/digest.h"

#include <hdf5_hl.h>
#include <stdio.h>
#include <string.h>

static const struct {
  char letter;
  const char *name, *spellings;
} axes_known[] = {
    {'S', "state", " state states s from fromstate statefrom currentstate source origin "},
    {'N', "next state",
     " nextstate s' state' sprime snext next to tostate newstate successor destination "},
    {'A', "action", " action actions a action1 actions1 a1 "},
    {'B', "action2", " action2 actions2 b a2 "},
    {'T', "time", " time times t step steps period "},
    {'K', "aggregate", " aggregate aggregates k "},
    {'D', "feature", " feature features "},
    {'P', "player", " player players population agent "},
    {UNNAMED, "", NULL}};

char amsa_axis_letter(const char *name) {
  int i = 0;
  while (axes_known[i].spellings && !amsa_name_is(name, axes_known[i].spellings)) i++;
  return axes_known[i].letter;
}

amsa_phrase amsa_axis_list(const char *letters) {
  amsa_phrase list = {""};
  for (; *letters; letters++)
    for (int i = 0; axes_known[i].spellings; i++)
      if (axes_known[i].letter == *letters)
        amsa_phrase_add(&list, "%s%s", axes_known[i].name, letters[1] ? ", " : "");
  return list;
}

/* ---- Names ---- */

/* "state,action", "[state action]" or "state x action". */
static void split(const char *text, amsa_axis_names *names) {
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

static int read_attribute(amsa_h5_game *game, const amsa_part *part, const char *attribute,
                          amsa_axis_names *names) {
  const char *texts[AMSA_H5_MAX_AXES];
  int count = 0;
  AMSA_TRY(amsa_h5_texts(&game->file, part->stored.name, attribute, AMSA_H5_MAX_AXES,
                         &game->tables->scratch, texts, &count, game->tables->error));
  if (count == 1) split(texts[0], names);
  for (int i = 0; count > 1 && i < count; i++)
    snprintf(names->of[names->count++], NAME_SIZE, "%s", texts[i]);
  return AMSA_OK;
}

static herr_t take_scale_name(hid_t dataset, unsigned axis, hid_t scale, void *name) {
  (void)dataset, (void)axis;
  char path[AMSA_H5_NAME_SIZE] = "";
  H5DSget_scale_name(scale, name, NAME_SIZE);
  H5Iget_name(scale, path, sizeof path);
  if (amsa_axis_letter(name) == UNNAMED && strrchr(path, '/'))
    snprintf(name, NAME_SIZE, "%s", strrchr(path, '/') + 1);
  return amsa_axis_letter(name) != UNNAMED;
}

/* Also by a word of a longer name, such as "action_id". */
static char likely_letter(const char *name) {
  if (amsa_axis_letter(name) != UNNAMED) return amsa_axis_letter(name);
  if (amsa_name_has(name, " action act choice control decision ")) return 'A';
  if (amsa_name_has(name, " next to prime ")) return 'N';
  return amsa_name_has(name, " state from ") ? 'S' : UNNAMED;
}

/* A name that comes twice, as "state" may, places neither axis. */
static void spell(const amsa_part *part, const amsa_axis_names *names, char *named) {
  char letters[AMSA_H5_MAX_AXES + 1] = "";
  for (int i = 0; i < names->count; i++) {
    letters[i] = likely_letter(names->of[i]);
    if (letters[i] == 'A' && !strchr(part->letters, 'A')) letters[i] = 'B';
  }
  for (int i = 0; i < names->count; i++)
    named[i] = strchr(letters, letters[i]) == strrchr(letters, letters[i]) ? letters[i] : UNNAMED;
}

static bool says_nothing(const char *named) { return !named[strspn(named, "?")]; }

/* With axes of length 1 added or left out, names can only confirm the format's order. */
static bool are_possible(const char *named, const char *letters, bool in_any_order) {
  for (const char *from = letters; *named; named++) {
    if (*named != UNNAMED) from = strchr(in_any_order ? letters : from, *named);
    if (!from) return false;
  }
  return true;
}

static int adopt(amsa_game_tables *tables, amsa_part *part, const amsa_axis_names *names) {
  char named[AMSA_H5_MAX_AXES + 1] = "";
  spell(part, names, named);
  if (strchr(named, 'N') && says_nothing(part->named)) { /* a reward by transition */
    if (strcmp(part->letters, "TSA") == 0) part->letters = "SAN";
    if (strcmp(part->letters, "SAB") == 0) part->letters = "SABN", part->named[3] = UNNAMED;
  }
  int axes = (int)strlen(part->letters), count = names->count;
  bool exact = count == axes && part->stored.axes == axes;
  if ((count && count != axes && count != part->stored.axes) ||
      !are_possible(named, part->letters, exact)) {
    amsa_phrase found = {""};
    for (int i = 0; i < count; i++) amsa_phrase_add(&found, "%s%s", i ? ", " : "", names->of[i]);
    return amsa_refuse_in(tables, part->stored.place,
                          "its axes are named [%s], but they must be [%s]", found.text,
                          amsa_axis_list(part->letters).text);
  }
  for (int i = 0; exact && i < axes; i++) {
    if (named[i] == UNNAMED || named[i] == part->named[i]) continue;
    if (part->named[i] != UNNAMED || strchr(part->named, named[i]))
      return amsa_refuse_in(tables, part->stored.place,
                            "its axes are named twice, in different orders");
    part->named[i] = named[i];
  }
  return AMSA_OK;
}

static int read_dimensions(amsa_h5_game *game, const amsa_part *part, amsa_axis_names *dimensions) {
  AMSA_TRY(read_attribute(game, part, "DIMENSION_LABELS", dimensions));
  dimensions->count = part->stored.axes;
  for (int i = 0; i < dimensions->count; i++)
    if (amsa_axis_letter(dimensions->of[i]) == UNNAMED)
      H5DSiterate_scales(part->stored.id, (unsigned)i, NULL, take_scale_name, dimensions->of[i]);
  return AMSA_OK;
}

int amsa_h5_find_axis_names(amsa_h5_game *game, const amsa_part *part, amsa_axis_names *names) {
  AMSA_TRY(read_attribute(game, part, "axes", names));
  return names->count ? AMSA_OK : read_dimensions(game, part, names);
}

int amsa_h5_name_axes(amsa_h5_game *game, amsa_part *part) {
  static const char *const attributes[] = {
      "axes", "dims", "dimensions", "axis_names", "axis_order", "dim_names", "_ARRAY_DIMENSIONS"};
  memset(part->named, UNNAMED, strlen(part->letters));
  if (part->stored.id <= 0) return AMSA_OK;
  amsa_axis_names *dimensions = &part->dimensions;
  AMSA_TRY(read_dimensions(game, part, dimensions));
  if (strlen(part->letters) < 2) return AMSA_OK;
  AMSA_TRY(adopt(game->tables, part, dimensions));
  part->as_stored = !says_nothing(part->named);
  for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
    amsa_axis_names names = {0};
    AMSA_TRY(read_attribute(game, part, attributes[i], &names));
    AMSA_TRY(adopt(game->tables, part, &names));
    if (i == 0) part->listed = names;
  }
  return AMSA_OK;
}

/* ---- Axes that datasets share ---- */

/* One axis of one dataset, with digests of its scale's values: in their order, and in any. */
typedef struct {
  const amsa_part *part;
  char letter; /* S for a next state too */
  const char *name;
  uint64_t in_order, in_any_order;
} axis_use;

static void digest_values(const amsa_h5_dataset *scale, axis_use *use) {
  enum { BATCH = 1024 };
  amsa_error ignored = {0};
  for (int64_t first = 0; first < scale->count && !ignored.code; first += BATCH) {
    int64_t count = amsa_smaller(scale->count - first, BATCH);
    amsa_arena scratch = {0};
    const char **texts = NULL;
    double numbers[BATCH];
    if (scale->kind == H5T_STRING)
      amsa_h5_read_texts(scale, first, count, &scratch, &texts, &ignored);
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

static int compare_uses(amsa_game_tables *tables, const axis_use *a, const axis_use *b) {
  amsa_phrase first = amsa_axis_list((char[]){a->letter, 0});
  amsa_phrase second = amsa_axis_list((char[]){b->letter, 0});
  if (a->letter == b->letter && a->in_any_order == b->in_any_order && a->in_order != b->in_order)
    return amsa_refuse_in(tables, b->part->stored.place,
                          "the labels of its axis %s are in another order than those of /%s; sort "
                          "them alike",
                          *b->name ? b->name : second.text, a->part->stored.name);
  bool clash = (a->letter == 'S' && b->letter == 'A') || (a->letter == 'A' && b->letter == 'S');
  if (!clash || !*a->name || strcmp(a->name, b->name) != 0 || amsa_name_has(a->name, " dim axis "))
    return AMSA_OK;
  return amsa_refuse_in(tables, b->part->stored.place,
                        "its axis \"%s\" would be the %s, but in /%s the %s; name the axes state, "
                        "action and next_state",
                        b->name, second.text, a->part->stored.name, first.text);
}

int amsa_h5_compare_axes(const amsa_h5_game *game) {
  axis_use uses[PARTS * AMSA_H5_MAX_AXES], *use = uses;
  for (int id = 0; id < PART_INDPTR; id++) {
    const amsa_part *part = &game->parts[id];
    int axes = part->stored.axes;
    if (!amsa_h5_has(game, id) || axes != (int)strlen(part->letters)) continue;
    for (int i = 0; i < axes; i++, use++) {
      *use = (axis_use){part, part->order[i] == 'N' ? 'S' : part->order[i],
                        .name = part->dimensions.of[i]};
      if (!*use->name) use->name = part->listed.of[game->reversed ? axes - 1 - i : i];
      if (id >= PART_STATE_LABELS)
        digest_values(&part->stored, use);
      else
        H5DSiterate_scales(part->stored.id, (unsigned)i, NULL, digest_scale, use);
      for (axis_use *earlier = uses; earlier < use; earlier++)
        AMSA_TRY(compare_uses(game->tables, earlier, use));
    }
  }
  return AMSA_OK;
}
