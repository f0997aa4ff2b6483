/* The agents themselves: where they start, and how a batch of them moves. */
#include "samplers/agents.h"

#include "base/random.h"

#include <string.h>

__extension__ typedef unsigned __int128 wide;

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

bool amsa_batch_next(const amsa_sampler *sampler, uint64_t stream, int64_t iteration,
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

void amsa_batch_simulate(const amsa_sampler *sampler, const amsa_crowd *crowd, int64_t iteration,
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

void amsa_batch_move(const amsa_sampler *sampler, const amsa_request *request,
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

amsa_crowd amsa_request_crowd(const amsa_sampler *sampler, const amsa_request *request,
                              int64_t layer) {
  const amsa_model *model = sampler->model;
  if (!request->density) return (amsa_crowd){.time = layer};
  return (amsa_crowd){layer, request->density + layer * model->space.nodes,
                      request->aggregates + layer * model->info->aggregates};
}

static void place(amsa_sampler *sampler, int64_t iteration, bool uniformly) {
  const amsa_agents *agents = sampler->agents;
  const amsa_space *space = &sampler->model->space;
  amsa_agent_batch batch;
  batch.count = 0;
  while (amsa_batch_next(sampler, agents->start_stream, iteration, &batch))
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

static int allocate(amsa_sampler *sampler, const amsa_comm *comm, amsa_arena *arena,
                    amsa_arrays *state, amsa_error *error) {
  const amsa_model *model = sampler->model;
  const amsa_sampling *sampling = &sampler->sampling;
  amsa_agents *agents = sampler->agents = AMSA_NEW(arena, amsa_agents, 1);
  AMSA_TRY(amsa_arena_check(arena, error));
  amsa_array nodes = amsa_array_block("agents", AMSA_UINT32, NULL, "agent", sampling->agents, comm);
  *agents = (amsa_agents){.comm = comm, .first = nodes.first, .count = nodes.count};
  nodes.data = agents->node = AMSA_NEW(arena, uint32_t, agents->count);
  if (!model->info->horizon) amsa_arrays_add(state, arena, nodes); /* an episode starts afresh */
  agents->policy = AMSA_NEW(arena, double, model->layers * model->table);
  agents->start = AMSA_NEW(arena, amsa_alias, model->space.states * model->space.populations);
  agents->census = AMSA_NEW(arena, int64_t, model->space.all_tiles * AMSA_LANES);
  agents->move_stream = AMSA_NEW(arena, uint64_t, model->layers);
  if (amsa_agents_are_few(sampling, model->info)) amsa_listing_open(sampler, arena);
  AMSA_TRY(amsa_arena_check(arena, error));
  for (int64_t layer = 0; layer < model->layers; layer++)
    agents->move_stream[layer] =
        amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_MOVES, layer);
  agents->start_stream = amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_START, 0);
  agents->restart_stream =
      amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_RESTARTS, 0);
  return AMSA_OK;
}

static int open_agents(amsa_sampler *sampler, const amsa_comm *comm, amsa_arena *arena,
                       amsa_arrays *state, amsa_error *error) {
  AMSA_TRY(amsa_comm_agree(comm, allocate(sampler, comm, arena, state, error), error));
  AMSA_TRY(tabulate_start(sampler, sampler->model->initial, error));
  return sampler->agents->listing ? AMSA_OK : amsa_tallying_open(sampler, arena, error);
}

static void backup(amsa_sampler *sampler, const amsa_request *request) {
  const amsa_model *model = sampler->model;
  if (model->info->horizon) place(sampler, request->iteration, false);
  sampler->played = request->policy ? request->policy : sampler->agents->policy;
  sampler->samples = (double)sampler->sampling.agents * (double)model->layers;
  if (sampler->agents->listing)
    amsa_listing_backup(sampler, request);
  else
    amsa_tallying_backup(sampler, request);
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
