#include "systems/mfg/newton/point.h"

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
  for (int64_t i = 0; i < space->nodes; i++) density[i] = amsa_point_density(entries[i], offset);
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

amsa_crowd amsa_point_crowd(amsa_map *map, const double *policy, int64_t time) {
  amsa_model_aggregates(map->model, map->density, policy, map->aggregates);
  return (amsa_crowd){.time = time, .density = map->density, .aggregates = map->aggregates};
}

amsa_crowd amsa_point_read(amsa_map *map, const double *point, int64_t layer) {
  const amsa_model *model = map->model;
  double *policy = map->policy + layer * model->table;
  read_density(map, point + layer * model->space.nodes);
  if (holds_policy(model->info))
    read_policy(model, point + map->policy_at + layer * model->table, policy);
  return amsa_point_crowd(map, policy, layer);
}

void amsa_point_write(const amsa_map *map, const double *density, int64_t layer, double *point) {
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
  amsa_point_write(map, density, 0, map->settled);
}

void amsa_map_normalise(amsa_map *map, double *point) {
  for (int64_t layer = 0; layer < map->model->layers; layer++) {
    amsa_point_read(map, point, layer);
    amsa_point_write(map, map->density, layer, point);
  }
}

void amsa_point_place(amsa_map *map, const double *density, double *point) {
  amsa_model *model = map->model;
  amsa_point_write(map, density, 0, point);
  if (model->layers > 1) memcpy(map->density, density, (size_t)model->space.nodes * sizeof(double));
  for (int64_t t = 0; t + 1 < model->layers; t++) {
    const double *policy = map->policy + t * model->table;
    amsa_crowd crowd = model->moving ? amsa_point_crowd(map, policy, t) : (amsa_crowd){.time = t};
    amsa_model_freeze(model, &crowd, NULL);
    amsa_model_push(model, map->density, policy, map->density);
    amsa_point_write(map, map->density, t + 1, point);
  }
}
