/* With the entropy weight w > 0, the equilibrium is the root, up to a constant for each player, of
 *
 *   R_1 = w log pi - Q phi,    R_2 = w log phi + Q' pi.
 *
 * Newton's method finds it from a near guess, and else by following it down from a large w. */
#include "systems/markov_game/stage.h"

#include "base/elementary.h"
#include "linalg/dense.h"

/* In units of the payoffs' range. A smaller entropy is lost in Newton's rounding errors. */
static const double least_entropy = 1e-9, tolerance = 1e-14;

void amsa_stage_allocate(amsa_stage *stage, int64_t n, amsa_arena *arena) {
  stage->matrix = AMSA_NEW(arena, double, n *n);
  stage->variable = AMSA_NEW(arena, int64_t, n);
  double **lists[] = {&stage->logits,    &stage->policy, &stage->residual,
                      &stage->direction, &stage->origin, &stage->saved};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) *lists[i] = AMSA_NEW(arena, double, n);
}

/* Makes the logits the logarithms of their softmax. */
static void normalise(int64_t count, double *logits, double *policy) {
  double top = -INFINITY, total = 0;
  for (int64_t i = 0; i < count; i++) top = logits[i] > top ? logits[i] : top;
  for (int64_t i = 0; i < count; i++) total += policy[i] = amsa_exp_inline(logits[i] -= top);
  double log_total = amsa_log_inline(total);
  for (int64_t i = 0; i < count; i++) policy[i] /= total, logits[i] -= log_total;
}

/* Subtracts the middle of the range, and returns half the range, or NaN. */
static double centre(int64_t count, double *x, double *middle) {
  double least = x[0], most = x[0];
  for (int64_t i = 1; i < count; i++)
    least = x[i] < least ? x[i] : least, most = x[i] > most ? x[i] : most;
  *middle = least / 2 + most / 2;
  for (int64_t i = 0; i < count; i++) x[i] -= *middle;
  return most / 2 - least / 2;
}

/* Sets the policy and the residual from the logits, and returns the residual's size. */
static double find_residual(amsa_stage *stage, double w) {
  int64_t rows = stage->rows, columns = stage->columns;
  double *pi = stage->policy, *phi = pi + rows, *r1 = stage->residual, *r2 = r1 + rows, middle = 0;
  normalise(rows, stage->logits, pi);
  normalise(columns, stage->logits + rows, phi);
  for (int64_t i = 0; i < rows + columns; i++) r1[i] = w * stage->logits[i];
  for (int64_t a = 0; a < rows; a++)
    for (int64_t b = 0; b < columns; b++) {
      r1[a] -= stage->payoff[a * columns + b] * phi[b];
      r2[b] += stage->payoff[a * columns + b] * pi[a];
    }
  return centre(rows, r1, &middle) + centre(columns, r2, &middle);
}

/* The derivative of a softmax p is diag(p) - p p'. */
static void find_jacobian(amsa_stage *stage, double w) {
  int64_t rows = stage->rows, columns = stage->columns, n = rows + columns;
  memset(stage->matrix, 0, (size_t)(n * n) * sizeof(double));
  for (int64_t i = 0; i < n; i++) {
    bool first = i < rows;
    const double *payoff = stage->payoff + (first ? i * columns : i - rows);
    int64_t from = first ? rows : 0, count = first ? columns : rows, stride = first ? 1 : columns;
    double *row = stage->matrix + i * n, *other = stage->policy + from, mean = 0;
    for (int64_t j = 0; j < count; j++) mean += payoff[j * stride] * other[j];
    for (int64_t j = 0; j < count; j++)
      row[from + j] = (first ? -1 : 1) * other[j] * (payoff[j * stride] - mean);
    row[i] = w;
  }
}

/* Returns the new residual's size, or NaN if no step of reasonable length lowers it. */
static double newton_step(amsa_stage *stage, double w, double size) {
  int64_t n = stage->rows + stage->columns;
  find_jacobian(stage, w);
  memcpy(stage->direction, stage->residual, (size_t)n * sizeof(double));
  memcpy(stage->origin, stage->logits, (size_t)n * sizeof(double));
  amsa_dense_solve(n, stage->matrix, stage->direction);
  for (int shortening = 1; shortening <= 16; shortening *= 2) {
    for (int64_t i = 0; i < n; i++)
      stage->logits[i] = stage->origin[i] - stage->direction[i] / shortening;
    double next = find_residual(stage, w);
    if (next < size * (1 - 0.1 / shortening)) return next;
  }
  return NAN;
}

/* Brings the residual down to `enough`, or else leaves the logits as they were. */
static bool newton(amsa_stage *stage, double w, double enough) {
  size_t bytes = (size_t)(stage->rows + stage->columns) * sizeof(double);
  memcpy(stage->saved, stage->logits, bytes);
  double size = find_residual(stage, w);
  for (int steps = 0; size > enough && steps < 12; steps++) size = newton_step(stage, w, size);
  if (!(size <= enough)) memcpy(stage->logits, stage->saved, bytes);
  return size <= enough;
}

static void follow_entropy_down(amsa_stage *stage, double w) {
  memset(stage->logits, 0, (size_t)(stage->rows + stage->columns) * sizeof(double));
  double reached = 4, ratio = 0.25;
  for (int tries = 0; reached > w && tries < 200; tries++) {
    double next = fmax(w, reached * ratio);
    bool found = newton(stage, next, fmax(1e-4 * next, tolerance));
    if (found) reached = next;
    ratio = found ? fmax(ratio * ratio, 0.1) : sqrt(ratio);
  }
  newton(stage, w, tolerance);
}

static double value_of(amsa_stage *stage, double w) {
  int64_t rows = stage->rows, columns = stage->columns;
  const double *policy = stage->policy;
  double value = 0;
  for (int64_t a = 0; a < rows; a++) {
    double mean = -w * stage->logits[a];
    for (int64_t b = 0; b < columns; b++) mean += stage->payoff[a * columns + b] * policy[rows + b];
    value += policy[a] * mean;
  }
  for (int64_t i = rows; i < rows + columns; i++) value += w * policy[i] * stage->logits[i];
  return value;
}

double amsa_stage_solve(amsa_stage *stage, double entropy) {
  int64_t entries = stage->rows * stage->columns;
  double middle = 0, unit = fmax(centre(entries, stage->payoff, &middle), entropy);
  if (unit == 0) unit = 1;
  for (int64_t i = 0; i < entries; i++) stage->payoff[i] /= unit;
  double w = entropy / unit;
  if (w < least_entropy) {
    amsa_stage_simplex(stage, 1);
    for (int64_t i = 0; i < stage->rows + stage->columns; i++)
      stage->logits[i] = stage->policy[i] > 0 ? amsa_log(stage->policy[i]) : AMSA_NEVER;
  } else if (!newton(stage, w, tolerance)) {
    follow_entropy_down(stage, w);
    find_residual(stage, w);
  }
  return middle + unit * value_of(stage, w);
}
