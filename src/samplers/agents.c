/* The agents sampler. A rank simulates a block of agents, each of which stores only its node.
 *
 * Few agents draw from the game's rows directly, and every rank receives the list of all samples,
 * which is shorter than a table. Summing it in the agents' order gives the same bits on any ranks.
 * Many agents are tallied (tally.h). The choice depends on sizes alone. Both take agent i's action
 * from the low half of word i of the iteration, and its successor from the high half. */
#include "base/random.h"
#include "model/policy.h"
#include "samplers/alias.h"
#include "samplers/tally.h"

__extension__ typedef unsigned __int128 wide;

typedef struct {
  uint32_t node, action, next;
} sample;

typedef struct amsa_agents {
  const amsa_comm *comm;
  int64_t first, count;
  uint32_t *node; /* global; population p has block p of all agents */
  double *policy; /* for a request that gives logits */
  int64_t *census;
  amsa_alias *start;     /* [population][state] */
  uint64_t *move_stream; /* by layer */
  uint64_t start_stream, restart_stream;

  uint32_t (*moves)[2]; /* [agent]: row and next, for a model in blocks */

  amsa_tally *tally;        /* NULL for few agents, who have the rest */
  sample *samples;          /* [agent][layer] */
  int64_t *rank_start;      /* of the agents */
  int64_t *rows, row_count; /* the entries of `weight` that are not 0 */
  bool *seen;               /* [layer][node] */
  double *probability;
} amsa_agents;

/* Rough nanoseconds of an iteration each way. */
bool amsa_agents_are_few(const amsa_sampling *sampling, const amsa_game_info *info) {
  double actions = amsa_game_width(info), successors = info->mean_successors;
  double rows = amsa_game_rows(info);
  double listed = (double)sampling->agents * (60 + 3 * actions + 2 * successors);
  double tallied = 1500 + rows * (info->transition_sees ? 15 + 6 * successors : 15);
  return listed < tallied;
}

bool amsa_sampler_wants_blocks(const amsa_sampling *sampling, const amsa_game_info *info) {
  double rows = amsa_game_rows(info);
  double repeated = rows * (info->transition_sees ? 1 + info->mean_successors / 4 : 1);
  return !amsa_agents_are_few(sampling, info) && repeated >= 16384;
}

/* Moves on to this rank's next batch, from one whose count is 0, and draws its words. */
static bool next_batch(const amsa_sampler *sampler, uint64_t stream, int64_t iteration,
                       amsa_agent_batch *batch) {
  const amsa_agents *agents = sampler->agents;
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
  batch->count = end - batch->first < AMSA_BATCH ? (int)(end - batch->first) : AMSA_BATCH;
  batch->node = agents->node + (batch->first - agents->first);
  amsa_random_fill(stream, (uint64_t)iteration, batch->first, batch->count, batch->word);
  return true;
}

/* Sets `next` from `action`. */
static void simulate(const amsa_sampler *sampler, const amsa_crowd *crowd, int64_t iteration,
                     amsa_agent_batch *batch) {
  const amsa_sampling *sampling = &sampler->sampling;
  int64_t next[AMSA_BATCH];
  uint64_t stream =
      amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_SIMULATOR, crowd->time);
  amsa_random_fill(stream, (uint64_t)iteration, batch->first, batch->count, batch->word);
  amsa_model_step(sampler->model, crowd, batch->count, batch->node, batch->action, batch->word,
                  next);
  for (int i = 0; i < batch->count; i++)
    batch->next[i] = (uint32_t)amsa_space_node(&sampler->model->space, next[i], batch->population);
}

/* Moves the agents to `next`, or restarts them. */
static void move(const amsa_sampler *sampler, const amsa_request *request,
                 amsa_agent_batch *batch) {
  const amsa_space *space = &sampler->model->space;
  memcpy(batch->node, batch->next, (size_t)batch->count * sizeof *batch->node);
  if (request->restart == 0) return;
  uint64_t chance = (uint64_t)(request->restart * 0x1p32);
  amsa_random_fill(sampler->agents->restart_stream, (uint64_t)request->iteration, batch->first,
                   batch->count, batch->word);
  for (int i = 0; i < batch->count; i++) {
    int64_t state = (int64_t)((batch->word[i] >> 32) * (uint64_t)space->states >> 32);
    if ((uint32_t)batch->word[i] < chance)
      batch->node[i] = (uint32_t)amsa_space_node(space, state, batch->population);
  }
}

static void place(amsa_sampler *sampler, int64_t iteration, bool uniformly) {
  const amsa_agents *agents = sampler->agents;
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

void amsa_sampler_start(amsa_sampler *sampler, bool uniformly) {
  if (sampler->agents) place(sampler, 0, uniformly);
}

/* Collective. */
static int tabulate_start(amsa_sampler *sampler, const double *density, amsa_error *error) {
  const amsa_space *space = &sampler->model->space;
  amsa_arena scratch = {0};
  double *whole = AMSA_NEW(&scratch, double, space->all_tiles *AMSA_LANES);
  double *mass = AMSA_NEW(&scratch, double, space->states);
  uint32_t *work = AMSA_NEW(&scratch, uint32_t, space->states);
  int code = amsa_comm_agree(sampler->agents->comm, amsa_arena_check(&scratch, error), error);
  if (!code) amsa_space_gather(space, AMSA_LANES * sizeof(double), density, whole);
  for (int p = 0; !code && p < space->populations; p++) {
    amsa_alias *columns = sampler->agents->start + p * space->states;
    for (int64_t state = 0; state < space->states; state++) {
      columns[state].outcome[0] = (uint32_t)amsa_space_node(space, state, p);
      mass[state] = whole[columns[state].outcome[0]];
    }
    amsa_alias_build((uint32_t)space->states, mass, work, columns);
  }
  amsa_arena_release(&scratch);
  return code;
}

int amsa_sampler_start_from(amsa_sampler *sampler, const double *density, amsa_error *error) {
  if (!sampler->agents || sampler->model->info->horizon) return AMSA_OK;
  AMSA_TRY(tabulate_start(sampler, density, error));
  place(sampler, 0, false);
  return AMSA_OK;
}

void amsa_sampler_census(amsa_sampler *sampler, double *counts) {
  const amsa_agents *agents = sampler->agents;
  const amsa_space *space = &sampler->model->space;
  int64_t nodes = space->all_tiles * AMSA_LANES;
  memset(agents->census, 0, (size_t)nodes * sizeof(int64_t));
  for (int64_t i = 0; i < agents->count; i++) agents->census[agents->node[i]]++;
  if (agents->comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, agents->census, (int)nodes, MPI_INT64_T, MPI_SUM,
                  agents->comm->mpi);
  for (int64_t node = 0; node < space->nodes; node++)
    counts[node] = (double)agents->census[space->first_tile * AMSA_LANES + node];
}

/* ---- Few agents ---- */

/* Leaves a node's policy in `probability`, and in the sampler's `played`. */
static void find_policy(amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                        int64_t node) {
  const amsa_model *model = sampler->model;
  double *probability = sampler->agents->probability;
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
  const double *probability = sampler->agents->probability;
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
  amsa_agents *self = sampler->agents;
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
  amsa_agents *self = sampler->agents;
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

/* ---- The sampler ---- */

static void record(amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                   amsa_agent_batch *batch) {
  const amsa_agents *self = sampler->agents;
  for (int i = 0; !self->tally && i < batch->count; i++)
    batch->row[i] = batch->node[i] * (uint32_t)sampler->model->actions + (uint32_t)batch->action[i];
  for (int i = 0; self->moves && i < batch->count; i++) {
    self->moves[batch->first + i][0] = batch->row[i];
    self->moves[batch->first + i][1] = batch->next[i];
  }
  if (!self->moves)
    request->record(request->record_context, layer, batch->count, batch->row, batch->next, NULL);
}

static void record_own_rows(amsa_sampler *sampler, const amsa_request *request, int64_t layer) {
  const amsa_agents *self = sampler->agents;
  const amsa_model *model = sampler->model;
  int64_t first = model->space.first_tile * AMSA_LANES * model->actions;
  amsa_comm_gather(self->comm, sizeof *self->moves, self->rank_start, self->moves);
  for (int64_t i = 0; i < sampler->sampling.agents; i++)
    if (self->moves[i][0] >= first && self->moves[i][0] < first + model->table)
      request->record(request->record_context, layer, 1, self->moves[i], self->moves[i] + 1, NULL);
}

static void play_layer(amsa_sampler *sampler, const amsa_request *request, int64_t layer) {
  const amsa_model *model = sampler->model;
  amsa_agents *self = sampler->agents;
  amsa_tally *tally = self->tally;
  amsa_crowd crowd = amsa_request_crowd(model, request, layer);
  int64_t at = layer * model->table;
  if (tally && !request->policy)
    amsa_policy_softmax(model, request->logits + at, self->policy + at);
  if (tally) amsa_tally_begin(tally, request, &crowd);
  amsa_agent_batch batch;
  batch.count = 0;
  while (next_batch(sampler, self->move_stream[layer], request->iteration, &batch)) {
    if (tally)
      amsa_tally_draw(tally, &batch);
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
    move(sampler, request, &batch);
  }
  if (request->record && self->moves) record_own_rows(sampler, request, layer);
}

static void backup(amsa_sampler *sampler, const amsa_request *request) {
  const amsa_model *model = sampler->model;
  if (model->info->horizon) place(sampler, request->iteration, false);
  sampler->played = request->policy ? request->policy : sampler->agents->policy;
  sampler->samples = (double)sampler->sampling.agents * (double)model->layers;
  for (int64_t layer = 0; layer < model->layers; layer++) play_layer(sampler, request, layer);
  if (request->record) return;
  if (sampler->agents->tally)
    amsa_tally_finish(sampler->agents->tally);
  else
    sum_samples(sampler, request);
}

static int open_agents(amsa_sampler *sampler, const amsa_comm *comm, amsa_arena *arena,
                       amsa_arrays *state, amsa_error *error) {
  const amsa_model *model = sampler->model;
  const amsa_sampling *sampling = &sampler->sampling;
  bool few = amsa_agents_are_few(sampling, model->info);
  amsa_agents *self = sampler->agents = AMSA_NEW(arena, amsa_agents, 1);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  amsa_array nodes = amsa_array_block("agents", AMSA_UINT32, NULL, "agent", sampling->agents, comm);
  *self = (amsa_agents){.comm = comm, .first = nodes.first, .count = nodes.count};
  nodes.data = self->node = AMSA_NEW(arena, uint32_t, self->count);
  if (!model->info->horizon) amsa_arrays_add(state, arena, nodes); /* an episode starts afresh */
  self->policy = AMSA_NEW(arena, double, model->layers * model->table);
  self->start = AMSA_NEW(arena, amsa_alias, model->space.states * model->space.populations);
  self->census = AMSA_NEW(arena, int64_t, model->space.all_tiles * AMSA_LANES);
  self->move_stream = AMSA_NEW(arena, uint64_t, model->layers);
  self->rank_start = AMSA_NEW(arena, int64_t, comm->size + 1);
  if (model->space.comm->size > 1)
    self->moves = amsa_arena_take(arena, sampling->agents, sizeof *self->moves);
  if (few) {
    self->samples = AMSA_NEW(arena, sample, sampling->agents * model->layers);
    self->rows = AMSA_NEW(arena, int64_t, sampling->agents * model->layers);
    self->seen = AMSA_NEW(arena, bool, model->layers * model->space.nodes);
    self->probability = AMSA_NEW(arena, double, model->actions);
  }
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  for (int rank = 0; rank <= comm->size; rank++)
    self->rank_start[rank] = amsa_block_start(sampling->agents, comm->size, rank);
  for (int64_t layer = 0; layer < model->layers; layer++)
    self->move_stream[layer] =
        amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_MOVES, layer);
  self->start_stream = amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_START, 0);
  self->restart_stream = amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_RESTARTS, 0);
  AMSA_TRY(tabulate_start(sampler, model->initial, error));
  return few ? AMSA_OK : amsa_tally_open(&self->tally, sampler, comm, arena, error);
}

static double bytes(const amsa_sampling *sampling, const amsa_game_instance *game, int functions,
                    int ranks) {
  const amsa_game_info *info = &game->info;
  double tabulated = game->calls.transition ? info->mean_successors : 0;
  double rows = amsa_game_rows(info), layers = info->horizon ? (double)info->horizon : 1;
  double agents = (double)sampling->agents,
         shared = 8 * (2 + functions) * rows * layers + 40 * (double)info->states;
  if (amsa_agents_are_few(sampling, info)) return shared + 20 * agents * layers;
  return shared + 4 * agents / ranks + rows * (20 + 8 * (1 + functions) * layers + 12 * tabulated);
}

const amsa_sampler_type amsa_agents_sampler = {
    .name = "agents", .has_agents = true, .bytes = bytes, .open = open_agents, .backup = backup};
