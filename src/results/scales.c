/* Dimension scales: the game's labels where it has some, and otherwise 0, 1, 2, ... */
#include "loaders/game_file.h"
#include "results/file.h"

#include <hdf5_hl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_SIZE = 1024 };

static amsa_label_type label_of(const amsa_game_instance *game, amsa_axis axis, int64_t index,
                                char text[LABEL_SIZE]) {
  text[0] = 0;
  amsa_label_type type = game->calls.label(game->data, axis, index, text, LABEL_SIZE);
  text[LABEL_SIZE - 1] = 0;
  return type;
}

/* The player whose actions the scale lists, or -1. */
static int player_of(const amsa_game_info *info, const amsa_scale *scale) {
  for (int p = 0; p < info->players; p++)
    if (strcmp(scale->axis, amsa_name_for_player(info, "action", p).text) == 0 &&
        scale->length == info->player_actions[p])
      return p;
  return -1;
}

static void find_labels(const amsa_game_instance *game, amsa_scale *scale) {
  if (!game || !game->calls.label || scale->group == AMSA_IN_STATE || !scale->length) return;
  const amsa_game_info *info = &game->info;
  int player = player_of(info, scale);
  const struct {
    const char *name;
    amsa_axis axis;
    int64_t length;
  } axes[] = {{"state", AMSA_AXIS_STATE, info->states},
              {scale->axis, amsa_player_axis(player), player < 0 ? 0 : scale->length},
              {"population", AMSA_AXIS_POPULATION, info->populations},
              {"aggregate", AMSA_AXIS_AGGREGATE, info->aggregates}};
  char text[LABEL_SIZE];
  for (size_t i = 0; i < sizeof axes / sizeof *axes; i++) {
    if (strcmp(scale->axis, axes[i].name) != 0 || scale->length != axes[i].length) continue;
    scale->labelled = axes[i].axis;
    scale->labels = label_of(game, scale->labelled, 0, text);
  }
  if (scale->labels != AMSA_TEXT_LABEL) return;
  scale->size = 2; /* xarray would join strings of one byte into a single word */
  for (int64_t i = 0; i < scale->length; i++) {
    label_of(game, scale->labelled, i, text);
    if (strlen(text) > scale->size) scale->size = strlen(text);
  }
}

static amsa_scale *scale_of(const amsa_result_file *file, const amsa_item *item, int axis) {
  for (amsa_scale *scale = file->scale; scale < file->scale + file->scales; scale++)
    if (scale->group == item->group && scale->length == item->shape[axis] &&
        strcmp(scale->axis, item->axis[axis]) == 0)
      return scale;
  return NULL;
}

/* The attribute `axes` is for readers that do not follow scales, such as R's and MATLAB's. */
static void attach(amsa_result_file *file, const amsa_sheet *sheet) {
  amsa_writer *writer = &file->writer;
  char axes[AMSA_H5_MAX_AXES * AMSA_PATH_SIZE] = "";
  for (int i = 0; i < sheet->item.axes && !writer->fault; i++) {
    const amsa_scale *found = scale_of(file, &sheet->item, i);
    if (!found) continue;
    const amsa_sheet *scale = &found->sheet;
    const char *name = strrchr(scale->item.path, '/') + 1;
    snprintf(axes + strlen(axes), sizeof axes - strlen(axes), "%s%s", i ? "," : "", name);
    amsa_writer_check(writer, H5DSattach_scale(sheet->dataset.id, scale->dataset.id, (unsigned)i));
  }
  if (axes[0]) amsa_writer_word(writer, sheet->dataset.id, "axes", axes);
}

/* ---- Actions that a game file numbers within each state ---- */

/* The bytes of the longest name, or 0 if the scale is not of such actions. */
static size_t own_name_size(const amsa_result_file *file, const amsa_scale *scale) {
  char name[LABEL_SIZE];
  int player = file->game ? player_of(&file->game->info, scale) : -1;
  if (player < 0 || scale->group != AMSA_IN_SOLUTION) return 0;
  size_t size = 2;
  for (int64_t i = 0; i < file->game->info.states * scale->length; i++) {
    if (!amsa_game_file_own_action(file->game, player, i / scale->length, (int)(i % scale->length),
                                   name, sizeof name))
      return 0;
    if (strlen(name) > size) size = strlen(name);
  }
  return size;
}

/* /solution/action_name [state, action]. */
static void write_own_names(amsa_result_file *file, const amsa_scale *actions, size_t size) {
  amsa_sheet sheet = {.item = {.group = AMSA_IN_SOLUTION,
                               .axes = 2,
                               .axis = {"state", actions->axis},
                               .shape = {file->game->info.states, actions->length}}};
  snprintf(sheet.item.path, sizeof sheet.item.path, "/solution/%s_name", actions->axis);
  amsa_sheet_create(file, &sheet, amsa_h5_string_type(size));
  int player = player_of(&file->game->info, actions);
  char batch[1 << 16], name[LABEL_SIZE];
  int64_t total = sheet.item.shape[0] * actions->length, most = (int64_t)(sizeof batch / size);
  for (int64_t first = 0; first < total && !file->writer.fault; first += most) {
    int64_t count = total - first < most ? total - first : most;
    for (int64_t i = first; i < first + count; i++) {
      amsa_game_file_own_action(file->game, player, i / actions->length, (int)(i % actions->length),
                                name, sizeof name);
      strncpy(batch + (size_t)(i - first) * size, name, size);
    }
    amsa_sheet_put(file, &sheet, first, count, batch);
  }
  attach(file, &sheet);
  amsa_sheet_finish(file, &sheet);
}

/* ---- Scales ---- */

double amsa_scales_plan(amsa_result_file *file, amsa_arena *arena) {
  int most = 0;
  for (int i = 0; i < file->sheets; i++) most += file->sheet[i].item.axes;
  file->scale = AMSA_NEW(arena, amsa_scale, most);
  double bytes = 0;
  for (int i = 0; file->scale && i < file->sheets; i++) {
    const amsa_item *item = &file->sheet[i].item;
    for (int axis = 0; axis < item->axes; axis++) {
      if (scale_of(file, item, axis)) continue;
      amsa_scale *scale = &file->scale[file->scales++];
      *scale = (amsa_scale){item->group, item->axis[axis], item->shape[axis], .size = 8};
      find_labels(file->game, scale);
      bytes +=
          scale->group == AMSA_IN_STATE ? 1024 : amsa_writer_bytes(scale->size, 1, &scale->length);
      size_t size = own_name_size(file, scale);
      if (size)
        bytes += amsa_writer_bytes(size, 2, (int64_t[]){file->game->info.states, scale->length});
    }
  }
  return bytes;
}

static void fill(amsa_result_file *file, amsa_scale *scale) {
  union {
    char text[1 << 16];
    double number[1 << 13];
    int64_t index[1 << 13];
  } batch;
  char label[LABEL_SIZE];
  int64_t most = (int64_t)(sizeof batch / scale->size);
  for (int64_t first = 0; first < scale->length && !file->writer.fault; first += most) {
    int64_t count = scale->length - first < most ? scale->length - first : most;
    for (int64_t i = 0; i < count; i++) {
      if (scale->labels) label_of(file->game, scale->labelled, first + i, label);
      if (scale->labels == AMSA_TEXT_LABEL)
        strncpy(batch.text + (size_t)i * scale->size, label, scale->size);
      else if (scale->labels)
        batch.number[i] = strtod(label, NULL);
      else
        batch.index[i] = first + i;
    }
    amsa_sheet_put(file, &scale->sheet, first, count, &batch);
  }
}

static void describe_grid(amsa_result_file *file, hid_t object) {
  int axes = 0;
  while (file->game && axes < 4 && file->game->info.grid[axes]) axes++;
  if (axes)
    amsa_writer_numbers(&file->writer, object, "state_shape", H5T_NATIVE_INT64, axes,
                        file->game->info.grid);
}

static void create(amsa_result_file *file, amsa_scale *scale) {
  amsa_item *item = &scale->sheet.item;
  *item = (amsa_item){.axes = 1, .shape = {scale->length}};
  const char *group = scale->group == AMSA_AT_ROOT ? "." : amsa_group_names[scale->group];
  snprintf(item->path, sizeof item->path, "/%s/%s", group, scale->axis);
  for (int n = 2; H5Lexists(file->writer.file.id, item->path, H5P_DEFAULT) > 0; n++)
    snprintf(item->path, sizeof item->path, "/%s/%s_%d", group, scale->axis, n);
  amsa_sheet_create(file, &scale->sheet,
                    scale->labels == AMSA_TEXT_LABEL
                        ? amsa_h5_string_type(scale->size)
                        : H5Tcopy(scale->labels ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64));
  char name[AMSA_PATH_SIZE];
  snprintf(name, sizeof name, "%s", strrchr(item->path, '/') + 1);
  /* An index of 10^8 agents would outweigh their states. This is netCDF's mark for none. */
  if (scale->group == AMSA_IN_STATE)
    snprintf(name, sizeof name, "This is a netCDF dimension but not a netCDF variable.%10lld",
             (long long)scale->length);
  else
    fill(file, scale);
  if (!file->writer.fault)
    amsa_writer_check(&file->writer, H5DSset_scale(scale->sheet.dataset.id, name));
  if (strcmp(scale->axis, "state") == 0) describe_grid(file, scale->sheet.dataset.id);
}

void amsa_scales_write(amsa_result_file *file) {
  amsa_writer *writer = &file->writer;
  describe_grid(file, writer->file.id);
  for (int i = 0; i < file->scales; i++) create(file, &file->scale[i]);
  for (int i = 0; i < file->sheets; i++) attach(file, &file->sheet[i]);
  for (int i = 0; i < file->scales; i++) {
    size_t size = own_name_size(file, &file->scale[i]);
    if (size) write_own_names(file, &file->scale[i], size);
  }
  for (amsa_scale *scale = file->scale; scale < file->scale + file->scales; scale++) {
    if (scale->group == AMSA_IN_STATE) amsa_writer_finish(writer, &scale->sheet.dataset);
    amsa_sheet_finish(file, &scale->sheet);
  }
}
