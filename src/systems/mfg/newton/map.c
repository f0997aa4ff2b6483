#include "model/policy.h"
#include "systems/mfg/newton/point.h"

/* A start from outside, and a finite game at every step, forgets how far below this an action's
 * log-probability fell, so that the action can return as soon as it is worth it. The floor sinks
 * with the logarithm of the steps taken. */
static const double least_logit = -10;
/* Bounds the drift of V between closed classes whose average rewards differ. */
static const double least_value_inertia = 1e-4;

enum { REGRET, MEAN, SQUARE, ALL_SQUARE, SURVEY_SUMS };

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

static void survey_rewards(const amsa_map *map, int64_t tile, const double *mean,
                           const double *square, amsa_sum *sums) {
  amsa_sum_products(&sums[MEAN], AMSA_LANES, map->density + tile * AMSA_LANES, mean);
  amsa_sum_products(&sums[SQUARE], AMSA_LANES, map->density + tile * AMSA_LANES, square);
  amsa_sum_products(&sums[ALL_SQUARE], AMSA_LANES, square, NULL);
}

AMSA_VECTORISED(static, survey_tile, (amsa_map * map, int64_t tile, int64_t at, amsa_sum *sums),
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
  survey_rewards(map, tile, mean, square, sums);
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
    crowd = amsa_point_read(map, point, last);
    amsa_model_freeze(model, &crowd, NULL);
    amsa_model_push(model, map->density, policy, map->density);
    crowd = amsa_point_crowd(map, policy, last + 1);
  }
  amsa_model_terminal_rewards(model, &crowd, map->value);
  for (int64_t tile = 0; sums && model->game->calls.terminal_reward && tile < model->space.tiles;
       tile++) {
    double *mean = map->value + tile * AMSA_LANES, square[AMSA_LANES];
    for (int l = 0; l < AMSA_LANES; l++) square[l] = mean[l] * mean[l];
    survey_rewards(map, tile, mean, square, sums);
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

/* Fills `policy` backwards in time, and leaves the first layer's crowd and values. */
static void answer(amsa_map *map, const double *point, outputs also) {
  amsa_model *model = map->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  bool forgets = model->info->horizon && map->entropy == 0;
  map->least = forgets ? least_logit - amsa_log(1 + map->terms.total) : -INFINITY;
  begin_values(map, point, also.sums);
  for (int64_t t = model->layers - 1; t >= 0; t--) {
    amsa_crowd crowd = amsa_point_read(map, point, t);
    amsa_model_freeze(model, &crowd, NULL);
    const double *later = amsa_model_share(model, map->value, 0);
    for (int64_t tile = 0, at = t * model->table; tile < model->space.tiles; tile++, at += rows) {
      amsa_model_tile_rewards(model, &crowd, tile, map->reward);
      amsa_model_backup(model, tile, later, map->q);
      answer_tile(map, tile, at);
      if (also.commit) memcpy(map->anchor + at, map->logit, (size_t)rows * sizeof(double));
      if (also.sums) survey_tile(map, tile, at, also.sums);
    }
    amsa_space_clear_padding(&model->space, 1, map->value);
    if (also.flow) keep_layer(map, t, &also);
  }
}

static amsa_map_survey survey(amsa_map *map, bool commit) {
  const amsa_model *model = map->model;
  amsa_sum sums[SURVEY_SUMS] = {0};
  double mean[SURVEY_SUMS];
  answer(map, map->settled, (outputs){.sums = sums, .commit = commit});
  amsa_comm_sum(model->space.comm, SURVEY_SUMS, sums, mean);
  bool terminal = model->info->horizon && model->game->calls.terminal_reward;
  double states = (double)model->space.states;
  for (int i = 0; i < SURVEY_SUMS; i++)
    mean[i] /= (double)(model->layers + terminal) * model->space.populations;
  return (amsa_map_survey){.regret = mean[REGRET] / states,
                           .spread = sqrt(fmax(mean[SQUARE] - mean[MEAN] * mean[MEAN], 0)),
                           .size = sqrt(mean[ALL_SQUARE] / states)};
}

amsa_map_survey amsa_map_settle(amsa_map *map, const double *point, bool commit) {
  memcpy(map->settled, point, (size_t)map->size * sizeof(double));
  amsa_map_survey found = survey(map, commit);
  if (commit) map->terms.total += map->terms.step * found.size;
  return found;
}

amsa_map_survey amsa_map_begin(amsa_map *map, const double *policy, const double *density,
                               const double *value) {
  amsa_model *model = map->model;
  int64_t entries = model->layers * model->table;
  for (int64_t i = 0; i < entries; i++) map->anchor[i] = fmax(amsa_log(policy[i]), least_logit);
  amsa_policy_softmax_all(model, map->anchor, map->policy);
  amsa_policy_logits(model, map->policy, map->anchor);
  amsa_point_place(map, model->info->horizon ? model->initial : density, map->settled);
  if (value && !model->info->horizon) {
    memcpy(map->settled + map->value_at, value, (size_t)model->space.nodes * sizeof(double));
    amsa_space_centre(&model->space, map->settled + map->value_at);
  }
  /* With next to no step the answer is the anchor. */
  map->terms = (amsa_map_terms){.step = 1e-100, .weight = 1};
  return survey(map, false);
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
    value[i] += level * totals[amsa_tile_population(&model->space, i / AMSA_LANES)];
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
    density[i] = (1 - inertia) * density[i] + inertia * amsa_point_density(map->settled[i], offset);
  amsa_point_write(map, density, 0, residual);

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
    amsa_point_place(map, map->model->initial, residual);
  else
    stationary_residual(map, point, residual);
  for (int64_t i = 0; i < map->size; i++) residual[i] = point[i] - residual[i];
}
