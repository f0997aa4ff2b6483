/* Whether a game keeps the promises of amsa/game.h. `amsa check` runs this on any game. */
#ifndef AMSA_MODEL_CONFORMANCE_H
#define AMSA_MODEL_CONFORMANCE_H

#include "model/model.h"

/* How much of the game was tested: all of a small one, and blocks of states of a large one. */
typedef struct amsa_conformance {
  int64_t states, rows, draws;
  int fields;  /* populations and times in which each row was evaluated */
  bool pushed; /* the game was small enough to push whole distributions through it */
} amsa_conformance;

/* Local, and within seconds for a game of any size. The game must be open, with no model open on
 * it: this calls its `load`. The first broken promise is returned as bad input. */
int amsa_conformance_test(const amsa_game_instance *game, amsa_conformance *report,
                          amsa_error *error);

/* Collective, with failures agreed. Only whether an open model's game reads no more than its
 * `setup` declares: the solvers tabulate, and leave out of the equilibrium, whatever is declared
 * not to depend on the crowd or the time. It takes two passes and a bounded number of further
 * calls. */
int amsa_declarations_test(amsa_model *model, amsa_error *error);

#endif
