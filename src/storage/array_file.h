/* A small HDF5 file of arrays with named and labelled axes, for output that is not a run's. */
#ifndef AMSA_STORAGE_ARRAY_FILE_H
#define AMSA_STORAGE_ARRAY_FILE_H

#include "model/game.h"
#include "parallel/array.h"
#include "storage/output.h"

/* A root attribute: the text, or if that is NULL the number. A list of them ends with {0}. */
typedef struct amsa_attribute {
  const char *name, *text;
  double number;
} amsa_attribute;

/* Local. Publishes each array as /NAME in the claimed file. The arrays are whole on this rank, and
 * not in tiles. `game`, unless NULL, labels the axes that are its own. */
int amsa_array_file_write(const amsa_output *output, const amsa_attribute *attributes,
                          const amsa_arrays *arrays, const amsa_game_instance *game,
                          amsa_error *error);

#endif
