#include "simulate/simulate.h"

#include "base/random.h"

#include <math.h>

enum { FOR_START, FOR_ACTIONS, FOR_MOVES };

int amsa_players_open(amsa_players *players, const amsa_limit *limit, int64_t each,
                      amsa_arena *arena, amsa_error *error) {
  const amsa_model *model = limit->model;
  int64_t all = each * model->space.populations, cohorts = all < model->table ? all : model->table;
  bool by_action = model->info->aggregation == AMSA_BY_ACTION;
  *players = (amsa_players){.limit = limit, .each = each, .all = all};
  players->node = AMSA_NEW(arena, uint32_t, all);
  players->cohort_of = AMSA_NEW(arena, int32_t, all);
  players->members = AMSA_NEW(arena, int32_t, all);
  players->words = AMSA_NEW(arena, uint64_t, all);
  players->cohort = AMSA_NEW(arena, amsa_cohort, cohorts);
  players->place = AMSA_NEW(arena, uint32_t, cohorts);
  players->cohort_at = AMSA_NEW(arena, int32_t, model->table);
  players->density = AMSA_NEW(arena, double, model->space.nodes);
  players->aggregates = AMSA_NEW(arena, double, model->info->aggregates);
  players->shares = by_action ? AMSA_NEW(arena, double, model->table) : NULL;
  players->terminal = AMSA_NEW(arena, double, model->space.nodes);
  players->rewards = AMSA_NEW(arena, double, model->actions);
  return amsa_arena_check(arena, error);
}

double amsa_players_bytes(const amsa_game_info *info, int64_t each) {
  double all = (double)each * info->populations;
  double nodes = amsa_space_largest_block(info->states, info->populations, 1);
  double rows = nodes * info->actions;
  return 20 * all + 28 * fmin(all, rows) + 12 * rows + 16 * nodes;
}

/* The entry of a list of running sums on which a random word falls. The fraction has 48 bits, so
 * that the target stays below the total and an entry of probability 0 is never drawn. */
static int64_t draw(int64_t count, const double *sums, uint64_t word) {
  double target = (double)(int64_t)(word >> 16) * 0x1p-48 * sums[count - 1];
  int64_t first = 0;
  for (int64_t half = count / 2; half; count -= half, half = count / 2)
    first += (sums[first + half - 1] <= target) * half;
  return first;
}

void amsa_players_start(amsa_players *players, uint64_t seed, int64_t episode, int64_t deviator) {
  const amsa_space *space = &players->limit->model->space;
  players->action_stream = amsa_random_stream(seed, episode, AMSA_FOR_PLAYERS, FOR_ACTIONS);
  players->move_stream = amsa_random_stream(seed, episode, AMSA_FOR_PLAYERS, FOR_MOVES);
  players->deviator = deviator;
  uint64_t stream = amsa_random_stream(seed, episode, AMSA_FOR_PLAYERS, FOR_START);
  amsa_random_fill(stream, 0, 0, players->all, players->words);
  for (int p = 0; p < space->populations; p++)
    for (int64_t i = p * players->each; i < (p + 1) * players->each; i++) {
      int64_t state =
          draw(space->states, players->limit->start + p * space->states, players->words[i]);
      players->node[i] = (uint32_t)amsa_space_node(space, state, p);
    }
}

static void dissolve_cohorts(amsa_players *players) {
  for (const amsa_cohort *cohort = players->cohort; cohort < players->cohort + players->cohorts;
       cohort++) {
    int64_t row = amsa_limit_row(players->limit, cohort->node, cohort->action);
    players->cohort_at[row] = 0;
    players->density[cohort->node] = 0;
    if (players->shares) players->shares[row] = 0;
  }
  players->cohorts = players->places = 0;
}

static void form_crowd(amsa_players *players) {
  const amsa_cohort *end = players->cohort + players->cohorts;
  double *density = players->density;
  for (const amsa_cohort *cohort = players->cohort; cohort < end; cohort++) {
    if (density[cohort->node] == 0) players->place[players->places++] = cohort->node;
    density[cohort->node] += cohort->count;
  }
  for (const amsa_cohort *cohort = players->cohort; players->shares && cohort < end; cohort++)
    players->shares[amsa_limit_row(players->limit, cohort->node, cohort->action)] =
        cohort->count / density[cohort->node];
  for (int64_t i = 0; i < players->places; i++) density[players->place[i]] /= (double)players->each;
  amsa_model_aggregates(players->limit->model, density, players->shares, players->aggregates);
  players->crowd = (amsa_crowd){.time = amsa_limit_layer(players->limit, players->step),
                                .density = density,
                                .aggregates = players->aggregates};
}

/* A pass of its own, so that the draws of successive players overlap in the processor. */
static void draw_actions(const amsa_players *players, int32_t *action) {
  const amsa_limit *limit = players->limit;
  const amsa_model *model = limit->model;
  int64_t layer = players->step < model->layers ? players->step : model->layers - 1;
  int64_t actions = model->actions, first = layer * model->table;
  amsa_random_fill(players->action_stream, (uint64_t)players->step, 0, players->all,
                   players->words);
  for (int64_t i = 0; i < players->all; i++) {
    const double *sums = i == players->deviator ? limit->response : limit->choice;
    action[i] =
        (int32_t)draw(actions, sums + first + players->node[i] * actions, players->words[i]);
  }
}

void amsa_players_choose(amsa_players *players, int64_t step) {
  int32_t *action = players->members; /* free until the players move */
  dissolve_cohorts(players);
  players->step = step;
  draw_actions(players, action);
  for (int64_t i = 0; i < players->all; i++) {
    uint32_t node = players->node[i];
    int32_t *at = &players->cohort_at[amsa_limit_row(players->limit, node, action[i])];
    if (!*at) {
      players->cohort[players->cohorts++] = (amsa_cohort){.node = node, .action = action[i]};
      *at = (int32_t)players->cohorts;
    }
    players->cohort_of[i] = *at - 1;
    players->cohort[*at - 1].count++;
  }
  form_crowd(players);
}

void amsa_players_pay(amsa_players *players) {
  amsa_model *model = players->limit->model;
  bool last = model->info->horizon && players->step == model->info->horizon;
  if (last) amsa_model_terminal_rewards(model, &players->crowd, players->terminal);
  for (amsa_cohort *cohort = players->cohort; cohort < players->cohort + players->cohorts;
       cohort++) {
    if (!last) amsa_model_node_rewards(model, &players->crowd, cohort->node, players->rewards);
    cohort->reward = last ? players->terminal[cohort->node] : players->rewards[cohort->action];
  }
}

static void move_by_rows(amsa_players *players) {
  amsa_model *model = players->limit->model;
  int32_t placed = 0;
  for (int64_t g = 0; g < players->cohorts; g++) {
    players->cohort[g].end = placed;
    placed += players->cohort[g].count;
  }
  for (int32_t i = 0; i < players->all; i++)
    players->members[players->cohort[players->cohort_of[i]].end++] = i;
  for (const amsa_cohort *cohort = players->cohort; cohort < players->cohort + players->cohorts;
       cohort++) {
    int count = amsa_model_row(model, &players->crowd, cohort->node, cohort->action);
    int population = amsa_tile_population(&model->space, cohort->node / AMSA_LANES);
    double *sums = model->row_probability;
    for (int i = 1; i < count; i++) sums[i] += sums[i - 1];
    for (int32_t m = cohort->end - cohort->count; m < cohort->end; m++) {
      int32_t player = players->members[m];
      int64_t state = model->row_next[draw(count, sums, players->words[player])];
      players->node[player] = (uint32_t)amsa_space_node(&model->space, state, population);
    }
  }
}

static void move_by_simulator(amsa_players *players, int population) {
  amsa_model *model = players->limit->model;
  int action[AMSA_WHOLE_BATCH];
  int64_t next[AMSA_WHOLE_BATCH], end = (population + 1) * players->each;
  for (int64_t first = population * players->each; first < end; first += model->batch) {
    int count = (int)(end - first < model->batch ? end - first : model->batch);
    uint32_t *node = players->node + first;
    for (int i = 0; i < count; i++)
      action[i] = players->cohort[players->cohort_of[first + i]].action;
    amsa_model_step(model, &players->crowd, count, node, action, players->words + first, next);
    for (int i = 0; i < count; i++)
      node[i] = (uint32_t)amsa_space_node(&model->space, next[i], population);
  }
}

void amsa_players_move(amsa_players *players) {
  const amsa_model *model = players->limit->model;
  amsa_random_fill(players->move_stream, (uint64_t)players->step, 0, players->all, players->words);
  if (!model->simulator) move_by_rows(players);
  for (int p = 0; model->simulator && p < model->space.populations; p++)
    move_by_simulator(players, p);
}
