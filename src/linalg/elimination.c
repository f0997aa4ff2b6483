#include "linalg/elimination.h"

/* The factors take at most 64 MB of a rank and about a second; with exponents, 96 MB and a few. */
enum { MOST_NODES = 1 << 17, MOST_SIZE = 1 << 22 };
static const double most_work = 2e9, largest_bias = 1e300;
static const amsa_wide zero = {0, 0}, one = {1, 0};

void amsa_elimination_allow(amsa_elimination *self, int64_t from, int64_t to) {
  int64_t low = from < to ? from : to, high = from + to - low;
  self->entries++;
  if (low >= self->first[high]) return;
  self->size += self->first[high] - low;
  self->first[high] = (int32_t)low;
}

bool amsa_elimination_is_too_wide(const amsa_elimination *self) { return self->size > MOST_SIZE; }

static void find_envelope(amsa_elimination *self) {
  const amsa_comm *comm = self->space->comm;
  for (int32_t k = 0; k < self->nodes; k++) self->first[k] = k;
  self->transitions.possible(self->transitions.context);
  self->size = 0;
  if (comm->size > 1) { /* the sum is of whole numbers */
    MPI_Allreduce(MPI_IN_PLACE, self->first, (int)self->nodes, MPI_INT32_T, MPI_MIN, comm->mpi);
    MPI_Allreduce(MPI_IN_PLACE, &self->entries, 1, MPI_DOUBLE, MPI_SUM, comm->mpi);
  }
  for (int32_t k = 0; k < self->nodes; k++) {
    int64_t first = self->first[k], width = k - first;
    self->base[k] = self->size - first;
    self->size += width;
    self->work += (double)(width * width);
    if (width == 0) continue;
    self->next_to_join[k] = self->joins[first];
    self->joins[first] = k;
  }
}

static amsa_wides new_wides(amsa_arena *arena, int64_t count) {
  return (amsa_wides){AMSA_NEW(arena, double, count), AMSA_NEW(arena, int32_t, count)};
}

int amsa_elimination_open(amsa_elimination *self, const amsa_space *space,
                          amsa_transitions transitions, amsa_arena *arena, amsa_error *error) {
  int64_t nodes = space->all_tiles * AMSA_LANES;
  *self = (amsa_elimination){.space = space, .transitions = transitions, .nodes = nodes};
  if (nodes > MOST_NODES) return AMSA_OK;
  int32_t **lists[] = {&self->first,        &self->front,    &self->joins,
                       &self->next_to_join, &self->class_of, &self->mode};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
    *lists[i] = AMSA_NEW(arena, int32_t, nodes);
  self->base = AMSA_NEW(arena, int64_t, nodes);
  AMSA_TRY(amsa_comm_agree(space->comm, amsa_arena_check(arena, error), error));
  find_envelope(self);
  self->possible = self->size <= MOST_SIZE && self->work <= most_work;
  if (!self->possible) return AMSA_OK;

  self->lost = new_wides(arena, nodes);
  self->x = new_wides(arena, nodes);
  self->law = new_wides(arena, nodes);
  self->of_class = new_wides(arena, nodes);
  self->earned_size = new_wides(arena, nodes);
  self->lower = new_wides(arena, 2 * self->size);
  self->pivot = AMSA_NEW(arena, amsa_wide, nodes);
  self->root = AMSA_NEW(arena, bool, nodes);
  self->whole = AMSA_NEW(arena, double, nodes);
  self->earned = AMSA_NEW(arena, double, nodes);
  AMSA_TRY(amsa_comm_agree(space->comm, amsa_arena_check(arena, error), error));
  self->upper = amsa_wides_from(self->lower, self->size);
  return AMSA_OK;
}

/* ---- Factorisation ---- */

/* Exponents are left alone until one is needed, so that they take no memory. */
AMSA_INLINE amsa_wide load(const amsa_elimination *self, amsa_wides part, int64_t at) {
  return (amsa_wide){part.digits[at], self->deep ? part.exponent[at] : 0};
}

AMSA_INLINE void store(amsa_elimination *self, amsa_wides part, int64_t at, amsa_wide x) {
  /* Beside the leak of a discount, what underflows is of no account. */
  if (x.exponent && self->leak > 1e-20) x = (amsa_wide){amsa_wide_value(x), 0};
  if (x.exponent) self->deep = true;
  part.digits[at] = x.digits;
  if (self->deep) part.exponent[at] = x.exponent;
}

void amsa_elimination_add_wide(amsa_elimination *self, int64_t at, double x, double y) {
  amsa_wide product = amsa_wide_times(amsa_wide_of(x, 0), amsa_wide_of(y, 0));
  store(self, self->lower, at, amsa_wide_plus(load(self, self->lower, at), product));
}

/* Adds to an entry the ways through `count` eliminated nodes, from a row to a column. */
AMSA_INLINE amsa_wide add_detours(amsa_elimination *self, bool deep, amsa_wides part, int64_t at,
                                  int64_t count, int64_t row, int64_t column) {
  amsa_wides into = amsa_wides_from(self->lower, row), out = amsa_wides_from(self->upper, column);
  if (!deep) return (amsa_wide){part.digits[at] += amsa_wides_sum(false, count, into, out, 0), 0};
  amsa_wide sum = amsa_wide_plus(amsa_wides_get(part, at), amsa_wides_dot(true, count, into, out));
  amsa_wides_set(part, at, sum);
  return sum;
}

/* Completes the rates between node k and the `width` nodes of the front. Returns those out of k. */
AMSA_INLINE amsa_wide join_front(amsa_elimination *self, bool deep, int64_t k, int64_t width) {
  const int32_t *first = self->first;
  const int64_t *base = self->base;
  amsa_wide out = {0};
  for (int64_t i = 0; i < width; i++) {
    int64_t j = self->front[i], from = first[j] > first[k] ? first[j] : first[k], at = base[j] + k;
    add_detours(self, deep, self->lower, at, k - from, base[j] + from, base[k] + from);
    amsa_wide rate =
        add_detours(self, deep, self->upper, at, k - from, base[k] + from, base[j] + from);
    out = deep ? amsa_wide_plus(out, rate) : (amsa_wide){out.digits + rate.digits, 0};
  }
  return amsa_wide_of(out.digits, out.exponent);
}

/* Turns the rates out of node k into probabilities, and gives exponents to what needs them. */
AMSA_INLINE void divide_front(amsa_elimination *self, int64_t k, int64_t width, amsa_wide pivot) {
  bool deep = self->deep || pivot.exponent != 0;
  for (int64_t i = 0; i < width; i++) {
    int64_t at = self->base[self->front[i]] + k;
    double in = self->lower.digits[at], out = self->upper.digits[at];
    if (!deep && (in >= AMSA_LEAST_PLAIN || in == 0) && (out >= AMSA_LEAST_PLAIN || out == 0)) {
      self->upper.digits[at] = out / pivot.digits;
      continue;
    }
    store(self, self->lower, at, amsa_wide_of(in, load(self, self->lower, at).exponent));
    store(self, self->upper, at, amsa_wide_over(load(self, self->upper, at), pivot));
  }
}

AMSA_VECTORISED(static, eliminate, (amsa_elimination * self), (self)) {
  int64_t width = 0;
  for (int64_t k = 0; k < self->nodes; k++) {
    int64_t kept = 0, first = self->first[k];
    for (int64_t i = 0; i < width; i++)
      if (self->front[i] != k) self->front[kept++] = self->front[i];
    width = kept;
    for (int32_t j = self->joins[k]; j; j = self->next_to_join[j]) self->front[width++] = j;

    amsa_wide lost =
        amsa_wides_dot(self->deep, k - first, amsa_wides_from(self->lower, self->base[k] + first),
                       amsa_wides_from(self->lost, first));
    lost = amsa_wide_plus(lost, amsa_wide_of(self->leak, 0));
    amsa_wide pivot = amsa_wide_plus(lost, self->deep ? join_front(self, true, k, width)
                                                      : join_front(self, false, k, width));
    if (pivot.digits == 0) self->root[k] = true;
    if (self->root[k]) lost = pivot = one;
    divide_front(self, k, width, pivot);
    store(self, self->lost, k, amsa_wide_over(lost, pivot));
    self->pivot[k] = pivot;
  }
}

/* The nodes that are marked in `root` absorb, whatever their transitions. */
static void factor(amsa_elimination *self, double leak) {
  const amsa_comm *comm = self->space->comm;
  int entries = (int)(2 * self->size);
  memset(self->lower.digits, 0, (size_t)entries * sizeof(double));
  if (self->deep) memset(self->lower.exponent, 0, (size_t)entries * sizeof(int32_t));
  memset(self->lost.exponent, 0, (size_t)self->nodes * sizeof(int32_t));
  self->leak = leak;
  self->deep = false;
  self->transitions.present(self->transitions.context);
  /* One rank alone wrote each entry, so the sums are exact. */
  if (comm->size > 1) {
    MPI_Allreduce(MPI_IN_PLACE, self->lower.digits, entries, MPI_DOUBLE, MPI_SUM, comm->mpi);
    self->deep = amsa_comm_any(comm, self->deep);
    if (self->deep)
      MPI_Allreduce(MPI_IN_PLACE, self->lower.exponent, entries, MPI_INT32_T, MPI_SUM, comm->mpi);
  }
  eliminate(self);
}

/* ---- Substitution. `left` puts the unknown on the left of P, as a density is. ---- */

/* Puts b in `whole` and in `x`, with the factors for this leak at hand. */
static void prepare(amsa_elimination *self, double leak, const double *b) {
  if (self->holds != AMSA_FACTORS || self->leak != leak) {
    memset(self->root, 0, (size_t)self->nodes * sizeof(bool));
    factor(self, leak);
    self->holds = AMSA_FACTORS;
  }
  amsa_space_gather(self->space, AMSA_LANES * sizeof(double), b, self->whole);
  for (int64_t k = 0; k < self->nodes; k++)
    amsa_wides_set(self->x, k, amsa_wide_of(self->whole[k], 0));
}

static void scatter(const amsa_elimination *self, double *x) {
  int64_t first = self->space->first_tile * AMSA_LANES;
  for (int64_t i = 0; i < self->space->nodes; i++) x[i] = amsa_wides_value(self->x, first + i);
}

AMSA_VECTORISED(static, forward, (const amsa_elimination *self, bool left, amsa_wides x),
                (self, left, x)) {
  const amsa_wides part = left ? self->upper : self->lower;
  bool deep = self->deep;
  for (int64_t k = 0; k < self->nodes; k++) {
    int64_t first = self->first[k];
    amsa_wide sum = amsa_wides_dot(deep, k - first, amsa_wides_from(part, self->base[k] + first),
                                   amsa_wides_from(x, first));
    sum = amsa_wide_plus(sum, amsa_wides_get(x, k));
    if (!left) sum = amsa_wide_over(sum, self->pivot[k]);
    amsa_wides_set(x, k, sum);
    deep |= sum.exponent != 0;
  }
}

AMSA_VECTORISED(static, backward, (const amsa_elimination *self, bool left, amsa_wides x),
                (self, left, x)) {
  const amsa_wides part = left ? self->lower : self->upper;
  bool deep = self->deep;
  for (int64_t k = 0; k < self->nodes; k++) deep |= x.exponent[k] != 0;
  for (int64_t k = self->nodes - 1; k >= 0; k--) {
    amsa_wide known = amsa_wide_of(x.digits[k], x.exponent[k]);
    if (left) known = amsa_wide_over(known, self->pivot[k]);
    amsa_wides_set(x, k, known);
    if (known.digits == 0) continue;
    deep |= known.exponent != 0;
    int64_t first = self->first[k], base = self->base[k];
    if (!deep)
      for (int64_t i = first; i < k; i++) x.digits[i] += part.digits[base + i] * known.digits;
    for (int64_t i = first; deep && i < k; i++) {
      amsa_wide term = amsa_wide_times(amsa_wides_get(part, base + i), known);
      amsa_wides_set(x, i, amsa_wide_plus(amsa_wides_get(x, i), term));
    }
  }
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
void amsa_elimination_limit(amsa_elimination *self, bool left, const double *b, double *x) {
  prepare(self, 0, b);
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
static void sum_until_roots(amsa_elimination *self) {
  for (int64_t k = 0; k < self->nodes; k++)
    amsa_wides_set(self->x, k,
                   self->root[k] ? amsa_wides_get(self->of_class, self->class_of[k])
                                 : amsa_wide_of(self->whole[k], 0));
  forward(self, false, self->x);
  for (int64_t k = 0; !self->shifted && k < self->nodes; k++)
    self->earned[k] = amsa_wides_value(self->x, k);
  backward(self, false, self->x);
}

/* Returns whether doubles hold the result. A population's only class keeps 0 at its root, as any
 * other constant would cost digits. Several classes each get a mean of 0, as the bias has. */
static bool find_bias(amsa_elimination *self) {
  const amsa_space *space = self->space;
  int64_t classes = space->states * space->populations - self->nodes; /* less the padding's */
  for (int64_t k = 0; k < self->nodes; k++) {
    amsa_wides_set(self->of_class, k, zero);
    classes += self->root[k];
  }
  self->shifted = false;
  sum_until_roots(self);
  self->shifted = classes > space->populations;
  if (self->shifted) {
    for (int64_t k = 0; k < self->nodes; k++) {
      int32_t root = self->class_of[k];
      if (root < 0) continue;
      amsa_wide term = amsa_wide_times(amsa_wides_get(self->law, k), amsa_wides_get(self->x, k));
      amsa_wides_set(self->of_class, root,
                     amsa_wide_minus(amsa_wides_get(self->of_class, root), term));
    }
    sum_until_roots(self);
  }
  for (int64_t k = 0; k < self->nodes; k++)
    if (fabs(amsa_wides_value(self->x, k)) > largest_bias) return false;
  return true;
}

/* The bias is the sum of b until a root is reached. On the long way to a rare state the rounding of
 * b would pile up, so the likeliest states become the roots. */
static void substitute_bias(amsa_elimination *self, double ordinary) {
  self->holds = AMSA_NO_FACTORS;
  find_classes(self);
  for (int32_t k = 0; k < self->nodes; k++)
    self->root[k] = self->class_of[k] >= 0 && self->mode[self->class_of[k]] == k;
  factor(self, 0);
  if (!find_bias(self)) {
    /* The sum is cut off where it would overflow. That keeps the order of the wells. */
    factor(self, fmax(1, amsa_largest(self->nodes, self->whole)) / largest_bias);
    find_bias(self);
  }
  for (int64_t k = 0; k < self->nodes; k++)
    amsa_wides_set(self->earned_size, k,
                   self->root[k] ? zero : amsa_wide_of(fabs(self->whole[k]) + ordinary, 0));
  forward(self, false, self->earned_size);
}

void amsa_elimination_solve(amsa_elimination *self, bool left, double leak, const double *b,
                            double ordinary, double *x) {
  prepare(self, leak, b);
  if (leak > 0) {
    forward(self, left, self->x);
    backward(self, left, self->x);
  } else {
    substitute_bias(self, ordinary);
  }
  scatter(self, x);
}

/* ---- The differences of a bias ---- */

/* A sum, and the sum of its terms' sizes. */
typedef struct {
  double value, size;
} tally;

/* h(i) - h(j), which takes the place of the pair's entries in the factors. */
static tally difference(const amsa_elimination *self, int64_t i, int64_t j) {
  if (i == j) return (tally){0};
  int64_t at = i < j ? self->base[j] + i : self->base[i] + j;
  return (tally){i < j ? self->lower.digits[at] : -self->lower.digits[at], self->upper.digits[at]};
}

/* Back substitution is h(k) = y(k) + sum_l upper(k,l) h(l), over the nodes l of k's front. As these
 * probabilities and lost(k) sum to 1, for each j of the front
 *
 *   h(k) - h(j) = y(k) - lost(k) h(j) + sum_l upper(k,l) (h(l) - h(j)). */
static void find_contrasts(amsa_elimination *self) {
  double *h = self->whole, *h_size = self->law.digits, *leaves = self->of_class.digits;
  int32_t *front = self->front;
  int64_t width = 0;
  for (int32_t k = (int32_t)self->nodes - 1; k >= 0; k--) {
    int64_t kept = 0;
    for (int64_t i = 0; i < width; i++)
      if (self->first[front[i]] <= k) front[kept++] = front[i];
    width = kept;

    tally y = {self->earned[k], fmin(amsa_wides_value(self->earned_size, k), 1e303)};
    h[k] = y.value;
    h_size[k] = y.size;
    for (int64_t l = 0; l < width; l++) {
      leaves[l] = amsa_wides_value(self->upper, self->base[front[l]] + k);
      h[k] += leaves[l] * h[front[l]];
      h_size[k] += leaves[l] * h_size[front[l]];
    }
    double lost = amsa_wides_value(self->lost, k);
    for (int64_t j = 0; j < width; j++) {
      tally sum = {y.value - lost * h[front[j]], y.size + lost * h_size[front[j]]};
      for (int64_t l = 0; l < width; l++) {
        tally apart = difference(self, front[l], front[j]);
        sum.value += leaves[l] * apart.value;
        sum.size += leaves[l] * apart.size;
      }
      self->lower.digits[self->base[front[j]] + k] = sum.value;
      self->upper.digits[self->base[front[j]] + k] = sum.size;
    }
    front[width++] = k;
  }
}

/* The differences are those of the bias that is 0 at every root. Between classes, the constants of
 * the true one count too, but cost all digits, and policy iteration needs none. */
double amsa_elimination_contrast(amsa_elimination *self, int64_t from, int64_t to, double caution) {
  if (self->holds != AMSA_CONTRASTS) find_contrasts(self);
  self->holds = AMSA_CONTRASTS;
  tally apart = difference(self, to, from);
  bool together =
      to == from || (self->class_of[from] >= 0 && self->class_of[from] == self->class_of[to]);
  if (self->shifted && !together && caution == 0) {
    double there = amsa_wides_value(self->x, to), here = amsa_wides_value(self->x, from);
    apart = (tally){there - here, apart.size + fabs(there) + fabs(here)};
  }
  return apart.value - caution * apart.size;
}
