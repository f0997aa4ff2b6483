/* Reading blocks of states in bounded slabs, whatever the order of the file's axes. */
#include "loaders/hdf5_game.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

int64_t amsa_part_width(const amsa_part *part) {
  int64_t width = 1;
  for (int i = 0; part->letters[i]; i++) width *= part->letters[i] == 'S' ? 1 : part->shape[i];
  return width;
}

double amsa_h5_precision(const amsa_h5_dataset *dataset) {
  if (dataset->kind == H5T_INTEGER && dataset->packing.scaled)
    return fmin(fmax(fabs(dataset->packing.scale), FLT_EPSILON), 0x1p-10);
  if (dataset->kind != H5T_FLOAT || dataset->element_size >= sizeof(double)) return DBL_EPSILON;
  return dataset->element_size >= sizeof(float) ? FLT_EPSILON : 0x1p-10;
}

double amsa_as_typed(double x) {
  if (x != (double)(float)x) return x;
  for (double scale = 10; scale <= 1e6; scale *= 10) /* NOLINT(cert-flp30-c,*FloatLoopCounter) */
    if ((float)(rint(x * scale) / scale) == (float)x) return rint(x * scale) / scale;
  return x;
}

/* Bytes that hold a row of chunks of a usual size, or one large chunk; 0 if there are no chunks. */
static size_t cache_for(const amsa_h5_dataset *dataset) {
  hsize_t chunk[AMSA_H5_MAX_AXES];
  hid_t creation = H5Dget_create_plist(dataset->id);
  int axes =
      H5Pget_layout(creation) == H5D_CHUNKED ? H5Pget_chunk(creation, AMSA_H5_MAX_AXES, chunk) : 0;
  H5Pclose(creation);
  size_t bytes = dataset->element_size;
  for (int i = 0; i < axes && i < AMSA_H5_MAX_AXES; i++) bytes *= chunk[i];
  return axes > 0 ? bytes + (16 << 20) : 0;
}

/* HDF5 sets a cache's size when the dataset is opened, and frees it when it is closed. */
int amsa_h5_game_reset_caches(amsa_h5_game *game, amsa_error *error) {
  for (int i = 0; i < AMSA_ARRAYS; i++) {
    amsa_h5_dataset *dataset = amsa_h5_game_array(game, i);
    size_t bytes = dataset->id > 0 ? cache_for(dataset) : 0;
    if (!bytes) continue;
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 10007, bytes, H5D_CHUNK_CACHE_W0_DEFAULT);
    H5Dclose(dataset->id);
    dataset->id = H5Dopen2(game->file.id, dataset->name, access);
    H5Pclose(access);
    if (dataset->id < 0)
      return amsa_fail(error, AMSA_BAD_INPUT, "%s: it changed while it was read", dataset->place);
  }
  return AMSA_OK;
}

/* The file's axis of the states, counting only axes longer than 1; or -1 for a single state. */
static int stored_state_axis(const amsa_part *part) {
  if (amsa_part_length(part, 'S') == 1) return -1;
  int before = 0;
  for (const char *letter = part->order; *letter != 'S'; letter++)
    before += amsa_part_length(part, *letter) > 1;
  for (int i = 0; i < part->stored.axes; i++)
    if (part->stored.shape[i] > 1 && before-- == 0) return i;
  return -1;
}

/* From a slab of `count` states in the file's order to [state][the other axes]. */
static void reorder(const amsa_part *part, int64_t count, const double *slab, double *to) {
  int axes = (int)strlen(part->letters), state = (int)strcspn(part->letters, "S");
  int64_t length[AMSA_H5_MAX_AXES] = {0}, stride[AMSA_H5_MAX_AXES] = {0}, total = 1;
  for (int step = 0; step < axes; step++) {
    int axis = (int)(strchr(part->letters, part->order[axes - 1 - step]) - part->letters);
    int place = axis == state ? 0 : axis + (axis < state);
    length[place] = axis == state ? count : part->shape[axis];
    stride[place] = total;
    total *= length[place];
  }
  int64_t index[AMSA_H5_MAX_AXES] = {0}, from = 0;
  for (int64_t i = 0; i < total; i++) {
    to[i] = slab[from];
    for (int axis = axes - 1; axis >= 0; axis--) {
      from += stride[axis];
      if (++index[axis] < length[axis]) break;
      from -= stride[axis] * length[axis];
      index[axis] = 0;
    }
  }
}

static int read_slab(const amsa_part *part, int64_t first, int64_t count, double *to,
                     amsa_error *error) {
  int64_t start[AMSA_H5_MAX_AXES] = {0}, extent[AMSA_H5_MAX_AXES];
  memcpy(extent, part->stored.shape, sizeof extent);
  int axis = stored_state_axis(part);
  if (axis >= 0) start[axis] = first, extent[axis] = count;
  return amsa_h5_read_box(&part->stored, H5T_NATIVE_DOUBLE, start, extent, to, error);
}

int amsa_part_read(const amsa_h5_game *game, amsa_part_id id, int64_t first, int64_t count,
                   double *to, amsa_error *error) {
  const amsa_part *part = &game->parts[id];
  if (count == 0) return AMSA_OK;
  if (part->letters[0] == 'S' && strcmp(part->order, part->letters) == 0)
    return read_slab(part, first, count, to, error);
  int64_t width = amsa_part_width(part), most = width < AMSA_SLAB ? AMSA_SLAB / width : 1;
  amsa_arena scratch = {0};
  double *slab = AMSA_NEW(&scratch, double, (count < most ? count : most) * width);
  int code = amsa_arena_check(&scratch, error);
  for (int64_t done = 0; !code && done < count; done += most) {
    int64_t states = count - done < most ? count - done : most;
    code = read_slab(part, first + done, states, slab, error);
    if (!code) reorder(part, states, slab, to + done * width);
  }
  amsa_arena_release(&scratch);
  return code;
}

/* R and MATLAB write indices as doubles, and a conversion to integers would hide a fraction. */
int amsa_h5_game_row_starts(const amsa_h5_game *game, int64_t first, int64_t count, int64_t *starts,
                            amsa_error *error) {
  AMSA_TRY(amsa_h5_read(&game->indptr, H5T_NATIVE_DOUBLE, first, count, starts, error));
  for (int64_t i = 0; i < count; i++) {
    double stored = 0;
    memcpy(&stored, starts + i, sizeof stored);
    double start = stored - game->base, least = i ? (double)starts[i - 1] : 0;
    if (!(start >= least && start <= (double)game->indices.count && start < 0x1p62) ||
        start != (double)(int64_t)start)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "%s: entry %" PRId64 " is %.15g, but the entries must be whole numbers that "
                       "ascend from 0 to the length of `indices`, %" PRId64,
                       game->indptr.place, first + i, stored, game->indices.count);
    starts[i] = (int64_t)start;
  }
  return AMSA_OK;
}
