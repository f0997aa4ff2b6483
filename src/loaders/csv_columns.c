/* Columns beyond the five that every table has. One that could change the game is used or refused.
 */
#include "loaders/csv.h"
#include "loaders/names.h"

#include <math.h>

static const char remarks[] = " note comment remark description explanation ";
static const char bookkeeping[] =
    " id index idx row line number no nr rowid rowno rownumber rowindex lineno linenumber unnamed0"
    " name label source reference url author date timestamp version stateid stateindex statename"
    " actionid actionindex actionname nextstateid nextstateindex nextstatename transitionid ";
/* These change the game even if their cells are words. */
static const char decisive[] =
    " player owner agent turn population type class group scenario regime time period step stage"
    " season phase horizon legal illegal allowed available feasible enabled active status terminal"
    " terminated done end final absorbing goal initial start observation objective sense sign unit"
    " currency reward payoff utility cost penalty bonus discount weight duration probability ";

amsa_csv_column_use amsa_csv_judge_column(const char *name, int place) {
  bool row_names = place == 0 && (!*name || amsa_name_is(name, " x "));
  if (row_names || *name == '#' || amsa_name_has(name, remarks) || amsa_name_is(name, bookkeeping))
    return AMSA_CSV_SKIP;
  bool matters = amsa_name_has(name, decisive) || amsa_name_is(name, " action3 a3 ");
  return matters ? AMSA_CSV_REFUSE : AMSA_CSV_SKIP_WORDS;
}

static bool could_matter(amsa_csv_column_use use, const char *cell) {
  double ignored = 0;
  if (use == AMSA_CSV_SKIP || !*cell) return false;
  return use == AMSA_CSV_REFUSE || amsa_csv_flag(cell) >= 0 ||
         amsa_csv_glance(cell, &ignored) != AMSA_CSV_NOT_A_NUMBER;
}

int amsa_csv_check_columns(const amsa_csv_table *csv, const amsa_csv_record *record,
                           amsa_error *error) {
  for (int i = 0; i < record->filled; i++)
    if (could_matter(csv->others[i].use, record->cells[i]))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "column %d, \"%.60s\", has \"%.60s\", which could change the game, and amsa "
                       "cannot use it; if it does not, delete the column or begin its name with #",
                       i + 1, csv->others[i].name, record->cells[i]);
  for (int role = AMSA_CSV_TERMINATED; role <= AMSA_CSV_TRUNCATED; role++) {
    const char *cell = amsa_csv_cell(csv, record, role);
    if (amsa_csv_flag(cell) < 0)
      return amsa_fail(error, AMSA_BAD_INPUT, "%s is \"%.60s\", which is neither true nor false",
                       amsa_csv_role_names[role], cell);
  }
  if (!amsa_csv_flag(amsa_csv_cell(csv, record, AMSA_CSV_TRUNCATED))) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "it is truncated, but a time limit is no property of a line; delete the column "
                   "and set game.horizon, or mark the line as terminated");
}

/* The sums of both rewards that all lines so far allow, given their rounding. */
typedef struct {
  const amsa_csv_table *csv;
  double low, high;
} constant_sum;

static int check_sum(void *context, const amsa_csv_record *record, amsa_error *error) {
  constant_sum *sum = context;
  double first = 0, second = 0;
  if (amsa_csv_is_barred(sum->csv, record)) return AMSA_OK;
  AMSA_TRY(amsa_csv_number_of(sum->csv, record, AMSA_CSV_REWARD, &first, error));
  AMSA_TRY(amsa_csv_number_of(sum->csv, record, AMSA_CSV_REWARD2, &second, error));
  double rounding = 1e-14 * (fabs(first) + fabs(second));
  sum->low = fmax(sum->low, first + second - rounding);
  sum->high = fmin(sum->high, first + second + rounding);
  if (sum->low <= sum->high) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "reward and reward2 sum to %.15g, so the game is general-sum; amsa solves "
                   "zero-sum games, in which the sum is the same on every line, and 0 if only some "
                   "are terminated",
                   first + second);
}

int amsa_csv_check_zero_sum(const amsa_game_tables *tables, amsa_error *error) {
  const amsa_csv_table *csv = tables->source;
  if (csv->place[AMSA_CSV_REWARD2] < 0) return AMSA_OK;
  if (csv->place[AMSA_CSV_ACTION2] < 0)
    return amsa_fail(
        error, AMSA_BAD_INPUT,
        "it has a column reward2 but no action2; only a zero-sum game has two rewards");
  /* With any other sum than 0, both players would care how long an episode lasts. */
  double most = csv->some_end && csv->some_go_on ? 0 : INFINITY;
  constant_sum sum = {csv, -most, most};
  return amsa_csv_visit(tables, 0, csv->piece_count, check_sum, &sum, error);
}
