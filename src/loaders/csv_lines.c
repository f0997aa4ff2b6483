/* The lines of a table: which records are lines, and what their cells say. */
#include "loaders/csv.h"
#include "loaders/names.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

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

const char *amsa_csv_spreadsheet_error(const amsa_csv_record *record) {
  for (int i = 0; i < record->filled && i < AMSA_CSV_COLUMNS; i++)
    if (is_spreadsheet_error(record->cells[i])) return record->cells[i];
  return NULL;
}

amsa_csv_verdict amsa_csv_glance(const char *cell, double *value) {
  return amsa_csv_parse(&(amsa_csv_style){0}, cell, value);
}

/* A label may begin with # too, so a line with numbers is a comment only after "# ". */
static bool is_comment(const amsa_csv_table *csv, const amsa_csv_record *record) {
  const char *first = record->cells[0];
  if (*first != '#' || amsa_csv_spreadsheet_error(record)) return false;
  if (first[1] == ' ' || (csv->separator == ' ' && !first[strspn(first, "#")])) return true;
  double ignored = 0;
  for (int role = AMSA_CSV_PROBABILITY; role <= AMSA_CSV_REWARD; role++)
    if (amsa_csv_glance(amsa_csv_cell(csv, record, role), &ignored) != AMSA_CSV_NOT_A_NUMBER)
      return false;
  return true;
}

static bool is_filler(const amsa_csv_table *csv, const amsa_csv_record *record) {
  if (record->filled == 0) return true;
  const char *probability = amsa_csv_cell(csv, record, AMSA_CSV_PROBABILITY);
  if (*probability > '9' && amsa_csv_role(probability) == AMSA_CSV_PROBABILITY) return true;
  return is_comment(csv, record);
}

int amsa_csv_visit_text(const amsa_csv_table *csv, amsa_csv_cursor *cursor, amsa_csv_visitor *visit,
                        void *context, amsa_error *error) {
  for (amsa_csv_record record; amsa_csv_next(cursor, &record);)
    if ((record.open_quote || !is_filler(csv, &record)) && visit(context, &record, error))
      return amsa_error_place(error, "line %" PRId64, record.line);
  return AMSA_OK;
}

int amsa_csv_visit(const amsa_game_tables *tables, int32_t first, int32_t end,
                   amsa_csv_visitor *visit, void *context, amsa_error *error) {
  const amsa_csv_table *csv = tables->source;
  for (int32_t i = first; i < end; i++) {
    amsa_arena scratch = {0};
    amsa_csv_piece piece = csv->pieces[i];
    amsa_csv_cursor cursor = {.separator = csv->separator};
    int code = amsa_csv_read_piece(tables->path, &piece, &scratch, &cursor, error);
    if (!code) code = amsa_csv_visit_text(csv, &cursor, visit, context, error);
    amsa_arena_release(&scratch);
    AMSA_TRY(code);
  }
  return AMSA_OK;
}

int amsa_csv_number_of(const amsa_csv_table *csv, const amsa_csv_record *record, int role,
                       double *value, amsa_error *error) {
  const char *cell = amsa_csv_cell(csv, record, role), *name = amsa_csv_role_names[role];
  if (!*cell) return amsa_fail(error, AMSA_BAD_INPUT, "the %s is blank", name);
  amsa_csv_verdict verdict = amsa_csv_parse(&csv->style, cell, value);
  if (verdict == AMSA_CSV_AMBIGUOUS)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "the %s %.60s is ambiguous: its mark may separate decimals or thousands; drop "
                     "the mark, or add a fourth decimal",
                     name, cell);
  if (verdict != AMSA_CSV_NUMBER || isnan(*value))
    return amsa_fail(error, AMSA_BAD_INPUT, "the %s \"%.60s\" is not a number", name, cell);
  bool valid = role == AMSA_CSV_PROBABILITY ? *value >= 0 && *value <= 1 + 1e-6
               : role == AMSA_CSV_REWARD    ? *value < INFINITY || csv->place[AMSA_CSV_ACTION2] >= 0
                                            : isfinite(*value);
  if (valid) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "the %s %.60s is %s", name, cell,
                   role == AMSA_CSV_PROBABILITY ? "outside [0,1]" : "infinite");
}

bool amsa_csv_is_barred(const amsa_csv_table *csv, const amsa_csv_record *record) {
  const char *cell = amsa_csv_cell(csv, record, AMSA_CSV_REWARD);
  double reward = 0;
  return strpbrk(cell, "iI") && amsa_csv_glance(cell, &reward) == AMSA_CSV_NUMBER && isinf(reward);
}

int amsa_csv_flag(const char *cell) {
  double number = 0;
  if (!*cell) return false;
  if (amsa_csv_glance(cell, &number) == AMSA_CSV_NUMBER)
    return number == 0 || number == 1 ? (int)number : -1;
  if (amsa_name_is(cell, " true t yes y wahr vrai verdadero ")) return true;
  return amsa_name_is(cell, " false f no n falsch faux falso ") ? false : -1;
}

int amsa_csv_refuse_change(amsa_error *error) {
  return amsa_fail(error, AMSA_BAD_INPUT, "the file changed while it was read");
}

int amsa_csv_labels_of(const amsa_csv_table *csv, const amsa_csv_record *record,
                       const amsa_csv_label *labels[AMSA_CSV_AXES], amsa_error *error) {
  static const amsa_csv_label only = {.rank = 1}; /* of a player who has no column */
  for (int axis = 0; axis < AMSA_CSV_AXES; axis++) {
    labels[axis] = csv->place[axis] < 0
                       ? &only
                       : amsa_csv_find(&csv->axes[axis], amsa_csv_cell(csv, record, axis));
    if (!labels[axis]) return amsa_csv_refuse_change(error);
  }
  return AMSA_OK;
}
