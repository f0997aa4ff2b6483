/* The aggregates z_k of a state-action distribution. */
#include "model/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int32_t index; /* k */
  int32_t row;   /* action * AMSA_LANES + lane */
  double weight;
} term;

struct amsa_aggregator {
  term *terms; /* tile by tile, in order of k and row */
  int64_t *tile_start;
  amsa_sum *sums;
  double *whole; /* every rank's densities, for AMSA_WHOLE_DISTRIBUTION */
};

static int by_index_and_row(const void *left, const void *right) {
  const term *a = left, *b = right;
  if (a->index != b->index) return a->index < b->index ? -1 : 1;
  if (a->row != b->row) return a->row < b->row ? -1 : 1;
  return (a->weight > b->weight) - (a->weight < b->weight);
}

/* Appends a tile's terms. `index` and `weight` are room for the game's answer. */
static int list_terms(amsa_model *model, int64_t tile, int *index, double *weight,
                      amsa_error *error) {
  struct amsa_aggregator *self = model->aggregator;
  const amsa_game_instance *game = model->game;
  int aggregates = model->info->aggregates;
  bool by_action = model->info->aggregation == AMSA_BY_ACTION;
  int64_t end = self->tile_start[tile];
  for (int32_t row = 0; row < (by_action ? model->actions : 1) * AMSA_LANES; row++) {
    int64_t node = tile * AMSA_LANES + row % AMSA_LANES;
    int64_t state = amsa_node_state(&model->space, node);
    int action = row / AMSA_LANES;
    if (state >= model->space.states || (by_action && !amsa_model_legal(model, node, action)))
      continue;
    int count = game->calls.aggregate(game->data, state, amsa_tile_population(&model->space, tile),
                                      action, index, weight);
    if (count < 0 || count > aggregates) {
      amsa_model_fault(model, node, action, "it has %d aggregate weights, not from 0 to %d", count,
                       aggregates);
      continue;
    }
    self->terms = amsa_arena_grow(&model->arena, self->terms, end + count, sizeof(term));
    AMSA_TRY(amsa_arena_check(&model->arena, error));
    for (int i = 0; i < count; i++) {
      if (index[i] < 0 || index[i] >= aggregates || !isfinite(weight[i]))
        amsa_model_fault(model, node, action, "it has the weight %g in aggregate %d of %d",
                         weight[i], index[i], aggregates);
      self->terms[end++] = (term){index[i], row, weight[i]};
    }
  }
  int64_t added = end - self->tile_start[tile];
  if (added)
    qsort(self->terms + self->tile_start[tile], (size_t)added, sizeof(term), by_index_and_row);
  self->tile_start[tile + 1] = end;
  return AMSA_OK;
}

int amsa_aggregates_open(amsa_model *model, amsa_error *error) {
  amsa_arena *arena = &model->arena;
  int aggregates = model->info->aggregates;
  if (aggregates == 0) return AMSA_OK;
  struct amsa_aggregator *self = model->aggregator = AMSA_NEW(arena, struct amsa_aggregator, 1);
  AMSA_TRY(amsa_arena_check(arena, error));
  if (model->info->aggregation == AMSA_WHOLE_DISTRIBUTION) {
    self->whole = AMSA_NEW(arena, double, model->space.all_tiles *AMSA_LANES);
    return amsa_arena_check(arena, error);
  }
  if (amsa_game_sees_whole(model->game)) return AMSA_OK;
  self->tile_start = AMSA_NEW(arena, int64_t, model->space.tiles + 1);
  self->sums = AMSA_NEW(arena, amsa_sum, aggregates);
  int *index = AMSA_NEW(arena, int, aggregates);
  double *weight = AMSA_NEW(arena, double, aggregates);
  AMSA_TRY(amsa_arena_check(arena, error));
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    AMSA_TRY(list_terms(model, tile, index, weight, error));
  return AMSA_OK;
}

static void copy_distribution(amsa_model *model, const double *density, double *aggregates) {
  const amsa_space *space = &model->space;
  if (space->comm->size > 1) {
    amsa_space_gather(space, AMSA_LANES * sizeof(double), density, model->aggregator->whole);
    density = model->aggregator->whole;
  }
  if (space->populations == 1) {
    memcpy(aggregates, density, (size_t)space->states * sizeof(double));
    return;
  }
  for (int p = 0; p < space->populations; p++)
    for (int64_t state = 0; state < space->states; state++)
      *aggregates++ = density[amsa_space_node(space, state, p)];
}

/* Each entry is 0 on all ranks but one, so their sum is exact. */
static void copy_pairs(const amsa_model *model, const double *density, const double *policy,
                       double *aggregates) {
  const amsa_space *space = &model->space;
  int64_t actions = model->actions;
  if (space->local_states < space->states)
    memset(aggregates, 0, (size_t)model->info->aggregates * sizeof(double));
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    int64_t first =
        amsa_tile_population(space, tile) * space->states + amsa_tile_state(space, tile);
    const double *mass = density + tile * AMSA_LANES, *share = policy + tile * actions * AMSA_LANES;
    for (int64_t l = 0, lanes = amsa_tile_lanes(space, tile); l < lanes; l++)
      for (int64_t a = 0; a < actions; a++)
        aggregates[(first + l) * actions + a] = 0 + mass[l] * share[a * AMSA_LANES + l];
  }
  if (space->comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, aggregates, model->info->aggregates, MPI_DOUBLE, MPI_SUM,
                  space->comm->mpi);
}

void amsa_model_aggregates(amsa_model *model, const double *density, const double *policy,
                           double *aggregates) {
  struct amsa_aggregator *self = model->aggregator;
  if (!self) return;
  if (self->whole) {
    copy_distribution(model, density, aggregates);
    return;
  }
  if (!self->sums) {
    copy_pairs(model, density, policy, aggregates);
    return;
  }
  bool by_action = model->info->aggregation == AMSA_BY_ACTION;
  memset(self->sums, 0, (size_t)model->info->aggregates * sizeof(amsa_sum));
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    const double *mass = density + tile * AMSA_LANES;
    int64_t first_row = tile * model->actions * AMSA_LANES, end = self->tile_start[tile + 1];
    double part = 0;
    for (int64_t i = self->tile_start[tile]; i < end; i++) {
      term t = self->terms[i];
      part += t.weight *
              (by_action ? mass[t.row % AMSA_LANES] * policy[first_row + t.row] : mass[t.row]);
      if (i + 1 < end && self->terms[i + 1].index == t.index) continue;
      amsa_sum_add(&self->sums[t.index], part);
      part = 0;
    }
  }
  amsa_comm_sum(model->space.comm, model->info->aggregates, self->sums, aggregates);
}

void amsa_model_charge(const amsa_model *model, const double *price, double *table) {
  const struct amsa_aggregator *self = model->aggregator;
  const amsa_space *space = &model->space;
  int64_t actions = model->actions;
  bool by_action = model->info->aggregation == AMSA_BY_ACTION;
  for (int64_t tile = 0; self && tile < space->tiles; tile++, table += actions * AMSA_LANES) {
    if (self->sums) {
      for (int64_t i = self->tile_start[tile]; i < self->tile_start[tile + 1]; i++)
        for (int64_t a = 0; a < (by_action ? 1 : actions); a++)
          table[a * AMSA_LANES + self->terms[i].row] +=
              price[self->terms[i].index] * self->terms[i].weight;
      continue;
    }
    int64_t first =
        amsa_tile_population(space, tile) * space->states + amsa_tile_state(space, tile);
    for (int64_t l = 0, lanes = amsa_tile_lanes(space, tile); l < lanes; l++)
      for (int64_t a = 0; a < actions; a++)
        table[a * AMSA_LANES + l] += price[by_action ? (first + l) * actions + a : first + l];
  }
}
