/* exp and log from additions, multiplications and one division, without branches: they inline into
 * vector loops, and give the same bits there, in scalar code and on every processor. Both are
 * within two units in the last place. */
#ifndef AMSA_BASE_ELEMENTARY_H
#define AMSA_BASE_ELEMENTARY_H

#include "base/isa.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* log 2, split so that a multiple of the first part by an exponent is exact. */
#define AMSA_LN2_HIGH 0x1.62e42feep-1
#define AMSA_LN2_LOW 0x1.a39ef35793c76p-33

AMSA_INLINE uint64_t amsa_bits_of(double x) {
  uint64_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

AMSA_INLINE double amsa_from_bits(uint64_t bits) {
  double x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* exp(x) = 2^k exp(r) with |r| <= log(2)/2. Returns r, and gives 2^k, or 0 below -708. */
AMSA_INLINE double amsa_exp_reduce(double x, double *power) {
  const double rounder = 0x1.8p52; /* adding it leaves the nearest integer in the low bits */
  double shifted = x * 0x1.71547652b82fep0 + rounder, k = shifted - rounder;
  *power = x < -708 ? 0 : amsa_from_bits((amsa_bits_of(shifted) + 1023) << 52);
  return x < -708 ? 0 : (x - k * AMSA_LN2_HIGH) - k * AMSA_LN2_LOW;
}

/* exp(r) by Taylor's series. */
AMSA_INLINE double amsa_exp_series(double r) {
  double r2 = r * r, r4 = r2 * r2;
  double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  double high =
      (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  return 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
}

/* For x <= 709. */
AMSA_INLINE double amsa_exp_inline(double x) {
  double power, r = amsa_exp_reduce(x, &power);
  return amsa_exp_series(r) * power;
}

/* A normal x is 2^k (1 + f) with 1 + f within a factor of root 2 from 1. Returns f. */
AMSA_INLINE double amsa_log_reduce(double x, double *k) {
  const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
  uint64_t bits = amsa_bits_of(x) + (one - root_half);
  *k = amsa_from_bits((bits >> 52) | 0x4330000000000000) - (0x1p52 + 1023);
  return amsa_from_bits((bits & 0x000fffffffffffff) + root_half) - 1;
}

/* log(x) = k log 2 + 2 atanh(s) with s = f / (2 + f), so that |s| < 0.172. */
AMSA_INLINE double amsa_log_series(double k, double f, double s) {
  double z = s * s, z2 = z * z, z4 = z2 * z2;
  double low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
  double middle = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
  double rest = z * (low + z4 * (middle + z4 * (2.0 / 19 + z * (2.0 / 21))));
  return k * AMSA_LN2_HIGH + (f - (s * (f - rest) - k * AMSA_LN2_LOW));
}

AMSA_INLINE double amsa_log_inline(double x) {
  int tiny = x < 0x1p-1022;
  double k, f = amsa_log_reduce(tiny ? x * 0x1p54 : x, &k);
  double result = amsa_log_series(tiny ? k - 54 : k, f, f / (2 + f));
  result = x < INFINITY ? result : x;
  return x > 0 ? result : (x == 0 ? -INFINITY : NAN);
}

#endif
