/* Littman's soccer (1994). Both players choose a move, and the moves happen in random order. Who
 * runs into the other stays put, and the other then has the ball. Player 1 scores by carrying it
 * out through the middle of the left edge, player 2 on the right; play then starts again, with the
 * ball given to either. Cell (x, y) is x * height + y, with y = 0 in the north. */
#include "grid.h"

static const amsa_option options[] = {
    {"width", AMSA_INTEGER, offsetof(grid, width), "5", "[2,10000]", "Cells from goal to goal"},
    {"height", AMSA_INTEGER, offsetof(grid, height), "4", "[1,10000]",
     "Cells across; each goal is the middle two, or the middle one"},
    {0}};

static const cell moves[MOVES] = {{0, -1}, {0, 1}, {1, 0}, {-1, 0}, {0, 0}};

typedef struct board {
  int64_t at[2]; /* the players' cells */
  int ball;      /* who has it */
} board;

/* States run through the ball, then player 1's cell, then the other cells for player 2. */
static int64_t state_of(grid field, board now) {
  int64_t cells = field.width * field.height;
  return (now.ball * cells + now.at[0]) * (cells - 1) + now.at[1] - (now.at[1] > now.at[0]);
}

static board board_of(grid field, int64_t state) {
  int64_t cells = field.width * field.height;
  int64_t other = state % (cells - 1), first = state / (cells - 1) % cells;
  return (board){{first, other + (other >= first)}, (int)(state / (cells - 1) / cells)};
}

static int64_t kick_off(grid field, int ball) {
  int64_t back = (field.width - 1) / 4;
  int64_t first = grid_state(field, (cell){field.width - 1 - back, (field.height - 1) / 2});
  int64_t second = grid_state(field, (cell){back, field.height / 2});
  return state_of(field, (board){{first, second}, ball});
}

/* Makes both moves, and returns what player 1 scored: 1, 0 or -1. */
static int play(grid field, board *now, int pair, int first_mover) {
  for (int turn = 0; turn < 2; turn++) {
    int mover = first_mover ^ turn;
    cell aim =
        grid_add(grid_cell(field, now->at[mover]), moves[mover ? pair % MOVES : pair / MOVES]);
    int level = aim.y == (field.height - 1) / 2 || aim.y == field.height / 2;
    if (now->ball == mover && level && aim.x == (mover ? field.width : -1)) return mover ? -1 : 1;
    int64_t target = grid_state(field, aim);
    if (target == now->at[!mover])
      now->ball = !mover;
    else
      now->at[mover] = target;
  }
  return 0;
}

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  const grid *field = data;
  int64_t cells = field->width * field->height;
  info->states = 2 * cells * (cells - 1);
  info->actions = info->actions2 = MOVES;
  info->successors = 4;
  return check_states("game.width, game.height", (double)info->states, error);
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  const grid *field = data;
  for (int i = 0; i < count; i++)
    mass[i] = first + i == kick_off(*field, 0) || first + i == kick_off(*field, 1) ? 0.5 : 0;
}

static void reward(const void *data, const amsa_field *seen, int64_t first, int count,
                   double *out) {
  (void)seen;
  const grid *field = data;
  for (int64_t state = first; state < first + count; state++)
    for (int pair = 0; pair < MOVES * MOVES; pair++) {
      board one = board_of(*field, state), other = one;
      *out++ = (play(*field, &one, pair, 0) + play(*field, &other, pair, 1)) / 2.0;
    }
}

static int transition(const void *data, const amsa_field *seen, int64_t state, int pair,
                      int64_t *next, double *probability) {
  (void)seen;
  const grid *field = data;
  int count = 0;
  for (int first_mover = 0; first_mover < 2; first_mover++) {
    board now = board_of(*field, state);
    int goal = play(*field, &now, pair, first_mover);
    for (int ball = 0; ball < (goal ? 2 : 1); ball++, count++) {
      next[count] = goal ? kick_off(*field, ball) : state_of(*field, now);
      probability[count] = goal ? 0.25 : 0.5;
    }
  }
  return count;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  static const char *const names[MOVES] = {"north", "south", "east", "west", "stand"};
  if (axis == AMSA_AXIS_ACTION || axis == AMSA_AXIS_ACTION2)
    return text_label(names[index], text, size);
  if (axis != AMSA_AXIS_STATE) return AMSA_NO_LABEL;
  const grid *field = data;
  board now = board_of(*field, index);
  cell one = grid_cell(*field, now.at[0]), two = grid_cell(*field, now.at[1]);
  snprintf(text, size, "(%d,%d) (%d,%d) ball %d", (int)one.x, (int)one.y, (int)two.x, (int)two.y,
           now.ball + 1);
  return AMSA_TEXT_LABEL;
}

AMSA_GAME(soccer) = {
    AMSA_GAME_HEADER,
    .name = "soccer",
    .summary = "Littman's two-player soccer on a grid",
    .options = options,
    .data_size = sizeof(grid),
    .kind = AMSA_ZERO_SUM,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.9,
    .setup = setup,
    .initial = initial,
    .reward = reward,
    .transition = transition,
    .label = label,
};
