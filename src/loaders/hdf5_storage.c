/* Where a dataset's values lie, and whether they are all there. Without a word, HDF5 reads zeros
 * for what was never written, for a virtual dataset's missing source and past an external file's
 * end. */
#include "loaders/hdf5_game.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_SIZE = 4096, DEEPEST = 8 };

/* An array of more bytes than this must be in the file: gzip packs at most 1032 bytes into one. */
static const double most_unwritten = 0x1p26, most_packing = 4096;
static const double most_in_other_files = 0x1p40;

typedef struct {
  amsa_game_tables *tables;
  const amsa_h5_dataset *dataset;
  bool may_have_gaps;
  int depth; /* of virtual datasets above it */
  hid_t creation, access;
  char holder[PATH_SIZE]; /* the file that it is in */
} storage;

static int check_storage(storage *self);

static int add_source(amsa_game_tables *tables, const char *path) {
  if (strcmp(path, tables->path) == 0) return AMSA_OK;
  for (int64_t i = 0; i < tables->source_count; i++)
    if (strcmp(path, tables->sources[i]) == 0) return AMSA_OK;
  tables->sources =
      amsa_arena_grow(&tables->arena, tables->sources, tables->source_count + 1, sizeof path);
  if (tables->sources)
    tables->sources[tables->source_count++] = amsa_arena_print(&tables->arena, "%s", path);
  return amsa_check_memory(tables);
}

bool amsa_h5_chunk(const amsa_h5_dataset *dataset, hsize_t *chunk) {
  hid_t creation = H5Dget_create_plist(dataset->id);
  bool chunked = H5Pget_chunk(creation, AMSA_H5_MAX_AXES, chunk) == dataset->axes;
  H5Pclose(creation);
  return chunked;
}

/* Whether the writer said what the entries without a value are. */
static bool has_own_fill(const storage *self) {
  H5D_fill_value_t fill = H5D_FILL_VALUE_ERROR;
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  H5Pfill_value_defined(self->creation, &fill);
  H5Pget_fill_time(self->creation, &time);
  return fill == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER &&
         self->dataset->kind != H5T_STRING;
}

/* ---- In the file itself ---- */

static int check_filters(const storage *self) {
  char name[32] = "";
  for (int i = 0; i < H5Pget_nfilters(self->creation); i++) {
    H5Z_filter_t filter =
        H5Pget_filter2(self->creation, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
    if (H5Zfilter_avail(filter) <= 0)
      return amsa_refuse(self->tables,
                         "this HDF5 lacks its filter %d (%.31s); compress it with gzip, or set "
                         "HDF5_PLUGIN_PATH",
                         filter, name);
  }
  return AMSA_OK;
}

static int check_size(const storage *self) {
  const amsa_h5_dataset *dataset = self->dataset;
  double size = (double)dataset->element_size, count = (double)dataset->count;
  if (count * fmax(size, sizeof(double)) <= most_unwritten) return AMSA_OK;
  bool elsewhere =
      H5Pget_layout(self->creation) == H5D_VIRTUAL && count * size < most_in_other_files;
  double stored = (double)H5Dget_storage_size(dataset->id);
  if (elsewhere || stored * most_packing >= count * size) return AMSA_OK;
  char shape[AMSA_H5_SHAPE_SIZE];
  return amsa_refuse(self->tables,
                     "it declares the shape %s, which takes %.3g GB, but the file holds only "
                     "%.0f bytes of it; write all its values",
                     amsa_h5_shape_text(dataset->axes, dataset->shape, shape), count * size / 1e9,
                     stored);
}

static bool lacks_chunks(const amsa_h5_dataset *dataset) {
  hsize_t chunk[AMSA_H5_MAX_AXES], written = 0;
  if (!amsa_h5_chunk(dataset, chunk)) return false;
  double needed = 1;
  for (int i = 0; i < dataset->axes; i++)
    needed *= ceil((double)dataset->shape[i] / (double)chunk[i]);
  hid_t space = H5Dget_space(dataset->id);
  H5Dget_num_chunks(dataset->id, space, &written);
  H5Sclose(space);
  return (double)written < needed;
}

static int check_written(const storage *self) {
  bool empty = H5Dget_storage_size(self->dataset->id) == 0;
  if (has_own_fill(self) || (!empty && (self->may_have_gaps || !lacks_chunks(self->dataset))))
    return AMSA_OK;
  return amsa_refuse(self->tables, "%s never written; write them, or create it with a fill value",
                     empty ? "its values were" : "some of its values were");
}

/* ---- In files of raw bytes ---- */

static int check_external(const storage *self) {
  char prefix[PATH_SIZE] = "", name[PATH_SIZE] = "", path[2 * PATH_SIZE];
  H5Pget_efile_prefix(self->access, prefix, sizeof prefix);
  double left = (double)self->dataset->count * (double)self->dataset->element_size;
  for (int i = 0; left > 0 && i < H5Pget_external_count(self->creation); i++) {
    off_t offset = 0;
    hsize_t size = 0;
    H5Pget_external(self->creation, (unsigned)i, sizeof name - 1, name, &offset, &size);
    bool prefixed = *prefix && *name != '/';
    snprintf(path, sizeof path, "%s%s%s", prefixed ? prefix : "", prefixed ? "/" : "", name);
    struct stat status;
    if (stat(path, &status))
      return amsa_refuse(self->tables, "its external source %s: %s%s", path, strerror(errno),
                         *path == '/' ? "" : " (HDF5 looks in the working directory)");
    double used = fmin(left, (double)size);
    if ((double)status.st_size < (double)offset + used)
      return amsa_refuse(self->tables, "its external source %s has %lld bytes, but needs %.0f",
                         path, (long long)status.st_size, (double)offset + used);
    AMSA_TRY(add_source(self->tables, path));
    left -= used;
  }
  return AMSA_OK;
}

/* ---- In other datasets ---- */

/* HDF5 does not tell which file it took. It tries an absolute name as it is, and then the name,
 * less an absolute one's folders: under its prefix, beside the holder, and in the working
 * directory. */
static void find_source(const storage *self, const char *name, char *path, size_t size) {
  snprintf(path, size, "%s", strcmp(name, ".") == 0 ? self->holder : name);
  if (strcmp(name, ".") == 0 || (*name == '/' && access(name, F_OK) == 0)) return;
  char prefix[PATH_SIZE] = "";
  H5Pget_virtual_prefix(self->access, prefix, sizeof prefix);
  const char *tail = *name == '/' ? strrchr(name, '/') + 1 : name;
  snprintf(path, size, "%s/%s", prefix, tail);
  if (*prefix && access(path, F_OK) == 0) return;
  const char *slash = strrchr(self->holder, '/');
  snprintf(path, size, "%.*s%s", slash ? (int)(slash + 1 - self->holder) : 0, self->holder, tail);
  if (access(path, F_OK) != 0) snprintf(path, size, "%s", access(tail, F_OK) == 0 ? tail : name);
}

static bool holds_selection(const amsa_h5_dataset *source, hid_t selection, hssize_t wanted) {
  hsize_t start[H5S_MAX_RANK], last[H5S_MAX_RANK];
  if (H5Sget_select_type(selection) == H5S_SEL_ALL) return source->count == wanted;
  bool holds = H5Sget_simple_extent_ndims(selection) == source->axes &&
               H5Sget_select_bounds(selection, start, last) >= 0;
  for (int i = 0; holds && i < source->axes; i++) holds = last[i] < (hsize_t)source->shape[i];
  return holds;
}

static int check_source(const storage *self, const amsa_h5_dataset *source, size_t mapping,
                        hssize_t wanted) {
  hid_t selection = H5Pget_virtual_srcspace(self->creation, mapping);
  bool holds = holds_selection(source, selection, wanted);
  H5Sclose(selection);
  const amsa_h5_packing *own = &self->dataset->packing, *its = &source->packing;
  bool alike = (!its->scaled || (its->scale == own->scale && its->offset == own->offset)) &&
               (!its->masked || own->masked);
  const char *fault = NULL;
  if (self->depth == DEEPEST) fault = "virtual datasets are nested too deeply";
  if (!alike) fault = "the virtual dataset needs its scale_factor, add_offset and _FillValue too";
  if (!holds) fault = "it lacks some of the values that are taken from it";
  if (fault) return amsa_refuse_in(self->tables, source->place, "%s", fault);
  /* A source may be unwritten where nothing is taken from it, but that is not told apart. */
  return check_storage(
      &(storage){self->tables, source, self->may_have_gaps, .depth = self->depth + 1});
}

static int check_mapping(const storage *self, size_t mapping, hssize_t wanted) {
  char name[PATH_SIZE] = "", path[2 * PATH_SIZE];
  H5Pget_virtual_filename(self->creation, mapping, name, sizeof name);
  find_source(self, name, path, sizeof path);
  H5Pget_virtual_dsetname(self->creation, mapping, name, sizeof name);
  amsa_h5_file file;
  amsa_h5_dataset source = {0};
  int code = amsa_h5_open(&file, path, self->tables->error);
  if (!code) code = amsa_h5_dataset_open(&source, &file, name, self->tables->error);
  if (!code) code = check_source(self, &source, mapping, wanted);
  amsa_h5_dataset_close(&source);
  amsa_h5_close(&file);
  if (!code || self->depth) return code;
  return amsa_error_place(self->tables->error, "%s: a source of this virtual dataset",
                          self->dataset->place);
}

static int check_virtual(const storage *self) {
  size_t mappings = 0;
  double covered = 0;
  H5Pget_virtual_count(self->creation, &mappings);
  for (size_t i = 0; i < mappings; i++) {
    hid_t selection = H5Pget_virtual_vspace(self->creation, i);
    hssize_t wanted = H5Sget_select_npoints(selection);
    H5Sclose(selection);
    if (wanted < 0)
      return amsa_refuse(self->tables, "a virtual dataset needs sources of a fixed size");
    AMSA_TRY(check_mapping(self, i, wanted));
    covered += (double)wanted;
  }
  if (covered >= (double)self->dataset->count || self->may_have_gaps) return AMSA_OK;
  return amsa_refuse(self->tables,
                     "the sources of this virtual dataset give only %.0f of its %lld values",
                     covered, (long long)self->dataset->count);
}

static int check_layout(const storage *self) {
  AMSA_TRY(add_source(self->tables, self->holder));
  AMSA_TRY(check_filters(self));
  AMSA_TRY(check_size(self));
  if (H5Pget_layout(self->creation) == H5D_VIRTUAL) return check_virtual(self);
  return H5Pget_external_count(self->creation) > 0 ? check_external(self) : check_written(self);
}

static int check_storage(storage *self) {
  const char *outer = self->tables->place;
  H5Fget_name(self->dataset->id, self->holder, sizeof self->holder);
  self->creation = H5Dget_create_plist(self->dataset->id);
  self->access = H5Dget_access_plist(self->dataset->id);
  self->tables->place = self->dataset->place;
  int code = check_layout(self);
  self->tables->place = outer;
  H5Pclose(self->access);
  H5Pclose(self->creation);
  return code;
}

int amsa_h5_check_storage(amsa_game_tables *tables, const amsa_h5_dataset *dataset,
                          bool may_have_gaps) {
  if (((const amsa_h5_game *)tables->file)->copied) return AMSA_OK;
  return check_storage(&(storage){tables, dataset, .may_have_gaps = may_have_gaps});
}
