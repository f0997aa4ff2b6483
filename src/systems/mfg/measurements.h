/* What step control measures on a mean-field learner. Each state counts by its share of the
 * population and each action by its share in the state, so that a norm of logits tells how much the
 * population's behaviour changes. All are collective over the ranks that share the model. */
#ifndef AMSA_SYSTEMS_MFG_MEASUREMENTS_H
#define AMSA_SYSTEMS_MFG_MEASUREMENTS_H

#include "sa/sa.h"
#include "sa/step_control.h"
#include "samplers/sampler.h"

/* Where the last iteration left its data. */
typedef struct amsa_measurements {
  const amsa_sampler *sampler;
  const amsa_level *logits, *density, *value;
  bool few; /* agents, who leave most nodes unvisited; then every rank has the whole model */

  /* Read only without agents. */
  const double *policy; /* the one played, in all layers */
  const double *onward; /* in a stationary game, the vector of its means of V(s') */

  double *scratch[2]; /* a tile's table each */
} amsa_measurements;

/* The mean square of the policy's operator, less its mean in each state. */
double amsa_measure_operator(const amsa_measurements *measurements);

/* The largest share of a population in one state. */
double amsa_measure_largest_share(const amsa_measurements *measurements);

/* For a stationary game, <V, (I - P) V> and <V, V> with V centred. Their quotient is the rate at
 * which the shapes that make up V relax, and the slowest weigh most. */
void amsa_measure_relaxation(const amsa_measurements *measurements, double products[2]);

/* Compares the move of theta - jitter f from `mark` with the `move` before, and updates both
 * tables. `move` may be NULL. */
amsa_moves amsa_measure_moves(const amsa_measurements *measurements, double jitter, double *mark,
                              double *move);

#endif
