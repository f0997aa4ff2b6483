/* A saver with a continuous choice, and all that makes one awkward. e2e/savers.py has its twin. */
#include <amsa/game.h>

#include <math.h>

enum { LEVELS = 45, REBORN_AT = 12 };

typedef struct {
  int promises, bounded, blind;
  double fixed, wedge, bonus, crowding, death, seasons, bequest, scale, shift, outside;
  double level[LEVELS];
} saver;

#define REAL(name, initial, help) \
  { #name, AMSA_REAL, offsetof(saver, name), initial, NULL, help }
static const amsa_option options[] = {
    {"promises", AMSA_CHOICES, offsetof(saver, promises), "[]", "concave|monotone", "Declared"},
    {"bounded", AMSA_FLAG, offsetof(saver, bounded), "true", NULL, "The budget bounds the choice"},
    {"blind", AMSA_FLAG, offsetof(saver, blind), "false", NULL, "It denies seeing the crowd"},
    REAL(fixed, "0", "Cost of any change of assets"),
    REAL(wedge, "0", "Share of a loan that is withheld"),
    REAL(bonus, "0", "For having more than 2"),
    REAL(crowding, "0", "Effect on wages of the mean square of assets"),
    REAL(death, "0", "Chance of starting anew"),
    REAL(seasons, "0", "Income is less persistent by this at odd times"),
    REAL(bequest, "0", "Weight of the terminal reward"),
    REAL(scale, "1", "Of the rewards"),
    REAL(shift, "0", "Of the rewards"),
    REAL(outside, NULL, "Reward for overspending; by default -infinity"),
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  saver *game = data;
  for (int i = 0; i < LEVELS; i++) game->level[i] = -0.3 + 8.0 * i * i / (LEVELS * LEVELS);
  info->states = 2 * (int64_t)LEVELS;
  info->grid[0] = 2;
  info->grid[1] = LEVELS;
  info->grid_axes[0].name = "income";
  info->grid_axes[1] = (amsa_named_axis){"assets", game->level, NULL};
  info->successors = 3;
  info->aggregates = game->crowding ? 2 : 1;
  info->reward_sees = game->blind ? 0 : AMSA_SEES_AGGREGATES;
  info->transition_sees = game->seasons ? AMSA_SEES_TIME : 0;
  info->choice = AMSA_CONTINUOUS | (game->promises & 1 ? AMSA_CONCAVE : 0) |
                 (game->promises & 2 ? AMSA_MONOTONE : 0);
  return AMSA_OK;
}

static double cash(const saver *game, const double *z, int64_t state) {
  double wage = game->crowding ? 1 - game->crowding * z[1] : 1;
  return wage * (state < LEVELS ? 0.5 : 1.5) + (1.12 - 0.03 * z[0]) * game->level[state % LEVELS];
}

static void bounds(const void *data, const amsa_field *field, int64_t first, int count, double *low,
                   double *high) {
  const saver *game = data;
  for (int i = 0; game->bounded && i < count; i++) {
    low[i] = -0.1 - 0.02 * field->aggregates[0];
    high[i] = cash(game, field->aggregates, first + i);
  }
}

static void reward(const void *data, const amsa_field *field, int count, const int64_t *state,
                   const double *choice, double *paid) {
  const saver *game = data;
  for (int i = 0; i < count; i++) {
    double assets = game->level[state[i] % LEVELS], y = choice[i];
    double c = cash(game, field->aggregates, state[i]) - (y < 0 ? 1 - game->wedge : 1) * y;
    double utility = amsa_log(c) - game->fixed * (y != assets) + game->bonus * (assets > 2);
    double outside = isnan(game->outside) ? -INFINITY : game->outside;
    paid[i] = c > 0 ? game->scale * utility + game->shift : outside;
  }
}

static void terminal_reward(const void *data, const amsa_field *field, int64_t first, int count,
                            double *paid) {
  const saver *game = data;
  double weight = game->scale * game->bequest * (1 - 0.1 * field->aggregates[0]);
  for (int i = 0; i < count; i++)
    paid[i] = weight * amsa_log(1 + game->level[(first + i) % LEVELS]);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)action;
  const saver *game = data;
  double stay = 0.8 - game->seasons * (double)(field->time % 2);
  next[0] = state, probability[0] = (1 - game->death) * stay;
  next[1] = state < LEVELS ? state + LEVELS : state - LEVELS;
  probability[1] = (1 - game->death) * (1 - stay);
  next[2] = REBORN_AT, probability[2] = game->death;
  return 3;
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)population, (void)action;
  const saver *game = data;
  index[0] = 0, weight[0] = game->level[state % LEVELS];
  if (!game->crowding) return 1;
  index[1] = 1, weight[1] = weight[0] * weight[0];
  return 2;
}

AMSA_GAME(saver) = {
    AMSA_GAME_HEADER,           .name = "saver",         .options = options,
    .data_size = sizeof(saver), .discount = 0.9,         .setup = setup,
    .choice_reward = reward,    .choice_bounds = bounds, .terminal_reward = terminal_reward,
    .transition = transition,   .aggregate = aggregate};
