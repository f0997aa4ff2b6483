/* The first reading of a table: its checks, its labels, its sizes and its way of writing numbers.
 */
#include "loaders/csv.h"
#include "loaders/normal_form.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Lines ---- */

static int check_cells(amsa_game_tables *tables, const amsa_csv_line *line) {
  const amsa_csv_table *csv = tables->file;
  const char *broken = amsa_csv_spreadsheet_error(line);
  if (broken)
    return amsa_refuse(tables,
                       "%.60s is a spreadsheet's error; mend the formula and save the table again",
                       broken);
  if (line->filled > csv->columns)
    return amsa_refuse(tables,
                       "it has more cells than the header's %d; a label or a number that contains "
                       "the separator needs quotation marks",
                       csv->columns);
  for (int axis = 0; axis <= csv->axis_count; axis++) { /* and then the next state */
    const char *text = axis < csv->axis_count ? line->on[axis] : line->of[NEXT_STATE];
    if (axis < csv->axis_count && csv->axis_place[axis] >= 0 && !*text) {
      bool whole = amsa_csv_is_number(line->of[REWARD]) && *line->of[NEXT_STATE];
      return amsa_refuse(
          tables,
          whole ? "the %s is blank"
                : "the %s is blank; if the line is a remark, units or a total, delete it",
          amsa_csv_axis_name(axis).text);
    }
    if (strncmp(text, "###", 3) == 0 && !text[strspn(text, "#")])
      return amsa_refuse(
          tables,
          "%.60s is what a spreadsheet shows in a narrow column; widen it and save the table again",
          text);
  }
  return AMSA_OK;
}

/* A number with a currency or a short unit, such as $5, (5) or 5 EUR. */
static bool is_amount(const char *cell) {
  cell += strspn(cell, " +-($€£¥");
  if (*cell < '0' || *cell > '9') return false;
  cell += strspn(cell, "0123456789., ");
  return strlen(cell) <= 4 && !strpbrk(cell, "0123456789");
}

/* Columns beyond the five that every table has. */
static int check_further_columns(amsa_game_tables *tables, const amsa_csv_line *line) {
  const amsa_csv_table *csv = tables->file;
  for (int i = 0; i < line->filled; i++) {
    const char *cell = line->cells[i];
    if (csv->use[i] == SKIP || !*cell) continue;
    if (csv->use[i] == REFUSE || amsa_csv_flag(cell) >= 0 || amsa_csv_is_number(cell) ||
        is_amount(cell))
      return amsa_refuse(
          tables,
          "column %d, \"%.60s\", has \"%.60s\", which could change the game, and amsa "
          "cannot use it; if it does not, delete the column or begin its name with #",
          i + 1, csv->others[i], cell);
  }
  for (int role = TERMINATED; role <= TRUNCATED; role++)
    if (amsa_csv_flag(line->of[role]) < 0)
      return amsa_refuse(tables, "%s is \"%.60s\", which is neither true nor false",
                         amsa_csv_roles[role], line->of[role]);
  if (!amsa_csv_flag(line->of[TRUNCATED])) return AMSA_OK;
  return amsa_refuse(
      tables, "it is truncated, but a time limit is no property of a line; delete the column "
              "and set game.horizon, or mark the line as terminated");
}

static int scan_next_state(amsa_game_tables *tables, const char *text, bool ends) {
  amsa_csv_table *csv = tables->file;
  bool named = *text && strcmp(text, "*") != 0;
  csv->some_end |= ends;
  csv->some_go_on |= !ends;
  csv->ends_nowhere |= ends && !named;
  if (ends && !named) return AMSA_OK;
  if (!*text) return amsa_refuse(tables, "the next_state is blank, and the reward is not -inf");
  if (!named)
    return amsa_refuse(tables,
                       "the next state * may mean the same state or any; write a line for each");
  amsa_csv_label *label = amsa_csv_intern(tables, AMSA_NONE, text);
  if (!label) return amsa_check_memory(tables);
  label->ends |= ends;
  label->reached |= !ends;
  return AMSA_OK;
}

static int scan_line(amsa_game_tables *tables, const amsa_csv_line *line, void *context) {
  amsa_csv_table *csv = context;
  AMSA_TRY(check_cells(tables, line));
  AMSA_TRY(check_further_columns(tables, line));
  csv->lines++;
  csv->style.point |= strcmp(line->of[PROBABILITY], "1.000") == 0;
  csv->style.comma |= strcmp(line->of[PROBABILITY], "1,000") == 0;
  amsa_csv_observe(&csv->style, line->of[PROBABILITY]);
  for (const char *const *paid = line->paid; *paid; paid++) amsa_csv_observe(&csv->style, *paid);
  bool ends = amsa_csv_flag(line->of[TERMINATED]);
  for (int axis = 0; axis < csv->axis_count; axis++) {
    amsa_csv_label *label = amsa_csv_intern(tables, axis, line->on[axis]);
    if (!label) return amsa_check_memory(tables);
    if (axis != STATE) continue;
    label->active = label->active || (!ends && strcmp(line->of[STATE], line->of[NEXT_STATE]) != 0);
    for (const char *const *paid = line->paid; *paid && !label->active; paid++)
      label->active = amsa_csv_value(NULL, *paid) != 0;
  }
  return amsa_csv_is_barred(line) ? AMSA_OK : scan_next_state(tables, line->of[NEXT_STATE], ends);
}

/* ---- A second reward ---- */

/* The context is the range of the rewards' sum that all lines so far allow, given their rounding.
 */
static int narrow_sum(amsa_game_tables *tables, const amsa_csv_line *line, void *context) {
  double *range = context, first = 0, second = 0;
  if (amsa_csv_is_barred(line)) return AMSA_OK;
  AMSA_TRY(amsa_csv_require(tables, line, REWARD, &first));
  AMSA_TRY(amsa_csv_require(tables, line, REWARD2, &second));
  double rounding = 1e-14 * (fabs(first) + fabs(second));
  range[0] = fmax(range[0], first + second - rounding);
  range[1] = fmin(range[1], first + second + rounding);
  return AMSA_OK;
}

/* Two players' rewards with one sum on every line make a zero-sum game. */
static int find_kind(amsa_game_tables *tables, const amsa_csv_table *csv) {
  static const amsa_game_kind by_players[] = {AMSA_MDP, AMSA_ZERO_SUM, AMSA_MARKOV_GAME};
  tables->info.kind = by_players[csv->players < 3 ? csv->players - 1 : 2];
  if (csv->place[REWARD2] < 0 || csv->players > 2) return AMSA_OK;
  if (csv->players == 1)
    return amsa_refuse(tables, "it has a column reward2 but no action2; one player has one reward");
  /* With any other sum than 0, both players would care how long an episode lasts. */
  double most = csv->some_end && csv->some_go_on ? 0 : INFINITY, range[] = {-most, most};
  AMSA_TRY(amsa_csv_visit(tables, 0, INT32_MAX, narrow_sum, range));
  if (!(range[0] <= range[1])) tables->info.kind = AMSA_MARKOV_GAME;
  return AMSA_OK;
}

/* ---- Actions numbered within each state ---- */

/* A table that names an action for each destination has about as many names as states, and every
 * array of [state][action] would be quadratic in its lines. By default this is only for a table
 * with more pairs than the first number, and must save the second as a factor. */
static const double many_pairs = 0x1p18, least_saving = 4;

typedef struct {
  uint32_t state, action; /* either may be AMSA_EVERY, which then sorts last */
} pair;

typedef struct {
  int axis;
  pair *pairs;
  int64_t count;
} listing;

static int list_pair(amsa_game_tables *tables, const amsa_csv_line *line, void *context) {
  listing *list = context;
  if (list->count == ((amsa_csv_table *)tables->file)->lines) return amsa_csv_refuse_change(tables);
  list->pairs[list->count++] = (pair){line->labels[STATE]->index, line->labels[list->axis]->index};
  return AMSA_OK;
}

static int compare_pairs(const void *one, const void *other) {
  const pair *a = one, *b = other;
  if (a->state != b->state) return a->state < b->state ? -1 : 1;
  return (a->action > b->action) - (a->action < b->action);
}

/* Merges each state's sorted pairs with those of every state. Returns the most actions of a state,
 * and writes them to [state][width] unless `to` is NULL. `*` stays as one action, for all that the
 * state does not name. */
static int merge(amsa_game_tables *tables, const listing *list, int width, int32_t *to) {
  const pair *own = list->pairs, *end = own + list->count, *common = end;
  while (common > own && common[-1].state == (uint32_t)AMSA_EVERY) common--;
  int most = 0;
  for (int64_t state = 0; state < tables->labels[STATE].count; state++) {
    int count = 0;
    int32_t last = AMSA_NONE;
    for (const pair *next = common; next < end || (own < common && own->state == state);) {
      bool has_own = own < common && own->state == state;
      const pair *taken = has_own && (next == end || own->action < next->action) ? own++ : next++;
      if ((int32_t)taken->action == last || count == amsa_csv_labels_of(tables, list->axis)->count)
        continue;
      last = (int32_t)taken->action;
      if (to) to[state * width + count] = last;
      count++;
    }
    for (int i = count; i < width; i++) to[state * width + i] = AMSA_NONE;
    if (count > most) most = count;
  }
  return most;
}

static int number_within_states(amsa_game_tables *tables, int player, int64_t *actions) {
  const amsa_csv_table *csv = tables->file;
  amsa_arena_release(&tables->scratch);
  listing list = {ACTION + player, AMSA_NEW(&tables->scratch, pair, csv->lines), 0};
  if (!list.pairs) return amsa_check_memory(tables);
  AMSA_TRY(amsa_csv_visit(tables, 0, INT32_MAX, list_pair, &list));
  qsort(list.pairs, (size_t)list.count, sizeof(pair), compare_pairs);
  int width = merge(tables, &list, 0, NULL);
  if (tables->numbering < 0 && width * least_saving > (double)*actions) return AMSA_OK;
  int64_t states = tables->labels[STATE].count;
  int32_t *own = tables->own_actions[player] = AMSA_NEW(&tables->arena, int32_t, states * width);
  if (!own) return amsa_check_memory(tables);
  *actions = merge(tables, &list, width, own);
  for (int i = 0; tables->has_end && i < width; i++)
    own[(states - 1) * width + i] = i ? AMSA_NONE : AMSA_EVERY;
  amsa_note_file(tables, "each state's actions are numbered from 0, and the result's action_name "
                         "has their names");
  return AMSA_OK;
}

/* ---- Sizes ---- */

static int measure(amsa_game_tables *tables, const amsa_csv_table *csv) {
  amsa_game_info *info = &tables->info;
  int players = csv->players;
  int64_t states = tables->labels[STATE].count, actions[AMSA_MAX_PLAYERS] = {0};
  double pairs = (double)states, codes = 1;
  for (int p = 0; p < csv->axis_count - ACTION; p++) {
    actions[p] = amsa_csv_labels_of(tables, ACTION + p)->count;
    pairs *= (double)actions[p];
    codes *= (double)actions[p] + 1;
  }
  AMSA_TRY(amsa_check_limit(tables, "combinations of actions", codes, 0x1p62));
  bool sparse = pairs > many_pairs && pairs > least_saving * (double)csv->lines;
  bool within = tables->numbering < 0 ? sparse : tables->numbering == AMSA_WITHIN_STATE;
  for (int p = 0; within && p < players; p++)
    AMSA_TRY(number_within_states(tables, p, &actions[p]));
  AMSA_TRY(info->kind == AMSA_MARKOV_GAME ? amsa_set_players(tables, states, players, actions)
                                          : amsa_set_sizes(tables, states, actions));
  if (!info->criterion && info->horizon) info->criterion = AMSA_FINITE;
  info->mean_successors = (double)csv->lines / (double)states / tables->width;
  info->bytes_per_state = tables->width * ((double)tables->payees * sizeof(double) +
                                           info->mean_successors * AMSA_CSV_LINE_BYTES);
  return AMSA_OK;
}

static int describe(amsa_game_tables *tables) {
  amsa_csv_table *csv = tables->file = AMSA_NEW(&tables->arena, amsa_csv_table, 1);
  if (!csv) return amsa_check_memory(tables);
  if (tables->axes >= 0) return amsa_refuse(tables, "game.axes applies to HDF5 files only");
  if (tables->order >= 0) return amsa_refuse(tables, "game.order applies to arrays only");
  int code = amsa_csv_visit(tables, 0, INT32_MAX, scan_line, csv);
  if (code == AMSA_BAD_INPUT && csv->separator && !csv->players)
    return amsa_try_other_forms(tables);
  AMSA_TRY(code);
  if (!csv->lines) return amsa_refuse(tables, "the table has only its header");
  csv->scanned = true;
  csv->style.point |= !csv->style.comma && csv->separator != ';';
  for (int i = 0; i < csv->columns; i++)
    if (csv->others[i] && *csv->others[i])
      amsa_note_file(tables, "the column \"%.40s\" is ignored", csv->others[i]);
  if (csv->costs) amsa_note_costs(tables);
  AMSA_TRY(find_kind(tables, csv));
  AMSA_TRY(amsa_csv_index_labels(tables));
  return measure(tables, csv);
}

const amsa_game_reader amsa_csv_game_reader = {.describe = describe, .load = amsa_csv_load};
