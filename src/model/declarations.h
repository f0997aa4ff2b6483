/* Whether a game reads only what its `setup` declares. The solvers tabulate, and leave out of the
 * equilibrium, whatever is declared not to depend on the crowd or the time. */
#ifndef AMSA_MODEL_DECLARATIONS_H
#define AMSA_MODEL_DECLARATIONS_H

#include "model/model.h"

/* Collective, and its failure is agreed. It takes two passes over the open model and a bounded
 * number of further calls, which do not depend on the ranks. */
int amsa_declarations_test(amsa_model *model, amsa_error *error);

#endif
