/* Whether a problem's parts fit together, and what it will take. */
#include "solver/solver.h"

#include "methods/methods.h"
#include "systems/mfg/mfg.h"
#include "systems/robust_q/robust_q.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

extern const amsa_system_kind amsa_zero_sum_system, amsa_mdp_system, amsa_tdc_system,
    amsa_nested_system;

const amsa_system_kind *const amsa_built_in_systems[] = {&amsa_mfg_system,
                                                         &amsa_mdp_system,
                                                         &amsa_zero_sum_system,
                                                         &amsa_robust_q_system,
                                                         &amsa_tdc_system,
                                                         &amsa_nested_system,
                                                         NULL};

static const char *const kind_names[] = {"mfg", "mdp", "zero_sum"};

const char *amsa_method_name(amsa_method method) {
  static const char *const names[] = {"auto", "amsa", "msa", "omd", "fictitious_play", "newton"};
  return names[method];
}

const char *amsa_sampler_name(amsa_sampler_kind kind) {
  static const char *const names[] = {"agents", "states", "exact"};
  return names[kind];
}

static bool has_own_iteration(const amsa_problem *problem) {
  return problem->method == AMSA_OMD || problem->method == AMSA_FICTITIOUS_PLAY ||
         problem->method == AMSA_NEWTON;
}

const amsa_system_kind *amsa_default_system(const amsa_game_info *info) {
  if (info->kind == AMSA_ZERO_SUM) return &amsa_zero_sum_system;
  if (info->kind == AMSA_MDP) return info->features ? &amsa_tdc_system : &amsa_mdp_system;
  return &amsa_mfg_system;
}

static int check_game(const amsa_problem *problem, amsa_error *error) {
  const amsa_system_kind *system = problem->system;
  const amsa_game_instance *game = problem->game;
  if (!game && system->game_kinds)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game: the %s system needs one; set game.name, game.file or game.plugin",
                     system->name);
  if (!game) return AMSA_OK;
  if (!system->game_kinds)
    return amsa_fail(error, AMSA_BAD_INPUT, "game: the %s system takes none", system->name);
  if (!(system->game_kinds >> game->info.kind & 1))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "system.name: %s does not solve a game of kind %s; use %s", system->name,
                     kind_names[game->info.kind], amsa_default_system(&game->info)->name);
  if (amsa_game_is_episodic(&game->info) && system != &amsa_mdp_system &&
      system != &amsa_zero_sum_system)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.discount: the %s system needs one below 1; system.name=%s takes 1",
                     system->name, kind_names[game->info.kind]);
  if (problem->sampling.kind == AMSA_EXACT && !game->calls.transition)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "sampler.name: exact needs a model, and this game is only a simulator; use "
                     "agents or states");
  if (problem->sampling.kind == AMSA_AGENTS && problem->sampling.agents < game->info.populations)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "sampler.agents: %" PRId64 " is too few for the game's %d populations",
                     problem->sampling.agents, game->info.populations);
  return AMSA_OK;
}

int amsa_problem_describe(amsa_problem *problem, amsa_error *error) {
  const amsa_system_kind *system = problem->system;
  AMSA_TRY(check_game(problem, error));
  if (!(system->samplers >> problem->sampling.kind & 1))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "sampler.name: the %s system does not run on %s; use agents", system->name,
                     amsa_sampler_name(problem->sampling.kind));
  bool own = has_own_iteration(problem);
  if (own && (system != &amsa_mfg_system || problem->sampling.kind != AMSA_EXACT))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "method: %s needs system.name=mfg and sampler.name=exact",
                     amsa_method_name(problem->method));
  const amsa_mfg_options *options = problem->options;
  if (own && ((options->entropy > 0 && problem->method != AMSA_NEWTON) || options->vanilla))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "system.%s: method %s has no such choice; use auto, amsa or msa",
                     options->vanilla ? "gradient" : "entropy", amsa_method_name(problem->method));
  AMSA_TRY(system->describe(problem, error));
  amsa_outline *outline = &problem->outline;
  if (outline->metrics)
    snprintf(outline->metric[outline->metrics++], AMSA_NAME_SIZE, "relative_gap");
  return AMSA_OK;
}

void amsa_problem_release(amsa_problem *problem) {
  if (problem->system && problem->system->release) problem->system->release(problem);
}

static int check_schedule(const amsa_problem *problem, const char *name, const amsa_schedule *given,
                          bool used, amsa_error *error) {
  if (!used && amsa_schedule_is_given(given))
    return amsa_fail(error, AMSA_BAD_INPUT, "steps.%s: method %s has no such step", name,
                     amsa_method_name(problem->method));
  if (!isnan(given->delay) && isnan(given->power) && isnan(given->initial))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "steps.%s.delay: it has no effect without steps.%s.power", name, name);
  return AMSA_OK;
}

int amsa_problem_check_steps(const amsa_problem *problem, amsa_error *error) {
  bool omd = problem->method == AMSA_OMD, engine = !has_own_iteration(problem);
  for (int i = 0; i < problem->outline.levels; i++)
    AMSA_TRY(check_schedule(problem, problem->outline.level[i], &problem->steps[i],
                            engine || (omd && i == 0), error));
  AMSA_TRY(check_schedule(problem, "estimate", &problem->estimate, engine, error));
  if (omd && problem->steps[0].lookahead > 0)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "steps.policy.lookahead: method omd has none; use amsa");
  if (problem->estimate.lookahead > 0)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "steps.estimate.lookahead: only a level can look ahead");
  if (problem->estimate.initial > 1)
    return amsa_fail(error, AMSA_BAD_INPUT, "steps.estimate.initial: %g is outside [0,1]",
                     problem->estimate.initial);
  return AMSA_OK;
}

int64_t amsa_problem_useful_ranks(const amsa_problem *problem) {
  if (problem->sampling.kind == AMSA_AGENTS) return problem->sampling.agents;
  return (problem->game->info.states + AMSA_LANES - 1) / AMSA_LANES;
}

static bool model_is_in_blocks(const amsa_problem *problem) {
  if (problem->system == &amsa_mfg_system) return amsa_mfg_is_in_blocks(problem);
  return problem->sampling.kind != AMSA_AGENTS;
}

static amsa_model_use model_use(const amsa_problem *problem) {
  return problem->sampling.kind == AMSA_AGENTS ? AMSA_TO_PLAY : AMSA_TO_SWEEP;
}

double amsa_problem_bytes(const amsa_problem *problem, int ranks, int64_t trials) {
  double model = 0;
  if (problem->game)
    model = amsa_model_bytes(problem->game, model_is_in_blocks(problem) ? ranks : 1,
                             model_use(problem));
  const amsa_method_kind *method = amsa_method_of(problem);
  return model + (double)trials * (method ? method->bytes : problem->system->bytes)(problem, ranks);
}

int64_t amsa_problem_budget(const amsa_problem *problem) {
  return amsa_budget_default(problem->game ? &problem->game->info : NULL);
}

int amsa_problem_open_model(const amsa_problem *problem, const amsa_team *team, amsa_model *model,
                            amsa_error *error) {
  const amsa_team *holders = model_is_in_blocks(problem) ? team : amsa_team_alone();
  int code = amsa_model_open(model, problem->game, holders, model_use(problem), error);
  return amsa_team_agree(team, code, error);
}
