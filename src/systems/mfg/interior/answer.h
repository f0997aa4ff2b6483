/* The best policy that a central path has offered, which is a trial's solution.
 *
 * Policies compete by the path's own guess, until there is cause to doubt it. From then on each is
 * scored first. Functions are collective unless they say otherwise. */
#ifndef AMSA_SYSTEMS_MFG_INTERIOR_ANSWER_H
#define AMSA_SYSTEMS_MFG_INTERIOR_ANSWER_H

#include "systems/mfg/interior/central_path.h"
#include "systems/mfg/model_based.h"

typedef struct amsa_interior_answer {
  amsa_model_based *base; /* its owner saves the policy */
  amsa_mfg_solution candidate;

  /* All doubles, saved as one list. */
  struct {
    double gap, proven; /* the solution's exploitability, and that it is no guess */
    double failures;    /* of the latest scorings, in a row */
  } state;

  bool scored; /* the solution's arrays and `score` belong to its policy */
  amsa_score score;
} amsa_interior_answer;

/* Local. A failure is left in the trial's arena. */
void amsa_interior_answer_open(amsa_interior_answer *self, amsa_model_based *base,
                               amsa_trial *trial);

/* Local. Takes the path's policy if its guess is the best so far. */
void amsa_interior_answer_trust(amsa_interior_answer *self, const amsa_central_path *path);

/* Scores the candidate's policy, and takes it if it is the best that was scored. Returns its
 * exploitability, or NaN. If the base's budget is interrupted, nothing changes. */
double amsa_interior_answer_check(amsa_interior_answer *self);

/* A method's `score`. */
void amsa_interior_answer_score(amsa_interior_answer *self, const amsa_central_path *path,
                                amsa_budget *budget, amsa_score *score);

#endif
