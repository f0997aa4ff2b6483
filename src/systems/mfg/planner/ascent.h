/* Spectral projected gradient ascent on the welfare (Birgin, Martinez and Raydan, 2000):
 *
 *   policy <- project(policy + step A / u^power)
 *
 * with Barzilai and Borwein's step, and a line search against the least of the last few welfares.
 * A power of 1 suits costs that are polynomial in the flows, and 0 those that are logarithmic; it
 * changes when progress stalls. Functions are collective. */
#ifndef AMSA_SYSTEMS_MFG_PLANNER_ASCENT_H
#define AMSA_SYSTEMS_MFG_PLANNER_ASCENT_H

#include "solver/trial.h"
#include "systems/mfg/planner/welfare.h"

enum { AMSA_RECENT_WELFARES = 10 };

typedef struct amsa_ascent {
  amsa_welfare welfare;
  amsa_plan next;    /* scratch between calls */
  double *direction; /* likewise */

  /* Saved: tables and vectors by layer, and a list of doubles. */
  double *policy, *advantage, *density;
  struct {
    double welfare, size, gap; /* the last is the tolled game's exploitability */
    double step, power, iterations;
    double recent[AMSA_RECENT_WELFARES];
    double mark, marked_at, switched_at; /* the gap when it last halved, and iterations */
  } state;
} amsa_ascent;

/* With failures agreed. It must not move in memory. */
int amsa_ascent_open(amsa_ascent *self, amsa_trial *trial, amsa_error *error);

/* The first begins from next.policy. If one returns false it can go no further, or the budget was
 * interrupted; the state is then as it was. */
bool amsa_ascent_begin(amsa_ascent *self);
bool amsa_ascent_iterate(amsa_ascent *self);

#endif
