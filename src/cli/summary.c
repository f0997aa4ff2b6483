#include "cli/summary.h"

#include "base/interval.h"
#include "cli/progress.h"
#include "systems/mfg/solution.h"
#include "systems/systems.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

enum { MOST_AGGREGATES = 8 }; /* that are printed */

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static const char *short_path(const char *path) {
  char here[PATH_MAX];
  size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
  return length && strncmp(path, here, length) == 0 && path[length] == '/' ? path + length + 1
                                                                           : path;
}

/* After `before`, a word as a shell would need it. */
static void print_word(const char *before, const char *word) {
  const char *quote = strpbrk(word, " \t\"'\\$&;|<>()*?[]{}#~`!") ? "'" : "";
  printf("%s%s", before, quote);
  for (; *word; word++) printf(*word == '\'' ? "'\\'%c" : "%c", *word);
  fputs(quote, stdout);
}

static void print_headline(const amsa_run *run) {
  const amsa_sampling *sampling = &run->settings.problem.sampling;
  char duration[AMSA_DURATION_SIZE];
  printf("%s after %" PRId64 " iteration%s", amsa_status_name(run->status), run->iteration,
         plural(run->iteration));
  if (run->untouched) {
    puts("; there was nothing left to do");
    return;
  }
  if (run->resumed_from) printf(", resumed from %" PRId64 ",", run->resumed_from);
  printf(" in %s (%s, ", amsa_duration(amsa_clock() - run->began, duration),
         amsa_problem_method(&run->settings.problem));
  if (sampling->type->has_agents)
    printf("%" PRId64 " agent%s", sampling->agents, plural(sampling->agents));
  else
    printf("%s sampler", sampling->type->name);
  printf(", %d rank%s)\n", run->world.size, plural(run->world.size));
}

static void print_trials(const amsa_run *run) {
  int64_t counts[AMSA_RUNNING + 1] = {0};
  for (int64_t k = 0; k < run->settings.trials; k++) counts[run->outcomes[k].status]++;
  printf("%" PRId64 " trials", run->settings.trials);
  for (int status = 0; status <= AMSA_RUNNING; status++)
    if (counts[status])
      printf(", %" PRId64 " %s", counts[status], amsa_status_name((amsa_status)status));
  puts("; means with 95% confidence intervals:");
}

/* Over the trials that have the metric. One that diverged counts only if all did. */
static amsa_moments moments_of(const amsa_run *run, int metric) {
  amsa_moments sound = {0}, diverged = {0};
  for (int64_t k = 0; k < run->settings.trials; k++) {
    const amsa_outcome *outcome = &run->outcomes[k];
    if (!isnan(outcome->metric[metric]))
      amsa_moments_add(outcome->status == AMSA_DIVERGED ? &diverged : &sound,
                       outcome->metric[metric]);
  }
  return sound.count ? sound : diverged;
}

/* Those that repeat the exploitability are left out. */
static bool is_redundant(const amsa_run *run, int metric) {
  const char *name = run->settings.problem.outline.metric[metric];
  bool bound = strncmp(name, "exploitability_", 15) == 0;
  bool part = run->settings.game.info.horizon &&
              (strcmp(name, "initial_gap") == 0 || strcmp(name, "settled_gap") == 0);
  amsa_moments own = moments_of(run, metric), first = moments_of(run, 0);
  return (bound || part) && own.count == first.count && own.mean == first.mean;
}

static void print_metrics(const amsa_run *run) {
  const amsa_outline *outline = &run->settings.problem.outline;
  for (int i = 0; i < outline->metrics; i++) {
    if (is_redundant(run, i)) continue;
    amsa_moments moments = moments_of(run, i);
    printf("  %-24s ", outline->metric[i]);
    if (moments.count) printf("%.6g", moments.mean);
    if (!moments.count) fputs("not available", stdout);
    if (moments.count > 1) printf(" +- %.2g", amsa_moments_interval(&moments));
    if (moments.count && moments.count < run->settings.trials)
      printf(" over %" PRId64 " trial%s", moments.count, plural(moments.count));
    putchar('\n');
  }
  if (run->outcomes->metrics_iteration < run->outcomes->iteration)
    printf("These are of iteration %" PRId64 ": there was no time to score the last.\n",
           run->outcomes->metrics_iteration);
  if (outline->metrics && strcmp(outline->metric[0], "duality_gap") == 0 &&
      moments_of(run, 1).mean > 2 * moments_of(run, 0).mean + 1e-11)
    puts("The duality_gap is that of the game with entropy. To lower the exploitability, leave out "
         "system.entropy.");
  if (run->missing) printf("Not all metrics are available: %s.\n", run->missing);
}

/* Of trial 0; with a horizon, their means over time and their last values. */
static void print_aggregates(const amsa_run *run, const amsa_solution *aggregates) {
  const amsa_game_instance *game = &run->settings.game;
  int count = game->info.aggregates;
  int64_t times = aggregates->count / count;
  printf("Aggregates%s%s:\n", run->settings.trials > 1 ? " of trial 0" : "",
         run->ensemble.records->score.estimated ? ", as the learner estimates them" : "");
  for (int k = 0; k < count && k < MOST_AGGREGATES; k++) {
    char label[64];
    if (!game->calls.label ||
        !game->calls.label(game->data, AMSA_AXIS_AGGREGATE, k, label, sizeof label))
      snprintf(label, sizeof label, "%d", k);
    double sum = 0;
    for (int64_t t = 0; t < times; t++) sum += aggregates->values[t * count + k];
    printf("  %-24s %.6g", label, sum / (double)times);
    if (game->info.horizon)
      printf(" on average, %.6g at the end", aggregates->values[(times - 1) * count + k]);
    putchar('\n');
  }
  if (count > MOST_AGGREGATES) printf("  and %d more\n", count - MOST_AGGREGATES);
}

static bool has_steps(const amsa_problem *problem) {
  bool given = !isnan(problem->estimate.initial);
  for (int i = 0; i < problem->outline.levels; i++) given |= !isnan(problem->steps[i].initial);
  return given;
}

/* A result's plugin is loaded only if the command names it. */
static void print_resume(const amsa_settings *settings, const char *path) {
  print_word("amsa resume ", path);
  if (settings->source.plugin) print_word(" game.plugin=", short_path(settings->source.plugin));
  if (settings->system.plugin) print_word(" system.plugin=", short_path(settings->system.plugin));
}

static void advise_on_sampling(const amsa_run *run) {
  const amsa_problem *problem = &run->settings.problem;
  double coverage = run->outcomes[0].coverage;
  if (problem->sampling.type->exact) return;
  printf("  - more sampler.%s, for less noise",
         problem->sampling.type->has_agents ? "agents" : "draws");
  if (coverage < 0.5)
    printf("; the last iteration met %.2g%% of the states and actions", 100 * coverage);
  putchar('\n');
  if (amsa_problem_has_exact(problem)) puts("  - sampler.name=exact, which has no noise");
}

static void advise_on_entropy(const amsa_problem *problem) {
  if (problem->system != &amsa_mfg_system ||
      !(problem->method->stochastic || problem->method->suits))
    return;
  puts(((const amsa_mfg_options *)problem->options)->entropy > 0
           ? "  - less system.entropy: it shifts the equilibrium, which the exploitability shows"
           : "  - a little system.entropy: it calms oscillation, but shifts the equilibrium");
}

static void advise_on_steps(const amsa_run *run) {
  const amsa_problem *problem = &run->settings.problem;
  bool diverged = run->status == AMSA_DIVERGED;
  if (has_steps(problem))
    printf("  - %s steps, or leave out `steps` so that amsa chooses them\n",
           diverged ? "smaller" : "other");
  else if (diverged)
    printf("  - a smaller steps.%s.initial than /history/step shows\n", problem->outline.level[0]);
  if (problem->passed_over)
    printf("  - method=%s, which is surer but takes more memory; `amsa check` says how much\n",
           problem->passed_over);
  bool named = strcmp(run->settings.method, "auto") != 0 || problem->from_levels;
  if (named && !problem->method->suits && problem->sampling.type->exact)
    printf("  - method=auto, which may accelerate%s\n",
           run->settings.start.file ? " if start.policy replaces start.file" : "");
}

static void print_remedies(const amsa_run *run, const char *path) {
  const amsa_settings *settings = &run->settings;
  puts("What to try:");
  if (run->status == AMSA_CONVERGED) {
    puts(
        "  - a smaller stop.tolerance, or stop.relative, which needs no sense of the game's scale");
    return;
  }
  if (run->status == AMSA_DIVERGED) {
    advise_on_steps(run);
    return;
  }
  fputs("  - more iterations: ", stdout);
  print_resume(settings, path);
  printf(" stop.iterations=%" PRId64, run->iteration < 1000 ? 10000 : 10 * run->iteration);
  if (isnan(settings->stop.tolerance) && isnan(settings->stop.relative))
    printf(" stop.relative=%g", amsa_acceptable_gap(&settings->problem));
  putchar('\n');
  advise_on_steps(run);
  advise_on_sampling(run);
  advise_on_entropy(&settings->problem);
}

static void print_advice(const amsa_run *run, const char *path) {
  const amsa_settings *settings = &run->settings;
  if (run->status == AMSA_STOPPED) {
    fputs("Go on with: ", stdout);
    print_resume(settings, path);
    putchar('\n');
    return;
  }
  int metrics = settings->problem.outline.metrics;
  amsa_moments relative = metrics ? moments_of(run, metrics - 1) : (amsa_moments){0};
  bool far = relative.count && relative.mean > AMSA_FAR_GAP && settings->problem.game;
  if (far && run->status != AMSA_DIVERGED)
    printf("This is far from %s.\n",
           settings->game.info.kind == AMSA_MDP ? "the solution" : "equilibrium");
  if (far || run->status == AMSA_DIVERGED || (relative.count && amsa_status_code(run->status)))
    print_remedies(run, path);
}

void amsa_print_summary(amsa_run *run) {
  const amsa_game_info *info = &run->settings.game.info;
  const amsa_solution *aggregates = NULL;
  if (info->aggregates && info->aggregation != AMSA_WHOLE_DISTRIBUTION)
    amsa_run_solution(run, "aggregates", 0, &aggregates, &(amsa_error){0});
  if (run->world.rank != 0) return;
  const char *path = short_path(run->settings.output.file);
  print_headline(run);
  if (run->reason[0]) printf("Reason: %s.\n", run->reason);
  if (run->settings.trials > 1) print_trials(run);
  print_metrics(run);
  if (aggregates) print_aggregates(run, aggregates);
  printf("Saved in %s\n", path);
  print_advice(run, path);
}
