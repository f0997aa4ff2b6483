#include "solver/outputs.h"

#include <math.h>

static int64_t count_times(const amsa_game_info *info) { return info->horizon ? info->horizon : 1; }

double *amsa_outputs_list(const amsa_game_instance *game, amsa_arrays *solution,
                          amsa_arena *arena) {
  if (!game || !game->info.outputs || !amsa_arrays_find(solution, "aggregates") ||
      amsa_arrays_find(solution, "outputs"))
    return NULL;
  const amsa_game_info *info = &game->info;
  double *outputs = AMSA_NEW(arena, double, count_times(info) * info->outputs);
  amsa_array array = amsa_array_plain("outputs", AMSA_FLOAT64, outputs,
                                      info->horizon ? "time" : NULL, info->horizon);
  amsa_arrays_add(solution, arena, amsa_array_widen(array, "output", info->outputs));
  return outputs;
}

void amsa_outputs_find(const amsa_game_instance *game, const amsa_arrays *solution,
                       double *outputs) {
  const amsa_game_info *info = &game->info;
  const double *aggregates = amsa_arrays_find(solution, "aggregates")->data;
  for (int64_t t = 0; t < count_times(info); t++, outputs += info->outputs) {
    amsa_field field = {.time = t, .aggregates = aggregates + t * info->aggregates};
    for (int k = 0; k < info->outputs; k++) outputs[k] = NAN;
    if (!isnan(field.aggregates[0])) game->calls.outputs(game->data, &field, outputs);
  }
}
