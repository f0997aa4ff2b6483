/* From the spellings in a table's columns to the indices of its axes. */
#include "config/config.h"
#include "loaders/csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The slot that holds the label, or the empty one where it belongs. The hash is FNV-1a. */
static int32_t *find_slot(const amsa_csv_axis *axis, const char *text) {
  uint64_t hash = 0xcbf29ce484222325U, mask = (uint64_t)axis->capacity - 1;
  for (size_t i = 0; text[i]; i++) hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3U;
  for (hash ^= hash >> 32;; hash++) {
    int32_t *slot = &axis->slots[hash & mask];
    if (!*slot || strcmp(axis->labels[*slot - 1].text, text) == 0) return slot;
  }
}

static bool make_room(amsa_csv_axis *axis, amsa_arena *arena) {
  axis->labels = amsa_arena_grow(arena, axis->labels, axis->count + 1, sizeof *axis->labels);
  if (!axis->labels) return false;
  if (2 * (int64_t)axis->count < axis->capacity) return true;
  axis->capacity = axis->capacity ? 4 * axis->capacity : 64;
  axis->slots = AMSA_NEW(arena, int32_t, axis->capacity);
  if (!axis->slots) return false;
  for (int32_t id = 0; id < axis->count; id++) *find_slot(axis, axis->labels[id].text) = id + 1;
  return true;
}

const amsa_csv_label *amsa_csv_find(const amsa_csv_axis *axis, const char *text) {
  int32_t slot = *find_slot(axis, text);
  return slot ? &axis->labels[slot - 1] : NULL;
}

amsa_csv_label *amsa_csv_intern(amsa_game_tables *tables, int on, const char *text) {
  amsa_csv_table *csv = tables->file;
  amsa_csv_axis *axis = &csv->axes[on == AMSA_NONE ? STATE : on];
  int32_t *slot = axis->slots ? find_slot(axis, text) : NULL;
  if (!slot || !*slot) {
    const char *copy = amsa_pool_copy(&axis->pool, &tables->arena, text);
    if (!copy || !make_room(axis, &tables->arena)) return NULL;
    int32_t index = strcmp(text, "*") == 0 ? AMSA_EVERY : AMSA_NONE;
    axis->labels[axis->count] =
        (amsa_csv_label){.text = copy, .line = tables->line, .leader = axis->count, .index = index};
    slot = find_slot(axis, text);
    *slot = ++axis->count;
  }
  amsa_csv_label *label = &axis->labels[*slot - 1];
  if (on == AMSA_NONE) return label;
  if (label->lines++ == 0) label->first_piece = csv->piece;
  label->last_piece = csv->piece;
  axis->has_wildcard |= label->index == AMSA_EVERY;
  if (label->index != AMSA_EVERY && !label->turn) label->turn = ++axis->turns;
  return label;
}

/* ---- Look-alikes, such as S and s or 1.1 and 1.10 ---- */

/* A plain number that a double holds. "2,10" may be a pair, unless the table has decimal commas. */
static bool parse_label(const amsa_csv_style *style, amsa_csv_label *label) {
  const char *text = label->text;
  label->number = NAN;
  if (!strpbrk(text, ",_")) amsa_parse_real(text, &label->number);
  if (strchr(text, ',') && style->comma && !strpbrk(text, "(/% "))
    label->number = amsa_csv_value(style, text);
  return fabs(label->number) < 0x1p53;
}

/* Lower case for ASCII and Latin-1 letters, whatever the locale. */
static int fold(const char *text, size_t i) {
  unsigned char c = (unsigned char)text[i];
  bool latin = i > 0 && text[i - 1] == '\xC3' && c >= 0x80 && c <= 0x9E && c != 0x97;
  return latin || (c >= 'A' && c <= 'Z') ? c + 32 : c;
}

/* Labels are sorted as a list of pointers. */
static amsa_csv_label *listed(const void *entry) { return *(void *const *)entry; }

static int by_folded_text(const void *one, const void *other) {
  const char *a = listed(one)->text, *b = listed(other)->text;
  size_t i = 0;
  while (a[i] && fold(a, i) == fold(b, i)) i++;
  return fold(a, i) - fold(b, i);
}

static int by_number(const void *one, const void *other) {
  double a = listed(one)->number, b = listed(other)->number;
  return (a > b) - (a < b);
}

static int by_turn(const void *one, const void *other) {
  return listed(one)->turn - listed(other)->turn;
}

/* The own column's first spelling leads, or else the first of all. */
static void choose_leader(amsa_csv_axis *axis, void **alike, int32_t count) {
  amsa_csv_label *leader = alike[0];
  int own = 0;
  for (int32_t i = 0; i < count; i++) {
    amsa_csv_label *label = alike[i];
    own += label->turn > 0;
    if (label->turn ? !leader->turn || label->turn < leader->turn : !leader->turn && label < leader)
      leader = label;
  }
  for (int32_t i = 0; i < count; i++) listed(alike + i)->leader = (int32_t)(leader - axis->labels);
  leader->look_alike = own > 1;
  axis->has_look_alikes |= own > 1;
}

static void group_labels(amsa_csv_axis *axis, const amsa_csv_style *style, void **list) {
  int32_t count = 0;
  axis->numeric = true;
  for (amsa_csv_label *label = axis->labels; label < axis->labels + axis->count; label++) {
    if (!label->turn && !label->reached) continue;
    list[count++] = label;
    axis->numeric = axis->numeric && parse_label(style, label);
  }
  int (*compare)(const void *, const void *) = axis->numeric ? by_number : by_folded_text;
  qsort(list, (size_t)count, sizeof *list, compare);
  for (int32_t first = 0, end = 0; first < count; first = end) {
    while (end < count && compare(&list[first], &list[end]) == 0) end++;
    choose_leader(axis, list + first, end - first);
  }
}

/* The id of the label that this spelling stands for. */
static int32_t meant(const amsa_csv_axis *axis, const amsa_csv_label *label) {
  return axis->labels[label->leader].distinct ? (int32_t)(label - axis->labels) : label->leader;
}

/* Are look-alikes two labels, or one and a slip? The probabilities tell, since those of a state and
 * action sum to 1. This is more than rounding can make of that. */
static const double more_than_whole = 1.03;

typedef struct {
  int32_t row[AXES]; /* the labels' ids, with look-alikes taken as one */
  int32_t spelling;  /* the id on the axis in question */
  double mass;
} share;

typedef struct {
  int axis;
  share *shares;
  int64_t count;
  struct {
    bool completed; /* two spellings make up one row */
    int64_t rows;
    int reached; /* spellings that are a next state */
  } * of;        /* a leader and its look-alikes */
} evidence;

static int collect(amsa_game_tables *tables, const amsa_csv_line *line, void *context) {
  evidence *found = context;
  const amsa_csv_table *csv = tables->file;
  const amsa_csv_label *label = line->labels[found->axis], *all = csv->axes[found->axis].labels;
  if (!all[label->leader].look_alike) return AMSA_OK;
  found->shares = amsa_arena_grow(&tables->scratch, found->shares, found->count + 1, sizeof(share));
  if (!found->shares) return amsa_check_memory(tables);
  share *added = &found->shares[found->count++];
  *added = (share){.spelling = (int32_t)(label - all), .mass = 1};
  for (int axis = 0; axis < csv->axis_count; axis++)
    added->row[axis] = meant(&csv->axes[axis], line->labels[axis]);
  if (amsa_csv_is_barred(line)) return AMSA_OK;
  return amsa_csv_require(tables, line, PROBABILITY, &added->mass);
}

static int by_row(const void *one, const void *other) {
  return memcmp(((const share *)one)->row, ((const share *)other)->row, sizeof(share){0}.row);
}

static void weigh_rows(evidence *found, amsa_csv_label *labels) {
  if (found->count) qsort(found->shares, (size_t)found->count, sizeof(share), by_row);
  for (int64_t first = 0, end = 0; first < found->count; first = end) {
    const share *row = &found->shares[first];
    double mass = 0;
    bool mixed = false;
    for (; end < found->count && by_row(row, &found->shares[end]) == 0; end++) {
      mass += found->shares[end].mass;
      mixed |= found->shares[end].spelling != row->spelling;
    }
    int32_t leader = row->row[found->axis];
    labels[leader].distinct |= mixed && mass > more_than_whole;
    found->of[leader].completed |= mixed;
    found->of[leader].rows++;
  }
}

static int64_t count_leaders(const amsa_csv_axis *axis) {
  int64_t count = 0;
  for (int32_t id = 0; id < axis->count; id++) count += axis->labels[id].leader == id;
  return count;
}

/* Actions that never meet in a state give the same game as one or as two. States that share no
 * action are one only if together they have just the table's actions, and one name is led to. */
static bool is_slip(const amsa_csv_table *csv, const evidence *found, int32_t leader,
                    double actions) {
  for (int other = 0; other < csv->axis_count; other++)
    if (other != found->axis && csv->axes[other].has_wildcard) return false;
  return found->axis != STATE || found->of[leader].completed ||
         (found->of[leader].reached <= 1 && (double)found->of[leader].rows == actions);
}

/* Marks the leaders whose look-alikes are distinct, and refuses doubtful ones. */
static int settle_look_alikes(amsa_game_tables *tables, int axis) {
  amsa_csv_table *csv = tables->file;
  amsa_csv_label *labels = csv->axes[axis].labels, *end = labels + csv->axes[axis].count;
  evidence found = {axis, .of = amsa_arena_take(&tables->scratch, end - labels, sizeof *found.of)};
  if (!found.of) return amsa_check_memory(tables);
  AMSA_TRY(amsa_csv_visit(tables, 0, INT32_MAX, collect, &found));
  weigh_rows(&found, labels);
  for (const amsa_csv_label *label = labels; label < end; label++)
    found.of[label->leader].reached += label->turn && label->reached;
  double actions = 1;
  for (int other = ACTION; other < csv->axis_count; other++)
    actions *= (double)count_leaders(&csv->axes[other]);
  bool noted = false;
  for (const amsa_csv_label *label = labels; label < end; label++) {
    const amsa_csv_label *leader = &labels[label->leader];
    if (!label->turn || label == leader || leader->distinct) continue;
    tables->line = label->line;
    if (!is_slip(csv, &found, label->leader, actions))
      return amsa_refuse(tables,
                         "\"%.60s\" and \"%.60s\" may be one %s or two; spell them alike, or make "
                         "them differ by more",
                         leader->text, label->text, amsa_csv_axis_name(axis).text);
    if (!noted)
      amsa_note_file(tables, "\"%.40s\" and \"%.40s\" are taken as one label", leader->text,
                     label->text);
    noted = true;
  }
  return AMSA_OK;
}

/* ---- States without lines: those that `*` covers, and an episode's end ---- */

/* Among states that are named with a #, some are led to. */
static int check_commented_lines(amsa_game_tables *tables, const amsa_csv_axis *states) {
  const amsa_csv_label *suspect = NULL;
  for (int32_t id = states->count - 1; id >= 0; id--) {
    const amsa_csv_label *label = &states->labels[id];
    if (label->text[0] != '#') continue;
    if (label->reached || label->ends) return AMSA_OK;
    suspect = label;
  }
  if (!suspect) return AMSA_OK;
  tables->line = suspect->line;
  return amsa_refuse(
      tables, "\"%.60s\" may be a state or begin a comment; put a space after the # of a comment",
      suspect->text);
}

/* `*` gives lines to a state that is only led to, but should not give them to a slip. */
static bool is_covered(const amsa_csv_axis *states, const amsa_csv_label *label) {
  for (int32_t id = 0; states->has_wildcard && !states->numeric && id < states->count; id++) {
    const char *const other[] = {states->labels[id].text, NULL};
    if (states->labels[id].lines && amsa_nearest_word(label->text, other)) return false;
  }
  return states->has_wildcard;
}

static int check_next_states(amsa_game_tables *tables, amsa_csv_axis *states) {
  for (amsa_csv_label *label = states->labels; label < states->labels + states->count; label++) {
    amsa_csv_label *leader = &states->labels[label->leader];
    if (label->turn || !label->reached) continue;
    tables->line = label->line;
    if (leader->distinct)
      return amsa_refuse(tables,
                         "the next state \"%.60s\" looks like several states, such "
                         "as \"%.60s\"; spell it as one of them",
                         label->text, leader->text);
    if (!leader->turn && is_covered(states, leader)) leader->turn = ++states->turns;
    if (!leader->turn)
      return amsa_refuse(tables,
                         "the next state \"%.60s\" is not in the column state; a "
                         "final state needs a line that leads to itself, or a column terminated",
                         label->text);
  }
  tables->line = 0;
  return check_commented_lines(tables, states);
}

/* Not if episodes end only in states that earn nothing for ever anyway. */
static bool needs_end(const amsa_game_tables *tables) {
  const amsa_csv_table *csv = tables->file;
  const amsa_csv_axis *states = &csv->axes[STATE];
  bool needed = csv->ends_nowhere || states->has_wildcard || states->has_look_alikes ||
                !isnan(tables->congestion);
  for (const amsa_csv_label *label = states->labels; label < states->labels + states->count;
       label++)
    needed |= label->ends && (!label->lines || label->active);
  return csv->some_end && needed;
}

static int add_end(amsa_game_tables *tables, const amsa_csv_axis *states, amsa_labels *labels) {
  const char *name = "end";
  while (name && amsa_csv_find(states, name)) name = amsa_arena_print(&tables->arena, "(%s)", name);
  AMSA_TRY(amsa_check_memory(tables));
  if (labels->texts)
    labels->texts[labels->count] = name;
  else
    labels->numbers[labels->count] = floor(labels->numbers[labels->count - 1]) + 1;
  tables->has_end = true;
  char text[64];
  labels->count++;
  amsa_label_text(tables, AMSA_AXIS_STATE, labels->count - 1, text, sizeof text);
  amsa_note_file(tables, "terminated lines lead to an added last state, %s", text);
  return AMSA_OK;
}

/* ---- Indices ---- */

/* Ascending if all are different numbers, and else in order of appearance. */
static void number_labels(amsa_csv_axis *axis, void **list, amsa_arena *arena, amsa_labels *out) {
  amsa_csv_label *all = axis->labels;
  for (int32_t id = 0; id < axis->count; id++) {
    if (all[id].turn && meant(axis, &all[id]) == id) list[out->count++] = &all[id];
    axis->numeric &= !all[id].distinct;
  }
  qsort(list, (size_t)out->count, sizeof *list, axis->numeric ? by_number : by_turn);
  if (out->count == 0) { /* `*` is all that there is */
    list[out->count++] = &all[*find_slot(axis, "*") - 1];
    axis->numeric = axis->has_wildcard = false;
  }
  if (axis->numeric) /* with room for an episode's end */
    out->numbers = AMSA_NEW(arena, double, out->count + 1);
  else
    out->texts = AMSA_NEW(arena, const char *, out->count + 1);
  for (int32_t i = 0; i < out->count; i++) {
    listed(list + i)->index = i;
    if (out->numbers) out->numbers[i] = listed(list + i)->number;
    if (out->texts) out->texts[i] = listed(list + i)->text;
  }
  for (int32_t id = 0; id < axis->count; id++) all[id].index = all[meant(axis, &all[id])].index;
}

int amsa_csv_index_labels(amsa_game_tables *tables) {
  amsa_csv_table *csv = tables->file;
  amsa_csv_axis *axes = csv->axes;
  int64_t room = 0;
  for (int axis = 0; axis < csv->axis_count; axis++) room += axes[axis].count;
  void **list = AMSA_NEW(&tables->scratch, void *, room);
  if (!list) return amsa_check_memory(tables);
  for (int axis = 0; axis < csv->axis_count; axis++) group_labels(&axes[axis], &csv->style, list);
  for (int axis = 0; axis < csv->axis_count; axis++)
    if (axes[axis].has_look_alikes) AMSA_TRY(settle_look_alikes(tables, axis));
  AMSA_TRY(check_next_states(tables, &axes[STATE]));
  for (int axis = 0; axis < csv->axis_count; axis++)
    number_labels(&axes[axis], list, &tables->arena, amsa_csv_labels_of(tables, axis));
  AMSA_TRY(amsa_check_memory(tables));
  amsa_arena_release(&tables->scratch);
  return needs_end(tables) ? add_end(tables, &axes[STATE], &tables->labels[STATE]) : AMSA_OK;
}
