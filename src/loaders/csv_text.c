/* The text of a table: its cells, its numbers, its header and its lines. It is read a piece at a
 * time, so that no rank holds all of it. */
#include "config/config.h"
#include "loaders/csv.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { PIECE = 1 << 18, LARGEST_UTF_16 = 1 << 29, MOST_TITLE_LINES = 100, NEEDED_COLUMNS = 5 };

/* ---- Cells, after RFC 4180 ---- */

typedef struct {
  const char *at;
  int64_t line;   /* of `at`, from 1 */
  char separator; /* a space stands for any run of them */
  char *buffer;   /* as long as the text, plus 1 */
} text_cursor;

/* The bytes of a blank, or 0: space, tab, no-break, narrow no-break or zero-width. */
static int blank_length(const char *text) {
  if (*text == ' ' || *text == '\t') return 1;
  if (*text == '\xC2') return text[1] == '\xA0' ? 2 : 0;
  return *text == '\xE2' && text[1] == '\x80' && (text[2] == '\xAF' || text[2] == '\x8B') ? 3 : 0;
}

static const char *trim(char *text) {
  while (blank_length(text)) text += blank_length(text);
  char *end = text;
  for (char *at = text; *at;) {
    int blank = blank_length(at);
    at += blank ? blank : 1;
    if (!blank) end = at;
  }
  *end = '\0';
  return text;
}

/* Copies one cell, and stops at the separator or the end of the line. Returns the copy's end. */
static char *copy_cell(text_cursor *cursor, char *out, bool *open_quote) {
  const char *at = cursor->at;
  while (*at == ' ') at++;
  if (*at == '"') {
    for (at++; *at && !(at[0] == '"' && at[1] != '"'); at += *at == '"' ? 2 : 1) {
      cursor->line += *at == '\n';
      *out++ = *at;
    }
    *open_quote |= !*at;
    at += *at == '"';
  }
  while (*at && *at != cursor->separator && *at != '\n') *out++ = *at++;
  cursor->at = at;
  *out = '\0';
  return out;
}

const char *amsa_csv_take_cell(const char **at, char separator, char **out) {
  text_cursor cursor = {.at = *at, .separator = separator};
  char *start = *out;
  *out = copy_cell(&cursor, start, &(bool){false}) + 1;
  *at = cursor.at;
  return trim(start);
}

static bool split_line(text_cursor *cursor, amsa_csv_line *line) {
  if (!*cursor->at) return false;
  line->filled = 0;
  line->open_quote = false;
  char *out = cursor->buffer;
  for (int column = 0;; column += column < MOST_COLUMNS, cursor->at++) {
    char *start = out;
    out = copy_cell(cursor, out, &line->open_quote) + 1;
    const char *cell = trim(start);
    if (column < MOST_COLUMNS) line->cells[column] = cell;
    if (*cell) line->filled = column + 1;
    if (*cursor->at != cursor->separator) break;
  }
  cursor->line++;
  cursor->at += *cursor->at == '\n';
  return true;
}

/* ---- What a cell says ---- */

enum { LONGEST_NUMBER = 400 };

static const char digits[] = "0123456789";

/* The one rule for the decimal mark. A number's last point or comma is that mark, unless it comes
 * twice and so groups thousands. Only in 1,234 and 1.234 can it be either: there both are returned,
 * and *last_mark is the one that was written. */
static amsa_csv_style style_of(const char *cell, char *last_mark) {
  const char *first = strpbrk(cell, ".,"), *last = first;
  if (!first) return (amsa_csv_style){0};
  while (strpbrk(last + 1, ".,")) last = strpbrk(last + 1, ".,");
  *last_mark = *last;
  const char *lead = cell + strcspn(cell, digits);
  bool either = last == first && lead < last && last - lead <= 3 && *lead != '0' &&
                strspn(last + 1, digits) == 3 && last[4] != 'e' && last[4] != 'E';
  bool point = (*last == '.') != (last != first && *first == *last);
  return (amsa_csv_style){point || either, !point || either, last != first};
}

void amsa_csv_observe(amsa_csv_style *style, const char *cell) {
  char mark = 0;
  amsa_csv_style own = style_of(cell, &mark);
  if (own.point == own.comma) return;
  style->point |= own.point;
  style->comma |= own.comma;
  style->grouped |= own.grouped;
}

/* Writes the number with a decimal point and without the marks between groups of three digits. */
static bool plain_spelling(const char *cell, char decimal_mark, char *out) {
  bool fraction = false;
  for (const char *at = cell; *at;) {
    bool after_digit = at > cell && strchr(digits, at[-1]);
    int mark = *at == decimal_mark ? 0 : strchr(".,'", *at) ? 1 : blank_length(at);
    if (mark && after_digit && !fraction && strspn(at + mark, digits) == 3) {
      at += mark;
    } else if (mark && (*at == '.' || *at == ',')) {
      return false;
    } else if (blank_length(at) && at[blank_length(at)] == '%') {
      at += blank_length(at);
    } else {
      fraction |= *at == decimal_mark;
      *out++ = *at == decimal_mark ? '.' : *at;
      at++;
    }
  }
  *out = '\0';
  return true;
}

/* Percentages, fractions and accountants' negatives. `text` has room for three more bytes. */
static bool parse_forms(char *text, double *value) {
  size_t length = strlen(text);
  char *slash = strchr(text, '/');
  double below = 1;
  if (length > 2 && text[0] == '(' && text[length - 1] == ')' && strchr(digits, text[1])) {
    text[0] = '-';
    text[--length] = '\0';
  }
  if (slash) {
    *slash = '\0';
    if (!amsa_parse_real(slash + 1, &below) || !(below > 0)) return false;
  } else if (length && text[length - 1] == '%') {
    memcpy(text + length - 1, "e-2", 4);
  }
  if (!amsa_parse_real(text, value)) return false;
  *value /= below;
  return true;
}

static bool parse(const char *cell, bool comma, double *value) {
  char text[LONGEST_NUMBER + 4];
  return strlen(cell) <= LONGEST_NUMBER && plain_spelling(cell, comma ? ',' : '.', text) &&
         parse_forms(text, value);
}

double amsa_csv_value(const amsa_csv_style *style, const char *cell) {
  char mark = 0;
  amsa_csv_style own = style_of(cell, &mark);
  if (own.point && own.comma) {
    if (!style || style->point == style->comma) return NAN;
    if (style->comma != (mark == ',') && !style->grouped) return NAN;
    own = *style;
  }
  double value = 0;
  return parse(cell, own.comma, &value) ? value : NAN;
}

bool amsa_csv_is_number(const char *cell) {
  double ignored = 0;
  return parse(cell, false, &ignored) || parse(cell, true, &ignored);
}

int amsa_csv_flag(const char *cell) {
  if (!*cell) return false;
  double number = amsa_csv_value(NULL, cell);
  if (!isnan(number)) return number == 0 || number == 1 ? (int)number : -1;
  if (amsa_name_is(cell, " true t yes y wahr vrai verdadero ")) return true;
  return amsa_name_is(cell, " false f no n falsch faux falso ") ? false : -1;
}

/* #REF!, #NAME? and their translations; those for "not available"; and LibreOffice's Err:502. */
static bool is_spreadsheet_error(const char *cell) {
  static const char *const unmarked[] = {"#N/A", "#NV",  "#N/D",    "#N/B",      "#I/T",
                                         "#YOK", "#Н/Д", "#SAKNAS", "#HIÁNYZIK", "#GETTING_DATA"};
  if (strncmp(cell, "Err:", 4) == 0) return cell[4] && !cell[4 + strspn(cell + 4, "0123456789")];
  if (*cell != '#') return false;
  for (size_t i = 0; i < sizeof unmarked / sizeof *unmarked; i++)
    if (strcmp(cell, unmarked[i]) == 0) return true;
  size_t length = strlen(cell);
  return length > 3 && strchr("!?", cell[length - 1]) &&
         !strpbrk(cell, " abcdefghijklmnopqrstuvwxyz");
}

const char *amsa_csv_spreadsheet_error(const amsa_csv_line *line) {
  for (int i = 0; i < line->filled && i < MOST_COLUMNS; i++)
    if (is_spreadsheet_error(line->cells[i])) return line->cells[i];
  return NULL;
}

bool amsa_csv_is_barred(const amsa_csv_line *line) {
  for (const char *const *paid = line->paid; *paid; paid++)
    if (strpbrk(*paid, "iI") && isinf(amsa_csv_value(NULL, *paid))) return true;
  return false;
}

int amsa_csv_read_number(amsa_game_tables *tables, const amsa_csv_style *style, const char *cell,
                         const char *name, double *value) {
  if (!*cell) return amsa_refuse(tables, "the %s is blank", name);
  *value = amsa_csv_value(style, cell);
  if (isnan(*value) && strpbrk(cell, digits) && amsa_csv_is_number(cell))
    return amsa_refuse(tables,
                       "the %s %.60s is ambiguous: its mark may separate decimals or thousands; "
                       "drop the mark, or add a fourth decimal",
                       name, cell);
  if (isnan(*value)) return amsa_refuse(tables, "the %s \"%.60s\" is not a number", name, cell);
  return AMSA_OK;
}

int amsa_csv_require(amsa_game_tables *tables, const amsa_csv_line *line, int role, double *value) {
  const amsa_csv_table *csv = tables->file;
  bool cost = role == REWARD && csv->costs;
  const char *cell = line->of[role], *name = cost ? "cost" : amsa_csv_roles[role];
  AMSA_TRY(amsa_csv_read_number(tables, &csv->style, cell, name, value));
  if (role == PROBABILITY && (*value < 0 || *value > 1 + 1e-6))
    return amsa_refuse(tables, "the probability %.60s is outside [0,1]", cell);
  if (cost) *value = 0 - *value;
  bool bars = role == REWARD && (*value < 0 || csv->place[ACTION2] >= 0);
  if (isinf(*value) && !bars) return amsa_refuse(tables, "the %s %.60s is infinite", name, cell);
  return AMSA_OK;
}

/* ---- The header ---- */

const char *const amsa_csv_roles[ROLES + 1] = {"state",      "action",      "action2",
                                               "next_state", "probability", "reward",
                                               "reward2",    "terminated",  "truncated"};

/* What a header may call them. */
static const char *const spellings[ROLES] = {
    " state s from fromstate currentstate ",
    " action a action1 a1 actiona ",
    " action2 b a2 actionb ",
    " nextstate s' state' next to tostate statenext ",
    " probability p prob transitionprobability ",
    " reward r payoff reward1 r1 payoff1 ",
    " reward2 r2 payoff2 ",
    " terminated terminal done isterminated isterminal isdone ",
    " truncated istruncated "};

/* These count only for a role that no column has by the names above. */
static const char *const rarer_spellings[ROLES] = {
    [STATE] =
        " states idstatefrom idstate statefrom stateid stateindex statename fromid source src"
        " sourcestate origin originstate start startstate oldstate current st s0 obs observation ",
    [ACTION] = " actions idaction actionid actionindex actionname act at control decision choice ",
    [NEXT_STATE] = " nextstates idstateto stateto nextstateid nextstateindex nextstatename toid"
                   " target targetstate destination destinationstate dest dst end endstate newstate"
                   " successor successorstate sprime stateprime sp snext nexts ns s1 st1 nextobs"
                   " nextobservation ",
    [PROBABILITY] =
        " probabilities probs proba pr chance transitionprob transprob transition ptransition ",
    [REWARD] = " rewards rew rt payoffs utility immediatereward expectedreward cost costs loss "};

static int role_among(const char *cell, const char *const *lists) {
  for (int role = 0; role < ROLES; role++)
    if (lists[role] && amsa_name_is(cell, lists[role])) return role;
  return -1;
}

static int role_of(const char *cell) {
  int role = role_among(cell, spellings);
  return role < 0 ? role_among(cell, rarer_spellings) : role;
}

/* Columns without a role. One that could change the game is refused. */
static const char remarks[] = " note comment remark description explanation ";
static const char bookkeeping[] =
    " id index idx row line number no nr rowid rowno rownumber rowindex lineno linenumber unnamed0"
    " name label source reference url author date timestamp version stateid stateindex statename"
    " actionid actionindex actionname nextstateid nextstateindex nextstatename transitionid ";
/* These change the game even if their cells are words. */
static const char decisive[] =
    " player owner agent turn population type class group scenario regime time period step stage"
    " season phase horizon legal illegal allowed available feasible enabled active status terminal"
    " terminated done end final absorbing goal initial start observation objective sense sign unit"
    " currency reward payoff utility cost penalty bonus discount weight duration probability ";

static int use_of(const char *name, int place) {
  bool row_names = place == 0 && (!*name || amsa_name_is(name, " x "));
  if (row_names || *name == '#' || amsa_name_has(name, remarks) || amsa_name_is(name, bookkeeping))
    return SKIP;
  bool matters = amsa_name_has(name, decisive);
  return matters ? REFUSE : SKIP_WORDS;
}

bool amsa_csv_is_aside(const char *name, int place) { return use_of(name, place) == SKIP; }

static int count_names(const amsa_csv_line *line) {
  unsigned seen = 0;
  for (int i = 0; i < line->filled && i < MOST_COLUMNS; i++)
    seen |= 1U << (role_of(line->cells[i]) + 1);
  return __builtin_popcount(seen >> 1);
}

/* Moves the cursor to the line, and sets the separator, under which most columns have a name. A
 * space is the last resort, since a title may be a sentence about states and actions. */
static void find_header(text_cursor *cursor) {
  text_cursor line = *cursor;
  amsa_csv_line cells;
  int best = 0;
  for (; *line.at && line.line <= MOST_TITLE_LINES && best < 2 * NEEDED_COLUMNS; line.line++) {
    for (const char *separator = ",;\t| "; *separator; separator++) {
      line.separator = *separator;
      text_cursor trial = line;
      int names = split_line(&trial, &cells) ? count_names(&cells) : 0;
      int score = 2 * names - (*separator == ' ');
      bool sentence = *separator == ' ' && *line.at != '"' && names != cells.filled;
      if (score <= best || sentence) continue;
      best = score;
      *cursor = line;
    }
    line.at += strcspn(line.at, "\n");
    line.at += *line.at == '\n';
  }
}

static int refuse_header(amsa_game_tables *tables, const amsa_csv_line *header, const char *role) {
  if (count_names(header) < 2)
    return amsa_refuse_in(
        tables, tables->path,
        "it is neither HDF5 nor a table with the header "
        "state,action,next_state,probability,reward, nor a payoff grid with labels");
  for (int i = 0; i < header->filled && i < MOST_COLUMNS; i++)
    if (amsa_nearest_word(header->cells[i], amsa_csv_roles) == role)
      return amsa_refuse(tables, "unknown column \"%.60s\"; did you mean %s?", header->cells[i],
                         role);
  return amsa_refuse(tables, "the header has no column %s", role);
}

/* R's write.table begins each line with a name of its own, which the header does not count. Unless
 * they are quoted they are numbers; and since 0,5 adds a cell too, before a comma only 1, 2, ... */
static bool has_row_names(text_cursor cursor, int columns) {
  amsa_csv_line line;
  char first[64] = "";
  for (int64_t row = 1, number = 0; row <= 2; row++) {
    bool quoted = false;
    do {
      quoted = *cursor.at == '"';
      if (!split_line(&cursor, &line)) return row > 1;
    } while (!line.filled);
    bool counts =
        amsa_parse_integer(line.cells[0], &number) && (cursor.separator != ',' || number == row);
    if (line.filled != columns + 1 || !(quoted || counts) || strcmp(first, line.cells[0]) == 0)
      return false;
    snprintf(first, sizeof first, "%s", line.cells[0]);
  }
  return true;
}

/* The role of each column, or -1. NumPy's savetxt puts a # before the whole header. */
static void find_roles(const amsa_csv_line *header, int columns, int *roles) {
  unsigned taken = 0;
  for (int i = 0; i < columns; i++) {
    roles[i] = i > 0 && *header->cells[i] == '#' ? -1 : role_among(header->cells[i], spellings);
    taken |= 1U << (roles[i] + 1);
  }
  for (int i = 0; i < columns; i++) {
    int role = role_among(header->cells[i], rarer_spellings);
    bool remark = i > 0 && *header->cells[i] == '#';
    if (role >= 0 && !remark && !(taken >> (role + 1) & 1)) roles[i] = role;
  }
}

static int read_header(amsa_game_tables *tables, text_cursor cursor) {
  amsa_csv_table *csv = tables->file;
  const char *start = cursor.at;
  amsa_csv_line header = {0};
  find_header(&cursor);
  tables->line = cursor.line;
  text_cursor again = cursor;
  split_line(&cursor, &header);
  int shift = has_row_names(cursor, header.filled);
  split_line(&again, &header); /* those lines took its buffer */
  csv->separator = cursor.separator;
  csv->header_bytes = cursor.at - start;
  csv->pieces[0].line = cursor.line;
  csv->columns = header.filled + shift < MOST_COLUMNS ? header.filled + shift : MOST_COLUMNS;
  if (shift) {
    memmove(header.cells + 1, header.cells, (MOST_COLUMNS - 1) * sizeof *header.cells);
    header.cells[0] = "";
    header.filled++;
  }
  int roles[MOST_COLUMNS];
  find_roles(&header, csv->columns, roles);
  for (int role = 0; role < ROLES; role++) csv->place[role] = -1;
  for (int i = 0; i < csv->columns; i++) {
    const char *name = header.cells[i];
    int role = roles[i];
    /* Two rarer names, such as action_id and action_name, are hardly two players. */
    if (role == ACTION && csv->place[ACTION] >= 0 && role_among(name, spellings) == ACTION)
      role = ACTION2;
    csv->costs |= role == REWARD && amsa_name_is(name, " cost costs loss ");
    if (role < 0) {
      csv->others[i] = amsa_arena_print(&tables->arena, "%s", name);
      csv->use[i] = use_of(name, i);
    } else if (csv->place[role] < 0) {
      csv->place[role] = i;
    } else {
      return amsa_refuse(tables, "columns %d and %d both mean %s", csv->place[role] + 1, i + 1,
                         amsa_csv_roles[role]);
    }
  }
  for (int role = 0; role <= REWARD; role++)
    if (role != ACTION2 && csv->place[role] < 0)
      return refuse_header(tables, &header, amsa_csv_roles[role]);
  AMSA_TRY(amsa_check_memory(tables));
  return amsa_csv_find_players(tables);
}

/* ---- Pieces ---- */

/* The end of the last line outside quotation marks, or else of the last line; 0 if there is none.
 * The last byte is looked at only as the second half of a CRLF. */
static int64_t last_line_end(const char *bytes, int64_t size) {
  int64_t unquoted = 0, any = 0;
  bool quoted = false;
  for (int64_t i = 0; i + 1 < size; i++) {
    quoted ^= bytes[i] == '"';
    if (bytes[i] != '\n' && (bytes[i] != '\r' || bytes[i + 1] == '\n')) continue;
    any = i + 1;
    if (!quoted) unquoted = any;
  }
  return unquoted ? unquoted : any;
}

/* Decodes the whole lines of the current piece, and finds where the next begins. */
static int read_piece(amsa_game_tables *tables, amsa_arena *arena, amsa_text *text) {
  amsa_csv_table *csv = tables->file;
  int64_t offset = csv->pieces[csv->piece].offset, *next = &csv->pieces[csv->piece + 1].offset;
  char *bytes = AMSA_NEW(arena, char, PIECE);
  if (!bytes) return amsa_arena_check(arena, tables->error);
  FILE *file = fopen(tables->path, "rb");
  bool failed = !file || fseeko(file, (off_t)offset, SEEK_SET) != 0;
  int64_t size = failed ? 0 : (int64_t)fread(bytes, 1, PIECE, file);
  int cause = failed || ferror(file) ? errno : 0;
  if (file) fclose(file);
  if (cause) return amsa_fail(tables->error, AMSA_FAILED, "%s: %s", tables->path, strerror(cause));
  /* UTF-16 comes from spreadsheets, whose tables are short. It is one piece. */
  if (offset == 0 && memchr(bytes, 0, (size_t)size)) {
    *next = LARGEST_UTF_16;
    return amsa_text_read(arena, tables->path, LARGEST_UTF_16, text, tables->error);
  }
  *next = offset + (size < PIECE ? size : last_line_end(bytes, size));
  tables->line = csv->pieces[csv->piece].line;
  if (size && *next == offset) return amsa_refuse(tables, "it is longer than %d bytes", PIECE);
  if (!amsa_text_decode(arena, bytes, *next - offset, text, tables->error)) return AMSA_OK;
  if (offset) amsa_error_place(tables->error, "counting from line %" PRId64, tables->line);
  return amsa_error_place(tables->error, "%s", tables->path);
}

/* A label may begin with # too, so a line with numbers is a comment only after "# ". */
static bool is_filler(const amsa_csv_table *csv, const amsa_csv_line *line) {
  const char *first = line->cells[0], *probability = line->of[PROBABILITY];
  if (!line->filled || (*probability > '9' && role_of(probability) == PROBABILITY)) return true;
  if (*first != '#' || amsa_csv_spreadsheet_error(line)) return false;
  if (first[1] == ' ' || (csv->separator == ' ' && !first[strspn(first, "#")])) return true;
  return !amsa_csv_is_number(probability) && !amsa_csv_is_number(line->of[REWARD]);
}

int amsa_csv_refuse_change(amsa_game_tables *tables) {
  return amsa_refuse(tables, "the file changed while it was read");
}

static const char *cell_at(const amsa_csv_line *line, int place) {
  return place >= 0 && place < line->filled ? line->cells[place] : "";
}

static void assign_cells(const amsa_csv_table *csv, amsa_csv_line *line) {
  for (int role = 0; role < ROLES; role++) line->of[role] = cell_at(line, csv->place[role]);
  for (int axis = 0; axis < csv->axis_count; axis++)
    line->on[axis] = cell_at(line, csv->axis_place[axis]);
  int paid = 0;
  for (; paid < AMSA_MAX_PLAYERS && csv->reward_place[paid] >= 0; paid++)
    line->paid[paid] = cell_at(line, csv->reward_place[paid]);
  line->paid[paid] = NULL;
}

static int visit_piece(amsa_game_tables *tables, amsa_arena *arena, amsa_csv_visitor *visit,
                       void *context) {
  amsa_csv_table *csv = tables->file;
  amsa_text text = {.data = ""};
  AMSA_TRY(read_piece(tables, arena, &text));
  char *buffer = AMSA_NEW(arena, char, text.length + 1);
  if (!buffer) return amsa_arena_check(arena, tables->error);
  if (!csv->separator) AMSA_TRY(read_header(tables, (text_cursor){text.data, 1, ',', buffer}));
  int64_t skip = csv->piece ? 0 : csv->header_bytes;
  if (skip > text.length) return amsa_csv_refuse_change(tables);
  text_cursor cursor = {text.data + skip, csv->pieces[csv->piece].line, csv->separator, buffer};
  amsa_csv_line line;
  for (tables->line = cursor.line; split_line(&cursor, &line); tables->line = cursor.line) {
    assign_cells(csv, &line);
    if (line.open_quote) return amsa_refuse(tables, "a quotation mark is not closed");
    if (is_filler(csv, &line)) continue;
    for (int axis = 0; csv->scanned && axis < csv->axis_count; axis++) {
      line.labels[axis] = amsa_csv_find(&csv->axes[axis], line.on[axis]);
      if (!line.labels[axis]) return amsa_csv_refuse_change(tables);
    }
    AMSA_TRY(visit(tables, &line, context));
  }
  csv->pieces[csv->piece + 1].line = cursor.line;
  return AMSA_OK;
}

int amsa_csv_visit(amsa_game_tables *tables, int32_t first, int32_t last, amsa_csv_visitor *visit,
                   void *context) {
  amsa_csv_table *csv = tables->file;
  for (csv->piece = first; csv->piece <= last; csv->piece++) {
    csv->pieces = amsa_arena_grow(&tables->arena, csv->pieces, csv->piece + 2, sizeof *csv->pieces);
    if (!csv->pieces) return amsa_check_memory(tables);
    amsa_arena text = {0};
    int code = visit_piece(tables, &text, visit, context);
    amsa_arena_release(&text);
    AMSA_TRY(code);
    if (csv->pieces[csv->piece + 1].offset == csv->pieces[csv->piece].offset) break;
  }
  tables->line = 0;
  return AMSA_OK;
}
