/* MFGLib's crowd motion: a crowd on a grid follows a bar that wanders diagonally.
 *
 *   r = c (1 - (distance to the bar) / (torus_l + torus_w)) - log(u(s) + log_eps)
 *
 * The grid has edges, although the parameters are named after a torus. */
#include "grid.h"
#include "twister.h"

typedef struct parameters {
  grid area;
  int64_t period, seed;
  double c, log_eps, p_still;
  int64_t stops; /* the places that the bar takes within the horizon */
  double *path;  /* [stop][x, y] */
} parameters;

static const amsa_option options[] = {
    {"torus_l", AMSA_INTEGER, offsetof(parameters, area.width), "20", "[1,2000000000]",
     "Cells along x"},
    {"torus_w", AMSA_INTEGER, offsetof(parameters, area.height), "20", "[1,2000000000]",
     "Cells along y"},
    {"loc_change_freq", AMSA_INTEGER, offsetof(parameters, period), "2", "[0,inf)",
     "Steps between the bar's moves; 0 for never"},
    {"c", AMSA_REAL, offsetof(parameters, c), "10", NULL, "Reward at the bar"},
    {"log_eps", AMSA_REAL, offsetof(parameters, log_eps), "1e-10", "(0,inf)",
     "Added to the density in the logarithm"},
    {"p_still", AMSA_REAL, offsetof(parameters, p_still), "0.5", "[0,1]",
     "Probability of no noise"},
    {"seed", AMSA_INTEGER, offsetof(parameters, seed), "0", "[0,4294967295]",
     "Seed of the bar's path"},
    {0}};

static const cell moves[MOVES] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}, {0, 0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  if (game->period && info->criterion != AMSA_FINITE)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.criterion: the bar moves in time, so the game must be finite; "
                     "game.loc_change_freq=0 holds it still");
  game->stops = game->period ? info->horizon / game->period + 1 : 1;
  info->state_reward_sees = AMSA_SEES_DENSITY | (game->period ? AMSA_SEES_TIME : 0);
  return grid_setup(game->area, "game.torus_l, game.torus_w", info, error);
}

static int load(void *data, int64_t first, int64_t count, amsa_error *error) {
  (void)first, (void)count;
  parameters *game = data;
  if (make_table(&game->path, 2 * (double)game->stops, error)) return error->code;
  twister random = twister_seeded((uint32_t)game->seed);
  cell bar = {game->area.width / 2, game->area.height / 2};
  for (int64_t stop = 0; stop < game->stops; stop++) {
    game->path[2 * stop] = (double)bar.x;
    game->path[2 * stop + 1] = (double)bar.y;
    cell to = bar;
    to.x += twister_next(&random) % 2 ? 1 : -1;
    to.y += twister_next(&random) % 2 ? 1 : -1;
    cell inside = grid_clip(game->area, to);
    if (inside.x == to.x && inside.y == to.y) bar = to;
  }
  return AMSA_OK;
}

static void release(void *data) {
  parameters *game = data;
  free(game->path);
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  const parameters *game = data;
  const double *place = game->path + (game->period ? 2 * (field->time / game->period) : 0);
  attraction bar = {.place = {(int64_t)place[0], (int64_t)place[1]},
                    .peak = game->c,
                    .slope = game->c / (double)(game->area.width + game->area.height),
                    .floor = game->log_eps};
  grid_attract(game->area, bar, field->density, first, count, out);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  cell aim = grid_add(grid_cell(game->area, state), moves[action]);
  return grid_scatter(game->area, aim, game->p_still, next, probability);
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  return axis == AMSA_AXIS_ACTION ? grid_move_label(moves[index], text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(crowd_motion) = {
    AMSA_GAME_HEADER,
    .name = "crowd_motion",
    .summary = "A crowd on a grid follows a wandering bar (MFGLib)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 4,
    .setup = setup,
    .load = load,
    .release = release,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
