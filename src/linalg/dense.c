#include "linalg/dense.h"

#include "base/isa.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

static void swap(double *x, double *y) {
  double old = *x;
  *x = *y;
  *y = old;
}

AMSA_VECTORISED(, amsa_dense_solve, (int64_t n, double *a, double *x), (n, a, x)) {
  for (int64_t k = 0; k < n; k++) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; i++)
      pivot = fabs(a[i * n + k]) > fabs(a[pivot * n + k]) ? i : pivot;
    for (int64_t j = k; j < n; j++) swap(&a[k * n + j], &a[pivot * n + j]);
    swap(&x[k], &x[pivot]);
    for (int64_t i = k + 1; i < n; i++) {
      double factor = a[i * n + k] / a[k * n + k];
      if (factor == 0) continue;
      for (int64_t j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
      x[i] -= factor * x[k];
    }
  }
  for (int64_t k = n - 1; k >= 0; k--) {
    for (int64_t j = k + 1; j < n; j++) x[k] -= a[k * n + j] * x[j];
    x[k] /= a[k * n + k];
  }
}

AMSA_VECTORISED(static, rotate,
                (int64_t n, double c, double s, double *restrict x, double *restrict y),
                (n, c, s, x, y)) {
  for (int64_t i = 0; i < n; i++) {
    double old = x[i];
    x[i] = c * old - s * y[i];
    y[i] = s * old + c * y[i];
  }
}

/* Jacobi's rotation, which makes entry (p, q) zero. */
static void annihilate(int64_t n, double *a, double *vectors, int64_t p, int64_t q) {
  double app = a[p * n + p], aqq = a[q * n + q], apq = a[p * n + q];
  double cotangent = (aqq - app) / (2 * apq);
  double t = copysign(1, cotangent) / (fabs(cotangent) + sqrt(1 + cotangent * cotangent));
  double c = 1 / sqrt(1 + t * t);
  rotate(n, c, t * c, a + p * n, a + q * n);
  rotate(n, c, t * c, vectors + p * n, vectors + q * n);
  a[p * n + p] = app - t * apq;
  a[q * n + q] = aqq + t * apq;
  a[p * n + q] = a[q * n + p] = 0;
  for (int64_t i = 0; i < n; i++) {
    a[i * n + p] = a[p * n + i];
    a[i * n + q] = a[q * n + i];
  }
}

void amsa_symmetric_eigen(int64_t n, double *matrix, double *vectors) {
  double largest = 0;
  for (int64_t i = 0; i < n * n; i++) vectors[i] = i % (n + 1) == 0;
  for (int64_t i = 0; i < n; i++) largest = fmax(largest, matrix[i * n + i]);
  /* Convergence is quadratic, so about ten sweeps do. */
  bool rotated = true;
  for (int sweep = 0; rotated && sweep < 60; sweep++) {
    rotated = false;
    for (int64_t p = 0; p < n; p++)
      for (int64_t q = p + 1; q < n; q++)
        if (fabs(matrix[p * n + q]) > DBL_EPSILON * largest) {
          annihilate(n, matrix, vectors, p, q);
          rotated = true;
        }
  }
}

void amsa_symmetric_whiten(int64_t n, double *covariance, double *rows) {
  /* Going through the correlations keeps a feature in small units from passing for zero. */
  double scale[n], largest = 0;
  for (int64_t i = 0; i < n; i++)
    scale[i] = covariance[i * n + i] > 0 ? 1 / sqrt(covariance[i * n + i]) : 0;
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j <= i; j++)
      covariance[j * n + i] = covariance[i * n + j] = covariance[i * n + j] * scale[i] * scale[j];
  amsa_symmetric_eigen(n, covariance, rows);
  for (int64_t i = 0; i < n; i++) largest = fmax(largest, covariance[i * n + i]);
  for (int64_t i = 0; i < n; i++) {
    double value = covariance[i * n + i], length = value > 1e-12 * largest ? 1 / sqrt(value) : 0;
    for (int64_t j = 0; j < n; j++) rows[i * n + j] *= length * scale[j];
  }
}

void amsa_matrix_times_transpose(int64_t n, const double *a, const double *b, double *product) {
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < n; j++) product[i * n + j] = amsa_dot(n, a + i * n, b + j * n);
}

void amsa_matrix_transpose(int64_t n, double *matrix) {
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < i; j++) swap(&matrix[i * n + j], &matrix[j * n + i]);
}
