/* Walls from a text file: line y, column x is `#` for a wall and `.` for a free cell. A map without
 * any `.` may draw free cells as spaces. Blanks at the end of a line never count. */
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

/* The whole file into map->cells. */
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
  return code;
}

/* Appends a line's cells. They move forward in the buffer that holds the line. */
static inline int map_add_line(text_map *map, const char *path, int64_t line, const char *text,
                               int64_t length, char free_cell, amsa_error *error) {
  while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t')) length--;
  if (length == 0) return AMSA_OK;
  char *row = map->cells + map->area.height * map->area.width;
  for (int64_t x = 0; x < length; x++) {
    if (text[x] != '#' && text[x] != free_cell)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game.map: %s:%" PRId64 ":%" PRId64 ": a map is ASCII or UTF-8 text with "
                       "`#` for a wall, and for a free cell either always `.` or always a space",
                       path, line, x + 1);
    map->free_cells += text[x] == free_cell;
    row[x] = text[x];
  }
  if (map->area.height++ == 0) map->area.width = length;
  if (length == map->area.width) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "game.map: %s:%" PRId64 ": this line has %" PRId64
                   " cells, but the first has %" PRId64 "%s",
                   path, line, length, map->area.width,
                   free_cell == ' ' ? "; spaces at the end do not count, so draw with `.`" : "");
}

/* Takes any line ending and a byte-order mark, and skips empty lines. */
static inline int map_read(text_map *map, const char *path, amsa_error *error) {
  size_t size = 0;
  int code = map_read_bytes(map, path, &size, error);
  if (code) return code;
  const char *text = map->cells, *end = text + size;
  if (size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3)) text += 3;
  char free_cell = memchr(map->cells, '.', size) ? '.' : ' ';
  for (int64_t line = 1; text < end; line++) {
    const char *stop = text;
    while (stop < end && *stop != '\r' && *stop != '\n') stop++;
    if (map_add_line(map, path, line, text, stop - text, free_cell, error)) return error->code;
    text = stop + (stop < end) + (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
  }
  if (map->free_cells) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "game.map: %s has no free cell", path);
}

#endif
