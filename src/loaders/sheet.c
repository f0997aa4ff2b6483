#include "loaders/sheet.h"

#include <stdlib.h>
#include <string.h>

static int64_t count_lines(const char *from, const char *to) {
  int64_t lines = 0;
  for (; from < to; from++) lines += *from == '\n';
  return lines;
}

/* As in (3, 2) without quotation marks. */
static char *copy_bracketed(const char **at, char separator, char **out) {
  const char *start = *at + strspn(*at, " ");
  size_t length = *start && strchr("([{", *start) ? strcspn(start, ")]}\n") : 0;
  if (!length || !start[length] || start[length] == '\n') return NULL;
  const char *end = start + length + 1;
  if (separator != ' ') end += strspn(end, " ");
  if (*end && *end != separator && *end != '\n') return NULL;
  char *cell = memcpy(*out, start, length + 1);
  cell[length + 1] = '\0';
  *out += length + 2;
  *at = end;
  return cell;
}

static bool is_filler(const amsa_sheet *sheet, const amsa_sheet_row *row) {
  const char *const *cells = sheet->cells + row->first;
  bool rule = true;
  for (int64_t i = 0; i < row->filled; i++)
    rule &= !*cells[i] || (strstr(cells[i], "--") && !cells[i][strspn(cells[i], "-:+")]);
  return rule ||
         (cells[0][0] == '#' && (cells[0][1] == ' ' || (!cells[0][1] && sheet->separator == ' ')));
}

static void drop_blank_columns(amsa_sheet *sheet) {
  int64_t blank = INT64_MAX;
  for (int64_t r = 0; r < sheet->rows; r++) {
    int64_t own = 0;
    while (!*amsa_sheet_cell(sheet, r, own)) own++;
    if (sheet->row[r].filled > own + 1 && own < blank) blank = own; /* titles do not count */
  }
  for (amsa_sheet_row *row = sheet->row; row < sheet->row + sheet->rows; row++)
    if (row->filled > blank) row->first += blank, row->filled -= blank;
}

int amsa_sheet_split(amsa_game_tables *tables, const amsa_text *text, char separator, int64_t rows,
                     amsa_sheet *sheet) {
  amsa_arena *arena = &tables->scratch;
  char *out = AMSA_NEW(arena, char, text->length + 2);
  *sheet = (amsa_sheet){.separator = separator};
  int64_t line = 1, used = 0;
  for (const char *at = text->data, *start = at; *at && sheet->rows < rows; start = at) {
    sheet->row = amsa_arena_grow(arena, sheet->row, sheet->rows + 1, sizeof *sheet->row);
    if (!out || !sheet->row) return amsa_check_memory(tables);
    amsa_sheet_row row = {.line = line, .first = used};
    for (;; at++) {
      sheet->cells = amsa_arena_grow(arena, sheet->cells, used + 1, sizeof *sheet->cells);
      if (!sheet->cells) return amsa_check_memory(tables);
      const char *cell = copy_bracketed(&at, separator, &out);
      sheet->cells[used++] = cell = cell ? cell : amsa_csv_take_cell(&at, separator, &out);
      if (*cell) row.filled = used - row.first;
      if (*at != separator) break;
    }
    at += *at == '\n';
    line += count_lines(start, at);
    if (!is_filler(sheet, &row)) sheet->row[sheet->rows++] = row;
  }
  drop_blank_columns(sheet);
  return AMSA_OK;
}

int amsa_sheet_number(amsa_game_tables *tables, const amsa_sheet *sheet, const char *cell,
                      const char *name, double *value) {
  amsa_csv_style style = sheet->style;
  style.point |= !style.comma && sheet->separator != ';';
  return amsa_csv_read_number(tables, &style, cell, name, value);
}

/* ---- A column's labels ---- */

typedef struct amsa_sheet_word {
  const char *text;
  int64_t line;
  int32_t index;
} word;

static int by_text(const void *one, const void *other) {
  return strcmp(((const word *)one)->text, ((const word *)other)->text);
}

int32_t amsa_sheet_look_up(const amsa_sheet_words *self, const char *text) {
  const word *found =
      bsearch(&(word){.text = text}, self->sorted, (size_t)self->count, sizeof(word), by_text);
  return found ? found->index : AMSA_NONE;
}

int amsa_sheet_collect(amsa_game_tables *tables, const amsa_sheet *sheet, const int64_t *row,
                       int64_t lines, int64_t column, const char *name, amsa_sheet_words *found) {
  word *words = found->sorted = AMSA_NEW(&tables->scratch, word, lines);
  found->of_line = AMSA_NEW(&tables->scratch, int32_t, lines);
  AMSA_TRY(amsa_check_memory(tables));
  for (int64_t line = 0; line < lines; line++) {
    tables->line = sheet->row[row[line]].line;
    words[line] = (word){amsa_sheet_cell(sheet, row[line], column), line, AMSA_NONE};
    if (column >= 0 && !*words[line].text) return amsa_refuse(tables, "its %.60s is blank", name);
  }
  qsort(words, (size_t)lines, sizeof *words, by_text);
  for (int64_t i = 0; i < lines; i++) {
    if (!found->count || by_text(&words[found->count - 1], &words[i]))
      words[found->count++].text = words[i].text;
    found->of_line[words[i].line] = found->count - 1;
  }
  found->texts = AMSA_NEW(&tables->arena, const char *, found->count + 1);
  amsa_text_pool pool = {0};
  for (int32_t line = 0, next = 0; found->texts && line < lines; line++) {
    word *own = &words[found->of_line[line]];
    if (own->index < 0)
      found->texts[own->index = next++] = amsa_pool_copy(&pool, &tables->arena, own->text);
    found->of_line[line] = own->index;
  }
  return amsa_check_memory(tables);
}
