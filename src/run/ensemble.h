/* The ranks' shares of a run. There are min(trials, ranks) communicators of consecutive ranks, each
 * with consecutive trials and one model for them all. A rank that its communicator could not keep
 * busy idles. */
#ifndef AMSA_RUN_ENSEMBLE_H
#define AMSA_RUN_ENSEMBLE_H

#include "results/record.h"
#include "run/settings.h"

#include <string.h>

typedef struct amsa_share {
  int groups, group;    /* `group` is `groups` on an idle rank */
  int ranks;            /* of this communicator */
  int64_t first, count; /* its trials */
} amsa_share;

/* Local. */
amsa_share amsa_share_of(const amsa_settings *settings, int ranks, int rank);

/* A zeroed one holds nothing. It must not move in memory. */
typedef struct amsa_ensemble {
  amsa_share share;
  amsa_comm comm;
  amsa_model model;
  int64_t opened; /* share.count, unless opening failed */
  amsa_trial *trials;
  amsa_record *records;
  int64_t *scored; /* for each trial, the iteration that its score and solution are of, or -1 */
  amsa_arena arena;
} amsa_ensemble;

/* Collective over the world. Refuses a run that would not fit into memory, loads the model and
 * allocates the trials. amsa_ensemble_close follows always. */
int amsa_ensemble_open(amsa_ensemble *ensemble, const amsa_settings *settings,
                       const amsa_comm *world, amsa_error *error);
void amsa_ensemble_close(amsa_ensemble *ensemble);

/* Collective over the model's communicator, and its failure is agreed. Refuses a user's game that
 * reads what it did not declare. amsa's own games are left to its tests. */
int amsa_vet_game(amsa_model *model, const amsa_settings *settings, amsa_error *error);

/* ---- Memory ---- */

/* Local. About what a rank needs for its model and its trials. */
double amsa_memory_for_trials(const amsa_settings *settings, const amsa_share *share);

/* Collective. Fails with the estimate if a rank's `bytes` exceed its resource limits, or those of a
 * node's ranks exceed the node's available memory or their control group's. */
int amsa_memory_require(const amsa_comm *world, double bytes, const char *what, const char *remedy,
                        amsa_error *error);

/* Collective. The same for a run, with the remedy that suits its settings. */
int amsa_memory_check(const amsa_comm *world, double bytes, const amsa_settings *settings,
                      amsa_error *error);

/* Collective. The same for the history that is still to come after `iteration`. Where the run may
 * well end before the memory does, it leaves a note instead. */
int amsa_memory_check_history(const amsa_comm *world, const amsa_ensemble *ensemble,
                              const amsa_settings *settings, int64_t iteration, amsa_error *error);

/* ---- Collective over the communicator; the caller agrees on failure over the world ---- */

/* Begins every trial afresh, from start.policy or start.file if there is one. */
int amsa_ensemble_start(amsa_ensemble *ensemble, const amsa_settings *settings, amsa_error *error);

/* Scores this communicator's trial `i` within the budget, unless that iterate has its score. If the
 * budget is NULL, or the scoring is interrupted, it fills the solution and leaves the trial
 * unscored. */
int amsa_ensemble_score(amsa_ensemble *ensemble, int64_t i, amsa_budget *budget, amsa_error *error);

static inline bool amsa_is_policy(const amsa_array *array) {
  return strncmp(array->name, "policy", strlen("policy")) == 0 || !strcmp(array->name, "choice");
}

#endif
