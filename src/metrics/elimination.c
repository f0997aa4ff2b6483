#include "metrics/elimination.h"

#include <string.h>

/* The factors take at most 64 MB of a rank, and about a second. */
enum { MOST_NODES = 1 << 17, MOST_SIZE = 1 << 22 };
static const double most_work = 2e9;

typedef struct {
  amsa_elimination *self;
  int64_t first_node;   /* the tile's, global */
  const double *policy; /* the tile's */
  double discount;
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
  if (space->team->size > 1) {
    MPI_Allreduce(MPI_IN_PLACE, self->first, (int)self->nodes, MPI_INT32_T, MPI_MIN,
                  space->team->comm);
    MPI_Allreduce(MPI_IN_PLACE, &self->entries, 1, MPI_DOUBLE, MPI_SUM,
                  space->team->comm); /* whole numbers */
  }
  for (int64_t k = 0; k < self->nodes; k++) {
    int64_t width = k - self->first[k];
    self->base[k] = self->size - self->first[k];
    self->size += width;
    self->work += (double)(width * width);
  }
}

int amsa_elimination_open(amsa_elimination *self, amsa_model *model, amsa_arena *arena,
                          amsa_error *error) {
  const amsa_team *team = model->space.team;
  int64_t nodes = model->space.all_tiles * AMSA_LANES;
  *self = (amsa_elimination){.model = model, .nodes = nodes};
  if (nodes > MOST_NODES) return AMSA_OK;
  self->first = AMSA_NEW(arena, int32_t, nodes);
  self->base = AMSA_NEW(arena, int64_t, nodes);
  AMSA_TRY(amsa_team_agree(team, amsa_arena_check(arena, error), error));
  find_envelope(self);
  self->possible = self->size <= MOST_SIZE && self->work <= most_work;
  if (!self->possible) return AMSA_OK;

  self->lower = AMSA_NEW(arena, double, 2 * self->size);
  self->pivot = AMSA_NEW(arena, double, nodes);
  self->leak = AMSA_NEW(arena, double, nodes);
  self->whole = AMSA_NEW(arena, double, nodes);
  self->joins = AMSA_NEW(arena, int32_t, nodes);
  self->next_to_join = AMSA_NEW(arena, int32_t, nodes);
  self->front = AMSA_NEW(arena, int32_t, nodes);
  AMSA_TRY(amsa_team_agree(team, amsa_arena_check(arena, error), error));
  self->upper = self->lower + self->size;
  /* Lists, ending with 0, of the later nodes whose envelope begins at each node. */
  for (int32_t k = 0; k < nodes; k++) {
    if (self->first[k] == k) continue;
    self->next_to_join[k] = self->joins[self->first[k]];
    self->joins[self->first[k]] = k;
  }
  return AMSA_OK;
}

static void add_transition(void *context, int64_t row, int64_t slot, double probability) {
  const tile_visit *visit = context;
  amsa_elimination *self = visit->self;
  int64_t from = visit->first_node + row % AMSA_LANES, to = amsa_model_slot_node(self->model, slot);
  double rate = visit->discount * visit->policy[row] * probability;
  if (to < from) self->lower[self->base[from] + to] += rate;
  if (to > from) self->upper[self->base[to] + from] += rate;
}

/* sum x[i] y[i] for i < count, in an order that does not depend on the vector width. */
AMSA_INLINE double dot(int64_t count, const double *restrict x, const double *restrict y) {
  double part[8] = {0}, sum = 0;
  int64_t i = 0;
  for (; i + 8 <= count; i += 8)
    for (int l = 0; l < 8; l++) part[l] += x[i + l] * y[i + l];
  for (; i < count; i++) sum += x[i] * y[i];
  return sum + (((part[0] + part[4]) + (part[2] + part[6])) +
                ((part[1] + part[5]) + (part[3] + part[7])));
}

/* Afterwards `lower` holds the rates into each node as it is eliminated, and `upper` and `leak` the
 * probabilities with which it is left. */
AMSA_VECTORISED(static, eliminate, (amsa_elimination * self, double leak), (self, leak)) {
  const int32_t *first = self->first;
  const int64_t *base = self->base;
  double *lower = self->lower, *upper = self->upper;
  int64_t width = 0;
  for (int64_t k = 0; k < self->nodes; k++) {
    int64_t kept = 0;
    for (int64_t i = 0; i < width; i++)
      if (self->front[i] != k) self->front[kept++] = self->front[i];
    width = kept;
    for (int32_t j = self->joins[k]; j; j = self->next_to_join[j]) self->front[width++] = j;

    double lost = leak + dot(k - first[k], lower + (base[k] + first[k]), self->leak + first[k]),
           pivot = lost;
    for (int64_t i = 0; i < width; i++) {
      int64_t j = self->front[i], from = first[j] > first[k] ? first[j] : first[k];
      lower[base[j] + k] += dot(k - from, lower + (base[j] + from), upper + (base[k] + from));
      upper[base[j] + k] += dot(k - from, lower + (base[k] + from), upper + (base[j] + from));
      pivot += upper[base[j] + k];
    }
    for (int64_t i = 0; i < width; i++) upper[base[self->front[i]] + k] /= pivot;
    self->leak[k] = lost / pivot;
    self->pivot[k] = pivot;
  }
}

void amsa_elimination_factor(amsa_elimination *self, const double *policy, double leak) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  memset(self->lower, 0, (size_t)(2 * self->size) * sizeof(double));
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    tile_visit visit = {self, (space->first_tile + tile) * AMSA_LANES,
                        policy + tile * model->actions * AMSA_LANES, 1 - leak};
    amsa_model_visit(model, tile, add_transition, &visit);
  }
  model->passes++;
  /* One rank alone wrote each entry, so the sum is exact. */
  if (space->team->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, self->lower, (int)(2 * self->size), MPI_DOUBLE, MPI_SUM,
                  space->team->comm);
  eliminate(self, leak);
}

AMSA_VECTORISED(static, substitute, (const amsa_elimination *self, bool left), (self, left)) {
  const double *forward = left ? self->upper : self->lower,
               *backward = left ? self->lower : self->upper;
  double *x = self->whole;
  for (int64_t k = 0; k < self->nodes; k++) {
    int64_t first = self->first[k];
    x[k] += dot(k - first, forward + (self->base[k] + first), x + first);
    if (!left) x[k] /= self->pivot[k];
  }
  for (int64_t k = self->nodes - 1; k >= 0; k--) {
    if (left) x[k] /= self->pivot[k];
    double known = x[k];
    for (int64_t i = self->first[k], base = self->base[k]; i < k; i++)
      x[i] += backward[base + i] * known;
  }
}

void amsa_elimination_solve(amsa_elimination *self, bool left, const double *b, double *x) {
  const amsa_space *space = &self->model->space;
  amsa_space_gather(space, AMSA_LANES * sizeof(double), b, self->whole);
  substitute(self, left);
  memcpy(x, self->whole + space->first_tile * AMSA_LANES, (size_t)space->nodes * sizeof(double));
}
