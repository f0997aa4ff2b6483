#include "results/record.h"

#include <math.h>
#include <string.h>

static void add_column(amsa_record *record, amsa_array column) {
  if (column.element != AMSA_FLOAT64) return;
  amsa_arrays_add(&record->columns, &record->trial->arena, column);
  record->width += column.outer * column.count * column.inner;
}

static void add_number(amsa_record *record, const char *name, double *value) {
  add_column(record, amsa_array_plain(name, AMSA_FLOAT64, value, NULL, 1));
}

int amsa_record_open(amsa_record *record, amsa_trial *trial, int64_t index, int keep,
                     amsa_error *error) {
  *record = (amsa_record){.trial = trial, .index = index, .status = AMSA_RUNNING};
  const amsa_outline *outline = &trial->problem->outline;
  for (int i = 0; i < AMSA_MAX_METRICS; i++) record->score.metric[i] = NAN;
  record->score.coverage = record->score.low = record->score.high = NAN;

  for (int i = 0; i < outline->metrics; i++)
    add_number(record, outline->metric[i], &record->score.metric[i]);
  add_number(record, "samples", &trial->samples);
  for (int i = 0; i < outline->levels; i++)
    add_number(record, amsa_arena_print(&trial->arena, "step/%s", outline->level[i]),
               &trial->step[i]);
  add_number(record, "step/estimate", &trial->step[outline->levels]);
  for (int i = 0; i < trial->tracked.count; i++) add_column(record, trial->tracked.item[i]);
  for (int i = 0; i < trial->state.count; i++) {
    const char *name = trial->state.item[i].name;
    if (((keep & AMSA_RECORD_THETA) && strncmp(name, "theta/", 6) == 0) ||
        ((keep & AMSA_RECORD_F) && strncmp(name, "f/", 2) == 0))
      add_column(record, trial->state.item[i]);
  }
  return amsa_arena_check(&trial->arena, error);
}

int amsa_record_set_points(amsa_record *record, int64_t points, amsa_error *error) {
  amsa_arena *arena = &record->trial->arena;
  double *rows = amsa_arena_grow(arena, record->rows, points, record->width * sizeof *rows);
  if (!rows) return amsa_arena_check(arena, error);
  for (int64_t i = record->points * record->width; i < points * record->width; i++) rows[i] = NAN;
  record->rows = rows;
  record->points = points;
  return AMSA_OK;
}

/* The arrays of a search move with each attempt. */
static const amsa_array *find_live(const amsa_record *record, const amsa_array *column) {
  const amsa_trial *trial = record->trial;
  if (!trial->attempt || !column->axes) return column;
  const amsa_array *tracked = amsa_arrays_find(&trial->tracked, column->name);
  return tracked ? tracked : amsa_arrays_find(&trial->state, column->name);
}

int amsa_record_add_point(amsa_record *record, amsa_error *error) {
  AMSA_TRY(amsa_record_set_points(record, record->points + 1, error));
  double *to = record->rows + (record->points - 1) * record->width;
  for (int i = 0; i < record->columns.count; i++) {
    const amsa_array *column = find_live(record, &record->columns.item[i]);
    for (int64_t outer = 0; outer < column->outer; outer++, to += column->count * column->inner)
      amsa_array_get(column, outer, column->first, column->count, to);
  }
  return AMSA_OK;
}

int amsa_timeline_add(amsa_timeline *timeline, int64_t iteration, double seconds,
                      amsa_error *error) {
  amsa_arena *arena = &timeline->arena;
  int64_t point = timeline->points;
  int64_t *iterations = amsa_arena_grow(arena, timeline->iteration, point + 1, sizeof iteration);
  if (iterations) timeline->iteration = iterations;
  double *times = amsa_arena_grow(arena, timeline->seconds, point + 1, sizeof seconds);
  if (times) timeline->seconds = times;
  if (!iterations || !times) return amsa_arena_check(arena, error);
  iterations[point] = iteration;
  times[point] = seconds;
  timeline->points++;
  return AMSA_OK;
}
