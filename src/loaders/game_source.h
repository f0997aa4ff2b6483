/* Finding a game's descriptor: built in, a reader of game files, or a plugin. */
#ifndef AMSA_LOADERS_GAME_SOURCE_H
#define AMSA_LOADERS_GAME_SOURCE_H

#include <amsa/game.h>

/* game.name, game.file and game.plugin: exactly one is set. */
typedef struct amsa_game_source {
  const char *name, *file, *plugin;
  void *library; /* the open plugin */
} amsa_game_source;

extern const amsa_option amsa_game_source_options[];

/* Local. A reader's own options include `file`, so binding the game's options to the section "game"
 * gives it the path. amsa_game_source_close follows always, after the game was closed. */
int amsa_game_source_open(amsa_game_source *source, amsa_game *calls, amsa_error *error);
void amsa_game_source_close(amsa_game_source *source);

#endif
