/* The agents sampler. A rank simulates a block of agents, each of which stores only its node.
 *
 * Few agents draw from the game's rows directly, and their samples are listed. Many agents draw
 * from alias tables, and their samples are tallied in integers. The choice depends on sizes alone.
 * Both take agent i's action from the low half of word i of the iteration, and its successor from
 * the high half. */
#ifndef AMSA_SAMPLERS_AGENTS_H
#define AMSA_SAMPLERS_AGENTS_H

#include "samplers/alias.h"
#include "samplers/sampler.h"

typedef struct amsa_agents {
  const amsa_comm *comm;
  int64_t first, count;
  uint32_t *node; /* global; population p has block p of all agents */
  double *policy; /* for a request that gives logits */

  int64_t *census;
  amsa_alias *start; /* [population][state] */

  uint64_t *move_stream; /* by layer */
  uint64_t start_stream, restart_stream;

  struct amsa_listing *listing;
  struct amsa_tallying *tallying;
} amsa_agents;

/* Some agents of one population, on their way through one transition. */
typedef struct amsa_agent_batch {
  int64_t first; /* of all agents */
  int count, population;
  uint32_t *node; /* in amsa_agents.node */
  uint64_t word[AMSA_BATCH];
  int action[AMSA_BATCH];
  uint32_t next[AMSA_BATCH];
} amsa_agent_batch;

/* Moves on to this rank's next batch, from one whose count is 0, and draws its words from `stream`.
 */
bool amsa_batch_next(const amsa_sampler *sampler, uint64_t stream, int64_t iteration,
                     amsa_agent_batch *batch);
/* Sets `next` from `action`, by the game's simulator. */
void amsa_batch_simulate(const amsa_sampler *sampler, const amsa_crowd *crowd, int64_t iteration,
                         amsa_agent_batch *batch);
/* Moves the agents to `next`, or restarts them. */
void amsa_batch_move(const amsa_sampler *sampler, const amsa_request *request,
                     amsa_agent_batch *batch);

amsa_crowd amsa_request_crowd(const amsa_sampler *sampler, const amsa_request *request,
                              int64_t layer);

/* The V that a layer's successors see: the next layer's if the horizon is finite. */
static inline const double *amsa_request_value(const amsa_sampler *sampler,
                                               const amsa_request *request, int64_t layer) {
  const amsa_model *model = sampler->model;
  return request->value + (model->info->horizon ? layer + 1 : 0) * model->space.nodes;
}

/* A failure to allocate is left in the arena. */
void amsa_listing_open(amsa_sampler *sampler, amsa_arena *arena);
void amsa_listing_backup(amsa_sampler *sampler, const amsa_request *request);

/* Collective, with failures agreed. */
int amsa_tallying_open(amsa_sampler *sampler, amsa_arena *arena, amsa_error *error);
void amsa_tallying_backup(amsa_sampler *sampler, const amsa_request *request);

#endif
