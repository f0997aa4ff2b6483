/* NumPy's .npz and MATLAB's .mat before v7.3. Their variables are copied into an HDF5 file in
 * memory, with the axes as their writer counts them, and read from there like any game file.
 *
 * archive.c       that file
 * npz.c           NumPy's arrays, through libzip
 * mat.c           MATLAB's variables, through matio
 * mat_matrices.c  its sparse matrices, and cell arrays with a matrix for each action */
#ifndef AMSA_LOADERS_ARCHIVE_H
#define AMSA_LOADERS_ARCHIVE_H

#include "loaders/hdf5_game.h"

extern const amsa_game_reader amsa_npz_game_reader, amsa_mat_game_reader;

typedef struct amsa_variable {
  const char *name;
  hid_t type;
  int axes;
  int64_t shape[AMSA_H5_MAX_AXES];
  bool column_major;
  const void *values;
} amsa_variable;

/* A reader's `describe`, where `copy` calls amsa_find_variables and then puts those that count. */
int amsa_archive_describe(amsa_game_tables *tables, int (*copy)(amsa_h5_game *game));
int amsa_archive_put(amsa_h5_game *game, const amsa_variable *variable);

/* Makes a variable the place of the messages that follow. */
void amsa_archive_enter(amsa_game_tables *tables, const char *name);

#endif
