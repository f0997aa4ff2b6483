/* Modified policy iteration (Puterman and Shin, 1978) for a discounted game. A round is one backup
 * of all actions, d = T V - V, and sweeps of the greedy rows for the correction e = d + discount P
 * e. A constant in d is solved for at once (MacQueen, 1966), so a chain that mixes needs as few
 * sweeps at any discount. */
#include "dp/dp.h"

enum {
  MOST_ROUNDS = 1000,
  MOST_SLOW_ROUNDS = 250,
  STRIDE =
      16, /* sweeps between tests, where they gain little. It is even, as cycles are on a grid */
  SWEEPS_BY_ACTION = 4 /* in a round at most, if that is more than two strides */
};

/* Writes a tile's best q, and its actions. One is given up only for a clearly better one. Returns
 * a bit for each lane where one was. */
AMSA_INLINE uint64_t choose(int actions, const double *restrict barred, const double *restrict q,
                            bool fresh, double *restrict top, double *restrict action) {
  double best[AMSA_LANES] = {0}, present[AMSA_LANES];
  for (int l = 0; l < AMSA_LANES; l++) top[l] = present[l] = -INFINITY;
  for (int64_t a = 0, row = 0; a < actions; a++, row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) {
      double value = barred ? q[row + l] + barred[row + l] : q[row + l];
      best[l] = value > top[l] ? (double)a : best[l];
      top[l] = value > top[l] ? value : top[l];
      present[l] = action[l] == (double)a ? value : present[l];
    }
  uint64_t changes = 0;
  for (int l = 0; l < AMSA_LANES; l++) {
    uint64_t beaten = fresh | (top[l] - present[l] > 1e-15 * fabs(top[l]));
    action[l] = beaten ? best[l] : action[l];
    changes |= beaten << l;
  }
  return changes;
}

/* Leaves d in dp->spare, and the greedy rows in dp->chosen. */
AMSA_VECTORISED(static, back_up, (amsa_dp * dp, bool fresh, double *table, bool *changed),
                (dp, fresh, table, changed)) {
  amsa_model *model = dp->model;
  const double *shared = amsa_model_share(model, dp->best, 0);
  for (int64_t tile = 0, at = 0; tile < model->space.tiles; tile++, at += AMSA_LANES) {
    double *q = table ? table + at * model->actions : dp->tile[0], top[AMSA_LANES];
    amsa_prefetch_ahead((int64_t)model->actions * AMSA_LANES, dp->rewards + at * model->actions);
    if (table) amsa_prefetch_ahead((int64_t)model->actions * AMSA_LANES, q);
    amsa_prefetch_ahead(AMSA_LANES, dp->action + at);
    amsa_prefetch_ahead(AMSA_LANES, dp->best + at);
    amsa_prefetch_ahead(AMSA_LANES, dp->spare + at);
    amsa_tile_q(model, tile, dp->rewards + at * model->actions, shared, q);
    uint64_t lanes =
        choose(model->actions, amsa_tile_barred(model, tile), q, fresh, top, dp->action + at);
    if (lanes) amsa_chosen_set(&dp->chosen, tile, dp->action + at, lanes);
    *changed |= lanes != 0;
    for (int l = 0; l < AMSA_LANES; l++) top[l] -= dp->best[at + l];
    amsa_quads_store(amsa_read_quads(top), dp->spare + at);
  }
}

/* x += y + constant, where y may be NULL. */
static void add(const amsa_space *space, const double *restrict y, double constant,
                double *restrict x) {
  for (int64_t i = 0; i < space->nodes; i++) x[i] += y ? y[i] + constant : constant;
  amsa_space_clear_padding(space, 1, x);
}

/* Where the chain ends in many separate places, what is left of d only shrinks by the discount, and
 * a longer step along e takes it out. The last sweep changed e by the residual that it had. */
static void stretch(amsa_dp *dp, double *e, const double *change) {
  const amsa_space *space = &dp->model->space;
  amsa_sum sums[3] = {{0}};
  double dot[3];
  amsa_sum_products(&sums[0], space->nodes, dp->spare, dp->spare);
  amsa_sum_products(&sums[1], space->nodes, dp->spare, change);
  amsa_sum_products(&sums[2], space->nodes, change, change);
  amsa_comm_sum(space->comm, 3, sums, dot);
  double along = dot[0] - dot[1], step = along / (along - dot[1] + dot[2]);
  if (step > 1 && step * (1 - dp->model->info->discount) < 1 &&
      dot[0] - step * along < 0.5 * dot[2])
    amsa_combine(space->nodes, step, e, -step, change, e);
}

/* Adds e to V. Returns whether the sweeps cut the span of the residual to `wanted`, and did so
 * quickly. */
static bool correct(amsa_dp *dp, amsa_range residual, double wanted) {
  amsa_model *model = dp->model;
  double discount = model->info->discount, *e = dp->correction, *change = dp->reward;
  double common = amsa_range_offset(residual);
  if (common != 0) add(&model->space, NULL, -common, dp->spare);
  amsa_dp_copy(dp, e, dp->spare);
  int64_t most = (int64_t)fmax(2 * STRIDE, (double)SWEEPS_BY_ACTION * model->actions);
  int64_t in_a_pass = model->actions < STRIDE ? model->actions : STRIDE;
  bool reached = false, quick = true;
  for (int64_t done = 1; done <= most && !reached; done++) {
    if (done % in_a_pass == 0) {
      model->passes++;
      if (!amsa_dp_spend(dp)) most = done;
    }
    bool tested = done % (quick ? 2 : STRIDE) == 0 || done == most;
    amsa_chosen_sweep(&dp->chosen, discount, dp->spare, e, tested ? change : NULL);
    if (!tested) continue;
    double before = amsa_range_width(residual);
    residual = amsa_vector_range(model, change);
    reached = amsa_range_width(residual) <= wanted;
    quick = amsa_range_width(residual) < 0.7 * before;
    if (done == STRIDE && !reached && done < most) stretch(dp, e, change);
  }
  add(&model->space, e, (common + discount * amsa_range_offset(residual)) / (1 - discount),
      dp->best);
  return reached && quick;
}

amsa_range amsa_modified_iteration(amsa_dp *dp, double span, double finer, double *q) {
  const amsa_space *space = &dp->model->space;
  double leak = 1 - dp->model->info->discount, first = 0, last = INFINITY;
  bool mixes = true;
  for (int round = 0;; round++) {
    bool changed = false;
    back_up(dp, round == 0, q, &changed);
    amsa_range residual = amsa_vector_range(dp->model, dp->spare);
    double width = amsa_range_width(residual);
    double size = amsa_space_largest(space, space->nodes, dp->best);
    double final = amsa_final_change(leak) * size;
    bool there = span > 0 ? width <= (mixes ? finer : span) : amsa_range_size(residual) <= final;
    bool noise = amsa_range_size(residual) <= 1e-13 * size && width >= 0.9 * last;
    bool slow = leak <= AMSA_SLOW_LEAK && !mixes &&
                (round >= MOST_SLOW_ROUNDS || !amsa_comm_any(space->comm, changed));
    if (!amsa_dp_spend(dp) || there || noise || slow || round == MOST_ROUNDS) return residual;
    /* As in Newton's method, a correction is worth more digits as the policy settles. */
    if (round == 0) first = fmax(width, leak * size);
    double share = fmin(0.1, width / first);
    mixes = correct(dp, residual, fmax(share * width, 0.5 * fmax(mixes ? finer : span, final)));
    last = width;
  }
}
