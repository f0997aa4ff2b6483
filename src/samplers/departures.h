/* Where the agents of one tile go, given how many are at each of its nodes. */
#ifndef AMSA_SAMPLERS_DEPARTURES_H
#define AMSA_SAMPLERS_DEPARTURES_H

#include "base/multinomial.h"
#include "samplers/successors.h"

enum { AMSA_MOST_MOVES = AMSA_MOST_LOTS };

/* Receives up to AMSA_MOST_MOVES moves. `row` is action * AMSA_LANES + lane, `next` a global node,
 * and `agents` how many made each move, or NULL for one each. */
typedef void amsa_take_moves(void *context, int count, const uint32_t *row, const uint32_t *next,
                             const double *agents);

/* The moves, and their order, depend on these alone. */
typedef struct amsa_departure {
  const double *agents; /* [lane] */
  const double *policy; /* [action][lane] */
  const amsa_tile_rows *rows;
  uint32_t first_node; /* global */
  uint64_t word;       /* random */
} amsa_departure;

/* Room for the work. */
typedef struct amsa_departures {
  int actions;
  bool has_aliases;
  double most_singles; /* of a node's agents, to be drawn one by one */
  double *running;     /* [action][lane]: the policy's running sums */
  int32_t *threshold;  /* likewise, as 31-bit fractions */
  double *cumulative;  /* [lane][action + 1] */
  amsa_lot *by_node, *by_row;
} amsa_departures;

/* A failure to allocate is left in the arena. */
void amsa_departures_open(amsa_departures *self, const amsa_successors *successors,
                          amsa_arena *arena);

void amsa_depart(amsa_departures *self, const amsa_departure *tile, amsa_take_moves *take,
                 void *context);

#endif
