#include "systems/mfg/newton/newton.h"

#include <math.h>

enum { HALVINGS = 6, SMALL_DEPTH = 150, LARGE_DEPTH = 40 };

/* A small game can afford a basis that all but spans its space. In a large one, orthogonalising
 * would cost more than the model does. */
static int depth_for(const amsa_game_info *info) {
  double unknowns = (double)amsa_map_vectors(info) * (double)info->states * info->populations;
  return unknowns <= 4096 ? SMALL_DEPTH : LARGE_DEPTH;
}

int amsa_newton_points(const amsa_game_info *info) {
  return depth_for(info) + AMSA_NEWTON_MEMORY + 3;
}

/* y = (F(point + reach x) - F(point)) / reach */
static bool apply_jacobian(void *context, const double *x, double *y) {
  amsa_newton *newton = context;
  amsa_map *map = newton->map;
  if (!amsa_budget_spend(newton->aim.budget, map->model->space.comm)) return false;
  double reach = newton->aim.reach * sqrt(map->unknowns);
  amsa_combine(map->size, 1, newton->point, reach, x, newton->probe);
  amsa_map_residual(map, newton->probe, y);
  amsa_combine(map->size, 1 / reach, y, -newton->norm / reach, newton->gmres.basis, y);
  return true;
}

void amsa_newton_open(amsa_newton *newton, amsa_map *map, amsa_arrays *state, amsa_arena *arena) {
  static const char *const names[AMSA_NEWTON_MEMORY] = {"correction0", "correction1",
                                                        "correction2"};
  *newton = (amsa_newton){.map = map, .probe = AMSA_NEW(arena, double, map->size)};
  newton->point = amsa_map_saved_point(map, "point", state, arena);
  for (int i = 0; i < AMSA_NEWTON_MEMORY; i++)
    newton->earlier[i] = amsa_map_saved_point(map, names[i], state, arena);
  amsa_arrays_add(state, arena,
                  amsa_array_plain("corrections", AMSA_INT64, &newton->corrections, NULL, 1));
  newton->gmres = (amsa_gmres){&map->model->space, map->size, depth_for(map->model->info),
                               .matrix = {apply_jacobian, newton}, .extra = newton->earlier};
  amsa_gmres_open(&newton->gmres, arena);
}

void amsa_newton_start(amsa_newton *newton, const double *point) {
  memcpy(newton->point, point, (size_t)newton->map->size * sizeof(double));
  newton->corrections = 0;
}

static double measure_at(amsa_newton *newton, const double *point) {
  amsa_map *map = newton->map;
  double *f = newton->gmres.basis;
  amsa_map_residual(map, point, f);
  return sqrt(amsa_space_dot(&map->model->space, map->size, f, f)) / sqrt(map->unknowns);
}

double amsa_newton_measure(amsa_newton *newton) { return measure_at(newton, newton->point); }

amsa_correction amsa_newton_correct(amsa_newton *newton, double residual, amsa_newton_aim aim) {
  amsa_map *map = newton->map;
  size_t bytes = (size_t)map->size * sizeof(double);
  newton->aim = aim;
  newton->norm = sqrt(map->unknowns) * residual;
  newton->gmres.extras = (int)fmin((double)newton->corrections, AMSA_NEWTON_MEMORY);
  double promised =
      1 - amsa_gmres_cycle(&newton->gmres, newton->norm, aim.tolerance, newton->probe);
  double length = amsa_make_unit(&map->model->space, map->size, newton->probe), share = 1;
  if (aim.budget->interrupted || !(length > 0 && length < INFINITY))
    return (amsa_correction){.residual = residual};
  double *unit = newton->earlier[newton->corrections++ % AMSA_NEWTON_MEMORY];
  memcpy(unit, newton->probe, bytes);
  for (int i = 0; i <= HALVINGS; i++) {
    amsa_combine(map->size, 1, newton->point, share * length, unit, newton->probe);
    /* A straight move of log densities gains mass, which could drown all that it achieves. */
    amsa_map_normalise(map, newton->probe);
    double reached = measure_at(newton, newton->probe);
    if (reached < residual * (1 - share * promised / 4)) {
      memcpy(newton->point, newton->probe, bytes);
      return (amsa_correction){.length = share, .residual = reached};
    }
    share /= 2;
  }
  return (amsa_correction){.residual = residual};
}
