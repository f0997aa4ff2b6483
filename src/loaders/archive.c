#include "loaders/archive.h"

#include <stdio.h>
#include <string.h>

int amsa_archive_describe(amsa_game_tables *tables, int (*copy)(amsa_h5_game *game)) {
  amsa_h5_game *game = tables->file = AMSA_NEW(&tables->arena, amsa_h5_game, 1);
  if (!game) return amsa_check_memory(tables);
  game->tables = tables;
  game->copied = true;
  char name[64]; /* HDF5 tells open files apart by their names, and first looks for one on disk */
  snprintf(name, sizeof name, "/dev/null/%p", (void *)game);
  hid_t access = amsa_h5_access();
  H5Pset_fapl_core(access, 1 << 20, false);
  game->file = (amsa_h5_file){H5Fcreate(name, H5F_ACC_EXCL, H5P_DEFAULT, access), tables->path};
  H5Pclose(access);
  if (game->file.id < 0) return amsa_fail(tables->error, AMSA_FAILED, "out of memory");
  AMSA_TRY(copy(game));
  tables->place = tables->path;
  amsa_arena_release(&tables->scratch);
  return amsa_h5_describe(game);
}

void amsa_archive_enter(amsa_game_tables *tables, const char *name) {
  const char *place = amsa_arena_print(&tables->arena, "%s:/%.200s", tables->path, name);
  tables->place = place ? place : tables->path;
}

/* Through a buffer that holds `most` elements in row-major order. */
static bool write_transposed(const amsa_h5_dataset *dataset, const amsa_variable *variable,
                             char *buffer, int64_t most) {
  int64_t index[AMSA_H5_MAX_AXES] = {0}, stride[AMSA_H5_MAX_AXES] = {1}, from = 0;
  for (int axis = 1; axis < variable->axes; axis++)
    stride[axis] = stride[axis - 1] * variable->shape[axis - 1];
  int64_t size = (int64_t)dataset->element_size;
  for (int64_t first = 0; first < dataset->count; first += most) {
    int64_t count = amsa_smaller(dataset->count - first, most);
    for (int64_t i = 0; i < count; i++) {
      memcpy(buffer + i * size, (const char *)variable->values + from * size, (size_t)size);
      for (int axis = variable->axes - 1; axis >= 0; axis--) {
        from += stride[axis];
        if (++index[axis] < variable->shape[axis]) break;
        from -= stride[axis] * variable->shape[axis];
        index[axis] = 0;
      }
    }
    if (!amsa_h5_write(dataset, variable->type, first, count, buffer)) return false;
  }
  return true;
}

int amsa_archive_put(amsa_h5_game *game, const amsa_variable *variable) {
  amsa_game_tables *tables = game->tables;
  size_t size = H5Tget_size(variable->type);
  int64_t most = AMSA_SLAB / (int64_t)size + 1;
  char *buffer = amsa_arena_take(&tables->scratch, most, size);
  if (!buffer) return amsa_check_memory(tables);
  hsize_t shape[AMSA_H5_MAX_AXES];
  for (int i = 0; i < variable->axes; i++) shape[i] = (hsize_t)variable->shape[i];
  hid_t space = H5Screate_simple(variable->axes, shape, NULL), links = H5Pcreate(H5P_LINK_CREATE);
  H5Pset_create_intermediate_group(links, true);
  amsa_h5_dataset dataset = {.id = H5Dcreate2(game->file.id, variable->name, variable->type, space,
                                              links, H5P_DEFAULT, H5P_DEFAULT)};
  H5Pclose(links);
  H5Sclose(space);
  if (dataset.id < 0) return amsa_refuse(tables, "the file has this name twice");
  bool written = !amsa_h5_dataset_describe(&dataset) &&
                 (variable->column_major ? write_transposed(&dataset, variable, buffer, most)
                                         : amsa_h5_write(&dataset, variable->type, 0, dataset.count,
                                                         variable->values));
  amsa_h5_dataset_close(&dataset);
  if (written) return AMSA_OK;
  return amsa_fail(tables->error, AMSA_FAILED, "%s: out of memory", tables->place);
}
