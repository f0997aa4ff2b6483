/* The run loop. All trials advance in rounds, each of which ends in one reduction. The clock
 * chooses a round's length, so nothing that is saved may depend on it: trials are scored and judged
 * only at history points, which end a round wherever they fall. */
#include "run/run.h"
#include "solver/history_points.h"

#include <inttypes.h>
#include <math.h>

#define ROUND_SECONDS 0.05
#define RUN_TO_SAVE_RATIO 25

/* What the ranks tell each other after a round: of each entry, the largest. */
typedef struct news {
  double failed, wish, cause, interrupted, save_due, report_due;
  double furthest, most_points;         /* of all trials */
  double minus_iteration, minus_points; /* of those under way; -infinity if there are none */
  double value;                         /* their stop metric at their last point */
  double advance_seconds, score_seconds;
} news;

typedef struct loop {
  amsa_run *run;
  amsa_job *job;
  news news; /* this rank's during a round, and afterwards the world's */
  int64_t length;
  double score_seconds;  /* of the last scoring */
  double saving_seconds; /* of all checkpoints so far */
  double next_save, next_report;
  double since;
  int64_t first_iteration;
  bool warned;
} loop;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static bool any_under_way(const loop *self) { return isfinite(self->news.minus_iteration); }

/* The iteration of the slowest trial under way. Trials differ only after a resume that let a
 * converged one go on: it catches up along the points that the others left. */
static int64_t current(const loop *self) { return (int64_t)-self->news.minus_iteration; }

static int64_t last_point(const amsa_timeline *timeline) {
  return timeline->points ? timeline->iteration[timeline->points - 1] : -1;
}

static int64_t next_point(const loop *self) {
  const amsa_timeline *timeline = &self->job->timeline;
  int64_t point = (int64_t)-self->news.minus_points, from = last_point(timeline) + 1;
  if (point < timeline->points) return timeline->iteration[point];
  if (from < self->job->iteration) from = self->job->iteration;
  return amsa_next_history_point(self->job->settings.output.metrics_every, from);
}

static bool work_remains(const loop *self) {
  return any_under_way(self) &&
         (current(self) < self->job->settings.stop.budget || next_point(self) == current(self));
}

/* Ends a round: shares the news, and agrees on `code`. */
static int meet(loop *self, int code, amsa_error *error) {
  const amsa_crew *crew = &self->job->crew;
  news *all = &self->news;
  all->failed = code != AMSA_OK;
  all->wish = amsa_watch_poll(&self->run->watch);
  all->cause = self->run->watch.cause;
  all->save_due = amsa_clock() >= self->next_save;
  all->report_due = amsa_clock() >= self->next_report;
  all->furthest = all->most_points = 0;
  all->minus_iteration = all->minus_points = all->value = -INFINITY;
  for (int64_t i = 0; i < crew->share.count; i++) {
    const amsa_record *record = &crew->records[i];
    double iteration = (double)crew->trials[i].iteration, points = (double)record->points;
    all->furthest = fmax(all->furthest, iteration);
    all->most_points = fmax(all->most_points, points);
    if (record->status != AMSA_RUNNING) continue;
    all->minus_iteration = fmax(all->minus_iteration, -iteration);
    all->minus_points = fmax(all->minus_points, -points);
    all->value = fmax(all->value, amsa_job_metric_at(self->job, record, record->points - 1));
  }
  amsa_watch_max(&self->run->watch, sizeof *all / sizeof(double), (double *)all);
  if (all->interrupted && all->wish == AMSA_GO_ON) all->wish = AMSA_STOP_SOON;
  self->job->iteration = (int64_t)all->furthest;
  return all->failed ? amsa_comm_agree(&self->run->world, code, error) : AMSA_OK;
}

static int advance(loop *self, int64_t until, amsa_error *error) {
  amsa_crew *crew = &self->job->crew;
  double since = self->run->watch.busy_since = amsa_clock();
  for (int64_t i = 0; i < crew->share.count && !self->news.interrupted; i++) {
    amsa_trial *trial = &crew->trials[i];
    if (crew->records[i].status != AMSA_RUNNING || trial->iteration >= until) continue;
    bool diverged = false;
    trial->should_stop = amsa_watch_interrupts;
    trial->stop_context = &self->run->watch;
    crew->scored[i] = -1; /* also an iteration that fails may overwrite the solution */
    AMSA_TRY(amsa_trial_advance(trial, until, &diverged, error));
    if (diverged) crew->records[i].status = AMSA_DIVERGED;
    if (trial->interrupted) self->news.interrupted = true;
  }
  self->news.advance_seconds = amsa_clock() - since;
  return AMSA_OK;
}

/* Scores a trial in full, unless a stop has cut this round's scoring short. */
static int score(loop *self, int64_t i, amsa_error *error) {
  amsa_budget budget = {.passes = self->job->settings.passes,
                        .should_stop = amsa_watch_interrupts,
                        .context = &self->run->watch};
  /* Many quick scorings never ask for a stop themselves. A communicator with several trials is one
   * rank. */
  if (i > 0 && amsa_watch_interrupts(budget.context)) self->news.interrupted = true;
  amsa_trial *trials = self->job->crew.trials;
  if (isnan(trials[i].yardstick)) trials[i].yardstick = trials[0].yardstick;
  AMSA_TRY(amsa_crew_score(&self->job->crew, i, self->news.interrupted ? NULL : &budget, error));
  if (budget.interrupted) self->news.interrupted = true;
  return AMSA_OK;
}

/* A user who waits for a tolerance should hear early that it cannot be tested. */
static void warn_if_untested(loop *self, const amsa_record *record, amsa_error *error) {
  const amsa_settings *settings = &self->job->settings;
  bool absolute = !isnan(settings->stop.tolerance);
  int metric = absolute ? settings->stop.metric : settings->problem.outline.metrics - 1;
  if (self->warned || (!absolute && isnan(settings->stop.relative)) || !record->score.missing ||
      !isnan(record->score.metric[metric]) || self->job->crew.share.group != 0)
    return;
  self->warned = true;
  amsa_note(error, "stop.%s cannot be tested at iteration %" PRId64 ": %s",
            absolute ? "tolerance" : "relative", record->trial->iteration, record->score.missing);
}

/* A trial whose scoring is interrupted lacks the point, and so comes back to it on resume. */
static int add_point(loop *self, int64_t iteration, int64_t point, amsa_error *error) {
  amsa_crew *crew = &self->job->crew;
  self->run->watch.busy_since = amsa_clock();
  int code = AMSA_OK;
  for (int64_t i = 0; i < crew->share.count; i++) {
    amsa_record *record = &crew->records[i];
    if (record->status != AMSA_RUNNING || record->points != point ||
        crew->trials[i].iteration != iteration)
      continue;
    AMSA_TRY(score(self, i, error));
    if (self->news.interrupted) break;
    if (!code) code = amsa_record_add_point(record, error);
    warn_if_untested(self, record, error);
    if (!code) record->status = amsa_job_verdict(self->job, record, record->score.provisional);
  }
  self->news.score_seconds = amsa_clock() - self->run->watch.busy_since;
  return code;
}

/* It grows slowly, since a method's iterations may be cheap for a while and then dear. */
static void choose_length(loop *self, int64_t iterations) {
  if (iterations == 0) return;
  double fitting = ROUND_SECONDS * (double)iterations / (self->news.advance_seconds + 1e-9);
  self->length =
      (int64_t)fmax(1, fmin(fitting, fmax((double)self->length, 2 * (double)iterations)));
}

static int save(loop *self, bool snapshot, amsa_error *error) {
  double since = amsa_clock();
  AMSA_TRY(amsa_job_save(self->run, snapshot, error));
  double seconds = self->run->watch.save_seconds = amsa_clock() - since;
  if (snapshot) return AMSA_OK;
  /* Not before the run is long enough for all saves so far, and one more like the last. */
  self->saving_seconds += seconds;
  self->next_save = fmax(amsa_clock() + self->job->settings.output.checkpoint_seconds,
                         self->since + RUN_TO_SAVE_RATIO * (self->saving_seconds + seconds));
  return AMSA_OK;
}

static void report(loop *self) {
  const amsa_run *run = self->run;
  const amsa_settings *settings = &self->job->settings;
  double now = amsa_clock();
  if (!self->news.report_due) return;
  self->next_report = now + ROUND_SECONDS / 2;
  if (!run->report || !any_under_way(self)) return;
  double rate = (double)(current(self) - self->first_iteration) / (now - self->since);
  double left = (double)(settings->stop.budget - current(self)) / rate;
  amsa_progress progress = {.size = sizeof progress,
                            .iteration = current(self),
                            .iterations = settings->stop.budget,
                            .seconds = now - self->job->began,
                            .rate = rate,
                            .seconds_left =
                                fmax(0, fmin(left, amsa_watch_deadline(&run->watch) - now)),
                            .metric = settings->stop_metric,
                            .value = self->news.value == -INFINITY ? NAN : self->news.value};
  run->report(run->report_context, &progress);
}

static int play_round(loop *self, amsa_error *error) {
  amsa_job *job = self->job;
  int64_t from = current(self), point = (int64_t)-self->news.minus_points, due = next_point(self);
  int64_t every = job->unsaved ? 0 : job->settings.output.snapshot_every;
  int64_t snapshot = every ? amsa_next_history_point(every, job->iteration + 1) : INT64_MAX;
  int64_t until =
      least(least(from + self->length, job->settings.stop.budget), least(due, snapshot));

  self->news = (news){0};
  int code = advance(self, until, error);
  if (!code && until == due) code = add_point(self, due, point, error);
  AMSA_TRY(meet(self, code, error));

  if (self->news.most_points > (double)job->timeline.points) {
    code = amsa_timeline_add(&job->timeline, due, amsa_job_seconds(job), error);
    AMSA_TRY(amsa_comm_agree(&self->run->world, code, error));
  }
  if (until == due) self->score_seconds = self->news.score_seconds;
  choose_length(self, until - from);
  self->run->watch.round_seconds = self->news.advance_seconds;
  if (job->iteration == snapshot) AMSA_TRY(save(self, true, error));
  if (self->news.save_due && !self->news.wish && work_remains(self))
    AMSA_TRY(save(self, false, error));
  report(self);
  return AMSA_OK;
}

static int score_last_iterates(loop *self, bool stopping, amsa_error *error) {
  const amsa_job *job = self->job;
  const amsa_crew *crew = &job->crew;
  self->run->watch.busy_since = amsa_clock();
  for (int64_t i = 0; i < crew->share.count; i++) {
    amsa_record *record = &crew->records[i];
    AMSA_TRY(score(self, i, error));
    if (record->status != AMSA_RUNNING) continue;
    bool scored = crew->scored[i] == crew->trials[i].iteration;
    record->status = stopping || !scored
                         ? AMSA_STOPPED
                         : amsa_verdict_at_end(&job->settings.stop, record->trial, &record->score);
  }
  return AMSA_OK;
}

/* The last iterate ends the history, but a resume must not see a point that is off the schedule. */
static int add_provisional_point(loop *self, amsa_error *error) {
  amsa_job *job = self->job;
  if (last_point(&job->timeline) == job->iteration) return AMSA_OK;
  for (int64_t i = 0; i < job->crew.share.count; i++)
    if (job->crew.trials[i].iteration == job->iteration &&
        job->crew.records[i].points == job->timeline.points)
      AMSA_TRY(amsa_record_add_point(&job->crew.records[i], error));
  job->timeline.provisional = true;
  return amsa_timeline_add(&job->timeline, job->iteration, amsa_job_seconds(job), error);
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
  bool hurried = stopping && (self->news.wish == AMSA_STOP_NOW || self->news.interrupted ||
                              self->score_seconds > AMSA_GRACE_SECONDS);
  self->job->cut_short = self->news.interrupted;
  if (self->news.wish > self->run->watch.wish) self->run->watch.wish = (int)self->news.wish;
  self->news = (news){.interrupted = hurried};
  int code = score_last_iterates(self, stopping, error);
  if (!code) code = add_provisional_point(self, error);
  amsa_job *job = self->job;
  for (int64_t i = 0; !code && i < job->crew.share.count; i++)
    if (job->crew.scored[i] != job->crew.trials[i].iteration)
      recall_score(&job->timeline, &job->crew.records[i]);
  AMSA_TRY(meet(self, code, error));
  job->status = stopping || self->news.interrupted ? AMSA_STOPPED : AMSA_CONVERGED;
  if (job->status == AMSA_STOPPED)
    snprintf(job->reason, sizeof job->reason, "%s",
             amsa_stop_reason((amsa_stop_cause)self->news.cause));
  return AMSA_OK;
}

static int play(loop *self, amsa_error *error) {
  AMSA_TRY(meet(self, AMSA_OK, error));
  if (any_under_way(self)) self->first_iteration = current(self);
  while (work_remains(self)) {
    AMSA_TRY(play_round(self, error));
    if (self->news.wish) break;
  }
  return finish(self, error);
}

int amsa_job_iterate(amsa_run *run, amsa_error *error) {
  amsa_job *job = &run->job;
  const amsa_share *share = &job->crew.share;
  loop self = {.run = run, .job = job, .length = 1, .since = amsa_clock()};
  self.next_save = job->unsaved ? INFINITY : self.since + job->settings.output.checkpoint_seconds;
  run->watch.several = share->ranks < run->world.size;
  int code = play(&self, error);
  amsa_watch_close(&run->watch);
  return code;
}
