/* game.initial and game.terminal_value: lists of numbers, or the files that hold them, as a
 * transition path has its two stationary results. Local. */
#ifndef AMSA_RUN_ENDPOINTS_H
#define AMSA_RUN_ENDPOINTS_H

#include "base/arena.h"
#include "config/config.h"
#include "model/game.h"

/* The first binds the game's terms. The second follows once it is open, and its arena keeps what is
 * read from files. */
int amsa_endpoints_bind(amsa_game_instance *game, amsa_config *config, amsa_arena *arena,
                        amsa_error *error);
int amsa_endpoints_read(amsa_game_instance *game, amsa_arena *arena, amsa_error *error);

/* Whether a key is one of the two, whose files may be given as FILE.h5:/DATASET. */
static inline bool amsa_is_endpoint(const char *key) {
  return amsa_key_is_within(key, "game.initial") || amsa_key_is_within(key, "game.terminal_value");
}

#endif
