/* OpenSpiel's crowd modelling: agents on a ring of n places like the middle one, c = n / 2.
 *
 *   r = 1 - |x - c| / c - |move| / n - log(u(x) + 1e-25)
 *
 * The move in the last step of a finite horizon is free, since OpenSpiel charges for a move on
 * arrival. */
#include "common.h"

typedef struct parameters {
  int64_t size, n;
  int64_t places;
  int64_t last_step; /* -1 in a stationary game */
} parameters;

static const amsa_option options[] = {
    {"size", AMSA_INTEGER, offsetof(parameters, size), NULL, "[1,2000000000]",
     "Places on the ring; 10 by default"},
    {"n", AMSA_INTEGER, offsetof(parameters, n), NULL, "[1,2000000000]", "Another name for size"},
    {0}};

enum { MOVES = 3 }; /* action a moves by a - 1 */

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  int finite = info->criterion == AMSA_FINITE;
  game->places = size_or_n(&game->size, game->n, 10, error);
  if (!game->places) return error->code;
  game->last_step = finite ? info->horizon - 1 : -1;
  info->states = game->places;
  info->actions = MOVES;
  info->successors = MOVES;
  info->reward_sees = finite ? AMSA_SEES_TIME : 0;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return AMSA_OK;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)first;
  const parameters *game = data;
  double cost = field->time == game->last_step ? 0 : 1 / (double)game->places;
  for (int i = 0; i < count; i++)
    for (int a = 0; a < MOVES; a++) out[i * MOVES + a] = a == 1 ? 0 : -cost;
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  const parameters *game = data;
  int64_t middle = game->places / 2;
  double slope = middle ? 1 / (double)middle : 0;
  amsa_log_array(count, field->density, 1e-25, out);
  for (int i = 0; i < count; i++) out[i] = 1 - slope * (double)llabs(first + i - middle) - out[i];
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  for (int noise = 0; noise < MOVES; noise++) {
    next[noise] = (state + (action - 1) + (noise - 1) + 2 * game->places) % game->places;
    probability[noise] = 1.0 / MOVES;
  }
  return MOVES;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  static const char *const names[MOVES] = {"left", "stay", "right"};
  return axis == AMSA_AXIS_ACTION ? text_label(names[index], text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(crowd_modelling) = {
    AMSA_GAME_HEADER,
    .name = "crowd_modelling",
    .summary = "A crowd on a ring is drawn to one place (OpenSpiel)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 10,
    .setup = setup,
    .reward = reward,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
