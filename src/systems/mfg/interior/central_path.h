/* The primal-dual interior-point path of a stationary game (docs/methods.md). start.c finds its
 * first point, step.c moves along a solution of the equations, and central_path.c lowers the
 * temperature. */
#ifndef AMSA_SYSTEMS_MFG_INTERIOR_CENTRAL_PATH_H
#define AMSA_SYSTEMS_MFG_INTERIOR_CENTRAL_PATH_H

#include "systems/mfg/interior/solve.h"

typedef struct amsa_central_path {
  amsa_interior_equations equations;
  amsa_interior_solver solver; /* the path's owner releases it */
  double *unknowns, *spare;    /* of the equations' size */

  /* All doubles, saved as one list. */
  struct {
    double unit;                        /* the scale of the rewards; 0 before the path has begun */
    double barrier;                     /* about the crowd's mean temperature in the coming step */
    double inertia, direct_work;        /* as in the equations and their solver */
    double length;                      /* of the last step, as a share of Newton's */
    double loss;                        /* a guess at what the policy loses in a step of the game */
    double marked_loss, marked_barrier; /* when they last halved */
    double waited;                      /* the steps since either did */
    double has_empty_states;
  } state;
} amsa_central_path;

/* Local. What a resume needs is added to `state`. A failure is left in the arena. */
void amsa_central_path_open(amsa_central_path *path, amsa_model *model, double entropy,
                            amsa_arrays *state, amsa_arena *arena);

/* Collective, with failures agreed. One step of Newton's method, unless the budget is interrupted.
 */
int amsa_central_path_advance(amsa_central_path *path, amsa_budget *budget, amsa_error *error);

/* The rest is local, and all but the first follow a step. */

bool amsa_central_path_has_ended(const amsa_central_path *path);

/* A guess at the exploitability of the path's policy. */
double amsa_central_path_gap(const amsa_central_path *path);

/* Writes that policy, but not in states that nobody can reach. */
void amsa_central_path_policy(const amsa_central_path *path, double *policy);

/* The path's own crowd and values. */
void amsa_central_path_estimate(const amsa_central_path *path, const amsa_flow *flow,
                                double *value);

#endif
