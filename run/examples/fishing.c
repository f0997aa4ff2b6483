/* The game of docs/guide.md. A callback need not use all its arguments. */
/* NOLINTBEGIN(*-unused-parameter*) */
#include <amsa/game.h>

typedef struct {
  int64_t grounds;
  double storm;
} fishing;

static const amsa_option options[] = {
    {"grounds", AMSA_INTEGER, offsetof(fishing, grounds), "15", "[2,1e6]", "Fishing grounds"},
    {"storm", AMSA_REAL, offsetof(fishing, storm), "0.2", "[0,1]", "Chance of a storm"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  const fishing *game = data;
  info->states = game->grounds;
  info->actions = 3;
  info->successors = 2;
  info->aggregates = 1;
  info->aggregation = AMSA_BY_ACTION;
  info->reward_sees = AMSA_SEES_DENSITY | AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  for (int i = 0; i < count; i++) mass[i] = first + i == 0;
}

static int legal(const void *data, int64_t state, int population, int action) {
  const fishing *game = data;
  return state + action >= 1 && state + action <= game->grounds;
}

/* The non-zero weights of this state and action, and how many they are. */
static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  index[0] = 0;
  weight[0] = action == 1;
  return 1;
}

/* Entry i belongs to state first + i. */
static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *reward) {
  const fishing *game = data;
  for (int i = 0; i < count; i++) {
    double away = (double)(first + i) / game->grounds - 2.0 / 3;
    double earned = amsa_exp(-8 * away * away) - 3 * field->density[i];
    for (int action = 0; action < 3; action++)
      reward[i * 3 + action] = earned - (action == 1 ? 0.2 * field->aggregates[0] : 0.1);
  }
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const fishing *game = data;
  next[0] = state + action - 1;
  next[1] = next[0] > 0 ? next[0] - 1 : 0;
  probability[0] = 1 - game->storm;
  probability[1] = game->storm;
  return 2;
}

AMSA_GAME(fishing) = {
    AMSA_GAME_HEADER,         .name = "fishing",
    .options = options,       .data_size = sizeof(fishing),
    .criterion = AMSA_FINITE, .horizon = 30,
    .setup = setup,           .initial = initial,
    .legal = legal,           .aggregate = aggregate,
    .reward = reward,         .transition = transition,
};
/* NOLINTEND(*-unused-parameter*) */
