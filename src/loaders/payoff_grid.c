/* A game of two players as a grid, whose rows are player 1's actions. A cell has both payoffs; or a
 * second grid has player 2's; or game.payoffs says what a lone grid means. */
#include "loaders/normal_form.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_CELL = 200, PEEKED_ROWS = 120, TABLE_COLUMNS = 5 };

typedef struct {
  char part[2][LONGEST_CELL];
} pair;

static bool is_payoff(const char *text) {
  return amsa_csv_is_number(text) && !strchr(text, 'N') && !strstr(text, "nan");
}

/* Nobody writes -0 or 07 as a payoff. */
static bool is_plainly_decimal(const char *text, const char *comma) {
  return strncmp(text, "-0,", 3) == 0 || (comma[1] == '0' && comma[2] >= '0' && comma[2] <= '9');
}

/* 3,2 or (3, 2) or [0,5; 1] or 3 2. The most evident mark between the two counts. */
static bool split_pair(const char *cell, pair *found) {
  static const char *const marks[] = {";", "|", ", ", ",", " "};
  size_t length = strlen(cell);
  bool bracketed = length > 2 && strchr("([{", *cell) && strchr(")]}", cell[length - 1]);
  char text[LONGEST_CELL];
  if (length >= sizeof text) return false;
  snprintf(text, sizeof text, "%.*s", (int)length - 2 * bracketed, cell + bracketed);
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
    const char *mark = strstr(text, marks[i]);
    if (!mark) continue;
    if (*mark == ',' && mark[1] != ' ' && (strchr(mark + 1, ',') || is_plainly_decimal(text, mark)))
      return false;
    int before = (int)(mark - text), lead = (int)strspn(text, " ");
    while (before > lead && text[before - 1] == ' ') before--;
    snprintf(found->part[0], LONGEST_CELL, "%.*s", before > lead ? before - lead : 0, text + lead);
    snprintf(found->part[1], LONGEST_CELL, "%s", mark + 1 + strspn(mark + 1, " "));
    return is_payoff(found->part[0]) && is_payoff(found->part[1]);
  }
  return false;
}

static bool is_entry(const char *cell) { return is_payoff(cell) || split_pair(cell, &(pair){0}); }

typedef struct {
  const amsa_sheet *sheet;
  int64_t header;    /* its row, or -1 without labels */
  int64_t top, rows; /* of the payoffs */
  int64_t left, columns;
} grid;

static const char *entry(const grid *self, int64_t index) {
  if (self->columns < 1) return "";
  return amsa_sheet_cell(self->sheet, self->top + index / self->columns,
                         self->left + index % self->columns);
}

/* ---- Finding it ---- */

static int64_t count_entries(const amsa_sheet *sheet, int64_t row, int64_t from) {
  int64_t count = 0;
  for (int64_t i = from; i < sheet->row[row].filled; i++)
    count += is_entry(amsa_sheet_cell(sheet, row, i));
  return count;
}

static bool is_title(const amsa_sheet *sheet, int64_t row) {
  int64_t cells = 0;
  for (int64_t i = 0; i < sheet->row[row].filled; i++)
    cells += *amsa_sheet_cell(sheet, row, i) != 0;
  return cells == 1 && !count_entries(sheet, row, 0);
}

static bool is_body(const amsa_sheet *sheet, int64_t row) {
  return row < sheet->rows && *amsa_sheet_cell(sheet, row, 0) && count_entries(sheet, row, 1) > 0;
}

/* The first grid from a row on. It has no rows if there is none. */
static grid find_grid(const amsa_sheet *sheet, int64_t from) {
  grid found = {sheet, .header = -1};
  while (from < sheet->rows && !is_body(sheet, from)) from++;
  if (from == sheet->rows) return found;
  bool headed = from > 0 && sheet->row[from - 1].filled + 1 >= sheet->row[from].filled &&
                !is_title(sheet, from - 1);
  bool corner = !headed && from + 1 < sheet->rows &&
                strpbrk(amsa_sheet_cell(sheet, from, 0), "\\/") &&
                !is_entry(amsa_sheet_cell(sheet, from, 0));
  found.top = from + corner; /* the columns' labels may be numbers */
  found.columns = sheet->row[found.top].filled;
  int64_t above = found.top ? sheet->row[found.top - 1].filled : -1;
  bool named = !is_entry(amsa_sheet_cell(sheet, found.top, 0));
  if (found.top && (above == found.columns || (named && above == found.columns - 1)) &&
      (found.columns == 2 || !is_title(sheet, found.top - 1)))
    found.header = found.top - 1;
  found.left = named || found.header >= 0;
  found.columns -= found.left;
  while (is_body(sheet, found.top + found.rows)) found.rows++;
  return found;
}

static int64_t count_pairs(const grid *self, bool evident) {
  int64_t count = 0;
  for (int64_t i = 0; i < self->rows * self->columns; i++)
    count += split_pair(entry(self, i), &(pair){0}) && !(evident && is_payoff(entry(self, i)));
  return count;
}

/* A table of transitions with a faulty header, or none, must not pass for a grid. */
static bool is_credible(const amsa_game_tables *tables, const grid *self) {
  int64_t entries = 0, numbered = 0, worded = 0;
  for (int64_t r = 0; r < self->rows; r++) {
    const char *label = amsa_sheet_cell(self->sheet, self->top + r, 0);
    entries += count_entries(self->sheet, self->top + r, self->left);
    numbered += is_entry(label);
    if (self->left && r && !strcmp(label, amsa_sheet_cell(self->sheet, self->top + r - 1, 0)))
      return false;
  }
  if (4 * entries < 3 * self->rows * self->columns || !entries) return false;
  if (tables->payoffs >= 0 || count_pairs(self, false) == entries ||
      2 * count_pairs(self, true) > entries)
    return true;
  if (self->header < 0) return false;
  const char *corner = amsa_sheet_cell(self->sheet, self->header, 0);
  for (int64_t c = 1; c <= self->columns; c++)
    worded += !is_entry(amsa_sheet_cell(self->sheet, self->header, c));
  if (self->columns < TABLE_COLUMNS - 1 && !numbered) return true;
  if (*corner && !strpbrk(corner, "\\/"))
    return !numbered && !amsa_name_is(corner, " state from s ");
  return !(numbered && worded >= TABLE_COLUMNS - 1);
}

/* ---- Reading it ---- */

static const char *label_of(const grid *self, int player, int64_t index) {
  if (player == 0) return self->left ? amsa_sheet_cell(self->sheet, self->top + index, 0) : NULL;
  if (self->header < 0) return NULL;
  return amsa_sheet_cell(self->sheet, self->header,
                         self->sheet->row[self->header].filled - self->columns + index);
}

static int read_labels(amsa_game_tables *tables, const grid *self, int player) {
  int64_t count = player ? self->columns : self->rows;
  if (!label_of(self, player, 0)) return AMSA_OK;
  const char **texts = AMSA_NEW(&tables->arena, const char *, count);
  for (int64_t i = 0; texts && i < count; i++) {
    const char *text = label_of(self, player, i);
    tables->line = self->sheet->row[player ? self->header : self->top + i].line;
    bool repeated = false;
    for (int64_t k = 0; k < i; k++) repeated |= !strcmp(text, label_of(self, player, k));
    if (repeated || amsa_name_is(text, " total sum average mean "))
      return amsa_refuse(tables, "\"%.60s\" %s", text,
                         repeated ? "labels two actions of one player"
                                  : "seems to be no action; delete it, or name it otherwise");
    texts[i] = amsa_arena_print(&tables->arena, "%s", text);
  }
  return amsa_set_labels(tables, amsa_player_axis(player), count, texts);
}

/* Writes one player's payoffs, or with `pairs` both's. */
static int read_payoffs(amsa_game_tables *tables, amsa_sheet *sheet, const grid *self, bool pairs,
                        double *payoff) {
  int64_t count = self->rows * self->columns;
  for (int pass = 0; pass < 2; pass++) /* the first finds the decimal mark */
    for (int64_t i = 0; i < count; i++) {
      const amsa_sheet_row *row = &sheet->row[self->top + i / self->columns];
      pair both;
      tables->line = row->line;
      if (row->filled != self->left + self->columns)
        return amsa_refuse(tables,
                           "it has %" PRId64 " cells of payoffs, but the first row has %" PRId64
                           "; a cell that contains the separator needs quotation marks",
                           row->filled - self->left, self->columns);
      if (pairs && !split_pair(entry(self, i), &both))
        return amsa_refuse(tables, "\"%.60s\" is no pair of payoffs, as other cells are",
                           entry(self, i));
      for (int k = 0; k <= pairs; k++) {
        const char *text = pairs ? both.part[k] : entry(self, i);
        if (pass == 0) amsa_csv_observe(&sheet->style, text);
        if (pass == 1)
          AMSA_TRY(amsa_sheet_number(tables, sheet, text, "payoff", &payoff[k * count + i]));
      }
    }
  return AMSA_OK;
}

/* Cells such as 3,2 may be pairs or have decimal commas. */
static int find_pairs(amsa_game_tables *tables, const grid *self, bool *pairs) {
  *pairs = tables->payoffs == AMSA_PAIRS || count_pairs(self, true) > 0;
  if (*pairs || tables->payoffs >= 0 || count_pairs(self, false) < self->rows * self->columns)
    return AMSA_OK;
  *pairs = true;
  if (self->sheet->separator == ',' && !strchr(entry(self, 0), ' ')) {
    amsa_note_file(tables,
                   "cells such as %.20s are read as two payoffs; if they are decimals, set "
                   "game.payoffs=zero_sum",
                   entry(self, 0));
    return AMSA_OK;
  }
  return amsa_refuse(tables,
                     "cells such as %.20s may be one number or two; set game.payoffs=pairs "
                     "or game.payoffs=zero_sum",
                     entry(self, 0));
}

static int check_second(amsa_game_tables *tables, const grid *first, const grid *second,
                        bool pairs) {
  bool alike = second->rows == first->rows && second->columns == first->columns;
  for (int player = 0; player < 2; player++)
    for (int64_t i = 0; alike && i < (player ? first->columns : first->rows); i++) {
      const char *one = label_of(first, player, i), *other = label_of(second, player, i);
      alike = !one || !other || strcmp(one, other) == 0;
    }
  tables->line = second->sheet->row[second->top].line;
  if (alike && !pairs && tables->payoffs < 0 &&
      !find_grid(second->sheet, second->top + second->rows).rows)
    return AMSA_OK;
  return amsa_refuse(tables,
                     "another grid begins here; a second one may hold player 2's payoffs, with "
                     "the same rows and columns as the first");
}

static int complete_lone_grid(amsa_game_tables *tables, const grid *self, double *payoff) {
  int64_t count = self->rows * self->columns;
  tables->line = 0;
  if (tables->payoffs == AMSA_SYMMETRIC && self->rows != self->columns)
    return amsa_refuse(tables, "game.payoffs=symmetric needs a square grid");
  for (int64_t i = 0; i < count; i++)
    payoff[count + i] = tables->payoffs == AMSA_SYMMETRIC
                            ? payoff[i % self->rows * self->rows + i / self->rows]
                        : tables->payoffs == AMSA_COMMON ? payoff[i]
                                                         : -payoff[i];
  if (tables->payoffs < 0)
    amsa_note_file(tables,
                   "it is read as a zero-sum game that pays the rows' player; if it is not, "
                   "set game.payoffs");
  return AMSA_OK;
}

static int describe(amsa_game_tables *tables, amsa_sheet *sheet) {
  grid first = find_grid(sheet, 0), second = find_grid(sheet, first.top + first.rows);
  int64_t count = first.rows * first.columns;
  bool pairs = false;
  AMSA_TRY(amsa_check_limit(tables, "cells", (double)count, AMSA_MAX_ACTIONS));
  double *payoff = AMSA_NEW(&tables->arena, double, 2 * count);
  AMSA_TRY(amsa_check_memory(tables));
  AMSA_TRY(find_pairs(tables, &first, &pairs));
  AMSA_TRY(read_payoffs(tables, sheet, &first, pairs, payoff));
  for (int player = 0; player < 2; player++) AMSA_TRY(read_labels(tables, &first, player));
  if (second.rows) AMSA_TRY(check_second(tables, &first, &second, pairs));
  if (second.rows) AMSA_TRY(read_payoffs(tables, sheet, &second, false, payoff + count));
  for (int64_t r = second.rows ? second.top + second.rows : first.top + first.rows; r < sheet->rows;
       r++) {
    tables->line = sheet->row[r].line;
    if (!is_title(sheet, r)) return amsa_refuse(tables, "it is no row of the grid above");
  }
  if (!second.rows && !pairs) AMSA_TRY(complete_lone_grid(tables, &first, payoff));
  return amsa_describe_normal_form(tables, 2, (int64_t[]){first.rows, first.columns}, payoff);
}

int amsa_try_payoff_grid(amsa_game_tables *tables, const amsa_text *text) {
  static const amsa_game_reader reader = {.load = amsa_load_normal_form, .indexed = true};
  amsa_sheet sheet;
  /* Pairs hold commas and spaces, so those separate cells only if nothing else does. */
  for (const char *separator = "\t|;, "; *separator; separator++) {
    AMSA_TRY(amsa_sheet_split(tables, text, *separator, PEEKED_ROWS, &sheet));
    grid found = find_grid(&sheet, 0);
    if (!is_credible(tables, &found)) continue;
    tables->reader = &reader;
    tables->is_grid = true;
    AMSA_TRY(amsa_sheet_split(tables, text, *separator, INT64_MAX, &sheet));
    return describe(tables, &sheet);
  }
  return AMSA_OK;
}
