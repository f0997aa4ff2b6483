#include "systems/certainty_equivalence.h"

#include "systems/exact_trial.h"
#include "systems/tabular.h"

enum {
  OCCUPANCY_STEPS = 32, /* in each renewal, which goes on from the last one's */
  LEAST_PASSES = 30,    /* after which a renewal may leave the rest to the next */
  USUAL_PASSES = 1000   /* that a renewal is taken to cost, with all its setting up */
};

/* A trial's `learner`. */
typedef struct amsa_equivalence {
  amsa_batches batches;
  int shared; /* the first so many arrays of the trial's state are also the exact method's */
  amsa_equivalence_adjust *adjust;

  /* Saved. */
  double *played;    /* the agents' joint policy, in which each player also explores */
  double *occupancy; /* where the policy leads from the start, by layer */
} amsa_equivalence;

int amsa_equivalence_check(const amsa_problem *problem, amsa_error *error) {
  AMSA_TRY(amsa_batches_check(problem, "certainty_equivalence", error));
  amsa_problem exact;
  AMSA_TRY(amsa_exact_problem(problem, &exact, error));
  if (!exact.method->stochastic) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "method: certainty_equivalence needs a game that an exact method can solve, and "
                   "this one has too many actions; use amsa");
}

int64_t amsa_equivalence_iterations(const amsa_problem *problem) {
  return amsa_batches_iterations_within(problem, 1e6);
}

double amsa_equivalence_bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  amsa_problem exact;
  amsa_exact_problem(problem, &exact, &(amsa_error){0});
  double numbers = (amsa_game_width(info) + 1) * fmax(1, (double)info->horizon);
  return 2 * exact.method->bytes(problem, ranks) + amsa_tabular_bytes(problem, ranks, numbers, 0) +
         amsa_batches_bytes(problem, ranks);
}

int amsa_equivalence_open(amsa_trial *trial, amsa_equivalence_adjust *adjust, amsa_error *error) {
  amsa_equivalence *self = trial->learner = AMSA_NEW(&trial->arena, amsa_equivalence, 1);
  int code = amsa_comm_agree(trial->comm, amsa_arena_check(&trial->arena, error), error);
  if (!self || code) return code;
  self->adjust = adjust;
  self->shared = trial->state.count;
  self->played = amsa_trial_add_state(trial, amsa_model_tables(trial->model, "played", NULL));
  self->occupancy =
      amsa_trial_add_state(trial, amsa_model_vectors(trial->model, "occupancy", NULL));
  return amsa_batches_open(&self->batches, trial, error);
}

void amsa_equivalence_release(amsa_trial *trial) {
  amsa_equivalence *self = trial->learner;
  if (self) amsa_batches_close(&self->batches);
}

void amsa_equivalence_start(amsa_trial *trial) {
  amsa_equivalence *self = trial->learner;
  const amsa_model *model = trial->model;
  amsa_policy_softmax_all(model, self->played, self->played);
  memcpy(self->occupancy, model->initial, (size_t)model->space.nodes * sizeof(double));
  amsa_sampler_start(&self->batches.sampler, true);
}

/* A stationary game's is that of play which starts afresh at the rate 1 - discount, or 1%. */
static void move_occupancy(amsa_model *estimate, const double *policy, double *occupancy) {
  int64_t nodes = estimate->space.nodes;
  double going = fmin(estimate->info->discount, 0.99);
  for (int64_t t = 0; t + 1 < estimate->layers; t++) {
    amsa_model_freeze(estimate, &(amsa_crowd){.time = t}, NULL);
    amsa_model_push(estimate, occupancy + t * nodes, policy + t * estimate->table,
                    occupancy + (t + 1) * nodes);
  }
  for (int step = 0; !estimate->info->horizon && step < OCCUPANCY_STEPS; step++) {
    amsa_model_push(estimate, occupancy, policy, occupancy);
    for (int64_t i = 0; i < nodes; i++)
      occupancy[i] = going * occupancy[i] + (1 - going) * estimate->initial[i];
  }
}

/* Iterates until the method is done, or has taken about as long as the batch did. Returns whether
 * its state and its solution are to be kept. */
static bool plan(const amsa_equivalence *self, amsa_renewal *renewal, amsa_exact_trial *exact) {
  amsa_trial *trial = self->batches.trial, *inner = &exact->trial;
  amsa_model *estimate = &renewal->estimate.model;
  amsa_error error = {0};
  int code = amsa_exact_trial_open(exact, trial->problem, estimate, &error);
  if (code == AMSA_BAD_INPUT) return false; /* the last plan stands until the tallies are better */
  if (!code) amsa_arrays_send(trial->state.item, self->shared, &inner->state);
  inner->should_stop = trial->should_stop;
  inner->stop_context = trial->stop_context;
  double affordable = renewal->samples / amsa_game_rows(estimate->info) / 16;
  int64_t last = estimate->passes + (int64_t)fmin(fmax(affordable, LEAST_PASSES), 1e4);
  amsa_score score = {.provisional = true};
  bool diverged = false;
  while (!code && !diverged && score.provisional && estimate->passes < last) {
    code = amsa_trial_advance(inner, inner->iteration + 1, &diverged, &error);
    renewal->budget.interrupted |= inner->interrupted;
    if (!amsa_budget_spend(&renewal->budget, inner->comm)) return false;
    if (!code) code = amsa_trial_score(inner, &(amsa_budget){0}, &score, &error);
  }
  if (code) amsa_error_copy(&trial->fault, &error);
  return !code && !diverged;
}

static void keep(amsa_equivalence *self, const amsa_trial *exact) {
  amsa_trial *trial = self->batches.trial;
  amsa_arrays_fetch(trial->state.item, self->shared, &exact->state);
  if (self->adjust) self->adjust(trial, exact);
  amsa_trial_joint_policy(exact, 0, self->played);
  move_occupancy(exact->model, self->played, self->occupancy);
  amsa_trial_joint_policy(exact, 1, self->played);
}

static bool renew(amsa_equivalence *self) {
  amsa_placement where = {.occupancy = self->occupancy, .policy = self->played};
  amsa_renewal renewal;
  amsa_exact_trial exact = {0};
  bool planned = amsa_renewal_open(&self->batches, where, &renewal) && plan(self, &renewal, &exact);
  /* The true count depends on rounding, and so would the samples on the rewards' unit. */
  renewal.estimate.model.passes = self->batches.trial->model->passes + USUAL_PASSES;
  bool accepted = amsa_renewal_accept(&self->batches, &renewal);
  if (accepted && planned) keep(self, &exact.trial);
  amsa_trial_close(&exact.trial);
  amsa_renewal_close(&renewal);
  return accepted;
}

bool amsa_equivalence_iterate(amsa_trial *trial) {
  amsa_equivalence *self = trial->learner;
  const amsa_game_info *info = trial->model->info;
  if (amsa_batches_are_due(&self->batches) && !renew(self)) return false;
  amsa_batches_step(&self->batches, self->played, NULL,
                    info->horizon ? 0 : amsa_tabular_restart(info->discount));
  return true;
}
