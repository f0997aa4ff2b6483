/* Agents as counts by node. A rank moves those of a block of tiles, and counts cross by a halo.
 *
 * Counts are whole numbers in doubles, which add to the same total in any order. A row is summed by
 * one rank, in an order that its tile alone decides. So the bits do not depend on the ranks. */
#include "base/binomial.h"
#include "base/random.h"
#include "parallel/halo.h"
#include "samplers/departures.h"
#include "samplers/herd.h"

#include <math.h>

/* What a move needs of its successor, in one line of the cache. */
typedef struct {
  double arrivals, value;
} landing;

/* A row's agents and their sum of V, added in one instruction. */
typedef double pair __attribute__((vector_size(16)));

typedef struct {
  amsa_sampler *sampler;
  amsa_space space; /* what this rank moves: all the model's tiles here, or a part of a replica */
  double *agents;   /* a vector of that space */
  double *present;  /* a vector of the model's */
  double *start;    /* [population][state + 1]: running sums of the initial distribution */
  pair *sums;       /* by row of a tile; zero between tiles */
  amsa_lot *stack;
  amsa_successors successors;
  amsa_departures departures;

  /* The window: this rank's nodes, the ghosts that they reach on others, and all between. */
  int64_t low, high;
  landing *window;
  int64_t ghosts;
  int32_t *ghost;
  double *parcel; /* by ghost */
  amsa_halo halo;
} counts;

static int64_t first_node(const counts *self) { return self->space.first_tile * AMSA_LANES; }

/* Whether the model is whole on each rank, and the ranks share the work on it. */
static bool shares_replica(const counts *self) {
  return self->space.comm->size > self->sampler->model->space.comm->size;
}

static uint64_t stream_for(const counts *self, amsa_purpose purpose, int64_t layer) {
  const amsa_sampling *sampling = &self->sampler->sampling;
  return amsa_random_stream(sampling->seed, sampling->trial, purpose, layer);
}

/* ---- Starts and restarts ---- */

typedef struct {
  counts *self;
  int population;
} settlers;

static void settle(void *context, int count, const amsa_lot *lots) {
  const settlers *to = context;
  const amsa_space *space = &to->self->space;
  for (int i = 0; i < count; i++)
    to->self->agents[amsa_space_node(space, lots[i].low - space->first_state, to->population)] +=
        lots[i].trials;
}

/* Adds agents to a population. All ranks draw the same multinomial, each as far as it needs. */
static void scatter(counts *self, int population, double agents, const double *cumulative,
                    uint64_t word) {
  const amsa_space *space = &self->space;
  amsa_outcomes states = {cumulative, (uint32_t)space->first_state,
                          (uint32_t)(space->first_state + space->local_states)};
  self->stack[0] = (amsa_lot){agents, word, 0, (uint32_t)space->states, 0};
  amsa_multinomials(states, agents > 0 && space->tiles > 0, self->stack, settle,
                    &(settlers){self, population});
}

static void set_start(amsa_sampler *sampler, int population, double *mass, uint32_t *work) {
  (void)work;
  const counts *self = sampler->agents->self;
  double *sum = self->start + population * (self->space.states + 1);
  for (int64_t s = 0; s < self->space.states; s++) sum[s + 1] = sum[s] + fmax(mass[s], 0);
}

static void place(amsa_sampler *sampler, int64_t iteration, bool uniformly) {
  counts *self = sampler->agents->self;
  int64_t all = sampler->sampling.agents, populations = self->space.populations;
  uint64_t stream = stream_for(self, AMSA_FOR_START, 0);
  memset(self->agents, 0, (size_t)self->space.nodes * sizeof(double));
  for (int p = 0; p < populations; p++) {
    int64_t agents =
        amsa_block_start(all, populations, p + 1) - amsa_block_start(all, populations, p);
    scatter(self, p, (double)agents, uniformly ? NULL : self->start + p * (self->space.states + 1),
            amsa_random_word(stream, (uint64_t)iteration, (uint64_t)p));
  }
}

static void restart(counts *self, const amsa_request *request, int64_t layer) {
  const amsa_space *space = &self->space;
  uint64_t stream = stream_for(self, AMSA_FOR_RESTARTS, layer), word[AMSA_BATCH];
  uint64_t step = (uint64_t)request->iteration;
  double chance[AMSA_BATCH], leaving[AMSA_BATCH], left[AMSA_MAX_POPULATIONS] = {0};
  for (int i = 0; i < AMSA_BATCH; i++) chance[i] = request->restart;
  for (int64_t node = 0; node < space->nodes; node += AMSA_BATCH) {
    int64_t count = space->nodes - node < AMSA_BATCH ? space->nodes - node : AMSA_BATCH;
    amsa_random_fill(stream, step, first_node(self) + node, count, word);
    amsa_binomials(count, self->agents + node, chance, word, leaving);
    for (int64_t i = 0; i < count; i++) self->agents[node + i] -= leaving[i];
    for (int64_t i = 0; i < count; i += AMSA_LANES)
      left[amsa_node_population(space, node + i)] += amsa_lanes_sum(leaving + i);
  }
  if (space->comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, left, space->populations, MPI_DOUBLE, MPI_SUM, space->comm->mpi);
  for (int p = 0; p < space->populations; p++)
    scatter(self, p, left[p], NULL,
            amsa_random_word(stream, step, (uint64_t)(space->all_tiles * AMSA_LANES + p)));
}

static void census(amsa_sampler *sampler, double *vector) {
  const counts *self = sampler->agents->self;
  if (shares_replica(self))
    amsa_space_gather(&self->space, AMSA_LANES * sizeof(double), self->agents, vector);
  else
    memcpy(vector, self->agents, (size_t)self->space.nodes * sizeof(double));
}

/* ---- What becomes of a tile's moves ---- */

typedef struct {
  counts *self;
  const amsa_request *request;
  int64_t layer;
  int64_t tile, first_row; /* global; and as an index into the model's tables */
} passage;

static void arrive(void *context, int count, const uint32_t *row, const uint32_t *next,
                   const double *agents) {
  (void)row;
  const counts *self = ((const passage *)context)->self;
  landing *restrict window = self->window;
  uint32_t low = (uint32_t)self->low;
  for (int i = 0; i < count; i++) __builtin_prefetch(window + (next[i] - low), 0, 2);
  for (int i = 0; i < count; i++) window[next[i] - low].arrivals += agents ? agents[i] : 1;
}

AMSA_VECTORISED(static, record,
                (void *context, int count, const uint32_t *row, const uint32_t *next,
                 const double *agents),
                (context, count, row, next, agents)) {
  const passage *at = context;
  arrive(context, count, row, next, agents);
  uint32_t actions = (uint32_t)at->self->departures.actions, told[AMSA_MOST_MOVES];
  int64_t whole[AMSA_MOST_MOVES];
  for (int i = 0; i < count; i++)
    told[i] =
        ((uint32_t)at->tile * AMSA_LANES + row[i] % AMSA_LANES) * actions + row[i] / AMSA_LANES;
  for (int i = 0; agents && i < count; i++) whole[i] = (int64_t)agents[i];
  at->request->record(at->request->record_context, at->layer, count, told, next,
                      agents ? whole : NULL);
}

static void sum_values(void *context, int count, const uint32_t *row, const uint32_t *next,
                       const double *agents) {
  const counts *self = ((const passage *)context)->self;
  pair *restrict sums = self->sums;
  landing *restrict window = self->window;
  uint32_t low = (uint32_t)self->low;
  for (int i = 0; i < count; i++) __builtin_prefetch(window + (next[i] - low), 0, 2);
  for (int i = 0; agents && i < count; i++) {
    landing *to = window + (next[i] - low);
    to->arrivals += agents[i];
    sums[row[i]] += (pair){1, to->value} * agents[i];
  }
  for (int i = 0; !agents && i < count; i++) {
    landing *to = window + (next[i] - low);
    to->arrivals += 1;
    sums[row[i]] += (pair){1, to->value};
  }
}

static void sum_integrand(void *context, int count, const uint32_t *row, const uint32_t *next,
                          const double *agents) {
  const passage *at = context;
  const amsa_sampler *sampler = at->self->sampler;
  const amsa_request *request = at->request;
  int64_t tables = sampler->model->layers * sampler->model->table;
  arrive(context, count, row, next, agents);
  for (int i = 0; i < count; i++) {
    int64_t index = at->first_row + row[i];
    double movers = agents ? agents[i] : 1, *results = sampler->results;
    request->integrand(request->context, index, next[i],
                       at->self->window[next[i] - at->self->low].value, results);
    sampler->weight[index] += movers;
    for (int k = 0; k < sampler->functions; k++)
      sampler->mean[k * tables + index] += movers * results[k];
  }
}

/* Where all ranks move all agents, they take turns in telling of a tile. */
static amsa_take_moves *choose_taker(const passage *at) {
  const amsa_comm *comm = at->self->sampler->agents->comm;
  if (!at->request->record) return at->request->integrand ? sum_integrand : sum_values;
  return at->self->space.comm->size > 1 || at->tile % comm->size == comm->rank ? record : arrive;
}

/* ---- A layer ---- */

static void move_tile(passage *at, const amsa_crowd *crowd, uint64_t stream, int64_t t) {
  counts *self = at->self;
  const amsa_sampler *sampler = self->sampler;
  if (amsa_lanes_sum(self->agents + t * AMSA_LANES) == 0) return;
  uint64_t step = (uint64_t)at->request->iteration;
  amsa_departure tile = {
      .agents = self->agents + t * AMSA_LANES,
      .policy = sampler->played + at->first_row,
      .rows = amsa_successors_in(&self->successors, t, crowd, sampler->agents->version),
      .first_node = (uint32_t)(at->tile * AMSA_LANES),
      .word = amsa_random_word(stream, step, (uint64_t)at->tile)};
  amsa_depart(&self->departures, &tile, choose_taker(at), at);
}

AMSA_VECTORISED(static, move_tiles, (passage * at, const amsa_crowd *crowd), (at, crowd)) {
  counts *self = at->self;
  const amsa_sampler *sampler = self->sampler;
  const amsa_model *model = sampler->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES, tables = model->layers * model->table;
  uint64_t stream = stream_for(self, AMSA_FOR_MOVES, at->layer);
  int integrals = at->request->integrand && !at->request->record ? sampler->functions : 0;
  for (int64_t t = 0; t < self->space.tiles; t++) {
    at->tile = self->space.first_tile + t;
    at->first_row = at->layer * model->table + (self->successors.first_tile + t) * rows;
    double *weight = sampler->weight + at->first_row, *mean = sampler->mean + at->first_row;
    if (integrals) memset(weight, 0, (size_t)rows * sizeof(double));
    for (int k = 0; k < integrals; k++) memset(mean + k * tables, 0, (size_t)rows * sizeof(double));
    move_tile(at, crowd, stream, t);
    for (int k = 0; k < integrals; k++)
      for (int64_t i = 0; i < rows; i++) mean[k * tables + i] /= weight[i] > 0 ? weight[i] : 1;
    if (integrals || at->request->record) continue;
    double *restrict sums = (double *)self->sums;
    for (int64_t i = 0; i < rows; i++) {
      weight[i] = sums[2 * i];
      mean[i] = sums[2 * i + 1] / (sums[2 * i] > 0 ? sums[2 * i] : 1);
      sums[2 * i] = sums[2 * i + 1] = 0;
    }
  }
}

/* Collective. Copies V, a vector of the model's, into the window. */
static void share_value(counts *self, const double *value) {
  const amsa_space *holder = &self->sampler->model->space;
  int64_t held = holder->first_tile * AMSA_LANES;
  for (int64_t node = first_node(self), end = node + self->space.nodes; node < end; node++)
    self->window[node - self->low].value = value[node - held];
  if (holder->comm->size > 1) amsa_halo_fetch(&self->halo, value, self->parcel, self->parcel);
  for (int64_t i = 0; i < self->ghosts; i++)
    self->window[self->ghost[i] - self->low].value =
        holder->comm->size > 1 ? self->parcel[i] : value[self->ghost[i]];
}

/* Collective. The arrivals become the agents, and the window is zero again. */
static void receive(counts *self) {
  for (int64_t i = 0; i < self->ghosts; i++) {
    self->parcel[i] = self->window[self->ghost[i] - self->low].arrivals;
    self->window[self->ghost[i] - self->low] = (landing){0};
  }
  amsa_halo_deliver(&self->halo, self->parcel);
  landing *own = self->window + (first_node(self) - self->low);
  for (int64_t node = 0; node < self->space.nodes; node++) {
    self->agents[node] = own[node].arrivals;
    own[node] = (landing){0};
  }
  amsa_halo_add(&self->halo, true, self->agents);
  amsa_halo_add(&self->halo, false, self->agents);
}

/* Collective, before the agents leave. Completes a layer of the sampler's results. */
static void report(counts *self, int64_t layer) {
  amsa_sampler *sampler = self->sampler;
  const amsa_model *model = sampler->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES, visits = layer ? sampler->visits : 0;
  census(sampler, self->present);
  for (int64_t node = 0; node < model->space.nodes; node++) {
    sampler->visited[visits] = layer * model->space.nodes + node;
    visits += self->present[node] > 0;
  }
  sampler->visits = visits;
  for (int k = -1; shares_replica(self) && k < sampler->functions; k++) {
    double *table = k < 0 ? sampler->weight : sampler->mean + k * model->layers * model->table;
    table += layer * model->table;
    amsa_space_gather(&self->space, (size_t)rows * sizeof(double),
                      table + self->space.first_tile * rows, table);
  }
}

static void play(amsa_sampler *sampler, const amsa_request *request) {
  counts *self = sampler->agents->self;
  for (int64_t layer = 0; layer < sampler->model->layers; layer++) {
    passage at = {self, request, .layer = layer};
    amsa_crowd crowd = amsa_request_crowd(sampler->model, request, layer);
    if (request->value && !request->record)
      share_value(self, amsa_request_value(sampler->model, request, layer));
    move_tiles(&at, &crowd);
    if (!request->record) report(self, layer);
    receive(self);
    if (request->restart > 0) restart(self, request, layer);
  }
}

/* ---- Setting up ---- */

/* Whether a layer takes longer, in rough nanoseconds, than exchanging its results. If not, every
 * rank moves all agents of a replica. The bits are the same either way. */
static bool is_worth_sharing(const amsa_sampling *sampling, const amsa_game_info *info,
                             int functions) {
  double rows = amsa_game_rows(info), entries = rows * info->mean_successors;
  double work = fmin(3 * (double)sampling->agents, 20 * entries) + 3 * rows +
                (info->transition_sees ? 4 * entries : 0);
  return info->states >= 2 * AMSA_LANES && work > 20000 + (1 + functions) * (5000 + 3 * rows);
}

/* Widens the window to all successors, or if it has its arrays, marks them among the arrivals. */
static void survey(counts *self) {
  for (int64_t t = 0; self->space.comm->size > 1 && t < self->space.tiles; t++) {
    const amsa_tile_rows *rows = self->successors.tile[t];
    for (uint32_t i = 0; i < rows->start[self->departures.actions * AMSA_LANES]; i++) {
      int64_t node = (uint32_t)(first_node(self) + t * AMSA_LANES + rows->column[i].outcome[0]);
      if (self->window) self->window[node - self->low].arrivals = 1;
      self->low = node < self->low ? node : self->low;
      self->high = node >= self->high ? node + 1 : self->high;
    }
  }
}

static int open_window(counts *self, amsa_arena *arena, amsa_error *error) {
  int64_t first = first_node(self), end = first + self->space.nodes;
  self->low = first, self->high = end;
  survey(self);
  int64_t size = self->high - self->low;
  self->window = amsa_arena_take_scattered(arena, size, sizeof(landing));
  self->ghost = AMSA_NEW(arena, int32_t, size - self->space.nodes);
  self->parcel = AMSA_NEW(arena, double, size - self->space.nodes);
  AMSA_TRY(amsa_arena_check(arena, error));
  survey(self);
  for (int64_t node = self->low; node < self->high; node++) {
    if (self->window[node - self->low].arrivals == 0) continue;
    self->window[node - self->low].arrivals = 0;
    if (node < first || node >= end) self->ghost[self->ghosts++] = (int32_t)node;
  }
  return AMSA_OK;
}

static int allocate(amsa_sampler *sampler, amsa_arena *arena, amsa_arrays *state,
                    amsa_error *error) {
  amsa_model *model = sampler->model;
  const amsa_comm *comm = sampler->agents->comm;
  counts *self = sampler->agents->self = AMSA_NEW(arena, counts, 1);
  AMSA_TRY(amsa_arena_check(arena, error));
  amsa_space space = model->space;
  if (space.comm->size == 1 &&
      is_worth_sharing(&sampler->sampling, model->info, sampler->functions))
    space = amsa_space_of_rank(comm, comm->rank, space.states, space.populations);
  *self = (counts){.sampler = sampler,
                   .space = space,
                   .agents = AMSA_NEW(arena, double, space.nodes),
                   .present = AMSA_NEW(arena, double, model->space.nodes),
                   .start = AMSA_NEW(arena, double, space.populations *(space.states + 1)),
                   .sums = AMSA_NEW(arena, pair, model->actions * AMSA_LANES),
                   .stack = AMSA_NEW(arena, amsa_lot, amsa_multinomial_room(1, space.states))};
  if (state)
    amsa_arrays_add(state, arena, amsa_array_tiled("census", self->agents, &self->space, 0));
  AMSA_TRY(amsa_successors_open(&self->successors, model,
                                space.first_tile - model->space.first_tile, space.tiles, arena,
                                error));
  amsa_departures_open(&self->departures, &self->successors, arena);
  return open_window(self, arena, error);
}

static int open_counts(amsa_sampler *sampler, amsa_arena *arena, amsa_arrays *state,
                       amsa_error *error) {
  AMSA_TRY(amsa_comm_agree(sampler->agents->comm, allocate(sampler, arena, state, error), error));
  counts *self = sampler->agents->self;
  return amsa_halo_open(&self->halo, &self->space, self->ghosts, self->ghost, arena, error);
}

static double bytes(const amsa_sampling *sampling, const amsa_game_info *info, int functions,
                    int ranks) {
  double all = amsa_space_largest_block(info->states, info->populations, 1);
  double moved = is_worth_sharing(sampling, info, functions)
                     ? amsa_space_largest_block(info->states, info->populations, ranks)
                     : all;
  double rows = (double)amsa_game_width(info) * AMSA_LANES;
  double lots = rows + fmin(rows * info->mean_successors, rows + 32 * AMSA_MOST_LOTS);
  return moved * (16 + amsa_successors_bytes(info)) + all * (info->grid[0] ? 16 : 40) + 20 * rows +
         lots * sizeof(amsa_lot);
}

const amsa_herd amsa_counts_herd = {bytes, open_counts, set_start, place, census, play};
