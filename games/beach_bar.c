/* MFGLib's beach bar: agents on a line want to be near the bar, and away from each other.
 *
 *   r = -(distance to the bar) - |move| / n - log(u(s) + log_eps)
 *
 * The distance is measured round a ring, although movement stops at the ends. */
#include "common.h"

typedef struct parameters {
  int64_t n, bar_loc;
  double log_eps, p_still;
} parameters;

static const amsa_option options[] = {
    {"n", AMSA_INTEGER, offsetof(parameters, n), "4", "[1,2000000000]", "Places on the beach"},
    {"bar_loc", AMSA_INTEGER, offsetof(parameters, bar_loc), "2", "[0,inf)",
     "The bar's place, below n"},
    {"log_eps", AMSA_REAL, offsetof(parameters, log_eps), "1e-20", "(0,inf)",
     "Added to the density in the logarithm"},
    {"p_still", AMSA_REAL, offsetof(parameters, p_still), "0.5", "[0,1]",
     "Probability of no noise"},
    {0}};

enum { MOVES = 3 }; /* action a moves by a - 1 */

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  if (game->bar_loc >= game->n)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.bar_loc: %" PRId64 " is off the beach, whose places are 0 to %" PRId64,
                     game->bar_loc, game->n - 1);
  info->states = game->n;
  info->actions = MOVES;
  info->successors = MOVES;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return AMSA_OK;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field;
  const parameters *game = data;
  for (int i = 0; i < count; i++) {
    int64_t direct = llabs(first + i - game->bar_loc), round_the_ring = game->n - direct;
    double distance = (double)(direct < round_the_ring ? direct : round_the_ring);
    for (int a = 0; a < MOVES; a++) out[i * MOVES + a] = -distance - abs(a - 1) / (double)game->n;
  }
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)first;
  const parameters *game = data;
  amsa_log_array(count, field->density, game->log_eps, out);
  for (int i = 0; i < count; i++) out[i] = -out[i];
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  for (int noise = 0; noise < MOVES; noise++) {
    next[noise] = clip(state + (action - 1) + (noise - 1), 0, game->n - 1);
    probability[noise] = noise == 1 ? game->p_still : (1 - game->p_still) / 2;
  }
  return MOVES;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  static const char *const names[MOVES] = {"left", "stay", "right"};
  return axis == AMSA_AXIS_ACTION ? text_label(names[index], text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(beach_bar) = {
    AMSA_GAME_HEADER,
    .name = "beach_bar",
    .summary = "Agents on a beach seek the bar and avoid crowds (MFGLib)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 3,
    .setup = setup,
    .reward = reward,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
