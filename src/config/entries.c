/* From files, texts and assignments to a list of dotted keys, in which one source overrides
 * another. */
#include "config/entries.h"

#include "base/error.h"
#include "config/path.h"

#include <ctype.h>
#include <libgen.h>
#include <limits.h>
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

/* Drops all below a key, whose text is the config's own. */
static int clear_below(amsa_config *config, const char *key, amsa_error *error) {
  drop(config, amsa_key_is_below, key);
  const char **cleared =
      amsa_arena_grow(&config->arena, config->cleared, config->cleared_count + 1, sizeof key);
  if (!cleared) return amsa_arena_check(&config->arena, error);
  config->cleared = cleared;
  cleared[config->cleared_count++] = key;
  return AMSA_OK;
}

/* One source must not set a key twice, or both a key and one below it. */
static int check_conflicts(const amsa_config *config, const amsa_entry *entry, amsa_error *error) {
  for (int i = 0; i < config->entry_count; i++) {
    const amsa_entry *old = &config->entries[i];
    if (old->source.order != entry->source.order) continue;
    if (strcmp(old->key, entry->key) == 0) return amsa_entry_refuse_twice(entry, old, error);
    if (amsa_key_is_below(old->key, entry->key) ||
        (amsa_key_is_below(entry->key, old->key) && !amsa_node_is_auto(old->value)))
      return amsa_entry_refuse(entry, error, "contradicts %s above it; keep one", old->key);
  }
  return AMSA_OK;
}

/* Adds an entry whose texts are the config's own, in place of those that it overrides. */
static int add_entry(amsa_config *config, amsa_entry entry, amsa_error *error) {
  AMSA_TRY(check_conflicts(config, &entry, error));
  if (config->entry_count >= AMSA_MAX_CONFIG_KEYS)
    return amsa_entry_refuse(&entry, error, "more keys than the limit of %d", AMSA_MAX_CONFIG_KEYS);
  entry.yaml = amsa_node_text(&config->arena, entry.value);
  amsa_entry *entries =
      amsa_arena_grow(&config->arena, config->entries, config->entry_count + 1, sizeof entry);
  if (!entries || !entry.yaml) return amsa_arena_check(&config->arena, error);
  config->entries = entries;
  /* An empty heading, with all its lines commented out, overrides nothing. */
  if (!amsa_node_is_blank(entry.value)) AMSA_TRY(clear_below(config, entry.key, error));
  int kept = 0;
  for (int i = 0; i < config->entry_count; i++)
    if (strcmp(entries[i].key, entry.key) != 0 &&
        !(amsa_key_is_below(entry.key, entries[i].key) && amsa_node_is_auto(entries[i].value)))
      entries[kept++] = entries[i];
  entries[kept] = entry;
  config->entry_count = kept + 1;
  return AMSA_OK;
}

int amsa_config_merge(amsa_config *config, const amsa_config *other, amsa_error *error) {
  amsa_arena *arena = &config->arena;
  for (int i = 0; i < other->cleared_count; i++) {
    const char *key = amsa_arena_print(arena, "%s", other->cleared[i]);
    AMSA_TRY(key ? clear_below(config, key, error) : amsa_arena_check(arena, error));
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
    AMSA_TRY(add_entry(config, entry, error));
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

/* ---- Reading ---- */

static int add_value(amsa_config *config, amsa_entry entry, amsa_error *error);

static bool is_digits(const char *text) { return *text && !text[strspn(text, "0123456789")]; }

/* SECTION.NAME, with NAME trimmed. Top-level keys are all in lower case. */
static int extend_key(amsa_config *config, amsa_entry *entry, const char *name, size_t length,
                      amsa_error *error) {
  for (; length && *name == ' '; length--) name++;
  while (length && name[length - 1] == ' ') length--;
  if (!length) return amsa_entry_refuse(entry, error, "a value has no key");
  if (strlen(entry->key) + length > AMSA_MAX_KEY_LENGTH)
    return amsa_entry_refuse(entry, error, "a key is longer than the limit of %d characters",
                             AMSA_MAX_KEY_LENGTH);
  char *key = amsa_arena_print(&config->arena, "%s%s%.*s", entry->key, *entry->key ? "." : "",
                               (int)length, name);
  if (!key) return amsa_arena_check(&config->arena, error);
  for (char *at = key; *at && *at != '.'; at++)
    if (*at >= 'A' && *at <= 'Z') *at += 'a' - 'A';
  entry->key = key;
  return AMSA_OK;
}

static int plain_scalar(amsa_config *config, amsa_entry *entry, const char *text,
                        amsa_error *error) {
  amsa_node node = {AMSA_SCALAR, 1, entry->line, 1, text + strspn(text, " "), false};
  entry->value = amsa_node_copy(&config->arena, &node);
  return amsa_arena_check(&config->arena, error);
}

/* YAML reads [0,5, 1,5] as four numbers. The spacing tells that two were meant. */
static bool has_decimal_commas(const amsa_node *list) {
  int tight = 0, spaced = 0, run = 0;
  const amsa_node *before = NULL;
  AMSA_EACH_CHILD(item, list) {
    if (item->kind == AMSA_LIST && has_decimal_commas(item)) return true;
    if (item->kind != AMSA_SCALAR || strchr(item->text, '.')) before = NULL, run = 2;
    bool joined = before && before->line == item->line && isdigit((unsigned char)*item->text) &&
                  is_digits(before->text + (*before->text == '-')) &&
                  item->column == before->column + (int)strlen(before->text) + 1;
    if (joined && item->text[0] == '0' && isdigit((unsigned char)item->text[1])) return true;
    if (run < 2) run = joined ? run + 1 : 0;
    tight += joined;
    spaced += before && before->line == item->line && !joined;
    before = item;
  }
  return tight && spaced && run < 2;
}

static int add_pair(amsa_config *config, amsa_entry entry, const amsa_node *name,
                    amsa_error *error) {
  entry.line = name->line;
  if (name->kind != AMSA_SCALAR) return amsa_entry_refuse(&entry, error, "a key must be a word");
  entry.value = name + 1;
  size_t length = strlen(name->text);
  if (amsa_node_is_blank(entry.value)) {
    if (isdigit((unsigned char)*name->text))
      return amsa_entry_refuse(
          &entry, error, "the comma before %.40s ends a value; write 0.5 or 10_000", name->text);
    length = strcspn(name->text, ":="); /* as in {initial:0.1} */
    if (name->text[length]) AMSA_TRY(plain_scalar(config, &entry, name->text + length + 1, error));
  }
  AMSA_TRY(extend_key(config, &entry, name->text, length, error));
  return add_value(config, entry, error);
}

static const amsa_node *next_key(const amsa_node *key) {
  const amsa_node *value = key + key->size;
  return value + value->size;
}

static bool has_key(const amsa_node *mapping, const char *name) {
  for (const amsa_node *key = mapping + 1; key < mapping + mapping->size; key = next_key(key))
    if (strcmp(key->text, name) == 0) return true;
  return false;
}

/* `<<: *anchor` brings in the pairs whose keys the mapping does not have itself. */
static int add_mapping(amsa_config *config, amsa_entry entry, const amsa_node *mapping,
                       amsa_error *error) {
  if (amsa_node_count(mapping) > 2 * AMSA_MAX_CONFIG_KEYS)
    return amsa_entry_refuse(&entry, error, "more keys than the limit of %d", AMSA_MAX_CONFIG_KEYS);
  for (const amsa_node *key = mapping + 1; key < mapping + mapping->size; key = next_key(key)) {
    if (strcmp(key->text, "<<") == 0 && key[1].kind == AMSA_MAPPING)
      AMSA_TRY(add_mapping(config, entry, key + 1, error));
    else if (mapping == entry.value || !has_key(entry.value, key->text))
      AMSA_TRY(add_pair(config, entry, key, error));
  }
  return AMSA_OK;
}

static int add_value(amsa_config *config, amsa_entry entry, amsa_error *error) {
  if (entry.value->kind == AMSA_MAPPING && entry.value->size > 1)
    return add_mapping(config, entry, entry.value, error);
  if (entry.value->kind == AMSA_LIST && has_decimal_commas(entry.value))
    return amsa_entry_refuse(&entry, error,
                             "some commas of the list seem to be inside numbers; write 0.5 or "
                             "10_000, and a space after each comma between numbers");
  return add_entry(config, entry, error);
}

static int begin_source(amsa_config *config, const char *place, const char *directory,
                        amsa_entry *entry, amsa_error *error) {
  char absolute[PATH_MAX];
  if (realpath(directory, absolute)) directory = absolute;
  *entry = (amsa_entry){.key = "", .source.order = ++config->source_count};
  entry->source.place = amsa_arena_print(&config->arena, "%s", place);
  entry->source.directory = amsa_arena_print(&config->arena, "%s", directory);
  return amsa_arena_check(&config->arena, error);
}

static int parse(amsa_config *config, const char *yaml, amsa_entry *entry, amsa_error *error) {
  int code = amsa_yaml_parse(&config->arena, yaml, &entry->value, &entry->line, error);
  return code == AMSA_BAD_INPUT ? place_at(entry, entry->key, error) : code;
}

int amsa_config_read_text(amsa_config *config, const char *yaml, const char *place,
                          const char *directory, amsa_error *error) {
  amsa_entry root;
  AMSA_TRY(begin_source(config, place, directory, &root, error));
  root.source.has_lines = true;
  AMSA_TRY(parse(config, yaml, &root, error));
  if (amsa_node_is_blank(root.value)) return AMSA_OK;
  root.line = root.value->line;
  if (root.value->kind != AMSA_MAPPING)
    return amsa_entry_refuse(&root, error,
                             "settings are lines of `key: value`, with a space after the colon");
  return add_mapping(config, root, root.value, error);
}

int amsa_config_read_file(amsa_config *config, const char *yaml, const char *path,
                          amsa_error *error) {
  /* A pipe has no folder of its own. */
  bool piped = !strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8) ||
               !strncmp(path, "/proc/self/fd/", 14);
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s", path);
  return amsa_config_read_text(config, yaml, path, piped ? "." : dirname(copy), error);
}

int amsa_config_read_saved(amsa_config *config, const char *yaml, const char *result,
                           amsa_error *error) {
  char folder[PATH_MAX];
  return amsa_config_read_text(config, yaml, result, amsa_real_folder(result, folder), error);
}

/* The key takes the value in place of all that it had. */
static int replace(amsa_config *config, amsa_entry entry, amsa_error *error) {
  AMSA_TRY(clear_below(config, entry.key, error));
  return add_value(config, entry, error);
}

/* A job script saved on Windows leaves a carriage return on each line's last word. */
static const char *trimmed(amsa_arena *arena, const char *text) {
  static const char blanks[] = " \t\r\n";
  text += strspn(text, blanks);
  size_t length = strlen(text);
  while (length && strchr(blanks, text[length - 1])) length--;
  return amsa_arena_print(arena, "%.*s", (int)length, text);
}

int amsa_config_assign(amsa_config *config, const char *assignment, amsa_error *error) {
  amsa_entry entry;
  AMSA_TRY(begin_source(config, "command line", ".", &entry, error));
  const char *value = strchr(assignment, '=');
  if (!value || value == assignment)
    return amsa_entry_refuse(&entry, error, "'%.200s' is not KEY=VALUE", assignment);
  AMSA_TRY(extend_key(config, &entry, assignment, (size_t)(value - assignment), error));
  value = trimmed(&config->arena, value + 1);
  if (!value) return amsa_arena_check(&config->arena, error);
  if (!*value) return amsa_entry_refuse(&entry, error, "no value follows the =");
  /* Anything else is one scalar, so that a path may hold colons or a #. */
  bool structured = strchr("[{\"'", *value);
  AMSA_TRY(structured ? parse(config, value, &entry, error)
                      : plain_scalar(config, &entry, value, error));
  return replace(config, entry, error);
}

int amsa_config_items(const amsa_config *config, int index) {
  const amsa_node *value = config->entries[index].value;
  return value->kind == AMSA_LIST ? amsa_node_count(value) : 1;
}

static const amsa_node *item_of(const amsa_node *value, int item) {
  if (value->kind != AMSA_LIST) return value;
  for (value++; item > 0; item--) value += value->size;
  return value;
}

const char *amsa_config_item(amsa_config *config, int index, int item) {
  const amsa_node *node = item_of(config->entries[index].value, item);
  return node->kind == AMSA_SCALAR ? node->text : amsa_node_text(&config->arena, node);
}

int amsa_config_assign_item(amsa_config *config, const char *key, const amsa_config *other,
                            int index, int item, amsa_error *error) {
  const amsa_entry *list = &other->entries[index];
  amsa_entry entry;
  AMSA_TRY(begin_source(config, list->source.place, list->source.directory, &entry, error));
  if (!config->items_order) config->items_order = entry.source.order;
  entry.source.order = config->items_order;
  entry.source.has_lines = list->source.has_lines;
  entry.value = amsa_node_copy(&config->arena, item_of(list->value, item));
  if (!entry.value) return amsa_arena_check(&config->arena, error);
  entry.line = entry.value->line;
  AMSA_TRY(extend_key(config, &entry, key, strlen(key), error));
  return replace(config, entry, error);
}
