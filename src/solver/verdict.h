/* When a trial stops, what its answer is worth, and why (docs/verdict.md). Every status that a user
 * sees is decided here. All is local, and depends on the rule and the history alone. */
#ifndef AMSA_SOLVER_VERDICT_H
#define AMSA_SOLVER_VERDICT_H

#include "solver/trial.h"

#include <amsa/amsa.h>

enum { AMSA_REASON_SIZE = 512 };

/* Above this relative_gap an answer is far from the solution, whatever its status. */
#define AMSA_FAR_GAP 0.01

/* The settings under `stop`, but for the time. */
typedef struct amsa_stop_rule {
  int64_t iterations;         /* AMSA_UNSET for none */
  double tolerance, relative; /* NaN for none */
  int metric;                 /* of the tolerance, in the outline; -1 if the system has none */
  int64_t budget;             /* the most iterations that a trial takes */
} amsa_stop_rule;

/* A trial's history. Each row begins with the metrics. The last point's iteration is not read. */
typedef struct amsa_history {
  int64_t points, width;
  const double *rows;
  const int64_t *iteration;
} amsa_history;

/* The first that is not before `iteration`. */
int64_t amsa_next_history_point(int64_t every, int64_t iteration);

/* How many lie in [first, last]. */
int64_t amsa_count_history_points(int64_t every, int64_t first, int64_t last);

/* AMSA_RUNNING, or the status with which a trial ends at the last point of its history.
 * `provisional` is that of the point's score. */
amsa_status amsa_verdict_at_point(const amsa_stop_rule *rule, const amsa_trial *trial,
                                  amsa_history history, bool provisional);

/* The first iteration from this one on at which the goal is tested although the default history
 * has no point there, or INT64_MAX; and that test. */
int64_t amsa_next_extra_test(const amsa_stop_rule *rule, const amsa_method *method,
                             int64_t iteration);
bool amsa_verdict_meets_goal(const amsa_stop_rule *rule, const amsa_trial *trial,
                             const double *metric);

/* Whether it ends now, since more iterations would change nothing. */
bool amsa_verdict_is_exhausted(const amsa_stop_rule *rule, const amsa_trial *trial);

/* Whether a simulator's interval holds the goal, but might pass it if it were narrower by this
 * factor. Without a tolerance the goal is the acceptable gap. */
bool amsa_verdict_is_in_doubt(const amsa_stop_rule *rule, const amsa_trial *trial,
                              const amsa_score *score, double narrowing);

/* Whether the method's guess says that this test would fail. */
bool amsa_verdict_rules_out_goal(const amsa_stop_rule *rule, const amsa_trial *trial);

/* The status of a scored trial whose iterations have run out. */
amsa_status amsa_verdict_at_end(const amsa_stop_rule *rule, const amsa_trial *trial,
                                const amsa_score *score);

/* Explains the status of a trial that has ended, unless it was stopped, in a clause. */
void amsa_verdict_explain(const amsa_stop_rule *rule, const amsa_trial *trial,
                          const amsa_score *score, amsa_status status,
                          char reason[AMSA_REASON_SIZE]);

/* The relative_gap up to which an answer counts as converged if no tolerance is given. */
static inline double amsa_acceptable_gap(const amsa_problem *problem) {
  return problem->sampling.type->exact ? 1e-4 : 1e-2;
}

#endif
