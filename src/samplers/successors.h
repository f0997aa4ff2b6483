/* The rows of some of a model's tiles, in the forms from which counted agents draw. */
#ifndef AMSA_SAMPLERS_SUCCESSORS_H
#define AMSA_SAMPLERS_SUCCESSORS_H

#include "model/model.h"
#include "samplers/alias.h"

/* A tile's rows, numbered action * AMSA_LANES + lane. A successor is its node less the tile's
 * first, so that a grid's tiles can share a few of these. An illegal action stays where it is. */
typedef struct amsa_tile_rows {
  uint32_t *start; /* [row] and an end, into the entries */
  /* By entry; outcome[0] is its successor. Rows that see the crowd have no aliases, which would
   * cost more to rebuild than they save. */
  amsa_alias *column;
  double *cumulative; /* row r has a 0 at start[r] + r, and then its running sums */
  uint32_t longest;   /* row */
  bool even;          /* all rows are that long */
  bool shared;        /* by several tiles */
  int64_t version;    /* of the crowd that the rows saw */
} amsa_tile_rows;

typedef struct amsa_successors {
  amsa_model *model;
  int64_t first_tile, tiles; /* of the model's own */
  int64_t layers;            /* whose rows are kept side by side */
  amsa_tile_rows **tile;     /* [layer][tile] */
  int64_t most_entries;      /* in a tile */
} amsa_successors;

/* Local. For `tiles` of the model's tiles, from its `first_tile` on. */
int amsa_successors_open(amsa_successors *self, amsa_model *model, int64_t first_tile,
                         int64_t tiles, amsa_arena *arena, amsa_error *error);

/* About what that allocates for a node. */
double amsa_successors_bytes(const amsa_game_info *info);

/* One of those tiles in a crowd. The game is asked again only if `version`, which is positive and
 * stands for the crowd at all times, has changed. */
const amsa_tile_rows *amsa_successors_in(amsa_successors *self, int64_t tile,
                                         const amsa_crowd *crowd, int64_t version);

#endif
