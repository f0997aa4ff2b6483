/* sweep.csv: a row for each point, and a column for each figure that any point has. */
#include "base/interval.h"
#include "base/text.h"
#include "sweep/sweep.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum { MOST_AGGREGATES = 64 };

typedef struct figure {
  const char *name;
  bool is_aggregate;
  amsa_moments trials; /* its mean is NaN if any trial lacks the figure */
} figure;

typedef struct row {
  double iteration, seconds;
  int count;
  figure *figures; /* the metrics, then the aggregates; NULL without a result */
  const char *reason;
} row;

typedef struct table {
  amsa_sweep *sweep;
  row *rows;
  figure *columns;
  int count;
  bool intervals; /* some point has several trials */
  amsa_arena arena;
} table;

static const figure *find(const figure *figures, int count, const char *name, bool is_aggregate) {
  for (int i = 0; figures && i < count; i++)
    if (figures[i].name && strcmp(figures[i].name, name) == 0 &&
        figures[i].is_aggregate == is_aggregate)
      return &figures[i];
  return NULL;
}

/* Whether a label can head a column without being taken for another. */
static bool is_distinct(const row *own, const char *const *labels, int count, int index) {
  static const char *const taken[] = {"point", "status", "iteration", "seconds", "file",
                                      "seed",  "trials", "method",    "reason"};
  const char *label = labels[index];
  bool distinct = *label && !isdigit((unsigned char)*label) && !strchr(label, '.');
  for (int i = 0; i < count; i++) distinct &= i == index || strcmp(label, labels[i]) != 0;
  for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
    distinct &= strcmp(label, taken[i]) != 0;
  return distinct && !find(own->figures, own->count, label, false) &&
         !find(own->figures, own->count, label, true);
}

static amsa_moments *add_figure(row *own, const char *name, bool is_aggregate) {
  own->figures[own->count] = (figure){.name = name, .is_aggregate = is_aggregate};
  return &own->figures[own->count++].trials;
}

/* One figure for each unknown, aggregate or output; over a horizon two, its mean over time and its
 * last value. */
static int read_aggregates(amsa_result *result, const amsa_result_array *array,
                           const amsa_result_array *scale, row *own, amsa_arena *arena,
                           amsa_error *error) {
  bool timed = array->axes == 3;
  int count = (int)array->shape[array->axes - 1];
  int64_t times = timed ? array->shape[1] : 1;
  const char **labels = NULL;
  if (scale->is_text && scale->count == count)
    AMSA_TRY(amsa_result_texts(result, scale->path, &labels, error));
  bool are_keys = strcmp(scale->path, "/solution/unknown") == 0; /* game.price gives `price` */
  for (int i = 0; labels && are_keys && i < count; i++)
    if (strchr(labels[i], '.')) labels[i] = strchr(labels[i], '.') + 1;
  figure *first = own->figures + own->count;
  for (int i = 0; i < count; i++) {
    char numbered[32];
    snprintf(numbered, sizeof numbered, "%s_%d", array->axis[array->axes - 1], i);
    const char *name = labels && is_distinct(own, labels, count, i) ? labels[i] : numbered;
    add_figure(own, amsa_arena_print(arena, "%s%s", name, timed ? "_mean" : ""), true);
    if (timed) add_figure(own, amsa_arena_print(arena, "%s_final", name), true);
  }
  int64_t size = times * count;
  double *values = AMSA_NEW(&result->arena, double, size);
  AMSA_TRY(amsa_arena_check(&result->arena, error));
  for (int64_t k = 0; k < array->shape[0]; k++) {
    AMSA_TRY(amsa_result_numbers(result, array->path, k * size, size, values, error));
    figure *next = first;
    for (int i = 0; i < count; i++) {
      double sum = 0;
      for (int64_t t = 0; t < times; t++) sum += values[t * count + i];
      amsa_moments_add(&next++->trials, sum / (double)times);
      if (timed) amsa_moments_add(&next++->trials, values[size - count + i]);
    }
  }
  return AMSA_OK;
}

/* The entries of an array's last axis, or 0 if there is none or they are too many for a table. */
static int64_t count_columns(amsa_result *result, const amsa_result_array *array,
                             amsa_error *error) {
  int64_t count =
      array && (array->axes == 2 || array->axes == 3) ? array->shape[array->axes - 1] : 0;
  if (count <= MOST_AGGREGATES) return count;
  const amsa_result_array *crowd = amsa_result_find(result, "/solution/mean_field");
  const amsa_result_array *policy = amsa_result_find(result, "/solution/policy");
  bool whole = crowd && policy && (array->count == crowd->count || array->count == policy->count);
  if (!whole) /* which nobody looks for in a table */
    amsa_note(error, "a game has over %d %ss, so they are only in its result file", MOST_AGGREGATES,
              array->axis[array->axes - 1]);
  return 0;
}

static int read_row(amsa_result *result, row *own, amsa_arena *arena, amsa_error *error) {
  enum { LISTS = 3 };
  static const char *const paths[LISTS][2] = {{"/solution/unknowns", "/solution/unknown"},
                                              {"/solution/aggregates", "/solution/aggregate"},
                                              {"/solution/outputs", "/solution/output"}};
  const amsa_result_header *header = &result->header;
  int64_t columns = 0;
  for (int i = 0; i < LISTS; i++)
    columns += count_columns(result, amsa_result_find(result, paths[i][0]), error);
  amsa_summary summary;
  AMSA_TRY(amsa_summary_read(result, &summary, error));
  *own = (row){.iteration = (double)header->iteration,
               .seconds = header->seconds,
               .figures = AMSA_NEW(arena, figure, summary.metrics + 2 * columns),
               .reason = header->reason ? amsa_arena_print(arena, "%s", header->reason) : NULL};
  AMSA_TRY(amsa_arena_check(arena, error));
  for (int i = 0; i < summary.metrics; i++) {
    amsa_moments *trials =
        add_figure(own, amsa_arena_print(arena, "%s", summary.metric[i].name), false);
    for (int64_t k = 0; k < header->trials; k++)
      amsa_moments_add(trials, summary.metric[i].values[k]);
  }
  for (int i = 0; i < LISTS; i++) {
    const amsa_result_array *array = amsa_result_find(result, paths[i][0]);
    const amsa_result_array *scale = amsa_result_find(result, paths[i][1]);
    if (array && scale && count_columns(result, array, error))
      AMSA_TRY(read_aggregates(result, array, scale, own, arena, error));
  }
  return AMSA_OK;
}

/* Metrics come before aggregates, also where the points have different ones. */
static int add_columns(table *self, bool aggregates, amsa_error *error) {
  for (const row *own = self->rows; own < self->rows + self->sweep->grid.points; own++)
    for (int i = 0; i < own->count; i++) {
      const figure *found = &own->figures[i];
      self->intervals |= found->trials.count > 1;
      if (found->is_aggregate != aggregates ||
          find(self->columns, self->count, found->name, aggregates))
        continue;
      self->columns = amsa_arena_grow(&self->arena, self->columns, self->count + 1, sizeof *found);
      if (!self->columns) return amsa_arena_check(&self->arena, error);
      self->columns[self->count++] = *found;
    }
  return AMSA_OK;
}

/* A file that cannot be read costs the table only its own row. */
static int read_rows(table *self, amsa_error *error) {
  amsa_sweep *sweep = self->sweep;
  self->rows = AMSA_NEW(&self->arena, row, sweep->grid.points);
  for (int i = 0; i < sweep->grid.points; i++) {
    const char *path = amsa_sweep_path(sweep, i, &self->arena);
    AMSA_TRY(amsa_arena_check(&self->arena, error));
    bool begun = sweep->status[i] != AMSA_POINT_PENDING && sweep->status[i] != AMSA_STOPPED;
    if (sweep->status[i] == AMSA_POINT_FAILED || (!begun && access(path, F_OK) != 0)) continue;
    amsa_error fault = {0};
    amsa_result result;
    if (amsa_result_open(&result, amsa_comm_alone(), path, &fault) ||
        read_row(&result, &self->rows[i], &self->arena, &fault)) {
      self->rows[i] = (row){0};
      amsa_sweep_fail(sweep, i, &fault);
    }
    amsa_result_close(&result);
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
  const row *own = &self->rows[point];
  amsa_csv_number(csv, point);
  for (int i = 0; i < sweep->grid.axes; i++)
    write_setting(csv, amsa_grid_value(&sweep->grid, i, point));
  amsa_csv_text(csv, amsa_point_status_name(sweep->status[point]));
  amsa_csv_number(csv, own->figures ? own->iteration : NAN);
  amsa_csv_number(csv, own->figures ? round(own->seconds * 1e3) / 1e3 : NAN);
  for (int i = 0; i < self->count; i++) {
    const figure *column = &self->columns[i];
    const figure *found = find(own->figures, own->count, column->name, column->is_aggregate);
    amsa_csv_number(csv, found ? found->trials.mean : NAN);
    if (self->intervals) amsa_csv_number(csv, found ? amsa_moments_interval(&found->trials) : NAN);
  }
  amsa_csv_text(csv, own->reason ? own->reason : "");
  const char *path = own->figures ? amsa_sweep_path(sweep, point, &self->arena) : NULL;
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
