#include "model/chosen.h"

#include "model/kernel.h"

/* A banded tile stays so unless that takes this many weights for each of an action's terms. */
enum { MOST_FILL = 3 };
enum { AHEAD = 512 }; /* entries, for prefetching */

typedef struct amsa_chosen_tile {
  float *weight;  /* banded: [diagonal][lane] of the model's tile. Sparse: by entry */
  int32_t *start; /* sparse: by lane and an end, and then the entries' slots. Else NULL */
} chosen_tile;

static int32_t *slots_of(const chosen_tile *tile) { return tile->start + AMSA_LANES + 1; }

/* The most weights that a tile can need, and whether they are banded. */
static int64_t find_room(const amsa_model *model, const amsa_tile *tile, bool *banded) {
  const amsa_pattern *pattern = tile->pattern;
  int32_t longest[AMSA_LANES] = {0};
  for (int64_t a = 0; a < model->actions; a++) {
    const int32_t *start = pattern ? pattern->action_start + a : tile->start + a * AMSA_LANES;
    for (int l = 0; l < (pattern ? 1 : AMSA_LANES); l++)
      longest[l] = start[l + 1] - start[l] > longest[l] ? start[l + 1] - start[l] : longest[l];
  }
  *banded = pattern && pattern->diagonals <= MOST_FILL * longest[0];
  if (pattern) return (int64_t)AMSA_LANES * (*banded ? pattern->diagonals : longest[0]);
  int64_t room = 0;
  for (int l = 0; l < AMSA_LANES; l++) room += longest[l];
  return room;
}

void amsa_chosen_open(amsa_chosen *self, amsa_model *model, amsa_arena *arena) {
  const amsa_tile *tiles = model->kernel->tile;
  int64_t weights = 0, indices = 0;
  bool banded = false;
  for (int64_t t = 0; t < model->space.tiles; t++) {
    int64_t room = find_room(model, &tiles[t], &banded);
    weights += room;
    indices += banded ? 0 : AMSA_LANES + 1 + room;
  }
  *self = (amsa_chosen){model, AMSA_NEW(arena, chosen_tile, model->space.tiles)};
  float *weight = AMSA_NEW(arena, float, weights);
  int32_t *index = AMSA_NEW(arena, int32_t, indices);
  for (int64_t t = 0; self->tile && weight && index && t < model->space.tiles; t++) {
    int64_t room = find_room(model, &tiles[t], &banded);
    self->tile[t] = (chosen_tile){weight, banded ? NULL : index};
    weight += room;
    index += banded ? 0 : AMSA_LANES + 1 + room;
  }
}

AMSA_INLINE void copy_band(const amsa_pattern *pattern, const double *restrict action,
                           float *restrict weight) {
  for (int64_t d = 0; d < pattern->diagonals; d++) {
    double sum[AMSA_LANES] = {0};
    for (int64_t i = pattern->diagonal_start[d]; i < pattern->diagonal_start[d + 1]; i++) {
      int64_t term = pattern->by_diagonal[i];
      const double *restrict own = pattern->weight + term * AMSA_LANES;
      double taken = pattern->term[term].action;
      for (int l = 0; l < AMSA_LANES; l++) sum[l] += own[l] * (action[l] == taken);
    }
    for (int l = 0; l < AMSA_LANES; l++) weight[d * AMSA_LANES + l] = (float)sum[l];
  }
}

AMSA_VECTORISED(, amsa_chosen_set, (amsa_chosen * self, int64_t t, const double *action),
                (self, t, action)) {
  const amsa_tile *tile = &self->model->kernel->tile[t];
  const amsa_pattern *pattern = tile->pattern;
  const chosen_tile *copy = &self->tile[t];
  if (!copy->start) {
    copy_band(pattern, action, copy->weight);
    return;
  }
  int32_t *slot = slots_of(copy), count = 0;
  for (int l = 0; l < AMSA_LANES; l++) {
    int64_t a = (int64_t)action[l];
    const int32_t *row = pattern ? pattern->action_start + a : tile->start + a * AMSA_LANES + l;
    for (int64_t i = row[0], end = row[1]; i < end; i++, count++) {
      slot[count] = pattern ? tile->slot[pattern->term[i].diagonal] + l : tile->slot[i];
      copy->weight[count] = (float)tile->weight[pattern ? i * AMSA_LANES + l : i];
    }
    copy->start[l + 1] = count;
  }
}

typedef float float_quad __attribute__((vector_size(16), aligned(4), may_alias));

AMSA_INLINE void average_band(const amsa_tile *tile, const float *weight, const double *shared,
                              double *mean) {
  amsa_quad sum[AMSA_QUADS];
  amsa_quads_clear(sum);
  for (int64_t d = 0; d < tile->pattern->diagonals; d++, weight += AMSA_LANES) {
    const amsa_quad *x = amsa_read_quads(shared + tile->slot[d]);
    __builtin_prefetch(weight + AHEAD);
    __builtin_prefetch(weight + AHEAD + AMSA_LANES / 2);
    AMSA_EACH_QUAD(k) {
      float_quad w = ((const float_quad *)weight)[k];
      sum[k] += (amsa_quad){w[0], w[1], w[2], w[3]} * x[k];
    }
  }
  amsa_quads_store(sum, mean);
}

AMSA_DEFINE_ROW_SUM(sum_row, float)

/* Inline, as SSE code that is called between wide vectors takes three times as long. */
AMSA_INLINE void average_rows(const chosen_tile *tile, const chosen_tile *later,
                              const double *restrict shared, double *restrict mean) {
  const int32_t *restrict start = tile->start, *restrict slot = slots_of(tile);
  const float *restrict weight = tile->weight;
  int64_t l = 0, known = later->start ? later->start[AMSA_LANES] : 0;
  if (known > 0 && amsa_slots_are_scattered(slots_of(later), known))
    for (; l < AMSA_LANES && start[l + 1] <= known; l++) {
      __builtin_prefetch(weight + start[l] + AHEAD);
      __builtin_prefetch(slot + start[l] + AHEAD);
      mean[l] = sum_row(start[l], start[l + 1], weight, slot, slots_of(later), shared);
    }
  for (; l < AMSA_LANES; l++) {
    __builtin_prefetch(weight + start[l] + AHEAD);
    __builtin_prefetch(slot + start[l] + AHEAD);
    mean[l] = sum_row(start[l], start[l + 1], weight, slot, NULL, shared);
  }
}

AMSA_VECTORISED(, amsa_chosen_sweep,
                (const amsa_chosen *self, double discount, const double *restrict b,
                 double *restrict x, double *restrict change),
                (self, discount, b, x, change)) {
  amsa_model *model = self->model;
  const double *shared = amsa_model_share(model, x, 0);
  model->passes--;
  for (int64_t t = 0, at = 0; t < model->space.tiles; t++, at += AMSA_LANES) {
    double mean[AMSA_LANES];
    if (self->tile[t].start)
      average_rows(&self->tile[t], &self->tile[t + (t + 1 < model->space.tiles)], shared, mean);
    else
      average_band(&model->kernel->tile[t], self->tile[t].weight, shared, mean);
    AMSA_EACH_QUAD(k) {
      amsa_quad next = amsa_read_quads(b + at)[k] + discount * amsa_quads(mean)[k];
      if (change) amsa_quads(change + at)[k] = next - amsa_quads(x + at)[k];
      amsa_quads(x + at)[k] = next;
    }
  }
}
