/* Games of two scales. Beside a huge payoff that recurs whatever one does, the size of a reward no
 * longer tells which actions nobody would take. What an action loses against the best one does. */
#include "dp/dp.h"

#include <stdlib.h>

enum { SAMPLES = 256, HUGE_RATIO = 1000, LOW_BITS = 44 };

static const double tie = 1e-13; /* relative to what is compared */

/* ---- Where most rewards lie ---- */

static int ascending(const void *one, const void *other) {
  double x = *(const double *)one, y = *(const double *)other;
  return (x > y) - (x < y);
}

/* Sorted legal rewards of the middle layer: all, or one from each of SAMPLES equal parts of the
 * table. Returns how many. */
static int sample_rewards(amsa_model *model, const amsa_flow *crowd, double *table,
                          double sample[SAMPLES]) {
  const amsa_space *space = &model->space;
  int64_t actions = model->actions, total = space->states * space->populations * actions;
  int64_t parts = total < SAMPLES ? total : SAMPLES, tiles[SAMPLES], entries[SAMPLES];
  int64_t next = INT64_MAX; /* the next tile that has a sample */
  for (int64_t k = 0; k < parts; k++) {
    int64_t first = k * total / parts, size = (k + 1) * total / parts - first;
    int64_t at = first + (int64_t)(amsa_random_word(0, 0, (uint64_t)k) % (uint64_t)size);
    int64_t node = amsa_space_node(space, at / actions / space->populations,
                                   (int)(at / actions % space->populations));
    tiles[k] = node / AMSA_LANES - space->first_tile;
    entries[k] = at % actions * AMSA_LANES + node % AMSA_LANES;
    sample[k] = -INFINITY;
  }
  amsa_crowd now = amsa_flow_crowd(model, crowd, model->layers / 2);
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    amsa_model_tile_rewards(model, &now, tile, table); /* none is skipped: a game may cache them */
    if (tile > 0 && tile < next) continue;
    const double *barred = amsa_tile_barred(model, tile);
    next = INT64_MAX;
    for (int64_t k = 0; k < parts; k++) {
      if (tiles[k] == tile) sample[k] = table[entries[k]] + (barred ? barred[entries[k]] : 0);
      if (tiles[k] > tile && tiles[k] < next) next = tiles[k];
    }
  }
  amsa_comm_max(space->comm, (int)parts, sample);
  int count = 0;
  for (int64_t k = 0; k < parts; k++)
    if (sample[k] > -INFINITY) sample[count++] = sample[k];
  qsort(sample, (size_t)count, sizeof *sample, ascending);
  return count;
}

amsa_bulk amsa_find_bulk(amsa_model *model, const amsa_flow *crowd, double anchor, double *tile) {
  double sample[SAMPLES];
  int count = sample_rewards(model, crowd, tile, sample), apart = 0;
  amsa_bulk bulk = {count ? sample[count / 2] : 0, 0};
  for (int k = 0; k < count; k++) {
    double distance = fabs(sample[k] - bulk.median);
    if (distance > tie * fabs(bulk.median)) sample[apart++] = distance;
  }
  qsort(sample, (size_t)apart, sizeof *sample, ascending);
  if (apart && fabs(anchor - bulk.median) > HUGE_RATIO * sample[apart / 10])
    bulk.spread = sample[apart / 10];
  return bulk;
}

void amsa_range_drop_bonuses(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd,
                             double *tile) {
  amsa_bulk bulk = amsa_find_bulk(model, crowd, range->anchor, tile);
  double depth = bulk.median - range->bounds.low, limit = AMSA_PENALTY_RATIO * bulk.spread;
  if (bulk.spread == 0 || depth < 0 || (depth <= limit && range->beyond == INFINITY)) return;
  range->anchor = bulk.median;
  amsa_range_grow(range, model, crowd, limit, tile);
}

/* ---- The values of the actions ---- */

static bool find_finite_q(amsa_dp *dp, const amsa_flow *crowd, double *q) {
  amsa_model *model = dp->model;
  amsa_crowd now = amsa_flow_crowd(model, crowd, amsa_flow_layers(model->game) - 1);
  if (now.time == model->layers) amsa_model_terminal_rewards(model, &now, dp->best);
  for (int64_t t = model->layers - 1; t >= 0; t--) {
    if (!amsa_dp_spend(dp)) return false;
    bool later = now.time > t;
    now = amsa_flow_crowd(model, crowd, t);
    if (later) amsa_model_freeze(model, &now, NULL);
    const double *shared = later ? amsa_model_share(model, dp->best, 0) : NULL;
    for (int64_t tile = 0; tile < model->space.tiles; tile++) {
      double *rows = q + t * model->table + tile * model->actions * AMSA_LANES;
      amsa_model_tile_rewards(model, &now, tile, dp->tile[0]);
      amsa_tile_q(model, tile, dp->tile[0], shared, rows);
    }
    amsa_table_best(model, q + t * model->table, dp->best);
  }
  return true;
}

bool amsa_find_best_q(amsa_dp *dp, const double *policy, const amsa_flow *crowd, double *q) {
  amsa_model *model = dp->model;
  if (model->info->horizon) return find_finite_q(dp, crowd, q);
  if (!amsa_dp_evaluate(dp, policy, crowd, &(amsa_evaluation){.best = true})) return false;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  const double *values = amsa_model_share(model, dp->best, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_tile_q(model, tile, dp->rewards + tile * rows, values, q + tile * rows);
  if (model->info->criterion != AMSA_AVERAGE) return true;
  /* An action that leads to a lower gain loses at least that, whatever the biases say. */
  const double *gains = amsa_model_share(model, dp->gain, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    amsa_model_backup(model, tile, gains, dp->tile[0]);
    for (int64_t i = 0; i < rows; i++) {
      double *entry = &q[tile * rows + i];
      *entry = fmin(*entry, dp->best[tile * AMSA_LANES + i % AMSA_LANES] + dp->tile[0][i]);
    }
  }
  return true;
}

/* ---- Blunders ---- */

/* Turns a node's values into what its played actions lose, and at least `least`. Ties get 0, unless
 * they count or rounding could hide that much in them. */
static void find_losses(int64_t rows, const double *policy, double least, bool ties, double *q) {
  int64_t best = -1;
  for (int64_t a = 0; a < rows; a += AMSA_LANES)
    if (policy[a] > 0 && (best < 0 || q[a] > q[best])) best = a;
  double top = best < 0 ? 0 : q[best], noise = tie * fabs(top);
  for (int64_t a = 0; a < rows; a += AMSA_LANES) {
    bool counts = policy[a] > 0 && a != best && (ties || top - q[a] > noise || noise > least);
    q[a] = counts ? fmax(top - q[a], fmax(least, noise)) : 0;
  }
}

/* The largest ordinary loss, by the rule of amsa_range_grow; infinite if all are ordinary. */
static double find_limit(const amsa_model *view, const double *loss) {
  for (double limit = 0;;) {
    amsa_sum sums[2] = {{0}};
    double minus_beyond = -INFINITY, totals[2];
    for (int64_t at = 0; at < view->layers * view->table; at += AMSA_LANES) {
      uint64_t count = 0, logarithms = 0;
      for (int64_t i = at; i < at + AMSA_LANES; i++)
        if (loss[i] > limit)
          minus_beyond = fmax(minus_beyond, -loss[i]);
        else if (loss[i] > 0)
          count++, logarithms += amsa_bits_of(loss[i]) >> LOW_BITS;
      amsa_sum_add(&sums[0], (double)count);
      amsa_sum_add(&sums[1], (double)logarithms);
    }
    amsa_comm_max(view->space.comm, 1, &minus_beyond);
    if (minus_beyond == -INFINITY) return INFINITY;
    amsa_comm_sum(view->space.comm, 2, sums, totals);
    double typical = totals[0] > 0 ? amsa_from_bits((uint64_t)(totals[1] / totals[0]) << LOW_BITS)
                                   : -minus_beyond;
    if (AMSA_PENALTY_RATIO * typical < -minus_beyond) return limit;
    limit = AMSA_PENALTY_RATIO * typical;
  }
}

bool amsa_shun_blunders(const amsa_model *view, double least, bool ties, double *q,
                        double *policy) {
  int64_t rows = (int64_t)view->actions * AMSA_LANES;
  for (int64_t t = 0; t < view->layers; t++) {
    for (int64_t node = 0; node < view->space.nodes; node++) {
      int64_t at = t * view->table + amsa_table_at(node, view->actions);
      find_losses(rows, policy + at, least, ties, q + at);
    }
    amsa_space_clear_padding(&view->space, view->actions, q + t * view->table);
  }
  double limit = find_limit(view, q);
  if (limit == INFINITY) return false;
  for (int64_t node = 0; node < view->layers * view->space.nodes; node++) {
    int64_t at = amsa_table_at(node, view->actions);
    double total = 0;
    for (int64_t a = at; a < at + rows; a += AMSA_LANES) total += policy[a] *= q[a] <= limit;
    for (int64_t a = at; total > 0 && a < at + rows; a += AMSA_LANES) policy[a] /= total;
  }
  return true;
}
