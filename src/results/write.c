/* Saving a result. Each rank packs its pieces into messages, joining those that are adjacent in the
 * file; rank 0 writes its own and then takes the other ranks' in turn. An empty one ends a turn. */
#include "results/file.h"
#include "solver/unknowns.h"
#include "storage/digest.h"

#include <math.h>
#include <string.h>

enum { MESSAGE_TAG = 7001 };

/* In a message, the elements follow each of these, padded to eight bytes. */
typedef struct {
  int64_t item, first, count, bytes;
} segment;

typedef struct {
  const amsa_comm *world;
  const amsa_result_content *content;
  amsa_result_header header;
  amsa_layout layout;
  amsa_array_file file;    /* its first datasets are the layout's items */
  unsigned char *statuses; /* of all trials, and then whether any solution is estimated */
  amsa_error missing;      /* its note says why some trial lacks a metric */
  char *message;
  size_t capacity, used;
  segment *last;
  amsa_arena arena;
} saving;

/* ---- Gathering ---- */

static size_t padded(size_t bytes) { return (bytes + 7) / 8 * 8; }

static void unpack(saving *s, size_t size) {
  for (size_t at = 0; at < size && !s->file.writer.fault;) {
    const segment *next = (const segment *)(s->message + at);
    amsa_dataset_put(&s->file, s->file.dataset[next->item], next->first, next->count, next + 1);
    at += sizeof(segment) + padded((size_t)next->bytes);
  }
}

/* A synchronous send keeps messages from piling up on rank 0. */
static void dispatch(saving *s) {
  if (s->world->rank == 0)
    unpack(s, s->used);
  else
    MPI_Ssend(s->message, (int)(padded(s->used) / 8), MPI_UINT64_T, 0, MESSAGE_TAG, s->world->mpi);
  s->used = 0;
  s->last = NULL;
}

static void pack(void *context, const amsa_piece *piece) {
  saving *s = context;
  size_t bytes = (size_t)piece->count * piece->size;
  if (padded(s->used) + sizeof(segment) + bytes > s->capacity) dispatch(s);
  if (!s->last || s->last->item != piece->item || s->last->first + s->last->count != piece->first) {
    s->last = (segment *)(s->message + padded(s->used));
    *s->last = (segment){.item = piece->item, .first = piece->first};
    s->used = padded(s->used) + sizeof(segment);
  }
  void *to = s->message + s->used;
  if (!piece->is_history) amsa_array_get(piece->array, piece->outer, piece->row, piece->rows, to);
  for (int64_t i = 0; piece->is_history && i < piece->count; i++)
    ((double *)to)[i] = piece->history ? piece->history[i] : NAN;
  s->used += bytes;
  s->last->count += piece->count;
  s->last->bytes += (int64_t)bytes;
}

/* Rank 0 takes every message whatever fails, so that no rank is left waiting. */
static void gather(saving *s) {
  for (int item = 0; item < s->layout.count; item++)
    amsa_layout_walk(&s->layout, item, s->content, true, pack, s);
  if (s->used) dispatch(s);
  dispatch(s);
  for (int rank = 1; s->world->rank == 0 && rank < s->world->size;) {
    MPI_Status status;
    int words = 0;
    MPI_Recv(s->message, (int)(s->capacity / 8), MPI_UINT64_T, rank, MESSAGE_TAG, s->world->mpi,
             &status);
    MPI_Get_count(&status, MPI_UINT64_T, &words);
    unpack(s, (size_t)words * 8);
    if (words == 0) rank++;
  }
}

/* Collective. Completes the header from the records of all ranks. */
static void summarise(saving *s) {
  amsa_error *missing = &s->missing;
  int64_t trials = s->layout.trials;
  for (int64_t i = 0; i < s->content->count; i++) {
    const amsa_record *record = &s->content->records[i];
    s->statuses[record->index] = (unsigned char)record->status;
    s->statuses[trials] |= record->score.estimated;
    if (record->score.missing) amsa_note(missing, "%s", record->score.missing);
  }
  if (s->world->size > 1)
    MPI_Reduce(s->world->rank ? s->statuses : MPI_IN_PLACE, s->statuses, (int)trials + 1,
               MPI_UNSIGNED_CHAR, MPI_MAX, 0, s->world->mpi);
  amsa_comm_agree(s->world, AMSA_OK, missing);
  s->header.missing = missing->note[0] ? missing->note : NULL;
  s->header.estimated = s->statuses[trials];
  s->header.version = AMSA_VERSION;
  s->header.format = AMSA_FORMAT_VERSION;
}

/* ---- On rank 0 ---- */

static void put_integer(amsa_writer *writer, hid_t object, const char *name, int64_t value) {
  amsa_writer_numbers(writer, object, name, H5T_NATIVE_INT64, 0, &value);
}

static void write_header(amsa_writer *writer, const amsa_result_header *header) {
  hid_t root = writer->file.id;
  amsa_writer_text(writer, root, "format", "amsa");
  put_integer(writer, root, "format_version", AMSA_FORMAT_VERSION);
  amsa_writer_text(writer, root, "amsa_version", header->version);
  amsa_writer_text(writer, root, "status", amsa_status_name(header->status));
  amsa_writer_text(writer, root, "reason", header->reason);
  put_integer(writer, root, "iteration", header->iteration);
  amsa_writer_numbers(writer, root, "seconds", H5T_NATIVE_DOUBLE, 0, &header->seconds);
  put_integer(writer, root, "estimated", header->estimated);
  amsa_writer_text(writer, root, "method", header->method);
  amsa_writer_text(writer, root, "metrics_missing", header->missing);
  amsa_writer_text(writer, root, "game_fingerprint", header->game_fingerprint);
  amsa_writer_text(writer, root, "system_fingerprint", header->system_fingerprint);
  amsa_writer_text(writer, root, "config", header->config);
}

static void create_group(amsa_writer *writer, amsa_result_group group) {
  if (writer->fault || writer->memory) return;
  hid_t id =
      H5Gcreate2(writer->file.id, amsa_group_names[group], H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  if (!amsa_writer_check(writer, id)) return;
  if (group == AMSA_IN_STATE) put_integer(writer, id, "version", AMSA_STATE_VERSION);
  amsa_writer_check(writer, H5Gclose(id));
}

static void create_items(saving *s) {
  amsa_writer *writer = &s->file.writer;
  for (amsa_result_group group = 0; group < amsa_layout_groups(s->content); group++)
    create_group(writer, group);
  for (const amsa_item *item = s->layout.item; item < s->layout.item + s->layout.count; item++) {
    const char *path = item->array.path;
    hid_t id = amsa_dataset_create(&s->file, item->array, H5Tcopy(amsa_element_type(item->element)))
                   ->h5.id;
    /* xarray then takes these two as coordinates. */
    if (strcmp(path, "/history/samples") == 0)
      amsa_writer_word(writer, id, "coordinates", "iteration seconds");
    if (strcmp(path, "/solution/mean_field") == 0 || strcmp(path, "/solution/aggregates") == 0 ||
        strcmp(path, "/solution/value") == 0)
      put_integer(writer, id, "estimated", s->header.estimated);
  }
}

static void put_status(const void *statuses, int64_t trial, void *to, size_t size) {
  strncpy(to, amsa_status_name(((const unsigned char *)statuses)[trial]), size);
}

/* With no axis, one number. */
static void write_list(amsa_array_file *file, const char *path, const char *axis, int64_t length,
                       hid_t type, const void *values) {
  amsa_result_array array = {path, .axes = axis != NULL, .axis = {axis}, .shape = {length}};
  amsa_dataset_put(file, amsa_dataset_create(file, array, H5Tcopy(type)), 0, length, values);
}

static int finish(saving *s, amsa_error *error) {
  amsa_array_file *file = &s->file;
  amsa_result_array array = {"/trials/status", .axes = 1, .axis = {"trial"},
                             .shape = {s->layout.trials}};
  amsa_dataset *statuses = amsa_dataset_create(file, array, amsa_h5_string_type(AMSA_STATUS_SIZE));
  amsa_dataset_fill(file, statuses, put_status, s->statuses);
  const amsa_timeline *timeline = s->content->timeline;
  if (timeline) {
    int64_t points = timeline->points, lasting = points - (points && timeline->provisional);
    write_list(file, "/history/iteration", "point", points, H5T_NATIVE_INT64, timeline->iteration);
    write_list(file, "/history/seconds", "point", points, H5T_NATIVE_DOUBLE, timeline->seconds);
    if (!file->writer.memory)
      write_list(file, "/state/lasting_points", NULL, 1, H5T_NATIVE_INT64, &lasting);
  }
  uint64_t datasets = amsa_array_file_finish(file);
  if (file->writer.memory && !file->writer.fault) return AMSA_OK;
  if (file->writer.memory)
    return amsa_fail(error, AMSA_FAILED, "the result could not be gathered: %s",
                     strerror(file->writer.fault));
  char digest[AMSA_DIGEST_SIZE];
  amsa_digest_print(amsa_digest_result(&s->header, datasets), digest);
  amsa_writer_word(&file->writer, file->writer.file.id, "digest", digest);
  amsa_keep_additions(&file->writer, s->content->earlier, error);
  return amsa_writer_close(&file->writer, error);
}

/* ---- On all ranks ---- */

static int allocate(saving *s, amsa_error *error) {
  const amsa_timeline *timeline = s->content->timeline;
  int64_t sizes[2] = {s->header.trials, timeline ? timeline->points : 0};
  if (s->world->size > 1) MPI_Bcast(sizes, 2, MPI_INT64_T, 0, s->world->mpi);
  AMSA_TRY(amsa_layout_open(&s->layout, s->content, sizes[0], sizes[1], &s->arena, error));
  s->statuses = AMSA_NEW(&s->arena, unsigned char, sizes[0] + 1);
  s->capacity = padded(s->layout.slab) + sizeof(segment);
  s->message = AMSA_NEW(&s->arena, char, s->capacity);
  if (s->world->rank == 0 && !s->header.config)
    return amsa_fail(error, AMSA_FAILED, "out of memory");
  return amsa_arena_check(&s->arena, error);
}

int amsa_result_write(const amsa_comm *world, const amsa_output *output, const char *path,
                      const amsa_result_content *content, amsa_error *error) {
  saving s = {.world = world, .content = content, .header = content->header};
  if (!content->memory) AMSA_TRY(amsa_layout_measure_lists(world, content, error));
  int code = amsa_comm_agree(world, allocate(&s, error), error);
  if (!code) {
    summarise(&s);
    if (world->rank == 0) {
      const amsa_problem *problem = content->records->trial->problem;
      s.file.game = problem->game;
      s.file.unknowns = problem->unknowns ? problem->unknowns->key : NULL;
      s.file.action_name = content->action_name;
      s.file.writer = (amsa_writer){.descriptor = -1, .memory = content->memory};
      if (!content->memory) amsa_writer_open(&s.file.writer, output, path ? path : output->path);
      write_header(&s.file.writer, &s.header);
      create_items(&s);
    }
    gather(&s);
    code = amsa_comm_agree(world, world->rank == 0 ? finish(&s, error) : AMSA_OK, error);
  }
  amsa_arena_release(&s.arena);
  return code;
}
