/* The sequence of implicit steps that leads to an equilibrium: how long each one is, how closely it
 * is solved, and when its answer becomes the anchor of the next (docs/methods.md). */
#ifndef AMSA_SYSTEMS_MFG_NEWTON_PATH_H
#define AMSA_SYSTEMS_MFG_NEWTON_PATH_H

#include "systems/mfg/newton/newton.h"

#include <math.h>

typedef struct amsa_path {
  amsa_map map;
  amsa_newton newton;

  /* All doubles, saved as one list. */
  struct {
    double unit;     /* the scale of the rewards; 0 before the path has begun */
    double regret;   /* of the last answer, as in amsa_map_means */
    double residual; /* the root mean square of F there */
    double mixing;   /* as amsa_map_mixing found it there */
    double solved;   /* the longest step solved from the present anchor, or 0 */
    double ratio;    /* of the step under way to the one before */

    /* Of the step under way. */
    double first_residual, corrections, shortened;
  } state;
} amsa_path;

/* Local. `anchor` has a table for each layer, and belongs to the caller. The rest of what a resume
 * needs is added to `state`. A failure is left in the arena. */
void amsa_path_open(amsa_path *path, amsa_model *model, double entropy, double *anchor,
                    amsa_arrays *state, amsa_arena *arena);

/* Collective. Begins at a policy. A stationary game also needs a guess at its density and values.
 */
void amsa_path_begin(amsa_path *path, const double *policy, const double *density,
                     const double *value);

/* Collective. Makes at most one Newton correction. Returns whether that solved a step, whose policy
 * is then in map.policy. If the budget is interrupted, the path stays as it was. */
bool amsa_path_advance(amsa_path *path, amsa_budget *budget);

/* Collective; follows a solved step of a stationary game. `density` is the limit that its policy
 * induces. If the path has come to another, it goes on from that one, and true is returned. */
bool amsa_path_verify(amsa_path *path, const double *density);

/* How far the last answer is from an equilibrium by the path's own measures, as a pure number. */
static inline double amsa_path_distance(const amsa_path *path) {
  return path->state.regret / path->state.unit + path->state.residual;
}

/* A guess at what the last answer loses in a step of the game, with the error of its crowd. */
static inline double amsa_path_loss(const amsa_path *path) {
  return path->state.regret +
         path->state.unit * fmin(1, 0.1 * path->state.residual / path->state.mixing);
}

#endif
