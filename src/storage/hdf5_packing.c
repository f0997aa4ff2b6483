/* From stored numbers to the values that they stand for, after the conventions of netCDF and CF. */
#include "storage/hdf5.h"

#include <math.h>
#include <string.h>
#include <strings.h>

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

int amsa_h5_read_packing(amsa_h5_dataset *dataset, const amsa_h5_file *file, amsa_error *error) {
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

void amsa_h5_unpack(const amsa_h5_dataset *dataset, int64_t count, double *values) {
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
