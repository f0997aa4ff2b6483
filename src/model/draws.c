/* Drawing successors for every row of a tile. The draws become weights on the tile's own entries,
 * so that Push and Backup treat them as they treat probabilities, and nothing is stored. */
#include "base/elementary.h"
#include "base/random.h"
#include "model/kernel.h"

#include <inttypes.h>
#include <string.h>

/* In [0, 1 - 2^-48], so that its product with a row's total stays below that total. */
AMSA_INLINE double fraction(uint64_t word) {
  return amsa_from_bits(0x3ff0000000000000 | word >> 16 << 4) - 1;
}

AMSA_VECTORISED(static, draw_banded,
                (int actions, const amsa_pattern *pattern, const uint64_t *restrict words,
                 double share, double *restrict drawn),
                (actions, pattern, words, share, drawn)) {
  const double *restrict weight = pattern->weight;
  for (int64_t action = 0; action < actions; action++) {
    int64_t first = (int64_t)pattern->action_start[action] * AMSA_LANES;
    int64_t end = (int64_t)pattern->action_start[action + 1] * AMSA_LANES;
    double target[AMSA_LANES] = {0}, passed[AMSA_LANES] = {0};
    for (int64_t at = first; at < end; at += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) target[l] += weight[at + l];
    for (int l = 0; l < AMSA_LANES; l++) target[l] *= fraction(words[action * AMSA_LANES + l]);
    for (int64_t at = first; at < end; at += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) {
        double reached = passed[l] + weight[at + l];
        drawn[at + l] += ((passed[l] <= target[l]) & (target[l] < reached)) ? share : 0;
        passed[l] = reached;
      }
  }
}

static void draw_sparse(int actions, const amsa_tile *tile, const uint64_t *words, double share,
                        double *drawn) {
  for (int row = 0; row < actions * AMSA_LANES; row++) {
    int32_t first = tile->start[row], count = tile->start[row + 1] - first;
    if (count) drawn[first + amsa_pick(count, tile->weight + first, fraction(words[row]))] += share;
  }
}

static void count_step(amsa_model *model, int64_t node, int action, int64_t next, double share) {
  const amsa_tile *tile = &model->kernel->tile[node / AMSA_LANES];
  const int32_t *start = &tile->start[action * AMSA_LANES + node % AMSA_LANES];
  int64_t i = model->game->calls.successors ? start[0] : start[0] + next;
  while (i < start[1] && tile->state[i] != next) i++;
  if (i >= start[1]) {
    amsa_model_fault(model, node, action,
                     "`step` gave state %" PRId64 ", which `successors` does not list", next);
    i = start[0];
  }
  model->kernel->drawn[i] += share;
}

static void simulate(amsa_model *model, int64_t t, const uint64_t *words, double share) {
  const amsa_tile *tile = &model->kernel->tile[t];
  uint32_t node[AMSA_BATCH];
  int action[AMSA_BATCH];
  uint64_t random[AMSA_BATCH];
  int64_t next[AMSA_BATCH];
  for (int row = 0, rows = model->actions * AMSA_LANES; row < rows;) {
    int count = 0;
    for (; row < rows && count < AMSA_BATCH; row++) {
      if (tile->start[row + 1] == tile->start[row]) continue;
      node[count] = (uint32_t)(t * AMSA_LANES + row % AMSA_LANES);
      action[count] = row / AMSA_LANES;
      random[count++] = words[row];
    }
    amsa_model_step(model, &model->kernel->crowd, count, node, action, random, next);
    for (int i = 0; i < count; i++) count_step(model, node[i], action[i], next[i], share);
  }
}

const double *amsa_tile_draw(amsa_model *model, int64_t t) {
  amsa_kernel *kernel = model->kernel;
  const amsa_tile *tile = &kernel->tile[t];
  const amsa_draws *draws = &kernel->draws;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double share = 1 / (double)draws->count;
  memset(kernel->drawn, 0, (size_t)amsa_tile_weights(model, tile) * sizeof(double));
  for (int64_t draw = 0; draw < draws->count; draw++) {
    int64_t first = (draw * model->space.all_tiles + model->space.first_tile + t) * rows;
    amsa_random_fill(draws->stream, draws->step, first, rows, kernel->words);
    if (model->simulator)
      simulate(model, t, kernel->words, share);
    else if (tile->pattern)
      draw_banded(model->actions, tile->pattern, kernel->words, share, kernel->drawn);
    else
      draw_sparse(model->actions, tile, kernel->words, share, kernel->drawn);
  }
  return kernel->drawn;
}
