/* sweep.csv: a row for each point, and a column for each figure that any point has. */
#include "base/text.h"
#include "sweep/row.h"
#include "sweep/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

typedef struct table {
  amsa_sweep *sweep;
  amsa_sweep_row *rows;
  amsa_figure *columns;
  int count;
  bool intervals; /* some point has several trials */
  amsa_arena arena;
} table;

static const amsa_figure *find(const amsa_figure *figures, int count, const amsa_figure *like) {
  for (int i = 0; figures && i < count; i++)
    if (strcmp(figures[i].name, like->name) == 0 && figures[i].is_aggregate == like->is_aggregate)
      return &figures[i];
  return NULL;
}

/* Metrics come before aggregates, also where the points have different ones. */
static int add_columns(table *self, bool aggregates, amsa_error *error) {
  for (const amsa_sweep_row *row = self->rows; row < self->rows + self->sweep->grid.points; row++)
    for (const amsa_figure *figure = row->figures; figure && figure < row->figures + row->count;
         figure++) {
      self->intervals |= figure->trials.count > 1;
      if (figure->is_aggregate != aggregates || find(self->columns, self->count, figure)) continue;
      self->columns = amsa_arena_grow(&self->arena, self->columns, self->count + 1, sizeof *figure);
      if (!self->columns) return amsa_arena_check(&self->arena, error);
      self->columns[self->count++] = *figure;
    }
  return AMSA_OK;
}

/* A file that cannot be read costs the table only its own row. */
static int read_rows(table *self, amsa_error *error) {
  amsa_sweep *sweep = self->sweep;
  self->rows = AMSA_NEW(&self->arena, amsa_sweep_row, sweep->grid.points);
  for (int i = 0; i < sweep->grid.points; i++) {
    const char *path = amsa_sweep_path(sweep, i, &self->arena);
    AMSA_TRY(amsa_arena_check(&self->arena, error));
    bool begun = sweep->status[i] != AMSA_POINT_PENDING && sweep->status[i] != AMSA_STOPPED;
    if (sweep->status[i] == AMSA_POINT_FAILED || (!begun && access(path, F_OK) != 0)) continue;
    amsa_error fault = {0};
    if (amsa_sweep_row_read(path, &self->arena, &self->rows[i], &fault)) {
      self->rows[i] = (amsa_sweep_row){0};
      amsa_sweep_fail(sweep, i, &fault);
    }
    if (fault.note[0]) amsa_note(error, "%s", fault.note);
  }
  AMSA_TRY(amsa_arena_check(&self->arena, error));
  AMSA_TRY(add_columns(self, false, error));
  return add_columns(self, true, error);
}

static void write_header(table *self, amsa_csv *csv) {
  const amsa_grid *grid = &self->sweep->grid;
  amsa_csv_text(csv, "point");
  for (int i = 0; i < grid->axes; i++) amsa_csv_text(csv, grid->axis[i].key);
  amsa_csv_text(csv, "status");
  amsa_csv_text(csv, "iteration");
  amsa_csv_text(csv, "seconds");
  for (int i = 0; i < self->count; i++) {
    amsa_csv_text(csv, self->columns[i].name);
    if (!self->intervals) continue;
    const char *name = amsa_arena_print(&self->arena, "%s_ci95", self->columns[i].name);
    amsa_csv_text(csv, name ? name : "");
  }
  amsa_csv_text(csv, "reason");
  amsa_csv_text(csv, "file");
  amsa_csv_end_row(csv);
}

/* A number such as 1_000 is spelt so that any program reads it. */
static void write_setting(amsa_csv *csv, const char *text) {
  char digits[32];
  int64_t whole = 0;
  double real = 0;
  if (amsa_parse_integer(text, &whole)) {
    snprintf(digits, sizeof digits, "%" PRId64, whole);
    amsa_csv_text(csv, digits);
  } else if (amsa_parse_real(text, &real) && !isnan(real)) {
    amsa_csv_number(csv, real);
  } else {
    amsa_csv_text(csv, text);
  }
}

static void write_row(table *self, amsa_csv *csv, int point) {
  const amsa_sweep *sweep = self->sweep;
  const amsa_sweep_row *row = &self->rows[point];
  amsa_csv_number(csv, point);
  for (int i = 0; i < sweep->grid.axes; i++)
    write_setting(csv, amsa_grid_value(&sweep->grid, i, point));
  amsa_csv_text(csv, amsa_point_status_name(sweep->status[point]));
  amsa_csv_number(csv, row->figures ? row->iteration : NAN);
  amsa_csv_number(csv, row->figures ? round(row->seconds * 1e3) / 1e3 : NAN);
  for (int i = 0; i < self->count; i++) {
    const amsa_figure *figure = find(row->figures, row->count, &self->columns[i]);
    amsa_csv_number(csv, figure ? figure->trials.mean : NAN);
    if (self->intervals)
      amsa_csv_number(csv, figure ? amsa_moments_interval(&figure->trials) : NAN);
  }
  amsa_csv_text(csv, row->reason ? row->reason : "");
  const char *path = row->figures ? amsa_sweep_path(sweep, point, &self->arena) : NULL;
  amsa_csv_text(csv, path ? strrchr(path, '/') + 1 : "");
  amsa_csv_end_row(csv);
}

int amsa_sweep_tabulate(amsa_sweep *sweep, amsa_error *error) {
  table self = {.sweep = sweep};
  int code = read_rows(&self, error);
  if (!code) write_header(&self, &sweep->table);
  for (int i = 0; i < sweep->grid.points && !code; i++) write_row(&self, &sweep->table, i);
  if (!code) code = amsa_arena_check(&self.arena, error);
  if (!code) code = amsa_csv_check(&sweep->table, "move it away, and run the sweep again", error);
  amsa_arena_release(&self.arena);
  return code;
}
