/* Tidy tables: a column for each axis and for each quantity, and a row for each entry. */
#include "results/view.h"
#include "storage/csv.h"

#include <math.h>
#include <string.h>

enum { BATCH = 1 << 14 };

/* A table that waits in its temporary file until all are written. */
typedef struct {
  amsa_csv csv;
  const char *path;
  int64_t rows;
} draft;

typedef struct {
  amsa_result *result;
  const char *directory;
  const char *remedy; /* for a user's file in the way; NULL to replace it */
  draft *drafts;      /* with room for one more than the result has datasets */
  int count;
} exporter;

typedef struct {
  const char **texts;
  double *numbers;
  int64_t per_state; /* how many each state has, if they are its own; else 0 */
} labels;

/* Datasets of one group and one shape, side by side. */
typedef struct {
  const char *group;
  amsa_view *columns;
  int count;
  labels axis[AMSA_H5_MAX_AXES], seconds; /* the seconds stand beside the axis `point` */
  int point_axis;
  double *values; /* [column][BATCH] */
  int64_t rows;
  amsa_arena arena;
} table;

/* "step/policy" becomes step_policy, which is also safe as a file's name. */
static const char *flat_name(amsa_arena *arena, const char *prefix, const char *name) {
  char *text = amsa_arena_print(arena, "%s%s", prefix, name);
  for (char *c = text; c && *c; c++)
    if (*c == '/') *c = '_';
  return text ? text : "";
}

static int open_dataset(const exporter *e, table *t, const char *name, amsa_h5_dataset *dataset,
                        amsa_error *error) {
  const char *path = amsa_arena_print(&t->arena, "%s%s", t->group, name);
  AMSA_TRY(amsa_arena_check(&t->arena, error));
  return amsa_h5_dataset_open(dataset, &e->result->file, path, error);
}

static int read_labels(const exporter *e, table *t, const char *name, int64_t length, labels *to,
                       amsa_error *error) {
  amsa_h5_dataset scale;
  AMSA_TRY(open_dataset(e, t, name, &scale, error));
  int code = AMSA_OK;
  if (scale.count != length)
    code = amsa_fail(error, AMSA_BAD_INPUT, "%s does not fit its axis", scale.place);
  else if (scale.kind == H5T_STRING)
    code = amsa_h5_read_texts(&scale, &t->arena, &to->texts, error);
  else if ((to->numbers = AMSA_NEW(&t->arena, double, length)))
    code = amsa_h5_read(&scale, H5T_NATIVE_DOUBLE, 0, length, to->numbers, error);
  amsa_h5_dataset_close(&scale);
  return code ? code : amsa_arena_check(&t->arena, error);
}

/* Actions that are numbered within each state go by their names. */
static int read_axis(const exporter *e, table *t, int axis, const char *name, amsa_error *error) {
  const int64_t *shape = t->columns->dataset.shape;
  const char *own = amsa_arena_print(&t->arena, "%s%s_name", t->group, name);
  if (!own || axis == 0 || !amsa_result_has(e->result, own))
    return read_labels(e, t, name, shape[axis], &t->axis[axis], error);
  t->axis[axis].per_state = shape[axis];
  return read_labels(e, t, own + strlen(t->group), shape[axis - 1] * shape[axis], &t->axis[axis],
                     error);
}

static int begin(const exporter *e, table *t, amsa_csv *csv, amsa_error *error) {
  const amsa_view *first = t->columns;
  for (int i = 0; i < first->dataset.axes; i++) {
    const char *name = i == t->point_axis ? "iteration" : first->axis[i];
    AMSA_TRY(read_axis(e, t, i, name, error));
    amsa_csv_text(csv, name);
    if (i != t->point_axis) continue;
    AMSA_TRY(read_labels(e, t, "seconds", first->dataset.shape[i], &t->seconds, error));
    amsa_csv_text(csv, "seconds");
  }
  for (int i = 0; i < t->count; i++) {
    AMSA_TRY(open_dataset(e, t, t->columns[i].name, &t->columns[i].dataset, error));
    amsa_csv_text(csv, flat_name(&t->arena, "", t->columns[i].name));
  }
  amsa_csv_end_row(csv);
  t->values = AMSA_NEW(&t->arena, double, (int64_t)t->count *BATCH);
  return amsa_arena_check(&t->arena, error);
}

static void put_label(amsa_csv *csv, const labels *from, int64_t index) {
  if (from->texts) amsa_csv_text(csv, from->texts[index]);
  if (from->numbers) amsa_csv_number(csv, from->numbers[index]);
}

/* A trial has no rows in the history after it froze, nor a state for actions that it lacks. */
static void put_row(table *t, amsa_csv *csv, const int64_t *index, const double *values) {
  bool empty = t->point_axis >= 0;
  for (int i = 0; i < t->count; i++) empty = empty && isnan(values[i * BATCH]);
  int64_t at[AMSA_H5_MAX_AXES] = {index[0]};
  for (int i = 1; i < t->columns->dataset.axes; i++) {
    const labels *axis = &t->axis[i];
    at[i] = index[i - 1] * axis->per_state + index[i];
    empty |= axis->per_state && axis->texts && !*axis->texts[at[i]];
  }
  if (empty) return;
  for (int i = 0; i < t->columns->dataset.axes; i++) {
    put_label(csv, &t->axis[i], at[i]);
    if (i == t->point_axis) put_label(csv, &t->seconds, index[i]);
  }
  for (int i = 0; i < t->count; i++) amsa_csv_number(csv, values[i * BATCH]);
  amsa_csv_end_row(csv);
  t->rows++;
}

static int put_rows(table *t, amsa_csv *csv, amsa_error *error) {
  const amsa_h5_dataset *all = &t->columns->dataset;
  int64_t index[AMSA_H5_MAX_AXES] = {0};
  for (int64_t first = 0; first < all->count && !ferror(csv->stream); first += BATCH) {
    int64_t count = all->count - first < BATCH ? all->count - first : BATCH;
    for (int i = 0; i < t->count; i++)
      AMSA_TRY(amsa_h5_read(&t->columns[i].dataset, H5T_NATIVE_DOUBLE, first, count,
                            t->values + i * BATCH, error));
    for (int64_t row = 0; row < count; row++) {
      put_row(t, csv, index, t->values + row);
      for (int i = all->axes - 1; i >= 0 && ++index[i] == all->shape[i]; i--) index[i] = 0;
    }
  }
  return AMSA_OK;
}

static const char *path_of(const exporter *e, const char *prefix, const char *name) {
  amsa_arena *arena = &e->result->arena;
  const char *path =
      amsa_arena_print(arena, "%s/%s.csv", e->directory, flat_name(arena, prefix, name));
  return path ? path : "";
}

/* The first table's lock makes exports into one folder take turns, as the tasks of srun must. */
static int open_draft(exporter *e, const char *path, draft **opened, amsa_error *error) {
  draft *next = *opened = &e->drafts[e->count++];
  next->path = path;
  if (amsa_same_file(path, e->result->file.path))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: the table would replace the result itself", path);
  return amsa_csv_open(&next->csv, path, e->count == 1, error);
}

static int export_table(exporter *e, const char *group, amsa_view *columns, int count,
                        const char *path, amsa_error *error) {
  if (count == 0 || columns->dataset.count == 0) return AMSA_OK;
  table t = {.group = group, .columns = columns, .count = count};
  t.point_axis = strcmp(group, "/history/") == 0 ? 1 : -1;
  draft *to = NULL;
  int code = open_draft(e, path, &to, error);
  if (!code) code = begin(e, &t, &to->csv, error);
  if (!code) code = put_rows(&t, &to->csv, error);
  if (!code) code = amsa_csv_check(&to->csv, e->remedy, error);
  for (int i = 0; i < count; i++) amsa_h5_dataset_close(&columns[i].dataset);
  amsa_arena_release(&t.arena);
  to->rows = t.rows;
  return code;
}

static int export_metrics(exporter *e, amsa_error *error) {
  amsa_summary summary;
  AMSA_TRY(amsa_summary_read(e->result, &summary, error));
  draft *to = NULL;
  AMSA_TRY(open_draft(e, path_of(e, "", "metrics"), &to, error));
  amsa_csv *csv = &to->csv;
  amsa_csv_text(csv, "trial");
  amsa_csv_text(csv, "status");
  amsa_csv_text(csv, "iteration");
  for (int i = 0; i < summary.metrics; i++) amsa_csv_text(csv, summary.name[i]);
  amsa_csv_end_row(csv);
  for (int64_t trial = 0; trial < e->result->header.trials; trial++) {
    amsa_csv_number(csv, (double)trial);
    amsa_csv_text(csv, amsa_status_name(summary.status[trial]));
    amsa_csv_number(csv, (double)summary.iteration[trial]);
    for (int i = 0; i < summary.metrics; i++) amsa_csv_number(csv, summary.metric[i][trial]);
    amsa_csv_end_row(csv);
  }
  to->rows = e->result->header.trials;
  return amsa_csv_check(csv, e->remedy, error);
}

static int export_solution(exporter *e, amsa_error *error) {
  amsa_view *views = NULL;
  int count = 0;
  AMSA_TRY(amsa_views_list(e->result, "/solution/", &views, &count, error));
  for (amsa_view *view = views; view < views + count; view++) {
    if (view->dataset.kind == H5T_STRING) continue; /* names of actions */
    bool taken = strcmp(view->name, "metrics") == 0 || strncmp(view->name, "history", 7) == 0;
    const char *path = path_of(e, taken ? "solution_" : "", view->name);
    AMSA_TRY(export_table(e, "/solution/", view, 1, path, error));
  }
  return AMSA_OK;
}

/* What is one number for a trial and a point shares one table; each array has its own. */
static int export_history(exporter *e, amsa_error *error) {
  amsa_view *views = NULL;
  int count = 0, numbers = 0;
  AMSA_TRY(amsa_views_list(e->result, "/history/", &views, &count, error));
  for (amsa_view *view = views; view < views + count; view++) {
    if (view->dataset.axes == 2) views[numbers++] = *view;
    if (view->dataset.axes > 2)
      AMSA_TRY(export_table(e, "/history/", view, 1, path_of(e, "history_", view->name), error));
  }
  return export_table(e, "/history/", views, numbers, path_of(e, "", "history"), error);
}

int amsa_export_csv(amsa_result *result, const char *directory, bool force,
                    void (*written)(const char *path, int64_t rows), amsa_error *error) {
  AMSA_TRY(amsa_result_verify(result, "/", error));
  AMSA_TRY(amsa_make_directory(directory, error));
  exporter e = {result, directory, force ? NULL : "choose another folder, or replace it by --force",
                AMSA_NEW(&result->arena, draft, result->count + 1), 0};
  AMSA_TRY(amsa_arena_check(&result->arena, error));
  int code = export_metrics(&e, error);
  if (!code) code = export_solution(&e, error);
  if (!code) code = export_history(&e, error);
  for (int i = e.count - 1; i >= 0; i--) code = amsa_csv_close(&e.drafts[i].csv, code, error);
  for (int i = 0; i < e.count && !code; i++) written(e.drafts[i].path, e.drafts[i].rows);
  return code;
}
