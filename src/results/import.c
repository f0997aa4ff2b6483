#include "results/import.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NAME_SIZE = 256, SLAB = 1 << 18 };

static bool ends_with_shape(const amsa_h5_dataset *dataset, const amsa_array *array,
                            bool reversed) {
  int extra = dataset->axes - array->axes;
  if (extra != 0 && extra != 1) return false;
  for (int i = 0; i < array->axes; i++)
    if (dataset->shape[reversed ? array->axes - 1 - i : extra + i] != array->shape[i]) return false;
  return true;
}

static int wrong_shape(const amsa_h5_dataset *dataset, const amsa_array *array, amsa_error *error) {
  char found[AMSA_H5_SHAPE_SIZE], needed[AMSA_H5_SHAPE_SIZE], axes[NAME_SIZE] = "";
  for (int i = 0; i < array->axes; i++)
    snprintf(axes + strlen(axes), sizeof axes - strlen(axes), "%s%s", i ? ", " : "",
             array->axis[i]);
  return amsa_fail(error, AMSA_BAD_INPUT, "%s has the shape %s, but %s needs [%s] = %s%s",
                   dataset->place, amsa_h5_shape_text(dataset->axes, dataset->shape, found),
                   array->name, axes, amsa_h5_shape_text(array->axes, array->shape, needed),
                   ends_with_shape(dataset, array, true)
                       ? "; R, Julia and MATLAB reverse the axes, so transpose it before writing"
                       : "");
}

static int check_finite(const amsa_h5_dataset *dataset, const double *values, int64_t first,
                        int64_t count, amsa_error *error) {
  for (int64_t i = 0; i < count; i++) {
    if (isfinite(values[i])) continue;
    int64_t index[AMSA_H5_MAX_AXES], rest = first + i;
    for (int axis = dataset->axes - 1; axis >= 0; rest /= dataset->shape[axis--])
      index[axis] = rest % dataset->shape[axis];
    char text[AMSA_H5_SHAPE_SIZE];
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: the entry %s is %s", dataset->place,
                     amsa_h5_shape_text(dataset->axes, index, text),
                     isnan(values[i]) ? "NaN" : "infinite");
  }
  return AMSA_OK;
}

static int copy(const amsa_h5_dataset *dataset, int64_t trial, const amsa_array *array,
                amsa_error *error) {
  amsa_arena arena = {0};
  int64_t most = SLAB / (array->inner + 1) + 1, end = array->first + array->count;
  if (most > array->count) most = array->count;
  double *values = AMSA_NEW(&arena, double, most * array->inner);
  int code = amsa_arena_check(&arena, error);
  for (int64_t outer = 0; outer < array->outer; outer++)
    for (int64_t row = array->first; !code && row < end; row += most) {
      int64_t rows = end - row < most ? end - row : most, count = rows * array->inner;
      int64_t first = ((trial * array->outer + outer) * array->length + row) * array->inner;
      code = amsa_h5_read(dataset, H5T_NATIVE_DOUBLE, first, count, values, error);
      if (!code) code = check_finite(dataset, values, first, count, error);
      if (!code) amsa_array_put(array, outer, row, rows, values);
    }
  amsa_arena_release(&arena);
  return code;
}

/* A result names its axes, so three trials need not pass for three times. */
static bool starts_with_trials(const amsa_h5_file *file, const char *name) {
  amsa_arena arena = {0};
  const char *axes = "";
  amsa_h5_text(file, name, "axes", &arena, &axes, &(amsa_error){0});
  bool named = strncmp(axes, "trial,", 6) == 0;
  amsa_arena_release(&arena);
  return named;
}

static int import(const amsa_h5_file *file, const char *name, int64_t trial,
                  const amsa_array *array, int64_t *trials, amsa_error *error) {
  amsa_h5_dataset dataset;
  AMSA_TRY(amsa_h5_dataset_open(&dataset, file, name, error));
  int64_t offered = dataset.axes > array->axes ? dataset.shape[0] : 1;
  int code =
      ends_with_shape(&dataset, array, false) ? AMSA_OK : wrong_shape(&dataset, array, error);
  if (!code && dataset.axes == array->axes && starts_with_trials(file, name))
    code = amsa_fail(error, AMSA_BAD_INPUT, "%s has no axis %s, which %s needs: its first is trial",
                     dataset.place, array->axis[0], array->name);
  if (!code && offered != 1 && trial >= offered)
    code = amsa_fail(error, AMSA_BAD_INPUT,
                     "%s holds %lld trials, fewer than the run: it needs one, or one for each",
                     dataset.place, (long long)offered);
  if (!code) code = copy(&dataset, offered == 1 ? 0 : trial, array, error);
  if (trials) *trials = offered;
  amsa_h5_dataset_close(&dataset);
  return code;
}

/* A file's own name may have colons too. */
const char *amsa_import_path(const char *source, char *path, size_t size) {
  snprintf(path, size, "%s", source);
  while (access(path, F_OK) != 0 && strchr(path, ':')) *strrchr(path, ':') = 0;
  return path;
}

int amsa_import_array(const char *source, int64_t trial, const amsa_array *array, int64_t *trials,
                      amsa_error *error) {
  char path[PATH_MAX], usual[NAME_SIZE];
  const char *colon = source + strlen(amsa_import_path(source, path, sizeof path));
  amsa_h5_file file;
  AMSA_TRY(amsa_h5_open(&file, path, error));
  snprintf(usual, sizeof usual, "/solution/%s", array->name);
  const char *name = amsa_h5_kind(&file, usual) != H5I_BADID ? usual : array->name;
  int code = AMSA_OK;
  if (!*colon && amsa_h5_kind(&file, name) == H5I_BADID)
    code = amsa_fail(error, AMSA_BAD_INPUT,
                     "%s has neither %s nor /%s; name the dataset, as in %s:/DATASET", path, usual,
                     array->name, path);
  if (!code) code = import(&file, *colon ? colon + 1 : name, trial, array, trials, error);
  amsa_h5_close(&file);
  return code;
}

static int unknown_level(const amsa_h5_file *file, const char *path, const amsa_arrays *state,
                         amsa_error *error) {
  char known[NAME_SIZE] = "";
  for (int i = 0; i < state->count; i++)
    if (strncmp(state->item[i].name, "theta/", 6) == 0)
      snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", known[0] ? ", " : "",
               state->item[i].name + 6);
  return amsa_fail(error, AMSA_BAD_INPUT, "%s:%s has no place in this run, whose theta is: %s",
                   file->path, path, known);
}

/* `top` is "/" or a result's "/state/"; `found` counts the datasets that were read. */
static int import_group(const amsa_h5_file *file, const char *top, const char *group, int64_t trial,
                        const amsa_arrays *state, int *found, amsa_error *error) {
  char path[NAME_SIZE];
  snprintf(path, sizeof path, "%s%s", top, group);
  if (amsa_h5_kind(file, path) != H5I_GROUP) return AMSA_OK;
  amsa_arena arena = {0};
  const char **names = NULL;
  int code = amsa_h5_list(file, path, false, &arena, &names, error);
  for (; !code && *names; names++, ++*found) {
    snprintf(path, sizeof path, "%s%s/%s", top, group, *names);
    const amsa_array *array = amsa_arrays_find(state, path + strlen(top));
    code = array ? import(file, path, trial, array, NULL, error)
                 : unknown_level(file, path, state, error);
  }
  amsa_arena_release(&arena);
  return code;
}

int amsa_import_levels(const char *path, int64_t trial, const amsa_arrays *state,
                       amsa_error *error) {
  amsa_h5_file file;
  AMSA_TRY(amsa_h5_open(&file, path, error));
  const char *top = amsa_h5_kind(&file, "/state/theta") == H5I_GROUP ? "/state/" : "/";
  int found = 0, code = import_group(&file, top, "theta", trial, state, &found, error);
  if (!code && !found)
    code = amsa_fail(error, AMSA_BAD_INPUT, "%s has no dataset /theta/LEVEL", path);
  if (!code) code = import_group(&file, top, "f", trial, state, &found, error);
  amsa_h5_close(&file);
  return code;
}

int amsa_import_census(const amsa_h5_dataset *agents, int64_t trial, const amsa_array *census,
                       amsa_error *error) {
  const amsa_space *space = census->space;
  int64_t all = agents->shape[agents->axes - 1];
  double *counts = memset(census->data, 0, (size_t)space->nodes * sizeof(double));
  amsa_arena arena = {0};
  int64_t *node = AMSA_NEW(&arena, int64_t, all < SLAB ? all : SLAB);
  int code = amsa_arena_check(&arena, error);
  for (int64_t first = 0; !code && first < all; first += SLAB) {
    int64_t count = all - first < SLAB ? all - first : SLAB;
    code = amsa_h5_read(agents, H5T_NATIVE_INT64, trial * all + first, count, node, error);
    for (int64_t i = 0; !code && i < count; i++) {
      int64_t local = node[i] - space->first_tile * AMSA_LANES;
      if (local >= 0 && local < space->nodes) counts[local]++;
    }
  }
  amsa_arena_release(&arena);
  return code;
}
