/* The economy of Aiyagari (1994). Firms with productivity Z and labour 1 make Y = Z K^alpha from
 * the households' mean assets K, and pay the marginal products:
 *
 *   r = alpha Y / K - depreciation        w = (1 - alpha) Y        c = w z + (1 + r) a - a' */
#include "household.h"

typedef struct parameters {
  household people;
  double alpha, depreciation;
  amsa_reals productivity;
} parameters;

static const amsa_option options[] = {
    {"assets", AMSA_INTEGER, offsetof(household, assets), "200", "[2,1000000]",
     "Number of asset levels"},
    {"min_assets", AMSA_REAL, offsetof(household, min_assets), NULL, "[-1e12,1e12]",
     "The lowest level; by default 1e-10"},
    {"max_assets", AMSA_REAL, offsetof(household, max_assets), "20", "[1e-6,1e12]",
     "The highest level"},
    {"income", AMSA_REALS, offsetof(household, income), "[0.1,1]", "(0,1e12]",
     "The levels of income"},
    {"persistence", AMSA_REAL, offsetof(household, persistence), "0.9", "[0,1]",
     "Probability of keeping one of two incomes"},
    HOUSEHOLD_OPTIONS,
    {"alpha", AMSA_REAL, offsetof(parameters, alpha), "0.33", "(0,1)", "Capital's share of output"},
    {"depreciation", AMSA_REAL, offsetof(parameters, depreciation), "0.05", "[0,1]",
     "Share of capital lost in a step"},
    {"productivity", AMSA_REALS, offsetof(parameters, productivity), NULL, "(0,1e12]",
     "Z in Y = Z K^alpha: one number, by default 1, or one for each time"},
    {"penalty", AMSA_REAL, offsetof(household, penalty), NULL, "(0,inf)",
     "On the grid, cost of consuming nothing or less; 20, or more where low income is harder"},
    {0}};

enum { INTEREST, WAGE, OUTPUT, CAPITAL_RATIO, OUTPUTS };
static const char *const output_names[OUTPUTS] = {"r", "w", "Y", "K_over_Y"};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  if (set_up_household(&game->people, info, error)) return error->code;
  /* Results on the grid load with one axis of states, as they always have. */
  if (!info->choice) info->grid_axes[0].name = info->grid_axes[1].name = NULL;
  info->outputs = OUTPUTS;
  info->output_names = output_names;
  info->reward_sees = AMSA_SEES_AGGREGATES;
  if (game->productivity.count <= 1) return AMSA_OK;
  info->reward_sees |= AMSA_SEES_TIME;
  if (!info->horizon) info->horizon = game->productivity.count;
  return check_length("game.productivity", game->productivity, info->horizon,
                      "one for each time, or one number", error);
}

static void outputs(const void *data, const amsa_field *field, double *out) {
  const parameters *game = data;
  const amsa_reals *productivity = &game->productivity;
  double capital = fmax(field->aggregates[0], 1e-10), output = amsa_pow(capital, game->alpha);
  if (productivity->count) output *= productivity->values[field->time % productivity->count];
  out[INTEREST] = game->alpha * output / capital - game->depreciation;
  out[WAGE] = (1 - game->alpha) * output;
  out[OUTPUT] = output;
  out[CAPITAL_RATIO] = capital / output;
}

static prices prices_in(const void *data, const amsa_field *field) {
  double found[OUTPUTS];
  outputs(data, field, found);
  return (prices){.wage = found[WAGE], .gross = 1 + found[INTEREST], .price = 1};
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  pay_levels(data, prices_in(data, field), first, count, out);
}

/* Without capital there are no prices. */
static void choice_reward(const void *data, const amsa_field *field, int count,
                          const int64_t *state, const double *choice, double *out) {
  pay_saving(data, prices_in(data, field), count, state, choice, out);
  for (int i = 0; field->aggregates[0] <= 0 && i < count; i++) out[i] = -INFINITY;
}

static void choice_bounds(const void *data, const amsa_field *field, int64_t first, int count,
                          double *low, double *high) {
  (void)low;
  bound_saving(data, prices_in(data, field), first, count, high);
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  if (axis == AMSA_AXIS_AGGREGATE) return text_label("K", text, size);
  return label_household(data, axis, index, text, size);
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
    .load = load_household,
    .release = release_household,
    .reward = reward,
    .choice_reward = choice_reward,
    .choice_bounds = choice_bounds,
    .transition = draw_income,
    .aggregate = mean_assets,
    .outputs = outputs,
    .label = label,
};
