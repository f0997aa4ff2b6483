/* One independent solve of a problem. Functions are collective over the trial's communicator, and
 * their failures are agreed, unless they say otherwise. They are called in these orders:
 *
 *   fresh      open, start, [overwrite the levels | put policies in `solution`, adopt_policy],
 * restore resumed    open, overwrite all of `state`, restore evaluated  open, start,
 * take_yardstick, score with no budget, [put policies], evaluate
 */
#ifndef AMSA_SOLVER_TRIAL_H
#define AMSA_SOLVER_TRIAL_H

#include "empirical/holdout.h"
#include "solver/problem.h"

struct amsa_trial {
  const amsa_problem *problem;
  amsa_sampling sampling;
  const amsa_comm *comm; /* all ranks that work on this trial */
  amsa_model *model;     /* shared with their other trials; NULL without a game */
  amsa_arena arena;

  int64_t iteration; /* how many are done */
  double samples;
  double *step;         /* by level, and then lambda: those of the coming iteration, or NaN */
  double yardstick;     /* NaN until the first scoring has taken it */
  bool lacks_yardstick; /* that was tried in vain */

  /* Optional, as in amsa_budget. A method whose iteration is as long as a scoring asks it, and may
   * then give that iteration up, with the state as it was but not the solution. */
  bool (*should_stop)(void *context);
  void *stop_context;
  bool interrupted;

  /* A method may keep these, as functions of its state: the run is not to end at its goal yet,
   * since a better answer may come; and more iterations will change nothing. */
  bool exploring, exhausted;
  amsa_trial *attempt; /* in a search for unknowns, the trial of the game as it now is */

  /* The method's. */
  void *self;
  void *learner;        /* the part of its state that a method has alike in several systems */
  amsa_sa *sa;          /* NULL unless it is stochastic */
  double **theta;       /* by level, from amsa_trial_add_level */
  amsa_arrays state;    /* all that a resume needs, with "theta/LEVEL" and "f/LEVEL" */
  amsa_arrays solution; /* for /solution */
  amsa_arrays tracked;  /* small replicated arrays that `score` fills, kept in /history */
  double *outputs;      /* in the solution, if the trial itself fills them */
  amsa_error fault;     /* a bad value from a user's callback, as in amsa_model */
};

enum { AMSA_TRIAL_NUMBERS = 3 }; /* those of its own with which every state ends */

/* The trial must not move in memory. amsa_trial_close follows always. */
int amsa_trial_open(amsa_trial *trial, const amsa_problem *problem, amsa_model *model,
                    const amsa_comm *comm, int64_t index, amsa_error *error);
void amsa_trial_close(amsa_trial *trial);

int amsa_trial_start(amsa_trial *trial, amsa_error *error);
/* For a method that has `adopt_policy`. The policies are the solution's arrays named "policy...".
 */
int amsa_trial_adopt_policy(amsa_trial *trial, amsa_error *error);
void amsa_trial_restore(amsa_trial *trial);

/* Iterates until `iteration` is `until`, or sets *diverged or `interrupted` and keeps the last good
 * state. */
int amsa_trial_advance(amsa_trial *trial, int64_t until, bool *diverged, amsa_error *error);

/* Sets the trial's yardstick unless it has one, within a budget of its own as large as this. It may
 * overwrite `solution`. amsa_trial_score does this itself. */
void amsa_trial_take_yardstick(amsa_trial *trial, amsa_budget *budget);

/* Fills `solution`, `tracked` and the score. With no passes in the budget it is quick. */
int amsa_trial_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error);
/* For a system that has `evaluate`. */
int amsa_trial_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score,
                        amsa_error *error);

/* Local. Yet to be drawn, the samples for a simulator's score at this iteration; and those for its
 * yardstick, which are the same in every trial. */
amsa_holdout amsa_trial_holdout(const amsa_trial *trial, amsa_budget *budget);
amsa_holdout amsa_trial_yardstick_holdout(const amsa_trial *trial, amsa_budget *budget);

static inline double amsa_yardstick_samples(const amsa_game_info *info) {
  return fmax(1 << 20, 200 * amsa_tally_rows(info));
}

/* ---- For a method's `create`. These are local, and leave a failure in the arena. ---- */

/* Each allocates the data of an array of this shape, and returns it. */
double *amsa_trial_add_level(amsa_trial *trial, int index, amsa_array shape);
double *amsa_trial_add_state(amsa_trial *trial, amsa_array shape);
double *amsa_trial_add_solution(amsa_trial *trial, amsa_array shape);

/* Adds one number of the method's to the state. */
void amsa_trial_keep(amsa_trial *trial, const char *name, amsa_element element, void *number);

/* A level as it is played: A-MSA's look-ahead point, and else theta. */
static inline const double *amsa_trial_point(const amsa_trial *trial, int level) {
  return trial->sa ? trial->sa->level[level].point : trial->theta[level];
}

/* A struct of doubles, as an array of a trial's state. */
#define AMSA_SAVED_NUMBERS(name, numbers)                            \
  amsa_array_plain(name, AMSA_FLOAT64, &(numbers), name "_variable", \
                   sizeof(numbers) / sizeof(double))

#endif
