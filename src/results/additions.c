/* What a user has added to a result, which a save carries over into the file that replaces it.
 * HDF5 refers to an object by its address, which holds in one file only. So the objects are copied
 * first; their attributes, references and dimension scales follow when all have their places. */
#include "results/file.h"

#include <errno.h>
#include <fcntl.h>
#include <hdf5_hl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

typedef struct {
  amsa_writer *writer;
  amsa_h5_file old;
  hid_t new, with_parents;
  const char **names;  /* of all the old file's links, without the leading slash */
  const char **places; /* of those that were copied, in the new file */
  bool incomplete;     /* something of the old file could not be copied */
  amsa_arena arena;
} move;

/* A full disk fails the save. What this HDF5 cannot read, such as a later version's, does not. */
static bool check(move *self, int64_t status) {
  bool unwritten = errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO;
  if (status < 0) self->incomplete = true;
  return amsa_writer_check(self->writer, unwritten ? status : 0) && status >= 0;
}

static void *room(move *self, size_t bytes) {
  void *memory = amsa_arena_take(&self->arena, (int64_t)bytes + 1, 1);
  return check(self, memory ? 0 : -1) ? memory : NULL;
}

/* ---- Objects ---- */

/* amsa's datasets have a digest, but for the scales of /state, which are netCDF's empty ones. */
static bool is_own(move *self, const char *name) {
  for (int group = 0; group < AMSA_GROUPS; group++) {
    size_t length = strlen(amsa_group_names[group]);
    if (strncmp(name, amsa_group_names[group], length) != 0 || name[length] != '/') continue;
    const char *scale = "";
    if (group == AMSA_IN_STATE)
      amsa_h5_text(&self->old, name, "NAME", &self->arena, &scale, &(amsa_error){0});
    return strstr(scale, "not a netCDF variable") ||
           amsa_h5_has_attribute(&self->old, name, "digest");
  }
  return false;
}

/* Whether the new file has something in the way of this name. Groups merge. */
static bool is_taken(move *self, char *name, bool is_group) {
  H5I_type_t kind = amsa_h5_kind(&self->writer->file, name);
  bool taken = kind != H5I_BADID && !(is_group && kind == H5I_GROUP);
  for (char *slash = strchr(name, '/'); slash && !taken; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    taken = amsa_h5_kind(&self->writer->file, name) == H5I_DATASET;
    *slash = '/';
  }
  return taken;
}

static const char *choose_place(move *self, const char *name, bool is_group) {
  char *place = amsa_arena_print(&self->arena, "%s", name);
  if (place && is_taken(self, place, is_group))
    place = amsa_arena_print(&self->arena, "user/%s", name);
  return check(self, place ? 0 : -1) ? place : NULL;
}

static herr_t copy_link(move *self, const char *name, const H5L_info_t *link, const char *place) {
  char *value = room(self, link->u.val_size);
  if (!value || H5Lget_val(self->old.id, name, value, link->u.val_size, H5P_DEFAULT) < 0) return -1;
  if (link->type == H5L_TYPE_SOFT)
    return H5Lcreate_soft(value, self->new, place, self->with_parents, H5P_DEFAULT);
  return H5Lcreate_ud(self->new, place, link->type, value, link->u.val_size, self->with_parents,
                      H5P_DEFAULT);
}

/* A group that only holds others comes with them, so one of amsa's that is no more stays away. */
static herr_t copy_group(move *self, const char *name, const char *place) {
  H5G_info_t group;
  if (H5Gget_info_by_name(self->old.id, name, &group, H5P_DEFAULT) < 0) return -1;
  bool has_attributes = H5Aget_name_by_idx(self->old.id, name, H5_INDEX_NAME, H5_ITER_NATIVE, 0,
                                           NULL, 0, H5P_DEFAULT) > 0;
  if ((group.nlinks && !has_attributes) || amsa_h5_kind(&self->writer->file, place) == H5I_GROUP)
    return 0;
  return H5Gclose(H5Gcreate2(self->new, place, self->with_parents, H5P_DEFAULT, H5P_DEFAULT));
}

static herr_t copy_dataset(move *self, const char *name, const char *place) {
  hid_t dataset = H5Dopen2(self->old.id, name, H5P_DEFAULT); /* or it is a named type */
  amsa_writer_expect(self->writer, 8192 + (dataset > 0 ? (double)H5Dget_storage_size(dataset) : 0));
  if (dataset > 0) H5Dclose(dataset);
  if (self->writer->fault) return -1;
  hid_t bare = H5Pcreate(H5P_OBJECT_COPY);
  H5Pset_copy_object(bare, H5O_COPY_WITHOUT_ATTR_FLAG);
  herr_t status = H5Ocopy(self->old.id, name, self->new, place, bare, self->with_parents);
  check(self, status);
  H5Pclose(bare);
  return status;
}

static void copy_object(move *self, int index) {
  const char *name = self->names[index];
  H5L_info_t link;
  if (!check(self, H5Lget_info(self->old.id, name, &link, H5P_DEFAULT))) return;
  bool hard = link.type == H5L_TYPE_HARD;
  bool is_group = hard && amsa_h5_kind(&self->old, name) == H5I_GROUP;
  if (hard && !is_group && is_own(self, name)) return;
  const char *place = choose_place(self, name, is_group);
  if (!place) return;
  errno = 0;
  check(self, !hard      ? copy_link(self, name, &link, place)
              : is_group ? copy_group(self, name, place)
                         : copy_dataset(self, name, place));
  self->places[index] = hard ? place : "";
}

/* ---- References and dimension scales ---- */

/* Opens what has become of an object of the old file; negative if it is no more. */
static hid_t open_successor(const move *self, hid_t object) {
  char path[4096] = "";
  if (H5Iget_name(object, path, sizeof path) <= 0) return -1;
  for (int i = 0; self->names[i]; i++)
    if (self->places[i] && strcmp(self->names[i], path + 1) == 0)
      return H5Oopen(self->new, self->places[i], H5P_DEFAULT);
  return H5Oopen(self->new, path, H5P_DEFAULT);
}

static void redirect(const move *self, hobj_ref_t *references, hssize_t count) {
  for (hobj_ref_t *reference = references; reference < references + count; reference++) {
    hid_t old = H5Rdereference2(self->old.id, H5P_DEFAULT, H5R_OBJECT, reference);
    hid_t new = old > 0 ? open_successor(self, old) : -1;
    if (new < 0 || H5Rcreate(reference, new, ".", H5R_OBJECT, -1) < 0) *reference = 0;
    if (new > 0) H5Oclose(new);
    if (old > 0) H5Oclose(old);
  }
}

typedef struct {
  move *move;
  hid_t target;
  bool own; /* amsa wrote the object */
} destination;

static herr_t attach_scale(hid_t dataset, unsigned axis, hid_t old_scale, void *context) {
  (void)dataset;
  const destination *to = context;
  hid_t scale = open_successor(to->move, old_scale);
  if (scale < 0) return 0;
  H5DSattach_scale(to->target, scale, axis);
  return H5Oclose(scale);
}

static void relink(move *self, const char *name, const char *place) {
  destination to = {self, H5Dopen2(self->new, place, H5P_DEFAULT), false};
  if (to.target < 0) return;
  hid_t old = H5Dopen2(self->old.id, name, H5P_DEFAULT);
  hid_t type = H5Dget_type(old), space = H5Dget_space(old);
  for (int axis = 0; axis < H5Sget_simple_extent_ndims(space); axis++)
    H5DSiterate_scales(old, (unsigned)axis, NULL, attach_scale, &to);
  hssize_t count = H5Tequal(type, H5T_STD_REF_OBJ) > 0 ? H5Sget_simple_extent_npoints(space) : 0;
  hobj_ref_t *references = count > 0 ? room(self, (size_t)count * sizeof *references) : NULL;
  if (references && check(self, H5Dread(old, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, references))) {
    redirect(self, references, count);
    check(self, H5Dwrite(to.target, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, references));
    check(self, H5Dflush(to.target));
  }
  H5Sclose(space);
  H5Tclose(type);
  H5Dclose(old);
  H5Dclose(to.target);
}

/* ---- Attributes ---- */

static void copy_values(hid_t attribute, const char *name, const destination *to) {
  hid_t stored = H5Aget_type(attribute), type = H5Tcopy(stored), space = H5Aget_space(attribute);
  hssize_t count = H5Sget_simple_extent_npoints(space);
  size_t bytes = count > 0 ? (size_t)count * H5Tget_size(type) : 0;
  amsa_writer_expect(to->move->writer, 256 + (double)bytes);
  void *values = room(to->move, bytes);
  if (values && check(to->move, H5Aread(attribute, type, values))) {
    if (H5Tequal(type, H5T_STD_REF_OBJ) > 0) redirect(to->move, values, count);
    hid_t copy = H5Acreate2(to->target, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    if (check(to->move, copy)) {
      check(to->move, H5Awrite(copy, type, values));
      check(to->move, H5Aclose(copy));
    }
    H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
  }
  H5Sclose(space);
  H5Tclose(type);
  H5Tclose(stored);
}

static herr_t copy_attribute(hid_t old, const char *name, const H5A_info_t *info, void *context) {
  (void)info;
  const destination *to = context;
  bool of_scales = strcmp(name, "DIMENSION_LIST") == 0 || strcmp(name, "REFERENCE_LIST") == 0;
  /* amsa writes these into some results and not into others. */
  static const char *const optional[] = {"method",           "metrics_missing",    "reason",
                                         "game_fingerprint", "system_fingerprint", "state_shape"};
  for (size_t i = 0; to->own && i < sizeof optional / sizeof *optional; i++)
    if (strcmp(name, optional[i]) == 0) return 0;
  if (of_scales || H5Aexists(to->target, name) > 0) return 0;
  hid_t attribute = H5Aopen(old, name, H5P_DEFAULT);
  if (!check(to->move, attribute)) return 0;
  copy_values(attribute, name, to);
  return H5Aclose(attribute);
}

/* `place` is NULL for a dataset of amsa's. */
static void complete(move *self, const char *name, const char *place) {
  destination to = {self, H5Oopen(self->new, place ? place : name, H5P_DEFAULT), *name == '/'};
  if (to.target < 0) return;
  hid_t old = H5Oopen(self->old.id, name, H5P_DEFAULT);
  errno = 0;
  check(self, H5Aiterate2(old, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, copy_attribute, &to));
  H5Oclose(old);
  H5Oclose(to.target);
}

static void move_all(move *self) {
  int count = 0;
  while (self->names[count]) count++;
  self->places = room(self, (size_t)count * sizeof *self->places);
  if (!self->places) return;
  for (int i = 0; i < count && !self->writer->fault; i++) copy_object(self, i);
  if (!self->writer->fault) complete(self, "/", "/");
  for (int i = 0; i < count && !self->writer->fault; i++)
    if (!self->places[i] || *self->places[i]) complete(self, self->names[i], self->places[i]);
  for (int i = 0; i < count && !self->writer->fault; i++)
    if (self->places[i] && *self->places[i]) relink(self, self->names[i], self->places[i]);
}

/* ---- The file ---- */

/* HDF5 holds this lock for a program that has the file open for writing. */
static bool is_being_edited(const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  bool locked = flock(file, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
  close(file);
  return locked;
}

/* A second name keeps the file, and with it whatever an open handle has yet to write. */
static void keep_whole(move *self, amsa_error *error) {
  const char *path = self->writer->file.path, *kept = NULL;
  int status = 0, number = 0;
  do {
    kept = amsa_arena_print(&self->arena, "%s.kept-%d", path, ++number);
    status = kept ? link(path, kept) : -1;
  } while (kept && status && errno == EEXIST);
  if (amsa_writer_check(self->writer, status))
    amsa_note(error,
              "%s was open for writing, or had additions that this HDF5 cannot copy, so it is kept "
              "as %s",
              path, kept);
}

void amsa_keep_additions(amsa_writer *writer, const char *earlier, amsa_error *error) {
  if (!earlier || writer->fault || access(earlier, F_OK)) return;
  move self = {.writer = writer, .new = writer->file.id, .incomplete = is_being_edited(earlier)};
  amsa_error ignored = {0};
  /* The user's objects may be in a newer format than amsa's own. */
  H5Fset_libver_bounds(self.new, H5F_LIBVER_V18, H5F_LIBVER_LATEST);
  self.with_parents = H5Pcreate(H5P_LINK_CREATE);
  H5Pset_create_intermediate_group(self.with_parents, 1);
  if (amsa_h5_open(&self.old, earlier, &ignored) ||
      amsa_h5_list(&self.old, "/", true, &self.arena, &self.names, &ignored))
    self.incomplete = true;
  else
    move_all(&self);
  H5Pclose(self.with_parents);
  amsa_h5_close(&self.old);
  if (self.incomplete && !writer->fault && amsa_same_file(earlier, writer->file.path))
    keep_whole(&self, error);
  amsa_arena_release(&self.arena);
}
