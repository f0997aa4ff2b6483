/* A result as `show` and `export` see it: from the file alone, without its game. All is local, on a
 * result that was opened alone. */
#ifndef AMSA_RESULTS_VIEW_H
#define AMSA_RESULTS_VIEW_H

#include "results/result.h"

/* How each trial ended. */
typedef struct amsa_summary {
  amsa_status *status;
  int64_t *iteration, *metrics_iteration;
  int metrics;
  const char *name[AMSA_MAX_METRICS];
  double *metric[AMSA_MAX_METRICS];
} amsa_summary;

/* It lives in the result's arena. */
int amsa_summary_read(amsa_result *result, amsa_summary *summary, amsa_error *error);

/* A dataset with the names of its axes, each of which is a dataset in the same top group. */
typedef struct amsa_view {
  amsa_h5_dataset dataset;
  const char *name; /* below the top group */
  const char *axis[AMSA_H5_MAX_AXES];
} amsa_view;

/* The datasets of a top group such as "/solution/", without its scales. They are closed. */
int amsa_views_list(amsa_result *result, const char *group, amsa_view **views, int *count,
                    amsa_error *error);

/* Verifies the result, and writes its tables into `directory`, which it makes if needed. `written`
 * is told each table's path and rows. A file that a user wrote or edited is replaced only by
 * `force`; if one is in the way, no table is written. */
int amsa_export_csv(amsa_result *result, const char *directory, bool force,
                    void (*written)(const char *path, int64_t rows), amsa_error *error);

#endif
