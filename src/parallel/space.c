#include "parallel/space.h"

#include <math.h>
#include <string.h>

static int64_t tiles_for(int64_t states) { return (states + AMSA_LANES - 1) / AMSA_LANES; }

amsa_space amsa_space_of_rank(const amsa_team *team, int rank, int64_t states, int populations) {
  int64_t all = tiles_for(states);
  int64_t first = amsa_block_start(all, team->size, rank);
  int64_t end = amsa_block_start(all, team->size, rank + 1);
  int64_t first_state = first < all ? first * AMSA_LANES : states;
  return (amsa_space){.team = team,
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

int amsa_space_owner(const amsa_space *space, int64_t node) {
  int64_t all = tiles_for(space->states), index = node / AMSA_LANES / space->populations;
  int64_t each = all / space->team->size, extra = all % space->team->size;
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
  amsa_team_sum(space->team, 1, &sum, &value);
  return value;
}

/* Sizes order as their bits do, with NaN on top, and a maximum of integers vectorises. */
AMSA_VECTORISED(static, find_largest, (int64_t count, const double *x, double *largest),
                (count, x, largest)) {
  int64_t top = 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t bits;
    memcpy(&bits, &x[i], sizeof bits);
    bits &= INT64_MAX;
    top = bits > top ? bits : top;
  }
  memcpy(largest, &top, sizeof top);
}

double amsa_space_largest(const amsa_space *space, int64_t count, const double *x) {
  double largest;
  find_largest(count, x, &largest);
  if (isnan(largest)) largest = INFINITY;
  amsa_team_max(space->team, 1, &largest);
  return largest;
}

void amsa_space_totals(const amsa_space *space, const double *vector, double *totals) {
  if (space->all_tiles == 1 && space->team->size == 1) { /* the same bits, sooner */
    totals[0] = amsa_lanes_sum(vector) + 0.0;
    return;
  }
  amsa_sum sums[AMSA_MAX_POPULATIONS];
  memset(sums, 0, (size_t)space->populations * sizeof *sums);
  for (int64_t tile = 0; tile < space->tiles; tile++)
    amsa_sum_add(&sums[amsa_tile_population(space, tile)],
                 amsa_lanes_sum(vector + tile * AMSA_LANES));
  amsa_team_sum(space->team, space->populations, sums, totals);
}

void amsa_space_gather(const amsa_space *space, size_t tile_bytes, const void *local, void *whole) {
  const amsa_team *team = space->team;
  char *mine = (char *)whole + (size_t)space->first_tile * tile_bytes;
  if (mine != local) memcpy(mine, local, (size_t)space->tiles * tile_bytes);
  if (team->size == 1) return;
  int counts[team->size], starts[team->size];
  for (int rank = 0; rank < team->size; rank++) {
    amsa_space block = amsa_space_of_rank(team, rank, space->states, space->populations);
    counts[rank] = (int)block.tiles, starts[rank] = (int)block.first_tile;
  }
  MPI_Datatype tile;
  MPI_Type_contiguous((int)tile_bytes, MPI_BYTE, &tile);
  MPI_Type_commit(&tile);
  MPI_Allgatherv(MPI_IN_PLACE, 0, tile, whole, counts, starts, tile, team->comm);
  MPI_Type_free(&tile);
}
