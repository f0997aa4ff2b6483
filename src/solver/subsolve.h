/* A trial within another's iterations, which runs to a goal of its own. Functions are collective.
 */
#ifndef AMSA_SOLVER_SUBSOLVE_H
#define AMSA_SOLVER_SUBSOLVE_H

#include "solver/trial.h"

/* Where it stands. All doubles, saved as one list; they begin at 0. */
typedef struct amsa_subsolve {
  double untested;        /* the last iterate's test was interrupted */
  double done, gap;       /* the relative_gap at the last test */
  double mark, marked_at; /* that gap when it last halved, and the iteration */
} amsa_subsolve;

/* One iteration of `inner`, whose samples count for `outer`. It is done at a relative_gap of
 * `goal`, when it stalls, or after `most` iterations; its solution and `score` are then filled.
 * Returns false as a method's `iterate` does, with the cause in `outer`. */
bool amsa_subsolve_iterate(amsa_subsolve *self, amsa_trial *inner, amsa_trial *outer, double goal,
                           int64_t most, amsa_score *score);

/* Their parts. */
bool amsa_subsolve_advance(amsa_trial *inner, amsa_trial *outer);
bool amsa_subsolve_score(amsa_trial *inner, amsa_trial *outer, amsa_score *score);

#endif
