/* The methods that solve a mean-field game from its model, without the engine. */
#ifndef AMSA_METHODS_METHODS_H
#define AMSA_METHODS_METHODS_H

#include "systems/system.h"

/* As in amsa_system_kind. The trial's calls must have `iterate`. */
typedef struct amsa_method_kind {
  double (*bytes)(const amsa_problem *problem, int ranks);
  int (*open)(amsa_trial *trial, amsa_error *error);
} amsa_method_kind;

extern const amsa_method_kind amsa_omd_method, amsa_fictitious_play_method, amsa_newton_method;

/* Whether a game is small enough for amsa_newton_method. */
bool amsa_newton_suits(const amsa_game_info *info);

/* Whether `auto` leaves a problem to the engine only because of its size. */
bool amsa_newton_was_passed_over(const amsa_problem *problem);

/* The method that runs a problem whose steps are set, or NULL for the engine. */
const amsa_method_kind *amsa_method_of(const amsa_problem *problem);

#endif
