/* A decision process or a zero-sum game that is only a simulator. Its test has the model:
 * from state s, column c of the row leads to s + c + 1 with probability 3/4, and else to 0. */
#include <amsa/game.h>

enum { STATES = 5, COLUMNS = 4 };

typedef struct parameters {
  int players;
} parameters;

static const amsa_option options[] = {
    {"players", AMSA_CHOICE, offsetof(parameters, players), "one", "one|two", "How many act"}, {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  info->states = STATES;
  if (((const parameters *)data)->players) {
    info->kind = AMSA_ZERO_SUM;
    info->actions = info->actions2 = 2;
  } else {
    info->actions = COLUMNS;
    info->features = 2;
  }
  return AMSA_OK;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)data, (void)field;
  for (int64_t row = first * COLUMNS; row < (first + count) * COLUMNS; row++)
    *out++ = (double)(row * row % 7) / 4;
}

static void step(const void *data, const amsa_field *field, int count, const int64_t *state,
                 const int *action, uint64_t *random, int64_t *next) {
  (void)data, (void)field;
  for (int i = 0; i < count; i++)
    next[i] = amsa_random_uniform(&random[i]) < 0.75 ? (state[i] + action[i] + 1) % STATES : 0;
}

static void features(const void *data, int64_t state, double *out) {
  (void)data;
  out[0] = 1, out[1] = (double)state;
}

static void policies(const void *data, int64_t state, double *target, double *behavior) {
  (void)data, (void)state;
  for (int a = 0; a < COLUMNS; a++) target[a] = (a + 1) / 10.0, behavior[a] = 1.0 / COLUMNS;
}

AMSA_GAME(simulated) = {
    AMSA_GAME_HEADER,     .name = "simulated",
    .options = options,   .data_size = sizeof(parameters),
    .kind = AMSA_MDP,     .criterion = AMSA_DISCOUNTED,
    .discount = 0.8,      .setup = setup,
    .reward = reward,     .step = step,
    .features = features, .policies = policies,
};
