#include "run/verdict.h"

#include "run/schedule.h"

#include <math.h>
#include <string.h>

/* A run has stopped gaining if the last three quarters of its iterations lowered the least
 * relative_gap by less than a tenth. */
static const double least_gain = 0.9;

/* A relative_gap that is as good as rounding. */
static const double negligible_gap = 1e-10;

static bool is_exact(const amsa_settings *settings) {
  return settings->problem.sampling.kind == AMSA_EXACT;
}

double amsa_acceptable_gap(const amsa_settings *settings) {
  return is_exact(settings) ? 1e-4 : 1e-2;
}

static double aim(const amsa_settings *settings) { return is_exact(settings) ? 1e-8 : 1e-3; }

static bool has_tolerance(const amsa_settings *settings) {
  return !isnan(settings->stop.tolerance) || !isnan(settings->stop.relative);
}

static bool stops_itself(const amsa_settings *settings) {
  return !has_tolerance(settings) && settings->stop.iterations == AMSA_UNSET;
}

/* `metric` is a score's, or a row of the history. */
static double relative_gap(const amsa_settings *settings, const double *metric) {
  int metrics = settings->problem.outline.metrics;
  return metrics ? metric[metrics - 1] : NAN;
}

static bool is_below_tolerance(const amsa_settings *settings, const double *metric) {
  return settings->stop_metric >= 0 && metric[settings->stop_metric] <= settings->stop.tolerance;
}

/* A small gradient is no proof of an equilibrium, and nor is a gap that drowns in its rounding. */
static bool meets_tolerance(const amsa_settings *settings, const double *metric, double yardstick) {
  const amsa_problem *problem = &settings->problem;
  double relative = relative_gap(settings, metric);
  if (!is_below_tolerance(settings, metric)) return false;
  if (problem->outline.inconclusive >> settings->stop_metric & 1)
    return relative <= amsa_acceptable_gap(settings);
  bool drowned = relative > negligible_gap && relative * yardstick > 2 * settings->stop.tolerance;
  return !(drowned && problem->game && settings->stop_metric == 0);
}

static bool meets_goal(const amsa_settings *settings, const double *metric, double yardstick) {
  double goal = stops_itself(settings) ? aim(settings) : settings->stop.relative;
  return relative_gap(settings, metric) <= goal || meets_tolerance(settings, metric, yardstick);
}

static bool is_acceptable(const amsa_settings *settings, const double *metric) {
  return relative_gap(settings, metric) <= amsa_acceptable_gap(settings);
}

static const double *row_at(const amsa_record *record, int64_t point) {
  return record->rows + point * record->width;
}

/* Solvers pass through plateaus, so a run takes a quarter of its budget at least, and half if its
 * answer is not yet acceptable. The test is made as often as the default history has points. */
static bool has_stalled(const amsa_settings *settings, const amsa_timeline *timeline,
                        const amsa_record *record) {
  int64_t now = record->trial->engine.iteration, last = record->points - 1;
  int64_t patience = settings->iterations / (is_acceptable(settings, row_at(record, last)) ? 4 : 2);
  if (last < 1 || now < patience ||
      amsa_schedule_next(AMSA_UNSET, timeline->iteration[last - 1] + 1) > now)
    return false;
  double early = NAN, late = NAN;
  for (int64_t point = 0; point <= last; point++) {
    double *least = point < last && timeline->iteration[point] <= now / 4 ? &early : &late;
    *least = fmin(*least, relative_gap(settings, row_at(record, point)));
  }
  return late > least_gain * early;
}

amsa_status amsa_verdict_at_point(const amsa_settings *settings, const amsa_timeline *timeline,
                                  const amsa_record *record, bool provisional) {
  const double *metric = row_at(record, record->points - 1);
  if (stops_itself(settings) && provisional) return AMSA_RUNNING;
  if (meets_goal(settings, metric, record->trial->yardstick)) return AMSA_CONVERGED;
  if (!stops_itself(settings) || !has_stalled(settings, timeline, record)) return AMSA_RUNNING;
  return is_acceptable(settings, metric) ? AMSA_CONVERGED : AMSA_UNCONVERGED;
}

amsa_status amsa_verdict_at_end(const amsa_settings *settings, const amsa_record *record) {
  const double *metric = record->score.metric;
  if (!has_tolerance(settings) && !stops_itself(settings)) return AMSA_FINISHED;
  bool good = stops_itself(settings) ? is_acceptable(settings, metric)
                                     : meets_goal(settings, metric, record->trial->yardstick);
  return good ? AMSA_CONVERGED : AMSA_UNCONVERGED;
}

#define SAY(...) snprintf(reason, AMSA_REASON_SIZE, __VA_ARGS__)

static void explain_tolerance(const amsa_settings *settings, const amsa_record *record,
                              char *reason) {
  const struct amsa_stop_settings *stop = &settings->stop;
  const double *metric = record->score.metric;
  double relative = relative_gap(settings, metric);
  if (relative <= stop->relative)
    SAY("the relative_gap reached stop.relative, %g", stop->relative);
  else if (record->status == AMSA_CONVERGED)
    SAY("the %s reached stop.tolerance, %g", stop->metric, stop->tolerance);
  else if (is_below_tolerance(settings, metric))
    SAY("the %s is within stop.tolerance, but the relative_gap of %.3g shows no solution",
        stop->metric, relative);
  else if (isnan(stop->tolerance))
    SAY("the relative_gap of %.3g did not reach stop.relative, %g", relative, stop->relative);
  else
    SAY("the %s of %.3g did not reach stop.tolerance, %g", stop->metric,
        metric[settings->stop_metric], stop->tolerance);
}

static void explain_default(const amsa_settings *settings, const amsa_record *record,
                            char *reason) {
  double relative = relative_gap(settings, record->score.metric);
  bool ran_out = record->trial->engine.iteration >= settings->iterations;
  if (relative <= aim(settings))
    SAY("the relative_gap reached %g", aim(settings));
  else
    SAY("%s at a relative_gap of %.3g, which is %s %g",
        ran_out ? "the default budget of iterations ran out" : "the run stopped gaining", relative,
        record->status == AMSA_CONVERGED ? "within" : "above", amsa_acceptable_gap(settings));
}

void amsa_verdict_explain(const amsa_settings *settings, const amsa_record *record,
                          char reason[AMSA_REASON_SIZE]) {
  const amsa_score *score = &record->score;
  bool unscored = isnan(isnan(settings->stop.tolerance) ? relative_gap(settings, score->metric)
                                                        : score->metric[settings->stop_metric]);
  if (record->status == AMSA_DIVERGED)
    SAY("the iterate would not stay finite; the result keeps the last one that was");
  else if (record->status == AMSA_FINISHED)
    SAY("stop.iterations ran out, and no tolerance was set");
  else if (record->status == AMSA_UNCONVERGED && unscored)
    SAY("the answer cannot be scored: %s",
        score->missing ? score->missing : "the system has no metric for it");
  else
    (stops_itself(settings) ? explain_default : explain_tolerance)(settings, record, reason);
  size_t length = strlen(reason);
  if (score->diagnosis && record->status != AMSA_CONVERGED)
    snprintf(reason + length, AMSA_REASON_SIZE - length, "; %s", score->diagnosis);
}
