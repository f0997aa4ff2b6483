/* Files, groups and datasets. */
#include "storage/hdf5.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

hid_t amsa_h5_access(void) {
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fapl_sec2(access);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MAJOR == 1 && H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
  H5Pset_file_locking(access, false, true);
#endif
  return access;
}

static uint64_t little_endian(const unsigned char *bytes, int size) {
  uint64_t value = 0;
  while (size--) value = value << 8 | bytes[size];
  return value;
}

/* Whether the objects of the heap at `start` follow one another up to its end. */
static bool heap_is_sound(int descriptor, uint64_t start, uint64_t size) {
  enum { HEADER = 16, MOST_OBJECTS = 1 << 16 };
  uint64_t at = HEADER;
  for (int objects = 0; at + HEADER <= size; objects++) {
    unsigned char header[HEADER];
    if (objects > MOST_OBJECTS) return false;
    if (pread(descriptor, header, HEADER, (off_t)(start + at)) != HEADER) return false;
    uint64_t length = little_endian(header + 8, 8);
    if (length > size - at) return false;
    if (little_endian(header, 2) == 0) return at + length == size; /* the free rest */
    at += HEADER + (length + 7) / 8 * 8;
  }
  return at <= size;
}

/* Strings of variable length lie in heaps without a checksum, and HDF5 1.10 loops for ever on a
 * zeroed one. Those of a result's root attributes begin near the start of the file. */
static bool heaps_are_sound(int descriptor) {
  unsigned char start[1 << 15];
  ssize_t size = pread(descriptor, start, sizeof start, 0);
  bool wide_lengths = size > 16 && start[start[8] < 2 ? 14 : 10] == 8;
  for (ssize_t at = 0; wide_lengths && at + 16 <= size; at++)
    if (memcmp(start + at, "GCOL\1\0\0", 8) == 0 &&
        !heap_is_sound(descriptor, (uint64_t)at, little_endian(start + at + 8, 8)))
      return false;
  return true;
}

/* What is wrong with a file, as far as that shows without HDF5; else NULL. */
static const char *inspect(const char *path, bool *has_signature) {
  int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return strerror(errno);
  struct stat status = {0};
  char start[8] = "";
  const char *fault = NULL;
  if (fstat(descriptor, &status) || !S_ISREG(status.st_mode))
    fault = S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file";
  else if (pread(descriptor, start, sizeof start, 0) == 0)
    fault = "the file is empty";
  *has_signature = memcmp(start, "\211HDF\r\n\032\n", 8) == 0;
  if (*has_signature && !heaps_are_sound(descriptor)) fault = "the file is truncated or damaged";
  close(descriptor);
  return fault;
}

int amsa_h5_open(amsa_h5_file *file, const char *path, amsa_error *error) {
  *file = (amsa_h5_file){.path = path};
  bool has_signature = false;
  const char *fault = inspect(path, &has_signature);
  if (fault) return amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", path, fault);
  hid_t access = amsa_h5_access();
  file->id = H5Fopen(path, H5F_ACC_RDONLY, access);
  H5Pclose(access);
  if (file->id > 0) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", path,
                   has_signature ? "the file is truncated or damaged, or still being written"
                                 : "not an HDF5 file (in MATLAB, save with -v7.3)");
}

void amsa_h5_close(amsa_h5_file *file) {
  if (file->id > 0) H5Fclose(file->id);
  file->id = 0;
}

H5I_type_t amsa_h5_kind(const amsa_h5_file *file, const char *name) {
  hid_t object = H5Oopen(file->id, name, H5P_DEFAULT);
  if (object < 0) return H5I_BADID;
  H5I_type_t kind = H5Iget_type(object);
  H5Oclose(object);
  return kind;
}

typedef struct {
  amsa_arena *arena;
  const char **names;
  int64_t count;
} listing;

static herr_t add_name(hid_t group, const char *name, const H5L_info_t *link, void *context) {
  (void)group, (void)link;
  listing *list = context;
  list->names = amsa_arena_grow(list->arena, list->names, list->count + 2, sizeof *list->names);
  if (!list->names) return -1;
  list->names[list->count] = amsa_arena_print(list->arena, "%s", name);
  return list->names[list->count++] ? 0 : -1;
}

static int by_name(const void *one, const void *other) {
  return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* HDF5 1.10 corrupts memory if it meets damage while sorting the names, so they are sorted here. */
static int list_links(const amsa_h5_file *file, const char *group, bool deep, amsa_arena *arena,
                      const char ***names, amsa_error *error) {
  listing list = {.arena = arena, .names = AMSA_NEW(arena, const char *, 1)};
  hid_t id = H5Gopen2(file->id, group, H5P_DEFAULT);
  herr_t status = deep ? H5Lvisit(id, H5_INDEX_NAME, H5_ITER_NATIVE, add_name, &list)
                       : H5Literate(id, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_name, &list);
  if (id > 0) H5Gclose(id);
  *names = list.names;
  AMSA_TRY(amsa_arena_check(arena, error));
  qsort(list.names, (size_t)list.count, sizeof *list.names, by_name);
  if (status >= 0) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: the group %s is missing or damaged", file->path,
                   group);
}

int amsa_h5_list(const amsa_h5_file *file, const char *group, amsa_arena *arena,
                 const char ***names, amsa_error *error) {
  return list_links(file, group, false, arena, names, error);
}

int amsa_h5_list_below(const amsa_h5_file *file, const char *group, amsa_arena *arena,
                       const char ***names, amsa_error *error) {
  return list_links(file, group, true, arena, names, error);
}

/* Returns what is wrong with the dataset's shape, or NULL. */
static const char *measure(amsa_h5_dataset *dataset, hid_t space) {
  hsize_t shape[H5S_MAX_RANK];
  int axes = H5Sget_simple_extent_dims(space, shape, NULL);
  if (axes < 0) return "the dataset is damaged";
  if (axes > AMSA_H5_MAX_AXES) return "the dataset has too many axes";
  dataset->axes = axes;
  dataset->count = H5Sget_simple_extent_type(space) != H5S_NULL;
  for (int i = 0; i < axes; i++) {
    dataset->shape[i] = (int64_t)shape[i];
    if (dataset->shape[i] < 0 ||
        __builtin_mul_overflow(dataset->count, dataset->shape[i], &dataset->count))
      return "the dataset declares more than 2^63 elements";
  }
  return NULL;
}

/* HDF5 2 crashes on a checksummed chunk whose size is damaged. With no other filter, each chunk
 * takes its values and four bytes. */
static bool has_damaged_chunks(const amsa_h5_dataset *dataset, hid_t space) {
  hsize_t chunk[AMSA_H5_MAX_AXES], chunks = 0, bytes = dataset->element_size;
  hid_t creation = H5Dget_create_plist(dataset->id);
  bool checksummed =
      H5Pget_nfilters(creation) == 1 &&
      H5Pget_filter2(creation, 0, NULL, NULL, NULL, 0, NULL, NULL) == H5Z_FILTER_FLETCHER32;
  int axes = checksummed ? H5Pget_chunk(creation, AMSA_H5_MAX_AXES, chunk) : 0;
  H5Pclose(creation);
  if (axes <= 0 || H5Dget_num_chunks(dataset->id, space, &chunks) < 0) return false;
  for (int i = 0; i < axes && i < AMSA_H5_MAX_AXES; i++) bytes *= chunk[i];
  return H5Dget_storage_size(dataset->id) < chunks * (bytes + 4);
}

const char *amsa_h5_dataset_describe(amsa_h5_dataset *dataset) {
  hid_t type = H5Dget_type(dataset->id), space = H5Dget_space(dataset->id);
  dataset->kind = H5Tget_class(type);
  dataset->element_size = H5Tget_size(type);
  const char *fault = measure(dataset, space);
  if (!fault && has_damaged_chunks(dataset, space)) fault = "the dataset is damaged";
  H5Sclose(space);
  H5Tclose(type);
  return fault;
}

int amsa_h5_dataset_open(amsa_h5_dataset *dataset, const amsa_h5_file *file, const char *name,
                         amsa_error *error) {
  *dataset = (amsa_h5_dataset){.id = H5Dopen2(file->id, name, H5P_DEFAULT)};
  snprintf(dataset->place, sizeof dataset->place, "%s:/%s", file->path, name + (name[0] == '/'));
  int length = snprintf(dataset->name, sizeof dataset->name, "%s", name);
  const char *fault = "no such dataset";
  if (dataset->id > 0) {
    fault = length < AMSA_H5_NAME_SIZE ? amsa_h5_dataset_describe(dataset) : "its name is too long";
  } else if (amsa_h5_kind(file, name) == H5I_GROUP) {
    fault = "this is a group, not a dataset";
  } else if (H5Lexists(file->id, name, H5P_DEFAULT) > 0) {
    fault = "the dataset is damaged, or a link that leads nowhere";
  }
  int code = fault ? amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", dataset->place, fault)
                   : amsa_h5_read_packing(dataset, file, error);
  if (code) amsa_h5_dataset_close(dataset);
  return code;
}

void amsa_h5_dataset_close(amsa_h5_dataset *dataset) {
  if (dataset->id > 0) H5Dclose(dataset->id);
  dataset->id = 0;
}

const char *amsa_h5_shape_text(int axes, const int64_t *shape, char text[AMSA_H5_SHAPE_SIZE]) {
  int used = snprintf(text, AMSA_H5_SHAPE_SIZE, "[");
  for (int i = 0; i < axes && i < AMSA_H5_MAX_AXES; i++)
    used += snprintf(text + used, (size_t)(AMSA_H5_SHAPE_SIZE - used), "%s%lld", i ? ", " : "",
                     (long long)shape[i]);
  snprintf(text + used, (size_t)(AMSA_H5_SHAPE_SIZE - used), "]");
  return text;
}

/* Reads into `to`, or else writes `from`. HDF5 is fastest when both sides have one shape. */
static bool transfer_box(const amsa_h5_dataset *dataset, hid_t type, const int64_t *start,
                         const int64_t *count, void *to, const void *from) {
  hsize_t corner[AMSA_H5_MAX_AXES], extent[AMSA_H5_MAX_AXES];
  int64_t total = 1;
  for (int i = 0; i < dataset->axes; i++) {
    if (count[i] == 0) return true;
    corner[i] = (hsize_t)start[i], extent[i] = (hsize_t)count[i];
    total *= count[i];
  }
  /* Julia writes Bool as a bitfield, which HDF5 converts only to other bitfields. */
  bool unpacked = to && type == H5T_NATIVE_DOUBLE;
  if (unpacked && dataset->kind == H5T_BITFIELD) type = H5T_NATIVE_B64;
  hid_t in_file = H5Dget_space(dataset->id);
  hid_t in_memory = H5Screate_simple(dataset->axes, extent, NULL);
  bool done = (dataset->axes == 0 ||
               H5Sselect_hyperslab(in_file, H5S_SELECT_SET, corner, NULL, extent, NULL) >= 0) &&
              (to ? H5Dread(dataset->id, type, in_memory, in_file, H5P_DEFAULT, to)
                  : H5Dwrite(dataset->id, type, in_memory, in_file, H5P_DEFAULT, from)) >= 0;
  H5Sclose(in_memory);
  H5Sclose(in_file);
  if (done && unpacked) amsa_h5_unpack(dataset, total, to);
  return done;
}

/* The largest box that begins at element `first` and holds a run of at most `most`; its size. */
static int64_t next_box(const amsa_h5_dataset *dataset, int64_t first, int64_t most, int64_t *start,
                        int64_t *count) {
  int64_t size = 1;
  bool whole = true; /* the box spans all later axes */
  for (int i = dataset->axes - 1; i >= 0; i--) {
    start[i] = first % dataset->shape[i];
    first /= dataset->shape[i];
    int64_t left = dataset->shape[i] - start[i];
    count[i] = !whole ? 1 : most / size < left ? most / size : left;
    size *= count[i];
    whole = whole && count[i] == dataset->shape[i];
  }
  return size;
}

static bool transfer(const amsa_h5_dataset *dataset, hid_t type, int64_t first, int64_t count,
                     char *to, const char *from) {
  if (first < 0 || count > dataset->count - first) return false;
  for (int64_t done = 0; done < count;) {
    int64_t start[AMSA_H5_MAX_AXES], extent[AMSA_H5_MAX_AXES];
    size_t offset = (size_t)done * H5Tget_size(type);
    done += next_box(dataset, first + done, count - done, start, extent);
    if (!transfer_box(dataset, type, start, extent, to ? to + offset : NULL,
                      to ? NULL : from + offset))
      return false;
  }
  return true;
}

static int unreadable(const amsa_h5_dataset *dataset, hid_t type, amsa_error *error) {
  bool numbers = dataset->kind == H5T_INTEGER || dataset->kind == H5T_FLOAT;
  bool wanted = H5Tget_class(type) != H5T_STRING;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", dataset->place,
                   wanted && !numbers && dataset->kind != H5T_ENUM
                       ? "the dataset must hold integers or floats"
                       : "the values are damaged, or compressed by a filter that this HDF5 lacks");
}

int amsa_h5_read_box(const amsa_h5_dataset *dataset, hid_t type, const int64_t *start,
                     const int64_t *count, void *to, amsa_error *error) {
  return transfer_box(dataset, type, start, count, to, NULL) ? AMSA_OK
                                                             : unreadable(dataset, type, error);
}

int amsa_h5_read(const amsa_h5_dataset *dataset, hid_t type, int64_t first, int64_t count, void *to,
                 amsa_error *error) {
  return transfer(dataset, type, first, count, to, NULL) ? AMSA_OK
                                                         : unreadable(dataset, type, error);
}

bool amsa_h5_write(const amsa_h5_dataset *dataset, hid_t type, int64_t first, int64_t count,
                   const void *from) {
  return transfer(dataset, type, first, count, NULL, from);
}
