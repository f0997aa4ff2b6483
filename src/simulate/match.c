#include "simulate/match.h"

#include "base/random.h"

#include <inttypes.h>
#include <math.h>

static const double default_work = 2e8;

int amsa_match_resolve(amsa_simulation_settings *settings, const amsa_game_info *info, bool saved,
                       amsa_error *error) {
  if (settings->players != AMSA_UNSET && settings->players != info->players)
    return amsa_fail(error, AMSA_BAD_INPUT, "players: this game has its own %d; leave it out",
                     info->players);
  settings->players = info->players;
  AMSA_TRY(amsa_simulation_resolve_steps(settings, info, error));
  double step = info->players * (100.0 + amsa_game_width(info)) + info->mean_successors;
  if (settings->episodes == AMSA_UNSET)
    settings->episodes =
        (int64_t)fmin(fmax(default_work / step / (double)settings->steps, 10), 1000);
  return amsa_simulation_resolve(settings, info, saved, error);
}

double amsa_match_bytes(const amsa_simulation_settings *settings, const amsa_game_info *info,
                        const amsa_comm *comm) {
  double actions = 0, episodes = (double)settings->episodes / (comm->rank ? comm->size : 1);
  for (int i = 0; i < info->players; i++) actions += info->player_actions[i];
  return 8 * (double)info->states * (1 + actions * fmax(1, (double)info->horizon)) +
         episodes * (8 * info->players + 16 * (double)(settings->steps * settings->trajectories));
}

typedef struct {
  amsa_simulation *simulation;
  amsa_model *model;
  double *const *policies;
  double *start;   /* the running sum of the initial distribution */
  double *scratch; /* a number for each joint action, or each lane */
  uint64_t stream;
} match;

static int64_t draw_start(const match *self, double uniform) {
  int64_t low = 0, high = self->model->space.states - 1;
  for (double goal = uniform * self->start[high]; low < high;) {
    int64_t middle = low + (high - low) / 2;
    if (self->start[middle] > goal)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

/* Returns the joint action. */
static int choose(const match *self, int64_t layer, int64_t state, uint64_t *word, int *action) {
  const amsa_game_info *info = self->model->info;
  int joint = 0;
  for (int i = 0; i < info->players; i++) {
    int actions = info->player_actions[i];
    const double *policy =
        self->policies[i] + amsa_table_at(layer * self->model->space.nodes + state, actions);
    for (int64_t a = 0; a < actions; a++) self->scratch[a] = policy[a * AMSA_LANES];
    action[i] = amsa_pick(actions, self->scratch, amsa_random_uniform(word));
    joint = joint * actions + action[i];
  }
  return joint;
}

static int64_t move(const match *self, const amsa_crowd *now, int64_t state, int joint,
                    uint64_t word) {
  amsa_model *model = self->model;
  int64_t next = 0;
  if (model->simulator) {
    amsa_model_step(model, now, 1, &(uint32_t){(uint32_t)state}, &joint, &word, &next);
    return next;
  }
  int count = amsa_model_row(model, now, state, joint);
  return model->row_next[amsa_pick(count, model->row_probability, amsa_random_uniform(&word))];
}

static void play(const match *self, int64_t episode) {
  amsa_simulation *simulation = self->simulation;
  amsa_model *model = self->model;
  const amsa_game_info *info = model->info;
  int64_t steps = simulation->settings.steps, kept = simulation->settings.trajectories;
  uint64_t key = (uint64_t)(simulation->first + episode),
           word = amsa_random_word(self->stream, key, 0);
  int64_t state = draw_start(self, amsa_random_uniform(&word));
  double *returns = simulation->sample[AMSA_PLAYERS_RETURN] + episode * info->players;
  double weight[AMSA_MAX_PLAYERS];
  for (int i = 0; i < info->players; i++) weight[i] = 1;
  for (int64_t step = 0, at = episode * steps; step < steps && !model->fault.code; step++, at++) {
    amsa_crowd now = {.time = info->horizon ? step : 0};
    int action[AMSA_MAX_PLAYERS];
    word = amsa_random_word(self->stream, key, 2 * (uint64_t)step + 1);
    int joint = choose(self, now.time, state, &word, action);
    if (kept) simulation->states[at] = (uint32_t)state;
    for (int i = 0; i < info->players; i++) {
      model->player = i;
      amsa_model_node_rewards(model, &now, state, self->scratch);
      returns[i] += weight[i] * self->scratch[joint];
      weight[i] *= amsa_player_discount(info, i);
      if (i >= kept) continue;
      simulation->actions[at * kept + i] = (uint32_t)action[i];
      simulation->rewards[at * kept + i] = self->scratch[joint];
    }
    state =
        move(self, &now, state, joint, amsa_random_word(self->stream, key, 2 * (uint64_t)step + 2));
  }
  for (int i = 0; info->horizon && i < info->players; i++) {
    model->player = i;
    amsa_model_tile_terminal_rewards(model, &(amsa_crowd){.time = steps}, state / AMSA_LANES,
                                     self->scratch);
    returns[i] += weight[i] * self->scratch[state % AMSA_LANES];
  }
}

static void add_record(amsa_simulation *simulation, amsa_arena *arena) {
  const amsa_simulation_settings *settings = &simulation->settings;
  amsa_array shape = amsa_array_plain("", AMSA_FLOAT64, NULL, "episode", settings->episodes);
  simulation->sample[AMSA_PLAYERS_RETURN] =
      amsa_simulation_add(simulation, "return", AMSA_FLOAT64,
                          amsa_array_widen(shape, "player", settings->players), arena);
  if (!settings->trajectories) return;
  shape = amsa_array_widen(shape, "step", settings->steps);
  simulation->states = amsa_simulation_add(simulation, "state", AMSA_UINT32, shape, arena);
  shape = amsa_array_widen(shape, "player", settings->trajectories);
  simulation->actions = amsa_simulation_add(simulation, "action", AMSA_UINT32, shape, arena);
  simulation->rewards = amsa_simulation_add(simulation, "reward", AMSA_FLOAT64, shape, arena);
}

int amsa_match_play(amsa_simulation *simulation, const amsa_simulation_settings *settings,
                    amsa_model *model, double *const *policies, const amsa_comm *comm,
                    amsa_arena *arena, amsa_error *error) {
  amsa_simulation_open(simulation, settings, comm, model->info->players);
  add_record(simulation, arena);
  match self = {simulation,
                model,
                policies,
                AMSA_NEW(arena, double, model->space.states),
                AMSA_NEW(arena, double, model->actions + AMSA_LANES),
                amsa_random_stream((uint64_t)settings->seed, 0, AMSA_FOR_PLAYERS, 0)};
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  for (int64_t s = 0; s < model->space.states; s++)
    self.start[s] = (s ? self.start[s - 1] : 0) + model->initial[s];
  for (int64_t episode = 0; episode < simulation->count; episode++) play(&self, episode);
  AMSA_TRY(amsa_comm_agree(comm, amsa_model_agree(model, AMSA_OK, error), error));
  amsa_simulation_collect(simulation);
  return AMSA_OK;
}
