/* Agents one by one, on a replica of the model. A rank has a block of them, each of which stores
 * only its node. Agent i takes its action from the low half of word i of the iteration.
 *
 * Few agents draw from the game's rows directly, by the high half, and every rank receives the list
 * of all samples, which is shorter than a table. Summing it in the agents' order gives the same
 * bits on any ranks. A simulator's many agents are tallied (tally.h). */
#include "base/random.h"
#include "model/policy.h"
#include "samplers/alias.h"
#include "samplers/herd.h"
#include "samplers/tally.h"

__extension__ typedef unsigned __int128 wide;

typedef struct {
  uint32_t node, action, next;
} sample;

typedef struct {
  const amsa_comm *comm;
  int64_t first, count;
  uint32_t *node; /* global; population p has block p of all agents */
  int64_t *census;
  amsa_alias *start;                      /* [population][state] */
  uint64_t *move_stream, *restart_stream; /* by layer */
  uint64_t start_stream;

  amsa_tally *tally;        /* NULL for few agents, who have the rest */
  sample *samples;          /* [agent][layer] */
  int64_t *rank_start;      /* of the agents */
  int64_t *rows, row_count; /* the entries of `weight` that are not 0 */
  bool *seen;               /* [layer][node] */
  double *probability;
} singles;

static singles *singles_of(const amsa_sampler *sampler) { return sampler->agents->self; }

/* Moves on to this rank's next batch, from one whose count is 0, and draws its words. */
static bool next_batch(const amsa_sampler *sampler, uint64_t stream, int64_t iteration,
                       amsa_agent_batch *batch) {
  const singles *agents = singles_of(sampler);
  int populations = sampler->model->space.populations;
  if (batch->count == 0) batch->first = agents->first, batch->population = 0;
  batch->first += batch->count;
  int64_t end = agents->first + agents->count;
  if (batch->first >= end) return false;
  for (; batch->population + 1 < populations; batch->population++) {
    int64_t boundary =
        amsa_block_start(sampler->sampling.agents, populations, batch->population + 1);
    if (boundary <= batch->first) continue;
    end = boundary < end ? boundary : end;
    break;
  }
  int64_t room = sampler->model->batch - batch->first % sampler->model->batch;
  batch->count = (int)(end - batch->first < room ? end - batch->first : room);
  batch->node = agents->node + (batch->first - agents->first);
  amsa_random_fill(stream, (uint64_t)iteration, batch->first, batch->count, batch->word);
  return true;
}

/* Sets `next` from `action`. */
static void simulate(const amsa_sampler *sampler, const amsa_crowd *crowd, int64_t iteration,
                     amsa_agent_batch *batch) {
  const amsa_sampling *sampling = &sampler->sampling;
  int64_t next[AMSA_WHOLE_BATCH];
  uint64_t stream =
      amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_SIMULATOR, crowd->time);
  amsa_random_fill(stream, (uint64_t)iteration, batch->first, batch->count, batch->word);
  amsa_model_step(sampler->model, crowd, batch->count, batch->node, batch->action, batch->word,
                  next);
  for (int i = 0; i < batch->count; i++)
    batch->next[i] = (uint32_t)amsa_space_node(&sampler->model->space, next[i], batch->population);
}

/* Moves the agents to `next`, or restarts them. */
static void move(const amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                 amsa_agent_batch *batch) {
  const amsa_space *space = &sampler->model->space;
  memcpy(batch->node, batch->next, (size_t)batch->count * sizeof *batch->node);
  if (request->restart == 0) return;
  uint64_t chance = (uint64_t)(request->restart * 0x1p32);
  amsa_random_fill(singles_of(sampler)->restart_stream[layer], (uint64_t)request->iteration,
                   batch->first, batch->count, batch->word);
  for (int i = 0; i < batch->count; i++) {
    int64_t state = (int64_t)((batch->word[i] >> 32) * (uint64_t)space->states >> 32);
    if ((uint32_t)batch->word[i] < chance)
      batch->node[i] = (uint32_t)amsa_space_node(space, state, batch->population);
  }
}

static void place(amsa_sampler *sampler, int64_t iteration, bool uniformly) {
  const singles *agents = singles_of(sampler);
  const amsa_space *space = &sampler->model->space;
  amsa_agent_batch batch;
  batch.count = 0;
  while (next_batch(sampler, agents->start_stream, iteration, &batch))
    for (int i = 0; i < batch.count; i++) {
      /* All 64 bits, since there may be nearly as many states as 32-bit numbers. */
      wide spread = (wide)batch.word[i] * (uint64_t)space->states;
      const amsa_alias *column =
          &agents->start[batch.population * space->states + (int64_t)(spread >> 64)];
      batch.node[i] = column->outcome[!uniformly && (uint32_t)(spread >> 32) >= column->threshold];
    }
}

static void set_start(amsa_sampler *sampler, int population, double *mass, uint32_t *work) {
  const amsa_space *space = &sampler->model->space;
  amsa_alias *columns = singles_of(sampler)->start + population * space->states;
  for (int64_t state = 0; state < space->states; state++)
    columns[state].outcome[0] = (uint32_t)amsa_space_node(space, state, population);
  amsa_alias_build((uint32_t)space->states, mass, work, columns);
}

static void census(amsa_sampler *sampler, double *counts) {
  const singles *agents = singles_of(sampler);
  const amsa_space *space = &sampler->model->space;
  int64_t nodes = space->nodes;
  memset(agents->census, 0, (size_t)nodes * sizeof(int64_t));
  for (int64_t i = 0; i < agents->count; i++) agents->census[agents->node[i]]++;
  if (agents->comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, agents->census, (int)nodes, MPI_INT64_T, MPI_SUM,
                  agents->comm->mpi);
  for (int64_t node = 0; node < nodes; node++) counts[node] = (double)agents->census[node];
}

/* ---- Few agents ---- */

/* Leaves a node's policy in `probability`, and in the sampler's `played`. */
static void find_policy(amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                        int64_t node) {
  const amsa_model *model = sampler->model;
  double *probability = singles_of(sampler)->probability;
  int64_t at = layer * model->table + amsa_table_at(node, model->actions);
  if (request->policy) {
    for (int64_t a = 0; a < model->actions; a++)
      probability[a] = request->policy[at + a * AMSA_LANES];
    return;
  }
  amsa_policy_softmax_node(model, request->logits + layer * model->table, node, probability);
  for (int64_t a = 0; a < model->actions; a++)
    sampler->agents->policy[at + a * AMSA_LANES] = probability[a];
}

static void draw_directly(amsa_sampler *sampler, const amsa_request *request,
                          const amsa_crowd *crowd, amsa_agent_batch *batch) {
  amsa_model *model = sampler->model;
  const double *probability = singles_of(sampler)->probability;
  for (int i = 0; i < batch->count; i++) {
    find_policy(sampler, request, crowd->time, batch->node[i]);
    batch->action[i] = amsa_pick(model->actions, probability, (uint32_t)batch->word[i] * 0x1p-32);
    if (model->simulator) continue;
    int count = amsa_model_row(model, crowd, batch->node[i], batch->action[i]);
    int entry =
        amsa_pick(count, model->row_probability, (uint32_t)(batch->word[i] >> 32) * 0x1p-32);
    batch->next[i] =
        (uint32_t)amsa_space_node(&model->space, model->row_next[entry], batch->population);
  }
}

static void add_sample(amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                       sample one, bool mine) {
  const amsa_model *model = sampler->model;
  singles *self = singles_of(sampler);
  int64_t place = layer * model->space.nodes + one.node;
  if (!self->seen[place]) {
    self->seen[place] = true;
    sampler->visited[sampler->visits++] = place;
    if (!mine && !request->policy) find_policy(sampler, request, layer, one.node);
  }
  int64_t row = layer * model->table + amsa_table_at(one.node, model->actions) +
                (int64_t)one.action * AMSA_LANES;
  if (sampler->weight[row] == 0) self->rows[self->row_count++] = row;
  sampler->weight[row] += 1;
  sampler->results[0] = request->value ? amsa_request_value(model, request, layer)[one.next] : 0;
  if (request->integrand)
    request->integrand(request->context, row, one.next, sampler->results[0], sampler->results);
  for (int k = 0; k < sampler->functions; k++)
    sampler->mean[k * model->layers * model->table + row] += sampler->results[k];
}

static void sum_samples(amsa_sampler *sampler, const amsa_request *request) {
  singles *self = singles_of(sampler);
  int64_t layers = sampler->model->layers, tables = layers * sampler->model->table;
  amsa_comm_gather(self->comm, (size_t)layers * sizeof(sample), self->rank_start, self->samples);

  /* Only what the last backup wrote needs clearing. */
  for (int64_t i = 0; i < self->row_count; i++) {
    sampler->weight[self->rows[i]] = 0;
    for (int k = 0; k < sampler->functions; k++) sampler->mean[k * tables + self->rows[i]] = 0;
  }
  for (int64_t i = 0; i < sampler->visits; i++) self->seen[sampler->visited[i]] = false;
  self->row_count = sampler->visits = 0;

  for (int64_t agent = 0; agent < sampler->sampling.agents; agent++) {
    bool mine = agent >= self->first && agent < self->first + self->count;
    for (int64_t layer = 0; layer < layers; layer++)
      add_sample(sampler, request, layer, self->samples[agent * layers + layer], mine);
  }
  for (int64_t i = 0; i < self->row_count; i++) {
    double weight = sampler->weight[self->rows[i]];
    for (int k = 0; weight > 1 && k < sampler->functions; k++)
      sampler->mean[k * tables + self->rows[i]] /= weight;
  }
}

/* ---- The herd ---- */

static void record(const amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                   amsa_agent_batch *batch) {
  for (int i = 0; sampler->agents->few && i < batch->count; i++)
    batch->row[i] = batch->node[i] * (uint32_t)sampler->model->actions + (uint32_t)batch->action[i];
  request->record(request->record_context, layer, batch->count, batch->row, batch->next, NULL);
}

static void play_layer(amsa_sampler *sampler, const amsa_request *request, int64_t layer) {
  const amsa_model *model = sampler->model;
  singles *self = singles_of(sampler);
  amsa_tally *tally = self->tally;
  amsa_crowd crowd = amsa_request_crowd(model, request, layer);
  if (tally) amsa_tally_begin(tally, request, layer, sampler->agents->version);
  amsa_agent_batch batch;
  batch.count = 0;
  while (next_batch(sampler, self->move_stream[layer], request->iteration, &batch)) {
    if (tally)
      amsa_tally_draw(tally, layer, &batch);
    else
      draw_directly(sampler, request, &crowd, &batch);
    if (model->simulator) simulate(sampler, &crowd, request->iteration, &batch);
    if (request->record)
      record(sampler, request, layer, &batch);
    else if (tally)
      amsa_tally_add(tally, request, layer, &batch);
    else
      for (int i = 0; i < batch.count; i++)
        self->samples[(batch.first + i) * model->layers + layer] =
            (sample){batch.node[i], (uint32_t)batch.action[i], batch.next[i]};
    move(sampler, request, layer, &batch);
  }
}

static void play(amsa_sampler *sampler, const amsa_request *request) {
  amsa_tally *tally = singles_of(sampler)->tally;
  for (int64_t layer = 0; layer < sampler->model->layers; layer++)
    play_layer(sampler, request, layer);
  if (request->record) return;
  if (tally)
    amsa_tally_finish(tally);
  else
    sum_samples(sampler, request);
}

/* Ranks share out whole batches of a simulator whose draws depend on the batch. */
static int64_t first_agent(const amsa_sampler *sampler, int rank) {
  const amsa_model *model = sampler->model;
  int64_t agents = sampler->sampling.agents;
  int64_t unit = model->simulator && model->info->whole_arrays ? model->batch : 1;
  int64_t first =
      unit * amsa_block_start((agents + unit - 1) / unit, sampler->agents->comm->size, rank);
  return first < agents ? first : agents;
}

static int open_singles(amsa_sampler *sampler, amsa_arena *arena, amsa_arrays *state,
                        amsa_error *error) {
  const amsa_model *model = sampler->model;
  const amsa_sampling *sampling = &sampler->sampling;
  const amsa_comm *comm = sampler->agents->comm;
  bool few = sampler->agents->few;
  singles *self = sampler->agents->self = AMSA_NEW(arena, singles, 1);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  amsa_array nodes = amsa_array_block("agents", AMSA_UINT32, NULL, "agent", sampling->agents, comm);
  nodes.first = first_agent(sampler, comm->rank);
  nodes.count = first_agent(sampler, comm->rank + 1) - nodes.first;
  *self = (singles){.comm = comm, .first = nodes.first, .count = nodes.count};
  nodes.data = self->node = AMSA_NEW(arena, uint32_t, self->count);
  if (state) amsa_arrays_add(state, arena, nodes);
  self->start = AMSA_NEW(arena, amsa_alias, model->space.states * model->space.populations);
  self->census = AMSA_NEW(arena, int64_t, model->space.nodes);
  self->move_stream = AMSA_NEW(arena, uint64_t, model->layers);
  self->restart_stream = AMSA_NEW(arena, uint64_t, model->layers);
  self->rank_start = AMSA_NEW(arena, int64_t, comm->size + 1);
  if (few) {
    self->samples = AMSA_NEW(arena, sample, sampling->agents * model->layers);
    self->rows = AMSA_NEW(arena, int64_t, sampling->agents * model->layers);
    self->seen = AMSA_NEW(arena, bool, model->layers * model->space.nodes);
    self->probability = AMSA_NEW(arena, double, model->actions);
  }
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  for (int rank = 0; rank <= comm->size; rank++)
    self->rank_start[rank] = first_agent(sampler, rank);
  for (int64_t layer = 0; layer < model->layers; layer++) {
    self->move_stream[layer] =
        amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_MOVES, layer);
    self->restart_stream[layer] =
        amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_RESTARTS, layer);
  }
  self->start_stream = amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_START, 0);
  return few ? AMSA_OK : amsa_tally_open(&self->tally, sampler, comm, arena, error);
}

static double bytes(const amsa_sampling *sampling, const amsa_game_info *info, int functions,
                    int ranks) {
  double agents = (double)sampling->agents, layers = info->horizon ? (double)info->horizon : 1;
  double by_state = 36 * (double)info->states * info->populations;
  if (amsa_agents_are_few(sampling, info)) return by_state + 20 * agents * layers;
  return by_state + 4 * agents / ranks + amsa_game_rows(info) * layers * (20 + 8 * functions);
}

const amsa_herd amsa_singles_herd = {bytes, open_singles, set_start, place, census, play};
