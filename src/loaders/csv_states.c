/* States that a table has without giving them lines: those that `*` covers, and an episode's end.
 */
#include "config/config.h"
#include "loaders/csv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Among states that are named with a #, some are led to. */
static int check_commented_lines(const amsa_csv_axis *states, amsa_error *error) {
  const amsa_csv_label *suspect = NULL;
  for (int32_t id = states->count - 1; id >= 0; id--) {
    const amsa_csv_label *label = &states->labels[id];
    if (label->text[0] != '#') continue;
    if (label->reached || label->ends) return AMSA_OK;
    suspect = label;
  }
  if (!suspect) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "line %" PRId64 ": \"%.60s\" may be a state or begin a comment; put a space "
                   "after the # of a comment",
                   suspect->line, suspect->text);
}

/* `*` gives lines to a state that is only led to, but should not give them to a slip. */
static bool is_covered(const amsa_csv_axis *states, const amsa_csv_label *label) {
  for (int32_t id = 0; states->has_wildcard && !states->numeric && id < states->count; id++) {
    const char *const other[] = {states->labels[id].text, NULL};
    if (states->labels[id].lines && amsa_nearest_word(label->text, other)) return false;
  }
  return states->has_wildcard;
}

int amsa_csv_check_next_states(amsa_csv_axis *states, amsa_error *error) {
  for (amsa_csv_label *label = states->labels; label < states->labels + states->count; label++) {
    amsa_csv_label *leader = &states->labels[label->leader];
    if (label->rank || !label->reached) continue;
    if (leader->distinct)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "line %" PRId64 ": the next state \"%.60s\" looks like several states, such "
                       "as \"%.60s\"; spell it as one of them",
                       label->line, label->text, leader->text);
    if (!leader->rank && is_covered(states, leader)) leader->rank = ++states->ranked;
    if (!leader->rank)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "line %" PRId64 ": the next state \"%.60s\" is not in the column state; a "
                       "final state needs a line that leads to itself, or a column terminated",
                       label->line, label->text);
  }
  return check_commented_lines(states, error);
}

/* Not if episodes end only in states that earn nothing for ever anyway. */
static bool needs_end(const amsa_game_tables *tables) {
  const amsa_csv_table *csv = tables->source;
  const amsa_csv_axis *states = &csv->axes[AMSA_CSV_STATE];
  bool needed = csv->ends_nowhere || states->has_wildcard || states->has_look_alikes ||
                !isnan(tables->congestion);
  for (const amsa_csv_label *label = states->labels; label < states->labels + states->count;
       label++)
    needed |= label->ends && (!label->lines || label->lively);
  return csv->some_end && needed;
}

int amsa_csv_add_end(amsa_game_tables *tables, amsa_error *error) {
  amsa_csv_axis *states = &((amsa_csv_table *)tables->source)->axes[AMSA_CSV_STATE];
  amsa_labels *labels = &tables->labels[AMSA_AXIS_STATE];
  if (!needs_end(tables)) return AMSA_OK;
  const char *name = "end";
  while (name && amsa_csv_find(states, name)) name = amsa_arena_print(&tables->arena, "(%s)", name);
  AMSA_TRY(amsa_arena_check(&tables->arena, error));
  if (labels->texts)
    labels->texts[labels->count] = name;
  else
    labels->numbers[labels->count] = floor(labels->numbers[labels->count - 1]) + 1;
  labels->count++;
  tables->has_end = true;
  char text[64];
  amsa_tables_label(tables, AMSA_AXIS_STATE, states->length++, text, sizeof text);
  amsa_tables_note(tables, error, "terminated lines lead to an added last state, %s", text);
  return AMSA_OK;
}
