/* Filling an array from a dataset of any HDF5 file. Local: each rank reads its own part, and the
 * caller agrees on failure. */
#ifndef AMSA_RESULTS_IMPORT_H
#define AMSA_RESULTS_IMPORT_H

#include "parallel/array.h"
#include "storage/hdf5.h"

/* The dataset has the array's shape, or a trial axis before that: of length 1 for all trials, or
 * with an entry for `trial`. Its values must be finite.
 *
 * `source` is FILE.h5:/DATASET; or FILE.h5, for /solution/NAME or else /NAME with the array's name.
 * `trials`, unless NULL, receives the length of the trial axis (1 if there is none). */
int amsa_import_array(const char *source, int64_t trial, const amsa_array *array, int64_t *trials,
                      amsa_error *error);

/* Writes the FILE.h5 of a source, and returns `path`. */
const char *amsa_import_path(const char *source, char *path, size_t size);

/* start.file: fills each of the state's arrays "theta/NAME" from /theta/NAME, and "f/NAME" from
 * /f/NAME; a result file gives those of its /state. What the file lacks stays as it is, but it must
 * have some theta, and nothing in the two groups that the state has not. */
int amsa_import_levels(const char *path, int64_t trial, const amsa_arrays *state,
                       amsa_error *error);

/* Results of amsa 0.1 list every agent's global node, as [trial, agent], where later ones have a
 * census. Counts one trial's agents into that. */
int amsa_import_census(const amsa_h5_dataset *agents, int64_t trial, const amsa_array *census,
                       amsa_error *error);

#endif
