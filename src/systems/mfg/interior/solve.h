/* Solves Newton's equations by GMRES, with a multigrid or the factors of a narrow matrix. */
#ifndef AMSA_SYSTEMS_MFG_INTERIOR_SOLVE_H
#define AMSA_SYSTEMS_MFG_INTERIOR_SOLVE_H

#include "dp/budget.h"
#include "linalg/krylov.h"
#include "systems/mfg/interior/equations.h"

/* It keeps its memory from step to step, but nothing else. It must not move. */
typedef struct amsa_interior_solver {
  /* The caller sets these, and zeroes the rest. */
  amsa_interior_equations *equations;
  amsa_budget *budget; /* only for its stop */
  double unit;         /* of the rewards */
  double within;       /* a residual that may stay, if it is at most a hundredth of the first */
  double direct_work;  /* as in amsa_multigrid; it becomes 0 if that was too little */

  /* Of the last solve. */
  double share, left; /* the shares of the residual that might stay, and that did, or NaN */
  int products;

  amsa_multigrid grid;
  amsa_gmres gmres;
  double *weight, *plain; /* of each row in the norm, and a residual without them */
  amsa_arena arena;
} amsa_interior_solver;

/* About the most that it holds on a rank with so many nodes. */
double amsa_interior_solver_bytes(const amsa_game_info *info, double nodes);

/* The rest is collective. */

/* The multiplications that a factorisation is worth; 0 if none is to be tried. */
double amsa_interior_direct_work(amsa_interior_equations *equations);

/* Follows amsa_interior_linearise, with failures agreed. */
int amsa_interior_solver_prepare(amsa_interior_solver *self, amsa_error *error);

/* Local. Frees the memory, for good or so that a scoring can have it. */
void amsa_interior_solver_release(amsa_interior_solver *self);

/* Replaces a right-hand side by the unknowns, unless the budget is interrupted. */
void amsa_interior_solve(amsa_interior_solver *self, double *vector);

#endif
