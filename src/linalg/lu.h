/* The LU factors of a small dense matrix, n by n in row-major order, for several solves. */
#ifndef AMSA_LINALG_LU_H
#define AMSA_LINALG_LU_H

#include <stdint.h>

/* In place, with partial pivoting. Returns the sign of the determinant. A pivot of 0 becomes a tiny
 * one, so that a singular matrix gives a huge solution. */
int amsa_lu_factor(int64_t n, double *a, int32_t *pivot);

/* x <- a^-1 x, and x <- x a^-1. */
void amsa_lu_solve(int64_t n, const double *factors, const int32_t *pivot, double *x);
void amsa_lu_solve_left(int64_t n, const double *factors, const int32_t *pivot, double *x);

#endif
