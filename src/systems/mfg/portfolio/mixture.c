/* A primal-dual interior-point method. With the best payoff v and each option's shortfall z,
 *
 *   payoff + slope w + z = v        sum w = 1        w z = mu -> 0 */
#include "systems/mfg/portfolio/mixture.h"

#include "linalg/dense.h"

#include <math.h>

enum { MOST_STEPS = 200 };
static const double centring = 0.2, to_boundary = 0.95;

static double longest_step(int count, const double *x, const double *change, double step) {
  for (int k = 0; k < count; k++)
    if (change[k] < 0) step = fmin(step, -to_boundary * x[k] / change[k]);
  return step;
}

/* The first equation holds throughout, so w . z bounds the regret. */
bool amsa_mixture_solve(int options, const double *payoff, const double *slope, double regret,
                        double *shares, double *matrix) {
  int64_t n = options, size = n + 1;
  double *w = shares, z[AMSA_MOST_OPTIONS], dw[AMSA_MOST_OPTIONS + 1], dz[AMSA_MOST_OPTIONS];
  double low = INFINITY, high = -INFINITY;
  for (int k = 0; k < n; k++) w[k] = 1 / (double)n;
  for (int k = 0; k < n; k++) {
    z[k] = payoff[k] + amsa_dot(n, slope + k * n, w);
    low = fmin(low, z[k]);
    high = fmax(high, z[k]);
  }
  double v = high + (high - low) + regret;
  for (int k = 0; k < n; k++) z[k] = v - z[k];
  for (int i = 0; i < MOST_STEPS; i++) {
    double gap = amsa_dot(n, w, z), mu = centring * gap / (double)n;
    if (gap <= regret) return true;
    /* The unknowns are dw / w, which gives tiny shares all their digits, and dv. */
    for (int k = 0; k < n; k++) {
      for (int j = 0; j < n; j++)
        matrix[k * size + j] = w[k] * ((j == k) * z[k] - slope[k * n + j] * w[j]);
      matrix[k * size + n] = matrix[n * size + k] = w[k];
      dw[k] = mu - w[k] * (v - payoff[k] - amsa_dot(n, slope + k * n, w));
    }
    matrix[n * size + n] = dw[n] = 0;
    amsa_dense_solve(size, matrix, dw);
    for (int k = 0; k < n; k++) {
      dz[k] = mu / w[k] - z[k] - z[k] * dw[k];
      dw[k] *= w[k];
    }
    double step = longest_step(options, z, dz, longest_step(options, w, dw, 1));
    for (int k = 0; k < n; k++) w[k] += step * dw[k], z[k] += step * dz[k];
    v += step * dw[n];
  }
  return false;
}
