#include "systems/mfg/newton/map.h"

#include "model/policy.h"

/* A start from outside, and a finite game at every step, forgets how far below this an action's
 * log-probability fell, so that the action can return as soon as it is worth it. The floor sinks
 * with the logarithm of the steps taken. */
static const double least_logit = -10;
/* Bounds the drift of V between closed classes whose average rewards differ. */
static const double least_value_inertia = 1e-4;

enum { REGRET, MEAN, SQUARE, ALL_SQUARE, MEANS };

void amsa_map_open(amsa_map *map, amsa_model *model, double entropy, double *anchor,
                   amsa_arrays *state, amsa_arena *arena) {
  const amsa_game_info *info = model->info;
  int64_t nodes = model->space.nodes, rows = (int64_t)model->actions * AMSA_LANES;
  unsigned sees = info->reward_sees | info->state_reward_sees | info->transition_sees;
  *map = (amsa_map){.model = model, .entropy = entropy};
  map->anchor = anchor;
  /* A tiny density counts where a game may take its logarithm, but not in an aggregate. */
  map->offset = sees & AMSA_SEES_DENSITY ? 1e-40 : 0.01 / (double)info->states;
  map->size = amsa_map_vectors(info) * nodes;
  map->policy_at = model->layers * nodes;
  map->value_at = info->horizon ? map->size : map->size - nodes;
  map->unknowns = (double)amsa_map_vectors(info) * (double)info->states * info->populations;
  map->policy = AMSA_NEW(arena, double, model->layers * model->table);
  map->settled = amsa_map_saved_point(map, "settled", state, arena);
  amsa_arrays_add(state, arena, AMSA_SAVED_NUMBERS("terms", map->terms));
  map->density = AMSA_NEW(arena, double, nodes);
  map->value = AMSA_NEW(arena, double, nodes);
  map->aggregates = AMSA_NEW(arena, double, info->aggregates);
  map->reward = AMSA_NEW(arena, double, rows);
  map->q = AMSA_NEW(arena, double, rows);
  map->logit = AMSA_NEW(arena, double, rows);
}

void amsa_map_set_terms(amsa_map *map, double step, double weight, double inertia) {
  double ratio = weight / map->terms.weight;
  for (int64_t i = map->value_at; i < map->size; i++) map->settled[i] *= ratio;
  map->terms = (amsa_map_terms){step, weight, inertia, map->terms.total};
}

/* ---- Between points and the crowds that they stand for ---- */

AMSA_INLINE double density_of(double entry, double offset) {
  double density = amsa_exp_inline(entry < 1 ? entry : 1) - offset;
  return density > 1e-200 ? density : 1e-200;
}

static bool holds_policy(const amsa_game_info *info) {
  return info->aggregates > 0 && info->aggregation == AMSA_BY_ACTION;
}

int64_t amsa_map_vectors(const amsa_game_info *info) {
  int64_t layer = 1 + (holds_policy(info) ? info->actions : 0);
  return info->horizon ? info->horizon * layer : layer + 1;
}

double *amsa_map_saved_point(const amsa_map *map, const char *name, amsa_arrays *state,
                             amsa_arena *arena) {
  const amsa_model *model = map->model;
  double *point = AMSA_NEW(arena, double, map->size);
  if (!point) return NULL;
  const char *density = amsa_arena_print(arena, "%s_density", name),
             *policy = amsa_arena_print(arena, "%s_policy", name),
             *value = amsa_arena_print(arena, "%s_value", name);
  amsa_arrays_add(state, arena, amsa_model_vectors(model, density, point));
  if (holds_policy(model->info))
    amsa_arrays_add(state, arena, amsa_model_tables(model, policy, point + map->policy_at));
  if (!model->info->horizon)
    amsa_arrays_add(state, arena, amsa_model_vectors(model, value, point + map->value_at));
  return point;
}

AMSA_VECTORISED(static, read_density, (amsa_map * map, const double *entries), (map, entries)) {
  const amsa_space *space = &map->model->space;
  double *restrict density = map->density, offset = map->offset, totals[AMSA_MAX_POPULATIONS];
  for (int64_t i = 0; i < space->nodes; i++) density[i] = density_of(entries[i], offset);
  amsa_space_clear_padding(space, 1, density);
  amsa_space_totals(space, density, totals);
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    double scale = 1 / totals[amsa_tile_population(space, tile)];
    for (int l = 0; l < AMSA_LANES; l++) density[tile * AMSA_LANES + l] *= scale;
  }
}

AMSA_VECTORISED(static, read_policy,
                (const amsa_model *model, const double *entries, double *policy),
                (model, entries, policy)) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t i = 0; i < model->table; i++) policy[i] = entries[i] > 1e-100 ? entries[i] : 1e-100;
  for (int64_t i = 0; model->barred && i < model->table; i++)
    policy[i] = model->barred[i] == 0 ? policy[i] : 0;
  for (double *tile = policy; tile < policy + model->table; tile += rows) {
    double sum[AMSA_LANES] = {0};
    for (int64_t row = 0; row < rows; row += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) sum[l] += tile[row + l];
    for (int64_t row = 0; row < rows; row += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) tile[row + l] /= sum[l];
  }
}

/* The crowd of the map's density under one layer of a policy. */
static amsa_crowd current_crowd(amsa_map *map, const double *policy, int64_t time) {
  amsa_model_aggregates(map->model, map->density, policy, map->aggregates);
  return (amsa_crowd){.time = time, .density = map->density, .aggregates = map->aggregates};
}

/* The crowd of one layer of a point. */
static amsa_crowd read_layer(amsa_map *map, const double *point, int64_t layer) {
  const amsa_model *model = map->model;
  double *policy = map->policy + layer * model->table;
  read_density(map, point + layer * model->space.nodes);
  if (holds_policy(model->info))
    read_policy(model, point + map->policy_at + layer * model->table, policy);
  return current_crowd(map, policy, layer);
}

/* Writes a density and, if points hold one, the map's policy into one layer of a point. */
static void write_layer(const amsa_map *map, const double *density, int64_t layer, double *point) {
  const amsa_model *model = map->model;
  double *entries = point + layer * model->space.nodes;
  amsa_log_array(model->space.nodes, density, map->offset, entries);
  amsa_space_clear_padding(&model->space, 1, entries);
  if (!holds_policy(model->info)) return;
  entries = point + map->policy_at + layer * model->table;
  memcpy(entries, map->policy + layer * model->table, (size_t)model->table * sizeof(double));
  amsa_space_clear_padding(&model->space, model->actions, entries);
}

double amsa_map_mismatch(amsa_map *map, const double *density) {
  const amsa_space *space = &map->model->space;
  for (int64_t i = 0; i < space->nodes; i++) map->value[i] = fabs(map->density[i] - density[i]);
  return amsa_space_dot(space, space->nodes, map->value, NULL);
}

void amsa_map_reseat(amsa_map *map, const double *density) {
  write_layer(map, density, 0, map->settled);
}

void amsa_map_normalise(amsa_map *map, double *point) {
  for (int64_t layer = 0; layer < map->model->layers; layer++) {
    read_layer(map, point, layer);
    write_layer(map, map->density, layer, point);
  }
}

/* Writes all layers: the given density, and its flow under the map's policy. */
static void write_flow(amsa_map *map, const double *density, double *point) {
  amsa_model *model = map->model;
  write_layer(map, density, 0, point);
  if (model->layers > 1) memcpy(map->density, density, (size_t)model->space.nodes * sizeof(double));
  for (int64_t t = 0; t + 1 < model->layers; t++) {
    const double *policy = map->policy + t * model->table;
    amsa_crowd crowd = model->moving ? current_crowd(map, policy, t) : (amsa_crowd){.time = t};
    amsa_model_freeze(model, &crowd, NULL);
    amsa_model_push(model, map->density, policy, map->density);
    write_layer(map, map->density, t + 1, point);
  }
}

/* ---- The answering policy ---- */

/* The density of a stationary game hangs on the ratios of the rare moves between states where all
 * would rather stay. A softmax would take those below what doubles resolve, so each action gains
 * (1 - log pi)^-2 / actions. That vanishes as the steps add up. */
AMSA_INLINE void add_tail(int actions, const double *restrict barred, const double *restrict logit,
                          double *restrict policy) {
  int64_t rows = (int64_t)actions * AMSA_LANES;
  double sum[AMSA_LANES] = {0};
  for (int64_t i = 0; i < rows; i++) policy[i] += 1 / (actions * (1 - logit[i]) * (1 - logit[i]));
  for (int64_t i = 0; barred && i < rows; i++) policy[i] = barred[i] == 0 ? policy[i] : 0;
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) sum[l] += policy[row + l];
  for (int l = 0; l < AMSA_LANES; l++) sum[l] = 1 / sum[l];
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) policy[row + l] *= sum[l];
}

/* Given the rewards and the successors' mean values in `q`, completes Q and sets
 *
 *   log pi = (anchor + step Q) / (1 + step entropy) - Z        V = Z (1 + step entropy) / step */
AMSA_VECTORISED(static, answer_tile, (amsa_map * map, int64_t tile, int64_t at), (map, tile, at)) {
  const amsa_model *model = map->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  const double *restrict barred = amsa_tile_barred(model, tile), *restrict reward = map->reward,
                         *restrict anchor = map->anchor + at;
  double *restrict q = map->q, *restrict logit = map->logit, *restrict policy = map->policy + at;
  double step = map->terms.step, keep = 1 / (1 + step * map->entropy);
  double discount = model->info->discount, least = map->least;
  double top[AMSA_LANES], sum[AMSA_LANES] = {0};
  for (int64_t i = 0; i < rows; i++) {
    q[i] = reward[i] + discount * q[i];
    logit[i] = keep * ((anchor[i] > least ? anchor[i] : least) + step * q[i]);
  }
  for (int64_t i = 0; barred && i < rows; i++) logit[i] += barred[i];
  amsa_tile_best(model->actions, NULL, logit, top);
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      sum[l] += policy[row + l] = amsa_exp_inline(logit[row + l] -= top[l]);
  double share[AMSA_LANES], *restrict value = map->value + tile * AMSA_LANES;
  for (int l = 0; l < AMSA_LANES; l++) {
    share[l] = 1 / sum[l];
    sum[l] = amsa_log_inline(sum[l]);
    value[l] = (top[l] + sum[l]) / (keep * step);
  }
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) policy[row + l] *= share[l], logit[row + l] -= sum[l];
  for (int64_t i = 0; barred && i < rows; i++) logit[i] = barred[i] == 0 ? logit[i] : 0;
  if (!model->info->horizon && map->entropy == 0) add_tail(model->actions, barred, logit, policy);
}

static void add_rewards(const amsa_map *map, int64_t tile, const double *mean, const double *square,
                        amsa_sum *sums) {
  amsa_sum_products(&sums[MEAN], AMSA_LANES, map->density + tile * AMSA_LANES, mean);
  amsa_sum_products(&sums[SQUARE], AMSA_LANES, map->density + tile * AMSA_LANES, square);
  amsa_sum_products(&sums[ALL_SQUARE], AMSA_LANES, square, NULL);
}

AMSA_VECTORISED(static, add_tile, (amsa_map * map, int64_t tile, int64_t at, amsa_sum *sums),
                (map, tile, at, sums)) {
  const amsa_model *model = map->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double mean[AMSA_LANES], square[AMSA_LANES], regret[AMSA_LANES];
  for (int64_t i = 0; i < rows; i++) map->q[i] -= map->entropy * map->logit[i];
  amsa_tile_best(model->actions, amsa_tile_barred(model, tile), map->q, regret);
  amsa_tile_average(model->actions, map->policy + at, map->q, mean);
  int lanes = amsa_tile_lanes(&model->space, tile);
  for (int l = 0; l < AMSA_LANES; l++) regret[l] = l < lanes ? regret[l] - mean[l] : 0;
  amsa_sum_products(&sums[REGRET], AMSA_LANES, regret, NULL);

  amsa_tile_average(model->actions, map->policy + at, map->reward, mean);
  for (int64_t i = 0; i < rows; i++) map->reward[i] *= map->reward[i];
  amsa_tile_average(model->actions, map->policy + at, map->reward, square);
  add_rewards(map, tile, mean, square, sums);
}

/* Sets `value` to what follows the last layer: V itself, or the terminal reward. */
static void begin_values(amsa_map *map, const double *point, amsa_sum *sums) {
  amsa_model *model = map->model;
  int64_t last = model->layers - 1;
  if (!model->info->horizon) {
    double unit = 1 / map->terms.weight;
    for (int64_t i = 0; i < model->space.nodes; i++)
      map->value[i] = unit * point[map->value_at + i];
    return;
  }
  amsa_crowd crowd = {.time = last + 1};
  if (model->game->calls.terminal_reward) {
    /* The final crowd is the last layer of the point, which no policy follows. */
    const double *policy = map->policy + last * model->table;
    crowd = read_layer(map, point, last);
    amsa_model_freeze(model, &crowd, NULL);
    amsa_model_push(model, map->density, policy, map->density);
    crowd = current_crowd(map, policy, last + 1);
  }
  amsa_model_terminal_rewards(model, &crowd, map->value);
  for (int64_t tile = 0; sums && model->game->calls.terminal_reward && tile < model->space.tiles;
       tile++) {
    double *mean = map->value + tile * AMSA_LANES, square[AMSA_LANES];
    for (int l = 0; l < AMSA_LANES; l++) square[l] = mean[l] * mean[l];
    add_rewards(map, tile, mean, square, sums);
  }
}

/* What `answer` does besides; all is optional. */
typedef struct {
  amsa_sum *sums;
  bool commit;
  const amsa_flow *flow; /* receives the crowds, and `value` the values */
  double *value;
} outputs;

static void keep_layer(const amsa_map *map, int64_t layer, const outputs *also) {
  int64_t nodes = map->model->space.nodes, aggregates = map->model->info->aggregates;
  memcpy(also->value + layer * nodes, map->value, (size_t)nodes * sizeof(double));
  memcpy(also->flow->density + layer * nodes, map->density, (size_t)nodes * sizeof(double));
  for (int64_t k = 0; k < aggregates; k++)
    also->flow->aggregates[layer * aggregates + k] = map->aggregates[k];
}

static void shift_rewards(amsa_map *map, int64_t tile) {
  int lanes = amsa_tile_lanes(&map->model->space, tile);
  for (int a = 0; a < map->model->actions; a++)
    for (int l = 0; l < lanes; l++) map->reward[a * AMSA_LANES + l] -= map->shift;
}

/* Fills `policy` backwards in time, and leaves the first layer's crowd and values. */
static void answer(amsa_map *map, const double *point, outputs also) {
  amsa_model *model = map->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  bool forgets = model->info->horizon && map->entropy == 0;
  map->least = forgets ? least_logit - amsa_log(1 + map->terms.total) : -INFINITY;
  begin_values(map, point, also.sums);
  for (int64_t t = model->layers - 1; t >= 0; t--) {
    amsa_crowd crowd = read_layer(map, point, t);
    amsa_model_freeze(model, &crowd, NULL);
    const double *later = amsa_model_share(model, map->value, 0);
    for (int64_t tile = 0, at = t * model->table; tile < model->space.tiles; tile++, at += rows) {
      amsa_model_tile_rewards(model, &crowd, tile, map->reward);
      if (map->shift != 0) shift_rewards(map, tile);
      amsa_model_backup(model, tile, later, map->q);
      answer_tile(map, tile, at);
      if (also.commit) memcpy(map->anchor + at, map->logit, (size_t)rows * sizeof(double));
      if (also.sums) add_tile(map, tile, at, also.sums);
    }
    amsa_space_clear_padding(&model->space, 1, map->value);
    if (also.flow) keep_layer(map, t, &also);
  }
}

static amsa_map_means take_means(amsa_map *map, bool commit) {
  const amsa_model *model = map->model;
  amsa_sum sums[MEANS] = {0};
  double mean[MEANS];
  answer(map, map->settled, (outputs){.sums = sums, .commit = commit});
  amsa_comm_sum(model->space.comm, MEANS, sums, mean);
  bool terminal = model->info->horizon && model->game->calls.terminal_reward;
  double states = (double)model->space.states;
  for (int i = 0; i < MEANS; i++)
    mean[i] /= (double)(model->layers + terminal) * model->space.populations;
  return (amsa_map_means){.regret = mean[REGRET] / states,
                          .spread = sqrt(fmax(mean[SQUARE] - mean[MEAN] * mean[MEAN], 0)),
                          .size = sqrt(mean[ALL_SQUARE] / states)};
}

amsa_map_means amsa_map_settle(amsa_map *map, const double *point, bool commit) {
  memcpy(map->settled, point, (size_t)map->size * sizeof(double));
  amsa_map_means found = take_means(map, commit);
  if (commit) map->terms.total += map->terms.step * found.size;
  return found;
}

amsa_map_means amsa_map_begin(amsa_map *map, const double *policy, const double *density,
                              const double *value) {
  amsa_model *model = map->model;
  int64_t entries = model->layers * model->table;
  for (int64_t i = 0; i < entries; i++) map->anchor[i] = fmax(amsa_log(policy[i]), least_logit);
  amsa_policy_softmax_all(model, map->anchor, map->policy);
  amsa_policy_logits(model, map->policy, map->anchor);
  write_flow(map, model->info->horizon ? model->initial : density, map->settled);
  if (value && !model->info->horizon) {
    memcpy(map->settled + map->value_at, value, (size_t)model->space.nodes * sizeof(double));
    amsa_space_centre(&model->space, map->settled + map->value_at);
  }
  /* With next to no step the answer is the anchor. */
  map->terms = (amsa_map_terms){.step = 1e-100, .weight = 1};
  return take_means(map, false);
}

void amsa_map_estimate(amsa_map *map, const amsa_flow *flow, double *value) {
  const amsa_model *model = map->model;
  answer(map, map->settled, (outputs){.flow = flow, .value = value});
  if (model->info->horizon) return;
  /* A point holds V at a mean of zero, and one backup shows the level that a discount gives it. */
  double totals[AMSA_MAX_POPULATIONS], discount = model->info->discount;
  double level = (discount < 1 ? discount / (1 - discount) : -1) / (double)model->space.states;
  amsa_space_totals(&model->space, value, totals);
  for (int64_t i = 0; i < model->space.nodes; i++)
    value[i] += level * totals[amsa_tile_population(&model->space, i / AMSA_LANES)] +
                (discount < 1 ? map->shift / (1 - discount) : 0);
}

/* ---- The residual ---- */

/* The density and V take an implicit step in time from `settled`, of length 1 / inertia:
 *
 *   u = (1 - inertia) uP + inertia u_settled        inertia (V - V_settled) = TV - V - gain
 *
 * The gain is whatever keeps the mean of V at zero; no policy depends on that mean. */
AMSA_VECTORISED(static, stationary_residual,
                (amsa_map * map, const double *point, double *residual), (map, point, residual)) {
  amsa_model *model = map->model;
  const amsa_space *space = &model->space;
  double inertia = map->terms.inertia, weight = map->terms.weight, offset = map->offset;
  double *restrict density = map->density, *restrict change = map->value;
  amsa_model_push(model, density, map->policy, density);
  for (int64_t i = 0; i < space->nodes; i++)
    density[i] = (1 - inertia) * density[i] + inertia * density_of(map->settled[i], offset);
  write_layer(map, density, 0, residual);

  const double *value = point + map->value_at, *before = map->settled + map->value_at;
  double gain[AMSA_MAX_POPULATIONS];
  inertia = fmax(inertia, least_value_inertia);
  for (int64_t i = 0; i < space->nodes; i++)
    change[i] = weight * change[i] - inertia * (value[i] - before[i]);
  amsa_space_totals(space, change, gain);
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    double mean = gain[amsa_tile_population(space, tile)] / (double)space->states;
    for (int64_t i = tile * AMSA_LANES; i < (tile + 1) * AMSA_LANES; i++)
      residual[map->value_at + i] = change[i] - mean;
  }
  amsa_space_clear_padding(space, 1, residual + map->value_at);
}

void amsa_map_residual(amsa_map *map, const double *point, double *residual) {
  answer(map, point, (outputs){0});
  if (map->model->info->horizon)
    write_flow(map, map->model->initial, residual);
  else
    stationary_residual(map, point, residual);
  for (int64_t i = 0; i < map->size; i++) residual[i] = point[i] - residual[i];
}

/* How slowly a stationary crowd moves. The density and V are smooth where it is slow, so their
 * Rayleigh quotients come near the spectral gap at the cost of four passes. */

/* Half the mean square by which one move changes `shape`, over its variance in the crowd. */
static double rayleigh_quotient(amsa_map *map, const double *shape) {
  enum { FIRST, SECOND, MOVED, SUMS };
  amsa_model *model = map->model;
  amsa_sum sums[SUMS] = {0};
  double total[SUMS], mean[AMSA_LANES], square[AMSA_LANES];
  for (int64_t i = 0; i < model->space.nodes; i++) map->value[i] = shape[i] * shape[i];
  const double *shapes = amsa_model_share(model, shape, 0);
  const double *squares = amsa_model_share(model, map->value, 1);
  for (int64_t tile = 0, at = 0; tile < model->space.tiles; tile++, at += AMSA_LANES) {
    const double *policy = map->policy + at * model->actions;
    amsa_model_backup(model, tile, shapes, map->q);
    amsa_tile_average(model->actions, policy, map->q, mean);
    amsa_model_backup(model, tile, squares, map->q);
    amsa_tile_average(model->actions, policy, map->q, square);
    for (int l = 0; l < AMSA_LANES; l++) square[l] += shape[at + l] * (shape[at + l] - 2 * mean[l]);
    amsa_sum_products(&sums[FIRST], AMSA_LANES, map->density + at, shape + at);
    amsa_sum_products(&sums[SECOND], AMSA_LANES, map->density + at, map->value + at);
    amsa_sum_products(&sums[MOVED], AMSA_LANES, map->density + at, square);
  }
  amsa_comm_sum(model->space.comm, SUMS, sums, total);
  double variance = total[SECOND] - total[FIRST] * total[FIRST] / model->space.populations;
  return variance > 1e-10 * total[SECOND] ? total[MOVED] / 2 / variance : 1;
}

double amsa_map_mixing(amsa_map *map) {
  if (map->model->info->horizon) return 1;
  double rate = rayleigh_quotient(map, map->settled);
  rate = fmin(rate, rayleigh_quotient(map, map->settled + map->value_at));
  return fmax(fmin(rate, 1), 1e-14);
}
