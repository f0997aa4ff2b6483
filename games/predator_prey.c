/* OpenSpiel's predator and prey: populations on a square grid chase each other in a cycle.
 *
 *   r_k = -log(u_k(s) + 1e-25) + u_prey(s) - u_predator(s) */
#include "grid.h"

typedef struct parameters {
  int64_t populations, size, n;
  grid area;
} parameters;

static const amsa_option options[] = {
    {"populations", AMSA_INTEGER, offsetof(parameters, populations), "3", "[3,4]",
     "Number of populations; the horizon is 10 or 20 by default"},
    {"size", AMSA_INTEGER, offsetof(parameters, size), NULL, "[1,22000]",
     "Cells along each side; 5 by default"},
    {"n", AMSA_INTEGER, offsetof(parameters, n), NULL, "[1,22000]", "Another name for size"},
    {0}};

static const cell moves[MOVES] = {{0, 0}, {1, 0}, {0, 1}, {0, -1}, {-1, 0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  int64_t side = size_or_n(&game->size, game->n, 5, error);
  if (!side) return error->code;
  game->area = (grid){side, side};
  if (!info->horizon) info->horizon = game->populations == 3 ? 10 : 20;
  info->populations = (int)game->populations;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return grid_setup(game->area, "game.size", info, error);
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  const parameters *game = data;
  static const cell corners[2][4] = {{{0, 0}, {1, 0}, {0, 1}}, {{0, 0}, {0, 1}, {1, 1}, {1, 0}}};
  cell corner = corners[game->populations - 3][population];
  int64_t far = game->area.width - 1;
  start_at(grid_state(game->area, (cell){corner.x * far, corner.y * far}), first, count, mass);
}

/* Each of three populations hunts the one before it, and each of four the one after it. */
static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)first;
  const parameters *game = data;
  int64_t all = game->populations, own = field->population, ahead = all == 3 ? -1 : 1;
  const double *prey = field->densities + (own + all + ahead) % all * field->stride;
  const double *predator = field->densities + (own + all - ahead) % all * field->stride;
  amsa_log_array(count, field->density, 1e-25, out);
  for (int i = 0; i < count; i++) out[i] = prey[i] - predator[i] - out[i];
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  cell reached = grid_clip(game->area, grid_add(grid_cell(game->area, state), moves[action]));
  return grid_scatter(game->area, reached, 1.0 / MOVES, next, probability);
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  return axis == AMSA_AXIS_ACTION ? grid_move_label(moves[index], text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(predator_prey) = {
    AMSA_GAME_HEADER,
    .name = "predator_prey",
    .summary = "Populations on a grid chase each other in a cycle (OpenSpiel)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .setup = setup,
    .initial = initial,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
