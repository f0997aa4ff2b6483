#include "systems/mdp/counts.h"

#include <math.h>

int64_t amsa_counts_width(const amsa_game_instance *game) {
  bool listed = game->calls.transition || game->calls.successors;
  return listed ? game->info.successors : game->info.states;
}

void amsa_counts_open(amsa_counts *self, amsa_trial *trial) {
  amsa_model *model = trial->model;
  int64_t width = amsa_counts_width(model->game), layers = model->moving ? model->layers : 1;
  *self = (amsa_counts){model, (int)width, layers,
                        AMSA_NEW(&trial->arena, int32_t, model->table * width),
                        AMSA_NEW(&trial->arena, double, layers *width * model->table)};
  if (!self->successor || !self->count) return;
  amsa_array counts =
      amsa_array_widen(amsa_array_tiled("counts", self->count, &model->space, layers * width),
                       "action", model->actions);
  counts.axis[0] = "successor";
  amsa_arrays_add(&trial->state, &trial->arena, counts);
  for (int64_t i = 0; i < model->table * width; i++) self->successor[i] = -1;
  for (int64_t node = 0; node < model->space.local_states; node++)
    for (int a = 0; a < model->actions; a++) {
      int64_t row = amsa_table_at(node, model->actions) + (int64_t)a * AMSA_LANES;
      int length =
          amsa_model_legal(model, node, a) ? amsa_model_row(model, &(amsa_crowd){0}, node, a) : 0;
      for (int k = 0; k < length; k++)
        self->successor[row * width + k] = (int32_t)model->row_next[k];
    }
}

/* ---- Counting ---- */

/* Where a successor is in a row's list. One that is listed twice counts for its first place. */
static int place_of(const amsa_counts *self, int64_t row, int64_t next) {
  const int32_t *list = self->successor + row * self->width;
  for (int k = 0; k < self->width; k++)
    if (list[k] == next) return k;
  amsa_model *model = self->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  amsa_model_fault(model, row / rows * AMSA_LANES + row % AMSA_LANES,
                   (int)(row % rows / AMSA_LANES), "it led to state %d, which it does not list",
                   (int)next);
  return 0;
}

static void indicate(const void *context, int64_t row, int64_t next, double value,
                     double *results) {
  (void)value;
  const amsa_counts *self = context;
  for (int k = 0; k < self->width; k++) results[k] = 0;
  results[place_of(self, row % self->model->table, next)] = 1;
}

static double *table_of(const amsa_counts *self, int64_t time, int64_t place) {
  return self->count + (time % self->layers * self->width + place) * self->model->table;
}

static void count_agents(amsa_counts *self, amsa_sampler *sampler, const double *policy,
                         int64_t iteration) {
  const amsa_model *model = self->model;
  amsa_sampler_backup(sampler, &(amsa_request){.iteration = iteration,
                                               .integrand = indicate,
                                               .context = self,
                                               .bound = 1,
                                               .policy = policy,
                                               .restart = AMSA_MDP_RESTART});
  for (int64_t k = 0; k < self->width; k++)
    for (int64_t t = 0; t < model->layers; t++) {
      const double *share = sampler->mean + (k * model->layers + t) * model->table,
                   *agents = sampler->weight + t * model->table;
      double *count = table_of(self, t, k);
      for (int64_t i = 0; i < model->table; i++) count[i] += share[i] * agents[i];
    }
}

typedef struct {
  amsa_counts *self;
  int64_t time, first_row;
} tile_visit;

static void count_draw(void *context, int64_t row, int64_t slot, double share) {
  const tile_visit *visit = context;
  row += visit->first_row;
  int place = place_of(visit->self, row, amsa_model_slot_node(visit->self->model, slot));
  table_of(visit->self, visit->time, place)[row] += share;
}

double amsa_counts_sample(amsa_counts *self, amsa_sampler *sampler, const double *policy,
                          int64_t iteration) {
  amsa_model *model = self->model;
  if (sampler->agents) {
    count_agents(self, sampler, policy, iteration);
    return sampler->samples;
  }
  for (int64_t t = 0; t < self->layers; t++) {
    amsa_sampler_freeze(sampler, &(amsa_crowd){.time = t}, iteration);
    for (int64_t tile = 0; tile < model->space.tiles; tile++)
      amsa_model_visit(model, tile, count_draw,
                       &(tile_visit){self, t, tile * model->actions * AMSA_LANES});
  }
  return sampler->samples * (double)self->layers;
}

/* ---- The counts as a game ---- */

static int legal(const void *game, int64_t state, int population, int action) {
  (void)population;
  const amsa_model *model = ((const amsa_counts *)game)->model;
  return amsa_model_legal(model, state - model->space.first_state, action);
}

/* A row that has no sample yet leads to all its possible successors alike. */
static int transition(const void *game, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const amsa_counts *self = game;
  const amsa_model *model = self->model;
  int64_t row = amsa_table_at(state - model->space.first_state, model->actions) +
                (int64_t)action * AMSA_LANES;
  const int32_t *list = self->successor + row * self->width;
  int length = 0;
  double total = 0;
  for (; length < self->width && list[length] >= 0; length++) {
    next[length] = list[length];
    total += probability[length] = table_of(self, field->time, length)[row];
  }
  for (int k = 0; k < length; k++)
    probability[k] = total > 0 ? probability[k] / total : 1.0 / length;
  return length;
}

int amsa_counts_plan(amsa_counts *self, amsa_budget *budget, const amsa_plan *plan, bool *found,
                     amsa_error *error) {
  amsa_game_instance game = {
      .calls = {.name = self->model->game->calls.name, .legal = legal, .transition = transition},
      .data = self,
      .info = *self->model->info};
  game.info.successors = self->width;
  game.info.aggregates = 0;
  amsa_model model;
  amsa_planner planner;
  int code = amsa_model_open(&model, &game, self->model->space.comm, AMSA_TO_SWEEP, error);
  if (!code) code = amsa_planner_open(&planner, &model, self->model, &model.arena, error);
  *found = !code && amsa_plan_optimise(&planner, budget, plan);
  amsa_model_close(&model);
  return code;
}
