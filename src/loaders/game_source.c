#include "loaders/game_source.h"

#include "base/error.h"
#include "config/config.h"
#include "loaders/game_file.h"
#include "loaders/plugin.h"
#include "model/game.h"

#include <string.h>
#include <strings.h>

enum { MOST_GAMES = 255 };

const amsa_option amsa_game_source_options[] = {
    {"name", AMSA_TEXT, offsetof(amsa_game_source, name), NULL, NULL,
     "A built-in game; `amsa games` lists them"},
    {"file", AMSA_PATH, offsetof(amsa_game_source, file), NULL, NULL,
     "A game as a CSV table, or as arrays in HDF5, .npz or .mat"},
    {"plugin", AMSA_PATH, offsetof(amsa_game_source, plugin), NULL, NULL,
     "A game as a shared library"},
    {0}};

static int find_built_in(const char *name, amsa_game *calls, amsa_error *error) {
  const char *names[MOST_GAMES + 1] = {0};
  for (int i = 0; i < MOST_GAMES && amsa_built_in_games[i]; i++) {
    names[i] = amsa_built_in_games[i]->name;
    if (strcasecmp(names[i], name) != 0) continue;
    *calls = *amsa_built_in_games[i];
    return AMSA_OK;
  }
  const char *nearest = amsa_nearest_word(name, names);
  if (nearest)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.name: there is no game %s; did you mean %s?",
                     name, nearest);
  return amsa_fail(error, AMSA_BAD_INPUT, "game.name: there is no game %s; %s", name,
                   strpbrk(name, "./") ? "give a path as game.file or game.plugin"
                                       : "`amsa games` lists them");
}

static int open_plugin(amsa_game_source *source, amsa_game *calls, amsa_error *error) {
  AMSA_TRY(amsa_plugin_open(source->plugin, "amsa_plugin_game", calls, sizeof *calls,
                            &source->library, error));
  amsa_plugin_reclaim(source->library, &calls->step);
  if (!calls->name) calls->name = source->plugin;
  return AMSA_OK;
}

int amsa_game_source_open(amsa_game_source *source, amsa_game *calls, amsa_error *error) {
  int given = !!source->name + !!source->file + !!source->plugin;
  if (given == 0)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game: give one of game.name, game.file and game.plugin, such as "
                     "game.name=random_mfg");
  if (given > 1)
    return amsa_fail(error, AMSA_BAD_INPUT, "game: %s and %s are both set; give only one",
                     source->name ? "game.name" : "game.file",
                     source->plugin ? "game.plugin" : "game.file");
  if (source->name) {
    AMSA_TRY(find_built_in(source->name, calls, error));
    source->name = calls->name;
    return AMSA_OK;
  }
  if (source->plugin) return open_plugin(source, calls, error);
  *calls = amsa_game_file;
  return AMSA_OK;
}

void amsa_game_source_close(amsa_game_source *source) {
  amsa_plugin_close(source->library);
  source->library = NULL;
}
