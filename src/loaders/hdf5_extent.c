/* How much an HDF5 game file holds, found before any of it is loaded. */
#include "loaders/hdf5_game.h"

#include <inttypes.h>
#include <math.h>

enum { SCAN = 1 << 16, SAMPLED_STATES = 8 };

/* ---- Sparse rows ---- */

static int check_sparse_shapes(const amsa_h5_game *game, int64_t states, int64_t width,
                               amsa_error *error) {
  if (game->indptr.count != states * width + 1)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: it has %" PRId64 " entries, but the %" PRId64 " states and %" PRId64
                     " actions of /reward need %" PRId64 ": one for each state and action, and one "
                     "more%s",
                     game->indptr.place, game->indptr.count, states, width, states * width + 1,
                     game->indptr.count == states + 1
                         ? "; this is compressed by next state, so store its transpose (in SciPy, "
                           "use tocsr)"
                         : "");
  int64_t end = 0;
  AMSA_TRY(amsa_h5_game_row_starts(game, states * width, 1, &end, error));
  if (end == game->indices.count && end == game->data.count) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: its rows have %" PRId64 " entries in all, but `indices` has %" PRId64
                   " and `data` has %" PRId64,
                   game->indptr.place, end, game->indices.count, game->data.count);
}

static int find_longest_row(amsa_game_tables *tables, int64_t *starts, amsa_error *error) {
  const amsa_h5_game *game = tables->source;
  int64_t width = tables->width, most = width < SCAN ? SCAN / width : 1, longest = 0;
  for (int64_t first = 0; first < tables->info.states; first += most) {
    int64_t count = tables->info.states - first < most ? tables->info.states - first : most;
    AMSA_TRY(amsa_h5_game_row_starts(game, first * width, count * width + 1, starts, error));
    for (int64_t row = 0; row < count * width; row++)
      if (starts[row + 1] - starts[row] > longest) longest = starts[row + 1] - starts[row];
    for (int64_t s = 0; s < count; s++)
      if (starts[s * width] == starts[(s + 1) * width])
        return amsa_fail(error, AMSA_BAD_INPUT,
                         "%s: state %" PRId64 " has no successor under any action; a final state "
                         "needs a transition to itself",
                         game->indptr.place, first + s);
  }
  if (longest < tables->info.states) tables->info.successors = longest;
  return AMSA_OK;
}

static int measure_sparse_rows(amsa_game_tables *tables, amsa_error *error) {
  AMSA_TRY(check_sparse_shapes(tables->source, tables->info.states, tables->width, error));
  if (tables->couplings) return AMSA_OK; /* the coupling is dense */
  double entries = (double)((const amsa_h5_game *)tables->source)->indices.count;
  tables->info.mean_successors = entries / (double)tables->info.states / tables->width;
  amsa_arena scratch = {0};
  int64_t *starts = AMSA_NEW(&scratch, int64_t, SCAN + tables->width + 1);
  int code = starts ? find_longest_row(tables, starts, error) : amsa_arena_check(&scratch, error);
  amsa_arena_release(&scratch);
  return code;
}

/* ---- Dense rows ---- */

/* Only entries other than 0 are kept. A few states of a large array show how many there are. */
static int measure_dense_rows(amsa_game_tables *tables, amsa_error *error) {
  const amsa_h5_game *game = tables->source;
  const amsa_part *part = &game->parts[AMSA_PART_TRANSITION];
  int64_t width = amsa_part_width(part), found = 0;
  if (tables->couplings || part->stored.count < 16 * AMSA_SLAB || width > AMSA_SLAB) return AMSA_OK;
  amsa_arena scratch = {0};
  double *rows = AMSA_NEW(&scratch, double, width);
  if (!rows) return amsa_arena_check(&scratch, error);
  int code = AMSA_OK;
  for (int i = 0; !code && i < SAMPLED_STATES; i++) {
    int64_t state = tables->info.states * (2 * i + 1) / (2 * SAMPLED_STATES);
    code = amsa_part_read(game, AMSA_PART_TRANSITION, state, 1, rows, error);
    for (int64_t j = 0; j < width; j++) found += rows[j] != 0;
  }
  amsa_arena_release(&scratch);
  tables->info.mean_successors = fmax((double)found / SAMPLED_STATES / tables->width, 1);
  return code;
}

int amsa_h5_game_weigh(amsa_game_tables *tables, amsa_error *error) {
  amsa_h5_game *game = tables->source;
  for (int id = 0; id < AMSA_PART_STATE_LABELS; id++) {
    bool in_rows = id == AMSA_PART_TRANSITION || id == AMSA_PART_TRANSITION_COUPLING;
    if (amsa_h5_game_has(game, id) && !in_rows)
      tables->info.bytes_per_state += (double)amsa_part_width(&game->parts[id]) * sizeof(double);
  }
  tables->info.mean_successors = (double)tables->info.states;
  return amsa_h5_game_has(game, AMSA_PART_TRANSITION) ? measure_dense_rows(tables, error)
                                                      : measure_sparse_rows(tables, error);
}
