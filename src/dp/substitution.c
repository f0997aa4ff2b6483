#include "dp/substitution.h"

static const amsa_wide zero = {0, 0}, one = {1, 0};
static const double largest_bias = 1e300;

static void gather(amsa_elimination *self, const double *b) {
  amsa_space_gather(&self->model->space, AMSA_LANES * sizeof(double), b, self->whole);
  for (int64_t k = 0; k < self->nodes; k++)
    amsa_wides_set(self->x, k, amsa_wide_of(self->whole[k], 0));
}

static void scatter(const amsa_elimination *self, double *x) {
  const amsa_space *space = &self->model->space;
  for (int64_t i = 0; i < space->nodes; i++)
    x[i] = amsa_wide_value(amsa_wides_get(self->x, space->first_tile * AMSA_LANES + i));
}

AMSA_VECTORISED(static, forward, (const amsa_elimination *self, bool left, amsa_wides x),
                (self, left, x)) {
  const amsa_wides factor = left ? self->upper : self->lower;
  bool deep = self->deep;
  for (int64_t k = 0; k < self->nodes; k++) {
    int64_t first = self->first[k];
    amsa_wide sum = amsa_wides_dot(deep, k - first, amsa_wides_from(factor, self->base[k] + first),
                                   amsa_wides_from(x, first));
    sum = amsa_wide_plus(sum, amsa_wides_get(x, k));
    if (!left) sum = amsa_wide_over(sum, amsa_wides_get(self->pivot, k));
    amsa_wides_set(x, k, sum);
    deep |= sum.exponent != 0;
  }
}

AMSA_VECTORISED(static, backward, (const amsa_elimination *self, bool left, amsa_wides x),
                (self, left, x)) {
  const amsa_wides factor = left ? self->lower : self->upper;
  bool deep = self->deep;
  for (int64_t k = 0; k < self->nodes; k++) deep |= x.exponent[k] != 0;
  for (int64_t k = self->nodes - 1; k >= 0; k--) {
    amsa_wide known = amsa_wide_of(x.digits[k], x.exponent[k]);
    if (left) known = amsa_wide_over(known, amsa_wides_get(self->pivot, k));
    amsa_wides_set(x, k, known);
    if (known.digits == 0) continue;
    deep |= known.exponent != 0;
    int64_t first = self->first[k], base = self->base[k];
    if (!deep)
      for (int64_t i = first; i < k; i++) x.digits[i] += factor.digits[base + i] * known.digits;
    for (int64_t i = first; deep && i < k; i++) {
      amsa_wide term = amsa_wide_times(amsa_wides_get(factor, base + i), known);
      amsa_wides_set(x, i, amsa_wide_plus(amsa_wides_get(x, i), term));
    }
  }
}

void amsa_substitute(amsa_elimination *self, bool left, const double *b, double *x) {
  gather(self, b);
  forward(self, left, self->x);
  backward(self, left, self->x);
  scatter(self, x);
}

/* Divides x at each root by the mean time in which the chain returns there; the rest becomes 0. */
static void divide_by_return_times(amsa_elimination *self, amsa_wides x) {
  amsa_wides time = self->of_class;
  for (int64_t k = 0; k < self->nodes; k++) amsa_wides_set(time, k, one);
  forward(self, false, time);
  for (int64_t k = 0; k < self->nodes; k++)
    amsa_wides_set(
        x, k, self->root[k] ? amsa_wide_over(amsa_wides_get(x, k), amsa_wides_get(time, k)) : zero);
}

/* A root's density is the mass that it absorbs over its return time, and its gain is what is earned
 * until the return over that time. The other nodes follow from the roots. */
void amsa_substitute_limit(amsa_elimination *self, bool left, const double *b, double *x) {
  gather(self, b);
  forward(self, left, self->x);
  if (left) backward(self, left, self->x);
  divide_by_return_times(self, self->x);
  if (!left) forward(self, left, self->x);
  backward(self, left, self->x);
  scatter(self, x);
}

/* Finds the stationary law of each closed class, the root that each node belongs to (-1 if it is
 * transient), and at each root the class's likeliest node. */
static void find_classes(amsa_elimination *self) {
  for (int32_t k = 0; k < self->nodes; k++) {
    amsa_wides_set(self->law, k, one);
    self->class_of[k] = self->mode[k] = self->root[k] ? k : -1;
  }
  divide_by_return_times(self, self->law);
  backward(self, true, self->law);
  for (int32_t k = (int32_t)self->nodes - 1; k >= 0; k--) {
    int32_t root = self->class_of[k];
    if (root < 0) continue;
    for (int64_t i = self->first[k]; i < k; i++)
      if (self->lower.digits[self->base[k] + i] > 0) self->class_of[i] = root;
    amsa_wide most = amsa_wides_get(self->law, self->mode[root]);
    if (amsa_wide_minus(amsa_wides_get(self->law, k), most).digits > 0) self->mode[root] = k;
  }
}

/* x = b + P x away from the roots, where x is `of_class`. b is in `whole`. */
static void sum_until_roots(amsa_elimination *self, bool left) {
  for (int64_t k = 0; k < self->nodes; k++)
    amsa_wides_set(self->x, k,
                   self->root[k] ? amsa_wides_get(self->of_class, self->class_of[k])
                                 : amsa_wide_of(self->whole[k], 0));
  forward(self, left, self->x);
  for (int64_t k = 0; !self->shifted && k < self->nodes; k++)
    amsa_wides_set(self->earned, k, amsa_wides_get(self->x, k));
  backward(self, left, self->x);
  for (int64_t k = 0; left && k < self->nodes; k++)
    if (self->root[k]) amsa_wides_set(self->x, k, zero);
}

/* Returns whether doubles hold the result. A population's only class keeps 0 at its root, as any
 * other constant would cost digits. Several classes each get a mean of 0, as the bias has. */
static bool find_bias(amsa_elimination *self, bool left) {
  const amsa_space *space = &self->model->space;
  int64_t classes = space->states * space->populations - self->nodes; /* less the padding's */
  for (int64_t k = 0; k < self->nodes; k++) {
    amsa_wides_set(self->of_class, k, zero);
    classes += self->root[k];
  }
  self->shifted = false;
  sum_until_roots(self, left);
  self->shifted = !left && classes > space->populations;
  if (self->shifted) {
    for (int64_t k = 0; k < self->nodes; k++) {
      int32_t root = self->class_of[k];
      if (root < 0) continue;
      amsa_wide term = amsa_wide_times(amsa_wides_get(self->law, k), amsa_wides_get(self->x, k));
      amsa_wides_set(self->of_class, root,
                     amsa_wide_minus(amsa_wides_get(self->of_class, root), term));
    }
    sum_until_roots(self, left);
  }
  for (int64_t k = 0; k < self->nodes; k++)
    if (fabs(amsa_wide_value(amsa_wides_get(self->x, k))) > largest_bias) return false;
  return true;
}

/* The bias is the sum of b until a root is reached. On the long way to a rare state the rounding of
 * b would pile up, so the likeliest states become the roots. */
void amsa_substitute_bias(amsa_elimination *self, const double *policy, bool left, const double *b,
                          double ordinary, double *x) {
  gather(self, b);
  find_classes(self);
  for (int32_t k = 0; k < self->nodes; k++)
    self->root[k] = self->class_of[k] >= 0 && self->mode[self->class_of[k]] == k;
  amsa_elimination_factor(self, policy, 0, true);
  if (!find_bias(self, left)) {
    /* The sum is cut off where it would overflow. That keeps the order of the wells. */
    double leak = fmax(1, amsa_largest(self->nodes, self->whole)) / largest_bias;
    amsa_elimination_factor(self, policy, leak, true);
    find_bias(self, left);
  }
  for (int64_t k = 0; k < self->nodes; k++)
    amsa_wides_set(self->earned_size, k,
                   self->root[k] ? zero : amsa_wide_of(fabs(self->whole[k]) + ordinary, 0));
  forward(self, false, self->earned_size);
  scatter(self, x);
}
