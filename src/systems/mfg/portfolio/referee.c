#include "systems/mfg/portfolio/referee.h"

/* A crowd whose transitions see it may never settle, and must not hold up the run. */
enum { PASSES = 20000 };

/* The share of its exploitability at which an equilibrium that is not reached competes. */
static const double unreached_share = 0.01;

double amsa_referee_bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  double vectors = (double)amsa_flow_layers(problem->game) * (info->actions + 2.0);
  return amsa_model_based_bytes(problem, ranks) +
         8 * vectors * amsa_space_largest_block(info->states, info->populations, ranks);
}

void amsa_referee_open(amsa_referee *referee, amsa_trial *trial) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  referee->candidate = (amsa_mfg_solution){
      .policy = amsa_trial_add_state(trial, amsa_model_tables(model, "candidate_policy", NULL)),
      .flow = amsa_flow_allocate(model, arena),
      .value = AMSA_NEW(arena, double, model->layers * model->space.nodes)};
  referee->advantage = AMSA_NEW(arena, double, referee->base.size);
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("referee", referee->state));
  for (int i = 0; i < trial->solution.count; i++) {
    amsa_array array = trial->solution.item[i];
    if (array.data == referee->base.solution.fixed_point) {
      referee->fixed_point = amsa_flow_allocate(model, arena);
      array.data = referee->fixed_point.density;
    }
    array.name = amsa_arena_print(arena, "reported_%s", array.name);
    amsa_arrays_add(&trial->state, arena, array);
  }
}

void amsa_referee_refill(amsa_referee *referee) {
  amsa_model_based *base = &referee->base;
  base->budget.passes = PASSES + 4 * base->model->layers;
  base->budget.failure = NULL;
  base->dp.budget = &base->budget;
}

static void copy(double *to, const double *from, int64_t count) {
  if (count) memcpy(to, from, (size_t)count * sizeof *to);
}

/* All of a solution but the policy. */
static void copy_induced(const amsa_model *model, const amsa_mfg_solution *to,
                         const amsa_mfg_solution *from) {
  copy(to->value, from->value, model->layers * model->space.nodes);
  copy(to->flow.density, from->flow.density, model->layers * model->space.nodes);
  copy(to->flow.aggregates, from->flow.aggregates, model->layers * model->info->aggregates);
}

static void adopt(amsa_referee *referee, double gap, bool proven) {
  amsa_model_based *base = &referee->base;
  copy(base->solution.policy, referee->candidate.policy, base->size);
  if (proven)
    copy_induced(base->model, &base->solution, &referee->candidate);
  else
    amsa_mfg_solution_blank(base->model, &base->solution);
  referee->state.best = gap;
  referee->state.proven = proven;
  referee->state.rounding = referee->state.has_fixed_point = 0;
  referee->knows = AMSA_UNSCORED;
}

/* Where transitions see the crowd, a policy that cannot be scored may have no limit at all, so any
 * that can is better. */
static bool is_best(const amsa_referee *referee, double gap, bool proven) {
  if (referee->base.model->moving && proven != (referee->state.proven != 0)) return proven;
  return gap < referee->state.best || (proven && gap == referee->state.best);
}

bool amsa_referee_judge(amsa_referee *referee, double guess) {
  amsa_model_based *base = &referee->base;
  amsa_score score = {.coverage = NAN};
  amsa_referee_refill(referee);
  int64_t passes = base->budget.passes;
  bool found = amsa_mfg_solution_score(base->model, &base->dp, &referee->candidate, NULL,
                                       referee->advantage, &base->budget, &score);
  if (base->budget.interrupted) return false;
  double gap = fabs(score.metric[AMSA_EXPLOITABILITY]) + score.rounding;
  found &= gap < INFINITY;
  referee->state.gap = found ? gap : guess;
  referee->state.found = found;
  if (!is_best(referee, referee->state.gap, found)) return true;
  adopt(referee, referee->state.gap, found);
  if (!found) return true;
  referee->state.rounding = score.rounding;
  referee->knows = AMSA_JUDGED;
  referee->score = score;
  referee->passes = passes - base->budget.passes;
  return true;
}

bool amsa_referee_recall(amsa_referee *referee, const double *policy) {
  copy(referee->candidate.policy, policy, referee->base.size);
  return amsa_referee_judge(referee, INFINITY);
}

void amsa_referee_prefer(amsa_referee *referee, const double *crowd) {
  double gap = unreached_share * referee->state.gap;
  if (gap > referee->state.best) return;
  if (referee->state.found) adopt(referee, gap, true);
  referee->state.has_fixed_point = true;
  copy(referee->fixed_point.density, crowd, referee->base.model->space.nodes);
}

/* A scoring that fails leaves the solution's arrays alone, which may hold a stage's estimates. */
static void score_anew(amsa_referee *referee, amsa_budget *budget, amsa_score *score) {
  amsa_model_based *base = &referee->base;
  amsa_mfg_solution scratch = referee->candidate;
  scratch.policy = base->solution.policy;
  if (amsa_mfg_solution_score(base->model, &base->dp, &scratch, NULL, NULL, budget, score))
    copy_induced(base->model, &base->solution, &scratch);
}

void amsa_referee_score(amsa_referee *referee, amsa_trial *trial, amsa_budget *budget,
                        amsa_score *score) {
  const amsa_mfg_solution *solution = &referee->base.solution;
  bool asked = budget->passes > 0;
  if (asked && referee->knows == AMSA_SCORED) {
    *score = referee->score;
    return;
  }
  if (asked && referee->knows == AMSA_JUDGED && referee->passes <= budget->passes) {
    memcpy(score->metric, referee->score.metric, AMSA_MFG_METRICS * sizeof(double));
    score->rounding = referee->score.rounding;
  } else {
    score_anew(referee, budget, score);
  }
  if (!asked && referee->knows == AMSA_SCORED) return;
  for (int64_t i = 0; solution->fixed_point && i < referee->base.model->space.nodes; i++)
    solution->fixed_point[i] = NAN;
  if (asked && referee->state.has_fixed_point)
    amsa_mfg_keep_fixed_point(trial, solution, &referee->fixed_point, budget, score);
  if (!asked || budget->interrupted) return;
  referee->knows = AMSA_SCORED;
  referee->score = *score;
}
