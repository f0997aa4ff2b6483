/* A game as a CSV table with a line for each state, action and next state, as people save it.
 *
 * csv_text.c    cells, numbers and the header; visiting the lines
 * csv_players.c the columns of each player
 * csv_labels.c  from a column's spellings to the indices of an axis
 * csv_scan.c    the first reading, by every rank: checks, labels and sizes
 * csv_load.c    the second, of the pieces that have this rank's states
 *
 * Look-alike labels, a second reward and actions that are numbered within each state take another
 * reading each. */
#ifndef AMSA_LOADERS_CSV_H
#define AMSA_LOADERS_CSV_H

#include "base/text.h"
#include "loaders/tables.h"

extern const amsa_game_reader amsa_csv_game_reader;

/* The roles of columns. The first three are also axes, and further players' actions are the next.
 * Without a column action2, that axis has the one label "". */
enum { STATE, ACTION, ACTION2, NEXT_STATE, PROBABILITY, REWARD, REWARD2, TERMINATED, TRUNCATED };
enum { ROLES = TRUNCATED + 1, AXES = ACTION + AMSA_MAX_PLAYERS, MOST_COLUMNS = 256 };
extern const char *const amsa_csv_roles[ROLES + 1];

/* One spelling. Its id is its place in the axis's `labels`. */
typedef struct amsa_csv_label {
  const char *text;
  int64_t line;                    /* of its first use */
  int64_t lines;                   /* that have it in the axis's own column */
  int32_t first_piece, last_piece; /* that have those */
  int32_t turn;   /* in that column, from 1; 0 for a next state only, and for `*` */
  int32_t leader; /* the id of the first label with its number, or its text in any letter case */
  int32_t index;  /* on the axis; AMSA_EVERY for `*`; AMSA_NONE if it is not on the axis */
  bool look_alike, distinct; /* of a leader: the column has several spellings; each is a label */
  bool reached, ends;        /* it is the next state of a line that goes on; of a terminated one */
  bool active;               /* a line of its own pays something, or goes on elsewhere */
  double number;
} amsa_csv_label;

typedef struct amsa_csv_axis {
  amsa_csv_label *labels;
  amsa_text_pool pool;
  int32_t count, turns;
  int32_t *slots; /* a hash table of ids + 1 */
  int64_t capacity;
  bool numeric, has_wildcard, has_look_alikes;
} amsa_csv_axis;

/* What a table's unambiguous numbers show of its way to write them. */
typedef struct amsa_csv_style {
  bool point, comma; /* as the decimal mark */
  bool grouped;      /* thousands */
} amsa_csv_style;

typedef struct amsa_csv_table {
  char separator;
  int columns, place[ROLES];                           /* a role's column, or -1 */
  const char *others[MOST_COLUMNS];                    /* the names of columns without a role */
  enum { SKIP, SKIP_WORDS, REFUSE } use[MOST_COLUMNS]; /* what becomes of those */
  int players, axis_count;
  int axis_place[AXES], reward_place[AMSA_MAX_PLAYERS]; /* columns, or -1 */
  int64_t header_bytes;                                 /* with the title, as decoded */
  struct {
    int64_t offset, line;
  } * pieces;    /* where each begins */
  int32_t piece; /* the one that is being read */
  int64_t lines;
  bool scanned, noted_missing;
  bool costs;                /* the reward's column has its negative */
  bool some_end, some_go_on; /* of the lines: terminated ones, and others */
  bool ends_nowhere;         /* a terminated line has no next state */
  amsa_csv_style style;
  amsa_csv_axis axes[AXES];
} amsa_csv_table;

typedef struct amsa_csv_line {
  int filled; /* cells up to the last that is not blank; only the first MOST_COLUMNS are kept */
  bool open_quote;
  const char *cells[MOST_COLUMNS], *of[ROLES]; /* without quotes and outer blanks; "" if absent */
  const char *on[AXES], *paid[AMSA_MAX_PLAYERS + 1]; /* likewise; the second ends with NULL */
  const amsa_csv_label *labels[AXES];                /* after the scan */
} amsa_csv_line;

/* ---- csv_text.c ---- */

/* Copies the cell at *at to *out, moves both on, and returns it without quotes and outer blanks. */
const char *amsa_csv_take_cell(const char **at, char separator, char **out);
/* Whether a column of this name and place only numbers the lines, or remarks on them. */
bool amsa_csv_is_aside(const char *name, int place);

void amsa_csv_observe(amsa_csv_style *style, const char *cell);
/* Also 0,5, 1 234.5, 50%, 1/3 and (2) for -2. NaN for no number, or for one that is ambiguous in
 * this style, which may be NULL while it is unknown. */
double amsa_csv_value(const amsa_csv_style *style, const char *cell);
/* In some style. */
bool amsa_csv_is_number(const char *cell);
/* 1 for true, 0 for false or a blank, and else -1. */
int amsa_csv_flag(const char *cell);
/* The first cell such as #REF!, or NULL. */
const char *amsa_csv_spreadsheet_error(const amsa_csv_line *line);
/* Whether a reward is infinite. */
bool amsa_csv_is_barred(const amsa_csv_line *line);
/* A cell's number, or a refusal that calls it `name`. */
int amsa_csv_read_number(amsa_game_tables *tables, const amsa_csv_style *style, const char *cell,
                         const char *name, double *value);
/* A checked probability or reward, after the scan. */
int amsa_csv_require(amsa_game_tables *tables, const amsa_csv_line *line, int role, double *value);

/* Calls `visit`, with tables->line set, for each line of the pieces [first, last] that is not
 * blank, a comment or the header again. The first call reads the header. */
typedef int amsa_csv_visitor(amsa_game_tables *tables, const amsa_csv_line *line, void *context);
int amsa_csv_visit(amsa_game_tables *tables, int32_t first, int32_t last, amsa_csv_visitor *visit,
                   void *context);
int amsa_csv_refuse_change(amsa_game_tables *tables);

/* ---- csv_players.c ---- */

/* The player, from 0, whose ACTION or REWARD a column of this name has; or -1. */
int amsa_csv_player_column(const char *name, int role);
/* After the roles are placed. */
int amsa_csv_find_players(amsa_game_tables *tables);
amsa_player_name amsa_csv_axis_name(int axis);
/* As amsa_csv_require. */
int amsa_csv_reward(amsa_game_tables *tables, const amsa_csv_line *line, int player,
                    double *reward);

static inline amsa_labels *amsa_csv_labels_of(amsa_game_tables *tables, int axis) {
  return &tables->labels[axis == STATE ? AMSA_AXIS_STATE : amsa_player_axis(axis - ACTION)];
}

/* ---- csv_labels.c ---- */

/* The first adds the label if it is new, and returns NULL only if memory ran out. The axis
 * AMSA_NONE is for a next state. */
amsa_csv_label *amsa_csv_intern(amsa_game_tables *tables, int on, const char *text);
const amsa_csv_label *amsa_csv_find(const amsa_csv_axis *axis, const char *text);
/* Gives every label its index, and fills tables->labels. */
int amsa_csv_index_labels(amsa_game_tables *tables);

/* ---- csv_load.c, which holds each line of a block while it sorts them ---- */

enum { AMSA_CSV_LINE_BYTES = 40 };
int amsa_csv_load(amsa_game_tables *tables);

#endif
