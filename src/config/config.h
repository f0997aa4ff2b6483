/* Settings as the user wrote them: dotted keys with YAML values and the place of each. Tables of
 * amsa_option turn them into structs. Everything here is local, and returns the same on all ranks.
 */
#ifndef AMSA_CONFIG_CONFIG_H
#define AMSA_CONFIG_CONFIG_H

#include <amsa/base.h>

#include <stdbool.h>
#include <stdio.h>

enum { AMSA_MAX_CONFIG_BYTES = 64 << 20 };

typedef struct amsa_config amsa_config;

amsa_config *amsa_config_create(void); /* NULL if memory ran out */
/* Also frees the texts and lists that amsa_config_bind handed out. */
void amsa_config_destroy(amsa_config *config);

/* Each of these overrides what came before. Relative paths in a file's `yaml` are relative to it;
 * in text, to `directory`; in an assignment (KEY=VALUE), to the working directory. An assignment
 * replaces all that lay below its key. Letter case counts only where two options differ in nothing
 * else. */
int amsa_config_read_file(amsa_config *config, const char *yaml, const char *path,
                          amsa_error *error);
int amsa_config_read_text(amsa_config *config, const char *yaml, const char *place,
                          const char *directory, amsa_error *error);
int amsa_config_assign(amsa_config *config, const char *assignment, amsa_error *error);
int amsa_config_merge(amsa_config *config, const amsa_config *other, amsa_error *error);
/* The settings that a result holds, whose paths are relative to the folder where it really lies. */
int amsa_config_read_saved(amsa_config *config, const char *yaml, const char *result,
                           amsa_error *error);

/* Whether `key` is `section` or lies below it, without regard to letter case. */
bool amsa_key_is_within(const char *key, const char *section);

/* Whether the key, or any key below it, has a value other than `auto`. */
bool amsa_config_has(const amsa_config *config, const char *key);
/* Drops the key and all below it. */
void amsa_config_remove(amsa_config *config, const char *key);

/* The keys in order, each with its value as one line of YAML. */
int amsa_config_count(const amsa_config *config);
const char *amsa_config_key(const amsa_config *config, int index);
const char *amsa_config_value(const amsa_config *config, int index);
/* A key's value as an absolute path, or NULL. */
const char *amsa_config_path(amsa_config *config, const char *key);

/* The items of the list at `index`; any other value is one item. An item's text is for display. */
int amsa_config_items(const amsa_config *config, int index);
const char *amsa_config_item(amsa_config *config, int index, int item);
/* Assigns an item of another config to `key`, with the place and the folder that it had there.
 * Two such items must not set the same key. */
int amsa_config_assign_item(amsa_config *config, const char *key, const amsa_config *other,
                            int index, int item, amsa_error *error);

/* Puts "PLACE: KEY: " before the message, with the place where the key was set, if it was. Returns
 * the error's code. */
int amsa_config_place(const amsa_config *config, const char *key, amsa_error *error);

/* Fills `target` from the keys SECTION.NAME (NAME alone if the section is ""; NAME may have dots)
 * or else the defaults, checking types and ranges. It remembers the table and the target. */
int amsa_config_bind(amsa_config *config, const char *section, const amsa_option *options,
                     void *target, amsa_error *error);

/* The ends of a number's range, which binding has accepted. */
void amsa_option_bounds(const amsa_option *option, double *low, double *high);

/* The bound paths that are set, in order and each with its key; NULL past the last. */
const char *amsa_config_file(const amsa_config *config, int index, const char **key);

/* Refuses the first key that no table took, and suggests the nearest that one would have. */
int amsa_config_check_unused(const amsa_config *config, amsa_error *error);

/* The bound targets, with their values as they are now, as YAML that reads back to the same bits.
 * Options that are left out do not appear. Paths are as the file `result` names them, or absolute
 * if that is NULL. The config owns the text; NULL if memory ran out. */
const char *amsa_config_resolved(amsa_config *config, const char *result);

#endif
