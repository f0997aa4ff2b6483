#include "empirical/interval.h"

#include "base/interval.h"

enum { LEAST_SPLITS = 3, MOST_SPLITS = 20 };

/* The halves' figures, with how far two halves lie from their mean: a standard error. */
typedef struct {
  double least, most, sum, squares;
  int splits;
} spread;

static void add_pair(spread *self, double one, double other) {
  self->least = fmin(self->splits ? self->least : one, fmin(one, other));
  self->most = fmax(self->splits ? self->most : one, fmax(one, other));
  self->sum += (one + other) / 2;
  self->squares += (one - other) * (one - other) / 4;
  self->splits++;
}

/* The extremes of a few splits cover too little, so they are widened to Student's interval. */
static amsa_interval widen(const spread *self) {
  double mean = self->sum / self->splits;
  double margin = amsa_student_quantile(self->splits) * sqrt(self->squares / self->splits);
  return (amsa_interval){fmin(self->least, mean - margin), fmax(self->most, mean + margin)};
}

/* So many that they take about as long as the samples did, in reads of a transition. */
static int count_splits(const amsa_holdout *holdout, const amsa_fitted *whole) {
  const amsa_model *model = &whole->estimate.model;
  double entries = amsa_game_rows(model->info) * model->info->mean_successors;
  double passes = (double)(model->passes - holdout->explorer.model->passes);
  double work = entries * (100 + passes * (model->moving ? 10 : 1));
  if (whole->dp.chain.direct_first) work += 5 * whole->dp.chain.direct.work;
  return (int)fmin(fmax(10 * holdout->batch.samples / (3 * work), LEAST_SPLITS), MOST_SPLITS);
}

static bool score_split(amsa_holdout *holdout, const amsa_gap_calls *calls, int split, spread *own,
                        spread *crossed) {
  amsa_fitted fitted[2] = {0};
  double exploitability[2], gaps[2][AMSA_MOST_GAPS] = {{0}};
  bool found = true;
  for (int half = 0; found && half < 2; half++)
    found = amsa_holdout_fit(holdout, split, half, &fitted[half]) &&
            calls->respond(calls->context, &fitted[half], half, &exploitability[half]);
  for (int half = 0; found && half < 2; half++)
    found = calls->cross(calls->context, &fitted[half], half, gaps[half]);
  for (int half = 0; half < 2; half++) amsa_fitted_close(holdout, &fitted[half]);
  if (!found) return false;
  add_pair(own, exploitability[0], exploitability[1]);
  for (int i = 0; i < AMSA_MOST_GAPS; i++) add_pair(&crossed[i], gaps[0][i], gaps[1][i]);
  return true;
}

bool amsa_holdout_interval(amsa_holdout *holdout, const amsa_fitted *whole, double estimate,
                           const amsa_gap_calls *calls, amsa_interval *interval) {
  spread own = {0}, crossed[AMSA_MOST_GAPS] = {{0}};
  for (int split = count_splits(holdout, whole); split > 0; split--)
    if (!score_split(holdout, calls, split, &own, crossed)) return false;
  *interval = (amsa_interval){0, fmax(widen(&own).high, estimate)};
  for (int i = 0; i < AMSA_MOST_GAPS; i++)
    interval->low = fmax(interval->low, widen(&crossed[i]).low);
  interval->low = fmin(interval->low, estimate);
  return true;
}
