/* Q-learning against a nature that may replace each transition row p by any q with
 * sum (q - p)^2 / p <= radius. With c = sqrt(1 + radius) and V(s) = max_a Q(s,a),
 *
 *   min_q E_q[V] = sup_eta  eta - c sqrt(E_p[max(eta - V, 0)^2]).                                */
#ifndef AMSA_SYSTEMS_ROBUST_Q_ROBUST_Q_H
#define AMSA_SYSTEMS_ROBUST_Q_ROBUST_Q_H

#include "systems/tabular.h"

typedef struct amsa_robust_q_options {
  double radius;
} amsa_robust_q_options;

typedef struct amsa_robust_q {
  amsa_tabular base;
  double radius;
  amsa_range values;           /* in which Q lies */
  double *value;               /* V, wherever it was last needed */
  double *q, *policy;          /* of the solution */
  double *work;                /* a table */
  struct amsa_worst_row *rows; /* of one tile */
} amsa_robust_q;

/* As amsa_tabular_create, for an amsa_robust_q. It adds the first level, which is Q. */
int amsa_robust_q_create(amsa_trial *trial, size_t size, amsa_error *error);

/* Collective. The exact robust backup of self->value, into a table. */
void amsa_robust_q_bellman(amsa_robust_q *self, double *q);

/* As in amsa_method. */
void amsa_robust_q_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

AMSA_INLINE void amsa_robust_q_clip(int64_t count, double least, double most, double *x) {
  for (int64_t i = 0; i < count; i++) x[i] = x[i] < least ? least : x[i] > most ? most : x[i];
}

#endif
