#include "samplers/sampler.h"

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
  return sampling->type->open(sampler, comm, arena, state, error);
}

void amsa_sampler_freeze(amsa_sampler *sampler, const amsa_crowd *crowd, int64_t iteration) {
  const amsa_sampling *sampling = &sampler->sampling;
  amsa_draws draws = {0};
  if (sampling->type->draws) draws = sampling->type->draws(sampling, crowd->time, iteration);
  amsa_model_freeze(sampler->model, crowd, &draws);
}
