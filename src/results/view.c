#include "results/view.h"

#include <string.h>

/* Splits the attribute `axes`, which a scale lacks. `named` says whether it fits the dataset. */
static int open_view(amsa_result *result, const char *path, amsa_view *view, bool *named,
                     amsa_error *error) {
  const char *axes = "";
  AMSA_TRY(amsa_h5_text(&result->file, path, "axes", &result->arena, &axes, error));
  AMSA_TRY(amsa_h5_dataset_open(&view->dataset, &result->file, path, error));
  amsa_h5_dataset_close(&view->dataset);
  int count = 0;
  while (*axes && count < AMSA_H5_MAX_AXES) {
    int length = (int)strcspn(axes, ",");
    view->axis[count++] = amsa_arena_print(&result->arena, "%.*s", length, axes);
    axes += length + (axes[length] == ',');
  }
  *named = count && count == view->dataset.axes;
  return amsa_arena_check(&result->arena, error);
}

int amsa_views_list(amsa_result *result, const char *group, amsa_view **views, int *count,
                    amsa_error *error) {
  *count = 0;
  *views = AMSA_NEW(&result->arena, amsa_view, result->count);
  AMSA_TRY(amsa_arena_check(&result->arena, error));
  for (int i = 0; i < result->count; i++) {
    if (strncmp(result->datasets[i], group, strlen(group)) != 0) continue;
    amsa_view *view = *views + *count;
    bool named = false;
    view->name = result->datasets[i] + strlen(group);
    AMSA_TRY(open_view(result, result->datasets[i], view, &named, error));
    *count += named;
  }
  return AMSA_OK;
}

static int read_by_trial(amsa_result *result, const char *group, const char *name, hid_t type,
                         void **values, amsa_error *error) {
  const char *path = amsa_arena_print(&result->arena, "%s%s", group, name);
  *values = amsa_arena_take(&result->arena, result->header.trials, H5Tget_size(type));
  AMSA_TRY(amsa_arena_check(&result->arena, error));
  if (amsa_result_source(result, path)) path = amsa_result_source(result, path);
  return amsa_result_read(result, path, type, 0, result->header.trials, *values, error);
}

int amsa_summary_read(amsa_result *result, amsa_summary *summary, amsa_error *error) {
  *summary = (amsa_summary){0};
  void *values = NULL;
  AMSA_TRY(amsa_result_statuses(result, &result->arena, &summary->status, error));
  AMSA_TRY(read_by_trial(result, "/trials/", "iteration", H5T_NATIVE_INT64, &values, error));
  summary->iteration = values;
  AMSA_TRY(
      read_by_trial(result, "/trials/", "metrics_iteration", H5T_NATIVE_INT64, &values, error));
  summary->metrics_iteration = values;
  amsa_view *views = NULL;
  int count = 0;
  AMSA_TRY(amsa_views_list(result, "/metrics/", &views, &count, error));
  /* An older format also shows its gap under the name that this has today. */
  if (!amsa_result_has(result, "/metrics/settled_gap") &&
      amsa_result_source(result, "/metrics/settled_gap"))
    views[count++].name = "settled_gap";
  for (int i = 0; i < count && i < AMSA_MAX_METRICS; i++, summary->metrics++) {
    AMSA_TRY(read_by_trial(result, "/metrics/", views[i].name, H5T_NATIVE_DOUBLE, &values, error));
    summary->name[i] = views[i].name;
    summary->metric[i] = values;
  }
  return AMSA_OK;
}
