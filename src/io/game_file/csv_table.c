/* A game as one CSV table, with a line for each state, action and next state. */
#include "io/game_file/csv.h"

#include "config/config.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE = 1 << 30, MOST_TITLE_LINES = 100 };

/* The columns. The first three are also the axes, as in amsa_axis. */
enum { STATE, ACTION, ACTION2, NEXT_STATE, PROBABILITY, REWARD, COLUMNS, AXES = NEXT_STATE };

static const char *const column_names[COLUMNS + 1] = {"state",      "action",      "action2",
                                                      "next_state", "probability", "reward"};

/* What a header may call them, in lower case and with only letters, digits and primes. */
static const char *const spellings[COLUMNS] = {" state s from fromstate currentstate ",
                                               " action a action1 a1 actiona ",
                                               " action2 b a2 actionb ",
                                               " nextstate s' state' next to tostate statenext ",
                                               " probability p prob transitionprobability ",
                                               " reward r payoff "};

typedef struct {
  int32_t label[NEXT_STATE + 1]; /* ids at first, then indices; next state -1 if blank */
  double probability, reward;
  int64_t line;
} entry;

typedef struct {
  int place[COLUMNS]; /* in a record; -1 if absent */
  int width;          /* of the header */
  amsa_csv_style style;
  amsa_csv_axis axes[AXES];
  entry *entries; /* in order of state and actions */
  int64_t count;
} table;

/* ---- The header ---- */

static int column_of(const char *cell) {
  char key[64] = " ";
  size_t length = 1;
  for (; *cell && *cell != '(' && *cell != '[' && length < sizeof key - 2; cell++) {
    char c = *cell >= 'A' && *cell <= 'Z' ? (char)(*cell + 32) : *cell;
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '\'') key[length++] = c;
  }
  key[length] = ' ';
  for (int column = 0; length > 1 && column < COLUMNS; column++)
    if (strstr(spellings[column], key)) return column;
  return -1;
}

static int count_names(const amsa_csv_record *record) {
  unsigned seen = 0;
  for (int i = 0; i < record->filled && i < AMSA_CSV_COLUMNS; i++)
    seen |= 1U << (column_of(record->cells[i]) + 1);
  return __builtin_popcount(seen >> 1);
}

/* Moves the cursor to the line, and sets the separator, under which most columns have a name. A
 * space is the last resort, since a title may be a sentence about states and actions. */
static void find_header(amsa_csv_cursor *cursor) {
  amsa_csv_cursor line = *cursor;
  amsa_csv_record record;
  int best = 0;
  for (; *line.at && line.line <= MOST_TITLE_LINES && best < 2 * (COLUMNS - 1); line.line++) {
    for (const char *separator = ",;\t| "; *separator; separator++) {
      line.separator = *separator;
      amsa_csv_cursor trial = line;
      int names = amsa_csv_next(&trial, &record) ? count_names(&record) : 0;
      int score = *separator != ' ' ? 2 * names : names == record.filled ? 2 * names - 1 : 0;
      if (score > best) best = score, *cursor = line;
    }
    line.at += strcspn(line.at, "\n");
    line.at += *line.at == '\n';
  }
}

static int refuse_header(const amsa_csv_record *header, int missing, amsa_error *error) {
  if (count_names(header) < 2)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "it is neither HDF5 nor a table with the header "
                     "state,action,next_state,probability,reward");
  for (int i = 0; i < header->filled && i < AMSA_CSV_COLUMNS; i++)
    if (amsa_nearest_word(header->cells[i], column_names) == column_names[missing])
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "line %" PRId64 ": unknown column \"%.60s\"; did you mean %s?", header->line,
                       header->cells[i], column_names[missing]);
  return amsa_fail(error, AMSA_BAD_INPUT, "line %" PRId64 ": the header has no column %s",
                   header->line, column_names[missing]);
}

static int read_header(amsa_game_tables *tables, amsa_csv_cursor *cursor, amsa_error *error) {
  table *csv = tables->source;
  amsa_csv_record header = {0};
  find_header(cursor);
  amsa_csv_next(cursor, &header);
  csv->width = header.filled < AMSA_CSV_COLUMNS ? header.filled : AMSA_CSV_COLUMNS;
  for (int column = 0; column < COLUMNS; column++) csv->place[column] = -1;
  for (int i = 0; i < csv->width; i++) {
    int column = column_of(header.cells[i]);
    if (column == ACTION && csv->place[ACTION] >= 0) column = ACTION2;
    if (column >= 0 && csv->place[column] >= 0)
      return amsa_fail(error, AMSA_BAD_INPUT, "line %" PRId64 ": columns %d and %d both mean %s",
                       header.line, csv->place[column] + 1, i + 1, column_names[column]);
    if (column >= 0) csv->place[column] = i;
    if (column < 0 && *header.cells[i])
      amsa_tables_note(tables, error, "the column \"%.40s\" is ignored", header.cells[i]);
  }
  for (int column = 0; column < COLUMNS; column++)
    if (column != ACTION2 && csv->place[column] < 0) return refuse_header(&header, column, error);
  return AMSA_OK;
}

/* ---- The lines ---- */

static const char *cell_of(const table *csv, const amsa_csv_record *record, int column) {
  int place = csv->place[column];
  return place >= 0 && place < record->filled ? record->cells[place] : "";
}

/* A blank line, a comment, or the header again. */
static bool is_filler(const table *csv, const amsa_csv_record *record) {
  double ignored = 0;
  if (record->filled == 0 || column_of(cell_of(csv, record, PROBABILITY)) == PROBABILITY)
    return true;
  return record->cells[0][0] == '#' && amsa_csv_parse(&csv->style, cell_of(csv, record, REWARD),
                                                      &ignored) == AMSA_CSV_NOT_A_NUMBER;
}

static void learn_style(table *csv, amsa_csv_cursor cursor) {
  amsa_csv_style style = {0};
  amsa_csv_record record;
  while (amsa_csv_next(&cursor, &record)) {
    if (is_filler(csv, &record)) continue;
    const char *probability = cell_of(csv, &record, PROBABILITY);
    style.point |= strcmp(probability, "1.000") == 0;
    style.comma |= strcmp(probability, "1,000") == 0;
    amsa_csv_observe(&style, probability);
    amsa_csv_observe(&style, cell_of(csv, &record, REWARD));
  }
  style.point |= !style.comma && cursor.separator != ';';
  csv->style = style;
}

static int read_number(const table *csv, const amsa_csv_record *record, int column, double *value,
                       amsa_error *error) {
  const char *cell = cell_of(csv, record, column), *name = column_names[column];
  if (!*cell) return amsa_fail(error, AMSA_BAD_INPUT, "the %s is blank", name);
  amsa_csv_verdict verdict = amsa_csv_parse(&csv->style, cell, value);
  if (verdict == AMSA_CSV_AMBIGUOUS)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "the %s %.60s is ambiguous: its mark may separate decimals or thousands; drop "
                     "the mark, or add a fourth decimal",
                     name, cell);
  if (verdict != AMSA_CSV_NUMBER || isnan(*value))
    return amsa_fail(error, AMSA_BAD_INPUT, "the %s \"%.60s\" is not a number", name, cell);
  bool valid = column == REWARD ? *value < INFINITY || csv->place[ACTION2] >= 0
                                : *value >= 0 && *value <= 1 + 1e-6;
  if (valid) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "the %s %.60s is %s", name, cell,
                   column == REWARD ? "infinite" : "outside [0,1]");
}

static int read_entry(amsa_game_tables *tables, const amsa_csv_record *record, entry *line,
                      amsa_error *error) {
  table *csv = tables->source;
  if (record->open_quote) return amsa_fail(error, AMSA_BAD_INPUT, "a quotation mark is not closed");
  if (record->filled > csv->width)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "it has more cells than the header's %d; a label or a number that contains "
                     "the separator needs quotation marks",
                     csv->width);
  *line = (entry){.label[NEXT_STATE] = -1, .line = record->line};
  int code = read_number(csv, record, REWARD, &line->reward, error);
  bool illegal = !code && isinf(line->reward);
  for (int column = 0; column <= NEXT_STATE; column++) {
    if (csv->place[column] < 0 || (column == NEXT_STATE && illegal)) continue;
    const char *text = cell_of(csv, record, column);
    if (!*text) return amsa_fail(error, AMSA_BAD_INPUT, "the %s is blank", column_names[column]);
    line->label[column] = amsa_csv_intern(&csv->axes[column % AXES], &tables->arena, text,
                                          record->line, column != NEXT_STATE);
  }
  AMSA_TRY(amsa_arena_check(&tables->arena, error));
  return code || illegal ? code : read_number(csv, record, PROBABILITY, &line->probability, error);
}

static int read_lines(amsa_game_tables *tables, amsa_arena *scratch, amsa_error *error) {
  table *csv = tables->source;
  amsa_text text;
  AMSA_TRY(amsa_text_read(scratch, tables->path, LARGEST_FILE, &text, error));
  amsa_csv_cursor cursor = {text.data, 1, ',', AMSA_NEW(scratch, char, text.length + 1)};
  AMSA_TRY(amsa_arena_check(scratch, error));
  AMSA_TRY(read_header(tables, &cursor, error));
  learn_style(csv, cursor);
  for (amsa_csv_record record; amsa_csv_next(&cursor, &record);) {
    if (!record.open_quote && is_filler(csv, &record)) continue;
    csv->entries = amsa_arena_grow(&tables->arena, csv->entries, csv->count + 1, sizeof(entry));
    if (!csv->entries) return amsa_arena_check(&tables->arena, error);
    if (read_entry(tables, &record, &csv->entries[csv->count++], error))
      return amsa_error_place(error, "line %" PRId64, record.line);
  }
  return csv->count ? AMSA_OK : amsa_fail(error, AMSA_BAD_INPUT, "the table has only its header");
}

/* ---- From lines to rows ---- */

/* The order of the lines must not change a bit of the sums over a row. */
static int compare_entries(const void *one, const void *other) {
  const entry *a = one, *b = other;
  for (int i = 0; i <= NEXT_STATE; i++)
    if (a->label[i] != b->label[i]) return a->label[i] < b->label[i] ? -1 : 1;
  if (a->probability != b->probability) return a->probability < b->probability ? -1 : 1;
  return (a->reward > b->reward) - (a->reward < b->reward);
}

static int64_t row_length(const table *csv, int64_t first) {
  int64_t end = first + 1;
  while (end < csv->count &&
         memcmp(csv->entries[first].label, csv->entries[end].label, AXES * sizeof(int32_t)) == 0)
    end++;
  return end - first;
}

static int index_entries(amsa_game_tables *tables, amsa_error *error) {
  table *csv = tables->source;
  for (int axis = 0; axis < AXES && csv->place[axis] >= 0; axis++) {
    amsa_csv_axis *labels = &csv->axes[axis];
    AMSA_TRY(
        amsa_csv_finish_axis(labels, &csv->style, &tables->arena, &tables->labels[axis], error));
    if (labels->alike[0])
      amsa_tables_note(tables, error, "\"%.40s\" and \"%.40s\" are taken as one label",
                       labels->alike[0], labels->alike[1]);
  }
  const amsa_csv_label *states = csv->axes[STATE].labels;
  for (int32_t id = 0; id < csv->axes[STATE].count; id++)
    if (states[id].index < 0)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "line %" PRId64 ": the next state \"%.60s\" is not in the column state; a "
                       "final state needs a line that leads to itself",
                       states[id].line, states[id].text);
  for (entry *line = csv->entries; line < csv->entries + csv->count; line++)
    for (int column = 0; column <= NEXT_STATE; column++)
      if (csv->place[column] >= 0 && line->label[column] >= 0)
        line->label[column] = csv->axes[column % AXES].labels[line->label[column]].index;
  qsort(csv->entries, (size_t)csv->count, sizeof(entry), compare_entries);
  return AMSA_OK;
}

static int describe(amsa_game_tables *tables, amsa_error *error) {
  table *csv = tables->source = AMSA_NEW(&tables->arena, table, 1);
  if (!csv) return amsa_arena_check(&tables->arena, error);
  if (tables->axes != AMSA_AXES_UNKNOWN)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.axes applies to HDF5 files only");
  amsa_arena scratch = {0};
  int code = read_lines(tables, &scratch, error);
  amsa_arena_release(&scratch);
  AMSA_TRY(code);
  AMSA_TRY(index_entries(tables, error));
  amsa_game_info *info = &tables->info;
  info->kind = csv->place[ACTION2] >= 0 ? AMSA_ZERO_SUM : AMSA_MDP;
  info->states = csv->axes[STATE].length;
  info->actions = csv->axes[ACTION].length;
  info->actions2 = csv->axes[ACTION2].length;
  double width = (double)info->actions * (info->actions2 ? info->actions2 : 1);
  if (width > AMSA_MAX_ACTIONS)
    return amsa_fail(error, AMSA_BAD_INPUT, "it has %.15g actions; amsa takes up to %d", width,
                     AMSA_MAX_ACTIONS);
  tables->width = (int)width;
  int64_t missing = info->states * tables->width;
  for (int64_t i = 0, length = 0; i < csv->count; i += length, missing--) {
    length = row_length(csv, i);
    if (length > info->successors) info->successors = length;
  }
  if (missing)
    amsa_tables_note(tables, error,
                     "%" PRId64 " of its %" PRId64 " pairs of state and action have no line, and "
                     "count as illegal",
                     missing, info->states * tables->width);
  return AMSA_OK;
}

static int64_t row_of(const amsa_game_tables *tables, const entry *line) {
  int actions2 = tables->info.actions2 ? tables->info.actions2 : 1;
  return (line->label[STATE] - tables->block.first) * tables->width +
         line->label[ACTION] * actions2 + line->label[ACTION2];
}

/* The reward of a state and action is the mean over its lines, weighted by their probabilities. */
static int add_lines(amsa_game_tables *tables, int64_t row, const entry *lines, int64_t count,
                     amsa_successor *successors, amsa_error *error) {
  double mass = 0, excess = 0;
  int64_t illegal = 0;
  for (int64_t i = 0; i < count; i++) {
    successors[i] = (amsa_successor){lines[i].label[NEXT_STATE], lines[i].probability};
    illegal += isinf(lines[i].reward) != 0;
    mass += lines[i].probability;
    excess += lines[i].probability * (lines[i].reward - lines[0].reward);
  }
  if (illegal && illegal < count)
    return amsa_tables_fail(tables, lines->label[STATE], (int)(row % tables->width), error,
                            "only some of its lines have an infinite reward");
  tables->block.legal[row] = count > illegal;
  if (count > illegal && mass > 0) tables->block.reward[row] = lines[0].reward + excess / mass;
  return amsa_tables_add_row(tables, row, successors, count, NULL, error);
}

static int blame_lines(const table *csv, const entry *lines, int64_t count, amsa_error *error) {
  int64_t first = lines->line;
  bool repeated = false;
  for (int64_t i = 1; i < count; i++) {
    if (lines[i].line < first) first = lines[i].line;
    repeated |= lines[i].label[NEXT_STATE] == lines[i - 1].label[NEXT_STATE];
  }
  bool alike =
      csv->axes[STATE].alike[0] || csv->axes[ACTION].alike[0] || csv->axes[ACTION2].alike[0];
  return amsa_fail(error, error->code, "line %" PRId64 ": %s%s%s", first, error->message,
                   repeated ? "; a next state has several lines" : "",
                   alike ? "; labels that differ only in letter case are taken as one" : "");
}

static int load(amsa_game_tables *tables, amsa_error *error) {
  const table *csv = tables->source;
  amsa_game_block *block = &tables->block;
  amsa_successor *successors = AMSA_NEW(&block->arena, amsa_successor, tables->info.successors);
  if (!successors) return amsa_arena_check(&block->arena, error);
  int64_t at = 0;
  while (at < csv->count && csv->entries[at].label[STATE] < block->first) at++;
  for (int64_t row = 0; row < block->count * tables->width; row++) {
    const entry *lines = csv->entries + at;
    int64_t count = at < csv->count && row_of(tables, lines) == row ? row_length(csv, at) : 0;
    if (add_lines(tables, row, lines, count, successors, error))
      return blame_lines(csv, lines, count, error);
    at += count;
  }
  return amsa_tables_check_legal(tables, "they have no line with a finite reward", error);
}

const amsa_game_reader amsa_csv_game_reader = {describe, load, NULL};
