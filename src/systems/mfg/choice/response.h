/* Dynamic programming with a continuous choice: best responses to given aggregates, the values of
 * given choices, and the crowd that they lead to. All is local. Functions return false if the
 * budget ran out, the game was at fault, or some state has no allowed choice (`barred`). */
#ifndef AMSA_SYSTEMS_MFG_CHOICE_RESPONSE_H
#define AMSA_SYSTEMS_MFG_CHOICE_RESPONSE_H

#include "dp/budget.h"
#include "linalg/krylov.h"
#include "systems/mfg/choice/search.h"

/* Vectors for each layer. With a horizon, aggregates have a last layer for the final states. */
typedef struct amsa_choice_plan {
  double *choice, *value, *density, *aggregates;
} amsa_choice_plan;

typedef struct amsa_response {
  amsa_model *model;
  amsa_choices choices;
  amsa_search search;
  amsa_bicgstab solver;
  amsa_lottery lottery; /* of one layer */
  amsa_budget *budget;  /* the caller sets it */
  /* For a stationary game. The caller may let the residuals of values and crowd be `slack` times
   * as large, and have the crowd go on from the plan's: with several closed classes, that need not
   * be the one that the initial crowd leads to. */
  double slack;
  bool crowd_goes_on;
  int64_t nodes, horizon;
  int64_t barred;   /* after a failure, the state whose choice is not allowed; or -1 */
  double precision; /* of the values that were found last, relative to their size */
  double *ahead, *reward, *residual, *change, *within, *last, *choice;
} amsa_response;

/* It leaves a failure in the arena. */
void amsa_response_open(amsa_response *self, amsa_model *model, amsa_arena *arena);

/* Writes the plan's density and aggregates, from its choices. */
bool amsa_response_crowd(amsa_response *self, amsa_choice_plan plan);

/* Writes the plan's choices, the best at these aggregates, starting from those that it has. A
 * stationary plan's values are improved with them; a finite one's are not read or written. */
bool amsa_response_best(amsa_response *self, const double *aggregates, amsa_choice_plan plan);

/* Writes the plan's choices from nothing: the best response, or with a horizon that of the last
 * step for all times. */
bool amsa_response_begin(amsa_response *self, const double *aggregates, amsa_choice_plan plan);

/* Writes the values of the plan's choices at its aggregates. Unless it is NULL, the vector `best`
 * receives the best response's at time 0. */
bool amsa_response_evaluate(amsa_response *self, amsa_choice_plan plan, double *best);

/* After a failure at aggregates that were only tried, or that a poor plan leads to: whether the
 * game has no answer there. A NaN then counts as such, and is no longer the game's fault. */
bool amsa_response_is_out_of_bounds(amsa_response *self);

/* The values after the last step, at that time's aggregates. */
void amsa_response_terminal(amsa_response *self, const double *aggregates, double *value);

#endif
