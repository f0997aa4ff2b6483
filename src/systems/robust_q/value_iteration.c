/* Robust value iteration, from the model. */
#include "systems/robust_q/robust_q.h"

typedef struct {
  amsa_robust_q game;
  int64_t settled; /* saved: more iterations would change nothing but rounding */
} value_iteration;

AMSA_VECTORISED(static, project, (amsa_trial * trial), (trial)) {
  amsa_range values = ((const amsa_robust_q *)trial->self)->values;
  amsa_robust_q_clip(trial->model->table, values.least, values.most, trial->theta[0]);
}

static bool iterate(amsa_trial *trial) {
  value_iteration *self = trial->self;
  if (self->settled) return true;
  amsa_robust_q *game = &self->game;
  amsa_model *model = trial->model;
  double *q = trial->theta[0];
  amsa_model_freeze(model, &(amsa_crowd){0}, NULL);
  amsa_table_best(model, q, game->value);
  amsa_robust_q_bellman(game, q);
  amsa_table_best(model, q, game->work);
  self->settled = amsa_tabular_settle(&game->base, 0, game->work, game->value);
  if (self->settled) amsa_robust_q_bellman(game, q);
  project(trial);
  return true;
}

static int check(const amsa_problem *problem, amsa_error *error) {
  return amsa_tabular_needs_exact(problem, "value_iteration", error);
}

static int64_t iterations(const amsa_problem *problem) {
  return amsa_tabular_iterations(problem, 20, 10000);
}

static double bytes(const amsa_problem *problem, int ranks) {
  return amsa_tabular_bytes(problem, ranks, 5.0 * problem->game->info.actions + 2, 0);
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_robust_q_create(trial, sizeof(value_iteration), error));
  amsa_trial_keep(trial, "settled", AMSA_INT64, &((value_iteration *)trial->self)->settled);
  return AMSA_OK;
}

const amsa_method amsa_value_iteration_method = {.name = "value_iteration",
                                                 .takes_levels = true,
                                                 .check = check,
                                                 .iterations = iterations,
                                                 .bytes = bytes,
                                                 .create = create,
                                                 .restore = project,
                                                 .iterate = iterate,
                                                 .score = amsa_robust_q_score};
