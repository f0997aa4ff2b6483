/* A Garnet for two players: each pair of actions has random successors, and pays player 1 a reward
 * that is uniform on (0,1). */
#include "garnet.h"

typedef struct parameters {
  int64_t states, actions, actions2, branching, seed;
} parameters;

static const amsa_option options[] = {
    {"states", AMSA_INTEGER, offsetof(parameters, states), "10", "[1,2000000000]",
     "Number of states"},
    {"actions", AMSA_INTEGER, offsetof(parameters, actions), "3", "[1,1000000]",
     "Number of player 1's actions"},
    {"actions2", AMSA_INTEGER, offsetof(parameters, actions2), NULL, "[1,1000000]",
     "Number of player 2's actions; by default as many"},
    {"branching", AMSA_INTEGER, offsetof(parameters, branching), NULL, "[1,2000000000]",
     "Successors of each state and pair of actions; by default 5, or all states if they are fewer"},
    {"seed", AMSA_INTEGER, offsetof(parameters, seed), "0", "[0,inf)", "Which random game"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  if (game->actions2 == AMSA_UNSET) game->actions2 = game->actions;
  info->actions = (int)game->actions;
  info->actions2 = (int)game->actions2;
  return garnet_setup(game->states, &game->branching, info, error);
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field;
  const parameters *game = data;
  int64_t pairs = game->actions * game->actions2;
  garnet_uniform(game->seed, FOR_REWARDS, first * pairs, count * pairs, out);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int pair,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  int64_t row = state * game->actions * game->actions2 + pair;
  return garnet_row(game->seed, row, game->states, (int)game->branching, next, probability);
}

AMSA_GAME(random_zero_sum) = {
    AMSA_GAME_HEADER,
    .name = "random_zero_sum",
    .summary = "A sparse random two-player zero-sum game of any size",
    .options = options,
    .data_size = sizeof(parameters),
    .kind = AMSA_ZERO_SUM,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.9,
    .setup = setup,
    .reward = reward,
    .transition = transition,
};
