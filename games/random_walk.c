/* The random walk of Sutton et al. (2009), with their three sets of features. It starts in the
 * middle of a line, and earns 1 by leaving at the right end. An episode's end is one more state,
 * without features, which leads back to the middle. */
#include "common.h"

typedef struct parameters {
  int64_t length;
  int features;
  double target, behavior;
} parameters;

enum { TABULAR, INVERTED, DEPENDENT };
enum { LEFT, RIGHT };

static const amsa_option options[] = {
    {"length", AMSA_INTEGER, offsetof(parameters, length), "5", "[2,1000000]",
     "States on the line"},
    {"features", AMSA_CHOICE, offsetof(parameters, features), "tabular",
     "tabular|inverted|dependent",
     "One for each state, one for all but each state, or half as many that overlap"},
    {"target", AMSA_REAL, offsetof(parameters, target), "0.5", "[0,1]",
     "The target policy's chance of a step to the right"},
    {"behavior", AMSA_REAL, offsetof(parameters, behavior), "0.5", "[0,1]",
     "The behaviour policy's chance of a step to the right"},
    {0}};

static int64_t feature_count(const parameters *game) {
  return game->features == DEPENDENT ? game->length / 2 + 1 : game->length;
}

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  const parameters *game = data;
  info->states = game->length + 1;
  info->actions = 2;
  info->successors = 1;
  info->features = (int)feature_count(game);
  return AMSA_OK;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  start_at(((const parameters *)data)->length / 2, first, count, mass);
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field;
  const parameters *game = data;
  for (int64_t state = first; state < first + count; state++, out += 2) {
    out[LEFT] = 0;
    out[RIGHT] = state == game->length - 1;
  }
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  int64_t end = ((const parameters *)data)->length, aim = action == LEFT ? state - 1 : state + 1;
  return move_to(state == end ? end / 2 : aim < 0 ? end : aim, next, probability);
}

/* Equal entries, of length 1 together. */
static void features(const void *data, int64_t state, double *out) {
  const parameters *game = data;
  int64_t count = feature_count(game), active = 0;
  for (int64_t k = 0; k < count; k++) {
    int on = game->features == DEPENDENT ? k <= state && state - k <= game->length - count
                                         : (k == state) == (game->features == TABULAR);
    out[k] = on && state < game->length;
    active += on;
  }
  for (int64_t k = 0; active && k < count; k++) out[k] /= sqrt((double)active);
}

static void policies(const void *data, int64_t state, double *target, double *behavior) {
  (void)state;
  const parameters *game = data;
  target[LEFT] = 1 - game->target, target[RIGHT] = game->target;
  behavior[LEFT] = 1 - game->behavior, behavior[RIGHT] = game->behavior;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data;
  if (axis != AMSA_AXIS_ACTION) return AMSA_NO_LABEL;
  return text_label(index == LEFT ? "left" : "right", text, size);
}

AMSA_GAME(random_walk) = {
    AMSA_GAME_HEADER,
    .name = "random_walk",
    .summary = "A random walk on a line, with three sets of linear features",
    .options = options,
    .data_size = sizeof(parameters),
    .kind = AMSA_MDP,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.95,
    .setup = setup,
    .initial = initial,
    .reward = reward,
    .transition = transition,
    .features = features,
    .policies = policies,
    .label = label,
};
