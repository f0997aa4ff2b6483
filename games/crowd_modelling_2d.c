/* OpenSpiel's crowd modelling in two dimensions: a crowd starts at (1,1) and spreads through four
 * rooms or a maze. A move into a wall is illegal, and noise is one of the legal moves.
 *
 *   r = -log(u(s) + 1e-25) */
#include "grid.h"

typedef struct layout {
  int64_t side, horizon;
  uint32_t walls[22]; /* bit x of entry y; the border is all wall */
} layout;

static const layout layouts[] = {
    {13,
     40,
     {0x1fff, 0x1041, 0x1041, 0x1001, 0x1041, 0x1041, 0x1df7, 0x1041, 0x1041, 0x1001, 0x1041,
      0x1041, 0x1fff}},
    {22, 100, {0x3fffff, 0x282081, 0x282081, 0x29a43f, 0x28a401, 0x2ba401, 0x2227f9, 0x2232a1,
               0x3a82a1, 0x2a82a1, 0x2afebf, 0x2a2009, 0x2a2769, 0x2be42b, 0x2a04ab, 0x2807a1,
               0x23fd3d, 0x2e8901, 0x28a949, 0x20a17d, 0x202001, 0x3fffff}}};

typedef struct parameters {
  int layout;
  grid area;
} parameters;

static const amsa_option options[] = {{"layout", AMSA_CHOICE, offsetof(parameters, layout),
                                       "four_rooms", "four_rooms|maze",
                                       "The walls; the horizon is 40 or 100 by default"},
                                      {0}};

enum { STAY = 2 };
static const cell moves[MOVES] = {{0, -1}, {-1, 0}, {0, 0}, {1, 0}, {0, 1}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  const layout *chosen = &layouts[game->layout];
  game->area = (grid){chosen->side, chosen->side};
  if (!info->horizon) info->horizon = chosen->horizon;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return grid_setup(game->area, "game.layout", info, error);
}

static int is_wall(const parameters *game, cell at) {
  return (int)(layouts[game->layout].walls[at.y] >> at.x & 1);
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  const parameters *game = data;
  start_at(grid_state(game->area, (cell){1, 1}), first, count, mass);
}

static int legal(const void *data, int64_t state, int population, int action) {
  (void)population;
  const parameters *game = data;
  cell at = grid_cell(game->area, state);
  return is_wall(game, at) ? action == STAY : !is_wall(game, grid_add(at, moves[action]));
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  const parameters *game = data;
  amsa_log_array(count, field->density, 1e-25, out);
  for (int i = 0; i < count; i++)
    out[i] = is_wall(game, grid_cell(game->area, first + i)) ? 0 : -out[i];
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  cell reached = grid_add(grid_cell(game->area, state), moves[action]);
  if (is_wall(game, reached)) return grid_leave_wall(game->area, state, next, probability);
  int count = 0;
  for (int noise = 0; noise < MOVES; noise++) {
    cell to = grid_add(reached, moves[noise]);
    if (!is_wall(game, to)) next[count++] = grid_state(game->area, to);
  }
  for (int i = 0; i < count; i++) probability[i] = 1.0 / count;
  return count;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  return axis == AMSA_AXIS_ACTION ? grid_move_label(moves[index], text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(crowd_modelling_2d) = {
    AMSA_GAME_HEADER,
    .name = "crowd_modelling_2d",
    .summary = "A crowd spreads through four rooms or a maze (OpenSpiel)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .setup = setup,
    .initial = initial,
    .legal = legal,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
