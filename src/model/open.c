/* Opening a model: the block, its legal actions, its initial distribution, and then its parts. */
#include "model/choice.h"
#include "model/policy.h"

static int find_illegal_actions(amsa_model *model, amsa_error *error) {
  const amsa_game_instance *game = model->game;
  for (int64_t node = 0; game->calls.legal && node < model->space.nodes; node++) {
    int64_t state = amsa_node_state(&model->space, node);
    if (state >= model->space.states) continue;
    if (node % AMSA_LANES == 0) AMSA_TRY(amsa_model_poll(model, error));
    int population = amsa_node_population(&model->space, node), legal = model->actions;
    for (int action = 0; action < model->actions; action++) {
      if (game->calls.legal(game->data, state, population, action)) continue;
      if (!model->barred) model->barred = AMSA_NEW(&model->arena, double, model->table);
      if (!model->barred) return amsa_arena_check(&model->arena, error);
      model->barred[amsa_table_at(node, model->actions) + (int64_t)action * AMSA_LANES] = -INFINITY;
      legal--;
    }
    if (!legal) amsa_model_fault(model, node, -1, "no action is legal");
  }
  return AMSA_OK;
}

static void read_initial(amsa_model *model) {
  const amsa_game_instance *game = model->game;
  const amsa_space *space = &model->space;
  const amsa_reals *given = &game->terms.initial;
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    int population = amsa_tile_population(space, tile), lanes = amsa_tile_lanes(space, tile);
    int64_t first = amsa_tile_state(space, tile);
    int64_t listed = first + (given->count > space->states ? population * space->states : 0);
    double *mass = model->initial + tile * AMSA_LANES;
    for (int l = 0; l < lanes; l++) mass[l] = given->count ? given->values[listed + l] : 0;
    if (!given->count && game->calls.initial)
      game->calls.initial(game->data, population, first, lanes, mass);
    for (int l = 0; l < lanes; l++) {
      if (!given->count && !game->calls.initial) mass[l] = 1 / (double)space->states;
      if (!(mass[l] >= 0 && mass[l] < INFINITY))
        amsa_model_fault(model, tile * AMSA_LANES + l, -1, "its initial mass is %g", mass[l]);
    }
  }
}

/* Collective. Typed numbers, such as three times 0.333, are rescaled. */
static int normalise_initial(amsa_model *model, amsa_error *error) {
  const amsa_space *space = &model->space;
  bool typed = model->game->terms.initial.count > 0;
  double totals[AMSA_MAX_POPULATIONS];
  amsa_space_totals(space, model->initial, totals);
  for (int p = 0; p < space->populations; p++) {
    if (!(fabs(totals[p] - 1) <= (typed ? 0.01 + 1e-9 : 1e-6)))
      return amsa_fail(error, AMSA_BAD_INPUT, "game.initial: the %s sums to %.10g, not 1",
                       typed ? "list" : "game's initial distribution", totals[p]);
    if (fabs(totals[p] - 1) > 1e-6)
      amsa_note(error, "game.initial sums to %.10g and was rescaled to 1", totals[p]);
  }
  for (int64_t node = 0; node < space->nodes; node++) {
    double total = totals[amsa_node_population(space, node)];
    if (fabs(total - 1) > 1e-14) model->initial[node] /= total;
  }
  return AMSA_OK;
}

int amsa_model_open_block(amsa_model *model, const amsa_game_instance *game, amsa_space space,
                          amsa_error *error) {
  const amsa_game_info *info = &game->info;
  *model = (amsa_model){.game = game,
                        .info = info,
                        .space = space,
                        .actions = amsa_game_width(info),
                        .layers = info->horizon ? info->horizon : 1,
                        .simulator = !game->calls.transition,
                        .moving = info->transition_sees != 0,
                        .batch = info->whole_arrays ? AMSA_WHOLE_BATCH : AMSA_BATCH,
                        .row_data = game->data};
  model->table = space.nodes * model->actions;
  int64_t unseen = (int64_t)info->populations * model->batch + info->aggregates;
  model->unseen = AMSA_NEW(&model->arena, double, unseen);
  model->batch_densities = AMSA_NEW(&model->arena, double, info->populations * model->batch);
  model->initial = AMSA_NEW(&model->arena, double, model->space.nodes);
  int64_t longest = model->simulator && !game->calls.successors ? info->states : info->successors;
  longest += 4096; /* so that a game which writes too many gets a message, not a crash */
  model->row_next = AMSA_NEW(&model->arena, int64_t, longest);
  model->row_probability = AMSA_NEW(&model->arena, double, longest);
  AMSA_TRY(amsa_arena_check(&model->arena, error));
  for (int64_t i = 0; i < unseen; i++) model->unseen[i] = NAN;
  if (game->calls.load)
    AMSA_TRY(game->calls.load(game->data, space.first_state, space.local_states, error));
  AMSA_TRY(find_illegal_actions(model, error));
  read_initial(model);
  return amsa_aggregates_open(model, error);
}

static bool has_kernel(const amsa_game_instance *game, amsa_model_use use) {
  return game->calls.transition || use == AMSA_TO_SWEEP;
}

/* Rewards and transitions are first read where the uniform policy starts. */
static int open_at_start(amsa_model *model, amsa_model_use use, amsa_arena *scratch,
                         amsa_error *error) {
  bool by_action = model->info->aggregation == AMSA_BY_ACTION;
  double *aggregates = AMSA_NEW(scratch, double, model->info->aggregates);
  double *policy = AMSA_NEW(scratch, double, by_action ? model->table : 0);
  AMSA_TRY(amsa_model_agree(model, amsa_arena_check(scratch, error), error));
  if (by_action) amsa_policy_uniform(model, policy);
  amsa_model_aggregates(model, model->initial, policy, aggregates);
  amsa_crowd start = {.density = model->initial, .aggregates = aggregates};
  AMSA_TRY(amsa_model_agree(model, amsa_rewards_open(model, &start, error), error));
  if (model->info->choice)
    AMSA_TRY(amsa_model_agree(model, amsa_choice_test(model, aggregates, error), error));
  if (!has_kernel(model->game, use)) return AMSA_OK;
  return amsa_model_agree(model, amsa_kernel_open(model, &start, error), error);
}

int amsa_model_open(amsa_model *model, const amsa_game_instance *game, const amsa_comm *comm,
                    amsa_model_use use, amsa_error *error) {
  amsa_space space =
      amsa_space_of_rank(comm, comm->rank, game->info.states, game->info.populations);
  AMSA_TRY(amsa_model_agree(model, amsa_model_open_block(model, game, space, error), error));
  AMSA_TRY(normalise_initial(model, error));
  amsa_arena scratch = {0};
  int code = open_at_start(model, use, &scratch, error);
  amsa_arena_release(&scratch);
  return code;
}

int amsa_model_replace_rows(amsa_model *model, const amsa_game_instance *game, const void *data,
                            amsa_error *error) {
  model->game = game;
  model->info = &game->info;
  model->simulator = false;
  model->row_data = data;
  model->row_next = AMSA_NEW(&model->arena, int64_t, game->info.successors);
  model->row_probability = AMSA_NEW(&model->arena, double, game->info.successors);
  double *aggregates = AMSA_NEW(&model->arena, double, game->info.aggregates);
  AMSA_TRY(amsa_comm_agree(model->space.comm, amsa_arena_check(&model->arena, error), error));
  return amsa_kernel_open(model, &(amsa_crowd){0, model->initial, aggregates}, error);
}

void amsa_model_close(amsa_model *model) { amsa_arena_release(&model->arena); }

/* A game with a grid is taken to be banded. */
static double kernel_bytes_per_node(const amsa_game_instance *game, int ranks) {
  const amsa_game_info *info = &game->info;
  bool changes = info->transition_sees || !game->calls.transition;
  double actions = amsa_game_width(info), entries = actions * info->mean_successors;
  if (info->grid[0] && !changes) return 2 + entries / 8; /* banded, with shared patterns */
  double exported = 1 - 1.0 / ranks;
  return 4 * actions + entries * (12 + 4 * changes + 40 * exported);
}

double amsa_model_bytes(const amsa_game_instance *game, int ranks, amsa_model_use use) {
  const amsa_game_info *info = &game->info;
  double tables = (game->calls.legal != NULL) + (game->calls.reward && !info->reward_sees);
  double per_node = 8 * (4 + tables * amsa_game_width(info));
  if (has_kernel(game, use)) per_node += kernel_bytes_per_node(game, ranks);
  return amsa_space_largest_block(info->states, info->populations, ranks) *
         (per_node + info->bytes_per_state / info->populations);
}
