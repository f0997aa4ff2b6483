/* Look-alike labels, such as S and s or 1.1 and 1.10: two labels, or one and a slip? The
 * probabilities tell, since those of a state and action sum to 1. */
#include "loaders/csv.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* More than rounding can add to a sum of 1. */
static const double more_than_whole = 1.03;

typedef struct {
  int32_t row[AMSA_CSV_AXES]; /* the labels' ids, with look-alikes taken as one */
  int32_t spelling;           /* the id on the axis in question */
  double mass;
} share;

typedef struct {
  amsa_csv_table *csv;
  int axis;
  amsa_arena scratch;
  share *shares;
  int64_t count;
} evidence;

static int collect(void *context, const amsa_csv_record *record, amsa_error *error) {
  evidence *found = context;
  const amsa_csv_table *csv = found->csv;
  const amsa_csv_label *labels[AMSA_CSV_AXES], *all = csv->axes[found->axis].labels;
  AMSA_TRY(amsa_csv_labels_of(csv, record, labels, error));
  if (!all[labels[found->axis]->leader].look_alike) return AMSA_OK;
  share line = {.spelling = (int32_t)(labels[found->axis] - all), .mass = 1};
  for (int axis = 0; axis < AMSA_CSV_AXES && csv->place[axis] >= 0; axis++)
    line.row[axis] = amsa_csv_meant(&csv->axes[axis], labels[axis]);
  if (!amsa_csv_is_barred(csv, record))
    AMSA_TRY(amsa_csv_number_of(csv, record, AMSA_CSV_PROBABILITY, &line.mass, error));
  found->shares = amsa_arena_grow(&found->scratch, found->shares, found->count + 1, sizeof line);
  if (!found->shares) return amsa_arena_check(&found->scratch, error);
  found->shares[found->count++] = line;
  return AMSA_OK;
}

static int by_row(const void *one, const void *other) {
  return memcmp(((const share *)one)->row, ((const share *)other)->row, sizeof(share){0}.row);
}

/* What the rows of a leader and its look-alikes show. */
typedef struct {
  bool completed; /* two spellings make up one row */
  int64_t rows;
  int reached; /* spellings that are a next state */
} findings;

static void weigh_rows(evidence *found, findings *of) {
  amsa_csv_label *labels = found->csv->axes[found->axis].labels;
  if (found->count) qsort(found->shares, (size_t)found->count, sizeof(share), by_row);
  for (int64_t first = 0, end = 0; first < found->count; first = end) {
    const share *row = &found->shares[first];
    double mass = 0;
    bool mixed = false;
    for (; end < found->count && by_row(row, &found->shares[end]) == 0; end++) {
      mass += found->shares[end].mass;
      mixed |= found->shares[end].spelling != row->spelling;
    }
    int32_t leader = row->row[found->axis];
    labels[leader].distinct |= mixed && mass > more_than_whole;
    of[leader].completed |= mixed;
    of[leader].rows++;
  }
}

static int64_t count_leaders(const amsa_csv_axis *axis) {
  int64_t count = 0;
  for (int32_t id = 0; id < axis->count; id++) count += axis->labels[id].leader == id;
  return count ? count : 1;
}

/* Actions that never meet in a state give the same game as one or as two. States that share no
 * action are one only if together they have just the table's actions, and one name is led to. */
static bool is_slip(const amsa_csv_table *csv, int axis, const findings *of, int64_t actions) {
  for (int other = 0; other < AMSA_CSV_AXES; other++)
    if (other != axis && csv->axes[other].has_wildcard) return false;
  return axis != AMSA_CSV_STATE || of->completed || (of->reached <= 1 && of->rows == actions);
}

static int settle(amsa_game_tables *tables, evidence *found, amsa_error *error) {
  const amsa_csv_axis *axis = &found->csv->axes[found->axis];
  const amsa_csv_label *labels = axis->labels, *end = labels + axis->count;
  AMSA_TRY(amsa_csv_visit(tables, 0, found->csv->piece_count, collect, found, error));
  findings *of = AMSA_NEW(&found->scratch, findings, axis->count);
  if (!of) return amsa_arena_check(&found->scratch, error);
  weigh_rows(found, of);
  for (const amsa_csv_label *label = labels; label < end; label++)
    of[label->leader].reached += label->rank && label->reached;
  int64_t actions = count_leaders(&found->csv->axes[AMSA_CSV_ACTION]) *
                    count_leaders(&found->csv->axes[AMSA_CSV_ACTION2]);
  bool noted = false;
  for (const amsa_csv_label *label = labels; label < end; label++) {
    const amsa_csv_label *leader = &labels[label->leader];
    if (!label->rank || label == leader || leader->distinct) continue;
    if (!is_slip(found->csv, found->axis, &of[label->leader], actions))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "line %" PRId64 ": \"%.60s\" and \"%.60s\" may be one %s or two; spell "
                       "them alike, or make them differ by more",
                       label->line, leader->text, label->text, amsa_csv_role_names[found->axis]);
    if (!noted)
      amsa_tables_note(tables, error, "\"%.40s\" and \"%.40s\" are taken as one label",
                       leader->text, label->text);
    noted = true;
  }
  return AMSA_OK;
}

int amsa_csv_settle_look_alikes(amsa_game_tables *tables, int axis, amsa_error *error) {
  evidence found = {.csv = tables->source, .axis = axis};
  int code = found.csv->axes[axis].has_look_alikes ? settle(tables, &found, error) : AMSA_OK;
  amsa_arena_release(&found.scratch);
  return code;
}
