/* The pieces of a CSV table as people save it: records, numbers and labels. */
#ifndef AMSA_IO_GAME_FILE_CSV_H
#define AMSA_IO_GAME_FILE_CSV_H

#include "base/text.h"
#include "io/game_file/tables.h"

/* ---- Records (csv_cells.c) ---- */

enum { AMSA_CSV_COLUMNS = 256 };

typedef struct amsa_csv_cursor {
  const char *at;
  int64_t line; /* of `at`, from 1 */
  char separator;
  char *buffer; /* as long as the text, plus 1 */
} amsa_csv_cursor;

typedef struct amsa_csv_record {
  int64_t line;
  int filled; /* cells up to the last that is not blank; only the first AMSA_CSV_COLUMNS are kept */
  bool open_quote;
  const char *cells[AMSA_CSV_COLUMNS]; /* without quotes and outer blanks, until the next record */
} amsa_csv_record;

/* Reads the next record; false at the end. A space as the separator stands for any run of them. */
bool amsa_csv_next(amsa_csv_cursor *cursor, amsa_csv_record *record);

/* ---- Numbers (csv_cells.c) ---- */

/* What a table's unambiguous numbers show of its way to write them. */
typedef struct amsa_csv_style {
  bool point, comma; /* as the decimal mark */
  bool grouped;      /* thousands */
} amsa_csv_style;

void amsa_csv_observe(amsa_csv_style *style, const char *cell);

typedef enum { AMSA_CSV_NUMBER, AMSA_CSV_NOT_A_NUMBER, AMSA_CSV_AMBIGUOUS } amsa_csv_verdict;

/* Also 0,5, 1 234.5, 50%, 1/3 and (2) for -2. Only 1,234 and 1.234 depend on the style. */
amsa_csv_verdict amsa_csv_parse(const amsa_csv_style *style, const char *cell, double *value);

/* ---- Labels (csv_labels.c) ---- */

typedef struct amsa_csv_label {
  const char *text;
  int64_t line;  /* of its first use */
  int32_t rank;  /* its turn in the axis's own column, from 1; 0 for a next state only */
  int32_t index; /* on the axis; -1 if no label of the own column equals it */
  double number;
} amsa_csv_label;

typedef struct amsa_csv_axis {
  amsa_csv_label *labels;
  int32_t count, ranked;
  int32_t *slots; /* a hash table of ids + 1 */
  int64_t capacity;
  int32_t length;       /* of the finished axis */
  const char *alike[2]; /* the first two spellings that were taken as one label */
} amsa_csv_axis;

/* The id of a label, whatever its letter case; -1 if memory ran out. */
int32_t amsa_csv_intern(amsa_csv_axis *axis, amsa_arena *arena, const char *text, int64_t line,
                        bool own_column);

/* Gives every label its index: ascending if all are numbers, and else in order of appearance. */
int amsa_csv_finish_axis(amsa_csv_axis *axis, const amsa_csv_style *style, amsa_arena *arena,
                         amsa_labels *labels, amsa_error *error);

#endif
