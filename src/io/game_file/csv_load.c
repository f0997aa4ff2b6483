/* The second reading of a table: from the lines of a block of states to its rows. */
#include "io/game_file/csv.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int64_t row;  /* of the block */
  int64_t next; /* -1 if the action is illegal */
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
  amsa_successor *successors;
  amsa_error *error;
} loader;

/* ---- Lines ---- */

static int read_number(const amsa_csv_table *csv, const amsa_csv_record *record, int role,
                       double *value, amsa_error *error) {
  const char *cell = amsa_csv_cell(csv, record, role), *name = amsa_csv_role_names[role];
  if (!*cell) return amsa_fail(error, AMSA_BAD_INPUT, "the %s is blank", name);
  amsa_csv_verdict verdict = amsa_csv_parse(&csv->style, cell, value);
  if (verdict == AMSA_CSV_AMBIGUOUS)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "the %s %.60s is ambiguous: its mark may separate decimals or thousands; drop "
                     "the mark, or add a fourth decimal",
                     name, cell);
  if (verdict != AMSA_CSV_NUMBER || isnan(*value))
    return amsa_fail(error, AMSA_BAD_INPUT, "the %s \"%.60s\" is not a number", name, cell);
  bool valid = role == AMSA_CSV_REWARD ? *value < INFINITY || csv->place[AMSA_CSV_ACTION2] >= 0
                                       : *value >= 0 && *value <= 1 + 1e-6;
  if (valid) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "the %s %.60s is %s", name, cell,
                   role == AMSA_CSV_REWARD ? "infinite" : "outside [0,1]");
}

static int refuse_change(amsa_error *error) {
  return amsa_fail(error, AMSA_BAD_INPUT, "the file changed while it was read");
}

/* -1 for a label that the first reading did not see. */
static int64_t index_of(const amsa_csv_table *csv, const amsa_csv_record *record, int role) {
  if (csv->place[role] < 0) return 0;
  const amsa_csv_label *label =
      amsa_csv_find(&csv->axes[role % AMSA_CSV_AXES], amsa_csv_cell(csv, record, role));
  return label ? label->index : -1;
}

static int read_line(loader *load, const amsa_csv_record *record) {
  const amsa_csv_table *csv = load->csv;
  const amsa_game_tables *tables = load->tables;
  int64_t state = index_of(csv, record, AMSA_CSV_STATE) - tables->block.first;
  if (state < 0 || state >= tables->block.count) return AMSA_OK;
  int64_t a = index_of(csv, record, AMSA_CSV_ACTION), b = index_of(csv, record, AMSA_CSV_ACTION2);
  if (a < 0 || b < 0 || load->count == load->room) return refuse_change(load->error);
  entry *line = &load->entries[load->count++];
  int64_t action = tables->info.actions2 ? a * tables->info.actions2 + b : a;
  *line = (entry){.row = state * tables->width + action, .next = -1, .line = record->line};
  AMSA_TRY(read_number(csv, record, AMSA_CSV_REWARD, &line->reward, load->error));
  if (isinf(line->reward)) return AMSA_OK;
  line->next = index_of(csv, record, AMSA_CSV_NEXT_STATE);
  if (line->next < 0) return refuse_change(load->error);
  return read_number(csv, record, AMSA_CSV_PROBABILITY, &line->probability, load->error);
}

static int read_piece(loader *load, amsa_csv_piece piece, amsa_arena *scratch) {
  amsa_csv_cursor cursor = {.separator = load->csv->separator};
  AMSA_TRY(amsa_csv_read_piece(load->tables->path, &piece, scratch, &cursor, load->error));
  for (amsa_csv_record record; amsa_csv_next_line(load->csv, &cursor, &record);)
    if (read_line(load, &record))
      return amsa_error_place(load->error, "line %" PRId64, record.line);
  return AMSA_OK;
}

/* Reads only the range of pieces that have the block's states, which is short in a sorted table. */
static int read_lines(loader *load) {
  const amsa_csv_axis *states = &load->csv->axes[AMSA_CSV_STATE];
  const amsa_game_block *block = &load->tables->block;
  int32_t first = INT32_MAX, last = -1;
  for (const amsa_csv_label *label = states->labels; label < states->labels + states->count;
       label++) {
    if (!label->lines || label->index < block->first || label->index >= block->first + block->count)
      continue;
    load->room += label->lines;
    if (label->first_piece < first) first = label->first_piece;
    if (label->last_piece > last) last = label->last_piece;
  }
  load->entries = AMSA_NEW(&load->scratch, entry, load->room);
  if (!load->entries) return amsa_arena_check(&load->scratch, load->error);
  for (int32_t i = first; i <= last; i++) {
    amsa_arena scratch = {0};
    int code = read_piece(load, load->csv->pieces[i], &scratch);
    amsa_arena_release(&scratch);
    AMSA_TRY(code);
  }
  return load->count == load->room ? AMSA_OK : refuse_change(load->error);
}

/* ---- Rows ---- */

/* The order of the lines must not change a bit of the sums over a row. */
static int compare_entries(const void *one, const void *other) {
  const entry *a = one, *b = other;
  if (a->row != b->row) return a->row < b->row ? -1 : 1;
  if (a->next != b->next) return a->next < b->next ? -1 : 1;
  if (a->probability != b->probability) return a->probability < b->probability ? -1 : 1;
  return (a->reward > b->reward) - (a->reward < b->reward);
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
  bool alike = csv->axes[AMSA_CSV_STATE].alike[0] || csv->axes[AMSA_CSV_ACTION].alike[0] ||
               csv->axes[AMSA_CSV_ACTION2].alike[0];
  return amsa_fail(error, error->code, "line %" PRId64 ": %s%s%s", first, error->message,
                   repeated ? "; a next state has several lines" : "",
                   alike ? "; labels that differ only in letter case are taken as one" : "");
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

static int add_rows(loader *load) {
  const amsa_game_tables *tables = load->tables;
  qsort(load->entries, (size_t)load->count, sizeof(entry), compare_entries);
  int64_t missing = -1;
  for (int64_t row = 0, at = 0, count = 0; row < tables->block.count * tables->width;
       row++, at += count) {
    const entry *lines = load->entries + at;
    for (count = 0; at + count < load->count && lines[count].row == row;) count++;
    if (count == 0 && missing < 0) missing = row;
    if (add_row(load, row, lines, count)) return blame_lines(load->csv, lines, count, load->error);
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
