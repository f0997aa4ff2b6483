/* Three parts: the simplex method, the Nash equilibrium beside huge payoffs, and Newton's method
 * for a game with an entropy.
 *
 * A matrix game is a linear program. With the payoffs raised to be positive, player 2's policy is
 * proportional to the y >= 0 that maximises sum y under Q y <= 1, and player 1's to its dual.
 *
 * The tableau has a row for each basic variable and a column for each other one, then the objective
 * and the right-hand side. Variables are numbered as the actions: the slacks first, then y. */
#include "systems/markov_game/stage.h"

#include "base/elementary.h"
#include "linalg/dense.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const double rounding = 1e-14;

/* The column of the steepest gain, or -1 at the optimum. */
static int64_t entering(const amsa_stage *stage) {
  const double *objective = stage->matrix + stage->rows * (stage->columns + 1);
  int64_t best = 0;
  for (int64_t j = 1; j < stage->columns; j++) best = objective[j] < objective[best] ? j : best;
  return objective[best] < -rounding ? best : -1;
}

/* Harris's ratio test (1973): of the rows that block first but for rounding, the largest pivot. */
static int64_t leaving(const amsa_stage *stage, int64_t column) {
  int64_t width = stage->columns + 1, best = -1;
  const double *entry = stage->matrix + column, *side = stage->matrix + stage->columns;
  double reach = INFINITY, largest = 0;
  for (int64_t i = 0; i < stage->rows * width; i += width)
    if (entry[i] > 0) reach = fmin(reach, (fmax(side[i], 0) + rounding) / entry[i]);
  for (int64_t i = 0; i < stage->rows * width; i += width)
    if (entry[i] > largest && side[i] <= reach * entry[i]) largest = entry[i], best = i / width;
  return best;
}

AMSA_VECTORISED(static, exchange, (amsa_stage * stage, int64_t row, int64_t column),
                (stage, row, column)) {
  int64_t width = stage->columns + 1;
  double *chosen = stage->matrix + row * width, pivot = chosen[column];
  chosen[column] = 1;
  for (int64_t j = 0; j < width; j++) chosen[j] /= pivot;
  for (int64_t i = 0; i <= stage->rows; i++) {
    if (i == row) continue;
    double *other = stage->matrix + i * width, factor = other[column];
    other[column] = 0;
    for (int64_t j = 0; j < width; j++) other[j] -= factor * chosen[j];
  }
  int64_t left = stage->variable[row];
  stage->variable[row] = stage->variable[stage->rows + column];
  stage->variable[stage->rows + column] = left;
}

static void read_policies(amsa_stage *stage) {
  int64_t rows = stage->rows, n = rows + stage->columns, width = stage->columns + 1;
  double total[2] = {0};
  for (int64_t place = 0; place < n; place++) {
    int64_t action = stage->variable[place];
    double amount = 0;
    if (place < rows && action >= rows) amount = stage->matrix[(place + 1) * width - 1];
    if (place >= rows && action < rows) amount = stage->matrix[rows * width + place - rows];
    total[action >= rows] += stage->policy[action] = fmax(amount, 0);
  }
  for (int64_t action = 0; action < n; action++) stage->policy[action] /= total[action >= rows];
}

/* How a payoff q enters the tableau: (q + margin |q|) / unit, within [-limit, limit], plus `raise`.
 */
typedef struct {
  double margin, unit, limit, raise;
} scaling;

static void fill_tableau(amsa_stage *stage, scaling by) {
  int64_t rows = stage->rows, columns = stage->columns;
  double *entry = stage->matrix;
  for (int64_t i = 0; i <= rows; i++) {
    for (int64_t j = 0; j < columns; j++) {
      double q = i < rows ? stage->payoff[i * columns + j] : 0;
      q = fmin(fmax((q + by.margin * fabs(q)) / by.unit, -by.limit), by.limit);
      *entry++ = i < rows ? q + by.raise : -1;
    }
    *entry++ = i < rows;
  }
  for (int64_t i = 0; i < rows + columns; i++) stage->variable[i] = i;
}

/* Sets `policy` to an equilibrium of the payoffs clipped to [-clip, clip]. */
static void simplex(amsa_stage *stage, double clip) {
  int64_t rows = stage->rows, columns = stage->columns;
  fill_tableau(stage, (scaling){.unit = clip, .limit = 1, .raise = 2});
  /* The limit only guards against cycling; the metrics would show a wrong answer. */
  for (int64_t pivots = 0; pivots < 100 * (rows + columns); pivots++) {
    int64_t column = entering(stage), row = column < 0 ? -1 : leaving(stage, column);
    if (row < 0) break;
    double *side = stage->matrix + row * (columns + 1) + columns;
    *side = fmax(*side, 0);
    exchange(stage, row, column);
  }
  read_policies(stage);
}

/* After that, for a game whose value is in [0,1], sets `policy` to what the same basis gives with
 * the true payoffs, each raised by `margin` times its size. Returns false if that is singular.
 * Complete pivoting takes the huge payoffs first, which then do not reach the other entries. */
static bool resolve(amsa_stage *stage, double margin) {
  int64_t rows = stage->rows, columns = stage->columns, pivots = 0;
  double *waiting = stage->origin; /* 1 for the actions of the basis that are not yet exchanged */
  for (int64_t place = 0; place < rows + columns; place++)
    waiting[stage->variable[place]] = (place < rows) != (stage->variable[place] < rows);
  for (int64_t i = 0; i < rows; i++) pivots += waiting[i] > 0;
  fill_tableau(stage, (scaling){.margin = margin, .unit = 1, .limit = INFINITY, .raise = 1});
  for (; pivots > 0; pivots--) {
    int64_t row = 0, column = 0;
    double largest = 0;
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; waiting[i] > 0 && j < columns; j++) {
        double size = waiting[rows + j] * fabs(stage->matrix[i * (columns + 1) + j]);
        if (size > largest) largest = size, row = i, column = j;
      }
    if (largest == 0) return false;
    exchange(stage, row, column);
    waiting[row] = waiting[rows + column] = 0;
  }
  read_policies(stage);
  return true;
}

/* A matrix game's Nash equilibrium, also beside huge payoffs, which would drown the others in the
 * simplex method. The value lies between the pure maximin and minimax. The payoffs are clipped ever
 * more narrowly around those, the supports that this gives are solved with the true payoffs, and
 * the pair with the least true gap is kept. */

static const double huge = 1e3; /* in units of the distance from maximin to minimax */

double amsa_stage_secure(const amsa_stage *stage, int player, int64_t *action) {
  int64_t count[2] = {stage->rows, stage->columns}, stride[2] = {stage->columns, 1};
  double best = -INFINITY, sign = player == 0 ? 1 : -1;
  for (int64_t a = 0; a < count[player]; a++) {
    double worst = INFINITY;
    for (int64_t b = 0; b < count[!player]; b++)
      worst = fmin(worst, sign * stage->payoff[a * stride[player] + b * stride[!player]]);
    if (worst > best) best = worst, *action = a;
  }
  return best;
}

typedef struct {
  amsa_stage *stage;
  double gap[2]; /* the most that the other player can get against each policy in stage->saved */
} search;

/* Keeps each player's half of stage->policy if it is the best so far. Returns whether the best are
 * an equilibrium but for rounding. */
static bool consider(search *best) {
  const amsa_stage *stage = best->stage;
  int64_t count[2] = {stage->rows, stage->columns}, stride[2] = {stage->columns, 1};
  for (int i = 0; i < 2; i++) {
    const double *policy = stage->policy + i * stage->rows;
    double most = -INFINITY;
    for (int64_t b = 0; b < count[!i]; b++) {
      double loss = 0;
      for (int64_t a = 0; a < count[i]; a++) {
        double payoff = stage->payoff[a * stride[i] + b * stride[!i]];
        double doubt = fabs(payoff) > huge ? 8 * DBL_EPSILON * fabs(payoff) : 0;
        loss += policy[a] * ((i == 0 ? -payoff : payoff) + doubt);
      }
      most = fmax(most, isnan(loss) ? INFINITY : loss);
    }
    if (!(most < best->gap[i])) continue;
    best->gap[i] = most;
    memcpy(stage->saved + i * stage->rows, policy, (size_t)count[i] * sizeof(double));
  }
  return best->gap[0] + best->gap[1] <= 16 * DBL_EPSILON;
}

/* Where huge payoffs cancel in a player's mixture, rounding would decide who gains. Taking them as
 * a little worse for that player gives it a margin. */
static bool consider_basis(search *best, double largest) {
  const double margins[] = {0, 64 * DBL_EPSILON, -64 * DBL_EPSILON};
  if (consider(best)) return true;
  for (int i = 0; i < (largest > huge ? 3 : 1) && resolve(best->stage, margins[i]); i++)
    if (consider(best)) return true;
  return false;
}

void amsa_stage_nash(amsa_stage *stage) {
  int64_t entries = stage->rows * stage->columns, row = 0, column = 0;
  size_t bytes = (size_t)(stage->rows + stage->columns) * sizeof(double);
  double lower = amsa_stage_secure(stage, 0, &row), upper = -amsa_stage_secure(stage, 1, &column),
         largest = 0;
  memset(stage->policy, 0, bytes);
  stage->policy[row] = stage->policy[stage->rows + column] = 1;
  if (!(lower < upper)) return;

  for (int64_t i = 0; i < entries; i++) {
    stage->payoff[i] = (stage->payoff[i] - lower) / (upper - lower);
    largest = fmax(largest, fabs(stage->payoff[i]));
  }
  search best = {stage, {INFINITY, INFINITY}};
  consider(&best);
  double clip = fmin(largest, 1e10);
  while (clip >= 1) {
    simplex(stage, clip);
    if (consider_basis(&best, largest)) break;
    clip /= 30;
  }
  memcpy(stage->policy, stage->saved, bytes);
}

/* With the entropy weight w > 0, the equilibrium is the root, up to a constant for each player, of
 *
 *   R_1 = w log pi - Q phi,    R_2 = w log phi + Q' pi.
 *
 * Newton's method finds it from a near guess, and else by following it down from a large w. */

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
    simplex(stage, 1);
    for (int64_t i = 0; i < stage->rows + stage->columns; i++)
      stage->logits[i] = stage->policy[i] > 0 ? amsa_log(stage->policy[i]) : AMSA_NEVER;
  } else if (!newton(stage, w, tolerance)) {
    follow_entropy_down(stage, w);
    find_residual(stage, w);
  }
  return middle + unit * value_of(stage, w);
}
