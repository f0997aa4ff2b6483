#include "systems/mfg/interior/answer.h"

#include <math.h>

/* A crowd that never settles must not hold up the run. */
enum { MOST_PASSES = 20000 };

void amsa_interior_answer_open(amsa_interior_answer *self, amsa_model_based *base,
                               amsa_trial *trial) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  self->base = base;
  self->candidate = (amsa_mfg_solution){.policy = AMSA_NEW(arena, double, model->table),
                                        .flow = amsa_flow_allocate(model, arena),
                                        .value = AMSA_NEW(arena, double, model->space.nodes)};
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("answer", self->state));
}

void amsa_interior_answer_trust(amsa_interior_answer *self, const amsa_central_path *path) {
  if (!(amsa_central_path_gap(path) < self->state.gap)) return;
  self->state.gap = amsa_central_path_gap(path);
  amsa_central_path_policy(path, self->base->solution.policy);
  self->scored = false;
}

static void copy(double *to, const double *from, int64_t count) {
  if (count) memcpy(to, from, (size_t)count * sizeof *to);
}

static void adopt_candidate(amsa_interior_answer *self) {
  const amsa_model *model = self->base->model;
  const amsa_mfg_solution *from = &self->candidate, *to = &self->base->solution;
  copy(to->policy, from->policy, model->table);
  copy(to->value, from->value, model->space.nodes);
  copy(to->flow.density, from->flow.density, model->space.nodes);
  copy(to->flow.aggregates, from->flow.aggregates, model->info->aggregates);
}

double amsa_interior_answer_check(amsa_interior_answer *self) {
  amsa_model_based *base = self->base;
  amsa_score score = {0};
  base->budget.passes = MOST_PASSES;
  bool found = amsa_mfg_solution_score(base->model, &base->dp, &self->candidate, NULL, NULL,
                                       &base->budget, &score);
  if (base->budget.interrupted) return NAN;
  double gap = fabs(score.metric[AMSA_EXPLOITABILITY]);
  found &= gap < INFINITY;
  self->state.failures = found ? 0 : self->state.failures + 1;
  if (!found) return NAN;
  if (self->state.proven && gap >= self->state.gap) return gap;
  adopt_candidate(self);
  self->state.gap = gap;
  self->state.proven = true;
  self->scored = !score.missing && !base->solution.fixed_point;
  self->score = score;
  return gap;
}

void amsa_interior_answer_score(amsa_interior_answer *self, const amsa_central_path *path,
                                amsa_budget *budget, amsa_score *score) {
  amsa_model_based *base = self->base;
  bool asked = budget->passes > 0;
  if (asked && self->scored) {
    memcpy(score->metric, self->score.metric, AMSA_MFG_METRICS * sizeof(double));
    score->rounding = self->score.rounding;
    score->missing = self->score.missing;
    score->estimated = self->score.estimated;
    return;
  }
  amsa_model_based_score(base, NULL, budget, score);
  self->scored = asked && !budget->interrupted;
  self->score = *score;
  if (score->estimated && path->state.unit > 0)
    amsa_central_path_estimate(path, &base->solution.flow, base->solution.value);
}
