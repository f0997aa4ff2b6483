/* The equations of a small or narrow Markov chain P, solved directly and on every rank alike.
 *
 * States are eliminated as by Grassmann, Taksar and Heyman (1985): a pivot is the sum of what
 * leaves a state, so nothing is subtracted, and even a chain that is almost reducible keeps all its
 * digits. Nothing underflows either, so a pivot is 0 just at the last state of a closed class. That
 * state is the class's *root*: it stays, and absorbs what reaches it. Only the envelope of the
 * matrix is stored. Nodes are global, vectors are local, and functions with a vector are
 * collective. */
#ifndef AMSA_LINALG_ELIMINATION_H
#define AMSA_LINALG_ELIMINATION_H

#include "base/arena.h"
#include "linalg/wide.h"
#include "parallel/space.h"

/* P, as callbacks that list the transitions out of this rank's nodes. */
typedef struct amsa_transitions {
  void (*possible)(void *context); /* calls amsa_elimination_allow for all that P may ever have */
  void (*present)(void *context);  /* calls amsa_elimination_add for those that it has now */
  void *context;
} amsa_transitions;

typedef struct amsa_elimination {
  const amsa_space *space;
  amsa_transitions transitions;
  bool possible;        /* P is within the limits of size and work; else nothing can be solved */
  double work, entries; /* the multiplications and the transitions of one factorisation */

  int64_t nodes, size;           /* of all ranks, and the entries on one side of the diagonal */
  int32_t *first;                /* the lowest node with a transition to or from node k, or k */
  int64_t *base;                 /* entry i of node k's row or column is at base[k] + i */
  int32_t *front;                /* the later nodes whose envelope holds the one at hand */
  int32_t *joins, *next_to_join; /* lists, ending with 0, of those whose envelope begins at each */

  /* The factors of I - (1 - leak) P. */
  enum { AMSA_NO_FACTORS, AMSA_FACTORS, AMSA_CONTRASTS } holds; /* set the first if P changes */
  double leak;
  bool deep;        /* some exponent of the factors is not 0 */
  amsa_wides lower; /* rows left of the diagonal: the rates into each node as it is eliminated */
  amsa_wides upper; /* columns above it: the probabilities with which it is left for later nodes */
  amsa_wides lost;  /* the probability that it is left for the leak or an earlier root */
  amsa_wide *pivot; /* 1 at a root */
  bool *root;

  double *whole; /* b, on all nodes */
  amsa_wides x, law, of_class;
  int32_t *class_of, *mode;
  /* A bias that is 0 at the roots, before its back substitution, and the size of its terms. */
  double *earned;
  amsa_wides earned_size;
  bool shifted; /* the bias in `x` is not 0 at the roots */
} amsa_elimination;

void amsa_elimination_allow(amsa_elimination *self, int64_t from, int64_t to);
/* What this rank has allowed so far rules elimination out, so the rest need not be listed. */
bool amsa_elimination_is_too_wide(const amsa_elimination *self);
void amsa_elimination_add_wide(amsa_elimination *self, int64_t at, double x, double y);

/* P(from, to) += weight * probability, even where a double would underflow. */
AMSA_INLINE void amsa_elimination_add(amsa_elimination *self, int64_t from, int64_t to,
                                      double weight, double probability) {
  if (to == from || self->root[from]) return;
  int64_t at = to < from ? self->base[from] + to : self->size + self->base[to] + from;
  double share = (1 - self->leak) * weight, rate = share * probability;
  if (rate >= AMSA_LEAST_PLAIN && !self->deep)
    self->lower.digits[at] += rate;
  else
    amsa_elimination_add_wide(self, at, share, probability);
}

/* Collective, with failures agreed. */
int amsa_elimination_open(amsa_elimination *self, const amsa_space *space,
                          amsa_transitions transitions, amsa_arena *arena, amsa_error *error);

/* x = the mean of P^t b over all t. `left` puts the unknown on the left of P, and x may be b. */
void amsa_elimination_limit(amsa_elimination *self, bool left, const double *b, double *x);

/* x = b + (1 - leak) P x. Without a leak x is a *bias*, which stands on the right: b's limit must
 * be 0, and its entries carry the rounding of numbers of size `ordinary`. */
void amsa_elimination_solve(amsa_elimination *self, bool left, double leak, const double *b,
                            double ordinary, double *x);

/* After a bias: x(to) - x(from) for a transition, less `caution` times the size of the
 * terms whose rounding is in it. Where wells make a bias 1e100, doubles lose these differences,
 * though they alone tell one action from another. The factors give them directly. With
 * caution, the bias is the one that is 0 at each closed class's likeliest state. */
double amsa_elimination_contrast(amsa_elimination *self, int64_t from, int64_t to, double caution);

#endif
