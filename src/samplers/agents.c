/* The agents sampler. Agents in one state are alike, so where the game gives its rows they are only
 * counted (counts.c). A simulator's agents, and a few of any game's, are kept one by one
 * (singles.c). The choice depends on sizes alone. */
#include "model/policy.h"
#include "samplers/herd.h"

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

static const amsa_herd *choose_herd(const amsa_sampling *sampling, const amsa_game_instance *game) {
  bool counted = game->calls.transition && !amsa_agents_are_few(sampling, &game->info);
  return counted ? &amsa_counts_herd : &amsa_singles_herd;
}

/* Collective. */
static int set_start(amsa_sampler *sampler, const double *density, amsa_error *error) {
  const amsa_space *space = &sampler->model->space;
  amsa_arena scratch = {0};
  double *whole = AMSA_NEW(&scratch, double, space->all_tiles *AMSA_LANES);
  double *mass = AMSA_NEW(&scratch, double, space->states);
  uint32_t *work = AMSA_NEW(&scratch, uint32_t, space->states);
  int code = amsa_comm_agree(sampler->agents->comm, amsa_arena_check(&scratch, error), error);
  if (!code) amsa_space_gather(space, AMSA_LANES * sizeof(double), density, whole);
  for (int p = 0; !code && p < space->populations; p++) {
    for (int64_t s = 0; s < space->states; s++) mass[s] = whole[amsa_space_node(space, s, p)];
    sampler->agents->herd->set_start(sampler, p, mass, work);
  }
  amsa_arena_release(&scratch);
  return code;
}

void amsa_sampler_start(amsa_sampler *sampler, bool uniformly) {
  if (sampler->agents) sampler->agents->herd->place(sampler, 0, uniformly);
}

int amsa_sampler_start_from(amsa_sampler *sampler, const double *density, amsa_error *error) {
  if (!sampler->agents || sampler->model->info->horizon) return AMSA_OK;
  AMSA_TRY(set_start(sampler, density, error));
  amsa_sampler_start(sampler, false);
  return AMSA_OK;
}

void amsa_sampler_census(amsa_sampler *sampler, double *counts) {
  sampler->agents->herd->census(sampler, counts);
}

static void backup(amsa_sampler *sampler, const amsa_request *request) {
  const amsa_model *model = sampler->model;
  amsa_agents *agents = sampler->agents;
  if (!request->unchanged || !agents->version) {
    agents->version++;
    if (!request->policy && !agents->few)
      amsa_policy_softmax_all(model, request->logits, agents->policy);
  }
  sampler->played = request->policy ? request->policy : agents->policy;
  sampler->samples = (double)sampler->sampling.agents * (double)model->layers;
  if (model->info->horizon) agents->herd->place(sampler, request->iteration, false);
  agents->herd->play(sampler, request);
}

static int open_agents(amsa_sampler *sampler, const amsa_comm *comm, amsa_arena *arena,
                       amsa_arrays *state, amsa_error *error) {
  const amsa_model *model = sampler->model;
  amsa_agents *agents = sampler->agents = AMSA_NEW(arena, amsa_agents, 1);
  double *policy = AMSA_NEW(arena, double, model->layers * model->table);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  *agents = (amsa_agents){.herd = choose_herd(&sampler->sampling, model->game),
                          .comm = comm,
                          .few = amsa_agents_are_few(&sampler->sampling, model->info),
                          .policy = policy};
  if (!agents->few && model->space.all_tiles * AMSA_LANES * model->actions > UINT32_MAX)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "sampler.name: agents take games of up to 2^32 pairs of a state and an "
                     "action; use states or exact");
  /* An episode starts afresh, so its agents are not saved. */
  AMSA_TRY(agents->herd->open(sampler, arena, model->info->horizon ? NULL : state, error));
  return set_start(sampler, model->initial, error);
}

static double bytes(const amsa_sampling *sampling, const amsa_game_instance *game, int functions,
                    int ranks) {
  const amsa_game_info *info = &game->info;
  double layers = info->horizon ? (double)info->horizon : 1;
  bool in_blocks =
      info->kind == AMSA_MFG && game->calls.transition && amsa_sampler_wants_blocks(sampling, info);
  double nodes = amsa_space_largest_block(info->states, info->populations, in_blocks ? ranks : 1);
  return 8 * layers * nodes * (1 + (2 + functions) * (double)amsa_game_width(info)) +
         choose_herd(sampling, game)->bytes(sampling, info, functions, ranks);
}

const amsa_sampler_type amsa_agents_sampler = {
    .name = "agents", .has_agents = true, .bytes = bytes, .open = open_agents, .backup = backup};
