/* Boyan's chain (1999). From state i >= 2 it falls by one or two at a cost of 3, from 1 to 0 at a
 * cost of 2, and at 0 it ends. Each feature is 1 in one of every fourth state, counted from the
 * top, and falls off linearly. An episode's end is one more state, without features, which leads
 * back to the top. */
#include "common.h"

typedef struct parameters {
  int64_t features, top;
} parameters;

static const amsa_option options[] = {
    {"features", AMSA_INTEGER, offsetof(parameters, features), "4", "[2,1000000]",
     "Number of features; the chain has 4 (features - 1) + 1 states, and its end"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  parameters *game = data;
  game->top = 4 * (game->features - 1);
  info->states = game->top + 2;
  info->actions = 1;
  info->successors = 2;
  info->features = (int)game->features;
  return AMSA_OK;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  start_at(((const parameters *)data)->top, first, count, mass);
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)field;
  int64_t top = ((const parameters *)data)->top;
  for (int64_t state = first; state < first + count; state++)
    *out++ = state == 0 || state > top ? 0 : state == 1 ? -2 : -3;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field, (void)action;
  int64_t top = ((const parameters *)data)->top;
  if (state == 0) return move_to(top + 1, next, probability);
  if (state == 1 || state > top) return move_to(state - 1, next, probability);
  for (int i = 0; i < 2; i++) next[i] = state - 1 - i, probability[i] = 0.5;
  return 2;
}

static void features(const void *data, int64_t state, double *out) {
  const parameters *game = data;
  for (int64_t k = 0; k < game->features; k++)
    out[k] = state > game->top ? 0 : fmax(0, 1 - (double)llabs(game->top - 4 * k - state) / 4);
}

static void policies(const void *data, int64_t state, double *target, double *behavior) {
  (void)data, (void)state;
  target[0] = behavior[0] = 1;
}

AMSA_GAME(boyan_chain) = {
    AMSA_GAME_HEADER,
    .name = "boyan_chain",
    .summary = "Boyan's chain, a test of evaluation with linear features",
    .options = options,
    .data_size = sizeof(parameters),
    .kind = AMSA_MDP,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.95,
    .setup = setup,
    .initial = initial,
    .state_reward = state_reward,
    .transition = transition,
    .features = features,
    .policies = policies,
};
