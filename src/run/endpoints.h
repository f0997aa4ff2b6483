/* game.initial and game.terminal_value: lists of numbers, or the files that hold them, as a
 * transition path has its two stationary results. Local. */
#ifndef AMSA_RUN_ENDPOINTS_H
#define AMSA_RUN_ENDPOINTS_H

#include "base/arena.h"
#include "config/config.h"
#include "model/game.h"

/* Binds the game's terms, and opens it. The arena keeps what is read from files. */
int amsa_open_with_endpoints(amsa_game_instance *game, amsa_config *config, amsa_arena *arena,
                             amsa_error *error);

#endif
