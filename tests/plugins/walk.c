/* The walk of tests/e2e/walk.py as a plugin. With -DSIMULATOR it has `step` and no `transition`,
 * and with -DUNLISTED no `successors` either. */
#include <amsa/game.h>

#include <stdlib.h>

typedef struct {
  int kind; /* an amsa_game_kind */
  int64_t states;
  double slip;
} walk;

static const amsa_option options[] = {
    {"kind", AMSA_CHOICE, offsetof(walk, kind), "mfg", "mfg|mdp|zero_sum", "Who plays"},
    {"states", AMSA_INTEGER, offsetof(walk, states), "40", "[3,1000000]", "Places on the ring"},
    {"slip", AMSA_REAL, offsetof(walk, slip), "0", NULL, "Added to a probability of the last row"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  const walk *game = data;
  if (game->slip > 1) return amsa_fail(error, AMSA_BAD_INPUT, "game.slip: that is too much");
  info->kind = (amsa_game_kind)game->kind;
  info->states = game->states;
  info->actions = 3;
  info->actions2 = game->kind == AMSA_ZERO_SUM ? 2 : 0;
#ifndef UNLISTED
  info->successors = 3;
#endif
  info->state_reward_sees = game->kind == AMSA_MFG ? AMSA_SEES_DENSITY : 0;
  return AMSA_OK;
}

static int replies(const walk *game) { return game->kind == AMSA_ZERO_SUM ? 2 : 1; }

static int legal(const void *data, int64_t state, int population, int action) {
  (void)population;
  return state > 0 || action / replies(data) > 0;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const walk *game = data;
  (void)field;
  for (int64_t state = first; state < first + count; state++)
    for (int a = 0; a < 3; a++)
      for (int b = 0; b < replies(game); b++) {
        double distance = (double)state / (double)game->states - 0.3;
        *out++ = -4 * distance * distance - 0.1 * abs(a - 1) + 0.3 * (double)((state + a + b) % 2);
      }
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  const walk *game = data;
  (void)first;
  for (int i = 0; i < count; i++)
    out[i] = game->kind == AMSA_MFG ? -0.5 * amsa_log(field->density[i] + 1e-20) : 0;
}

static int successors(const void *data, int64_t state, int population, int action, int64_t *next) {
  const walk *game = data;
  (void)population;
  int move = action / replies(game) - 1 - action % replies(game);
  for (int i = 0; i < 3; i++) next[i] = (state + game->states + move + i - 1) % game->states;
  return 3;
}

#ifdef SIMULATOR
static void step(const void *data, const amsa_field *field, int count, const int64_t *state,
                 const int *action, uint64_t *random, int64_t *next) {
  (void)field;
  for (int i = 0; i < count; i++) {
    int64_t reached[3];
    successors(data, state[i], 0, action[i], reached);
    double uniform = amsa_random_uniform(&random[i]);
    next[i] = reached[(uniform > 0.1) + (uniform > 0.8)];
  }
}
#else
static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const walk *game = data;
  (void)field;
  probability[0] = 0.1;
  probability[1] = 0.7;
  probability[2] = state == game->states - 1 && action == 2 ? 0.2 + game->slip : 0.2;
  return successors(data, state, 0, action, next);
}
#endif

AMSA_GAME(walk) = {AMSA_GAME_HEADER,
                   .name = "walk",
                   .summary = "A walk on a ring",
                   .options = options,
                   .data_size = sizeof(walk),
                   .discount = 0.8,
                   .setup = setup,
                   .legal = legal,
                   .reward = reward,
                   .state_reward = state_reward,
#ifdef SIMULATOR
                   .step = step,
#ifndef UNLISTED
                   .successors = successors
#endif
#else
                   .transition = transition
#endif
};
