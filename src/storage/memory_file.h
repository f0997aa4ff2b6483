/* The datasets and attributes of an HDF5 file, kept in memory in its place. */
#ifndef AMSA_STORAGE_MEMORY_FILE_H
#define AMSA_STORAGE_MEMORY_FILE_H

#include "storage/hdf5.h"

#include <amsa/result.h>

typedef struct amsa_memory_file {
  amsa_arena *arena;
  int64_t count;
  amsa_result_entry *entry;
} amsa_memory_file;

/* Returns zeroed room for the values of the new last entry, or NULL without memory. */
void *amsa_memory_file_add(amsa_memory_file *file, const char *path, const char *attribute,
                           hid_t type, int axes, const int64_t *shape);

#endif
