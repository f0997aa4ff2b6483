/* MFGLib's left or right: agents choose a side, and a crowd hurts twice as much on the right. */
#include "common.h"

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)data, (void)error;
  info->states = 3;
  info->actions = 2;
  info->successors = 1;
  info->state_reward_sees = AMSA_SEES_DENSITY;
  return AMSA_OK;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)data, (void)population;
  start_at(0, first, count, mass);
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)data;
  for (int i = 0; i < count; i++) out[i] = -(double)(first + i) * field->density[i];
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)data, (void)field, (void)state;
  return move_to(1 + action, next, probability);
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  static const char *const names[] = {"start", "left", "right"};
  if (axis != AMSA_AXIS_STATE && axis != AMSA_AXIS_ACTION) return AMSA_NO_LABEL;
  return text_label(names[index + (axis == AMSA_AXIS_ACTION)], text, size);
}

AMSA_GAME(left_right) = {
    AMSA_GAME_HEADER,
    .name = "left_right",
    .summary = "Agents choose the less crowded of two sides (MFGLib)",
    .criterion = AMSA_FINITE,
    .horizon = 2,
    .setup = setup,
    .initial = initial,
    .state_reward = state_reward,
    .transition = transition,
    .label = label,
};
