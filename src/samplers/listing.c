/* Few agents: each draws from its own rows, and every rank receives the list of all samples, which
 * is shorter than a table. Summing it in the agents' order gives the same bits on any ranks. */
#include "base/random.h"
#include "model/policy.h"
#include "samplers/agents.h"

typedef struct {
  uint32_t node, action, next;
} sample;

struct amsa_listing {
  sample *samples;     /* [agent][layer] */
  int64_t *rank_start; /* of the agents */
  int64_t *rows;       /* the entries of `weight` that are not 0 */
  int64_t row_count;
  bool *seen; /* [layer][node] */
  double *probability;
};

void amsa_listing_open(amsa_sampler *sampler, amsa_arena *arena) {
  const amsa_model *model = sampler->model;
  const amsa_comm *comm = sampler->agents->comm;
  struct amsa_listing *self = sampler->agents->listing = AMSA_NEW(arena, struct amsa_listing, 1);
  if (!self) return;
  self->samples = AMSA_NEW(arena, sample, sampler->sampling.agents * model->layers);
  self->rows = AMSA_NEW(arena, int64_t, sampler->sampling.agents * model->layers);
  self->seen = AMSA_NEW(arena, bool, model->layers * model->space.nodes);
  self->probability = AMSA_NEW(arena, double, model->actions);
  self->rank_start = AMSA_NEW(arena, int64_t, comm->size + 1);
  for (int rank = 0; self->rank_start && rank <= comm->size; rank++)
    self->rank_start[rank] = amsa_block_start(sampler->sampling.agents, comm->size, rank);
}

/* Leaves a node's policy in `probability`, and in the sampler's `played`. */
static void find_policy(amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                        int64_t node) {
  const amsa_model *model = sampler->model;
  double *probability = sampler->agents->listing->probability;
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

static void play_layer(amsa_sampler *sampler, const amsa_request *request, int64_t layer) {
  amsa_model *model = sampler->model;
  struct amsa_listing *self = sampler->agents->listing;
  amsa_crowd crowd = amsa_request_crowd(sampler, request, layer);
  amsa_agent_batch batch;
  batch.count = 0;
  while (
      amsa_batch_next(sampler, sampler->agents->move_stream[layer], request->iteration, &batch)) {
    for (int i = 0; i < batch.count; i++) {
      find_policy(sampler, request, layer, batch.node[i]);
      batch.action[i] =
          amsa_pick(model->actions, self->probability, (uint32_t)batch.word[i] * 0x1p-32);
      if (model->simulator) continue;
      int count = amsa_model_row(model, &crowd, batch.node[i], batch.action[i]);
      int entry =
          amsa_pick(count, model->row_probability, (uint32_t)(batch.word[i] >> 32) * 0x1p-32);
      batch.next[i] =
          (uint32_t)amsa_space_node(&model->space, model->row_next[entry], batch.population);
    }
    if (model->simulator) amsa_batch_simulate(sampler, &crowd, request->iteration, &batch);
    for (int i = 0; i < batch.count; i++)
      self->samples[(batch.first + i) * model->layers + layer] =
          (sample){batch.node[i], (uint32_t)batch.action[i], batch.next[i]};
    amsa_batch_move(sampler, request, &batch);
  }
}

static void forget_last_backup(amsa_sampler *sampler) {
  struct amsa_listing *self = sampler->agents->listing;
  int64_t tables = sampler->model->layers * sampler->model->table;
  for (int64_t i = 0; i < self->row_count; i++) {
    sampler->weight[self->rows[i]] = 0;
    for (int k = 0; k < sampler->functions; k++) sampler->mean[k * tables + self->rows[i]] = 0;
  }
  for (int64_t i = 0; i < sampler->visits; i++) self->seen[sampler->visited[i]] = false;
  self->row_count = sampler->visits = 0;
}

static void add_sample(amsa_sampler *sampler, const amsa_request *request, int64_t layer,
                       sample one, bool mine) {
  const amsa_model *model = sampler->model;
  struct amsa_listing *self = sampler->agents->listing;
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
  sampler->results[0] = request->value ? amsa_request_value(sampler, request, layer)[one.next] : 0;
  if (request->integrand)
    request->integrand(request->context, row, one.next, sampler->results[0], sampler->results);
  for (int k = 0; k < sampler->functions; k++)
    sampler->mean[k * model->layers * model->table + row] += sampler->results[k];
}

void amsa_listing_backup(amsa_sampler *sampler, const amsa_request *request) {
  const amsa_agents *agents = sampler->agents;
  struct amsa_listing *self = agents->listing;
  int64_t layers = sampler->model->layers, tables = layers * sampler->model->table;
  for (int64_t layer = 0; layer < layers; layer++) play_layer(sampler, request, layer);
  amsa_comm_gather(agents->comm, (size_t)layers * sizeof(sample), self->rank_start, self->samples);

  forget_last_backup(sampler);
  for (int64_t agent = 0; agent < sampler->sampling.agents; agent++) {
    bool mine = agent >= agents->first && agent < agents->first + agents->count;
    for (int64_t layer = 0; layer < layers; layer++)
      add_sample(sampler, request, layer, self->samples[agent * layers + layer], mine);
  }
  for (int64_t i = 0; i < self->row_count; i++) {
    double weight = sampler->weight[self->rows[i]];
    for (int k = 0; weight > 1 && k < sampler->functions; k++)
      sampler->mean[k * tables + self->rows[i]] /= weight;
  }
}
