/* The samplers that visit every row of a block of states: by its expectation, or by draws. */
#include "base/random.h"
#include "samplers/agents.h"

#include <string.h>

double amsa_rows_bytes(const amsa_sampling *sampling, const amsa_game_instance *game, int functions,
                       int ranks) {
  (void)sampling;
  return 8 * (1 + functions) * amsa_game_rows(&game->info) / ranks;
}

int amsa_rows_open(amsa_sampler *sampler, const amsa_comm *comm, amsa_arena *arena,
                   amsa_arrays *state, amsa_error *error) {
  (void)comm, (void)arena, (void)state, (void)error;
  sampler->samples = amsa_game_rows(sampler->model->info) * (double)sampler->sampling.draws;
  return AMSA_OK;
}

static void weigh_legal_rows(amsa_sampler *sampler) {
  const amsa_model *model = sampler->model;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (amsa_node_state(&model->space, node) >= model->space.states) continue;
    sampler->visited[sampler->visits++] = node;
    for (int a = 0; a < model->actions; a++)
      sampler->weight[amsa_table_at(node, model->actions) + (int64_t)a * AMSA_LANES] =
          amsa_model_legal(model, node, a);
  }
}

typedef struct {
  amsa_sampler *sampler;
  const amsa_request *request;
  const double *shared;
  int64_t first_row;
} tile_visit;

static void integrate(void *context, int64_t row, int64_t slot, double probability) {
  const tile_visit *visit = context;
  amsa_sampler *sampler = visit->sampler;
  row += visit->first_row;
  visit->request->integrand(visit->request->context, row,
                            amsa_model_slot_node(sampler->model, slot),
                            visit->shared ? visit->shared[slot] : 0, sampler->results);
  for (int k = 0; k < sampler->functions; k++)
    sampler->mean[k * sampler->model->table + row] += probability * sampler->results[k];
}

void amsa_rows_backup(amsa_sampler *sampler, const amsa_request *request) {
  amsa_model *model = sampler->model;
  if (sampler->visits == 0)
    weigh_legal_rows(sampler); /* late, since a sweeping system never reads them */
  amsa_crowd crowd = amsa_request_crowd(sampler, request, 0);
  amsa_sampler_freeze(sampler, &crowd, request->iteration);
  if (!request->integrand) {
    amsa_model_backup_all(model, request->value, sampler->mean);
    return;
  }
  tile_visit visit = {sampler, request,
                      request->value ? amsa_model_share(model, request->value, 0) : NULL, 0};
  memset(sampler->mean, 0, (size_t)(sampler->functions * model->table) * sizeof(double));
  for (int64_t tile = 0; tile < model->space.tiles;
       tile++, visit.first_row += (int64_t)model->actions * AMSA_LANES)
    amsa_model_visit(model, tile, integrate, &visit);
}

static amsa_draws draw_independently(const amsa_sampling *sampling, int64_t time,
                                     int64_t iteration) {
  uint64_t stream = amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_DRAWS, time);
  return (amsa_draws){sampling->draws, stream, (uint64_t)iteration};
}

const amsa_sampler_type amsa_states_sampler = {.name = "states",
                                               .bytes = amsa_rows_bytes,
                                               .open = amsa_rows_open,
                                               .backup = amsa_rows_backup,
                                               .draws = draw_independently};

const amsa_sampler_type amsa_exact_sampler = {.name = "exact",
                                              .exact = true,
                                              .bytes = amsa_rows_bytes,
                                              .open = amsa_rows_open,
                                              .backup = amsa_rows_backup};
