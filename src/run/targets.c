/* The settings under `unknowns` and `targets`. */
#include "base/text.h"
#include "results/import.h"
#include "run/settings.h"
#include "solver/unknowns.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define REFUSE(...) amsa_fail(error, AMSA_BAD_INPUT, __VA_ARGS__)

enum { LABEL_SIZE = 256, MOST_LISTED = 12 };

/* Lists what follows "SECTION." in the keys that have a value, and drops those left at `auto`. */
static int list_keys(amsa_settings *settings, const char *section, const char **names, int *count,
                     amsa_error *error) {
  amsa_config *config = settings->config;
  *count = 0;
  for (int i = 0; i < amsa_config_count(config); i++) {
    const char *key = amsa_config_key(config, i);
    if (!amsa_key_is_within(key, section)) continue;
    if (!amsa_config_has(config, key)) {
      amsa_config_remove(config, key);
      return list_keys(settings, section, names, count, error);
    }
    if (!key[strlen(section)])
      return *section == 'u' ? REFUSE("unknowns: it takes keys; write unknowns.game.KEY=[LOW,HIGH]")
                             : REFUSE("targets: it takes keys; write targets.NAME=VALUE");
    if (*count == AMSA_MAX_UNKNOWNS) return REFUSE("%s: amsa takes at most %d", section, *count);
    names[(*count)++] = amsa_arena_print(&settings->arena, "%s", key + strlen(section) + 1);
  }
  return amsa_arena_check(&settings->arena, error);
}

/* The config keeps the option and the field. */
static int bind_one(amsa_settings *settings, const char *section, amsa_option option, void *field,
                    amsa_error *error) {
  amsa_option *table = AMSA_NEW(&settings->arena, amsa_option, 2);
  AMSA_TRY(amsa_arena_check(&settings->arena, error));
  table[0] = option;
  return amsa_config_bind(settings->config, section, table, field, error);
}

/* ---- Unknowns ---- */

static int find_option(const amsa_game *calls, const char *key, const amsa_option **found,
                       amsa_error *error) {
  if (!amsa_key_is_within(key, "game") || !key[strlen("game")])
    return REFUSE("unknowns.%s: only a setting of the game can be unknown; write "
                  "unknowns.game.%s",
                  key, amsa_key_is_within(key, "game") ? "KEY" : key);
  const char *name = key + strlen("game."), *reals[64] = {"discount"};
  int count = 1;
  *found = NULL;
  for (const amsa_option *option = calls->options; option && option->name; option++) {
    if (option->type != AMSA_REAL && option->type != AMSA_REALS) continue;
    if (option->type == AMSA_REAL && count < 63) reals[count++] = option->name;
    if (!strcmp(option->name, name) || (!*found && !strcasecmp(option->name, name)))
      *found = option;
  }
  if (*found || strcasecmp(name, "discount") == 0) return AMSA_OK;
  const char *nearest = amsa_nearest_word(name, reals);
  if (nearest)
    return REFUSE("unknowns.%s: the game has no such real setting; did you mean game.%s?", key,
                  nearest);
  REFUSE("unknowns.%s: the game has no such real setting; choose from", key);
  for (int i = 0; i < count; i++)
    amsa_error_remedy(error, "%s%s game.%s", error->remedy, i ? "," : "", reals[i]);
  return AMSA_BAD_INPUT;
}

static int bind_bounds(amsa_settings *settings, amsa_unknowns *unknowns, int i, amsa_error *error) {
  const char *key = unknowns->key[i];
  const char *range = unknowns->option[i] ? unknowns->option[i]->range : "[0,1]";
  amsa_bounds *bounds = &unknowns->bounds[i];
  amsa_reals *given = AMSA_NEW(&settings->arena, amsa_reals, 1);
  amsa_option option = {.name = key, .type = AMSA_REALS, .range = range};
  AMSA_TRY(bind_one(settings, "unknowns", option, given, error));
  const double *value = given->values;
  if (given->rows || given->count < 1 || given->count > 2 || !isfinite(value[0]) ||
      !isfinite(value[given->count - 1]))
    return REFUSE("unknowns.%s: it takes a bracket [LOW,HIGH], or one value to start from", key);
  if (given->count == 1) {
    bounds->start = value[0];
    amsa_option_bounds(&option, &bounds->low, &bounds->high);
    return AMSA_OK;
  }
  if (value[0] == value[1])
    return REFUSE("unknowns.%s: the ends of its bracket are the same; give one value to start from",
                  key);
  *bounds = (amsa_bounds){fmin(value[0], value[1]), fmax(value[0], value[1]), true,
                          (value[0] + value[1]) / 2};
  return AMSA_OK;
}

int amsa_settings_bind_unknowns(amsa_settings *settings, amsa_error *error) {
  amsa_game_instance *game = &settings->game;
  amsa_unknowns *unknowns = settings->unknowns = AMSA_NEW(&settings->arena, amsa_unknowns, 1);
  double *start = AMSA_NEW(&settings->arena, double, AMSA_MAX_UNKNOWNS);
  void *parsed = amsa_arena_take(&settings->arena, 1, game->calls.data_size);
  AMSA_TRY(amsa_arena_check(&settings->arena, error));
  AMSA_TRY(list_keys(settings, "unknowns", unknowns->key, &unknowns->count, error));
  for (int i = 0; i < unknowns->count; i++) {
    AMSA_TRY(find_option(&game->calls, unknowns->key[i], &unknowns->option[i], error));
    AMSA_TRY(bind_bounds(settings, unknowns, i, error));
    start[i] = unknowns->bounds[i].start;
  }
  unknowns->unopened = *game;
  unknowns->unopened.data = memcpy(parsed, game->data, game->calls.data_size);
  amsa_unknowns_assign(unknowns, start, game);
  settings->problem.unknowns = unknowns->count ? unknowns : NULL;
  return AMSA_OK;
}

/* ---- Targets ---- */

/* Of an aggregate, or else its number; and after those, of an output. */
static const char *name_of(const amsa_game_instance *game, int index, char text[LABEL_SIZE]) {
  if (index >= game->info.aggregates) return game->info.output_names[index - game->info.aggregates];
  if (!game->calls.label ||
      !game->calls.label(game->data, AMSA_AXIS_AGGREGATE, index, text, LABEL_SIZE))
    snprintf(text, LABEL_SIZE, "%d", index);
  return text;
}

static int find_target(const amsa_game_instance *game, const char *name, int *index,
                       amsa_error *error) {
  int count = game->info.aggregates + game->info.outputs;
  char text[LABEL_SIZE];
  for (int exactly = 1; exactly >= 0; exactly--)
    for (*index = count - 1; *index >= 0; --*index)
      if ((exactly ? strcmp : strcasecmp)(name_of(game, *index, text), name) == 0) return AMSA_OK;
  int first = amsa_game_sees_whole(game) && game->info.outputs ? game->info.aggregates : 0;
  if (!count) return REFUSE("targets.%s: the game has no aggregates and no outputs", name);
  REFUSE("targets.%s: the game has no such aggregate or output; choose from", name);
  for (int i = first; i < count && i <= first + MOST_LISTED; i++)
    amsa_error_remedy(error, "%s%s %s", error->remedy, i > first ? "," : "",
                      i < first + MOST_LISTED ? name_of(game, i, text) : "...");
  return AMSA_BAD_INPUT;
}

/* A game that refuses an end should do so before anything is solved. */
static int try_ends(const amsa_unknowns *unknowns, amsa_error *error) {
  int code = AMSA_OK;
  for (int end = 0; unknowns->count == 1 && unknowns->bounds->bracket && end < 2 && !code; end++) {
    amsa_arena arena = {0};
    amsa_game_instance game;
    code = amsa_unknowns_open_game(unknowns, end ? &unknowns->bounds->high : &unknowns->bounds->low,
                                   &game, &arena, error);
    amsa_game_close(&game);
    amsa_arena_release(&arena);
  }
  return code;
}

int amsa_settings_bind_targets(amsa_settings *settings, amsa_error *error) {
  amsa_unknowns *unknowns = settings->unknowns;
  unknowns->unopened.terms.initial = settings->game.terms.initial;
  unknowns->unopened.terms.terminal_value = settings->game.terms.terminal_value;
  int count = 0;
  AMSA_TRY(list_keys(settings, "targets", unknowns->target, &count, error));
  for (int i = 0; i < count; i++) {
    AMSA_TRY(find_target(&settings->game, unknowns->target[i], &unknowns->index[i], error));
    amsa_option option = {.name = unknowns->target[i], .type = AMSA_REAL};
    AMSA_TRY(bind_one(settings, "targets", option, &unknowns->value[i], error));
  }
  if (count == unknowns->count) return try_ends(unknowns, error);
  return REFUSE("targets: there must be one for each unknown, but there are %d for %d; give "
                "unknowns.game.KEY=[LOW,HIGH] and targets.NAME=VALUE",
                count, unknowns->count);
}

/* ---- A result's values ---- */

int amsa_input_fix_unknowns(amsa_input *fixed, const amsa_input *input,
                            const amsa_settings *settings, const char *source, int64_t trial,
                            amsa_error *error) {
  const amsa_unknowns *unknowns = settings->unknowns;
  double values[AMSA_MAX_UNKNOWNS];
  char path[PATH_MAX], text[AMSA_REAL_TEXT];
  amsa_array array = amsa_array_plain("unknowns", AMSA_FLOAT64, values, "unknown", unknowns->count);
  AMSA_TRY(amsa_input_open(fixed, error));
  if (!source || amsa_import_array(amsa_import_path(source, path, sizeof path),
                                   trial < 0 ? 0 : trial, &array, NULL, &(amsa_error){0}))
    return REFUSE("unknowns: only a run finds them; give the result of one, or set the game's "
                  "values and add unknowns=auto targets=auto");
  fixed->game = input->game;
  fixed->system = input->system;
  AMSA_TRY(amsa_input_combine(input, fixed->base, error));
  amsa_config_remove(fixed->base, "unknowns");
  amsa_config_remove(fixed->base, "targets");
  amsa_config_remove(fixed->base, "stop.metric");
  for (int i = 0; i < unknowns->count; i++) {
    if (amsa_config_has(input->overrides, unknowns->key[i])) continue;
    const char *assignment = amsa_arena_print(&fixed->arena, "%s=%s", unknowns->key[i],
                                              amsa_format_real(values[i], text));
    AMSA_TRY(amsa_arena_check(&fixed->arena, error));
    AMSA_TRY(amsa_config_assign(fixed->base, assignment, error));
  }
  return AMSA_OK;
}
