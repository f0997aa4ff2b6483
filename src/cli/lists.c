/* amsa games and amsa options. */
#include "cli/cli.h"
#include "run/settings.h"

#include <inttypes.h>

static const char *kind_name(const amsa_game *game) {
  static const char *const names[] = {"mfg", "mdp", "zero_sum"};
  return names[game->kind];
}

static void print_game(const amsa_game *game) {
  printf("%s (%s): %s\n", game->name, kind_name(game), game->summary);
  static const char *const criteria[] = {NULL, "average", "discounted", "finite"};
  if (game->criterion) printf("By default: game.criterion = %s", criteria[game->criterion]);
  if (game->discount > 0) printf(", game.discount = %g", game->discount);
  if (game->horizon) printf(", game.horizon = %" PRId64, game->horizon);
  puts("\n");
  amsa_options_print(stdout, "game", game->options);
  puts("\nAs for every game:");
  amsa_options_print(stdout, "game", amsa_game_term_options);
}

static int list_games(const amsa_cli *cli, amsa_error *error) {
  if (cli->count > 1) return amsa_cli_misuse(cli, error, "give at most one name");
  if (cli->count == 0) {
    for (const amsa_game *const *game = amsa_built_in_games; *game; game++)
      printf("%-30s %-9s %s\n", (*game)->name, kind_name(*game), (*game)->summary);
    return AMSA_OK;
  }
  amsa_game_source source = {.name = cli->words[0]};
  amsa_game game;
  int code = amsa_game_source_open(&source, &game, error);
  if (!code) print_game(&game);
  amsa_game_source_close(&source);
  return code;
}

static int list_options(const amsa_cli *cli, amsa_error *error) {
  if (cli->count) return amsa_cli_misuse(cli, error, "%s: there are no arguments", cli->words[0]);
  amsa_settings_print_options(stdout);
  return AMSA_OK;
}

const amsa_command amsa_command_games = {.name = "games",
                                         .usage = "[NAME]",
                                         .summary =
                                             "List the built-in games, or one game's parameters",
                                         .run = list_games};

const amsa_command amsa_command_options = {.name = "options",
                                           .usage = "",
                                           .summary = "List the settings with their defaults",
                                           .run = list_options};
