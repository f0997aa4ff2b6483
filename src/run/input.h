/* What the user asked for, before it is resolved. Everything here is local. */
#ifndef AMSA_RUN_INPUT_H
#define AMSA_RUN_INPUT_H

#include "base/arena.h"
#include "config/config.h"

#include <amsa/amsa.h>

typedef struct amsa_input {
  amsa_config *base;      /* from files and text */
  amsa_config *overrides; /* from KEY=VALUE */
  /* Optional: a program's own descriptors. */
  const amsa_game *game;
  const struct amsa_system *system;
  /* What is read although no setting names it, such as a config; no output may replace these. */
  const char **files;
  int file_count;
  amsa_arena arena;
} amsa_input;

/* amsa_input_close follows always. */
int amsa_input_open(amsa_input *input, amsa_error *error);
void amsa_input_close(amsa_input *input);

/* Adds a file, or FILE.h5:/DATASET, unless it is NULL. */
int amsa_input_add_file(amsa_input *input, const char *path, amsa_error *error);

/* Opens `input` with the settings saved in a result as its base, overridden by all of `given`. A
 * plugin that the result names and `given` does not is refused. */
int amsa_input_open_saved(amsa_input *input, const char *yaml, const char *path,
                          const amsa_input *given, amsa_error *error);

/* Puts the base and then the overrides into an empty config. An override that chooses another game,
 * criterion, system or sampler also drops the keys of the base that it contradicts. */
int amsa_input_combine(const amsa_input *input, amsa_config *config, amsa_error *error);

/* If the overrides chose another game or system (the section) than the base, drops the base's keys
 * there that neither table has, with a note. */
void amsa_input_drop_foreign(const amsa_input *input, amsa_config *config, const char *section,
                             const amsa_option *own, const amsa_option *reserved,
                             amsa_error *error);

/* The value of a key as one line of YAML, or NULL. */
const char *amsa_setting_text(const amsa_config *config, const char *key);

#endif
