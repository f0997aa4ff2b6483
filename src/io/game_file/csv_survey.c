/* The first reading of a table: its labels, its sizes and its way of writing numbers. */
#include "io/game_file/csv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The verdict must not depend on the style, which the first reading does not know yet. */
static amsa_csv_verdict try_reward(const amsa_csv_table *csv, const amsa_csv_record *record,
                                   double *reward) {
  return amsa_csv_parse(&(amsa_csv_style){0}, amsa_csv_cell(csv, record, AMSA_CSV_REWARD), reward);
}

static bool is_filler(const amsa_csv_table *csv, const amsa_csv_record *record) {
  if (record->filled == 0) return true;
  const char *probability = amsa_csv_cell(csv, record, AMSA_CSV_PROBABILITY);
  if (*probability > '9' && amsa_csv_role(probability) == AMSA_CSV_PROBABILITY) return true;
  double ignored = 0;
  return record->cells[0][0] == '#' && try_reward(csv, record, &ignored) == AMSA_CSV_NOT_A_NUMBER;
}

bool amsa_csv_next_line(const amsa_csv_table *csv, amsa_csv_cursor *cursor,
                        amsa_csv_record *record) {
  while (amsa_csv_next(cursor, record))
    if (record->open_quote || !is_filler(csv, record)) return true;
  return false;
}

static void learn_style(amsa_csv_table *csv, const amsa_csv_record *record) {
  const char *probability = amsa_csv_cell(csv, record, AMSA_CSV_PROBABILITY);
  csv->style.point |= strcmp(probability, "1.000") == 0;
  csv->style.comma |= strcmp(probability, "1,000") == 0;
  amsa_csv_observe(&csv->style, probability);
  amsa_csv_observe(&csv->style, amsa_csv_cell(csv, record, AMSA_CSV_REWARD));
}

static bool is_barred(const amsa_csv_table *csv, const amsa_csv_record *record) {
  double reward = 0;
  return strpbrk(amsa_csv_cell(csv, record, AMSA_CSV_REWARD), "iI") &&
         try_reward(csv, record, &reward) == AMSA_CSV_NUMBER && isinf(reward);
}

static int refuse_blank(const amsa_csv_table *csv, const amsa_csv_record *record, int role,
                        amsa_error *error) {
  const char *hint = role == AMSA_CSV_NEXT_STATE ? ", and the reward is not -inf" : "";
  double ignored = 0;
  if (role != AMSA_CSV_NEXT_STATE && (try_reward(csv, record, &ignored) == AMSA_CSV_NOT_A_NUMBER ||
                                      !*amsa_csv_cell(csv, record, AMSA_CSV_NEXT_STATE)))
    hint = "; if the line is a remark, units or a total, delete it";
  return amsa_fail(error, AMSA_BAD_INPUT, "the %s is blank%s", amsa_csv_role_names[role], hint);
}

static int survey_line(amsa_game_tables *tables, const amsa_csv_record *record, amsa_error *error) {
  amsa_csv_table *csv = tables->source;
  if (record->open_quote) return amsa_fail(error, AMSA_BAD_INPUT, "a quotation mark is not closed");
  if (record->filled > csv->width)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "it has more cells than the header's %d; a label or a number that contains "
                     "the separator needs quotation marks",
                     csv->width);
  learn_style(csv, record);
  for (int role = 0; role <= AMSA_CSV_NEXT_STATE; role++) {
    bool own = role != AMSA_CSV_NEXT_STATE;
    if (csv->place[role] < 0 || (!own && is_barred(csv, record))) continue;
    const char *text = amsa_csv_cell(csv, record, role);
    if (!*text) return refuse_blank(csv, record, role, error);
    amsa_csv_label *label =
        amsa_csv_intern(&csv->axes[role % AMSA_CSV_AXES], &tables->arena, text, record->line, own);
    if (!label) return amsa_arena_check(&tables->arena, error);
    if (own && label->lines++ == 0) label->first_piece = csv->piece_count;
    if (own) label->last_piece = csv->piece_count;
  }
  return AMSA_OK;
}

/* Reads `piece`, keeps it, and moves it on to the next. */
static int survey_piece(amsa_game_tables *tables, amsa_csv_piece *piece, amsa_arena *scratch,
                        amsa_error *error) {
  amsa_csv_table *csv = tables->source;
  amsa_csv_cursor cursor = {.separator = csv->separator};
  AMSA_TRY(amsa_csv_read_piece(tables->path, piece, scratch, &cursor, error));
  if (piece->offset == 0) {
    const char *start = cursor.at;
    AMSA_TRY(amsa_csv_read_header(tables, &cursor, error));
    piece->skip = cursor.at - start;
    piece->line = cursor.line;
  }
  for (amsa_csv_record record; amsa_csv_next_line(csv, &cursor, &record);)
    if (survey_line(tables, &record, error))
      return amsa_error_place(error, "line %" PRId64, record.line);
  csv->pieces = amsa_arena_grow(&tables->arena, csv->pieces, csv->piece_count + 1, sizeof *piece);
  if (!csv->pieces) return amsa_arena_check(&tables->arena, error);
  csv->pieces[csv->piece_count++] = *piece;
  *piece = (amsa_csv_piece){.offset = piece->offset + piece->size, .line = cursor.line};
  return AMSA_OK;
}

static int survey(amsa_game_tables *tables, amsa_error *error) {
  amsa_csv_table *csv = tables->source;
  amsa_csv_piece piece = {.line = 1};
  for (int64_t before = -1; piece.offset > before;) {
    before = piece.offset;
    amsa_arena scratch = {0};
    int code = survey_piece(tables, &piece, &scratch, error);
    amsa_arena_release(&scratch);
    AMSA_TRY(code);
  }
  csv->style.point |= !csv->style.comma && csv->separator != ';';
  if (csv->axes[AMSA_CSV_STATE].count) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "the table has only its header");
}

static int index_labels(amsa_game_tables *tables, amsa_error *error) {
  amsa_csv_table *csv = tables->source;
  for (int axis = 0; axis < AMSA_CSV_AXES && csv->place[axis] >= 0; axis++) {
    amsa_csv_axis *labels = &csv->axes[axis];
    AMSA_TRY(
        amsa_csv_finish_axis(labels, &csv->style, &tables->arena, &tables->labels[axis], error));
    if (labels->alike[0])
      amsa_tables_note(tables, error, "\"%.40s\" and \"%.40s\" are taken as one label",
                       labels->alike[0], labels->alike[1]);
  }
  const amsa_csv_label *states = csv->axes[AMSA_CSV_STATE].labels;
  for (int32_t id = 0; id < csv->axes[AMSA_CSV_STATE].count; id++)
    if (states[id].index < 0)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "line %" PRId64 ": the next state \"%.60s\" is not in the column state; a "
                       "final state needs a line that leads to itself",
                       states[id].line, states[id].text);
  return AMSA_OK;
}

static int measure(amsa_game_tables *tables, amsa_error *error) {
  const amsa_csv_table *csv = tables->source;
  const amsa_csv_axis *states = &csv->axes[AMSA_CSV_STATE];
  amsa_game_info *info = &tables->info;
  info->kind = csv->place[AMSA_CSV_ACTION2] >= 0 ? AMSA_ZERO_SUM : AMSA_MDP;
  info->states = states->length;
  info->actions = csv->axes[AMSA_CSV_ACTION].length;
  info->actions2 = csv->axes[AMSA_CSV_ACTION2].length;
  double width = (double)info->actions * (info->actions2 ? info->actions2 : 1), lines = 0;
  if (width > AMSA_MAX_ACTIONS)
    return amsa_fail(error, AMSA_BAD_INPUT, "it has %.15g actions; amsa takes up to %d", width,
                     AMSA_MAX_ACTIONS);
  tables->width = (int)width;
  for (int32_t id = 0; id < states->count; id++) lines += (double)states->labels[id].lines;
  info->successors = info->states;
  info->mean_successors = lines / (double)info->states / width;
  info->bytes_per_state = width * (sizeof(double) + info->mean_successors * AMSA_CSV_LINE_BYTES);
  return AMSA_OK;
}

static int describe(amsa_game_tables *tables, amsa_error *error) {
  tables->source = AMSA_NEW(&tables->arena, amsa_csv_table, 1);
  if (!tables->source) return amsa_arena_check(&tables->arena, error);
  if (tables->axes != AMSA_AXES_UNKNOWN)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.axes applies to HDF5 files only");
  AMSA_TRY(survey(tables, error));
  AMSA_TRY(index_labels(tables, error));
  return measure(tables, error);
}

const amsa_game_reader amsa_csv_game_reader = {describe, amsa_csv_load, NULL};
