/* Walls from a text file: line y, column x is `#` for a wall, and `.` or a space for a free cell.
 */
#ifndef AMSA_GAMES_TEXT_MAP_H
#define AMSA_GAMES_TEXT_MAP_H

#include "grid.h"

#include <errno.h>
#include <string.h>

typedef struct text_map {
  grid area;
  int64_t free_cells;
  char *cells; /* [y * width + x]; the owner frees it */
} text_map;

static inline int map_is_wall(const text_map *map, cell at) {
  return map->cells[at.y * map->area.width + at.x] == '#';
}

/* The whole file into map->cells, with a line break added. */
static inline int map_read_bytes(text_map *map, const char *path, size_t *size, amsa_error *error) {
  FILE *file = fopen(path, "rb");
  size_t capacity = 0;
  int code = file ? AMSA_OK : AMSA_BAD_INPUT;
  for (*size = 0; !code && *size == capacity;) {
    capacity = 2 * capacity + 4096;
    char *larger = realloc(map->cells, capacity);
    if (larger) {
      map->cells = larger;
      *size += fread(larger + *size, 1, capacity - *size, file);
    }
    code = !larger ? AMSA_FAILED : ferror(file) ? AMSA_BAD_INPUT : AMSA_OK;
    if (!code && memchr(larger, 0, *size)) break; /* not text, and perhaps endless */
  }
  if (code) amsa_fail(error, code, "game.map: cannot read %s: %s", path, strerror(errno));
  if (file) fclose(file);
  if (!code && *size < capacity) map->cells[(*size)++] = '\n';
  return code;
}

static inline int map_end_line(text_map *map, const char *path, int64_t line, int64_t length,
                               amsa_error *error) {
  if (length == 0) return AMSA_OK;
  if (map->area.height++ == 0) map->area.width = length;
  if (length == map->area.width) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "game.map: %s:%" PRId64 ": this line has %" PRId64
                   " cells, but the first has %" PRId64,
                   path, line, length, map->area.width);
}

/* Takes any line ending and a byte-order mark, and skips empty lines. */
static inline int map_read(text_map *map, const char *path, amsa_error *error) {
  size_t size = 0, kept = 0;
  int code = map_read_bytes(map, path, &size, error);
  if (code) return code;
  int64_t line = 1, length = 0;
  size_t start = size >= 3 && !memcmp(map->cells, "\xef\xbb\xbf", 3) ? 3 : 0;
  for (size_t i = start; i < size; i++) {
    char c = map->cells[i];
    if (c == '\r' && i + 1 < size && map->cells[i + 1] == '\n') continue;
    if (c == '\r' || c == '\n') {
      if (map_end_line(map, path, line++, length, error)) return error->code;
      length = 0;
    } else if (c == '#' || c == '.' || c == ' ') {
      map->cells[kept++] = c;
      map->free_cells += c != '#';
      length++;
    } else {
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game.map: %s:%" PRId64 ":%" PRId64 ": a map is plain ASCII or UTF-8 text "
                       "with `#` for a wall, and `.` or a space for a free cell",
                       path, line, length + 1);
    }
  }
  if (map->free_cells) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "game.map: %s has no free cell", path);
}

#endif
