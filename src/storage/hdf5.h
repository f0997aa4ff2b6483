/* Reading HDF5 files from any writer. All is local. A failure is AMSA_BAD_INPUT unless memory ran
 * out, and its message begins with the file and the object. */
#ifndef AMSA_STORAGE_HDF5_H
#define AMSA_STORAGE_HDF5_H

#include "base/arena.h"
#include "base/error.h"

#include <hdf5.h>
#include <stdbool.h>

enum {
  AMSA_H5_MAX_AXES = 22, /* a reward of twenty players has as many */
  AMSA_H5_SHAPE_SIZE = 512,
  AMSA_H5_NAME_SIZE = 256,
  AMSA_H5_MAX_MARKS = 8
};

/* A zeroed file or dataset is closed, and may be closed again. */
typedef struct amsa_h5_file {
  hid_t id;
  const char *path; /* the caller's */
} amsa_h5_file;

/* A stored number x stands for x * scale + offset, or for none if it is a mark or not valid. */
typedef struct amsa_h5_packing {
  bool scaled, masked; /* whether the fields below change or hide any value */
  double scale, offset;
  double wrap; /* is added to a negative x */
  double valid[2], missing[AMSA_H5_MAX_MARKS];
  int marks;
} amsa_h5_packing;

typedef struct amsa_h5_dataset {
  hid_t id;
  H5T_class_t kind;
  size_t element_size;
  int axes;
  int64_t shape[AMSA_H5_MAX_AXES];
  int64_t count;                /* of elements, as declared: check it before allocating */
  char place[512];              /* "FILE:/NAME", for messages */
  char name[AMSA_H5_NAME_SIZE]; /* as it was opened: behind a link, HDF5 knows it by another */
  amsa_h5_packing packing;
} amsa_h5_dataset;

/* Access without file locks, for H5Pclose. It also stops HDF5 from printing its error stack. */
hid_t amsa_h5_access(void);

/* Says whether the file is missing, unreadable, empty, truncated or not HDF5. */
int amsa_h5_open(amsa_h5_file *file, const char *path, amsa_error *error);
void amsa_h5_close(amsa_h5_file *file);

/* H5I_GROUP, H5I_DATASET, or H5I_BADID if nothing can be opened at that path. */
H5I_type_t amsa_h5_kind(const amsa_h5_file *file, const char *name);

/* The names in a group, or if `deep` the paths of all below it, sorted and ending with NULL. */
int amsa_h5_list(const amsa_h5_file *file, const char *group, bool deep, amsa_arena *arena,
                 const char ***names, amsa_error *error);

/* Attributes of `object` ("/" for the root). One that is absent leaves the target as it was. Text
 * is a string of fixed or variable length, or MATLAB's 16-bit characters. Numbers are of any
 * integer or float type; there may be up to `capacity` of them. */
bool amsa_h5_has_attribute(const amsa_h5_file *file, const char *object, const char *name);
int amsa_h5_text(const amsa_h5_file *file, const char *object, const char *name, amsa_arena *arena,
                 const char **text, amsa_error *error);
/* Up to `capacity` strings; none if the attribute holds anything else. */
int amsa_h5_texts(const amsa_h5_file *file, const char *object, const char *name, int capacity,
                  amsa_arena *arena, const char **texts, int *count, amsa_error *error);
int amsa_h5_number(const amsa_h5_file *file, const char *object, const char *name, double *value,
                   amsa_error *error);
int amsa_h5_numbers(const amsa_h5_file *file, const char *object, const char *name, int capacity,
                    double *values, int *count, amsa_error *error);

int amsa_h5_dataset_open(amsa_h5_dataset *dataset, const amsa_h5_file *file, const char *name,
                         amsa_error *error);
void amsa_h5_dataset_close(amsa_h5_dataset *dataset);
/* Fills in the type and shape of a dataset that has its id. Returns what is wrong, or NULL. */
const char *amsa_h5_dataset_describe(amsa_h5_dataset *dataset);

/* Writes "[30, 10]" and returns `text`. */
const char *amsa_h5_shape_text(int axes, const int64_t *shape, char text[AMSA_H5_SHAPE_SIZE]);

/* Reads, converting to `type` (H5T_NATIVE_DOUBLE, ...): the box of `count` entries from `start` on
 * each axis; or the elements [first, first + count) in row-major order. Doubles are unpacked, with
 * NaN for a missing value. */
int amsa_h5_read_box(const amsa_h5_dataset *dataset, hid_t type, const int64_t *start,
                     const int64_t *count, void *to, amsa_error *error);
int amsa_h5_read(const amsa_h5_dataset *dataset, hid_t type, int64_t first, int64_t count, void *to,
                 amsa_error *error);
/* The counterpart of amsa_h5_read. Returns false on failure. */
bool amsa_h5_write(const amsa_h5_dataset *dataset, hid_t type, int64_t first, int64_t count,
                   const void *from);

/* UTF-8 strings of `size` bytes, or of any length with H5T_VARIABLE; for H5Tclose. */
hid_t amsa_h5_string_type(size_t size);

/* The elements [from, from + total) of a dataset of strings, of fixed or variable length. */
int amsa_h5_read_texts(const amsa_h5_dataset *dataset, int64_t from, int64_t total,
                       amsa_arena *arena, const char ***texts, amsa_error *error);

#endif
