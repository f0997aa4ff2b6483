#include "empirical/dither.h"

#include "model/policy.h"

#include <math.h>

/* The weights of aggregate k, as a table. */
static void read_weights(const amsa_model *model, int k, double *table) {
  const amsa_game_instance *game = model->game;
  const amsa_space *space = &model->space;
  amsa_aggregation kind = model->info->aggregation;
  bool whole = amsa_game_sees_whole(game);
  int index[AMSA_MOST_FEATURES];
  double weight[AMSA_MOST_FEATURES];
  for (int64_t node = 0; node < space->nodes; node++) {
    int64_t state = amsa_node_state(space, node);
    int population = amsa_node_population(space, node);
    double *entry = table + amsa_table_at(node, model->actions);
    for (int a = 0; a < model->actions && state < space->states; a++, entry += AMSA_LANES) {
      int64_t place = population * space->states + state;
      if (whole) *entry = (kind == AMSA_BY_ACTION ? place * model->actions + a : place) == k;
      if (whole || !amsa_model_legal(model, node, a)) continue;
      int action = kind == AMSA_BY_ACTION ? a : 0;
      int count = game->calls.aggregate(game->data, state, population, action, index, weight);
      for (int i = 0; i < count; i++) *entry += index[i] == k ? weight[i] : 0;
    }
  }
}

/* policy *= 1 + size w, where w is the weight less its mean in the population, scaled to at most 1
 * where anybody is. The rows then no longer sum to 1, but each population's mass does. */
static void tilt(const amsa_model *model, const double *weight, const double *density,
                 const double *policy, double size, double *vector, double *tilted) {
  const amsa_space *space = &model->space;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double mean[AMSA_MAX_POPULATIONS], furthest = 0;
  for (int64_t tile = 0; tile < space->tiles; tile++)
    amsa_tile_average(model->actions, policy + tile * rows, weight + tile * rows,
                      vector + tile * AMSA_LANES);
  for (int64_t node = 0; node < space->nodes; node++) vector[node] *= density[node];
  amsa_space_totals(space, vector, mean);
  for (int64_t i = 0; i < model->table; i++) {
    bool held = density[i / rows * AMSA_LANES + i % AMSA_LANES] * policy[i] > 0;
    tilted[i] = held ? weight[i] - mean[amsa_tile_population(space, i / rows)] : 0;
    furthest = fmax(furthest, fabs(tilted[i]));
  }
  amsa_comm_max(space->comm, 1, &furthest);
  for (int64_t i = 0; i < model->table; i++)
    tilted[i] = policy[i] * (1 + (furthest > 0 ? size * tilted[i] / furthest : 0));
}

static int move_aggregate(amsa_model *model, const amsa_flow *crowd, const double *policy,
                          double size, int k, double *aggregates, amsa_arena *scratch,
                          amsa_error *error) {
  int64_t nodes = model->space.nodes;
  double *weight = AMSA_NEW(scratch, double, model->table);
  double *tilted = AMSA_NEW(scratch, double, model->table);
  double *mass = AMSA_NEW(scratch, double, nodes);
  AMSA_TRY(amsa_comm_agree(model->space.comm, amsa_arena_check(scratch, error), error));
  read_weights(model, k, weight);
  for (int64_t t = 0; t < model->layers; t++) {
    const double *density = crowd->density + t * nodes;
    tilt(model, weight, density, policy + t * model->table, size, mass, tilted);
    bool by_action = model->info->aggregation == AMSA_BY_ACTION;
    for (int64_t node = 0; node < nodes; node++) {
      const double *share = tilted + amsa_table_at(node, model->actions);
      double total = by_action;
      for (int64_t a = 0; !by_action && a < model->actions; a++) total += share[a * AMSA_LANES];
      mass[node] = total * density[node];
    }
    amsa_model_aggregates(model, mass, tilted, aggregates + t * model->info->aggregates);
  }
  return AMSA_OK;
}

/* A callback sees one state's density, so all states can move at once. They stay within [0,1]. */
static void move_densities(const amsa_model *model, const double *from, double size, int population,
                           double *to) {
  const amsa_space *space = &model->space;
  for (int64_t i = 0; i < model->layers * space->nodes; i++) {
    bool moves = amsa_node_population(space, i % space->nodes) == population;
    to[i] = from[i] * (1 + (moves ? size * (1 - from[i]) : 0));
  }
}

int amsa_dither(amsa_model *model, const amsa_flow *crowd, const double *policy, double size,
                int index, amsa_arena *arena, amsa_flow *near, amsa_error *error) {
  if (crowd) *near = *crowd;
  if (!crowd || !amsa_count_features(model->info)) return AMSA_OK;
  int feature = index / 2, aggregates = amsa_aggregate_features(model->info);
  if (index % 2) size = -size;
  if (feature < aggregates)
    near->aggregates = AMSA_NEW(arena, double, model->layers *aggregates);
  else
    near->density = AMSA_NEW(arena, double, model->layers * model->space.nodes);
  AMSA_TRY(amsa_comm_agree(model->space.comm, amsa_arena_check(arena, error), error));
  if (feature >= aggregates) {
    move_densities(model, crowd->density, size, feature - aggregates, near->density);
    return AMSA_OK;
  }
  amsa_arena scratch = {0};
  int code = move_aggregate(model, crowd, policy, size, feature, near->aggregates, &scratch, error);
  amsa_arena_release(&scratch);
  return code;
}
