/* The best response in a stationary game. Sweeps are the cheaper way on a large game;
 * policy iteration (Howard's, for several closed classes) finishes what that leaves. */
#include "dp/dp.h"

#include <float.h>

enum { MOST_SWITCHES = 32, MOST_SWEEPS = 1000 };

static bool is_average(const amsa_dp *dp) { return dp->model->info->criterion == AMSA_AVERAGE; }

/* Moves dp->best towards its backup, and leaves the difference in dp->spare. */
AMSA_VECTORISED(static, sweep, (amsa_dp * dp, double damping), (dp, damping)) {
  amsa_model *model = dp->model;
  const double *shared = amsa_model_share(model, dp->best, 0);
  double *q = dp->tile[0], top[AMSA_LANES];
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    double *restrict best = dp->best + tile * AMSA_LANES;
    double *restrict change = dp->spare + tile * AMSA_LANES;
    amsa_tile_q(model, tile, dp->rewards + tile * AMSA_LANES * model->actions, shared, q);
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), q, top);
    for (int l = 0; l < AMSA_LANES; l++) change[l] = top[l] - best[l];
    for (int l = 0; l < AMSA_LANES; l++) best[l] += damping * change[l];
  }
}

/* The values are final beside the largest. Sweeps on until they are so beside ordinary ones. */
static bool refine_values(amsa_dp *dp, double largest) {
  double discount = dp->model->info->discount;
  double wanted = AMSA_WIDE_RANGE * dp->chain.ordinary / (1 - discount);
  while (largest > wanted) {
    largest *= discount;
    if (!amsa_dp_spend(dp)) return false;
    sweep(dp, 1);
    if (amsa_space_largest(&dp->model->space, dp->model->space.nodes, dp->spare) <= 2e-15 * wanted)
      break;
  }
  return true;
}

/* Once the last sweep changed all values alike, to rounding, adds what all later ones would
 * (MacQueen, 1966). A chain that mixes then needs as few sweeps at any discount. */
static bool extrapolate(amsa_dp *dp, double largest) {
  const amsa_space *space = &dp->model->space;
  double discount = dp->model->info->discount, reach[2] = {-INFINITY, -INFINITY};
  double ordinary = fmin(largest, AMSA_WIDE_RANGE * dp->chain.ordinary);
  for (int64_t tile = 0; tile < space->tiles; tile++)
    for (int64_t i = tile * AMSA_LANES, end = i + amsa_tile_lanes(space, tile); i < end; i++) {
      double rounding = 8 * DBL_EPSILON * (fabs(dp->best[i]) + ordinary);
      reach[0] = fmax(reach[0], dp->spare[i] - rounding);
      reach[1] = fmax(reach[1], -dp->spare[i] - rounding);
    }
  amsa_comm_max(space->comm, 2, reach);
  if (reach[0] > -reach[1]) return false;
  if (is_average(dp) || (reach[0] <= 0 && reach[1] <= 0)) return true;
  double rest = discount / (1 - discount) * (reach[0] - reach[1]) / 2;
  for (int64_t i = 0; i < space->nodes; i++) dp->best[i] += rest;
  amsa_space_clear_padding(space, 1, dp->best);
  return true;
}

/* Returns whether the values are final, which it can tell only with a discount. Otherwise it still
 * carries them across the game, which policy iteration does by one state a round. */
static bool iterate_values(amsa_dp *dp) {
  const amsa_space *space = &dp->model->space;
  double leak = 1 - dp->model->info->discount;
  if (dp->chain.direct_first) return false;
  int64_t sweeps = leak > AMSA_SLOW_LEAK ? INT64_MAX : leak > 0 ? 1 : MOST_SWEEPS;
  if (leak > 0) amsa_modified_iteration(dp, 0, 0, NULL);
  for (int64_t done = 0; done < sweeps && amsa_dp_spend(dp); done++) {
    if (leak > 0 && done == 0)
      amsa_combine(space->nodes, 1, dp->best, 1, dp->spare, dp->best);
    else
      sweep(dp, is_average(dp) ? 0.8 : 1);
    if ((done + (leak == 0)) % 8) continue;
    /* The error is at most change / leak. */
    double size[2] = {amsa_largest(space->nodes, dp->spare), amsa_largest(space->nodes, dp->best)};
    amsa_comm_max(space->comm, 2, size);
    if (!is_average(dp) && size[0] <= amsa_final_change(leak) * size[1])
      return refine_values(dp, size[1]);
    if (extrapolate(dp, size[1]) && is_average(dp)) break;
  }
  return false;
}

typedef struct {
  bool first;
  bool several;  /* the gains differ, and dp->drift is theirs */
  bool sweeping; /* each value also becomes that of the action chosen */
  double largest_reward, tolerance;
  double *switches; /* a vector: how often each node has changed its action */
  double *response; /* if set, it is written and the choice is left alone */
  bool changed;
} improvement;

/* The size of the terms whose rounding a node's comparisons must ignore, besides its own value. A
 * node that keeps switching is chasing the rounding of larger ones. */
AMSA_INLINE double noise_size(const amsa_dp *dp, const improvement *round, int64_t node) {
  return round->switches[node] < MOST_SWITCHES ? dp->chain.ordinary : round->largest_reward;
}

/* Q less the bias, if wells have made that too large to subtract. It is the gain for the present
 * choice, and no more than is certain for the others. */
static bool find_sure_q(amsa_dp *dp, int64_t tile, const improvement *round, double *q) {
  if (round->first || round->sweeping || round->response ||
      !amsa_chain_contrast(&dp->chain, tile, round->tolerance, q))
    return false;
  int64_t rows = (int64_t)dp->model->actions * AMSA_LANES;
  for (int64_t i = 0; i < rows; i++)
    q[i] = dp->choice[tile * rows + i] == 1 ? dp->gain[tile * AMSA_LANES + i % AMSA_LANES]
                                            : dp->rewards[tile * rows + i] + q[i];
  return true;
}

/* After a gain was found. */
static void compare_gains(amsa_dp *dp, improvement *round, bool of_choice) {
  round->several = amsa_span(dp->model, dp->gain) > 1e-12 * dp->chain.ordinary;
  if (!round->several) return;
  double *noise = dp->chain.high;
  for (int64_t node = 0; node < dp->model->space.nodes; node++)
    noise[node] = 100 * round->tolerance * fmax(noise_size(dp, round, node), fabs(dp->gain[node]));
  amsa_drift_find(dp, noise, of_choice);
}

/* Q of a tile for dp->best. */
AMSA_INLINE double *rank_actions(amsa_dp *dp, int64_t tile, const double *values,
                                 const improvement *round) {
  amsa_model *model = dp->model;
  double *q = dp->tile[0];
  if (!is_average(dp) || !find_sure_q(dp, tile, round, q))
    amsa_tile_q(model, tile, dp->rewards + tile * model->actions * AMSA_LANES, values, q);
  if (round->several) amsa_drift_bar(dp, tile, q);
  return q;
}

/* Gives a lane its best action, unless the present choice is within `slack` of that. */
static bool improve_lane(int actions, const double *barred, const double *q, double top,
                         double slack, double *choice) {
  int64_t chosen = -1, rows = (int64_t)actions * AMSA_LANES;
  for (int64_t row = 0; row < rows; row += AMSA_LANES) {
    if (choice[row] == 1 && q[row] >= top - slack) return false;
    if (chosen < 0 && q[row] == top && !(barred && barred[row] != 0)) chosen = row;
  }
  for (int64_t row = 0; row < rows; row += AMSA_LANES) choice[row] = row == chosen;
  return true;
}

AMSA_VECTORISED(static, improve, (amsa_dp * dp, improvement *round), (dp, round)) {
  amsa_model *model = dp->model;
  int actions = model->actions;
  const double *values = amsa_model_share(model, dp->best, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    int64_t row = tile * AMSA_LANES * actions;
    const double *barred = amsa_tile_barred(model, tile);
    const double *q = rank_actions(dp, tile, values, round);
    double top[AMSA_LANES];
    amsa_tile_best(actions, barred, q, top);
    if (round->response) amsa_tile_response(actions, barred, q, top, round->response + row);
    for (int l = 0; !round->response && l < AMSA_LANES; l++) {
      int64_t node = tile * AMSA_LANES + l;
      double size = noise_size(dp, round, node) + fabs(top[l]);
      bool changed =
          improve_lane(actions, barred ? barred + l : NULL, q + l, top[l],
                       round->first ? -INFINITY : round->tolerance * size, dp->choice + row + l);
      round->switches[node] += changed && !round->sweeping;
      round->changed |= changed;
    }
    for (int64_t i = 0; round->sweeping && i < (int64_t)actions * AMSA_LANES; i++)
      if (dp->choice[row + i] == 1) dp->best[tile * AMSA_LANES + i % AMSA_LANES] = q[i];
  }
}

static bool evaluate_choice(amsa_dp *dp, improvement *round) {
  const amsa_space *space = &dp->model->space;
  if (is_average(dp)) {
    if (!amsa_find_gain(dp, dp->choice)) return false;
    compare_gains(dp, round, true);
  }
  if (is_average(dp) ? !amsa_find_bias(dp, dp->best)
                     : !amsa_stationary_values(dp, dp->choice, dp->best))
    return false;
  if (amsa_space_largest(space, space->nodes, dp->best) < INFINITY) return true;
  dp->budget->failure = "some policy earns without end, so with a discount of 1 the optimum is "
                        "infinite; lower game.discount, or set game.criterion=average";
  return false;
}

static const double widest_tolerance = 1e-11;

/* Improvements that call for further ones travel a state at a time. Where a solve is dear, they are
 * followed by sweeps until they die out (modified policy iteration). */
static void follow_improvements(amsa_dp *dp, improvement round) {
  round.first = false;
  round.sweeping = true;
  round.tolerance = widest_tolerance;
  for (int done = 0, calm = 0; done < MOST_SWEEPS && calm < 8 && amsa_dp_spend(dp); done++) {
    round.changed = false;
    improve(dp, &round);
    calm = amsa_comm_any(dp->model->space.comm, round.changed) ? 0 : calm + 1;
  }
}

/* The tolerance grows slowly, so that the solver's error cannot keep two equal actions in turn. */
static bool iterate_policies(amsa_dp *dp, improvement *round) {
  for (; amsa_dp_spend(dp); round->first = false) {
    round->changed = false;
    improve(dp, round);
    if (!amsa_comm_any(dp->model->space.comm, round->changed)) return true;
    if (!is_average(dp) && !dp->chain.direct_first) follow_improvements(dp, *round);
    round->tolerance = fmin(1.2 * round->tolerance, widest_tolerance);
    if (!evaluate_choice(dp, round)) return false;
  }
  return false;
}

/* With `chosen`, from the policy in dp->choice. Its actions are given up only for clearly better
 * ones, which is needed where episodes end: a free loop then ties with the best action. */
static bool search(amsa_dp *dp, bool chosen, improvement *round) {
  const amsa_model *model = dp->model;
  bool episodic = amsa_game_is_episodic(model->info);
  bool rough = episodic || (is_average(dp) && !dp->chain.direct_first); /* are its solves */
  *round =
      (improvement){.first = !chosen && !episodic,
                    .largest_reward = amsa_space_largest(&model->space, model->table, dp->rewards),
                    .tolerance = rough ? widest_tolerance : 1e-14,
                    .switches = dp->spare};
  if (episodic && !chosen && !amsa_episodes_first_policy(dp)) return false;
  bool final = round->first && iterate_values(dp);
  memset(round->switches, 0, (size_t)model->space.nodes * sizeof(double));
  if (round->first && is_average(dp)) compare_gains(dp, round, false);
  if (!round->first && !evaluate_choice(dp, round)) return false;
  return final || iterate_policies(dp, round);
}

/* With the average reward it may be best to pay a penalty once, on the way to a better closed
 * class. The rounding of that state's bias would hide the gain, so the search begins with mild
 * penalties. */
static bool find_best(amsa_dp *dp, improvement *round) {
  const amsa_model *model = dp->model;
  double mild = -1e5 * dp->chain.ordinary, *rewards = dp->rewards;
  bool harsh = false;
  for (int64_t i = 0; is_average(dp) && i < model->table; i++) harsh |= rewards[i] < mild;
  if (!is_average(dp) || !amsa_comm_any(model->space.comm, harsh)) return search(dp, false, round);
  amsa_arena scratch = {0};
  double *raised = dp->rewards = AMSA_NEW(&scratch, double, model->table);
  *round = (improvement){0};
  bool found = !amsa_comm_any(model->space.comm, !raised);
  for (int64_t i = 0; found && raised && i < model->table; i++) raised[i] = fmax(rewards[i], mild);
  memset(dp->best, 0, (size_t)model->space.nodes * sizeof(double));
  memset(dp->gain, 0, (size_t)model->space.nodes * sizeof(double));
  found = found && search(dp, false, round);
  dp->rewards = rewards;
  amsa_arena_release(&scratch);
  return found && search(dp, true, round);
}

bool amsa_best_response(amsa_dp *dp, double *response) {
  improvement round;
  if (!find_best(dp, &round)) return false;
  round.response = response;
  if (response) improve(dp, &round);
  return true;
}

bool amsa_best_policy(amsa_dp *dp) {
  improvement round;
  bool found = find_best(dp, &round);
  if (round.first) improve(dp, &round);
  return found;
}

/* With d = T V - V, the best values lie within T V + discount / (1 - discount) [min d, max d]. */
bool amsa_approach_values(amsa_dp *dp, const double *policy, double slack) {
  const amsa_space *space = &dp->model->space;
  double discount = dp->model->info->discount, ahead = discount / (1 - discount);
  amsa_mean_rewards(dp, policy, dp->reward);
  amsa_chain_set(&dp->chain, policy, dp->budget);
  if (!amsa_chain_approach(&dp->chain, discount, dp->reward, slack, dp->own)) return false;
  if (slack == 0) return amsa_best_policy(dp);
  double span = 2 * slack / (1 + ahead);
  amsa_range d = amsa_modified_iteration(dp, span, span, NULL);
  if (ahead * amsa_range_width(d) > 2 * slack) return amsa_best_policy(dp);
  double rest = ahead * (d.least + d.most) / 2;
  for (int64_t i = 0; i < space->nodes; i++) dp->best[i] = dp->best[i] + dp->spare[i] + rest;
  amsa_space_clear_padding(space, 1, dp->best);
  return true;
}
