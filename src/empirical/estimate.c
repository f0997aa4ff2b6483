#include "empirical/estimate.h"

#include "base/isa.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = AMSA_MOST_FEATURES };

/* Slopes are shrunk as if by so many more samples without any. */
static const double prior_samples = 4;

/* A row's p and B at one time, as [1 + features][successor]. */
static double *fit_of(const amsa_estimate *self, int64_t pair, int64_t time, int features) {
  int64_t layers = amsa_tally_layers(self->truth->info), first = self->start[pair];
  int64_t count = self->start[pair + 1] - first;
  return self->coefficient + (first * layers + time % layers * count) * (1 + features);
}

static inline void add_multiple(int64_t count, double a, const double *restrict x,
                                double *restrict y) {
  for (int64_t i = 0; i < count; i++) y[i] += a * x[i];
}

/* y += x B, for B as [n][count] */
AMSA_VECTORISED(static, add_slopes,
                (int n, int64_t count, const double *x, const double *slopes, double *y),
                (n, count, x, slopes, y)) {
  for (int k = 0; k < n; k++) add_multiple(count, x[k], slopes + k * count, y);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const amsa_estimate *self = data;
  const amsa_model *truth = self->truth;
  int64_t node = amsa_space_node(&truth->space, state, field->population) -
                 truth->space.first_tile * AMSA_LANES;
  int64_t pair = node * truth->actions + action, count = self->start[pair + 1] - self->start[pair];
  int features = amsa_count_features(truth->info);
  const double *fit = fit_of(self, pair, field->time, features);
  double x[MOST], total = 0;
  for (int64_t i = 0; i < count; i++) {
    next[i] = self->successor[self->start[pair] + i];
    probability[i] = fit[i];
  }
  if (features) {
    amsa_read_features(truth->info, field, x);
    add_slopes(features, count, x, fit + count, probability);
  }
  for (int64_t i = 0; i < count; i++)
    total += probability[i] = probability[i] > 0 ? probability[i] : 0;
  for (int64_t i = 0; i < count; i++)
    probability[i] = total > 0 ? probability[i] / total : 1 / (double)count;
  return (int)count;
}

/* ---- The regression of one row ---- */

/* Cholesky's factor of a covariance, in place. A feature that never varied gets a zero row. */
static void factorise(int n, double a[MOST][MOST]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double rest = a[i][j];
      for (int k = 0; k < j; k++) rest -= a[i][k] * a[j][k];
      a[i][j] = j == i ? sqrt(fmax(rest, 0)) : a[j][j] > 0 ? rest / a[j][j] : 0;
    }
}

static inline void divide(int64_t count, double pivot, double *x) {
  double factor = pivot > 0 ? 1 / pivot : 0;
  for (int64_t i = 0; i < count; i++) x[i] *= factor;
}

/* For all of a row's successors at once: x is [n][count]. */
AMSA_VECTORISED(static, substitute, (int n, double a[MOST][MOST], int64_t count, double *x),
                (n, a, count, x)) {
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < i; k++) add_multiple(count, -a[i][k], x + k * count, x + i * count);
    divide(count, a[i][i], x + i * count);
  }
  for (int i = n - 1; i >= 0; i--) {
    for (int k = i + 1; k < n; k++) add_multiple(count, -a[k][i], x + k * count, x + i * count);
    divide(count, a[i][i], x + i * count);
  }
}

static int64_t state_of(const amsa_space *space, double next) {
  int64_t node = (int64_t)next;
  return node / AMSA_LANES / space->populations * AMSA_LANES + node % AMSA_LANES;
}

/* Fits a row at one time from its `count` entries, of which the last are its moments. */
static void regress(amsa_estimate *self, const amsa_tallies *tallies, const double *entry,
                    int64_t count, int64_t pair) {
  int n = tallies->features;
  int64_t width = amsa_tallies_width(tallies);
  double samples = 0, mean[MOST], covariance[MOST][MOST];
  for (int64_t i = 0; i < count - n; i++) samples += entry[i * width + AMSA_TALLY_SUMS];
  const double *moments = entry + (count - n) * width + AMSA_TALLY_SUMS;
  for (int j = 0; j < n; j++) {
    mean[j] = moments[j * width] / samples;
    for (int k = 0; k <= j; k++)
      covariance[j][k] = moments[j * width + 1 + k] / samples - mean[j] * mean[k];
    covariance[j][j] *= 1 + prior_samples / samples;
    covariance[j][j] += 1e-10 * mean[j] * mean[j]; /* which outweighs its rounding */
  }
  factorise(n, covariance);
  const int64_t *successor = self->successor + self->start[pair];
  int64_t listed = self->start[pair + 1] - self->start[pair];
  double *fit = fit_of(self, pair, (int64_t)entry[AMSA_TALLY_ROW], n);
  for (int64_t i = 0, at = 0; i < count - n; i++, entry += width) {
    while (successor[at] != state_of(&self->truth->space, entry[AMSA_TALLY_NEXT])) at++;
    fit[at] = entry[AMSA_TALLY_SUMS] / samples;
    for (int k = 0; k < n; k++)
      fit[(1 + k) * listed + at] = entry[AMSA_TALLY_SUMS + 1 + k] / samples - fit[at] * mean[k];
  }
  if (!n) return;
  substitute(n, covariance, listed, fit + listed);
  for (int k = 0; k < n; k++) mean[k] = -mean[k];
  add_slopes(n, listed, mean, fit + listed, fit);
}

/* ---- All rows ---- */

static int64_t pair_of(const amsa_model *truth, const double *entry) {
  return (int64_t)entry[AMSA_TALLY_ROW] / amsa_tally_layers(truth->info) -
         truth->space.first_tile * AMSA_LANES * truth->actions;
}

static int ascending(const void *left, const void *right) {
  int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

/* A row has one list for all times. Returns the length of the longest. */
static int64_t list_successors(amsa_estimate *self, const amsa_tallies *tallies) {
  const amsa_model *truth = self->truth;
  int64_t width = amsa_tallies_width(tallies), longest = 1, at = 0;
  for (int64_t pair = 0; pair < truth->table; pair++) {
    int64_t *list = self->successor + self->start[pair], listed = 0, distinct = 1;
    for (; at < tallies->length && pair_of(truth, tallies->entry + at * width) == pair; at++) {
      double next = tallies->entry[at * width + AMSA_TALLY_NEXT];
      if (next < AMSA_MOMENT) list[listed++] = state_of(&truth->space, next);
    }
    if (!listed) list[0] = amsa_node_state(&truth->space, pair / truth->actions);
    if (amsa_tally_layers(truth->info) > 1) qsort(list, (size_t)listed, sizeof *list, ascending);
    for (int64_t i = 1; i < listed; i++)
      if (list[i] != list[distinct - 1]) list[distinct++] = list[i];
    self->start[pair + 1] = self->start[pair] + distinct;
    if (distinct > longest) longest = distinct;
  }
  return longest;
}

static int fit_rows(amsa_estimate *self, const amsa_tallies *tallies, amsa_arena *arena,
                    double *longest, amsa_error *error) {
  const amsa_model *truth = self->truth;
  self->start = AMSA_NEW(arena, int64_t, truth->table + 1);
  self->successor = AMSA_NEW(arena, int64_t, tallies->length + truth->table);
  AMSA_TRY(amsa_arena_check(arena, error));
  *longest = (double)list_successors(self, tallies);
  int64_t width = amsa_tallies_width(tallies), each = amsa_tally_layers(truth->info);
  self->coefficient = AMSA_NEW(arena, double, self->start[truth->table] * each * (width - 2));
  AMSA_TRY(amsa_arena_check(arena, error));
  for (int64_t first = 0, end = 0; first < tallies->length; first = end) {
    const double *entry = tallies->entry + first * width;
    while (end < tallies->length && tallies->entry[end * width] == entry[AMSA_TALLY_ROW]) end++;
    regress(self, tallies, entry, end - first, pair_of(truth, entry));
  }
  return AMSA_OK;
}

int amsa_estimate_open(amsa_estimate *self, amsa_model *truth, const amsa_tallies *tallies,
                       amsa_error *error) {
  const amsa_comm *comm = truth->space.comm;
  *self = (amsa_estimate){.model = *truth, .truth = truth, .game = *truth->game};
  amsa_model *model = &self->model;
  model->arena = (amsa_arena){0};
  double longest = 1;
  AMSA_TRY(amsa_comm_agree(comm, fit_rows(self, tallies, &model->arena, &longest, error), error));
  amsa_comm_max(comm, 1, &longest);
  amsa_game_info *info = &self->game.info;
  info->successors = (int64_t)longest;
  info->mean_successors = fmin(info->mean_successors, longest);
  self->game.calls.transition = transition;
  self->game.abandons = NULL;
  return amsa_model_replace_rows(model, &self->game, self, error);
}

void amsa_estimate_close(amsa_estimate *self) {
  if (self->truth && !self->truth->fault.code) self->truth->fault = self->model.fault;
  amsa_model_close(&self->model);
  self->truth = NULL;
}
