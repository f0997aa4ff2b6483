/* MFGLib's conservative treasure hunting. With L the state-action distribution, D(s) is the squared
 * distance from L to "everybody is at s and stays". The first step pays nothing and leads to s' =
 * a; after it,
 *
 *   r = [a = s] r[s] (1 - D(s) / 2)      P(s'|s,a) = ([s' = a] + k) / (1 + n k),  k = c[t-1] D(s)
 */
#include "common.h"

typedef struct parameters {
  int64_t n;
  amsa_reals r, c;
} parameters;

static const amsa_option options[] = {
    {"n", AMSA_INTEGER, offsetof(parameters, n), "3", "[1,1000]", "Number of places"},
    {"r", AMSA_REALS, offsetof(parameters, r), NULL, NULL,
     "The treasure in each place; all 1 by default"},
    {"c", AMSA_REALS, offsetof(parameters, c), NULL, "[0,inf)",
     "The confusion in each step after the first; all 1 by default"},
    {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  if (game->r.count && check_length("game.r", game->r, game->n, "one for each place", error))
    return error->code;
  /* MFGLib's list has horizon - 1 entries, of which the last is never used. */
  if (game->c.rows || (game->c.count && game->c.count < info->horizon - 2))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.c: with this horizon it takes a flat list of at least %" PRId64
                     " numbers",
                     clip(info->horizon - 2, 1, INT64_MAX));
  info->states = game->n;
  info->actions = (int)game->n;
  info->aggregates = (int)(game->n * game->n);
  info->aggregation = AMSA_BY_ACTION;
  info->reward_sees = info->transition_sees = AMSA_SEES_TIME | AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)population;
  const parameters *game = data;
  return joint_weight(state * game->n + action, index, weight);
}

static double dissent(const parameters *game, const double *joint, int64_t state) {
  double sum = 0;
  for (int64_t i = 0, stay = state * game->n + state; i < game->n * game->n; i++) {
    double gap = joint[i] - (i == stay);
    sum += gap * gap;
  }
  return sum;
}

static double entry_or_one(amsa_reals list, int64_t index) {
  return index < list.count ? list.values[index] : 1;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  for (int64_t i = 0; i < count * game->n; i++) out[i] = 0;
  if (field->time == 0) return;
  for (int64_t i = 0, s = first; i < count; i++, s++)
    out[i * game->n + s] = entry_or_one(game->r, s) * (1 - dissent(game, field->aggregates, s) / 2);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const parameters *game = data;
  double k = 0;
  if (field->time > 0)
    k = entry_or_one(game->c, field->time - 1) * dissent(game, field->aggregates, state);
  for (int64_t s = 0; s < game->n; s++) {
    next[s] = s;
    probability[s] = ((s == action) + k) / (1 + (double)game->n * k);
  }
  return (int)game->n;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const parameters *game = data;
  if (axis != AMSA_AXIS_AGGREGATE) return AMSA_NO_LABEL;
  return pair_label("state", "action", index, game->n, text, size);
}

AMSA_GAME(conservative_treasure_hunting) = {
    AMSA_GAME_HEADER,
    .name = "conservative_treasure_hunting",
    .summary = "Hunters find treasure only where all agree to stay (MFGLib)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 6,
    .setup = setup,
    .reward = reward,
    .transition = transition,
    .aggregate = aggregate,
    .label = label,
};
