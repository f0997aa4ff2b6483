/* Sutton and Barto's cliff walk (example 6.6), on slippery ground. The start and the goal are the
 * ends of the row y = 0, and the cliff lies between them. A step costs 1; from the cliff it costs
 * `fall` and leads back to the start. The goal holds the walker and costs nothing.
 *
 * The cliff's cells are states, so that a nature that changes transitions can make a fall likelier.
 */
#include "grid.h"

typedef struct parameters {
  grid area;
  double slip, fall;
} parameters;

static const amsa_option options[] = {
    {"width", AMSA_INTEGER, offsetof(parameters, area.width), "12", "[2,1000000000]",
     "Cells along the cliff, with the start and the goal"},
    {"height", AMSA_INTEGER, offsetof(parameters, area.height), "4", "[2,1000000000]",
     "Rows, with the cliff's"},
    {"slip", AMSA_REAL, offsetof(parameters, slip), "0.1", "[0,1]",
     "Chance that a step goes in a random one of the four directions"},
    {"fall", AMSA_REAL, offsetof(parameters, fall), "100", "[0,inf)", "Cost of falling"},
    {0}};

enum { STEPS = 4 };
static const cell steps[STEPS] = {{0, 1}, {1, 0}, {0, -1}, {-1, 0}};

static int is_goal(grid area, cell at) { return at.y == 0 && at.x == area.width - 1; }
static int is_cliff(grid area, cell at) { return at.y == 0 && at.x > 0 && !is_goal(area, at); }

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  int code = grid_setup(((const parameters *)data)->area, "game.width, game.height", info, error);
  info->successors = info->actions = STEPS;
  return code;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)data, (void)population;
  start_at(0, first, count, mass);
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)field;
  const parameters *game = data;
  for (int i = 0; i < count; i++) {
    cell at = grid_cell(game->area, first + i);
    out[i] = is_goal(game->area, at) ? 0 : is_cliff(game->area, at) ? -game->fall : -1;
  }
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  cell at = grid_cell(game->area, state);
  if (is_goal(game->area, at)) return move_to(state, next, probability);
  if (is_cliff(game->area, at)) return move_to(0, next, probability);
  for (int i = 0; i < STEPS; i++) {
    next[i] = grid_state(game->area, grid_add(at, steps[i]));
    probability[i] = game->slip / STEPS + (i == action ? 1 - game->slip : 0);
  }
  return STEPS;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  return axis == AMSA_AXIS_ACTION ? grid_move_label(steps[index], text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(cliff_walk) = {
    AMSA_GAME_HEADER,
    .name = "cliff_walk",
    .summary = "A walk along a cliff on slippery ground",
    .options = options,
    .data_size = sizeof(parameters),
    .kind = AMSA_MDP,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.9,
    .setup = setup,
    .initial = initial,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
