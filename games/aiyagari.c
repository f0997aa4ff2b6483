/* The economy of Aiyagari (1994). A household with income z and assets a chooses its next assets
 * a'. Firms pay the marginal products of the mean asset K:
 *
 *   r = alpha K^(alpha - 1) - depreciation        w = (1 - alpha) K^alpha
 *   reward = log c,  c = w z + (1 + r) a - a'
 *
 * Whether c is positive depends on K, so overspending cannot be illegal. With y the higher income
 * it pays log y + c / y - penalty: more than the assets gained are worth, yet of the order of the
 * values. */
#include "common.h"

typedef struct parameters {
  int64_t assets;
  double max_assets, persistence, alpha, depreciation, penalty;
  amsa_reals income;
  double spacing; /* of the asset levels */
  double *levels;
  double unit, worst; /* y, and the reward for consuming nothing */
} parameters;

static const amsa_option options[] = {
    {"assets", AMSA_INTEGER, offsetof(parameters, assets), "200", "[2,1000000]",
     "Number of asset levels, evenly spaced from 1e-10"},
    {"max_assets", AMSA_REAL, offsetof(parameters, max_assets), "20", "[1e-6,1e12]",
     "The highest level"},
    {"income", AMSA_REALS, offsetof(parameters, income), "[0.1,1]", "(0,1e12]",
     "The low and the high income"},
    {"persistence", AMSA_REAL, offsetof(parameters, persistence), "0.9", "[0,1]",
     "Probability of keeping one's income"},
    {"alpha", AMSA_REAL, offsetof(parameters, alpha), "0.33", "(0,1)", "Capital's share of output"},
    {"depreciation", AMSA_REAL, offsetof(parameters, depreciation), "0.05", "[0,1]",
     "Share of capital lost in a step"},
    {"penalty", AMSA_REAL, offsetof(parameters, penalty), NULL, "(0,inf)",
     "Cost of consuming nothing or less; 20, or more where low income is harder to bear"},
    {0}};

static const double least_assets = 1e-10;

/* What a spell of low income costs a household without assets, but at least 20. */
static double default_penalty(const parameters *game, const amsa_game_info *info) {
  double discount = info->criterion == AMSA_DISCOUNTED ? info->discount : 1;
  double spell = 1 / fmax(1 - discount * game->persistence, 1e-3);
  return fmax(20,
              spell * fabs(amsa_log(game->income.values[1]) - amsa_log(game->income.values[0])));
}

static double assets_of(const parameters *game, int64_t state) {
  return least_assets + game->spacing * (double)(state % game->assets);
}

/* The state is income * assets + level. The axes have values, for game.state_axes to name. */
static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  if (check_length("game.income", game->income, 2, "the low and the high income", error))
    return error->code;
  game->spacing = (game->max_assets - least_assets) / (double)(game->assets - 1);
  game->unit = fmax(game->income.values[0], game->income.values[1]);
  game->worst =
      amsa_log(game->unit) - (isnan(game->penalty) ? default_penalty(game, info) : game->penalty);
  info->states = 2 * game->assets;
  info->grid[0] = 2;
  info->grid[1] = game->assets;
  info->actions = (int)game->assets;
  info->successors = 2;
  info->aggregates = 1;
  info->reward_sees = AMSA_SEES_AGGREGATES;
  game->levels = malloc((size_t)game->assets * sizeof *game->levels);
  if (!game->levels) return amsa_fail(error, AMSA_FAILED, "out of memory");
  for (int64_t i = 0; i < game->assets; i++) game->levels[i] = assets_of(game, i);
  info->grid_axes[0].values = game->income.values;
  info->grid_axes[1].values = game->levels;
  return AMSA_OK;
}

static void release(void *data) { free(((parameters *)data)->levels); }

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)population, (void)action;
  const parameters *game = data;
  index[0] = 0;
  weight[0] = assets_of(game, state);
  return 1;
}

/* The reward of every next level, for a household with this much to spend. */
static void utilities(const parameters *game, double cash, double *out) {
  int levels = (int)game->assets, affordable = 0;
  double spacing = game->spacing, worst = game->worst, slope = 1 / game->unit;
  for (int a = 0; a < levels; a++) out[a] = cash - (least_assets + spacing * a);
  while (affordable < levels && out[affordable] > 0) affordable++;
  amsa_log_array(affordable, out, 0, out);
  for (int a = 0; a < affordable; a++) out[a] = out[a] > worst ? out[a] : worst;
  for (int a = affordable; a < levels; a++) out[a] = worst + slope * out[a];
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  double capital = fmax(field->aggregates[0], least_assets);
  double output = amsa_pow(capital, game->alpha), wage = (1 - game->alpha) * output;
  double interest = game->alpha * output / capital - game->depreciation;
  for (int64_t s = first; s < first + count; s++, out += game->assets)
    utilities(game,
              wage * game->income.values[s / game->assets] + (1 + interest) * assets_of(game, s),
              out);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  for (int income = 0; income < 2; income++) {
    next[income] = income * game->assets + action;
    probability[income] =
        income == state / game->assets ? game->persistence : 1 - game->persistence;
  }
  return 2;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const parameters *game = data;
  if (axis == AMSA_AXIS_ACTION) return number_label(assets_of(game, index), text, size);
  if (axis == AMSA_AXIS_AGGREGATE) return text_label("K", text, size);
  if (axis != AMSA_AXIS_STATE) return AMSA_NO_LABEL;
  snprintf(text, size, "%s income, assets %.7g", index < game->assets ? "low" : "high",
           assets_of(game, index));
  return AMSA_TEXT_LABEL;
}

AMSA_GAME(aiyagari) = {
    AMSA_GAME_HEADER,
    .name = "aiyagari",
    .summary = "Households save against income risk, and their capital K sets prices",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.96,
    .setup = setup,
    .release = release,
    .reward = reward,
    .transition = transition,
    .aggregate = aggregate,
    .label = label,
};
