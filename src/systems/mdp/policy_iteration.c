/* The optimum from the model. One iteration solves all but a very large game. That goes on from
 * where it was, with twice the passes each time, so that it can be saved on the way. */
#include "systems/mdp/mdp.h"

enum { UNSOLVED, SOLVED, INSOLUBLE };

typedef struct {
  amsa_mdp base;
  int64_t solved; /* saved: one of the three above */
} policy_iteration;

static bool iterate(amsa_trial *trial) {
  policy_iteration *self = trial->self;
  if (self->solved) return true;
  int64_t doublings = trial->iteration < 20 ? trial->iteration : 20;
  amsa_budget budget = {.passes = amsa_budget_brief(trial->model->info) << doublings,
                        .should_stop = trial->should_stop,
                        .context = trial->stop_context};
  bool found = amsa_plan_optimise(&self->base.planner, &budget, &self->base.kept);
  trial->interrupted = budget.interrupted;
  if (budget.interrupted) return false;
  self->solved = found ? SOLVED : budget.failure ? INSOLUBLE : UNSOLVED;
  self->base.decided |= found || !(budget.failure || amsa_game_is_episodic(trial->model->info));
  return true;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  policy_iteration *self = trial->self;
  self->base.passing = !self->solved;
  self->base.reported.progress = self->solved == SOLVED ? self->base.kept.progress : NULL;
  amsa_mdp_score(trial, budget, score);
  score->provisional = !self->solved;
}

static int check(const amsa_problem *problem, amsa_error *error) {
  return amsa_tabular_needs_exact(problem, "policy_iteration", error);
}

static int64_t iterations(const amsa_problem *problem) {
  (void)problem;
  return 10;
}

static double bytes(const amsa_problem *problem, int ranks) {
  return amsa_mdp_bytes(problem, ranks, 4, 1, 0);
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_mdp_create(trial, sizeof(policy_iteration), error));
  amsa_trial_keep(trial, "solved", AMSA_INT64, &((policy_iteration *)trial->self)->solved);
  return AMSA_OK;
}

const amsa_method amsa_policy_iteration_method = {.name = "policy_iteration",
                                                  .takes_levels = true,
                                                  .check = check,
                                                  .iterations = iterations,
                                                  .bytes = bytes,
                                                  .create = create,
                                                  .adopt_policy = amsa_mdp_adopt_policy,
                                                  .iterate = iterate,
                                                  .score = score};
