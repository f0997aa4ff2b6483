/* Finding a table's header, its separator and the role of each column. */
#include "loaders/csv.h"

#include "config/config.h"
#include "loaders/names.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_TITLE_LINES = 100, NEEDED_COLUMNS = 5 };

const char *const amsa_csv_role_names[AMSA_CSV_ROLES + 1] = {
    "state",  "action",  "action2",    "next_state", "probability",
    "reward", "reward2", "terminated", "truncated"};

/* What a header may call them. */
static const char *const spellings[AMSA_CSV_ROLES] = {
    " state s from fromstate currentstate ",
    " action a action1 a1 actiona ",
    " action2 b a2 actionb ",
    " nextstate s' state' next to tostate statenext ",
    " probability p prob transitionprobability ",
    " reward r payoff reward1 r1 payoff1 ",
    " reward2 r2 payoff2 ",
    " terminated terminal done isterminated isterminal isdone ",
    " truncated istruncated "};

int amsa_csv_role(const char *cell) {
  for (int role = 0; role < AMSA_CSV_ROLES; role++)
    if (amsa_name_is(cell, spellings[role])) return role;
  return -1;
}

static int count_names(const amsa_csv_record *record) {
  unsigned seen = 0;
  for (int i = 0; i < record->filled && i < AMSA_CSV_COLUMNS; i++)
    seen |= 1U << (amsa_csv_role(record->cells[i]) + 1);
  return __builtin_popcount(seen >> 1);
}

/* Moves the cursor to the line, and sets the separator, under which most columns have a name. A
 * space is the last resort, since a title may be a sentence about states and actions. */
static void find_header(amsa_csv_cursor *cursor) {
  cursor->separator = ',';
  amsa_csv_cursor line = *cursor;
  amsa_csv_record record;
  int best = 0;
  for (; *line.at && line.line <= MOST_TITLE_LINES && best < 2 * NEEDED_COLUMNS; line.line++) {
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
    if (amsa_nearest_word(header->cells[i], amsa_csv_role_names) == amsa_csv_role_names[missing])
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "line %" PRId64 ": unknown column \"%.60s\"; did you mean %s?", header->line,
                       header->cells[i], amsa_csv_role_names[missing]);
  return amsa_fail(error, AMSA_BAD_INPUT, "line %" PRId64 ": the header has no column %s",
                   header->line, amsa_csv_role_names[missing]);
}

int amsa_csv_read_header(amsa_game_tables *tables, amsa_csv_cursor *cursor, amsa_error *error) {
  amsa_csv_table *csv = tables->source;
  amsa_csv_record header = {0};
  find_header(cursor);
  amsa_csv_next(cursor, &header);
  csv->separator = cursor->separator;
  csv->width = header.filled < AMSA_CSV_COLUMNS ? header.filled : AMSA_CSV_COLUMNS;
  for (int column = 0; column < AMSA_CSV_ROLES; column++) csv->place[column] = -1;
  for (int i = 0; i < csv->width; i++) {
    const char *name = header.cells[i];
    bool remark = i > 0 && *name == '#'; /* NumPy's savetxt puts a # before the whole header */
    int column = remark ? -1 : amsa_csv_role(name);
    if (column == AMSA_CSV_ACTION && csv->place[AMSA_CSV_ACTION] >= 0) column = AMSA_CSV_ACTION2;
    if (column >= 0 && csv->place[column] >= 0)
      return amsa_fail(error, AMSA_BAD_INPUT, "line %" PRId64 ": columns %d and %d both mean %s",
                       header.line, csv->place[column] + 1, i + 1, amsa_csv_role_names[column]);
    if (column >= 0) csv->place[column] = i;
    if (column >= 0) continue;
    csv->others[i].name = amsa_arena_print(&tables->arena, "%s", name);
    csv->others[i].use = amsa_csv_judge_column(name, i);
  }
  for (int column = 0; column <= AMSA_CSV_REWARD; column++)
    if (column != AMSA_CSV_ACTION2 && csv->place[column] < 0)
      return refuse_header(&header, column, error);
  return amsa_arena_check(&tables->arena, error);
}
