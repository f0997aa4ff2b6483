/* Actions numbered within each state. A table that names an action for each destination has about
 * as many names as states, and every array of [state][action] would be quadratic in its lines. */
#include "loaders/csv.h"

#include <stdlib.h>

/* By default, only for a table with more pairs than this, most of which it saves. */
static const double many_pairs = 0x1p18, least_saving = 4;

typedef struct {
  int32_t state, action; /* either may be AMSA_EVERY */
} pair;

typedef struct {
  const amsa_csv_table *csv;
  int axis;
  pair *pairs;
  int64_t count;
} listing;

static int collect(void *context, const amsa_csv_record *record, amsa_error *error) {
  listing *list = context;
  const amsa_csv_label *labels[AMSA_CSV_AXES];
  AMSA_TRY(amsa_csv_labels_of(list->csv, record, labels, error));
  if (list->count == list->csv->lines) return amsa_csv_refuse_change(error);
  list->pairs[list->count++] = (pair){labels[AMSA_CSV_STATE]->index, labels[list->axis]->index};
  return AMSA_OK;
}

/* As unsigned numbers, AMSA_EVERY and AMSA_NONE come last. */
static int compare_indices(int32_t a, int32_t b) {
  return ((uint32_t)a > (uint32_t)b) - ((uint32_t)a < (uint32_t)b);
}

static int compare_pairs(const void *one, const void *other) {
  const pair *a = one, *b = other;
  return a->state != b->state ? compare_indices(a->state, b->state)
                              : compare_indices(a->action, b->action);
}

/* Merges a state's sorted pairs with those of every state. Returns how many actions there are, and
 * writes them unless `to` is NULL. `*` stays as one action, for all that the state does not name.
 */
static int merge(const pair *own, const pair *own_end, const pair *common, const pair *common_end,
                 int all, int32_t *to) {
  int count = 0;
  for (int32_t last = AMSA_NONE; count < all && (own < own_end || common < common_end);) {
    bool from_own =
        common == common_end || (own < own_end && compare_indices(own->action, common->action) < 0);
    int32_t action = (from_own ? own++ : common++)->action;
    if (action == last) continue;
    if (to) to[count] = action;
    last = action;
    count++;
  }
  return count;
}

/* Returns the most actions of a state, and fills `own` if it has room. */
static int list_by_state(const listing *list, const amsa_own_actions *own) {
  const pair *at = list->pairs, *end = at + list->count, *common = end;
  while (common > at && common[-1].state == AMSA_EVERY) common--;
  int most = 0;
  for (int64_t state = 0; state < list->csv->axes[AMSA_CSV_STATE].length; state++) {
    const pair *first = at;
    while (at < common && at->state == state) at++;
    int32_t *to = own->label ? own->label + state * own->width : NULL;
    int count = merge(first, at, common, end, list->csv->axes[list->axis].length, to);
    for (int i = count; to && i < own->width; i++) to[i] = AMSA_NONE;
    if (count > most) most = count;
  }
  return most;
}

static int number_axis(amsa_game_tables *tables, listing *list, amsa_error *error) {
  const amsa_csv_table *csv = list->csv;
  amsa_own_actions *own = &tables->own_actions[list->axis - AMSA_CSV_ACTION];
  AMSA_TRY(amsa_csv_visit(tables, 0, csv->piece_count, collect, list, error));
  qsort(list->pairs, (size_t)list->count, sizeof(pair), compare_pairs);
  int width = list_by_state(list, own);
  if (tables->numbering == AMSA_NUMBERING_UNKNOWN &&
      width * least_saving > csv->axes[list->axis].length)
    return AMSA_OK;
  int64_t states = csv->axes[AMSA_CSV_STATE].length;
  *own = (amsa_own_actions){width, AMSA_NEW(&tables->arena, int32_t, states * width)};
  if (!own->label) return amsa_arena_check(&tables->arena, error);
  list_by_state(list, own);
  for (int i = 0; tables->has_end && i < width; i++)
    own->label[(states - 1) * width + i] = i ? AMSA_NONE : AMSA_EVERY;
  amsa_tables_note(tables, error,
                   "each state's actions are numbered from 0, and the result's action_name has "
                   "their names");
  return AMSA_OK;
}

int amsa_csv_number_actions(amsa_game_tables *tables, amsa_error *error) {
  const amsa_csv_table *csv = tables->source;
  double pairs = 1;
  for (int axis = 0; axis < AMSA_CSV_AXES && csv->place[axis] >= 0; axis++)
    pairs *= csv->axes[axis].length;
  bool sparse = pairs > many_pairs && pairs > least_saving * (double)csv->lines;
  if (tables->numbering == AMSA_NUMBERING_UNKNOWN ? !sparse : tables->numbering == AMSA_BY_TABLE)
    return AMSA_OK;
  amsa_arena scratch = {0};
  pair *room = AMSA_NEW(&scratch, pair, csv->lines);
  if (!room) return amsa_arena_check(&scratch, error);
  int code = AMSA_OK;
  for (int axis = AMSA_CSV_ACTION; !code && axis < AMSA_CSV_AXES && csv->place[axis] >= 0; axis++)
    code = number_axis(tables, &(listing){csv, axis, room, 0}, error);
  amsa_arena_release(&scratch);
  return code;
}
