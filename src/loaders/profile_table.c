/* A table with one line for each state and profile of actions. sgamesolver's has the columns state,
 * a_PLAYER, u_PLAYER, and to_state or phi_STATE. Its line with the state `delta` holds the
 * discounts, and whatever probability a line lacks ends the game. Without a column state the game
 * is played once, and its columns may also be action1, reward1, action2, ... */
#include "loaders/normal_form.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { MOST_TITLE_ROWS = 100 };

static const double rounding = 1e-9; /* of a row's sum, short of which play does not end */

/* The game, which stays until its blocks are loaded. */
typedef struct {
  int64_t *line_of; /* [state][joint action]: from 1, or 0 */
  double *reward;   /* [line][player] */
  int64_t *start;   /* [line] and an end, into `successor` */
  amsa_successor *successor;
} listing;

typedef struct {
  amsa_game_tables *tables;
  amsa_sheet sheet;
  int64_t header, lines, *row; /* of each line, without the discounts' */
  int players;
  int64_t state, to_state, action[AMSA_MAX_PLAYERS], reward[AMSA_MAX_PLAYERS]; /* columns, or -1 */
  amsa_sheet_words states, actions[AMSA_MAX_PLAYERS];
  listing *game;
} reader;

static const char *name_of(const reader *self, int64_t column) {
  return amsa_sheet_cell(&self->sheet, self->header, column);
}

static const char *cell_of(const reader *self, int64_t line, int64_t column) {
  self->tables->line = self->sheet.row[self->row[line]].line;
  return amsa_sheet_cell(&self->sheet, self->row[line], column);
}

static const char *after(const char *text, const char *prefix) {
  return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* ---- The header ---- */

static int64_t find_reward(const reader *self, const char *action) {
  for (int64_t c = 0; c < self->sheet.row[self->header].filled; c++) {
    const char *own = after(action, "a_"), *paid = after(name_of(self, c), "u_");
    if (own ? paid && !strcasecmp(own, paid)
            : amsa_csv_player_column(name_of(self, c), REWARD) ==
                  amsa_csv_player_column(action, ACTION))
      return c;
  }
  return -1;
}

/* Whether the row is such a header. */
static bool find_columns(reader *self) {
  bool numbered = false, moves = false;
  self->state = self->to_state = -1;
  self->players = 0;
  for (int64_t c = 0; c < self->sheet.row[self->header].filled; c++) {
    const char *name = name_of(self, c);
    if (amsa_name_is(name, " state ")) self->state = c;
    if (amsa_name_is(name, " tostate ")) self->to_state = c;
    moves |= amsa_name_has(name, " next probability ");
    int number = after(name, "a_") ? -1 : amsa_csv_player_column(name, ACTION);
    if ((!after(name, "a_") && number < 0) || self->players == AMSA_MAX_PLAYERS) continue;
    numbered |= number >= 0;
    self->action[self->players] = c;
    self->reward[self->players++] = find_reward(self, name);
  }
  return self->players > 1 && (self->reward[0] >= 0 || self->reward[1] >= 0) && !moves &&
         !(numbered && self->state >= 0);
}

static int check_columns(reader *self) {
  amsa_game_tables *tables = self->tables;
  const char **names = AMSA_NEW(&tables->arena, const char *, self->players);
  AMSA_TRY(amsa_check_memory(tables));
  tables->line = self->sheet.row[self->header].line;
  for (int i = 0; i < self->players; i++) {
    const char *name = name_of(self, self->action[i]);
    if (self->reward[i] < 0)
      return amsa_refuse(tables, "the column %.60s has none for its payoff", name);
    if (!after(name, "a_") && amsa_csv_player_column(name, ACTION) != i)
      return amsa_refuse(tables, "the column %.60s is not in its place; they count from action1",
                         name);
    names[i] = amsa_arena_print(&tables->arena, "%s",
                                after(name, "a_") ? name + 2 : name + strcspn(name, "123456789"));
  }
  int64_t chances = 0;
  for (int64_t c = 0; c < self->sheet.row[self->header].filled; c++) {
    const char *name = name_of(self, c);
    bool used =
        c == self->state || (self->state >= 0 && (c == self->to_state || after(name, "phi_")));
    chances += after(name, "phi_") != NULL;
    for (int i = 0; i < self->players; i++) used |= c == self->action[i] || c == self->reward[i];
    for (int64_t k = 0; *name && k < c; k++)
      if (!strcmp(name, name_of(self, k)))
        return amsa_refuse(tables, "two columns are named %.60s", name);
    if (!used && !amsa_csv_is_aside(name, (int)c))
      return amsa_refuse(tables,
                         "amsa cannot use the column \"%.60s\"; if it does not change the game, "
                         "delete it or begin its name with #",
                         name);
  }
  if (self->state >= 0 && (self->to_state >= 0) == (chances > 0))
    return amsa_refuse(tables,
                       "it needs either a column to_state, or a column phi_STATE for each state");
  return amsa_set_labels(tables, AMSA_AXIS_PLAYER, self->players, names);
}

static int read_numbers(reader *self, int64_t row, const char *name, double *values) {
  self->tables->line = self->sheet.row[row].line;
  for (int i = 0; i < self->players; i++)
    AMSA_TRY(amsa_sheet_number(self->tables, &self->sheet,
                               amsa_sheet_cell(&self->sheet, row, self->reward[i]), name,
                               &values[i]));
  return AMSA_OK;
}

/* Lists the lines, and reads the one with the discounts. */
static int list_lines(reader *self) {
  amsa_game_tables *tables = self->tables;
  amsa_sheet *sheet = &self->sheet;
  int64_t delta = -1, columns = sheet->row[self->header].filled;
  self->row = AMSA_NEW(&tables->scratch, int64_t, sheet->rows);
  AMSA_TRY(amsa_check_memory(tables));
  for (int64_t r = self->header + 1; r < sheet->rows; r++) {
    tables->line = sheet->row[r].line;
    if (sheet->row[r].filled > columns)
      return amsa_refuse(tables,
                         "it has more cells than the header's %" PRId64 "; a cell that contains "
                         "the separator needs quotation marks",
                         columns);
    for (int64_t c = 0; c < columns; c++)
      if (after(name_of(self, c), "phi_"))
        amsa_csv_observe(&sheet->style, amsa_sheet_cell(sheet, r, c));
    for (int i = 0; i < self->players; i++)
      amsa_csv_observe(&sheet->style, amsa_sheet_cell(sheet, r, self->reward[i]));
    bool discounts = amsa_name_is(amsa_sheet_cell(sheet, r, self->state), " delta ");
    if (discounts && delta >= 0) return amsa_refuse(tables, "it is a second line for delta");
    *(discounts ? &delta : &self->row[self->lines++]) = r;
  }
  if (!self->lines) return amsa_refuse(tables, "the table has only its header");
  double discounts[AMSA_MAX_PLAYERS];
  if (delta >= 0) AMSA_TRY(read_numbers(self, delta, "discount", discounts));
  for (int i = 0; delta >= 0 && i < self->players; i++)
    if (!(discounts[i] >= 0 && discounts[i] <= 1))
      return amsa_refuse(tables, "the discount %g is outside [0,1]", discounts[i]);
  amsa_set_discounts(tables, delta >= 0 ? self->players : 0, discounts);
  return AMSA_OK;
}

/* ---- Transitions ---- */

/* A column with blanks may have turned the state 1 into 1.0. */
static int find_state(reader *self, const char *text, int32_t *state) {
  char plain[AMSA_REAL_TEXT];
  double number = 0;
  *state = amsa_sheet_look_up(&self->states, text);
  if (*state < 0 && amsa_parse_real(text, &number))
    *state = amsa_sheet_look_up(&self->states, amsa_format_real(number, plain));
  return *state >= 0 ? AMSA_OK
                     : amsa_refuse(self->tables, "\"%.60s\" is not in the column state", text);
}

/* A later chance of the same state replaces the earlier one, as in sgamesolver. */
static int add_successor(reader *self, int64_t line, int32_t state, double probability,
                         bool may_repeat) {
  listing *game = self->game;
  int64_t at = may_repeat ? game->start[line] : game->start[line + 1];
  if (!(probability >= 0 && probability <= 1 + 1e-6))
    return amsa_refuse(self->tables, "the probability %g is outside [0,1]", probability);
  while (at < game->start[line + 1] && game->successor[at].state != state) at++;
  if (probability == 0 && at == game->start[line + 1]) return AMSA_OK;
  game->successor =
      amsa_arena_grow(&self->tables->arena, game->successor, at + 1, sizeof(amsa_successor));
  if (!game->successor) return amsa_check_memory(self->tables);
  game->successor[at] = (amsa_successor){state, probability};
  game->start[line + 1] += at == game->start[line + 1];
  return AMSA_OK;
}

static char *bare(char *text) {
  text += strspn(text, " {\"'");
  for (size_t length = strlen(text); length && strchr(" }\"'", text[length - 1]);)
    text[--length] = '\0';
  return text;
}

/* "x", or "x: 0.3, y: 0.7" with or without braces. */
static int read_to_state(reader *self, int64_t line) {
  const char *cell = cell_of(self, line, self->to_state);
  int32_t state = amsa_sheet_look_up(&self->states, cell);
  if (state >= 0) return add_successor(self, line, state, 1, false);
  char *rest = (char *)cell, *item = NULL; /* the sheet's own copy */
  bool several = strchr(cell, ':') != NULL;
  while ((item = strsep(&rest, several ? "," : ""))) {
    char *colon = strrchr(item, ':');
    double probability = 1;
    if (!*bare(item)) continue;
    if (several && !colon)
      return amsa_refuse(self->tables,
                         "to_state has \"%.60s\" where STATE: PROBABILITY should be, with a "
                         "decimal point",
                         bare(item));
    if (colon) *colon = '\0';
    if (colon)
      AMSA_TRY(amsa_csv_read_number(self->tables, &(amsa_csv_style){.point = true}, bare(colon + 1),
                                    "probability", &probability));
    AMSA_TRY(find_state(self, bare(item), &state));
    AMSA_TRY(add_successor(self, line, state, probability, true));
  }
  return AMSA_OK;
}

static int read_phi(reader *self, int64_t line) {
  for (int64_t c = 0; c < self->sheet.row[self->header].filled; c++) {
    const char *label = after(name_of(self, c), "phi_");
    int32_t state = 0;
    double probability = 0;
    if (!label) continue;
    self->tables->line = self->sheet.row[self->header].line;
    AMSA_TRY(find_state(self, label, &state));
    AMSA_TRY(amsa_sheet_number(self->tables, &self->sheet, cell_of(self, line, c), "probability",
                               &probability));
    AMSA_TRY(add_successor(self, line, state, probability, false));
  }
  return AMSA_OK;
}

static int read_line(reader *self, int64_t line) {
  listing *game = self->game;
  AMSA_TRY(read_numbers(self, self->row[line], "payoff", game->reward + line * self->players));
  if (self->state < 0) return AMSA_OK;
  game->start[line + 1] = game->start[line];
  AMSA_TRY(self->to_state >= 0 ? read_to_state(self, line) : read_phi(self, line));
  double left = 1;
  for (int64_t i = game->start[line]; i < game->start[line + 1]; i++)
    left -= game->successor[i].probability;
  if (left <= rounding) return AMSA_OK;
  if (!self->tables->has_end)
    amsa_note_file(self->tables,
                   "line %" PRId64 " lacks %.3g of its probability; what any line lacks leads "
                   "to an added last state, the end of the game",
                   self->tables->line, left);
  self->tables->has_end = true;
  return add_successor(self, line, self->states.count, left, false);
}

/* ---- Profiles ---- */

/* Numbers a player's actions within each state, and returns the most that one has. With a width it
 * writes them to [state][width]. */
static int64_t number_within_states(reader *self, int player, const int64_t *order, int64_t width,
                                    int32_t *own, int32_t *number) {
  int32_t *action = self->actions[player].of_line, count = 0, most = 1;
  int32_t *seen_in = number + self->actions[player].count;
  memset(seen_in, 0, (size_t)self->actions[player].count * sizeof *seen_in);
  for (int64_t k = 0; k < self->lines; k++) {
    int32_t state = self->states.of_line[order[k]], label = action[order[k]];
    if (k && state != self->states.of_line[order[k - 1]]) count = 0;
    if (seen_in[label] != state + 1) seen_in[label] = state + 1, number[label] = count++;
    if (count > most) most = count;
    if (own) own[state * width + number[label]] = label, action[order[k]] = number[label];
  }
  return most;
}

/* By default only where the states' own actions are far fewer than the table's. */
static int count_actions(reader *self, int64_t states, int64_t *actions) {
  amsa_game_tables *tables = self->tables;
  int64_t *order = AMSA_NEW(&tables->scratch, int64_t, self->lines);
  int64_t *next = AMSA_NEW(&tables->scratch, int64_t, states + 1), most[AMSA_MAX_PLAYERS];
  int32_t *work = AMSA_NEW(&tables->scratch, int32_t, 2 * self->lines);
  AMSA_TRY(amsa_check_memory(tables));
  for (int64_t line = 0; line < self->lines; line++) next[self->states.of_line[line] + 1]++;
  for (int64_t s = 0; s < states; s++) next[s + 1] += next[s];
  for (int64_t line = 0; line < self->lines; line++)
    order[next[self->states.of_line[line]]++] = line;
  double saving = 1;
  for (int i = 0; i < self->players; i++) {
    actions[i] = self->actions[i].count;
    most[i] = number_within_states(self, i, order, 0, NULL, work);
    saving *= (double)actions[i] / (double)most[i];
  }
  bool within = tables->numbering < 0 ? saving > 16 : tables->numbering == AMSA_WITHIN_STATE;
  for (int i = 0; within && self->state >= 0 && i < self->players; i++) {
    int32_t *own = tables->own_actions[i] = AMSA_NEW(&tables->arena, int32_t, states * most[i]);
    AMSA_TRY(amsa_check_memory(tables));
    for (int64_t k = 0; k < states * most[i]; k++) own[k] = k % most[i] ? AMSA_NONE : AMSA_EVERY;
    actions[i] = number_within_states(self, i, order, most[i], own, work);
  }
  return AMSA_OK;
}

static int place_lines(reader *self) {
  amsa_game_tables *tables = self->tables;
  int64_t *line_of = self->game->line_of =
      AMSA_NEW(&tables->arena, int64_t, tables->info.states * tables->width);
  AMSA_TRY(amsa_check_memory(tables));
  for (int64_t line = 0; line < self->lines; line++) {
    int64_t at = self->states.of_line[line];
    for (int i = 0; i < self->players; i++)
      at = at * tables->info.player_actions[i] + self->actions[i].of_line[line];
    tables->line = self->sheet.row[self->row[line]].line;
    if (line_of[at])
      return amsa_refuse(tables, "line %" PRId64 " has the same actions already",
                         self->sheet.row[self->row[line_of[at] - 1]].line);
    line_of[at] = line + 1;
  }
  tables->line = 0;
  return AMSA_OK;
}

static int load(amsa_game_tables *tables) {
  const listing *game = tables->file;
  amsa_game_block *block = &tables->block;
  int64_t width = tables->width, players = tables->payees;
  amsa_successor *copy = NULL; /* for amsa_add_row to change */
  for (int64_t row = 0; row < block->count * width; row++) {
    int64_t state = block->first + row / width,
            line = game->line_of[block->first * width + row] - 1;
    amsa_successor stay = {state, 1}, *successors = line < 0 || !game->successor
                                                        ? &stay
                                                        : game->successor + game->start[line];
    block->legal[row] = line >= 0 || (amsa_is_end(tables, state) && row % width == 0);
    for (int64_t i = 0; line >= 0 && i < players; i++)
      block->reward[(row / width * players + i) * width + row % width] =
          game->reward[line * players + i];
    int64_t count = successors == &stay ? 1 : game->start[line + 1] - game->start[line];
    copy = amsa_arena_grow(&tables->scratch, copy, count, sizeof *copy);
    if (!copy) return amsa_check_memory(tables);
    AMSA_TRY(amsa_add_row(tables, state, (int)(row % width),
                          memcpy(copy, successors, (size_t)count * sizeof *copy), count, NULL));
  }
  AMSA_TRY(amsa_check_legal(tables, "they have no line"));
  return amsa_check_players_rewards(tables);
}

/* Without states it is a game in normal form, and may be zero-sum. */
static int describe_once(reader *self, const int64_t *actions) {
  static const amsa_game_reader once = {.load = amsa_load_normal_form, .indexed = true};
  amsa_game_tables *tables = self->tables;
  double *payoff = AMSA_NEW(&tables->arena, double, (int64_t)self->players * tables->width);
  AMSA_TRY(amsa_check_memory(tables));
  for (int j = 0; j < tables->width; j++) {
    int64_t line = self->game->line_of[j] - 1;
    if (line < 0) return amsa_refuse_row(tables, 0, j, "they have no line");
    for (int64_t i = 0; i < self->players; i++)
      payoff[i * tables->width + j] = self->game->reward[line * self->players + i];
  }
  tables->reader = &once;
  tables->payees = 1;
  return amsa_describe_normal_form(tables, self->players, actions, payoff);
}

static int collect(reader *self, int64_t column, amsa_sheet_words *found) {
  return amsa_sheet_collect(self->tables, &self->sheet, self->row, self->lines, column,
                            name_of(self, column), found);
}

static int describe(reader *self) {
  amsa_game_tables *tables = self->tables;
  int64_t actions[AMSA_MAX_PLAYERS] = {0};
  AMSA_TRY(check_columns(self));
  AMSA_TRY(list_lines(self));
  AMSA_TRY(collect(self, self->state, &self->states));
  for (int i = 0; i < self->players; i++) {
    AMSA_TRY(collect(self, self->action[i], &self->actions[i]));
    AMSA_TRY(amsa_set_labels(tables, amsa_player_axis(i), self->actions[i].count,
                             self->actions[i].texts));
  }
  listing *game = tables->file = self->game = AMSA_NEW(&tables->arena, listing, 1);
  AMSA_TRY(amsa_check_memory(tables));
  game->reward = AMSA_NEW(&tables->arena, double, self->lines * self->players);
  game->start = AMSA_NEW(&tables->arena, int64_t, self->lines + 1);
  AMSA_TRY(amsa_check_memory(tables));
  for (int64_t line = 0; line < self->lines; line++) AMSA_TRY(read_line(self, line));
  tables->line = 0;
  int64_t states = self->states.count + tables->has_end;
  self->states.texts[self->states.count] =
      amsa_sheet_look_up(&self->states, "end") < 0 ? "end" : "(end)";
  AMSA_TRY(count_actions(self, states, actions));
  AMSA_TRY(amsa_set_players(tables, states, self->players, actions));
  AMSA_TRY(place_lines(self));
  if (self->state < 0) return describe_once(self, actions);
  amsa_game_info *info = &tables->info;
  if (!info->criterion && info->horizon) info->criterion = AMSA_FINITE;
  info->mean_successors = (double)game->start[self->lines] / (double)states / tables->width;
  return amsa_set_labels(tables, AMSA_AXIS_STATE, states, self->states.texts);
}

int amsa_try_profile_table(amsa_game_tables *tables, const amsa_text *text) {
  static const amsa_game_reader by_lines = {.load = load};
  reader self = {.tables = tables};
  for (const char *separator = AMSA_SEPARATORS; *separator; separator++) {
    AMSA_TRY(amsa_sheet_split(tables, text, *separator, MOST_TITLE_ROWS, &self.sheet));
    for (self.header = 0; self.header < self.sheet.rows; self.header++) {
      if (!find_columns(&self)) continue;
      tables->reader = &by_lines;
      AMSA_TRY(amsa_sheet_split(tables, text, *separator, INT64_MAX, &self.sheet));
      find_columns(&self);
      return describe(&self);
    }
  }
  return AMSA_OK;
}
