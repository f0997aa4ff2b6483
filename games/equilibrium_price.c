/* MFGLib's equilibrium price: a firm with stock s of raw material makes q and buys h.
 *
 *   price = (d / (e0 + mean q))^(1 / sigma)            s' = min(max(s - q, 0) + h, s_inv)
 *   r = (price - c0) q - c1 q^2 - c2 h - (c2 + c3) max(q - s, 0) - c4 s */
#include "common.h"

typedef struct parameters {
  int64_t s_inv, most_made, most_bought;
  double d, e0, sigma;
  amsa_reals c;
} parameters;

static const amsa_option options[] = {
    {"s_inv", AMSA_INTEGER, offsetof(parameters, s_inv), "3", "[0,1999999999]", "Largest stock"},
    {"Q", AMSA_INTEGER, offsetof(parameters, most_made), "2", "[0,999999]",
     "The most that a firm makes in a step"},
    {"H", AMSA_INTEGER, offsetof(parameters, most_bought), "2", "[0,999999]",
     "The most that a firm buys in a step"},
    {"d", AMSA_REAL, offsetof(parameters, d), "1", "[0,inf)", "Demand at a price of 1"},
    {"e0", AMSA_REAL, offsetof(parameters, e0), "1", "(0,inf)", "Supply from outside"},
    {"sigma", AMSA_REAL, offsetof(parameters, sigma), "1", "(0,inf)", "Elasticity of demand"},
    {"c", AMSA_REALS, offsetof(parameters, c), "[1,1,1,1,1]", NULL,
     "Costs of making, its square, buying, running short and holding stock"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  int64_t actions = (game->most_made + 1) * (game->most_bought + 1);
  if (check_length("game.c", game->c, 5, "c0 to c4", error) ||
      check_product("game.Q, game.H", "actions", (double)actions, 1e6, error))
    return error->code;
  info->states = game->s_inv + 1;
  info->actions = (int)actions;
  info->successors = 1;
  info->aggregates = 1;
  info->aggregation = AMSA_BY_ACTION;
  info->reward_sees = AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)state, (void)population;
  const parameters *game = data;
  int64_t made = action / (game->most_bought + 1);
  index[0] = 0;
  weight[0] = (double)made;
  return made > 0;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  const double *c = game->c.values;
  double price = amsa_pow(game->d / (game->e0 + field->aggregates[0]), 1 / game->sigma);
  for (int64_t s = first; s < first + count; s++)
    for (int q = 0; q <= game->most_made; q++) {
      double shortage = (double)clip(q - s, 0, q);
      double profit =
          (price - c[0]) * q - c[1] * q * q - (c[2] + c[3]) * shortage - c[4] * (double)s;
      for (int h = 0; h <= game->most_bought; h++) *out++ = profit - c[2] * h;
    }
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  int64_t made = action / (game->most_bought + 1), bought = action % (game->most_bought + 1);
  return move_to(clip(clip(state - made, 0, state) + bought, 0, game->s_inv), next, probability);
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const parameters *game = data;
  if (axis == AMSA_AXIS_ACTION)
    return pair_label("make", "buy", index, game->most_bought + 1, text, size);
  return axis == AMSA_AXIS_AGGREGATE ? text_label("supply", text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(equilibrium_price) = {
    AMSA_GAME_HEADER,
    .name = "equilibrium_price",
    .summary = "Firms make a good whose price falls with their supply (MFGLib)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 5,
    .setup = setup,
    .reward = reward,
    .transition = transition,
    .aggregate = aggregate,
    .label = label,
};
