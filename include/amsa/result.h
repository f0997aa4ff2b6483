/* Reading a result file, as `amsa show` and `amsa export` do. docs/results.md describes the file.
 *
 * Nothing here is collective, needs MPI_Init, or loads the game or a plugin. What a call hands out
 * lasts until amsa_result_free. Values are checked against their digests before they are given. */
#ifndef AMSA_RESULT_H
#define AMSA_RESULT_H

#include "amsa.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct amsa_result amsa_result;

/* After a failure *result is NULL, which may be freed too. */
AMSA_API int amsa_result_load(amsa_result **result, const char *path, amsa_error *error);
AMSA_API void amsa_result_free(amsa_result *result);

/* The root attributes. A text that the file lacks is NULL. Later versions add fields at the end. */
typedef struct amsa_result_header {
  amsa_status status;
  const char *reason;
  int64_t iteration, trials;
  double seconds;     /* over all launches */
  const char *config; /* the settings as YAML, with paths relative to the result's folder */
  const char *method; /* what ran */
  const char *game_fingerprint, *system_fingerprint; /* a line KEY=DIGEST for each file */
  const char *missing;                               /* why a metric is NaN */
  int estimated;       /* the solution holds the learner's estimates */
  const char *version; /* of the amsa that wrote it */
  int format;
} amsa_result_header;

AMSA_API const amsa_result_header *amsa_result_attributes(const amsa_result *result);

/* ---- How the trials ended ---- */

typedef struct amsa_result_metric {
  const char *name;
  const double *values; /* by trial; NaN where it was not computed */
  /* Over the `count` trials that have a value. `margin` is half the width of the mean's 95%
   * confidence interval, and NaN with fewer than two. */
  int64_t count;
  double mean, margin, least, most;
} amsa_result_metric;

typedef struct amsa_summary {
  const amsa_status *status;                    /* by trial */
  const int64_t *iteration, *metrics_iteration; /* by trial: its last, and the last one scored */
  int metrics;
  const amsa_result_metric *metric;
} amsa_summary;

AMSA_API int amsa_summary_read(amsa_result *result, amsa_summary *summary, amsa_error *error);

/* ---- Arrays ---- */

/* The labels of an axis are the array of its name in the same top group, such as /solution/state.
 * Later versions add fields at the end. */
typedef struct amsa_result_array {
  const char *path; /* such as "/solution/policy" or "/history/step/policy" */
  int is_text, is_labels;
  int axes;
  const char *axis[8]; /* "trial", "state", "action", ... */
  int64_t shape[8];
  int64_t count;
} amsa_result_array;

/* NULL past the last array, or if there is none at that path. */
AMSA_API const amsa_result_array *amsa_result_array_at(const amsa_result *result, int index);
AMSA_API const amsa_result_array *amsa_result_find(const amsa_result *result, const char *path);

/* The elements [first, first + count) of an array of numbers, in row-major order. */
AMSA_API int amsa_result_numbers(amsa_result *result, const char *path, int64_t first,
                                 int64_t count, double *values, amsa_error *error);
/* All of an array of text. */
AMSA_API int amsa_result_texts(amsa_result *result, const char *path, const char ***texts,
                               amsa_error *error);

/* ---- A run's result without a file. Unlike the rest, this is collective. ---- */

/* A dataset or an attribute. */
typedef struct amsa_result_entry {
  const char *path;      /* of the dataset, or "/" */
  const char *attribute; /* NULL for the dataset's own values */
  char type[16];         /* as NumPy names it: "f8", "i8", or "S12" for UTF-8 padded with zeros */
  int64_t axes, shape[8];
  const void *values;
} amsa_result_entry;

/* Gives rank 0 what the file of the last solve would hold, but for /state and the digests, and the
 * other ranks nothing. It lasts as an amsa_solution does, and ends the last of those. */
AMSA_API int amsa_run_entries(amsa_run *run, const amsa_result_entry **entries, int64_t *count,
                              amsa_error *error);

/* ---- Tables ---- */

/* Writes the solution, the metrics and the history as CSV into `directory`, which it makes if
 * needed. A file that a user wrote or edited is replaced only by `force`, and the result or its
 * inputs never; if one is in the way, no table is written. `written`, unless NULL, is told each
 * table's path and rows. */
AMSA_API int amsa_result_export(amsa_result *result, const char *directory, int force,
                                void (*written)(void *context, const char *path, int64_t rows),
                                void *context, amsa_error *error);

#ifdef __cplusplus
}
#endif
#endif
