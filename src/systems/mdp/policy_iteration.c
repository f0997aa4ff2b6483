/* The optimum from the model. One iteration solves a small game. A large discounted one takes two
 * before that, which only reach a bound, so that a run can stop at its tolerance. An iteration that
 * runs out of passes is taken up by the next, with twice as many, so that it can be saved. */
#include "systems/mdp/mdp.h"

enum { UNSOLVED, SOLVED, INSOLUBLE };

/* The bounds that those two reach, as shares of the yardstick. */
static const double first_share = 1e-5, second_share = 5e-9;

typedef struct {
  amsa_mdp base;
  int64_t solved; /* saved: one of the three above */
  double scale;   /* saved: the sketch's yardstick, if there is a bound */
} policy_iteration;

/* Returns whether the plan is then the best one. */
static bool improve(policy_iteration *self, bool first, amsa_budget *budget) {
  amsa_mdp *base = &self->base;
  amsa_planner *planner = &base->planner;
  const amsa_sketch *sketch = NULL;
  if (first && amsa_plan_is_large(planner))
    sketch = amsa_plan_sketch(planner, budget, base->reported.policy);
  if (budget->interrupted) return false;
  if (sketch) base->model->passes += sketch->passes;
  double scale = sketch ? sketch->yardstick : self->scale, bound = 0;
  amsa_range wanted = {second_share * scale, first_share * scale};
  if (!sketch && base->bound <= wanted.most) wanted.most = wanted.least;
  bool found = scale > 0 && (sketch || base->bound > wanted.most)
                   ? amsa_plan_approach(planner, budget, &base->kept, sketch, wanted,
                                        base->reported.q, &bound)
                   : amsa_plan_optimise(planner, budget, &base->kept);
  if (!budget->interrupted) self->scale = scale, base->bound = bound;
  return found;
}

static bool iterate(amsa_trial *trial) {
  policy_iteration *self = trial->self;
  if (self->solved) return true;
  int64_t doublings = trial->iteration < 20 ? trial->iteration : 20;
  amsa_budget budget = {.passes = amsa_budget_brief(trial->model->info) << doublings,
                        .should_stop = trial->should_stop,
                        .context = trial->stop_context};
  bool found = improve(self, !self->base.decided, &budget);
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
  if (self->base.bound == 0) score->provisional = !self->solved;
}

static int check(const amsa_problem *problem, amsa_error *error) {
  return amsa_tabular_needs_exact(problem, "policy_iteration", error);
}

static int64_t iterations(const amsa_problem *problem) {
  (void)problem;
  return 10;
}

static double bytes(const amsa_problem *problem, int ranks) {
  return amsa_mdp_bytes(problem, ranks, 4, 0);
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_mdp_create(trial, sizeof(policy_iteration), error));
  policy_iteration *self = trial->self;
  amsa_trial_keep(trial, "solved", AMSA_INT64, &self->solved);
  if (!amsa_plan_is_large(&self->base.planner)) return AMSA_OK;
  amsa_trial_keep(trial, "gap_bound", AMSA_FLOAT64, &self->base.bound);
  amsa_trial_keep(trial, "gap_scale", AMSA_FLOAT64, &self->scale);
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
