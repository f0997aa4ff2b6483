#include "methods/auto_path.h"

#include "model/policy.h"

/* A step times the unit of the rewards is a pure number, its `stiffness`. */
static const double first_stiffness = 0.1;
static const double most_stiffness = 1e12;
/* The inertia of a stationary game, times the stiffness. */
static const double lag = 0.001;

static const double most_ratio = 3;
static const double bold_ratio = 2;
static const double least_ratio = 1.02;

/* A step is solved once its residual is below this, and below these shares of the regret and of
 * the residual with which it began. */
static const double loose_residual = 0.01;
static const double regret_share = 0.1;
static const double first_share = 0.1;
/* The share of the residual that a correction aims to leave. */
static const double forcing = 0.03;
/* The rounding error of a residual, over the stiffness. */
static const double rounding = 1e-14;

static const double most_corrections = 30;
static const double most_shortened = 6;

void amsa_path_open(amsa_path *path, amsa_model *model, double entropy, double *anchor,
                    amsa_arrays *state, amsa_arena *arena) {
  amsa_map_open(&path->map, model, entropy, anchor, state, arena);
  amsa_newton_open(&path->newton, &path->map, state, arena);
  amsa_arrays_add(state, arena, AMSA_SAVED_NUMBERS("path", path->state));
}

/* Sets out from the last solved point. */
static void attempt(amsa_path *path, double step) {
  double unit = path->state.unit;
  step = fmin(fmax(step, 1 / most_stiffness / unit), most_stiffness / unit);
  amsa_map_set_terms(&path->map, step, sqrt(step / unit), 1 / (2 + step * unit / lag));
  amsa_newton_start(&path->newton, path->map.settled);
  path->state.corrections = path->state.shortened = 0;
}

/* Congestion evens out the crowd's rewards, so their spread alone could vanish. */
static void adopt_survey(amsa_path *path, amsa_map_survey survey) {
  double unit = fmax(survey.spread, 0.1 * survey.size);
  if (unit > 0 && unit < INFINITY) path->state.unit = unit;
  path->state.regret = survey.regret;
}

void amsa_path_begin(amsa_path *path, const double *policy, const double *density,
                     const double *value) {
  path->state.unit = 1;
  adopt_survey(path, amsa_map_begin(&path->map, policy, density, value));
  path->state.regret = path->state.unit;
  path->state.ratio = most_ratio;
  attempt(path, first_stiffness / path->state.unit);
}

/* Moving the anchor shifts the next answer by as much as the whole last step did. While steps come
 * hard the anchor therefore stays, and the step grows by a small ratio, which shifts it little. */
static void accept(amsa_path *path, double residual, bool precise) {
  amsa_map *map = &path->map;
  double step = map->terms.step, shortened = path->state.shortened;
  double power = shortened == 0 ? 1.5 : shortened <= 2 ? 1 : 0.6;
  double ratio = fmin(fmax(amsa_pow(path->state.ratio, power), least_ratio), most_ratio);
  bool commit = !precise || ratio >= bold_ratio || step * path->state.unit > most_stiffness / 10;
  adopt_survey(path, amsa_map_settle(map, path->newton.point, commit));
  path->state.residual = residual;
  path->state.ratio = ratio;
  path->state.solved = commit ? 0 : step;
  attempt(path, precise ? step * ratio : step / 2);
}

/* Where the step cannot grow at all, its solutions turn back, and only a new anchor leads on. */
static void reject(amsa_path *path) {
  double solved = path->state.solved, ratio = sqrt(path->state.ratio);
  if (solved > 0 && ratio >= least_ratio) {
    path->state.ratio = ratio;
    attempt(path, solved * ratio);
    return;
  }
  if (solved > 0) {
    attempt(path, solved);
    amsa_map_settle(&path->map, path->newton.point, true);
  }
  path->state.ratio = sqrt(bold_ratio);
  path->state.solved = 0;
  attempt(path, path->map.terms.step / most_ratio);
}

bool amsa_path_advance(amsa_path *path) {
  double stiffness = path->map.terms.step * path->state.unit;
  double residual = amsa_newton_measure(&path->newton), least = 10 * rounding;
  if (path->state.corrections == 0) path->state.first_residual = residual;
  double goal = fmin(fmin(loose_residual, regret_share * path->state.regret / path->state.unit),
                     first_share * path->state.first_residual);
  goal = fmax(goal, least);
  bool futile = !(residual < INFINITY), slow = false;
  if (!futile && residual > goal) {
    amsa_correction made = amsa_newton_correct(
        &path->newton, residual, fmax(forcing, goal / residual / 2), 1e-7 / sqrt(1 + stiffness));
    path->state.shortened += made.length < 1;
    futile = made.length == 0 || path->state.shortened > most_shortened;
    slow = ++path->state.corrections >= most_corrections;
    /* What is left may be rounding error. */
    slow |= made.residual > residual / 2 && made.residual < least + rounding * stiffness;
    futile &= !(made.residual < least + rounding * stiffness);
    residual = made.residual;
  }
  bool solved = residual <= goal || (slow && !futile && residual <= loose_residual);
  if (solved)
    accept(path, residual, residual <= goal);
  else if (futile || slow)
    reject(path);
  return solved;
}
