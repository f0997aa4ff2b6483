#include "methods/baseline.h"

#include "systems/mfg/mfg.h"

#include <inttypes.h>

static int allocate(amsa_trial *trial, size_t size, amsa_error *error) {
  amsa_arena *arena = &trial->arena;
  amsa_model *model = trial->model;
  amsa_baseline *self = trial->self = amsa_arena_take(arena, 1, size);
  AMSA_TRY(amsa_arena_check(arena, error));
  self->model = model;
  amsa_level *level = self->level = &trial->engine.level[AMSA_POLICY_LEVEL];
  level->size = model->layers * model->table;
  level->point = level->theta = AMSA_NEW(arena, double, level->size);
  level->part[level->parts++] = amsa_model_tables(model, "policy", level->theta);
  self->solution.policy = AMSA_NEW(arena, double, level->size);
  self->solution.flow = amsa_flow_allocate(model, arena);
  self->solution.value = AMSA_NEW(arena, double, model->layers * model->space.nodes);
  amsa_mfg_solution_list(trial, &self->solution);
  return amsa_arena_check(arena, error);
}

int amsa_baseline_open(amsa_trial *trial, size_t size, amsa_error *error) {
  AMSA_TRY(amsa_team_agree(trial->team, allocate(trial, size, error), error));
  return amsa_judge_open(&((amsa_baseline *)trial->self)->judge, trial->model, &trial->arena,
                         error);
}

double amsa_baseline_bytes(const amsa_problem *problem, int ranks, int tables) {
  const amsa_game_info *info = &problem->game->info;
  double vectors = (double)amsa_flow_layers(problem->game) * ((2.0 + tables) * info->actions + 3);
  return 8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks) +
         amsa_judge_bytes(problem->game, ranks);
}

amsa_judge *amsa_baseline_judge(amsa_trial *trial) {
  amsa_baseline *self = trial->self;
  self->budget = (amsa_budget){.passes = 4 * amsa_budget_default(self->model->info),
                               .should_stop = trial->should_stop,
                               .context = trial->stop_context};
  self->judge.budget = &self->budget;
  return &self->judge;
}

bool amsa_baseline_fail(amsa_trial *trial) {
  trial->interrupted = ((amsa_baseline *)trial->self)->budget.interrupted;
  if (trial->interrupted) return false;
  amsa_fail(
      &trial->fault, AMSA_BAD_INPUT,
      "method: %s needs the exact mean field and values of each iterate, and at iteration %" PRId64
      " their solvers did not converge; use auto or amsa",
      trial->method, trial->engine.iteration);
  return false;
}

bool amsa_baseline_score(amsa_baseline *self, double *advantage, amsa_budget *budget,
                         amsa_score *score) {
  bool found = amsa_mfg_solution_score(self->model, &self->judge, &self->solution, NULL, advantage,
                                       budget, score);
  if (!found) amsa_mfg_solution_blank(self->model, &self->solution);
  return found;
}

int amsa_baseline_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score,
                           amsa_error *error) {
  return amsa_mfg_solution_evaluate(trial->model, &((amsa_baseline *)trial->self)->solution, budget,
                                    score, error);
}
