/* The grid of the states: its shape, and its axes' names and values. */
#include "loaders/hdf5_game.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool has_values(const amsa_h5_game *game, const char *axis) {
  char name[AMSA_H5_NAME_SIZE];
  snprintf(name, sizeof name, "coords/%s", axis);
  return amsa_axis_letter(axis) != 'S' && strcmp(axis, "action") != 0 && *axis &&
         amsa_h5_kind(&game->file, name) == H5I_DATASET;
}

/* Without any values under /coords, an attribute state_axes is the user's own. */
int amsa_h5_name_grid(amsa_h5_game *game) {
  amsa_game_tables *tables = game->tables;
  const char *texts[AMSA_H5_MAX_AXES], *names[AMSA_H5_MAX_AXES + 1] = {0};
  int count = 0, axes = 0, valued = 0;
  AMSA_TRY(amsa_h5_read_words(game, "state_axes", texts, &count));
  for (int i = 0; i < count; i++) {
    char *list = amsa_arena_print(&tables->arena, "%s", texts[i]);
    if (!list) return amsa_check_memory(tables);
    axes += amsa_split_names(list, names + axes, AMSA_H5_MAX_AXES - axes);
  }
  for (int i = 0; i < axes; i++) valued += has_values(game, names[i]);
  if (!valued && H5Lexists(game->file.id, "state_axes", H5P_DEFAULT) <= 0) {
    if (axes) amsa_note_file(tables, "its state_axes are ignored, since /coords has none of them");
    return AMSA_OK;
  }
  if (axes > 4) return amsa_refuse(tables, "state_axes: a grid has at most 4 axes");
  for (int i = 0; i < axes; i++) {
    if (!has_values(game, names[i]))
      return amsa_refuse(tables, "state_axes: the axis %.60s needs its values, in /coords/%.60s",
                         names[i], names[i]);
    tables->info.grid_axes[i].name = names[i];
  }
  return AMSA_OK;
}

bool amsa_h5_is_grid_axis(const amsa_h5_game *game, const char *member) {
  const amsa_named_axis *axes = game->tables->info.grid_axes;
  for (int i = 0; i < 4 && axes[i].name && strncmp(member, "coords/", 7) == 0; i++)
    if (strcmp(member + 7, axes[i].name) == 0) return true;
  return false;
}

static int read_axis(amsa_h5_game *game, amsa_named_axis *axis, double *length) {
  amsa_game_tables *tables = game->tables;
  amsa_h5_dataset *stored = &game->stand_in;
  char name[AMSA_H5_NAME_SIZE];
  snprintf(name, sizeof name, "coords/%s", axis->name);
  amsa_h5_dataset_close(stored);
  AMSA_TRY(amsa_h5_dataset_open(stored, &game->file, name, tables->error));
  AMSA_TRY(amsa_h5_check_storage(tables, stored, false));
  if (!stored->count || stored->count > tables->info.states ||
      (*length && *length != (double)stored->count))
    return amsa_refuse_in(tables, stored->place, "its %" PRId64 " entries do not fit the %s",
                          stored->count, *length ? "state_shape" : "number of states");
  *length = (double)stored->count;
  if (stored->kind == H5T_STRING) {
    const char **texts = NULL;
    AMSA_TRY(amsa_h5_read_texts(stored, 0, stored->count, &tables->arena, &texts, tables->error));
    axis->labels = texts;
    return AMSA_OK;
  }
  double *values = AMSA_NEW(&tables->arena, double, stored->count);
  if (!values) return amsa_check_memory(tables);
  AMSA_TRY(amsa_h5_read(stored, H5T_NATIVE_DOUBLE, 0, stored->count, values, tables->error));
  for (int64_t i = 0; amsa_h5_precision(stored) > 1e-10 && i < stored->count; i++)
    values[i] = amsa_as_typed(values[i]);
  axis->values = values;
  return AMSA_OK;
}

int amsa_h5_read_grid(amsa_h5_game *game) {
  amsa_game_tables *tables = game->tables;
  amsa_game_info *info = &tables->info;
  double lengths[4] = {0}, cells = 1;
  int count = 0, named = 0;
  AMSA_TRY(amsa_h5_read_numbers(game, "state_shape", 4, lengths, &count));
  for (; named < 4 && info->grid_axes[named].name; named++)
    AMSA_TRY(read_axis(game, &info->grid_axes[named], &lengths[named]));
  if (named && count && named != count)
    return amsa_refuse(tables, "state_axes: it has %d names, but state_shape has %d lengths", named,
                       count);
  int axes = named ? named : count;
  for (int i = 0; i < axes; i++)
    cells *= lengths[i] >= 1 && lengths[i] == rint(lengths[i]) ? lengths[i] : NAN;
  if (named && cells != (double)info->states)
    return amsa_refuse(tables,
                       "state_axes: their grid has %.15g cells, but it has %" PRId64 " states",
                       cells, info->states);
  if (axes && cells != (double)info->states)
    return amsa_refuse(
        tables,
        "attribute state_shape: it needs whole numbers whose product is the number of "
        "states, %" PRId64,
        info->states);
  for (int i = 0; i < axes; i++) info->grid[i] = (int64_t)lengths[i];
  return AMSA_OK;
}
