/* The result file, which is also the checkpoint. docs/results.md describes it.
 *
 * Functions that take a communicator, or a result opened with one, are collective over it, and
 * their failures are agreed. */
#ifndef AMSA_RESULTS_RESULT_H
#define AMSA_RESULTS_RESULT_H

#include "results/record.h"
#include "storage/memory_file.h"
#include "storage/output.h"

#include <amsa/result.h>

enum { AMSA_FORMAT_VERSION = 2, AMSA_STATE_VERSION = 2 };

/* Whether the game's actions, for this player, are numbered within each state. If so, it writes
 * the action's name, which is empty if the state has fewer actions. */
typedef bool amsa_action_name(const amsa_game_instance *game, int player, int64_t state, int action,
                              char *text, size_t size);

/* A rank's part of a run. Rank 0 of the world holds at least one trial and leads its communicator;
 * other ranks may hold none. The header and the timeline count on rank 0 only. Consecutive trials
 * on one rank are saved fastest. */
typedef struct amsa_result_content {
  amsa_result_header header; /* the writer fills in `missing` and all after it */
  amsa_timeline *timeline;   /* NULL on all ranks for an evaluation: no history and no state */
  amsa_record *records;
  int64_t count;
  const char *earlier; /* on rank 0: a result whose user's additions are kept, or NULL */
  amsa_action_name *action_name;
  /* On all ranks or none. Rank 0's takes the place of a file, without the state. */
  amsa_memory_file *memory;
} amsa_result_content;

/* Writes each record's status, score and history, and its trial's solution and state. `output` is
 * rank 0's claim; `path` is NULL for the claimed file, or a snapshot's beside it. After a failure
 * the file is as it was. */
int amsa_result_write(const amsa_comm *world, const amsa_output *output, const char *path,
                      const amsa_result_content *content, amsa_error *error);

/* A root attribute: the text, or if that is NULL the number. A list of them ends with {0}. */
typedef struct amsa_attribute {
  const char *name, *text;
  double number;
} amsa_attribute;

/* Local, for output that is not a run's. Publishes each array as /NAME in the claimed file. They
 * are whole on this rank, and not in tiles. `game`, unless NULL, labels the axes that are its own.
 */
int amsa_array_file_write(const amsa_output *output, const amsa_attribute *attributes,
                          const amsa_arrays *arrays, const amsa_game_instance *game,
                          amsa_error *error);

/* A dataset that the result's digest covers. */
typedef struct amsa_stored {
  amsa_result_array array;
  amsa_h5_dataset dataset; /* open while the result is */
  const char *digest;
  bool verified;
} amsa_stored;

struct amsa_result {
  const amsa_comm *world;
  amsa_h5_file file;
  amsa_result_header header;
  bool resumable; /* it has /state */
  int count;
  amsa_stored *stored;
  amsa_arena arena;
};

/* Reads the header, and checks it and the datasets' shapes against the digest. It is quick, and
 * loads nothing that the settings name. amsa_result_close follows always. */
int amsa_result_open(amsa_result *result, const amsa_comm *world, const char *path,
                     amsa_error *error);
void amsa_result_close(amsa_result *result);

/* Checks the values of every dataset whose path begins with `prefix` ("/" for all). */
int amsa_result_verify(const amsa_result *result, const char *prefix, amsa_error *error);

/* Local. Whether there is a dataset at `path`; or below it, if that ends with a slash. */
bool amsa_result_has(const amsa_result *result, const char *path);

/* Verifies the file; then fills the empty timeline on every rank, and each open record's status,
 * metrics, history and trial state, without a provisional point. amsa_trial_restore is next. A
 * column of output.record that the file lacks is NaN so far. content->header is not used. */
int amsa_result_restore(amsa_result *result, const amsa_result_content *content, amsa_error *error);

#endif
