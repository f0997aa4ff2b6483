#include "dp/contrast.h"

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

static double value_at(amsa_wides array, int64_t i) {
  return amsa_wide_value(amsa_wides_get(array, i));
}

/* Back substitution is h(k) = y(k) + sum_l upper(k,l) h(l), over the nodes l of k's front. As these
 * probabilities and lost(k) sum to 1, for each j of the front
 *
 *   h(k) - h(j) = y(k) - lost(k) h(j) + sum_l upper(k,l) (h(l) - h(j)). */
void amsa_contrast_find(amsa_elimination *self) {
  double *h = self->whole, *h_size = self->law.digits, *leaves = self->of_class.digits;
  int32_t *front = self->front;
  int64_t width = 0;
  for (int32_t k = (int32_t)self->nodes - 1; k >= 0; k--) {
    int64_t kept = 0;
    for (int64_t i = 0; i < width; i++)
      if (self->first[front[i]] <= k) front[kept++] = front[i];
    width = kept;

    tally y = {value_at(self->earned, k), fmin(value_at(self->earned_size, k), 1e303)};
    h[k] = y.value;
    h_size[k] = y.size;
    for (int64_t l = 0; l < width; l++) {
      leaves[l] = value_at(self->upper, self->base[front[l]] + k);
      h[k] += leaves[l] * h[front[l]];
      h_size[k] += leaves[l] * h_size[front[l]];
    }
    double lost = value_at(self->lost, k);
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

typedef struct {
  const amsa_elimination *self;
  int64_t first_node;
  double caution, *mean;
} tile_backup;

/* The differences are those of the bias that is 0 at every root. Between classes, the constants of
 * the true one count too. */
static void add_difference(void *context, int64_t row, int64_t slot, double probability) {
  const tile_backup *backup = context;
  const amsa_elimination *self = backup->self;
  int64_t from = backup->first_node + row % AMSA_LANES,
          to = amsa_model_slot_node(self->model, slot);
  tally apart = difference(self, to, from);
  bool together =
      to == from || (self->class_of[from] >= 0 && self->class_of[from] == self->class_of[to]);
  if (self->shifted && !together) {
    double there = value_at(self->x, to), here = value_at(self->x, from);
    apart = (tally){there - here, apart.size + fabs(there) + fabs(here)};
  }
  backup->mean[row] += probability * (apart.value - backup->caution * apart.size);
}

void amsa_contrast_backup(amsa_elimination *self, int64_t tile, double caution, double *mean) {
  amsa_model *model = self->model;
  memset(mean, 0, (size_t)model->actions * AMSA_LANES * sizeof(double));
  tile_backup backup = {self, (model->space.first_tile + tile) * AMSA_LANES, caution, mean};
  amsa_model_visit(model, tile, add_difference, &backup);
}
