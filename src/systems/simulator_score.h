/* Scoring a simulator without a mean field: the system's own score and yardstick in the model of
 * fresh samples, with the interval of empirical/interval.h. All functions are collective. */
#ifndef AMSA_SYSTEMS_SIMULATOR_SCORE_H
#define AMSA_SYSTEMS_SIMULATOR_SCORE_H

#include "empirical/interval.h"
#include "solver/trial.h"

/* What the lower end needs of a system. `half` is an exact trial (exact_trial.h) on half of the
 * samples, in which the policies have been evaluated. The calls return false if they fail. */
typedef struct amsa_response_calls {
  /* Keeps the players' best responses in the trial. */
  bool (*respond)(amsa_trial *half, amsa_budget *budget);
  /* As in amsa_gap_calls, for the responses that `other` keeps. */
  bool (*cross)(amsa_trial *half, const amsa_trial *other, amsa_budget *budget,
                double gaps[AMSA_MOST_GAPS]);
} amsa_response_calls;

/* For `describe`. Appends exploitability_low and exploitability_high to the metrics. */
void amsa_name_interval(amsa_problem *problem);

/* Local. Gives those two the exploitability, as it is known exactly. */
void amsa_close_interval(const amsa_trial *trial, amsa_score *score);
/* In its place, where only the most that the exploitability may be is known. */
void amsa_open_interval(const amsa_trial *trial, double most, amsa_score *score);

/* Scores the policies in the solution, or says why not and returns false. The rest of the solution
 * is overwritten only `with_values`, since a learner's own rest on more samples. */
bool amsa_simulator_score(amsa_trial *trial, const amsa_response_calls *calls, bool with_values,
                          amsa_budget *budget, amsa_score *score);

/* As in amsa_system_type. */
double amsa_simulator_yardstick(amsa_trial *trial, amsa_budget *budget);

#endif
