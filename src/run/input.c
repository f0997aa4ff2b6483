#include "run/input.h"

#include "base/error.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

int amsa_input_open(amsa_input *input, amsa_error *error) {
  *input = (amsa_input){.base = amsa_config_create(), .overrides = amsa_config_create()};
  return input->base && input->overrides ? AMSA_OK : amsa_fail(error, AMSA_FAILED, "out of memory");
}

void amsa_input_close(amsa_input *input) {
  amsa_config_destroy(input->base);
  amsa_config_destroy(input->overrides);
  amsa_arena_release(&input->arena);
  *input = (amsa_input){0};
}

int amsa_input_add_file(amsa_input *input, const char *path, amsa_error *error) {
  if (!path) return AMSA_OK;
  char folder[PATH_MAX];
  bool relative = *path != '/' && getcwd(folder, sizeof folder);
  path =
      amsa_arena_print(&input->arena, "%s%s%s", relative ? folder : "", relative ? "/" : "", path);
  const char **files =
      amsa_arena_grow(&input->arena, input->files, input->file_count + 1, sizeof path);
  AMSA_TRY(amsa_arena_check(&input->arena, error));
  input->files = files;
  files[input->file_count++] = path;
  return AMSA_OK;
}

const char *amsa_setting_text(const amsa_config *config, const char *key) {
  const char *similar = NULL;
  for (int i = 0; i < amsa_config_count(config); i++) {
    if (strcmp(amsa_config_key(config, i), key) == 0) return amsa_config_value(config, i);
    if (strcasecmp(amsa_config_key(config, i), key) == 0) similar = amsa_config_value(config, i);
  }
  return similar;
}

/* Loading a library runs its code, and a result may come from anyone. */
static int refuse_unnamed_plugin(const amsa_input *input, const char *key, const char *path,
                                 amsa_error *error) {
  if (!amsa_config_has(input->base, key) || amsa_config_has(input->overrides, key)) return AMSA_OK;
  char real[PATH_MAX];
  const char *library = amsa_config_path(input->base, key);
  if (!library) library = "LIBRARY";
  if (realpath(library, real)) library = real;
  const char *quote = strpbrk(library, " '&;()<>|*?#") ? "\"" : "";
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: it was made with a plugin, which is loaded only if you name it; if you "
                   "trust that library, add %s=%s%s%s",
                   path, key, quote, library, quote);
}

int amsa_input_open_saved(amsa_input *input, const char *yaml, const char *path,
                          const amsa_input *given, amsa_error *error) {
  AMSA_TRY(amsa_input_open(input, error));
  input->game = given->game;
  input->system = given->system;
  AMSA_TRY(amsa_config_read_saved(input->base, yaml, path, error));
  AMSA_TRY(amsa_input_combine(given, input->overrides, error));
  AMSA_TRY(refuse_unnamed_plugin(input, "game.plugin", path, error));
  return refuse_unnamed_plugin(input, "system.plugin", path, error);
}

/* An override of `key`, to `value` unless that is NULL, makes these keys of the base obsolete. */
static const struct {
  const char *key, *value, *obsolete[2];
} choices[] = {{"game.name", NULL, {"game.file", "game.plugin"}},
               {"game.file", NULL, {"game.name", "game.plugin"}},
               {"game.plugin", NULL, {"game.name", "game.file"}},
               {"game.criterion", "average", {"game.discount", "game.horizon"}},
               {"game.criterion", "discounted", {"game.horizon"}},
               {"system.name", NULL, {"system.plugin"}},
               {"system.plugin", NULL, {"system.name"}},
               {"sampler.name", "agents", {"sampler.draws"}},
               {"sampler.name", "states", {"sampler.agents"}},
               {"sampler.name", "exact", {"sampler.agents", "sampler.draws"}},
               {"start.policy", NULL, {"start.file"}},
               {"start.file", NULL, {"start.policy"}},
               {"metrics.exploitability", "false", {"metrics.passes"}}};

int amsa_input_combine(const amsa_input *input, amsa_config *config, amsa_error *error) {
  AMSA_TRY(amsa_config_merge(config, input->base, error));
  for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
    const char *value = amsa_setting_text(input->overrides, choices[i].key);
    if (!value || !amsa_config_has(input->overrides, choices[i].key)) continue;
    if (choices[i].value && strcasecmp(value, choices[i].value) != 0) continue;
    for (int j = 0; j < 2 && choices[i].obsolete[j]; j++)
      amsa_config_remove(config, choices[i].obsolete[j]);
  }
  return amsa_config_merge(config, input->overrides, error);
}

/* Whether the base names a game or system, and the overrides another. */
static bool replaced(const amsa_input *input, const char *section) {
  static const char *const sources[] = {"name", "file", "plugin"};
  bool named = false, changed = false;
  for (int i = 0; i < 3; i++) {
    char key[32];
    snprintf(key, sizeof key, "%s.%s", section, sources[i]);
    const char *before = amsa_setting_text(input->base, key);
    const char *after = amsa_setting_text(input->overrides, key);
    named |= before != NULL;
    changed |= after && (!before || strcmp(before, after) != 0);
  }
  return named && changed;
}

static bool declares(const amsa_option *options, const char *name) {
  for (; options && options->name; options++)
    if (amsa_key_is_within(name, options->name)) return true;
  return false;
}

void amsa_input_drop_foreign(const amsa_input *input, amsa_config *config, const char *section,
                             const amsa_option *own, const amsa_option *reserved,
                             amsa_error *error) {
  if (!replaced(input, section)) return;
  char dropped[256] = "";
  for (int i = 0; i < amsa_config_count(input->base); i++) {
    const char *key = amsa_config_key(input->base, i), *name = strchr(key, '.');
    if (!name++ || !amsa_key_is_within(key, section) || !amsa_config_has(config, key)) continue;
    if (amsa_setting_text(input->overrides, key) || declares(own, name) || declares(reserved, name))
      continue;
    size_t length = strlen(dropped);
    snprintf(dropped + length, sizeof dropped - length, "%s%s", length ? ", " : "", key);
    amsa_config_remove(config, key);
  }
  if (dropped[0]) amsa_note(error, "left out with the %s that was replaced: %s", section, dropped);
}
