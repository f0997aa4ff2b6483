/* Records after RFC 4180, and the numbers in their cells. */
#include "loaders/csv.h"

#include <stdio.h>
#include <string.h>

/* ---- Records ---- */

/* The bytes of the blank at `text`, or 0: space, tab, no-break, narrow no-break or zero-width. */
static int blank_length(const char *text) {
  if (*text == ' ' || *text == '\t') return 1;
  if (strncmp(text, "\xC2\xA0", 2) == 0) return 2;
  return strncmp(text, "\xE2\x80\xAF", 3) == 0 || strncmp(text, "\xE2\x80\x8B", 3) == 0 ? 3 : 0;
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
static char *copy_cell(amsa_csv_cursor *cursor, char *out, bool *open_quote) {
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

bool amsa_csv_next(amsa_csv_cursor *cursor, amsa_csv_record *record) {
  if (!*cursor->at) return false;
  record->line = cursor->line;
  record->filled = 0;
  record->open_quote = false;
  char *out = cursor->buffer;
  for (int column = 0;; column += column < AMSA_CSV_COLUMNS, cursor->at++) {
    char *start = out;
    out = copy_cell(cursor, out, &record->open_quote) + 1;
    const char *cell = trim(start);
    if (column < AMSA_CSV_COLUMNS) record->cells[column] = cell;
    if (*cell) record->filled = column + 1;
    if (*cursor->at != cursor->separator) break;
  }
  cursor->line++;
  cursor->at += *cursor->at == '\n';
  return true;
}

/* ---- Numbers ---- */

enum { LONGEST_NUMBER = 400 };

static const char digits[] = "0123456789";

/* The last point or comma of a number, and what it is. */
typedef struct {
  char mark;
  enum { NO_MARK, DECIMAL, DECIMAL_AFTER_GROUPS, GROUPING, EITHER } role;
} marks;

static marks find_marks(const char *cell) {
  const char *first = strpbrk(cell, ".,"), *last = first;
  if (!first) return (marks){0, NO_MARK};
  while (strpbrk(last + 1, ".,")) last = strpbrk(last + 1, ".,");
  if (last != first) return (marks){*last, *first == *last ? GROUPING : DECIMAL_AFTER_GROUPS};
  const char *lead = cell + strcspn(cell, digits);
  bool either = lead < last && last - lead <= 3 && *lead != '0' && strspn(last + 1, digits) == 3 &&
                last[4] != 'e' && last[4] != 'E';
  return (marks){*last, either ? EITHER : DECIMAL};
}

void amsa_csv_observe(amsa_csv_style *style, const char *cell) {
  marks found = find_marks(cell);
  if (found.role == NO_MARK || found.role == EITHER) return;
  bool point = (found.mark == '.') != (found.role == GROUPING);
  style->point |= point;
  style->comma |= !point;
  style->grouped |= found.role != DECIMAL;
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

amsa_csv_verdict amsa_csv_parse(const amsa_csv_style *style, const char *cell, double *value) {
  char text[LONGEST_NUMBER + 4];
  if (strlen(cell) > LONGEST_NUMBER) return AMSA_CSV_NOT_A_NUMBER;
  marks found = find_marks(cell);
  bool decimal = found.role != GROUPING;
  if (found.role == EITHER) {
    decimal = found.mark == '.' ? style->point : style->comma;
    if (style->point == style->comma || (!decimal && !style->grouped)) return AMSA_CSV_AMBIGUOUS;
  }
  char mark = (found.mark == ',') == decimal ? ',' : '.';
  return plain_spelling(cell, mark, text) && parse_forms(text, value) ? AMSA_CSV_NUMBER
                                                                      : AMSA_CSV_NOT_A_NUMBER;
}
