/* A game file as a game like any other. docs/game-files.md gives the formats. A reader (csv.h or
 * hdf5_game.h) describes the game and loads a block into tables.h, which the callbacks look up. */
#ifndef AMSA_LOADERS_GAME_FILE_H
#define AMSA_LOADERS_GAME_FILE_H

#include "model/game.h"

extern const amsa_game amsa_game_file;

/* Whether the game is a file whose actions, for player 0 or 1, are numbered within each state. If
 * so, writes the action's name, which is empty if the state has fewer actions. */
bool amsa_game_file_own_action(const amsa_game_instance *game, int player, int64_t state,
                               int action, char *text, size_t size);

/* The other files from which an open game file takes values; NULL after the last. */
const char *amsa_game_file_source(const amsa_game_instance *game, int64_t index);

#endif
