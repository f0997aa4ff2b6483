/* A game for the tests of the agents sampler, and a sampler on it whose moves are recorded.
 *
 * Two populations start very unevenly, so that some states have many agents and others few. */
#ifndef AMSA_TESTS_WANDERERS_H
#define AMSA_TESTS_WANDERERS_H

#include "base/random.h"
#include "samplers/sampler.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { STATES = 70, POPULATIONS = 2, ACTIONS = 3, SUCCESSORS = 5, MOST_LAYERS = 3 };
enum { NODES = 3 * POPULATIONS * AMSA_LANES, ROWS = NODES * ACTIONS };

typedef enum {
  RING,      /* all rows alike */
  RAGGED,    /* rows of any length, with zeros, repeats and illegal actions */
  MOVING,    /* those, changing with time and the crowd */
  SIMULATED, /* those, by `step` */
  KINDS
} wandering;

typedef struct {
  wandering kind;
  int64_t horizon;
  int64_t *calls; /* of `transition` */
} wanderers;

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  const wanderers *game = data;
  info->criterion = game->horizon ? AMSA_FINITE : AMSA_AVERAGE;
  info->horizon = game->horizon;
  info->states = STATES, info->populations = POPULATIONS;
  info->actions = ACTIONS, info->successors = SUCCESSORS;
  if (game->kind >= MOVING)
    info->transition_sees = AMSA_SEES_DENSITY | (game->horizon ? AMSA_SEES_TIME : 0);
  return AMSA_OK;
}

static double start_mass(int population, int64_t state) {
  double ratio = population ? 0.97 : 0.9, last = STATES - 3;
  return state < STATES - 3 ? pow(ratio, (double)state) * (1 - ratio) / (1 - pow(ratio, last)) : 0;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)data;
  for (int i = 0; i < count; i++) mass[i] = start_mass(population, first + i);
}

static int legal(const void *data, int64_t state, int population, int action) {
  return ((const wanderers *)data)->kind == RING || (state + population) % 5 != action;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)data, (void)field, (void)first;
  for (int i = 0; i < count * ACTIONS; i++) out[i] = 1;
}

/* `pull` is the time plus the density that the row sees. */
static int row_of(wandering kind, double pull, int64_t state, int action, int64_t *next,
                  double *probability) {
  int count = kind == RING ? 3 : 1 + (int)(state + action) % SUCCESSORS;
  double total = 0;
  for (int i = 0; i < count; i++) {
    next[i] = (kind == RING ? state + action + i : state * (i % 3 + 2) + action) % STATES;
    bool never = kind != RING && count > 2 && i == state % count;
    total += probability[i] = never ? 0 : 1 + i + (kind >= MOVING && i == 0 ? 3 * pull : 0);
  }
  for (int i = 0; i < count; i++) probability[i] /= total;
  return count;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const wanderers *game = data;
  ++*game->calls;
  return row_of(game->kind, (double)field->time + field->density[0], state, action, next,
                probability);
}

static void step(const void *data, const amsa_field *field, int count, const int64_t *state,
                 const int *action, uint64_t *random, int64_t *next) {
  (void)data;
  for (int i = 0; i < count; i++) {
    int64_t possible[SUCCESSORS];
    double probability[SUCCESSORS];
    int length = row_of(SIMULATED, (double)field->time + field->density[i], state[i], action[i],
                        possible, probability);
    next[i] = possible[amsa_pick(length, probability, amsa_random_uniform(&random[i]))];
  }
}

static double density_at(int64_t state) { return (double)(state % 4) / 4; }

/* Before it is normalised. Some legal actions are never taken. */
static double preference(const wanderers *game, int64_t layer, int population, int64_t state,
                         int action) {
  if (!legal(game, state, population, action) || (state + layer) % 7 == action) return 0;
  return 1 + (double)((state + layer + population) * (action + 1) % 4);
}

static double policy_at(const wanderers *game, int64_t layer, int population, int64_t state,
                        int action) {
  double total = 0;
  for (int a = 0; a < ACTIONS; a++) total += preference(game, layer, population, state, a);
  return preference(game, layer, population, state, action) / total;
}

typedef double move_table[MOST_LAYERS][ROWS][NODES];

typedef struct {
  wanderers data;
  int64_t calls;
  amsa_game_instance game;
  amsa_model model;
  amsa_arena arena;
  amsa_arrays state;
  amsa_sampler sampler;
  amsa_request request; /* which records */
  move_table *moves;    /* what this rank was told */
} bench;

static void note_moves(void *context, int64_t layer, int count, const uint32_t *row,
                       const uint32_t *next, const int64_t *agents) {
  const bench *self = context;
  for (int i = 0; i < count; i++) {
    if (agents && agents[i] < 1) fail();
    (*self->moves)[layer][row[i]][next[i]] += agents ? (double)agents[i] : 1;
  }
}

/* The model is in blocks over `holders`, and the agents are shared by `comm`. */
static void open_bench(bench *self, wanderers data, int64_t agents, int functions,
                       const amsa_comm *holders, const amsa_comm *comm) {
  *self = (bench){.data = data};
  self->data.calls = &self->calls;
  self->game =
      (amsa_game_instance){.calls = {.name = "wanderers",
                                     .setup = setup,
                                     .initial = initial,
                                     .legal = legal,
                                     .reward = reward,
                                     .transition = data.kind == SIMULATED ? NULL : transition,
                                     .step = data.kind == SIMULATED ? step : NULL},
                           .data = &self->data,
                           .terms = {-1, NAN, .horizon = AMSA_UNSET}};
  amsa_error error = {0};
  amsa_model *model = &self->model;
  amsa_sampling sampling = {.type = &amsa_agents_sampler, .agents = agents, .seed = 7};
  if (amsa_game_open(&self->game, &error) ||
      amsa_model_open(model, &self->game, holders, AMSA_TO_PLAY, &error) ||
      amsa_sampler_open(&self->sampler, &sampling, model, comm, functions, &self->arena,
                        &self->state, &error))
    fail_msg("%s", error.message);
  const amsa_space *space = &model->space;
  double *policy = AMSA_NEW(&self->arena, double, model->layers * model->table);
  double *density = AMSA_NEW(&self->arena, double, model->layers * space->nodes);
  for (int64_t t = 0; t < model->layers; t++)
    for (int64_t node = 0; node < space->nodes; node++) {
      int64_t state = amsa_node_state(space, node);
      density[t * space->nodes + node] = density_at(state);
      for (int a = 0; a < ACTIONS; a++)
        policy[t * model->table + amsa_table_at(node, ACTIONS) + (int64_t)a * AMSA_LANES] =
            policy_at(&self->data, t, amsa_node_population(space, node), state, a);
    }
  self->moves = AMSA_NEW(&self->arena, move_table, 1);
  self->request = (amsa_request){.policy = policy,
                                 .density = density,
                                 .aggregates = density,
                                 .record = note_moves,
                                 .record_context = self};
  amsa_sampler_start(&self->sampler, false);
}

static void close_bench(bench *self) {
  assert_int_equal(self->model.fault.code, AMSA_OK);
  amsa_arena_release(&self->arena);
  amsa_model_close(&self->model);
}

#endif
