#include "samplers/tally.h"

#include "samplers/alias.h"

#include <limits.h>
#include <math.h>

/* A count and a sum, added in one instruction. */
typedef int64_t pair __attribute__((vector_size(16)));

typedef struct {
  uint32_t start, count;
} span_of_row;

struct amsa_tally {
  amsa_sampler *sampler;
  const amsa_comm *comm;
  int64_t rows, width; /* of all ranks; a row has its count and then a sum for each function */
  int64_t *tally;      /* [layer][row][width] */
  double *unit;        /* by layer: what 1 stands for in a sum */
  double *value;       /* V at all nodes */
  pair *term;          /* by node: 1, and V in units */

  /* Every rank holds all alias tables, and builds those of its block of the model. */
  amsa_alias *action;    /* [row]; the outcomes are rows */
  span_of_row *span;     /* [row], into `successor`; NULL for a simulator */
  amsa_alias *successor; /* the outcomes are nodes */
  uint32_t even_count;   /* if every row has this many successors from row * even_count; else 0 */
  int64_t *rank_start;   /* into `successor` */
  bool tabulated;
  double *probability;
  uint32_t *work;
};

static int64_t first_row(const amsa_model *model, int64_t node) {
  return (model->space.first_tile * AMSA_LANES + node) * model->actions;
}

static void tabulate_actions(amsa_tally *self, const amsa_model *model, const double *policy) {
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (amsa_node_is_padding(&model->space, node)) continue;
    int64_t row = first_row(model, node);
    const double *share = policy + amsa_table_at(node, model->actions);
    for (int64_t a = 0; a < model->actions; a++) {
      self->probability[a] = share[a * AMSA_LANES];
      self->action[row + a].outcome[0] = (uint32_t)(row + a);
    }
    amsa_alias_build((uint32_t)model->actions, self->probability, self->work, self->action + row);
  }
  amsa_space_gather(&model->space, (size_t)model->actions * AMSA_LANES * sizeof(amsa_alias),
                    self->action + first_row(model, 0), self->action);
}

static void tabulate_successors(amsa_tally *self, amsa_model *model, const amsa_crowd *crowd) {
  const amsa_space *space = &model->space;
  for (int64_t node = 0; node < space->nodes; node++)
    for (int action = 0; action < model->actions; action++) {
      span_of_row span = self->span[first_row(model, node) + action];
      if (span.count == 0) continue;
      if (amsa_model_row(model, crowd, node, action) != (int)span.count) {
        amsa_model_fault_changed_row(model, node, action);
        continue;
      }
      amsa_alias *columns = self->successor + span.start;
      int population = amsa_node_population(space, node);
      for (uint32_t i = 0; i < span.count; i++)
        columns[i].outcome[0] = (uint32_t)amsa_space_node(space, model->row_next[i], population);
      amsa_alias_build(span.count, model->row_probability, self->work, columns);
    }
  amsa_comm_gather(space->comm, sizeof(amsa_alias), self->rank_start, self->successor);
}

/* Collective. Returns the number of all successors. */
static int64_t lay_out_successors(amsa_tally *self, amsa_model *model) {
  const amsa_space *space = &model->space;
  int64_t tile_rows = (int64_t)model->actions * AMSA_LANES, total = 0;
  for (int64_t node = 0; node < space->nodes; node++)
    for (int action = 0; action < model->actions; action++)
      if (!amsa_node_is_padding(space, node) && amsa_model_legal(model, node, action))
        self->span[first_row(model, node) + action].count =
            (uint32_t)amsa_model_row_length(model, node, action);
  amsa_space_gather(space, (size_t)tile_rows * sizeof(span_of_row),
                    self->span + first_row(model, 0), self->span);
  for (int rank = 0; rank < space->comm->size; rank++) {
    for (int64_t row = amsa_space_first_tile(space, rank) * tile_rows,
                 end = amsa_space_first_tile(space, rank + 1) * tile_rows;
         row < end; row++) {
      self->span[row].start = (uint32_t)total;
      total += self->span[row].count;
    }
    self->rank_start[rank + 1] = total;
  }
  return total;
}

static uint32_t find_even_count(const span_of_row *span, int64_t rows) {
  for (int64_t row = 0; row < rows; row++)
    if (span[row].count && (span[row].count != span->count || span[row].start != row * span->count))
      return 0;
  return span->count;
}

static int check_count(int64_t count, amsa_error *error) {
  if (count <= INT_MAX) return AMSA_OK;
  return amsa_fail(
      error, AMSA_BAD_INPUT,
      "sampler.name: agents take games of up to 2^31 transitions; use states or exact");
}

int amsa_tally_open(amsa_tally **tally, amsa_sampler *sampler, const amsa_comm *comm,
                    amsa_arena *arena, amsa_error *error) {
  amsa_model *model = sampler->model;
  int64_t nodes = model->space.all_tiles * AMSA_LANES, rows = nodes * model->actions;
  AMSA_TRY(check_count(rows, error));
  amsa_tally *self = *tally = AMSA_NEW(arena, amsa_tally, 1);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  *self = (amsa_tally){sampler, comm, rows, .width = 1 + sampler->functions};
  self->tally =
      amsa_arena_take(arena, rows, (size_t)(model->layers * self->width) * sizeof(int64_t));
  self->unit = AMSA_NEW(arena, double, model->layers);
  self->value = AMSA_NEW(arena, double, nodes);
  self->term = AMSA_NEW(arena, pair, nodes);
  self->action = AMSA_NEW(arena, amsa_alias, rows);
  self->probability = AMSA_NEW(arena, double, model->actions);
  self->work = AMSA_NEW(arena, uint32_t, model->actions + model->info->successors);
  self->span = model->simulator ? NULL : AMSA_NEW(arena, span_of_row, rows);
  self->rank_start = AMSA_NEW(arena, int64_t, model->space.comm->size + 1);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  if (!self->span) return AMSA_OK;

  int64_t successors = lay_out_successors(self, model);
  AMSA_TRY(check_count(successors, error));
  self->even_count = find_even_count(self->span, rows);
  self->successor = AMSA_NEW(arena, amsa_alias, successors);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  if (!model->moving) tabulate_successors(self, model, &(amsa_crowd){0});
  return AMSA_OK;
}

/* A power of two such that all agents' terms, each at most `bound` in size, sum to under 2^63. */
static double choose_unit(double bound, int64_t agents) {
  int exponent = 0, bits = 62 - (64 - __builtin_clzll((uint64_t)agents));
  frexp(bound < 1e-280 ? 1e-280 : bound, &exponent);
  return ldexp(1, exponent - (bits < 50 ? bits : 50));
}

/* Rounds to the nearest, for sizes below 2^51. */
static inline int64_t to_integer(double x) { return (int64_t)((x + 0x1.8p52) - 0x1.8p52); }

void amsa_tally_begin(amsa_tally *self, const amsa_request *request, const amsa_crowd *crowd) {
  const amsa_sampler *sampler = self->sampler;
  amsa_model *model = sampler->model;
  int64_t layer = crowd->time, nodes = model->space.all_tiles * AMSA_LANES,
          each = self->rows * self->width;
  if (!request->unchanged || !self->tabulated || model->layers > 1) {
    tabulate_actions(self, model, sampler->played + layer * model->table);
    if (model->moving && self->span) tabulate_successors(self, model, crowd);
    self->tabulated = true;
  }
  if (request->record) return;
  memset(self->tally + layer * each, 0, (size_t)each * sizeof(int64_t));
  if (request->value)
    amsa_space_gather(&model->space, AMSA_LANES * sizeof(double),
                      amsa_request_value(model, request, layer), self->value);
  double bound = request->integrand ? request->bound : amsa_largest(nodes, self->value);
  self->unit[layer] = bound < INFINITY ? choose_unit(bound, sampler->sampling.agents) : NAN;
  double scale = bound < INFINITY ? 1 / self->unit[layer] : 0;
  for (int64_t node = 0; !request->integrand && node < nodes; node++)
    self->term[node] = (pair){1, scale ? to_integer(self->value[node] * scale) : 0};
}

/* Draws from tables of one width: from table `key`, by the half of each word at `shift`. The
 * arithmetic is a pass of its own, which vectorises; short passes overlap their cache misses. */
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

void amsa_tally_draw(const amsa_tally *restrict self, amsa_agent_batch *restrict batch) {
  uint32_t actions = (uint32_t)self->sampler->model->actions;
  int count = batch->count;
  draw_evenly(self->action, actions, batch->node, batch, 0, batch->row);
  if (!self->span) {
    for (int i = 0; i < count; i++)
      batch->action[i] = (int)(batch->row[i] - batch->node[i] * actions);
  } else if (self->even_count) {
    draw_evenly(self->successor, self->even_count, batch->row, batch, 32, batch->next);
  } else {
    for (int i = 0; i < count; i++) {
      span_of_row span = self->span[batch->row[i]];
      uint64_t spread = (batch->word[i] >> 32) * span.count;
      batch->next[i] =
          amsa_alias_choose(self->successor + span.start + (spread >> 32), (uint32_t)spread);
    }
  }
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

/* Afterwards each layer's tally begins with the sums for this rank's block of the model. */
static void reduce(amsa_tally *self) {
  const amsa_model *model = self->sampler->model;
  const amsa_comm *comm = self->comm;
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
