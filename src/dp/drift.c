/* With the average reward and several closed classes, an action is first judged by its *drift*,
 * sum_s' P(s'|s,a) (g(s') - g(s)). Differences of the gain g are summed and not gains, so a leak of
 * any size into another class counts. A leak that takes several steps, though, changes the gains on
 * its way by less than their rounding. Those hidden differences are the ones of e = d + P e, where
 * d is the policy's drift by the differences that can be seen. */
#include "dp/dp.h"

/* A visit to the transitions of a tile. */
typedef struct {
  amsa_dp *dp;
  const double *gains; /* shared */
  int64_t first;       /* node */
  const double *noise; /* by lane */
  double *least, *most;
} drifts;

static bool is_seen(const drifts *tile, int64_t row, int64_t slot, double *change) {
  *change = tile->gains[slot] - tile->dp->gain[tile->first + row % AMSA_LANES];
  return fabs(*change) > tile->noise[row % AMSA_LANES];
}

static void add_seen(void *context, int64_t row, int64_t slot, double probability) {
  const drifts *tile = context;
  double change = 0, noise = tile->noise[row % AMSA_LANES];
  if (!is_seen(tile, row, slot, &change)) return;
  tile->least[row] += probability * (change - noise);
  tile->most[row] += probability * (change + noise);
}

static void add_hidden(void *context, int64_t row, int64_t slot, double probability) {
  const drifts *tile = context;
  amsa_model *model = tile->dp->model;
  amsa_elimination *direct = &tile->dp->chain.direct;
  double change = 0, caution = 1e-12;
  if (is_seen(tile, row, slot, &change)) return;
  int64_t from = model->space.first_tile * AMSA_LANES + tile->first + row % AMSA_LANES;
  int64_t to = amsa_model_slot_node(model, slot);
  tile->least[row] += probability * amsa_elimination_contrast(direct, from, to, caution);
  tile->most[row] += probability * amsa_elimination_contrast(direct, from, to, -caution);
}

/* Adds to the tables dp->drift. */
static void add_drifts(amsa_dp *dp, const double *gains, const double *noise, amsa_visit *add) {
  for (int64_t tile = 0, at = 0; tile < dp->model->space.tiles; tile++, at += AMSA_LANES) {
    int64_t row = at * dp->model->actions;
    amsa_model_visit(dp->model, tile, add,
                     &(drifts){dp, gains, at, noise + at, dp->drift[0] + row, dp->drift[1] + row});
  }
}

/* d, without what rounding may have made. Returns whether any is left. */
static bool find_own_drift(const amsa_dp *dp, double *d) {
  const amsa_model *model = dp->model;
  for (int64_t at = 0; at < model->space.nodes; at += AMSA_LANES) {
    double least[AMSA_LANES], most[AMSA_LANES];
    int64_t row = at * model->actions;
    amsa_tile_average(model->actions, dp->choice + row, dp->drift[0] + row, least);
    amsa_tile_average(model->actions, dp->choice + row, dp->drift[1] + row, most);
    for (int l = 0; l < AMSA_LANES; l++)
      d[at + l] = least[l] > 0 || most[l] < 0 ? (least[l] + most[l]) / 2 : 0;
  }
  return amsa_space_largest(&model->space, model->space.nodes, d) > 0;
}

void amsa_drift_find(amsa_dp *dp, const double *noise, bool of_choice) {
  amsa_model *model = dp->model;
  amsa_elimination *direct = &dp->chain.direct;
  const double *gains = amsa_model_share(model, dp->gain, 1);
  for (int i = 0; i < 2; i++) memset(dp->drift[i], 0, (size_t)model->table * sizeof(double));
  add_drifts(dp, gains, noise, add_seen);
  if (!of_choice || !(dp->chain.direct_first || (direct->possible && direct->work <= 1e8))) return;
  double *d = dp->chain.start;
  if (find_own_drift(dp, d)) {
    amsa_elimination_solve(direct, false, 0, d, 0, d);
    add_drifts(dp, gains, noise, add_hidden);
  }
  for (int64_t i = 0; i < model->table; i++)
    if (dp->choice[i] == 1) dp->drift[0][i] = dp->drift[1][i] = 0;
}

void amsa_drift_bar(const amsa_dp *dp, int64_t tile, double *q) {
  const amsa_model *model = dp->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  const double *least = dp->drift[0] + tile * rows, *most = dp->drift[1] + tile * rows;
  double top[AMSA_LANES];
  amsa_tile_best(model->actions, amsa_tile_barred(model, tile), least, top);
  for (int64_t i = 0; i < rows; i++)
    if (most[i] < top[i % AMSA_LANES] || (top[i % AMSA_LANES] > 0 && least[i] <= 0))
      q[i] = -INFINITY;
}
