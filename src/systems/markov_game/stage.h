/* The matrix game of one state, solved to rounding. */
#ifndef AMSA_SYSTEMS_MARKOV_GAME_STAGE_H
#define AMSA_SYSTEMS_MARKOV_GAME_STAGE_H

#include "base/arena.h"

#include <stdbool.h>

#define AMSA_NEVER (-1000.0) /* the logit of a probability of 0 */

/* Lists over both players' actions hold player 1's `rows` entries, then player 2's `columns`. */
typedef struct amsa_stage {
  int64_t rows, columns;
  double *payoff; /* [row][column], paid to player 1 */
  double *logits; /* a guess on entry, and the solution's afterwards */

  double *policy, *residual, *direction, *origin, *saved, *matrix;
  int64_t *variable;
} amsa_stage;

/* Makes room for all but the payoffs, with up to n actions in all. A failure is left in the arena.
 */
void amsa_stage_allocate(amsa_stage *stage, int64_t n, amsa_arena *arena);

/* Solves max_pi min_phi pi' Q phi + entropy (H(pi) - H(phi)), and returns that value. It destroys
 * the payoffs. */
double amsa_stage_solve(amsa_stage *stage, double entropy);

/* The most that a player (0 or 1) can secure for itself by one action, and that action. */
double amsa_stage_secure(const amsa_stage *stage, int player, int64_t *action);

/* The case without entropy, for payoffs of any sizes, which it destroys. Sets `policy`. */
void amsa_stage_nash(amsa_stage *stage);

#endif
