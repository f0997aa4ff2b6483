#include "cli/summary.h"

#include "base/interval.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

/* A run is far from its solution if more than this share of the first metric is left. */
#define FAR_SHARE 0.05
/* A first metric that starts below this, relative to the largest metric, is rounding error. */
#define NEGLIGIBLE 1e-11

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static const char *short_path(const char *path) {
  char here[PATH_MAX];
  size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
  return length && strncmp(path, here, length) == 0 && path[length] == '/' ? path + length + 1
                                                                           : path;
}

static void print_headline(const amsa_run *run) {
  const amsa_job *job = &run->job;
  const amsa_sampling *sampling = &job->settings.problem.sampling;
  char duration[AMSA_DURATION_SIZE];
  printf("%s after %" PRId64 " iteration%s", amsa_status_name(job->status), job->iteration,
         plural(job->iteration));
  if (job->untouched) {
    puts("; there was nothing left to do");
    return;
  }
  if (job->resumed_from) printf(", %" PRId64 " of them", job->iteration - job->resumed_from);
  printf(" in %s (%s, ", amsa_duration(amsa_clock() - run->created, duration),
         amsa_job_method(job));
  if (sampling->kind == AMSA_AGENTS)
    printf("%" PRId64 " agent%s", sampling->agents, plural(sampling->agents));
  else
    printf("%s sampler", amsa_sampler_name(sampling->kind));
  printf(", %d rank%s)\n", run->world.size, plural(run->world.size));
}

static void print_trials(const amsa_job *job) {
  int64_t counts[AMSA_RUNNING + 1] = {0};
  for (int64_t k = 0; k < job->settings.trials; k++) counts[job->verdicts[k].status]++;
  printf("%" PRId64 " trials", job->settings.trials);
  for (int status = 0; status <= AMSA_RUNNING; status++)
    if (counts[status])
      printf(", %" PRId64 " %s", counts[status], amsa_status_name((amsa_status)status));
  puts("; means with 95% confidence intervals:");
}

/* Over the trials that have the metric. One that diverged counts only if all did. */
static amsa_moments moments_of(const amsa_job *job, int metric) {
  amsa_moments sound = {0}, diverged = {0};
  for (int64_t k = 0; k < job->settings.trials; k++) {
    const amsa_verdict *verdict = &job->verdicts[k];
    if (!isnan(verdict->metric[metric]))
      amsa_moments_add(verdict->status == AMSA_DIVERGED ? &diverged : &sound,
                       verdict->metric[metric]);
  }
  return sound.count ? sound : diverged;
}

/* The first metric over its baseline; NaN where that would say nothing. */
static double share_left(const amsa_job *job) {
  const amsa_problem *problem = &job->settings.problem;
  amsa_moments first = moments_of(job, 0);
  double scale = 0;
  for (int i = 0; i < problem->outline.metrics; i++)
    scale = fmax(scale, fabs(moments_of(job, i).mean));
  return first.count && job->baseline > NEGLIGIBLE * scale ? fmax(first.mean, 0) / job->baseline
                                                           : NAN;
}

static void print_metrics(const amsa_job *job, double share) {
  const amsa_outline *outline = &job->settings.problem.outline;
  for (int i = 0; i < outline->metrics; i++) {
    amsa_moments moments = moments_of(job, i);
    printf("  %-24s ", outline->metric[i]);
    if (moments.count) printf("%.6g", moments.mean);
    if (!moments.count) fputs("not available", stdout);
    if (moments.count > 1) printf(" +- %.2g", amsa_moments_interval(&moments));
    if (moments.count && moments.count < job->settings.trials)
      printf(" over %" PRId64 " trial%s", moments.count, plural(moments.count));
    if (i == 0 && !isnan(share))
      printf("  (%.3g%% of %s)", 100 * share,
             job->settings.game.info.kind == AMSA_MDP ? "its value at the default start"
                                                      : "the uniform policy's");
    putchar('\n');
  }
  if (job->missing) printf("Not all metrics are available: %s.\n", job->missing);
}

static bool has_steps(const amsa_problem *problem) {
  bool given = !isnan(problem->estimate.initial);
  for (int i = 0; i < problem->outline.levels; i++) given |= !isnan(problem->steps[i].initial);
  return given;
}

static void print_remedies(const amsa_job *job, const char *path) {
  const amsa_problem *problem = &job->settings.problem;
  bool diverged = job->status == AMSA_DIVERGED, sampled = problem->sampling.kind != AMSA_EXACT;
  double coverage = job->verdicts[0].coverage;
  puts("What to try:");
  if (!diverged)
    printf("  - more iterations: amsa resume %s stop.iterations=%" PRId64 "\n", path,
           job->iteration < 1000 ? 10000 : 10 * job->iteration);
  if (has_steps(problem)) puts("  - smaller steps, or leave out `steps` so that amsa chooses them");
  if (!has_steps(problem) && diverged)
    printf("  - a smaller steps.%s.initial than /history/step shows\n", problem->outline.level[0]);
  if (problem->method != AMSA_AUTO && !sampled) puts("  - method=auto, which may accelerate");
  if (problem->sampling.kind == AMSA_AGENTS && !diverged) {
    fputs("  - more sampler.agents, for less noise", stdout);
    if (coverage < 0.5)
      printf("; the last iteration met %.2g%% of the states and actions", 100 * coverage);
    putchar('\n');
  }
  if (problem->sampling.kind == AMSA_STATES) puts("  - more sampler.draws, for less noise");
  if (sampled && amsa_problem_has_exact(problem))
    puts("  - sampler.name=exact, which has no noise");
  if (strcmp(problem->system->name, "mfg") == 0)
    puts("  - more system.entropy: it calms oscillation, but shifts the equilibrium");
}

static void print_advice(const amsa_job *job, double share, const char *path) {
  const amsa_settings *settings = &job->settings;
  bool far = share > FAR_SHARE && job->status != AMSA_CONVERGED;
  if (job->status == AMSA_STOPPED) {
    printf("Go on with: amsa resume %s", path);
    if (settings->source.plugin) printf(" game.plugin=%s", short_path(settings->source.plugin));
    if (settings->system.plugin) printf(" system.plugin=%s", short_path(settings->system.plugin));
    putchar('\n');
    return;
  }
  if (job->status == AMSA_DIVERGED)
    puts("The iterate would not stay finite; the result keeps the last one that was.");
  else if (far)
    printf("This is far from %s.\n",
           settings->game.info.kind == AMSA_MDP ? "the solution" : "equilibrium");
  if (job->status == AMSA_UNCONVERGED)
    printf("The %s did not reach stop.tolerance, %g.\n", settings->stop.metric,
           settings->stop.tolerance);
  if (far || amsa_status_code(job->status)) print_remedies(job, path);
}

void amsa_print_summary(const amsa_run *run) {
  const amsa_job *job = &run->job;
  const char *path = short_path(job->settings.output.file);
  double share = share_left(job);
  print_headline(run);
  if (job->settings.trials > 1) print_trials(job);
  print_metrics(job, share);
  printf("Saved in %s\n", path);
  print_advice(job, share, path);
}
