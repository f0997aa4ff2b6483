/* The factors of A = I - discount P for a small or narrow Markov chain, on every rank alike.
 *
 * States are eliminated as by Grassmann, Taksar and Heyman (1985): a pivot is the sum of what
 * leaves a state, so nothing is subtracted, and even a chain that is almost reducible keeps all its
 * digits. Nothing underflows either, so a pivot is 0 just at the last state of a closed class. That
 * state is the class's *root*: it stays, and absorbs what reaches it. Only the envelope of the
 * matrix is stored. */
#ifndef AMSA_DP_ELIMINATION_H
#define AMSA_DP_ELIMINATION_H

#include "dp/wide.h"
#include "model/model.h"

typedef struct amsa_elimination {
  amsa_model *model;
  bool possible;  /* the chain is within the limits of size and work */
  double work;    /* the multiplications of one factorisation */
  double entries; /* the model's transitions */

  int64_t nodes;  /* of all ranks */
  int32_t *first; /* the lowest node with a transition to or from node k, or k */
  int64_t *base;  /* entry i of node k's row or column is at base[k] + i */
  int64_t size;
  int32_t *joins, *next_to_join, *front;
  double *share; /* a tile of the discounted policy */

  double leak;      /* 1 - discount */
  bool deep;        /* some exponent of the factors is not 0 */
  amsa_wides lower; /* rows left of the diagonal: the rates into each node as it is eliminated */
  amsa_wides upper; /* columns above it: the probabilities with which it is left for later nodes */
  amsa_wides lost;  /* the probability that it is left for the leak or an earlier root */
  amsa_wides pivot; /* 1 at a root */
  bool *root;

  /* Room for metrics/substitution.h, and what that leaves for metrics/contrast.h. */
  double *whole;
  amsa_wides x, law, of_class;
  int32_t *class_of, *mode;
  /* A bias that is 0 at the roots, before its back substitution, and the size of its terms. */
  amsa_wides earned, earned_size;
  bool shifted; /* the bias in `x` is not 0 at the roots */
} amsa_elimination;

/* Collective, with failures agreed. */
int amsa_elimination_open(amsa_elimination *self, amsa_model *model, amsa_arena *arena,
                          amsa_error *error);

/* Collective. Factorises for the frozen transitions under a policy, with discount = 1 - leak. With
 * `keep_roots`, the nodes that are marked in `root` absorb, whatever their transitions. */
void amsa_elimination_factor(amsa_elimination *self, const double *policy, double leak,
                             bool keep_roots);

#endif
