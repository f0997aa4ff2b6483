/* Unknown keys, and what they may be a slip for. */
#include "config/entries.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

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
    if (found >= FAR && name == key) {
      found =
          LONGEST + slip(key, (int)strlen(key), last_part(known), (int)strlen(last_part(known)));
      size = (int)strlen(known);
    } else if (found >= FAR && strcasecmp(name, last_part(known)) == 0 &&
               strchr(key, '.') + 1 == name) {
      found = LONGEST;
      size = (int)strlen(known);
    }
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
