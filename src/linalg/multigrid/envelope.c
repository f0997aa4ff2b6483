/* The direct solver of a multigrid's last level.
 *
 * Nodes are ordered by reverse Cuthill-McKee. A pinned mean is one more unknown. Without it the
 * matrix is singular, so the heaviest node of each population waits until the means are done. */
#include "linalg/multigrid/level.h"

#include "base/lanes.h"

#include <math.h>

typedef struct {
  int64_t *start; /* each node's neighbours, either way */
  int32_t *neighbour, *order;
  bool *seen;
} search;

static void list_neighbours(const amsa_rows *rows, search *s) {
  int shift = rows->fields - 1;
  for (int64_t row = 0; row < rows->unknowns; row++)
    for (int64_t k = rows->start[row]; k < rows->start[row + 1]; k++) {
      s->start[row >> shift]++;
      s->start[rows->column[k] >> shift]++;
    }
  for (int64_t i = 0; i < rows->nodes; i++) s->start[i + 1] += s->start[i];
  for (int64_t row = rows->unknowns - 1; row >= 0; row--)
    for (int64_t k = rows->start[row]; k < rows->start[row + 1]; k++) {
      s->neighbour[--s->start[row >> shift]] = rows->column[k] >> shift;
      s->neighbour[--s->start[rows->column[k] >> shift]] = (int32_t)(row >> shift);
    }
}

/* Appends the unseen nodes that `from` reaches to the order, breadth first; returns its length. */
static int64_t spread(search *s, int32_t from, int64_t count) {
  s->seen[s->order[count++] = from] = true;
  for (int64_t i = count - 1; i < count; i++)
    for (int64_t k = s->start[s->order[i]]; k < s->start[s->order[i] + 1]; k++)
      if (!s->seen[s->neighbour[k]]) s->seen[s->order[count++] = s->neighbour[k]] = true;
  return count;
}

static void choose_order(const amsa_grid_level *level, search *s, int32_t *place) {
  int64_t nodes = level->rows.nodes, count = 0;
  int fields = level->rows.fields;
  int32_t heaviest[AMSA_MAX_POPULATIONS], next = 0;
  memset(heaviest, -1, sizeof heaviest);
  for (int32_t i = 0; i < nodes; i++) {
    int32_t *top = &heaviest[(int)level->node[i].population];
    if (*top < 0 || level->node[i].weight > level->node[*top].weight) *top = i;
    if (s->seen[i]) continue;
    int64_t end = spread(s, i, count); /* to find a far end, and begin again from there */
    for (int64_t k = count; k < end; k++) s->seen[s->order[k]] = false;
    count = spread(s, s->order[end - 1], count);
  }
  for (int64_t k = nodes - 1; k >= 0; k--) {
    int64_t i = s->order[k];
    if (i == heaviest[(int)level->node[i].population]) continue;
    for (int f = 0; f < fields; f++) place[i * fields + f] = next++;
  }
  for (int m = 0; m < level->populations * fields; m++) place[nodes * fields + m] = next++;
  for (int p = 0; p < level->populations; p++)
    for (int f = 0; f < fields && heaviest[p] >= 0; f++) place[heaviest[p] * fields + f] = next++;
}

typedef void entry_action(amsa_envelope *self, int32_t i, int32_t j, double value);

static void widen(amsa_envelope *self, int32_t i, int32_t j, double value) {
  (void)value;
  if (j < self->first[i]) self->first[i] = j;
  if (i < self->first[j]) self->first[j] = i;
}

static void enter(amsa_envelope *self, int32_t i, int32_t j, double value) {
  if (i == j)
    self->pivot[i] += value;
  else if (j < i)
    self->lower[self->base[i] + j] += value;
  else
    self->upper[self->base[j] + i] += value;
}

AMSA_INLINE void each_entry(amsa_grid_level *level, entry_action *act) {
  amsa_envelope *self = &level->factors;
  const amsa_rows *rows = &level->rows;
  const int32_t *place = self->place;
  for (int64_t row = 0; row < rows->unknowns; row++) {
    amsa_grid_node node = level->node[row / rows->fields];
    if (node.weight == 0) continue;
    for (int64_t k = rows->start[row]; k < rows->start[row + 1]; k++)
      act(self, place[row], place[rows->column[k]], rows->value[k]);
    int64_t field = row % rows->fields;
    if (level->pin[field] == 0) continue;
    int32_t mean = place[rows->unknowns + (int64_t)node.population * rows->fields + field];
    act(self, place[row], mean, level->pin[field]);
    act(self, mean, place[row], -node.weight);
  }
  for (int64_t m = rows->unknowns; m < self->size; m++) act(self, place[m], place[m], 1);
}

/* sum x[i] y[i] over [from, to), in an order that does not depend on the vector width. */
AMSA_INLINE double dot(const double *x, const double *y, int64_t from, int64_t to) {
  amsa_quad even = {0}, odd = {0};
  for (; from + 8 <= to; from += 8) {
    even += amsa_read_quads(x + from)[0] * amsa_read_quads(y + from)[0];
    odd += amsa_read_quads(x + from)[1] * amsa_read_quads(y + from)[1];
  }
  even += odd;
  double sum = (even[0] + even[2]) + (even[1] + even[3]);
  for (; from < to; from++) sum += x[from] * y[from];
  return sum;
}

/* Doolittle's scheme. `pivot` ends with the inverses, and 0 for an unknown that is not determined.
 */
AMSA_VECTORISED(static, eliminate, (amsa_envelope * self), (self)) {
  for (int64_t k = 0; k < self->size; k++) {
    double *row = self->lower + self->base[k], *column = self->upper + self->base[k];
    for (int64_t j = self->first[k]; j < k; j++) {
      int64_t from = self->first[j] > self->first[k] ? self->first[j] : self->first[k];
      row[j] = (row[j] - dot(row, self->upper + self->base[j], from, j)) * self->pivot[j];
      column[j] -= dot(self->lower + self->base[j], column, from, j);
    }
    double pivot = self->pivot[k] - dot(row, column, self->first[k], k);
    self->pivot[k] = fabs(pivot) > 1e-15 * fabs(self->pivot[k]) ? 1 / pivot : 0;
  }
}

/* Lays out the envelope, and returns about the multiplications that it will take. A long row among
 * short ones is cheap, as its products are no longer than those. */
static double lay_out(amsa_envelope *self, int64_t *entries) {
  double work = 0, *before = self->x; /* the entries of all earlier rows */
  for (int64_t k = 0; k < self->size; k++) {
    double length = (double)(k - self->first[k]);
    before[k] = (double)*entries;
    work += fmin(length * length, 2 * (before[k] - before[self->first[k]]));
    *entries += k - self->first[k];
    self->base[k] = *entries - k + self->size; /* not negative, at the price of unused room */
  }
  return work;
}

bool amsa_level_factorise(amsa_grid_level *level, double most_work, double most_entries,
                          amsa_arena *arena) {
  amsa_envelope *self = &level->factors;
  const amsa_rows *rows = &level->rows;
  int64_t size = self->size = rows->unknowns + (int64_t)level->populations * rows->fields;
  self->place = AMSA_NEW(arena, int32_t, size);
  self->first = AMSA_NEW(arena, int32_t, size);
  self->base = AMSA_NEW(arena, int64_t, size);
  self->x = AMSA_NEW(arena, double, size);
  self->pivot = AMSA_NEW(arena, double, size);
  amsa_arena scratch = {0};
  search s = {AMSA_NEW(&scratch, int64_t, rows->nodes + 1),
              AMSA_NEW(&scratch, int32_t, 2 * rows->all_entries),
              AMSA_NEW(&scratch, int32_t, rows->nodes), AMSA_NEW(&scratch, bool, rows->nodes)};
  if (arena->refused == 0) arena->refused = scratch.refused;
  if (arena->refused == 0) {
    list_neighbours(rows, &s);
    choose_order(level, &s, self->place);
  }
  amsa_arena_release(&scratch);
  if (arena->refused != 0) return false;

  for (int32_t k = 0; k < size; k++) self->first[k] = k;
  each_entry(level, widen);
  int64_t entries = 0;
  if (lay_out(self, &entries) > most_work || 2 * (double)entries > most_entries) return false;
  self->lower = AMSA_NEW(arena, double, entries + size);
  self->upper = AMSA_NEW(arena, double, entries + size);
  if (arena->refused != 0) return false;
  each_entry(level, enter);
  eliminate(self);
  return true;
}

AMSA_VECTORISED(, amsa_level_substitute, (const amsa_grid_level *level, const double *b, double *x),
                (level, b, x)) {
  const amsa_envelope *self = &level->factors;
  double *restrict y = self->x;
  for (int64_t i = 0; i < self->size; i++) y[self->place[i]] = i < level->rows.unknowns ? b[i] : 0;
  for (int64_t k = 0; k < self->size; k++)
    y[k] -= dot(self->lower + self->base[k], y, self->first[k], k);
  for (int64_t k = self->size - 1; k >= 0; k--) {
    const double *restrict column = self->upper + self->base[k];
    double known = y[k] *= self->pivot[k];
    for (int64_t j = self->first[k]; j < k; j++) y[j] -= column[j] * known;
  }
  for (int64_t i = 0; i < level->rows.unknowns; i++) x[i] = y[self->place[i]];
}
