#include "model/chosen.h"

#include "model/kernel.h"

/* A banded tile stays so unless that takes this many weights for each of an action's terms. */
enum { MOST_FILL = 3 };
enum { AHEAD = 512 }; /* entries, for prefetching */

/* A sparse tile has the first `depth` entries of each row side by side, padded with zeros, so that
 * all lanes are summed at once (Bell and Garland's hybrid format, 2009). The rest follow by row. */
typedef struct amsa_chosen_tile {
  float *weight;  /* banded: [diagonal][lane] of the model's tile. Sparse: by entry */
  int32_t *start; /* sparse: of the rest, by lane and an end, and then the entries' slots */
  int64_t depth;  /* -1 if it is banded */
} chosen_tile;

static int32_t *slots_of(const chosen_tile *tile) { return tile->start + AMSA_LANES + 1; }

/* Returns the most weights that a tile can need. */
static int64_t find_room(const amsa_model *model, const amsa_tile *tile, int64_t *depth) {
  const amsa_pattern *pattern = tile->pattern;
  int32_t longest[AMSA_LANES] = {0};
  for (int64_t a = 0; a < model->actions; a++) {
    const int32_t *start = pattern ? pattern->action_start + a : tile->start + a * AMSA_LANES;
    for (int l = 0; l < (pattern ? 1 : AMSA_LANES); l++)
      longest[l] = start[l + 1] - start[l] > longest[l] ? start[l + 1] - start[l] : longest[l];
  }
  int64_t rows = (int64_t)model->actions * AMSA_LANES, room = 0;
  *depth = (amsa_tile_weights(model, tile) + rows / 2) / rows;
  if (pattern && pattern->diagonals <= MOST_FILL * longest[0]) *depth = -1;
  if (pattern) return (int64_t)AMSA_LANES * (*depth < 0 ? pattern->diagonals : longest[0]);
  for (int l = 0; l < AMSA_LANES; l++) room += longest[l] > *depth ? longest[l] : *depth;
  return room;
}

void amsa_chosen_open(amsa_chosen *self, amsa_model *model, amsa_arena *arena) {
  const amsa_tile *tiles = model->kernel->tile;
  int64_t weights = 0, indices = 0, depth = 0;
  for (int64_t t = 0; t < model->space.tiles; t++) {
    int64_t room = find_room(model, &tiles[t], &depth);
    weights += room;
    indices += depth < 0 ? 0 : AMSA_LANES + 1 + room;
  }
  *self = (amsa_chosen){model, AMSA_NEW(arena, chosen_tile, model->space.tiles)};
  float *weight = AMSA_NEW(arena, float, weights);
  int32_t *index = AMSA_NEW(arena, int32_t, indices);
  for (int64_t t = 0; self->tile && weight && index && t < model->space.tiles; t++) {
    int64_t room = find_room(model, &tiles[t], &depth);
    self->tile[t] = (chosen_tile){weight, index, depth};
    weight += room;
    index += depth < 0 ? 0 : AMSA_LANES + 1 + room;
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

AMSA_VECTORISED(, amsa_chosen_set,
                (amsa_chosen * self, int64_t t, const double *action, uint64_t changed),
                (self, t, action, changed)) {
  const amsa_tile *tile = &self->model->kernel->tile[t];
  const amsa_pattern *pattern = tile->pattern;
  const chosen_tile *copy = &self->tile[t];
  if (copy->depth < 0) {
    copy_band(pattern, action, copy->weight);
    return;
  }
  int32_t *slot = slots_of(copy);
  int64_t side_by_side = copy->depth * AMSA_LANES, rest = side_by_side;
  copy->start[0] = (int32_t)rest;
  /* A row beyond the depth moves those of the later lanes. */
  if (!tile->length) changed = ((uint64_t)1 << AMSA_LANES) - 1;
  for (; changed; changed &= changed - 1) {
    int l = __builtin_ctzll(changed);
    int64_t a = (int64_t)action[l], next = l;
    const int32_t *row = pattern ? pattern->action_start + a : tile->start + a * AMSA_LANES + l;
    for (int64_t i = row[0], end = row[1]; i < end; i++, next += AMSA_LANES) {
      int64_t at = next < side_by_side ? next : rest++;
      slot[at] = pattern ? tile->slot[pattern->term[i].diagonal] + l : tile->slot[i];
      copy->weight[at] = (float)tile->weight[pattern ? i * AMSA_LANES + l : i];
    }
    for (; next < side_by_side; next += AMSA_LANES) slot[next] = 0, copy->weight[next] = 0;
    copy->start[l + 1] = (int32_t)rest;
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

/* Inline, as SSE code that is called between wide vectors takes three times as long. */
AMSA_INLINE void average_rows(const chosen_tile *tile, const double *restrict shared,
                              double *restrict mean) {
  const int32_t *restrict start = tile->start, *restrict slot = slots_of(tile);
  const float *restrict weight = tile->weight;
  amsa_quad sum[AMSA_QUADS];
  amsa_quads_clear(sum);
  for (int64_t at = 0; at < start[0]; at += AMSA_LANES) {
    for (int half = 0; half < AMSA_LANES; half += AMSA_LANES / 2) {
      __builtin_prefetch(weight + at + half + AHEAD);
      __builtin_prefetch(slot + at + half + AHEAD);
    }
    AMSA_EACH_QUAD(k) {
      float_quad w = ((const float_quad *)(weight + at))[k];
      const int32_t *to = slot + at + (int64_t)4 * k;
      sum[k] += (amsa_quad){w[0], w[1], w[2], w[3]} *
                (amsa_quad){shared[to[0]], shared[to[1]], shared[to[2]], shared[to[3]]};
    }
  }
  amsa_quads_store(sum, mean);
  for (int l = 0; start[l] < start[AMSA_LANES]; l++)
    for (int64_t i = start[l]; i < start[l + 1]; i++) mean[l] += weight[i] * shared[slot[i]];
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
    if (self->tile[t].depth >= 0)
      average_rows(&self->tile[t], shared, mean);
    else
      average_band(&model->kernel->tile[t], self->tile[t].weight, shared, mean);
    AMSA_EACH_QUAD(k) {
      amsa_quad next = amsa_read_quads(b + at)[k] + discount * amsa_quads(mean)[k];
      if (change) amsa_quads(change + at)[k] = next - amsa_quads(x + at)[k];
      amsa_quads(x + at)[k] = next;
    }
  }
}
