/* Matching keys with the options of a table. */
#include "config/entries.h"

#include "base/error.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The option that a name stands for: that of the same spelling, or else the only one that differs
 * in letter case. */
static const amsa_option *option_named(const amsa_option *options, const char *name) {
  const amsa_option *similar = NULL;
  int count = 0;
  for (const amsa_option *option = options; option->name; option++) {
    if (strcmp(option->name, name) == 0) return option;
    if (strcasecmp(option->name, name) == 0) similar = option, count++;
  }
  return count == 1 ? similar : NULL;
}

/* For `steps.policy: 0.1` or `game: sir`, which give a value to a whole section. */
static int refuse_bare_value(const amsa_entry *entry, const char *section,
                             const amsa_option *options, const char *key, amsa_error *error) {
  double number = 0;
  if (entry->value->kind == AMSA_LIST)
    return amsa_entry_refuse(entry, error, "takes keys such as %s, not a list", key);
  bool numeric = amsa_parse_real(entry->value->text, &number);
  const amsa_option *meant = option_named(options, numeric ? "initial" : "name");
  if (!meant || !*section)
    return amsa_entry_refuse(entry, error, "takes keys such as %s, not the value %.60s", key,
                             entry->yaml);
  return amsa_entry_refuse(entry, error, "takes keys, not a bare value; write %s.%s%s%.60s",
                           section, meant->name, entry->source.has_lines ? ": " : "=", entry->yaml);
}

/* The last entry that sets an option, or NULL. */
static int take_entry(amsa_config *config, const char *section, const amsa_option *options,
                      const amsa_binding *binding, const amsa_entry **found, amsa_error *error) {
  size_t skip = *section ? strlen(section) + 1 : 0;
  for (int i = 0; i < config->entry_count; i++) {
    amsa_entry *entry = &config->entries[i];
    if (amsa_key_is_below(binding->key, entry->key) && !amsa_node_is_auto(entry->value))
      return refuse_bare_value(entry, section, options, binding->key, error);
    if (amsa_key_is_below(entry->key, binding->key))
      return amsa_entry_refuse(entry, error, "%s takes a value, not keys below it", binding->key);
    if (strcasecmp(entry->key, binding->key) != 0 ||
        option_named(options, entry->key + skip) != binding->option)
      continue;
    if (*found && (*found)->source.order == entry->source.order)
      return amsa_entry_refuse_twice(entry, *found, error);
    entry->taken = true;
    *found = entry;
  }
  if (*found && amsa_node_is_blank((*found)->value))
    return amsa_entry_refuse(*found, error, "has no value; give one, or `auto` for the default");
  return AMSA_OK;
}

static int set_default(amsa_config *config, const amsa_binding *binding, amsa_error *error) {
  const amsa_option *option = binding->option;
  if (!option->initial)
    return amsa_entry_convert(&config->arena, NULL, option, binding->field, error);
  char folder[PATH_MAX];
  amsa_entry entry = {.key = binding->key, .source = {"the option's default", ".", false, 0}};
  if (option->type == AMSA_PATH && getcwd(folder, sizeof folder)) entry.source.directory = folder;
  if (amsa_yaml_parse(&config->arena, option->initial, &entry.value, &entry.line, error))
    return amsa_error_place(error, "the default of %s", binding->key);
  return amsa_entry_convert(&config->arena, &entry, option, binding->field, error);
}

/* A key that is bound again keeps its position and takes the new field. */
static int remember(amsa_config *config, amsa_binding binding, amsa_error *error) {
  int index = 0;
  while (index < config->binding_count && strcmp(config->bindings[index].key, binding.key) != 0)
    index++;
  amsa_binding *bindings =
      amsa_arena_grow(&config->arena, config->bindings, index + 1, sizeof binding);
  if (!bindings) return amsa_arena_check(&config->arena, error);
  config->bindings = bindings;
  bindings[index] = binding;
  config->binding_count += index == config->binding_count;
  return AMSA_OK;
}

int amsa_config_bind(amsa_config *config, const char *section, const amsa_option *options,
                     void *target, amsa_error *error) {
  for (const amsa_option *option = options; option && option->name; option++) {
    amsa_binding binding = {
        amsa_arena_print(&config->arena, "%s%s%s", section, *section ? "." : "", option->name),
        option, (char *)target + option->offset};
    if (!binding.key) return amsa_arena_check(&config->arena, error);
    const amsa_entry *entry = NULL;
    AMSA_TRY(take_entry(config, section, options, &binding, &entry, error));
    AMSA_TRY(entry && !amsa_node_is_auto(entry->value)
                 ? amsa_entry_convert(&config->arena, entry, option, binding.field, error)
                 : set_default(config, &binding, error));
    AMSA_TRY(remember(config, binding, error));
  }
  return AMSA_OK;
}
