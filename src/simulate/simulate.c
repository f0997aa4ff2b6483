#include "simulate/simulate.h"

#include <inttypes.h>
#include <math.h>

#define FIELD(name) offsetof(amsa_simulation_settings, name)

static const amsa_option options[] = {
    {"players", AMSA_INTEGER, FIELD(players), NULL, "[1,2000000000]",
     "Players in each population of a mean-field game"},
    {"episodes", AMSA_INTEGER, FIELD(episodes), NULL, "[1,1000000000]",
     "Independent plays of the game; 1000, or as few as 10 where those would take long"},
    {"steps", AMSA_INTEGER, FIELD(steps), NULL, "[1,1000000000]",
     "Steps of an episode in a stationary game; 1000, or until the discount has fallen to 1e-6"},
    {"seed", AMSA_INTEGER, FIELD(seed), "0", "[0,inf)", "Seed of the players' random numbers"},
    {"trajectories", AMSA_INTEGER, FIELD(trajectories), NULL, "[0,inf)",
     "Players of each population whose paths --output saves; all, or as many as fill 200 MB"},
    {0}};

const amsa_option *amsa_simulation_options(void) { return options; }

static const char *const measure_names[AMSA_MEASURES] = {"return", "distance", "gain"};

static const double most_players = 2e9, most_steps = 1e9;
static const double default_work = 5e7, default_trajectory_bytes = 2e8, bytes_of_a_move = 16;

int amsa_simulation_resolve_steps(amsa_simulation_settings *settings, const amsa_game_info *info,
                                  amsa_error *error) {
  if (settings->steps == AMSA_UNSET) {
    double steps = info->horizon ? (double)info->horizon : 1000;
    if (info->criterion == AMSA_DISCOUNTED)
      steps = fmax(1, ceil(amsa_log(1e-6) / amsa_log(info->discount)));
    if (steps > most_steps)
      return amsa_fail(error, AMSA_BAD_INPUT, "steps: this discount would take %.3g; set fewer",
                       steps);
    settings->steps = (int64_t)steps;
  }
  if (!info->horizon || settings->steps == info->horizon) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "steps: an episode of a finite game lasts its horizon, %" PRId64, info->horizon);
}

/* `moves` are those of one player of each population in all episodes. */
static int resolve_trajectories(amsa_simulation_settings *settings, double moves, bool saved,
                                amsa_error *error) {
  if (settings->trajectories > 0 && !saved)
    return amsa_fail(error, AMSA_BAD_INPUT, "trajectories: they need a file; add --output FILE.h5");
  bool chosen = settings->trajectories != AMSA_UNSET;
  if (!chosen)
    settings->trajectories =
        saved ? (int64_t)(default_trajectory_bytes / bytes_of_a_move / moves) : 0;
  if (settings->trajectories >= settings->players)
    settings->trajectories = settings->players;
  else if (saved && !chosen)
    amsa_note(error,
              "the paths of %" PRId64 " players are saved; trajectories=%" PRId64
              " would save all, in %.3g GB",
              settings->trajectories, settings->players,
              bytes_of_a_move * moves * (double)settings->players / 1e9);
  return AMSA_OK;
}

/* A step visits the players, the rows that they occupy, and all states if there are aggregates. */
static int64_t default_episodes(const amsa_simulation_settings *settings,
                                const amsa_game_info *info) {
  double players = (double)settings->players * info->populations, rows = amsa_game_rows(info);
  double step = players + fmin(players, rows) * info->mean_successors;
  if (info->aggregates) step += info->aggregation == AMSA_BY_ACTION ? rows : rows / info->actions;
  return (int64_t)fmin(fmax(default_work / step / (double)settings->steps, 10), 1000);
}

int amsa_simulation_resolve(amsa_simulation_settings *settings, const amsa_game_info *info,
                            bool saved, amsa_error *error) {
  if (settings->players == AMSA_UNSET)
    return amsa_fail(error, AMSA_BAD_INPUT, "players: say how many, such as players=1000");
  if ((double)settings->players * info->populations > most_players)
    return amsa_fail(error, AMSA_BAD_INPUT, "players: all %d populations together can have %.0f",
                     info->populations, most_players);
  AMSA_TRY(amsa_simulation_resolve_steps(settings, info, error));
  if (settings->episodes == AMSA_UNSET) settings->episodes = default_episodes(settings, info);
  double moves = (double)settings->episodes * (double)settings->steps * info->populations;
  return resolve_trajectories(settings, moves, saved, error);
}

static int64_t first_episode(const amsa_simulation_settings *settings, const amsa_comm *comm,
                             int rank) {
  return amsa_block_start(settings->episodes, comm->size, rank);
}

static int64_t episodes_played(const amsa_simulation_settings *settings, const amsa_comm *comm,
                               int rank) {
  return first_episode(settings, comm, rank + 1) - first_episode(settings, comm, rank);
}

static int64_t episodes_held(const amsa_simulation_settings *settings, const amsa_comm *comm) {
  return comm->rank ? episodes_played(settings, comm, comm->rank) : settings->episodes;
}

double amsa_simulation_bytes(const amsa_simulation_settings *settings, const amsa_game_info *info,
                             const amsa_comm *comm) {
  double episode = 8 * AMSA_MEASURES +
                   bytes_of_a_move * (double)settings->steps * (double)settings->trajectories;
  return amsa_players_bytes(info, settings->players) +
         (double)episodes_held(settings, comm) * info->populations * episode;
}

void amsa_simulation_open(amsa_simulation *simulation, const amsa_simulation_settings *settings,
                          const amsa_comm *comm, int populations) {
  *simulation = (amsa_simulation){.settings = *settings,
                                  .comm = comm,
                                  .populations = populations,
                                  .first = first_episode(settings, comm, comm->rank),
                                  .count = episodes_played(settings, comm, comm->rank)};
}

void *amsa_simulation_add(amsa_simulation *simulation, const char *name, amsa_element element,
                          amsa_array shape, amsa_arena *arena) {
  shape.name = name;
  shape.element = element;
  shape.data = amsa_arena_take(arena, episodes_held(&simulation->settings, simulation->comm),
                               (size_t)shape.inner * amsa_element_size(element));
  amsa_arrays_add(&simulation->record, arena, shape);
  return shape.data;
}

/* A new array [episode, (step,) (population,) (player)]. */
static void *add_array(amsa_simulation *simulation, const char *name, amsa_element element,
                       bool paths, amsa_arena *arena) {
  const amsa_simulation_settings *settings = &simulation->settings;
  amsa_array array = amsa_array_plain(name, element, NULL, "episode", settings->episodes);
  if (paths) array = amsa_array_widen(array, "step", settings->steps);
  if (simulation->populations > 1)
    array = amsa_array_widen(array, "population", simulation->populations);
  if (paths) array = amsa_array_widen(array, "player", settings->trajectories);
  return amsa_simulation_add(simulation, name, element, array, arena);
}

static int prepare(amsa_simulation *simulation, const amsa_limit *limit, amsa_arena *arena,
                   amsa_error *error) {
  for (int m = 0; m < AMSA_MEASURES; m++)
    simulation->sample[m] = add_array(simulation, measure_names[m], AMSA_FLOAT64, false, arena);
  if (simulation->settings.trajectories) {
    simulation->states = add_array(simulation, "state", AMSA_UINT32, true, arena);
    simulation->actions = add_array(simulation, "action", AMSA_UINT32, true, arena);
    simulation->rewards = add_array(simulation, "reward", AMSA_FLOAT64, true, arena);
  }
  return amsa_players_open(&simulation->players, limit, simulation->settings.players, arena, error);
}

/* What is measured in one episode.
 *
 * A deviator's gain is small beside the luck of one player's path, so that luck is taken out with
 * terms of mean zero. With V and Q the best response's values in the limit, a step counts as
 *
 *   r + discount P V(s,a) - V(s) - (Q(s,a) - the mean of Q(s,.) under the player's policy),
 *
 * where r and P are those in the players' own crowd. The discounted sum of these has the mean of
 * the player's return less V at the start, which is the same with and without deviating. */

static bool has_ended(const amsa_players *players) {
  int64_t horizon = players->limit->model->info->horizon;
  return horizon && players->step == horizon;
}

static double smoothed_reward(const amsa_players *players, int64_t player) {
  const amsa_limit *limit = players->limit;
  amsa_model *model = limit->model;
  const amsa_cohort *own = &players->cohort[players->cohort_of[player]];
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
  for (const amsa_cohort *cohort = players->cohort; cohort < players->cohort + players->cohorts;
       cohort++)
    returns[amsa_tile_population(space, cohort->node / AMSA_LANES)] +=
        weight * cohort->reward * (cohort->count / (double)players->each);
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
      const amsa_cohort *own = &players->cohort[players->cohort_of[p * players->each + i]];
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

static int play_own_episodes(amsa_simulation *simulation, amsa_error *error) {
  const amsa_error *fault = &simulation->players.limit->model->fault;
  for (int64_t episode = 0; episode < simulation->count && !fault->code; episode++) {
    play(simulation, episode, -1);
    for (int p = 0; !simulation->players.limit->missing && p < simulation->populations; p++)
      play(simulation, episode, p);
  }
  if (!fault->code) return AMSA_OK;
  return amsa_fail(error, fault->code,
                   "%s (the mean field was the histogram of %" PRId64 " players)", fault->message,
                   simulation->settings.players);
}

/* Brings one rank's episodes to the first rank, in pieces that MPI can count. */
static void collect(const amsa_simulation *simulation, const amsa_array *array, int rank) {
  const amsa_comm *comm = simulation->comm;
  const int64_t piece = 1 << 30,
                episode = array->inner * (int64_t)amsa_element_size(array->element);
  int64_t bytes = episodes_played(&simulation->settings, comm, rank) * episode;
  char *data = (char *)array->data +
               (comm->rank ? 0 : first_episode(&simulation->settings, comm, rank) * episode);
  for (int64_t at = 0; at < bytes; at += piece) {
    int count = (int)(bytes - at < piece ? bytes - at : piece);
    if (comm->rank)
      MPI_Send(data + at, count, MPI_BYTE, 0, 0, comm->mpi);
    else
      MPI_Recv(data + at, count, MPI_BYTE, rank, 0, comm->mpi, MPI_STATUS_IGNORE);
  }
}

void amsa_simulation_collect(const amsa_simulation *simulation) {
  const amsa_comm *comm = simulation->comm;
  for (int rank = 1; rank < comm->size; rank++)
    for (int i = 0; (comm->rank == 0 || comm->rank == rank) && i < simulation->record.count; i++)
      collect(simulation, &simulation->record.item[i], rank);
}

int amsa_simulate(amsa_simulation *simulation, const amsa_simulation_settings *settings,
                  const amsa_limit *limit, const amsa_comm *comm, amsa_arena *arena,
                  amsa_error *error) {
  amsa_simulation_open(simulation, settings, comm, limit->model->space.populations);
  AMSA_TRY(amsa_comm_agree(comm, prepare(simulation, limit, arena, error), error));
  AMSA_TRY(amsa_comm_agree(comm, play_own_episodes(simulation, error), error));
  amsa_simulation_collect(simulation);
  return AMSA_OK;
}

amsa_measures amsa_simulation_measures(const amsa_simulation *simulation, int population) {
  int first = population < 0 ? 0 : population, count = population < 0 ? simulation->populations : 1;
  int64_t episodes = simulation->comm->rank ? 0 : simulation->settings.episodes;
  amsa_measures found = {0};
  for (int m = 0; m < AMSA_MEASURES; m++) {
    amsa_moments moments = {0};
    for (int64_t episode = 0; simulation->sample[m] && episode < episodes; episode++) {
      const double *samples = simulation->sample[m] + episode * simulation->populations + first;
      double total = 0;
      for (int p = 0; p < count; p++) total += samples[p];
      amsa_moments_add(&moments, m == AMSA_DISTANCE ? total / count : total);
    }
    MPI_Bcast(&moments, sizeof moments, MPI_BYTE, 0, simulation->comm->mpi);
    found.measure[m] = amsa_moments_mean(&moments, measure_names[m]);
  }
  return found;
}
