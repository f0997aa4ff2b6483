/* The learner of a game without a mean field. f is averaged tallies (batches.h), and a renewal is
 * the system's exact method on the model that they estimate, from the last levels. So nothing
 * depends on the discount or on the scale of the rewards. A system adds only its own state. */
#ifndef AMSA_SYSTEMS_CERTAINTY_EQUIVALENCE_H
#define AMSA_SYSTEMS_CERTAINTY_EQUIVALENCE_H

#include "systems/batches.h"

typedef struct amsa_equivalence {
  amsa_batches batches;
  int shared; /* the first so many arrays of the trial's state are also the exact method's */
  /* Optional. Follows their copying from that method's trial. */
  void (*adjust)(amsa_trial *trial, const amsa_trial *exact);

  /* Saved. */
  double *played;    /* the agents' joint policy, in which each player also explores */
  double *occupancy; /* where the policy leads from the start, by layer */
} amsa_equivalence;

/* As in amsa_method. */
int amsa_equivalence_check(const amsa_problem *problem, amsa_error *error);
int64_t amsa_equivalence_iterations(const amsa_problem *problem);
double amsa_equivalence_bytes(const amsa_problem *problem, int ranks);

/* What every system's amsa_method has. */
#define AMSA_EQUIVALENCE_METHOD                                                         \
  .name = "certainty_equivalence", .draws_rows = true, .check = amsa_equivalence_check, \
  .iterations = amsa_equivalence_iterations, .bytes = amsa_equivalence_bytes

/* The rest is collective. */

/* As amsa_batches_open, whose amsa_batches_close also follows. */
int amsa_equivalence_open(amsa_equivalence *self, amsa_trial *trial, amsa_error *error);

/* As in amsa_method. */
void amsa_equivalence_start(amsa_equivalence *self);
bool amsa_equivalence_iterate(amsa_equivalence *self);

#endif
