/* Real settings of a game that are to be found, so that its aggregates or outputs meet targets; and
 * the game under one choice of them. */
#ifndef AMSA_SOLVER_UNKNOWNS_H
#define AMSA_SOLVER_UNKNOWNS_H

#include "solver/roots.h"
#include "solver/trial.h"

typedef struct amsa_unknowns {
  int count;
  const char *key[AMSA_MAX_UNKNOWNS];           /* such as "game.price" */
  const amsa_option *option[AMSA_MAX_UNKNOWNS]; /* the game's; NULL for its discount */
  amsa_bounds bounds[AMSA_MAX_UNKNOWNS];

  const char *target[AMSA_MAX_UNKNOWNS];
  double value[AMSA_MAX_UNKNOWNS];
  int index[AMSA_MAX_UNKNOWNS]; /* among the aggregates, and then the outputs */

  amsa_game_instance unopened; /* with its options as they were parsed */
} amsa_unknowns;

/* Local. Gives the values to a game that is not yet open. They must last as long as it does. */
void amsa_unknowns_assign(const amsa_unknowns *unknowns, const double *values,
                          amsa_game_instance *game);

/* Local. Opens the game under these values, or fails with them in the message. amsa_game_close
 * follows always. */
int amsa_unknowns_open_game(const amsa_unknowns *unknowns, const double *values,
                            amsa_game_instance *game, amsa_arena *arena, amsa_error *error);

/* Local. Each target's distance from its value in a scored trial: over a horizon, its mean's. */
void amsa_unknowns_find_misses(const amsa_unknowns *unknowns, const amsa_trial *trial,
                               double *miss);

/* Local. Writes "game.price = 1.5, game.cost = 2". */
enum { AMSA_VALUES_TEXT = 256 };
const char *amsa_unknowns_print(const amsa_unknowns *unknowns, const double *values,
                                char text[AMSA_VALUES_TEXT]);

/* A trial of the game under some values. It must not move in memory. */
typedef struct amsa_attempt {
  double values[AMSA_MAX_UNKNOWNS];
  amsa_game_instance game;
  amsa_model model;
  amsa_problem problem;
  amsa_trial trial;
  amsa_arena arena;
} amsa_attempt;

/* Local. The problem that each attempt solves, in the game at the start. */
void amsa_attempt_problem(const amsa_problem *search, amsa_problem *problem);

/* Collective, with failures agreed. Opens it for the trial of a search. amsa_attempt_close follows
 * always, and is harmless on a zeroed one. */
int amsa_attempt_open(amsa_attempt *self, const amsa_trial *search, const double *values,
                      amsa_error *error);
void amsa_attempt_close(amsa_attempt *self);

/* Collective, with failures agreed. Goes on where another attempt stands, as a resume would. */
int amsa_attempt_take_over(amsa_attempt *self, amsa_attempt *other, amsa_error *error);

/* They solve the game for one choice of the unknowns after another, by problem->attempt_method. */
extern const amsa_method amsa_exact_search_method, amsa_sampled_search_method;

#endif
