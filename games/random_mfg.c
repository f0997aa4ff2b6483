/* A dense random game in which agents partly follow the crowd. With U uniform on (0,1), rows of P0
 * proportional to U^4 and R = U:
 *
 *   P(s'|s,a,u) = 0.8 P0(s'|s,a) + 0.2 u(s')        r(s,a,u) = 0.5 R(s,a) + 0.5 (1 - u(s)) */
#include "common.h"

typedef struct parameters {
  int64_t states, actions, seed;
  int64_t first; /* of the loaded block */
  double *rows;  /* 0.8 P0, as [state - first][action][next state] */
} parameters;

static const amsa_option options[] = {
    {"states", AMSA_INTEGER, offsetof(parameters, states), "30", "[1,1000000]", "Number of states"},
    {"actions", AMSA_INTEGER, offsetof(parameters, actions), "10", "[1,1000000]",
     "Number of actions"},
    {"seed", AMSA_INTEGER, offsetof(parameters, seed), "0", "[0,inf)", "Which random game"},
    {0}};

enum { FOR_ROWS, FOR_REWARDS };

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  parameters *game = data;
  info->states = game->states;
  info->actions = (int)game->actions;
  info->aggregation = AMSA_WHOLE_DISTRIBUTION;
  info->transition_sees = AMSA_SEES_AGGREGATES;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return AMSA_OK;
}

static int load(void *data, int64_t first, int64_t count, amsa_error *error) {
  parameters *game = data;
  int64_t rows = count * game->actions;
  if (make_table(&game->rows, (double)rows * (double)game->states, error)) return error->code;
  game->first = first;
  for (int64_t i = 0; i < rows; i++) {
    uint64_t word = amsa_random_word(game->seed, FOR_ROWS, first * game->actions + i);
    double *row = game->rows + i * game->states, total = 0;
    for (int64_t s = 0; s < game->states; s++) {
      double u = amsa_random_uniform(&word);
      row[s] = (u * u) * (u * u);
      total += row[s];
    }
    for (int64_t s = 0; s < game->states; s++) row[s] *= 0.8 / total;
  }
  return AMSA_OK;
}

static void release(void *data) {
  parameters *game = data;
  free(game->rows);
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field;
  const parameters *game = data;
  for (int64_t i = 0; i < count * game->actions; i++) {
    uint64_t word = amsa_random_word(game->seed, FOR_REWARDS, first * game->actions + i);
    out[i] = 0.5 * amsa_random_uniform(&word);
  }
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)data, (void)first;
  for (int i = 0; i < count; i++) out[i] = 0.5 * (1 - field->density[i]);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const parameters *game = data;
  int64_t states = game->states;
  const double *row = game->rows + ((state - game->first) * game->actions + action) * states;
  const double *crowd = field->aggregates;
  for (int64_t s = 0; s < states; s++) next[s] = s;
  for (int64_t s = 0; s < states; s++) probability[s] = row[s] + 0.2 * crowd[s];
  return (int)states;
}

AMSA_GAME(random_mfg) = {
    AMSA_GAME_HEADER,
    .name = "random_mfg",
    .summary = "A dense random game in which agents partly follow the crowd",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_AVERAGE,
    .setup = setup,
    .load = load,
    .release = release,
    .reward = reward,
    .state_reward = state_reward,
    .transition = transition,
};
