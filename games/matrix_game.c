/* One state and a payoff matrix. The discount is 0 by default, so that values and gaps are those of
 * a single play. */
#include "common.h"

#include <string.h>

typedef struct parameters {
  amsa_reals payoff;
} parameters;

static const amsa_option options[] = {{"payoff", AMSA_REALS, offsetof(parameters, payoff),
                                       "[[0, -0.25, 0.5], [0.25, 0, -1], [-0.5, 1, 0]]", NULL,
                                       "What player 1 wins, in a row for each of their actions; by "
                                       "default rock, paper, scissors with unequal stakes"},
                                      {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  amsa_reals payoff = ((const parameters *)data)->payoff;
  if (payoff.rows == 0 || payoff.count == 0)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.payoff: it takes a list of rows, such as [[1, -1], [-1, 1]]");
  if (check_product("game.payoff", "pairs of actions", (double)payoff.count, 1e6, error))
    return error->code;
  info->states = 1;
  info->actions = (int)payoff.rows;
  info->actions2 = (int)(payoff.count / payoff.rows);
  if (isnan(info->discount)) info->discount = 0;
  return AMSA_OK;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)field, (void)first;
  amsa_reals payoff = ((const parameters *)data)->payoff;
  memcpy(out, payoff.values, (size_t)(count * payoff.count) * sizeof *out);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int pair,
                      int64_t *next, double *probability) {
  (void)data, (void)field, (void)pair;
  return move_to(state, next, probability);
}

AMSA_GAME(matrix_game) = {
    AMSA_GAME_HEADER,
    .name = "matrix_game",
    .summary = "A two-player zero-sum game given by its payoff matrix",
    .options = options,
    .data_size = sizeof(parameters),
    .kind = AMSA_ZERO_SUM,
    .criterion = AMSA_DISCOUNTED,
    .setup = setup,
    .reward = reward,
    .transition = transition,
};
