/* The run loop. All trials advance in rounds, each of which ends in one reduction. The clock
 * chooses a round's length, so nothing that is saved may depend on it: trials are scored and tested
 * only at fixed iterations, which end a round wherever they fall. */
#include "run/run.h"
#include "solver/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#define DEAR_ROWS 5e4
#define FAR_SHARE 0.01
#define ROUND_SECONDS 0.05
#define RUN_TO_SAVE_RATIO 25
#define SCORE_SHARE 0.2
#define MOST_LOOKS 3

/* What the ranks tell each other after a round: of each entry, the largest. */
typedef struct round_summary {
  double failed, request, cause, interrupted, save_due, report_due;
  double furthest, most_points;         /* of all trials */
  double minus_iteration, minus_points; /* of those under way; -infinity if there are none */
  double value;                         /* their stop metric at their last point */
  double misses_goal;                   /* a trial did, in an extra test */
  double advance_seconds, score_seconds;
} round_summary;

typedef struct loop {
  amsa_run *run;
  round_summary round; /* this rank's during a round, and afterwards the world's */
  int64_t length;
  double score_seconds;  /* of the last scoring */
  double saving_seconds; /* of all checkpoints so far */
  double next_save, next_report;
  double since;
  int64_t first_iteration;
  int64_t last_test; /* the iteration of the last extra one */
  bool warned;
} loop;

static bool any_under_way(const loop *self) { return isfinite(self->round.minus_iteration); }

/* The iteration of the slowest trial under way. Trials differ only after a resume that let a
 * converged one go on: it catches up along the points that the others left. */
static int64_t current(const loop *self) { return (int64_t)-self->round.minus_iteration; }

static int64_t last_point(const amsa_timeline *timeline) {
  return timeline->points ? timeline->iteration[timeline->points - 1] : -1;
}

static int64_t next_point(const loop *self) {
  const amsa_timeline *timeline = &self->run->timeline;
  int64_t point = (int64_t)-self->round.minus_points, from = last_point(timeline) + 1;
  if (point < timeline->points) return timeline->iteration[point];
  if (from < self->run->iteration) from = self->run->iteration;
  return amsa_next_history_point(self->run->settings.output.metrics_every, from);
}

static bool work_remains(const loop *self) {
  return any_under_way(self) &&
         (current(self) < self->run->settings.stop.budget || next_point(self) == current(self));
}

/* Shares the round's summary, and agrees on `code`. */
static int end_round(loop *self, int code, amsa_error *error) {
  const amsa_ensemble *ensemble = &self->run->ensemble;
  round_summary *all = &self->round;
  all->failed = code != AMSA_OK;
  all->request = amsa_stopping_poll(&self->run->stopping);
  all->cause = self->run->stopping.cause;
  all->save_due = amsa_clock() >= self->next_save;
  all->report_due = amsa_clock() >= self->next_report;
  all->furthest = all->most_points = 0;
  all->minus_iteration = all->minus_points = all->value = -INFINITY;
  for (int64_t i = 0; i < ensemble->share.count; i++) {
    const amsa_record *record = &ensemble->records[i];
    double iteration = (double)ensemble->trials[i].iteration, points = (double)record->points;
    all->furthest = fmax(all->furthest, iteration);
    all->most_points = fmax(all->most_points, points);
    if (record->status != AMSA_RUNNING) continue;
    all->minus_iteration = fmax(all->minus_iteration, -iteration);
    all->minus_points = fmax(all->minus_points, -points);
    int metric = self->run->settings.stop.metric;
    if (metric >= 0 && record->points)
      all->value = fmax(all->value, record->rows[(record->points - 1) * record->width + metric]);
  }
  amsa_stopping_max(&self->run->stopping, sizeof *all / sizeof(double), (double *)all);
  if (all->interrupted && all->request == AMSA_GO_ON) all->request = AMSA_STOP_SOON;
  self->run->iteration = (int64_t)all->furthest;
  return all->failed ? amsa_comm_agree(&self->run->world, code, error) : AMSA_OK;
}

static int advance(loop *self, int64_t until, amsa_error *error) {
  amsa_ensemble *ensemble = &self->run->ensemble;
  double since = self->run->stopping.busy_since = amsa_clock();
  for (int64_t i = 0; i < ensemble->share.count && !self->round.interrupted; i++) {
    amsa_trial *trial = &ensemble->trials[i];
    if (ensemble->records[i].status != AMSA_RUNNING || trial->iteration >= until) continue;
    bool diverged = false;
    trial->should_stop = amsa_stopping_interrupts;
    trial->stop_context = &self->run->stopping;
    ensemble->scored[i] = -1; /* also an iteration that fails may overwrite the solution */
    AMSA_TRY(amsa_trial_advance(trial, until, &diverged, error));
    if (diverged) ensemble->records[i].status = AMSA_DIVERGED;
    if (trial->interrupted) self->round.interrupted = true;
  }
  self->round.advance_seconds = amsa_clock() - since;
  return AMSA_OK;
}

/* Scores a trial in full, unless a stop has cut this round's scoring short. For a simulator that
 * draws a share of the trial's samples so far. */
static int score(loop *self, int64_t i, double share, amsa_error *error) {
  const amsa_settings *settings = &self->run->settings;
  amsa_trial *trials = self->run->ensemble.trials;
  bool given = settings->metrics.samples != AMSA_UNSET;
  amsa_budget budget = {.passes = settings->passes,
                        .samples =
                            given ? (double)settings->metrics.samples : share * trials[i].samples,
                        .should_stop = amsa_stopping_interrupts,
                        .context = &self->run->stopping};
  /* Many quick scorings never ask for a stop themselves. A communicator with several trials is one
   * rank. */
  if (i > 0 && amsa_stopping_interrupts(budget.context)) self->round.interrupted = true;
  if (isnan(trials[i].yardstick)) trials[i].yardstick = trials[0].yardstick;
  AMSA_TRY(amsa_ensemble_score(&self->run->ensemble, i, self->round.interrupted ? NULL : &budget,
                               error));
  if (budget.interrupted) self->round.interrupted = true;
  return AMSA_OK;
}

/* All points of a history together draw about as many samples as the trial. */
static double share_at_point(const loop *self, int64_t iteration) {
  int64_t every = self->run->settings.output.metrics_every;
  return every == AMSA_UNSET ? SCORE_SHARE : fmin(SCORE_SHARE, (double)every / (double)iteration);
}

/* Whether a large simulator's score would take more samples than the trial has so far. */
static bool is_too_early(const amsa_trial *trial) {
  return trial->model && trial->model->simulator &&
         amsa_holdout_least(trial->model->info) > fmax(trial->samples, 1 << 20);
}

/* A user who waits for a tolerance should hear early that it cannot be tested. */
static void warn_if_untested(loop *self, const amsa_record *record, amsa_error *error) {
  const amsa_settings *settings = &self->run->settings;
  bool absolute = !isnan(settings->stop.tolerance);
  int metric = absolute ? settings->stop.metric : settings->problem.outline.metrics - 1;
  if (self->warned || (!absolute && isnan(settings->stop.relative)) || !record->score.missing ||
      !isnan(record->score.metric[metric]) || self->run->ensemble.share.group != 0)
    return;
  self->warned = true;
  amsa_note(error, "stop.%s cannot be tested at iteration %" PRId64 ": %s",
            absolute ? "tolerance" : "relative", record->trial->iteration, record->score.missing);
}

/* Scores are dear in a large game, and where transitions see the crowd. There the default history
 * does without those that a method's guess rules out. */
static bool is_far_off(loop *self, int64_t i) {
  const amsa_settings *settings = &self->run->settings;
  amsa_trial *trial = &self->run->ensemble.trials[i];
  if (!settings->problem.method->guess || settings->output.metrics_every != AMSA_UNSET)
    return false;
  const amsa_model *model = trial->model;
  double rows = amsa_game_rows(model->info) * (model->info->choice ? (double)model->layers : 1);
  if (rows < DEAR_ROWS && !model->moving) return false;
  amsa_budget budget = {.passes = settings->passes,
                        .should_stop = amsa_stopping_interrupts,
                        .context = &self->run->stopping};
  amsa_trial_take_yardstick(trial, &budget);
  if (budget.interrupted) self->round.interrupted = true;
  return settings->problem.method->guess(trial) > FAR_SHARE * trial->yardstick;
}

/* A trial whose scoring is interrupted lacks the point, and so comes back to it on resume. */
static int add_point(loop *self, int64_t iteration, int64_t point, amsa_error *error) {
  amsa_ensemble *ensemble = &self->run->ensemble;
  self->run->stopping.busy_since = amsa_clock();
  int code = AMSA_OK;
  for (int64_t i = 0; i < ensemble->share.count; i++) {
    amsa_record *record = &ensemble->records[i];
    if (record->status != AMSA_RUNNING || record->points != point ||
        ensemble->trials[i].iteration != iteration)
      continue;
    bool early = is_too_early(record->trial) || is_far_off(self, i);
    AMSA_TRY(early ? amsa_ensemble_score(ensemble, i, NULL, error)
                   : score(self, i, share_at_point(self, iteration), error));
    if (self->round.interrupted) break;
    if (!code) code = amsa_record_add_point(record, error);
    if (!early) warn_if_untested(self, record, error);
    if (!code) record->status = amsa_run_verdict(self->run, record, record->score.provisional);
  }
  self->round.score_seconds = amsa_clock() - self->run->stopping.busy_since;
  return code;
}

/* A test between history points leaves no trace, unless all trials pass and the run ends there. */
static int test_goal(loop *self, amsa_error *error) {
  const amsa_ensemble *ensemble = &self->run->ensemble;
  self->run->stopping.busy_since = amsa_clock();
  for (int64_t i = 0; i < ensemble->share.count && !self->round.misses_goal; i++) {
    const amsa_record *record = &ensemble->records[i];
    if (record->status != AMSA_RUNNING) continue;
    if (amsa_verdict_is_exhausted(&self->run->settings.stop, record->trial)) continue;
    self->round.misses_goal = amsa_verdict_rules_out_goal(&self->run->settings.stop, record->trial);
    if (self->round.misses_goal) break;
    AMSA_TRY(score(self, i, SCORE_SHARE, error));
    self->round.misses_goal =
        !amsa_verdict_meets_goal(&self->run->settings.stop, record->trial, record->score.metric);
  }
  return AMSA_OK;
}

/* It grows slowly, since a method's iterations may be cheap for a while and then dear. */
static void choose_length(loop *self, int64_t iterations) {
  if (iterations == 0) return;
  double fitting = ROUND_SECONDS * (double)iterations / (self->round.advance_seconds + 1e-9);
  self->length =
      (int64_t)fmax(1, fmin(fitting, fmax((double)self->length, 2 * (double)iterations)));
}

static int save(loop *self, bool snapshot, amsa_error *error) {
  double since = amsa_clock();
  AMSA_TRY(amsa_run_save(self->run, snapshot, error));
  double seconds = self->run->stopping.save_seconds = amsa_clock() - since;
  if (snapshot) return AMSA_OK;
  /* Not before the run is long enough for all saves so far, and one more like the last. */
  self->saving_seconds += seconds;
  self->next_save = fmax(amsa_clock() + self->run->settings.output.checkpoint_seconds,
                         self->since + RUN_TO_SAVE_RATIO * (self->saving_seconds + seconds));
  return AMSA_OK;
}

static void report(loop *self, amsa_error *error) {
  const amsa_run *run = self->run;
  const amsa_settings *settings = &run->settings;
  double now = amsa_clock();
  if (!self->round.report_due) return;
  self->next_report = now + ROUND_SECONDS / 2;
  if (!any_under_way(self)) return;
  amsa_run_pass_note(run, error); /* one from setting up must not wait for the end */
  if (!run->callbacks.report) return;
  double rate = (double)(current(self) - self->first_iteration) / (now - self->since);
  double left = (double)(settings->stop.budget - current(self)) / rate;
  amsa_progress progress = {.size = sizeof progress,
                            .iteration = current(self),
                            .iterations = settings->stop.budget,
                            .seconds = now - self->run->began,
                            .rate = rate,
                            .seconds_left =
                                fmax(0, fmin(left, amsa_stopping_deadline(&run->stopping) - now)),
                            .metric = settings->stop_metric,
                            .value = self->round.value == -INFINITY ? NAN : self->round.value};
  run->callbacks.report(run->callbacks.report_context, &progress);
}

static int run_round(loop *self, amsa_error *error) {
  amsa_run *run = self->run;
  int64_t from = current(self), point = (int64_t)-self->round.minus_points, due = next_point(self);
  int64_t every = run->unsaved ? 0 : run->settings.output.snapshot_every;
  int64_t snapshot = every ? amsa_next_history_point(every, run->iteration + 1) : INT64_MAX;
  int64_t test = INT64_MAX;
  if (run->settings.output.metrics_every == AMSA_UNSET)
    test = amsa_next_extra_test(&run->settings.stop, run->settings.problem.method,
                                MAX(run->iteration, self->last_test + 1));
  int64_t until = MIN(MIN(from + self->length, run->settings.stop.budget), MIN(due, snapshot));
  until = MIN(until, test);

  self->round = (round_summary){0};
  int code = advance(self, until, error);
  if (!code && until == due) code = add_point(self, due, point, error);
  if (!code && until == test) code = test_goal(self, error);
  AMSA_TRY(end_round(self, code, error));

  if (until == test) self->last_test = test;
  if (until == test && !self->round.misses_goal) run->settings.stop.budget = test;
  if (self->round.most_points > (double)run->timeline.points) {
    code = amsa_timeline_add(&run->timeline, due, amsa_run_seconds(run), error);
    AMSA_TRY(amsa_comm_agree(&self->run->world, code, error));
  }
  if (until == due) self->score_seconds = self->round.score_seconds;
  choose_length(self, until - from);
  self->run->stopping.round_seconds = self->round.advance_seconds;
  if (run->iteration == snapshot) AMSA_TRY(save(self, true, error));
  if (self->round.save_due && !self->round.request && work_remains(self))
    AMSA_TRY(save(self, false, error));
  report(self, error);
  return AMSA_OK;
}

/* A simulator's last score draws more samples for as long as those could still show that the trial
 * has met its goal. Each look halves the interval. */
static int settle_doubt(loop *self, int64_t i, amsa_error *error) {
  const amsa_settings *settings = &self->run->settings;
  const amsa_record *record = &self->run->ensemble.records[i];
  const amsa_trial *trial = record->trial;
  if (isnan(record->score.high) || settings->metrics.samples != AMSA_UNSET) return AMSA_OK;
  bool thin = share_at_point(self, trial->iteration) < SCORE_SHARE;
  for (int look = !thin; look <= MOST_LOOKS && !self->round.interrupted; look++) {
    double narrowing = 2 << (MOST_LOOKS - look);
    if (look && (amsa_verdict_at_end(&settings->stop, trial, &record->score) != AMSA_UNCONVERGED ||
                 !amsa_verdict_is_in_doubt(&settings->stop, trial, &record->score, narrowing)))
      break;
    self->run->ensemble.scored[i] = -1;
    AMSA_TRY(score(self, i, SCORE_SHARE * (1 << 2 * look), error));
  }
  return AMSA_OK;
}

static int score_last_iterates(loop *self, bool stopping, amsa_error *error) {
  const amsa_run *run = self->run;
  const amsa_ensemble *ensemble = &run->ensemble;
  self->run->stopping.busy_since = amsa_clock();
  for (int64_t i = 0; i < ensemble->share.count; i++) {
    amsa_record *record = &ensemble->records[i];
    double share = record->status == AMSA_RUNNING ? SCORE_SHARE
                                                  : share_at_point(self, record->trial->iteration);
    AMSA_TRY(score(self, i, share, error));
    if (record->status != AMSA_RUNNING) continue;
    if (!stopping) AMSA_TRY(settle_doubt(self, i, error));
    bool scored = ensemble->scored[i] == ensemble->trials[i].iteration;
    record->status = stopping || !scored
                         ? AMSA_STOPPED
                         : amsa_verdict_at_end(&run->settings.stop, record->trial, &record->score);
  }
  return AMSA_OK;
}

/* The last iterate ends the history, but a resume must not see a point that is off the schedule. */
static int add_provisional_point(loop *self, amsa_error *error) {
  amsa_run *run = self->run;
  if (last_point(&run->timeline) == run->iteration) return AMSA_OK;
  for (int64_t i = 0; i < run->ensemble.share.count; i++)
    if (run->ensemble.trials[i].iteration == run->iteration &&
        run->ensemble.records[i].points == run->timeline.points)
      AMSA_TRY(amsa_record_add_point(&run->ensemble.records[i], error));
  run->timeline.provisional = true;
  return amsa_timeline_add(&run->timeline, run->iteration, amsa_run_seconds(run), error);
}

/* A trial that there was no time to score reports the latest score in its history. */
static void recall_score(const amsa_timeline *timeline, amsa_record *record) {
  amsa_score *score = &record->score;
  size_t bytes = (size_t)record->trial->problem->outline.metrics * sizeof(double);
  for (int64_t point = record->points - 1; bytes && point >= 0 && isnan(score->metric[0]);
       point--) {
    const double *row = record->rows + point * record->width;
    if (isnan(row[0])) continue;
    memcpy(score->metric, row, bytes);
    score->iteration = timeline->iteration[point];
    score->missing = NULL;
  }
}

static int finish(loop *self, amsa_error *error) {
  bool stopping = work_remains(self);
  bool hurried = stopping && (self->round.request == AMSA_STOP_NOW || self->round.interrupted ||
                              self->score_seconds > AMSA_GRACE_SECONDS);
  self->run->cut_short = self->round.interrupted;
  if (self->round.request > self->run->stopping.request)
    self->run->stopping.request = (int)self->round.request;
  self->round = (round_summary){.interrupted = hurried};
  int code = score_last_iterates(self, stopping, error);
  if (!code) code = add_provisional_point(self, error);
  amsa_run *run = self->run;
  for (int64_t i = 0; !code && i < run->ensemble.share.count; i++)
    if (run->ensemble.scored[i] != run->ensemble.trials[i].iteration)
      recall_score(&run->timeline, &run->ensemble.records[i]);
  AMSA_TRY(end_round(self, code, error));
  run->status = stopping || self->round.interrupted ? AMSA_STOPPED : AMSA_CONVERGED;
  if (run->status == AMSA_STOPPED)
    snprintf(run->reason, sizeof run->reason, "%s",
             amsa_stop_reason((amsa_stop_cause)self->round.cause));
  return AMSA_OK;
}

static int run_rounds(loop *self, amsa_error *error) {
  AMSA_TRY(end_round(self, AMSA_OK, error));
  if (any_under_way(self)) self->first_iteration = current(self);
  while (work_remains(self)) {
    AMSA_TRY(run_round(self, error));
    if (self->round.request) break;
  }
  return finish(self, error);
}

int amsa_run_iterate(amsa_run *run, amsa_error *error) {
  const amsa_share *share = &run->ensemble.share;
  loop self = {.run = run, .length = 1, .since = amsa_clock()};
  self.next_save = run->unsaved ? INFINITY : self.since + run->settings.output.checkpoint_seconds;
  run->stopping.several = share->ranks < run->world.size;
  int code = run_rounds(&self, error);
  amsa_stopping_close(&run->stopping);
  return code;
}
