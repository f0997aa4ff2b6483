/* Push and Backup over a block's transitions.
 *
 * A push adds the contributions to each node in the order of their tiles: first those that lower
 * ranks sent, then its own, then those of higher ranks. That is the order on one rank too. */
#include "model/kernel.h"

#include "base/elementary.h"
#include "base/random.h"

#include <inttypes.h>

int amsa_model_row_length(amsa_model *model, int64_t node, int action) {
  const int32_t *start = model->kernel->tile[node / AMSA_LANES].start;
  int64_t row = (int64_t)action * AMSA_LANES + node % AMSA_LANES;
  return start ? start[row + 1] - start[row]
               : amsa_model_row(model, &(amsa_crowd){0}, node, action);
}

static void refresh_row(amsa_model *model, const amsa_crowd *crowd, int64_t t, int row) {
  const amsa_tile *tile = &model->kernel->tile[t];
  int64_t node = t * AMSA_LANES + row % AMSA_LANES;
  int32_t start = tile->start[row], length = tile->start[row + 1] - start;
  int count = amsa_model_row(model, crowd, node, row / AMSA_LANES);
  int64_t changed = count != length;
  for (int i = 0; count == length && i < count; i++)
    changed |= model->row_next[i] ^ tile->state[start + i];
  if (changed)
    amsa_model_fault_changed_row(model, node, row / AMSA_LANES);
  else
    memcpy(tile->weight + start, model->row_probability, (size_t)count * sizeof(double));
}

void amsa_model_freeze(amsa_model *model, const amsa_crowd *crowd, const amsa_draws *draws) {
  amsa_kernel *kernel = model->kernel;
  kernel->crowd = *crowd;
  kernel->draws = draws ? *draws : (amsa_draws){0};
  if (!model->moving || model->simulator) return;
  amsa_model_hold_crowd(model, true);
  for (int64_t t = 0; t < model->space.tiles; t++)
    for (int row = 0; row < model->actions * AMSA_LANES; row++)
      if (kernel->tile[t].start[row + 1] > kernel->tile[t].start[row])
        refresh_row(model, crowd, t, row);
  amsa_model_hold_crowd(model, false);
}

/* ---- Draws, which become weights on a tile's own entries and are not stored ---- */

void amsa_draw_independently(const amsa_draws *draws, int64_t draw, int64_t rows, int64_t first,
                             int64_t count, uint64_t *words) {
  amsa_random_fill(draws->stream, draws->step, draw * rows + first, count, words);
}

/* In [0, 1 - 2^-48], so that its product with a row's total stays below that total. */
AMSA_INLINE double fraction(uint64_t word) {
  return amsa_from_bits(0x3ff0000000000000 | word >> 16 << 4) - 1;
}

AMSA_VECTORISED(static, draw_banded,
                (int actions, const amsa_pattern *pattern, const uint64_t *restrict words,
                 double share, double *restrict drawn),
                (actions, pattern, words, share, drawn)) {
  const double *restrict weight = pattern->weight;
  for (int64_t action = 0; action < actions; action++) {
    int64_t first = (int64_t)pattern->action_start[action] * AMSA_LANES;
    int64_t end = (int64_t)pattern->action_start[action + 1] * AMSA_LANES;
    double target[AMSA_LANES] = {0}, passed[AMSA_LANES] = {0};
    for (int64_t at = first; at < end; at += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) target[l] += weight[at + l];
    for (int l = 0; l < AMSA_LANES; l++) target[l] *= fraction(words[action * AMSA_LANES + l]);
    for (int64_t at = first; at < end; at += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++) {
        double reached = passed[l] + weight[at + l];
        drawn[at + l] += ((passed[l] <= target[l]) & (target[l] < reached)) ? share : 0;
        passed[l] = reached;
      }
  }
}

static void draw_sparse(int actions, const amsa_tile *tile, const uint64_t *words, double share,
                        double *drawn) {
  for (int row = 0; row < actions * AMSA_LANES; row++) {
    int32_t first = tile->start[row], count = tile->start[row + 1] - first;
    if (count) drawn[first + amsa_pick(count, tile->weight + first, fraction(words[row]))] += share;
  }
}

static void count_step(amsa_model *model, int64_t node, int action, int64_t next, double share) {
  const amsa_tile *tile = &model->kernel->tile[node / AMSA_LANES];
  const int32_t *start = &tile->start[action * AMSA_LANES + node % AMSA_LANES];
  int64_t i = model->game->calls.successors ? start[0] : start[0] + next;
  while (i < start[1] && tile->state[i] != next) i++;
  if (i >= start[1]) {
    amsa_model_fault(model, node, action,
                     "`step` gave state %" PRId64 ", which `successors` does not list", next);
    i = start[0];
  }
  model->kernel->drawn[i] += share;
}

/* The steps that wait for a simulator. A batch may span a tile's draws, but not two tiles. */
typedef struct {
  int count;
  uint32_t node[AMSA_WHOLE_BATCH];
  int action[AMSA_WHOLE_BATCH];
  uint64_t random[AMSA_WHOLE_BATCH];
} waiting_steps;

static void take_steps(amsa_model *model, waiting_steps *steps, double share) {
  int64_t next[AMSA_WHOLE_BATCH];
  amsa_model_step(model, &model->kernel->crowd, steps->count, steps->node, steps->action,
                  steps->random, next);
  for (int i = 0; i < steps->count; i++)
    count_step(model, steps->node[i], steps->action[i], next[i], share);
  steps->count = 0;
}

static void simulate(amsa_model *model, int64_t t, const uint64_t *words, double share,
                     waiting_steps *steps) {
  const amsa_tile *tile = &model->kernel->tile[t];
  for (int row = 0; row < model->actions * AMSA_LANES; row++) {
    if (tile->start[row + 1] == tile->start[row]) continue;
    steps->node[steps->count] = (uint32_t)(t * AMSA_LANES + row % AMSA_LANES);
    steps->action[steps->count] = row / AMSA_LANES;
    steps->random[steps->count++] = words[row];
    if (steps->count == model->batch) take_steps(model, steps, share);
  }
}

const double *amsa_tile_draw(amsa_model *model, int64_t t) {
  amsa_kernel *kernel = model->kernel;
  const amsa_tile *tile = &kernel->tile[t];
  const amsa_draws *draws = &kernel->draws;
  int64_t rows = (int64_t)model->actions * AMSA_LANES, first = (model->space.first_tile + t) * rows;
  double share = 1 / (double)draws->count;
  memset(kernel->drawn, 0, (size_t)amsa_tile_weights(model, tile) * sizeof(double));
  waiting_steps steps;
  steps.count = 0;
  for (int64_t draw = 0; draw < draws->count; draw++) {
    draws->words(draws, draw, model->space.all_tiles * rows, first, rows, kernel->words);
    if (model->simulator)
      simulate(model, t, kernel->words, share, &steps);
    else if (tile->pattern)
      draw_banded(model->actions, tile->pattern, kernel->words, share, kernel->drawn);
    else
      draw_sparse(model->actions, tile, kernel->words, share, kernel->drawn);
  }
  if (steps.count) take_steps(model, &steps, share);
  return kernel->drawn;
}

/* ---- Push and Backup ---- */

AMSA_INLINE const double *weights_of(amsa_model *model, int64_t tile) {
  return model->kernel->draws.count ? amsa_tile_draw(model, tile)
                                    : model->kernel->tile[tile].weight;
}

static inline bool is_even(const amsa_tile *tile, const double *weight) {
  return tile->pattern && tile->pattern->even && weight == tile->weight;
}

/* sum += the weights of term i, times x. Even weights halve the loads. */
AMSA_INLINE void add_term(amsa_quad *sum, bool even, const double *weight, int64_t i,
                          const double *x) {
  weight += i * AMSA_LANES;
  if (even)
    AMSA_EACH_QUAD(k) sum[k] += *weight * amsa_read_quads(x)[k];
  else
    amsa_quads_add(sum, weight, x);
}

/* In a grid, only the last diagonal reaches nodes that earlier tiles did not. */
AMSA_INLINE void prefetch_front(const amsa_tile *tile, const double *vector) {
  amsa_prefetch_ahead(AMSA_LANES, vector + tile->slot[tile->pattern->diagonals - 1] + AMSA_LANES);
}

/* The mass that leaves by each row of a tile, into kernel->flow. */
AMSA_INLINE void find_flow(amsa_model *model, int64_t t, const double *density,
                           const double *policy) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  const double *restrict mass = density + t * AMSA_LANES, *restrict share = policy + t * rows;
  double *restrict flow = model->kernel->flow;
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) flow[row + l] = mass[l] * share[row + l];
  if (!model->kernel->tile[t].pattern) return;
  amsa_prefetch_ahead(AMSA_LANES, mass);
  amsa_prefetch_ahead(rows, share);
}

/* What a banded tile sends along one diagonal. */
AMSA_INLINE void sum_diagonal(const amsa_pattern *pattern, int64_t diagonal, bool even,
                              const double *weight, const double *flow, amsa_quad *sum) {
  amsa_quads_clear(sum);
  for (int64_t i = pattern->diagonal_start[diagonal]; i < pattern->diagonal_start[diagonal + 1];
       i++) {
    int64_t term = pattern->by_diagonal[i];
    add_term(sum, even, weight, term, flow + (int64_t)pattern->term[term].action * AMSA_LANES);
  }
}

AMSA_INLINE void push_band(const amsa_tile *tile, bool even, const double *weight,
                           const double *flow, double *arrivals) {
  const amsa_pattern pattern = *tile->pattern;
  prefetch_front(tile, arrivals);
  for (int64_t d = 0; d < pattern.diagonals; d++) {
    amsa_quad sum[AMSA_QUADS];
    sum_diagonal(&pattern, d, even, weight, flow, sum);
    double *to = arrivals + tile->slot[d];
    AMSA_EACH_QUAD(k) sum[k] += amsa_quads(to)[k];
    amsa_quads_store(sum, to);
  }
}

AMSA_INLINE void push_tile(amsa_model *model, int64_t t, double *arrivals) {
  const amsa_tile *tile = &model->kernel->tile[t];
  const double *weight = weights_of(model, t), *flow = model->kernel->flow;
  if (is_even(tile, weight))
    push_band(tile, true, weight, flow, arrivals);
  else if (tile->pattern)
    push_band(tile, false, weight, flow, arrivals);
  for (int64_t row = 0; !tile->pattern && row < (int64_t)model->actions * AMSA_LANES; row++) {
    double leaving = flow[row];
    for (int32_t i = tile->start[row], end = tile->start[row + 1]; i < end; i++)
      arrivals[tile->slot[i]] += weight[i] * leaving;
  }
}

/* Writes one tile's exports to `outgoing`, and returns the next tile's first. Of a banded tile only
 * the diagonals that leave the rank are summed. */
AMSA_INLINE const amsa_export *export_tile(amsa_model *model, const amsa_export *export) {
  amsa_kernel *kernel = model->kernel;
  int32_t t = export->tile;
  const amsa_tile *tile = &kernel->tile[t];
  const double *weight = weights_of(model, t), *flow = kernel->flow;
  double *listed = kernel->contributions;
  for (int64_t row = 0; !tile->pattern && row < (int64_t)model->actions * AMSA_LANES; row++) {
    double leaving = flow[row];
    for (int32_t i = tile->start[row], end = tile->start[row + 1]; i < end; i++)
      listed[i] = weight[i] * leaving;
  }
  for (; export < kernel->export + kernel->exports && export->tile == t; export ++) {
    double *to = kernel->outgoing + export->position;
    bool whole = tile->pattern && export->count == AMSA_LANES;
    if (tile->pattern) {
      int64_t diagonal = export->contribution / AMSA_LANES;
      amsa_quad sum[AMSA_QUADS];
      sum_diagonal(tile->pattern, diagonal, is_even(tile, weight), weight, flow, sum);
      amsa_quads_store(sum, whole ? to : listed + diagonal * AMSA_LANES);
    }
    if (!whole) amsa_copy_few(export->count, listed + export->contribution, to);
  }
  return export;
}

AMSA_VECTORISED(, amsa_model_begin_push,
                (amsa_model * model, const double *density, const double *policy),
                (model, density, policy)) {
  amsa_kernel *kernel = model->kernel;
  for (const amsa_export *export = kernel->export; export < kernel->export + kernel->exports;) {
    find_flow(model, export->tile, density, policy);
    export = export_tile(model, export);
  }
  amsa_halo_begin_delivery(&kernel->writes, kernel->outgoing);
}

AMSA_VECTORISED(, amsa_model_end_push,
                (amsa_model * model, const double *density, const double *policy, double *next),
                (model, density, policy, next)) {
  amsa_kernel *kernel = model->kernel;
  amsa_halo *halo = &kernel->writes;
  double *arrivals = kernel->arrivals, *own = arrivals + kernel->own;
  amsa_halo_wait(halo);
  memset(arrivals, 0, (size_t)kernel->slots * sizeof(double));
  amsa_halo_add(halo, true, own);
  for (int64_t t = 0; t < model->space.tiles; t++) {
    find_flow(model, t, density, policy);
    push_tile(model, t, arrivals);
  }
  amsa_halo_add(halo, false, own);
  memcpy(next, own, (size_t)model->space.nodes * sizeof(double));
  model->passes++;
}

void amsa_model_push(amsa_model *model, const double *density, const double *policy, double *next) {
  amsa_model_begin_push(model, density, policy);
  amsa_model_end_push(model, density, policy, next);
}

void amsa_model_begin_share(amsa_model *model, const double *vector, int shelf) {
  amsa_kernel *kernel = model->kernel;
  double *below = kernel->shelf[shelf] + kernel->own - kernel->ghosts_below;
  amsa_halo_begin_fetch(&kernel->reads, vector, below, below + model->space.nodes);
}

const double *amsa_model_end_share(amsa_model *model, const double *vector, int shelf) {
  amsa_kernel *kernel = model->kernel;
  memcpy(kernel->shelf[shelf] + kernel->own, vector, (size_t)model->space.nodes * sizeof(double));
  amsa_halo_wait(&kernel->reads);
  model->passes++;
  return kernel->shelf[shelf];
}

const double *amsa_model_share(amsa_model *model, const double *vector, int shelf) {
  amsa_model_begin_share(model, vector, shelf);
  return amsa_model_end_share(model, vector, shelf);
}

double *amsa_model_own_shelf(amsa_model *model, int shelf) {
  return model->kernel->shelf[shelf] + model->kernel->own;
}

AMSA_INLINE void back_up_band(int actions, const amsa_tile *tile, bool even, const double *weight,
                              const double *shared, double *mean) {
  const amsa_pattern pattern = *tile->pattern;
  const int32_t *slot = tile->slot;
  prefetch_front(tile, shared);
  for (int64_t action = 0, i = 0; action < actions; action++) {
    amsa_quad sum[AMSA_QUADS];
    amsa_quads_clear(sum);
    for (; i < pattern.action_start[action + 1]; i++)
      add_term(sum, even, weight, i, shared + slot[pattern.term[i].diagonal]);
    amsa_quads_store(sum, mean + action * AMSA_LANES);
  }
}

AMSA_VECTORISED(, amsa_model_backup,
                (amsa_model * model, int64_t t, const double *shared, double *mean),
                (model, t, shared, mean)) {
  const amsa_tile *tile = &model->kernel->tile[t];
  const amsa_pattern *pattern = tile->pattern;
  const double *weight = weights_of(model, t);
  if (is_even(tile, weight))
    back_up_band(model->actions, tile, true, weight, shared, mean);
  else if (pattern)
    back_up_band(model->actions, tile, false, weight, shared, mean);
  else
    amsa_back_up_rows(model, t, weight, shared, mean);
}

void amsa_model_backup_all(amsa_model *model, const double *vector, double *table) {
  const double *shared = amsa_model_share(model, vector, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_model_backup(model, tile, shared, table + tile * model->actions * AMSA_LANES);
}

static void visit_tile(const amsa_model *model, const amsa_tile *tile, const double *weight,
                       bool zeros, amsa_visit *visit, void *context) {
  for (int64_t i = 0; tile->pattern && i < tile->pattern->terms; i++) {
    amsa_term term = tile->pattern->term[i];
    for (int l = 0; l < AMSA_LANES; l++)
      if (weight[i * AMSA_LANES + l] > 0)
        visit(context, term.action * AMSA_LANES + l, tile->slot[term.diagonal] + l,
              weight[i * AMSA_LANES + l]);
  }
  for (int row = 0; !tile->pattern && row < model->actions * AMSA_LANES; row++)
    for (int32_t i = tile->start[row]; i < tile->start[row + 1]; i++)
      if (weight[i] > 0 || zeros) visit(context, row, tile->slot[i], weight[i]);
}

void amsa_model_visit(amsa_model *model, int64_t tile, amsa_visit *visit, void *context) {
  visit_tile(model, &model->kernel->tile[tile], weights_of(model, tile), false, visit, context);
}

void amsa_model_visit_possible(const amsa_model *model, int64_t tile, amsa_visit *visit,
                               void *context) {
  const amsa_tile *stored = &model->kernel->tile[tile];
  visit_tile(model, stored, stored->weight, model->moving, visit, context);
}
