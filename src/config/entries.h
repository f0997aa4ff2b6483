/* The inside of an amsa_config, for the files of this folder. */
#ifndef AMSA_CONFIG_ENTRIES_H
#define AMSA_CONFIG_ENTRIES_H

#include "config/config.h"
#include "config/node.h"

/* A file, a text or an assignment. */
typedef struct amsa_source {
  const char *place, *directory;
  bool has_lines;
  int order; /* a later source overrides an earlier one */
} amsa_source;

typedef struct amsa_entry {
  const char *key;
  const amsa_node *value;
  const char *yaml; /* the value on one line */
  amsa_source source;
  int line;
  bool taken; /* by a table */
} amsa_entry;

/* An option of a table that was bound. */
typedef struct amsa_binding {
  const char *key;
  const amsa_option *option;
  void *field;
} amsa_binding;

struct amsa_config {
  amsa_arena arena;
  amsa_entry *entries;
  amsa_binding *bindings;
  const char **cleared; /* the keys that were replaced with all below them, for a merge to repeat */
  int entry_count, binding_count, cleared_count, source_count;
  int items_order; /* of the one source that all assigned items count as, or 0 */
};

/* Keys are compared without regard to letter case. */
bool amsa_key_is_below(const char *key, const char *section);

/* Fails with "PLACE:LINE: KEY: CAUSE". */
int amsa_entry_refuse(const amsa_entry *entry, amsa_error *error, const char *format, ...)
    AMSA_PRINTF(3, 4);
int amsa_entry_refuse_twice(const amsa_entry *entry, const amsa_entry *first, amsa_error *error);

/* Sets an option's field from an entry, or to "left out" if there is none. */
int amsa_entry_convert(amsa_arena *arena, const amsa_entry *entry, const amsa_option *option,
                       void *field, amsa_error *error);

#endif
