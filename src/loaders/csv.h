/* A game as a CSV table with a line for each state, action and next state, as people save it.
 *
 * The file is read twice, a piece at a time: once for its labels and its way of writing numbers,
 * and once for the lines of this rank's states. Look-alike labels, a second reward and actions that
 * are numbered within each state take another reading each. */
#ifndef AMSA_LOADERS_CSV_H
#define AMSA_LOADERS_CSV_H

#include "base/text.h"
#include "loaders/tables.h"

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

/* One spelling. Its id is its place in the axis's `labels`. */
typedef struct amsa_csv_label {
  const char *text;
  int64_t line;                    /* of its first use */
  int32_t first_piece, last_piece; /* in which the axis's own column has it */
  int64_t lines;                   /* that have it there */
  int32_t rank;   /* its turn in that column, from 1; 0 for a next state only, and for `*` */
  int32_t leader; /* the id of the first label with its number, or its text in any letter case */
  int32_t index;  /* on the axis; AMSA_EVERY for `*`; AMSA_NONE if it is not on the axis */
  bool look_alike, distinct; /* of a leader: the column has several spellings; each is a label */
  bool reached, ends;        /* it is the next state of a line that goes on; of a terminated one */
  bool lively;               /* a line of its own pays something, or goes on elsewhere */
  double number;
} amsa_csv_label;

typedef struct amsa_csv_axis {
  amsa_csv_label *labels;
  amsa_text_pool pool;
  int32_t count, ranked;
  int32_t *slots; /* a hash table of ids + 1 */
  int64_t capacity;
  bool numeric, has_wildcard, has_look_alikes;
  int32_t length; /* of the finished axis */
} amsa_csv_axis;

/* The label of this text. The first adds it if it is new, and returns NULL only if memory ran out.
 */
amsa_csv_label *amsa_csv_intern(amsa_csv_axis *axis, amsa_arena *arena, const char *text,
                                int64_t line, bool own_column);
const amsa_csv_label *amsa_csv_find(const amsa_csv_axis *axis, const char *text);

/* Gives every label its leader. */
int amsa_csv_group_labels(amsa_csv_axis *axis, const amsa_csv_style *style, amsa_error *error);

/* The id of the label that this spelling stands for. */
static inline int32_t amsa_csv_meant(const amsa_csv_axis *axis, const amsa_csv_label *label) {
  return axis->labels[label->leader].distinct ? (int32_t)(label - axis->labels) : label->leader;
}

/* Gives every label its index: ascending if all are different numbers, and else in order of
 * appearance. `labels` has room for one more. */
int amsa_csv_finish_axis(amsa_csv_axis *axis, amsa_arena *arena, amsa_labels *labels,
                         amsa_error *error);

/* ---- The table ---- */

/* The first three columns are also the axes, as in amsa_axis; the next state's is the first. */
enum {
  AMSA_CSV_STATE,
  AMSA_CSV_ACTION,
  AMSA_CSV_ACTION2,
  AMSA_CSV_NEXT_STATE,
  AMSA_CSV_PROBABILITY,
  AMSA_CSV_REWARD,
  AMSA_CSV_REWARD2,
  AMSA_CSV_TERMINATED,
  AMSA_CSV_TRUNCATED,
  AMSA_CSV_ROLES,
  AMSA_CSV_AXES = AMSA_CSV_NEXT_STATE
};

extern const char *const amsa_csv_role_names[AMSA_CSV_ROLES + 1];

/* What becomes of a column without a role. */
typedef enum { AMSA_CSV_SKIP, AMSA_CSV_SKIP_WORDS, AMSA_CSV_REFUSE } amsa_csv_column_use;

typedef struct amsa_csv_table {
  char separator;
  int place[AMSA_CSV_ROLES]; /* in a record; -1 if absent */
  int width;                 /* of the header */
  struct {
    const char *name;
    amsa_csv_column_use use;
  } others[AMSA_CSV_COLUMNS]; /* by place */
  int64_t lines;
  bool some_end, some_go_on; /* of the lines: terminated ones, and others */
  bool ends_nowhere;         /* a terminated line has no next state */
  amsa_csv_style style;
  amsa_csv_axis axes[AMSA_CSV_AXES];
  amsa_csv_piece *pieces;
  int32_t piece_count;
} amsa_csv_table;

/* csv_header.c: finds the header among the first lines, and leaves the cursor after it. */
int amsa_csv_read_header(amsa_game_tables *tables, amsa_csv_cursor *cursor, amsa_error *error);
/* The role that a cell of a header names, or -1. */
int amsa_csv_role(const char *cell);

static inline const char *amsa_csv_cell(const amsa_csv_table *csv, const amsa_csv_record *record,
                                        int role) {
  int place = csv->place[role];
  return place >= 0 && place < record->filled ? record->cells[place] : "";
}

/* ---- Lines (csv_lines.c) ---- */

/* These call `visit` for each record that is not blank, a comment or the header again, and put its
 * line before the message of a failure: in the cursor's text, or in the pieces [first, end). */
typedef int amsa_csv_visitor(void *context, const amsa_csv_record *record, amsa_error *error);
int amsa_csv_visit_text(const amsa_csv_table *csv, amsa_csv_cursor *cursor, amsa_csv_visitor *visit,
                        void *context, amsa_error *error);
int amsa_csv_visit(const amsa_game_tables *tables, int32_t first, int32_t end,
                   amsa_csv_visitor *visit, void *context, amsa_error *error);

/* The first cell such as #REF!, or NULL. */
const char *amsa_csv_spreadsheet_error(const amsa_csv_record *record);
/* Parses without the style, which the first reading does not know yet. */
amsa_csv_verdict amsa_csv_glance(const char *cell, double *value);
/* 1 for true, 0 for false or a blank, and else -1. */
int amsa_csv_flag(const char *cell);
/* Whether the reward is infinite. */
bool amsa_csv_is_barred(const amsa_csv_table *csv, const amsa_csv_record *record);

/* After the first reading: a checked probability or reward, and the line's state and actions. */
int amsa_csv_number_of(const amsa_csv_table *csv, const amsa_csv_record *record, int role,
                       double *value, amsa_error *error);
int amsa_csv_labels_of(const amsa_csv_table *csv, const amsa_csv_record *record,
                       const amsa_csv_label *labels[AMSA_CSV_AXES], amsa_error *error);
int amsa_csv_refuse_change(amsa_error *error);

/* ---- Steps of the survey ---- */

/* csv_columns.c */
amsa_csv_column_use amsa_csv_judge_column(const char *name, int place);
int amsa_csv_check_columns(const amsa_csv_table *csv, const amsa_csv_record *record,
                           amsa_error *error);
int amsa_csv_check_zero_sum(const amsa_game_tables *tables, amsa_error *error);

/* csv_spellings.c: marks the leaders whose look-alikes are distinct, and refuses doubtful ones. */
int amsa_csv_settle_look_alikes(amsa_game_tables *tables, int axis, amsa_error *error);

/* csv_states.c: before and after the axis of states is finished. */
int amsa_csv_check_next_states(amsa_csv_axis *states, amsa_error *error);
int amsa_csv_add_end(amsa_game_tables *tables, amsa_error *error);

/* csv_actions.c: fills tables->own_actions, if the table calls for it. */
int amsa_csv_number_actions(amsa_game_tables *tables, amsa_error *error);

/* csv_load.c, which holds each line of a block while it sorts them. */
enum { AMSA_CSV_LINE_BYTES = 40 };
int amsa_csv_load(amsa_game_tables *tables, amsa_error *error);

#endif
