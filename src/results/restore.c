/* Reading a checkpoint back. Each rank reads its own pieces. */
#include "results/layout.h"

#include <string.h>

/* A stretch of one dataset in memory, so that many small pieces cost one read. */
typedef struct {
  amsa_h5_dataset dataset;
  hid_t type;
  char *buffer;
  size_t capacity;
  int64_t first, count;
  int code;
  amsa_error *error;
} window;

static void take_piece(void *context, const amsa_piece *piece) {
  window *w = context;
  if (w->code) return;
  if (piece->first < w->first || piece->first + piece->count > w->first + w->count) {
    int64_t most = (int64_t)(w->capacity / piece->size), left = w->dataset.count - piece->first;
    w->first = piece->first;
    w->count = left < most ? left : most;
    w->code = amsa_h5_read(&w->dataset, w->type, w->first, w->count, w->buffer, w->error);
  }
  if (!w->code) amsa_piece_put(piece, w->buffer + (size_t)(piece->first - w->first) * piece->size);
}

static int check_shape(const amsa_h5_dataset *dataset, const amsa_item *item, amsa_error *error) {
  if (dataset->axes == item->axes &&
      !memcmp(dataset->shape, item->shape, (size_t)item->axes * sizeof *item->shape))
    return AMSA_OK;
  char found[AMSA_H5_SHAPE_SIZE], needed[AMSA_H5_SHAPE_SIZE];
  return amsa_fail(error, AMSA_BAD_INPUT, "%s has the shape %s, but these settings need %s",
                   dataset->place, amsa_h5_shape_text(dataset->axes, dataset->shape, found),
                   amsa_h5_shape_text(item->axes, item->shape, needed));
}

static int restore_item(const amsa_result *result, const amsa_result_content *content,
                        const amsa_layout *layout, int index, char *buffer, amsa_error *error) {
  const amsa_item *item = &layout->item[index];
  if (item->group == AMSA_IN_SOLUTION) return AMSA_OK; /* it follows from the state */
  const char *path = amsa_result_source(result, item->path);
  if (!path) /* the yardstick is taken again */
    return item->group != AMSA_IN_STATE || strcmp(item->path, "/state/yardstick") == 0
               ? AMSA_OK
               : amsa_fail(error, AMSA_BAD_INPUT,
                           "%s: cannot be resumed with these settings: it lacks %s",
                           result->file.path, item->path);
  window w = {.type = amsa_element_type(item->element), .capacity = layout->slab, .error = error};
  w.buffer = buffer;
  AMSA_TRY(amsa_h5_dataset_open(&w.dataset, &result->file, path, error));
  w.code = check_shape(&w.dataset, item, error);
  amsa_layout_walk(layout, index, content, false, take_piece, &w);
  amsa_h5_dataset_close(&w.dataset);
  return w.code;
}

/* `points` receives the number in the file, a provisional one included. */
static int restore_timeline(const amsa_result *result, amsa_timeline *timeline, int64_t *points,
                            amsa_error *error) {
  amsa_h5_dataset dataset;
  AMSA_TRY(amsa_h5_dataset_open(&dataset, &result->file, "/history/iteration", error));
  amsa_h5_dataset_close(&dataset);
  *points = dataset.count;
  int64_t lasting = 0;
  AMSA_TRY(
      amsa_result_read(result, "/state/lasting_points", H5T_NATIVE_INT64, 0, 1, &lasting, error));
  timeline->iteration = AMSA_NEW(&timeline->arena, int64_t, lasting);
  timeline->seconds = AMSA_NEW(&timeline->arena, double, lasting);
  AMSA_TRY(amsa_arena_check(&timeline->arena, error));
  timeline->points = lasting;
  timeline->provisional = false;
  AMSA_TRY(amsa_result_read(result, "/history/iteration", H5T_NATIVE_INT64, 0, lasting,
                            timeline->iteration, error));
  return amsa_result_read(result, "/history/seconds", H5T_NATIVE_DOUBLE, 0, lasting,
                          timeline->seconds, error);
}

static int check_resumable(const amsa_result *result, amsa_error *error) {
  const char *path = result->file.path;
  if (!result->resumable)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: this is an evaluation, which has nothing to resume", path);
  double version = 0;
  AMSA_TRY(amsa_h5_number(&result->file, "/state", "version", &version, error));
  if (version >= 1 && version <= AMSA_STATE_VERSION) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: /state has version %g, but amsa " AMSA_VERSION
                   " resumes versions up to %d; use amsa %s, or start.policy",
                   path, version, AMSA_STATE_VERSION, result->header.version);
}

static int restore_here(const amsa_result *result, const amsa_result_content *content,
                        amsa_arena *arena, amsa_error *error) {
  int64_t points = 0, trials = result->header.trials;
  amsa_status *statuses = NULL;
  AMSA_TRY(check_resumable(result, error));
  AMSA_TRY(restore_timeline(result, content->timeline, &points, error));
  AMSA_TRY(amsa_result_statuses(result, arena, &statuses, error));
  for (amsa_record *r = content->records; r < content->records + content->count; r++) {
    if (r->index >= trials)
      return amsa_fail(error, AMSA_BAD_INPUT, "%s: it has only %lld trials", result->file.path,
                       (long long)trials);
    r->status = statuses[r->index];
    r->score.estimated = result->header.estimated;
    r->points = 0;
    AMSA_TRY(amsa_record_set_points(r, content->timeline->points, error));
  }
  amsa_layout layout;
  AMSA_TRY(amsa_layout_open(&layout, content, trials, points, arena, error));
  char *buffer = AMSA_NEW(arena, char, layout.slab);
  AMSA_TRY(amsa_arena_check(arena, error));
  for (int i = 0; i < layout.count; i++)
    AMSA_TRY(restore_item(result, content, &layout, i, buffer, error));
  return AMSA_OK;
}

int amsa_result_restore(const amsa_result *result, const amsa_result_content *content,
                        amsa_error *error) {
  AMSA_TRY(amsa_result_verify(result, "/", error));
  amsa_arena arena = {0};
  int code = restore_here(result, content, &arena, error);
  amsa_arena_release(&arena);
  return amsa_comm_agree(result->world, code, error);
}
