/* Many agents draw from alias tables, and each row keeps a count and fixed-point sums. Integers add
 * to the same total in any order, so the bits do not depend on the ranks. */
#ifndef AMSA_SAMPLERS_TALLY_H
#define AMSA_SAMPLERS_TALLY_H

#include "samplers/sampler.h"

/* Some agents of one population, on their way through one transition. Nodes are global. */
typedef struct amsa_agent_batch {
  int64_t first; /* of all agents */
  int count, population;
  uint32_t *node;
  uint64_t word[AMSA_BATCH];
  uint32_t row[AMSA_BATCH]; /* of many agents: node * actions + action */
  int action[AMSA_BATCH];   /* of few, and for a simulator */
  uint32_t next[AMSA_BATCH];
} amsa_agent_batch;

typedef struct amsa_tally amsa_tally;

/* Collective, with failures agreed. `comm` is the ranks that have agents. */
int amsa_tally_open(amsa_tally **tally, amsa_sampler *sampler, const amsa_comm *comm,
                    amsa_arena *arena, amsa_error *error);
/* Collective. Begins the layer of the crowd's time, in which sampler->played must be set. */
void amsa_tally_begin(amsa_tally *self, const amsa_request *request, const amsa_crowd *crowd);
/* Sets `row`, and `next` or for a simulator `action`. */
void amsa_tally_draw(const amsa_tally *self, amsa_agent_batch *batch);
void amsa_tally_add(amsa_tally *self, const amsa_request *request, int64_t layer,
                    const amsa_agent_batch *batch);
/* Collective. After the last layer: fills the sampler's tables. */
void amsa_tally_finish(amsa_tally *self);

#endif
