/* A simulator's many agents draw their actions from alias tables, and each row keeps a count and
 * fixed-point sums. Integers add to the same total in any order, so the bits do not depend on the
 * ranks. */
#ifndef AMSA_SAMPLERS_TALLY_H
#define AMSA_SAMPLERS_TALLY_H

#include "samplers/sampler.h"

/* Some agents of one population, on their way through one transition. Nodes are global. */
typedef struct amsa_agent_batch {
  int64_t first; /* of all agents */
  int count, population;
  uint32_t *node;
  uint64_t word[AMSA_WHOLE_BATCH];
  int action[AMSA_WHOLE_BATCH];
  uint32_t row[AMSA_WHOLE_BATCH]; /* node * actions + action */
  uint32_t next[AMSA_WHOLE_BATCH];
} amsa_agent_batch;

typedef struct amsa_tally amsa_tally;

/* Collective, with failures agreed. `comm` is the ranks that have agents. */
int amsa_tally_open(amsa_tally **tally, amsa_sampler *sampler, const amsa_comm *comm,
                    amsa_arena *arena, amsa_error *error);
/* Begins a layer. Its alias tables are rebuilt from sampler->played if `version` has changed. */
void amsa_tally_begin(amsa_tally *self, const amsa_request *request, int64_t layer,
                      int64_t version);
/* Sets `row` and `action`. */
void amsa_tally_draw(const amsa_tally *self, int64_t layer, amsa_agent_batch *batch);
void amsa_tally_add(amsa_tally *self, const amsa_request *request, int64_t layer,
                    const amsa_agent_batch *batch);
/* Collective. After the last layer: fills the sampler's tables. */
void amsa_tally_finish(amsa_tally *self);

#endif
