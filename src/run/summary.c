/* What an outcome amounts to, and what to try for a better one. */
#include "base/floats.h"
#include "base/interval.h"
#include "run/run.h"
#include "solver/unknowns.h"
#include "systems/systems.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#define SUGGEST(run, ...) \
  ((run)->summary.remedy[(run)->summary.remedies++] = amsa_arena_print(&(run)->arena, __VA_ARGS__))

static const char *short_path(const char *path) {
  char here[PATH_MAX];
  size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
  bool below = length && strncmp(path, here, length) == 0 && path[length] == '/';
  return below ? path + length + 1 : path;
}

/* Appends `before` and a path, as a shell would need it, to the command that resumes. */
static void add_word(amsa_run *run, const char *before, const char *path) {
  const char *start = run->summary.resume;
  if (!start || !path) return;
  path = short_path(path);
  const char *quote = strpbrk(path, " \t\"'\\$&;|<>()*?[]{}#~`!") ? "'" : "";
  char *word = AMSA_NEW(&run->arena, char, 4 * strlen(path) + 1);
  for (char *end = word; word && *path; path++)
    end += sprintf(end, *path == '\'' ? "'\\'%c" : "%c", *path);
  run->summary.resume =
      word ? amsa_arena_print(&run->arena, "%s%s%s%s%s", start, before, quote, word, quote) : NULL;
}

/* Over the trials that have the metric. One that diverged counts only if all did. */
static amsa_mean mean_of(const amsa_run *run, int metric) {
  amsa_moments sound = {0}, diverged = {0};
  for (int64_t k = 0; metric >= 0 && k < run->settings.trials; k++) {
    const amsa_outcome *outcome = &run->outcomes[k];
    if (!isnan(outcome->metric[metric]))
      amsa_moments_add(outcome->status == AMSA_DIVERGED ? &diverged : &sound,
                       outcome->metric[metric]);
  }
  return amsa_moments_mean(sound.count ? &sound : &diverged, amsa_run_metric_name(run, metric));
}

static void list_metrics(amsa_run *run) {
  amsa_run_summary *summary = &run->summary;
  amsa_mean *listed = AMSA_NEW(&run->arena, amsa_mean, AMSA_MAX_METRICS), first = mean_of(run, 0);
  amsa_mean whole = first; /* which bounds and parts may repeat */
  summary->metric = listed;
  for (int i = 0; listed && amsa_run_metric_name(run, i); i++) {
    amsa_mean own = mean_of(run, i);
    bool bound = strncmp(own.name, "exploitability_", 15) == 0;
    bool part =
        summary->horizon && (!strcmp(own.name, "initial_gap") || !strcmp(own.name, "settled_gap"));
    if (strcmp(own.name, "exploitability") == 0) whole = own;
    bool repeats = own.count == whole.count && (!own.count || own.value == whole.value);
    if (!((bound || part) && repeats)) listed[summary->metrics++] = own;
  }
  if (strcmp(summary->method, "planner") == 0 && !run->settings.game.info.concave_welfare)
    summary->caveat = "This optimum is local: the best from a few starts, in a game whose welfare "
                      "is not known to be concave.";
  if (first.name && strcmp(first.name, "duality_gap") == 0 &&
      mean_of(run, 1).value > 2 * first.value + 1e-11)
    summary->caveat = "The duality_gap is that of the game with entropy. To lower the "
                      "exploitability, leave out system.entropy.";
}

/* Trial 0's array of this name, whose last axis has `count` entries; NULL if there is none. */
static amsa_aggregate *list_over_time(amsa_run *run, const char *name, int count) {
  const amsa_solution *found = NULL;
  if (!count || amsa_run_solution(run, name, 0, &found, &(amsa_error){0})) return NULL;
  int64_t times = found->count / count;
  amsa_aggregate *listed = AMSA_NEW(&run->arena, amsa_aggregate, count);
  for (int k = 0; listed && k < count; k++) {
    for (int64_t t = 0; t < times; t++) listed[k].mean += found->values[t * count + k];
    listed[k].mean /= (double)times;
    listed[k].last = found->values[(times - 1) * count + k];
  }
  return listed;
}

static void list_aggregates(amsa_run *run) {
  const amsa_game_info *info = &run->settings.game.info;
  amsa_run_summary *summary = &run->summary;
  int count = amsa_game_sees_whole(&run->settings.game) ? 0 : info->aggregates;
  amsa_aggregate *listed = list_over_time(run, "aggregates", count);
  for (summary->aggregate = listed; listed && summary->aggregates < count; summary->aggregates++)
    listed[summary->aggregates].label =
        amsa_run_label(run, AMSA_AXIS_AGGREGATE, summary->aggregates);
  summary->output = listed = list_over_time(run, "outputs", info->outputs);
  for (; listed && summary->outputs < info->outputs; summary->outputs++)
    listed[summary->outputs].label = info->output_names[summary->outputs];
  const amsa_unknowns *unknowns = run->settings.problem.unknowns;
  summary->unknown = listed = list_over_time(run, "unknowns", unknowns ? unknowns->count : 0);
  for (; unknowns && listed && summary->unknowns < unknowns->count; summary->unknowns++)
    listed[summary->unknowns].label = unknowns->key[summary->unknowns];
  summary->estimated =
      amsa_comm_any(&run->world, run->world.rank == 0 && run->ensemble.records->score.estimated);
}

static void advise_on_steps(amsa_run *run) {
  const amsa_problem *problem = &run->settings.problem;
  bool diverged = run->status == AMSA_DIVERGED, given = !isnan(problem->estimate.initial);
  for (int i = 0; i < problem->outline.levels; i++) given |= !isnan(problem->steps[i].initial);
  if (given)
    SUGGEST(run, "%s steps, or leave out `steps` so that amsa chooses them",
            diverged ? "smaller" : "other");
  else if (diverged)
    SUGGEST(run, "a smaller steps.%s.initial than /history/step shows", problem->outline.level[0]);
  if (problem->passed_over)
    SUGGEST(run, "method=%s, which is surer but takes more memory; `amsa check` says how much",
            problem->passed_over);
  bool named = strcmp(run->settings.method, "auto") != 0 || problem->from_levels;
  if (named && !problem->attempt_method->suits && problem->sampling.type->exact)
    SUGGEST(run, "method=auto, which may accelerate%s",
            run->settings.start.file ? " if start.policy replaces start.file" : "");
}

static void advise_on_sampling(amsa_run *run) {
  const amsa_problem *problem = &run->settings.problem;
  if (problem->sampling.type->exact) return;
  char met[80] = "";
  if (run->outcomes->coverage < 0.5)
    snprintf(met, sizeof met, "; the last iteration met %.2g%% of the states and actions",
             100 * run->outcomes->coverage);
  SUGGEST(run, "more sampler.%s, for less noise%s",
          problem->sampling.type->has_agents ? "agents" : "draws", met);
  if (amsa_problem_has_exact(problem)) SUGGEST(run, "sampler.name=exact, which has no noise");
}

static void advise_on_entropy(amsa_run *run) {
  const amsa_problem *problem = &run->settings.problem;
  if (strcmp(problem->system->name, "mfg") != 0 ||
      !(problem->attempt_method->stochastic || problem->attempt_method->suits))
    return;
  for (const amsa_option *option = problem->system->options; option && option->name; option++) {
    if (option->type != AMSA_REAL || strcmp(option->name, "entropy") != 0) continue;
    if (*(const double *)((const char *)problem->options + option->offset) > 0)
      SUGGEST(run,
              "less system.entropy: it shifts the equilibrium, which the exploitability shows");
    else
      SUGGEST(run, "a little system.entropy: it calms oscillation, but shifts the equilibrium");
  }
}

static void advise(amsa_run *run) {
  const amsa_settings *settings = &run->settings;
  if (run->status == AMSA_DIVERGED) advise_on_steps(run);
  if (run->status >= AMSA_DIVERGED) return;
  amsa_mean relative = mean_of(run, settings->problem.outline.metrics - 1);
  bool far = relative.value > AMSA_FAR_GAP && settings->problem.game;
  if (far)
    run->summary.far_from = settings->game.info.kind == AMSA_MDP ? "the solution" : "equilibrium";
  if (!far && !(relative.count && run->status == AMSA_UNCONVERGED)) return;
  if (run->status == AMSA_CONVERGED) {
    SUGGEST(run,
            "a smaller stop.tolerance, or stop.relative, which needs no sense of the game's scale");
    return;
  }
  if (amsa_comm_any(&run->world, run->world.rank == 0 && run->ensemble.trials->exhausted)) {
    if (settings->problem.unknowns) SUGGEST(run, "other brackets or starts for the unknowns");
    return;
  }
  char tolerance[48] = "";
  if (isnan(settings->stop.tolerance) && isnan(settings->stop.relative))
    snprintf(tolerance, sizeof tolerance, " stop.relative=%g",
             amsa_acceptable_gap(&settings->problem));
  SUGGEST(run, "more iterations: %s%sstop.iterations=%" PRId64 "%s",
          run->summary.resume ? run->summary.resume : "", run->summary.resume ? " " : "",
          run->iteration < 1000 ? 10000 : 10 * run->iteration, tolerance);
  advise_on_steps(run);
  advise_on_sampling(run);
  advise_on_entropy(run);
}

int amsa_run_summarize(amsa_run *run, const amsa_run_summary **summary, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  const amsa_settings *settings = &run->settings;
  const amsa_outcome *first = run->outcomes;
  *summary = NULL;
  if (!first) return amsa_fail(error, AMSA_BAD_INPUT, "the run has no outcome; solve it first");
  run->summary = (amsa_run_summary){
      .size = sizeof run->summary,
      .file = run->unsaved ? NULL : short_path(settings->output.file),
      .method = amsa_problem_method(&settings->problem),
      .sampler = settings->problem.sampling.type->name,
      .agents = settings->problem.sampling.agents,
      .resumed_from = run->resumed_from,
      .untouched = run->untouched,
      .seconds = amsa_clock() - run->began,
      .scored_at = first->metrics_iteration < first->iteration ? first->metrics_iteration : -1,
      .horizon = settings->game.info.horizon,
      .resume = run->unsaved ? NULL : "amsa resume"};
  for (int64_t k = 0; k < settings->trials; k++) run->summary.trials[run->outcomes[k].status]++;
  add_word(run, " ", settings->output.file);
  /* A result's plugin is loaded only if the command names it. */
  add_word(run, " game.plugin=", settings->source.plugin);
  add_word(run, " system.plugin=", settings->system.plugin);
  list_metrics(run);
  list_aggregates(run);
  AMSA_TRY(amsa_run_list_equilibria(run, error));
  advise(run);
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(&run->arena, error), error));
  *summary = &run->summary;
  return AMSA_OK;
}
