/* Opening datasets, and moving their numbers. */
#include "storage/hdf5.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* ---- From stored numbers to their values, after the conventions of netCDF and CF ---- */

static void add_mark(amsa_h5_dataset *dataset, double mark) {
  amsa_h5_packing *packing = &dataset->packing;
  bool single = dataset->kind == H5T_FLOAT && dataset->element_size == sizeof(float);
  if (isfinite(mark)) packing->missing[packing->marks++] = single ? (float)mark : mark;
}

/* netCDF marks what was never written with a value of its own, and R has one for NA. */
static void add_implied_marks(amsa_h5_dataset *dataset, const amsa_h5_file *file) {
  static const double netcdf[] = {-127,        -32767,  65535,  -2147483647,
                                  4294967295., -0x1p63, 0x1p64, 0x1.ep122};
  double fill = 0;
  hid_t creation = H5Dget_create_plist(dataset->id);
  H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &fill);
  H5Pclose(creation);
  for (size_t i = 0; i < sizeof netcdf / sizeof *netcdf; i++)
    if (fill == netcdf[i]) add_mark(dataset, fill);
  if (dataset->kind == H5T_INTEGER && amsa_h5_has_attribute(file, dataset->name, "rhdf5-NA.OK"))
    add_mark(dataset, INT32_MIN);
}

static int read_marks(amsa_h5_dataset *dataset, const amsa_h5_file *file, amsa_error *error) {
  amsa_h5_packing *packing = &dataset->packing;
  const char *name = dataset->name;
  double fill = NAN, missing[AMSA_H5_MAX_MARKS - 3];
  int count = 0;
  AMSA_TRY(amsa_h5_number(file, name, "_FillValue", &fill, error));
  AMSA_TRY(
      amsa_h5_numbers(file, name, "missing_value", AMSA_H5_MAX_MARKS - 3, missing, &count, error));
  add_mark(dataset, fill);
  for (int i = 0; i < count; i++) add_mark(dataset, missing[i]);
  add_implied_marks(dataset, file);
  AMSA_TRY(amsa_h5_numbers(file, name, "valid_range", 2, packing->valid, &count, error));
  AMSA_TRY(amsa_h5_number(file, name, "valid_min", &packing->valid[0], error));
  AMSA_TRY(amsa_h5_number(file, name, "valid_max", &packing->valid[1], error));
  packing->masked = packing->marks || packing->valid[0] > -INFINITY || packing->valid[1] < INFINITY;
  return AMSA_OK;
}

static int read_packing(amsa_h5_dataset *dataset, const amsa_h5_file *file, amsa_error *error) {
  amsa_h5_packing *packing = &dataset->packing;
  *packing = (amsa_h5_packing){.scale = 1, .valid = {-INFINITY, INFINITY}};
  if (dataset->kind != H5T_INTEGER && dataset->kind != H5T_FLOAT) return AMSA_OK;
  AMSA_TRY(amsa_h5_number(file, dataset->name, "scale_factor", &packing->scale, error));
  AMSA_TRY(amsa_h5_number(file, dataset->name, "add_offset", &packing->offset, error));
  if (!isfinite(packing->scale) || !isfinite(packing->offset))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: its scale_factor and add_offset must be finite",
                     dataset->place);
  amsa_arena scratch = {0};
  const char *wraps = "";
  int code = amsa_h5_text(file, dataset->name, "_Unsigned", &scratch, &wraps, error);
  if (dataset->kind == H5T_INTEGER && strcasecmp(wraps, "true") == 0)
    packing->wrap = ldexp(1, 8 * (int)dataset->element_size);
  amsa_arena_release(&scratch);
  packing->scaled = packing->scale != 1 || packing->offset != 0 || packing->wrap != 0;
  return code ? code : read_marks(dataset, file, error);
}

static void unpack(const amsa_h5_dataset *dataset, int64_t count, double *values) {
  const amsa_h5_packing *packing = &dataset->packing;
  for (int64_t i = 0; dataset->kind == H5T_BITFIELD && i < count; i++) {
    uint64_t bits = 0;
    memcpy(&bits, values + i, sizeof bits);
    values[i] = (double)bits;
  }
  for (int64_t i = 0; (packing->scaled || packing->masked) && i < count; i++) {
    double stored = values[i] + (values[i] < 0 ? packing->wrap : 0);
    bool missing = stored < packing->valid[0] || stored > packing->valid[1];
    for (int k = 0; k < packing->marks; k++) missing |= values[i] == packing->missing[k];
    values[i] = missing ? NAN : stored * packing->scale + packing->offset;
  }
}

/* ---- Datasets ---- */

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
                   : read_packing(dataset, file, error);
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
  if (done && unpacked) unpack(dataset, total, to);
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
