/* Scores the policies that the stages of the portfolio put forward, and keeps the best one as the
 * trial's solution. Functions are collective unless they say otherwise. */
#ifndef AMSA_SYSTEMS_MFG_PORTFOLIO_REFEREE_H
#define AMSA_SYSTEMS_MFG_PORTFOLIO_REFEREE_H

#include "systems/mfg/model_based.h"
#include "systems/mfg/newton/map.h"

typedef struct amsa_referee {
  amsa_model_based base; /* its solution is saved */

  /* A stage writes the policy, which is saved. A scoring fills the rest, and `advantage`. */
  amsa_mfg_solution candidate;
  double *advantage;
  amsa_flow fixed_point; /* saved: see amsa_referee_prefer */

  /* All doubles, saved as one list. An exploitability is infinite if there is not even a guess. */
  struct {
    double gap, found; /* the last candidate's exploitability, and that it is no guess */
    double best, proven, rounding; /* the same for the solution */
    double has_fixed_point;
  } state;

  /* The solution's score, if the referee knows it; and its full score, once a run has asked. */
  enum { AMSA_UNSCORED, AMSA_JUDGED, AMSA_SCORED } knows;
  amsa_score score;
  int64_t passes; /* that its own scoring took: a run that allows fewer is not told the score */
} amsa_referee;

/* About what it allocates on each rank, with its base. */
double amsa_referee_bytes(const amsa_problem *problem, int ranks);

/* Local; follows amsa_model_based_create. A failure is left in the arena. */
void amsa_referee_open(amsa_referee *referee, amsa_trial *trial);

/* Local. Gives `dp` the budget for one policy. It keeps an interruption. */
void amsa_referee_refill(amsa_referee *referee);

/* Sets `gap`, and makes the candidate the solution if it is the best so far. `guess` stands in for
 * an exploitability that is not found. If the run is to stop, it changes no state and returns
 * false. */
bool amsa_referee_judge(amsa_referee *referee, double guess);

/* The same with a copy of this policy as the candidate. */
bool amsa_referee_recall(amsa_referee *referee, const double *policy);

/* Local; follows amsa_referee_judge. The candidate is an equilibrium at the fixed point `crowd`,
 * which it does not induce. That tells the user more than a policy that is no equilibrium at all,
 * so it becomes the solution unless that is far better. */
void amsa_referee_prefer(amsa_referee *referee, const double *crowd);

/* A method's `score`. It costs nothing unless the referee's own scoring failed or was lost. */
void amsa_referee_score(amsa_referee *referee, amsa_trial *trial, amsa_budget *budget,
                        amsa_score *score);

#endif
