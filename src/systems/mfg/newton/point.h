/* Between the points of map.h and the crowds that they stand for. All but `write` are
 * collective, and work in the map's `density`, `aggregates` and `policy`. */
#ifndef AMSA_SYSTEMS_MFG_NEWTON_POINT_H
#define AMSA_SYSTEMS_MFG_NEWTON_POINT_H

#include "base/elementary.h"
#include "systems/mfg/newton/map.h"

AMSA_INLINE double amsa_point_density(double entry, double offset) {
  double density = amsa_exp_inline(entry < 1 ? entry : 1) - offset;
  return density > 1e-200 ? density : 1e-200;
}

/* The crowd of the map's density under one layer of a policy. */
amsa_crowd amsa_point_crowd(amsa_map *map, const double *policy, int64_t time);

/* The crowd of one layer of a point. */
amsa_crowd amsa_point_read(amsa_map *map, const double *point, int64_t layer);

/* Writes a density and, if points hold one, the map's policy into one layer of a point. */
void amsa_point_write(const amsa_map *map, const double *density, int64_t layer, double *point);

/* Writes all layers: the given density, and its flow under the map's policy. */
void amsa_point_place(amsa_map *map, const double *density, double *point);

#endif
