/* When a trial stops, what its answer is worth, and why (docs/verdict.md). Every status that a user
 * sees is decided here. All is local, and depends on the settings and the history alone. */
#ifndef AMSA_RUN_VERDICT_H
#define AMSA_RUN_VERDICT_H

#include "io/record.h"
#include "run/settings.h"

enum { AMSA_REASON_SIZE = 512 };

/* Above this relative_gap an answer is far from the solution, whatever its status. */
#define AMSA_FAR_GAP 0.01

/* AMSA_RUNNING, or the status with which a trial ends at the last point of its history. The
 * timeline has the earlier points. `provisional` is that of the point's score. */
amsa_status amsa_verdict_at_point(const amsa_settings *settings, const amsa_timeline *timeline,
                                  const amsa_record *record, bool provisional);

/* The status of a scored trial whose iterations have run out. */
amsa_status amsa_verdict_at_end(const amsa_settings *settings, const amsa_record *record);

/* Explains the status of a trial that has ended, unless it was stopped, in a clause. */
void amsa_verdict_explain(const amsa_settings *settings, const amsa_record *record,
                          char reason[AMSA_REASON_SIZE]);

/* The relative_gap up to which an answer counts as converged if no tolerance is given. */
double amsa_acceptable_gap(const amsa_settings *settings);

#endif
