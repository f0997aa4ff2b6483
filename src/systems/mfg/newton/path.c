#include "systems/mfg/newton/path.h"

#include "model/policy.h"

#include <float.h>

/* A step times the unit of the rewards is a pure number, its stiffness. */
static const double first_stiffness = 0.1;
static const double most_stiffness = 1e12;

/* Of one step to the next. From the bold ratio up, each answer becomes the anchor. */
static const double least_ratio = 1.2;
static const double bold_ratio = 2;
static const double most_ratio = 3;

/* A step is solved once its residual is below the first, and below a share both of the regret and
 * of the residual with which it began. */
static const double loose_residual = 0.01;
static const double goal_share = 0.1;
/* The share of the residual that a correction aims to leave. */
static const double forcing = 0.03;
/* The rounding error of a residual, over the stiffness; and how far a difference then reaches. */
static const double least_rounding = 1e-14, least_reach = 1e-7;

/* A step ends after this many corrections, or once this many had to be shortened. */
static const double most_corrections = 20;
static const double most_shortened = 7;

void amsa_path_open(amsa_path *path, amsa_model *model, double entropy, double *anchor,
                    amsa_arrays *state, amsa_arena *arena) {
  amsa_map_open(&path->map, model, entropy, anchor, state, arena);
  amsa_newton_open(&path->newton, &path->map, state, arena);
  amsa_arrays_add(state, arena, AMSA_SAVED_NUMBERS("path", path->state));
}

/* A constant in the rewards has cost them digits before it is taken out. */
static double rounding(const amsa_path *path) {
  return fmax(least_rounding, DBL_EPSILON * fabs(path->map.shift) / path->state.unit);
}

static double relative_regret(const amsa_path *path) {
  return path->state.regret / path->state.unit;
}

/* The rate at which the crowd's slowest changes are followed. They can wait while the policy is
 * still poor. */
static double slowest_rate(const amsa_path *path) {
  return fmax(path->state.mixing, relative_regret(path));
}

/* Sets out from the last solved point. */
static void attempt(amsa_path *path, double step) {
  double unit = path->state.unit;
  double stiffness = fmin(fmax(step * unit, 1 / most_stiffness), most_stiffness);
  double inertia = fmin(1 / (2 + 1000 * stiffness), slowest_rate(path) / 100);
  amsa_map_set_terms(&path->map, stiffness / unit, 0.3 / unit, inertia);
  amsa_newton_start(&path->newton, path->map.settled);
  path->state.corrections = path->state.shortened = 0;
}

/* Congestion evens out the crowd's rewards, so their spread alone could vanish. */
static void adopt_means(amsa_path *path, amsa_map_means means) {
  double unit = fmax(means.spread, 0.1 * means.size);
  if (unit > 0 && unit < INFINITY) path->state.unit = unit;
  path->state.regret = means.regret;
  path->state.mixing = amsa_map_mixing(&path->map);
}

void amsa_path_begin(amsa_path *path, const double *policy, const double *density,
                     const double *value) {
  path->state.unit = 1;
  adopt_means(path, amsa_map_begin(&path->map, policy, density, value));
  path->state.regret = path->state.unit;
  path->state.ratio = most_ratio;
  attempt(path, first_stiffness / path->state.unit);
}

/* Moving the anchor shifts the next answer by as much as the whole last step did. While steps come
 * hard the anchor therefore stays, and the step grows by a small ratio, which shifts it little. */
static void accept(amsa_path *path, double residual, bool grow) {
  amsa_map *map = &path->map;
  double step = map->terms.step, shortened = path->state.shortened;
  double power = shortened == 0 ? 2 : shortened <= 2 ? 1.3 : 0.7;
  double ratio = fmin(fmax(amsa_pow(path->state.ratio, power), least_ratio), most_ratio);
  bool commit = !grow || ratio >= bold_ratio || step * path->state.unit > most_stiffness / 10;
  adopt_means(path, amsa_map_settle(map, path->newton.point, commit));
  path->state.residual = residual;
  path->state.ratio = ratio;
  path->state.solved = commit ? 0 : step;
  attempt(path, grow ? step * ratio : step / 2);
}

/* Makes the last answer the anchor, if it is not yet. */
static void move_anchor(amsa_path *path) {
  if (path->state.solved == 0) return;
  attempt(path, path->state.solved);
  amsa_map_settle(&path->map, path->newton.point, true);
  path->state.solved = 0;
}

/* Where the step cannot grow at all, its solutions turn back, and only a new anchor leads on. */
static void reject(amsa_path *path) {
  double solved = path->state.solved, ratio = sqrt(path->state.ratio);
  if (solved > 0 && ratio >= least_ratio) {
    path->state.ratio = ratio;
    attempt(path, solved * ratio);
    return;
  }
  move_anchor(path);
  path->state.ratio = sqrt(bold_ratio);
  attempt(path, path->map.terms.step / most_ratio);
}

/* A policy may have many stationary densities, as when walls part the crowd. No residual tells them
 * apart, so corrections can drift from the one that the initial distribution leads to. */
bool amsa_path_verify(amsa_path *path, const double *density) {
  double explained = 1e-8 + 100 * path->state.residual / path->state.mixing;
  if (!(amsa_map_mismatch(&path->map, density) > explained)) return false;
  move_anchor(path);
  amsa_map_reseat(&path->map, density);
  path->state.ratio = most_ratio;
  attempt(path, first_stiffness / path->state.unit);
  return true;
}

static double goal_of(const amsa_path *path, double first_residual) {
  double by_regret = relative_regret(path) * fmin(1, 10 * slowest_rate(path));
  return fmax(fmin(loose_residual, goal_share * fmin(by_regret, first_residual)),
              10 * rounding(path));
}

/* After a correction that left more than the goal: goes on, makes do, or tries a shorter step. */
static bool fall_short(amsa_path *path, double before, amsa_correction made) {
  double noise = rounding(path) * (10 + path->map.terms.step * path->state.unit);
  bool drowned = made.residual < noise && made.residual > before / 2;
  bool lost = made.length == 0 || path->state.shortened >= most_shortened;
  bool slow = path->state.corrections >= most_corrections;
  if (drowned || (slow && !lost && made.residual <= fmin(loose_residual, relative_regret(path)))) {
    /* What lingers at a short step is the slowest changes, which a longer one brings out. */
    accept(path, made.residual, !drowned && made.residual <= goal_share * relative_regret(path));
    return true;
  }
  if (lost || slow) reject(path);
  return false;
}

bool amsa_path_advance(amsa_path *path, amsa_budget *budget) {
  double residual = amsa_newton_measure(&path->newton);
  double first = path->state.corrections == 0 ? residual : path->state.first_residual;
  double goal = goal_of(path, first);
  amsa_correction made = {.residual = residual};
  if (residual > goal && residual < INFINITY) {
    amsa_newton_aim aim = {.tolerance = fmax(forcing, goal / residual / 2),
                           .reach = least_reach * sqrt(rounding(path) / least_rounding) /
                                    sqrt(1 + path->map.terms.step * path->state.unit),
                           .budget = budget};
    made = amsa_newton_correct(&path->newton, residual, aim);
    if (budget->interrupted) return false;
    path->state.first_residual = first;
    path->state.corrections++;
    path->state.shortened += made.length < 1;
  }
  if (!(made.residual <= goal)) return fall_short(path, residual, made);
  accept(path, made.residual, true);
  return true;
}
