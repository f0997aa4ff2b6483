/* A common fishery. Efforts that sum to E catch the share 1 - exp(-E) of a stock between 0 and 1,
 * and divide it in proportion. What is left, y, grows to y + growth y (1 - y), times 1 - noise, 1
 * or 1 + noise with equal chances. That is split between the two levels around it, so as to keep
 * its mean. A stock of 0 never recovers. */
#include "common.h"

typedef struct parameters {
  int64_t fishers, levels, efforts;
  double most_effort, effort_cost, growth, noise;
  int64_t joint;
} parameters;

#define AT(name) offsetof(parameters, name)
static const amsa_option options[] = {
    {"fishers", AMSA_INTEGER, AT(fishers), "2", "[2,19]", "Number of players"},
    {"levels", AMSA_INTEGER, AT(levels), "21", "[2,2000000000]", "Evenly spaced stocks"},
    {"efforts", AMSA_INTEGER, AT(efforts), "6", "[2,1000]", "Evenly spaced choices, from 0"},
    {"most_effort", AMSA_REAL, AT(most_effort), "0.5", "(0,100]", "The largest of them"},
    {"effort_cost", AMSA_REAL, AT(effort_cost), "0.2", "[0,1e9]", "In fish, of an effort of 1"},
    {"growth", AMSA_REAL, AT(growth), "0.8", "[0,100]", "Of a small stock"},
    {"noise", AMSA_REAL, AT(noise), "0.2", "[0,1]", "Of the next stock"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  if (check_product("game.efforts, game.fishers", "joint actions",
                    pow((double)game->efforts, (double)game->fishers), 1e6, error))
    return error->code;
  info->states = game->levels;
  info->successors = 6;
  info->players = (int)game->fishers;
  game->joint = 1;
  for (int i = 0; i < game->fishers; i++)
    game->joint *= info->player_actions[i] = (int)game->efforts;
  return AMSA_OK;
}

static double stock(const parameters *game, int64_t state) {
  return (double)state / (double)(game->levels - 1);
}

static double effort(const parameters *game, int64_t choice) {
  return game->most_effort * (double)choice / (double)(game->efforts - 1);
}

/* Returns the total effort, and writes one fisher's. */
static double efforts(const parameters *game, int64_t joint, int fisher, double *own) {
  int64_t total = 0;
  for (int64_t i = game->fishers - 1; i >= 0; i--, joint /= game->efforts) {
    total += joint % game->efforts;
    if (i == fisher) *own = effort(game, joint % game->efforts);
  }
  return effort(game, total);
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  start_at(((const parameters *)data)->levels - 1, first, count, mass);
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  for (int64_t joint = 0; joint < game->joint; joint++) {
    double own = 0, total = efforts(game, joint, field->player, &own);
    double share = own > 0 ? own / total * (1 - amsa_exp(-total)) : 0;
    for (int i = 0; i < count; i++)
      out[i * game->joint + joint] = share * stock(game, first + i) - game->effort_cost * own;
  }
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  double left = stock(game, state) * amsa_exp(-efforts(game, action, 0, &(double){0}));
  double grown = left + game->growth * left * (1 - left);
  for (int64_t k = 0; k < 3; k++) {
    double level =
        fmin(grown * (1 + (double)(k - 1) * game->noise), 1) * (double)(game->levels - 1);
    next[2 * k] = clip((int64_t)level, 0, game->levels - 2);
    next[2 * k + 1] = next[2 * k] + 1;
    probability[2 * k + 1] = (level - (double)next[2 * k]) / 3;
    probability[2 * k] = 1.0 / 3 - probability[2 * k + 1];
  }
  return 6;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  if (axis == AMSA_AXIS_PLAYER) return counted_label("fisher", index, text, size);
  if (axis == AMSA_AXIS_STATE) return number_label(stock(data, index), text, size);
  return is_action_axis(axis) ? number_label(effort(data, index), text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(fishery) = {
    AMSA_GAME_HEADER,
    .name = "fishery",
    .summary = "Fishers share one stock, which grows back from what they leave",
    .options = options,
    .data_size = sizeof(parameters),
    .kind = AMSA_MARKOV_GAME,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.95,
    .setup = setup,
    .initial = initial,
    .reward = reward,
    .transition = transition,
    .label = label,
};
