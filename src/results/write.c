#include "results/additions.h"
#include "results/file.h"
#include "storage/digest.h"

#include <stdio.h>
#include <string.h>

/* What rank 0 holds whole. An evaluation has only the first. */
enum { STATUSES, ITERATIONS, SECONDS, LASTING_POINTS, WHOLE_SHEETS };

typedef struct {
  const amsa_comm *world;
  const amsa_result_content *content;
  amsa_result_header header;
  amsa_layout layout;
  amsa_result_file file;
  unsigned char *statuses; /* of all trials, and then whether any solution is estimated */
  amsa_error missing;      /* its note says why some trial lacks a metric */
  char *buffer;
  amsa_arena arena;
} saving;

static int allocate(saving *s, amsa_error *error) {
  const amsa_timeline *timeline = s->content->timeline;
  int64_t sizes[2] = {s->header.trials, timeline ? timeline->points : 0};
  if (s->world->size > 1) MPI_Bcast(sizes, 2, MPI_INT64_T, 0, s->world->mpi);
  AMSA_TRY(amsa_layout_open(&s->layout, s->content, sizes[0], sizes[1], &s->arena, error));
  s->statuses = AMSA_NEW(&s->arena, unsigned char, sizes[0] + 1);
  s->buffer = AMSA_NEW(&s->arena, char, amsa_gather_bytes(&s->layout));
  if (s->world->rank == 0)
    s->file.sheet = AMSA_NEW(&s->arena, amsa_sheet, s->layout.count + WHOLE_SHEETS);
  return amsa_arena_check(&s->arena, error);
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

/* Lists the sheets and scales, and returns what the file takes at most. */
static double plan(saving *s) {
  amsa_result_file *file = &s->file;
  file->game = s->content->records->trial->problem->game;
  for (int i = 0; i < s->layout.count; i++) file->sheet[file->sheets++].item = s->layout.item[i];
  int64_t trials = s->layout.trials, points = s->layout.points;
  const amsa_item whole[WHOLE_SHEETS] = {
      {AMSA_IN_TRIALS, .path = "/trials/status", AMSA_BYTE, 1, {"trial"}, {trials}},
      {AMSA_IN_HISTORY, .path = "/history/iteration", AMSA_INT64, 1, {"point"}, {points}},
      {AMSA_IN_HISTORY, .path = "/history/seconds", AMSA_FLOAT64, 1, {"point"}, {points}},
      {AMSA_IN_STATE, .path = "/state/lasting_points", AMSA_INT64}};
  for (int i = 0; i < (s->content->timeline ? WHOLE_SHEETS : 1); i++)
    file->sheet[file->sheets++].item = whole[i];
  double bytes = 16384 + (double)(AMSA_STATUS_SIZE * trials) + amsa_scales_plan(file, &s->arena);
  for (const amsa_sheet *sheet = file->sheet; sheet < file->sheet + file->sheets; sheet++)
    bytes += amsa_writer_bytes(amsa_element_size(sheet->item.element), sheet->item.axes,
                               sheet->item.shape);
  return bytes + (double)strlen(s->header.config);
}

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

static void create_group(amsa_writer *writer, amsa_group group) {
  if (writer->fault) return;
  hid_t id =
      H5Gcreate2(writer->file.id, amsa_group_names[group], H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  if (!amsa_writer_check(writer, id)) return;
  if (group == AMSA_IN_STATE) put_integer(writer, id, "version", AMSA_STATE_VERSION);
  amsa_writer_check(writer, H5Gclose(id));
}

static void create_sheets(saving *s) {
  amsa_result_file *file = &s->file;
  for (amsa_group g = 0; g < (s->content->timeline ? AMSA_GROUPS : AMSA_IN_HISTORY); g++)
    create_group(&file->writer, g);
  for (int i = 0; i < file->sheets; i++) {
    amsa_sheet *sheet = &file->sheet[i];
    amsa_sheet_create(file, sheet,
                      i == s->layout.count + STATUSES
                          ? amsa_h5_string_type(AMSA_STATUS_SIZE)
                          : H5Tcopy(amsa_element_type(sheet->item.element)));
    /* xarray then takes these two as coordinates. */
    if (strcmp(sheet->item.path, "/history/samples") == 0)
      amsa_writer_word(&file->writer, sheet->dataset.id, "coordinates", "iteration seconds");
    const char *const induced[] = {"/solution/mean_field", "/solution/aggregates",
                                   "/solution/value"};
    for (int j = 0; j < 3; j++)
      if (strcmp(sheet->item.path, induced[j]) == 0)
        put_integer(&file->writer, sheet->dataset.id, "estimated", s->header.estimated);
  }
}

static void fill_whole_sheets(saving *s) {
  amsa_sheet *whole = s->file.sheet + s->layout.count;
  int64_t trials = s->layout.trials, most = (int64_t)s->layout.slab / AMSA_STATUS_SIZE;
  for (int64_t first = 0; first < trials; first += most) {
    int64_t count = trials - first < most ? trials - first : most;
    for (int64_t i = 0; i < count; i++)
      strncpy(s->buffer + i * AMSA_STATUS_SIZE, amsa_status_name(s->statuses[first + i]),
              AMSA_STATUS_SIZE);
    amsa_sheet_put(&s->file, &whole[STATUSES], first, count, s->buffer);
  }
  const amsa_timeline *timeline = s->content->timeline;
  if (!timeline) return;
  int64_t lasting = timeline->points - (timeline->points && timeline->provisional);
  amsa_sheet_put(&s->file, &whole[ITERATIONS], 0, timeline->points, timeline->iteration);
  amsa_sheet_put(&s->file, &whole[SECONDS], 0, timeline->points, timeline->seconds);
  amsa_sheet_put(&s->file, &whole[LASTING_POINTS], 0, 1, &lasting);
}

static int finish(saving *s, amsa_error *error) {
  amsa_result_file *file = &s->file;
  fill_whole_sheets(s);
  amsa_scales_write(file);
  for (int i = 0; i < file->sheets; i++) amsa_sheet_finish(file, &file->sheet[i]);
  char digest[AMSA_DIGEST_SIZE];
  amsa_digest_print(amsa_digest_result(&s->header, file->digest), digest);
  amsa_writer_word(&file->writer, file->writer.file.id, "digest", digest);
  amsa_keep_additions(&file->writer, s->content->earlier, error);
  return amsa_writer_close(&file->writer, error);
}

/* Rank 0 takes every parcel whatever fails, so that no rank is left waiting. */
static int save(saving *s, const amsa_output *output, const char *path, amsa_error *error) {
  bool writes = s->world->rank == 0;
  int code = allocate(s, error);
  double bytes = writes && !code ? plan(s) : 0;
  AMSA_TRY(amsa_comm_agree(s->world, amsa_arena_check(&s->arena, error), error));
  summarise(s);
  if (writes) {
    amsa_writer_open(&s->file.writer, output, path ? path : output->path, bytes);
    write_header(&s->file.writer, &s->header);
    create_sheets(s);
  }
  amsa_gather(s->world, &s->layout, s->content, s->buffer, &s->file);
  return amsa_comm_agree(s->world, writes ? finish(s, error) : AMSA_OK, error);
}

int amsa_result_write(const amsa_comm *world, const amsa_output *output, const char *path,
                      const amsa_result_content *content, amsa_error *error) {
  saving s = {.world = world, .content = content, .header = content->header};
  int code = save(&s, output, path, error);
  amsa_arena_release(&s.arena);
  return code;
}
