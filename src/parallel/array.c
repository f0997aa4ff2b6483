#include "parallel/array.h"

#include <string.h>

static void add_axis(amsa_array *array, const char *axis, int64_t length) {
  array->axis[array->axes] = axis;
  array->shape[array->axes++] = length;
}

amsa_array amsa_array_block(const char *name, amsa_element element, void *data, const char *axis,
                            int64_t length, const amsa_comm *comm) {
  amsa_array array = {.name = name, .element = element, .data = data, .comm = comm};
  array.outer = array.inner = 1;
  array.length = length;
  array.first = amsa_block_start(length, comm->size, comm->rank);
  array.count = amsa_block_start(length, comm->size, comm->rank + 1) - array.first;
  if (axis) add_axis(&array, axis, length);
  return array;
}

amsa_array amsa_array_plain(const char *name, amsa_element element, void *data, const char *axis,
                            int64_t length) {
  return amsa_array_block(name, element, data, axis, axis ? length : 1, amsa_comm_alone());
}

amsa_array amsa_array_tiled(const char *name, double *data, const amsa_space *space,
                            int64_t times) {
  amsa_array array = {.name = name, .element = AMSA_FLOAT64, .comm = space->comm, .space = space};
  array.data = data;
  array.outer = (times ? times : 1) * space->populations;
  array.length = space->states;
  array.inner = 1;
  array.first = space->first_state;
  array.count = space->local_states;
  if (times) add_axis(&array, "time", times);
  if (space->populations > 1) add_axis(&array, "population", space->populations);
  add_axis(&array, "state", space->states);
  return array;
}

amsa_array amsa_array_widen(amsa_array array, const char *axis, int64_t length) {
  add_axis(&array, axis, length);
  array.inner *= length;
  return array;
}

size_t amsa_element_size(amsa_element element) {
  return element == AMSA_BYTE ? 1 : element == AMSA_UINT32 ? 4 : 8;
}

/* Where [outer][index][0] is in memory. */
static void *locate(const amsa_array *array, int64_t outer, int64_t index) {
  const amsa_space *space = array->space;
  int64_t at = (outer * array->count + index - array->first) * array->inner;
  if (space) {
    int64_t node = amsa_space_node(space, index - array->first, (int)(outer % space->populations));
    at = amsa_table_at(outer / space->populations * space->nodes + node, array->inner);
  }
  return (char *)array->data + (size_t)at * amsa_element_size(array->element);
}

static size_t bytes_of(const amsa_array *array, int64_t count) {
  return (size_t)(count * array->inner) * amsa_element_size(array->element);
}

void amsa_array_get(const amsa_array *array, int64_t outer, int64_t first, int64_t count,
                    void *to) {
  int64_t left = array->first + array->count - first, held = left < count ? left : count;
  if (held < count) memset(to, 0, bytes_of(array, count)); /* the end of a list */
  bool flat = !array->space || (array->space->populations == 1 && array->inner == 1);
  if (flat && held > 0) memcpy(to, locate(array, outer, first), bytes_of(array, held));
  for (int64_t i = 0; !flat && i < count; i++) {
    const double *row = locate(array, outer, first + i);
    for (int64_t j = 0; j < array->inner; j++)
      ((double *)to)[i * array->inner + j] = row[j * AMSA_LANES];
  }
}

void amsa_array_put(const amsa_array *array, int64_t outer, int64_t first, int64_t count,
                    const void *from) {
  if (!array->space && count) memcpy(locate(array, outer, first), from, bytes_of(array, count));
  for (int64_t i = 0; array->space && i < count; i++) {
    double *row = locate(array, outer, first + i);
    for (int64_t j = 0; j < array->inner; j++)
      row[j * AMSA_LANES] = ((const double *)from)[i * array->inner + j];
  }
}

void amsa_arrays_add(amsa_arrays *list, amsa_arena *arena, amsa_array array) {
  amsa_array *items = amsa_arena_grow(arena, list->item, list->count + 1, sizeof array);
  if (!items) return;
  list->item = items;
  items[list->count++] = array;
}

const amsa_array *amsa_arrays_find(const amsa_arrays *list, const char *name) {
  for (int i = 0; i < list->count; i++)
    if (strcmp(list->item[i].name, name) == 0) return &list->item[i];
  return NULL;
}
