/* Many agents: they draw from alias tables, and each row keeps a count and fixed-point sums.
 * Integers add to the same total in any order, so the bits do not depend on the ranks. */
#include "model/policy.h"
#include "samplers/agents.h"
#include "samplers/alias_tables.h"

#include <limits.h>

/* A count and a sum, added in one instruction. */
typedef int64_t pair __attribute__((vector_size(16)));

struct amsa_tallying {
  amsa_tables tables;
  int64_t rows, width; /* of all ranks; a row has its count and then a sum for each function */
  int64_t *tally;      /* [layer][row][width] */
  double *unit;        /* by layer: what 1 stands for in a sum */
  double *value;       /* V at all nodes */
  pair *term;          /* by node: 1, and V in units */
};

int amsa_tallying_open(amsa_sampler *sampler, amsa_arena *arena, amsa_error *error) {
  amsa_model *model = sampler->model;
  int64_t nodes = model->space.all_tiles * AMSA_LANES;
  struct amsa_tallying *self = sampler->agents->tallying = AMSA_NEW(arena, struct amsa_tallying, 1);
  if (self) {
    self->rows = nodes * model->actions;
    self->width = 1 + sampler->functions;
    self->tally =
        amsa_arena_take(arena, self->rows, (size_t)(model->layers * self->width) * sizeof(int64_t));
    self->unit = AMSA_NEW(arena, double, model->layers);
    self->value = AMSA_NEW(arena, double, nodes);
    self->term = AMSA_NEW(arena, pair, nodes);
  }
  AMSA_TRY(amsa_comm_agree(sampler->agents->comm, amsa_arena_check(arena, error), error));
  return amsa_alias_tables_open(&self->tables, model, sampler->agents->comm, arena, error);
}

/* A power of two such that all agents' terms, each at most `bound` in size, sum to less than 2^63.
 */
static double choose_unit(double bound, int64_t agents) {
  int exponent = 0, bits = 62 - (64 - __builtin_clzll((uint64_t)agents));
  frexp(bound < 1e-280 ? 1e-280 : bound, &exponent);
  return ldexp(1, exponent - (bits < 50 ? bits : 50));
}

/* Rounds to the nearest, for sizes below 2^51. */
static inline int64_t to_integer(double x) { return (int64_t)((x + 0x1.8p52) - 0x1.8p52); }

static void tabulate_values(amsa_sampler *sampler, const amsa_request *request, int64_t layer) {
  struct amsa_tallying *self = sampler->agents->tallying;
  const amsa_space *space = &sampler->model->space;
  int64_t nodes = space->all_tiles * AMSA_LANES;
  if (request->value)
    amsa_space_gather(space, AMSA_LANES * sizeof(double),
                      amsa_request_value(sampler, request, layer), self->value);
  double bound = request->integrand ? request->bound : amsa_largest(nodes, self->value);
  self->unit[layer] = bound < INFINITY ? choose_unit(bound, sampler->sampling.agents) : NAN;
  double scale = bound < INFINITY ? 1 / self->unit[layer] : 0;
  for (int64_t node = 0; !request->integrand && node < nodes; node++)
    self->term[node] = (pair){1, scale ? to_integer(self->value[node] * scale) : 0};
}

/* amsa_alias_draw from tables of one width, table `key` by the half of each word at `shift`. The
 * arithmetic is a pass of its own, which vectorises; short passes also keep many cache misses in
 * flight. */
AMSA_VECTORISED(static, draw_evenly,
                (const amsa_alias *columns, uint32_t width, const uint32_t *restrict key,
                 const amsa_agent_batch *batch, int shift, uint32_t *restrict drawn),
                (columns, width, key, batch, shift, drawn)) {
  uint32_t column[AMSA_BATCH], fraction[AMSA_BATCH];
  int count = batch->count;
  for (int i = 0; i < count; i++) {
    uint32_t random = (uint32_t)(batch->word[i] >> shift);
    column[i] = key[i] * width + (uint32_t)((uint64_t)random * width >> 32);
    fraction[i] = random * width;
  }
#pragma GCC unroll 4
  for (int i = 0; i < count; i++) drawn[i] = amsa_alias_choose(columns + column[i], fraction[i]);
}

static void draw_successors(const amsa_tables *tables, const uint32_t *restrict row,
                            amsa_agent_batch *restrict batch) {
  if (tables->even_count)
    draw_evenly(tables->successor, tables->even_count, row, batch, 32, batch->next);
  for (int i = 0; !tables->even_count && i < batch->count; i++) {
    amsa_span span = tables->span[row[i]];
    batch->next[i] = amsa_alias_draw(tables->successor + span.start, span.count,
                                     (uint32_t)(batch->word[i] >> 32));
  }
}

static void tally_values(const pair *restrict term, const uint32_t *row,
                         const amsa_agent_batch *batch, pair *restrict tally) {
  /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript): the count did not change */
  for (int i = 0, count = batch->count; i < count; i++) tally[row[i]] += term[batch->next[i]];
}

static void tally_integrand(amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                            const uint32_t *row, const amsa_agent_batch *batch) {
  struct amsa_tallying *self = sampler->agents->tallying;
  const amsa_model *model = sampler->model;
  double scale = 1 / self->unit[layer];
  for (int i = 0; i < batch->count; i++) {
    int64_t action = row[i] - (int64_t)batch->node[i] * model->actions;
    int64_t at =
        layer * model->table + amsa_table_at(batch->node[i], model->actions) + action * AMSA_LANES;
    request->integrand(request->context, at, batch->next[i], self->value[batch->next[i]],
                       sampler->results);
    int64_t *tally = self->tally + (layer * self->rows + row[i]) * self->width;
    tally[0]++;
    for (int k = 0; k < sampler->functions; k++) {
      double units = sampler->results[k] * scale;
      tally[1 + k] += fabs(units) < 0x1p51 ? to_integer(units) : 0; /* else the unit is NaN */
    }
  }
}

static void play_layer(amsa_sampler *sampler, const amsa_request *request, int64_t layer) {
  struct amsa_tallying *self = sampler->agents->tallying;
  amsa_model *model = sampler->model;
  amsa_crowd crowd = amsa_request_crowd(sampler, request, layer);
  if (!request->policy)
    amsa_policy_softmax(model, request->logits + layer * model->table,
                        sampler->agents->policy + layer * model->table);
  amsa_alias_tables_update(&self->tables, model, sampler->played + layer * model->table, &crowd);
  tabulate_values(sampler, request, layer);

  uint32_t row[AMSA_BATCH], actions = (uint32_t)model->actions;
  amsa_agent_batch batch;
  batch.count = 0;
  while (
      amsa_batch_next(sampler, sampler->agents->move_stream[layer], request->iteration, &batch)) {
    draw_evenly(self->tables.action, actions, batch.node, &batch, 0, row);
    if (model->simulator) {
      for (int i = 0; i < batch.count; i++)
        batch.action[i] = (int)(row[i] - batch.node[i] * actions);
      amsa_batch_simulate(sampler, &crowd, request->iteration, &batch);
    } else {
      draw_successors(&self->tables, row, &batch);
    }
    if (request->integrand)
      tally_integrand(sampler, request, layer, row, &batch);
    else
      tally_values(self->term, row, &batch, (pair *)self->tally + layer * self->rows);
    amsa_batch_move(sampler, request, &batch);
  }
}

/* Afterwards each layer's tally begins with the sums for this rank's block of the model. */
static void reduce(amsa_sampler *sampler) {
  struct amsa_tallying *self = sampler->agents->tallying;
  const amsa_model *model = sampler->model;
  const amsa_comm *comm = sampler->agents->comm;
  int64_t each = self->rows * self->width, all = model->layers * each;
  if (comm->size == 1) return;
  if (model->space.comm->size == 1) {
    for (int64_t done = 0; done < all; done += INT_MAX)
      MPI_Allreduce(MPI_IN_PLACE, self->tally + done,
                    all - done < INT_MAX ? (int)(all - done) : INT_MAX, MPI_INT64_T, MPI_SUM,
                    comm->mpi);
    return;
  }
  int counts[comm->size];
  for (int rank = 0; rank < comm->size; rank++) {
    int64_t tiles =
        amsa_space_first_tile(&model->space, rank + 1) - amsa_space_first_tile(&model->space, rank);
    counts[rank] = (int)(tiles * AMSA_LANES * model->actions * self->width);
  }
  for (int64_t layer = 0; layer < model->layers; layer++)
    MPI_Reduce_scatter(MPI_IN_PLACE, self->tally + layer * each, counts, MPI_INT64_T, MPI_SUM,
                       comm->mpi);
}

static void read_tally(amsa_sampler *sampler, int64_t layer) {
  const struct amsa_tallying *self = sampler->agents->tallying;
  const amsa_model *model = sampler->model;
  const int64_t *tally = self->tally + layer * self->rows * self->width;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    int64_t at = layer * model->table + amsa_table_at(node, model->actions), visitors = 0;
    for (int action = 0; action < model->actions;
         action++, at += AMSA_LANES, tally += self->width) {
      visitors += tally[0];
      sampler->weight[at] = (double)tally[0];
      double factor = self->unit[layer] / (double)(tally[0] ? tally[0] : 1);
      for (int k = 0; k < sampler->functions; k++)
        sampler->mean[k * model->layers * model->table + at] = (double)tally[1 + k] * factor;
    }
    if (visitors) sampler->visited[sampler->visits++] = layer * model->space.nodes + node;
  }
}

void amsa_tallying_backup(amsa_sampler *sampler, const amsa_request *request) {
  struct amsa_tallying *self = sampler->agents->tallying;
  int64_t layers = sampler->model->layers;
  memset(self->tally, 0, (size_t)(layers * self->rows * self->width) * sizeof(int64_t));
  for (int64_t layer = 0; layer < layers; layer++) play_layer(sampler, request, layer);
  reduce(sampler);
  sampler->visits = 0;
  for (int64_t layer = 0; layer < layers; layer++) read_tally(sampler, layer);
}
