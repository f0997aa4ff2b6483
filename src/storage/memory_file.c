#include "storage/memory_file.h"

#include <stdio.h>

static char letter_of(hid_t type) {
  if (H5Tget_class(type) == H5T_STRING) return 'S';
  if (H5Tget_class(type) == H5T_FLOAT) return 'f';
  return H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i';
}

void *amsa_memory_file_add(amsa_memory_file *file, const char *path, const char *attribute,
                           hid_t type, int axes, const int64_t *shape) {
  amsa_arena *arena = file->arena;
  amsa_result_entry entry = {.path = amsa_arena_print(arena, "%s", path),
                             .attribute =
                                 attribute ? amsa_arena_print(arena, "%s", attribute) : NULL,
                             .axes = axes};
  size_t size = H5Tget_size(type);
  snprintf(entry.type, sizeof entry.type, "%c%zu", letter_of(type), size);
  int64_t count = 1;
  for (int i = 0; i < axes; i++) count *= entry.shape[i] = shape[i];
  void *values = amsa_arena_take(arena, count, size);
  amsa_result_entry *all = amsa_arena_grow(arena, file->entry, file->count + 1, sizeof entry);
  if (arena->refused != 0) return NULL;
  entry.values = values;
  file->entry = all;
  all[file->count++] = entry;
  return values;
}
