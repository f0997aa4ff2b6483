/* The result file, which is also the checkpoint. docs/results.md describes it.
 *
 * Functions that take a communicator, or a result opened with one, are collective over it, and
 * their failures are agreed. */
#ifndef AMSA_RESULTS_RESULT_H
#define AMSA_RESULTS_RESULT_H

#include "results/record.h"
#include "storage/hdf5.h"
#include "storage/output.h"

enum { AMSA_FORMAT_VERSION = 2, AMSA_STATE_VERSION = 2 };

/* The root attributes. A text that is NULL is left out of the file. */
typedef struct amsa_result_header {
  amsa_status status;
  const char *reason;
  int64_t iteration, trials;
  double seconds; /* spent so far, over all launches */
  const char *config;
  const char *method;                                /* what ran */
  const char *game_fingerprint, *system_fingerprint; /* of game.file or a plugin */
  /* The writer takes these from the records, and its own version. */
  const char *missing; /* why a metric is NaN */
  bool estimated;
  const char *version;
  int format;
} amsa_result_header;

/* A rank's part of a run. Rank 0 of the world holds at least one trial and leads its communicator;
 * other ranks may hold none. The header and the timeline count on rank 0 only. Consecutive trials
 * on one rank are saved fastest. */
typedef struct amsa_result_content {
  amsa_result_header header;
  amsa_timeline *timeline; /* NULL on all ranks for an evaluation: no history and no state */
  amsa_record *records;
  int64_t count;
  const char *earlier; /* on rank 0: a result whose user's additions are kept, or NULL */
} amsa_result_content;

/* Writes each record's status, score and history, and its trial's solution and state. `output` is
 * rank 0's claim; `path` is NULL for the claimed file, or a snapshot's beside it. After a failure
 * the file is as it was. */
int amsa_result_write(const amsa_comm *world, const amsa_output *output, const char *path,
                      const amsa_result_content *content, amsa_error *error);

typedef struct amsa_result {
  const amsa_comm *world;
  amsa_h5_file file;
  amsa_result_header header;
  bool resumable; /* it has /state */
  uint64_t digest;
  int count;
  const char **datasets; /* the paths of those that the digest covers */
  amsa_arena arena;      /* holds the header's texts */
} amsa_result;

/* Reads the header, and checks it and the datasets' shapes against the digest. It is quick, and
 * loads nothing that the settings name. amsa_result_close follows always. */
int amsa_result_open(amsa_result *result, const amsa_comm *world, const char *path,
                     amsa_error *error);
void amsa_result_close(amsa_result *result);

/* Checks the values of every dataset whose path begins with `prefix` ("/" for all). */
int amsa_result_verify(const amsa_result *result, const char *prefix, amsa_error *error);

/* Local, and without verifying: whether a dataset is there, a run of its elements, and the status
 * of each trial. */
bool amsa_result_has(const amsa_result *result, const char *path);
int amsa_result_read(const amsa_result *result, const char *path, hid_t type, int64_t first,
                     int64_t count, void *to, amsa_error *error);
int amsa_result_statuses(const amsa_result *result, amsa_arena *arena, amsa_status **statuses,
                         amsa_error *error);

/* Local. The dataset that holds what `path` means today, or NULL. They differ in older formats. */
const char *amsa_result_source(const amsa_result *result, const char *path);

/* Verifies the file; then fills the empty timeline on every rank, and each open record's status,
 * metrics, history and trial state, without a provisional point. amsa_trial_restore is next. A
 * column of output.record that the file lacks is NaN so far. content->header is not used. */
int amsa_result_restore(const amsa_result *result, const amsa_result_content *content,
                        amsa_error *error);

#endif
