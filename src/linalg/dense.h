/* Small dense matrices, n by n in row-major order. LAPACK's results vary with its build and with
 * the processor, and these decide a run's bits, so they are computed here. */
#ifndef AMSA_LINALG_DENSE_H
#define AMSA_LINALG_DENSE_H

#include <stdint.h>

/* x <- a^-1 x by Gaussian elimination, which destroys a. */
void amsa_dense_solve(int64_t n, double *a, double *x);

/* Diagonalises the symmetric positive semidefinite `matrix` in place. The rows of `vectors` become
 * its eigenvectors. */
void amsa_symmetric_eigen(int64_t n, double *matrix, double *vectors);

/* Given the covariance C of some features, which it destroys, writes rows w_k with w_j' C w_k = 1
 * if j = k and else 0. Where the features are dependent, some rows are zero. */
void amsa_symmetric_whiten(int64_t n, double *covariance, double *rows);

/* product = a b', which must be neither of them. */
void amsa_matrix_times_transpose(int64_t n, const double *a, const double *b, double *product);
void amsa_matrix_transpose(int64_t n, double *matrix);

static inline double amsa_dot(int64_t n, const double *x, const double *y) {
  double sum = 0;
  for (int64_t i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

#endif
