/* Refusing a run that would not fit into memory, before the kernel ends it. */
#ifndef AMSA_RUN_MEMORY_H
#define AMSA_RUN_MEMORY_H

#include "run/ensemble.h"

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

#endif
