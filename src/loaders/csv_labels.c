/* From the labels of a CSV column to the indices of an axis. */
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

amsa_csv_label *amsa_csv_intern(amsa_csv_axis *axis, amsa_arena *arena, const char *text,
                                int64_t line, bool own_column) {
  if (arena->refused != 0 || !make_room(axis, arena)) return NULL;
  int32_t *slot = find_slot(axis, text);
  bool wildcard = strcmp(text, "*") == 0;
  if (!*slot) {
    axis->labels[axis->count] = (amsa_csv_label){.text = amsa_pool_copy(&axis->pool, arena, text),
                                                 .line = line,
                                                 .leader = axis->count,
                                                 .index = wildcard ? AMSA_EVERY : AMSA_NONE};
    *slot = ++axis->count;
  }
  amsa_csv_label *label = &axis->labels[*slot - 1];
  axis->has_wildcard |= own_column && wildcard;
  if (own_column && !wildcard && !label->rank) label->rank = ++axis->ranked;
  return label->text ? label : NULL;
}

/* ---- Look-alikes ---- */

/* A plain number that a double holds. "2,10" may well be a pair, unless the table has decimal
 * commas. */
static bool parse_label(const amsa_csv_style *style, amsa_csv_label *label) {
  bool parsed = strchr(label->text, ',')
                    ? style->comma && !strpbrk(label->text, "(/% ") &&
                          amsa_csv_parse(style, label->text, &label->number) == AMSA_CSV_NUMBER
                    : !strchr(label->text, '_') && amsa_parse_real(label->text, &label->number);
  return parsed && fabs(label->number) < 0x1p53;
}

/* Lower case for ASCII and Latin-1 letters, whatever the locale. */
static int fold(const char *text, size_t i) {
  unsigned char c = (unsigned char)text[i];
  bool latin = i > 0 && text[i - 1] == '\xC3' && c >= 0x80 && c <= 0x9E && c != 0x97;
  return latin || (c >= 'A' && c <= 'Z') ? c + 32 : c;
}

typedef struct {
  amsa_csv_label *label;
} listed;

static int by_folded_text(const void *one, const void *other) {
  const char *a = ((const listed *)one)->label->text, *b = ((const listed *)other)->label->text;
  size_t i = 0;
  while (a[i] && fold(a, i) == fold(b, i)) i++;
  return fold(a, i) - fold(b, i);
}

static int by_number(const void *one, const void *other) {
  double a = ((const listed *)one)->label->number, b = ((const listed *)other)->label->number;
  return (a > b) - (a < b);
}

static int by_rank(const void *one, const void *other) {
  return ((const listed *)one)->label->rank - ((const listed *)other)->label->rank;
}

/* The own column's first spelling leads, or else the first of all. */
static void choose_leader(amsa_csv_axis *axis, const listed *alike, int32_t count) {
  amsa_csv_label *leader = alike->label;
  int own = 0;
  for (int32_t i = 0; i < count; i++) {
    amsa_csv_label *label = alike[i].label;
    own += label->rank > 0;
    if (label->rank ? !leader->rank || label->rank < leader->rank : !leader->rank && label < leader)
      leader = label;
  }
  for (int32_t i = 0; i < count; i++) alike[i].label->leader = (int32_t)(leader - axis->labels);
  leader->look_alike = own > 1;
  axis->has_look_alikes |= own > 1;
}

int amsa_csv_group_labels(amsa_csv_axis *axis, const amsa_csv_style *style, amsa_error *error) {
  amsa_arena scratch = {0};
  listed *list = AMSA_NEW(&scratch, listed, axis->count);
  if (!list) return amsa_arena_check(&scratch, error);
  int32_t count = 0;
  axis->numeric = true;
  for (amsa_csv_label *label = axis->labels; label < axis->labels + axis->count; label++) {
    if (!label->rank && !label->reached) continue;
    list[count++].label = label;
    axis->numeric = axis->numeric && parse_label(style, label);
  }
  int (*compare)(const void *, const void *) = axis->numeric ? by_number : by_folded_text;
  qsort(list, (size_t)count, sizeof *list, compare);
  for (int32_t first = 0, end = 0; first < count; first = end) {
    while (end < count && compare(&list[first], &list[end]) == 0) end++;
    choose_leader(axis, list + first, end - first);
  }
  amsa_arena_release(&scratch);
  return AMSA_OK;
}

/* ---- Indices ---- */

static void index_labels(amsa_csv_axis *axis, listed *list) {
  amsa_csv_label *all = axis->labels;
  for (int32_t id = 0; id < axis->count; id++) {
    if (all[id].rank && amsa_csv_meant(axis, &all[id]) == id) list[axis->length++].label = &all[id];
    axis->numeric &= !all[id].distinct;
  }
  qsort(list, (size_t)axis->length, sizeof *list, axis->numeric ? by_number : by_rank);
  if (axis->length == 0) { /* `*` is all that there is */
    list[axis->length++].label = &all[*find_slot(axis, "*") - 1];
    axis->numeric = axis->has_wildcard = false;
  }
  for (int32_t i = 0; i < axis->length; i++) list[i].label->index = i;
  for (int32_t id = 0; id < axis->count; id++)
    all[id].index = all[amsa_csv_meant(axis, &all[id])].index;
}

int amsa_csv_finish_axis(amsa_csv_axis *axis, amsa_arena *arena, amsa_labels *labels,
                         amsa_error *error) {
  amsa_arena scratch = {0};
  listed *list = AMSA_NEW(&scratch, listed, axis->count);
  if (!list) return amsa_arena_check(&scratch, error);
  index_labels(axis, list);
  labels->count = axis->length;
  if (axis->numeric)
    labels->numbers = AMSA_NEW(arena, double, axis->length + 1);
  else
    labels->texts = AMSA_NEW(arena, const char *, axis->length + 1);
  for (int32_t i = 0; i < axis->length; i++) {
    if (labels->numbers) labels->numbers[i] = list[i].label->number;
    if (labels->texts) labels->texts[i] = list[i].label->text;
  }
  amsa_arena_release(&scratch);
  return amsa_arena_check(arena, error);
}
