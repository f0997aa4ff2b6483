#include "solver/subsolve.h"

#include "solver/verdict.h"

#include <math.h>

/* Of the samples so far, for a simulator's score. */
static const double score_share = 0.15;

static amsa_budget budget_for(const amsa_trial *inner, const amsa_trial *outer) {
  return (amsa_budget){.passes = amsa_budget_default(inner->model->info),
                       .samples = score_share * inner->samples,
                       .should_stop = outer->should_stop,
                       .context = outer->stop_context};
}

bool amsa_subsolve_advance(amsa_trial *inner, amsa_trial *outer) {
  bool diverged = false;
  double before = inner->samples;
  inner->should_stop = outer->should_stop;
  inner->stop_context = outer->stop_context;
  if (amsa_trial_advance(inner, inner->iteration + 1, &diverged, &outer->fault)) return false;
  outer->samples += inner->samples - before;
  outer->interrupted = inner->interrupted;
  return !diverged && !inner->interrupted;
}

bool amsa_subsolve_score(amsa_trial *inner, amsa_trial *outer, amsa_score *score) {
  amsa_budget budget = budget_for(inner, outer);
  if (amsa_trial_score(inner, &budget, score, &outer->fault)) return false;
  outer->interrupted = budget.interrupted;
  return !budget.interrupted;
}

static bool is_solved(const amsa_score *score, double gap, double goal) {
  bool exact = gap <= 1e-8 && fabs(score->metric[0]) <= 10 * score->rounding;
  return (gap <= goal || exact) && !score->provisional;
}

/* The better the answer, the sooner a plateau ends the solve. */
static bool has_stalled(const amsa_subsolve *self, const amsa_trial *inner, int64_t most) {
  double waited = (double)inner->iteration - self->marked_at, patience = (double)most / 2;
  if (self->gap <= 1e-8) return waited >= 5;
  if (self->gap <= 1e-4) patience = fmin(patience, 200);
  return inner->sampling.type->exact && waited >= fmax(patience, self->marked_at);
}

static bool test(amsa_subsolve *self, amsa_trial *inner, amsa_trial *outer, double goal,
                 int64_t most, amsa_score *score) {
  const amsa_method *method = inner->problem->method;
  int64_t now = inner->iteration;
  bool due = method->keeps_score || method->guess || method->few_iterations ||
             (now >= 10 && amsa_next_history_point(AMSA_UNSET, now) == now);
  if (now < most && (!due || inner->exploring)) return true;
  amsa_budget budget = budget_for(inner, outer);
  amsa_trial_take_yardstick(inner, &budget);
  outer->interrupted = budget.interrupted;
  if (budget.interrupted) return false;

  amsa_subsolve next = *self;
  next.gap = method->guess ? method->guess(inner) / inner->yardstick : 0;
  bool guessed = next.gap > goal;
  if (!guessed && !amsa_subsolve_score(inner, outer, score)) return false;
  if (!guessed) next.gap = score->metric[inner->problem->outline.metrics - 1];
  if (next.mark == 0 || !(next.mark < INFINITY) ? next.gap < INFINITY : next.gap < next.mark / 2)
    next.mark = next.gap, next.marked_at = (double)now;
  next.done = (!guessed && is_solved(score, next.gap, goal)) || now >= most || inner->exhausted ||
              has_stalled(&next, inner, most);
  if (next.done && guessed && !amsa_subsolve_score(inner, outer, score)) return false;
  if (next.done) next.gap = score->metric[inner->problem->outline.metrics - 1];
  *self = next;
  return true;
}

bool amsa_subsolve_iterate(amsa_subsolve *self, amsa_trial *inner, amsa_trial *outer, double goal,
                           int64_t most, amsa_score *score) {
  if (!self->untested && !amsa_subsolve_advance(inner, outer)) return false;
  self->untested = !test(self, inner, outer, goal, most, score);
  return !self->untested;
}
