/* Whether a problem's parts fit together, which method solves it, and what that will take. */
#include "solver/problem.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#define REFUSE(...) amsa_fail(error, AMSA_BAD_INPUT, __VA_ARGS__)

static int check_game(const amsa_problem *problem, amsa_error *error) {
  const char *const *kinds = amsa_game_kind_names;
  const amsa_system_type *system = problem->system;
  const amsa_game_info *info = &problem->game->info;
  const amsa_sampling *sampling = &problem->sampling;
  if (!(system->game_kinds >> info->kind & 1))
    return REFUSE("system.name: %s does not solve a game of kind %s; use %s", system->name,
                  kinds[info->kind], info->features ? "tdc" : kinds[info->kind]);
  if (amsa_game_is_episodic(info) && !system->episodes)
    return REFUSE("game.discount: the %s system needs one below 1; system.name=%s takes 1",
                  system->name, kinds[info->kind]);
  if (sampling->type->exact && !problem->game->calls.transition)
    return REFUSE("sampler.name: exact needs a model, and this game is only a simulator; use "
                  "agents or states");
  if (sampling->type->has_agents && sampling->agents < info->populations)
    return REFUSE("sampler.agents: %" PRId64 " is too few for the game's %d populations",
                  sampling->agents, info->populations);
  if (sampling->agents > AMSA_MOST_SIMULATED && !problem->game->calls.transition)
    return REFUSE("sampler.agents: a simulator steps its agents one by one, and takes at most "
                  "%" PRId64 "; more need a game that gives its rows of probabilities",
                  AMSA_MOST_SIMULATED);
  return AMSA_OK;
}

int amsa_problem_describe(amsa_problem *problem, amsa_error *error) {
  const amsa_system_type *system = problem->system;
  if (problem->game) AMSA_TRY(check_game(problem, error));
  if (system->needs_agents && !problem->sampling.type->has_agents)
    return REFUSE("sampler.name: the %s system does not run on %s; use agents", system->name,
                  problem->sampling.type->name);
  AMSA_TRY(system->describe(problem, error));
  amsa_outline *outline = &problem->outline;
  if (problem->unknowns) {
    outline->inconclusive |= 1U << outline->metrics;
    snprintf(outline->metric[outline->metrics++], AMSA_NAME_SIZE, "target_error");
  }
  if (outline->metrics)
    snprintf(outline->metric[outline->metrics++], AMSA_NAME_SIZE, "relative_gap");
  return AMSA_OK;
}

void amsa_problem_release(amsa_problem *problem) {
  if (problem->system && problem->system->release) problem->system->release(problem);
}

void amsa_problem_name(amsa_problem *problem, const char *const *levels,
                       const char *const *metrics) {
  amsa_outline *outline = &problem->outline;
  for (outline->levels = 0; *levels; levels++)
    snprintf(outline->level[outline->levels++], AMSA_NAME_SIZE, "%s", *levels);
  for (outline->metrics = 0; *metrics; metrics++)
    snprintf(outline->metric[outline->metrics++], AMSA_NAME_SIZE, "%s", *metrics);
}

/* ---- The method ---- */

static int check_steps(const amsa_problem *problem, const amsa_method *method, amsa_error *error) {
  for (int i = 0, levels = problem->outline.levels; i <= levels; i++) {
    const amsa_schedule *given = i < levels ? &problem->steps[i] : &problem->estimate;
    const char *name = i < levels ? problem->outline.level[i] : "estimate";
    if (amsa_schedule_is_given(given) && !method->stochastic && !(method->takes_step && i == 0))
      return REFUSE("steps.%s: method %s has no such step", name, method->name);
    if (!isnan(given->delay) && isnan(given->power) && isnan(given->initial))
      return REFUSE("steps.%s.delay: it has no effect without steps.%s.power", name, name);
    if (given->lookahead > 0 && !method->stochastic)
      return REFUSE("steps.%s.lookahead: method %s has none; use amsa", name, method->name);
  }
  if (problem->estimate.lookahead > 0)
    return REFUSE("steps.estimate.lookahead: only a level can look ahead");
  if (problem->estimate.initial > 1)
    return REFUSE("steps.estimate.initial: %g is outside [0,1]", problem->estimate.initial);
  return AMSA_OK;
}

bool amsa_system_has_msa(const amsa_system_type *system) {
  const amsa_method *const *method = system->methods;
  while (*method && !(*method)->stochastic) method++;
  return *method;
}

static int refuse_name(const amsa_system_type *system, const char *name, amsa_error *error) {
  REFUSE("method: the %s system has no \"%s\"; choose from auto%s", system->name, name,
         amsa_system_has_msa(system) ? ", msa" : "");
  const char *last = "";
  for (const amsa_method *const *method = system->methods; *method; last = (*method++)->name)
    if (strcasecmp(last, (*method)->name) != 0)
      amsa_error_remedy(error, "%s, %s", error->remedy, (*method)->name);
  return AMSA_BAD_INPUT;
}

/* If no method will do, the refusal is that of the last one tried. */
int amsa_problem_choose_method(amsa_problem *problem, const char *name, amsa_error *error) {
  amsa_error refusal = {0};
  problem->plain = name && strcasecmp(name, "msa") == 0;
  for (const amsa_method *const *each = problem->system->methods; *each; each++) {
    const amsa_method *method = *each;
    if (name && !(problem->plain ? method->stochastic : strcasecmp(name, method->name) == 0))
      continue;
    if (!name && problem->from_levels && !method->stochastic && !method->takes_levels) continue;
    if (method->check && method->check(problem, &refusal)) continue;
    if (check_steps(problem, method, &refusal)) {
      if (method->stochastic) break; /* it takes every step, so the steps themselves are at fault */
      continue;
    }
    problem->method = problem->attempt_method = method;
    if (name || !method->suits) return AMSA_OK;
    problem->passed_over = method->suits(problem) ? NULL : method->name;
    if (!problem->passed_over) return AMSA_OK;
  }
  return refusal.code ? amsa_error_copy(error, &refusal)
                      : refuse_name(problem->system, name, error);
}

bool amsa_problem_has_exact(const amsa_problem *problem) {
  return !problem->system->needs_agents && problem->game->calls.transition;
}

void amsa_problem_narrow(amsa_problem *problem) {
  if (amsa_problem_has_exact(problem)) problem->sampling.type = &amsa_exact_sampler;
  bool chosen = !amsa_problem_choose_method(problem, "amsa", &(amsa_error){0});
  if (!chosen && problem->method->draws_rows)
    amsa_problem_choose_method(problem, NULL, &(amsa_error){0});
}

/* ---- What it takes ---- */

int64_t amsa_problem_useful_ranks(const amsa_problem *problem) {
  if (problem->sampling.type->has_agents) return problem->sampling.agents;
  if (problem->game->info.choice) return 1;
  return (problem->game->info.states + AMSA_LANES - 1) / AMSA_LANES;
}

bool amsa_problem_is_in_blocks(const amsa_problem *problem) {
  if (problem->system->is_in_blocks) return problem->system->is_in_blocks(problem);
  return !problem->sampling.type->has_agents;
}

static amsa_model_use model_use(const amsa_problem *problem) {
  bool plays = problem->sampling.type->has_agents || problem->method->draws_rows;
  return plays ? AMSA_TO_PLAY : AMSA_TO_SWEEP;
}

double amsa_problem_bytes(const amsa_problem *problem, int ranks, int64_t trials) {
  const amsa_method *method = problem->method;
  double passing = method->passing_bytes ? method->passing_bytes(problem, ranks) : 0;
  double own = (double)trials * (method->bytes(problem, ranks) - passing) + passing;
  if (!problem->game) return own;
  return own + amsa_model_bytes(problem->game, amsa_problem_is_in_blocks(problem) ? ranks : 1,
                                model_use(problem));
}

int amsa_problem_open_model(const amsa_problem *problem, const amsa_comm *comm, amsa_model *model,
                            amsa_error *error) {
  const amsa_comm *holders = amsa_problem_is_in_blocks(problem) ? comm : amsa_comm_alone();
  int code = amsa_model_open(model, problem->game, holders, model_use(problem), error);
  return amsa_comm_agree(comm, code, error);
}
