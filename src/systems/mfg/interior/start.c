#include "systems/mfg/interior/start.h"

#include "base/random.h"
#include "linalg/krylov.h"
#include "model/policy.h"
#include "systems/mfg/interior/reach.h"

#include <math.h>

/* Spreads the crowd evenly over the states that it can reach. */
static void spread_crowd(amsa_interior_equations *equations, amsa_budget *budget) {
  amsa_model *model = equations->model;
  const amsa_space *space = &model->space;
  double *u = equations->point.crowd.density;
  for (int64_t i = 0; i < space->nodes; i++)
    u[i] = model->moving ? !amsa_node_is_padding(space, i) : model->initial[i] > 0;

  if (!model->moving)
    amsa_interior_reach(model, equations->point.policy, budget, u, equations->spare,
                        equations->total);
  amsa_space_normalise(space, 1, u);
}

double amsa_interior_spread(amsa_interior_equations *equations) {
  amsa_model *model = equations->model;
  const amsa_interior_point *point = &equations->point;
  amsa_crowd crowd = amsa_flow_crowd(model, &point->crowd, 0);
  double *best = equations->spare, mean[AMSA_MAX_POPULATIONS];
  amsa_model_rewards(model, &crowd, equations->change);
  amsa_interior_best(model, equations->change, best);
  amsa_interior_means(equations, best, mean);
  for (int64_t i = 0; i < model->space.nodes; i++)
    best[i] = fabs(best[i] - mean[amsa_node_population(&model->space, i)]);
  double spread = amsa_interior_mean(equations, best);
  return fmax(spread, amsa_interior_aversion(equations));
}

/* The geometric mean of what the second best action loses, which few penalties enter. */
static double find_least_loss(amsa_interior_equations *equations, const double *best) {
  const amsa_model *model = equations->model;
  double *least = equations->spare, *counts = equations->total;
  for (int64_t i = 0; i < model->space.nodes; i++) least[i] = INFINITY;
  AMSA_EACH_ENTRY(model, at, i) {
    double loss = best[i] - equations->q[at];
    if (equations->point.policy[at] > 0 && loss > 1e-13 * fabs(best[i]))
      least[i] = fmin(least[i], loss);
  }
  for (int64_t i = 0; i < model->space.nodes; i++) {
    counts[i] = least[i] < INFINITY;
    least[i] = least[i] < INFINITY ? amsa_log_inline(least[i]) : 0;
  }
  double share = amsa_interior_mean(equations, counts);
  return share > 0 ? amsa_exp_inline(amsa_interior_mean(equations, least) / share) : 0;
}

double amsa_interior_start(amsa_interior_equations *equations, amsa_budget *budget, double *unit) {
  amsa_interior_point *point = &equations->point;
  amsa_model *model = equations->model;
  amsa_policy_uniform(model, point->policy);
  spread_crowd(equations, budget);
  if (budget->interrupted) return 0;
  amsa_interior_evaluate(equations);
  amsa_interior_find_slopes(equations);
  double *best = equations->temperature, spread = amsa_interior_spread(equations);
  amsa_interior_best(model, equations->q, best);
  double least = find_least_loss(equations, best);
  *unit = spread + least > 0 ? spread + least : 1;
  /* States that will empty must cool slowly. They do where the rewards outweigh the aversion. */
  double excess = model->info->discount < 1 ? spread - amsa_interior_aversion(equations) : 0;
  double heat = least + fmax(0.01 * *unit, excess);
  amsa_interior_means(equations, best, point->gain);
  for (int p = 0; p < model->space.populations; p++) point->gain[p] += model->actions * heat;
  AMSA_EACH_ENTRY(model, at, i) {
    bool open = point->policy[at] > 0 && point->crowd.density[i] > 0;
    point->slack[at] = open ? heat / point->policy[at] + (best[i] - equations->q[at]) : 0;
    point->policy[at] = open ? 1 / point->slack[at] : 0;
  }
  amsa_interior_normalise(model, point->policy, equations->spare);
  return heat;
}

/* Noise dies out geometrically where a chain mixes, and on a lattice only as a power of the time.
 */
bool amsa_interior_mixes_fast(amsa_interior_equations *equations) {
  enum { EARLY = 15, LATE = 25 };
  amsa_model *model = equations->model;
  const amsa_space *space = &model->space;
  double *u = equations->point.crowd.density, *next = equations->spare, moved[2];
  for (int64_t i = 0; i < space->nodes; i++) {
    uint64_t word = amsa_random_word(0, 0, (uint64_t)(space->first_tile * AMSA_LANES + i));
    u[i] = amsa_node_is_padding(space, i) ? 0 : (double)(256 + (word >> 56));
  }
  amsa_space_normalise(space, 1, u);
  amsa_policy_uniform(model, equations->point.policy);
  amsa_interior_evaluate(equations);
  for (int t = 1; t <= LATE; t++) {
    amsa_model_push(model, u, equations->point.policy, next);
    amsa_combine(space->nodes, 1, next, -1, u, u);
    if (t == EARLY || t == LATE) moved[t == LATE] = amsa_space_dot(space, space->nodes, u, u);
    memcpy(u, next, (size_t)space->nodes * sizeof *u);
  }
  return moved[1] <= 1e-2 * moved[0] + 1e-28;
}
