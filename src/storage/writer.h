/* A new HDF5 file under construction, on one rank. After the first failure every call does nothing,
 * so that a run of them needs one check. */
#ifndef AMSA_STORAGE_WRITER_H
#define AMSA_STORAGE_WRITER_H

#include "storage/memory_file.h"
#include "storage/output.h"

typedef struct amsa_writer {
  amsa_h5_file file;
  const amsa_output *output;
  int descriptor;
  int fault;    /* an errno, or 0 */
  double bytes; /* that the file will take at most */
  /* Unless this is NULL, it takes all in place of a file, and the writer is not opened or closed.
   * An object is then the root, 0, or 1 + the number of a dataset's entry. */
  amsa_memory_file *memory;
} amsa_writer;

/* Creates the output's temporary file, which will become `path`. amsa_writer_close follows always.
 */
void amsa_writer_open(amsa_writer *writer, const amsa_output *output, const char *path);
/* Before writing up to `bytes` by other calls than these. */
void amsa_writer_expect(amsa_writer *writer, double bytes);
/* Once all datasets are flushed and closed: publishes the file, or discards it and says what
 * failed. */
int amsa_writer_close(amsa_writer *writer, amsa_error *error);

/* Notes a failure if `status`, which an HDF5 call returned, is negative. True if all is well. */
bool amsa_writer_check(amsa_writer *writer, int64_t status);

/* Attributes. A text that is NULL is left out. A word has a fixed length, which puts it under the
 * checksum of its object; a text reads as `str` in Python. With count = 0 there is one scalar. */
void amsa_writer_text(amsa_writer *writer, hid_t object, const char *name, const char *text);
void amsa_writer_word(amsa_writer *writer, hid_t object, const char *name, const char *word);
void amsa_writer_numbers(amsa_writer *writer, hid_t object, const char *name, hid_t type, int count,
                         const void *values);

/* A dataset in chunks with checksums, and the groups above it. */
void amsa_writer_create(amsa_writer *writer, amsa_h5_dataset *dataset, const char *path, hid_t type,
                        int axes, const int64_t *shape, bool stays_empty);
/* Its elements [first, first + count), in row-major order. */
void amsa_writer_put(amsa_writer *writer, const amsa_h5_dataset *dataset, hid_t type, int64_t first,
                     int64_t count, const void *values);
/* Flushes and closes it, also after a failure. */
void amsa_writer_end(amsa_writer *writer, const amsa_h5_dataset *dataset);

/* Dimension scales, which only a file has. */
void amsa_writer_name_scale(amsa_writer *writer, hid_t scale, const char *name);
void amsa_writer_attach_scale(amsa_writer *writer, hid_t dataset, hid_t scale, int axis);

#endif
