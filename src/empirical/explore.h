/* Samples that no agent's trajectory would bring: any number of moves from each row, in crowds on
 * both sides of a given one, so that the crowd's effect on the transitions shows. */
#ifndef AMSA_EMPIRICAL_EXPLORE_H
#define AMSA_EMPIRICAL_EXPLORE_H

#include "dp/budget.h"
#include "empirical/tallies.h"

/* Where samples are taken. The policy and the occupancy have the model's layers. */
typedef struct amsa_placement {
  double even;             /* the samples that all legal rows share alike */
  double weighted;         /* and those that they share by occupancy(s) policy(a|s) */
  const double *occupancy; /* of mass 1 in each population and layer */
  const double *policy;
  const amsa_flow *crowd; /* NULL unless the game has one */
  double dither;          /* the most that a mass differs from that crowd's, relative to itself */
} amsa_placement;

typedef struct amsa_exploration {
  int draws;
  amsa_draw draw[AMSA_MOST_DRAWS]; /* with room for one of the caller's */
  double samples;                  /* over all ranks */
  amsa_arena arena;
} amsa_exploration;

typedef struct amsa_explorer {
  amsa_model *model;
  const amsa_comm *comm; /* the ranks that have its blocks, or that share the work on a replica */
  uint64_t stream;
  amsa_budget *budget; /* only its stop counts */
} amsa_explorer;

/* The ranks that hold the same rows. */
static inline const amsa_comm *amsa_replicas(const amsa_model *model, const amsa_comm *comm) {
  return model->space.comm->size == 1 ? comm : amsa_comm_alone();
}

/* Collective, with failures agreed; an interruption is one, AMSA_ABANDONED. Each `round` has other
 * random numbers. The caller releases the batch's arena always. */
int amsa_explore(const amsa_explorer *self, uint64_t round, const amsa_placement *where,
                 amsa_exploration *batch, amsa_error *error);

#endif
