/* A sparse random decision process with rewards uniform on (0,1). With features it also has a
 * target and a behaviour policy, and is a problem of off-policy evaluation. */
#include "garnet.h"

typedef struct parameters {
  int64_t states, actions, branching, features, seed;
} parameters;

static const amsa_option options[] = {
    {"states", AMSA_INTEGER, offsetof(parameters, states), "20", "[1,2000000000]",
     "Number of states"},
    {"actions", AMSA_INTEGER, offsetof(parameters, actions), "4", "[1,1000000]",
     "Number of actions"},
    {"branching", AMSA_INTEGER, offsetof(parameters, branching), NULL, "[1,2000000000]",
     "Successors of each state and action; by default 5, or all states if they are fewer"},
    {"features", AMSA_INTEGER, offsetof(parameters, features), "0", "[0,1000000]",
     "Random features of each state, for the tdc system; the first is constant"},
    {"seed", AMSA_INTEGER, offsetof(parameters, seed), "0", "[0,inf)", "Which random game"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  info->actions = (int)game->actions;
  info->features = (int)game->features;
  return garnet_setup(game->states, &game->branching, info, error);
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field;
  const parameters *game = data;
  garnet_uniform(game->seed, FOR_REWARDS, first * game->actions, count * game->actions, out);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  return garnet_row(game->seed, state * game->actions + action, game->states, (int)game->branching,
                    next, probability);
}

static void features(const void *data, int64_t state, double *out) {
  const parameters *game = data;
  garnet_uniform(game->seed, FOR_FEATURES, state * game->features, game->features, out);
  if (game->features) out[0] = 1;
}

/* The target is random, and the behaviour uniform. */
static void policies(const void *data, int64_t state, double *target, double *behavior) {
  const parameters *game = data;
  garnet_uniform(game->seed, FOR_POLICIES, state * game->actions, game->actions, target);
  double total = 0;
  for (int64_t a = 0; a < game->actions; a++) total += target[a];
  for (int64_t a = 0; a < game->actions; a++) {
    target[a] /= total;
    behavior[a] = 1 / (double)game->actions;
  }
}

AMSA_GAME(garnet) = {
    AMSA_GAME_HEADER,
    .name = "garnet",
    .summary = "A sparse random decision process of any size",
    .options = options,
    .data_size = sizeof(parameters),
    .kind = AMSA_MDP,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.9,
    .setup = setup,
    .reward = reward,
    .transition = transition,
    .features = features,
    .policies = policies,
};
