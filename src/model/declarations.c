/* Chooses the crowds and times in which probes.h looks for an undeclared dependence. The crowds are
 * extreme, since a dependence may begin only at a threshold. */
#include "model/declarations.h"

#include "base/random.h"
#include "model/parts.h"
#include "model/policy.h"
#include "model/probes.h"

#include <math.h>

/* Where the aggregates' crowd is, and what density each state is shown with them. */
typedef enum { AT_FIRST_STATE, AT_LAST_STATE, AT_START, SCATTERED, CROWDS } crowd_kind;

static const double most_work = 1e7; /* in numbers that the game writes, beyond the first pass */
static const double elsewhere = 1e-6;

typedef struct {
  amsa_model *model;
  double *density, *policy, *aggregates, *rewards;
  int64_t times, stride; /* each crowd is shown at so many times, to every stride-th tile */
} search;

static double scatter(const amsa_space *space, int64_t node) {
  uint64_t global = (uint64_t)(space->first_tile * AMSA_LANES + node);
  return (double)((amsa_mix(global + 1) >> 11) + 1) * 0x1p-53;
}

static void find_aggregates(search *self, crowd_kind kind) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  int64_t peak = kind == AT_FIRST_STATE ? 0 : space->states - 1;
  for (int64_t node = 0; node < space->nodes; node++) {
    int64_t state = amsa_node_state(space, node);
    self->density[node] = state >= space->states ? 0
                          : kind == AT_START     ? model->initial[node]
                          : kind == SCATTERED    ? scatter(space, node)
                          : state == peak        ? 1
                                                 : elsewhere / (double)space->states;
  }
  amsa_space_normalise(space, 1, self->density);
  if (model->info->aggregation == AMSA_BY_ACTION) {
    double slope = kind == AT_FIRST_STATE ? -8 : kind == AT_LAST_STATE ? 8 : 0;
    for (int64_t i = 0; i < model->table; i++)
      self->policy[i] = slope * (int)(i / AMSA_LANES % model->actions);
    amsa_policy_softmax(model, self->policy, self->policy);
  }
  amsa_model_aggregates(model, self->density, self->policy, self->aggregates);
}

/* A state sees its own density alone, so all can be full or empty at once. */
static void choose_densities(search *self, crowd_kind kind) {
  const amsa_space *space = &self->model->space;
  for (int64_t node = 0; node < space->nodes; node++)
    self->density[node] = kind == AT_FIRST_STATE  ? 1 - elsewhere
                          : kind == AT_LAST_STATE ? elsewhere / (double)space->states
                          : kind == AT_START      ? self->model->initial[node]
                                                  : scatter(space, node);
}

/* The times run from the last down. Every tile is asked once, and then the tiles take turns. */
static int ask_tiles(search *self, crowd_kind kind, amsa_error *error) {
  amsa_model *model = self->model;
  for (int64_t tile = 0; tile < model->space.tiles && !model->fault.code; tile++) {
    AMSA_TRY(amsa_model_poll(model, error));
    amsa_crowd crowd = {model->layers - 1, self->density, self->aggregates};
    if (kind == AT_FIRST_STATE) amsa_probe_declarations(model, &crowd, tile, self->rewards);
    int64_t turn = (model->space.first_tile + tile + kind) % self->stride;
    for (; turn < self->times; turn += self->stride) {
      crowd.time = model->layers - 1 - turn * model->layers / self->times;
      amsa_probe_declarations(model, &crowd, tile, self->rewards);
    }
  }
  return AMSA_OK;
}

static void plan(search *self) {
  const amsa_model *model = self->model;
  double tile_work =
      CROWDS * AMSA_LANES * (double)model->actions * (4 + model->info->mean_successors);
  double tiles = (double)model->space.all_tiles;
  self->times = (int64_t)fmin((double)model->layers, ceil(most_work / tile_work));
  self->stride = (int64_t)fmin(ceil((double)self->times * tiles * tile_work / most_work), tiles);
}

int amsa_declarations_test(amsa_model *model, amsa_error *error) {
  const amsa_game_info *info = model->info;
  const amsa_comm *comm = model->space.comm;
  amsa_arena arena = {0};
  search self = {.model = model};
  self.density = AMSA_NEW(&arena, double, model->space.nodes);
  self.policy = AMSA_NEW(&arena, double, info->aggregation == AMSA_BY_ACTION ? model->table : 0);
  self.aggregates = AMSA_NEW(&arena, double, info->aggregates);
  self.rewards = AMSA_NEW(&arena, double, model->actions *AMSA_LANES);
  plan(&self);
  int code = amsa_comm_agree(comm, amsa_arena_check(&arena, error), error);
  for (crowd_kind kind = 0; kind < CROWDS && !code; kind++) {
    if (info->aggregates) find_aggregates(&self, kind);
    choose_densities(&self, kind);
    code = ask_tiles(&self, kind, error);
    if (model->fault.code) code = amsa_error_copy(error, &model->fault);
    code = amsa_comm_agree(comm, code, error);
  }
  amsa_arena_release(&arena);
  return code;
}
