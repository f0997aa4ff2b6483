/* A ring whose callbacks may peek at what `setup` does not declare, in ways that give no NaN. */
#include <amsa/game.h>

#include <stdlib.h>
#include <string.h>

typedef struct parameters {
  int64_t states, at;
} parameters;

static const amsa_option options[] = {
    {"states", AMSA_INTEGER, offsetof(parameters, states), "100", "[2,inf)", "Places on the ring"},
    {"at", AMSA_INTEGER, offsetof(parameters, at), "99", "[0,inf)", "The state that peeks"},
    {0}};

/* It comes from the environment, so that a result made without peeking has the same settings. */
static const char *peek = "";

static int peeks(const void *data, int64_t state, const char *how) {
  return state == ((const parameters *)data)->at && strcmp(peek, how) == 0;
}

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  const char *how = getenv("AMSA_TEST_PEEK");
  if (how) peek = how;
  info->states = ((parameters *)data)->states;
  info->actions = 2;
  info->successors = 2;
  info->aggregates = 1;
  return AMSA_OK;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *rewards) {
  for (int i = 0; i < count; i++, rewards += 2) {
    rewards[0] = -1e20;
    rewards[1] = peeks(data, first + i, "time") && field->time == 3 ? 1e-12 : 0;
  }
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *rewards) {
  for (int i = 0; i < count; i++)
    rewards[i] = peeks(data, first + i, "aggregates") && field->aggregates[0] > 0.9;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  probability[0] = peeks(data, state, "density") && field->density[0] > 0.9 ? 0.5 : 0.25;
  probability[1] = 1 - probability[0];
  next[0] = state;
  next[1] = (state + action) % ((const parameters *)data)->states;
  return 2;
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)population, (void)action;
  index[0] = 0;
  weight[0] = (double)state / (double)((const parameters *)data)->states;
  return 1;
}

AMSA_GAME(peeking) = {AMSA_GAME_HEADER,
                      .name = "peeking",
                      .options = options,
                      .data_size = sizeof(parameters),
                      .criterion = AMSA_FINITE,
                      .horizon = 8,
                      .setup = setup,
                      .reward = reward,
                      .state_reward = state_reward,
                      .transition = transition,
                      .aggregate = aggregate};
