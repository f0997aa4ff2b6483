/* MFGLib's building evacuation: a crowd makes for the ground floor. The stairs down are at the
 * first corner of every floor, and those up at the last.
 *
 *   r = -eta log(max(u(s), log_eps)) + evac_r [floor 0] */
#include "grid.h"

typedef struct parameters {
  int64_t floors;
  grid area; /* of one floor */
  double log_eps, eta, evac_r;
} parameters;

static const amsa_option options[] = {
    {"n_floor", AMSA_INTEGER, offsetof(parameters, floors), "5", "[1,2000000000]",
     "Number of floors"},
    {"floor_l", AMSA_INTEGER, offsetof(parameters, area.width), "10", "[1,2000000000]",
     "Cells of a floor along x"},
    {"floor_w", AMSA_INTEGER, offsetof(parameters, area.height), "10", "[1,2000000000]",
     "Cells of a floor along y"},
    {"log_eps", AMSA_REAL, offsetof(parameters, log_eps), "1e-20", "(0,inf)",
     "The least density that the logarithm sees"},
    {"eta", AMSA_REAL, offsetof(parameters, eta), "1", NULL, "Weight of the dislike of crowds"},
    {"evac_r", AMSA_REAL, offsetof(parameters, evac_r), "10", NULL, "Reward on the ground floor"},
    {0}};

enum { DOWN = 4, UP, ACTIONS };
static const cell moves[DOWN] = {{1, 0}, {-1, 0}, {0, -1}, {0, 1}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  grid area = game->area;
  double states = (double)game->floors * (double)area.width * (double)area.height;
  if (check_states("game.n_floor, game.floor_l, game.floor_w", states, error)) return error->code;
  info->states = (int64_t)states;
  info->grid[0] = game->floors;
  info->grid[1] = area.width;
  info->grid[2] = area.height;
  info->actions = ACTIONS;
  info->successors = 1;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return AMSA_OK;
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  const parameters *game = data;
  int64_t cells = game->area.width * game->area.height;
  double least = game->log_eps, eta = game->eta, safe = game->evac_r;
  for (int i = 0; i < count; i++) out[i] = field->density[i] > least ? field->density[i] : least;
  amsa_log_array(count, out, 0, out);
  for (int i = 0; i < count; i++) out[i] = (first + i < cells ? safe : 0) - eta * out[i];
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  int64_t cells = game->area.width * game->area.height;
  int64_t storey = state / cells, place = state % cells;
  if (action < DOWN)
    place = grid_state(game->area, grid_add(grid_cell(game->area, place), moves[action]));
  storey += (action == UP && place == cells - 1) - (action == DOWN && place == 0);
  return move_to(clip(storey, 0, game->floors - 1) * cells + place, next, probability);
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  if (axis != AMSA_AXIS_ACTION) return AMSA_NO_LABEL;
  if (index < DOWN) return grid_move_label(moves[index], text, size);
  return text_label(index == DOWN ? "down" : "up", text, size);
}

AMSA_GAME(building_evacuation) = {
    AMSA_GAME_HEADER,
    .name = "building_evacuation",
    .summary = "A crowd makes for the ground floor of a building (MFGLib)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 4,
    .setup = setup,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
