/* Backup by blocks of states, and the choice between that and agents. */
#include "base/random.h"
#include "samplers/agents.h"

#include <string.h>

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

int amsa_sampler_open(amsa_sampler *sampler, const amsa_sampling *sampling, amsa_model *model,
                      const amsa_team *team, int functions, amsa_arena *arena, amsa_arrays *state,
                      amsa_error *error) {
  *sampler = (amsa_sampler){.sampling = *sampling, .model = model, .functions = functions};
  int64_t layers = sampling->kind == AMSA_AGENTS ? model->layers : 1;
  sampler->weight = AMSA_NEW(arena, double, layers * model->table);
  sampler->mean = amsa_arena_take(arena, layers * model->table, (size_t)functions * sizeof(double));
  sampler->visited = AMSA_NEW(arena, int64_t, layers * model->space.nodes);
  sampler->results = AMSA_NEW(arena, double, functions);
  AMSA_TRY(amsa_team_agree(team, amsa_arena_check(arena, error), error));
  if (sampling->kind == AMSA_AGENTS) return amsa_agents_open(sampler, team, arena, state, error);
  sampler->samples =
      amsa_game_rows(model->info) * (double)(sampling->kind == AMSA_STATES ? sampling->draws : 1);
  return AMSA_OK;
}

void amsa_sampler_freeze(amsa_sampler *sampler, const amsa_crowd *crowd, int64_t iteration) {
  const amsa_sampling *sampling = &sampler->sampling;
  amsa_draws draws = {0};
  if (sampling->kind == AMSA_STATES)
    draws = (amsa_draws){
        sampling->draws,
        amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_DRAWS, crowd->time),
        (uint64_t)iteration};
  amsa_model_freeze(sampler->model, crowd, &draws);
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

void amsa_sampler_backup(amsa_sampler *sampler, const amsa_request *request) {
  amsa_model *model = sampler->model;
  if (sampler->agents) {
    amsa_agents_backup(sampler, request);
    return;
  }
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

double amsa_sampler_bytes(const amsa_sampling *sampling, const amsa_game_instance *game,
                          int functions, int ranks) {
  const amsa_game_info *info = &game->info;
  double tabulated = game->calls.transition ? info->mean_successors : 0;
  double rows = amsa_game_rows(info), layers = info->horizon ? (double)info->horizon : 1;
  if (sampling->kind != AMSA_AGENTS) return 8 * (1 + functions) * rows / ranks;
  double agents = (double)sampling->agents,
         shared = 8 * (2 + functions) * rows * layers + 40 * (double)info->states;
  if (amsa_agents_are_few(sampling, info)) return shared + 20 * agents * layers;
  return shared + 4 * agents / ranks + rows * (20 + 8 * (1 + functions) * layers + 12 * tabulated);
}
