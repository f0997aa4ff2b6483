/* Tidy tables: a column for each axis and for each quantity, and a row for each entry. */
#include "base/floats.h"
#include "config/config.h"
#include "results/import.h"
#include "results/result.h"
#include "storage/csv.h"
#include "storage/digest.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

enum { BATCH = 1 << 14 };

typedef struct {
  const char **texts;
  double *numbers;
  int64_t per_state; /* how many each state has, if they are its own; else 0 */
} labels;

/* Arrays of one group and one shape, side by side. It waits in its temporary file until all tables
 * are written. */
typedef struct {
  const char *group, *path;
  const amsa_result_array *columns;
  int count;
  labels axis[AMSA_H5_MAX_AXES], seconds; /* the seconds stand beside the axis `point` */
  int point_axis;
  struct {
    labels values;
    int64_t length;
  } grid[4]; /* the named axes, which stand beside the axis `state` */
  int grid_axes, state_axis;
  amsa_csv csv;
  int64_t rows;
} table;

typedef struct {
  amsa_result *result;
  amsa_config *settings; /* the result's */
  const char *directory;
  const char *remedy; /* for a user's file in the way; NULL to replace it */
  table *tables;      /* with room for one more than the result has datasets */
  int count;
  amsa_arena arena;
} exporter;

/* "step/policy" becomes step_policy, which is also safe as a file's name. */
static const char *flat_name(amsa_arena *arena, const char *prefix, const char *name) {
  char *text = amsa_arena_print(arena, "%s%s", prefix, name);
  for (char *c = text; c && *c; c++)
    if (*c == '/') *c = '_';
  return text ? text : "";
}

/* Whether the run read this file. If the result has moved away from it, its digest still tells. */
static bool is_input(const exporter *e, const char *path) {
  char file[PATH_MAX], digest[AMSA_DIGEST_SIZE];
  for (int i = 0; i < amsa_config_count(e->settings); i++) {
    const char *key = amsa_config_key(e->settings, i), *named = amsa_config_path(e->settings, key);
    if (named && !amsa_key_is_within(key, "output") &&
        amsa_same_file(amsa_import_path(named, file, sizeof file), path))
      return true;
  }
  const char *game = e->result->header.game_fingerprint;
  const char *system = e->result->header.system_fingerprint;
  struct stat status;
  if ((!game && !system) || stat(path, &status) || !S_ISREG(status.st_mode) ||
      amsa_fingerprint(path, digest, &(amsa_error){0}))
    return false;
  return (game && strstr(game, digest)) || (system && strstr(system, digest));
}

/* The first table's lock makes exports into one folder take turns, as the tasks of srun must. */
static int open_table(exporter *e, const char *prefix, const char *name, amsa_error *error) {
  table *t = &e->tables[e->count++];
  t->path =
      amsa_arena_print(&e->arena, "%s/%s.csv", e->directory, flat_name(&e->arena, prefix, name));
  AMSA_TRY(amsa_arena_check(&e->arena, error));
  if (amsa_same_file(t->path, e->result->file.path))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: the table would replace the result itself",
                     t->path);
  if (is_input(e, t->path))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: the table would replace an input of the run; choose another folder",
                     t->path);
  return amsa_csv_open(&t->csv, t->path, e->count == 1, error);
}

static int read_labels(exporter *e, const char *path, int64_t length, labels *to,
                       amsa_error *error) {
  const amsa_result_array *array = amsa_result_find(e->result, path);
  if (!array || array->count != length)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s:%s does not fit its axis", e->result->file.path,
                     path);
  if (array->is_text) return amsa_result_texts(e->result, path, &to->texts, error);
  to->numbers = AMSA_NEW(&e->arena, double, length);
  AMSA_TRY(amsa_arena_check(&e->arena, error));
  return amsa_result_numbers(e->result, path, 0, length, to->numbers, error);
}

static int put_grid_heading(exporter *e, table *t, const char *scale, amsa_error *error) {
  const char *list = "", *names[4];
  AMSA_TRY(amsa_h5_text(&e->result->file, scale, "state_axes", &e->arena, &list, error));
  char *copy = amsa_arena_print(&e->arena, "%s", list);
  t->grid_axes = copy ? amsa_split_names(copy, names, 4) : 0;
  for (int i = 0; i < t->grid_axes; i++) {
    char path[2 * AMSA_H5_NAME_SIZE];
    snprintf(path, sizeof path, "%sgrid/%s", t->group, names[i]);
    const amsa_result_array *array = amsa_result_find(e->result, path);
    t->grid[i].length = array && array->count ? array->count : 1;
    AMSA_TRY(read_labels(e, path, t->grid[i].length, &t->grid[i].values, error));
    amsa_csv_text(&t->csv, names[i]);
  }
  return AMSA_OK;
}

static int put_heading(exporter *e, table *t, amsa_error *error) {
  const int64_t *shape = t->columns->shape;
  for (int i = 0; i < t->columns->axes; i++) {
    const char *name = i == t->point_axis ? "iteration" : t->columns->axis[i];
    /* Actions that are numbered within each state go by their names. */
    char path[2 * AMSA_H5_NAME_SIZE];
    snprintf(path, sizeof path, "%s%s_name", t->group, name);
    bool own = i && amsa_result_has(e->result, path);
    if (!own) snprintf(path, sizeof path, "%s%s", t->group, name);
    t->axis[i].per_state = own ? shape[i] : 0;
    AMSA_TRY(read_labels(e, path, own ? shape[i - 1] * shape[i] : shape[i], &t->axis[i], error));
    amsa_csv_text(&t->csv, name);
    if (strcmp(path, "/solution/state") == 0) {
      t->state_axis = i;
      AMSA_TRY(put_grid_heading(e, t, path, error));
    }
    if (i != t->point_axis) continue;
    AMSA_TRY(read_labels(e, "/history/seconds", shape[i], &t->seconds, error));
    amsa_csv_text(&t->csv, "seconds");
  }
  for (int i = 0; i < t->count; i++)
    amsa_csv_text(&t->csv, flat_name(&e->arena, "", t->columns[i].path + strlen(t->group)));
  amsa_csv_end_row(&t->csv);
  return amsa_arena_check(&e->arena, error);
}

static void put_label(amsa_csv *csv, const labels *from, int64_t index) {
  if (from->texts) amsa_csv_text(csv, from->texts[index]);
  if (from->numbers) amsa_csv_number(csv, from->numbers[index]);
}

static void put_cell(const table *t, amsa_csv *csv, int64_t state) {
  int64_t at[4] = {0};
  for (int i = t->grid_axes - 1; i >= 0; state /= t->grid[i--].length)
    at[i] = state % t->grid[i].length;
  for (int i = 0; i < t->grid_axes; i++) put_label(csv, &t->grid[i].values, at[i]);
}

/* A trial has no rows in the history after it froze, nor a state for actions that it lacks. */
static void put_row(table *t, amsa_csv *csv, const int64_t *index, const double *values) {
  bool empty = t->point_axis >= 0;
  for (int i = 0; i < t->count; i++) empty = empty && isnan(values[i * BATCH]);
  int64_t at[AMSA_H5_MAX_AXES] = {index[0]};
  for (int i = 1; i < t->columns->axes; i++) {
    const labels *axis = &t->axis[i];
    at[i] = index[i - 1] * axis->per_state + index[i];
    empty |= axis->per_state && axis->texts && !*axis->texts[at[i]];
  }
  if (empty) return;
  for (int i = 0; i < t->columns->axes; i++) {
    put_label(csv, &t->axis[i], at[i]);
    if (i == t->state_axis) put_cell(t, csv, index[i]);
    if (i == t->point_axis) put_label(csv, &t->seconds, index[i]);
  }
  for (int i = 0; i < t->count; i++) amsa_csv_number(csv, values[i * BATCH]);
  amsa_csv_end_row(csv);
  t->rows++;
}

static int export_table(exporter *e, const char *group, const amsa_result_array *columns, int count,
                        const char *prefix, const char *name, amsa_error *error) {
  if (count == 0 || columns->count == 0) return AMSA_OK;
  table *t = &e->tables[e->count];
  *t = (table){.group = group, .columns = columns, .count = count};
  t->point_axis = strcmp(group, "/history/") == 0 ? 1 : -1;
  double *values = AMSA_NEW(&e->arena, double, (int64_t)BATCH *count); /* [column][BATCH] */
  AMSA_TRY(open_table(e, prefix, name, error));
  AMSA_TRY(put_heading(e, t, error));
  int64_t index[AMSA_H5_MAX_AXES] = {0};
  for (int64_t first = 0; first < columns->count && !ferror(t->csv.stream); first += BATCH) {
    int64_t rows = columns->count - first < BATCH ? columns->count - first : BATCH;
    for (int i = 0; i < count; i++)
      AMSA_TRY(
          amsa_result_numbers(e->result, columns[i].path, first, rows, values + i * BATCH, error));
    for (int64_t row = 0; row < rows; row++) {
      put_row(t, &t->csv, index, values + row);
      for (int i = columns->axes - 1; i >= 0 && ++index[i] == columns->shape[i]; i--) index[i] = 0;
    }
  }
  return amsa_csv_check(&t->csv, e->remedy, error);
}

static int export_metrics(exporter *e, amsa_error *error) {
  amsa_summary summary;
  AMSA_TRY(amsa_summary_read(e->result, &summary, error));
  AMSA_TRY(open_table(e, "", "metrics", error));
  amsa_csv *csv = &e->tables->csv;
  amsa_csv_text(csv, "trial");
  amsa_csv_text(csv, "status");
  amsa_csv_text(csv, "iteration");
  for (int i = 0; i < summary.metrics; i++) amsa_csv_text(csv, summary.metric[i].name);
  amsa_csv_end_row(csv);
  for (int64_t trial = 0; trial < e->result->header.trials; trial++) {
    amsa_csv_number(csv, (double)trial);
    amsa_csv_text(csv, amsa_status_name(summary.status[trial]));
    amsa_csv_number(csv, (double)summary.iteration[trial]);
    for (int i = 0; i < summary.metrics; i++) amsa_csv_number(csv, summary.metric[i].values[trial]);
    amsa_csv_end_row(csv);
  }
  e->tables->rows = e->result->header.trials;
  return amsa_csv_check(csv, e->remedy, error);
}

/* The name of an array of numbers in `group`; else NULL. */
static const char *name_in(const char *group, const amsa_result_array *array) {
  bool within = strncmp(array->path, group, strlen(group)) == 0;
  return within && !array->is_labels && !array->is_text ? array->path + strlen(group) : NULL;
}

/* What is one number for a trial and a point shares one table; each other array has its own. */
static int export_arrays(exporter *e, amsa_result_array *numbers, amsa_error *error) {
  const amsa_result_array *array = NULL;
  int count = 0;
  for (int i = 0; (array = amsa_result_array_at(e->result, i)); i++) {
    const char *name = name_in("/solution/", array);
    bool taken = name && (strcmp(name, "metrics") == 0 || strncmp(name, "history", 7) == 0);
    if (name)
      AMSA_TRY(export_table(e, "/solution/", array, 1, taken ? "solution_" : "", name, error));
    name = name_in("/history/", array);
    if (name && array->axes == 2) numbers[count++] = *array;
    if (name && array->axes > 2)
      AMSA_TRY(export_table(e, "/history/", array, 1, "history_", name, error));
  }
  return export_table(e, "/history/", numbers, count, "", "history", error);
}

int amsa_result_export(amsa_result *result, const char *directory, int force,
                       void (*written)(void *context, const char *path, int64_t rows),
                       void *context, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  AMSA_TRY(amsa_result_verify(result, "/", error));
  AMSA_TRY(amsa_make_directory(directory, error));
  exporter e = {.result = result, .settings = amsa_config_create(), .directory = directory};
  if (!force) e.remedy = "choose another folder, or replace it by --force";
  e.tables = AMSA_NEW(&e.arena, table, result->count + 1);
  amsa_result_array *numbers = AMSA_NEW(&e.arena, amsa_result_array, result->count);
  int code = amsa_arena_check(&e.arena, error);
  if (!code && !e.settings) code = amsa_fail(error, AMSA_FAILED, "out of memory");
  if (!code)
    code = amsa_config_read_saved(e.settings, result->header.config, result->file.path, error);
  if (!code) code = export_metrics(&e, error);
  if (!code) code = export_arrays(&e, numbers, error);
  for (int i = e.count - 1; i >= 0; i--) code = amsa_csv_close(&e.tables[i].csv, code, error);
  for (int i = 0; written && !code && i < e.count; i++)
    written(context, e.tables[i].path, e.tables[i].rows);
  amsa_config_destroy(e.settings);
  amsa_arena_release(&e.arena);
  return code;
}
