/* From the labels of a CSV column to the indices of an axis. */
#include "io/game_file/csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Lower case for ASCII and Latin-1 letters, whatever the locale. */
static unsigned char fold(const char *text, size_t i) {
  unsigned char c = (unsigned char)text[i];
  bool latin = i > 0 && text[i - 1] == '\xC3' && c >= 0x80 && c <= 0x9E && c != 0x97;
  return latin || (c >= 'A' && c <= 'Z') ? c + 32 : c;
}

static bool same_label(const char *one, const char *other) {
  size_t i = 0;
  while (one[i] && fold(one, i) == fold(other, i)) i++;
  return one[i] == other[i];
}

/* The slot that holds the label, or the empty one where it belongs. The hash is FNV-1a. */
static int32_t *find_slot(const amsa_csv_axis *axis, const char *text) {
  uint64_t hash = 0xcbf29ce484222325U, mask = (uint64_t)axis->capacity - 1;
  for (size_t i = 0; text[i]; i++) hash = (hash ^ fold(text, i)) * 0x100000001b3U;
  for (hash ^= hash >> 32;; hash++) {
    int32_t *slot = &axis->slots[hash & mask];
    if (!*slot || same_label(axis->labels[*slot - 1].text, text)) return slot;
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
  if (!*slot) {
    axis->labels[axis->count] = (amsa_csv_label){
        .text = amsa_pool_copy(&axis->pool, arena, text), .line = line, .index = -1};
    *slot = ++axis->count;
  }
  amsa_csv_label *label = &axis->labels[*slot - 1];
  if (!label->text) return NULL;
  if (own_column && strcmp(label->text, text) != 0) {
    if (!label->rank) {
      label->text = amsa_pool_copy(&axis->pool, arena, text);
    } else if (!axis->alike[0]) {
      axis->alike[0] = label->text;
      axis->alike[1] = amsa_pool_copy(&axis->pool, arena, text);
    }
  }
  if (own_column && !label->rank) label->rank = ++axis->ranked;
  return arena->refused != 0 ? NULL : label;
}

/* A plain number that a double holds. "2,10" may well be a pair, unless the table has decimal
 * commas. */
static bool parse_label(const amsa_csv_style *style, amsa_csv_label *label) {
  bool parsed = strchr(label->text, ',')
                    ? style->comma && !strpbrk(label->text, "(/% ") &&
                          amsa_csv_parse(style, label->text, &label->number) == AMSA_CSV_NUMBER
                    : !strchr(label->text, '_') && amsa_parse_real(label->text, &label->number);
  return parsed && fabs(label->number) < 0x1p53;
}

static int compare_numbers(const void *one, const void *other) {
  double a = *(const double *)one, b = *(const double *)other;
  return (a > b) - (a < b);
}

static void index_by_number(amsa_csv_axis *axis, double *numbers) {
  for (int32_t id = 0; id < axis->count; id++)
    if (axis->labels[id].rank) numbers[axis->labels[id].rank - 1] = axis->labels[id].number;
  qsort(numbers, (size_t)axis->ranked, sizeof *numbers, compare_numbers);
  for (int32_t i = 0; i < axis->ranked; i++)
    if (i == 0 || numbers[i] != numbers[axis->length - 1]) numbers[axis->length++] = numbers[i];
  for (int32_t id = 0; id < axis->count; id++) {
    amsa_csv_label *label = &axis->labels[id];
    const double *found =
        bsearch(&label->number, numbers, (size_t)axis->length, sizeof *numbers, compare_numbers);
    if (found) label->index = (int32_t)(found - numbers);
  }
}

int amsa_csv_finish_axis(amsa_csv_axis *axis, const amsa_csv_style *style, amsa_arena *arena,
                         amsa_labels *labels, amsa_error *error) {
  bool numeric = true;
  for (int32_t id = 0; numeric && id < axis->count; id++)
    numeric = parse_label(style, &axis->labels[id]);
  if (numeric) {
    labels->numbers = AMSA_NEW(arena, double, axis->ranked);
    if (labels->numbers) index_by_number(axis, labels->numbers);
    labels->count = axis->length;
    return amsa_arena_check(arena, error);
  }
  labels->texts = AMSA_NEW(arena, const char *, axis->ranked);
  if (!labels->texts) return amsa_arena_check(arena, error);
  labels->count = axis->length = axis->ranked;
  for (int32_t id = 0; id < axis->count; id++) {
    amsa_csv_label *label = &axis->labels[id];
    label->index = label->rank - 1;
    if (label->rank) labels->texts[label->index] = label->text;
  }
  return AMSA_OK;
}
