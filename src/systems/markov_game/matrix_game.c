/* A matrix game's Nash equilibrium, also beside huge payoffs, which would drown the others in the
 * simplex method. The value lies between the pure maximin and minimax. The payoffs are clipped ever
 * more narrowly around those, the supports that this gives are solved with the true payoffs, and
 * the pair with the least true gap is kept. */
#include "systems/markov_game/stage.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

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
        double rounding = fabs(payoff) > huge ? 8 * DBL_EPSILON * fabs(payoff) : 0;
        loss += policy[a] * ((i == 0 ? -payoff : payoff) + rounding);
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
  for (int i = 0; i < (largest > huge ? 3 : 1) && amsa_stage_resolve(best->stage, margins[i]); i++)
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
    amsa_stage_simplex(stage, clip);
    if (consider_basis(&best, largest)) break;
    clip /= 30;
  }
  memcpy(stage->policy, stage->saved, bytes);
}
