/* The second reading of a table: from the lines of a block of states to its rows. */
#include "loaders/csv.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
  int32_t state;   /* its index, or AMSA_EVERY */
  int32_t next;    /* AMSA_NONE if the action is illegal */
  int64_t actions; /* as `encode` gives them */
  double probability, reward;
  int64_t line;
} entry;
_Static_assert(sizeof(entry) == AMSA_CSV_LINE_BYTES, "the estimate of memory counts these");

typedef struct {
  amsa_game_tables *tables;
  entry *entries, *chosen; /* the lines of the block, and of one row */
  int64_t count, room, chosen_count;
  int payee;          /* whose rewards this reading takes */
  unsigned *patterns; /* of the lines, ascending: a bit for each axis on which one has `*` */
  int pattern_count;
  amsa_successor *successors;
  amsa_phrase missing; /* the first row without a line, which may well be a slip */
} loader;

/* ---- Lines ---- */

static bool is_in_block(const amsa_game_block *block, const amsa_csv_label *state) {
  return state->index == AMSA_EVERY ||
         (state->index >= block->first && state->index < block->first + block->count);
}

/* The indices of a row's actions as one number, in which the axes of `pattern` have `*`. */
static int64_t encode(amsa_game_tables *tables, const int32_t *row, unsigned pattern) {
  int64_t code = 0;
  for (int axis = ACTION; axis < ((const amsa_csv_table *)tables->file)->axis_count; axis++)
    code = code * (amsa_csv_labels_of(tables, axis)->count + 1) +
           (pattern >> axis & 1 ? 0 : row[axis] + 1);
  return code;
}

static int note_pattern(loader *load, unsigned pattern) {
  for (int i = 0; i < load->pattern_count; i++)
    if (load->patterns[i] == pattern) return AMSA_OK;
  int at = load->pattern_count++;
  load->patterns = amsa_arena_grow(&load->tables->scratch, load->patterns, at + 1, sizeof pattern);
  if (!load->patterns) return amsa_check_memory(load->tables);
  for (; at && load->patterns[at - 1] > pattern; at--) load->patterns[at] = load->patterns[at - 1];
  load->patterns[at] = pattern;
  return AMSA_OK;
}

static int read_line(amsa_game_tables *tables, const amsa_csv_line *line, void *context) {
  loader *load = context;
  const amsa_csv_table *csv = tables->file;
  if (!is_in_block(&tables->block, line->labels[STATE])) return AMSA_OK;
  if (load->count == load->room) return amsa_csv_refuse_change(tables);
  entry *added = &load->entries[load->count++];
  int32_t row[AXES] = {0};
  unsigned pattern = 0;
  for (int axis = 0; axis < csv->axis_count; axis++) {
    row[axis] = line->labels[axis]->index;
    pattern |= (unsigned)(row[axis] == AMSA_EVERY) << axis;
  }
  *added = (entry){row[STATE], AMSA_NONE, encode(tables, row, pattern), .line = tables->line};
  AMSA_TRY(note_pattern(load, pattern));
  if (csv->players > 1 && amsa_csv_is_barred(line)) return AMSA_OK;
  AMSA_TRY(amsa_csv_reward(tables, line, load->payee, &added->reward));
  if (isinf(added->reward)) return AMSA_OK;
  const amsa_csv_label *next = amsa_csv_find(&csv->axes[STATE], line->of[NEXT_STATE]);
  if (next) added->next = next->index;
  if (tables->has_end && amsa_csv_flag(line->of[TERMINATED]))
    added->next = (int32_t)tables->info.states - 1;
  if (added->next < 0) return amsa_csv_refuse_change(tables);
  return amsa_csv_require(tables, line, PROBABILITY, &added->probability);
}

/* Reads only the range of pieces that have the block's states, which is short in a sorted table. */
static int read_lines(amsa_game_tables *tables, const amsa_csv_axis *states, loader *load) {
  int32_t first = INT32_MAX, last = -1;
  for (int32_t id = 0; id < states->count; id++) {
    const amsa_csv_label *label = &states->labels[id];
    if (!label->lines || !is_in_block(&tables->block, label)) continue;
    load->room += label->lines;
    if (label->first_piece < first) first = label->first_piece;
    if (label->last_piece > last) last = label->last_piece;
  }
  load->entries = AMSA_NEW(&tables->scratch, entry, load->room);
  if (!load->entries) return amsa_check_memory(tables);
  AMSA_TRY(amsa_csv_visit(tables, first, last, read_line, load));
  return load->count == load->room ? AMSA_OK : amsa_csv_refuse_change(tables);
}

/* ---- Rows ---- */

static int by_row(const void *one, const void *other) {
  const entry *a = one, *b = other;
  if (a->state != b->state) return a->state < b->state ? -1 : 1;
  return (a->actions > b->actions) - (a->actions < b->actions);
}

/* The order of the lines must not change a bit of the sums over a row. */
static int by_outcome(const void *one, const void *other) {
  const entry *a = one, *b = other;
  if (a->next != b->next) return a->next < b->next ? -1 : 1;
  if (a->probability != b->probability) return a->probability < b->probability ? -1 : 1;
  return (a->reward > b->reward) - (a->reward < b->reward);
}

/* Adds the lines that give this row with `*` on the axes of `pattern`. */
static int choose_pattern(loader *load, const int32_t *row, unsigned pattern) {
  for (int axis = 0; axis < ((const amsa_csv_table *)load->tables->file)->axis_count; axis++)
    if (row[axis] == AMSA_EVERY && !(pattern >> axis & 1)) return AMSA_OK;
  entry wanted = {pattern >> STATE & 1 ? AMSA_EVERY : row[STATE],
                  .actions = encode(load->tables, row, pattern)};
  int64_t at = 0;
  for (int64_t end = load->count; at < end;) {
    int64_t middle = at + (end - at) / 2;
    if (by_row(&load->entries[middle], &wanted) < 0)
      at = middle + 1;
    else
      end = middle;
  }
  for (; at < load->count && by_row(&load->entries[at], &wanted) == 0; at++) {
    load->chosen = amsa_arena_grow(&load->tables->scratch, load->chosen, load->chosen_count + 1,
                                   sizeof(entry));
    if (!load->chosen) return amsa_check_memory(load->tables);
    load->chosen[load->chosen_count++] = load->entries[at];
  }
  return AMSA_OK;
}

/* Lines with fewer `*` come first. Those with more count where they help to complete the row. */
static int choose_lines(loader *load, const int32_t *row) {
  double mass = 0;
  for (int stars = 0; stars <= ((const amsa_csv_table *)load->tables->file)->axis_count; stars++) {
    int64_t before = load->chosen_count;
    for (int i = 0; i < load->pattern_count; i++)
      if (__builtin_popcount(load->patterns[i]) == stars)
        AMSA_TRY(choose_pattern(load, row, load->patterns[i]));
    double more = mass;
    for (int64_t i = before; i < load->chosen_count; i++)
      more += load->chosen[i].next < 0 ? 1 : load->chosen[i].probability;
    if (before == 0 || fabs(more - 1) < fabs(mass - 1))
      mass = more;
    else
      load->chosen_count = before;
  }
  if (load->chosen_count > 1)
    qsort(load->chosen, (size_t)load->chosen_count, sizeof(entry), by_outcome);
  return AMSA_OK;
}

/* A misspelt action splits a row in two, and the spellings may even look the same. */
static int explain_row(amsa_game_tables *tables, bool repeated) {
  const amsa_csv_axis *actions = &((amsa_csv_table *)tables->file)->axes[ACTION];
  const amsa_csv_label *lone = actions->labels, *end = lone + actions->count;
  while (lone < end && lone->lines != 1) lone++;
  amsa_phrase hints = {""};
  if (lone < end)
    amsa_phrase_add(&hints, "; only line %" PRId64 " has the action spelt \"%.60s\"", lone->line,
                    lone->text);
  if (repeated) amsa_phrase_add(&hints, "; a next state has several lines");
  return *hints.text ? amsa_error_remedy(tables->error, "%s", hints.text + 2) : tables->error->code;
}

/* The reward of a state and action is the mean over its lines, weighted by their probabilities. */
static int add_row(loader *load, int64_t state, int action, const entry *lines, int64_t count) {
  amsa_game_tables *tables = load->tables;
  load->successors =
      amsa_arena_grow(&tables->scratch, load->successors, count, sizeof(amsa_successor));
  if (!load->successors) return amsa_check_memory(tables);
  double mass = 0, excess = 0;
  int64_t illegal = 0, row = (state - tables->block.first) * tables->width + action;
  bool repeated = false;
  for (int64_t i = 0; i < count; i++) {
    load->successors[i] = (amsa_successor){lines[i].next, lines[i].probability};
    illegal += lines[i].next < 0;
    mass += lines[i].probability;
    excess += lines[i].probability * (lines[i].reward - lines[0].reward);
    repeated |= i > 0 && lines[i].next == lines[i - 1].next;
    if (i == 0 || lines[i].line < tables->line) tables->line = lines[i].line;
  }
  if (illegal && illegal < count)
    return amsa_refuse_row(tables, state, action, "only some of its lines have an infinite reward");
  tables->block.legal[row] = count > illegal;
  int64_t paid = (row - action) * tables->payees + (int64_t)load->payee * tables->width + action;
  if (count > illegal && mass > 0) tables->block.reward[paid] = lines[0].reward + excess / mass;
  if (load->payee > 0) return AMSA_OK;
  int code = amsa_add_row(tables, state, action, load->successors, count, NULL);
  return code == AMSA_BAD_INPUT ? explain_row(tables, repeated) : code;
}

static int add_state(loader *load, int64_t state) {
  amsa_game_tables *tables = load->tables;
  for (int action = 0; action < tables->width; action++) {
    if (amsa_is_end(tables, state)) { /* it has one action, which stays there and pays nothing */
      entry stay = {.next = (int32_t)state, .probability = 1};
      AMSA_TRY(add_row(load, state, action, &stay, action == 0));
      continue;
    }
    int32_t row[AXES] = {(int32_t)state};
    bool exists = true;
    for (int p = 0; p < tables->info.players; p++) {
      row[ACTION + p] =
          amsa_action_label(tables, p, state, amsa_player_action(&tables->info, p, action));
      exists &= row[ACTION + p] != AMSA_NONE;
    }
    load->chosen_count = 0;
    if (exists) AMSA_TRY(choose_lines(load, row));
    if (exists && !load->chosen_count && !*load->missing.text)
      load->missing = amsa_row_name(tables, state, action);
    AMSA_TRY(add_row(load, state, action, load->chosen, load->chosen_count));
  }
  return AMSA_OK;
}

/* A general-sum game's lines are read once for each player, so that an entry holds one reward. */
int amsa_csv_load(amsa_game_tables *tables) {
  amsa_csv_table *csv = tables->file;
  loader load = {0};
  for (int payee = 0; payee < tables->payees; payee++) {
    amsa_arena_release(&tables->scratch);
    load = (loader){.tables = tables, .payee = payee};
    AMSA_TRY(read_lines(tables, &csv->axes[STATE], &load));
    qsort(load.entries, (size_t)load.count, sizeof(entry), by_row);
    for (int64_t s = 0; s < tables->block.count; s++)
      AMSA_TRY(add_state(&load, tables->block.first + s));
  }
  tables->line = 0;
  AMSA_TRY(amsa_check_legal(tables, "they have no line with a finite reward"));
  if (!*load.missing.text || csv->noted_missing) return AMSA_OK;
  amsa_note_file(tables, "%s: it has no line, so it is illegal, like any other without one",
                 load.missing.text);
  csv->noted_missing = true;
  return AMSA_OK;
}
