/* What the result file keeps of a run besides its trials' arrays: statuses, scores and history.
 * Everything here is local. */
#ifndef AMSA_RESULTS_RECORD_H
#define AMSA_RESULTS_RECORD_H

#include "solver/trial.h"

#include <amsa/amsa.h>

/* The bits of output.record. */
enum { AMSA_RECORD_THETA = 1, AMSA_RECORD_F = 2 };

/* One trial, on each rank of its communicator. It must not move in memory, and lives in the trial's
 * arena.
 */
typedef struct amsa_record {
  amsa_trial *trial;
  int64_t index;
  amsa_status status; /* the caller keeps these two current */
  amsa_score score;

  /* The history: a row for each point, with this rank's part of each column. The file has NaN at
   * the points from `points` on. Lowering `points` drops the last ones. */
  int64_t points;
  amsa_arrays columns; /* named as below /history; they show the live values */
  int64_t width;
  double *rows;
} amsa_record;

/* After amsa_trial_open. The columns are the metrics, samples, the steps, the trial's tracked
 * arrays, and what `keep` asks for. */
int amsa_record_open(amsa_record *record, amsa_trial *trial, int64_t index, int keep,
                     amsa_error *error);

/* Appends a point with the current values of the score and the trial. */
int amsa_record_add_point(amsa_record *record, amsa_error *error);
/* Drops points, or appends some that are all NaN. */
int amsa_record_set_points(amsa_record *record, int64_t points, amsa_error *error);

/* The points of the history, which all trials share. A zeroed one is empty. */
typedef struct amsa_timeline {
  int64_t points;
  int64_t *iteration;
  double *seconds;
  bool provisional; /* the last point is there only because the run stopped: a resume drops it */
  amsa_arena arena; /* the caller releases it */
} amsa_timeline;

int amsa_timeline_add(amsa_timeline *timeline, int64_t iteration, double seconds,
                      amsa_error *error);

#endif
