/* The matrix game of one state, solved to rounding. */
#ifndef AMSA_SYSTEMS_ZERO_SUM_STAGE_H
#define AMSA_SYSTEMS_ZERO_SUM_STAGE_H

#include "base/arena.h"

/* Lists over both players' actions hold player 1's `rows` entries, then player 2's `columns`. */
typedef struct amsa_stage {
  int64_t rows, columns;
  double *payoff; /* [row][column], paid to player 1 */
  double *logits; /* a guess on entry, and the solution's afterwards */

  double *policy, *residual, *direction, *origin, *saved, *matrix;
  int64_t *variable;
} amsa_stage;

/* Makes room for games up to this size. A failure is left in the arena. */
void amsa_stage_allocate(amsa_stage *stage, int64_t rows, int64_t columns, amsa_arena *arena);

/* Solves max_pi min_phi pi' Q phi + entropy (H(pi) - H(phi)), and returns that value. It destroys
 * the payoffs. */
double amsa_stage_solve(amsa_stage *stage, double entropy);

/* The case without entropy, for payoffs in [-1,1]. Sets `policy`. */
void amsa_stage_simplex(amsa_stage *stage);

#endif
