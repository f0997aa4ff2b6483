/* Reading a table a piece at a time, so that no rank holds all its text. */
#include "loaders/csv.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { PIECE = 1 << 18, LARGEST_UTF_16 = 1 << 29 };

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

static int read_bytes(const char *path, int64_t offset, char *bytes, int64_t *size,
                      amsa_error *error) {
  FILE *file = fopen(path, "rb");
  if (!file) return amsa_fail(error, AMSA_BAD_INPUT, "%s", strerror(errno));
  bool failed = fseeko(file, (off_t)offset, SEEK_SET) != 0;
  *size = failed ? 0 : (int64_t)fread(bytes, 1, (size_t)*size, file);
  int cause = failed || ferror(file) ? errno : 0;
  fclose(file);
  return cause ? amsa_fail(error, AMSA_FAILED, "%s", strerror(cause)) : AMSA_OK;
}

static int read_text(const char *path, amsa_csv_piece *piece, amsa_arena *arena, amsa_text *text,
                     amsa_error *error) {
  int64_t size = piece->size && piece->size < PIECE ? piece->size : PIECE;
  char *bytes = AMSA_NEW(arena, char, size);
  if (!bytes) return amsa_arena_check(arena, error);
  AMSA_TRY(read_bytes(path, piece->offset, bytes, &size, error));
  /* UTF-16 comes from spreadsheets, whose tables are short. It is one piece, as long as any file.
   */
  if (piece->offset == 0 && memchr(bytes, 0, (size_t)size)) {
    piece->size = LARGEST_UTF_16;
    return amsa_text_read(arena, path, LARGEST_UTF_16, text, error);
  }
  piece->size = size < PIECE ? size : last_line_end(bytes, size);
  if (size && !piece->size)
    return amsa_fail(error, AMSA_BAD_INPUT, "line %" PRId64 " is longer than %d bytes", piece->line,
                     PIECE);
  int code = amsa_text_decode(arena, bytes, piece->size, text, error);
  if (code != AMSA_BAD_INPUT || piece->offset == 0) return code;
  return amsa_error_place(error, "counting from line %" PRId64, piece->line);
}

int amsa_csv_read_piece(const char *path, amsa_csv_piece *piece, amsa_arena *arena,
                        amsa_csv_cursor *cursor, amsa_error *error) {
  amsa_text text = {0};
  AMSA_TRY(read_text(path, piece, arena, &text, error));
  cursor->at = text.data + (piece->skip < text.length ? piece->skip : text.length);
  cursor->line = piece->line;
  cursor->buffer = AMSA_NEW(arena, char, text.length + 1);
  return amsa_arena_check(arena, error);
}
