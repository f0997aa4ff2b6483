#include "results/layout.h"

#include "storage/digest.h"

#include <math.h>

enum { MOST_LISTS = 4 }; /* in a method's state */

const char *const amsa_group_names[AMSA_GROUPS] = {"solution", "metrics", "trials", "history",
                                                   "state"};

hid_t amsa_element_type(amsa_element element) {
  if (element == AMSA_FLOAT64) return H5T_NATIVE_DOUBLE;
  if (element == AMSA_INT64) return H5T_NATIVE_INT64;
  return element == AMSA_UINT32 ? H5T_NATIVE_UINT32 : H5T_NATIVE_UINT8;
}

static int arrays_in(const amsa_record *record, amsa_result_group group) {
  if (group == AMSA_IN_SOLUTION) return record->trial->solution.count;
  if (group == AMSA_IN_METRICS) return record->trial->problem->outline.metrics;
  if (group == AMSA_IN_HISTORY) return record->columns.count;
  return group == AMSA_IN_STATE ? record->trial->state.count : 2;
}

static amsa_array array_in(const amsa_record *record, amsa_result_group group, int position) {
  amsa_trial *trial = record->trial;
  if (group == AMSA_IN_SOLUTION) return trial->solution.item[position];
  if (group == AMSA_IN_STATE) return trial->state.item[position];
  if (group != AMSA_IN_TRIALS) return record->columns.item[position]; /* metrics come first */
  if (position)
    return amsa_array_plain("metrics_iteration", AMSA_INT64, (int64_t *)&record->score.iteration,
                            NULL, 1);
  return amsa_array_plain("iteration", AMSA_INT64, &trial->iteration, NULL, 1);
}

static void add_axis(amsa_result_array *array, const char *axis, int64_t length) {
  array->axis[array->axes] = axis;
  array->shape[array->axes++] = length;
}

static void add_item(amsa_layout *layout, amsa_item item, const amsa_array *array,
                     amsa_arena *arena) {
  item.array.path = amsa_arena_print(arena, "/%s/%s", amsa_group_names[item.group], array->name);
  item.element = array->element;
  add_axis(&item.array, "trial", layout->trials);
  if (item.group == AMSA_IN_HISTORY) add_axis(&item.array, "point", layout->points);
  for (int i = 0; i < array->axes; i++) add_axis(&item.array, array->axis[i], array->shape[i]);
  size_t row = (size_t)array->inner * amsa_element_size(array->element);
  if (row > layout->slab) layout->slab = row;
  layout->item[layout->count++] = item;
}

int amsa_layout_open(amsa_layout *layout, const amsa_result_content *content, int64_t trials,
                     int64_t points, amsa_arena *arena, amsa_error *error) {
  *layout = (amsa_layout){.trials = trials, .points = points, .slab = 1 << 21};
  if (content->count == 0) return AMSA_OK;
  const amsa_record *record = content->records;
  amsa_result_group end = amsa_layout_groups(content);
  int count = 0;
  for (amsa_result_group group = 0; group < end; group++) count += arrays_in(record, group);
  layout->item = AMSA_NEW(arena, amsa_item, count);
  AMSA_TRY(amsa_arena_check(arena, error));
  for (amsa_result_group group = 0; group < end; group++) {
    amsa_item item = {.group = group};
    for (; item.position < arrays_in(record, group); item.position++) {
      amsa_array array = array_in(record, group, item.position);
      add_item(layout, item, &array, arena);
      item.offset += array.outer * array.count * array.inner;
    }
  }
  return amsa_arena_check(arena, error);
}

/* Collective over the array's ranks. Returns where this rank's rows end. */
static double place_list(amsa_array *array) {
  array->first = 0;
  if (array->comm->size > 1)
    MPI_Exscan(&array->count, &array->first, 1, MPI_INT64_T, MPI_SUM, array->comm->mpi);
  if (array->comm->rank == 0) array->first = 0;
  return (double)(array->first + array->count);
}

int amsa_layout_measure_lists(const amsa_comm *world, const amsa_result_content *content,
                              amsa_error *error) {
  double longest[MOST_LISTS] = {0};
  int code = AMSA_OK;
  for (int pass = 0; pass < 2; pass++) {
    for (int64_t i = 0; i < content->count; i++) {
      const amsa_arrays *state = &content->records[i].trial->state;
      double *length = longest;
      for (amsa_array *array = state->item; array < state->item + state->count; array++) {
        if (!array->list) continue;
        if (pass == 0) {
          code |= array->list->show(array->context, array, error);
          *length = fmax(*length, place_list(array));
        }
        array->shape[0] = array->length = (int64_t)fmax(*length++, 1);
      }
    }
    if (pass == 0) amsa_comm_max(world, MOST_LISTS, longest);
  }
  return amsa_comm_agree(world, code, error);
}

static void walk_trial(const amsa_layout *layout, const amsa_record *record, amsa_piece piece,
                       void (*visit)(void *, const amsa_piece *), void *context) {
  const amsa_array *array = piece.array;
  int64_t points = piece.is_history ? layout->points : 1, end = array->first + array->count;
  if (array->list && array->comm->rank + 1 == array->comm->size) end = array->length;
  int64_t most = (int64_t)(layout->slab / piece.size) / array->inner;
  for (int64_t point = 0; point < points; point++) {
    bool kept = piece.is_history && point < record->points;
    piece.history =
        kept ? record->rows + point * record->width + layout->item[piece.item].offset : NULL;
    for (piece.outer = 0; piece.outer < array->outer; piece.outer++) {
      int64_t layer = (record->index * points + point) * array->outer + piece.outer;
      for (piece.row = array->first; piece.row < end; piece.row += piece.rows) {
        piece.rows = end - piece.row < most ? end - piece.row : most;
        piece.first = (layer * array->length + piece.row) * array->inner;
        piece.count = piece.rows * array->inner;
        visit(context, &piece);
        if (kept) piece.history += piece.count;
      }
    }
  }
}

void amsa_layout_walk(const amsa_layout *layout, int item, const amsa_result_content *content,
                      bool once, void (*visit)(void *context, const amsa_piece *piece),
                      void *context) {
  amsa_result_group group = layout->item[item].group;
  for (int64_t i = 0; i < content->count; i++) {
    const amsa_record *record = &content->records[i];
    amsa_array array = array_in(record, group, layout->item[item].position);
    if (array.inner == 0 || (once && array.comm->size == 1 && record->trial->comm->rank)) continue;
    amsa_piece piece = {.item = item, .size = amsa_element_size(array.element), .array = &array};
    piece.is_history = group == AMSA_IN_HISTORY;
    walk_trial(layout, record, piece, visit, context);
  }
}

uint64_t amsa_digest_dataset(const char *path, const amsa_h5_dataset *dataset, const char *values) {
  uint64_t digest = amsa_digest_text(amsa_digest_text(0, path), values);
  digest = amsa_digest_number(amsa_digest_number(digest, dataset->kind), dataset->element_size);
  for (int i = 0; i < dataset->axes; i++)
    digest = amsa_digest_number(digest, (uint64_t)dataset->shape[i]);
  return digest;
}

uint64_t amsa_digest_result(const amsa_result_header *header, uint64_t datasets) {
  const char *texts[] = {
      amsa_status_name(header->status), header->config,  header->method, header->game_fingerprint,
      header->system_fingerprint,       header->missing, header->version};
  uint64_t digest = amsa_digest_number(datasets, (uint64_t)header->iteration);
  digest = amsa_digest_number(digest, (uint64_t)header->trials);
  digest = amsa_digest_number(digest, (uint64_t)header->estimated);
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    digest = amsa_digest_text(digest, texts[i]);
  return header->format < 2 ? digest : amsa_digest_text(digest, header->reason);
}
