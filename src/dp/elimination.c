#include "dp/elimination.h"

/* The factors take at most 64 MB of a rank and about a second; with exponents, 96 MB and a few. */
enum { MOST_NODES = 1 << 17, MOST_SIZE = 1 << 22 };
static const double most_work = 2e9;

typedef struct {
  amsa_elimination *self;
  int64_t first_node; /* the tile's, global */
} tile_visit;

static void widen(void *context, int64_t row, int64_t slot, double probability) {
  (void)probability;
  const tile_visit *visit = context;
  amsa_elimination *self = visit->self;
  int64_t from = visit->first_node + row % AMSA_LANES, to = amsa_model_slot_node(self->model, slot);
  int64_t low = from < to ? from : to, high = from + to - low;
  if (low < self->first[high]) self->first[high] = (int32_t)low;
  self->entries++;
}

static void find_envelope(amsa_elimination *self) {
  const amsa_space *space = &self->model->space;
  for (int32_t k = 0; k < self->nodes; k++) self->first[k] = k;
  for (int64_t tile = 0; tile < space->tiles; tile++)
    amsa_model_visit_possible(
        self->model, tile, widen,
        &(tile_visit){.self = self, .first_node = (space->first_tile + tile) * AMSA_LANES});
  if (space->comm->size > 1) {
    MPI_Allreduce(MPI_IN_PLACE, self->first, (int)self->nodes, MPI_INT32_T, MPI_MIN,
                  space->comm->mpi);
    MPI_Allreduce(MPI_IN_PLACE, &self->entries, 1, MPI_DOUBLE, MPI_SUM,
                  space->comm->mpi); /* whole numbers */
  }
  for (int64_t k = 0; k < self->nodes; k++) {
    int64_t width = k - self->first[k];
    self->base[k] = self->size - self->first[k];
    self->size += width;
    self->work += (double)(width * width);
  }
}

static amsa_wides new_wides(amsa_arena *arena, int64_t count) {
  return (amsa_wides){AMSA_NEW(arena, double, count), AMSA_NEW(arena, int32_t, count)};
}

int amsa_elimination_open(amsa_elimination *self, amsa_model *model, amsa_arena *arena,
                          amsa_error *error) {
  const amsa_comm *comm = model->space.comm;
  int64_t nodes = model->space.all_tiles * AMSA_LANES;
  *self = (amsa_elimination){.model = model, .nodes = nodes};
  if (nodes > MOST_NODES) return AMSA_OK;
  self->first = AMSA_NEW(arena, int32_t, nodes);
  self->base = AMSA_NEW(arena, int64_t, nodes);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  find_envelope(self);
  self->possible = self->size <= MOST_SIZE && self->work <= most_work;
  if (!self->possible) return AMSA_OK;

  self->lower = new_wides(arena, 2 * self->size);
  self->pivot = new_wides(arena, nodes);
  self->lost = new_wides(arena, nodes);
  self->x = new_wides(arena, nodes);
  self->earned = new_wides(arena, nodes);
  self->earned_size = new_wides(arena, nodes);
  self->law = new_wides(arena, nodes);
  self->of_class = new_wides(arena, nodes);
  self->share = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  self->root = AMSA_NEW(arena, bool, nodes);
  self->whole = AMSA_NEW(arena, double, nodes);
  self->class_of = AMSA_NEW(arena, int32_t, nodes);
  self->mode = AMSA_NEW(arena, int32_t, nodes);
  self->joins = AMSA_NEW(arena, int32_t, nodes);
  self->next_to_join = AMSA_NEW(arena, int32_t, nodes);
  self->front = AMSA_NEW(arena, int32_t, nodes);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  self->upper = amsa_wides_from(self->lower, self->size);
  /* Lists, ending with 0, of the later nodes whose envelope begins at each node. */
  for (int32_t k = 0; k < nodes; k++) {
    if (self->first[k] == k) continue;
    self->next_to_join[k] = self->joins[self->first[k]];
    self->joins[self->first[k]] = k;
  }
  return AMSA_OK;
}

/* Exponents are left alone until one is needed, so that they take no memory. */
AMSA_INLINE amsa_wide load(const amsa_elimination *self, amsa_wides factor, int64_t at) {
  return (amsa_wide){factor.digits[at], self->deep ? factor.exponent[at] : 0};
}

AMSA_INLINE void store(amsa_elimination *self, amsa_wides factor, int64_t at, amsa_wide x) {
  /* Beside the leak of a discount, what underflows is of no account. */
  if (x.exponent && self->leak > 1e-20) x = (amsa_wide){amsa_wide_value(x), 0};
  if (x.exponent) self->deep = true;
  factor.digits[at] = x.digits;
  if (self->deep) factor.exponent[at] = x.exponent;
}

__attribute__((noinline)) static void add_product(amsa_elimination *self, int64_t at, double x,
                                                  double y) {
  amsa_wide product = amsa_wide_times(amsa_wide_of(x, 0), amsa_wide_of(y, 0));
  store(self, self->lower, at, amsa_wide_plus(load(self, self->lower, at), product));
}

static void add_transition(void *context, int64_t row, int64_t slot, double probability) {
  const tile_visit *visit = context;
  amsa_elimination *self = visit->self;
  if (self->share[row] == 0) return;
  int64_t from = visit->first_node + (row & (AMSA_LANES - 1)),
          to = amsa_model_slot_node(self->model, slot);
  if (to == from) return;
  int64_t at = to < from ? self->base[from] + to : self->size + self->base[to] + from;
  double rate = self->share[row] * probability;
  if (rate >= AMSA_LEAST_PLAIN && !self->deep)
    self->lower.digits[at] += rate;
  else
    add_product(self, at, self->share[row], probability);
}

static void add_tile(amsa_elimination *self, int64_t tile, const double *policy) {
  amsa_model *model = self->model;
  tile_visit visit = {self, (model->space.first_tile + tile) * AMSA_LANES};
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double discount[AMSA_LANES];
  for (int l = 0; l < AMSA_LANES; l++)
    discount[l] = self->root[visit.first_node + l] ? 0 : 1 - self->leak;
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      self->share[row + l] = discount[l] * policy[tile * rows + row + l];
  amsa_model_visit(model, tile, add_transition, &visit);
}

/* Adds to an entry the ways through `count` eliminated nodes, from a row to a column. */
AMSA_INLINE amsa_wide add_detours(amsa_elimination *self, bool deep, amsa_wides factor, int64_t at,
                                  int64_t count, int64_t row, int64_t column) {
  amsa_wides into = amsa_wides_from(self->lower, row), out = amsa_wides_from(self->upper, column);
  if (!deep) return (amsa_wide){factor.digits[at] += amsa_wides_sum(false, count, into, out, 0), 0};
  amsa_wide sum =
      amsa_wide_plus(amsa_wides_get(factor, at), amsa_wides_dot(true, count, into, out));
  amsa_wides_set(factor, at, sum);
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
    if (self->root[k]) lost = pivot = (amsa_wide){1, 0};
    divide_front(self, k, width, pivot);
    store(self, self->lost, k, amsa_wide_over(lost, pivot));
    amsa_wides_set(self->pivot, k, pivot);
  }
}

void amsa_elimination_factor(amsa_elimination *self, const double *policy, double leak,
                             bool keep_roots) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  int entries = (int)(2 * self->size);
  memset(self->lower.digits, 0, (size_t)entries * sizeof(double));
  if (self->deep) memset(self->lower.exponent, 0, (size_t)entries * sizeof(int32_t));
  memset(self->lost.exponent, 0, (size_t)self->nodes * sizeof(int32_t));
  if (!keep_roots) memset(self->root, 0, (size_t)self->nodes * sizeof(bool));
  self->leak = leak;
  self->deep = false;
  for (int64_t tile = 0; tile < space->tiles; tile++) add_tile(self, tile, policy);
  model->passes++;
  /* One rank alone wrote each entry, so the sums are exact. */
  if (space->comm->size > 1) {
    MPI_Comm comm = space->comm->mpi;
    MPI_Allreduce(MPI_IN_PLACE, self->lower.digits, entries, MPI_DOUBLE, MPI_SUM, comm);
    self->deep = amsa_comm_any(space->comm, self->deep);
    if (self->deep)
      MPI_Allreduce(MPI_IN_PLACE, self->lower.exponent, entries, MPI_INT32_T, MPI_SUM, comm);
  }
  eliminate(self);
}
