/* A policy's values in a stationary game.
 *
 * With a discount of 1, an episode has ended once nothing more is paid, so an absorbing goal is an
 * end, and so is a free loop for a policy that stays in it. Whether a policy ends is read from the
 * graph of its transitions, since no tolerance can tell never from late. */
#include "dp/dp.h"

/* Of one node of a tile. Each pointer is at its first action, and `barred` may be NULL. */
typedef struct {
  const double *chance; /* that the action leads to a marked node */
  const double *policy, *barred, *reward;
  double *choice;
  int64_t rows;
} options;

/* Whether an unmarked node is to be marked. */
typedef bool rule(const options *node);

static void choose(const options *node, int64_t chosen) {
  for (int64_t row = 0; row < node->rows; row += AMSA_LANES) node->choice[row] = row == chosen;
}

static bool policy_may_enter(const options *node) {
  for (int64_t row = 0; row < node->rows; row += AMSA_LANES)
    if (node->policy[row] > 0 && node->chance[row] > 0) return true;
  return false;
}

/* Chooses the action that is likeliest to. */
static bool can_enter(const options *node) {
  int64_t best = 0;
  for (int64_t row = 0; row < node->rows; row += AMSA_LANES)
    if (node->chance[row] > node->chance[best]) best = row;
  if (node->chance[best] > 0) choose(node, best);
  return node->chance[best] > 0;
}

/* If it can stay outside for free, it chooses to. */
static bool must_pay_or_enter(const options *node) {
  for (int64_t row = 0; row < node->rows; row += AMSA_LANES) {
    if (node->reward[row] != 0 || node->chance[row] > 0 || (node->barred && node->barred[row] != 0))
      continue;
    choose(node, row);
    return false;
  }
  return true;
}

static bool spread_in_tile(amsa_dp *dp, int64_t tile, rule *marks, const double *shared,
                           double *marked) {
  amsa_model *model = dp->model;
  int lanes = amsa_tile_lanes(&model->space, tile), open = 0;
  for (int l = 0; l < lanes; l++) open += marked[l] == 0;
  if (!open) return false;
  amsa_model_backup(model, tile, shared, dp->tile[0]);
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  bool grown = false;
  for (int64_t l = 0, at = tile * rows; l < lanes; l++, at++) {
    options node = {.chance = dp->tile[0] + l,
                    .policy = dp->chain.policy + at,
                    .barred = model->barred ? model->barred + at : NULL,
                    .reward = dp->rewards + at,
                    .choice = dp->choice + at,
                    .rows = rows};
    if (marked[l] != 0 || !marks(&node)) continue;
    marked[l] = 1;
    grown = true;
  }
  return grown;
}

/* Marks nodes with 1, against the direction of the transitions, until the rule finds no more. */
static bool spread(amsa_dp *dp, rule *marks, double *marked) {
  const amsa_space *space = &dp->model->space;
  while (amsa_dp_spend(dp)) {
    const double *shared = amsa_model_share(dp->model, marked, 0);
    bool grown = false;
    for (int64_t tile = 0; tile < space->tiles; tile++)
      grown |= spread_in_tile(dp, tile, marks, shared, marked + tile * AMSA_LANES);
    if (!amsa_comm_any(space->comm, grown)) return true;
  }
  return false;
}

/* Returns whether any node is then marked. */
static bool invert(const amsa_space *space, double *marked) {
  for (int64_t i = 0; i < space->local_states; i++) marked[i] = 1 - marked[i];
  return amsa_space_largest(space, space->nodes, marked) > 0;
}

/* The sign of the average reward, at the nodes in dp->gain from which the policy may not end. */
static bool value_endless(amsa_dp *dp, double *value) {
  const amsa_space *space = &dp->model->space;
  for (int64_t i = 0; i < space->nodes; i++) value[i] = dp->gain[i] != 0 ? -INFINITY : value[i];
  if (!amsa_chain_limit(&dp->chain, AMSA_VALUES, dp->reward)) return false;
  for (int64_t i = 0; i < space->nodes; i++)
    if (dp->gain[i] != 0 && dp->reward[i] > 0) value[i] = INFINITY;
  return true;
}

/* dp->correction, if there is one, marks the nodes whose value may not be 0. */
static bool sum_episodes(amsa_dp *dp, const double *reward, double *value) {
  dp->chain.unfinished = dp->correction;
  bool found = amsa_chain_solve(&dp->chain, AMSA_VALUES, 1, reward, value);
  dp->chain.unfinished = NULL;
  return found;
}

/* From the policy's mean rewards in dp->reward. */
static bool value_episodes(amsa_dp *dp, double *value) {
  const amsa_space *space = &dp->model->space;
  double *marked = dp->gain, *reward = dp->reward;
  for (int64_t i = 0; i < space->nodes; i++) marked[i] = reward[i] != 0;
  if (!spread(dp, policy_may_enter, marked)) return false; /* will be paid again */
  for (int64_t i = 0; i < space->nodes; i++)
    if (marked[i] == 0 || !isfinite(value[i])) value[i] = 0;
  if (dp->correction) amsa_dp_copy(dp, dp->correction, marked);
  invert(space, marked);
  if (!spread(dp, policy_may_enter, marked)) return false; /* may end */
  bool endless = invert(space, marked);
  if (!endless) return sum_episodes(dp, reward, value);

  if (!spread(dp, policy_may_enter, marked)) return false; /* may never end */
  for (int64_t i = 0; i < space->nodes; i++) {
    dp->spare[i] = marked[i] != 0 ? 0 : reward[i];
    value[i] = 0;
    if (dp->correction && marked[i] != 0) dp->correction[i] = 0;
  }
  return sum_episodes(dp, dp->spare, value) && value_endless(dp, value);
}

bool amsa_episodes_first_policy(amsa_dp *dp) {
  const amsa_space *space = &dp->model->space;
  double *marked = dp->gain;
  memset(marked, 0, (size_t)space->nodes * sizeof(double));
  amsa_policy_uniform(dp->model, dp->choice); /* for the padding */
  amsa_chain_set(&dp->chain, dp->choice, dp->budget);
  if (!spread(dp, must_pay_or_enter, marked)) return false;
  invert(space, marked);
  if (!spread(dp, can_enter, marked)) return false;
  if (!invert(space, marked)) return true;
  dp->budget->failure = "from some state no policy ever stops being paid, so with a discount of "
                        "1 its value is not finite; lower game.discount, or set "
                        "game.criterion=average";
  return false;
}

AMSA_VECTORISED(, amsa_mean_rewards, (const amsa_dp *dp, const double *policy, double *mean),
                (dp, policy, mean)) {
  int actions = dp->model->actions;
  for (int64_t node = 0; node < dp->model->space.nodes; node += AMSA_LANES)
    amsa_tile_average(actions, policy + node * actions, dp->rewards + node * actions, mean + node);
}

bool amsa_find_gain(amsa_dp *dp, const double *policy) {
  amsa_mean_rewards(dp, policy, dp->reward);
  amsa_chain_set(&dp->chain, policy, dp->budget);
  amsa_dp_copy(dp, dp->gain, dp->reward);
  return amsa_chain_limit(&dp->chain, AMSA_VALUES, dp->gain);
}

bool amsa_find_bias(amsa_dp *dp, double *value) {
  for (int64_t i = 0; i < dp->model->space.nodes; i++) dp->reward[i] -= dp->gain[i];
  return amsa_chain_solve(&dp->chain, AMSA_VALUES, 1, dp->reward, value);
}

bool amsa_stationary_values(amsa_dp *dp, const double *policy, double *value) {
  const amsa_game_info *info = dp->model->info;
  if (info->criterion == AMSA_AVERAGE)
    return amsa_find_gain(dp, policy) && amsa_find_bias(dp, value);
  amsa_mean_rewards(dp, policy, dp->reward);
  amsa_chain_set(&dp->chain, policy, dp->budget);
  if (amsa_game_is_episodic(info)) return value_episodes(dp, value);
  return amsa_chain_solve(&dp->chain, AMSA_VALUES, info->discount, dp->reward, value);
}
