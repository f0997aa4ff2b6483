/* A sparse random game of any size. With U uniform on (0,1):
 *
 *   r(s,a,u) = U(s,a) - crowding log(u(s) + 0.001 / states) */
#include "garnet.h"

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

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  info->actions = (int)game->actions;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return garnet_setup(game->states, &game->branching, info, error);
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field;
  const parameters *game = data;
  garnet_uniform(game->seed, FOR_REWARDS, first * game->actions, count * game->actions, out);
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)first;
  const parameters *game = data;
  double weight = -game->crowding;
  amsa_log_array(count, field->density, 0.001 / (double)game->states, out);
  for (int i = 0; i < count; i++) out[i] *= weight;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  return garnet_row(game->seed, state * game->actions + action, game->states, (int)game->branching,
                    next, probability);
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
