#include "results/file.h"

#include "storage/digest.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_SIZE = 1024 };

static bool is_in(const amsa_result_array *array, const char *group) {
  return strncmp(array->path, group, strlen(group)) == 0;
}

/* An index of 10^8 agents would outweigh their states, so the scales of /state have no values. */
static bool stays_empty(const amsa_result_array *array) {
  return array->is_labels && is_in(array, "/state/");
}

amsa_dataset *amsa_dataset_create(amsa_array_file *file, amsa_result_array array, hid_t type) {
  amsa_dataset *dataset = AMSA_NEW(&file->arena, amsa_dataset, 1);
  amsa_dataset **all =
      amsa_arena_grow(&file->arena, file->dataset, file->count + 1, sizeof(void *));
  errno = ENOMEM;
  if (!amsa_writer_check(&file->writer, dataset && all && array.path ? 0 : -1) || !dataset ||
      !all) {
    H5Tclose(type);
    return &file->failed;
  }
  file->dataset = all;
  all[file->count++] = dataset;
  *dataset = (amsa_dataset){.array = array, .type = type};
  amsa_writer_create(&file->writer, &dataset->h5, array.path, type, array.axes, array.shape,
                     stays_empty(&array));
  return dataset;
}

void amsa_dataset_put(amsa_array_file *file, amsa_dataset *dataset, int64_t first, int64_t count,
                      const void *values) {
  if (file->writer.fault) return;
  amsa_writer_put(&file->writer, &dataset->h5, dataset->type, first, count, values);
  dataset->digest += amsa_digest_elements(values, dataset->h5.element_size, first, count);
  dataset->filled += count;
}

void amsa_dataset_fill(amsa_array_file *file, amsa_dataset *dataset, amsa_element_source *element,
                       const void *context) {
  _Alignas(double) char batch[1 << 16];
  size_t size = dataset->h5.element_size;
  while (!file->writer.fault && dataset->filled < dataset->h5.count) {
    int64_t first = dataset->filled, count = 0;
    for (char *to = batch; to + size <= batch + sizeof batch && first + count < dataset->h5.count;
         to += size)
      element(context, first + count++, to, size);
    amsa_dataset_put(file, dataset, first, count, batch);
  }
}

/* ---- Labels: the game's where it has some, and otherwise 0, 1, 2, ... ---- */

typedef struct {
  const amsa_array_file *file;
  amsa_axis axis;
  amsa_label_type type;
  int player;               /* whose actions the axis lists, or -1 */
  int64_t actions;          /* of a state, if each names its own; else 0 */
  const char *const *names; /* of an axis that has a list of them */
  const double *numbers;    /* or of these */
} labels;

/* Returns the label's type, which is 0 if there is none. */
static amsa_label_type label_of(const labels *of, int64_t index, char text[LABEL_SIZE]) {
  const amsa_game_instance *game = of->file->game;
  amsa_label_type type = 0;
  text[0] = 0;
  if (of->names) {
    snprintf(text, LABEL_SIZE, "%s", of->names[index]);
    return AMSA_TEXT_LABEL;
  }
  if (of->actions && game->calls.action_name) {
    game->calls.action_name(game->data, index / of->actions, (int)(index % of->actions), text,
                            LABEL_SIZE);
    type = AMSA_TEXT_LABEL;
  } else if (!of->actions)
    type = game->calls.label(game->data, of->axis, index, text, LABEL_SIZE);
  else if (of->file->action_name(game, of->player, index / of->actions, (int)(index % of->actions),
                                 text, LABEL_SIZE))
    type = AMSA_TEXT_LABEL;
  text[LABEL_SIZE - 1] = 0;
  return type;
}

static void put_label(const void *context, int64_t index, void *to, size_t size) {
  const labels *of = context;
  char text[LABEL_SIZE];
  if (of->type && !of->numbers) label_of(of, index, text);
  if (of->numbers)
    *(double *)to = of->numbers[index];
  else if (of->type == AMSA_TEXT_LABEL)
    strncpy(to, text, size);
  else if (of->type)
    *(double *)to = strtod(text, NULL);
  else
    *(int64_t *)to = index;
}

static amsa_dataset *write_labels(amsa_array_file *file, amsa_result_array array,
                                  const labels *of) {
  size_t longest = 2; /* xarray would join strings of one byte into a single word */
  char text[LABEL_SIZE];
  for (int64_t i = 0; of->type == AMSA_TEXT_LABEL && i < array.count; i++) {
    label_of(of, i, text);
    if (strlen(text) > longest) longest = strlen(text);
  }
  hid_t number = of->type ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64;
  hid_t type = of->type == AMSA_TEXT_LABEL ? amsa_h5_string_type(longest) : H5Tcopy(number);
  amsa_dataset *dataset = amsa_dataset_create(file, array, type);
  if (!stays_empty(&array)) amsa_dataset_fill(file, dataset, put_label, of);
  return dataset;
}

/* Whether an axis of this name and length is one of the game's. */
static bool find_axis(const amsa_game_info *info, const char *name, int64_t length, labels *of) {
  for (int p = 0; p < info->players; p++)
    if (strcmp(name, amsa_name_for_player(info, "action", p).text) == 0) of->player = p;
  const struct {
    const char *name;
    amsa_axis axis;
    int64_t length;
  } axes[] = {
      {"state", AMSA_AXIS_STATE, info->states},
      {name, amsa_player_axis(of->player), of->player < 0 ? 0 : info->player_actions[of->player]},
      {"population", AMSA_AXIS_POPULATION, info->populations},
      {"player", AMSA_AXIS_PLAYER, info->kind == AMSA_MARKOV_GAME ? info->players : 0},
      {"aggregate", AMSA_AXIS_AGGREGATE, info->aggregates}};
  for (size_t i = 0; length && i < sizeof axes / sizeof *axes; i++) {
    of->axis = axes[i].axis;
    if (strcmp(name, axes[i].name) == 0 && length == axes[i].length) return true;
  }
  return false;
}

/* /solution/action_name [state, action], if the states have names of their own for the actions. */
static void write_action_names(amsa_array_file *file, const amsa_result_array *scale, labels of) {
  char text[LABEL_SIZE];
  int64_t states = file->game->info.states;
  of.actions = scale->count;
  of.type = label_of(&of, 0, text);
  if (!of.type) return;
  amsa_result_array names = {amsa_arena_print(&file->arena, "/solution/%s_name", scale->axis[0]),
                             .axes = 2, .axis = {"state", scale->axis[0]},
                             .shape = {states, of.actions}, .count = states * of.actions};
  write_labels(file, names, &of);
}

/* ---- Dimension scales. Each top group has its own, since netCDF readers look there. ---- */

static void describe_grid(amsa_array_file *file, hid_t object) {
  int axes = 0;
  while (file->game && axes < 4 && file->game->info.grid[axes]) axes++;
  if (axes)
    amsa_writer_numbers(&file->writer, object, "state_shape", H5T_NATIVE_INT64, axes,
                        file->game->info.grid);
  char names[AMSA_H5_NAME_SIZE] = "";
  for (int i = 0; i < axes && file->game->info.grid_axes[i].name; i++)
    snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? "," : "",
             file->game->info.grid_axes[i].name);
  if (*names) amsa_writer_word(&file->writer, object, "state_axes", names);
}

/* GROUP/grid/NAME, the values of each named axis. */
static void write_grid_axes(amsa_array_file *file, const char *group) {
  const amsa_game_info *info = &file->game->info;
  for (int i = 0; i < 4 && info->grid_axes[i].name; i++) {
    const amsa_named_axis *axis = &info->grid_axes[i];
    const char *path = amsa_arena_print(&file->arena, "%sgrid/%s", group, axis->name);
    amsa_result_array array = {path,           .is_labels = true,        .axes = 1,
                               .axis = {path}, .shape = {info->grid[i]}, .count = info->grid[i]};
    labels of = {file, .names = axis->labels, .numbers = axis->labels ? NULL : axis->values};
    of.type = axis->labels ? AMSA_TEXT_LABEL : axis->values ? AMSA_NUMBER_LABEL : AMSA_NO_LABEL;
    if (!amsa_writer_check(&file->writer, path ? 0 : -1) || !path) return;
    const amsa_dataset *scale = write_labels(file, array, &of);
    amsa_writer_name_scale(&file->writer, scale->h5.id, axis->name);
  }
}

/* By a dataset, or by a group that has one. */
static bool is_taken(const amsa_array_file *file, const char *path) {
  for (int i = 0; i < file->count; i++) {
    const amsa_result_array *array = &file->dataset[i]->array;
    if (is_in(array, path) && strchr("/", array->path[strlen(path)])) return true;
  }
  return false;
}

static amsa_dataset *create_scale(amsa_array_file *file, const char *group, const char *axis,
                                  int64_t length) {
  amsa_result_array array = {amsa_arena_print(&file->arena, "%s%s", group, axis),
                             .is_labels = true,
                             .axes = 1,
                             .axis = {axis},
                             .shape = {length},
                             .count = length};
  for (int n = 2; array.path && is_taken(file, array.path); n++)
    array.path = amsa_arena_print(&file->arena, "%s%s_%d", group, axis, n);
  labels of = {.file = file, .player = -1};
  char name[LABEL_SIZE];
  const amsa_game_instance *game = stays_empty(&array) ? NULL : file->game;
  bool of_game = game && find_axis(&game->info, axis, length, &of);
  if (game && strcmp(axis, "output") == 0 && length == game->info.outputs)
    of.names = game->info.output_names;
  if (game && strcmp(axis, "unknown") == 0) of.names = file->unknowns;
  if (of.names || (game && of_game && game->calls.label)) of.type = label_of(&of, 0, name);
  amsa_dataset *scale = write_labels(file, array, &of);
  if (file->writer.fault || !array.path) return scale;
  snprintf(name, sizeof name, "%s", array.path + strlen(group));
  if (stays_empty(&array))
    snprintf(name, sizeof name, "This is a netCDF dimension but not a netCDF variable.%10lld",
             (long long)length);
  amsa_writer_name_scale(&file->writer, scale->h5.id, name);
  if (strcmp(axis, "state") == 0) describe_grid(file, scale->h5.id);
  if (of_game && strcmp(axis, "state") == 0 && strcmp(group, "/history/") != 0)
    write_grid_axes(file, group);
  if (of_game && file->action_name && of.player >= 0 && is_in(&array, "/solution/"))
    write_action_names(file, &array, of);
  return scale;
}

static amsa_dataset *scale_of(amsa_array_file *file, const char *group, const char *axis,
                              int64_t length) {
  for (int i = file->count - 1; i >= 0; i--) {
    const amsa_result_array *array = &file->dataset[i]->array;
    if (array->is_labels && array->count == length && is_in(array, group) &&
        strcmp(array->axis[0], axis) == 0)
      return file->dataset[i];
  }
  return create_scale(file, group, axis, length);
}

/* The attribute `axes` is for readers that do not follow scales, such as R's and MATLAB's. */
static void attach_scales(amsa_array_file *file, const amsa_dataset *dataset) {
  const amsa_result_array *array = &dataset->array;
  const char *slash = strchr(array->path + 1, '/');
  char group[AMSA_H5_NAME_SIZE], axes[AMSA_H5_MAX_AXES * AMSA_H5_NAME_SIZE] = "";
  snprintf(group, sizeof group, "%.*s/", slash ? (int)(slash - array->path) : 0, array->path);
  for (int i = 0; i < array->axes; i++) {
    const amsa_dataset *scale = scale_of(file, group, array->axis[i], array->shape[i]);
    if (file->writer.fault) return;
    const char *name = scale->array.path + strlen(group);
    snprintf(axes + strlen(axes), sizeof axes - strlen(axes), "%s%s", i ? "," : "", name);
    amsa_writer_attach_scale(&file->writer, dataset->h5.id, scale->h5.id, i);
  }
  if (axes[0]) amsa_writer_word(&file->writer, dataset->h5.id, "axes", axes);
}

/* ---- The file ---- */

static uint64_t write_digest(amsa_writer *writer, const amsa_dataset *dataset) {
  /* Ranks that disagree about who holds what must not leave a file with holes. */
  errno = ENODATA;
  amsa_writer_check(writer, dataset->filled == dataset->h5.count ? 0 : -1);
  if (writer->memory) return 0;
  char digest[AMSA_DIGEST_SIZE];
  amsa_writer_word(writer, dataset->h5.id, "digest", amsa_digest_print(dataset->digest, digest));
  return amsa_digest_dataset(dataset->array.path, &dataset->h5, digest);
}

uint64_t amsa_array_file_finish(amsa_array_file *file) {
  amsa_writer *writer = &file->writer;
  describe_grid(file, writer->file.id);
  for (int i = 0; i < file->count && !writer->fault; i++)
    if (!file->dataset[i]->array.is_labels) attach_scales(file, file->dataset[i]);
  uint64_t sum = 0;
  for (int i = 0; i < file->count; i++) {
    const amsa_dataset *dataset = file->dataset[i];
    H5Tclose(dataset->type);
    if (dataset->h5.id <= 0) continue;
    if (!stays_empty(&dataset->array)) sum += write_digest(writer, dataset);
    amsa_writer_end(writer, &dataset->h5);
  }
  amsa_arena_release(&file->arena);
  return sum;
}

int amsa_array_file_write(const amsa_output *output, const amsa_attribute *attributes,
                          const amsa_arrays *arrays, const amsa_game_instance *game,
                          amsa_error *error) {
  amsa_array_file file = {.game = game};
  amsa_writer *writer = &file.writer;
  amsa_writer_open(writer, output, output->path);
  for (const amsa_attribute *a = attributes; a->name; a++) {
    amsa_writer_text(writer, writer->file.id, a->name, a->text);
    if (!a->text)
      amsa_writer_numbers(writer, writer->file.id, a->name, H5T_NATIVE_DOUBLE, 0, &a->number);
  }
  for (const amsa_array *from = arrays->item; from < arrays->item + arrays->count; from++) {
    amsa_result_array array = {amsa_arena_print(&file.arena, "/%s", from->name),
                               .axes = from->axes};
    memcpy(array.axis, from->axis, sizeof from->axis);
    memcpy(array.shape, from->shape, sizeof from->shape);
    amsa_dataset *dataset =
        amsa_dataset_create(&file, array, H5Tcopy(amsa_element_type(from->element)));
    amsa_dataset_put(&file, dataset, 0, dataset->h5.count, from->data);
  }
  amsa_array_file_finish(&file);
  return amsa_writer_close(writer, error);
}
