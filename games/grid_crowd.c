/* A crowd on a grid of any size is drawn to the centre and dislikes congestion:
 *
 *   r = -2 (distance to the centre) / width - 1.6 [moves] / width - log(u(s) + 0.001 / states)
 *
 * Moving gets cheaper with the width because, at a fixed cost, nobody on a large grid would move.
 */
#include "text_map.h"

typedef struct parameters {
  grid area;
  const char *path;
  text_map map; /* map.cells is NULL if there are no walls */
  attraction centre;
} parameters;

static const amsa_option options[] = {
    {"width", AMSA_INTEGER, offsetof(parameters, area.width), NULL, "[1,2000000000]",
     "Cells along x; 16, or the length of the map's lines"},
    {"height", AMSA_INTEGER, offsetof(parameters, area.height), NULL, "[1,2000000000]",
     "Cells along y; 16, or the map's number of lines"},
    {"map", AMSA_PATH, offsetof(parameters, path), NULL, NULL,
     "A text file with # for a wall and . for a free cell"},
    {0}};

static const cell moves[MOVES] = {{0, 0}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}};
static const double still = 0.6; /* the chance of no noise */

static int settle_side(const char *key, int64_t *side, int64_t of_map, amsa_error *error) {
  if (*side == AMSA_UNSET) *side = of_map ? of_map : 16;
  if (!of_map || *side == of_map) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: it is %" PRId64 ", but the map's is %" PRId64, key,
                   *side, of_map);
}

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  grid *area = &game->area;
  if ((game->path && map_read(&game->map, game->path, error)) ||
      settle_side("game.width", &area->width, game->map.area.width, error) ||
      settle_side("game.height", &area->height, game->map.area.height, error) ||
      grid_setup(*area, "game.width, game.height", info, error))
    return error->code;
  game->centre = (attraction){.place = {area->width / 2, area->height / 2},
                              .slope = 2 / (double)area->width,
                              .floor = 0.001 / (double)info->states};
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return AMSA_OK;
}

static void release(void *data) {
  parameters *game = data;
  free(game->map.cells);
}

static int is_wall(const parameters *game, int64_t state) {
  return game->map.cells && map_is_wall(&game->map, grid_cell(game->area, state));
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  const parameters *game = data;
  int64_t free_cells =
      game->map.cells ? game->map.free_cells : game->area.width * game->area.height;
  double share = 1 / (double)free_cells;
  for (int i = 0; i < count; i++) mass[i] = is_wall(game, first + i) ? 0 : share;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field, (void)first;
  const parameters *game = data;
  double cost = 1.6 / (double)game->area.width;
  for (int i = 0; i < count; i++)
    for (int a = 0; a < MOVES; a++) out[i * MOVES + a] = a ? -cost : 0;
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  const parameters *game = data;
  grid_attract(game->area, game->centre, field->density, first, count, out);
  for (int i = 0; game->map.cells && i < count; i++)
    if (is_wall(game, first + i)) out[i] = 0;
}

/* A wall cancels the move, or the noise, that would enter it. */
static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  grid area = game->area;
  cell at = grid_cell(area, state), aim = grid_add(at, moves[action]);
  if (!game->map.cells) return grid_scatter(area, aim, still, next, probability);
  if (is_wall(game, state)) return grid_leave_wall(area, state, next, probability);
  if (is_wall(game, grid_state(area, aim))) aim = at;
  grid_scatter(area, aim, still, next, probability);
  for (int i = 0; i < MOVES; i++)
    if (is_wall(game, next[i])) next[i] = grid_state(area, aim);
  return MOVES;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  return axis == AMSA_AXIS_ACTION ? grid_move_label(moves[index], text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(grid_crowd) = {
    AMSA_GAME_HEADER,
    .name = "grid_crowd",
    .summary = "A crowd drawn to the centre of a grid of any size, optionally with walls",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.9,
    .setup = setup,
    .release = release,
    .initial = initial,
    .reward = reward,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
