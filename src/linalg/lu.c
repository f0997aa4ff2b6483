#include "linalg/lu.h"

#include "base/isa.h"

#include <math.h>

AMSA_INLINE void swap(double *x, double *y) {
  double old = *x;
  *x = *y;
  *y = old;
}

AMSA_INLINE void subtract(int64_t count, double factor, const double *restrict x,
                          double *restrict y) {
  for (int64_t i = 0; factor != 0 && i < count; i++) y[i] -= factor * x[i];
}

AMSA_VECTORISED(static, eliminate, (int64_t n, double *a, int32_t *pivot), (n, a, pivot)) {
  for (int64_t k = 0; k < n; k++) {
    int64_t best = k;
    for (int64_t i = k + 1; i < n; i++)
      best = fabs(a[i * n + k]) > fabs(a[best * n + k]) ? i : best;
    pivot[k] = (int32_t)best;
    for (int64_t j = 0; best != k && j < n; j++) swap(&a[k * n + j], &a[best * n + j]);
    double *row = a + k * n;
    if (row[k] == 0) row[k] = 1e-30;
    double inverse = 1 / row[k];
    for (double *below = row + n; below < a + n * n; below += n) {
      below[k] *= inverse;
      subtract(n - k - 1, below[k], row + k + 1, below + k + 1);
    }
  }
}

int amsa_lu_factor(int64_t n, double *a, int32_t *pivot) {
  eliminate(n, a, pivot);
  int sign = 1;
  for (int64_t k = 0; k < n; k++) sign = (pivot[k] != k) != (a[k * n + k] < 0) ? -sign : sign;
  return sign;
}

void amsa_lu_solve(int64_t n, const double *factors, const int32_t *pivot, double *x) {
  for (int64_t k = 0; k < n; k++) swap(&x[k], &x[pivot[k]]);
  for (int64_t k = 0; k < n; k++)
    for (int64_t i = k + 1; x[k] != 0 && i < n; i++) x[i] -= factors[i * n + k] * x[k];
  for (int64_t k = n - 1; k >= 0; k--) {
    double solved = x[k] /= factors[k * n + k];
    for (int64_t i = 0; i < k; i++) x[i] -= factors[i * n + k] * solved;
  }
}

void amsa_lu_solve_left(int64_t n, const double *factors, const int32_t *pivot, double *x) {
  for (int64_t k = 0; k < n; k++) {
    x[k] /= factors[k * n + k];
    subtract(n - k - 1, x[k], factors + k * n + k + 1, x + k + 1);
  }
  for (int64_t k = n - 1; k > 0; k--) subtract(k, x[k], factors + k * n, x);
  for (int64_t k = n - 1; k >= 0; k--) swap(&x[k], &x[pivot[k]]);
}
