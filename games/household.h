/* Households that save against income risk, for aiyagari and huggett. One with income z and assets
 * a chooses its next assets a', and consumes
 *
 *   c = wage z + gross a - price a'        reward = c^(1 - crra) / (1 - crra), or log c
 *
 * Whether c is positive depends on prices, so among the levels overspending cannot be illegal. It
 * pays u(y) - penalty + slope c, with y the highest income: less than the assets gained are worth,
 * yet of the order of the values. A continuous choice is bounded by what the household has; for one
 * that cannot pay its debts, u goes on along its tangent at a tiny c. */
#ifndef AMSA_GAMES_HOUSEHOLD_H
#define AMSA_GAMES_HOUSEHOLD_H

#include "common.h"

#include <stdbool.h>

/* It comes first in a game's parameters, so that the callbacks here can take those. */
typedef struct household {
  int64_t assets;
  double min_assets, max_assets, curvature, crra, persistence, penalty;
  amsa_reals income, income_transition;
  int choice;

  double aversion, lowest_income;
  double *levels, *chances; /* [level], and [income][next income] */
  double *means;            /* for a continuous choice, [state][2]: its income and its assets */
  double worst, slope;      /* the reward for consuming nothing, and below that */
} household;

typedef struct prices {
  double wage, gross, price;
} prices;

/* These are left out by default, so that results of a release without them can be resumed. */
#define HOUSEHOLD_OPTIONS                                                                   \
  {"income_transition",                                                                     \
   AMSA_REALS,                                                                              \
   offsetof(household, income_transition),                                                  \
   NULL,                                                                                    \
   "[0,1]",                                                                                 \
   "In place of persistence: a row of probabilities for each income"},                      \
      {"crra", AMSA_REAL, offsetof(household, crra),                                        \
       NULL,   "[0,20]",  "Utility is c^(1-crra) / (1-crra); by default 1, the logarithm"}, \
      {"curvature",                                                                         \
       AMSA_REAL,                                                                           \
       offsetof(household, curvature),                                                      \
       NULL,                                                                                \
       "(0,inf)",                                                                           \
       "Level i of n is min + (max - min) (i / (n-1))^curvature; by default 1"},            \
  {                                                                                         \
    "choice", AMSA_CHOICE, offsetof(household, choice), NULL, "grid|continuous",            \
        "Save to one of the levels (the default), or to any point between them"             \
  }

static inline double utility(const household *self, double c) {
  double power = 1 - self->aversion;
  return power == 0 ? amsa_log(c) : amsa_pow(c, power) / power;
}

/* In place. */
static inline void utilities(const household *self, int count, double *c) {
  double power = 1 - self->aversion, factor = power == 0 ? 1 : 1 / power;
  amsa_log_array(count, c, 0, c);
  if (power == 0) return;
  amsa_exp_array(count, c, power, c);
  for (int i = 0; i < count; i++) c[i] *= factor;
}

static inline int make_levels(household *self, amsa_error *error) {
  double least = isnan(self->min_assets) ? 1e-10 : self->min_assets;
  double span = self->max_assets - least, last = (double)(self->assets - 1);
  if (!(span > 0))
    return amsa_fail(error, AMSA_BAD_INPUT, "game.min_assets: %g is not below game.max_assets, %g",
                     least, self->max_assets);
  if (make_table(&self->levels, (double)self->assets, error)) return error->code;
  bool even = isnan(self->curvature) || self->curvature == 1;
  for (int64_t i = 0; i < self->assets; i++) {
    self->levels[i] = least + (even ? span / last * (double)i
                                    : span * amsa_pow((double)i / last, self->curvature));
    if (i && !(self->levels[i] > self->levels[i - 1]))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game.curvature: it makes two levels equal; give one nearer to 1");
  }
  return AMSA_OK;
}

/* Rows that were typed with few digits are rescaled. */
static inline int make_chances(household *self, amsa_error *error) {
  int64_t n = self->income.count;
  amsa_reals given = self->income_transition;
  if (!given.count && check_length("game.income", self->income, 2,
                                   "the low and the high income, or any number of them with "
                                   "game.income_transition",
                                   error))
    return error->code;
  if (self->income.rows || !n)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.income: it takes a flat list of numbers");
  if (given.count && (given.count != n * n || (given.rows && given.rows != n)))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.income_transition: it takes a row of %" PRId64 " probabilities for each "
                     "of the %" PRId64 " incomes",
                     n, n);
  if (make_table(&self->chances, (double)(n * n), error)) return error->code;
  for (int64_t i = 0; i < n; i++) {
    double sum = 0, *row = self->chances + i * n;
    for (int64_t j = 0; j < n; j++) {
      row[j] = i == j ? self->persistence : 1 - self->persistence;
      if (given.count) row[j] = given.values[i * n + j];
      sum += row[j];
    }
    if (fabs(sum - 1) > 0.01 + 1e-9)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game.income_transition: row %" PRId64 " sums to %.10g, not 1", i + 1, sum);
    if (fabs(sum - 1) > 1e-6) amsa_note(error, "the rows of game.income_transition were rescaled");
    for (int64_t j = 0; given.count && j < n; j++) row[j] /= sum;
  }
  return AMSA_OK;
}

/* The default penalty is what a spell of the lowest income costs a household without assets, but at
 * least 20 units of that household's utility. */
static inline void find_penalty(household *self, const amsa_game_info *info) {
  const double *income = self->income.values;
  int64_t low = 0, high = 0, n = self->income.count;
  for (int64_t i = 1; i < n; i++) {
    low = income[i] < income[low] ? i : low;
    high = income[i] > income[high] ? i : high;
  }
  double discount = info->criterion == AMSA_DISCOUNTED ? info->discount : 1;
  const amsa_reals *given = &self->income_transition;
  double stay = given->count ? given->values[low * n + low] : self->persistence;
  double spell = 1 / fmax(1 - discount * stay, 1e-3);
  double unit = amsa_pow(income[low], 1 - self->aversion), best = utility(self, income[high]);
  double penalty = fmax(20 * unit, spell * (best - utility(self, income[low])));
  self->lowest_income = income[low];
  self->worst = best - (isnan(self->penalty) ? penalty : self->penalty);
  self->slope = self->aversion == 1 ? 1 / income[high] : unit / income[low];
}

/* The state is income * assets + level. */
static inline int set_up_household(household *self, amsa_game_info *info, amsa_error *error) {
  self->aversion = isnan(self->crra) ? 1 : self->crra;
  double states = (double)self->income.count * (double)self->assets;
  if (check_states("game.assets", states, error) || make_levels(self, error) ||
      make_chances(self, error))
    return error->code;
  find_penalty(self, info);
  info->states = (int64_t)states;
  info->grid[0] = info->successors = self->income.count;
  info->grid[1] = self->assets;
  info->grid_axes[0] = (amsa_named_axis){.name = "income", .values = self->income.values};
  info->grid_axes[1] = (amsa_named_axis){.name = "assets", .values = self->levels};
  info->actions = (int)self->assets;
  info->aggregates = 1;
  if (self->choice != 1) return AMSA_OK;
  info->choice = AMSA_CONTINUOUS | AMSA_CONCAVE | AMSA_MONOTONE;
  info->bytes_per_state = 2 * sizeof(double);
  return AMSA_OK;
}

static inline int load_household(void *data, int64_t first, int64_t count, amsa_error *error) {
  household *self = data;
  if (self->choice != 1) return AMSA_OK;
  if (make_table(&self->means, 2 * (double)(first + count), error)) return AMSA_FAILED;
  for (int64_t s = first; s < first + count; s++) {
    self->means[2 * s] = self->income.values[s / self->assets];
    self->means[2 * s + 1] = self->levels[s % self->assets];
  }
  return AMSA_OK;
}

static inline void release_household(void *data) {
  free(((household *)data)->levels);
  free(((household *)data)->chances);
  free(((household *)data)->means);
}

static inline int mean_assets(const void *data, int64_t state, int population, int action,
                              int *index, double *weight) {
  (void)population, (void)action;
  const household *self = data;
  index[0] = 0;
  weight[0] = self->levels[state % self->assets];
  return 1;
}

/* The reward of every next level. */
static inline void pay_levels(const household *self, prices now, int64_t first, int count,
                              double *out) {
  double worst = self->worst, slope = self->slope;
  for (int64_t s = first; s < first + count; s++, out += self->assets) {
    int levels = (int)self->assets, affordable = 0;
    double cash = now.wage * self->income.values[s / levels] + now.gross * self->levels[s % levels];
    for (int a = 0; a < levels; a++) out[a] = cash - now.price * self->levels[a];
    while (affordable < levels && out[affordable] > 0) affordable++;
    utilities(self, affordable, out);
    for (int a = 0; a < affordable; a++) out[a] = out[a] > worst ? out[a] : worst;
    for (int a = affordable; a < levels; a++) out[a] = worst + slope * out[a];
  }
}

static inline void bound_saving(const household *self, prices now, int64_t first, int count,
                                double *high) {
  const double *means = self->means + 2 * first;
  for (int64_t i = 0; i < count; i++)
    high[i] = (now.wage * means[2 * i] + now.gross * means[2 * i + 1]) / now.price;
}

static inline double consumption(const household *self, prices now, int64_t state, double choice) {
  const double *means = self->means + 2 * state;
  return now.wage * means[0] + now.gross * means[1] - now.price * choice;
}

static inline void pay_saving(const household *self, prices now, int count, const int64_t *state,
                              const double *choice, double *restrict out) {
  double tiny = 1e-4 * now.wage * self->lowest_income;
  int short_of_it = 0;
  for (int i = 0; i < count; i++) {
    double c = consumption(self, now, state[i], choice[i]);
    short_of_it |= c < tiny;
    out[i] = c < tiny ? tiny : c;
  }
  utilities(self, count, out);
  double slope = short_of_it ? amsa_pow(tiny, -self->aversion) : 0;
  for (int i = 0; short_of_it && i < count; i++)
    out[i] += slope * fmin(consumption(self, now, state[i], choice[i]) - tiny, 0);
}

/* After a continuous choice, the household is at its next level already. */
static inline int draw_income(const void *data, const amsa_field *field, int64_t state, int action,
                              int64_t *next, double *probability) {
  (void)field;
  const household *self = data;
  int64_t n = self->income.count, level = self->choice == 1 ? state % self->assets : action;
  for (int64_t income = 0; income < n; income++) {
    next[income] = income * self->assets + level;
    probability[income] = self->chances[state / self->assets * n + income];
  }
  return (int)n;
}

static inline amsa_label_type label_household(const household *self, amsa_axis axis, int64_t index,
                                              char *text, size_t size) {
  double assets = self->levels[index % self->assets];
  if (axis == AMSA_AXIS_ACTION) return number_label(assets, text, size);
  if (axis != AMSA_AXIS_STATE) return AMSA_NO_LABEL;
  if (self->income_transition.count)
    snprintf(text, size, "income %" PRId64 ", assets %.7g", index / self->assets, assets);
  else
    snprintf(text, size, "%s income, assets %.7g", index < self->assets ? "low" : "high", assets);
  return AMSA_TEXT_LABEL;
}

#endif
