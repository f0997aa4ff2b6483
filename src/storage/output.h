/* Replacing a file so that a reader, a kill or a full disk never meets half of one. Everything here
 * is local: in a run, rank 0 alone calls it. */
#ifndef AMSA_STORAGE_OUTPUT_H
#define AMSA_STORAGE_OUTPUT_H

#include "base/arena.h"

#include <stdbool.h>

/* A zeroed one holds nothing. */
typedef struct amsa_output {
  const char *path;      /* with symbolic links resolved */
  const char *temporary; /* where the next version is written */
  const char *lock_path, *directory;
  int lock;
  bool locked;
  bool sealed; /* the caller sets this to publish the file with a seal */
  amsa_arena arena;
} amsa_output;

/* Takes the lock on `path`, and removes the temporary files of killed runs. It is bad input if the
 * path cannot be written, or if another run holds it and this one never `waits`. The file itself is
 * not touched, so look whether it exists afterwards. amsa_output_release follows always. */
int amsa_output_claim(amsa_output *output, const char *path, bool waits, amsa_error *error);
void amsa_output_release(amsa_output *output);

/* Flushes the temporary file to disk and renames it to `path`, which lies in the same directory. */
int amsa_output_publish(const amsa_output *output, const char *path, amsa_error *error);

/* Whether replacing `path` loses nothing of a user's: it is absent, empty, or as it was sealed; or
 * it has the bytes of the file `successor`, unless that is NULL. A seal is for a format with no
 * place for a digest. It lies in the extended attribute user.amsa.seal, or else in .NAME.seal. */
bool amsa_is_replaceable(const char *path, const char *successor);

/* Removes a file and its seal. It is no failure if there is none. */
int amsa_remove_sealed(const char *path, amsa_error *error);

/* Whether both exist and are one file, be it through links. */
bool amsa_same_file(const char *one, const char *other);

/* Makes a directory and those above it, unless they exist. */
int amsa_make_directory(const char *path, amsa_error *error);

#endif
