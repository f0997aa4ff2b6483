/* How large rewards and values are. Functions that take a model are collective, and leave out
 * the padding and illegal actions. */
#ifndef AMSA_DP_RANGE_H
#define AMSA_DP_RANGE_H

#include "model/model.h"

#include <math.h>

typedef struct amsa_range {
  double least, most;
} amsa_range;

amsa_range amsa_vector_range(const amsa_model *model, const double *vector);
amsa_range amsa_table_range(const amsa_model *model, const double *table);

static inline double amsa_range_width(amsa_range range) { return range.most - range.least; }

/* The largest entry less the least. */
static inline double amsa_span(const amsa_model *model, const double *vector) {
  return amsa_range_width(amsa_vector_range(model, vector));
}

static inline double amsa_range_size(amsa_range range) {
  return fmax(fabs(range.least), fabs(range.most));
}

/* The point of a range of rewards that is nearest to 0. Taking it from all of them saves the values
 * digits, and makes no reward larger. */
static inline double amsa_range_offset(amsa_range range) {
  return fmin(fmax(0, range.least), range.most);
}

/* About the size below which a tenth of the entries that are not 0 lie, or 0 if there are none. A
 * few huge penalties do not change it. */
double amsa_ordinary_size(const amsa_comm *comm, int64_t count, const double *x);

/* Local. best(s) = max_a q(s,a) in one layer, and 0 in the padding. */
void amsa_table_best(const amsa_model *model, const double *q, double *best);

#endif
