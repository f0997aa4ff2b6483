/* Q-learning against a nature that may replace each transition row p by any q with
 * sum (q - p)^2 / p <= radius. With c = sqrt(1 + radius) and V(s) = max_a Q(s,a),
 *
 *   min_q E_q[V] = sup_eta  eta - c sqrt(E_p[max(eta - V, 0)^2]).                                */
#ifndef AMSA_SYSTEMS_ROBUST_Q_ROBUST_Q_H
#define AMSA_SYSTEMS_ROBUST_Q_ROBUST_Q_H

#include "systems/tabular.h"

enum { AMSA_ROBUST_Q, AMSA_ROBUST_ETA, AMSA_ROBUST_MOMENTS };

typedef struct amsa_robust_q {
  amsa_tabular base;
  double radius;
  amsa_range values; /* in which Q lies */
  double highest_eta;
  double *value; /* V, wherever it was last needed */

  const double *eta; /* during a backup */
  double per_unit;   /* 1 / the range of eta */
  double *uniform;   /* agents alone: their policy */
  double *visits;    /* agents alone, saved: how often each row was sampled */

  int64_t settled; /* value iteration alone, saved: more would change nothing but rounding */

  double *q, *policy; /* of the solution */
  double *change;
  struct amsa_worst_row *rows; /* of one tile */
} amsa_robust_q;

extern const amsa_operators amsa_robust_q_operators;

/* Sets self->value to max_a q(s,a). */
void amsa_robust_q_values(amsa_robust_q *self, const double *q);

/* Allocates self->rows. */
void amsa_robust_q_open_rows(amsa_robust_q *self, int actions, amsa_arena *arena);

/* Collective. The exact robust backup of self->value, into a table. */
void amsa_robust_q_bellman(amsa_robust_q *self, double *q);

#endif
