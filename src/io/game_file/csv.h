/* A game as a CSV table with a line for each state, action and next state, as people save it.
 *
 * The file is read twice, a piece at a time: once for its labels and its way of writing numbers,
 * and once for the lines of this rank's states. */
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

/* ---- Pieces of the file (csv_pieces.c) ---- */

/* Whole records of the file. */
typedef struct amsa_csv_piece {
  int64_t offset, size; /* in the file */
  int64_t skip;         /* the title and the header, in bytes of decoded text */
  int64_t line;         /* of the first record after them */
} amsa_csv_piece;

/* Points the cursor, whose separator stays, at the piece's text. A piece of size 0 is given one,
 * which stays 0 at the end of the file. */
int amsa_csv_read_piece(const char *path, amsa_csv_piece *piece, amsa_arena *arena,
                        amsa_csv_cursor *cursor, amsa_error *error);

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
  int64_t line;                    /* of its first use */
  int32_t first_piece, last_piece; /* in which the axis's own column has it */
  int32_t rank;  /* its turn in the axis's own column, from 1; 0 for a next state only */
  int64_t lines; /* that have it there */
  int32_t index; /* on the axis; -1 if no label of the own column equals it */
  double number;
} amsa_csv_label;

typedef struct amsa_csv_axis {
  amsa_csv_label *labels;
  amsa_text_pool pool;
  int32_t count, ranked;
  int32_t *slots; /* a hash table of ids + 1 */
  int64_t capacity;
  int32_t length;       /* of the finished axis */
  const char *alike[2]; /* the first two spellings that were taken as one label */
} amsa_csv_axis;

/* The label of this text in any letter case. The first adds it if it is new, and returns NULL only
 * if memory ran out. */
amsa_csv_label *amsa_csv_intern(amsa_csv_axis *axis, amsa_arena *arena, const char *text,
                                int64_t line, bool own_column);
const amsa_csv_label *amsa_csv_find(const amsa_csv_axis *axis, const char *text);

/* Gives every label its index: ascending if all are numbers, and else in order of appearance. */
int amsa_csv_finish_axis(amsa_csv_axis *axis, const amsa_csv_style *style, amsa_arena *arena,
                         amsa_labels *labels, amsa_error *error);

/* ---- The table ---- */

/* The first three columns are also the axes, as in amsa_axis; the next state's is the first. */
enum {
  AMSA_CSV_STATE,
  AMSA_CSV_ACTION,
  AMSA_CSV_ACTION2,
  AMSA_CSV_NEXT_STATE,
  AMSA_CSV_PROBABILITY,
  AMSA_CSV_REWARD,
  AMSA_CSV_ROLES,
  AMSA_CSV_AXES = AMSA_CSV_NEXT_STATE
};

extern const char *const amsa_csv_role_names[AMSA_CSV_ROLES + 1];

typedef struct amsa_csv_table {
  char separator;
  int place[AMSA_CSV_ROLES]; /* in a record; -1 if absent */
  int width;                 /* of the header */
  amsa_csv_style style;
  amsa_csv_axis axes[AMSA_CSV_AXES];
  amsa_csv_piece *pieces;
  int32_t piece_count;
} amsa_csv_table;

/* csv_header.c: finds the header among the first lines, and leaves the cursor after it. */
int amsa_csv_read_header(amsa_game_tables *tables, amsa_csv_cursor *cursor, amsa_error *error);
/* The role that a cell of a header names, or -1. */
int amsa_csv_role(const char *cell);

/* csv_survey.c: the next record that is not blank, a comment or the header again. */
bool amsa_csv_next_line(const amsa_csv_table *csv, amsa_csv_cursor *cursor,
                        amsa_csv_record *record);

static inline const char *amsa_csv_cell(const amsa_csv_table *csv, const amsa_csv_record *record,
                                        int role) {
  int place = csv->place[role];
  return place >= 0 && place < record->filled ? record->cells[place] : "";
}

/* csv_load.c, which holds each line of a block while it sorts them. */
enum { AMSA_CSV_LINE_BYTES = 40 };
int amsa_csv_load(amsa_game_tables *tables, amsa_error *error);

#endif
