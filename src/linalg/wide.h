/* Numbers with a double's digits and an exponent of their own, for probabilities such as 1e-4000.
 *
 * From 2^-400 to 2^64 the exponent is 0 and the number is a plain double, so that no product of two
 * underflows and ordinary chains keep their speed. */
#ifndef AMSA_LINALG_WIDE_H
#define AMSA_LINALG_WIDE_H

#include "base/elementary.h"

#include <stdbool.h>

/* digits * 2^exponent */
typedef struct amsa_wide {
  double digits;
  int32_t exponent;
} amsa_wide;

/* An array of them. */
typedef struct amsa_wides {
  double *digits;
  int32_t *exponent;
} amsa_wides;

#define AMSA_LEAST_PLAIN 0x1p-400

AMSA_INLINE amsa_wide amsa_wide_of(double digits, int32_t exponent) {
  if (digits == 0 || (exponent == 0 && fabs(digits) >= AMSA_LEAST_PLAIN && fabs(digits) < 0x1p64))
    return (amsa_wide){digits, 0};
  int shift = 0;
  digits = frexp(digits, &shift);
  exponent += shift;
  return exponent > -400 && exponent <= 64 ? (amsa_wide){ldexp(digits, exponent), 0}
                                           : (amsa_wide){digits, exponent};
}

AMSA_INLINE double amsa_wide_value(amsa_wide x) {
  return x.exponent ? ldexp(x.digits, x.exponent) : x.digits;
}

/* 2^exponent, or 0 where that underflows. The exponent is not positive. */
AMSA_INLINE double amsa_wide_scale(int32_t exponent) {
  return amsa_from_bits((uint64_t)(exponent < -1023 ? 0 : exponent + 1023) << 52);
}

AMSA_INLINE amsa_wide amsa_wide_plus(amsa_wide x, amsa_wide y) {
  if (x.exponent == y.exponent) return amsa_wide_of(x.digits + y.digits, x.exponent);
  if (x.digits == 0 || y.digits == 0) return x.digits == 0 ? y : x;
  int32_t top = x.exponent > y.exponent ? x.exponent : y.exponent;
  return amsa_wide_of(x.digits * amsa_wide_scale(x.exponent - top) +
                          y.digits * amsa_wide_scale(y.exponent - top),
                      top);
}

AMSA_INLINE amsa_wide amsa_wide_minus(amsa_wide x, amsa_wide y) {
  return amsa_wide_plus(x, (amsa_wide){-y.digits, y.exponent});
}

AMSA_INLINE amsa_wide amsa_wide_times(amsa_wide x, amsa_wide y) {
  return amsa_wide_of(x.digits * y.digits, x.exponent + y.exponent);
}

AMSA_INLINE amsa_wide amsa_wide_over(amsa_wide x, amsa_wide y) {
  return amsa_wide_of(x.digits / y.digits, x.exponent - y.exponent);
}

AMSA_INLINE amsa_wide amsa_wides_get(amsa_wides array, int64_t i) {
  return (amsa_wide){array.digits[i], array.exponent[i]};
}

AMSA_INLINE double amsa_wides_value(amsa_wides array, int64_t i) {
  return amsa_wide_value(amsa_wides_get(array, i));
}

AMSA_INLINE void amsa_wides_set(amsa_wides array, int64_t i, amsa_wide x) {
  array.digits[i] = x.digits;
  array.exponent[i] = x.exponent;
}

AMSA_INLINE amsa_wides amsa_wides_from(amsa_wides array, int64_t i) {
  return (amsa_wides){array.digits + i, array.exponent + i};
}

/* A term of the sum below, over 2^top. */
AMSA_INLINE double amsa_wides_term(bool deep, amsa_wides x, amsa_wides y, int64_t i, int32_t top) {
  double term = x.digits[i] * y.digits[i];
  if (!deep) return term;
  int32_t below = x.exponent[i] + y.exponent[i] - top;
  return term * amsa_wide_scale(below < 0 ? below : 0);
}

/* sum x[i] y[i] / 2^top for i < count, in an order that does not depend on the vector width. */
AMSA_INLINE double amsa_wides_sum(bool deep, int64_t count, amsa_wides x, amsa_wides y,
                                  int32_t top) {
  double part[8] = {0}, sum = 0;
  int64_t i = 0;
  for (; i + 8 <= count; i += 8)
    for (int l = 0; l < 8; l++) part[l] += amsa_wides_term(deep, x, y, i + l, top);
  for (; i < count; i++) sum += amsa_wides_term(deep, x, y, i, top);
  return sum + (((part[0] + part[4]) + (part[2] + part[6])) +
                ((part[1] + part[5]) + (part[3] + part[7])));
}

/* sum x[i] y[i], where no x[i] is above 1. Unless `deep`, all exponents are taken for 0. */
AMSA_INLINE amsa_wide amsa_wides_dot(bool deep, int64_t count, amsa_wides x, amsa_wides y) {
  if (!deep) return amsa_wide_of(amsa_wides_sum(false, count, x, y, 0), 0);
  int32_t top = INT32_MIN;
  for (int64_t i = 0; i < count; i++) {
    int32_t exponent = x.exponent[i] + y.exponent[i];
    exponent = x.digits[i] * y.digits[i] != 0 ? exponent : INT32_MIN;
    top = exponent > top ? exponent : top;
  }
  if (top == INT32_MIN) return (amsa_wide){0};
  return amsa_wide_of(amsa_wides_sum(true, count, x, y, top), top);
}

#endif
