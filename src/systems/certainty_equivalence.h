/* The learner of a game without a mean field. f is averaged tallies (batches.h), and a renewal is
 * the system's exact method on the model that they estimate, from the last levels. So nothing
 * depends on the discount or on the scale of the rewards. A system adds only its own state. */
#ifndef AMSA_SYSTEMS_CERTAINTY_EQUIVALENCE_H
#define AMSA_SYSTEMS_CERTAINTY_EQUIVALENCE_H

#include "systems/batches.h"

/* Follows the copying of the shared state from the exact method's trial. */
typedef void amsa_equivalence_adjust(amsa_trial *trial, const amsa_trial *exact);

/* As in amsa_method. */
int amsa_equivalence_check(const amsa_problem *problem, amsa_error *error);
int64_t amsa_equivalence_iterations(const amsa_problem *problem);
double amsa_equivalence_bytes(const amsa_problem *problem, int ranks);

/* What every system's amsa_method has. */
#define AMSA_EQUIVALENCE_METHOD                                                         \
  .name = "certainty_equivalence", .draws_rows = true, .check = amsa_equivalence_check, \
  .iterations = amsa_equivalence_iterations, .bytes = amsa_equivalence_bytes,           \
  .release = amsa_equivalence_release, .iterate = amsa_equivalence_iterate

/* The rest is collective. */

/* After the system has created its state. `adjust` may be NULL. */
int amsa_equivalence_open(amsa_trial *trial, amsa_equivalence_adjust *adjust, amsa_error *error);

/* As in amsa_method. */
void amsa_equivalence_start(amsa_trial *trial);
bool amsa_equivalence_iterate(amsa_trial *trial);
void amsa_equivalence_release(amsa_trial *trial);

#endif
