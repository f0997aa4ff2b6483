/* The mean of independent samples, with its confidence interval. */
#ifndef AMSA_BASE_INTERVAL_H
#define AMSA_BASE_INTERVAL_H

#include <amsa/base.h>

/* A zeroed one has no samples. */
typedef struct amsa_moments {
  int64_t count;
  double mean;
  double squares; /* of the distances from the mean */
} amsa_moments;

void amsa_moments_add(amsa_moments *moments, double sample);

/* The 97.5% point of Student's t. */
double amsa_student_quantile(int64_t freedom);

/* Half the width of the 95% interval for the mean; NaN with fewer than two samples. */
double amsa_moments_interval(const amsa_moments *moments);

amsa_mean amsa_moments_mean(const amsa_moments *moments, const char *name);

#endif
