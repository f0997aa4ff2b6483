/* An HDF5 file of arrays with digests and labelled axes, while rank 0 writes it. A failure is left
 * in the writer. */
#ifndef AMSA_RESULTS_FILE_H
#define AMSA_RESULTS_FILE_H

#include "results/layout.h"
#include "storage/writer.h"

typedef struct amsa_dataset {
  amsa_result_array array;
  amsa_h5_dataset h5;
  hid_t type;
  uint64_t digest;
  int64_t filled;
} amsa_dataset;

typedef struct amsa_array_file {
  amsa_writer writer;
  const amsa_game_instance *game; /* or NULL */
  const char *const *unknowns;    /* their keys, or NULL */
  amsa_action_name *action_name;  /* or NULL */
  int count;
  amsa_dataset **dataset; /* in the order of their creation */
  amsa_dataset failed;    /* stands for those that come after a failure */
  amsa_arena arena;
} amsa_array_file;

/* The dataset takes over `type`, and all its elements must be put. */
amsa_dataset *amsa_dataset_create(amsa_array_file *file, amsa_result_array array, hid_t type);
void amsa_dataset_put(amsa_array_file *file, amsa_dataset *dataset, int64_t first, int64_t count,
                      const void *values);

/* Puts all elements, each as `element` writes it into `size` bytes. */
typedef void amsa_element_source(const void *context, int64_t index, void *to, size_t size);
void amsa_dataset_fill(amsa_array_file *file, amsa_dataset *dataset, amsa_element_source *element,
                       const void *context);

/* Labels the axes, closes the datasets, and returns the sum of their digests. */
uint64_t amsa_array_file_finish(amsa_array_file *file);

/* Local, once amsa's own content is written. Copies the datasets, groups, links and attributes of
 * the result `earlier` that amsa did not write, if that file is there. An object whose name amsa
 * has taken meanwhile moves below /user. If not all can be copied, the file stays under a second
 * name, with a note. A failure is left in the writer. */
void amsa_keep_additions(amsa_writer *writer, const char *earlier, amsa_error *error);

#endif
