/* Matching keys with the options of a table, and what an unknown key may be a slip for. */
#include "config/entries.h"

#include "base/error.h"
#include "base/text.h"

#include <ctype.h>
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

const char *amsa_config_file(const amsa_config *config, int index, const char **key) {
  for (const amsa_binding *at = config->bindings; at < config->bindings + config->binding_count;
       at++) {
    const char *path = at->option->type == AMSA_PATH ? *(const char *const *)at->field : NULL;
    *key = at->key;
    if (path && index-- == 0) return path;
  }
  return NULL;
}

/* ---- Unknown keys ---- */

enum { LONGEST = 256, FAR = 2 * LONGEST };

static int least(int a, int b) { return a < b ? a : b; }

static bool alike(char a, char b) { return tolower((unsigned char)a) == tolower((unsigned char)b); }

/* The letters to insert, delete, replace or swap (the optimal string alignment distance). */
static int distance(const char *a, int m, const char *b, int n) {
  if (m >= LONGEST || n >= LONGEST) return FAR;
  int rows[3][LONGEST] = {{0}};
  for (int i = 0; i <= m; i++) {
    int *row = rows[i % 3];
    const int *last = rows[(i + 2) % 3], *second_last = rows[(i + 1) % 3];
    for (int j = 0; j <= n; j++) {
      row[j] = i + j;
      if (i && j)
        row[j] = least(least(last[j], row[j - 1]) + 1, last[j - 1] + !alike(a[i - 1], b[j - 1]));
      if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
        row[j] = least(row[j], second_last[j - 2] + 1);
    }
  }
  return rows[m % 3][n];
}

/* The distance if it is small enough for a slip, or one word is a part of the other; else FAR. */
static int slip(const char *word, int m, const char *meant, int n) {
  int found = distance(word, m, meant, n), shorter = least(m, n);
  if (3 * found <= (m > n ? m : n)) return found;
  bool same_start = strncasecmp(word, meant, (size_t)shorter) == 0;
  bool same_end = strncasecmp(word + m - shorter, meant + n - shorter, (size_t)shorter) == 0;
  return shorter >= 3 && (same_start || same_end) ? found : FAR;
}

const char *amsa_nearest_word(const char *word, const char *const *candidates) {
  const char *nearest = NULL;
  for (int best = FAR; *candidates; candidates++) {
    int found = slip(word, (int)strlen(word), *candidates, (int)strlen(*candidates));
    if (found < best) best = found, nearest = *candidates;
  }
  return nearest;
}

/* Compares keys part by part. *length is how much of `known` the key stands for. */
static int key_slip(const char *key, const char *known, int *length) {
  int total = 0;
  for (const char *at = known;; at++, key++) {
    int m = (int)strcspn(key, "."), n = (int)strcspn(at, ".");
    total += slip(key, m, at, n);
    key += m, at += n;
    *length = (int)(at - known);
    if (!*key || !*at) return *key ? FAR : total;
  }
}

static const char *last_part(const char *key) {
  const char *dot = strrchr(key, '.');
  return dot ? dot + 1 : key;
}

/* A misspelt key, or else the right name in the wrong section. */
static const char *nearest_key(const amsa_config *config, const char *key, int *length) {
  const char *nearest = NULL, *name = last_part(key);
  for (int i = 0, best = FAR; i < config->binding_count; i++) {
    const char *known = config->bindings[i].key;
    int size = 0, found = key_slip(key, known, &size);
    if (found >= FAR) size = (int)strlen(known);
    if (found >= FAR && name == key)
      found =
          LONGEST + slip(key, (int)strlen(key), last_part(known), (int)strlen(last_part(known)));
    else if (found >= FAR && strcasecmp(name, last_part(known)) == 0 &&
             strchr(key, '.') + 1 == name)
      found = LONGEST;
    if (found < best) best = found, nearest = known, *length = size;
  }
  return nearest;
}

/* The names that may follow the first `prefix` characters of a key. */
static void list_names(const amsa_config *config, const char *key, size_t prefix, char *list,
                       size_t size) {
  for (int i = 0; i < config->binding_count; i++) {
    const char *known = config->bindings[i].key;
    if (strncasecmp(known, key, prefix) != 0) continue;
    size_t end = prefix + strcspn(known + prefix, "."), used = strlen(list);
    bool listed = false;
    for (int j = 0; j < i; j++) listed |= strncmp(config->bindings[j].key, known, end + 1) == 0;
    if (!listed)
      snprintf(list + used, size - used, "%s%.*s", used ? ", " : "", (int)(end - prefix),
               known + prefix);
  }
}

static int refuse_unknown(const amsa_config *config, const amsa_entry *entry, amsa_error *error) {
  int length = 0;
  const char *nearest = nearest_key(config, entry->key, &length);
  if (nearest)
    return amsa_entry_refuse(entry, error, "unknown key; did you mean %.*s?", length, nearest);
  char list[600] = "";
  for (int prefix = (int)strlen(entry->key); prefix >= 0; prefix--) {
    if (prefix && entry->key[prefix - 1] != '.') continue;
    list_names(config, entry->key, (size_t)prefix, list, sizeof list);
    if (*list)
      return amsa_entry_refuse(entry, error, "unknown key; the keys %s%.*s are %s",
                               prefix ? "of " : "at the top", prefix ? prefix - 1 : 0, entry->key,
                               list);
  }
  return amsa_entry_refuse(entry, error, "unknown key");
}

int amsa_config_check_unused(const amsa_config *config, amsa_error *error) {
  for (int i = 0; i < config->entry_count; i++) {
    const amsa_entry *entry = &config->entries[i];
    bool known = entry->taken;
    for (int j = 0; j < config->binding_count && !known; j++) /* as `steps: auto` is */
      known = amsa_key_is_below(config->bindings[j].key, entry->key);
    if (!known) return refuse_unknown(config, entry, error);
  }
  return AMSA_OK;
}
