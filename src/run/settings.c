#include "run/settings.h"

#include "loaders/plugin.h"
#include "run/endpoints.h"
#include "solver/unknowns.h"
#include "systems/custom/custom.h"
#include "systems/systems.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define REFUSE(...) amsa_fail(error, AMSA_BAD_INPUT, __VA_ARGS__)

/* Refuses `word` as the value of `key`, with the valid names (which end with NULL). */
static int refuse_name(const char *key, const char *word, const char *const *names,
                       amsa_error *error) {
  const char *nearest = amsa_nearest_word(word, names);
  if (nearest) return REFUSE("%s: there is no \"%s\"; did you mean %s?", key, word, nearest);
  REFUSE("%s: there is no \"%s\"; choose from", key, word);
  for (int i = 0; names[i]; i++)
    amsa_error_remedy(error, "%s%s %s", error->remedy, i ? "," : "", names[i]);
  return AMSA_BAD_INPUT;
}

/* Binds a game's or a system's own options to zeroed memory. */
static int bind_own(amsa_settings *settings, const char *section, const amsa_option *options,
                    size_t size, void **data, amsa_error *error) {
  *data = amsa_arena_take(&settings->arena, 1, size);
  AMSA_TRY(amsa_arena_check(&settings->arena, error));
  return options ? amsa_config_bind(settings->config, section, options, *data, error) : AMSA_OK;
}

/* ---- The game ---- */

static int find_game(amsa_settings *settings, const amsa_game *own, amsa_error *error) {
  amsa_game_source *source = &settings->source;
  if (!own && source->name && strcmp(source->name, "python") == 0)
    return REFUSE("game.name: a game of Python functions is not saved; give it again, as in "
                  "amsa.resume(path, game=game)");
  if (!own) return amsa_game_source_open(source, &settings->game.calls, error);
  AMSA_TRY(amsa_descriptor_copy("amsa_run_use_game", "the game", own, &settings->game.calls,
                                sizeof *own, error));
  if (!settings->game.calls.name) settings->game.calls.name = "custom";
  const char *name = settings->game.calls.name;
  if (source->file || source->plugin || (source->name && strcmp(source->name, name) != 0))
    return REFUSE("game: the settings name another game than the program's own, %s", name);
  source->name = name;
  return AMSA_OK;
}

static int open_game(amsa_settings *settings, const amsa_input *input, amsa_error *error) {
  static const amsa_option reserved[] = {
      {.name = "criterion"}, {.name = "discount"}, {.name = "horizon"}, {0}};
  amsa_game_instance *game = &settings->game;
  AMSA_TRY(find_game(settings, input->game, error));
  if (!settings->source.file)
    AMSA_TRY(amsa_descriptor_check_options("game", game->calls.name, game->calls.options,
                                           game->calls.data_size, error));
  amsa_input_drop_foreign(input, settings->config, "game", game->calls.options, reserved, error);
  void *data = NULL;
  AMSA_TRY(bind_own(settings, "game", game->calls.options, game->calls.data_size, &data, error));
  game->data = data;
  settings->problem.game = game;
  AMSA_TRY(amsa_endpoints_bind(game, settings->config, &settings->arena, error));
  AMSA_TRY(amsa_settings_bind_unknowns(settings, error));
  AMSA_TRY(amsa_game_open(game, error));
  AMSA_TRY(amsa_endpoints_read(game, &settings->arena, error));
  return amsa_settings_bind_targets(settings, error);
}

/* A slip in a section's name is the likeliest cause, so that is looked for first. */
static int refuse_no_game(amsa_settings *settings, amsa_error *error) {
  amsa_config_remove(settings->config, "system");
  amsa_config_remove(settings->config, "steps");
  amsa_config_remove(settings->config, "unknowns");
  amsa_config_remove(settings->config, "targets");
  AMSA_TRY(amsa_config_bind(settings->config, "", amsa_run_options, settings, error));
  AMSA_TRY(amsa_config_check_unused(settings->config, error));
  return REFUSE("game: none is given; set game.name (see `amsa games`), game.file or game.plugin");
}

/* ---- The system ---- */

static int wrap_system(amsa_settings *settings, const amsa_system *own, amsa_error *error) {
  const char *name = settings->system.name, *plugin = settings->system.plugin;
  amsa_system *calls = AMSA_NEW(&settings->arena, amsa_system, 1);
  amsa_system_type *kind = AMSA_NEW(&settings->arena, amsa_system_type, 1);
  AMSA_TRY(amsa_arena_check(&settings->arena, error));
  if (plugin && (own || name)) return REFUSE("system.plugin: another system is given as well");
  AMSA_TRY(own ? amsa_descriptor_copy("amsa_run_use_system", "the system", own, calls, sizeof *own,
                                      error)
               : amsa_plugin_open(plugin, "amsa_plugin_system", calls, sizeof *calls,
                                  &settings->system_library, error));
  *kind = amsa_custom_kind(calls);
  AMSA_TRY(
      amsa_descriptor_check_options("system", kind->name, calls->options, calls->data_size, error));
  if (name && strcmp(name, kind->name) != 0)
    return REFUSE("system.name: it is not the program's own system, %s", kind->name);
  settings->problem.system = kind;
  return AMSA_OK;
}

/* Leaves the system NULL if it is to follow from the game. */
static int find_system(amsa_settings *settings, const amsa_system *own, amsa_error *error) {
  if (own || settings->system.plugin) return wrap_system(settings, own, error);
  if (!settings->system.name) return AMSA_OK;
  const char *names[32] = {0};
  for (int i = 0; i < 31 && amsa_built_in_systems[i]; i++) {
    names[i] = amsa_built_in_systems[i]->name;
    if (strcasecmp(names[i], settings->system.name) == 0)
      settings->problem.system = amsa_built_in_systems[i];
  }
  if (settings->problem.system) return AMSA_OK;
  return refuse_name("system.name", settings->system.name, names, error);
}

static int resolve_game_and_system(amsa_settings *settings, const amsa_input *input,
                                   amsa_error *error) {
  amsa_problem *problem = &settings->problem;
  AMSA_TRY(find_system(settings, input->system, error));
  bool given = input->game || amsa_config_has(settings->config, "game");
  bool needed = !problem->system || problem->system->game_kinds;
  if (given && !needed) return REFUSE("game: the %s system takes none", problem->system->name);
  if (needed && !given) return refuse_no_game(settings, error);
  if (needed) AMSA_TRY(open_game(settings, input, error));
  if (!problem->system)
    problem->system = amsa_default_system(&settings->game.info,
                                          amsa_config_has(settings->config, "system.radius"));
  if (needed && settings->game.info.choice) {
    if (problem->system != &amsa_mfg_system)
      return REFUSE("system.name: only mfg solves a game with a continuous choice");
    problem->system = &amsa_mfg_choice_system;
  }
  const amsa_system_type *kind = problem->system;
  if (!settings->system.plugin) settings->system.name = kind->name;
  amsa_input_drop_foreign(input, settings->config, "system", kind->options, NULL, error);
  return bind_own(settings, "system", kind->options, kind->options_size, &problem->options, error);
}

/* ---- The sampler and the steps ---- */

static int64_t default_agents(const amsa_game_instance *game) {
  const amsa_game_info *info = game ? &game->info : NULL;
  double rows = info ? (double)info->states * info->populations * amsa_game_width(info) : 0;
  int64_t agents = 1024;
  while (agents < 1 << 20 && (double)agents < 16 * rows) agents *= 2;
  return agents;
}

static int resolve_sampler(amsa_settings *settings, amsa_error *error) {
  struct amsa_sampler_settings *sampler = &settings->sampler;
  amsa_problem *problem = &settings->problem;
  bool counted = sampler->agents != AMSA_UNSET;
  if (!sampler->name)
    sampler->name = amsa_problem_has_exact(problem) && !counted ? "exact" : "agents";
  const char *names[32] = {0};
  const amsa_sampler_type *type = NULL;
  for (int i = 0; i < 31 && amsa_samplers[i]; i++)
    if (strcasecmp(names[i] = amsa_samplers[i]->name, sampler->name) == 0) type = amsa_samplers[i];
  if (!type) return refuse_name("sampler.name", sampler->name, names, error);
  sampler->name = type->name;
  if (counted && !type->has_agents)
    return REFUSE("sampler.agents: the %s sampler has no agents; leave it out, or set "
                  "sampler.name=agents",
                  type->name);
  if (sampler->draws > 1 && !type->draws)
    return REFUSE("sampler.draws: it applies only with sampler.name=states");
  if (!counted && type->has_agents) sampler->agents = default_agents(problem->game);
  int64_t draws = sampler->draws > 1 ? sampler->draws : 1;
  sampler->draws = type->draws ? draws : AMSA_UNSET;
  problem->sampling = (amsa_sampling){
      .type = type, .agents = type->has_agents ? sampler->agents : 0, .draws = draws};
  return AMSA_OK;
}

static int bind_step(amsa_settings *settings, const char *name, amsa_schedule *schedule,
                     amsa_error *error) {
  const char *section = amsa_arena_print(&settings->arena, "steps.%s", name);
  AMSA_TRY(amsa_arena_check(&settings->arena, error));
  return amsa_config_bind(settings->config, section, amsa_schedule_options, schedule, error);
}

static int bind_steps(amsa_settings *settings, amsa_error *error) {
  amsa_problem *problem = &settings->problem;
  for (int i = 0; i < problem->outline.levels; i++)
    AMSA_TRY(bind_step(settings, problem->outline.level[i], &problem->steps[i], error));
  return bind_step(settings, "estimate", &problem->estimate, error);
}

/* ---- Scoring and stopping ---- */

static int resolve_metrics(amsa_settings *settings, amsa_error *error) {
  const amsa_problem *problem = &settings->problem;
  bool limited = settings->metrics.passes != AMSA_UNSET;
  if (limited &&
      (!settings->metrics.exploitability || !problem->game || !amsa_problem_can_score(problem)))
    return REFUSE("metrics.passes: this run makes no passes over a model for its metrics");
  if (settings->metrics.samples != AMSA_UNSET &&
      (!problem->game || problem->game->calls.transition))
    return REFUSE("metrics.samples: only a game that is a simulator is scored from samples");
  settings->passes = limited ? settings->metrics.passes
                             : amsa_budget_default(problem->game ? &problem->game->info : NULL);
  if (!settings->metrics.exploitability) settings->passes = 0;

  const char *names[AMSA_MAX_METRICS + 1] = {0};
  for (int i = 0; i < problem->outline.metrics; i++) names[i] = problem->outline.metric[i];
  if (!settings->stop_metric) settings->stop_metric = names[0];
  settings->stop.metric = -1;
  for (int i = 0; names[i]; i++)
    if (strcmp(names[i], settings->stop_metric) == 0 ||
        (settings->stop.metric < 0 && strcasecmp(names[i], settings->stop_metric) == 0))
      settings->stop.metric = i;
  if (settings->stop.metric >= 0) settings->stop_metric = names[settings->stop.metric];
  if (!settings->stop_metric || settings->stop.metric >= 0) return AMSA_OK;
  if (!names[0]) return REFUSE("stop.metric: the %s system has no metrics", problem->system->name);
  return refuse_name("stop.metric", settings->stop_metric, names, error);
}

static int check_start_and_stop(const amsa_settings *settings, amsa_error *error) {
  if (settings->start.policy && settings->start.file)
    return REFUSE("start: give start.policy or start.file, not both");
  const char *obstacle = settings->stop.metric < 0 ? "the system has no metrics"
                         : !amsa_problem_can_score(&settings->problem)
                             ? "the game is only a simulator"
                         : !settings->metrics.exploitability ? "metrics.exploitability is false"
                                                             : NULL;
  if (!obstacle) return AMSA_OK;
  if (!isnan(settings->stop.relative))
    return REFUSE("stop.relative: relative_gap cannot be computed, because %s", obstacle);
  if (isnan(settings->stop.tolerance)) return AMSA_OK;
  return REFUSE("stop.tolerance: %s cannot be computed, because %s",
                settings->stop_metric ? settings->stop_metric : "a metric", obstacle);
}

int amsa_settings_choose_method(amsa_settings *settings, const char *name, amsa_error *error) {
  amsa_problem *problem = &settings->problem;
  AMSA_TRY(amsa_problem_choose_method(problem, name, error));
  if (problem->unknowns)
    problem->method =
        problem->sampling.type->exact ? &amsa_exact_search_method : &amsa_sampled_search_method;
  settings->stop.budget = settings->stop.iterations;
  if (settings->stop.budget == AMSA_UNSET)
    settings->stop.budget =
        problem->method->iterations ? problem->method->iterations(problem) : 10000;
  return AMSA_OK;
}

static int resolve(amsa_settings *settings, const amsa_input *input, amsa_error *error) {
  amsa_config *config = settings->config;
  amsa_problem *problem = &settings->problem;
  AMSA_TRY(amsa_input_combine(input, config, error));
  if (amsa_config_has(config, "sweep"))
    return REFUSE("sweep: a grid is for `amsa sweep`; add sweep=auto to run without it");
  amsa_config_remove(config, "sweep");
  AMSA_TRY(amsa_config_bind(config, "game", amsa_game_source_options, &settings->source, error));
  AMSA_TRY(amsa_config_bind(config, "", amsa_system_options, settings, error));
  AMSA_TRY(amsa_config_bind(config, "", amsa_method_options, settings, error));
  AMSA_TRY(resolve_game_and_system(settings, input, error));
  AMSA_TRY(resolve_sampler(settings, error));
  settings->described = true;
  AMSA_TRY(amsa_problem_describe(problem, error));
  AMSA_TRY(bind_steps(settings, error));
  AMSA_TRY(amsa_config_bind(config, "", amsa_run_options, settings, error));
  problem->sampling.seed = (uint64_t)settings->seed;
  AMSA_TRY(amsa_config_check_unused(config, error));
  problem->from_levels = settings->start.file != NULL;
  AMSA_TRY(amsa_settings_choose_method(settings, settings->method, error));
  settings->method = settings->method ? amsa_problem_method(problem) : "auto";
  AMSA_TRY(resolve_metrics(settings, error));
  return check_start_and_stop(settings, error);
}

/* A failure about a key that the user set gains the place where that was. A game may pass its key
 * as an argument, which makes it a place. */
static int locate(const amsa_config *config, amsa_error *error) {
  const amsa_error given = *error;
  const char *key = *given.place ? given.place : given.key;
  return amsa_setting_text(config, key) ? amsa_config_place(config, key, error) : error->code;
}

int amsa_settings_open(amsa_settings *settings, const amsa_input *input, amsa_error *error) {
  *settings = (amsa_settings){.config = amsa_config_create()};
  if (!settings->config) return amsa_fail(error, AMSA_FAILED, "out of memory");
  return resolve(settings, input, error) ? locate(settings->config, error) : AMSA_OK;
}

void amsa_settings_close(amsa_settings *settings) {
  if (settings->described) amsa_problem_release(&settings->problem);
  amsa_game_close(&settings->game);
  amsa_game_source_close(&settings->source);
  amsa_plugin_close(settings->system_library);
  amsa_config_destroy(settings->config);
  amsa_arena_release(&settings->arena);
  *settings = (amsa_settings){0};
}

/* ---- The options that belong to no game and no system, and the lists for the user ---- */

#define AT(field) offsetof(amsa_settings, field)

const amsa_option amsa_system_options[] = {
    {"system.name", AMSA_TEXT, AT(system.name), NULL, NULL,
     "The system that solves the game; by default it follows from the game's kind"},
    {"system.plugin", AMSA_PATH, AT(system.plugin), NULL, NULL,
     "A shared library with a system of your own"},
    {0}};

const amsa_option amsa_method_options[] = {
    {"method", AMSA_TEXT, AT(method), NULL, NULL,
     "One of the system's methods; by default `auto`, the first that suits the problem"},
    {"sampler.name", AMSA_TEXT, AT(sampler.name), NULL, NULL,
     "agents, states or exact. By default exact; agents if sampler.agents is set or there is no "
     "model"},
    {"sampler.agents", AMSA_INTEGER, AT(sampler.agents), NULL, "[1,1000000000000]",
     "Agents over all ranks; by default about 16 a state and action, from 1024 to 1048576"},
    {"sampler.draws", AMSA_INTEGER, AT(sampler.draws), NULL, "[1,1000000]",
     "Successors that the states sampler draws for each state and action; by default 1"},
    {0}};

const amsa_option amsa_run_options[] = {
    {"start.policy", AMSA_PATH, AT(start.policy), NULL, NULL,
     "Begin from a result's policy, or from FILE.h5:/DATASET"},
    {"start.file", AMSA_PATH, AT(start.file), NULL, NULL,
     "Begin from a result's levels, or from a file's /theta/LEVEL and /f/LEVEL"},
    {"stop.iterations", AMSA_INTEGER, AT(stop.iterations), NULL, "[0,1000000000000000]",
     "Iterations in all, also on resume; by default the run decides when to stop"},
    {"stop.relative", AMSA_REAL, AT(stop.relative), NULL, "[0,inf)",
     "A trial has converged when its relative_gap is at most this"},
    {"stop.tolerance", AMSA_REAL, AT(stop.tolerance), NULL, "[0,inf)",
     "A trial has converged when stop.metric is at most this"},
    {"stop.metric", AMSA_TEXT, AT(stop_metric), NULL, NULL,
     "The metric of the tolerance and the progress display; by default the system's first"},
    {"stop.seconds", AMSA_REAL, AT(stop_seconds), NULL, "[0,inf)",
     "Save and stop this long after each launch; by default never"},
    {"trials", AMSA_INTEGER, AT(trials), "1", "[1,1000000]",
     "Independent trials, spread over the ranks"},
    {"seed", AMSA_INTEGER, AT(seed), "0", "[0,inf)", "Of the samplers' random numbers"},
    {"metrics.exploitability", AMSA_FLAG, AT(metrics.exploitability), "true", NULL,
     "false leaves out every metric that takes passes over the model"},
    {"metrics.passes", AMSA_INTEGER, AT(metrics.passes), NULL, "[1,inf)",
     "The most passes over the model for scoring one iterate; by default it suits the game"},
    {"metrics.samples", AMSA_INTEGER, AT(metrics.samples), NULL, "[1,1000000000000000]",
     "A simulator's samples for scoring one iterate; by default they grow with the run's"},
    {"output.file", AMSA_PATH, AT(output.file), "result.h5", NULL,
     "The result, which is also the checkpoint"},
    {"output.checkpoint_seconds", AMSA_REAL, AT(output.checkpoint_seconds), "300", "[0,inf)",
     "Time between saves; longer if saving would take over 5% of the run"},
    {"output.metrics_every", AMSA_INTEGER, AT(output.metrics_every), NULL, "[1,1000000000000000]",
     "Iterations between history points; by default 0, 1, 2, 5, 10, 20, 50, then ten a decade"},
    {"output.record", AMSA_CHOICES, AT(output.record), "[]", "theta|f",
     "Also keep these in the history"},
    {"output.snapshot_every", AMSA_INTEGER, AT(output.snapshot_every), "0", "[0,1000000000000000]",
     "Iterations between resumable copies such as result.000001000.h5; 0 for none"},
    {0}};

void amsa_settings_print(FILE *stream) {
  fputs("The game (`amsa games NAME` lists its own keys)\n", stream);
  amsa_options_print(stream, "game", amsa_game_source_options);
  amsa_options_print(stream, "game", amsa_game_term_options);
  fputs("\nThe system, the method and the sampler\n", stream);
  amsa_options_print(stream, "", amsa_system_options);
  amsa_options_print(stream, "", amsa_method_options);
  fputs("\nSteps: initial / (1 + t/delay)^power, for a level by name or for `estimate`\n", stream);
  amsa_options_print(stream, "steps.LEVEL", amsa_schedule_options);
  fputs("\nThe run\n", stream);
  amsa_options_print(stream, "", amsa_run_options);
  fputs("\nunknowns.game.KEY takes a bracket [LOW,HIGH] or a start for a real setting of the game. "
        "It\n"
        "is found so that each aggregate or output NAME takes the value targets.NAME.\n",
        stream);
  fputs("\nFor `amsa sweep`, sweep.KEY takes a list of values for any of these keys.\n", stream);
  for (const amsa_system_type *const *kind = amsa_built_in_systems; *kind; kind++) {
    fprintf(stream, "\nsystem.name=%s: %s\n", (*kind)->name, (*kind)->summary);
    const char *before = amsa_system_has_msa(*kind) ? "  (methods: msa, " : "  (methods: ";
    for (const amsa_method *const *method = (*kind)->methods; *method; method++, before = ", ")
      if (method == (*kind)->methods || strcmp((*method)->name, method[-1]->name) != 0)
        fprintf(stream, "%s%s", before, (*method)->name);
    fputs(")\n", stream);
    if ((*kind)->options) amsa_options_print(stream, "system", (*kind)->options);
  }
}

const amsa_game *amsa_built_in_game(int index) {
  for (int i = 0; amsa_built_in_games[i]; i++)
    if (i == index) return amsa_built_in_games[i];
  return NULL;
}

int amsa_games_print(FILE *stream, const char *name, amsa_error *error) {
  const char *const *kinds = amsa_game_kind_names;
  static const char *const criteria[] = {NULL, "average", "discounted", "finite"};
  if (!name) {
    for (const amsa_game *const *game = amsa_built_in_games; *game; game++)
      fprintf(stream, "%-30s %-11s %s\n", (*game)->name, kinds[(*game)->kind], (*game)->summary);
    return AMSA_OK;
  }
  amsa_game game; /* a built-in one leaves nothing to close */
  AMSA_TRY(amsa_game_source_open(&(amsa_game_source){.name = name}, &game, error));
  fprintf(stream, "%s (%s): %s\n", game.name, kinds[game.kind], game.summary);
  if (game.criterion) fprintf(stream, "By default: game.criterion = %s", criteria[game.criterion]);
  if (game.discount > 0) fprintf(stream, ", game.discount = %g", game.discount);
  if (game.horizon) fprintf(stream, ", game.horizon = %" PRId64, game.horizon);
  fputs("\n\n", stream);
  amsa_options_print(stream, "game", game.options);
  fputs("\nAs for every game:\n", stream);
  amsa_options_print(stream, "game", amsa_game_term_options);
  return AMSA_OK;
}
