/* MFGLib's linear-quadratic game: agents at x with control u want to be near the mean position M.
 *
 *   x' = round(x + (k (M - x) + u) delta + sigma z sqrt(delta)),  z = j sigma,  j = -3..3
 *   r  = delta (-u^2 / 2 + q u (M - x) - kappa (M - x)^2 / 2)
 *
 * The last step of a finite horizon pays -c_term (M - x)^2 / 2 instead. */
#include "common.h"

enum { REACH = 3, NOISES = 2 * REACH + 1 };

typedef struct parameters {
  int64_t el, m;
  double sigma, delta, k, q, kappa, c_term;
  int64_t last_step; /* -1 in a stationary game */
  double jump[NOISES], chance[NOISES];
} parameters;

static const amsa_option options[] = {
    {"el", AMSA_INTEGER, offsetof(parameters, el), "5", "[0,999999999]", "Positions are -el to el"},
    {"m", AMSA_INTEGER, offsetof(parameters, m), "2", "[0,499999]", "Controls are -m to m"},
    {"sigma", AMSA_REAL, offsetof(parameters, sigma), "3", "[0,1e100]", "Size of the noise"},
    {"delta", AMSA_REAL, offsetof(parameters, delta), "0.1", "(0,1e100]", "Length of a step"},
    {"k", AMSA_REAL, offsetof(parameters, k), "1", "[-1e100,1e100]", "Drift towards the mean"},
    {"q", AMSA_REAL, offsetof(parameters, q), "0.01", NULL, "Reward for steering towards the mean"},
    {"kappa", AMSA_REAL, offsetof(parameters, kappa), "0.5", NULL,
     "Cost of the distance to the mean"},
    {"c_term", AMSA_REAL, offsetof(parameters, c_term), "1", NULL, "That cost in the last step"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  parameters *game = data;
  int finite = info->criterion == AMSA_FINITE;
  double total = 0;
  for (int j = 0; j < NOISES; j++) {
    double z = (j - REACH) * game->sigma;
    game->jump[j] = game->sigma * z * sqrt(game->delta);
    game->chance[j] = amsa_exp(-z * z / 2);
    total += game->chance[j];
  }
  for (int j = 0; j < NOISES; j++) game->chance[j] /= total;
  game->last_step = finite ? info->horizon - 1 : -1;
  info->states = 2 * game->el + 1;
  info->actions = (int)(2 * game->m + 1);
  info->aggregates = 1;
  info->reward_sees = AMSA_SEES_AGGREGATES | (finite ? AMSA_SEES_TIME : 0);
  info->transition_sees = AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)population, (void)action;
  const parameters *game = data;
  index[0] = 0;
  weight[0] = (double)(state - game->el);
  return state != game->el;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  for (int64_t s = first; s < first + count; s++) {
    double gap = field->aggregates[0] - (double)(s - game->el);
    for (int64_t control = -game->m; control <= game->m; control++) {
      double u = (double)control;
      double running = -u * u / 2 + game->q * u * gap - game->kappa * gap * gap / 2;
      *out++ =
          field->time == game->last_step ? -game->c_term * gap * gap / 2 : game->delta * running;
    }
  }
}

/* The next state, which is monotone in the mean and in the noise. */
static int64_t landing(const parameters *game, int64_t state, int action, double mean, int noise) {
  double edge = (double)game->el, x = (double)state - edge, u = (double)(action - game->m);
  mean = fmin(fmax(mean, -edge), edge);
  double to = rint(x + (game->k * (mean - x) + u) * game->delta + game->jump[noise]);
  return (int64_t)(fmin(fmax(to, -edge), edge) + edge);
}

/* The row lists every state that some mean would lead to. */
static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const parameters *game = data;
  double highest_drift = game->k > 0 ? INFINITY : -INFINITY;
  int64_t lowest = landing(game, state, action, -highest_drift, 0);
  int count = (int)(landing(game, state, action, highest_drift, NOISES - 1) - lowest + 1);
  for (int i = 0; i < count; i++) next[i] = lowest + i, probability[i] = 0;
  for (int j = 0; j < NOISES; j++)
    probability[landing(game, state, action, field->aggregates[0], j) - lowest] += game->chance[j];
  return count;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const parameters *game = data;
  if (axis == AMSA_AXIS_STATE) return number_label((double)(index - game->el), text, size);
  if (axis == AMSA_AXIS_ACTION) return number_label((double)(index - game->m), text, size);
  return axis == AMSA_AXIS_AGGREGATE ? text_label("mean", text, size) : AMSA_NO_LABEL;
}

AMSA_GAME(linear_quadratic) = {
    AMSA_GAME_HEADER,
    .name = "linear_quadratic",
    .summary = "Agents steer towards their mean position (MFGLib)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 4,
    .setup = setup,
    .reward = reward,
    .transition = transition,
    .aggregate = aggregate,
    .label = label,
};
