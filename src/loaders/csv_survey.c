/* The first reading of a table: its labels, its sizes and its way of writing numbers. */
#include "loaders/csv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void learn_style(amsa_csv_table *csv, const amsa_csv_record *record) {
  const char *probability = amsa_csv_cell(csv, record, AMSA_CSV_PROBABILITY);
  csv->style.point |= strcmp(probability, "1.000") == 0;
  csv->style.comma |= strcmp(probability, "1,000") == 0;
  for (int role = AMSA_CSV_PROBABILITY; role <= AMSA_CSV_REWARD2; role++)
    amsa_csv_observe(&csv->style, amsa_csv_cell(csv, record, role));
}

static int refuse_blank(const amsa_csv_table *csv, const amsa_csv_record *record, int role,
                        amsa_error *error) {
  const char *hint = role == AMSA_CSV_NEXT_STATE ? ", and the reward is not -inf" : "";
  double ignored = 0;
  if (role != AMSA_CSV_NEXT_STATE && (amsa_csv_glance(amsa_csv_cell(csv, record, AMSA_CSV_REWARD),
                                                      &ignored) == AMSA_CSV_NOT_A_NUMBER ||
                                      !*amsa_csv_cell(csv, record, AMSA_CSV_NEXT_STATE)))
    hint = "; if the line is a remark, units or a total, delete it";
  return amsa_fail(error, AMSA_BAD_INPUT, "the %s is blank%s", amsa_csv_role_names[role], hint);
}

static int check_cells(const amsa_csv_table *csv, const amsa_csv_record *record,
                       amsa_error *error) {
  if (record->open_quote) return amsa_fail(error, AMSA_BAD_INPUT, "a quotation mark is not closed");
  const char *broken = amsa_csv_spreadsheet_error(record);
  if (broken)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%.60s is a spreadsheet's error; mend the formula and save the table again",
                     broken);
  if (record->filled > csv->width)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "it has more cells than the header's %d; a label or a number that contains "
                     "the separator needs quotation marks",
                     csv->width);
  for (int role = 0; role <= AMSA_CSV_NEXT_STATE; role++) {
    const char *text = amsa_csv_cell(csv, record, role);
    if (role < AMSA_CSV_AXES && csv->place[role] >= 0 && !*text)
      return refuse_blank(csv, record, role, error);
    if (strspn(text, "#") >= 3 && !text[strspn(text, "#")])
      return amsa_fail(
          error, AMSA_BAD_INPUT,
          "%.60s is what a spreadsheet shows in a narrow column; widen it and save the "
          "table again",
          text);
  }
  return amsa_csv_check_columns(csv, record, error);
}

static int survey_next_state(amsa_game_tables *tables, const amsa_csv_record *record, bool ends,
                             amsa_error *error) {
  amsa_csv_table *csv = tables->source;
  const char *text = amsa_csv_cell(csv, record, AMSA_CSV_NEXT_STATE);
  bool named = *text && strcmp(text, "*") != 0;
  csv->some_end |= ends;
  csv->some_go_on |= !ends;
  csv->ends_nowhere |= ends && !named;
  if (ends && !named) return AMSA_OK;
  if (!*text) return refuse_blank(csv, record, AMSA_CSV_NEXT_STATE, error);
  if (!named)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "the next state * may mean the same state or any; write a line for each");
  amsa_csv_label *label =
      amsa_csv_intern(&csv->axes[AMSA_CSV_STATE], &tables->arena, text, record->line, false);
  if (!label) return amsa_arena_check(&tables->arena, error);
  label->ends |= ends;
  label->reached |= !ends;
  return AMSA_OK;
}

static bool is_lively(const amsa_csv_table *csv, const amsa_csv_record *record, bool ends) {
  const char *state = amsa_csv_cell(csv, record, AMSA_CSV_STATE);
  double reward = 0;
  return (!ends && strcmp(state, amsa_csv_cell(csv, record, AMSA_CSV_NEXT_STATE)) != 0) ||
         amsa_csv_glance(amsa_csv_cell(csv, record, AMSA_CSV_REWARD), &reward) != AMSA_CSV_NUMBER ||
         reward != 0;
}

static int survey_line(void *context, const amsa_csv_record *record, amsa_error *error) {
  amsa_game_tables *tables = context;
  amsa_csv_table *csv = tables->source;
  AMSA_TRY(check_cells(csv, record, error));
  learn_style(csv, record);
  csv->lines++;
  bool ends = amsa_csv_flag(amsa_csv_cell(csv, record, AMSA_CSV_TERMINATED));
  for (int axis = 0; axis < AMSA_CSV_AXES && csv->place[axis] >= 0; axis++) {
    amsa_csv_label *label = amsa_csv_intern(&csv->axes[axis], &tables->arena,
                                            amsa_csv_cell(csv, record, axis), record->line, true);
    if (!label) return amsa_arena_check(&tables->arena, error);
    if (label->lines++ == 0) label->first_piece = csv->piece_count;
    label->last_piece = csv->piece_count;
    if (axis == AMSA_CSV_STATE && !label->lively) label->lively = is_lively(csv, record, ends);
  }
  return amsa_csv_is_barred(csv, record) ? AMSA_OK : survey_next_state(tables, record, ends, error);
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
  AMSA_TRY(amsa_csv_visit_text(csv, &cursor, survey_line, tables, error));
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
  for (int i = 0; i < csv->width; i++)
    if (csv->others[i].name && *csv->others[i].name)
      amsa_tables_note(tables, error, "the column \"%.40s\" is ignored", csv->others[i].name);
  if (csv->lines) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "the table has only its header");
}

static int index_labels(amsa_game_tables *tables, amsa_error *error) {
  amsa_csv_table *csv = tables->source;
  int axes = csv->place[AMSA_CSV_ACTION2] >= 0 ? AMSA_CSV_AXES : AMSA_CSV_ACTION2;
  for (int axis = 0; axis < axes; axis++)
    AMSA_TRY(amsa_csv_group_labels(&csv->axes[axis], &csv->style, error));
  for (int axis = 0; axis < axes; axis++)
    AMSA_TRY(amsa_csv_settle_look_alikes(tables, axis, error));
  AMSA_TRY(amsa_csv_check_next_states(&csv->axes[AMSA_CSV_STATE], error));
  for (int axis = 0; axis < axes; axis++)
    AMSA_TRY(amsa_csv_finish_axis(&csv->axes[axis], &tables->arena, &tables->labels[axis], error));
  return amsa_csv_add_end(tables, error);
}

static int measure(amsa_game_tables *tables, amsa_error *error) {
  const amsa_csv_table *csv = tables->source;
  const amsa_own_actions *own = tables->own_actions;
  amsa_game_info *info = &tables->info;
  info->kind = csv->place[AMSA_CSV_ACTION2] >= 0 ? AMSA_ZERO_SUM : AMSA_MDP;
  info->states = csv->axes[AMSA_CSV_STATE].length;
  info->actions = own[0].label ? own[0].width : csv->axes[AMSA_CSV_ACTION].length;
  info->actions2 = own[1].label ? own[1].width : csv->axes[AMSA_CSV_ACTION2].length;
  if (!info->criterion && info->horizon) info->criterion = AMSA_FINITE;
  double width = (double)info->actions * (info->actions2 ? info->actions2 : 1);
  if (width > AMSA_MAX_ACTIONS)
    return amsa_fail(error, AMSA_BAD_INPUT, "it has %.15g actions; amsa takes up to %d", width,
                     AMSA_MAX_ACTIONS);
  tables->width = (int)width;
  info->successors = info->states;
  info->mean_successors = (double)csv->lines / (double)info->states / width;
  info->bytes_per_state = width * (sizeof(double) + info->mean_successors * AMSA_CSV_LINE_BYTES);
  return AMSA_OK;
}

static int describe(amsa_game_tables *tables, amsa_error *error) {
  tables->source = AMSA_NEW(&tables->arena, amsa_csv_table, 1);
  if (!tables->source) return amsa_arena_check(&tables->arena, error);
  if (tables->axes != AMSA_AXES_UNKNOWN)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.axes applies to HDF5 files only");
  AMSA_TRY(survey(tables, error));
  AMSA_TRY(amsa_csv_check_zero_sum(tables, error));
  AMSA_TRY(index_labels(tables, error));
  AMSA_TRY(amsa_csv_number_actions(tables, error));
  return measure(tables, error);
}

const amsa_game_reader amsa_csv_game_reader = {describe, amsa_csv_load, NULL};
