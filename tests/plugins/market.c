/* Firms that grow, shrink and sell at a given price. Growing is dearer when many are large, and
 * succeeds more often at a higher price. With -DSIMULATOR it is only a simulator. */
#include <amsa/game.h>

enum { SIZES = 40, REST = 0, INVEST = 1 };

typedef struct {
  double price, cost, crowding, credit;
} market;

static const amsa_option options[] = {
    {"price", AMSA_REAL, offsetof(market, price), "1", "(0,inf)", "Of the product"},
    {"cost", AMSA_REAL, offsetof(market, cost), "0.3", "[0,inf)", "Of investing"},
    {"crowding", AMSA_REAL, offsetof(market, crowding), "1", "[0,inf)", "Its rise with the supply"},
    {"credit", AMSA_REAL, offsetof(market, credit), "0.3", "[0,0.5]",
     "The price's part in success"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)data, (void)error;
  static const char *const names[] = {"excess", "revenue"};
  info->states = SIZES, info->actions = 2, info->successors = 3, info->aggregates = 1;
  info->reward_sees = AMSA_SEES_AGGREGATES;
  info->outputs = 2, info->output_names = names;
  return AMSA_OK;
}

static double product(int64_t size) { return amsa_pow((double)size / SIZES, 0.5); }

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)data, (void)population, (void)action;
  index[0] = 0, weight[0] = product(state);
  return 1;
}

static void outputs(const void *data, const amsa_field *field, double *out) {
  const market *game = data;
  out[0] = field->aggregates[0] - 0.8 / game->price;
  out[1] = field->aggregates[0] * game->price;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const market *game = data;
  for (int64_t s = first; s < first + count; s++, out += 2) {
    out[REST] = game->price * product(s);
    out[INVEST] = out[REST] - 0.3 * (game->cost + game->crowding * field->aggregates[0]);
  }
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const market *game = data;
  next[0] = state < SIZES - 3 ? state + 3 : SIZES - 1, next[1] = state / 2, next[2] = state;
  probability[0] = action == INVEST ? 0.4 + game->credit * game->price / (1 + game->price) : 0.05;
  probability[1] = 0.1;
  probability[2] = 0.9 - probability[0];
  return 3;
}

#ifdef SIMULATOR
static void step(const void *data, const amsa_field *field, int count, const int64_t *state,
                 const int *action, uint64_t *random, int64_t *next) {
  for (int i = 0; i < count; i++) {
    int64_t to[3];
    double chance[3], drawn = amsa_random_uniform(&random[i]);
    transition(data, field, state[i], action[i], to, chance);
    next[i] = to[(drawn > chance[0]) + (drawn > chance[0] + chance[1])];
  }
}
#define MOVES .step = step
#else
#define MOVES .transition = transition
#endif

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)data, (void)index;
  if (axis != AMSA_AXIS_AGGREGATE) return AMSA_NO_LABEL;
  snprintf(text, size, "supply");
  return AMSA_TEXT_LABEL;
}

AMSA_GAME(market) = {AMSA_GAME_HEADER,
                     .name = "market",
                     .options = options,
                     .data_size = sizeof(market),
                     .criterion = AMSA_DISCOUNTED,
                     .discount = 0.9,
                     .setup = setup,
                     .reward = reward,
                     MOVES,
                     .aggregate = aggregate,
                     .label = label,
                     .outputs = outputs};
