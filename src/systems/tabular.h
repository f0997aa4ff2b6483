/* What the systems for discounted games without a mean field share. */
#ifndef AMSA_SYSTEMS_TABULAR_H
#define AMSA_SYSTEMS_TABULAR_H

#include "solver/trial.h"

/* Before a loop over more arrays than the compiler would check for overlap, which have none. */
#ifdef __clang__
#define AMSA_INDEPENDENT
#else
#define AMSA_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* These games see no population. */
extern const amsa_crowd amsa_no_crowd;

/* The same, after checking that the game is discounted. */
int amsa_tabular_describe(amsa_problem *problem, const char *const *levels,
                          const char *const *metrics, amsa_error *error);

/* A `check` for a method that solves from the model. */
int amsa_tabular_needs_exact(const amsa_problem *problem, amsa_error *error);

/* A learner's default budget: about five seconds of one core if a row takes `row_work` nanoseconds
 * an iteration, but no fewer iterations than `least`. */
int64_t amsa_tabular_iterations(const amsa_problem *problem, double row_work, double least);

/* The states that each of `ranks` ranks holds, padding included. */
double amsa_tabular_states(const amsa_problem *problem, int ranks);

typedef struct amsa_range {
  double least, most;
} amsa_range;

/* What each of these systems holds. */
typedef struct amsa_tabular {
  amsa_model *model;
  amsa_sampler sampler;
  double discount;
  double *reward;
  amsa_range rewards;
  double ordinary; /* a bound on the rewards that are not huge penalties */
} amsa_tabular;

/* Collective, with failures agreed. Ends a system's `open`, given the code of its local part; the
 * amsa_tabular that begins trial->self is filled in. */
int amsa_tabular_connect(amsa_trial *trial, int code, const amsa_operators *operators,
                         int functions, amsa_error *error);

/* The size of the largest reward. */
static inline double amsa_tabular_unit(const amsa_tabular *base) {
  return base->rewards.most > -base->rewards.least ? base->rewards.most : -base->rewards.least;
}

/* Collective. Over the states of a vector, or over the legal rows of a table. */
amsa_range amsa_vector_range(const amsa_model *model, const double *vector);
amsa_range amsa_table_range(const amsa_model *model, const double *table);

/* How often agents jump to a uniform state. The roots do not depend on it, and it keeps absorbing
 * states from taking all the samples. */
static inline double amsa_tabular_restart(double discount) {
  return discount < 0.9 ? 1 - discount : 0.1;
}

/* g(t), by which the default steps have fallen: 1 for `hold` iterations, and then hold / t. */
static inline double amsa_tabular_decay(int64_t iteration, double hold) {
  return (double)iteration < hold ? 1 : hold / (double)iteration;
}

/* Whether metrics are wanted and the game has the model for them, which is then ready for exact
 * backups. If it has none, the score says so. */
bool amsa_tabular_can_score(amsa_trial *trial, const amsa_budget *budget, amsa_score *score);

/* Why a solve within this budget failed, as a clause for the user. */
const char *amsa_tabular_failure(const amsa_budget *budget);

/* Collective. amsa_budget_spend, which also tells the score why its metrics are missing. */
bool amsa_tabular_spend(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

/* Collective. For value iteration, after a pass took V to `value` and left the difference in
 * `change`. Once the differences agree to rounding, adds what all later passes would (MacQueen,
 * 1966) and returns true. A huge penalty loosens that only where it enters the value. */
bool amsa_tabular_settle(const amsa_tabular *base, double entropy, const double *change,
                         double *value);

#endif
