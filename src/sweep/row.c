#include "sweep/row.h"

#include "results/result.h"

#include <ctype.h>
#include <string.h>

static const char AGGREGATES[] = "/solution/aggregates", LABELS[] = "/solution/aggregate";

typedef struct reader {
  amsa_result result;
  amsa_arena *arena;
  amsa_sweep_row *row;
} reader;

static amsa_figure *add_figure(reader *self, const char *name, const char *suffix,
                               bool is_aggregate) {
  amsa_figure *figure = &self->row->figures[self->row->count++];
  *figure = (amsa_figure){amsa_arena_print(self->arena, "%s%s", name, suffix), is_aggregate, {0}};
  return figure;
}

static int read_metrics(reader *self, amsa_error *error) {
  amsa_summary summary;
  AMSA_TRY(amsa_summary_read(&self->result, &summary, error));
  for (int i = 0; i < summary.metrics; i++) {
    amsa_figure *figure = add_figure(self, summary.metric[i].name, "", false);
    for (int64_t k = 0; k < self->result.header.trials; k++)
      amsa_moments_add(&figure->trials, summary.metric[i].values[k]);
  }
  return AMSA_OK;
}

/* Whether a label can head a column without being taken for another. */
static bool is_distinct(const reader *self, const char *const *labels, int count, int index) {
  static const char *const taken[] = {"point", "status", "iteration", "seconds", "file",
                                      "seed",  "trials", "method",    "reason"};
  const char *label = labels[index];
  bool distinct = *label && !isdigit((unsigned char)*label) && !strchr(label, '.');
  for (int i = 0; i < count; i++) distinct &= i == index || strcmp(label, labels[i]) != 0;
  for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
    distinct &= strcmp(label, taken[i]) != 0;
  for (int i = 0; i < self->row->count; i++)
    distinct &= !self->row->figures[i].name || strcmp(label, self->row->figures[i].name) != 0;
  return distinct;
}

/* One figure for each aggregate; over a horizon two, its mean over time and its last value. */
static int name_aggregates(reader *self, int count, bool timed, amsa_error *error) {
  amsa_h5_dataset scale;
  const char **labels = NULL;
  AMSA_TRY(amsa_h5_dataset_open(&scale, &self->result.file, LABELS, error));
  int code = scale.kind == H5T_STRING && scale.count == count
                 ? amsa_h5_read_texts(&scale, &self->result.arena, &labels, error)
                 : AMSA_OK;
  amsa_h5_dataset_close(&scale);
  for (int i = 0; i < count && !code; i++) {
    char numbered[32];
    snprintf(numbered, sizeof numbered, "aggregate_%d", i);
    const char *name = labels && is_distinct(self, labels, count, i) ? labels[i] : numbered;
    add_figure(self, name, timed ? "_mean" : "", true);
    if (timed) add_figure(self, name, "_final", true);
  }
  return code;
}

static int add_aggregates(reader *self, const amsa_h5_dataset *dataset, amsa_error *error) {
  bool timed = dataset->axes == 3;
  int64_t count = dataset->shape[dataset->axes - 1], times = timed ? dataset->shape[1] : 1;
  if (count > AMSA_MOST_AGGREGATES_IN_ROW) {
    amsa_note(error, "a game has over %d aggregates, so they are only in its result file",
              AMSA_MOST_AGGREGATES_IN_ROW);
    return AMSA_OK;
  }
  amsa_figure *figures = self->row->figures + self->row->count;
  AMSA_TRY(amsa_result_verify(&self->result, AGGREGATES, error));
  AMSA_TRY(name_aggregates(self, (int)count, timed, error));
  double *values = AMSA_NEW(&self->result.arena, double, times *count);
  AMSA_TRY(amsa_arena_check(&self->result.arena, error));
  for (int64_t k = 0; k < dataset->shape[0]; k++) {
    AMSA_TRY(
        amsa_h5_read(dataset, H5T_NATIVE_DOUBLE, k * times * count, times * count, values, error));
    amsa_figure *figure = figures;
    for (int64_t i = 0; i < count; i++) {
      double sum = 0;
      for (int64_t t = 0; t < times; t++) sum += values[t * count + i];
      amsa_moments_add(&figure++->trials, sum / (double)times);
      if (timed) amsa_moments_add(&figure++->trials, values[(times - 1) * count + i]);
    }
  }
  return AMSA_OK;
}

static int read_aggregates(reader *self, amsa_error *error) {
  if (!amsa_result_has(&self->result, AGGREGATES) || !amsa_result_has(&self->result, LABELS))
    return AMSA_OK;
  amsa_h5_dataset dataset;
  AMSA_TRY(amsa_h5_dataset_open(&dataset, &self->result.file, AGGREGATES, error));
  int code = dataset.axes == 2 || dataset.axes == 3 ? add_aggregates(self, &dataset, error) : 0;
  amsa_h5_dataset_close(&dataset);
  return code;
}

int amsa_sweep_row_read(const char *path, amsa_arena *arena, amsa_sweep_row *row,
                        amsa_error *error) {
  amsa_figure figures[AMSA_MAX_METRICS + 2 * AMSA_MOST_AGGREGATES_IN_ROW];
  amsa_sweep_row found = {.figures = figures};
  reader self = {.arena = arena, .row = &found};
  int code = amsa_result_open(&self.result, amsa_comm_alone(), path, error);
  if (!code) code = read_metrics(&self, error);
  if (!code) code = read_aggregates(&self, error);
  const char *reason = self.result.header.reason;
  *row = (amsa_sweep_row){(double)self.result.header.iteration, self.result.header.seconds,
                          found.count, AMSA_NEW(arena, amsa_figure, found.count),
                          reason ? amsa_arena_print(arena, "%s", reason) : NULL};
  if (row->figures) memcpy(row->figures, figures, (size_t)found.count * sizeof *figures);
  amsa_result_close(&self.result);
  return code ? code : amsa_arena_check(arena, error);
}
