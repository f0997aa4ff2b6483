/* Opening a result, checking it against its digests, and reading it as a user's program or a resume
 * does. */
#include "base/floats.h"
#include "base/interval.h"
#include "results/import.h"
#include "results/layout.h"
#include "storage/digest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  SLAB = 1 << 21,
  MOST_VERIFIED = 1 << 28 /* a larger file is verified as it is read, so that it opens at once */
};

/* ---- Opening ---- */

static int damaged(const amsa_result *result, const char *what, amsa_error *error) {
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: the file is damaged or was edited: %s not match the digest",
                   result->file.path, what);
}

static int check_format(amsa_result *result, amsa_error *error) {
  const amsa_h5_file *file = &result->file;
  const char *format = "";
  double version = NAN;
  AMSA_TRY(amsa_h5_text(file, "/", "format", &result->arena, &format, error));
  if (strcmp(format, "amsa") != 0)
    return amsa_fail(
        error, AMSA_BAD_INPUT, "%s: %s", file->path,
        amsa_h5_has_attribute(file, "/", "kind")
            ? "this is a game, not a result: solve it with `amsa run game.file=FILE`"
            : "not a result of amsa, or damaged: its attribute format is not \"amsa\"");
  AMSA_TRY(amsa_h5_number(file, "/", "format_version", &version, error));
  for (int *known = &result->header.format; ++*known <= AMSA_FORMAT_VERSION;)
    if (version == *known) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: format_version is %g, but amsa " AMSA_VERSION " reads versions 1 to %d%s",
                   file->path, version, AMSA_FORMAT_VERSION,
                   version > AMSA_FORMAT_VERSION ? "; use a newer amsa" : "");
}

/* One past the last if there is none. */
static amsa_status status_named(const char *name) {
  amsa_status status = AMSA_CONVERGED;
  while (status <= AMSA_RUNNING && strncmp(name, amsa_status_name(status), AMSA_STATUS_SIZE) != 0)
    status++;
  return status;
}

static int read_header(amsa_result *result, const char **digest, amsa_error *error) {
  amsa_result_header *header = &result->header;
  const char *status = "";
  const struct {
    const char *name, **text;
  } texts[] = {{"status", &status},
               {"digest", digest},
               {"reason", &header->reason},
               {"config", &header->config},
               {"method", &header->method},
               {"amsa_version", &header->version},
               {"metrics_missing", &header->missing},
               {"game_fingerprint", &header->game_fingerprint},
               {"system_fingerprint", &header->system_fingerprint}};
  header->config = header->version = "";
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    AMSA_TRY(amsa_h5_text(&result->file, "/", texts[i].name, &result->arena, texts[i].text, error));
  double iteration = -1, estimated = 0;
  AMSA_TRY(amsa_h5_number(&result->file, "/", "iteration", &iteration, error));
  AMSA_TRY(amsa_h5_number(&result->file, "/", "estimated", &estimated, error));
  AMSA_TRY(amsa_h5_number(&result->file, "/", "seconds", &header->seconds, error));
  header->iteration = fabs(iteration) < 0x1p62 ? (int64_t)iteration : -1;
  header->estimated = estimated != 0;
  header->status = status_named(status);
  if (header->format < 2) header->reason = NULL; /* such an attribute is a user's own */
  return AMSA_OK;
}

/* Splits the attribute `axes`, which the labels of an axis lack. */
static int name_axes(amsa_result *result, amsa_result_array *array, amsa_error *error) {
  const char *axes = "";
  AMSA_TRY(amsa_h5_text(&result->file, array->path, "axes", &result->arena, &axes, error));
  array->is_labels = array->axes && !*axes;
  if (array->is_labels) axes = strrchr(array->path, '/') + 1;
  for (int i = 0; i < array->axes; i++) {
    int length = (int)strcspn(axes, ",");
    array->axis[i] = amsa_arena_print(&result->arena, "%.*s", length, axes);
    axes += length + (axes[length] == ',');
  }
  return amsa_arena_check(&result->arena, error);
}

/* Takes in a dataset that has a digest. Any other is a user's, or damage that the sum shows. */
static int enter(amsa_result *result, const char *path, uint64_t *sum, amsa_error *error) {
  const char *digest = NULL;
  AMSA_TRY(amsa_h5_text(&result->file, path, "digest", &result->arena, &digest, error));
  if (!digest) return AMSA_OK;
  amsa_stored *all =
      amsa_arena_grow(&result->arena, result->stored, result->count + 1, sizeof *all);
  if (!all) return amsa_arena_check(&result->arena, error);
  result->stored = all;
  amsa_h5_dataset dataset;
  AMSA_TRY(amsa_h5_dataset_open(&dataset, &result->file, path, error));
  amsa_result_array array = {path, dataset.kind == H5T_STRING, .axes = dataset.axes,
                             .count = dataset.count};
  if ((size_t)dataset.axes > sizeof array.shape / sizeof *array.shape) { /* not one of amsa's */
    amsa_h5_dataset_close(&dataset);
    return AMSA_OK;
  }
  memcpy(array.shape, dataset.shape, sizeof array.shape);
  all[result->count] = (amsa_stored){array, dataset, digest, false};
  *sum += amsa_digest_dataset(path, &dataset, digest);
  if (strcmp(path, "/trials/status") == 0) result->header.trials = dataset.count;
  if (strcmp(path, "/state/lasting_points") == 0) result->resumable = true;
  return name_axes(result, &all[result->count++].array, error);
}

static int open_here(amsa_result *result, const char *path, uint64_t *digest, amsa_error *error) {
  amsa_arena *arena = &result->arena;
  path = amsa_arena_print(arena, "%s", path);
  AMSA_TRY(amsa_arena_check(arena, error));
  AMSA_TRY(amsa_h5_open(&result->file, path, error));
  AMSA_TRY(check_format(result, error));
  const char *saved = "";
  AMSA_TRY(read_header(result, &saved, error));
  uint64_t sum = 0;
  for (int group = 0; group < AMSA_GROUPS; group++) {
    const char **names = NULL, *top = amsa_group_names[group];
    if (amsa_h5_kind(&result->file, top) != H5I_GROUP) continue;
    AMSA_TRY(amsa_h5_list(&result->file, top, true, arena, &names, error));
    for (; *names; names++) {
      const char *name = amsa_arena_print(arena, "/%s/%s", top, *names);
      AMSA_TRY(name ? enter(result, name, &sum, error) : amsa_arena_check(arena, error));
    }
  }
  char text[AMSA_DIGEST_SIZE];
  *digest = amsa_digest_result(&result->header, sum);
  if (strcmp(amsa_digest_print(*digest, text), saved) == 0) return AMSA_OK;
  return damaged(result, "its attributes or its list of datasets do", error);
}

int amsa_result_open(amsa_result *result, const amsa_comm *world, const char *path,
                     amsa_error *error) {
  *result = (amsa_result){.world = world};
  uint64_t digest = 0;
  AMSA_TRY(amsa_comm_agree(world, open_here(result, path, &digest, error), error));
  uint64_t first = digest;
  if (world->size > 1) MPI_Bcast(&first, 1, MPI_UINT64_T, 0, world->mpi);
  if (!amsa_comm_any(world, first != digest)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: the ranks see different files: a run is writing it, or it is not shared",
                   path);
}

void amsa_result_close(amsa_result *result) {
  for (int i = 0; i < result->count; i++) amsa_h5_dataset_close(&result->stored[i].dataset);
  amsa_h5_close(&result->file);
  amsa_arena_release(&result->arena);
  *result = (amsa_result){0};
}

int amsa_result_load(amsa_result **result, const char *path, amsa_error *error) {
  *error = (amsa_error){0};
  *result = malloc(sizeof **result);
  if (!*result) return amsa_fail(error, AMSA_FAILED, "out of memory");
  hsize_t bytes = 0;
  int code = amsa_result_open(*result, amsa_comm_alone(), path, error);
  if (!code && H5Fget_filesize((*result)->file.id, &bytes) >= 0 && bytes <= MOST_VERIFIED)
    code = amsa_result_verify(*result, "/", error);
  if (!code) return AMSA_OK;
  amsa_result_free(*result);
  *result = NULL;
  return code;
}

void amsa_result_free(amsa_result *result) {
  if (result) amsa_result_close(result);
  free(result);
}

const amsa_result_header *amsa_result_attributes(const amsa_result *result) {
  return &result->header;
}

static bool begins(const char *path, const char *prefix) {
  return strncmp(path, prefix, strlen(prefix)) == 0;
}

const amsa_result_array *amsa_result_array_at(const amsa_result *result, int index) {
  return index >= 0 && index < result->count ? &result->stored[index].array : NULL;
}

const amsa_result_array *amsa_result_find(const amsa_result *result, const char *path) {
  for (int i = 0; i < result->count; i++)
    if (strcmp(result->stored[i].array.path, path) == 0) return &result->stored[i].array;
  return NULL;
}

bool amsa_result_has(const amsa_result *result, const char *path) {
  for (int i = 0; path[strlen(path) - 1] == '/' && i < result->count; i++)
    if (begins(result->stored[i].array.path, path)) return true;
  return amsa_result_find(result, path);
}

/* The dataset that holds what `path` means today, or NULL. In format 1 the `exploitability` of a
 * mean-field game was weighted by the settled crowd alone, which is today's settled_gap. With a
 * finite horizon that is also the initial_gap and the exploitability. */
static const char *source_of(const amsa_result *result, const char *path) {
  const char *own = amsa_result_has(result, path) ? path : NULL;
  if (result->header.format > 1) return own;
  if (strcmp(path, "/trials/metrics_iteration") == 0) return "/trials/iteration";
  bool history = strncmp(path, "/history/", 9) == 0, metrics = strncmp(path, "/metrics/", 9) == 0;
  if (!(history || metrics) || !amsa_result_has(result, "/metrics/mean_field_error") ||
      !amsa_result_has(result, "/solution/mean_field"))
    return own;
  const char *name = path + 9;
  bool is_gap = strcmp(name, "initial_gap") == 0 || strncmp(name, "exploitability", 14) == 0;
  bool finite = amsa_result_has(result, "/solution/time");
  if (strcmp(name, "settled_gap") == 0 || (finite && is_gap))
    return history ? "/history/exploitability" : "/metrics/exploitability";
  /* A history that goes on must not join two measures in one column. */
  return history && strcmp(name, "exploitability") == 0 ? NULL : own;
}

/* ---- Verifying ---- */

/* The ranks take the slabs of all datasets in turn; `turn` counts them. */
static int verify(const amsa_result *result, amsa_stored *stored, void *buffer, int64_t *turn,
                  amsa_error *error) {
  const amsa_comm *world = result->world;
  const amsa_h5_dataset *dataset = &stored->dataset;
  hid_t in_file = H5Dget_type(dataset->id), type = H5Tget_native_type(in_file, H5T_DIR_ASCEND);
  size_t size = H5Tget_size(type);
  int64_t most = size ? (int64_t)(SLAB / size) : 0;
  uint64_t digest = 0;
  int code = most ? AMSA_OK : damaged(result, "the type of a dataset does", error);
  for (int64_t first = 0; !code && first < dataset->count; first += most) {
    if ((*turn)++ % world->size != world->rank) continue;
    int64_t count = dataset->count - first < most ? dataset->count - first : most;
    code = amsa_h5_read(dataset, type, first, count, buffer, error);
    digest += amsa_digest_elements(buffer, size, first, count);
  }
  H5Tclose(type);
  H5Tclose(in_file);
  AMSA_TRY(amsa_comm_agree(world, code, error));
  if (world->size > 1) MPI_Allreduce(MPI_IN_PLACE, &digest, 1, MPI_UINT64_T, MPI_SUM, world->mpi);
  char text[AMSA_H5_NAME_SIZE + 32];
  stored->verified = strcmp(stored->digest, amsa_digest_print(digest, text)) == 0;
  snprintf(text, sizeof text, "the values of %s do", dataset->name);
  return stored->verified ? AMSA_OK : damaged(result, text, error);
}

int amsa_result_verify(const amsa_result *result, const char *prefix, amsa_error *error) {
  amsa_arena arena = {0};
  void *buffer = AMSA_NEW(&arena, char, SLAB);
  int code = amsa_comm_agree(result->world, amsa_arena_check(&arena, error), error);
  int64_t turn = 0;
  for (amsa_stored *at = result->stored; !code && at < result->stored + result->count; at++)
    if (!at->verified && begins(at->array.path, prefix))
      code = verify(result, at, buffer, &turn, error);
  amsa_arena_release(&arena);
  return code;
}

/* ---- Reading ---- */

/* It is collective unless the dataset has been verified. */
static int find_verified(const amsa_result *result, const char *path,
                         const amsa_h5_dataset **dataset, amsa_error *error) {
  const amsa_stored *stored = (const amsa_stored *)amsa_result_find(result, path);
  if (!stored) {
    amsa_fail(error, AMSA_BAD_INPUT, "%s:%s: no such dataset", result->file.path, path);
    return AMSA_BAD_INPUT;
  }
  *dataset = &stored->dataset;
  return stored->verified ? AMSA_OK : amsa_result_verify(result, path, error);
}

static int read_as(const amsa_result *result, const char *path, hid_t type, int64_t first,
                   int64_t count, void *to, amsa_error *error) {
  const amsa_h5_dataset *dataset = NULL;
  AMSA_TRY(find_verified(result, path, &dataset, error));
  if (first < 0 || count < 0 || count > dataset->count - first)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s has %lld elements, so not %lld from element %lld on", dataset->place,
                     (long long)dataset->count, (long long)count, (long long)first);
  return amsa_h5_read(dataset, type, first, count, to, error);
}

int amsa_result_numbers(amsa_result *result, const char *path, int64_t first, int64_t count,
                        double *values, amsa_error *error) {
  return read_as(result, path, H5T_NATIVE_DOUBLE, first, count, values, error);
}

int amsa_result_texts(amsa_result *result, const char *path, const char ***texts,
                      amsa_error *error) {
  const amsa_h5_dataset *dataset = NULL;
  AMSA_TRY(find_verified(result, path, &dataset, error));
  return amsa_h5_read_texts(dataset, 0, dataset->count, &result->arena, texts, error);
}

static int read_metric(amsa_result *result, const char *path, amsa_result_metric *metric,
                       amsa_error *error) {
  int64_t trials = result->header.trials;
  double *values = AMSA_NEW(&result->arena, double, trials);
  AMSA_TRY(amsa_arena_check(&result->arena, error));
  AMSA_TRY(amsa_result_numbers(result, source_of(result, path), 0, trials, values, error));
  amsa_moments moments = {0};
  double least = NAN, most = NAN;
  for (int64_t i = 0; i < trials; i++) {
    if (!isnan(values[i])) amsa_moments_add(&moments, values[i]);
    least = fmin(least, values[i]);
    most = fmax(most, values[i]);
  }
  *metric = (amsa_result_metric){
      path + strlen("/metrics/"),      values, moments.count, moments.count ? moments.mean : NAN,
      amsa_moments_interval(&moments), least,  most};
  return AMSA_OK;
}

int amsa_summary_read(amsa_result *result, amsa_summary *summary, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  int64_t trials = result->header.trials;
  amsa_status *status = AMSA_NEW(&result->arena, amsa_status, trials);
  int64_t *last = AMSA_NEW(&result->arena, int64_t, trials),
          *scored = AMSA_NEW(&result->arena, int64_t, trials);
  char *names = amsa_arena_take(&result->arena, trials, AMSA_STATUS_SIZE);
  amsa_result_metric *metric = AMSA_NEW(&result->arena, amsa_result_metric, result->count);
  *summary = (amsa_summary){status, last, scored, 0, metric};
  AMSA_TRY(amsa_arena_check(&result->arena, error));
  hid_t type = amsa_h5_string_type(AMSA_STATUS_SIZE);
  int code = read_as(result, "/trials/status", type, 0, trials, names, error);
  H5Tclose(type);
  AMSA_TRY(code);
  for (int64_t i = 0; i < trials; i++) {
    status[i] = status_named(names + i * AMSA_STATUS_SIZE);
    if (status[i] > AMSA_RUNNING) return damaged(result, "/trials/status does", error);
  }
  const char *lagging = source_of(result, "/trials/metrics_iteration");
  AMSA_TRY(read_as(result, "/trials/iteration", H5T_NATIVE_INT64, 0, trials, last, error));
  AMSA_TRY(read_as(result, lagging ? lagging : "/trials/iteration", H5T_NATIVE_INT64, 0, trials,
                   scored, error));
  for (const amsa_stored *at = result->stored; at < result->stored + result->count; at++)
    if (begins(at->array.path, "/metrics/") && !at->array.is_labels)
      AMSA_TRY(read_metric(result, at->array.path, &metric[summary->metrics++], error));
  /* Format 1 also shows its gap under the name that this has today. */
  const char *gap = "/metrics/settled_gap";
  if (amsa_result_has(result, gap) || !source_of(result, gap)) return AMSA_OK;
  return read_metric(result, gap, &metric[summary->metrics++], error);
}

/* ---- Resuming. Each rank reads its own pieces. ---- */

/* A stretch of one dataset in memory, so that many small pieces cost one read. */
typedef struct {
  const amsa_h5_dataset *dataset;
  hid_t type;
  char *buffer;
  size_t capacity;
  int64_t first, count;
  int code;
  amsa_error *error;
} window;

static void take_piece(void *context, const amsa_piece *piece) {
  window *w = context;
  if (!w->code && (piece->first < w->first || piece->first + piece->count > w->first + w->count)) {
    int64_t most = (int64_t)(w->capacity / piece->size), left = w->dataset->count - piece->first;
    w->first = piece->first;
    w->count = left < most ? left : most;
    w->code = amsa_h5_read(w->dataset, w->type, w->first, w->count, w->buffer, w->error);
  }
  if (w->code) return;
  const char *from = w->buffer + (size_t)(piece->first - w->first) * piece->size;
  if (!piece->is_history) amsa_array_put(piece->array, piece->outer, piece->row, piece->rows, from);
  if (piece->history) memcpy(piece->history, from, (size_t)piece->count * sizeof(double));
}

static int count_listed_agents(const amsa_result *result, const amsa_result_content *content,
                               amsa_error *error) {
  const amsa_h5_dataset *agents = NULL;
  AMSA_TRY(find_verified(result, "/state/agents", &agents, error));
  for (const amsa_record *r = content->records; r < content->records + content->count; r++)
    AMSA_TRY(
        amsa_import_census(agents, r->index, amsa_arrays_find(&r->trial->state, "census"), error));
  return AMSA_OK;
}

static int restore_list(const window *w, const amsa_record *record, int position) {
  const amsa_array *array = &record->trial->state.item[position];
  int64_t length = w->dataset->shape[1], most = (int64_t)w->capacity / 8 / array->inner;
  double *rows = (double *)w->buffer;
  for (int64_t first = 0; first < length; first += most) {
    int64_t count = length - first < most ? length - first : most;
    AMSA_TRY(amsa_h5_read(w->dataset, w->type, (record->index * length + first) * array->inner,
                          count * array->inner, rows, w->error));
    for (int64_t i = 0; i < count; i++)
      AMSA_TRY(array->list->take(array->context, rows + i * array->inner, w->error));
  }
  return AMSA_OK;
}

static int restore_item(const amsa_result *result, const amsa_result_content *content,
                        const amsa_layout *layout, int index, char *buffer, amsa_error *error) {
  const amsa_item *item = &layout->item[index];
  amsa_result_array wanted = item->array, *array = &wanted;
  if (item->group == AMSA_IN_SOLUTION) return AMSA_OK; /* it follows from the state */
  const char *path = source_of(result, array->path);
  if (strcmp(array->path, "/state/census") == 0 && !path)
    return count_listed_agents(result, content, error);
  /* Format 1 lacks these two, and the run finds them again. */
  bool found_again =
      strcmp(array->path, "/state/yardstick") == 0 || strcmp(array->path, "/state/knows_bar") == 0;
  found_again |= strncmp(array->path, "/state/gap_", 11) == 0; /* policy_iteration can do without */
  if (!path && (item->group != AMSA_IN_STATE || found_again)) return AMSA_OK;
  if (!path)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: cannot be resumed with these settings: it lacks %s", result->file.path,
                     array->path);
  window w = {.type = amsa_element_type(item->element), .capacity = layout->slab, .error = error};
  w.buffer = buffer;
  AMSA_TRY(find_verified(result, path, &w.dataset, error));
  bool is_list =
      item->group == AMSA_IN_STATE && content->records->trial->state.item[item->position].list;
  if (is_list) wanted.shape[1] = w.dataset->shape[1];
  char found[AMSA_H5_SHAPE_SIZE], needed[AMSA_H5_SHAPE_SIZE];
  amsa_h5_shape_text(w.dataset->axes, w.dataset->shape, found);
  if (strcmp(found, amsa_h5_shape_text(array->axes, array->shape, needed)) != 0)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s has the shape %s, but these settings need %s%s",
                     w.dataset->place, found, needed,
                     result->header.format > 1
                         ? ""
                         : ", as its game is not read as amsa 0.1.0 read it; begin a new run");
  if (!is_list) amsa_layout_walk(layout, index, content, false, take_piece, &w);
  for (int64_t i = 0; is_list && i < content->count; i++)
    AMSA_TRY(restore_list(&w, &content->records[i], item->position));
  return w.code;
}

static int restore_timeline(const amsa_result *result, amsa_timeline *timeline, amsa_error *error) {
  int64_t lasting = 0;
  AMSA_TRY(read_as(result, "/state/lasting_points", H5T_NATIVE_INT64, 0, 1, &lasting, error));
  timeline->iteration = AMSA_NEW(&timeline->arena, int64_t, lasting);
  timeline->seconds = AMSA_NEW(&timeline->arena, double, lasting);
  AMSA_TRY(amsa_arena_check(&timeline->arena, error));
  timeline->points = lasting;
  timeline->provisional = false;
  AMSA_TRY(read_as(result, "/history/iteration", H5T_NATIVE_INT64, 0, lasting, timeline->iteration,
                   error));
  return read_as(result, "/history/seconds", H5T_NATIVE_DOUBLE, 0, lasting, timeline->seconds,
                 error);
}

static int restore_here(amsa_result *result, const amsa_result_content *content,
                        amsa_error *error) {
  const char *path = result->file.path;
  double version = 0;
  AMSA_TRY(amsa_h5_number(&result->file, "/state", "version", &version, error));
  if (!(version >= 1 && version <= AMSA_STATE_VERSION))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: /state has version %g, but amsa " AMSA_VERSION
                     " resumes versions up to %d; use amsa %s, or start.policy",
                     path, version, AMSA_STATE_VERSION, result->header.version);
  amsa_summary summary;
  AMSA_TRY(amsa_summary_read(result, &summary, error));
  AMSA_TRY(restore_timeline(result, content->timeline, error));
  int64_t trials = result->header.trials,
          points = amsa_result_find(result, "/history/iteration")->count;
  for (amsa_record *r = content->records; r < content->records + content->count; r++) {
    if (r->index >= trials)
      return amsa_fail(error, AMSA_BAD_INPUT, "%s: it has only %lld trials", path,
                       (long long)trials);
    r->status = summary.status[r->index];
    r->score.estimated = result->header.estimated;
    r->points = 0;
    AMSA_TRY(amsa_record_set_points(r, content->timeline->points, error));
  }
  amsa_layout layout;
  AMSA_TRY(amsa_layout_open(&layout, content, trials, points, &result->arena, error));
  char *buffer = AMSA_NEW(&result->arena, char, layout.slab);
  AMSA_TRY(amsa_arena_check(&result->arena, error));
  for (int i = 0; i < layout.count; i++)
    AMSA_TRY(restore_item(result, content, &layout, i, buffer, error));
  return AMSA_OK;
}

int amsa_result_restore(amsa_result *result, const amsa_result_content *content,
                        amsa_error *error) {
  AMSA_TRY(amsa_result_verify(result, "/", error));
  return amsa_comm_agree(result->world, restore_here(result, content, error), error);
}
