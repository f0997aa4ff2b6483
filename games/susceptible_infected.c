/* MFGLib's susceptible-infected game. Being ill costs 1 and keeping apart 1/2. The healthy who go
 * out fall ill with probability 0.81 times the infected share; the ill recover with 0.3. */
#include "common.h"

enum { HEALTHY, INFECTED };
enum { GO_OUT, KEEP_APART };

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)data, (void)error;
  info->states = 2;
  info->actions = 2;
  info->aggregates = 1;
  info->transition_sees = AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)data, (void)population;
  for (int i = 0; i < count; i++) mass[i] = first + i == HEALTHY ? 0.4 : 0.6;
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)data, (void)population, (void)action;
  index[0] = 0;
  weight[0] = 1;
  return state == INFECTED;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)data, (void)field;
  for (int i = 0; i < count; i++)
    for (int a = 0; a < 2; a++) out[2 * i + a] = -(double)(first + i) - a / 2.0;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)data;
  double ill = state == INFECTED ? 0.7 : action == GO_OUT ? 0.81 * field->aggregates[0] : 0;
  next[0] = HEALTHY, probability[0] = 1 - ill;
  next[1] = INFECTED, probability[1] = ill;
  return 2;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  if (axis == AMSA_AXIS_STATE) return text_label(index ? "infected" : "healthy", text, size);
  if (axis == AMSA_AXIS_ACTION) return text_label(index ? "keep apart" : "go out", text, size);
  return axis == AMSA_AXIS_AGGREGATE ? text_label("infected", text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(susceptible_infected) = {
    AMSA_GAME_HEADER,
    .name = "susceptible_infected",
    .summary = "Agents weigh going out against falling ill (MFGLib)",
    .criterion = AMSA_FINITE,
    .horizon = 51,
    .setup = setup,
    .initial = initial,
    .reward = reward,
    .transition = transition,
    .aggregate = aggregate,
    .label = label,
};
