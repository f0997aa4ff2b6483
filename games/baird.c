/* Baird's counterexample (1995), as in Sutton and Barto's section 11.2. Every reward and so every
 * value is 0, yet off-policy temporal-difference learning diverges from the weights below. */
#include "common.h"

enum { UPPER = 6, LOWER = UPPER, STATES = UPPER + 1, FEATURES = STATES + 1 };
enum { DASHED, SOLID };

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)data, (void)error;
  info->states = STATES;
  info->actions = 2;
  info->successors = UPPER;
  info->features = FEATURES;
  return AMSA_OK;
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  (void)data, (void)field, (void)first;
  for (int i = 0; i < count; i++) out[i] = 0;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)data, (void)field, (void)state;
  if (action == SOLID) return move_to(LOWER, next, probability);
  for (int i = 0; i < UPPER; i++) next[i] = i, probability[i] = 1.0 / UPPER;
  return UPPER;
}

static void features(const void *data, int64_t state, double *out) {
  (void)data;
  for (int k = 0; k < FEATURES; k++) out[k] = 0;
  out[state] = state == LOWER ? 1 : 2;
  out[FEATURES - 1] = state == LOWER ? 2 : 1;
}

static void policies(const void *data, int64_t state, double *target, double *behavior) {
  (void)data, (void)state;
  target[DASHED] = 0, target[SOLID] = 1;
  behavior[DASHED] = (double)UPPER / STATES, behavior[SOLID] = 1.0 / STATES;
}

static void weights(const void *data, double *out) {
  (void)data;
  for (int k = 0; k < FEATURES; k++) out[k] = k == LOWER ? 10 : 1;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  if (axis != AMSA_AXIS_ACTION) return AMSA_NO_LABEL;
  return text_label(index == SOLID ? "solid" : "dashed", text, size);
}

AMSA_GAME(baird) = {
    AMSA_GAME_HEADER,
    .name = "baird",
    .summary = "Baird's counterexample, on which off-policy TD diverges",
    .kind = AMSA_MDP,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.99,
    .setup = setup,
    .state_reward = state_reward,
    .transition = transition,
    .features = features,
    .policies = policies,
    .weights = weights,
    .label = label,
};
