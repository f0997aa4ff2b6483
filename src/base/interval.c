#include "base/interval.h"

#include <math.h>

/* Welford's update. */
void amsa_moments_add(amsa_moments *moments, double sample) {
  double distance = sample - moments->mean;
  moments->mean += distance / (double)++moments->count;
  moments->squares += distance * (sample - moments->mean);
}

/* Tabulated, then by Fisher's expansion in 1 / freedom. */
double amsa_student_quantile(int64_t freedom) {
  static const double few[] = {NAN, 12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469};
  if (freedom < (int64_t)(sizeof few / sizeof *few)) return few[freedom];
  double x = 1 / (double)freedom;
  return 1.959964 + x * (2.372271 + x * (2.822499 + x * (2.555850 + x * 1.589534)));
}

double amsa_moments_interval(const amsa_moments *moments) {
  if (moments->count < 2) return NAN;
  double count = (double)moments->count;
  return amsa_student_quantile(moments->count - 1) * sqrt(moments->squares / (count - 1) / count);
}

amsa_mean amsa_moments_mean(const amsa_moments *moments, const char *name) {
  return (amsa_mean){name, moments->count, moments->count ? moments->mean : NAN,
                     amsa_moments_interval(moments)};
}
