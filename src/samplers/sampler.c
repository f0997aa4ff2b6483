/* The table of samplers, and those that visit every row: by its expectation, or by draws. */
#include "samplers/sampler.h"

#include "base/random.h"

#define ADDRESS(name) &amsa_##name##_sampler,
const amsa_sampler_type *const amsa_samplers[] = {AMSA_SAMPLERS(ADDRESS) NULL};

int amsa_sampler_open(amsa_sampler *sampler, const amsa_sampling *sampling, amsa_model *model,
                      const amsa_comm *comm, int functions, amsa_arena *arena, amsa_arrays *state,
                      amsa_error *error) {
  *sampler = (amsa_sampler){.sampling = *sampling, .model = model, .functions = functions};
  int64_t layers = sampling->type->has_agents ? model->layers : 1;
  sampler->weight = AMSA_NEW(arena, double, layers * model->table);
  sampler->mean = amsa_arena_take(arena, layers * model->table, (size_t)functions * sizeof(double));
  sampler->visited = AMSA_NEW(arena, int64_t, layers * model->space.nodes);
  sampler->results = AMSA_NEW(arena, double, functions);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  if (!sampling->type->has_agents)
    sampler->samples = amsa_game_rows(model->info) * (double)sampling->draws;
  return sampling->type->open ? sampling->type->open(sampler, comm, arena, state, error) : AMSA_OK;
}

void amsa_sampler_freeze(amsa_sampler *sampler, const amsa_crowd *crowd, int64_t iteration) {
  const amsa_sampling *sampling = &sampler->sampling;
  amsa_draws draws = {0};
  if (sampling->type->draws) {
    uint64_t stream =
        amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_DRAWS, crowd->time);
    draws = (amsa_draws){sampling->draws, stream, (uint64_t)iteration, sampling->type->draws};
  }
  amsa_model_freeze(sampler->model, crowd, &draws);
}

double amsa_rows_bytes(const amsa_sampling *sampling, const amsa_game_instance *game, int functions,
                       int ranks) {
  (void)sampling;
  return 8 * (1 + functions) * amsa_game_rows(&game->info) / ranks;
}

static void weigh_legal_rows(amsa_sampler *sampler) {
  const amsa_model *model = sampler->model;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (amsa_node_is_padding(&model->space, node)) continue;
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
  if (sampler->visits == 0) weigh_legal_rows(sampler); /* late: a sweeping system needs none */
  amsa_crowd crowd = amsa_request_crowd(model, request, 0);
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

const amsa_sampler_type amsa_states_sampler = {.name = "states",
                                               .bytes = amsa_rows_bytes,
                                               .backup = amsa_rows_backup,
                                               .draws = amsa_draw_independently};

const amsa_sampler_type amsa_exact_sampler = {
    .name = "exact", .exact = true, .bytes = amsa_rows_bytes, .backup = amsa_rows_backup};
