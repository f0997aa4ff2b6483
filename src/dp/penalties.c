#include "dp/penalties.h"

#include "dp/criteria.h"

static const double tie = 1e-13; /* relative to the anchor */

/* The extremes of one kind of reward. Each is negated as needed, so that all are maxima. */
typedef struct {
  double minus_low, high, reach, minus_beyond;
} extremes;

static void scan_tile(const amsa_model *model, int64_t tile, const double *barred, int actions,
                      const double *reward, double anchor, double limit, extremes *found) {
  int lanes = amsa_tile_lanes(&model->space, tile);
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    for (int64_t i = row; i < row + lanes; i++) {
      if (barred && barred[i] != 0) continue;
      double distance = fabs(reward[i] - anchor);
      if (distance > limit) {
        if (-distance > found->minus_beyond) found->minus_beyond = -distance;
        continue;
      }
      if (-reward[i] > found->minus_low) found->minus_low = -reward[i];
      if (reward[i] > found->high) found->high = reward[i];
      if (distance > found->reach) found->reach = distance;
    }
}

/* One pass: the rewards within `limit` of their anchors become the ordinary ones. */
static void scan(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd, double limit,
                 double *table) {
  extremes found[2] = {{-INFINITY, -INFINITY, 0, -INFINITY}, {-INFINITY, -INFINITY, 0, -INFINITY}};
  amsa_crowd last = amsa_flow_crowd(model, crowd, amsa_flow_layers(model->game) - 1);
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    for (int64_t t = 0; t < model->layers; t++) {
      amsa_crowd now = amsa_flow_crowd(model, crowd, t);
      amsa_model_tile_rewards(model, &now, tile, table);
      scan_tile(model, tile, amsa_tile_barred(model, tile), model->actions, table, range->anchor,
                limit + tie * fabs(range->anchor), &found[0]);
    }
    if (last.time < model->layers) continue;
    amsa_model_tile_terminal_rewards(model, &last, tile, table);
    scan_tile(model, tile, NULL, 1, table, range->terminal_anchor,
              limit + tie * fabs(range->terminal_anchor), &found[1]);
  }
  amsa_comm_max(model->space.comm, 2 * sizeof(extremes) / sizeof(double), (double *)found);
  range->bounds =
      (amsa_clip){-found[0].minus_low, found[0].high, -found[1].minus_low, found[1].high};
  range->reach = fmax(found[0].reach, found[1].reach);
  range->beyond = -fmax(found[0].minus_beyond, found[1].minus_beyond);
}

void amsa_range_grow(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd,
                     double *tile) {
  double reach = range->reach;
  if (reach == 0) {
    scan(range, model, crowd, 0, tile);
    range->reach = 0; /* ties do not count */
    reach = range->beyond;
  } else {
    range->beyond = 0;
  }
  while (range->beyond <= AMSA_PENALTY_RATIO * reach && range->beyond < INFINITY) {
    scan(range, model, crowd, AMSA_PENALTY_RATIO * reach, tile);
    reach = fmax(reach, range->reach);
  }
}

amsa_reward_range amsa_range_from_top(amsa_model *model, const amsa_flow *crowd, double *tile) {
  amsa_reward_range range = {0};
  scan(&range, model, crowd, INFINITY, tile);
  range = (amsa_reward_range){range.bounds.high, range.bounds.terminal_high, .reach = 0};
  amsa_range_grow(&range, model, crowd, tile);
  return range;
}

/* safe(s) = 0 if some action pays no penalty and leads to safe states alone, and else -1. Returns
 * whether a state changed. */
static bool step_back(amsa_dp *dp, const amsa_crowd *crowd, double low, double *safe,
                      double *policy) {
  amsa_model *model = dp->model;
  const double *shared = amsa_model_share(model, safe, 0);
  double *reward = dp->tile[0], *risk = dp->tile[1], least[AMSA_LANES];
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  bool changed = false;
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    amsa_model_tile_rewards(model, crowd, tile, reward);
    amsa_model_backup(model, tile, shared, risk);
    for (int64_t i = 0; i < rows; i++) risk[i] -= reward[i] < low;
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), risk, least);
    for (int l = 0; l < amsa_tile_lanes(&model->space, tile); l++) {
      double *entry = &safe[tile * AMSA_LANES + l], now = -(least[l] < 0);
      changed |= now != *entry;
      *entry = now;
    }
    for (int64_t i = 0; i < rows; i++)
      risk[i] = risk[i] < 0 && least[i % AMSA_LANES] == 0 ? -INFINITY : 0;
    amsa_tile_softmax(model->actions, amsa_tile_barred(model, tile), risk, policy + tile * rows);
  }
  return amsa_comm_any(model->space.comm, changed);
}

double amsa_avoid_penalties(amsa_dp *dp, const amsa_flow *crowd, const amsa_clip *bounds,
                            double *policy) {
  amsa_model *model = dp->model;
  const amsa_space *space = &model->space;
  double *safe = dp->own;
  amsa_crowd now = amsa_flow_crowd(model, crowd, amsa_flow_layers(model->game) - 1);
  memset(safe, 0, (size_t)space->nodes * sizeof *safe);
  if (now.time == model->layers) {
    amsa_model_terminal_rewards(model, &now, safe);
    for (int64_t i = 0; i < space->nodes; i++) safe[i] = -(safe[i] < bounds->terminal_low);
    amsa_space_clear_padding(space, 1, safe);
  }
  for (int64_t t = model->layers - 1; t >= 0;) {
    if (!amsa_dp_spend(dp)) return NAN;
    now = amsa_flow_crowd(model, crowd, t);
    amsa_model_freeze(model, &now, NULL);
    if (!step_back(dp, &now, bounds->low, safe, policy + t * model->table) || model->info->horizon)
      t--;
  }
  return 1 + amsa_space_dot(space, space->nodes, model->initial, safe) / space->populations;
}
