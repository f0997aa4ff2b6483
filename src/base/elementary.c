#include "base/elementary.h"

#include "base/lanes.h"

#include <amsa/base.h>

double amsa_exp(double x) {
  if (x > 710) return INFINITY;
  return x > 709 ? amsa_exp_inline(x - 1) * M_E : amsa_exp_inline(x);
}

double amsa_log(double x) { return amsa_log_inline(x); }

double amsa_pow(double base, double exponent) {
  if (exponent == 0 || base == 1) return 1;
  if (exponent == 1) return base;
  if (exponent == 0.5) return sqrt(base);
  return amsa_exp(exponent * amsa_log_inline(base));
}

AMSA_VECTORISED(, amsa_log_array, (int64_t count, const double *x, double shift, double *out),
                (count, x, shift, out)) {
  for (; count >= AMSA_LANES; count -= AMSA_LANES, x += AMSA_LANES, out += AMSA_LANES) {
    double shifted[AMSA_LANES], k[AMSA_LANES], f[AMSA_LANES], s[AMSA_LANES];
    int64_t odd = 0;
    for (int l = 0; l < AMSA_LANES; l++) {
      shifted[l] = x[l] + shift;
      odd |= !(shifted[l] >= 0x1p-1022 && shifted[l] < INFINITY);
      f[l] = amsa_log_reduce(shifted[l], &k[l]);
      s[l] = f[l] / (2 + f[l]);
    }
    for (int l = 0; l < AMSA_LANES; l++) out[l] = amsa_log_series(k[l], f[l], s[l]);
    for (int l = 0; odd && l < AMSA_LANES; l++) out[l] = amsa_log_inline(shifted[l]);
  }
  for (int64_t i = 0; i < count; i++) out[i] = amsa_log_inline(x[i] + shift);
}

AMSA_VECTORISED(, amsa_exp_array, (int64_t count, const double *x, double scale, double *out),
                (count, x, scale, out)) {
  for (; count >= AMSA_LANES; count -= AMSA_LANES, x += AMSA_LANES, out += AMSA_LANES) {
    double scaled[AMSA_LANES];
    int64_t large = 0;
    for (int l = 0; l < AMSA_LANES; l++) {
      scaled[l] = scale * x[l];
      large |= scaled[l] > 709;
    }
    for (int l = 0; l < AMSA_LANES; l++) out[l] = amsa_exp_inline(scaled[l]);
    for (int l = 0; large && l < AMSA_LANES; l++) out[l] = amsa_exp(scaled[l]);
  }
  for (int64_t i = 0; i < count; i++) out[i] = amsa_exp(scale * x[i]);
}
