/* A sparse random game of any size. A row is drawn anew from the seed and its index whenever it is
 * asked for, so nothing is stored. With U uniform on (0,1):
 *
 *   r(s,a,u) = U(s,a) - crowding log(u(s) + 0.001 / states) */
#include "common.h"

typedef struct parameters {
  int64_t states, actions, branching, seed;
  double crowding;
} parameters;

static const amsa_option options[] = {
    {"states", AMSA_INTEGER, offsetof(parameters, states), "1000", "[1,2000000000]",
     "Number of states"},
    {"actions", AMSA_INTEGER, offsetof(parameters, actions), "5", "[1,1000000]",
     "Number of actions"},
    {"branching", AMSA_INTEGER, offsetof(parameters, branching), "5", "[1,2000000000]",
     "Successors of each state and action"},
    {"crowding", AMSA_REAL, offsetof(parameters, crowding), "1", NULL,
     "Weight of the dislike of crowds"},
    {"seed", AMSA_INTEGER, offsetof(parameters, seed), "0", "[0,inf)", "Which random game"},
    {0}};

enum { FOR_ROWS, FOR_REWARDS };

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  if (game->branching > game->states)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.branching: %" PRId64 " is more than game.states, %" PRId64,
                     game->branching, game->states);
  info->states = game->states;
  info->actions = (int)game->actions;
  info->successors = game->branching;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return AMSA_OK;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field;
  const parameters *game = data;
  for (int64_t i = 0; i < count * game->actions; i++) {
    uint64_t word = amsa_random_word(game->seed, FOR_REWARDS, first * game->actions + i);
    out[i] = amsa_random_uniform(&word);
  }
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)first;
  const parameters *game = data;
  double weight = -game->crowding;
  amsa_log_array(count, field->density, 0.001 / (double)game->states, out);
  for (int i = 0; i < count; i++) out[i] *= weight;
}

/* Floyd's algorithm gives a uniform set of distinct successors; normalised exponentials give a flat
 * Dirichlet. */
static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  uint64_t word = amsa_random_word(game->seed, FOR_ROWS, state * game->actions + action);
  int count = (int)game->branching;
  double total = 0;
  for (int i = 0; i < count; i++) {
    int64_t last = game->states - count + i;
    int64_t drawn = (int64_t)(amsa_random_uniform(&word) * (double)(last + 1));
    int taken = drawn > last;
    for (int j = 0; j < i; j++) taken |= next[j] == drawn;
    next[i] = taken ? last : drawn;
    probability[i] = -amsa_log(amsa_random_uniform(&word));
    total += probability[i];
  }
  for (int i = 0; i < count; i++) probability[i] /= total;
  return count;
}

AMSA_GAME(garnet_mfg) = {
    AMSA_GAME_HEADER,
    .name = "garnet_mfg",
    .summary = "A sparse random game of any size, with congestion",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.9,
    .setup = setup,
    .reward = reward,
    .state_reward = state_reward,
    .transition = transition,
};
