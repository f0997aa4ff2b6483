/* Crowds on a torus that are coupled in one more way than by congestion. Population p is drawn to
 * the middle of row (2 p + 1) / 4 of the way along. */
#include <amsa/game.h>

#include <math.h>
#include <stddef.h>
#include <stdlib.h>

enum { RIVALS, RENT, TOLL, JAM, MOVES = 5 };

typedef struct {
  int64_t width;
  int coupling;
} parameters;

static const amsa_option options[] = {
    {"width", AMSA_INTEGER, offsetof(parameters, width), "8", "[3,1000]", "Cells along a side"},
    {"coupling", AMSA_CHOICE, offsetof(parameters, coupling), "rivals", "rivals|rent|toll|jam",
     "Two populations; an aggregate of states; one of actions; or moves that fail in a crowd"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  const parameters *game = data;
  info->states = game->width * game->width;
  info->actions = MOVES;
  info->successors = MOVES + 1;
  info->populations = game->coupling == RIVALS ? 2 : 1;
  info->aggregates = game->coupling == RENT || game->coupling == TOLL;
  info->aggregation = game->coupling == TOLL ? AMSA_BY_ACTION : AMSA_BY_STATE;
  info->reward_sees = AMSA_SEES_DENSITY | (info->aggregates ? AMSA_SEES_AGGREGATES : 0);
  info->transition_sees = game->coupling == JAM ? AMSA_SEES_DENSITY : 0;
  return AMSA_OK;
}

static double distance(const parameters *game, int64_t state, int population) {
  int64_t width = game->width;
  int64_t cells =
      llabs(state / width - (2 * population + 1) * width / 4) + llabs(state % width - width / 2);
  return (double)cells / (double)width;
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  const parameters *game = data;
  *index = 0;
  *weight = game->coupling == TOLL ? action > 0 : 1 - distance(game, state, population);
  return 1;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  double width = (double)game->width, even = 1 / (width * width);
  for (int i = 0; i < count; i++) {
    double far = distance(game, first + i, field->population), cost = 1 / width;
    double here = -2 * far - log(field->density[i] / even + 1e-3);
    if (game->coupling == RIVALS)
      here -= 0.5 * log(field->densities[(1 - field->population) * field->stride + i] / even + 1);
    if (game->coupling == RENT) here -= 2 * field->aggregates[0] * (1 - far);
    if (game->coupling == TOLL) cost *= 1 + 10 * field->aggregates[0];
    for (int a = 0; a < MOVES; a++) out[i * MOVES + a] = a ? here - cost : here;
  }
}

static int64_t move(int64_t width, int64_t state, int action) {
  static const int along[MOVES] = {0, 1, -1, 0, 0}, across[MOVES] = {0, 0, 0, 1, -1};
  return (state / width + along[action] + width) % width * width +
         (state + across[action] + width) % width;
}

/* A move that does not succeed goes in a random direction. */
static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const parameters *game = data;
  double crowd =
      game->coupling == JAM ? field->density[0] * (double)(game->width * game->width) : 0;
  next[MOVES] = move(game->width, state, action);
  probability[MOVES] = 0.6 / (1 + 0.5 * crowd);
  for (int a = 0; a < MOVES; a++) {
    next[a] = move(game->width, state, a);
    probability[a] = (1 - probability[MOVES]) / MOVES;
  }
  return MOVES + 1;
}

AMSA_GAME(coupled_crowds) = {
    AMSA_GAME_HEADER,
    .name = "coupled_crowds",
    .summary = "Crowds on a torus",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.9,
    .setup = setup,
    .reward = reward,
    .transition = transition,
    .aggregate = aggregate,
};
