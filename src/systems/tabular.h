/* What the systems for games without a mean field share. */
#ifndef AMSA_SYSTEMS_TABULAR_H
#define AMSA_SYSTEMS_TABULAR_H

#include "dp/range.h"
#include "model/policy.h"
#include "solver/trial.h"

/* Before a loop over more arrays than the compiler would check for overlap, which have none. */
#ifdef __clang__
#define AMSA_INDEPENDENT
#else
#define AMSA_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* For a system's `describe`, and for the `check` of the method of this name. */
int amsa_tabular_needs_discount(const amsa_problem *problem, amsa_error *error);
int amsa_tabular_needs_exact(const amsa_problem *problem, const char *method, amsa_error *error);

/* A learner's default budget: about five seconds of one core if a row takes `row_work` nanoseconds
 * an iteration, but no fewer iterations than `least`. */
int64_t amsa_tabular_iterations(const amsa_problem *problem, double row_work, double least);

/* What each of `ranks` ranks takes for so many numbers a state, and for a sampler of so many
 * functions unless those are 0. */
double amsa_tabular_bytes(const amsa_problem *problem, int ranks, double numbers, int functions);

/* A game whose rewards are kept as a table. */
typedef struct amsa_tabular {
  amsa_model *model;
  double discount;
  double *reward;
  amsa_range rewards;
  double ordinary; /* a bound on the rewards that are not huge penalties */
} amsa_tabular;

/* Collective, with failures agreed. Sets trial->self to `size` zeroed bytes that begin with an
 * amsa_tabular. */
int amsa_tabular_create(amsa_trial *trial, size_t size, amsa_error *error);

/* Collective, with failures agreed, also those in the arena. Ends a learner's `create`. */
int amsa_tabular_open_sampler(amsa_trial *trial, amsa_sampler *sampler, int functions,
                              amsa_error *error);

/* The uniform policy in all layers, for agents to play; NULL without agents. */
double *amsa_tabular_uniform(amsa_trial *trial);

/* With agents, a saved array for how often each entry was sampled; else NULL. */
static inline double *amsa_tabular_visits(amsa_trial *trial, amsa_array shape) {
  return trial->sampling.type->has_agents ? amsa_trial_add_state(trial, shape) : NULL;
}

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

/* Collective. For value iteration: replaces `value` by its backup `next`. Once their differences
 * agree to rounding, adds what all later passes would (MacQueen, 1966) and returns true. A huge
 * penalty loosens that only where it enters the value. */
bool amsa_tabular_settle(const amsa_tabular *base, double entropy, const double *next,
                         double *value);

#endif
