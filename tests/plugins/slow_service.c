/* A queue whose service slows with its load. People outside choose whether to join. The equilibrium
 * load makes them indifferent, and lies where a little more load lowers the outflow, so a crowd
 * that keeps its policy drifts away from it. */
#include <amsa/game.h>

enum { OUTSIDE, QUEUE };
enum { WAIT, JOIN };

static int setup(void *game, amsa_game_info *info, amsa_error *error) {
  (void)game, (void)error;
  info->states = info->actions = 2;
  info->transition_sees = AMSA_SEES_DENSITY;
  return AMSA_OK;
}

static void initial(const void *game, int population, int64_t first, int count, double *mass) {
  (void)game, (void)population;
  for (int i = 0; i < count; i++) mass[i] = first + i == OUTSIDE;
}

static void reward(const void *game, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)game, (void)field;
  for (int64_t state = first; state < first + count; state++)
    for (int action = WAIT; action <= JOIN; action++) *out++ = state == QUEUE ? -1 : 6.0 * action;
}

static int transition(const void *game, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)game;
  double leaves = state == QUEUE ? 0.9 * amsa_exp(-5 * field->density[0]) : action;
  next[0] = state, probability[0] = 1 - leaves;
  next[1] = 1 - state, probability[1] = leaves;
  return 2;
}

AMSA_GAME(slow_service) = {
    AMSA_GAME_HEADER,   .name = "slow_service", .discount = 0.9,          .setup = setup,
    .initial = initial, .reward = reward,       .transition = transition,
};
