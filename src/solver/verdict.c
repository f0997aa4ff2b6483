#include "solver/verdict.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A run has stopped gaining if the last three quarters of its iterations lowered the least
 * relative_gap by less than a tenth. */
static const double least_gain = 0.9;

/* A relative_gap that is as good as rounding. */
static const double negligible_gap = 1e-10;

int64_t amsa_next_history_point(int64_t every, int64_t iteration) {
  static const int early[] = {0, 1, 2, 5, 10, 20, 50};
  static const int decade[] = {10, 12, 15, 20, 25, 30, 40, 50, 60, 80};
  if (every != AMSA_UNSET) return (iteration + every - 1) / every * every;
  for (int i = 0; i < 7; i++)
    if (early[i] >= iteration) return early[i];
  for (int64_t unit = 10;; unit *= 10)
    for (int i = 0; i < 10; i++)
      if (decade[i] * unit >= iteration) return decade[i] * unit;
}

int64_t amsa_count_history_points(int64_t every, int64_t first, int64_t last) {
  int64_t at = amsa_next_history_point(every, first), points = 0;
  if (every != AMSA_UNSET) return at > last ? 0 : (last - at) / every + 1;
  for (; at <= last; at = amsa_next_history_point(every, at + 1)) points++;
  return points;
}

static double aim(const amsa_trial *trial) { return trial->sampling.type->exact ? 1e-8 : 1e-3; }

static bool has_tolerance(const amsa_stop_rule *rule) {
  return !isnan(rule->tolerance) || !isnan(rule->relative);
}

static bool stops_itself(const amsa_stop_rule *rule) {
  return !has_tolerance(rule) && rule->iterations == AMSA_UNSET;
}

/* `metric` is a score's, or a row of the history. */
static double relative_gap(const amsa_trial *trial, const double *metric) {
  int metrics = trial->problem->outline.metrics;
  return metrics ? metric[metrics - 1] : NAN;
}

static double target_error(const amsa_trial *trial, const double *metric) {
  return trial->problem->unknowns ? metric[trial->problem->outline.metrics - 2] : 0;
}

/* The most that target_error may be at the goal. */
static double target_aim(const amsa_stop_rule *rule, const amsa_trial *trial) {
  return has_tolerance(rule) ? fmax(rule->relative, rule->tolerance) : fmax(aim(trial), 1e-7);
}

static bool is_acceptable(const amsa_trial *trial, const double *metric) {
  double most = amsa_acceptable_gap(trial->problem);
  return relative_gap(trial, metric) <= most && target_error(trial, metric) <= most;
}

bool amsa_verdict_is_exhausted(const amsa_stop_rule *rule, const amsa_trial *trial) {
  return trial->exhausted && (has_tolerance(rule) || stops_itself(rule));
}

static bool is_below_tolerance(const amsa_stop_rule *rule, const double *metric) {
  return rule->metric >= 0 && metric[rule->metric] <= rule->tolerance;
}

/* A small gradient is no proof of an equilibrium, and nor is a gap that drowns in its rounding. */
static bool is_at_goal(const amsa_stop_rule *rule, const amsa_trial *trial, const double *metric) {
  double relative = relative_gap(trial, metric);
  if (trial->problem->unknowns && !(target_error(trial, metric) <= target_aim(rule, trial)))
    return false;
  if (relative <= (stops_itself(rule) ? aim(trial) : rule->relative)) return true;
  if (!is_below_tolerance(rule, metric)) return false;
  if (trial->problem->outline.inconclusive >> rule->metric & 1) return is_acceptable(trial, metric);
  if (trial->model && trial->model->simulator) /* an estimate counts by its upper end */
    return relative * trial->yardstick <= rule->tolerance;
  bool drowned = relative > negligible_gap && relative * trial->yardstick > 2 * rule->tolerance;
  return !(drowned && trial->model && rule->metric == 0);
}

bool amsa_verdict_meets_goal(const amsa_stop_rule *rule, const amsa_trial *trial,
                             const double *metric) {
  return !trial->exploring && is_at_goal(rule, trial, metric);
}

bool amsa_verdict_is_in_doubt(const amsa_stop_rule *rule, const amsa_trial *trial,
                              const amsa_score *score, double narrowing) {
  double goal = fmax(rule->relative * trial->yardstick, rule->tolerance);
  if (!has_tolerance(rule)) goal = amsa_acceptable_gap(trial->problem) * trial->yardstick;
  return score->low <= goal && goal < score->high && score->high <= narrowing * goal;
}

bool amsa_verdict_rules_out_goal(const amsa_stop_rule *rule, const amsa_trial *trial) {
  const amsa_method *method = trial->problem->method;
  if (!method->guess || (!isnan(rule->tolerance) && rule->metric != 0)) return false;
  double relative = stops_itself(rule) ? aim(trial) : rule->relative;
  return !(method->guess(trial) <= fmax(relative * trial->yardstick, rule->tolerance));
}

int64_t amsa_next_extra_test(const amsa_stop_rule *rule, const amsa_method *method,
                             int64_t iteration) {
  static const int extra[] = {7, 12, 15, 25, 30, 40, 60, 80};
  if ((method->keeps_score || method->guess) && (has_tolerance(rule) || stops_itself(rule)))
    return iteration;
  if (!method->few_iterations || !(has_tolerance(rule) || stops_itself(rule))) return INT64_MAX;
  for (size_t i = 0; i < sizeof extra / sizeof *extra; i++)
    if (extra[i] >= iteration) return extra[i];
  return INT64_MAX;
}

/* Solvers pass through plateaus, so a run takes a quarter of its budget at least, and half if its
 * answer is not yet acceptable. The test is made as often as the default history has points. */
static bool has_stalled(const amsa_stop_rule *rule, const amsa_trial *trial, amsa_history history,
                        bool acceptable) {
  int64_t now = trial->iteration, last = history.points - 1;
  if (last < 1 || now < rule->budget / (acceptable ? 4 : 2) ||
      amsa_next_history_point(AMSA_UNSET, history.iteration[last - 1] + 1) > now)
    return false;
  double early = NAN, late = NAN;
  for (int64_t point = 0; point <= last; point++) {
    double *least = point < last && history.iteration[point] <= now / 4 ? &early : &late;
    const double *metric = history.rows + point * history.width;
    double gap = relative_gap(trial, metric), error = target_error(trial, metric);
    *least = fmin(*least, error > gap ? error : gap);
  }
  return late > least_gain * early;
}

amsa_status amsa_verdict_at_point(const amsa_stop_rule *rule, const amsa_trial *trial,
                                  amsa_history history, bool provisional) {
  const double *metric = history.rows + (history.points - 1) * history.width;
  if (stops_itself(rule) && provisional) return AMSA_RUNNING;
  if (amsa_verdict_meets_goal(rule, trial, metric)) return AMSA_CONVERGED;
  bool acceptable = is_acceptable(trial, metric);
  if (amsa_verdict_is_exhausted(rule, trial))
    return acceptable && stops_itself(rule) ? AMSA_CONVERGED : AMSA_UNCONVERGED;
  if (!stops_itself(rule) || !has_stalled(rule, trial, history, acceptable)) return AMSA_RUNNING;
  return acceptable ? AMSA_CONVERGED : AMSA_UNCONVERGED;
}

amsa_status amsa_verdict_at_end(const amsa_stop_rule *rule, const amsa_trial *trial,
                                const amsa_score *score) {
  if (!has_tolerance(rule) && !stops_itself(rule)) return AMSA_FINISHED;
  bool good = stops_itself(rule) ? is_acceptable(trial, score->metric)
                                 : is_at_goal(rule, trial, score->metric);
  return good ? AMSA_CONVERGED : AMSA_UNCONVERGED;
}

#define SAY(...) snprintf(reason, AMSA_REASON_SIZE, __VA_ARGS__)

void amsa_verdict_explain(const amsa_stop_rule *rule, const amsa_trial *trial,
                          const amsa_score *score, amsa_status status,
                          char reason[AMSA_REASON_SIZE]) {
  bool absolute = !isnan(rule->tolerance), converged = status == AMSA_CONVERGED;
  double relative = relative_gap(trial, score->metric);
  double value = absolute ? score->metric[rule->metric] : relative;
  const char *name = absolute ? trial->problem->outline.metric[rule->metric] : "relative_gap";
  double miss = target_error(trial, score->metric);
  double most_miss =
      stops_itself(rule) ? amsa_acceptable_gap(trial->problem) : target_aim(rule, trial);
  if (status == AMSA_DIVERGED)
    SAY("the iterate would not stay finite; the result keeps the last one that was");
  else if (status == AMSA_FINISHED)
    SAY("stop.iterations ran out, and no tolerance was set");
  else if (!converged && isnan(value))
    SAY("the answer cannot be scored: %s",
        score->missing ? score->missing : "the system has no metric for it");
  else if (!converged && trial->problem->unknowns && !(miss <= most_miss))
    SAY("the target_error of %.3g is above %g", miss, most_miss);
  else if (stops_itself(rule) && relative <= aim(trial))
    SAY("the relative_gap reached %g", aim(trial));
  else if (stops_itself(rule))
    SAY("%s at a relative_gap of %.3g, which is %s %g",
        trial->iteration >= rule->budget && !trial->exhausted
            ? "the default budget of iterations ran out"
            : "the run stopped gaining",
        relative, converged ? "within" : "above", amsa_acceptable_gap(trial->problem));
  else if (relative <= rule->relative)
    SAY("the relative_gap reached stop.relative, %g", rule->relative);
  else if (converged)
    SAY("the %s reached stop.tolerance, %g", name, rule->tolerance);
  else if (is_below_tolerance(rule, score->metric))
    SAY("the %s is within stop.tolerance, but the relative_gap of %.3g shows no solution", name,
        relative);
  else
    SAY("the %s of %.3g did not reach stop.%s, %g", name, value,
        absolute ? "tolerance" : "relative", absolute ? rule->tolerance : rule->relative);
  size_t length = strlen(reason);
  if (score->diagnosis && !converged)
    snprintf(reason + length, AMSA_REASON_SIZE - length, "; %s", score->diagnosis);
}

const char *amsa_status_name(amsa_status status) {
  static const char *const names[] = {"converged", "finished", "unconverged",
                                      "diverged",  "stopped",  "running"};
  return (unsigned)status <= AMSA_RUNNING ? names[status] : "unknown";
}

int amsa_status_code(amsa_status status) {
  if (status == AMSA_CONVERGED || status == AMSA_FINISHED) return 0;
  return status == AMSA_UNCONVERGED || status == AMSA_DIVERGED ? 3 : 75;
}
