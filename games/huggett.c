/* The economy of Huggett (1993). Households lend to each other: a bond that pays 1 in the next step
 * costs `price` now, so c = z + a - price a'. The market clears where their mean assets are 0. */
#include "household.h"

typedef struct parameters {
  household people;
  double price;
} parameters;

static const amsa_option options[] = {
    {"assets", AMSA_INTEGER, offsetof(household, assets), "200", "[2,1000000]",
     "Number of asset levels"},
    {"min_assets", AMSA_REAL, offsetof(household, min_assets), "-2", "[-1e12,1e12]",
     "The lowest level: the limit on credit"},
    {"max_assets", AMSA_REAL, offsetof(household, max_assets), "4", "[1e-6,1e12]",
     "The highest level"},
    {"income", AMSA_REALS, offsetof(household, income), "[0.1,1]", "(0,1e12]",
     "The levels of income"},
    {"persistence", AMSA_REAL, offsetof(household, persistence), "0.9", "[0,1]",
     "Probability of keeping one of two incomes"},
    HOUSEHOLD_OPTIONS,
    {"price", AMSA_REAL, offsetof(parameters, price), "1", "[1e-6,1e6]",
     "Of a bond that pays 1 in the next step"},
    {"penalty", AMSA_REAL, offsetof(household, penalty), NULL, "(0,inf)",
     "On the grid, cost of consuming nothing or less; 20, or more where low income is harder"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  return set_up_household(data, info, error);
}

static prices prices_of(const parameters *game) {
  return (prices){.wage = 1, .gross = 1, .price = game->price};
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field;
  pay_levels(data, prices_of(data), first, count, out);
}

static void choice_reward(const void *data, const amsa_field *field, int count,
                          const int64_t *state, const double *choice, double *out) {
  (void)field;
  pay_saving(data, prices_of(data), count, state, choice, out);
}

static void choice_bounds(const void *data, const amsa_field *field, int64_t first, int count,
                          double *low, double *high) {
  (void)field, (void)low;
  bound_saving(data, prices_of(data), first, count, high);
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  if (axis == AMSA_AXIS_AGGREGATE) return text_label("assets", text, size);
  return label_household(data, axis, index, text, size);
}

AMSA_GAME(huggett) = {
    AMSA_GAME_HEADER,
    .name = "huggett",
    .summary = "Households borrow and lend against income risk, at a given price of bonds",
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
    .label = label,
};
