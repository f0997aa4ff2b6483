/* How slowly a stationary crowd moves. The density and V are smooth where it is slow, so their
 * Rayleigh quotients come near the spectral gap at the cost of four passes. */
#include "model/policy.h"
#include "systems/mfg/newton/map.h"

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
