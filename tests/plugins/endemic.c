/* Susceptible, infected, recovered and susceptible again. Care lowers a risk that saturates. */
#include <amsa/game.h>

enum { LEVELS = 5, INFECTED = 1 };

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)data, (void)error;
  info->states = 3, info->actions = LEVELS, info->aggregates = 1;
  info->transition_sees = AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)data, (void)population;
  for (int i = 0; i < count; i++) mass[i] = (double[]){0.99, 0.01, 0}[first + i];
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)data, (void)population, (void)action;
  index[0] = 0, weight[0] = 1;
  return state == INFECTED;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)data, (void)field;
  for (int64_t s = first; s < first + count; s++)
    for (int a = 0; a < LEVELS; a++) *out++ = -a * a / 25.0 - 6 * (s == INFECTED);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)data;
  double onward = state == INFECTED ? 0.2 : 0.05;
  if (state == 0) onward = 1 - amsa_exp(-(1 - action / 5.0) * (1.5 * field->aggregates[0] + 0.002));
  next[0] = state, probability[0] = 1 - onward;
  next[1] = (state + 1) % 3, probability[1] = onward;
  return 2;
}

AMSA_GAME(endemic) = {AMSA_GAME_HEADER, .name = "endemic",        .criterion = AMSA_DISCOUNTED,
                      .discount = 0.97, .setup = setup,           .initial = initial,
                      .reward = reward, .transition = transition, .aggregate = aggregate};
