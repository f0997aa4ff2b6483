/* What is measured in one episode.
 *
 * A deviator's gain is small beside the luck of one player's path, so that luck is taken out with
 * terms of mean zero. With V and Q the best response's values in the limit, a step counts as
 *
 *   r + discount P V(s,a) - V(s) - (Q(s,a) - the mean of Q(s,.) under the player's policy),
 *
 * where r and P are those in the players' own crowd. The discounted sum of these has the mean of
 * the player's return less V at the start, which is the same with and without deviating. */
#include "simulate/simulate.h"

#include <math.h>

static bool has_ended(const amsa_players *players) {
  int64_t horizon = players->limit->model->info->horizon;
  return horizon && players->step == horizon;
}

static double smoothed_reward(const amsa_players *players, int64_t player) {
  const amsa_limit *limit = players->limit;
  amsa_model *model = limit->model;
  const amsa_group *own = &players->group[players->group_of[player]];
  int64_t layer = amsa_limit_layer(limit, players->step), nodes = model->space.nodes;
  double counted = own->reward - limit->value[layer * nodes + own->node];
  if (has_ended(players)) return counted;

  const double *later = limit->value + amsa_limit_layer(limit, players->step + 1) * nodes;
  int population = (int)(player / players->each);
  int count = amsa_model_row(model, &players->crowd, own->node, own->action);
  double expected = 0;
  for (int i = 0; i < count; i++)
    expected += model->row_probability[i] *
                later[amsa_space_node(&model->space, model->row_next[i], population)];
  if (player != players->deviator)
    counted -= limit->luck[layer * model->table + amsa_limit_row(limit, own->node, own->action)];
  return counted + model->info->discount * expected;
}

static void add_returns(const amsa_players *players, double weight, double *returns) {
  const amsa_space *space = &players->limit->model->space;
  for (const amsa_group *group = players->group; group < players->group + players->groups; group++)
    returns[amsa_tile_population(space, group->node / AMSA_LANES)] +=
        weight * group->reward * (group->count / (double)players->each);
}

/* The total variation is the mass by which the histogram exceeds the limit. */
static void add_distances(const amsa_players *players, double weight, double *distances) {
  const amsa_limit *limit = players->limit;
  const amsa_space *space = &limit->model->space;
  const double *density =
      limit->flow.density + amsa_limit_layer(limit, players->step) * space->nodes;
  for (int64_t i = 0; i < players->places; i++) {
    uint32_t node = players->place[i];
    double excess = players->density[node] - density[node];
    if (excess > 0) distances[amsa_tile_population(space, node / AMSA_LANES)] += weight * excess;
  }
}

static void keep_trajectories(amsa_simulation *simulation, int64_t episode) {
  const amsa_players *players = &simulation->players;
  const amsa_space *space = &players->limit->model->space;
  int64_t kept = simulation->settings.trajectories;
  int64_t at = (episode * simulation->settings.steps + players->step) * space->populations * kept;
  for (int p = 0; p < space->populations; p++)
    for (int64_t i = 0; i < kept; i++, at++) {
      const amsa_group *own = &players->group[players->group_of[p * players->each + i]];
      simulation->states[at] = (uint32_t)amsa_node_state(space, own->node);
      simulation->actions[at] = (uint32_t)own->action;
      simulation->rewards[at] = own->reward;
    }
}

/* All follow the policy, and each population's first player is the one who might deviate. */
static void observe(amsa_simulation *simulation, int64_t episode, double weight) {
  const amsa_players *players = &simulation->players;
  int populations = players->limit->model->space.populations;
  int64_t at = episode * populations;
  add_returns(players, weight, simulation->sample[AMSA_PLAYERS_RETURN] + at);
  for (int p = 0; p < populations; p++)
    simulation->sample[AMSA_GAIN][at + p] -=
        players->limit->missing ? NAN : weight * smoothed_reward(players, p * players->each);
  if (has_ended(players)) return;
  add_distances(players, 1 / (double)simulation->settings.steps,
                simulation->sample[AMSA_DISTANCE] + at);
  keep_trajectories(simulation, episode);
}

/* The first player of the deviating population takes the best response; -1 is for none. */
static void play(amsa_simulation *simulation, int64_t episode, int deviating) {
  amsa_players *players = &simulation->players;
  const amsa_model *model = players->limit->model;
  const amsa_game_info *info = model->info;
  int64_t steps = simulation->settings.steps;
  int64_t paid = steps + (info->horizon && model->game->calls.terminal_reward);
  double weight = info->criterion == AMSA_AVERAGE ? 1 / (double)steps : 1;
  amsa_players_start(players, (uint64_t)simulation->settings.seed, simulation->first + episode,
                     deviating < 0 ? -1 : deviating * players->each);
  for (int64_t step = 0; step < paid && !model->fault.code; step++) {
    if (step > 0) amsa_players_move(players);
    amsa_players_choose(players, step);
    amsa_players_pay(players);
    if (deviating < 0)
      observe(simulation, episode, weight);
    else
      simulation->sample[AMSA_GAIN][episode * info->populations + deviating] +=
          weight * smoothed_reward(players, players->deviator);
    weight *= info->discount;
  }
}

void amsa_simulate_episode(amsa_simulation *simulation, int64_t episode) {
  const amsa_limit *limit = simulation->players.limit;
  play(simulation, episode, -1);
  for (int p = 0; !limit->missing && p < limit->model->space.populations; p++)
    play(simulation, episode, p);
}
