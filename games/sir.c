/* An epidemic with a low-risk and a high-risk group, who choose a distance d in [0,1) from others.
 * The exposure is the sum over everybody infected of their contacts, 1 - d.
 *
 *   P(infection) = 1 - exp(-transmission (1 - d) exposure)
 *   r = -effort d^2 - [infected] (illness[group] + care (1 - d))
 *
 * Those still infected at the horizon pay for the expected rest of their illness. */
#include "common.h"

enum { SUSCEPTIBLE, INFECTED, RECOVERED, STATES };
enum { PREVALENCE, EXPOSURE, AGGREGATES };

typedef struct parameters {
  int64_t levels;
  double transmission, recovery, waning, infected, high_risk, effort, care;
  amsa_reals illness;
  double shares[2];
} parameters;

static const amsa_option options[] = {
    {"levels", AMSA_INTEGER, offsetof(parameters, levels), "5", "[1,1000000]",
     "Number of actions; action a keeps the distance a / levels"},
    {"transmission", AMSA_REAL, offsetof(parameters, transmission), "0.3", "[0,inf)",
     "Infections that one case causes in a step, at the outset"},
    {"recovery", AMSA_REAL, offsetof(parameters, recovery), "0.1", "(0,1]",
     "Probability of recovering in a step"},
    {"waning", AMSA_REAL, offsetof(parameters, waning), "0", "[0,1]",
     "Probability of losing immunity in a step"},
    {"infected", AMSA_REAL, offsetof(parameters, infected), "0.01", "[0,1]",
     "Share infected at the start"},
    {"high_risk", AMSA_REAL, offsetof(parameters, high_risk), "0.2", "[0,1]",
     "The high-risk group's share of the population"},
    {"illness", AMSA_REALS, offsetof(parameters, illness), "[1,5]", "[0,inf)",
     "Cost of a step of illness, at low and at high risk"},
    {"effort", AMSA_REAL, offsetof(parameters, effort), "0.5", "[0,inf)",
     "Cost of the squared distance"},
    {"care", AMSA_REAL, offsetof(parameters, care), "0.2", "[0,inf)",
     "What the infected count their own contacts as costing"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  info->states = STATES;
  info->actions = (int)game->levels;
  info->populations = 2;
  game->shares[0] = 1 - game->high_risk;
  game->shares[1] = game->high_risk;
  info->shares = game->shares;
  info->successors = 2;
  info->aggregates = AGGREGATES;
  info->aggregation = AMSA_BY_ACTION;
  info->transition_sees = AMSA_SEES_AGGREGATES;
  return check_length("game.illness", game->illness, 2, "one for each risk group", error);
}

static double distance(const parameters *game, int64_t action) {
  return (double)action / (double)game->levels;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  const parameters *game = data;
  const double shares[STATES] = {1 - game->infected, game->infected, 0};
  for (int i = 0; i < count; i++) mass[i] = shares[first + i];
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  const parameters *game = data;
  if (state != INFECTED) return 0;
  double share = game->shares[population];
  index[0] = PREVALENCE, weight[0] = share;
  index[1] = EXPOSURE, weight[1] = share * (1 - distance(game, action));
  return AGGREGATES;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  double illness = game->illness.values[field->population];
  for (int64_t s = first; s < first + count; s++)
    for (int a = 0; a < game->levels; a++) {
      double d = distance(game, a);
      *out++ = -game->effort * d * d - (s == INFECTED ? illness + game->care * (1 - d) : 0);
    }
}

static void terminal_reward(const void *data, const amsa_field *field, int64_t first, int count,
                            double *out) {
  const parameters *game = data;
  double rest = game->illness.values[field->population] / game->recovery;
  for (int i = 0; i < count; i++) out[i] = first + i == INFECTED ? -rest : 0;
}

/* An agent stays, or moves on in the cycle susceptible, infected, recovered. */
static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const parameters *game = data;
  double onward = state == INFECTED ? game->recovery : game->waning;
  if (state == SUSCEPTIBLE)
    onward = 1 - amsa_exp(-game->transmission * (1 - distance(game, action)) *
                          field->aggregates[EXPOSURE]);
  next[0] = state, probability[0] = 1 - onward;
  next[1] = (state + 1) % STATES, probability[1] = onward;
  return 2;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const parameters *game = data;
  static const char *const states[STATES] = {"susceptible", "infected", "recovered"};
  if (axis == AMSA_AXIS_STATE) return text_label(states[index], text, size);
  if (axis == AMSA_AXIS_ACTION) return number_label(distance(game, index), text, size);
  if (axis == AMSA_AXIS_POPULATION) return text_label(index ? "high risk" : "low risk", text, size);
  return text_label(index == PREVALENCE ? "infected" : "exposure", text, size);
}

AMSA_GAME(sir) = {
    AMSA_GAME_HEADER,
    .name = "sir",
    .summary = "An epidemic in which two risk groups choose how much to distance",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 200,
    .setup = setup,
    .initial = initial,
    .reward = reward,
    .terminal_reward = terminal_reward,
    .transition = transition,
    .aggregate = aggregate,
    .label = label,
};
