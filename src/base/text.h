/* Text files and numbers as people save and type them. Nothing here depends on the locale. */
#ifndef AMSA_BASE_TEXT_H
#define AMSA_BASE_TEXT_H

#include "base/arena.h"

#include <stdbool.h>

/* UTF-8 without a byte-order mark. Lines end with \n, and the only NUL is at data[length]. */
typedef struct amsa_text {
  char *data;
  int64_t length;
} amsa_text;

/* Reads a file of at most `limit` bytes in UTF-8, UTF-16 or Windows-1252, with or without a
 * byte-order mark, whose lines end with LF, CRLF or CR. Messages start with the path. */
int amsa_text_read(amsa_arena *arena, const char *path, int64_t limit, amsa_text *text,
                   amsa_error *error);

/* The same for bytes in memory. Messages give the cause alone. */
int amsa_text_decode(amsa_arena *arena, const void *bytes, int64_t size, amsa_text *text,
                     amsa_error *error);

/* Whether all of `text`, blanks aside, is a number: -2, .5, 1e6, 1_000_000, inf, -.Inf or nan. */
bool amsa_parse_real(const char *text, double *value);

/* Whether it is a whole number of magnitude below 2^63. It is read exactly, also as 2.5e6. */
bool amsa_parse_integer(const char *text, int64_t *value);

/* Writes the fewest digits that read back as `value`, or inf, -inf or nan. Returns `text`. */
enum { AMSA_REAL_TEXT = 40 };
char *amsa_format_real(double value, char text[AMSA_REAL_TEXT]);

#endif
