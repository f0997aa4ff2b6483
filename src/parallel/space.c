#include "parallel/space.h"

#include "base/elementary.h"

static int64_t tiles_for(int64_t states) { return (states + AMSA_LANES - 1) / AMSA_LANES; }

amsa_space amsa_space_of_rank(const amsa_comm *comm, int rank, int64_t states, int populations) {
  int64_t all = tiles_for(states);
  int64_t first = amsa_block_start(all, comm->size, rank);
  int64_t end = amsa_block_start(all, comm->size, rank + 1);
  int64_t first_state = first < all ? first * AMSA_LANES : states;
  return (amsa_space){.comm = comm,
                      .states = states,
                      .populations = populations,
                      .first_state = first_state,
                      .local_states = (end < all ? end * AMSA_LANES : states) - first_state,
                      .first_tile = first * populations,
                      .tiles = (end - first) * populations,
                      .all_tiles = all * populations,
                      .nodes = (end - first) * populations * AMSA_LANES};
}

double amsa_space_largest_block(int64_t states, int populations, int ranks) {
  return (double)amsa_block_start(tiles_for(states), ranks, 1) * populations * AMSA_LANES;
}

int64_t amsa_space_first_tile(const amsa_space *space, int rank) {
  return amsa_block_start(tiles_for(space->states), space->comm->size, rank) * space->populations;
}

int amsa_space_owner(const amsa_space *space, int64_t node) {
  int64_t all = tiles_for(space->states), index = node / AMSA_LANES / space->populations;
  int64_t each = all / space->comm->size, extra = all % space->comm->size;
  return (int)(index < extra * (each + 1) ? index / (each + 1) : (index - extra) / each);
}

void amsa_space_clear_padding(const amsa_space *space, int64_t width, double *table) {
  if (space->tiles == 0) return;
  int lanes = amsa_tile_lanes(space, space->tiles - 1);
  for (int64_t row = (space->tiles - space->populations) * width; row < space->tiles * width; row++)
    for (int l = lanes; l < AMSA_LANES; l++) table[row * AMSA_LANES + l] = 0;
}

AMSA_VECTORISED(, amsa_sum_products,
                (amsa_sum * sum, int64_t count, const double *x, const double *y),
                (sum, count, x, y)) {
  for (int64_t at = 0; at < count; at += AMSA_LANES) {
    double product[AMSA_LANES];
    for (int l = 0; l < AMSA_LANES; l++) product[l] = y ? x[at + l] * y[at + l] : x[at + l];
    amsa_sum_add(sum, amsa_lanes_sum(product));
  }
}

double amsa_space_dot(const amsa_space *space, int64_t count, const double *x, const double *y) {
  amsa_sum sum = {0};
  double value;
  amsa_sum_products(&sum, count, x, y);
  amsa_comm_sum(space->comm, 1, &sum, &value);
  return value;
}

/* Sizes order as their bits do, with NaN on top, and a maximum of integers vectorises. */
AMSA_INLINE int64_t size_bits(double x) { return (int64_t)(amsa_bits_of(x) & INT64_MAX); }
AMSA_INLINE int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

AMSA_VECTORISED(static, find_largest, (int64_t count, const double *x, double *largest),
                (count, x, largest)) {
  int64_t tops[AMSA_LANES], top = 0, i = 0;
  for (int l = 0; l < AMSA_LANES; l++) tops[l] = size_bits(count >= AMSA_LANES ? x[l] : 0);
  for (; i + AMSA_LANES <= count; i += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) tops[l] = larger(tops[l], size_bits(x[i + l]));
  for (int l = 0; l < AMSA_LANES; l++) top = larger(top, tops[l]);
  for (; i < count; i++) top = larger(top, size_bits(x[i]));
  memcpy(largest, &top, sizeof top);
}

double amsa_largest(int64_t count, const double *x) {
  double largest;
  find_largest(count, x, &largest);
  return isnan(largest) ? INFINITY : largest;
}

double amsa_space_largest(const amsa_space *space, int64_t count, const double *x) {
  double largest = amsa_largest(count, x);
  amsa_comm_max(space->comm, 1, &largest);
  return largest;
}

enum { TOTALS_AT_ONCE = 4 * AMSA_MAX_POPULATIONS };

/* totals[layer][population], in one reduction. */
AMSA_INLINE void find_totals(const amsa_space *space, int layers, const double *vectors,
                             double *totals) {
  amsa_sum sums[TOTALS_AT_ONCE];
  memset(sums, 0, (size_t)layers * space->populations * sizeof *sums);
  for (int layer = 0; layer < layers; layer++)
    for (int64_t tile = 0; tile < space->tiles; tile++, vectors += AMSA_LANES)
      amsa_sum_add(&sums[layer * space->populations + amsa_tile_population(space, tile)],
                   amsa_lanes_sum(vectors));
  amsa_comm_sum(space->comm, layers * space->populations, sums, totals);
}

AMSA_VECTORISED(, amsa_space_totals,
                (const amsa_space *space, const double *vector, double *totals),
                (space, vector, totals)) {
  find_totals(space, 1, vector, totals);
}

AMSA_VECTORISED(, amsa_space_normalise_by,
                (const amsa_space *space, int64_t layers, const double *totals, double *vectors),
                (space, layers, totals, vectors)) {
  for (int64_t layer = 0; layer < layers; layer++, totals += space->populations) {
    double scales[AMSA_MAX_POPULATIONS];
    for (int p = 0; p < space->populations; p++) scales[p] = totals[p] > 0 ? 1 / totals[p] : 0;
    for (int64_t tile = 0; tile < space->tiles; tile++, vectors += AMSA_LANES) {
      double scale = scales[amsa_tile_population(space, tile)];
      for (int l = 0; l < AMSA_LANES; l++) vectors[l] = (vectors[l] > 0 ? vectors[l] : 0) * scale;
    }
  }
}

AMSA_VECTORISED(static, normalise_tiles, (const amsa_space *space, int64_t layers, double *vectors),
                (space, layers, vectors)) {
  double totals[TOTALS_AT_ONCE];
  for (int64_t i = 0, count = layers * space->nodes; i < count; i += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) vectors[i + l] = vectors[i + l] > 0 ? vectors[i + l] : 0;
  int most = layers == 1 ? 1 : TOTALS_AT_ONCE / space->populations;
  for (int64_t first = 0; first < layers; first += most) {
    int count = layers - first < most ? (int)(layers - first) : most;
    find_totals(space, count, vectors, totals);
    amsa_space_normalise_by(space, count, totals, vectors);
    vectors += count * space->nodes;
  }
}

AMSA_VECTORISED(static, centre_tiles, (const amsa_space *space, double *vector), (space, vector)) {
  double totals[AMSA_MAX_POPULATIONS];
  find_totals(space, 1, vector, totals);
  for (int64_t tile = 0; tile < space->tiles; tile++, vector += AMSA_LANES) {
    double mean = totals[amsa_tile_population(space, tile)] / (double)space->states;
    int64_t lanes = amsa_tile_lanes(space, tile);
    for (int64_t l = 0; l < AMSA_LANES; l++) vector[l] = l < lanes ? vector[l] - mean : 0;
  }
}

/* A single trajectory of a small game projects four times in a fraction of a microsecond. These
 * give the same bits as the above. */
static bool is_one_tile(const amsa_space *space) {
  return space->all_tiles == 1 && space->comm->size == 1;
}

AMSA_VECTORISED(static, normalise_tile, (double *vector), (vector)) {
  for (int l = 0; l < AMSA_LANES; l++) vector[l] = vector[l] > 0 ? vector[l] : 0;
  double total = amsa_lanes_sum(vector), scale = total > 0 && total < INFINITY ? 1 / total : 0;
  for (int l = 0; l < AMSA_LANES; l++) vector[l] *= scale;
}

AMSA_VECTORISED(static, centre_tile, (int states, double *vector), (states, vector)) {
  double mean = (amsa_lanes_sum(vector) + 0.0) / states;
  for (int l = 0; l < AMSA_LANES; l++) vector[l] = l < states ? vector[l] - mean : 0;
}

void amsa_space_normalise(const amsa_space *space, int64_t layers, double *vectors) {
  if (layers == 1 && is_one_tile(space))
    normalise_tile(vectors);
  else
    normalise_tiles(space, layers, vectors);
}

void amsa_space_centre(const amsa_space *space, double *vector) {
  if (is_one_tile(space))
    centre_tile((int)space->states, vector);
  else
    centre_tiles(space, vector);
}

void amsa_space_gather(const amsa_space *space, size_t tile_bytes, const void *local, void *whole) {
  const amsa_comm *comm = space->comm;
  char *mine = (char *)whole + (size_t)space->first_tile * tile_bytes;
  if (mine != local) memcpy(mine, local, (size_t)space->tiles * tile_bytes);
  int64_t start[comm->size + 1];
  for (int rank = 0; rank <= comm->size; rank++) start[rank] = amsa_space_first_tile(space, rank);
  amsa_comm_gather(comm, tile_bytes, start, whole);
}
