/* Newton's method on F(x) = 0 without a matrix: products with the Jacobian are differences of F,
 * and GMRES solves for the correction. Its last directions are the latest corrections, which
 * carries over much of what a restart would lose (LGMRES: Baker, Jessup and Manteuffel, 2005). */
#ifndef AMSA_SYSTEMS_MFG_NEWTON_NEWTON_H
#define AMSA_SYSTEMS_MFG_NEWTON_NEWTON_H

#include "dp/budget.h"
#include "linalg/krylov.h"
#include "systems/mfg/newton/map.h"

enum { AMSA_NEWTON_MEMORY = 3 };

/* What a correction aims at. */
typedef struct amsa_newton_aim {
  double tolerance;    /* the share of the residual that it may leave */
  double reach;        /* how far a difference shifts the entries of the point */
  amsa_budget *budget; /* if it is interrupted, nothing changes */
} amsa_newton_aim;

typedef struct amsa_newton {
  amsa_map *map;
  int64_t corrections; /* made so far on this F */
  double *point;
  double *earlier[AMSA_NEWTON_MEMORY]; /* a ring of the latest corrections, of length 1 */

  /* Of the correction at hand. */
  amsa_newton_aim aim;
  double norm, *probe; /* |F(point)|, and a point near it */
  amsa_gmres gmres;    /* its basis begins with F(point) */
} amsa_newton;

typedef struct amsa_correction {
  double length;   /* the share of the correction that was taken; 0 if none lowered F */
  double residual; /* afterwards */
} amsa_correction;

/* How many points amsa_newton_open allocates, which depends on the game's size alone. */
int amsa_newton_points(const amsa_game_info *info);

/* Local. What a resume needs is added to `state`. A failure is left in the arena. */
void amsa_newton_open(amsa_newton *newton, amsa_map *map, amsa_arrays *state, amsa_arena *arena);

/* Local. Begins on a new F. */
void amsa_newton_start(amsa_newton *newton, const double *point);

/* Collective. The residual: the root mean square of F(point). */
double amsa_newton_measure(amsa_newton *newton);

/* Collective; follows amsa_newton_measure, which gave `residual`. Moves the point. */
amsa_correction amsa_newton_correct(amsa_newton *newton, double residual, amsa_newton_aim aim);

#endif
