/* The list of keys, and how one source overrides another. */
#include "config/entries.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

amsa_config *amsa_config_create(void) { return calloc(1, sizeof(amsa_config)); }

void amsa_config_destroy(amsa_config *config) {
  if (config) amsa_arena_release(&config->arena);
  free(config);
}

bool amsa_key_is_below(const char *key, const char *section) {
  size_t length = strlen(section);
  return !length || (strncasecmp(key, section, length) == 0 && key[length] == '.');
}

bool amsa_key_is_within(const char *key, const char *section) {
  return strcasecmp(key, section) == 0 || amsa_key_is_below(key, section);
}

static int place_at(const amsa_entry *entry, const char *key, amsa_error *error) {
  if (*key) amsa_error_key(error, key);
  if (!entry->source.has_lines) return amsa_error_place(error, "%s", entry->source.place);
  return amsa_error_place(error, "%s:%d", entry->source.place, entry->line);
}

int amsa_entry_refuse(const amsa_entry *entry, amsa_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  amsa_fail_list(error, AMSA_BAD_INPUT, format, arguments);
  va_end(arguments);
  return place_at(entry, entry->key, error);
}

int amsa_entry_refuse_twice(const amsa_entry *entry, const amsa_entry *first, amsa_error *error) {
  if (!entry->source.has_lines) return amsa_entry_refuse(entry, error, "given twice; keep one");
  return amsa_entry_refuse(entry, error, "given twice (also on line %d); keep one", first->line);
}

static void drop(amsa_config *config, bool (*matches)(const char *, const char *),
                 const char *key) {
  int kept = 0;
  for (int i = 0; i < config->entry_count; i++)
    if (!matches(config->entries[i].key, key)) config->entries[kept++] = config->entries[i];
  config->entry_count = kept;
}

int amsa_entry_clear_below(amsa_config *config, const char *key, amsa_error *error) {
  drop(config, amsa_key_is_below, key);
  const char **cleared =
      amsa_arena_grow(&config->arena, config->cleared, config->cleared_count + 1, sizeof key);
  if (!cleared) return amsa_arena_check(&config->arena, error);
  config->cleared = cleared;
  cleared[config->cleared_count++] = key;
  return AMSA_OK;
}

static bool is_same(const char *key, const char *other) { return strcmp(key, other) == 0; }
static bool is_above(const char *key, const char *other) { return amsa_key_is_below(other, key); }

/* One source must not set a key twice, or both a key and one below it. */
static int check_conflicts(const amsa_config *config, const amsa_entry *entry, amsa_error *error) {
  for (int i = 0; i < config->entry_count; i++) {
    const amsa_entry *old = &config->entries[i];
    if (old->source.order != entry->source.order) continue;
    if (is_same(old->key, entry->key)) return amsa_entry_refuse_twice(entry, old, error);
    if (is_above(entry->key, old->key) ||
        (is_above(old->key, entry->key) && !amsa_node_is_auto(old->value)))
      return amsa_entry_refuse(entry, error, "contradicts %s above it; keep one", old->key);
  }
  return AMSA_OK;
}

int amsa_entry_add(amsa_config *config, amsa_entry entry, amsa_error *error) {
  AMSA_TRY(check_conflicts(config, &entry, error));
  if (config->entry_count >= AMSA_MAX_CONFIG_KEYS)
    return amsa_entry_refuse(&entry, error, "more keys than the limit of %d", AMSA_MAX_CONFIG_KEYS);
  entry.yaml = amsa_node_text(&config->arena, entry.value);
  amsa_entry *entries =
      amsa_arena_grow(&config->arena, config->entries, config->entry_count + 1, sizeof entry);
  if (!entries || !entry.yaml) return amsa_arena_check(&config->arena, error);
  config->entries = entries;
  /* An empty heading, with all its lines commented out, overrides nothing. */
  if (!amsa_node_is_blank(entry.value)) AMSA_TRY(amsa_entry_clear_below(config, entry.key, error));
  drop(config, is_same, entry.key);
  int kept = 0;
  for (int i = 0; i < config->entry_count; i++)
    if (!is_above(entries[i].key, entry.key) || !amsa_node_is_auto(entries[i].value))
      entries[kept++] = entries[i];
  entries[kept] = entry;
  config->entry_count = kept + 1;
  return AMSA_OK;
}

int amsa_config_merge(amsa_config *config, const amsa_config *other, amsa_error *error) {
  amsa_arena *arena = &config->arena;
  for (int i = 0; i < other->cleared_count; i++) {
    const char *key = amsa_arena_print(arena, "%s", other->cleared[i]);
    AMSA_TRY(key ? amsa_entry_clear_below(config, key, error) : amsa_arena_check(arena, error));
  }
  int earlier = config->source_count;
  config->source_count += other->source_count;
  for (int i = 0; i < other->entry_count; i++) {
    amsa_entry entry = other->entries[i];
    entry.key = amsa_arena_print(arena, "%s", entry.key);
    entry.value = amsa_node_copy(arena, entry.value);
    entry.source.place = amsa_arena_print(arena, "%s", entry.source.place);
    entry.source.directory = amsa_arena_print(arena, "%s", entry.source.directory);
    entry.source.order += earlier;
    entry.taken = false;
    AMSA_TRY(amsa_arena_check(arena, error));
    AMSA_TRY(amsa_entry_add(config, entry, error));
  }
  return AMSA_OK;
}

bool amsa_config_has(const amsa_config *config, const char *key) {
  for (int i = config->entry_count - 1; i >= 0; i--) {
    const amsa_entry *entry = &config->entries[i];
    if (amsa_key_is_within(entry->key, key) && !amsa_node_is_auto(entry->value)) return true;
  }
  return false;
}

void amsa_config_remove(amsa_config *config, const char *key) {
  drop(config, amsa_key_is_within, key);
}

int amsa_config_count(const amsa_config *config) { return config->entry_count; }

const char *amsa_config_key(const amsa_config *config, int index) {
  return config->entries[index].key;
}

const char *amsa_config_value(const amsa_config *config, int index) {
  return config->entries[index].yaml;
}

int amsa_config_place(const amsa_config *config, const char *key, amsa_error *error) {
  for (int i = config->entry_count - 1; i >= 0; i--)
    if (amsa_key_is_within(config->entries[i].key, key))
      return place_at(&config->entries[i], key, error);
  return amsa_error_key(error, key);
}
