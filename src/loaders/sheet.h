/* A whole text as rows of cells, split as csv.h splits them. All lies in tables->scratch. */
#ifndef AMSA_LOADERS_SHEET_H
#define AMSA_LOADERS_SHEET_H

#include "loaders/csv.h"

typedef struct amsa_sheet_row {
  int64_t line, first; /* of the text, and of its cells */
  int64_t filled;      /* cells up to the last that is not blank */
} amsa_sheet_row;

/* It leaves out blank rows, comments, rules such as |---|, and blank columns on the left. */
typedef struct amsa_sheet {
  char separator;
  int64_t rows;
  amsa_sheet_row *row;
  const char **cells;
  amsa_csv_style style; /* the caller observes its numbers */
} amsa_sheet;

#define AMSA_SEPARATORS ",;\t| "

/* Splits at most `rows` rows. A cell that opens a bracket goes on until that is closed. */
int amsa_sheet_split(amsa_game_tables *tables, const amsa_text *text, char separator, int64_t rows,
                     amsa_sheet *sheet);

static inline const char *amsa_sheet_cell(const amsa_sheet *sheet, int64_t row, int64_t column) {
  return column >= 0 && column < sheet->row[row].filled
             ? sheet->cells[sheet->row[row].first + column]
             : "";
}

/* A cell's number, or a refusal that calls it `name`. */
int amsa_sheet_number(amsa_game_tables *tables, const amsa_sheet *sheet, const char *cell,
                      const char *name, double *value);

/* The distinct cells of a column in some rows, numbered in order of appearance. */
typedef struct amsa_sheet_words {
  struct amsa_sheet_word *sorted;
  const char **texts; /* by index, in tables->arena, with room for one more */
  int32_t count, *of_line;
} amsa_sheet_words;

/* It refuses a blank cell. The column -1 has one word. */
int amsa_sheet_collect(amsa_game_tables *tables, const amsa_sheet *sheet, const int64_t *row,
                       int64_t lines, int64_t column, const char *name, amsa_sheet_words *found);
/* A word's index, or AMSA_NONE. */
int32_t amsa_sheet_look_up(const amsa_sheet_words *self, const char *text);

#endif
