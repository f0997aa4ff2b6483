#include "samplers/tally.h"

#include "samplers/alias.h"

#include <limits.h>
#include <math.h>

/* A count and a sum, added in one instruction. */
typedef int64_t pair __attribute__((vector_size(16)));

struct amsa_tally {
  amsa_sampler *sampler;
  const amsa_comm *comm;
  int64_t rows, width; /* a row has its count and then a sum for each function */
  int64_t *tally;      /* [layer][row][width] */
  double *unit;        /* by layer: what 1 stands for in a sum */
  const double *value; /* V of the layer in hand; NULL for 0 */
  pair *term;          /* by node: 1, and V in units */

  amsa_alias *action; /* [layer][row]; the outcomes are rows */
  int64_t *version;   /* by layer: of the policy in `action` */
  double *probability;
  uint32_t *work;
};

static void tabulate_actions(amsa_tally *self, const amsa_model *model, int64_t layer) {
  amsa_alias *action = self->action + layer * self->rows;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (amsa_node_is_padding(&model->space, node)) continue;
    int64_t row = node * model->actions;
    const double *share =
        self->sampler->played + layer * model->table + amsa_table_at(node, model->actions);
    for (int64_t a = 0; a < model->actions; a++) {
      self->probability[a] = share[a * AMSA_LANES];
      action[row + a].outcome[0] = (uint32_t)(row + a);
    }
    amsa_alias_build((uint32_t)model->actions, self->probability, self->work, action + row);
  }
}

int amsa_tally_open(amsa_tally **tally, amsa_sampler *sampler, const amsa_comm *comm,
                    amsa_arena *arena, amsa_error *error) {
  const amsa_model *model = sampler->model;
  amsa_tally *self = *tally = AMSA_NEW(arena, amsa_tally, 1);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  *self = (amsa_tally){sampler, comm, model->table, .width = 1 + sampler->functions};
  self->tally =
      amsa_arena_take(arena, self->rows, (size_t)(model->layers * self->width) * sizeof(int64_t));
  self->unit = AMSA_NEW(arena, double, model->layers);
  self->term = AMSA_NEW(arena, pair, model->space.nodes);
  self->action = AMSA_NEW(arena, amsa_alias, model->layers * self->rows);
  self->version = AMSA_NEW(arena, int64_t, model->layers);
  self->probability = AMSA_NEW(arena, double, model->actions);
  self->work = AMSA_NEW(arena, uint32_t, model->actions);
  return amsa_comm_agree(comm, amsa_arena_check(arena, error), error);
}

/* A power of two such that all agents' terms, each at most `bound` in size, sum to under 2^63. */
static double choose_unit(double bound, int64_t agents) {
  int exponent = 0, bits = 62 - (64 - __builtin_clzll((uint64_t)agents));
  frexp(bound < 1e-280 ? 1e-280 : bound, &exponent);
  return ldexp(1, exponent - (bits < 50 ? bits : 50));
}

/* Rounds to the nearest, for sizes below 2^51. */
static inline int64_t to_integer(double x) { return (int64_t)((x + 0x1.8p52) - 0x1.8p52); }

void amsa_tally_begin(amsa_tally *self, const amsa_request *request, int64_t layer,
                      int64_t version) {
  const amsa_sampler *sampler = self->sampler;
  const amsa_model *model = sampler->model;
  if (self->version[layer] != version) tabulate_actions(self, model, layer);
  self->version[layer] = version;
  if (request->record) return;
  int64_t nodes = model->space.nodes, each = self->rows * self->width;
  memset(self->tally + layer * each, 0, (size_t)each * sizeof(int64_t));
  const double *value = request->value ? amsa_request_value(model, request, layer) : NULL;
  double bound = request->integrand ? request->bound : value ? amsa_largest(nodes, value) : 0;
  self->value = value;
  self->unit[layer] = bound < INFINITY ? choose_unit(bound, sampler->sampling.agents) : NAN;
  double scale = bound < INFINITY ? 1 / self->unit[layer] : 0;
  for (int64_t node = 0; !request->integrand && node < nodes; node++)
    self->term[node] = (pair){1, scale && value ? to_integer(value[node] * scale) : 0};
}

/* The arithmetic is a pass of its own, which vectorises. Short passes overlap cache misses. */
AMSA_VECTORISED(, amsa_tally_draw,
                (const amsa_tally *self, int64_t layer, amsa_agent_batch *restrict batch),
                (self, layer, batch)) {
  const amsa_alias *columns = self->action + layer * self->rows;
  const uint32_t *restrict node = batch->node;
  uint32_t actions = (uint32_t)self->sampler->model->actions;
  uint32_t column[AMSA_WHOLE_BATCH], fraction[AMSA_WHOLE_BATCH];
  int count = batch->count;
  for (int i = 0; i < count; i++) {
    uint32_t random = (uint32_t)batch->word[i];
    column[i] = node[i] * actions + (uint32_t)((uint64_t)random * actions >> 32);
    fraction[i] = random * actions;
  }
#pragma GCC unroll 4
  for (int i = 0; i < count; i++)
    batch->row[i] = amsa_alias_choose(columns + column[i], fraction[i]);
  for (int i = 0; i < count; i++) batch->action[i] = (int)(batch->row[i] - node[i] * actions);
}

void amsa_tally_add(amsa_tally *self, const amsa_request *request, int64_t layer,
                    const amsa_agent_batch *batch) {
  const uint32_t *row = batch->row;
  if (!request->integrand) {
    pair *restrict tally = (pair *)self->tally + layer * self->rows;
    const pair *restrict term = self->term;
    for (int i = 0, count = batch->count; i < count; i++) tally[row[i]] += term[batch->next[i]];
    return;
  }
  const amsa_sampler *sampler = self->sampler;
  const amsa_model *model = sampler->model;
  double scale = 1 / self->unit[layer];
  for (int i = 0; i < batch->count; i++) {
    int64_t action = row[i] - (int64_t)batch->node[i] * model->actions;
    int64_t at =
        layer * model->table + amsa_table_at(batch->node[i], model->actions) + action * AMSA_LANES;
    request->integrand(request->context, at, batch->next[i],
                       self->value ? self->value[batch->next[i]] : 0, sampler->results);
    int64_t *tally = self->tally + (layer * self->rows + row[i]) * self->width;
    tally[0]++;
    for (int k = 0; k < sampler->functions; k++) {
      double units = sampler->results[k] * scale;
      tally[1 + k] += fabs(units) < 0x1p51 ? to_integer(units) : 0; /* else the unit is NaN */
    }
  }
}

static void reduce(amsa_tally *self) {
  int64_t all = self->sampler->model->layers * self->rows * self->width;
  for (int64_t done = 0; self->comm->size > 1 && done < all; done += INT_MAX)
    MPI_Allreduce(MPI_IN_PLACE, self->tally + done,
                  all - done < INT_MAX ? (int)(all - done) : INT_MAX, MPI_INT64_T, MPI_SUM,
                  self->comm->mpi);
}

static void read_tally(const amsa_tally *self, amsa_sampler *sampler, int64_t layer) {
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

void amsa_tally_finish(amsa_tally *self) {
  amsa_sampler *sampler = self->sampler;
  reduce(self);
  sampler->visits = 0;
  for (int64_t layer = 0; layer < sampler->model->layers; layer++) read_tally(self, sampler, layer);
}
