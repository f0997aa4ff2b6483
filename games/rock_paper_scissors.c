/* MFGLib's rock, paper, scissors: a hand earns from the share that it beats and loses half as much
 * to the share that beats it, with stakes of 1 for rock, 2 for paper and 3 for scissors. */
#include "common.h"

enum { STATES = 4 };

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)data, (void)error;
  info->states = STATES;
  info->actions = STATES - 1;
  info->successors = 1;
  info->aggregation = AMSA_WHOLE_DISTRIBUTION;
  info->state_reward_sees = AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)data, (void)population;
  start_at(0, first, count, mass);
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)data;
  const double *u = field->aggregates;
  const double pay[STATES] = {0, 2 * u[3] - u[2], 4 * u[1] - 2 * u[3], 6 * u[2] - 3 * u[1]};
  for (int i = 0; i < count; i++) out[i] = pay[first + i];
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)data, (void)field, (void)state;
  return move_to(1 + action, next, probability);
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  static const char *const names[STATES] = {"start", "rock", "paper", "scissors"};
  if (axis == AMSA_AXIS_POPULATION) return AMSA_NO_LABEL;
  return text_label(names[index + (axis == AMSA_AXIS_ACTION)], text, size);
}

AMSA_GAME(rock_paper_scissors) = {
    AMSA_GAME_HEADER,
    .name = "rock_paper_scissors",
    .summary = "Rock, paper, scissors against a population (MFGLib)",
    .criterion = AMSA_FINITE,
    .horizon = 2,
    .setup = setup,
    .initial = initial,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
