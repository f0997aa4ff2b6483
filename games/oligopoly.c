/* A quality ladder after Pakes and McGuire (1994). Firms earn the profits of Bertrand prices under
 * logit demand. A firm that invests x rises a level with the chance efficacy x / (1 + efficacy x),
 * and falls one as the outside good improves. With entry, level 0 is for a firm that is out, and
 * action 0 takes it out or keeps it there. A firm that has left may enter again. */
#include "common.h"

#include <stdbool.h>

enum { MOST_FIRMS = 7 };

typedef struct parameters {
  int64_t firms, levels, investments;
  double most_investment, efficacy, decay, market, cost;
  double lowest_quality, highest_quality, saturation;
  int common_shock, entry;
  double entry_quality, entry_cost, scrap_value;

  int64_t places, choices, joint, entry_place; /* a firm's states and actions, with those for out */
} parameters;

#define AT(name) offsetof(parameters, name)
static const amsa_option options[] = {
    {"firms", AMSA_INTEGER, AT(firms), "2", "[2,7]", "Number of firms"},
    {"levels", AMSA_INTEGER, AT(levels), "10", "[2,40000]", "Levels of quality"},
    {"investments", AMSA_INTEGER, AT(investments), "6", "[2,999]", "Evenly spaced choices, from 0"},
    {"most_investment", AMSA_REAL, AT(most_investment), "2.5", "(0,1e9]", "The largest of them"},
    {"efficacy", AMSA_REAL, AT(efficacy), "3", "[0,1e9]", "Of investment"},
    {"decay", AMSA_REAL, AT(decay), "0.7", "[0,1]", "Chance of falling a level"},
    {"common_shock", AMSA_FLAG, AT(common_shock), "true", NULL, "Whether firms fall together"},
    {"market", AMSA_REAL, AT(market), "5", "[0,1e9]", "Number of consumers"},
    {"cost", AMSA_REAL, AT(cost), "5", "[0,100]", "Marginal cost"},
    {"lowest_quality", AMSA_REAL, AT(lowest_quality), "-7", "[-100,100]",
     "That of the first level"},
    {"highest_quality", AMSA_REAL, AT(highest_quality), "20", "[-100,100]", "That of the last"},
    {"saturation", AMSA_REAL, AT(saturation), "12", "[-100,100]",
     "Quality beyond this adds at most log 2 to utility"},
    {"entry", AMSA_FLAG, AT(entry), "true", NULL, "Whether firms may leave and enter"},
    {"entry_quality", AMSA_REAL, AT(entry_quality), "5", "[-100,100]",
     "Firms start and enter at the nearest level"},
    {"entry_cost", AMSA_REAL, AT(entry_cost), "10", "[0,1e9]", "Paid on entering"},
    {"scrap_value", AMSA_REAL, AT(scrap_value), "1", "[-1e9,1e9]", "Received on leaving"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  static const char *const names[] = {"level1", "level2", "level3", "level4"};
  parameters *game = data;
  double firms = (double)game->firms, range = game->highest_quality - game->lowest_quality;
  if (!(range > 0))
    return amsa_fail(error, AMSA_BAD_INPUT, "game.highest_quality: it must exceed lowest_quality");
  game->places = game->levels + game->entry;
  game->choices = game->investments + game->entry;
  if (check_states("game.levels, game.firms", pow((double)game->places, firms), error) ||
      check_product("game.investments, game.firms", "joint actions",
                    pow((double)game->choices, firms), 1e6, error))
    return error->code;
  double level = (game->entry_quality - game->lowest_quality) / range * (double)(game->levels - 1);
  game->entry_place =
      game->entry + (int64_t)fmin(fmax(floor(level + 0.5), 0), (double)(game->levels - 1));
  info->players = (int)game->firms;
  info->states = game->joint = 1;
  info->successors = game->common_shock ? 2 : 1;
  for (int i = 0; i < game->firms; i++) {
    info->player_actions[i] = (int)game->choices;
    info->states *= game->places;
    game->joint *= game->choices;
    info->successors *= game->common_shock ? 2 : 3;
    if (game->firms > 4) continue;
    info->grid[i] = game->places;
    info->grid_axes[i].name = names[i];
  }
  return AMSA_OK;
}

/* Each firm's part of a state or a joint action. */
static void split(const parameters *game, int64_t whole, int64_t base, int64_t *part) {
  for (int64_t i = game->firms - 1; i >= 0; i--, whole /= base) part[i] = whole % base;
}

static bool is_out(const parameters *game, int64_t part) { return game->entry && part == 0; }

static double investment(const parameters *game, int64_t choice) {
  return game->most_investment * (double)(choice - game->entry) / (double)(game->investments - 1);
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  const parameters *game = data;
  int64_t state = 0;
  for (int i = 0; i < game->firms; i++) state = state * game->places + game->entry_place;
  start_at(state, first, count, mass);
}

/* An entrant invests nothing. */
static int legal(const void *data, int64_t state, int population, int action) {
  (void)population;
  const parameters *game = data;
  int64_t place[MOST_FIRMS], choice[MOST_FIRMS];
  split(game, state, game->places, place);
  split(game, action, game->choices, choice);
  for (int i = 0; i < game->firms; i++)
    if (is_out(game, place[i]) && choice[i] > 1) return 0;
  return 1;
}

static double utility(const parameters *game, int64_t place) {
  double share = (double)(place - game->entry) / (double)(game->levels - 1);
  double quality = game->lowest_quality + share * (game->highest_quality - game->lowest_quality);
  if (quality <= game->saturation) return quality;
  return game->saturation + amsa_log(2 - amsa_exp(game->saturation - quality));
}

/* A firm's margin m is 1 + its odds of a sale, and its profit is market (m - 1). The firms take
 * Newton's steps on that condition in turn. */
static double profit(const parameters *game, const int64_t *place, int firm) {
  double net[MOST_FIRMS], margin[MOST_FIRMS] = {0}, weight[MOST_FIRMS] = {0}, moved = 1;
  for (int i = 0; i < game->firms; i++) {
    net[i] = is_out(game, place[i]) ? -INFINITY : utility(game, place[i]) - game->cost;
    margin[i] = 1;
  }
  for (int round = 0; round < 1000 && moved > 1e-13; round++) {
    moved = 0;
    for (int i = 0; i < game->firms; i++) {
      double others = 1;
      for (int k = 0; k < game->firms; k++) others += k == i ? 0 : weight[k];
      double odds = amsa_exp(net[i] - margin[i]) / others,
             step = (1 + odds - margin[i]) / (1 + odds);
      margin[i] += step;
      weight[i] = amsa_exp(net[i] - margin[i]);
      moved = fmax(moved, fabs(step));
    }
  }
  return game->market * (margin[firm] - 1);
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  int64_t place[MOST_FIRMS], run = 1;
  for (int i = field->player + 1; i < game->firms; i++) run *= game->choices;
  for (int64_t state = first; state < first + count; state++) {
    split(game, state, game->places, place);
    bool out_now = is_out(game, place[field->player]);
    double earned = profit(game, place, field->player);
    for (int64_t at = 0; at < game->joint / run; at++) {
      int64_t choice = at % game->choices;
      double paid =
          is_out(game, choice) ? earned + game->scrap_value : earned - investment(game, choice);
      if (out_now) paid = is_out(game, choice) ? 0 : -game->entry_cost;
      for (int64_t k = 0; k < run; k++) *out++ = paid;
    }
  }
}

/* Extends `count` partial rows by one firm, which falls with this chance. Returns the new count. */
static int move_firm(const parameters *game, int64_t place, int64_t choice, double fall, int count,
                     int64_t *next, double *probability) {
  double x =
      is_out(game, place) || is_out(game, choice) ? 0 : game->efficacy * investment(game, choice);
  double rise = x / (1 + x);
  const double chance[] = {(1 - rise) * fall, rise * fall + (1 - rise) * (1 - fall),
                           rise * (1 - fall)};
  int64_t from = is_out(game, place) ? game->entry_place : place, to[3];
  double weight[3];
  int ways = 0;
  for (int k = 0; k < 3; k++) {
    if (chance[k] == 0) continue;
    to[ways] = is_out(game, choice) ? 0 : clip(from + k - 1, game->entry, game->places - 1);
    weight[ways++] = chance[k];
  }
  for (int at = count * ways - 1; at >= 0; at--) {
    next[at] = next[at / ways] * game->places + to[at % ways];
    probability[at] = probability[at / ways] * weight[at % ways];
  }
  return count * ways;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  int64_t place[MOST_FIRMS], choice[MOST_FIRMS];
  split(game, state, game->places, place);
  split(game, action, game->choices, choice);
  int total = 0;
  for (int shock = 0; shock <= game->common_shock; shock++) {
    int count = 1;
    next[total] = 0;
    probability[total] = !game->common_shock ? 1 : shock ? game->decay : 1 - game->decay;
    for (int i = 0; i < game->firms; i++)
      count = move_firm(game, place[i], choice[i], game->common_shock ? shock : game->decay, count,
                        next + total, probability + total);
    total += count;
  }
  return total;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const parameters *game = data;
  if (axis == AMSA_AXIS_PLAYER) return counted_label("firm", index, text, size);
  if (!is_action_axis(axis)) return AMSA_NO_LABEL;
  if (!game->entry) return number_label(investment(game, index), text, size);
  if (is_out(game, index)) return text_label("out", text, size);
  snprintf(text, size, "invest %.6g", investment(game, index));
  return AMSA_TEXT_LABEL;
}

AMSA_GAME(oligopoly) = {
    AMSA_GAME_HEADER,
    .name = "oligopoly",
    .summary = "Pakes and McGuire's quality ladder: firms invest, leave and enter",
    .options = options,
    .data_size = sizeof(parameters),
    .kind = AMSA_MARKOV_GAME,
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.925,
    .setup = setup,
    .initial = initial,
    .legal = legal,
    .reward = reward,
    .transition = transition,
    .label = label,
};
