/* The second reading of a table: from the lines of a block of states to its rows. */
#include "loaders/csv.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int32_t row[AMSA_CSV_AXES]; /* the indices of its state and actions, or AMSA_EVERY */
  int32_t next;               /* AMSA_NONE if the action is illegal */
  double probability, reward;
  int64_t line;
} entry;
_Static_assert(sizeof(entry) == AMSA_CSV_LINE_BYTES, "the estimate of memory counts these");

typedef struct {
  amsa_game_tables *tables;
  const amsa_csv_table *csv;
  amsa_arena scratch;
  entry *entries;
  int64_t count, room;
  unsigned patterns; /* bit p: some line has `*` on just the axes that are the bits of p */
  entry *chosen;     /* the lines of one row */
  int64_t chosen_count;
  amsa_successor *successors;
  amsa_error *error;
} loader;

/* ---- Lines ---- */

static bool is_in_block(const amsa_game_block *block, const amsa_csv_label *state) {
  return state->index == AMSA_EVERY ||
         (state->index >= block->first && state->index < block->first + block->count);
}

static int32_t next_state(const loader *load, const amsa_csv_record *record) {
  const amsa_csv_table *csv = load->csv;
  if (load->tables->has_end && amsa_csv_flag(amsa_csv_cell(csv, record, AMSA_CSV_TERMINATED)))
    return (int32_t)load->tables->info.states - 1;
  const amsa_csv_label *label =
      amsa_csv_find(&csv->axes[AMSA_CSV_STATE], amsa_csv_cell(csv, record, AMSA_CSV_NEXT_STATE));
  return label ? label->index : AMSA_NONE;
}

static int read_line(void *context, const amsa_csv_record *record, amsa_error *error) {
  loader *load = context;
  const amsa_csv_table *csv = load->csv;
  const amsa_csv_label *labels[AMSA_CSV_AXES];
  AMSA_TRY(amsa_csv_labels_of(csv, record, labels, error));
  if (!is_in_block(&load->tables->block, labels[AMSA_CSV_STATE])) return AMSA_OK;
  if (load->count == load->room) return amsa_csv_refuse_change(error);
  entry *line = &load->entries[load->count++];
  *line = (entry){.next = AMSA_NONE, .line = record->line};
  unsigned pattern = 0;
  for (int axis = 0; axis < AMSA_CSV_AXES; axis++) {
    line->row[axis] = labels[axis]->index;
    pattern |= (unsigned)(line->row[axis] == AMSA_EVERY) << axis;
  }
  load->patterns |= 1U << pattern;
  AMSA_TRY(amsa_csv_number_of(csv, record, AMSA_CSV_REWARD, &line->reward, error));
  if (isinf(line->reward)) return AMSA_OK;
  line->next = next_state(load, record);
  if (line->next < 0) return amsa_csv_refuse_change(error);
  return amsa_csv_number_of(csv, record, AMSA_CSV_PROBABILITY, &line->probability, error);
}

/* Reads only the range of pieces that have the block's states, which is short in a sorted table. */
static int read_lines(loader *load) {
  const amsa_csv_axis *states = &load->csv->axes[AMSA_CSV_STATE];
  int32_t first = INT32_MAX, last = -1;
  for (const amsa_csv_label *label = states->labels; label < states->labels + states->count;
       label++) {
    if (!label->lines || !is_in_block(&load->tables->block, label)) continue;
    load->room += label->lines;
    if (label->first_piece < first) first = label->first_piece;
    if (label->last_piece > last) last = label->last_piece;
  }
  load->entries = AMSA_NEW(&load->scratch, entry, load->room);
  if (!load->entries) return amsa_arena_check(&load->scratch, load->error);
  AMSA_TRY(amsa_csv_visit(load->tables, first, last + 1, read_line, load, load->error));
  return load->count == load->room ? AMSA_OK : amsa_csv_refuse_change(load->error);
}

/* ---- Rows ---- */

static int compare_rows(const int32_t *a, const int32_t *b) {
  for (int axis = 0; axis < AMSA_CSV_AXES; axis++)
    if (a[axis] != b[axis]) return a[axis] < b[axis] ? -1 : 1;
  return 0;
}

static int by_row(const void *one, const void *other) {
  return compare_rows(((const entry *)one)->row, ((const entry *)other)->row);
}

/* The order of the lines must not change a bit of the sums over a row. */
static int by_outcome(const void *one, const void *other) {
  const entry *a = one, *b = other;
  if (a->next != b->next) return a->next < b->next ? -1 : 1;
  if (a->probability != b->probability) return a->probability < b->probability ? -1 : 1;
  return (a->reward > b->reward) - (a->reward < b->reward);
}

/* Adds the lines that give this row with `*` on the axes of `pattern`. */
static int choose_pattern(loader *load, const int32_t *row, unsigned pattern) {
  int32_t wanted[AMSA_CSV_AXES];
  for (int axis = 0; axis < AMSA_CSV_AXES; axis++) {
    if (row[axis] == AMSA_EVERY && !(pattern >> axis & 1)) return AMSA_OK;
    wanted[axis] = pattern >> axis & 1 ? AMSA_EVERY : row[axis];
  }
  int64_t at = 0;
  for (int64_t end = load->count; at < end;) {
    int64_t middle = at + (end - at) / 2;
    if (compare_rows(load->entries[middle].row, wanted) < 0)
      at = middle + 1;
    else
      end = middle;
  }
  for (; at < load->count && compare_rows(load->entries[at].row, wanted) == 0; at++) {
    load->chosen =
        amsa_arena_grow(&load->scratch, load->chosen, load->chosen_count + 1, sizeof(entry));
    if (!load->chosen) return amsa_arena_check(&load->scratch, load->error);
    load->chosen[load->chosen_count++] = load->entries[at];
  }
  return AMSA_OK;
}

/* Lines with fewer `*` come first. Those with more count only where they help to complete the row.
 */
static int choose_lines(loader *load, const int32_t *row) {
  double mass = 0;
  load->chosen_count = 0;
  for (int stars = 0; stars <= AMSA_CSV_AXES; stars++) {
    int64_t before = load->chosen_count;
    for (unsigned pattern = 0; load->patterns >> pattern; pattern++)
      if (load->patterns >> pattern & 1 && __builtin_popcount(pattern) == stars)
        AMSA_TRY(choose_pattern(load, row, pattern));
    double more = mass;
    for (int64_t i = before; i < load->chosen_count; i++)
      more += load->chosen[i].next < 0 ? 1 : load->chosen[i].probability;
    if (before == 0 || fabs(more - 1) < fabs(mass - 1))
      mass = more;
    else
      load->chosen_count = before;
  }
  if (load->chosen_count > 1)
    qsort(load->chosen, (size_t)load->chosen_count, sizeof(entry), by_outcome);
  return AMSA_OK;
}

/* The reward of a state and action is the mean over its lines, weighted by their probabilities. */
static int add_row(loader *load, int64_t row, const entry *lines, int64_t count) {
  amsa_game_tables *tables = load->tables;
  load->successors =
      amsa_arena_grow(&load->scratch, load->successors, count, sizeof(amsa_successor));
  if (!load->successors) return amsa_arena_check(&load->scratch, load->error);
  double mass = 0, excess = 0;
  int64_t illegal = 0;
  for (int64_t i = 0; i < count; i++) {
    load->successors[i] = (amsa_successor){lines[i].next, lines[i].probability};
    illegal += lines[i].next < 0;
    mass += lines[i].probability;
    excess += lines[i].probability * (lines[i].reward - lines[0].reward);
  }
  if (illegal && illegal < count)
    return amsa_tables_fail(tables, tables->block.first + row / tables->width,
                            (int)(row % tables->width), load->error,
                            "only some of its lines have an infinite reward");
  tables->block.legal[row] = count > illegal;
  if (count > illegal && mass > 0) tables->block.reward[row] = lines[0].reward + excess / mass;
  return amsa_tables_add_row(tables, row, load->successors, count, NULL, load->error);
}

/* A misspelt action splits a row in two, and the spellings may even look the same. */
static void point_to_lone_action(const amsa_csv_table *csv, amsa_error *error) {
  const amsa_csv_axis *actions = &csv->axes[AMSA_CSV_ACTION];
  for (const amsa_csv_label *label = actions->labels; label < actions->labels + actions->count;
       label++) {
    if (label->lines != 1) continue;
    amsa_fail(error, error->code, "%s; only line %" PRId64 " has the action spelt \"%.60s\"",
              error->message, label->line, label->text);
    return;
  }
}

static int blame_lines(const amsa_csv_table *csv, const entry *lines, int64_t count,
                       amsa_error *error) {
  if (count == 0) return error->code;
  int64_t first = lines->line;
  bool repeated = false;
  for (int64_t i = 1; i < count; i++) {
    if (lines[i].line < first) first = lines[i].line;
    repeated |= lines[i].next == lines[i - 1].next;
  }
  point_to_lone_action(csv, error);
  return amsa_fail(error, error->code, "line %" PRId64 ": %s%s", first, error->message,
                   repeated ? "; a next state has several lines" : "");
}

/* A missing line may well be a slip, so the first is named. */
static void note_missing(const loader *load, int64_t row) {
  const amsa_game_tables *tables = load->tables;
  amsa_error place = {0};
  amsa_tables_fail(tables, tables->block.first + row / tables->width, (int)(row % tables->width),
                   &place, "it has no line");
  if (!strstr(load->error->note, "it has no line"))
    amsa_tables_note(tables, load->error, "%s, so it is illegal, like any other without one",
                     place.message);
}

/* The end of an episode has one action, which stays there and pays nothing. */
static int add_end_row(loader *load, int64_t row) {
  entry stay = {.next = (int32_t)load->tables->info.states - 1, .probability = 1};
  return add_row(load, row, &stay, row % load->tables->width == 0);
}

static int add_rows(loader *load) {
  const amsa_game_tables *tables = load->tables;
  qsort(load->entries, (size_t)load->count, sizeof(entry), by_row);
  int actions2 = tables->info.actions2 ? tables->info.actions2 : 1;
  int64_t missing = -1;
  for (int64_t row = 0; row < tables->block.count * tables->width; row++) {
    int64_t state = tables->block.first + row / tables->width;
    if (amsa_tables_is_end(tables, state)) {
      AMSA_TRY(add_end_row(load, row));
      continue;
    }
    int action = (int)(row % tables->width);
    int32_t labels[] = {(int32_t)state, amsa_tables_action(tables, 0, state, action / actions2),
                        amsa_tables_action(tables, 1, state, action % actions2)};
    bool exists = labels[AMSA_CSV_ACTION] != AMSA_NONE && labels[AMSA_CSV_ACTION2] != AMSA_NONE;
    load->chosen_count = 0;
    if (exists) AMSA_TRY(choose_lines(load, labels));
    if (exists && load->chosen_count == 0 && missing < 0) missing = row;
    if (add_row(load, row, load->chosen, load->chosen_count))
      return blame_lines(load->csv, load->chosen, load->chosen_count, load->error);
  }
  AMSA_TRY(amsa_tables_check_legal(tables, "they have no line with a finite reward", load->error));
  if (missing >= 0) note_missing(load, missing);
  return AMSA_OK;
}

int amsa_csv_load(amsa_game_tables *tables, amsa_error *error) {
  loader load = {.tables = tables, .csv = tables->source, .error = error};
  int code = read_lines(&load);
  if (!code) code = add_rows(&load);
  amsa_arena_release(&load.scratch);
  return code;
}
