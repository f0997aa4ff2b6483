#include "run/endpoints.h"

#include "base/text.h"
#include "results/import.h"
#include "run/input.h"
#include "solver/roots.h"

#include <math.h>

static bool names_file(const amsa_config *config, const char *key) {
  const char *text = amsa_setting_text(config, key);
  double number = 0;
  return text && amsa_config_has(config, key) && *text != '[' && !amsa_parse_real(text, &number);
}

/* A plugin may have had a key before amsa did. */
static bool is_games_own(const amsa_game_instance *game, const char *name) {
  for (const amsa_option *own = game->calls.options; own && own->name; own++)
    if (strcmp(own->name, name) == 0) return true;
  return false;
}

/* The terms' table, with a path in place of each list that the settings give as a file. */
static int bind_terms(amsa_game_instance *game, amsa_config *config, amsa_arena *arena,
                      amsa_error *error) {
  int count = 1;
  while (amsa_game_term_options[count - 1].name) count++;
  amsa_option *options = AMSA_NEW(arena, amsa_option, count);
  AMSA_TRY(amsa_arena_check(arena, error));
  for (int from = 0, to = 0; from < count - 1; from++)
    if (!is_games_own(game, amsa_game_term_options[from].name))
      options[to++] = amsa_game_term_options[from];
  for (amsa_option *option = options; option->name; option++) {
    bool initial = strcmp(option->name, "initial") == 0;
    if (option->type != AMSA_REALS ||
        !names_file(config, initial ? "game.initial" : "game.terminal_value"))
      continue;
    *option = (amsa_option){.name = option->name,
                            .type = AMSA_PATH,
                            .offset = initial ? offsetof(amsa_game_terms, initial_file)
                                              : offsetof(amsa_game_terms, terminal_file)};
  }
  return amsa_config_bind(config, "game", options, &game->terms, error);
}

static int read_found_discount(const char *path, const amsa_config *saved, double *discount,
                               amsa_error *error) {
  double found[AMSA_MAX_UNKNOWNS];
  int count = 0, index = 0;
  for (int i = 0; i < amsa_config_count(saved) && count < AMSA_MAX_UNKNOWNS; i++) {
    if (amsa_key_is_within(amsa_config_key(saved, i), "unknowns.game.discount")) index = count;
    count += amsa_key_is_within(amsa_config_key(saved, i), "unknowns");
  }
  amsa_array array = amsa_array_plain("unknowns", AMSA_FLOAT64, found, "unknown", count);
  AMSA_TRY(amsa_import_array(path, 0, &array, NULL, error));
  *discount = found[index];
  return AMSA_OK;
}

static int read_discount(const char *path, amsa_config *saved, amsa_arena *arena, double *discount,
                         amsa_error *error) {
  amsa_h5_file file;
  amsa_error ignored = {0}; /* a file that is no result is reported when its values are read */
  const char *yaml = NULL;
  if (amsa_h5_open(&file, path, &ignored)) return AMSA_OK;
  amsa_h5_text(&file, "/", "config", arena, &yaml, &ignored);
  amsa_h5_close(&file);
  if (!yaml || amsa_config_read_saved(saved, yaml, path, &ignored)) return AMSA_OK;
  if (amsa_config_has(saved, "unknowns.game.discount"))
    return read_found_discount(path, saved, discount, error);
  const char *text = amsa_setting_text(saved, "game.discount");
  if (!text || !amsa_parse_real(text, discount)) *discount = 1;
  return AMSA_OK;
}

/* A result's values go on from the horizon, so by default its discount holds before that too. */
static int inherit_discount(amsa_game_terms *terms, amsa_arena *arena, amsa_error *error) {
  amsa_config *saved = amsa_config_create();
  int code = saved ? read_discount(terms->terminal_file, saved, arena, &terms->discount, error)
                   : amsa_fail(error, AMSA_FAILED, "out of memory");
  amsa_config_destroy(saved);
  return code;
}

/* /solution/NAME of the first trial. */
static int read_vector(const amsa_game_info *info, const char *file, const char *name,
                       amsa_reals *list, amsa_arena *arena, amsa_error *error) {
  double *values = AMSA_NEW(arena, double, info->populations * info->states);
  AMSA_TRY(amsa_arena_check(arena, error));
  amsa_array array = amsa_array_plain(name, AMSA_FLOAT64, values, "state", info->states);
  if (info->populations > 1)
    array = amsa_array_widen(
        amsa_array_plain(name, AMSA_FLOAT64, values, "population", info->populations), "state",
        info->states);
  int64_t trials = 1;
  AMSA_TRY(amsa_import_array(file, 0, &array, &trials, error));
  if (trials > 1) amsa_note(error, "%s has several trials; this takes trial 0", file);
  /* Rounding leaves a density a little below 0 where it should be 0. */
  for (int64_t i = 0; strcmp(name, "mean_field") == 0 && i < info->populations * info->states; i++)
    if (values[i] > -1e-12) values[i] = fmax(values[i], 0);
  *list = (amsa_reals){.values = values, .count = info->populations * info->states};
  return AMSA_OK;
}

int amsa_endpoints_bind(amsa_game_instance *game, amsa_config *config, amsa_arena *arena,
                        amsa_error *error) {
  amsa_game_terms *terms = &game->terms;
  AMSA_TRY(bind_terms(game, config, arena, error));
  if (!terms->terminal_file || !isnan(terms->discount)) return AMSA_OK;
  return inherit_discount(terms, arena, error);
}

int amsa_endpoints_read(amsa_game_instance *game, amsa_arena *arena, amsa_error *error) {
  amsa_game_terms *terms = &game->terms;
  if (terms->initial_file &&
      read_vector(&game->info, terms->initial_file, "mean_field", &terms->initial, arena, error))
    return amsa_error_key(error, "game.initial");
  if (terms->terminal_file &&
      read_vector(&game->info, terms->terminal_file, "value", &terms->terminal_value, arena, error))
    return amsa_error_key(error, "game.terminal_value");
  return AMSA_OK;
}
